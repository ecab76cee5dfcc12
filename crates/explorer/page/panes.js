// The panes of text: source, IR with its notes, and assembly.

/** Enough of a language to colour it. @param {string} comments @param {string} keywords */
function sourceSyntax(comments, keywords) {
  const literals = String.raw`"(?:\\.|[^"\\])*"|\b\d[\w.]*`;
  const words = String.raw`\b(?:${keywords.replaceAll(" ", "|")})\b`;
  return new RegExp(`(?<comment>${comments})|(?<number>${literals})|(?<word>${words})`, "g");
}

const C_LIKE_SYNTAX = sourceSyntax(
  String.raw`\/\/.*|\/\*.*?(?:\*\/|$)`,
  "break case continue default else false for if new null return struct switch true val var while",
);
const DATAFLOW_SYNTAX = sourceSyntax(
  String.raw`--.*|\(\*.*?(?:\*\)|$)`,
  "automaton const continue default do else end every false fby fun if last let merge node on open pre present reset " +
    "returns state switch tel then true type unless unsafe until var when whenot",
);
/** By extension. */
const SOURCE_SYNTAXES = new Map([
  ["ept", DATAFLOW_SYNTAX],
  ["lus", DATAFLOW_SYNTAX],
  ["ir", sourceSyntax(";.*", "data export fn import return")],
]);
const IR_SYNTAX =
  /(?<block>\b(?:b\d+|entry)\b)|(?<state>\bm\d+\b)|(?<value>\b[vs]\d+\b)|(?<word>(?<=^ +| = )[a-z][\w.]*)|(?<number>(?<![\w.])-?\d[\w.]*)|(?<comment>\b(?:guard|state|as|class)\b)/g;
