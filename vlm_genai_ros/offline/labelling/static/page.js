// Turns keys and clicks into steps. The next frame shows at once, while the answer is saved.

import { $, flash } from './dom.js';
import { handOver, unsavedPlaces } from './drafts.js';
import { cancelDrag, clickAt, endDrag, hover, moveDrag, startDrag } from './dragging.js';
import {
  add, addBoxInView, choose, clear, inRegion, nextGrip, nudge, pick, pickInView, pickNext,
  removeSelected, revert, undoEdit,
} from './editing.js';
import {
  answerKeys, currentCheck, isYesOrNo, marks, marksOn, page, same, selection, shown,
} from './model.js';
import { drawOutlines, ifEmpty, unsavedElsewhere } from './outlines.js';
import { watchPointers } from './pointers.js';
import { guessAbout, inTurn, post, proposalsFor, warn } from './requests.js';
import { centreOf, dragged, rounded } from './shapes.js';
import { keepInView, middleOfView, pan, sharesOf, showWhole, watchSizes, zoom } from './stage.js';
import {
  areProposals, awaitsProposals, counted, editor, followPage, isMarking, isStretch, select, selectedThing,
} from './things.js';
import { watchTimelines } from './timeline.js';
import { draw } from './view.js';

// Frames that an arrow key moves with Shift.
const LONG_MOVE = 10;
// Each zoom key enlarges by this factor, so that three presses give about four times.
const ZOOM_STEP = 1.6;
// Screen pixels that a key moves a point or a box: without Shift to get there, and with it to be exact.
const POINT_STEP = 16;
const FINE_POINT_STEP = 3;
// Milliseconds between asking for the state: while there is nothing to show yet, and after that.
const EAGER_POLL_MS = 250;
const POLL_MS = 2000;
// Milliseconds between asking for proposals, while the scout is still learning.
const PROPOSE_AGAIN_MS = 200;
// Milliseconds. Nobody has looked at a box that appeared less than this before their key.
const REACTION_MS = 500;
// Keys that repeat while they are held down. An answer must not.
const REPEATING = /^(arrow.*|[-+=ijkl[\]])$/;

let drawn = null;
let isJustLoaded = true;
let isAskingForProposals = false;

async function askForProposals() {
  if (isAskingForProposals || !awaitsProposals()) return;
  const { place } = editor;
  isAskingForProposals = true;
  const boxes = await proposalsFor(place);
  isAskingForProposals = false;
  if (!boxes || place !== editor.place) return;
  editor.proposals = boxes;
  redraw();
}

function redraw() {
  if (!page.state) return;
  // A reload comes back to the frame that was being drawn on.
  const unsaved = isJustLoaded && unsavedPlaces().findLast(({ check }) => check === page.check);
  if (unsaved) look(unsaved.stream, unsaved.index);
  isJustLoaded = false;
  if (!same(drawn, shown())) {
    page.point = null;
    warn('picture', '');
    // Nobody should answer about a new frame after seeing only a part of it.
    if (!page.cursor) showWhole();
  }
  const lackedGuess = same(drawn, shown()) && !page.guess?.box;
  drawn = shown();
  page.guess = guessAbout(shown(), redraw);
  followPage();
  if (lackedGuess && page.guess?.box && !isMarking()) editor.appearedAt = performance.now();
  askForProposals();
  guessAbout(page.queue[1], redraw);
  // The address keeps the check through a reload.
  const hash = `#${encodeURIComponent(page.check)}`;
  if (location.hash !== hash) history.replaceState(null, '', hash);
  draw();
}

function send(work = () => {}) {
  inTurn(work, redraw);
  redraw();
}

function leave() {
  Object.assign(page, { cursor: null, anchor: null, opened: null, point: null });
  select(null);
}

function returnTo({ check, offer, cursor, anchor, opened, draft }) {
  draft?.giveBack();
  select(null);
  const rest = check === page.check ? page.queue.filter((other) => !same(other, offer)) : [];
  Object.assign(page, { check, cursor, anchor, opened, queue: offer ? [offer, ...rest] : rest });
}

// Leaves the page as if the step were saved, and comes back to it if it is not.
// `save` gives the function that undoes it. `draft` is the one that the step ends, if any.
function take(save, draft) {
  const { check, queue, cursor, anchor, opened } = page;
  const step = { check, offer: queue[0], cursor, anchor, opened, draft };
  page.history.push(step);
  leave();
  send(async () => {
    try {
      step.undo = await save();
      if (page.history.includes(step)) draft?.done();
    } catch (error) {
      page.history = page.history.filter((other) => other !== step);
      returnTo(step);
      warn('step', `Not saved. ${error.message}`);
    }
  });
}

