// The things of the frame on the page: its draft, or else its rows, or else the scout's proposals.

import { announce } from './dom.js';
import { differs, draftAt, isSavingBoxes, putDraft, signature } from './drafts.js';
import { currentCheck, isYesOrNo, marksOn, page, same, selection, shown } from './model.js';

export const editor = {
  place: null, // The check and the frame that all of this is about.
  things: [], // Each has its `answer` once it is chosen, and `was` if it has a row.
  seen: [], // The things that the file had for this frame when they were last shown.
  selected: null, // The index of the thing that the keys act on.
  isFresh: false, // It was only just drawn, so only keys act on it, and it shows no handles.
  grip: '', // The corner that the keys move, if they do not move the whole thing.
  drag: null, // The press or the drag that is under way.
  proposals: null, // The scout's boxes once they have come. They stay while the frame does.
  appearedAt: -Infinity, // When the scout's boxes, or its one guess, appeared on the frame.
};

export const samePlace = (a, b) => same(a, b) && a?.check === b?.check;
export const selectedThing = () => editor.things[editor.selected];
export const draft = () => editor.place && draftAt(editor.place);
export const isUnsaved = () => Boolean(draft()) && differs(draft());
export const areProposals = () => editor.things.length > 0 && !draft() && !editor.seen.length;
export const isStretch = () => page.anchor !== null || selection()[0] < selection()[1];
// With choices, a new thing has no answer until the person gives it one.
export const firstAnswer = () => (isYesOrNo(currentCheck()) ? 'yes' : null);

export function counted(things) {
  const boxes = things.filter(({ box }) => box).length;
  const points = things.length - boxes;
  const some = (count, one, many) => count && `${count} ${count === 1 ? one : many}`;
  return [some(boxes, 'box', 'boxes'), some(points, 'point', 'points')].filter(Boolean).join(' and ') || 'no boxes';
}

export function select(index, isFresh = false) {
  Object.assign(editor, { selected: index, isFresh, grip: '' });
}

const checkHasBoxes = () => currentCheck().hasBoxes || isSavingBoxes(page.check);

// Says whether a frame is answered with all of its things. If not, one click answers it.
export function isMarking() {
  if (!editor.place) return false;
  return checkHasBoxes() || isUnsaved() || editor.seen.length > 1;
}

export function wantsProposals() {
  if (!editor.place || !checkHasBoxes() || draft() || editor.seen.length || isStretch()) return false;
  const { stream, index } = editor.place;
  return !marksOn(stream, index).some(({ answer }) => answer === currentCheck().absent);
}

export const awaitsProposals = () => page.state.hasScout && wantsProposals() && !editor.proposals;

function savedThings({ stream, index }) {
  return marksOn(stream, index).filter(({ isThing }) => isThing).map(({ answer, box, point }) => {
    const was = box ? { answer, box } : { answer, point };
    return { ...was, was };
  });
}

// Adds to a draft what another tab has saved since, so that saving the draft does not delete it.
function takeIn(own, saved) {
  const seen = new Set(own.seen.map(signature));
  const unseen = saved.filter((thing) => !seen.has(signature(thing)));
  if (!unseen.length) return;
  const drawn = new Set(own.things.map(signature));
  const things = [...own.things, ...unseen.filter((thing) => !drawn.has(signature(thing)))];
  putDraft(editor.place, { ...own, things, seen: saved });
}

function propose() {
  const things = (editor.proposals ?? []).map((box) => ({ answer: firstAnswer(), box, isProposed: true }));
  if (things.length && `${things.map(signature)}` !== `${editor.things.map(signature)}`) {
    editor.appearedAt = performance.now();
    announce(`The scout proposes ${counted(things)}.`);
  }
  editor.things = things;
}

// Brings the editor up to date with the page. What the person has touched is never replaced.
export function followPage() {
  const place = shown() ? { check: page.check, ...shown() } : null;
  const isNewPlace = !samePlace(place, editor.place);
  if (isNewPlace) {
    Object.assign(editor, { place, things: [], seen: [], proposals: null, appearedAt: -Infinity });
    select(null);
  }
  if (!place || (editor.drag && !isNewPlace)) return;
  const saved = savedThings(place);
  if (draft()) {
    if (!page.pending) takeIn(draft(), saved);
    Object.assign(editor, { things: draft().things, seen: draft().seen });
  } else if (editor.selected === null) {
    editor.seen = saved;
    if (wantsProposals()) propose();
    else editor.things = saved;
  }
  if (!selectedThing()) select(null);
}
