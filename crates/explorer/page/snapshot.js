// A function at one step, and what that step changed.

/** @typedef {"" | "added" | "removed" | "changed"} Mark */
/** @typedef {{row: Row, mark: Mark, was?: Row}} Entry */

/** Guards and states are printed only where they are not implied, so they do not count as a change. @param {Row} row */
const essence = (row) => row.text.replace(/ (guard|state|as) \w+/g, "");

/**
 * The nodes that a step added, removed or changed, by their rows.
 * @param {Program} program @param {Func} func @param {number} step @returns {Map<Row, Entry>}
 */
function changesAt(program, func, step) {
  /** @type {Map<Row, Entry>} */
  const changes = new Map();
  if (step === 0 || versionAt(func, step) === versionAt(func, step - 1)) return changes;
  const { rows, versions } = program.recording(func);
  // Versions share the rows that are equal, so only those in just one of the two need a closer look.
  const [EARLIER, LATER, sides] = [1, 2, new Uint8Array(rows.length)];
  for (const [side, at] of [
    [EARLIER, step - 1],
    [LATER, step],
  ]) {
    for (const [first, count] of versions[versionAt(func, at) ?? -1] ?? []) {
      for (let number = first; number < first + count; number++) sides[number] |= side;
    }
  }
  /** @param {number} side */
  const onlyIn = (side) => rows.filter((row, number) => sides[number] === side && row.id != null);
  const gone = new Map(onlyIn(EARLIER).map((row) => [row.id, row]));
  for (const row of onlyIn(LATER)) {
    const was = gone.get(row.id);
    gone.delete(row.id);
    if (!was) changes.set(row, { row, mark: "added" });
    else if (essence(was) !== essence(row)) changes.set(row, { row, mark: "changed", was });
  }
  for (const row of gone.values()) changes.set(row, { row, mark: "removed" });
  return changes;
}

/**
 * Puts each removed row after the last row before it that is left.
 * @param {Row[]} earlier @param {Row[]} rows @param {Map<Row, Entry>} changes @returns {Entry[]}
 */
function interleave(earlier, rows, changes) {
  // What followed the end of a survivor's block is kept apart from what followed the survivor directly.
  /** @type {Map<number | undefined, Entry[][]>} */
  const removedAfter = new Map();
  /** @type {number | undefined} */
  let survivor;
  let side = 0;
  for (const row of earlier) {
    const change = changes.get(row);
    if (row.id == null) side = Number(survivor !== undefined && row.text.startsWith(" "));
    else if (change?.mark !== "removed") [survivor, side] = [row.id, 0];
    else {
      const removed = removedAfter.get(survivor) ?? [[], []];
      removedAfter.set(survivor, removed);
      removed[side].push(change);
    }
  }

  const entries = removedAfter.get(undefined)?.[0] ?? [];
  /** @type {Entry[][]} */
  const afterBlock = [];
  for (const row of rows) {
    if (!row.text.startsWith(" ")) for (const entry of afterBlock.splice(0).flat()) entries.push(entry);
    entries.push(changes.get(row) ?? { row, mark: "" });
    const removed = removedAfter.get(row.id ?? -1);
    if (!removed) continue;
    for (const entry of removed[0]) entries.push(entry);
    afterBlock.push(removed[1]);
  }
  return entries;
}

class Snapshot {
  /** @param {Program} program @param {Func} func @param {number} step */
  constructor(program, func, step) {
    this.func = func;
    this.step = step;
    const [rows, changes] = [program.rowsAt(func, step), changesAt(program, func, step)];
    const entries = interleave(changes.size > 0 ? program.rowsAt(func, step - 1) : [], rows, changes);
    /** The lines of text, with those just removed. A parameter has none. */
    this.lines = entries.filter(({ row }) => row.text !== "");
    /** The rows of the graph's nodes, in the order of the text. */
    this.live = rows.filter((row) => row.id != null);
    /** @type {Map<number | null, Entry>} Live and just removed, by the id of the node or of its result. */
    this.nodes = new Map();
    for (const entry of entries) {
      if (entry.row.id != null) this.nodes.set(entry.row.id, entry);
      if (entry.row.result != null) this.nodes.set(entry.row.result, entry);
    }
  }

  /** The live nodes that `row` reads, each once. @param {Row} row @returns {Row[]} */
  inputsOf(row) {
    const entries = row.inputs.flatMap(([from]) => this.nodes.get(from) ?? []);
    return [...new Set(entries.filter(({ mark }) => mark !== "removed").map((entry) => entry.row))];
  }

  /** The live nodes that read `row`, each once. @param {Row} row @returns {Row[]} */
  readersOf(row) {
    return [...new Set(this.#readers().get(row.id))];
  }

  #readers = cached(() => {
    /** @type {Map<number | null, Row[]>} */
    const readers = new Map();
    for (const row of this.live) {
      for (const [from] of row.inputs) {
        const known = readers.get(from);
        if (known) known.push(row);
        else readers.set(from, [row]);
      }
    }
    return readers;
  });
}