const ASSEMBLY_SYNTAX = /(?<comment>[;#].*)|(?<block>^\S+:|\.L\w+)|(?<word>(?<=^\s+)[a-z]\w*)|(?<number>\b\d\w*)/g;
const SIGNS = { "": " ", added: "+", removed: "−", changed: "~" };
const MOST_NOTES = 300;

/** @typedef {(selected: Selected) => void} Select */

/** The tip for a node. @param {Program} program @param {Entry} entry @returns {Node[]} */
function describe(program, { row, was }) {
  const facts = [
    ["stamp", row.stamp],
    ["was", was?.text.trim()],
    ["from", row.at && `${program.describe(row.at)}:${row.at[2]}`],
  ];
  const lines = facts.flatMap(([name, fact]) =>
    fact ? [html("div", "", html("span", "comment", `${name}`), fact)] : [],
  );
  return [html("div", "", ...colour(row.text.trim() || row.label, IR_SYNTAX)), ...lines];
}

/** Makes `span` select the node whose number ends its text. @param {HTMLElement} span @param {Snapshot} snapshot @param {Select} select */
function linkToNode(span, snapshot, select) {
  const entry = snapshot.nodes.get(Number(span.textContent.slice(1)));
  if (!entry) return;
  span.dataset.link = "";
  span.addEventListener("click", (event) => {
    event.stopPropagation();
    if (getSelection()?.isCollapsed) select(selecting(entry.row));
  });
}

/** @param {string} pane @param {...(Node | string)} parts */
const setCaption = (pane, ...parts) => within(byId(pane), ".caption").replaceChildren(...parts);

/** @param {string} pane @param {Sentence} sentence */
const setMessage = (pane, sentence) => within(byId(pane), ".message").replaceChildren(...sentence);

/** The file of the selection, or else the function's own. Lines that give the function no node are dimmed. */
class SourcePane {
  file = 0;
  /** The token that is underlined. @type {Place | null} */
  marked = null;
  /** @type {Func | undefined} */
  func;

  /** @param {Select} select */
  constructor(select) {
    this.list = new List(within(byId("source"), ".scroll"), (index) => select(selectingLine(this.file, index + 1)));
  }

  /** @param {Scene} scene */
  show(scene) {
    const { program, view, at } = scene;
    const file = at?.[0] ?? view.func.file ?? program.menu[0].file ?? 0;
    const source = program.sources[file] ?? { path: "", name: "", lines: [] };
    const [isNew, wasMarked] = [file !== this.file || view.func !== this.func, this.marked];
    [this.file, this.func, this.marked] = [file, view.func, at?.[2] ? at : null];

    const used = [program.usedLines(view.func), program.usedLines(scene.shown), program.inlinedLines(scene.shown)];
    /** @param {number} index */
    const classOf = (index) => {
      if (at?.[1] === index + 1) return "chosen";
      return used.some((lines) => lines.has(lineKey([file, index + 1]))) ? "" : "outside";
    };
    setCaption("source", source.name);
    within(byId("source"), ".caption").title = source.path;
    setMessage("source", explainSelection(scene));
    this.list.show(source, () => this.#content(source), classOf);
    for (const place of [wasMarked, this.marked]) if (place) this.list.redraw(place[1] - 1);
    if (at) this.list.reveal(at[1] - 1);
    else if (isNew) this.list.scrollTo(firstLine(scene, file) - 3);
  }

  /** @param {Source} source @returns {Content} */
  #content({ path, lines }) {
    const syntax = SOURCE_SYNTAXES.get(path.split(".").pop()?.toLowerCase() ?? "") ?? C_LIKE_SYNTAX;
    return {
      texts: lines,
      ifEmpty: "This function has no source.",
      fill: (element, index) => {
        element.dataset.gutter = String(index + 1).padStart(String(lines.length).length);
        element.append(...markColumn(lines[index], this.marked?.[1] === index + 1 ? this.marked[2] : 0, syntax));
      },
    };
  }
}

/** Where to start reading a function. @param {Scene} scene @param {number} file */
function firstLine(scene, file) {
  const own = scene.view.func.lines.filter(([each]) => each === file).map(([, line]) => line);
  // Top-level code starts where the file does, however far down its first statement is.
  return (own[0] === 1 && own[1] > 20 ? own[1] : own[0]) ?? 0;
}

/**
 * Colours a source line, and underlines the token at `column`, unless that is 0.
 * @param {string} text @param {number} column @param {RegExp} syntax
 */
function markColumn(text, column, syntax) {
  if (column === 0 || text.length > LONGEST_LINE) return colour(text, syntax);
  const before = [...text].slice(0, column - 1).join("");
  const token = /^(?:[\w']+|[^\w\s()[\]]+|.?)/u.exec(text.slice(before.length))?.[0] ?? "";
  return [
    ...colour(before, syntax),
    html("mark", "", token),
    ...colour(text.slice(before.length + token.length), syntax),
  ];
}

class IrPane {
  /** @type {Snapshot | undefined} */
  snapshot;
  /** @type {Func | undefined} */
  func;

  /** @param {Select} select */
  constructor(select) {
    this.select = select;
    this.list = new List(within(byId("ir"), ".scroll"), (index) => {
      if (this.snapshot) select(selecting(this.snapshot.lines[index].row));
    });
  }

  /** @param {Scene} scene */
  show(scene) {
    const { program, snapshot } = scene;
    const { lines, step } = snapshot;
    const previous = this.snapshot;
    const isNew = scene.view.func !== this.func || previous?.func !== snapshot.func;
    [this.func, this.snapshot] = [scene.view.func, snapshot];
    const rows = lines.map(({ row }) => row);
    const relations = rows.map((row) => scene.relation(row));
    const start = isNew ? scene.startIn(scene.shown, rows) : 0;
    setCaption("ir", `after ${program.steps[step]}`);
    setMessage("ir", explainFunction(scene));
    this.#showNotes(scene);
    this.list.show(
      snapshot,
      () => this.#content(scene),
      (index) => `${lines[index].mark} ${relations[index]}`,
    );
    if (isNew) this.list.scrollTo(start - 1);
    const match = bestMatch(relations);
    const change = () => lines.findIndex(({ mark }, index) => mark !== "" && index >= start);
    this.list.reveal(match >= 0 || (previous === snapshot && !isNew) ? match : change());
  }

  /** @param {Scene} scene @returns {Content} */
  #content({ program, snapshot }) {
    const { lines } = snapshot;
    const texts = lines.map(({ row }) => row.text);
    const deepest = lines.reduce((most, { row }) => Math.max(most, row.loops.length), 0);
    return {
      texts,
      ifEmpty: "The function is not in the module at this step.",
      copied: (index) => (lines[index].mark === "removed" ? "; removed: " : ""),
      fill: (element, index) => {
        const { row, mark } = lines[index];
        const loops = html("span", "loops");
        Object.assign(loops.style, { width: `${5 * deepest}px`, backgroundSize: `${5 * row.loops.length}px` });
        const parts = colour(texts[index], IR_SYNTAX);
        for (const part of parts) {
          if (part instanceof HTMLElement && /^[vbms]\d+$/.test(part.textContent))
            linkToNode(part, snapshot, this.select);
        }
        element.dataset.gutter = SIGNS[mark];
        element.append(loops, ...parts);
        if (row.id != null) addTip(element, () => describe(program, lines[index]));
      },
    };
  }

  /** @param {Scene} scene */
  #showNotes(scene) {
    const { program, shown, view } = scene;
    const notes = program.notesAt(shown, view.step);
    const selected = new Set(notes.filter((note) => scene.relation(note)).slice(0, MOST_NOTES));
    const listed = notes.filter((note, index) => index < MOST_NOTES || selected.has(note));
    const items = listed.map((note) => this.#note(scene, note));
    const unlisted = notes.length - listed.length;
    if (unlisted > 0) items.push(html("li", "place", `and ${unlisted} more: select a line to see its own`));
    const { scrollTop } = byId("notes");
    byId("notes").replaceChildren(...items);
    byId("notes").scrollTop = scrollTop;
    within(byId("ir"), "aside").hidden = notes.length === 0;
    within(byId("ir"), "h3").textContent = `What ${program.steps[view.step]} found`;
    items[bestMatch(listed.map((note) => scene.relation(note)))]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Scene} scene @param {Line} note */
  #note(scene, note) {
    const { program, snapshot } = scene;
    const parts = note.id == null ? [note.text] : colour(note.text, /(?<node>\b[nv]\d+\b)/g);
    for (const part of parts) {
      if (!(part instanceof HTMLElement)) continue;
      const named = snapshot.nodes.get(Number(part.textContent.slice(1)));
      part.textContent = (named && nameOf(named.row)) ?? part.textContent;
      linkToNode(part, snapshot, this.select);
    }
    const label = snapshot.nodes.get(note.id)?.row.label;
    const item = html("li", scene.relation(note), ...parts);
    if (label) item.prepend(html("code", "", label), " ");
    if (note.at) item.prepend(html("span", "place", program.describe(note.at)), " ");
    item.addEventListener("click", () => getSelection()?.isCollapsed && this.select(selecting(note)));
    return item;
  }
}

class AssemblyPane {
  /** @type {Line[]} */
  lines = [];
  /** @type {Func | undefined} */
  func;

  /** @param {Select} select */
  constructor(select) {
    this.list = new List(within(byId("assembly"), ".scroll"), (index) =>
      select(selectingInstruction(this.lines, index)),
    );
  }

  /** @param {Scene} scene */
  show(scene) {
    const { assembly, compiled, view } = scene;
    const [isNew, relations] = [view.func !== this.func, scene.assemblyRelations()];
    [this.func, this.lines] = [view.func, assembly];
    setCaption("assembly", compiled === view.func ? "after all passes" : `inlined in ${compiled.name}`);
    /** @returns {Content} */
    const content = () => ({
      texts: assembly.map(({ text }) => text),
      ifEmpty: "This function has no code of its own: it was inlined, or is never called.",
      fill: (element, index) => element.append(...colour(assembly[index].text, ASSEMBLY_SYNTAX)),
    });
    this.list.show(assembly, content, (index) => relations[index]);
    if (isNew) this.list.scrollTo(scene.startIn(compiled, assembly) - 1);
    this.list.reveal(bestMatch(relations));
  }
}
