// Turns keys into requests. The next frame shows at once, while the answer is saved behind it.

import { $, answerKeys, draw, flash, pictureUrl } from './view.js';

const page = {
  state: null, // The server's latest word.
  check: '',
  streams: [],
  queue: [], // The frame that is asked about, then the next.
  cursor: null, // Another frame that the person went to look at.
  anchor: null, // Where a stretch starts, on the cursor's stream.
  history: [],
  pending: 0,
};
const GONE = 'vlm-genai label does not answer. Start it again, and open its new URL.';
const shown = () => page.cursor ?? page.queue[0];
const redraw = () => page.state && draw(page, shown());
const same = (a, b) => a?.stream === b?.stream && a?.index === b?.index;
const upcoming = new Image();
let requests = Promise.resolve();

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

function answer(text, colour) {
  const { check } = page;
  const { stream, index, use = '' } = shown();
  const [first, last] = [index, page.anchor ?? index].sort((a, b) => a - b);
  take(async () => {
    const change = await post('answer', { check, stream, first, last, use, answer: text });
    return () => post('undo', { change });
  });
  page.queue = page.queue.filter((o) => o.stream !== stream || o.index < first || o.index > last);
  flash(text, colour);
}

function skip() {
  if (page.cursor || !page.queue.length) return back();
  const { check, queue: [{ stream, index }] } = page;
  take(async () => {
    await post('skip', { check, stream, index, skipped: true });
    return () => post('skip', { check, stream, index, skipped: false });
  });
  page.queue.shift();
  flash('skipped', 7);
}

function undo() {
  const step = page.history.pop();
  if (!step) return;
  returnTo(step);
  flash('undone', 7);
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
  Object.assign(page, { cursor: null, anchor: null });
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
}

function mark() {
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
function press(key, { shiftKey = false, repeat = false } = {}) {
  if (!page.state) return false;
  const check = page.state.checks.find(({ name }) => name === page.check);
  const actions = new Map(Object.entries({
    s: skip, u: undo, backspace: undo, c: nextCheck, m: mark, escape: back,
    t: () => { $('context').hidden = !$('context').hidden; },
    arrowleft: () => move(shiftKey ? -10 : -1),
    arrowright: () => move(shiftKey ? 10 : 1),
  }));
  // A picture that has not arrived cannot have been looked at.
  const visible = shown() && $('picture').complete && $('picture').naturalWidth;
  answerKeys(check).forEach((own, index) => {
    actions.set(own, () => visible && answer(check.answers[index], index));
  });
  if (!actions.has(key)) return false;
  if (!repeat || key.startsWith('arrow')) {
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
  const { times } = page.streams[track.dataset.stream];
  const time = times.at(-1) * (event.clientX - left) / width;
  const after = times.findIndex((other) => other >= time);
  look(Number(track.dataset.stream), after < 0 ? times.length : after);
  redraw();
}

addEventListener('keydown', (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (press(event.key.toLowerCase(), event)) event.preventDefault();
});
addEventListener('click', (event) => {
  const { key, check, step } = event.target.closest('button')?.dataset ?? {};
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
  flash('copied', 7);
});

// The recordings fill in behind, and another tab may label too.
function poll() {
  if (!page.pending && !document.hidden) send();
  setTimeout(poll, shown() || page.state?.read === 1 ? 2000 : 250);
}
poll();
