// Turns keys and clicks into steps. The next frame shows at once, while the answer is saved.

import { $, flash } from './dom.js';
import {
  answerKeys, currentCheck, isYesOrNo, marks, marksOn, page, same, selection, shown,
} from './model.js';
import { guessAbout, inTurn, post, warn } from './requests.js';
import { middleOfView, moved, pan, rounded, showWhole, watchStage, zoom } from './stage.js';
import { watchTimelines } from './timeline.js';
import { draw } from './view.js';

// Frames that an arrow key moves with Shift.
const LONG_MOVE = 10;
// Each zoom key enlarges by this factor, so that three presses give about four times.
const ZOOM_STEP = 1.6;
// Screen pixels that a key moves the point: without Shift to get there, and with it to be exact.
const POINT_STEP = 16;
const FINE_POINT_STEP = 3;
// Milliseconds between asking for the state: while there is nothing to show yet, and after that.
const EAGER_POLL_MS = 250;
const POLL_MS = 2000;
// Keys that repeat while they are held down. An answer must not.
const REPEATING = /^(arrow.*|[-+=ijkl[\]])$/;

let drawn = null;

function redraw() {
  if (!page.state) return;
  if (!same(drawn, shown())) {
    page.point = null;
    warn('picture', '');
    // Nobody should answer about a new frame after seeing only a part of it.
    if (!page.cursor) showWhole();
  }
  drawn = shown();
  page.guess = guessAbout(shown(), redraw);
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
}

function returnTo({ check, offer, cursor, anchor, opened }) {
  const rest = check === page.check ? page.queue.filter((other) => !same(other, offer)) : [];
  Object.assign(page, { check, cursor, anchor, opened, queue: offer ? [offer, ...rest] : rest });
}

// Leaves the page as if the step were saved, and comes back to it if it is not.
// `save` gives the function that undoes it.
function take(save) {
  const { check, queue, cursor, anchor, opened } = page;
  const step = { check, offer: queue[0], cursor, anchor, opened };
  page.history.push(step);
  leave();
  send(async () => {
    try {
      step.undo = await save();
    } catch (error) {
      page.history = page.history.filter((other) => other !== step);
      returnTo(step);
      warn('step', `Not saved. ${error.message}`);
    }
  });
}

function undo() {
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

// Says why an answer cannot count now, and returns whether it can.
function mayAnswer({ detail = 0 }) {
  const isLoaded = shown() && $('picture').complete && $('picture').naturalWidth;
  if (detail > 1) flash('A double click counts once');
  else if (!isLoaded) flash('Not counted: the picture is not there yet');
  return isLoaded && detail <= 1;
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
  take(async () => {
    const change = await post('answer', request);
    return () => post('undo', { change });
  });
  const isAnswered = (frame) => frame.stream === stream && first <= frame.index && frame.index <= last;
  page.queue = page.queue.filter((frame) => !isAnswered(frame));
  flash(point && text === check.absent ? `${text}, without the point` : text, check.colours[number]);
}

// Returns the nearest point that the check looks at.
function inRegion([x, y]) {
  const { region } = currentCheck();
  const [left, top, right, bottom] = region.length ? region : [0, 0, 1, 1];
  return [Math.min(Math.max(x, left), right), Math.min(Math.max(y, top), bottom)];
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
  if (!page.guess?.box) return null;
  const [left, top, right, bottom] = page.guess.box;
  return inRegion(rounded([(left + right) / 2, (top + bottom) / 2]));
}

function togglePoint() {
  if (shown()) page.point = page.point ? null : inRegion(guessedPoint() ?? middleOfView());
}

// Moves the point if there is one, and else the view.
function steer(right, down, isFine) {
  if (page.point) {
    const step = isFine ? FINE_POINT_STEP : POINT_STEP;
    page.point = inRegion(moved(page.point, right * step, down * step));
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
    backspace: undo,
    c: nextCheck,
    m: toggleStretch,
    p: togglePoint,
    escape: back,
    t: () => { $('context').hidden = !$('context').hidden; },
    enter: () => pointAt(event.type === 'click' ? guessedPoint() : page.point ?? guessedPoint(), event),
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
    if (mayAnswer(event)) answer(number, page.point ?? (takesGuess ? guessedPoint() : null));
  }));
  return actions;
}

// Returns whether the key means something.
function press(key, event) {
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
  if (page.history.some((step) => !step.undo)) event.preventDefault();
});
$('picture').addEventListener('load', ({ target }) => {
  $('frame').style.setProperty('--shape', target.naturalWidth / target.naturalHeight);
});
$('picture').addEventListener('error', () => warn('picture', 'This picture did not load. S skips it.'));
$('copy').addEventListener('click', async () => {
  await navigator.clipboard.writeText(page.state.command);
  flash('copied');
});
watchStage(pointAt);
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

// Parsing it as a query decodes it, and a damaged address then only names no check.
page.check = new URLSearchParams(`check=${location.hash.slice(1)}`).get('check');
poll();
