// Small parts with no knowledge of the compiler. Text enters the page only through `append`, so it stays text.

const LONGEST_LINE = 2000;

/** @param {number} value @param {number} least @param {number} most */
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {number[]} numbers */
const mean = (numbers) => sum(numbers) / numbers.length;

/**
 * Has `compute` run only once for each key.
 * @template {[unknown?]} Key
 * @template Value
 * @param {(...key: Key) => Value} compute @returns {(...key: Key) => Value}
 */
function cached(compute) {
  const values = new Map();
  return (...key) => {
    if (!values.has(key[0])) values.set(key[0], compute(...key));
    return values.get(key[0]);
  };
}

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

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

/** @param {string} address @param {Node | string} content */
const link = (address, content) => Object.assign(html("a", "", content), { href: address });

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

/**
 * Shows what `describe` gives while the pointer is over `element`.
 * @param {Element} element @param {() => Node[]} describe
 */
function addTip(element, describe) {
  const tip = byId("tip");
  element.addEventListener("mousemove", (event) => {
    const { buttons, clientX, clientY } = /** @type {MouseEvent} */ (event);
    if (buttons !== 0) return void (tip.hidden = true);
    tip.replaceChildren(...describe());
    tip.hidden = false;
    const below = clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${below ? clientY + 18 : clientY - tip.offsetHeight - 10}px`;
  });
  element.addEventListener("mouseleave", () => (tip.hidden = true));
}

/**
 * Runs the action of a key that is pressed alone, and is wanted.
 * @param {HTMLElement} element @param {(event: KeyboardEvent) => boolean} isWanted @param {Record<string, () => void>} actions
 */
function onKeys(element, isWanted, actions) {
  element.addEventListener("keydown", (event) => {
    // Control and Alt together are how some keyboards type a bracket. Shift with an arrow extends a selection.
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey || (event.shiftKey && event.key.length > 1);
    if (isShortcut || event.isComposing || !Object.hasOwn(actions, event.key) || !isWanted(event)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** Puts a handle between each two children of `row`, for dragging. @param {HTMLElement} row */
function addSplitters(row) {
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
  });
}
