// The view onto a picture: it follows the step, and a reader drags, pinches and zooms it.

import { clamp } from "./elements.js";

const LARGEST = 6;
const MARGIN = 0.1; // of the view, kept around what is followed
const SLOP = 8; // pixels that a pointer may move and still click
const AXES = [["x", "width", "left", "right"], ["y", "height", "top", "bottom"]];

export class Camera {
  x = 0;
  y = 0;
  scale = 1; // at which the picture's least text is 12 px
  #followed = [];
  #pointers = new Map();
  #dragged = 0;
  #isReaders = false; // whether the reader chose the scale
  #width = 0;

  constructor(view, stage, leastScale) {
    Object.assign(this, { view, stage, leastScale });
    view.onpointerdown = (event) => {
      if (!this.#pointers.size) this.#dragged = 0;
      if (!event.button) this.#pointers.set(event.pointerId, this.#pointOf(event));
    };
    view.onpointermove = (event) => this.#drag(event);
    view.onpointerup = view.onpointercancel = view.onpointerleave = (event) => this.#pointers.delete(event.pointerId);
    view.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = clamp(event.deltaY * (event.deltaMode ? 30 : 1), -100, 100);
      this.zoomBy(Math.exp(-pixels / (event.ctrlKey ? 100 : 500)), this.#pointOf(event));
      if (!event.ctrlKey) this.panBy(-event.deltaX, 0);
    }, { passive: false });
    new ResizeObserver(() => view.clientWidth === this.#width ? this.follow() : this.reset()).observe(view);
  }

  get hasDragged() {
    return this.#dragged > SLOP;
  }

  get #room() {
    return { width: this.view.clientWidth, height: this.view.clientHeight };
  }

  get #size() {
    return { width: this.stage.offsetWidth, height: this.stage.offsetHeight };
  }

  get #fitting() {
    return Math.min(...AXES.map(([, side]) => this.#room[side] / this.#size[side])) || 1;
  }

  // The whole picture if its text can then be read across a room, and otherwise a part of it.
  reset(elements = this.#followed) {
    this.#width = this.#room.width;
    const least = this.leastScale ?? Math.max(1, this.#width / 1320);
    const legible = Math.max(1.1 * least, 0.9);
    if (!this.#isReaders) this.scale = this.#fitting < least ? legible : Math.min(this.#fitting, 1.4 * legible);
    this.follow(elements, false);
  }

  // The whole picture, however small that makes it. Asked again, the size for reading.
  fit() {
    this.#isReaders = this.scale !== Math.min(this.#fitting, LARGEST);
    this.scale = Math.min(this.#fitting, LARGEST);
    this.reset();
  }

  // Keeps all of `elements` in sight, or else the first.
  follow(elements = this.#followed, glides = false) {
    this.#followed = elements;
    if (!elements.length) elements = [this.stage];
    for (const [axis, side, start, end] of AXES) {
      const [room, size] = [this.#room[side], this.#size[side] * this.scale];
      let [low, high] = this.#extent(elements, start, end);
      if (high - low > room * (1 - MARGIN)) [low, high] = this.#extent(elements.slice(0, 1), start, end);
      const isInSight = this[axis] + low > room * MARGIN && this[axis] + high < room * (1 - MARGIN);
      if (!isInSight) this[axis] = (room - low - high) / 2;
      this[axis] = size <= room ? (room - size) / 2 : clamp(this[axis], room - size, 0);
    }
    this.#show(glides);
  }

  zoomBy(factor, about = null) {
    const scale = clamp(this.scale * factor, Math.min(this.#fitting, 0.5), LARGEST);
    for (const [axis, side] of AXES) {
      const fixed = about?.[axis] ?? this.#room[side] / 2;
      this[axis] = fixed + (this[axis] - fixed) * scale / this.scale;
    }
    this.scale = scale;
    this.#isReaders = true;
    if (about) this.panBy(0, 0);
    else this.follow();
  }

  // Some of the picture always stays in sight.
  panBy(x, y) {
    for (const [axis, side] of AXES) {
      const [room, size] = [this.#room[side], this.#size[side] * this.scale];
      this[axis] = clamp(this[axis] + { x, y }[axis], room / 4 - size, room * 3 / 4);
    }
    this.#show(false);
  }

  #pointOf(event) {
    const { left, top } = this.view.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  #drag(event) {
    const [from, to] = [this.#pointers.get(event.pointerId), this.#pointOf(event)];
    if (!from) return;
    const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    const other = [...this.#pointers.values()].find((point) => point !== from);
    this.#pointers.set(event.pointerId, to);
    this.#dragged += distance(from, to);
    if (this.hasDragged) this.view.setPointerCapture(event.pointerId);
    if (other) this.zoomBy(distance(to, other) / (distance(from, other) || 1), other);
    else this.panBy(to.x - from.x, to.y - from.y);
  }

  // Where these elements lie along one axis of the picture, at the present scale.
  #extent(elements, start, end) {
    const whole = this.stage.getBoundingClientRect();
    const ratio = this.scale * this.#size.width / whole.width || 1; // it may be gliding
    const boxes = elements.map((element) => element.getBoundingClientRect());
    const ends = [Math.min(...boxes.map((x) => x[start])), Math.max(...boxes.map((x) => x[end]))];
    return ends.map((place) => (place - whole[start]) * ratio);
  }

  #show(glides) {
    this.stage.classList.toggle("gliding", glides);
    this.stage.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
  }
}
