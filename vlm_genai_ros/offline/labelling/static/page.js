// Turns keys into requests. The next frame shows at once, while the answer is saved behind it.

import { pan, showWhole, watchStage, zoom } from './stage.js';
import { $, answerKeys, currentCheck, draw, flash, isYesOrNo, marksOn, pictureUrl } from './view.js';

const page = {
  state: null, // The server's latest word.
  check: '',
  streams: [],
  queue: [], // The frame that is asked about, then the next.
  cursor: null, // Another frame that the person went to look at.
  anchor: null, // Where a stretch starts, on the cursor's stream.
  point: null, // Where the person has clicked in the frame, while a choice is still to come.
  guesses: new Map(), // What the scout makes of the frames that were asked about lately.
  guess: null,
  history: [],
  pending: 0,
};
const GONE = 'vlm-genai label does not answer. Start it again, and open its new URL.';
const shown = () => page.cursor ?? page.queue[0];
const same = (a, b) => a?.stream === b?.stream && a?.index === b?.index;
const upcoming = new Image();
let requests = Promise.resolve();
let drawn = null;

function redraw() {
  if (!page.state) return;
  if (!same(drawn, shown())) {
    page.point = null;
    // Nobody should answer about a new frame after seeing only a part of it.
    if (!page.cursor) showWhole();
  }
  drawn = shown();
  page.guess = guessAbout(shown());
  guessAbout(page.queue[1]);
  draw(page, shown());
}

// A guess would sway the answers that score the check, so those frames get none.
function guessAbout(frame) {
  if (!frame || frame.use === 'score') return null;
  const { check, guesses } = page;
  const key = JSON.stringify([check, frame.stream, frame.index]);
  const known = guesses.get(key) ?? { asked: -Infinity };
  // A box that is on the page stays, so that the key takes the one that was seen.
  const isDue = !known.guess?.box && performance.now() - known.asked > 1500;
  if (isDue && [...guesses.values()].filter((each) => each.asked === Infinity).length < 2) {
    guesses.set(key, { ...known, asked: Infinity });
    post('guess', { check, stream: frame.stream, index: frame.index }).catch(() => null).then((guess) => {
      guesses.set(key, { guess, asked: performance.now() });
      if (guesses.size > 20) guesses.delete(guesses.keys().next().value);
      redraw();
    });
  }
  return known.guess ?? null;
}

function warn(text) {
  $('alert').textContent = text;
  $('alert').hidden = !text;
}

