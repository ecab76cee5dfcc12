// Lays nodes out in layers (Sugiyama, Tagawa and Toda, 1981): a layer for each node, an order in each layer that
// crosses few edges and keeps loops together, and then a place along it.

/** In pixels. */
const NODE_HEIGHT = 22;
const LAYER_HEIGHT = 58;
const NODE_GAP = 16;
const EDGE_GAP = 7;
const LOOP_GAP = 6;
const MARGIN = 26;
const ORDERING_SWEEPS = 12;
const PACKING_SWEEPS = 150;
/** The pull towards the middle, which keeps a long graph from drifting sideways. */
const GRAVITY = 0.02;

/**
 * A node, or a point that edges pass, which has no width. `x` is its centre. It is tied to items in the layers next to it.
 * @typedef {{width: number, loops: number[], layer: number, order: number, x: number, above: Tie[], below: Tie[]}} Item
 */
/** @typedef {{item: Item, pull: number}} Tie */
/**
 * An edge. Its route runs from the top down, which is backwards for one that closes a loop.
 * @typedef {{from: Row, reader: Row, kind: string, isBack: boolean, weight: number, route: Item[]}} Link
 */
/** @typedef {{width: number, height: number, nodes: Map<Row, Item>, links: Link[], layers: Item[][]}} Drawing */

/** @param {Item} item */
const yOf = (item) => MARGIN + NODE_HEIGHT / 2 + item.layer * LAYER_HEIGHT;

/** Draws `rows`, which are in the order of the text, with every edge among them. @param {Row[]} rows @returns {Drawing} */
function layOut(rows) {
  const nodes = new Map(rows.map((row) => [row, newItem([...row.label].length * 7 + 16, row.loops, 0)]));
  const links = linksAmong(nodes);
  assignLayers(nodes, links);
  const layers = routeLinks([...nodes.values()], links);
  orderLayers(layers);
  const width = packLayers(layers);
  return { width, height: yOf(layers[layers.length - 1][0]) + NODE_HEIGHT / 2 + MARGIN, nodes, links, layers };
}

/** @param {number} width @param {number[]} loops @param {number} layer @returns {Item} */
const newItem = (width, loops, layer) => ({ width, loops, layer, order: 0, x: 0, above: [], below: [] });

/** The loops that hold both. @param {Item} a @param {Item} b */
function sharedLoops(a, b) {
  const differs = a.loops.findIndex((head, depth) => head !== b.loops[depth]);
  return differs < 0 ? a.loops : a.loops.slice(0, differs);
}

/** Whichever end is earlier in the text is the upper, so routes form no cycle. @param {Map<Row, Item>} nodes */
function linksAmong(nodes) {
  const ends = new Map([...nodes].map(([row, item], index) => [row.id, { row, item, index }]));
  /** @type {Link[]} */
  const links = [];
  for (const reader of ends.values()) {
    for (const [id, kindNumber] of reader.row.inputs) {
      const from = ends.get(id);
      if (!from) continue;
      const [kind, isBack] = [EDGE_KINDS[kindNumber], from.index >= reader.index];
      // The control flow is kept shortest and straightest, and phis close to their regions.
      const isTight = kind === "control" ? !isBack : kind === "anchor" && reader.row.kind === "phi";
      const route = isBack ? [reader.item, from.item] : [from.item, reader.item];
      links.push({ from: from.row, reader: reader.row, kind, isBack, weight: isTight ? 4 : 1, route });
    }
  }
  return links;
}

