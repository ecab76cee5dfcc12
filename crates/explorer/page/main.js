// The controls, and the one way in which they all change what is on show.

const ORIGIN_TITLES = { library: "Library", generated: "Made by the compiler" };

class Page {
  menu = /** @type {HTMLSelectElement} */ (byId("functions"));
  /** Whether a key is being held down, so that the address waits for its release. */
  isRepeating = false;

  /** @param {Program} program */
  constructor(program) {
    this.program = program;
    /** @type {Select} */
    const select = (selected) => this.change(selected);
    this.graph = new GraphPane(select);
    this.panes = [new SourcePane(select), new IrPane(select), new AssemblyPane(select), this.graph];
    this.search = new SearchBox(
      () => this.scene,
      (view) => this.go(view),
    );
    this.fillMenu();
    this.listen();
    /** @type {Scene} */
    this.scene = this.followAddress();
  }

  /** The main function comes first, whichever group it would be in. */
  fillMenu() {
    /** @param {Func} func */
    const titleOf = ({ origin, file }) =>
      origin === "user" ? (this.program.sources[file ?? -1]?.name ?? "Functions") : ORIGIN_TITLES[origin];
    /** @type {HTMLOptGroupElement | undefined} */
    let group;
    for (const func of this.program.menu) {
      if (group?.label !== titleOf(func)) {
        group = this.menu.appendChild(document.createElement("optgroup"));
        group.label = titleOf(func);
      }
      group.append(new Option(func.name));
    }
  }

  listen() {
    const { camera } = this.graph;
    this.menu.addEventListener("change", () => {
      this.chooseFunction(this.menu.selectedIndex);
      this.menu.blur();
    });
    byId("scope").addEventListener("click", () => this.toggleScope());
    byId("smaller").addEventListener("click", () => camera.zoom(1 / ZOOM_STEP));
    byId("larger").addEventListener("click", () => camera.zoom(ZOOM_STEP));
    byId("fit").addEventListener("click", () => camera.fit());
    const folds = [...document.querySelectorAll("section")].map((pane) => {
      const fold = () => pane.classList.toggle("folded");
      within(pane, ".fold").addEventListener("click", fold);
      return fold;
    });
    addSplitters(within(document, "main"));
    addEventListener("hashchange", () => this.followAddress());

    // Browsers ignore an address that changes too often.
    addEventListener("keydown", (event) => (this.isRepeating = event.repeat), { capture: true });
    for (const release of ["keyup", "blur"]) {
      addEventListener(release, () => {
        if (this.isRepeating) history.replaceState(null, "", addressOf(this.scene.view));
        this.isRepeating = false;
      });
    }
    onKeys(document.body, ({ target }) => target !== this.menu && target !== this.search.field, {
      ArrowLeft: () => this.moveStep(-1),
      ArrowRight: () => this.moveStep(1),
      Home: () => this.chooseStep(0),
      End: () => this.chooseStep(this.program.lastStep),
      ArrowUp: () => this.moveSelection(-1),
      ArrowDown: () => this.moveSelection(1),
      Escape: () => this.change(NOTHING),
      "/": () => this.search.field.focus(),
      "[": () => this.chooseFunction(this.menu.selectedIndex - 1),
      "]": () => this.chooseFunction(this.menu.selectedIndex + 1),
      "-": () => camera.zoom(1 / ZOOM_STEP),
      "+": () => camera.zoom(ZOOM_STEP),
      "=": () => camera.zoom(ZOOM_STEP),
      0: () => camera.fit(),
      n: () => this.toggleScope(),
      ...Object.fromEntries(folds.map((fold, pane) => [pane + 1, fold])),
    });
  }

  followAddress() {
    const { view, missing } = parseAddress(this.program, location.hash);
    this.show(view);
    if (missing != null) {
      const [wanted, found] = [missing, view.func.name].map((name) => html("code", "", name));
      setMessage("ir", ["This page has no function ", wanted, ". This is ", found, "."]);
    }
    return this.scene;
  }

  /** Shows a view, as a new entry of the history. @param {View} view */
  go(view) {
    const address = addressOf(view);
    if (address !== addressOf(this.scene.view) && !this.isRepeating) history.pushState(null, "", address);
    this.show(view);
  }

