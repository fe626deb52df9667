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
const isYesOrNo = (check) => check.answers.join() === 'yes,no';

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, '0')}`;
}

export const answerKeys = (check) =>
  isYesOrNo(check) ? ['y', 'n'] : check.answers.map((_, index) => `${index + 1}`);

export function flash(text, colour) {
  $('flash').textContent = text;
  $('flash').className = `a${colour}`;
  $('flash').animate([{ opacity: 1 }, { opacity: 1 }, { opacity: 0 }], 700);
}

export function draw(page, shown) {
  const { state } = page;
  const check = state.checks.find(({ name }) => name === page.check);
  const marks = state.check === page.check ? state.marks : [];
  const answerAt = (stream, index) => {
    const time = page.streams[stream].times[index];
    const covers = ([own, start, end]) => own === stream && start - 1e-6 <= time && time <= end + 1e-6;
    return marks.find(covers)?.[3];
  };
  say('question', check.question);
  drawStage(page, check, shown, answerAt);
  drawAnswers(check, shown);
  drawStrip(page, check, shown, answerAt);
  drawTimelines(page, check, shown, marks);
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
  $('stage').classList.toggle('away', Boolean(page.cursor));
  $('caption').classList.toggle('away', Boolean(page.cursor));
  if (!shown) {
    const waiting = page.pending || page.state.read < 1;
    const ended = page.streams.some(({ times }) => times.length)
      ? 'No frame is left to ask about.' : 'No frame could be read.';
    say('empty', waiting ? 'Looking for the next frame…' : ended);
    say('caption', '');
    return;
  }
  const url = pictureUrl(shown.stream, shown.index);
  if ($('picture').getAttribute('src') !== url) $('picture').src = url;
  const [left, top, right, bottom] = check.region.map((share) => 100 * share);
  $('region').hidden = !check.region.length;
  $('region').style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;

  const { times, files } = page.streams[shown.stream];
  const answer = answerAt(shown.stream, shown.index);
  let parts = [files[shown.index] || clock(times[shown.index]), USES[shown.use]];
  if (page.cursor) parts.push(answer && `labelled “${answer}”`, 'Esc goes back');
  if (page.anchor !== null) {
    const [from, to] = [times[page.anchor], times[shown.index]].sort((a, b) => a - b);
    parts = [`Stretch ${clock(from)} to ${clock(to)}`, 'move, then answer'];
  }
  say('empty', '');
  say('caption', parts.filter(Boolean).join(' · '));
}

function drawAnswers(check, shown) {
  $('answers').classList.toggle('many', check.answers.length > 3);
  fill($('answers'), [check.answers, !shown], () => answerKeys(check).map((key, index) => {
    const text = isYesOrNo(check) ? ['Yes', 'No'][index] : check.answers[index];
    const button = element('button', `a${index}`, element('kbd', '', key.toUpperCase()), ' ', text);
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
    button.className = `${step ? '' : 'here'} ${colour < 0 ? '' : `labelled a${colour}`}`;
    const url = pictureUrl(shown.stream, index);
    if (button.firstChild.getAttribute('src') !== url) button.firstChild.src = url;
  }
}

function drawTimelines(page, check, shown, marks) {
  fill($('timelines'), check.streams, () => check.streams.map((stream) => {
    const title = element('p', '', element('span', '', page.streams[stream].name), element('span', ''));
    const track = element('div', 'track', element('div', ''), element('div', ''));
    track.dataset.stream = stream;
    track.title = 'Upper marks teach, lower marks score. Click or drag to look around.';
    return element('div', 'timeline', title, track);
  }));
  for (const track of $('timelines').querySelectorAll('.track')) {
    const stream = Number(track.dataset.stream);
    const { times } = page.streams[stream];
    const length = times.at(-1) || 0;
    const bar = (className, start, end) => {
      const made = element('i', className);
      made.style.left = `calc((100% - 3px) * ${start / (length || 1)})`;
      made.style.width = `${100 * (end - start) / (length || 1)}%`;
      return made;
    };
    const own = marks.filter((mark) => mark[0] === stream);
    track.previousSibling.lastChild.textContent = clock(length);
    fill(track.firstChild, [own, length], () => [own.reduce((all, [, start, end, answer, use]) => {
      all.append(bar(`a${check.answers.indexOf(answer)} ${use || 'both'}`, start, end));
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
      const meter = element('small', '', `${check[use]}/${state.goal} ${words}`);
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
  const all = state.checks.every((each) => each.filled && each.count);
  const missing = Math.max(state.goal - check.teach, 0) + Math.max(state.goal - check.score, 0);
  let text = `${missing} more for ${check.name}. Skip a frame if you cannot tell.`;
  if (isDone(check)) {
    text = missing ? `That is all that these recordings give for ${check.name}.`
      : `That is enough for ${check.name}.`;
    if (check.unscored.length) {
      text += ` Few scoring frames say ${quoted(check.unscored)}, so more would firm up its score.`;
    }
    text += all ? ' Next, run:' : ' Press C for the next check.';
  } else if (check.filled) {
    text = `Too few frames say ${quoted(check.rare)} to teach ${check.name}. `
      + 'Go on, find some on the timeline, or record more.';
  }
  say('verdict', text);
  say('enough', isDone(check) ? `Enough ✓ ${all ? 'Next: teach' : 'Next check: C'}` : '');
  fill($('command'), state.command, () => state.command.split(/(?<= )/).map((word) => element('span', '', word)));
  $('advice').className = isDone(check) ? 'done' : '';
  $('next').hidden = !all;
}
