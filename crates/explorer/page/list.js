// A scrolling list of lines, whose length costs next to nothing. It can be selected and copied as plain text can.

/** In pixels; `page.css` agrees. */
const ROW_HEIGHT = 20;
/** Rows get their elements a block at a time, when it comes into view. */
const BLOCK_ROWS = 40;

/**
 * `fill` gives a row its content, whose text must be the row's. `copied` is what stands before a row that is copied
 * with others.
 * @typedef {{texts: string[], fill: (element: HTMLElement, index: number) => void, ifEmpty: string,
 *   copied?: (index: number) => string}} Content
 */

class List {
  /** @type {unknown} */
  key;
  /** @type {Content} */
  content = { texts: [], fill() {}, ifEmpty: "" };
  /** @type {(index: number) => string} */
  classOf = () => "";
  /** The numbers of the blocks that have their rows. @type {Set<number>} */
  filled = new Set();
  body = html("div", "rows");

  /** @param {HTMLElement} scroller @param {(index: number) => void} choose */
  constructor(scroller, choose) {
    this.scroller = scroller;
    scroller.addEventListener("scroll", () => this.#refresh());
    new ResizeObserver(() => this.#refresh()).observe(scroller);
    this.body.addEventListener("click", ({ target }) => {
      const row = /** @type {HTMLElement} */ (target).closest(".row");
      if (row && getSelection()?.isCollapsed) choose(this.#locate(row, 0).row);
    });
    scroller.addEventListener("keydown", (event) => {
      if (event.key !== "a" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      getSelection()?.selectAllChildren(this.body);
    });
    document.addEventListener("copy", (event) => this.#copy(event));
  }

  /**
   * Elements are replaced only if `key` is new, since the browser's selection and caret are tied to them.
   * @param {unknown} key @param {() => Content} makeContent @param {(index: number) => string} classOf
   */
  show(key, makeContent, classOf) {
    this.classOf = classOf;
    if (key !== this.key) this.#replace(key, makeContent());
    for (const block of this.filled) {
      [...this.body.children[block].children].forEach((row, offset) => {
        row.className = `row ${classOf(block * BLOCK_ROWS + offset)}`;
      });
    }
    this.#refresh();
  }

  /** Makes the content of one row anew. @param {number} index */
  redraw(index) {
    this.body.children[Math.floor(index / BLOCK_ROWS)]?.children[index % BLOCK_ROWS]?.replaceWith(this.#row(index));
  }

  /** Scrolls to a row, unless it is in view or `index` is negative. @param {number} index */
  reveal(index) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = index * ROW_HEIGHT;
    const isInView = top + ROW_HEIGHT / 2 >= scrollTop && top + ROW_HEIGHT <= scrollTop + clientHeight;
    if (index >= 0 && !isInView) this.scrollTo(index - clientHeight / 3 / ROW_HEIGHT);
  }

  /** Puts a row at the top. @param {number} index */
  scrollTo(index) {
    this.scroller.scrollTo(0, index * ROW_HEIGHT);
    this.#refresh();
  }

  /** @param {unknown} key @param {Content} content */
  #replace(key, content) {
    const { texts, ifEmpty } = content;
    const blocks = document.createDocumentFragment();
    for (let first = 0; first < texts.length; first += BLOCK_ROWS) {
      const block = blocks.appendChild(html("div", ""));
      block.dataset.first = String(first);
      block.style.height = `${Math.min(BLOCK_ROWS, texts.length - first) * ROW_HEIGHT}px`;
    }
    const longest = texts.reduce((most, text) => Math.max(most, text.length), 0);
    this.body.style.width = `${Math.min(longest, LONGEST_LINE) + 10}ch`;
    this.body.replaceChildren(blocks);
    [this.key, this.content, this.filled] = [key, content, new Set()];
    const child = texts.length > 0 ? this.body : html("p", "empty", ifEmpty);
    if (this.scroller.firstChild !== child) this.scroller.replaceChildren(child);
  }

  #refresh() {
    const { scrollTop, clientHeight } = this.scroller;
    const blocks = this.body.children;
    const [first, last] = [scrollTop - 200, scrollTop + clientHeight + 200].map((y) => {
      return clamp(Math.floor(y / ROW_HEIGHT / BLOCK_ROWS), 0, blocks.length - 1);
    });
    const range = selectedRange();
    for (const block of this.filled) {
      if ((first <= block && block <= last) || range?.intersectsNode(blocks[block])) continue;
      blocks[block].replaceChildren();
      this.filled.delete(block);
    }
    for (let block = first; block <= last && block < blocks.length; block++) {
      if (this.filled.has(block)) continue;
      const end = Math.min(this.content.texts.length, (block + 1) * BLOCK_ROWS);
      for (let index = block * BLOCK_ROWS; index < end; index++) blocks[block].append(this.#row(index));
      this.filled.add(block);
    }
  }

  /** @param {number} index */
  #row(index) {
    const row = html("div", `row ${this.classOf(index)}`);
    row.dataset.index = String(index);
    this.content.fill(row, index);
    return row;
  }

  /** The browser would leave out the rows that have no elements. @param {ClipboardEvent} event */
  #copy(event) {
    const range = selectedRange();
    if (!range || range.collapsed || !this.body.contains(getSelection()?.anchorNode ?? null)) return;
    const start = this.#locate(range.startContainer, range.startOffset);
    const end = this.#locate(range.endContainer, range.endOffset);
    const { texts, copied } = this.content;
    const lines = [];
    for (let index = start.row; index <= end.row; index++) {
      const [from, to] = [index === start.row ? start.column : 0, index === end.row ? end.column : Infinity];
      const text = texts[index]?.slice(from, to > LONGEST_LINE ? Infinity : to) ?? "";
      lines.push(copied && text !== "" && start.row < end.row ? copied(index) + text : text);
    }
    event.clipboardData?.setData("text/plain", lines.join("\n"));
    event.preventDefault();
  }

  /** The row and column of a point of the document. @param {Node} node @param {number} offset */
  #locate(node, offset) {
    const count = this.content.texts.length;
    const before = new Range();
    before.selectNodeContents(this.body);
    const side = before.comparePoint(node, offset);
    if (side !== 0) return { row: side < 0 ? 0 : count, column: 0 };
    if (node === this.body) return { row: Math.min(count, offset * BLOCK_ROWS), column: 0 };
    const element = /** @type {HTMLElement} */ (node instanceof HTMLElement ? node : node.parentElement);
    const row = element.closest(".row");
    if (!(row instanceof HTMLElement)) return { row: Number(element.dataset.first) + offset, column: 0 };
    before.setStart(row, 0);
    before.setEnd(node, offset);
    return { row: Number(row.dataset.index), column: before.toString().length };
  }
}

function selectedRange() {
  const selection = getSelection();
  return selection?.rangeCount ? selection.getRangeAt(0) : null;
}
