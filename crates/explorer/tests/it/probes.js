// What the tests ask of a page. These only look: all input comes from the browser's own mouse and keyboard.

/** @param {string} selector @returns {Element[]} */
const all = (selector) => [...document.querySelectorAll(selector)];

/** @param {string} selector @returns {string[]} */
const texts = (selector) => all(selector).map((element) => element.textContent);

/**
 * A point in the first such element that holds `text`: the start of that text if `isStart`, or else its middle.
 * @param {string} selector @param {string} text @param {boolean} isStart @returns {number[] | null}
 */
function pointAt(selector, text, isStart) {
  const element = all(selector).find((each) => each.textContent.includes(text));
  if (!element) return null;
  const range = new Range();
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const start = element.textContent.indexOf(text);
  for (let done = 0, node = walker.nextNode(); node; done += node.textContent.length, node = walker.nextNode()) {
    if (done <= start) range.setStart(node, Math.min(node.textContent.length, start - done));
    if (done < start + text.length) range.setEnd(node, Math.min(node.textContent.length, start + text.length - done));
  }
  const { left, top, width, height } = (text === "" ? element : range).getBoundingClientRect();
  return [left + (isStart ? 1 : width / 2), top + height / 2];
}

/** How many edges end at the drawn node whose label starts with `name`. @param {string} name */
const edgesInto = (name) => all(`#graph .edge[data-ends$=" ${name.slice(1)}"]`).length;

/** Whether any two nodes of the drawing cover each other. */
function nodesOverlap() {
  const boxes = all("#graph .node rect").map((node) => node.getBoundingClientRect());
  /** @param {DOMRect} a @param {DOMRect} b */
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return boxes.some((a, index) => boxes.slice(0, index).some((b) => overlap(a, b)));
}

/** A field outside the page's own, to paste into. */
function openScratch() {
  const field = Object.assign(document.createElement("textarea"), { id: "scratch" });
  document.getElementById("scratch")?.remove();
  document.body.append(field);
  field.focus();
}
