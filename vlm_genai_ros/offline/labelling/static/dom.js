// Small tools for drawing. Users' text only ever goes into text nodes.

// WCAG's least contrast for ordinary text.
const LEAST_CONTRAST = 4.5;
// Above this luminance a colour gets dark text, since darkening it enough would lose its hue.
const LIGHT_COLOUR = 0.25;
// A note shows for so many milliseconds, and longer by so many for each letter to read.
const FLASH_MS = 500;
const FLASH_MS_A_LETTER = 50;

export const $ = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Rebuilds a part only when its content changes, so that a click or the focus is not lost.
const drawn = new WeakMap();
export function fill(parent, content, make) {
  const key = JSON.stringify(content);
  if (drawn.get(parent) !== key) parent.replaceChildren(...make());
  drawn.set(parent, key);
}

export const say = (id, text) => fill($(id), text, () => (text ? [text] : []));
export const percent = (share) => `${Math.floor(100 * share)}%`;

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const rest = (tenths % 600) / 10;
  return `${Math.floor(tenths / 600)}:${rest.toFixed(1).padStart(4, '0')}`;
}

// As WCAG defines it, for red, green and blue from 0 to 255.
function luminance(rgb) {
  const [red, green, blue] = rgb.map((level) => {
    const share = level / 255;
    return share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4;
  });
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

// Gives an element an answer's colour, darkened until white text on it can be read.
export function paint(target, colour) {
  let rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const isLight = luminance(rgb) > LIGHT_COLOUR;
  while (!isLight && 1.05 / (luminance(rgb) + 0.05) < LEAST_CONTRAST) {
    rgb = rgb.map((level) => Math.floor(0.95 * level));
  }
  target.style.setProperty('--answer', `rgb(${rgb.join(' ')})`);
  target.style.setProperty('--on-answer', isLight ? '#111' : '#fff');
  return target;
}

// Tells a screen reader what has happened.
export function announce(text) {
  $('spoken').textContent = text;
}

export function flash(text, colour = '#5d6470') {
  announce(text);
  $('flash').textContent = text;
  paint($('flash'), colour);
  const fading = [{ opacity: 1 }, { opacity: 1 }, { opacity: 0 }];
  $('flash').animate(fading, FLASH_MS + FLASH_MS_A_LETTER * text.length);
}
