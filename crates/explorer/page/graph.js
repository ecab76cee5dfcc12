// The graph pane: a drawing of the whole function, or of the neighbourhood of one node.

const NODE_HEIGHT = 22;
const LAYER_HEIGHT = 64;
/** How many layers a neighbourhood has on each side of its centre, and how many nodes each may hold. */
const REACH = 4;
const LAYER_SIZE = 4;

/** @param {Row} row */
const widthOf = (row) => [...(row.label ?? "")].length * 7 + 16;

/**
 * Lays out what `centre` reads above it, and what reads it below, a layer for each step away.
 * @param {Snapshot} snapshot @param {Row} centre @returns {Drawing}
 */
function neighbourhood(snapshot, centre) {
  const live = new Map(snapshot.entries.filter(isLiveNode).map(({ row }) => [row.id, row]));
  /** @type {Map<Row["id"], Row[]>} */
  const readers = new Map([...live.keys()].map((id) => [id, []]));
  for (const row of live.values()) for (const [from] of row.inputs ?? []) readers.get(from)?.push(row);
  /** @type {((row: Row) => Row[])[]} */
  const [inputsOf, readersOf] = [
    (row) => (row.inputs ?? []).flatMap(([from]) => live.get(from) ?? []),
    (row) => readers.get(row.id) ?? [],
  ];

  const seen = new Set([centre]);
  /** @param {Row[]} layer @param {(row: Row) => Row[]} next @param {number} size */
  const beyond = (layer, next, size) => {
    const rows = [...new Set(layer.flatMap(next))].filter((row) => !seen.has(row)).slice(0, size);
    rows.forEach((row) => seen.add(row));
    return rows;
  };
  let layers = [[centre]];
  for (let distance = 1; distance <= REACH; distance++) {
    const size = distance === 1 ? 2 * LAYER_SIZE : LAYER_SIZE;
    layers = [beyond(layers[0], inputsOf, size), ...layers, beyond(layers[layers.length - 1], readersOf, size)];
  }
  layers = layers.filter((layer) => layer.length > 0);

  /** @param {Row[]} layer */
  const span = (layer) => layer.reduce((sum, row) => sum + widthOf(row) + 16, 0);
  const width = Math.max(...layers.map(span)) + 80;
  /** @type {Map<number, Box>} */
  const boxes = new Map();
  layers.forEach((layer, level) => {
    let x = (width - span(layer)) / 2 + 8;
    for (const row of layer) {
      boxes.set(Number(row.id), [x, 20 + level * LAYER_HEIGHT, widthOf(row), NODE_HEIGHT]);
      x += widthOf(row) + 16;
    }
  });

  /** @type {Drawing["edges"]} */
  const edges = [];
  for (const row of seen) {
    (row.inputs ?? []).forEach(([from, , isBack], input) => {
      const [source, target] = [boxes.get(from), boxes.get(Number(row.id))];
      if (!source || !target || source === target) return;
      const isNear = Math.abs(source[1] - target[1]) === LAYER_HEIGHT || row === centre || from === centre.id;
      if (isNear) edges.push([Number(row.id), input, isBack ? route(target, source) : route(source, target)]);
    });
  }
  return { size: [width, layers.length * LAYER_HEIGHT], nodes: [...boxes], loops: [], edges };
}

/** Points from one box to another, bowed unless it is directly below. @param {Box} from @param {Box} to */
function route([x1, y1, width1, height], [x2, y2, width2]) {
  const [start, end] = [x1 + width1 / 2, x2 + width2 / 2];
  const lean = Math.max(-1, Math.min(1, (end - start) / 200));
  const [left, right] = [start + (lean * width1) / 3, end - (lean * width2) / 3];
  if (y2 > y1) return [left, y1 + height, left, y1 + height + 14, right, y2 - 18, right, y2];
  return [left + 10, y1, left + 22, y1 - 14, right + 22, y2 + height + 18, right + 10, y2 + height];
}

/** A smooth line through the ends of `points` and near the rest, with an arrowhead at the last. @param {number[][]} points */
function arrow(points) {
  let path = `M${points[0]}`;
  for (let index = 1; index < points.length - 1; index++) {
    const [[x, y], [nextX, nextY]] = [points[index], points[index + 1]];
    path += ` Q${x},${y} ${index === points.length - 2 ? [nextX, nextY] : [(x + nextX) / 2, (y + nextY) / 2]}`;
  }
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const degrees = (Math.atan2(y - fromY, x - fromX) * 180) / Math.PI;
  return [
    svg("path", { class: "line", d: `${path} L${x},${y}` }),
    svg("path", { class: "tip", d: "M0.5,0 L-6,-3.2 L-6,3.2 Z", transform: `translate(${x},${y}) rotate(${degrees})` }),
  ];
}

