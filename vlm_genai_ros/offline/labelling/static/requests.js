// Talks to the server, one request at a time, and shows what goes wrong for as long as it lasts.

import { $ } from './dom.js';
import { page, pictureUrl, same } from './model.js';

// A guess that has no box is asked for again after so many milliseconds, as the scout learns.
const GUESS_AGAIN_MS = 1500;
// Guesses that are under way. More would take the connections that pictures and answers need.
const MOST_ASKED = 2;
// Guesses that are kept, which is enough to step back and forth among neighbours.
const MOST_GUESSES = 20;
const GONE = 'vlm-genai label does not answer. Start it again, and open its new URL.';

// The banner's text by its cause, the most urgent first. Each goes when its cause does.
const warnings = { step: '', state: '', picture: '' };
const guesses = new Map();
const upcoming = new Image();
let requests = Promise.resolve();

export function warn(cause, text) {
  warnings[cause] = text;
  const first = Object.values(warnings).find(Boolean) ?? '';
  if ($('alert').textContent !== first) $('alert').textContent = first;
  $('alert').hidden = !first;
}

export async function post(action, body) {
  const headers = { 'Content-Type': 'application/json' };
  const reply = await fetch(action, { method: 'POST', headers, body: JSON.stringify(body) })
    .catch(() => { throw new Error(GONE); });
  if (!reply.ok) throw Object.assign(new Error(await reply.text()), { isRefusal: true });
  return reply.json();
}

async function refresh() {
  const { check } = page;
  const held = page.queue.map(({ stream, index }) => [stream, index]);
  const known = page.streams.map(({ times }) => times.length);
  const state = await post('state', { check, held, known });
  state.streams.forEach(({ name, times, files }, number) => {
    const before = page.streams[number] ?? { times: [], files: [] };
    page.streams[number] = { name, times: before.times.concat(times), files: before.files.concat(files) };
  });
  page.state = state;
  if (!state.checks.some(({ name }) => name === page.check)) page.check = state.check;
  // While more keys wait to be saved, an offer may be a frame that one of them has answered.
  if (state.check === page.check && page.pending === 1) {
    const offers = state.offers.map(([stream, index]) => ({ stream, index }));
    page.queue.push(...offers.filter((offer) => !page.queue.some((other) => same(offer, other))));
  }
  if (page.queue[1]) upcoming.src = pictureUrl(page.queue[1]);
}

// Does `work` after all earlier work, and then calls `onDone`. The last in line fetches the state.
export function inTurn(work, onDone) {
  page.pending += 1;
  document.body.ariaBusy = 'true';
  requests = requests.then(async () => {
    await work();
    if (page.pending === 1) {
      await refresh().then(() => warn('state', ''), (error) => warn('state', error.message));
    }
    page.pending -= 1;
    document.body.ariaBusy = String(page.pending > 0);
    onDone();
  }).catch(reportError);
}

// Returns the boxes that the scout proposes once it knows all that was saved, or null until then.
export async function proposalsFor(place) {
  await requests;
  try {
    const { boxes, isLearning } = await post('guess', place);
    return isLearning ? null : boxes;
  } catch (error) {
    return error.isRefusal ? [] : null;
  }
}

// Returns the latest guess about a frame. If it asks for a newer one, it calls `onNew` with that.
export function guessAbout(frame, onNew) {
  if (!frame) return null;
  const { check } = page;
  const key = JSON.stringify([check, frame.stream, frame.index]);
  const known = guesses.get(key) ?? { guess: null, answeredAt: -Infinity, isAsked: false };
  // A box that is on the page stays, so that the key takes the one that was seen.
  const age = performance.now() - known.answeredAt;
  const isDue = !known.isAsked && !known.guess?.box && age > GUESS_AGAIN_MS;
  if (isDue && [...guesses.values()].filter((each) => each.isAsked).length < MOST_ASKED) {
    guesses.set(key, { ...known, isAsked: true });
    post('guess', { check, ...frame }).catch(() => known.guess).then((guess) => {
      guesses.set(key, { guess, answeredAt: performance.now(), isAsked: false });
      if (guesses.size > MOST_GUESSES) guesses.delete(guesses.keys().next().value);
      onNew();
    });
  }
  return known.guess;
}
