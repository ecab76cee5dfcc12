// Finds functions, values, operations, instructions and source text.

/** How many hits of a group are listed at first, and once it is opened. */
const FEW_HITS = 6;
const MOST_HITS = 500;
/** The search of other functions ends once it has found this many. */
const MOST_OTHER_FUNCTIONS = 50;
/** How well a text matches, best first. */
const [EXACT, WORD, PART] = [0, 1, 2];

/** @typedef {{text: string, place: string, fit: number, view: () => View}} Hit */
/** @typedef {{title: string, hits: Hit[]}} Group */

/** Text to look for, in any case and with any spacing. */
class Query {
  /** @param {string} text */
  constructor(text) {
    const source = text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
    /** The node that it names, as `v12` does. */
    this.node = /^[vbms]\d+$/i.test(text) ? Number(text.slice(1)) : null;
    this.word = new RegExp(`(?<!\\w)${source}(?!\\w)`, "i");
    // `v12` is no part of `v120`.
    this.part = this.node == null ? new RegExp(source, "i") : this.word;
    this.name = new RegExp(`^${source}$`, "i");
    this.operation = new RegExp(`^\\s+(?:\\w+ = )?${source}(?!\\w)`, "i");
    /** A part that JSON spells as it is. */
    this.plain = new RegExp(
      (text.match(/\w+/g) ?? [""]).reduce((a, b) => (b.length > a.length ? b : a)),
      "i",
    );
  }

  /** @param {string} text @param {RegExp} [exact] @returns {number | null} */
  fit(text, exact) {
    if (!this.part.test(text)) return null;
    return exact?.test(text) ? EXACT : this.word.test(text) ? WORD : PART;
  }
}

/** The groups that have hits, the best first. @param {Scene} scene @param {Query} query @returns {Group[]} */
function find(scene, query) {
  const { program, view, snapshot } = scene;
  const rows = snapshot.lines.map(({ row }) => row);
  const groups = [
    { title: "Functions", hits: functionHits(scene, query) },
    {
      title: `IR after ${program.steps[view.step]}`,
      hits: [...definitionHits(scene, query), ...rowHits(scene, query, view, rows)],
    },
    { title: "Assembly", hits: instructionHits(scene, query, view, scene.assembly) },
    { title: "Source", hits: sourceHits(scene, query) },
  ].filter(({ hits }) => hits.length > 0);
  for (const { hits } of groups) hits.sort((a, b) => a.fit - b.fit);
  groups.sort((a, b) => a.hits[0].fit - b.hits[0].fit);
  const others = query.node == null ? otherFunctionHits(scene, query) : [];
  const title = others.length < MOST_OTHER_FUNCTIONS ? "In other functions" : "In other functions, the first few";
  return others.length > 0 ? [...groups, { title, hits: others }] : groups;
}

/** @param {Scene} scene @param {Query} query @returns {Hit[]} */
function functionHits({ program, view }, query) {
  return program.menu.flatMap((func) => {
    const fit = query.fit(func.name, query.name);
    const place = program.sources[func.file ?? -1]?.name ?? "";
    return fit == null ? [] : [{ text: func.name, place, fit, view: () => ({ ...view, ...NOTHING, func }) }];
  });
}

/** The node that the query names, at this step or else at the nearest that has it. @param {Scene} scene @param {Query} query @returns {Hit[]} */
function definitionHits({ program, view, shown, snapshot }, { node }) {
  const here = snapshot.nodes.get(node)?.row;
  const row = here ?? (node == null ? undefined : findNode(program.recording(shown).rows, node));
  if (!row) return [];
  const isThere = program.stepsWith(shown, (other) => other.id === row.id);
  const last = isThere.lastIndexOf(true, view.step);
  const step = here ? view.step : last >= 0 ? last : isThere.indexOf(true);
  const func = program.carrier(view.func, step) === shown ? view.func : shown;
  const place = here ? placeOf(program, row) : `after ${program.steps[step]}`;
  return [{ text: row.text || row.label, place, fit: EXACT, view: () => ({ ...view, ...selecting(row), func, step }) }];
}

/** @param {Scene} scene @param {Query} query @param {View} view @param {Row[]} rows @returns {Hit[]} */
function rowHits({ program }, query, view, rows) {
  return rows.flatMap((row) => {
    const isDefinition = query.node != null && (row.id === query.node || row.result === query.node);
    const fit = row.id == null || isDefinition ? null : query.fit(row.text, query.operation);
    if (fit == null) return [];
    return [{ text: row.text, place: placeOf(program, row), fit, view: () => ({ ...view, ...selecting(row) }) }];
  });
}

/** @param {Scene} scene @param {Query} query @param {View} view @param {Line[]} assembly @returns {Hit[]} */
function instructionHits({ program }, query, view, assembly) {
  return assembly.flatMap((line, index) => {
    const fit = query.fit(line.text, query.operation);
    if (fit == null) return [];
    const chosen = () => ({ ...view, ...selectingInstruction(assembly, index) });
    return [{ text: line.text, place: placeOf(program, line), fit, view: chosen }];
  });
}

