// Finds each mark room of its own, or else a group. All lengths here are pixels.

const MARK_HEIGHT = 26;
// From a mark's left edge to the middle of its symbol.
const MARK_INSET = 10;
// Marks are shown one by one while each can have so many square pixels of the map.
const ROOM_FOR_A_MARK = 4400;
// A mark moves at most so many steps of its own height from its place.
const MOST_STEPS = 4;
// Groups gather what is in one cell. A wide map has so many columns, a narrow one fewer.
const GROUP_COLUMNS = 9;
const LEAST_CELL = 64;
const GROUP_SIDE = 34;

// No move first, and then ever wider circles.
const MOVES = [[0, 0]];
for (let step = 1; step <= MOST_STEPS; step++) {
  for (let turn = 0; turn < 8 * step; turn++) {
    const angle = (2 * Math.PI * turn) / (8 * step);
    const radius = step * MARK_HEIGHT;
    MOVES.push([radius * Math.sin(angle), -radius * Math.cos(angle)]);
  }
}

// Takes spots with `x`, `y`, `width` and `isUrgent`. Returns `singles`, which have moved by `dx`
// and `dy`, and `groups`, which have `x`, `y` and `spots`. Urgent ones are the last to be grouped.
function arrange(spots, size) {
  const room = (size.width * size.height) / ROOM_FOR_A_MARK;
  const urgent = spots.filter((spot) => spot.isUrgent);
  const others = spots.filter((spot) => !spot.isUrgent);
  let alone = [];
  if (spots.length <= room) alone = [...urgent, ...others];
  else if (urgent.length <= room / 3) alone = urgent;
  // A mark with no room joins a group, whose counter needs room too. So this may take turns.
  for (;;) {
    const isAlone = new Set(alone);
    const cells = inCells(spots.filter((spot) => !isAlone.has(spot)), size);
    const lone = cells.filter((cell) => cell.spots.length === 1);
    const groups = cells.filter((cell) => cell.spots.length > 1);
    const singles = placed([...alone, ...lone.map((cell) => cell.spots[0])], groups, size);
    const hasRoom = new Set(singles.map((single) => single.spot));
    if (alone.every((spot) => hasRoom.has(spot))) {
      const left = lone.filter((cell) => !hasRoom.has(cell.spots[0]));
      return { singles, groups: [...groups, ...left] };
    }
    alone = alone.filter((spot) => hasRoom.has(spot));
  }
}

// Each group stands near the middle of its spots, but within its own cell.
function inCells(spots, size) {
  const cell = Math.max(Math.floor(size.width / GROUP_COLUMNS), LEAST_CELL);
  const columns = Math.max(Math.floor(size.width / cell), 1);
  const rows = Math.max(Math.floor(size.height / cell), 1);
  const width = size.width / columns;
  const height = size.height / rows;
  const cells = new Map();
  for (const spot of spots) {
    const column = Math.min(Math.floor(spot.x / width), columns - 1);
    const row = Math.min(Math.floor(spot.y / height), rows - 1);
    const key = row * columns + column;
    if (!cells.has(key)) cells.set(key, { column, row, spots: [] });
    cells.get(key).spots.push(spot);
  }
  const middle = (own, axis, index, side) => {
    const mean = own.reduce((sum, spot) => sum + spot[axis], 0) / own.length;
    return clamp(mean, index * side + GROUP_SIDE / 2, (index + 1) * side - GROUP_SIDE / 2);
  };
  return [...cells.values()].map((each) => ({
    spots: each.spots,
    x: middle(each.spots, 'x', each.column, width),
    y: middle(each.spots, 'y', each.row, height),
  }));
}

// Those that fit at their own places get them first, so that no other is moved onto one.
function placed(spots, groups, size) {
  const taken = groups.map((group) => ({
    left: group.x - GROUP_SIDE / 2,
    top: group.y - GROUP_SIDE / 2,
    width: GROUP_SIDE,
    height: GROUP_SIDE,
  }));
  const singles = [];

  function place(spot, moves) {
    for (const [dx, dy] of moves) {
      const box = {
        left: spot.x + dx - MARK_INSET,
        top: spot.y + dy - MARK_HEIGHT / 2,
        width: spot.width,
        height: MARK_HEIGHT,
      };
      if (!isInside(box, size) || taken.some((other) => overlap(box, other))) continue;
      taken.push(box);
      singles.push({ spot, dx, dy });
      return true;
    }
    return false;
  }

  for (const isUrgent of [true, false]) {
    const own = spots.filter((spot) => spot.isUrgent === isUrgent);
    const waiting = own.filter((spot) => !place(spot, MOVES.slice(0, 1)));
    for (const spot of waiting) place(spot, MOVES);
  }
  return singles;
}

function isInside(box, size) {
  const fitsAcross = box.left >= 0 && box.left + box.width <= size.width;
  return fitsAcross && box.top >= 0 && box.top + box.height <= size.height;
}

function overlap(one, other) {
  const isAcross = one.left < other.left + other.width && other.left < one.left + one.width;
  return isAcross && one.top < other.top + other.height && other.top < one.top + one.height;
}
