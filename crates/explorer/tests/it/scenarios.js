// What a user does with the page, and must then see.

/** @param {string} selector @returns {Element[]} */
const all = (selector) => [...document.querySelectorAll(selector)];

/** @param {string} key */
const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));

/** @param {string} selector @param {string} text @param {string} [event] */
function point(selector, text, event = "click") {
  const target = all(selector).find((element) => element.textContent.includes(text));
  if (!target) throw new Error(`no ${selector} has ${text}`);
  target.dispatchEvent(new MouseEvent(event, { bubbles: true }));
}

/** The elements must be as many as `texts`, and hold them. @param {string} selector @param {...string} texts */
function see(selector, ...texts) {
  const found = all(selector).map((element) => element.textContent);
  if (found.length !== texts.length || !texts.every((text, index) => found[index].includes(text))) {
    throw new Error(`${selector} shows [${found}], not [${texts}]`);
  }
}

function keysAndClicks() {
  see("img, b");
  see("#steps [aria-current]", "parse");
  see("#graph path.loop", "");
  see("#graph .edge.memory", "");

  point("#ir .row", "and");
  see("#source .chosen", "(i & 7)");
  see("#graph .chosen", "and 7");
  see("#assembly .chosen", "and rax, 7");
  point("#graph .node", "and", "mousemove");
  see("#tip:not([hidden])", "[0..7]");

  point("#source .row", "i = *p + 1");
  see("#ir .related", "load", "iadd");
  point("#assembly .row", "and rax");
  see("#ir .chosen", "and");
  press("ArrowDown");
  see("#ir .chosen", "imul");

  press("ArrowRight");
  see("#steps [aria-current]", "simplify−1~1");
  see("#ir .row.removed.chosen", "imul");
  see("#ir .row.changed", "store");
  see("#notes .chosen", "<img");
  point("#notes [data-link]", "v");
  see("#graph .chosen", "and 7");

  press("End");
  see("#ir .row.removed");
  press("]");
  see("#graph .node", "entry", "return");
  if (document.title === "owned") throw new Error("the source ran");
}

function largeFunction() {
  if (all("#ir .row").length > 100) throw new Error("rows out of view are in the document");
  for (let presses = 0; presses < 60; presses++) press("ArrowDown");
  see("#ir .chosen", "imul");
  see("#graph .chosen", "imul");
  see("#graph .node", ...Array(9).fill("imul"));
}

/** @param {() => void} scenario */
function report(scenario) {
  try {
    scenario();
    document.body.dataset.verdict = "passed";
  } catch (error) {
    document.body.dataset.verdict = String(error);
  }
}