/** A line leads to the function that it belongs to, unless this one has its code. @param {Scene} scene @param {Query} query @returns {Hit[]} */
function sourceHits({ program, view, snapshot }, query) {
  return program.sources.flatMap(({ lines }, file) =>
    lines.flatMap((text, index) => {
      const fit = query.fit(text);
      if (fit == null) return [];
      /** @type {Place} */
      const at = [file, index + 1, 0];
      const chosen = () => {
        const owners = program.owners(at).filter((func) => func.steps);
        const isHere = owners.includes(view.func) || snapshot.live.some((row) => sameLine(row.at, at));
        return { ...view, ...NOTHING, at, func: isHere ? view.func : (owners[0] ?? view.func) };
      };
      return [{ text, place: program.describe(at), fit, view: chosen }];
    }),
  );
}

/** The best hit in the IR or assembly of each other function. @param {Scene} scene @param {Query} query @returns {Hit[]} */
function otherFunctionHits(scene, query) {
  const { program, view } = scene;
  const found = [];
  for (const func of program.menu) {
    if (found.length === MOST_OTHER_FUNCTIONS) break;
    if (func === scene.shown || !query.plain.test(program.json[func.rank])) continue;
    const there = { ...view, func };
    const assembly = func === scene.compiled ? [] : program.recording(func).assembly;
    const hits = [
      ...rowHits(scene, query, there, program.rowsAt(func, view.step)),
      ...instructionHits(scene, query, there, assembly),
    ];
    if (hits.length > 0) found.push({ ...hits.reduce((a, b) => (b.fit < a.fit ? b : a)), place: func.name });
  }
  return found.sort((a, b) => a.fit - b.fit);
}

/** @param {Program} program @param {Line} line */
const placeOf = (program, { at }) => (at ? program.describe(at) : "");

/** The search field, and the list of hits under it. */
class SearchBox {
  field = /** @type {HTMLInputElement} */ (byId("search"));
  list = byId("hits");
  /** The titles of the groups that list more than a few hits. @type {Set<string>} */
  opened = new Set();
  /** The option that Enter takes. It is kept after a choice, so that the next hit is two keys away. */
  active = 0;

  /** @param {() => Scene} scene @param {(view: View) => void} go */
  constructor(scene, go) {
    this.scene = scene;
    this.go = go;
    this.field.addEventListener("input", () => {
      [this.opened, this.active] = [new Set(), 0];
      this.#update();
    });
    this.field.addEventListener("focus", () => {
      this.field.select();
      this.#update();
    });
    this.field.addEventListener("blur", () => this.#setOpen(false));
    // A press on the list must not close it before the click arrives.
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
    onKeys(this.field, () => true, {
      ArrowDown: () => this.#activate(this.active + 1),
      ArrowUp: () => this.#activate(this.active - 1),
      Enter: () => this.#options()[this.active]?.click(),
      Escape: () => this.field.blur(),
    });
  }

  #options() {
    return /** @type {HTMLElement[]} */ ([...this.list.querySelectorAll("[role=option]")]);
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    this.list.hidden = !isOpen;
    this.field.ariaExpanded = String(isOpen);
  }

  /** @param {number} index */
  #activate(index) {
    const options = this.#options();
    this.active = clamp(index, 0, options.length - 1);
    options.forEach((option, rank) => (option.ariaSelected = String(rank === this.active)));
    options[this.active]?.scrollIntoView({ block: "nearest" });
  }

  #update() {
    const text = this.field.value.trim();
    this.#setOpen(text !== "");
    if (text === "") return this.list.replaceChildren();
    const query = new Query(text);
    const items = find(this.scene(), query).flatMap((group) => this.#items(group, query));
    this.list.replaceChildren(...(items.length > 0 ? items : [html("li", "empty", "Nothing matches.")]));
    this.#activate(this.active);
  }

  /** @param {Group} group @param {Query} query */
  #items({ title, hits }, query) {
    const isOpened = this.opened.has(title);
    const listed = hits.slice(0, isOpened ? MOST_HITS : FEW_HITS);
    const items = listed.map(({ text, place, view }) => {
      return option([html("code", "", ...excerpt(text, query.part)), html("span", "place", place)], () => {
        this.field.blur();
        this.go(view());
      });
    });
    const more = `${hits.length - listed.length} more`;
    if (listed.length < hits.length && isOpened) items.push(html("li", "place", `${more}: type more to narrow them`));
    else if (listed.length < hits.length) {
      items.push(
        option([html("span", "place", `${more}…`)], () => {
          this.opened.add(title);
          this.#update();
        }),
      );
    }
    return [html("li", "group", title), ...items];
  }
}

/** @param {Node[]} content @param {() => void} choose */
function option(content, choose) {
  const item = html("li", "", ...content);
  item.role = "option";
  item.addEventListener("click", choose);
  return item;
}

/** The part of `text` around its match, with that marked. @param {string} text @param {RegExp} pattern */
function excerpt(text, pattern) {
  const match = pattern.exec(text);
  if (!match) return [text.slice(0, 200)];
  const [before, end] = [text.slice(0, match.index).trimStart(), match.index + match[0].length];
  return [
    before.length > 40 ? `…${before.slice(-30)}` : before,
    html("mark", "", match[0]),
    text.slice(end, end + 200),
  ];
}
