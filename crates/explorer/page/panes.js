// The panes of text: source, IR with its notes, and assembly.

const SOURCE_WORDS =
  "break continue else false for if new null return struct true while const every fby fun let merge node on pre reset " +
  "returns tel then type unsafe var when whenot export import fn";
const SOURCE_SYNTAX = String.raw`(?<number>"(?:\\.|[^"\\])*"|\b\d[\w.]*)|(?<word>\b(?:${SOURCE_WORDS.replaceAll(" ", "|")})\b)`;
/** @type {Record<string, string>} */
const COMMENTS = { ept: String.raw`--.*|\(\*.*?(?:\*\)|$)`, ir: ";.*", smp: String.raw`\/\/.*|\/\*.*?(?:\*\/|$)` };
const IR_SYNTAX =
  /(?<block>\b(?:b\d+|entry)\b)|(?<state>\bm\d+\b)|(?<value>\b[vs]\d+\b)|(?<word>(?<=^ +| = )[a-z][\w.]*)|(?<number>(?<![\w.])-?\d[\w.]*)|(?<comment>\b(?:guard|state|as|class)\b)/g;
const ASSEMBLY_SYNTAX = /(?<comment>[;#].*)|(?<block>^\S+:|\.L\w+)|(?<word>(?<=^\s+)[a-z]\w*)|(?<number>\b\d\w*)/g;
const SIGNS = { "": " ", added: "+", removed: "−", changed: "~" };
const MOST_NOTES = 300;

/** @param {Line} line @returns {Selected} */
const selecting = (line) => ({ id: line.id ?? null, at: line.at ?? null });

/** The tip for a node. @param {Entry} entry @returns {Node[]} */
function describe({ row, mark, was }) {
  const place = row.at && `${overview.sources[row.at[0]]?.path ?? "?"}:${row.at[1]}:${row.at[2]}`;
  const facts = [
    ["stamp", row.stamp],
    ["was", mark === "changed" && was?.text.trim()],
    ["from", place],
  ];
  const lines = facts.flatMap(([name, fact]) =>
    fact ? [html("div", "", html("span", "comment", `${name}`), fact)] : [],
  );
  return [html("div", "", ...colour(row.text.trim() || (row.label ?? ""), IR_SYNTAX)), ...lines];
}

/** The index of the line that best stands for the selection. @param {Line[]} lines @param {Selected} selected */
function bestMatch(lines, selected) {
  const chosen = lines.findIndex((line) => relation(line, selected) === "chosen");
  return chosen >= 0 ? chosen : lines.findIndex((line) => relation(line, selected));
}

class TextPanes {
  /** @param {(selected: Selected) => void} select */
  constructor(select) {
    this.select = select;
    [this.source, this.ir, this.assembly] = ["source", "ir", "assembly"].map(
      (id) => new List(within(byId(id), ".scroll")),
    );
    /** @type {string[][]} */
    this.sourceLines = [];
  }

  /** @param {string} className @param {Line} line @param {...(Node | string)} children */
  row(className, line, ...children) {
    const row = html("div", `row ${className}`, ...children);
    row.addEventListener("click", () => getSelection()?.isCollapsed && this.select(selecting(line)));
    return row;
  }

  /** Makes `span` lead to the node whose number ends its text. @param {HTMLElement} span @param {Snapshot} snapshot */
  link(span, snapshot) {
    const entry = snapshot.nodes.get(Number(span.textContent.slice(1)));
    if (!entry) return;
    span.dataset.link = "";
    span.addEventListener("click", (event) => {
      event.stopPropagation();
      this.select(selecting(entry.row));
    });
  }

  /**
   * Shows the file of the selection, or else the function's own. Lines that gave the function no node are dimmed.
   * @param {number | null} ownFile @param {Recording} recording @param {Selected} selected @param {boolean} isNew
   */
  showSource(ownFile, recording, selected, isNew) {
    const file = selected.at?.[0] ?? ownFile ?? 0;
    const { path, text } = overview.sources[file] ?? { path: "", text: null };
    const lines = (this.sourceLines[file] ??= text?.trimEnd().split(/\r?\n/) ?? []);
    /** @param {Row[]} rows */
    const linesOf = (rows) => rows.flatMap(({ at }) => (at?.[0] === file ? [at[1]] : []));
    const used = new Set(linesOf(recording.rows));
    const syntax = new RegExp(
      `(?<comment>${COMMENTS[path.split(".").pop() ?? ""] ?? COMMENTS.smp})|${SOURCE_SYNTAX}`,
      "g",
    );
    /** @param {number} index */
    const makeRow = (index) => {
      /** @type {Line} */
      const line = { text: lines[index], at: [file, index + 1, 0] };
      const isChosen = sameLine(line.at, selected.at);
      const gutter = html("span", "gutter", String(index + 1).padStart(String(lines.length).length));
      const parts = isChosen ? markColumn(line.text, selected.at?.[2] ?? 0, syntax) : colour(line.text, syntax);
      return this.row(isChosen ? "chosen" : used.has(index + 1) ? "" : "outside", line, gutter, ...parts);
    };
    within(byId("source"), ".caption").textContent = path;
    this.source.show(lines, makeRow, "This function has no source.");
    if (isNew) this.source.scroller.scrollTop = ((linesOf(rowsAt(recording, 0))[0] ?? 0) - 3) * ROW_HEIGHT;
    this.source.reveal((selected.at?.[1] ?? 0) - 1);
  }

  /** @param {Snapshot} snapshot @param {string} step @param {Selected} selected */
  showIr(snapshot, step, selected) {
    const entries = snapshot.entries.filter(({ row }) => row.text !== "");
    const deepest = entries.reduce((most, { row }) => Math.max(most, row.depth), 0);
    /** @param {number} index */
    const makeRow = (index) => {
      const { row, mark } = entries[index];
      const loops = html("span", "loops");
      Object.assign(loops.style, { width: `${5 * deepest}px`, backgroundSize: `${5 * row.depth}px` });
      const parts = colour(row.text.replace(/^ {4}/, "  "), IR_SYNTAX);
      for (const part of parts)
        if (part instanceof HTMLElement && /^[vbms]\d+$/.test(part.textContent)) this.link(part, snapshot);
      const element = this.row(
        `${mark} ${relation(row, selected)}`,
        row,
        html("span", "gutter", SIGNS[mark]),
        loops,
        ...parts,
      );
      if (row.id != null) addTip(element, () => describe(entries[index]));
      return element;
    };
    within(byId("ir"), ".caption").textContent = snapshot.exists ? `after ${step}` : "";
    this.ir.show(
      entries.map(({ row }) => row.text),
      makeRow,
      "At this step the function is not in the module: it was inlined or dropped, or is yet to be added.",
    );
    const match = bestMatch(
      entries.map(({ row }) => row),
      selected,
    );
    this.ir.reveal(match >= 0 ? match : entries.findIndex(({ mark }) => mark !== ""));
  }

  /** @param {Line[]} notes @param {Snapshot} snapshot @param {string} step @param {Selected} selected */
  showNotes(notes, snapshot, step, selected) {
    const items = notes.slice(0, MOST_NOTES).map((note) => {
      const parts = colour(note.text, /(?<node>\b[nv]\d+\b)/g);
      for (const part of parts) {
        if (!(part instanceof HTMLElement) || note.id == null) continue;
        part.textContent =
          /^[vbs]\d+/.exec(snapshot.nodes.get(Number(part.textContent.slice(1)))?.row.label ?? "")?.[0] ??
          part.textContent;
        this.link(part, snapshot);
      }
      const label = snapshot.nodes.get(note.id ?? -1)?.row.label;
      const lead = [note.at ? html("span", "place", `line ${note.at[1]}`) : "", label ? html("code", "", label) : ""];
      const item = html("li", relation(note, selected), ...lead, ...parts);
      item.addEventListener("click", () => this.select(selecting(note)));
      return item;
    });
    if (notes.length > MOST_NOTES) items.push(html("li", "place", `and ${notes.length - MOST_NOTES} more`));
    const { scrollTop } = byId("notes");
    byId("notes").replaceChildren(...items);
    byId("notes").scrollTop = scrollTop;
    within(byId("ir"), "aside").hidden = notes.length === 0;
    within(byId("ir"), "h3").textContent = `What ${step} found`;
    items.find((item) => item.className === "chosen")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Line[]} lines @param {Selected} selected */
  showAssembly(lines, selected) {
    // A node with no instruction of its own lights those of its source line.
    /** @type {Selected} */
    const nearest =
      selected.at && bestMatch(lines, selected) < 0 ? { id: null, at: [selected.at[0], selected.at[1], 0] } : selected;
    /** @param {number} index */
    const makeRow = (index) => {
      const line = lines[index];
      const parts = colour(line.text.replace(/^\s+/, "  "), ASSEMBLY_SYNTAX);
      return this.row(relation(line, nearest), line, html("span", "gutter"), ...parts);
    };
    within(byId("assembly"), ".caption").textContent = "after all passes";
    this.assembly.show(
      lines.map(({ text }) => text),
      makeRow,
      "This function has no code of its own: it was inlined, or is never called.",
    );
    this.assembly.reveal(bestMatch(lines, nearest));
  }
}

/**
 * Colours a source line, and underlines the token at `column`.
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
