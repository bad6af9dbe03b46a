// Zooming, panning and pointer gestures. Points given to the handlers are in preview pixels.

const MAX_SCALE = 8; // CSS pixels for each preview pixel
const MAX_TAP_DISTANCE_PX = 8;
const WHEEL_PX_PER_DOUBLING = 350;

export class Viewport {
  #stage;
  #handlers;
  #size = { width: 1, height: 1 };
  #zoom = 1; // a multiple of the scale that fits the stage
  #offset = { x: 0, y: 0 };
  #pointers = new Map();
  #gesture = null; // "tap", "pan" or "stroke"
  #gestureStart = null;

  /** `handlers` has isDrawing, onTap, onStrokeStart, onStrokeMove and onStrokeCancel. */
  constructor(stage, handlers) {
    this.#stage = stage;
    this.#handlers = handlers;
    stage.addEventListener("pointerdown", (event) => this.#addPointer(event));
    stage.addEventListener("pointermove", (event) => this.#movePointer(event));
    stage.addEventListener("pointerup", (event) => this.#removePointer(event));
    stage.addEventListener("pointercancel", (event) => this.#removePointer(event));
    stage.addEventListener("contextmenu", (event) => event.preventDefault());
    // Otherwise a fast stroke starts a fling, and Chromium uses the next tap to stop it.
    stage.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
    stage.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    new ResizeObserver(() => this.#updateLayout()).observe(stage);
  }

  get scale() {
    return this.#zoom * this.#fitScale;
  }

  get #fitScale() {
    const { clientWidth, clientHeight } = this.#stage;
    return Math.min(clientWidth / this.#size.width, clientHeight / this.#size.height);
  }

  fitImage(size = this.#size) {
    this.#size = size;
    this.#zoom = 1;
    this.#updateLayout();
  }

  /** Multiply the zoom, keeping the stage position `anchor` over the same pixel. */
  zoomBy(factor, anchor = { x: this.#stage.clientWidth / 2, y: this.#stage.clientHeight / 2 }) {
    const point = this.#toImagePoint(anchor);
    this.#zoom = Math.max(1, Math.min(this.#zoom * factor, MAX_SCALE / this.#fitScale));
    this.#offset = { x: anchor.x - point.x * this.scale, y: anchor.y - point.y * this.scale };
    this.#updateLayout();
  }

  #panBy(x, y) {
    this.#offset = { x: this.#offset.x + x, y: this.#offset.y + y };
    this.#updateLayout();
  }

  #updateLayout() {
    const limitOffset = (offset, freeSpace) =>
      freeSpace >= 0 ? freeSpace / 2 : Math.min(0, Math.max(freeSpace, offset));
    const [width, height] = [this.#size.width * this.scale, this.#size.height * this.scale];
    const left = limitOffset(this.#offset.x, this.#stage.clientWidth - width);
    const top = limitOffset(this.#offset.y, this.#stage.clientHeight - height);
    this.#offset = { x: left, y: top };
    for (const [name, value] of Object.entries({ left, top, width, height })) {
      this.#stage.style.setProperty(`--frame-${name}`, `${value}px`);
    }
  }

  #getStagePosition(event) {
    const bounds = this.#stage.getBoundingClientRect();
    return { x: event.clientX - bounds.left, y: event.clientY - bounds.top };
  }

  #toImagePoint({ x, y }) {
    return { x: (x - this.#offset.x) / this.scale, y: (y - this.#offset.y) / this.scale };
  }

  #handleWheel(event) {
    event.preventDefault();
    this.zoomBy(2 ** (-event.deltaY / WHEEL_PX_PER_DOUBLING), this.#getStagePosition(event));
  }

  #addPointer(event) {
    const position = this.#getStagePosition(event);
    this.#stage.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, position);
    if (this.#pointers.size > 1 || event.button !== 0) {
      if (this.#gesture === "stroke") this.#handlers.onStrokeCancel(); // it began a pinch
      this.#gesture = "pan";
    } else if (this.#handlers.isDrawing()) {
      this.#gesture = "stroke";
      this.#handlers.onStrokeStart(this.#toImagePoint(position));
    } else {
      this.#gesture = "tap";
      this.#gestureStart = position;
    }
  }

  #movePointer(event) {
    const previous = this.#pointers.get(event.pointerId);
    if (!previous) return;
    const position = this.#getStagePosition(event);
    this.#pointers.set(event.pointerId, position);
    if (this.#gesture === "stroke") this.#handlers.onStrokeMove(this.#toImagePoint(position));
    if (this.#gesture === "tap") {
      if (getDistance(position, this.#gestureStart) > MAX_TAP_DISTANCE_PX) this.#gesture = "pan";
    }
    if (this.#gesture !== "pan") return;
    const fixed = [...this.#pointers.values()].find((other) => other !== position);
    if (!fixed) return this.#panBy(position.x - previous.x, position.y - previous.y);
    const midpoint = { x: (fixed.x + previous.x) / 2, y: (fixed.y + previous.y) / 2 };
    this.zoomBy(getDistance(fixed, position) / Math.max(getDistance(fixed, previous), 1), midpoint);
    this.#panBy((position.x - previous.x) / 2, (position.y - previous.y) / 2);
  }

  #removePointer(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    if (this.#gesture === "tap" && event.type === "pointerup") {
      const { x, y } = this.#toImagePoint(this.#gestureStart);
      const isInside = x >= 0 && y >= 0 && x < this.#size.width && y < this.#size.height;
      if (isInside) this.#handlers.onTap({ x, y });
    }
    if (!this.#pointers.size) this.#gesture = null;
  }
}

function getDistance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
