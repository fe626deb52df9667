// Draws each stream's answers along its time, and finds what a press on them means.

import { $, clock, element, fill, paint } from './dom.js';
import { colourOf, marks, page, selection } from './model.js';

// Pixels. A single frame's mark is this wide, as in page.css.
const MARK_WIDTH = 3;
// Pixels. A press this near to a single frame's mark opens it, since that is too thin to hit.
const MARK_REACH = 4;

const isStretch = (mark) => mark.first < mark.last;

// Longer marks come first, so that those inside them are drawn on top.
function marksOf(stream) {
  const length = (mark) => mark.last - mark.first;
  return marks().filter((mark) => mark.stream === stream).sort((a, b) => length(b) - length(a));
}

function bar(className, times, first, last) {
  const length = times.at(-1) || 1;
  const room = `(100% - ${MARK_WIDTH}px)`;
  const made = element('i', className);
  made.style.left = `calc(${room} * ${times[first] / length})`;
  made.style.width = `calc(${room} * ${(times[last] - times[first]) / length} + ${MARK_WIDTH}px)`;
  return made;
}

function newTimeline(stream) {
  const name = element('span', '', page.streams[stream].name);
  const track = element('div', 'track', element('div', ''), element('div', ''));
  track.dataset.stream = stream;
  track.title = 'Click a mark to correct it, or drag to look around.';
  return element('div', 'timeline', element('p', '', name, element('span', '')), track);
}

function drawTrack(track, check, frame) {
  const stream = Number(track.dataset.stream);
  const { times, files } = page.streams[stream];
  const length = times.at(-1) || 0;
  const own = marksOf(stream);
  const [markLayer, cursorLayer] = track.children;
  track.previousSibling.lastChild.textContent = files.length ? `${files.length} pictures` : clock(length);
  fill(markLayer, [own, length], () => {
    const all = new DocumentFragment();
    own.forEach((mark, number) => {
      const made = bar(`mark ${isStretch(mark) ? 'long' : 'single'}`, times, mark.first, mark.last);
      made.dataset.number = number;
      all.append(paint(made, colourOf(check, mark.answer)));
    });
    return [all];
  });
  const isHere = frame?.stream === stream;
  fill(cursorLayer, isHere && [frame.index, selection(), length], () => {
    if (!isHere) return [];
    const above = track.parentNode.offsetTop - $('timelines').firstChild.offsetTop;
    if (!page.cursor) $('timelines').scrollTop = above;
    return [bar('stretch', times, ...selection()), bar('cursor', times, frame.index, frame.index)];
  });
}

export function drawTimelines(check, frame) {
  fill($('timelines'), check.streams, () => check.streams.map(newTimeline));
  for (const track of $('timelines').querySelectorAll('.track')) drawTrack(track, check, frame);
}

// Calls `onPlace` with the stream and the frame under a press or a drag, and a pressed mark.
export function watchTimelines(onPlace) {
  let pressedAt = null;

  function place(event) {
    const track = event.target.closest('.track');
    if (!track || event.buttons !== 1) return;
    const isPress = event.type === 'pointerdown';
    // A hand shakes a little as it clicks, which must not leave the mark again.
    if (!isPress && pressedAt !== null && Math.abs(event.clientX - pressedAt) <= MARK_REACH) return;
    pressedAt = isPress ? event.clientX : null;
    track.setPointerCapture(event.pointerId);
    const stream = Number(track.dataset.stream);
    const { times } = page.streams[stream];
    const { left, width } = track.getBoundingClientRect();
    const xOf = (index) => left + MARK_WIDTH / 2 + ((width - MARK_WIDTH) * times[index]) / (times.at(-1) || 1);
    const away = (index) => Math.abs(xOf(index) - event.clientX);
    const index = [...times.keys()].reduce((a, b) => (away(b) < away(a) ? b : a), 0);
    const own = marksOf(stream);
    const [beside] = own
      .filter((mark) => !isStretch(mark) && away(mark.first) <= MARK_REACH)
      .sort((a, b) => away(a.first) - away(b.first));
    onPlace(stream, index, isPress ? (own[event.target.dataset.number] ?? beside) : undefined);
  }

  $('timelines').addEventListener('pointerdown', place);
  $('timelines').addEventListener('pointermove', place);
}
