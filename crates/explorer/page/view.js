// What is on show. A view is all in the address, so that history, reloading and links need nothing else.

/**
 * `node` is one of the function that carries `func` at `step`. A whole line is a place with column 0.
 * @typedef {{node: number | null, at: Place | null, instruction: number | null}} Selected
 */
/** @typedef {"whole" | "neighbourhood" | null} Scope */
/** @typedef {Selected & {func: Func, step: number, scope: Scope}} View */
/** @typedef {"" | "chosen" | "related"} Relation */

/** @type {Selected} */
const NOTHING = { node: null, at: null, instruction: null };

/** @param {Line} line @returns {Selected} */
const selecting = (line) => ({ ...NOTHING, node: line.id, at: line.at });

/** @param {number} file @param {number} line @returns {Selected} */
const selectingLine = (file, line) => ({ ...NOTHING, at: [file, line, 0] });

/** @param {Line[]} assembly @param {number} index @returns {Selected} */
const selectingInstruction = (assembly, index) => ({ ...NOTHING, at: assembly[index].at, instruction: index });

/** @param {View} view */
function addressOf({ func, step, node, at, instruction, scope }) {
  const [file, line, column] = at ?? [];
  const place = { file: file === func.file ? null : file, line, column: column || null };
  const parts = Object.entries({ function: func.name, step, node, instruction, ...place, graph: scope });
  return `#${new URLSearchParams(parts.flatMap(([name, part]) => (part == null ? [] : [[name, String(part)]])))}`;
}

/**
 * The view nearest to what an address asks for, and the name of its function if the page has none such.
 * @param {Program} program @param {string} address @returns {{view: View, missing: string | null}}
 */
function parseAddress(program, address) {
  const parts = new URLSearchParams(address.slice(1));
  /** @param {string} name */
  const number = (name) => (/^\d+$/.test(parts.get(name) ?? "") ? Number(parts.get(name)) : null);
  const name = parts.get("function");
  const named = name == null ? program.menu[0] : program.menu.find((func) => func.name === name);
  const func = named ?? program.menu[0];
  const step = clamp(number("step") ?? program.steps.indexOf(parts.get("step") ?? ""), 0, program.lastStep);
  const scope = /** @type {const} */ (["whole", "neighbourhood"]).find((each) => each === parts.get("graph")) ?? null;
  if (!named) return { view: { ...NOTHING, func, step, scope }, missing: name };

  const [file, line] = [number("file") ?? func.file ?? 0, number("line")];
  /** @type {Place | null} */
  const at = line && line <= program.sources[file]?.lines.length ? [file, line, number("column") ?? 0] : null;
  return { view: { func, step, scope, at, node: number("node"), instruction: number("instruction") }, missing: null };
}

/**
 * The same view at another step. Where the code moves to another function, a node's number means nothing there.
 * @param {Program} program @param {View} view @param {number} step @returns {View}
 */
function atStep(program, view, step) {
  const isSame = program.carrier(view.func, step) === program.carrier(view.func, view.step);
  return { ...view, step, node: isSame ? view.node : null };
}

/** A view, with all that follows from it. */
class Scene {
  /** @param {Program} program @param {View} view @param {Snapshot} [previous] Used again if it fits. */
  constructor(program, view, previous) {
    this.program = program;
    this.view = view;
    /** The function in the IR and graph panes. */
    this.shown = program.carrier(view.func, view.step);
    const fits = previous?.func === this.shown && previous.step === view.step;
    this.snapshot = fits ? previous : new Snapshot(program, this.shown, view.step);
    /** The function in the assembly pane. */
    this.compiled = program.carrier(view.func, program.lastStep);
    this.assembly = program.recording(this.compiled).assembly;

    const instruction = this.assembly[view.instruction ?? -1];
    const id = instruction && this.compiled === this.shown ? instruction.id : view.node;
    /** The selected node at this step, unless it is long gone or yet to come. */
    this.entry = this.snapshot.nodes.get(id);
    /** The selected node, as it is at this step or else at some other. */
    this.row = this.entry?.row ?? (id == null ? undefined : findNode(program.recording(this.shown).rows, id));
    this.at = view.at ?? instruction?.at ?? this.row?.at ?? null;
    this.inlined = this.#inlinedAtSelection(this.shown, view.step);
  }

  /** How a row of IR or a note stands to the selection. @param {Line} line @returns {Relation} */
  relation(line) {
    if (this.row && line.id === this.row.id) return "chosen";
    return this.#isAtSelection(line) || isWithin(line, this.inlined.lines) ? "related" : "";
  }

  /** How each instruction stands to the selection. @returns {Relation[]} */
  assemblyRelations() {
    const id = this.compiled === this.shown ? this.row?.id : undefined;
    const bodies = this.#inlinedAtSelection(this.compiled, this.program.lastStep).lines;
    /** @type {Relation[]} */
    const relations = this.assembly.map((line, index) => {
      if (index === this.view.instruction) return "chosen";
      if (line.id === id) return this.view.instruction == null ? "chosen" : "related";
      return this.#isAtSelection(line) || isWithin(line, bodies) ? "related" : "";
    });
    if (relations.some((relation) => relation !== "")) return relations;
    // A node with no instruction of its own lights those of its source line.
    return this.assembly.map((line) => (sameLine(line.at, this.at) ? "related" : ""));
  }

  /**
   * Where the chosen function's own code starts among the lines of `holder`, if that has inlined it. Otherwise 0.
   * @param {Func} holder @param {Line[]} lines
   */
  startIn(holder, lines) {
    if (holder === this.view.func) return 0;
    const own = new Set(this.view.func.lines.map(lineKey));
    return Math.max(
      0,
      lines.findIndex((line) => isWithin(line, own)),
    );
  }

  /** @param {{at: Place | null}} line */
  #isAtSelection({ at }) {
    return sameLine(at, this.at) && (this.at?.[2] === 0 || this.at?.[2] === at?.[2]);
  }

  /**
   * The selected calls that `func` has inlined by `step`, and the keys of all the lines that their bodies come from.
   * @param {Func} func @param {number} step @returns {{calls: Inlining[], lines: Set<number>}}
   */
  #inlinedAtSelection(func, step) {
    const all = this.at ? this.program.inlinedInto(func, step) : [];
    const calls = all.filter((call) => this.#isAtSelection(call));
    const byLine = Map.groupBy(all, ({ at }) => at && lineKey(at));
    // A body may have inlined calls of its own. That of a recursive call would be the whole function.
    const owners = calls.length > 0 && this.at ? this.program.owners(this.at) : [];
    const callees = new Set(calls.map(({ callee }) => callee));
    const lines = new Set();
    for (const callee of callees) {
      if (owners.includes(callee)) continue;
      for (const line of callee.lines.map(lineKey)) {
        lines.add(line);
        byLine.get(line)?.forEach((inner) => callees.add(inner.callee));
      }
    }
    return { calls, lines };
  }
}

/** @param {Line} line @param {Set<number>} lines */
const isWithin = ({ at }, lines) => lines.size > 0 && at != null && lines.has(lineKey(at));

/** @param {Row[]} rows @param {number} id */
const findNode = (rows, id) => rows.findLast((row) => row.id === id || row.result === id);

/** The index of the line that best stands for the selection, or -1. @param {Relation[]} relations */
function bestMatch(relations) {
  const chosen = relations.indexOf("chosen");
  return chosen >= 0 ? chosen : relations.indexOf("related");
}