function undo() {
  if (undoEdit()) return;
  const step = page.history.pop();
  if (!step) return;
  returnTo(step);
  send(async () => {
    try {
      await step.undo?.();
      flash('undone');
    } catch (error) {
      // A step that the server refused would be refused again, and would block all earlier ones.
      if (!error.isRefusal) page.history.push(step);
      warn('step', `Not undone. ${error.message}`);
    }
  });
}

const isLoaded = () => Boolean(shown() && $('picture').complete && $('picture').naturalWidth);

// Says why an answer cannot count now, and returns whether it can.
function mayAnswer({ detail = 0 }) {
  if (detail > 1) flash('A double click counts once');
  else if (!isLoaded()) flash('Not counted: the picture is not there yet');
  return isLoaded() && detail <= 1;
}

function answer(number, point) {
  const check = currentCheck();
  const text = check.answers[number];
  const { stream, index } = shown();
  const [first, last] = selection();
  const request = {
    check: check.name,
    stream,
    first,
    last,
    answer: text,
    click: point && { index, point },
    shown: marksOn(stream, first, last).map((mark) => mark.answer),
  };
  let note = point && text === check.absent ? `${text}, without the point` : text;
  if (isMarking() && !isStretch() && editor.things.length) note = `${text}, without the ${counted(editor.things)}`;
  take(async () => {
    const change = await post('answer', request);
    return () => post('undo', { change });
  }, isStretch() ? null : handOver(editor.place));
  dropOffers(stream, first, last);
  flash(note, check.colours[number]);
}

function dropOffers(stream, first, last = first) {
  const isAnswered = (frame) => frame.stream === stream && first <= frame.index && frame.index <= last;
  page.queue = page.queue.filter((frame) => !isAnswered(frame));
}

// Says so if the scout's boxes are too new to have been seen, and returns whether they are.
function areTooNew() {
  const isTooSoon = performance.now() - editor.appearedAt < REACTION_MS;
  if (isTooSoon) flash('Not counted: that has only just appeared. Look, and press again');
  return isTooSoon;
}

// Says why the frame's things cannot be saved now, and returns whether they can.
function maySave() {
  const { things, seen } = editor;
  const check = currentCheck();
  const unchosen = things.findIndex((thing) => !thing.answer);
  if (areProposals() && areTooNew()) return false;
  // Where no answer says that a frame is empty, saving it so is the way to delete its rows.
  if (!things.length && (check.absent || !seen.length)) {
    flash(awaitsProposals() ? 'The proposals are not there yet' : `There is no box to save. ${ifEmpty(check)}`);
  } else if (unchosen >= 0) {
    pickInView(unchosen);
    flash('Not saved: each thing needs a choice');
  } else {
    return true;
  }
  return false;
}

function saveThings(event) {
  if (!mayAnswer(event) || !maySave()) return;
  const { place, things, seen } = editor;
  const answers = marksOn(place.stream, place.index).map((mark) => mark.answer);
  take(async () => {
    const change = await post('things', { ...place, things, seen: seen.map(({ was }) => was), shown: answers });
    // The next click may come before the next state does.
    page.state.checks.find(({ name }) => name === place.check).hasBoxes ||= things.some(({ box }) => box);
    return () => post('undo', { change });
  }, handOver(place));
  dropOffers(place.stream, place.index);
  flash(`Saved ${counted(things)}`, currentCheck().colours[0]);
}

// An answer's key is about the frame's things if it has any, and else about the frame.
function answerAmongThings(number, event) {
  const check = currentCheck();
  const text = check.answers[number];
  const { stream, index } = shown();
  const isAboutThings = text !== check.absent && editor.things.length > 0;
  const isKnown = text !== check.absent && marksOn(stream, index).some((mark) => mark.answer === text);
  if (!isYesOrNo(check) && (isAboutThings || selectedThing())) choose(text);
  else if (isAboutThings) saveThings(event);
  else if (isKnown) flash('That is known already. Give each thing a box, or skip the frame');
  else answer(number, null);
}

function pointAt(point, event) {
  if (!point || !mayAnswer(event)) return;
  warn('step', '');
  if (inRegion(point).join() !== point.join()) flash('Not counted: that is outside the region');
  else if (isYesOrNo(currentCheck())) answer(0, point);
  else page.point = point;
  redraw();
}

