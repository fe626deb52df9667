// Draws the page from its state. Users' text only ever goes into text nodes.

export const $ = (id) => document.getElementById(id);
export const pictureUrl = (stream, index) => `frames/${stream}/${index}.jpg`;
const NEIGHBOURS = 4;
const USES = { teach: 'to teach', score: 'to score' };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Rebuilds a part only when its content changes, so that a click or the focus is not lost.
const drawn = new WeakMap();
function fill(parent, content, make) {
  const key = JSON.stringify(content);
  if (drawn.get(parent) !== key) parent.replaceChildren(...make());
  drawn.set(parent, key);
}

const say = (id, text) => fill($(id), text, () => (text ? [text] : []));
const percent = (share) => `${Math.floor(100 * share)}%`;
const quoted = (answers) => answers.map((answer) => `“${answer}”`).join(' or ');
export const isYesOrNo = (check) => check.answers.join() === 'yes,no';

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, '0')}`;
}

export const answerKeys = (check) =>
  isYesOrNo(check) ? ['y', 'n'] : check.answers.map((_, index) => `${index + 1}`);

export const currentCheck = (page) => page.state.checks.find(({ name }) => name === page.check);

// Returns the current check's answers: all, or those on a stream between two frames.
export function marksOn(page, on = null, from = 0, to = Infinity) {
  return (page.state.check === page.check ? page.state.marks : [])
    .map(([stream, first, last, answer, use, point]) => ({ stream, first, last, answer, use, point }))
    .filter(({ stream, first, last }) => (on ?? stream) === stream && first <= to && last >= from);
}

function paint(target, colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  target.style.setProperty('--answer', colour);
  target.style.setProperty('--on-answer', 2 * red + 5 * green + blue > 1150 ? '#111' : '#fff');
  return target;
}

function place(target, box) {
  target.hidden = !box?.length;
  const [left, top, right, bottom] = (box ?? []).map((share) => 100 * share);
  target.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

export function flash(text, colour = '#5d6470') {
  $('flash').textContent = text;
  paint($('flash'), colour);
  $('flash').animate([{ opacity: 1 }, { opacity: 1 }, { opacity: 0 }], 500 + 50 * text.length);
}

export function draw(page, shown) {
  const { state } = page;
  const check = currentCheck(page);
  const answerAt = (stream, index) => marksOn(page, stream, index, index)[0]?.answer;
  say('question', check.question);
  drawStage(page, check, shown, answerAt);
  drawHint(page, check, shown);
  drawAnswers(check, shown);
  drawStrip(page, check, shown, answerAt);
  drawTimelines(page, check, shown);
  drawChecks(page);
  drawAdvice(state, check);
  $('undo').disabled = !page.history.length;
  const count = state.checks.reduce((sum, each) => sum + each.count, 0);
  say('saved', `${count} ${count === 1 ? 'label' : 'labels'} saved in ${state.file}.`);
  const reading = state.read < 1 ? `Reading the recordings: ${percent(state.read)}. ` : '';
  say('working', reading + state.choosing);
  say('problems', state.problems.join(' '));
}

function drawStage(page, check, shown, answerAt) {
  $('frame').hidden = !shown;
  $('zoom').hidden = !shown;
  $('stage').classList.toggle('away', Boolean(page.cursor));
  $('caption').classList.toggle('away', Boolean(page.cursor));
  if (!shown) {
    const waiting = page.pending || page.state.read < 1;
    const ended = page.streams.some(({ times }) => times.length)
      ? 'No frame is left to ask about. The arrow keys and the timeline still show them all.' : 'No frame could be read.';
    say('empty', waiting ? 'Looking for the next frame…' : ended);
    say('caption', '');
    return;
  }
  const url = pictureUrl(shown.stream, shown.index);
  if ($('picture').getAttribute('src') !== url) $('picture').src = url;
  const point = page.point ?? marksOn(page, shown.stream, shown.index, shown.index).find((each) => each.point)?.point;
  place($('region'), check.region);
  place($('guess'), page.guess?.box);
  place($('point'), point && [...point, ...point]);

  const { times, files } = page.streams[shown.stream];
  const answer = answerAt(shown.stream, shown.index);
  const name = (index) => files[index] || clock(times[index]);
  let parts = [name(shown.index), USES[shown.use], answer && `labelled “${answer}”`, page.cursor && 'Esc goes back'];
  if (page.anchor !== null) {
    const [from, to] = [page.anchor, shown.index].sort((a, b) => a - b);
    parts = [`Stretch ${name(from)} to ${name(to)}`, 'move, then answer'];
  }
  say('empty', '');
  say('caption', parts.filter(Boolean).join(' · '));
}

function drawHint({ guess, point }, check, shown) {
  const chance = guess?.probability == null ? '' : ` (${isYesOrNo(check) ? 'yes: ' : ''}${percent(guess.probability)})`;
  const taught = guess?.answer ? `The taught check says “${guess.answer}”${chance}. ` : '';
  let how = isYesOrNo(check) ? 'Click the thing to answer yes.' : 'Click the thing, then choose. If it is not there, only choose.';
  if (guess?.box) how = `If the box is on the thing, ${isYesOrNo(check) ? 'press Enter' : 'hold Shift as you choose'}. If it is elsewhere, click it.`;
  if (point) how = 'Now choose.';
  say('hint', shown ? taught + how : ' ');
  $('accept').disabled = !guess?.box;
}

function drawAnswers(check, shown) {
  $('answers').classList.toggle('many', check.answers.length > 3);
  fill($('answers'), [check.answers, !shown], () => answerKeys(check).map((key, index) => {
    const text = isYesOrNo(check) ? ['Yes', 'No'][index] : check.answers[index];
    const button = paint(element('button', '', element('kbd', '', key.toUpperCase()), ' ', text), check.colours[index]);
    button.dataset.key = key;
    button.disabled = !shown;
    return button;
  }));
}

function drawStrip(page, check, shown, answerAt) {
  const places = Array.from({ length: 2 * NEIGHBOURS + 1 }, (_, place) => place - NEIGHBOURS);
  fill($('strip'), 'once', () => places.map((step) => {
    const button = element('button', '', element('img', ''));
    button.dataset.step = step;
    button.tabIndex = -1;
    button.firstChild.alt = `${Math.abs(step)} ${step < 0 ? 'earlier' : 'later'}`;
    button.firstChild.fetchPriority = 'low';
    return button;
  }));
  for (const button of $('strip').children) {
    const step = Number(button.dataset.step);
    const index = shown?.index + step;
    button.disabled = !shown || !(index in page.streams[shown.stream].times);
    if (button.disabled || $('context').hidden) continue;
    const colour = check.answers.indexOf(answerAt(shown.stream, index));
    button.className = `${step ? '' : 'here'} ${colour < 0 ? '' : 'labelled'}`;
    if (colour >= 0) paint(button, check.colours[colour]);
    const url = `small/${shown.stream}/${index}.jpg`;
    if (button.firstChild.getAttribute('src') !== url) button.firstChild.src = url;
  }
}

function drawTimelines(page, check, shown) {
  fill($('timelines'), check.streams, () => check.streams.map((stream) => {
    const title = element('p', '', element('span', '', page.streams[stream].name), element('span', ''));
    const track = element('div', 'track', element('div', ''), element('div', ''));
    track.dataset.stream = stream;
    track.title = 'Upper marks teach, lower marks score. Click one to correct it, or drag to look around.';
    return element('div', 'timeline', title, track);
  }));
  for (const track of $('timelines').querySelectorAll('.track')) {
    const stream = Number(track.dataset.stream);
    const { times, files } = page.streams[stream];
    const length = times.at(-1) || 0;
    const bar = (className, start, end) => {
      const made = element('i', className);
      made.style.left = `calc((100% - 3px) * ${start / (length || 1)})`;
      made.style.width = `${100 * (end - start) / (length || 1)}%`;
      return made;
    };
    const own = marksOn(page, stream);
    track.previousSibling.lastChild.textContent = files.length ? `${files.length} pictures` : clock(length);
    fill(track.firstChild, [own, length], () => [own.reduce((all, { first, last, answer, use }) => {
      const made = bar(`mark ${use || 'both'}`, times[first], times[last]);
      if (first === last) made.dataset.index = first;
      all.append(paint(made, check.colours[check.answers.indexOf(answer)]));
      return all;
    }, new DocumentFragment())]);
    const now = shown?.stream === stream ? times[shown.index] : null;
    fill(track.lastChild, [now, page.anchor, length], () => {
      if (now === null) return [];
      const ends = [times[page.anchor] ?? now, now].sort((a, b) => a - b);
      const above = track.parentNode.offsetTop - $('timelines').firstChild.offsetTop;
      if (!page.cursor) $('timelines').scrollTop = above;
      return [bar('stretch', ...ends), bar('cursor', now, now)];
    });
  }
}

const isDone = (check) => check.filled && !check.rare.length;

function drawChecks({ state, check: current }) {
  fill($('checks'), [state.checks, current], () => state.checks.map((check) => {
    const meters = Object.entries(USES).map(([use, words]) => {
      const meter = element('small', '', `${check[use]}${check[use] > state.goal ? '' : `/${state.goal}`} ${words}`);
      meter.style.setProperty('--share', percent(check[use] / state.goal));
      return meter;
    });
    const button = element('button', isDone(check) ? 'done' : '', element('b', '', check.name), ...meters);
    button.dataset.check = check.name;
    button.setAttribute('aria-current', check.name === current);
    return button;
  }));
}

function drawAdvice(state, check) {
  const all = state.checks.every((each) => isDone(each));
  const missing = Math.max(state.goal - check.teach, 0) + Math.max(state.goal - check.score, 0);
  let text = `${missing} more for ${check.name}. Skip a frame if you cannot tell.`;
  if (isDone(check)) {
    text = missing ? `That is all that these recordings give for ${check.name}.`
      : `That is enough for ${check.name}.`;
    if (check.unscored.length) {
      text += ` Few scoring frames say ${quoted(check.unscored)}, so more would firm up its score.`;
    }
    text += all ? '' : ' Press C for the next check.';
  } else if (check.filled) {
    text = `Too few frames say ${quoted(check.rare)} to teach ${check.name}. `
      + 'Go on, find some on the timeline, or record more.';
  }
  if (state.command) text += all ? ' Next, run:' : ' To teach with what you have, run:';
  say('verdict', text);
  say('enough', isDone(check) ? `Enough ✓ ${all ? 'Next: teach' : 'Next check: C'}` : '');
  fill($('command'), state.command, () => state.command.split(/(?<= )/).map((word) => element('span', '', word)));
  $('advice').className = isDone(check) ? 'done' : '';
  $('next').hidden = !state.command;
}
