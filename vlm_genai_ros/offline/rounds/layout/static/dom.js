'use strict';

// Small tools. Users' text only ever goes into text nodes.

const byId = (id) => document.getElementById(id);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const numbersIn = (text) => text.split(' ').map(Number);
const grouped = (count) => count.toLocaleString('en');
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Touches an element only if it changes, since each change costs a layout.
function show(target, isShown) {
  if (target.hasAttribute('hidden') === isShown) target.toggleAttribute('hidden', !isShown);
}

function setVariables(target, values) {
  for (const [name, value] of Object.entries(values)) target.style.setProperty(`--${name}`, value);
  return target;
}
