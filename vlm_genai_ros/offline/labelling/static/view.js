// Draws the page from what the tab knows.

import { $, clock, element, fill, paint, percent, say } from './dom.js';
import {
  answerKeys, colourOf, currentCheck, isYesOrNo, marksOn, page, pictureUrl, selection, shown,
} from './model.js';
import { drawOutlines, drawTools, markingInstruction } from './outlines.js';
import { applyView } from './stage.js';
import { draft, isMarking, isStretch, isUnsaved } from './things.js';
import { drawTimelines } from './timeline.js';

// Frames on each side in the strip. page.css has a column for each.
const NEIGHBOURS = 4;

const answerAt = (stream, index) => marksOn(stream, index)[0]?.answer;

export function draw() {
  const { state } = page;
  const check = currentCheck();
  const frame = shown();
  say('question', check.question);
  drawStage(check, frame);
  say('caption', frame ? caption(frame) : '');
  say('hint', frame ? taughtAnswer(check) + instruction(check) : ' ');
  drawAnswers(check, frame);
  drawTools();
  drawStrip(check, frame);
  drawTimelines(check, frame);
  drawChecks();
  drawAdvice(check);
  const count = state.checks.reduce((sum, each) => sum + each.count, 0);
  say('saved', `${count} ${count === 1 ? 'label' : 'labels'} saved in ${state.file}.`);
  const reading = state.read < 1 ? `Reading the recordings: ${percent(state.read)}. ` : '';
  say('working', reading + state.choosing);
  say('problems', state.problems.join(' '));
}