function guessedPoint() {
  return page.guess?.box ? inRegion(rounded(centreOf(page.guess))) : null;
}

function togglePoint() {
  if (isMarking()) add({ point: inRegion(middleOfView()) });
  else if (shown()) page.point = page.point ? null : inRegion(guessedPoint() ?? middleOfView());
}

// Moves the selected thing or the point if there is one, and else the view.
function steer(right, down, isFine) {
  const pixels = [right, down].map((way) => way * (isFine ? FINE_POINT_STEP : POINT_STEP));
  if (selectedThing()) {
    nudge(pixels);
  } else if (page.point) {
    page.point = inRegion(dragged({ point: page.point }, '', sharesOf(pixels)).point);
    keepInView(page.point);
  } else {
    const step = $('stage').clientHeight / 4;
    pan(-right * step, -down * step);
  }
}

function skip() {
  if (page.cursor || !page.queue.length) {
    back();
    return;
  }
  const request = { check: page.check, ...page.queue[0] };
  take(async () => {
    await post('skip', { ...request, skipped: true });
    return () => post('skip', { ...request, skipped: false });
  });
  page.queue.shift();
  flash('skipped');
}

function back() {
  leave();
  showWhole();
}

function look(stream, index) {
  const count = page.streams[stream].times.length;
  if (!count) return;
  if (stream !== shown()?.stream) page.anchor = null;
  const frame = { stream, index: Math.min(Math.max(index, 0), count - 1) };
  page.cursor = page.anchor === null && same(frame, page.queue[0]) ? null : frame;
  page.opened = null;
}

// Goes to a mark's frame that is nearest to `index`. With a stretch under way, it only goes there.
function open(mark, index = mark.first) {
  const frame = { stream: mark.stream, index: Math.min(Math.max(index, mark.first), mark.last) };
  look(frame.stream, frame.index);
  if (page.anchor === null) Object.assign(page, { cursor: frame, opened: mark });
}

function move(steps) {
  $('context').hidden = false;
  if (shown()) look(shown().stream, shown().index + steps);
  else look(currentCheck().streams[0], 0);
}

function goToMark(direction) {
  const order = (a, b) => direction * (a.stream - b.stream || a.first - b.first || b.last - a.last);
  const { stream, index } = shown() ?? { stream: -direction * Infinity, index: 0 };
  const here = page.opened ?? { stream, first: index, last: index };
  const [next] = marks().filter((mark) => order(mark, here) > 0).sort(order);
  if (next) open(next);
  else flash(`No ${direction > 0 ? 'later' : 'earlier'} answer`);
}

function toggleStretch() {
  if (!shown()) move(0);
  if (!shown()) return;
  page.anchor = page.anchor === null ? shown().index : null;
  move(0);
}

function turnTo(check) {
  leave();
  Object.assign(page, { check, queue: [] });
  send();
}

function goToUnsaved() {
  const [place] = unsavedElsewhere();
  if (!place) return;
  if (place.check !== page.check) turnTo(place.check);
  back();
  look(place.stream, place.index);
}

function accept(event) {
  if (isMarking()) saveThings(event);
  else if (page.point && event.type !== 'click') pointAt(page.point, event);
  else if (!areTooNew()) pointAt(guessedPoint(), event);
}

function nextCheck() {
  const names = page.state.checks.map(({ name }) => name);
  if (names.length > 1) turnTo(names[(names.indexOf(page.check) + 1) % names.length]);
}

function actionsFor(event) {
  const check = currentCheck();
  const { shiftKey } = event;
  const actions = new Map(Object.entries({
    s: skip,
    u: undo,
    backspace: selectedThing() ? removeSelected : undo,
    delete: removeSelected,
    b: () => mayAnswer(event) && addBoxInView(),
    o: () => isMarking() && pickNext(shiftKey ? -1 : 1),
    e: nextGrip,
    x: () => isMarking() && clear(),
    r: revert,
    g: goToUnsaved,
    c: nextCheck,
    m: toggleStretch,
    p: togglePoint,
    escape: selectedThing() ? () => pick(null) : back,
    t: () => { $('context').hidden = !$('context').hidden; },
    enter: () => accept(event),
    arrowleft: () => move(shiftKey ? -LONG_MOVE : -1),
    arrowright: () => move(shiftKey ? LONG_MOVE : 1),
    '[': () => goToMark(-1),
    ']': () => goToMark(1),
    '+': () => zoom(ZOOM_STEP),
    '=': () => zoom(ZOOM_STEP),
    '-': () => zoom(1 / ZOOM_STEP),
    0: showWhole,
    i: () => steer(0, -1, shiftKey),
    j: () => steer(-1, 0, shiftKey),
    k: () => steer(0, 1, shiftKey),
    l: () => steer(1, 0, shiftKey),
  }));
  answerKeys(check).forEach((key, number) => actions.set(key, () => {
    const takesGuess = shiftKey && !isYesOrNo(check);
    if (!mayAnswer(event)) return;
    if (isMarking() && !isStretch()) answerAmongThings(number, event);
    else answer(number, page.point ?? (takesGuess ? guessedPoint() : null));
  }));
  return actions;
}

