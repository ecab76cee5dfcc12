// The lines of a drawing: its edges, and the outlines of its loops.

/** @typedef {[x: number, y: number]} Point */

/** A smooth line between the ends of `points`, passing near the rest. @param {number[][]} points */
function curve(points) {
  const bends = points.slice(1, -1).map(([x, y], index) => {
    const [nextX, nextY] = points[index + 2];
    return `Q${x},${y} ${(x + nextX) / 2},${(y + nextY) / 2}`;
  });
  return `M${points[0]} ${bends.join(" ")} L${points.at(-1)}`;
}

/**
 * Where each link leaves its upper node and meets its lower one. They are spread along the node's side, so that two
 * edges between the same nodes stay two.
 * @param {Link[]} links @returns {Map<Link, number>[]}
 */
function ports(links) {
  /** @param {number} end @param {number} next */
  const spread = (end, next) => {
    /** @type {Map<Link, number>} */
    const places = new Map();
    /** @param {Link} link @param {number} index */
    const itemAt = (link, index) => /** @type {Item} */ (link.route.at(index));
    for (const [node, own] of Map.groupBy(links, (link) => itemAt(link, end))) {
      // Links that leave along one trunk share a port.
      const bundles = Map.groupBy(own, (link) => (end === 0 && link.route.length > 2 ? link.route[1] : link));
      const sorted = [...bundles.values()].sort(([a], [b]) => itemAt(a, next).x - itemAt(b, next).x);
      const gap = Math.min(16, (node.width - 20) / Math.max(1, sorted.length - 1));
      sorted.forEach((bundle, index) => {
        for (const link of bundle) places.set(link, node.x + (index - (sorted.length - 1) / 2) * gap);
      });
    }
    return places;
  };
  return [spread(0, 1), spread(-1, -2)];
}

/** The points of each link, from the node that is read to its reader. @param {Link[]} links @returns {Point[][]} */
function courses(links) {
  const [leaving, meeting] = ports(links.filter(({ from, reader }) => from !== reader));
  const half = NODE_HEIGHT / 2;
  return links.map((link) => {
    const [upper, lower] = [link.route[0], link.route[link.route.length - 1]];
    const [top, bottom] = [yOf(upper) + half, yOf(lower) - half];
    if (upper === lower) {
      const [near, far] = [upper.x + upper.width / 2 - 10, upper.x + upper.width / 2 + 8];
      return [
        [near, top],
        [near, top + 9],
        [far, top + 6],
        [far, bottom - 6],
        [near, bottom - 9],
        [near, bottom],
      ];
    }
    const [start, end] = [Number(leaving.get(link)), Number(meeting.get(link))];
    /** @type {Point[]} */
    const points = [
      [start, top],
      [start, top + 9],
    ];
    // An edge runs straight down through a layer, so that it cannot cut the corner of a node.
    for (const item of link.route.slice(1, -1))
      points.push([item.x, yOf(item) - half - 4], [item.x, yOf(item) + half + 4]);
    points.push([end, bottom - 13], [end, bottom]);
    return link.isBack ? points.reverse() : points;
  });
}

/** @param {Point[]} points */
function arrow(points) {
  const [[nearX, nearY], [x, y]] = points.slice(-2);
  const degrees = (Math.atan2(y - nearY, x - nearX) * 180) / Math.PI;
  return [
    svg("path", { class: "line", d: curve(points) }),
    svg("path", { class: "tip", d: "M0.5,0 L-5.5,-3 L-5.5,3 Z", transform: `translate(${x},${y}) rotate(${degrees})` }),
  ];
}

/** @typedef {{layer: number, top: number, bottom: number, left: number, right: number}} Band */

/** A shape for each run of layers that a loop has items in. @param {Item[][]} layers @returns {string[]} */
function loopOutlines(layers) {
  /** @type {Band[][]} */
  const runs = [];
  /** @type {Map<number, Band[]>} */
  const latest = new Map();
  layers.forEach((items, layer) => {
    for (const head of new Set(items.flatMap(({ loops }) => loops))) {
      const run = latest.get(head);
      if (run?.at(-1)?.layer === layer - 1) run.push(bandOf(head, items));
      else {
        runs.push([bandOf(head, items)]);
        latest.set(head, runs[runs.length - 1]);
      }
    }
  });
  return runs.map(outline);
}

/** The room that a loop takes in one layer, with space for the loops inside it. @param {number} head @param {Item[]} items @returns {Band} */
function bandOf(head, items) {
  const members = items.filter(({ loops }) => loops.includes(head));
  /** @param {Item} item */
  const depth = ({ loops }) => loops.length - loops.indexOf(head);
  const reach = NODE_HEIGHT / 2 + Math.min(16, 3 + 4 * Math.max(...members.map(depth)));
  return {
    layer: items[0].layer,
    top: yOf(items[0]) - reach,
    bottom: yOf(items[0]) + reach,
    left: Math.min(...members.map((item) => item.x - item.width / 2 - depth(item) * LOOP_GAP)),
    right: Math.max(...members.map((item) => item.x + item.width / 2 + depth(item) * LOOP_GAP)),
  };
}

/** A rounded shape around the bands. @param {Band[]} bands */
function outline(bands) {
  /** @param {"left" | "right"} side */
  const down = (side) =>
    bands.flatMap((band) => [
      [band[side], band.top],
      [band[side], band.bottom],
    ]);
  const start = [(bands[0].left + bands[0].right) / 2, bands[0].top];
  const corners = [start, ...down("left"), ...down("right").reverse(), start];
  /** Corners are cut only a little if each has neighbours near it. @param {number[]} point @param {number[]} next */
  const side = ([x, y], [nextX, nextY]) => {
    const share = Math.min(0.5, 14 / Math.hypot(nextX - x, nextY - y));
    return [[x, y], ...[share, 1 - share].map((part) => [x + part * (nextX - x), y + part * (nextY - y)])];
  };
  return `${curve(corners.flatMap((corner, index) => side(corner, corners[index + 1] ?? corner)))} Z`;
}