function place(target, box) {
  target.hidden = !box?.length;
  const [left, top, right, bottom] = (box ?? []).map((share) => 100 * share);
  target.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

function drawStage(check, frame) {
  $('frame').hidden = !frame;
  $('overlay').hidden = !frame;
  $('zoom').hidden = !frame;
  $('stage').classList.toggle('away', Boolean(page.cursor));
  $('caption').classList.toggle('away', Boolean(page.cursor));
  say('empty', frame ? '' : whyEmpty());
  if (!frame) return;
  // While the picture was hidden, it had no size to lay the lines over.
  applyView();
  if ($('picture').getAttribute('src') !== pictureUrl(frame)) $('picture').src = pictureUrl(frame);
  const point = page.point ?? marksOn(frame.stream, frame.index).findLast((mark) => mark.point)?.point;
  place($('region'), check.region);
  place($('guess'), isMarking() ? null : page.guess?.box);
  place($('point'), point && !isMarking() ? [...point, ...point] : null);
  drawOutlines(check);
}

function whyEmpty() {
  if (page.pending || page.state.read < 1) return 'Looking for the next frame…';
  if (!page.streams.some(({ times }) => times.length)) return 'No frame could be read.';
  return 'No frame is left to ask about. The arrow keys and the timeline still show them all.';
}

function caption({ stream, index }) {
  const { times, files } = page.streams[stream];
  const name = (at) => files[at] || clock(times[at]);
  const [first, last] = selection();
  const stretch = `Stretch ${name(first)} to ${name(last)}`;
  if (page.anchor !== null) return `${stretch} · move, then answer`;
  if (first < last) return `${stretch} · labelled “${page.opened.answer}” · an answer changes all of it`;
  const answer = [...new Set(marksOn(stream, index).map((mark) => mark.answer))].join('”, “');
  const parts = [name(index), answer && `labelled “${answer}”`, isUnsaved() && 'not saved yet', page.cursor && 'Esc goes back'];
  return parts.filter(Boolean).join(' · ');
}

function taughtAnswer(check) {
  const { answer, probability } = page.guess ?? {};
  if (!answer) return '';
  if (probability === null) return `The taught check says “${answer}”. `;
  return `The taught check says “${answer}” (${isYesOrNo(check) ? 'yes: ' : ''}${percent(probability)}). `;
}

function instruction(check) {
  if (isMarking()) return isStretch() ? 'An answer is for the whole stretch. A box is for this frame only.' : markingInstruction(check);
  if (page.point) {
    return `Now ${isYesOrNo(check) ? 'press Enter' : 'choose'}. I, J, K and L move the point.`;
  }
  if (page.guess?.box) {
    const take = isYesOrNo(check) ? 'press Enter' : 'hold Shift as you choose';
    return `If the box is on the thing, ${take}. If it is elsewhere, click it.`;
  }
  if (isYesOrNo(check)) return 'Drag a box round each thing, or click one to answer yes. Skip a frame if you cannot tell.';
  const absent = check.absent ? ` “${check.absent}”` : '';
  return `Drag a box round the thing or click it, then choose. If it is not there, only choose${absent}.`;
}

function drawAnswers(check, frame) {
  $('answers').classList.toggle('many', check.answers.length > 3);
  fill($('answers'), [check.answers, !frame], () => answerKeys(check).map((key, index) => {
    const text = isYesOrNo(check) ? ['Yes', 'No'][index] : check.answers[index];
    const button = element('button', '', element('kbd', '', key.toUpperCase()), ' ', text);
    button.dataset.key = key;
    button.disabled = !frame;
    return paint(button, check.colours[index]);
  }));
  $('undo').disabled = !page.history.length && !draft()?.earlier.length;
}

function newNeighbour(step) {
  const picture = element('img', '');
  picture.alt = `${Math.abs(step)} ${step < 0 ? 'earlier' : 'later'}`;
  picture.fetchPriority = 'low';
  const button = element('button', '', picture);
  button.dataset.step = step;
  button.tabIndex = -1;
  return button;
}

function drawStrip(check, frame) {
  const steps = Array.from({ length: 2 * NEIGHBOURS + 1 }, (_, at) => at - NEIGHBOURS);
  fill($('strip'), 'once', () => steps.map(newNeighbour));
  for (const button of $('strip').children) {
    const step = Number(button.dataset.step);
    const index = frame?.index + step;
    button.disabled = !frame || !(index in page.streams[frame.stream].times);
    if (button.disabled || $('context').hidden) continue;
    const answer = answerAt(frame.stream, index);
    button.classList.toggle('here', step === 0);
    button.classList.toggle('labelled', Boolean(answer));
    if (answer) paint(button, colourOf(check, answer));
    const url = `small/${frame.stream}/${index}.jpg`;
    if (button.firstChild.getAttribute('src') !== url) button.firstChild.src = url;
  }
}

function drawChecks() {
  const { checks } = page.state;
  fill($('checks'), [checks, page.check], () => checks.map(({ name, count, frames, goal, enough }) => {
    const done = frames > goal ? `${frames} frames` : `${frames} of ${goal} frames`;
    // The goal depends on whether the first label is a box.
    const meter = element('small', '', count ? done : 'No labels yet');
    meter.style.setProperty('--share', percent(frames / (goal || 1)));
    const button = element('button', enough ? 'done' : '', element('b', '', name), meter);
    button.dataset.check = name;
    button.setAttribute('aria-current', name === page.check);
    return button;
  }));
}

function drawAdvice(check) {
  const { checks, command, leftOut } = page.state;
  const areAllDone = checks.every((each) => each.enough);
  const sentences = [check.advice];
  if (check.enough && !areAllDone) sentences.push('Press C for the next check.');
  if (command) sentences.push(areAllDone ? 'Next, run:' : 'To teach with what you have, run:');
  say('verdict', sentences.join(' '));
  say('enough', check.enough ? `Enough ✓ ${areAllDone ? 'Next: teach' : 'Next check: C'}` : '');
  // Each word is a part of its own, so that a line never breaks inside an option.
  fill($('command'), command, () => command.split(/(?<= )/).map((word) => element('span', '', word)));
  say('left-out', leftOut);
  $('advice').className = check.enough ? 'done' : '';
  $('next').hidden = !command;
}