// Returns whether the key means something.
function press(key, event) {
  // In the middle of a drag, a key would act on things that are about to change.
  if (editor.drag?.shape) {
    if (key === 'escape') cancelDrag();
    redraw();
    return key === 'escape';
  }
  cancelDrag();
  const action = page.state && actionsFor(event).get(key);
  if (action && (!event.repeat || REPEATING.test(key))) {
    warn('step', '');
    action();
    redraw();
  }
  return Boolean(action);
}

// On a layout without Latin letters, or for a digit, the key's place counts.
function keyOf({ key, code }) {
  const placed = { BracketLeft: '[', BracketRight: ']' }[code] ?? code.replace(/^(Key|Digit)/, '');
  const isDigit = /^Digit/.test(code) && !'+-=[]'.includes(key);
  const isLatin = /^[\x00-\x7f]*$/.test(key);
  return (isDigit || !isLatin ? placed : key).toLowerCase();
}

addEventListener('keydown', (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && keyOf(event) === 'z';
  if (isUndo && press('u', event)) event.preventDefault();
  // Some layouts reach the brackets only with Alt.
  if ((event.ctrlKey || event.metaKey || event.altKey) && !'[]'.includes(event.key)) return;
  // Enter still presses a button that was reached by the Tab key.
  if (event.key === 'Enter' && document.activeElement.matches('button:focus-visible')) return;
  if (press(keyOf(event), event)) event.preventDefault();
});
addEventListener('click', (event) => {
  const { key, check, step } = event.target.closest('button')?.dataset ?? {};
  if (event.detail) document.activeElement.blur();
  if (check || step) warn('step', '');
  if (key) press(key, event);
  if (check) turnTo(check);
  if (step) move(Number(step));
  redraw();
});
addEventListener('beforeunload', (event) => {
  if (page.history.some((step) => !step.undo) || (page.state && unsavedPlaces().length)) event.preventDefault();
});
$('picture').addEventListener('load', ({ target }) => {
  $('frame').style.setProperty('--shape', target.naturalWidth / target.naturalHeight);
});
$('picture').addEventListener('error', () => warn('picture', 'This picture did not load. S skips it.'));
$('copy').addEventListener('click', async () => {
  await navigator.clipboard.writeText(page.state.command);
  flash('copied');
});
$('things').addEventListener('focusin', ({ target }) => {
  pickInView(Number(target.dataset.index));
  redraw();
});
watchSizes();
watchPointers({
  hover,
  start: (point, event) => isLoaded() && startDrag(point, event),
  move: (point) => {
    moveDrag(point);
    drawOutlines(currentCheck());
  },
  release: cancelDrag,
  end: () => {
    warn('step', '');
    endDrag();
    redraw();
  },
  cancel: () => {
    cancelDrag();
    redraw();
  },
  click: (point, event) => {
    if (!isMarking()) pointAt(rounded(point), event);
    else if (mayAnswer(event)) clickAt(point, event);
    redraw();
  },
});
watchTimelines((stream, index, mark) => {
  warn('step', '');
  if (mark) open(mark, index);
  else look(stream, index);
  redraw();
});

// The recordings fill in behind, and another tab may label too.
function poll() {
  if (!page.pending && !document.hidden) send();
  setTimeout(poll, shown() || page.state?.read === 1 ? POLL_MS : EAGER_POLL_MS);
}

setInterval(() => {
  if (page.state && !document.hidden) askForProposals();
}, PROPOSE_AGAIN_MS);

// Parsing it as a query decodes it, and a damaged address then only names no check.
page.check = new URLSearchParams(`check=${location.hash.slice(1)}`).get('check');
poll();
