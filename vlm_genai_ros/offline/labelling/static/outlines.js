// Draws a frame's things on the picture, with the tools and the words that go with them.

import { $, element, paint, say } from './dom.js';
import { unsavedPlaces } from './drafts.js';
import { describe } from './editing.js';
import { answerKeys, colourOf, currentCheck, isYesOrNo, page } from './model.js';
import { extentOf, kindOf } from './shapes.js';
import {
  areProposals, awaitsProposals, counted, editor, isMarking, isUnsaved, samePlace, selectedThing,
} from './things.js';

const HANDLES = ['nw', 'n', 'ne', 'e', 'se', 's', 'sw', 'w'];

export const unsavedElsewhere = () => unsavedPlaces().filter((place) => !samePlace(place, editor.place));

function newOutline(index) {
  const handles = element('span', 'handles', ...HANDLES.map((grip) => element('i', grip)));
  const made = element('div', '', element('b', ''), handles);
  made.dataset.index = index;
  made.role = 'option';
  made.tabIndex = 0;
  return made;
}

// Returns the things as they are in the middle of a drag, and the index of the one that is in hand.
function inHand() {
  const { drag } = editor;
  const things = isMarking() ? [...editor.things] : [];
  if (!drag?.shape || !samePlace(drag.place, editor.place)) return [things, editor.selected];
  things[drag.hold?.index ?? things.length] = drag.shape;
  return [things, drag.hold?.index];
}

// The elements stay from one drawing to the next, so that the focus does.
export function drawOutlines(check) {
  const [things, selected] = inHand();
  const all = $('things');
  while (all.children.length > things.length) all.lastChild.remove();
  while (all.children.length < things.length) all.append(newOutline(all.children.length));
  things.forEach((thing, index) => {
    const outline = all.children[index];
    const [left, top, right, bottom] = extentOf(thing).map((share) => 100 * share);
    const choice = isYesOrNo(check) ? '' : thing.answer ?? '?';
    outline.className = `thing ${kindOf(thing)}`;
    outline.classList.toggle('proposed', Boolean(thing.isProposed));
    outline.classList.toggle('fresh', index === selected && editor.isFresh);
    outline.classList.toggle('chosen', Boolean(choice && thing.answer));
    outline.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
    outline.style.setProperty('--top', `${top}cqh`);
    outline.dataset.grip = index === selected ? editor.grip : '';
    outline.ariaSelected = String(index === selected);
    outline.ariaLabel = describe(thing, index);
    outline.firstChild.textContent = choice;
    outline.firstChild.dataset.key = check.answers.indexOf(thing.answer) + 1 || '?';
    if (thing.answer) paint(outline, colourOf(check, thing.answer));
  });
}

export function drawTools() {
  const count = isMarking() ? editor.things.length : 0;
  const elsewhere = unsavedElsewhere().length;
  $('new-box').disabled = !editor.place;
  $('next-box').disabled = !count;
  $('corner').disabled = !selectedThing()?.box;
  $('delete').disabled = !selectedThing();
  $('clear').disabled = !count;
  $('revert').disabled = !isUnsaved();
  $('unsaved').hidden = !elsewhere;
  say('unsaved-text', `Show ${elsewhere} unsaved ${elsewhere === 1 ? 'frame' : 'frames'}`);
  $('accept').disabled = isMarking() ? !count && !isUnsaved() : !page.guess?.box;
  $('accept').classList.toggle('ready', count > 0);
  say('accept-text', acceptText());
}

function acceptText() {
  if (!isMarking() && page.guess?.box) return isYesOrNo(currentCheck()) ? 'Yes, it is in the box' : 'It is in the box';
  if (awaitsProposals()) return 'Proposals are coming…';
  if (!isMarking() || !editor.things.length) return 'Save the frame';
  return `${areProposals() ? 'Accept' : 'Save'} ${counted(editor.things)}`;
}

export function ifEmpty(check) {
  const key = answerKeys(check)[check.answers.indexOf(check.absent)];
  return key ? `If there is none, press ${key.toUpperCase()}.` : 'If there is none, skip the frame.';
}

export function markingInstruction(check) {
  const { things, selected } = editor;
  const { mostBoxes } = page.state;
  if (awaitsProposals()) return 'The scout is working out its proposals. Wait, or draw the boxes yourself.';
  const foundNothing = editor.proposals?.length === 0;
  if (!things.length) return `${foundNothing ? 'The scout proposes nothing here. ' : ''}Drag a box round each thing, or click a tiny one. ${ifEmpty(check)}`;
  if (things.length >= mostBoxes) return `This frame has ${mostBoxes} things, which is the most that it can have.`;
  if (things.some(({ answer }) => !answer)) {
    return selected === null ? 'Select a box and choose, or choose for all that have no choice yet.' : 'Now choose for the selected thing.';
  }
  if (selected !== null && !editor.isFresh) return 'Drag it or its handles. Click beside it to let go.';
  if (areProposals()) return 'These are proposals. Fix any that are wrong or missing, and accept them.';
  return 'Once every thing has its box, save the frame. Click a box to change it.';
}
