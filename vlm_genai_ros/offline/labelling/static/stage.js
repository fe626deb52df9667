// Zooms and pans the picture, and says where the screen is on it.

import { $ } from './dom.js';
import { clamp, rounded } from './shapes.js';

// At this zoom, a few pixels of a 4K picture fill a finger's width.
const MOST_ZOOM = 32;
// Pixels. The view follows a point that comes this near to its edge, so that its ring stays whole.
const EDGE_PIXELS = 30;
// Pixels. A zoomed picture can be moved this far past its edge, out from under the zoom buttons.
const SPARE_PIXELS = 50;

const view = { scale: 1, x: 0, y: 0 };

export function applyView() {
  const within = (shift, side, room) => {
    const spare = view.scale > 1 ? SPARE_PIXELS : 0;
    const most = Math.max((side * view.scale - room) / 2 + spare, 0);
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
  applyView();
}

export function pan(x, y) {
  Object.assign(view, { x: view.x + x, y: view.y + y });
  applyView();
}

export const showWhole = () => zoom(0);

// Returns a place on the screen as shares of the picture. Beside it, they are below 0 or above 1.
export function pointOf(x, y) {
  const { left, top } = $('frame').getBoundingClientRect();
  return sharesOf([x - left, y - top]);
}

// Turns a width and a height on the screen into shares of the picture.
export function sharesOf([x, y]) {
  const { width, height } = $('frame').getBoundingClientRect();
  return [x / width, y / height];
}

export function pixelsOf([x, y]) {
  const { width, height } = $('frame').getBoundingClientRect();
  return [x * width, y * height];
}

export function middleOfView() {
  const { left, top, width, height } = $('stage').getBoundingClientRect();
  return rounded(pointOf(left + width / 2, top + height / 2));
}

export function keepInView(point) {
  const frame = $('frame').getBoundingClientRect();
  const stage = $('stage').getBoundingClientRect();
  const x = frame.left + point[0] * frame.width;
  const y = frame.top + point[1] * frame.height;
  pan(
    clamp(x, stage.left + EDGE_PIXELS, stage.right - EDGE_PIXELS) - x,
    clamp(y, stage.top + EDGE_PIXELS, stage.bottom - EDGE_PIXELS) - y,
  );
}

export function watchSizes() {
  const sizes = new ResizeObserver(applyView);
  sizes.observe($('frame'));
  sizes.observe($('stage'));
}
