// The changes that a person can make to a frame's things, by any means. Each says what it did.

import { announce, flash, percent } from './dom.js';
import { changeDraft, undoChange } from './drafts.js';
import { currentCheck, isYesOrNo, page } from './model.js';
import {
  boxBetween, centreOf, contains, dragged, kindOf, placeOfGrip, sizeOf,
} from './shapes.js';
import { keepInView, middleOfView, pixelsOf, sharesOf } from './stage.js';
import {
  areProposals, counted, draft, editor, firstAnswer, samePlace, select, selectedThing,
} from './things.js';

// Screen pixels. A thinner box comes from a slip of the hand.
const THINNEST_PIXELS = 2;
// Screen pixels from the middle of a box that a key makes to its sides. Its corners are then apart.
const NEW_BOX_REACH = 32;
// What the keys move, in the order in which a key goes through them.
const GRIPS = new Map([['', 'the whole box'], ['se', 'its lower right corner'], ['nw', 'its upper left corner']]);

export function describe(thing, index) {
  const [x, y] = centreOf(thing).map(percent);
  const [width, height] = sizeOf(thing).map(percent);
  const name = `${thing.isProposed ? 'Proposed' : 'The'} ${kindOf(thing)} ${index + 1} of ${editor.things.length}`;
  const choice = isYesOrNo(currentCheck()) ? '' : ` is ${thing.answer ? `“${thing.answer}”` : 'without a choice'}, and`;
  const size = thing.box ? ` It is ${width} wide and ${height} high.` : '';
  return `${name}${choice} is ${x} from the left and ${y} from the top.${size}`;
}

const announceSelected = () => announce(describe(selectedThing(), editor.selected));

// `from` is the editor, or what it held when a drag began.
function change(things, from = editor) {
  changeDraft(from.place, { things, seen: from.seen });
  if (!samePlace(from.place, editor.place)) return;
  editor.things = things;
  // Things are about one frame, so they end a stretch.
  Object.assign(page, { anchor: null, opened: null, point: null });
}

// Says why a thing cannot count, and returns whether it can.
function counts(thing, { check }) {
  const { region } = page.state.checks.find(({ name }) => name === check);
  const isThin = thing.box && Math.min(...pixelsOf(sizeOf(thing))) < THINNEST_PIXELS;
  const isOutside = region.length > 0 && !contains(region, centreOf(thing));
  if (isThin) flash('Not counted: that box is too thin');
  else if (isOutside) flash('Not counted: that is outside the region');
  return !isThin && !isOutside;
}

function put(thing, index, from) {
  const things = [...from.things];
  things[index] = { ...thing, isProposed: false };
  change(things, from);
}

// Returns the index of the click that a new box is drawn round, in a frame that was only clicked.
function clickInside({ box }, { things, seen }) {
  if (!box || seen.some((thing) => thing.box)) return -1;
  const inside = things.filter(({ point, was }) => was && point && contains(box, point));
  return inside.length === 1 ? things.indexOf(inside[0]) : -1;
}

export function add(shape, from = editor) {
  if (!counts(shape, from.place)) return;
  const { mostBoxes } = page.state;
  const clicked = clickInside(shape, from);
  const index = clicked < 0 ? from.things.length : clicked;
  if (index >= mostBoxes) {
    flash(`Not counted: a frame can have at most ${mostBoxes} things`);
    return;
  }
  const { answer = firstAnswer(), was } = from.things[index] ?? {};
  put({ ...shape, answer, was }, index, from);
  if (!samePlace(from.place, editor.place)) return;
  select(index, true);
  announceSelected();
}

export function replace(index, thing, from = editor) {
  if (!counts(thing, from.place)) return;
  put(thing, index, from);
  if (selectedThing()) announceSelected();
}

export function addBoxInView() {
  const [x, y] = inRegion(middleOfView());
  const [right, down] = sharesOf([NEW_BOX_REACH, NEW_BOX_REACH]);
  add({ box: boxBetween([x - right, y - down], [x + right, y + down]) });
  editor.isFresh = false;
}

// Returns the nearest point that the check looks at.
export function inRegion([x, y]) {
  const { region } = currentCheck();
  const [left, top, right, bottom] = region.length ? region : [0, 0, 1, 1];
  return [Math.min(Math.max(x, left), right), Math.min(Math.max(y, top), bottom)];
}

export function pick(index) {
  select(index);
  if (index === null) announce('Nothing is selected.');
  else announceSelected();
}

export function pickInView(index) {
  pick(index);
  keepInView(centreOf(selectedThing()));
}

export function pickNext(direction) {
  const count = editor.things.length;
  const from = editor.selected ?? (direction > 0 ? -1 : 0);
  if (count) pickInView((from + direction + count) % count);
}

export function nextGrip() {
  if (!selectedThing()?.box) {
    flash('Select a box first');
    return;
  }
  const grips = [...GRIPS.keys()];
  // The handles show which corner that is.
  editor.isFresh = false;
  editor.grip = grips[(grips.indexOf(editor.grip) + 1) % grips.length];
  flash(`The keys move ${GRIPS.get(editor.grip)}`);
}

// Moves the selected thing, or its corner, by so many pixels of the screen.
export function nudge(pixels) {
  const shift = sharesOf(pixels);
  const inwards = { se: -1, nw: 1 }[editor.grip] ?? 0;
  const crosses = sizeOf(selectedThing()).some((side, axis) => inwards && inwards * shift[axis] >= side);
  if (crosses) flash('Hold Shift for smaller steps');
  else replace(editor.selected, dragged(selectedThing(), editor.grip, shift));
  keepInView(placeOfGrip(selectedThing(), editor.grip));
}

// Gives a choice to the selected thing, or else to all that have none.
export function choose(answer) {
  const { selected } = editor;
  const takes = (thing, index) => (selected === null ? !thing.answer : index === selected);
  const chosen = editor.things.filter(takes);
  if (!chosen.length) {
    flash('Select a box first');
    return;
  }
  change(editor.things.map((thing, index) => (takes(thing, index) ? { ...thing, answer, isProposed: false } : thing)));
  const next = editor.things.findIndex((thing) => !thing.answer);
  if (next >= 0) pickInView(next);
  announce(`“${answer}” for ${counted(chosen)}. ${next < 0 ? '' : describe(selectedThing(), next)}`);
}

export function removeSelected() {
  const thing = selectedThing();
  if (!thing) return;
  change(editor.things.filter((other) => other !== thing));
  select(null);
  announce(`The ${kindOf(thing)} is deleted. The frame has ${counted(editor.things)}.`);
}

export function clear() {
  if (!editor.things.length) return;
  flash(areProposals() ? 'The proposals are cleared' : `Cleared ${counted(editor.things)}`);
  change([]);
  select(null);
}

// Goes back to what the file has.
export function revert() {
  if (!draft()) return;
  change(editor.seen);
  select(null);
  flash('The changes are dropped');
}

// Returns whether the frame had a change to take back.
export function undoEdit() {
  if (!editor.place || !undoChange(editor.place)) return false;
  select(null);
  flash('The last change is undone');
  return true;
}
