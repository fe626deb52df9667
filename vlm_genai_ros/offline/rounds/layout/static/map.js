// One map that can be moved, zoomed and filtered. Its places are metres from its middle.

// Pixels. The first is the map's width in print.css.
const PRINTED_WIDTH = 630;
const LEAST_HEIGHT = 300;
const ARROWS_APART = 120;
const MARK_SYMBOL = 27;
const MARK_LETTER = 10;
// The map takes at most this share of the window's height.
const MOST_OF_WINDOW = 0.72;
// The closest view is so many metres wide.
const CLOSEST = 2;

class ThingMap {
  constructor(root) {
    this.root = root;
    this.ground = root.querySelector('.ground');
    this.together = root.querySelector('.together');
    this.middle = numbersIn(root.dataset.middle);
    this.extent = numbersIn(root.dataset.size);
    this.reach = Number(root.dataset.reach);
    this.arrows = all('.arrow', root);
    this.extras = element('div', '');
    this.ground.append(this.extras);
    this.marks = this.readMarks();
    this.keeps = () => true;
    this.picked = null;
    setVariables(root, { gutter: gutterFor(this.middle, this.reach) });
    this.listen();
    this.resize(this.ground.clientWidth);
    root.querySelector('.marks').classList.add('ready');
  }

  readMarks() {
    const rings = new Map(all('[data-ring]', this.root).map((ring) => [ring.dataset.ring, ring]));
    const marks = all('.mark', this.root).map((link) => ({
      link,
      number: Number(link.dataset.opens),
      ring: rings.get(link.dataset.opens),
      x: Number(link.style.getPropertyValue('--x')),
      y: Number(link.style.getPropertyValue('--y')),
      width: MARK_SYMBOL + MARK_LETTER * link.textContent.length,
      isChange: 'change' in link.dataset,
    }));
    return new Map(marks.map((mark) => [mark.number, mark]));
  }

  listen() {
    listenToGestures(this.ground, this);
    for (const button of all('[data-zoom]', this.root)) {
      button.addEventListener('click', () => this.zoom(Number(button.dataset.zoom)));
    }
    this.root.querySelector('[data-reset]').addEventListener('click', () => this.reset());
    for (const type of ['pointerover', 'focusin']) {
      this.ground.addEventListener(type, (event) => {
        const link = event.target.closest('.mark');
        if (link) this.pick(this.marks.get(Number(link.dataset.opens)));
      });
    }
    this.ground.addEventListener('pointerout', () => this.pick(null));
    const fit = () => {
      const width = this.ground.clientWidth;
      if (width && width !== this.size.width && !this.isPrinting) this.resize(width);
    };
    window.addEventListener('resize', fit);
    window.addEventListener('beforeprint', () => {
      this.isPrinting = true;
      this.resize(PRINTED_WIDTH);
    });
    window.addEventListener('afterprint', () => {
      this.isPrinting = false;
      fit();
    });
  }

  has(number) {
    return this.marks.has(number);
  }

  filter(keeps) {
    this.keeps = keeps;
    show(this.together, false);
    this.draw();
  }

  resize(width) {
    const [across, down] = this.extent;
    const tallest = this.isPrinting ? width : MOST_OF_WINDOW * window.innerHeight;
    const height = Math.max(Math.min((width * down) / across, tallest), LEAST_HEIGHT);
    const zoom = this.whole ? this.whole / this.view.across : 1;
    this.size = { width, height };
    this.whole = Math.max(across, (down * width) / height);
    this.look(this.view?.x ?? 0, this.view?.y ?? 0, this.whole / zoom);
  }

  reset() {
    show(this.together, false);
    this.look(0, 0, this.whole);
  }

  move(right, down) {
    const { x, y, across } = this.view;
    const metresAPixel = across / this.size.width;
    this.look(x + right * metresAPixel, y + down * metresAPixel, across);
  }

  // What is under the pixel `about` stays there.
  zoom(factor, about = { x: this.size.width / 2, y: this.size.height / 2 }) {
    const { x, y, across } = this.view;
    const after = this.allowed(across / factor);
    const shrunk = (across - after) / this.size.width;
    const right = shrunk * (about.x - this.size.width / 2);
    const down = shrunk * (about.y - this.size.height / 2);
    this.look(x + right, y + down, after);
  }

  reveal(number) {
    const mark = this.marks.get(number);
    this.revealed = mark;
    this.look(mark.x, mark.y, Math.min(this.view.across, this.whole / 2));
    this.ground.scrollIntoView({ block: 'center' });
    mark.link.focus({ preventScroll: true });
    this.pick(mark);
  }

  allowed(across) {
    const wholePlan = 2 * this.reach * Math.max(this.size.width / this.size.height, 1);
    return clamp(across, CLOSEST, Math.max(2 * this.whole, wholePlan));
  }

