// Zooms and pans the picture, and tells a click on it from a drag.
import { $ } from './view.js';

const MOST = 32;
const DRAG_PIXELS = 6;
const view = { scale: 1, x: 0, y: 0 };
const pointers = new Map();
let dragged = 0;

function apply() {
  const { offsetWidth, offsetHeight } = $('frame');
  const within = (shift, side, room) => {
    const most = Math.max((side * view.scale - room) / 2, 0);
    return Math.min(Math.max(shift, -most), most);
  };
  view.x = within(view.x, offsetWidth, $('stage').clientWidth);
  view.y = within(view.y, offsetHeight, $('stage').clientHeight);
  $('frame').style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
  $('frame').style.setProperty('--line', `${2 / view.scale}px`);
  $('stage').classList.toggle('zoomed', view.scale > 1);
}

// Keeps the place under the pointer where it is, or else the middle.
export function zoom(factor, pointer) {
  const { left, top, width, height } = $('stage').getBoundingClientRect();
  const [x, y] = pointer ? [pointer.x - left - width / 2, pointer.y - top - height / 2] : [0, 0];
  const scale = Math.min(Math.max(view.scale * factor, 1), MOST);
  const grown = scale / view.scale;
  Object.assign(view, { scale, x: x + (view.x - x) * grown, y: y + (view.y - y) * grown });
  apply();
}

export function pan(x, y) {
  Object.assign(view, { x: view.x + x, y: view.y + y });
  apply();
}

export const showWhole = () => zoom(0);

// Calls `onPoint` with the x and y of each click, as shares of the picture.
export function watchStage(onPoint) {
  const frame = $('frame');
  $('stage').addEventListener('wheel', (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / (event.deltaMode ? 12 : 400)), event);
  }, { passive: false });
  frame.addEventListener('pointerdown', (event) => {
    frame.setPointerCapture(event.pointerId);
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
    const { left, top, width, height } = frame.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    const point = shares.map((share) => Number(Math.min(Math.max(share, 0), 1).toFixed(4)));
    if (dragged < DRAG_PIXELS) onPoint(point, event);
  });
  addEventListener('resize', apply);
}