/** Each node goes as high as it may, and then down where that shortens its edges. @param {Map<Row, Item>} nodes @param {Link[]} links */
function assignLayers(nodes, links) {
  const ties = links.map(({ route: [upper, lower], weight }) => ({ upper, lower, weight }));
  // Nothing in a loop stands above its head.
  const heads = new Map();
  for (const [row, item] of nodes) {
    const head = heads.get(row.loops.findLast((id) => id !== row.id));
    if (head) ties.push({ upper: head, lower: item, weight: 0 });
    heads.set(row.id, item);
  }
  const proper = ties.filter(({ upper, lower }) => upper !== lower);
  const [incoming, outgoing] = [Map.groupBy(proper, ({ lower }) => lower), Map.groupBy(proper, ({ upper }) => upper)];
  /** @param {typeof ties} some */
  const weigh = (some) => sum(some.map(({ weight }) => weight));

  const items = [...nodes.values()];
  for (const item of items) item.layer = Math.max(0, ...(incoming.get(item) ?? []).map(({ upper }) => upper.layer + 1));
  for (const item of items.reverse()) {
    const below = outgoing.get(item) ?? [];
    if (weigh(below) === 0 || weigh(below) < weigh(incoming.get(item) ?? [])) continue;
    item.layer = Math.min(...below.map(({ lower }) => lower.layer - 1));
  }
  const used = [...new Set(items.map(({ layer }) => layer))].sort((a, b) => a - b);
  for (const item of items) item.layer = used.indexOf(item.layer);
}

/**
 * Gives each link an item in every layer that it passes. Links of one kind from one node share theirs, as a trunk.
 * @param {Item[]} nodes @param {Link[]} links @returns {Item[][]} The layers.
 */
function routeLinks(nodes, links) {
  /** @type {Item[][]} */
  const layers = [];
  for (const item of nodes) (layers[item.layer] ??= []).push(item);
  /** @type {Map<string, Item>} */
  const trunks = new Map();
  links.forEach((link, index) => {
    const [upper, lower] = link.route;
    if (upper === lower) return;
    const loops = sharedLoops(upper, lower);
    const trunk = link.isBack ? index : `${link.from.id} ${link.kind} ${loops.length}`;
    link.route = [upper];
    for (let layer = upper.layer + 1; layer < lower.layer; layer++) {
      const key = `${trunk} ${layer}`;
      const point = trunks.get(key) ?? newItem(0, loops, layer);
      if (!trunks.has(key)) layers[layer].push(point);
      trunks.set(key, point);
      link.route.push(point);
    }
    link.route.push(lower);
    link.route.slice(1).forEach((item, step) => tie(link.route[step], item, link.weight));
  });
  return layers;
}

/** @param {Item} upper @param {Item} lower @param {number} pull */
function tie(upper, lower, pull) {
  if (lower.above.some(({ item }) => item === upper)) return;
  upper.below.push({ item: lower, pull });
  lower.above.push({ item: upper, pull });
}

/** Sweeps down and up, sorting each layer by the one before, and keeps the best order seen. @param {Item[][]} layers */
function orderLayers(layers) {
  /** @param {Item[]} layer */
  const number = (layer) => layer.forEach((item, index) => (item.order = index - layer.length / 2));
  layers.forEach(number);
  let best = { crossings: Infinity, layers };
  for (let sweep = 0; sweep < ORDERING_SWEEPS && best.crossings > 0; sweep++) {
    const side = sweep % 2 === 0 ? "above" : "below";
    for (const layer of side === "above" ? layers : layers.toReversed()) {
      /** @param {Item} item */
      const wanted = (item) => (item[side].length > 0 ? mean(item[side].map((each) => each.item.order)) : item.order);
      layer.splice(0, layer.length, ...sortKeepingLoops(layer, 0, wanted));
      number(layer);
    }
    layers.forEach(swapNeighbours);
    const crossings = sum(layers.map(crossingsBelow));
    if (crossings < best.crossings) best = { crossings, layers: layers.map((layer) => [...layer]) };
  }
  layers.splice(0, layers.length, ...best.layers);
}

/** @param {Item[]} items @param {number} depth @param {(item: Item) => number} wanted @returns {Item[]} */
function sortKeepingLoops(items, depth, wanted) {
  if (items.length < 2) return items;
  const groups = [...Map.groupBy(items, (item) => item.loops[depth] ?? item).values()];
  const placed = groups.map((group) => ({ group, place: mean(group.map(wanted)) }));
  return placed.sort((a, b) => a.place - b.place).flatMap(({ group }) => sortKeepingLoops(group, depth + 1, wanted));
}

