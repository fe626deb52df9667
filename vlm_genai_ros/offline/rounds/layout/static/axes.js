// A map's ticks and its scale bar, for the part that is in view.

// Pixels. Ticks are at least this far apart, and a digit of their labels is this wide.
const TICKS_APART = 70;
const TICK_DIGIT = 8;

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

// Hides what binary fractions add, as in 0.30000000000000004.
const tidy = (metres) => String(Number(metres.toPrecision(10)));

// `view` is in metres from `middle`, to the right and down.
function drawAxes(root, view, middle, pixelsAMetre) {
  const step = roundStep(TICKS_APART / pixelsAMetre);
  const ticks = [];

  function add(axis, least, length, placeOf) {
    for (let n = Math.ceil(least / step); n * step <= least + length; n++) {
      const tick = element('span', axis, tidy(n * step));
      ticks.push(setVariables(tick, { [axis]: placeOf(n * step) }));
    }
  }

  add('x', middle[0] + view.left, view.across, (x) => x - middle[0]);
  add('y', middle[1] - view.top - view.down, view.down, (y) => middle[1] - y);
  root.querySelector('.ticks').replaceChildren(...ticks);
  root.querySelector('.scale').textContent = `${tidy(step)} m`;
  setVariables(root, { step });
}

// The room that the labels along y need, wherever the reader moves.
function gutterFor(middle, reach) {
  const digits = String(Math.ceil(Math.abs(middle[1]) + reach)).length;
  return `${TICK_DIGIT * (digits + 3)}px`;
}
