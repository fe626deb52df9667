// Keeps each frame's things from the first change until they are saved, also through a reload.
//
// A draft has the frame's `things`, those that were `seen` in the file, and the drafts before it.
// A place is a check with a frame.

import { page } from './model.js';

const STORE = 'drafts';
// Changes to one frame that can be undone. Nobody goes back further than this.
const MOST_CHANGES = 200;

const drafts = new Map(stored());
// The drafts that are on their way to the file.
const leaving = new WeakSet();

function stored() {
  try {
    return JSON.parse(sessionStorage.getItem(STORE)) ?? [];
  } catch {
    return [];
  }
}

function store() {
  const entries = [...drafts].map(([key, draft]) => [key, { ...draft, earlier: [] }]);
  try {
    sessionStorage.setItem(STORE, JSON.stringify(entries));
  } catch {
    // Without storage, the browser still asks before it leaves the page.
  }
}

// The same port may serve other recordings later, so a frame goes by its name and not its number.
function keyOf({ check, stream, index }) {
  const { name, times, files } = page.streams[stream] ?? {};
  return JSON.stringify([page.state.file, check, name, files?.[index] ?? times?.[index]]);
}

export const signature = ({ answer, box, point }) => JSON.stringify([answer, box ?? point]);
export const draftAt = (place) => drafts.get(keyOf(place));
export const differs = ({ things, seen }) => `${things.map(signature).sort()}` !== `${seen.map(signature).sort()}`;

export function putDraft(place, draft) {
  if (draft) drafts.set(keyOf(place), { ...draft, place });
  else drafts.delete(keyOf(place));
  store();
}

// Makes `next` the draft in a step that can be undone.
export function changeDraft(place, next) {
  const before = draftAt(place);
  const earlier = [...(before?.earlier ?? []), before && { ...before, earlier: [] }];
  putDraft(place, { ...next, earlier: earlier.slice(-MOST_CHANGES) });
}

// Returns whether there was a change to take back.
export function undoChange(place) {
  const earlier = draftAt(place)?.earlier ?? [];
  if (earlier.length) putDraft(place, earlier.at(-1) && { ...earlier.at(-1), earlier: earlier.slice(0, -1) });
  return earlier.length > 0;
}

// A draft stays until its save is `done`. `giveBack` is for a save that failed or was undone.
export function handOver(place) {
  const draft = draftAt(place);
  if (draft) leaving.add(draft);
  const isUnchanged = () => draftAt(place) === draft;
  return {
    done: () => isUnchanged() && putDraft(place, null),
    giveBack: () => draft && (isUnchanged() || !draftAt(place)) && putDraft(place, { ...draft, earlier: [] }),
  };
}

export function isSavingBoxes(check) {
  const isOne = (draft) => leaving.has(draft) && draft.place.check === check && draft.things.some(({ box }) => box);
  return [...drafts.values()].some(isOne);
}

// Returns the places whose changes are still to be saved.
export function unsavedPlaces() {
  const isOnPage = (key, place) => key === keyOf(place) && page.state.checks.some(({ name }) => name === place.check);
  return [...drafts]
    .filter(([key, draft]) => !leaving.has(draft) && differs(draft) && isOnPage(key, draft.place))
    .map(([, draft]) => draft.place);
}