class GraphPane {
  /** @param {(selected: Selected) => void} select */
  constructor(select) {
    this.select = select;
    this.scroller = within(byId("graph"), ".scroll");
    this.wantsNeighbourhood = false;
    /** On top of the scale that fits the pane. */
    this.zoom = 1;
    makeDraggable(this.scroller);
  }

  /** @param {Snapshot} snapshot @param {Selected} selected */
  show(snapshot, selected) {
    const live = snapshot.entries.filter(isLiveNode);
    const focus =
      snapshot.entries.find(({ row }) => relation(row, selected) === "chosen") ??
      live.find(({ row }) => relation(row, selected) === "related");
    const centre = focus ?? live.find(({ row }) => row.depth > 0) ?? live[0];
    const whole = this.wantsNeighbourhood ? null : snapshot.drawing;
    const scope = /** @type {HTMLButtonElement} */ (byId("scope"));
    scope.disabled = !snapshot.drawing;
    scope.setAttribute("aria-pressed", String(!whole));
    within(byId("graph"), ".caption").textContent = `${live.length} nodes`;
    if (live.length === 0) return this.scroller.replaceChildren(html("p", "empty", "Nothing to draw at this step."));

    const drawing = whole ?? neighbourhood(snapshot, centre.row);
    const [width, height] = drawing.size;
    const scale = this.zoom * Math.max(0.72, Math.min(1.1, (this.scroller.clientWidth - 12) / width));
    const attributes = { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale };
    const picture = svg(
      "svg",
      { ...attributes, class: focus?.mark !== "removed" && focus && selected.id != null ? "selecting" : "" },
      ...drawing.loops.map(([x, y, width, height]) => svg("rect", { class: "loop", x, y, width, height, rx: 10 })),
      ...drawing.edges.map((edge) => this.edge(snapshot, selected, edge)),
      ...drawing.nodes.map(([id, box]) => this.node(/** @type {Entry} */ (snapshot.nodes.get(id)), box, selected, !whole)),
    );
    const { scrollLeft, scrollTop } = this.scroller;
    this.scroller.replaceChildren(picture);
    this.scroller.scrollTo(scrollLeft, scrollTop);
    const box = drawing.nodes.find(([id]) => id === (focus ?? (whole ? null : centre))?.row.id)?.[1];
    if (box) this.reveal(box.map((pixels) => pixels * scale));
  }

  /** @param {number[]} box */
  reveal([x, y, width, height]) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.scroller;
    if (x < scrollLeft || x + width > scrollLeft + clientWidth) this.scroller.scrollLeft = x + (width - clientWidth) / 2;
    if (y < scrollTop || y + height > scrollTop + clientHeight) this.scroller.scrollTop = y - clientHeight / 2;
  }

  /** @param {Snapshot} snapshot @param {Selected} selected @param {Drawing["edges"][number]} edge */
  edge(snapshot, selected, [reader, input, coordinates]) {
    const [from, kind, isBack] = /** @type {Input} */ (snapshot.nodes.get(reader)?.row.inputs?.[input]);
    const points = coordinates.flatMap((x, index) => (index % 2 === 0 ? [[x, coordinates[index + 1]]] : []));
    const lit = selected.id === reader || selected.id === from ? "lit" : "";
    return svg("g", { class: `edge ${kind} ${lit}` }, ...arrow(isBack ? points.reverse() : points));
  }

  /** @param {Entry} entry @param {Box} box @param {Selected} selected @param {boolean} lacksLoopBoxes */
  node(entry, [x, y, width, height], selected, lacksLoopBoxes) {
    const { row, mark } = entry;
    const [, name = "", rest] = /^([vbs]\d+ )?(.*)$/s.exec(row.label ?? "") ?? [];
    const isSquare = row.kind === "control" || row.kind === "effect" || row.kind === "trap";
    const inLoop = lacksLoopBoxes && row.depth > 0 ? "in-loop" : "";
    const group = svg(
      "g",
      { class: `node ${row.kind} ${inLoop} ${relation(row, selected)}`, transform: `translate(${x},${y})` },
      svg("rect", { width, height, rx: isSquare ? 4 : height / 2 }),
      svg("text", { x: width / 2, y: height / 2 }, svg("tspan", { class: "name" }, name), rest),
    );
    if (mark === "added" || mark === "changed") group.append(svg("circle", { class: mark, cx: width - 3, cy: 2, r: 4.5 }));
    group.addEventListener("click", () => this.select(selecting(row)));
    addTip(group, () => describe(entry));
    return group;
  }
}
