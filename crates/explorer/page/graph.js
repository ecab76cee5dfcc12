// The graph pane: the whole function, or the neighbourhood of the selection.

/** Past these sizes a graph is drawn whole only on request, and never. */
const READABLE = { nodes: 120, edges: 240 };
const DRAWABLE = { nodes: 600, edges: 1500 };

/** @param {Row[]} rows @param {{nodes: number, edges: number}} limit */
const isAtMost = (rows, limit) =>
  rows.length <= limit.nodes && sum(rows.map((row) => row.inputs.length)) <= limit.edges;

/** @param {Scene} scene */
function isDrawnWhole({ snapshot, view }) {
  return view.scope !== "neighbourhood" && isAtMost(snapshot.live, view.scope === "whole" ? DRAWABLE : READABLE);
}

/** @param {Item} item @returns {Point} */
const centreOf = (item) => [item.x, yOf(item)];

class GraphPane {
  picture = svg("g", {});
  /** @type {Drawing | undefined} */
  drawing;
  /** @type {Func | undefined} */
  func;
  /** The nodes that the user has added to this neighbourhood. @type {Row[]} */
  added = [];

  /** @param {Select} select */
  constructor(select) {
    this.select = select;
    const canvas = within(byId("graph"), ".canvas");
    canvas.append(svg("svg", {}, this.picture));
    this.camera = new Camera(canvas, this.picture);
  }

  /** @param {Scene} scene */
  show(scene) {
    this.added = [];
    this.#draw(scene);
  }

  /** @param {Scene} scene @param {Row} [subject] The node to keep in its place; by default, the selected one. */
  #draw(scene, subject) {
    const { snapshot } = scene;
    const [isWhole, isEmpty, focus] = [isDrawnWhole(scene), snapshot.live.length === 0, focusOf(scene)];
    if (focus.length === 0 && !isWhole && !isEmpty) focus.push(defaultCentre(scene));
    const near = isWhole || isEmpty ? null : new Set([...neighbourhood(snapshot, focus), ...this.added]);
    const rows = near ? snapshot.live.filter((row) => near.has(row)) : snapshot.live;

    const scope = /** @type {HTMLButtonElement} */ (byId("scope"));
    scope.disabled = !isAtMost(snapshot.live, DRAWABLE);
    scope.setAttribute("aria-pressed", String(!isWhole));
    setCaption("graph", `${near ? `${rows.length} of ` : ""}${snapshot.live.length} nodes`);
    within(byId("graph"), ".legend .beyond").hidden = isWhole;
    within(byId("graph"), ".empty").hidden = !isEmpty;
    if (isEmpty) return this.picture.replaceChildren();

    const previous = this.func === snapshot.func ? this.drawing : undefined;
    const isSame = previous?.nodes.size === rows.length && rows.every((row) => previous.nodes.has(row));
    const drawing = isSame ? previous : layOut(rows);
    [this.drawing, this.func] = [drawing, snapshot.func];
    this.#paint(scene, drawing);
    this.#aim(previous, drawing, subject ?? focus[0]);
  }

  /**
   * Moves the camera as little as it can: a node that was in view stays where the eye has it.
   * @param {Drawing | undefined} previous @param {Drawing} drawing @param {Row | undefined} subject
   */
  #aim(previous, drawing, subject) {
    const { camera } = this;
    /** @type {Point} */
    const size = [drawing.width, drawing.height];
    const item = subject && drawing.nodes.get(subject);
    if (item) {
      const before = [...(previous?.nodes ?? [])].find(([row]) => row.id === subject.id)?.[1];
      const place = before && camera.locate(centreOf(before));
      if (drawing !== previous || !place) camera.frame(size, centreOf(item), place);
    } else if (!previous) camera.frame(size, [drawing.width / 2, 0]);
    else if (drawing !== previous) camera.frame(size, camera.pointInMiddle());
  }

  /** @param {Scene} scene @param {Drawing} drawing */
  #paint(scene, { nodes, links, layers }) {
    const chosen = scene.entry && nodes.has(scene.entry.row) ? scene.entry.row : null;
    const edges = courses(links).map((points, index) => {
      const { from, reader, kind } = links[index];
      const lit = from === chosen || reader === chosen ? "lit" : "";
      return svg("g", { class: `edge ${kind} ${lit}`, "data-ends": `${from.id} ${reader.id}` }, ...arrow(points));
    });
    this.picture.setAttribute("class", chosen ? "selecting" : "");
    this.picture.replaceChildren(
      ...loopOutlines(layers).map((d) => svg("path", { class: "loop", d })),
      ...edges.filter((edge) => !edge.matches(".lit")),
      ...edges.filter((edge) => edge.matches(".lit")),
      ...[...nodes].map(([row, item]) => this.#node(scene, row, item)),
      ...(nodes.size < scene.snapshot.live.length
        ? [...nodes.keys()].flatMap((row) => this.#counts(scene, nodes, row))
        : []),
    );
  }

  /** @param {Scene} scene @param {Row} row @param {Item} item */
  #node(scene, row, item) {
    const entry = /** @type {Entry} */ (scene.snapshot.nodes.get(row.id));
    const [{ width }, height, name] = [item, NODE_HEIGHT, nameOf(row) ?? ""];
    const isSquare = row.kind === "control" || row.kind === "effect" || row.kind === "trap";
    const corner = [item.x - width / 2, yOf(item) - height / 2];
    const group = svg(
      "g",
      { class: `node ${row.kind} ${scene.relation(row)}`, transform: `translate(${corner})` },
      svg("rect", { width, height, rx: isSquare ? 4 : height / 2 }),
      svg("text", { x: width / 2, y: height / 2 }, svg("tspan", { class: "name" }, name), row.label.slice(name.length)),
    );
    if (entry.mark !== "") group.append(svg("circle", { class: entry.mark, cx: width - 3, cy: 2, r: 4.5 }));
    group.addEventListener("click", () => this.select(selecting(row)));
    addTip(group, () => describe(scene.program, entry));
    return group;
  }

  /**
   * Counts of the inputs and the readers of a node that are not drawn. A click draws them.
   * @param {Scene} scene @param {Map<Row, Item>} nodes @param {Row} row
   */
  #counts(scene, nodes, row) {
    const item = /** @type {Item} */ (nodes.get(row));
    const sides = [
      { name: "input", rows: scene.snapshot.inputsOf(row), sign: -1 },
      { name: "reader", rows: scene.snapshot.readersOf(row), sign: 1 },
    ];
    return sides.flatMap(({ name, rows, sign }) => {
      const hidden = rows.filter((other) => !nodes.has(other));
      if (hidden.length === 0) return [];
      const text = `+${hidden.length}`;
      const width = 6 * text.length + 7;
      const place = [item.x + sign * (item.width / 2 - 6), yOf(item) + sign * (NODE_HEIGHT / 2 + 5)];
      const count = svg(
        "g",
        { class: `beyond ${name}s`, "data-node": String(row.id), transform: `translate(${place})` },
        svg("rect", { x: -width / 2, y: -7, width, height: 14, rx: 7 }),
        svg("text", {}, text),
      );
      const next = hidden.slice(0, EXPANSION);
      count.addEventListener("click", () => {
        this.added.push(...next);
        byId("tip").hidden = true;
        this.#draw(scene, row);
      });
      addTip(count, () => [
        html("div", "hint", `${hidden.length} more ${name}${hidden.length > 1 ? "s" : ""}. Click to draw:`),
        ...next.map((other) => html("div", "", other.label)),
      ]);
      return [count];
    });
  }
}
