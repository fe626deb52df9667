// Turns the mouse, fingers and keys into a map's `move` and `zoom`, in pixels.

// A pointer that has moved less than so many pixels is a tap.
const TAP_PIXELS = 6;
const KEY_PIXELS = 60;
// So many pixels of the wheel double the scale.
const WHEEL_PIXELS = 200;

function listenToGestures(ground, map) {
  const pointers = new Map();
  let isDragging = false;
  const at = (event) => {
    const box = ground.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  };
  const apart = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

  ground.addEventListener('pointerdown', (event) => {
    if (event.button) return;
    if (event.isPrimary) pointers.clear();
    pointers.set(event.pointerId, at(event));
    isDragging = pointers.size > 1;
  });
  ground.addEventListener('pointermove', (event) => {
    const before = pointers.get(event.pointerId);
    if (!before || !event.buttons) return;
    const now = at(event);
    if (!isDragging && apart(before, now) < TAP_PIXELS) return;
    isDragging = true;
    // The click that ends a drag then goes to the ground, and opens no mark.
    ground.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, now);
    const other = [...pointers.values()].find((each) => each !== now);
    if (other) map.zoom(apart(now, other) / Math.max(apart(before, other), 1), other);
    else map.move(before.x - now.x, before.y - now.y);
  });
  for (const type of ['pointerup', 'pointercancel']) {
    window.addEventListener(type, (event) => pointers.delete(event.pointerId));
  }
  ground.addEventListener('dragstart', (event) => event.preventDefault());
  ground.addEventListener('dblclick', (event) => {
    if (!event.target.closest('a, button')) map.zoom(2, at(event));
  });
  // The wheel alone scrolls the page. A touchpad's pinch comes as the wheel with Ctrl.
  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    map.zoom(2 ** (-event.deltaY / WHEEL_PIXELS), at(event));
  };
  ground.addEventListener('wheel', onWheel, { passive: false });

  const keys = {
    'ArrowLeft': () => map.move(-KEY_PIXELS, 0),
    'ArrowRight': () => map.move(KEY_PIXELS, 0),
    'ArrowUp': () => map.move(0, -KEY_PIXELS),
    'ArrowDown': () => map.move(0, KEY_PIXELS),
    '+': () => map.zoom(2),
    '=': () => map.zoom(2),
    '-': () => map.zoom(0.5),
    '0': () => map.reset(),
  };
  ground.tabIndex = 0;
  ground.addEventListener('keydown', (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    ground.focus({ preventScroll: true });
    keys[event.key]();
  });
}