  look(wantedX, wantedY, wantedAcross) {
    const x = clamp(wantedX, -this.reach, this.reach);
    const y = clamp(wantedY, -this.reach, this.reach);
    const across = this.allowed(wantedAcross);
    const down = (across * this.size.height) / this.size.width;
    this.view = { x, y, across, down, left: x - across / 2, top: y - down / 2 };
    this.draw();
  }

  pick(mark) {
    for (const each of [this.picked, mark]) {
      each?.link.classList.toggle('picked', each === mark);
      each?.ring?.classList.toggle('picked', each === mark);
    }
    this.picked = mark;
  }

  draw() {
    const { left, top, across, down } = this.view;
    const pixelsAMetre = this.size.width / across;
    setVariables(this.root, { left, top, across, down });
    this.root.querySelector('.drawing').setAttribute('viewBox', [left, top, across, down]);
    this.ground.classList.toggle('zoomed', across < 0.99 * this.whole);
    drawAxes(this.root, this.view, this.middle, pixelsAMetre);
    const stride = Math.ceil(ARROWS_APART / (pixelsAMetre * this.root.dataset.arrowSpacing));
    this.arrows.forEach((arrow, n) => show(arrow, n % stride === Math.floor(stride / 2)));
    this.drawMarks(pixelsAMetre);
  }

  drawMarks(pixelsAMetre) {
    const { width, height } = this.size;
    const spots = [...this.marks.values()]
      .filter((mark) => this.keeps(mark.number))
      .map((mark) => ({
        mark,
        x: (mark.x - this.view.left) * pixelsAMetre,
        y: (mark.y - this.view.top) * pixelsAMetre,
        width: mark.width,
        isUrgent: mark.isChange || mark === this.revealed,
      }))
      .filter((spot) => spot.x >= 0 && spot.x <= width && spot.y >= 0 && spot.y <= height);
    const { singles, groups } = arrange(spots, this.size);
    const shown = new Set(singles.map((single) => single.spot.mark));
    for (const mark of this.marks.values()) {
      show(mark.link, shown.has(mark));
      if (mark.ring) show(mark.ring, shown.has(mark));
    }
    for (const { spot, dx, dy } of singles) {
      setVariables(spot.mark.link, { dx: `${dx}px`, dy: `${dy}px` });
    }
    const leaders = singles.filter((single) => single.dx || single.dy).map(leaderOf);
    const counters = groups.map((group) => this.counterOf(group, pixelsAMetre));
    this.extras.replaceChildren(...leaders, ...counters);
    show(this.root.querySelector('.has-groups'), groups.length > 0);
  }

  counterOf(group, pixelsAMetre) {
    const marks = group.spots.map((spot) => spot.mark);
    const changes = marks.filter((mark) => mark.isChange).length;
    const counter = element('button', 'group', `×${marks.length}`);
    counter.classList.toggle('has-change', changes > 0);
    counter.title = `Marks here: ${marks.length}.${changes ? ` Changes: ${changes}.` : ''}`;
    counter.setAttribute('aria-label', counter.title);
    counter.addEventListener('click', () => this.open(marks));
    return setVariables(counter, {
      x: this.view.left + group.x / pixelsAMetre,
      y: this.view.top + group.y / pixelsAMetre,
    });
  }

  // Zooms in on a group. Marks that no zoom would part are listed instead.
  open(marks) {
    const [x, y] = ['x', 'y'].map((axis) => boundsOf(marks.map((mark) => mark[axis])));
    if (this.view.across > CLOSEST && Math.max(x.length, y.length) > CLOSEST / 10) {
      const needed = Math.max(x.length, (y.length * this.size.width) / this.size.height);
      this.look(x.middle, y.middle, Math.min(1.5 * needed, this.view.across / 2));
      this.ground.focus({ preventScroll: true });
      return;
    }
    const heading = element('p', 'quiet', 'These are at one place:');
    this.together.replaceChildren(heading, ...marks.map(linkTo));
    show(this.together, true);
    this.together.focus();
  }
}

function boundsOf(values) {
  const least = values.reduce((one, other) => Math.min(one, other));
  const most = values.reduce((one, other) => Math.max(one, other));
  return { middle: (least + most) / 2, length: most - least };
}

function leaderOf({ spot, dx, dy }) {
  const leader = element('i', 'leader');
  leader.style.width = `${Math.hypot(dx, dy)}px`;
  leader.style.rotate = `${Math.atan2(dy, dx)}rad`;
  return setVariables(leader, { x: spot.mark.x, y: spot.mark.y });
}

function linkTo(mark) {
  const link = element('a', '', mark.link.title);
  link.href = mark.link.getAttribute('href');
  link.dataset.opens = mark.number;
  return link;
}
