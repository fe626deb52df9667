// Tells apart what a mouse or fingers do on the stage: a click, a drag, a pan or a pinch.

import { $ } from './dom.js';
import { pan, pointOf, zoom } from './stage.js';

// Pixels. A hand moves less than this during a click.
const DRAG_PIXELS = 6;
// Pixels. A mouse that holds a box needs less, so that the box can be moved by a little.
const FINE_DRAG_PIXELS = 3;
// The turn of the wheel that zooms by a factor of e, where it counts pixels and where it counts lines.
const WHEEL_PIXELS = 400;
const WHEEL_LINES = 12;

const pointers = new Map();
// The latest press. Its `kind` is 'click' until it turns out to be a 'drag' or a 'pan'.
let press = null;
let isSpaceDown = false;

const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const pointAt = (event) => pointOf(event.clientX, event.clientY);

function pinch(before, now, other) {
  pan((now.x - before.x) / 2, (now.y - before.y) / 2);
  const middle = { x: (now.x + other.x) / 2, y: (now.y + other.y) / 2 };
  zoom(apart(now, other) / (apart(before, other) || 1), middle);
}

function holdSpace(isDown) {
  isSpaceDown = isDown;
  $('stage').classList.toggle('panning', isDown);
}

function watchSpace() {
  addEventListener('keydown', (event) => {
    // Space still presses a button, and scrolls the page unless the mouse is on the picture.
    if (event.code !== 'Space' || document.activeElement.matches('button:focus-visible')) return;
    if ($('stage').matches(':hover')) event.preventDefault();
    holdSpace(true);
  });
  addEventListener('keyup', (event) => event.code === 'Space' && holdSpace(false));
  addEventListener('blur', () => holdSpace(false));
}

// Calls the functions of `on` with places as shares of the picture, which may be beside it.
// `on.start` returns whether the press holds a thing.
export function watchPointers(on) {
  const stage = $('stage');
  stage.addEventListener('wheel', (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / (event.deltaMode ? WHEEL_LINES : WHEEL_PIXELS)), event);
  }, { passive: false });
  stage.addEventListener('pointerdown', (event) => {
    if (event.target.closest('button') || $('frame').hidden) {
      press = null;
      return;
    }
    stage.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    // A second finger pinches, and takes back what the first began.
    if (pointers.size > 1 || event.button !== 0 || isSpaceDown) {
      event.preventDefault();
      press = { kind: 'pan' };
      on.cancel();
      return;
    }
    const isFine = on.start(pointAt(event), event) && event.pointerType === 'mouse';
    press = { kind: 'click', at: event, slack: isFine ? FINE_DRAG_PIXELS : DRAG_PIXELS };
  });
  stage.addEventListener('pointermove', (event) => {
    const before = pointers.get(event.pointerId);
    if (!before || !press) {
      on.hover(pointAt(event), event);
      return;
    }
    const other = [...pointers.values()].find((each) => each !== before);
    pointers.set(event.pointerId, event);
    if (press.kind === 'click' && apart(event, press.at) >= press.slack) press.kind = 'drag';
    if (press.kind === 'drag') on.move(pointAt(event));
    else if (other) pinch(before, event, other);
    else if (press.kind === 'pan') pan(event.x - before.x, event.y - before.y);
  });
  stage.addEventListener('pointerup', (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (press?.kind === 'click') on.release();
    else on.end();
  });
  stage.addEventListener('pointercancel', (event) => pointers.delete(event.pointerId) && on.cancel());
  for (const name of ['dragstart', 'contextmenu']) {
    stage.addEventListener(name, (event) => event.preventDefault());
  }
  stage.addEventListener('click', (event) => {
    const point = press?.kind === 'click' && pointAt(press.at);
    press = null;
    if (point && point.every((share) => share >= 0 && share <= 1)) on.click(point, event);
  });
  watchSpace();
}
