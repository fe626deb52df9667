// The geometry of things. A thing has a `box` or a `point`, as shares of the picture.

// Four decimals are less than a pixel of a 4K picture.
const DECIMALS = 4;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
export const rounded = (shares) => shares.map((share) => Number(clamp(share, 0, 1).toFixed(DECIMALS)));
export const extentOf = ({ box, point }) => box ?? [...point, ...point];
export const kindOf = ({ box }) => (box ? 'box' : 'point');

export function centreOf(thing) {
  const [left, top, right, bottom] = extentOf(thing);
  return [(left + right) / 2, (top + bottom) / 2];
}

export function sizeOf(thing) {
  const [left, top, right, bottom] = extentOf(thing);
  return [right - left, bottom - top];
}

export function contains([left, top, right, bottom], [x, y]) {
  return left <= x && x <= right && top <= y && y <= bottom;
}

// Returns the box with these opposite corners, clipped to the picture.
export function boxBetween([x1, y1], [x2, y2]) {
  return rounded([Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)]);
}

// A grip names the sides that it moves by the points of the compass. With none, it moves them all.
export function dragged(thing, grip, [right, down]) {
  const [x1, y1, x2, y2] = extentOf(thing);
  if (grip) {
    const by = (side, shift) => (grip.includes(side) ? shift : 0);
    const box = boxBetween([x1 + by('w', right), y1 + by('n', down)], [x2 + by('e', right), y2 + by('s', down)]);
    return { ...thing, box };
  }
  // A thing that is moved stops at the picture's edge, and keeps its size.
  const x = clamp(right, -x1, 1 - x2);
  const y = clamp(down, -y1, 1 - y2);
  if (thing.box) return { ...thing, box: rounded([x1 + x, y1 + y, x2 + x, y2 + y]) };
  return { ...thing, point: rounded([x1 + x, y1 + y]) };
}

// Returns the place of a thing that a grip holds.
export function placeOfGrip(thing, grip) {
  const [left, top, right, bottom] = extentOf(thing);
  return { nw: [left, top], se: [right, bottom] }[grip] ?? centreOf(thing);
}
