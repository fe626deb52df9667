// Zooms and pans the picture, and tells a click on it from a drag.

import { $ } from './dom.js';

// At this zoom, a few pixels of a 4K picture fill a finger's width.
const MOST_ZOOM = 32;
// Pixels. A hand moves less than this during a click.
const DRAG_PIXELS = 6;
// The turn of the wheel that zooms by a factor of e, where it counts pixels and where it counts lines.
const WHEEL_PIXELS = 400;
const WHEEL_LINES = 12;
// Pixels. The view follows a point that comes this near to its edge, so that its ring stays whole.
const EDGE_PIXELS = 30;

const view = { scale: 1, x: 0, y: 0 };
const pointers = new Map();
let dragged = 0;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
// Four decimals are less than a pixel of a 4K picture.
export const rounded = (point) => point.map((share) => Number(clamp(share, 0, 1).toFixed(4)));

function apply() {
  const within = (shift, side, room) => {
    const most = Math.max((side * view.scale - room) / 2, 0);
    return clamp(shift, -most, most);
  };
  view.x = within(view.x, $('frame').offsetWidth, $('stage').clientWidth);
  view.y = within(view.y, $('frame').offsetHeight, $('stage').clientHeight);
  $('frame').style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
  // The lines are drawn beside the picture and not zoomed with it, so they stay thin and exact.
  const frame = $('frame').getBoundingClientRect();
  const stage = $('stage').getBoundingClientRect();
  Object.assign($('overlay').style, {
    left: `${frame.left - stage.left}px`,
    top: `${frame.top - stage.top}px`,
    width: `${frame.width}px`,
    height: `${frame.height}px`,
  });
  $('stage').classList.toggle('zoomed', view.scale > 1);
}

// Keeps the place under the pointer where it is, or else the middle.
export function zoom(factor, pointer) {
  const { left, top, width, height } = $('stage').getBoundingClientRect();
  const x = pointer ? pointer.x - left - width / 2 : 0;
  const y = pointer ? pointer.y - top - height / 2 : 0;
  const scale = clamp(view.scale * factor, 1, MOST_ZOOM);
  const grown = scale / view.scale;
  Object.assign(view, { scale, x: x + (view.x - x) * grown, y: y + (view.y - y) * grown });
  apply();
}

export function pan(x, y) {
  Object.assign(view, { x: view.x + x, y: view.y + y });
  apply();
}

export const showWhole = () => zoom(0);

// Returns a place on the screen as shares of the picture.
function pointOf(x, y) {
  const { left, top, width, height } = $('frame').getBoundingClientRect();
  return rounded([(x - left) / width, (y - top) / height]);
}

export function middleOfView() {
  const { left, top, width, height } = $('stage').getBoundingClientRect();
  return pointOf(left + width / 2, top + height / 2);
}

// Returns a point that is moved by so many pixels of the screen, and keeps it in view.
export function moved(point, right, down) {
  const frame = $('frame').getBoundingClientRect();
  const stage = $('stage').getBoundingClientRect();
  const x = frame.left + point[0] * frame.width + right;
  const y = frame.top + point[1] * frame.height + down;
  const result = pointOf(x, y);
  pan(
    clamp(x, stage.left + EDGE_PIXELS, stage.right - EDGE_PIXELS) - x,
    clamp(y, stage.top + EDGE_PIXELS, stage.bottom - EDGE_PIXELS) - y,
  );
  return result;
}

// Calls `onPoint` with the x and y of each click, as shares of the picture.
export function watchStage(onPoint) {
  const frame = $('frame');
  $('stage').addEventListener('wheel', (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / (event.deltaMode ? WHEEL_LINES : WHEEL_PIXELS)), event);
  }, { passive: false });
  frame.addEventListener('pointerdown', (event) => {
    frame.setPointerCapture(event.pointerId);
    // A second finger pinches, and never clicks.
    dragged = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, event);
  });
  frame.addEventListener('pointermove', (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    const other = [...pointers.values()].find((each) => each !== before);
    pointers.set(event.pointerId, event);
    dragged += apart(event, before);
    if (other) zoom(apart(event, other) / (apart(before, other) || 1), other);
    else pan(event.x - before.x, event.y - before.y);
  });
  for (const name of ['pointerup', 'pointercancel']) {
    frame.addEventListener(name, (event) => pointers.delete(event.pointerId));
  }
  frame.addEventListener('dragstart', (event) => event.preventDefault());
  frame.addEventListener('click', (event) => {
    if (dragged < DRAG_PIXELS) onPoint(pointOf(event.clientX, event.clientY), event);
  });
  const sizes = new ResizeObserver(apply);
  sizes.observe(frame);
  sizes.observe($('stage'));
}
