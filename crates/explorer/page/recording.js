// Reads the data that `src/data.rs` writes.
"use strict";

/** @typedef {[file: number, line: number, column: number]} Place */
/** @typedef {{text: string, id: number | null, at: Place | null}} Line */
/**
 * A line of IR. `loops` has the heads of those around it, outermost first. Only a row with an `id` shows a node.
 * @typedef {Line & {loops: number[], result: number | null, kind: string, label: string, stamp: string | null,
 *   inputs: [from: number, kind: number][]}} Row
 */
/**
 * A version is a list of runs of rows.
 * @typedef {{rows: Row[], versions: [first: number, count: number][][], notes: (Line & {step: number})[],
 *   assembly: Line[]}} Recording
 */

const EDGE_KINDS = ["control", "data", "memory", "anchor"];

/** The overview, then a line for each function. @returns {Promise<string[]>} */
async function readData() {
  const { type, text } = /** @type {HTMLScriptElement} */ (byId("data"));
  if (type === "application/jsonl") return text.split("\n");
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(inflated).text()).split("\n");
}

/** @param {string} json @returns {Recording} */
function parseRecording(json) {
  /** @type {any[][][]} */
  const [rows, versions, notes, assembly] = JSON.parse(json);
  return {
    rows: rows.map(
      ([text, loops, id = null, result = null, at = null, kind = "", label = "", stamp = null, inputs = []]) => {
        return { text, id, at, loops, result, kind, label, stamp, inputs };
      },
    ),
    versions,
    notes: notes.map(([step, [text, id, at]]) => ({ step, text, id, at })),
    assembly: assembly.map(([text, id, at]) => ({ text, id, at })),
  };
}

/** Equal for places on one line. @param {number[]} place */
const lineKey = (place) => place[0] * 2 ** 27 + place[1];

/** @param {Place | null} a @param {Place | null} b */
const sameLine = (a, b) => a != null && b != null && a[0] === b[0] && a[1] === b[1];

/** The name that a value, block or slot has in the text, as `v12`. @param {Row} row */
const nameOf = (row) => /^[vbs]\d+(?= )/.exec(row.label)?.[0];
