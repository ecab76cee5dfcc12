// Chooses the nodes to draw of a graph that is not drawn whole.

/** How many selected nodes a neighbourhood starts from. */
const MOST_CENTRES = 8;
/** How many nodes it takes at each distance from them, of what they read and of what reads them. */
const INPUT_RINGS = [14, 4, 3];
const READER_RINGS = [6, 3, 2];
/** How many more a click on a count brings. */
const EXPANSION = 10;

/** The live nodes that stand for the selection. @param {Scene} scene @returns {Row[]} */
function focusOf(scene) {
  const { snapshot, entry } = scene;
  if (entry && entry.mark !== "removed") return [entry.row];
  const related = snapshot.live.filter((row) => scene.relation(row) !== "");
  return related.length > 0 || !entry ? related : snapshot.inputsOf(entry.row);
}

/**
 * The focus, what it reads and what reads it.
 * @param {Snapshot} snapshot @param {Row[]} focus @returns {Set<Row>}
 */
function neighbourhood(snapshot, focus) {
  const centres = focus.slice(0, MOST_CENTRES);
  const chosen = new Set(centres);
  /** @param {number[]} rings @param {(row: Row) => Row[]} next */
  const spread = (rings, next) => {
    let ring = centres;
    for (const size of rings) {
      ring = [...new Set(ring.flatMap(next))].filter((row) => !chosen.has(row)).slice(0, size);
      ring.forEach((row) => chosen.add(row));
    }
  };
  spread(INPUT_RINGS, (row) => snapshot.inputsOf(row));
  spread(READER_RINGS, (row) => snapshot.readersOf(row));
  return chosen;
}

/** Where to look if nothing is selected: at what the step changed, or else the first loop or the start. @param {Scene} scene */
function defaultCentre(scene) {
  const { nodes, live } = scene.snapshot;
  const rows = live.slice(scene.startIn(scene.shown, live));
  return rows.find((row) => nodes.get(row.id)?.mark) ?? rows.find((row) => row.loops.length > 0) ?? rows[0];
}
