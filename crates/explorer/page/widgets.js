// Small parts with no knowledge of the compiler. Text enters the page only through `append`, so it stays text.

const ROW_HEIGHT = 20;
const LONGEST_LINE = 2000;

/** @param {string} tag @param {string} className @param {...(Node | string)} children @returns {HTMLElement} */
function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children
 * @returns {SVGElement}
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {ParentNode} parent @param {string} selector @returns {HTMLElement} */
const within = (parent, selector) => /** @type {HTMLElement} */ (parent.querySelector(selector));

/**
 * Splits `text` into spans, each with the name of the group of `pattern` that matched it as its class.
 * @param {string} text @param {RegExp} pattern @returns {(HTMLElement | string)[]}
 */
function colour(text, pattern) {
  if (text.length > LONGEST_LINE) return [`${text.slice(0, LONGEST_LINE)}…`];
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(pattern)) {
    const group = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name] !== undefined);
    parts.push(text.slice(done, match.index), html("span", group ?? "", match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, text.slice(done)];
}

/** A scrolling list that keeps elements only for the rows in view, so that its length costs nothing. */
class List {
  /** @param {HTMLElement} scroller */
  constructor(scroller) {
    this.scroller = scroller;
    this.body = html("div", "rows");
    this.length = 0;
    /** @type {(index: number) => HTMLElement} */
    this.makeRow = () => html("div", "");
    scroller.addEventListener("scroll", () => this.refresh());
    new ResizeObserver(() => this.refresh()).observe(scroller);
  }

  /** @param {string[]} texts @param {(index: number) => HTMLElement} makeRow @param {string} ifEmpty */
  show(texts, makeRow, ifEmpty) {
    const longest = texts.reduce((most, text) => Math.max(most, text.length), 0);
    this.length = texts.length;
    this.makeRow = makeRow;
    this.body.style.height = `${(texts.length + 0.5) * ROW_HEIGHT}px`;
    this.body.style.width = `${Math.min(longest, LONGEST_LINE) + 8}ch`;
    const content = texts.length > 0 ? this.body : html("p", "empty", ifEmpty);
    if (this.scroller.firstChild !== content) this.scroller.replaceChildren(content);
    this.refresh();
  }

  refresh() {
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - 10);
    const end = Math.min(this.length, first + Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + 20);
    this.body.replaceChildren();
    for (let index = first; index < end; index++) {
      const row = this.makeRow(index);
      row.style.top = `${index * ROW_HEIGHT + 4}px`;
      this.body.append(row);
    }
  }

  /** Scrolls to a row, unless it is in view or `index` is negative. @param {number} index */
  reveal(index) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = index * ROW_HEIGHT;
    if (index >= 0 && (top < scrollTop || top + 2 * ROW_HEIGHT > scrollTop + clientHeight)) {
      this.scroller.scrollTop = top - clientHeight / 3;
    }
    this.refresh();
  }
}

/**
 * Shows what `describe` gives while the pointer is over `element`.
 * @param {Element} element @param {() => Node[]} describe
 */
function addTip(element, describe) {
  const tip = byId("tip");
  element.addEventListener("mousemove", (event) => {
    const { clientX, clientY } = /** @type {MouseEvent} */ (event);
    tip.replaceChildren(...describe());
    tip.hidden = false;
    const below = clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${below ? clientY + 18 : clientY - tip.offsetHeight - 10}px`;
  });
  element.addEventListener("mouseleave", () => (tip.hidden = true));
}

/** Lets the mouse drag the content of `scroller` about. @param {HTMLElement} scroller */
function makeDraggable(scroller) {
  scroller.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") scroller.scrollBy(-event.movementX, -event.movementY);
  });
}

/** Puts a handle between each two children of `row`, for dragging. @param {HTMLElement} row @param {() => void} done */
function addSplitters(row, done) {
  const panes = /** @type {HTMLElement[]} */ ([...row.children]);
  panes.slice(1).forEach((right, index) => {
    const [left, handle] = [panes[index], html("div", "splitter")];
    right.before(handle);
    handle.addEventListener("pointerdown", (event) => {
      event.preventDefault();
      handle.setPointerCapture(event.pointerId);
    });
    handle.addEventListener("pointermove", (event) => {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const share = Number(getComputedStyle(left).flexGrow) + Number(getComputedStyle(right).flexGrow);
      const part = Math.max(
        0.1,
        Math.min(0.9, (event.clientX - left.offsetLeft) / (left.offsetWidth + right.offsetWidth)),
      );
      if (left.matches(".folded") || right.matches(".folded")) return;
      [left.style.flexGrow, right.style.flexGrow] = [String(share * part), String(share * (1 - part))];
    });
    handle.addEventListener("pointerup", done);
  });
}
