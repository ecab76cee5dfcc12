// The recording that the page holds, and what each step changed.
"use strict";

/** @typedef {[file: number, line: number, column: number]} Place */
/** @typedef {[from: number, kind: string, isBack: number]} Input */
/** @typedef {{text: string, id?: number | null, at?: Place | null}} Line */
/**
 * A line of IR. One that shows a node has all the fields.
 * @typedef {Line & {depth: number, result?: number | null, kind?: string, label?: string, stamp?: string | null,
 *   inputs?: Input[]}} Row
 */
/** @typedef {[x: number, y: number, width: number, height: number]} Box */
/**
 * A loop's outline has an entry for each of its layers. An edge lists the points between its ends, from the top down.
 * @typedef {{size: [number, number], nodes: [id: number, box: Box][], loops: [y: number, left: number, right: number][][],
 *   edges: [reader: number, input: number, points: number[][]][]}} Drawing
 */
/**
 * A version is a list of row numbers, and each step names one.
 * @typedef {{rows: Row[], versions: number[][], drawings: (Drawing | null)[], steps: (number | null)[],
 *   notes: [step: number, note: Line][], assembly: Line[]}} Recording
 */
/**
 * @typedef {{title: string, sources: {path: string, text: string}[], steps: string[],
 *   functions: {name: string, file: number | null, prominence: number[]}[]}} Overview
 */
/** @typedef {"" | "added" | "removed" | "changed"} Mark */
/** @typedef {{row: Row, mark: Mark, was?: Row}} Entry */
/**
 * A function at one step. `entries` has its rows and those just removed; `nodes` finds them by node or result id.
 * @typedef {{entries: Entry[], nodes: Map<number, Entry>, drawing: Drawing | null, exists: boolean}} Snapshot
 */
/** @typedef {{id: number | null, at: Place | null}} Selected */

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Overview} */
const overview = JSON.parse(byId("overview").textContent);

/** @param {number} rank @returns {Recording} */
const loadRecording = (rank) => JSON.parse(byId(`function-${rank}`).textContent);

/** @param {Recording} recording @param {number} step @returns {Row[]} */
function rowsAt(recording, step) {
  const version = recording.steps[step];
  return version == null ? [] : recording.versions[version].map((number) => recording.rows[number]);
}

/** @param {Recording} recording @param {number} step */
const isIdle = ({ steps }, step) => step > 0 && (steps[step] ?? null) === (steps[step - 1] ?? null);

/** Guards and states are printed only where they are not implied, so they do not count as a change. @param {Row} row */
const essence = (row) => row.text.replace(/ (guard|state|as) \w+/g, "");

/**
 * The function at `step`, with each removed row after the last row before it that is left.
 * @param {Recording} recording @param {number} step @returns {Snapshot}
 */
function snapshotAt(recording, step) {
  const rows = rowsAt(recording, step);
  const earlier = step === 0 ? rows : rowsAt(recording, step - 1);
  const before = new Map(earlier.map((row) => [row.id, row]));
  const now = new Set(rows.map((row) => row.id));

  // What followed the end of a survivor's block is kept apart from what followed the survivor directly.
  /** @type {Map<Row["id"], Entry[][]>} */
  const removedAfter = new Map();
  /** @type {Entry[][]} */
  let removed = [[], []];
  const leading = removed[0];
  let side = 0;
  for (const row of earlier) {
    if (row.id == null) side = Number(removedAfter.size > 0 && row.text.startsWith(" "));
    else if (!now.has(row.id)) removed[side].push({ row, mark: "removed" });
    else {
      [side, removed] = [0, [[], []]];
      removedAfter.set(row.id, removed);
    }
  }

  /** @type {Entry[][]} */
  const groups = [leading];
  /** @type {Entry[][]} */
  const afterBlock = [];
  for (const row of rows) {
    const was = row.id == null ? row : before.get(row.id);
    const [directly = [], later = []] = removedAfter.get(row.id) ?? [];
    if (!row.text.startsWith(" ")) groups.push(afterBlock.splice(0).flat());
    groups.push([{ row, mark: !was ? "added" : essence(was) === essence(row) ? "" : "changed", was }], directly);
    afterBlock.push(later);
  }
  const all = groups.flat();
  /** @type {Map<number, Entry>} */
  const nodes = new Map();
  for (const entry of all) {
    for (const id of [entry.row.id, entry.row.result]) if (id != null) nodes.set(id, entry);
  }
  const version = recording.steps[step];
  return {
    entries: all,
    nodes,
    drawing: version == null ? null : recording.drawings[version],
    exists: version != null,
  };
}

/** @param {Entry} entry */
const isLiveNode = (entry) => entry.row.id != null && entry.mark !== "removed";

/** @param {Place | null | undefined} a @param {Place | null | undefined} b */
const sameLine = (a, b) => a != null && b != null && a[0] === b[0] && a[1] === b[1];

/**
 * How a line or node relates to the selection: it is the selected node, or comes from the same place.
 * A selected source line has column 0, and stands for all its places.
 * @param {Line} line @param {Selected} selected @returns {"" | "chosen" | "related"}
 */
function relation(line, selected) {
  if (selected.id != null && line.id === selected.id) return "chosen";
  return sameLine(line.at, selected.at) && [0, line.at?.[2]].includes(selected.at?.[2]) ? "related" : "";
}
