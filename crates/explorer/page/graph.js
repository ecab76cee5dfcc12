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
    (row.inputs ?? []).forEach(([from], input) => {
      const [source, target] = [boxes.get(from), boxes.get(Number(row.id))];
      if (!source || !target || source === target) return;
      const isNear = Math.abs(source[1] - target[1]) === LAYER_HEIGHT || row === centre || from === centre.id;
      if (isNear) edges.push([Number(row.id), input, []]);
    });
  }
  return { size: [width, layers.length * LAYER_HEIGHT], nodes: [...boxes], loops: [], edges };
}

/**
 * Where an edge meets a box on its way to or from `toward`, and a point just outside, so that it leaves squarely.
 * @param {Box} box @param {number[]} toward @returns {number[][]}
 */
function port([x, y, width, height], [towardX, towardY]) {
  const lean = Math.tanh((towardX - x - width / 2) / width);
  const [portX, side] = [x + width / 2 + lean * (width / 2 - 9), towardY < y ? -1 : 1];
  const portY = y + (height * (1 + side)) / 2;
  return [
    [portX, portY],
    [portX + 3 * lean, portY + 8 * side],
  ];
}

/** A smooth line between the ends of `points`, passing near the rest. @param {number[][]} points */
function curve(points) {
  const bends = points.slice(1, -1).map(([x, y], index) => {
    const [nextX, nextY] = points[index + 2];
    return `Q${x},${y} ${(x + nextX) / 2},${(y + nextY) / 2}`;
  });
  return `M${points[0]} ${bends.join(" ")} L${points.at(-1)}`;
}

/** @param {Box} from @param {number[][]} between @param {Box} to */
function arrow(from, between, to) {
  /** @param {Box} box */
  const middle = ([x, y, width, height]) => [x + width / 2, y + height / 2];
  const start = port(from, between[0] ?? middle(to));
  const [[x, y], [nearX, nearY]] = port(to, between.at(-1) ?? middle(from));
  const degrees = (Math.atan2(y - nearY, x - nearX) * 180) / Math.PI;
  return [
    svg("path", { class: "line", d: curve([...start, ...between, [nearX, nearY], [x, y]]) }),
    svg("path", { class: "tip", d: "M0.5,0 L-5.5,-3 L-5.5,3 Z", transform: `translate(${x},${y}) rotate(${degrees})` }),
  ];
}

/** A rounded shape around the layers of a loop. @param {number[][]} layers */
function outline(layers) {
  const reach = NODE_HEIGHT / 2 + 7;
  const left = layers.flatMap(([y, x]) => [
    [x, y - reach],
    [x, y + reach],
  ]);
  const right = layers
    .flatMap(([y, , x]) => [
      [x, y - reach],
      [x, y + reach],
    ])
    .reverse();
  const top = [(layers[0][1] + layers[0][2]) / 2, layers[0][0] - reach];
  /** Corners are cut only a little if each has neighbours near it. @param {number[]} point @param {number[]} next */
  const edge = ([x, y], [nextX, nextY]) => {
    const share = Math.min(0.5, 14 / Math.hypot(nextX - x, nextY - y));
    return [[x, y], ...[share, 1 - share].map((part) => [x + part * (nextX - x), y + part * (nextY - y)])];
  };
  const corners = [top, ...left, ...right, top];
  return `${curve(corners.flatMap((corner, index) => edge(corner, corners[index + 1] ?? corner)))} Z`;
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
    const boxes = new Map(drawing.nodes);
    const scale = this.zoom * Math.max(0.72, Math.min(1.1, (this.scroller.clientWidth - 12) / width));
    const attributes = { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale };
    const picture = svg(
      "svg",
      { ...attributes, class: focus?.mark !== "removed" && focus && selected.id != null ? "selecting" : "" },
      ...drawing.loops.map((layers) => svg("path", { class: "loop", d: outline(layers) })),
      ...drawing.edges.map((edge) => this.edge(snapshot, selected, boxes, edge)),
      ...drawing.nodes.map(([id, box]) =>
        this.node(/** @type {Entry} */ (snapshot.nodes.get(id)), box, selected, !whole),
      ),
    );
    const { scrollLeft, scrollTop } = this.scroller;
    this.scroller.replaceChildren(picture);
    this.scroller.scrollTo(scrollLeft, scrollTop);
    const box = boxes.get((focus ?? (whole ? live[0] : centre)).row.id ?? -1);
    if (box) this.reveal(box.map((pixels) => pixels * scale));
  }

  /** @param {number[]} box */
  reveal([x, y, width, height]) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.scroller;
    if (x < scrollLeft || x + width > scrollLeft + clientWidth)
      this.scroller.scrollLeft = x + (width - clientWidth) / 2;
    if (y < scrollTop || y + height > scrollTop + clientHeight) this.scroller.scrollTop = y - clientHeight / 2;
  }

  /**
   * @param {Snapshot} snapshot @param {Selected} selected @param {Map<number, Box>} boxes
   * @param {Drawing["edges"][number]} edge
   */
  edge(snapshot, selected, boxes, [reader, input, points]) {
    const [from, kind, isBack] = /** @type {Input} */ (snapshot.nodes.get(reader)?.row.inputs?.[input]);
    const [source, target] = /** @type {Box[]} */ ([boxes.get(from), boxes.get(reader)]);
    const lit = selected.id === reader || selected.id === from ? "lit" : "";
    // An edge runs straight down through a layer, so that it cannot cut the corner of a node.
    const passes = points.flatMap(([x, y]) => [
      [x, y - NODE_HEIGHT / 2],
      [x, y + NODE_HEIGHT / 2],
    ]);
    return svg("g", { class: `edge ${kind} ${lit}` }, ...arrow(source, isBack ? passes.reverse() : passes, target));
  }

  /** @param {Entry} entry @param {Box} box @param {Selected} selected @param {boolean} lacksOutlines */
  node(entry, [x, y, width, height], selected, lacksOutlines) {
    const { row, mark } = entry;
    const [, name = "", rest] = /^([vbs]\d+ )?(.*)$/s.exec(row.label ?? "") ?? [];
    const isSquare = row.kind === "control" || row.kind === "effect" || row.kind === "trap";
    const group = svg(
      "g",
      { class: `node ${row.kind} ${relation(row, selected)}`, transform: `translate(${x},${y})` },
      svg("rect", { width, height, rx: isSquare ? 4 : height / 2 }),
      svg("text", { x: width / 2, y: height / 2 }, svg("tspan", { class: "name" }, name), rest),
    );
    if (lacksOutlines && row.depth > 0) {
      group.prepend(
        svg("rect", { class: "loop", x: -5, y: -5, width: width + 10, height: height + 10, rx: isSquare ? 8 : 16 }),
      );
    }
    if (mark === "added" || mark === "changed")
      group.append(svg("circle", { class: mark, cx: width - 3, cy: 2, r: 4.5 }));
    group.addEventListener("click", () => this.select(selecting(row)));
    addTip(group, () => describe(entry));
    return group;
  }
}
