// What is on show, and the controls that change it. The address holds it too, so a view can be reloaded or shared.

/** @type {Selected} */
const NOTHING = { id: null, at: null };

class Page {
  constructor() {
    this.panes = new TextPanes((selected) => this.select(selected));
    this.graph = new GraphPane((selected) => this.select(selected));
    this.menu = /** @type {HTMLSelectElement} */ (byId("functions"));
    overview.functions.forEach(({ name }) => this.menu.add(new Option(name)));

    const wanted = new URLSearchParams(location.hash.slice(1));
    const named = overview.functions.findIndex(({ name }) => name === wanted.get("function"));
    this.rank = named >= 0 ? named : mostProminent();
    this.recording = loadRecording(this.rank);
    this.step = clamp(Number(wanted.get("step")) || 0, overview.steps.length);
    this.snapshot = snapshotAt(this.recording, this.step);
    const node = this.snapshot.nodes.get(Number(wanted.get("node") ?? NaN));
    this.selected = node ? selecting(node.row) : NOTHING;
    this.showFunction();
    this.listen();
  }

  listen() {
    this.menu.addEventListener("change", () => {
      this.chooseFunction(this.menu.selectedIndex);
      this.menu.blur();
    });
    byId("scope").addEventListener("click", () => this.toggleScope());
    byId("smaller").addEventListener("click", () => this.zoom(1 / 1.25));
    byId("larger").addEventListener("click", () => this.zoom(1.25));
    document
      .querySelectorAll(".fold")
      .forEach((button, pane) => button.addEventListener("click", () => this.fold(pane)));
    addSplitters(within(document, "main"), () => this.show());
    addEventListener("resize", () => this.show());
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowLeft: () => this.moveStep(-1),
      ArrowRight: () => this.moveStep(1),
      Home: () => this.chooseStep(0),
      End: () => this.chooseStep(Infinity),
      ArrowUp: () => this.moveSelection(-1),
      ArrowDown: () => this.moveSelection(1),
      Escape: () => this.select(NOTHING),
      "[": () => this.chooseFunction(this.rank - 1),
      "]": () => this.chooseFunction(this.rank + 1),
      "-": () => this.zoom(1 / 1.25),
      "+": () => this.zoom(1.25),
      "=": () => this.zoom(1.25),
      n: () => this.toggleScope(),
      ...Object.fromEntries([0, 1, 2, 3].map((pane) => [pane + 1, () => this.fold(pane)])),
    };
    addEventListener("keydown", (event) => {
      const isShortcut = event.metaKey || event.ctrlKey !== event.altKey;
      if (isShortcut || event.target === this.menu || !Object.hasOwn(keys, event.key)) return;
      event.preventDefault();
      keys[event.key]();
    });
  }

  /** @param {number} rank */
  chooseFunction(rank) {
    this.rank = clamp(rank, overview.functions.length);
    this.recording = loadRecording(this.rank);
    this.snapshot = snapshotAt(this.recording, this.step);
    this.selected = NOTHING;
    document.querySelectorAll(".scroll").forEach((scroller) => scroller.scrollTo(0, 0));
    this.showFunction();
  }

  /** @param {number} step */
  chooseStep(step) {
    this.step = clamp(step, overview.steps.length);
    this.snapshot = snapshotAt(this.recording, this.step);
    this.show();
  }

  /** Goes to the nearest step that did something to this function. @param {number} by */
  moveStep(by) {
    let step = this.step + by;
    while (step < overview.steps.length && isIdle(this.recording, step)) step += by;
    if (step < overview.steps.length) this.chooseStep(step);
  }

  /** @param {Selected} selected */
  select(selected) {
    this.selected = selected;
    this.show();
  }

  /** @param {number} by */
  moveSelection(by) {
    const rows = this.snapshot.entries.map(({ row }) => row).filter((row) => row.id != null && row.text !== "");
    if (rows.length > 0) this.select(selecting(rows[clamp(bestMatch(rows, this.selected) + by, rows.length)]));
  }

  toggleScope() {
    this.graph.wantsNeighbourhood = !this.graph.wantsNeighbourhood;
    this.show();
  }

  /** @param {number} factor */
  zoom(factor) {
    this.graph.zoom = Math.max(0.2, Math.min(3, this.graph.zoom * factor));
    this.show();
  }

  /** @param {number} pane */
  fold(pane) {
    document.querySelectorAll("section")[pane].classList.toggle("folded");
    this.show();
  }

  showFunction() {
    this.menu.selectedIndex = this.rank;
    byId("steps").replaceChildren(...overview.steps.map((_, step) => this.stepButton(step)));
    this.show(true);
  }

  /** @param {number} step */
  stepButton(step) {
    const name = overview.steps[step];
    const idle = isIdle(this.recording, step);
    const button = html(
      "button",
      idle ? "idle" : "",
      html("span", "", name),
      html("small", "", ...(idle ? ["no change"] : this.summary(step))),
    );
    if (idle) button.title = button.ariaLabel = `${name}: no change`;
    button.addEventListener("click", () => this.chooseStep(step));
    return button;
  }

  /** @param {number} step @returns {(HTMLElement | string)[]} */
  summary(step) {
    const { entries } = snapshotAt(this.recording, step);
    /** @type {Mark[]} */
    const marks = ["added", "removed", "changed"];
    const counts = marks.flatMap((mark) => {
      const count = entries.filter((entry) => entry.mark === mark).length;
      return count > 0 ? [html("span", mark, `${SIGNS[mark]}${count}`)] : [];
    });
    return counts.length > 0 ? counts : [step === 0 ? `${entries.filter(isLiveNode).length} nodes` : "same nodes"];
  }

  show(isNewFunction = false) {
    const { recording, snapshot, selected } = this;
    const { name, file } = overview.functions[this.rank];
    const step = overview.steps[this.step];
    byId("tip").hidden = true;
    [...byId("steps").children].forEach((button, rank) => (button.ariaCurrent = rank === this.step ? "step" : null));
    const notes = recording.notes.filter(([at]) => at === this.step).map(([, note]) => note);
    this.panes.showNotes(notes, snapshot, step, selected);
    this.panes.showSource(file, recording, selected, isNewFunction);
    this.panes.showIr(snapshot, step, selected);
    this.panes.showAssembly(recording.assembly, selected);
    this.graph.show(snapshot, selected);
    const address = new URLSearchParams({ function: name, step: String(this.step) });
    if (selected.id != null) address.set("node", String(selected.id));
    history.replaceState(null, "", `#${address}`);
  }
}

/** @param {number} index @param {number} count */
function clamp(index, count) {
  return Math.max(0, Math.min(count - 1, Math.trunc(index)));
}

function mostProminent() {
  const keys = overview.functions.map(({ prominence }) => prominence);
  /** @param {number[]} a @param {number[]} b */
  const exceeds = (a, b) => (a.map((part, index) => part - b[index]).find((gap) => gap !== 0) ?? 0) > 0;
  return keys.reduce((best, key, rank) => (exceeds(key, keys[best]) ? rank : best), 0);
}

document.title = `${overview.title} · shoal explorer`;
byId("title").textContent = overview.title;
if (overview.functions.length > 0) new Page();
else within(document, "main").replaceChildren(html("p", "empty", "This program has no functions."));