/** The crossings of the edges on one side of two items, if `left` is on the left. @param {Tie[]} left @param {Tie[]} right */
function crossings(left, right) {
  let count = 0;
  for (const a of left) for (const b of right) if (a.item.order > b.item.order) count += a.pull * b.pull;
  return count;
}

/** @param {Item[]} layer */
function crossingsBelow(layer) {
  let count = 0;
  layer.forEach((left, index) => {
    for (let right = index + 1; right < layer.length; right++) count += crossings(left.below, layer[right].below);
  });
  return count;
}

/** Swaps neighbours in the same loop where that saves crossings. @param {Item[]} layer */
function swapNeighbours(layer) {
  /** @param {Item} left @param {Item} right */
  const cost = (left, right) => crossings(left.above, right.above) + crossings(left.below, right.below);
  for (let index = 1; index < layer.length; index++) {
    const [left, right] = [layer[index - 1], layer[index]];
    if (left.loops.at(-1) !== right.loops.at(-1) || cost(left, right) <= cost(right, left)) continue;
    [layer[index - 1], layer[index], left.order, right.order] = [right, left, right.order, left.order];
  }
}

/**
 * Lets edges act as springs. Keeping long edges straight would take more width than a pane has.
 * @param {Item[][]} layers @returns {number} The width of the whole.
 */
function packLayers(layers) {
  const packed = layers.map((layer) => ({ layer, offsets: tightOffsets(layer) }));
  for (let sweep = 0; sweep < PACKING_SWEEPS; sweep++) {
    for (const { layer, offsets } of packed) settle(layer, offsets);
    packed.reverse();
  }
  /** @param {Item} item */
  const reach = (item) => item.width / 2 + item.loops.length * LOOP_GAP;
  const items = layers.flat();
  const left = items.reduce((least, item) => Math.min(least, item.x - reach(item)), Infinity);
  for (const item of items) item.x += MARGIN - left;
  return items.reduce((most, item) => Math.max(most, item.x + reach(item)), 0) + MARGIN;
}

/** Where each item of a layer would be if all touched. @param {Item[]} layer */
function tightOffsets(layer) {
  /** @param {Item} item */
  const half = (item) => (item.width > 0 ? item.width + NODE_GAP : EDGE_GAP) / 2;
  const offsets = [0];
  layer.slice(1).forEach((right, index) => {
    const left = layer[index];
    const outlines = left.loops.length + right.loops.length - 2 * sharedLoops(left, right).length;
    offsets.push(offsets[index] + half(left) + outlines * LOOP_GAP + half(right));
  });
  return offsets;
}

/** Puts a layer where its springs are least stretched, by pooling adjacent violators. @param {Item[]} layer @param {number[]} offsets */
function settle(layer, offsets) {
  /**
   * Neighbours that touch, and so move as one. `moment / pull` is where they would have the layer start.
   * @type {{count: number, pull: number, moment: number}[]}
   */
  const runs = [];
  layer.forEach((item, index) => {
    let run = { count: 1, pull: GRAVITY, moment: 0 };
    for (const ties of [item.above, item.below]) {
      for (const other of ties) {
        // The middle of a long edge is stiffer than its ends, so that it runs straight past the nodes.
        const pull = item.width + other.item.width === 0 ? 4 * other.pull : other.pull;
        run.pull += pull;
        run.moment += pull * other.item.x;
      }
    }
    run.moment -= run.pull * offsets[index];
    for (let left = runs.at(-1); left && left.moment / left.pull > run.moment / run.pull; left = runs.at(-1)) {
      runs.pop();
      run = { count: left.count + run.count, pull: left.pull + run.pull, moment: left.moment + run.moment };
    }
    runs.push(run);
  });
  let index = 0;
  for (const { count, pull, moment } of runs) {
    for (const end = index + count; index < end; index++) layer[index].x = moment / pull + offsets[index];
  }
}