  /** @param {Partial<View>} changes */
  change(changes) {
    this.go({ ...this.scene.view, ...changes });
  }

  /** @param {number} index */
  chooseFunction(index) {
    const func = this.program.menu[index];
    if (func) this.change({ ...NOTHING, func });
  }

  /** @param {number} step */
  chooseStep(step) {
    this.go(atStep(this.program, { ...this.scene.view, at: this.scene.at }, step));
  }

  /** Goes to the nearest step that did something to this function. @param {number} by */
  moveStep(by) {
    const { func, step: from } = this.scene.view;
    for (let step = from + by; step >= 0 && step <= this.program.lastStep; step += by) {
      if (!this.program.isIdle(func, step)) return this.chooseStep(step);
    }
  }

  /** @param {number} by */
  moveSelection(by) {
    const rows = this.scene.snapshot.lines.map(({ row }) => row).filter((row) => row.id != null);
    const current = bestMatch(rows.map((row) => this.scene.relation(row)));
    if (rows.length > 0) this.change(selecting(rows[clamp(current + by, 0, rows.length - 1)]));
  }

  toggleScope() {
    const { live } = this.scene.snapshot;
    if (isDrawnWhole(this.scene)) this.change({ scope: isAtMost(live, READABLE) ? "neighbourhood" : null });
    else if (isAtMost(live, DRAWABLE)) this.change({ scope: isAtMost(live, READABLE) ? null : "whole" });
  }

  /** @param {View} view */
  show(view) {
    const { program } = this;
    if (view.func !== this.scene?.view.func) {
      byId("steps").replaceChildren(...program.steps.map((_, step) => this.stepButton(view.func, step)));
    }
    this.scene = new Scene(program, view, this.scene?.snapshot);
    this.menu.selectedIndex = program.menu.indexOf(view.func);
    [...byId("steps").children].forEach((button, step) => (button.ariaCurrent = step === view.step ? "step" : null));
    document.title = `${view.func.name} after ${program.steps[view.step]} · ${program.title} · shoal explorer`;
    byId("tip").hidden = true;
    for (const pane of this.panes) pane.show(this.scene);
  }

  /** @param {Func} func @param {number} step */
  stepButton(func, step) {
    const name = this.program.steps[step];
    const isIdle = this.program.isIdle(func, step);
    const summary = isIdle ? ["no change"] : summarize(this.program, func, step);
    const button = html("button", isIdle ? "idle" : "", html("span", "", name), html("small", "", ...summary));
    if (isIdle) button.title = button.ariaLabel = `${name}: no change`;
    button.addEventListener("click", () => this.chooseStep(step));
    return button;
  }
}

/** What a step did to a function, in a few characters. @param {Program} program @param {Func} func @param {number} step @returns {Sentence} */
function summarize(program, func, step) {
  if (step === 0) return [`${program.rowsAt(func, 0).filter((row) => row.id != null).length} nodes`];
  const carrier = program.carrier(func, step);
  if (carrier !== program.carrier(func, step - 1) && carrier !== func)
    return [html("span", "into", `into ${carrier.name}`)];
  const byMark = Map.groupBy(changesAt(program, carrier, step).values(), ({ mark }) => mark);
  const counts = /** @type {const} */ (["added", "removed", "changed"]).flatMap((mark) => {
    const count = byMark.get(mark)?.length;
    return count ? [html("span", mark, `${SIGNS[mark]}${count}`)] : [];
  });
  return counts.length > 0 ? counts : ["same nodes"];
}

async function start() {
  /** @param {string} text */
  const sayOnly = (text) => within(document, "main").replaceChildren(html("p", "empty", text));
  try {
    const program = new Program(await readData());
    byId("title").textContent = program.title;
    if (program.menu.length > 0) new Page(program);
    else sayOnly("This program has no functions.");
  } catch (error) {
    sayOnly(`This page cannot be shown: the file is damaged, or the browser is from before 2025. ${error}`);
  }
  document.body.ariaBusy = "false";
}

start();
