// Which part of a picture a pane shows, and how large. The mouse drags it, and the wheel scrolls or zooms it.

/** A press that moves further than this, in pixels, is a drag and not a click. */
const DRAG_DISTANCE = 4;
/** So much of the picture always stays in the pane. */
const LEAST_IN_VIEW = 60;
const ZOOM_STEP = 1.25;

class Camera {
  /** Where the picture's corner is in the pane. @type {Point} */
  corner = [0, 0];
  /** @type {Point} */
  size = [1, 1];
  scale = 1;
  /** Until the user zooms, the scale follows the picture; until they move it, so does its place. */
  isZoomed = false;
  isMoved = false;
  /** The point of the picture that was last brought into view. @type {Point} */
  subject = [0, 0];

  /** @param {HTMLElement} pane @param {SVGElement} picture */
  constructor(pane, picture) {
    this.pane = pane;
    this.picture = picture;
    this.#listenForDrags();
    pane.addEventListener("wheel", (event) => this.#turnWheel(event), { passive: false });
    new ResizeObserver(() => this.isMoved || this.frame(this.size, this.subject)).observe(pane);
  }

  /** Where a point of the picture is in the pane, unless it is out of view. @param {Point} point */
  locate(point) {
    const place = eachAxis((axis) => this.corner[axis] + point[axis] * this.scale);
    return place.every((at, axis) => at >= 0 && at <= this.#room()[axis]) ? place : undefined;
  }

  /** The point of the picture that is in the middle of the pane. */
  pointInMiddle() {
    return eachAxis((axis) => (this.#middle()[axis] - this.corner[axis]) / this.scale);
  }

  /**
   * Fills the pane with a picture, with `subject` as near as that allows to `place`, which by default is the middle.
   * @param {Point} size @param {Point} subject @param {Point} [place]
   */
  frame(size, subject, place = this.#middle()) {
    [this.size, this.subject, this.isMoved] = [size, subject, false];
    const room = this.#room();
    if (!this.isZoomed) this.scale = clamp(room[0] / size[0], 0.72, 1.1);
    this.corner = eachAxis((axis) => {
      const spare = room[axis] - size[axis] * this.scale;
      return spare >= 0 ? spare / 2 : clamp(place[axis] - subject[axis] * this.scale, spare, 0);
    });
    this.#apply();
  }

  /** Shows the whole picture. */
  fit() {
    const room = this.#room();
    [this.scale, this.isZoomed] = [Math.min(1.1, room[0] / this.size[0], room[1] / this.size[1]), true];
    this.frame(this.size, this.subject);
    [this.isZoomed, this.isMoved] = [false, true];
  }

  /** What is at `place` stays there. @param {number} factor @param {Point} [place] */
  zoom(factor, place = this.#middle()) {
    const scale = clamp(this.scale * factor, Math.min(0.1, this.scale), 3);
    const corner = eachAxis((axis) => place[axis] - ((place[axis] - this.corner[axis]) * scale) / this.scale);
    [this.scale, this.isZoomed] = [scale, true];
    this.#moveTo(corner);
  }

  /** @param {Point} corner */
  #moveTo(corner) {
    const room = this.#room();
    this.corner = eachAxis((axis) => {
      return clamp(corner[axis], LEAST_IN_VIEW - this.size[axis] * this.scale, room[axis] - LEAST_IN_VIEW);
    });
    this.isMoved = true;
    this.#apply();
  }

  #apply() {
    this.picture.setAttribute("transform", `translate(${this.corner}) scale(${this.scale})`);
  }

  /** @returns {Point} */
  #room() {
    return [this.pane.clientWidth, this.pane.clientHeight];
  }

  #middle() {
    return eachAxis((axis) => this.#room()[axis] / 2);
  }

  /** A pinch on a touch pad comes as a wheel with the control key. @param {WheelEvent} event */
  #turnWheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : ROW_HEIGHT;
    const turn = event.shiftKey && event.deltaX === 0 ? [event.deltaY, 0] : [event.deltaX, event.deltaY];
    if (!event.ctrlKey && !event.metaKey)
      return this.#moveTo(eachAxis((axis) => this.corner[axis] - turn[axis] * unit));
    const { left, top } = this.pane.getBoundingClientRect();
    this.zoom(ZOOM_STEP ** clamp((-event.deltaY * unit) / 25, -1, 1), [event.clientX - left, event.clientY - top]);
  }

  #listenForDrags() {
    /** @type {{pointer: Point, corner: Point} | null} */
    let press = null;
    let hasDragged = false;
    this.pane.addEventListener("pointerdown", ({ button, clientX, clientY }) => {
      [press, hasDragged] = [button === 0 ? { pointer: [clientX, clientY], corner: this.corner } : null, false];
    });
    this.pane.addEventListener("pointermove", ({ buttons, clientX, clientY, pointerId }) => {
      if (buttons !== 1) press = null;
      if (!press) return;
      const { pointer, corner } = press;
      const shift = [clientX - pointer[0], clientY - pointer[1]];
      hasDragged ||= Math.hypot(...shift) > DRAG_DISTANCE;
      if (!hasDragged) return;
      this.pane.setPointerCapture(pointerId);
      this.#moveTo(eachAxis((axis) => corner[axis] + shift[axis]));
    });
    this.pane.addEventListener("pointerup", () => (press = null));
    this.pane.addEventListener("click", (event) => hasDragged && event.stopPropagation(), { capture: true });
  }
}

/** @param {(axis: number) => number} coordinate @returns {Point} */
const eachAxis = (coordinate) => [coordinate(0), coordinate(1)];
