// Finds what a press on the picture means for its things: to draw, select, move or resize.

import { $ } from './dom.js';
import { add, pick, replace } from './editing.js';
import { boxBetween, centreOf, dragged, rounded, sizeOf } from './shapes.js';
import { pixelsOf } from './stage.js';
import { editor, isMarking, select, selectedThing } from './things.js';

// Screen pixels that take hold: of a side of the selected box, and of any other thing.
// A finger is too wide to tell another thing's side from the start of a new box.
const REACH = {
  mouse: { selected: 10, other: 4 },
  touch: { selected: 22, other: 0 },
};
// Screen pixels. A smaller thing is taken to be this wide and high, so that it can be hit.
const LEAST_SIZE = { mouse: 12, touch: 40 };
// The sides reach no further into a box than this share of it, which leaves its middle to move it.
const INNER_SHARE = 1 / 4;

const meansOf = (event) => (event.pointerType === 'touch' ? 'touch' : 'mouse');

function offsetsFrom(thing, [x, y]) {
  const [middleX, middleY] = centreOf(thing);
  return pixelsOf([x - middleX, y - middleY]);
}

// Returns the grip of a thing at a point, or null if the point is beside it.
function gripAt(thing, point, reach, leastSize) {
  const offsets = offsetsFrom(thing, point);
  const sides = pixelsOf(sizeOf(thing)).map((length, axis) => {
    const size = Math.max(length, leastSize);
    const beyond = Math.abs(offsets[axis]) - size / 2;
    if (beyond > reach) return null;
    if (!thing.box || beyond <= -Math.min(reach, size * INNER_SHARE)) return '';
    return ['we', 'ns'][axis][offsets[axis] < 0 ? 0 : 1];
  });
  return sides.includes(null) ? null : sides[1] + sides[0];
}

// The smallest come first, since a large box can be hit elsewhere.
function bySize() {
  const area = (index) => sizeOf(editor.things[index]).reduce((width, height) => width * height);
  return [...editor.things.keys()].sort((a, b) => area(a) - area(b));
}

// Returns the thing and the grip that a drag from here would move. With none, it draws a box.
// Things stand close together, so the next box must be able to start on one that is finished.
function holdAt(point, event) {
  if (event.shiftKey || !isMarking()) return null;
  const means = meansOf(event);
  const reach = REACH[means];
  const own = selectedThing();
  if (own && !(editor.isFresh && own.box)) {
    const grip = gripAt(own, point, editor.isFresh ? reach.other : reach.selected, LEAST_SIZE[means]);
    if (grip !== null) return { index: editor.selected, grip };
  }
  for (const index of reach.other ? bySize() : []) {
    const grip = gripAt(editor.things[index], point, reach.other, LEAST_SIZE[means]);
    if (grip && editor.things[index].isProposed) return { index, grip };
  }
  return null;
}

export function hover(point, event) {
  const hold = holdAt(point, event);
  $('stage').dataset.grip = hold ? hold.grip || 'move' : '';
}

// The drag keeps the frame and its things, so that nothing that arrives meanwhile changes them.
export function startDrag(start, event) {
  const { place, things, seen } = editor;
  const hold = holdAt(start, event);
  editor.drag = { place, things, seen, start, hold, shape: null };
  return Boolean(hold);
}

export function moveDrag(point) {
  if (!editor.drag) return;
  const { things, start, hold } = editor.drag;
  const shift = [point[0] - start[0], point[1] - start[1]];
  editor.drag.shape = hold ? dragged(things[hold.index], hold.grip, shift) : { box: boxBetween(start, point) };
}

export function cancelDrag() {
  editor.drag = null;
}

export function endDrag() {
  const { drag } = editor;
  cancelDrag();
  if (!drag?.shape) return;
  if (!drag.hold) {
    add(drag.shape, drag);
    return;
  }
  if (drag.place === editor.place) select(drag.hold.index);
  replace(drag.hold.index, drag.shape, drag);
}

// A click selects the thing under it, and further clicks those behind that. Elsewhere it lets go
// of the selected thing, or else adds a point.
export function clickAt(point, event) {
  const means = meansOf(event);
  const isUnder = (index) => gripAt(editor.things[index], point, REACH[means].other, LEAST_SIZE[means]) !== null;
  const under = bySize().filter(isUnder);
  const held = editor.isFresh ? null : editor.selected;
  if (event.shiftKey || (!under.length && held === null)) add({ point: rounded(point) });
  else pick(under[under.indexOf(held) + 1] ?? null);
}