async function post(action, body) {
  const headers = { 'Content-Type': 'application/json' };
  const reply = await fetch(action, { method: 'POST', headers, body: JSON.stringify(body) })
    .catch(() => { throw new Error(GONE); });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

async function refresh() {
  const { check } = page;
  const held = page.queue.map(({ stream, index }) => [stream, index]);
  const state = await post('state', { check, held, known: page.streams.map((r) => r.times.length) });
  state.streams.forEach(({ name, times, files }, number) => {
    const stream = page.streams[number] ?? { times: [], files: [] };
    page.streams[number] = { name, times: stream.times.concat(times), files: stream.files.concat(files) };
  });
  page.state = state;
  page.check ||= state.check;
  if (state.check === page.check) {
    const offers = state.offers.map(([stream, index, use]) => ({ stream, index, use }));
    page.queue.push(...offers.filter((offer) => !page.queue.some((other) => same(offer, other))));
  }
  if (page.queue[1]) upcoming.src = pictureUrl(page.queue[1].stream, page.queue[1].index);
  if ($('alert').textContent === GONE) warn('');
}

// Requests go one at a time, in the order of the keys. The last of them fetches the state.
function send(work = () => {}) {
  page.pending += 1;
  document.body.ariaBusy = 'true';
  requests = requests.then(async () => {
    try {
      await work();
      if (page.pending === 1) await refresh();
    } catch (error) {
      if (!$('alert').textContent.startsWith('Not saved')) warn(error.message);
    }
    page.pending -= 1;
    document.body.ariaBusy = String(page.pending > 0);
    redraw();
  });
  redraw();
}

function returnTo({ check, offer, cursor, anchor }) {
  const rest = check === page.check ? page.queue.filter((other) => !same(other, offer)) : [];
  Object.assign(page, { check, cursor, anchor, queue: offer ? [offer, ...rest] : rest });
}

// Leaves the page as if the step were saved, and comes back to it if it is not.
function take(save) {
  const step = { check: page.check, offer: page.queue[0], cursor: page.cursor, anchor: page.anchor };
  page.history.push(step);
  Object.assign(page, { cursor: null, anchor: null });
  send(async () => {
    try {
      step.undo = await save();
    } catch (error) {
      page.history = page.history.filter((other) => other !== step);
      returnTo(step);
      warn(`Not saved. ${error.message}`);
    }
  });
  return step;
}

// Says why an answer cannot count now, and returns whether it can.
function mayAnswer({ detail = 0 } = {}) {
  const isLoaded = shown() && $('picture').complete && $('picture').naturalWidth;
  if (detail > 1) flash('A double click counts once');
  else if (!isLoaded) flash('Not counted: the picture is not there yet');
  return isLoaded && detail <= 1;
}

function answer(number, point = page.point) {
  const { check } = page;
  const text = currentCheck(page).answers[number];
  const { stream, index, use = '' } = shown();
  const [first, last] = [index, page.anchor ?? index].sort((a, b) => a - b);
  const before = marksOn(page, stream, first, last).map((each) => each.answer);
  const given = { check, stream, first, last, use, answer: text, point: first === last ? point : null };
  take(async () => {
    const change = await post('answer', { ...given, shown: before });
    return () => post('undo', { change });
  });
  page.queue = page.queue.filter((o) => o.stream !== stream || o.index < first || o.index > last);
  flash(text, currentCheck(page).colours[number]);
}

function pointAt(point, event) {
  if (!point || !mayAnswer(event)) return;
  warn('');
  if (isYesOrNo(currentCheck(page))) answer(0, point);
  else page.point = point;
  redraw();
}

function guessedPoint() {
  const box = page.guess?.box;
  return box ? [0, 1].map((axis) => Number(((box[axis] + box[axis + 2]) / 2).toFixed(4))) : null;
}

function skip() {
  if (page.cursor || !page.queue.length) return back();
  const { check, queue: [{ stream, index }] } = page;
  take(async () => {
    await post('skip', { check, stream, index, skipped: true });
    return () => post('skip', { check, stream, index, skipped: false });
  });
  page.queue.shift();
  flash('skipped');
}

function undo() {
  const step = page.history.pop();
  if (!step) return;
  returnTo(step);
  flash('undone');
  send(async () => {
    try {
      await step.undo?.();
    } catch (error) {
      page.history.push(step);
      throw error;
    }
  });
}

function back() {
  Object.assign(page, { cursor: null, anchor: null, point: null });
  showWhole();
}

function look(stream, wanted) {
  const index = Math.min(wanted, page.streams[stream].times.length - 1);
  if (index < 0 && !page.streams[stream].times.length) return;
  if (stream !== shown()?.stream) page.anchor = null;
  const frame = { stream, index: Math.max(index, 0) };
  page.cursor = page.anchor === null && same(frame, page.queue[0]) ? null : frame;
}

function move(steps) {
  $('context').hidden = false;
  if (shown()) look(shown().stream, shown().index + steps);
  else look(currentCheck(page).streams[0], 0);
}

function goToAnswer(direction) {
  const here = shown() ?? { stream: direction > 0 ? -1 : Infinity, index: 0 };
  const after = (a, b) => direction * (a.stream - b.stream || a.index - b.index);
  const [next] = marksOn(page).map(({ stream, first }) => ({ stream, index: first }))
    .filter((each) => after(each, here) > 0).sort(after);
  if (next) look(next.stream, next.index);
  else flash(`No ${direction > 0 ? 'later' : 'earlier'} answer`);
}

function mark() {
  if (!shown()) move(0);
  if (!shown()) return;
  page.anchor = page.anchor === null ? shown().index : null;
  move(0);
}

function turnTo(check) {
  Object.assign(page, { check, queue: [], cursor: null, anchor: null });
  send();
}

function nextCheck() {
  const names = page.state.checks.map(({ name }) => name);
  if (names.length > 1) turnTo(names[(names.indexOf(page.check) + 1) % names.length]);
}

// Returns whether the key means something. One that is held down only moves.
function press(key, event) {
  if (!page.state) return false;
  const { shiftKey, repeat } = event;
  const step = $('stage').clientHeight / 4;
  const actions = new Map(Object.entries({
    s: skip, u: undo, backspace: undo, c: nextCheck, m: mark, escape: back,
    t: () => { $('context').hidden = !$('context').hidden; },
    enter: () => pointAt(guessedPoint(), event),
    arrowleft: () => move(shiftKey ? -10 : -1),
    arrowright: () => move(shiftKey ? 10 : 1),
    '[': () => goToAnswer(-1), ']': () => goToAnswer(1),
    '+': () => zoom(1.6), '=': () => zoom(1.6), '-': () => zoom(1 / 1.6), 0: showWhole,
    i: () => pan(0, step), j: () => pan(step, 0), k: () => pan(0, -step), l: () => pan(-step, 0),
  }));
  const check = currentCheck(page);
  answerKeys(check).forEach((own, index) => actions.set(own, () => {
    if (mayAnswer(event)) answer(index, shiftKey && !isYesOrNo(check) ? guessedPoint() : page.point);
  }));
  if (!actions.has(key)) return false;
  if (!repeat || /^(arrow.*|[-+=ijkl[\]])$/.test(key)) {
    warn('');
    actions.get(key)();
    redraw();
  }
  return true;
}

function scrub(event) {
  const track = event.target.closest('.track');
  if (!track || event.buttons !== 1) return;
  track.setPointerCapture(event.pointerId);
  const { left, width } = track.getBoundingClientRect();
  const stream = Number(track.dataset.stream);
  const { times } = page.streams[stream];
  const away = (index) => Math.abs(left + 1.5 + (width - 3) * times[index] / (times.at(-1) || 1) - event.clientX);
  const nearest = (indices) => indices.reduce((a, b) => (away(b) < away(a) ? b : a), indices[0]);
  // A press on an answer's mark, or just beside it, opens that answer.
  const hit = event.target.dataset.index;
  const marked = hit ?? nearest(marksOn(page, stream).flatMap(({ first, last }) => [first, last]));
  const isOnMark = event.type === 'pointerdown' && away(marked) <= 4;
  look(stream, isOnMark ? Number(marked) : nearest([...times.keys()]) ?? 0);
  redraw();
}

// On a layout without Latin letters, or for a digit, the key's place counts.
function keyOf({ key, code }) {
  const placed = { BracketLeft: '[', BracketRight: ']' }[code] ?? code.replace(/^(Key|Digit)/, '');
  const byPlace = /^Digit/.test(code) && !'+-=[]'.includes(key) || /[^\x00-\x7f]/.test(key);
  return (byPlace ? placed : key).toLowerCase();
}

addEventListener('keydown', (event) => {
  if ((event.ctrlKey || event.metaKey || event.altKey) && !'[]'.includes(event.key)) return;
  // Enter still presses a button that was reached by the Tab key.
  if (event.key === 'Enter' && document.activeElement.matches('button:focus-visible')) return;
  if (press(keyOf(event), event)) event.preventDefault();
});
addEventListener('click', (event) => {
  const { key, check, step } = event.target.closest('button')?.dataset ?? {};
  if (event.detail) document.activeElement.blur();
  if (key) press(key, event);
  if (check) turnTo(check);
  if (step) move(Number(step));
  redraw();
});
addEventListener('beforeunload', (event) => {
  if (page.history.some((step) => !step.undo)) event.preventDefault();
});
$('timelines').addEventListener('pointerdown', scrub);
$('timelines').addEventListener('pointermove', scrub);
$('picture').addEventListener('load', ({ target }) => {
  $('frame').style.setProperty('--shape', target.naturalWidth / target.naturalHeight);
});
$('picture').addEventListener('error', () => warn('This picture did not load. S skips it.'));
$('copy').addEventListener('click', async () => {
  await navigator.clipboard.writeText(page.state.command);
  flash('copied');
});

// The recordings fill in behind, and another tab may label too.
function poll() {
  if (!page.pending && !document.hidden) send();
  setTimeout(poll, shown() || page.state?.read === 1 ? 2000 : 250);
}
watchStage(pointAt);
poll();
