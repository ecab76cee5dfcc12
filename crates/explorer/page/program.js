// The program as a whole: its files, its functions, and which were inlined where.

/**
 * `lines` are those of the function's own code. `steps` has its version at each step, or null where it is not in the
 * module; a function that the page leaves out has no steps.
 * @typedef {{rank: number, name: string, origin: "user" | "library" | "generated", file: number | null,
 *   lines: [file: number, line: number][], steps: (number | null)[] | null}} Func
 */
/** @typedef {{step: number, caller: Func, callee: Func, at: Place | null}} Inlining */
/** @typedef {{path: string, name: string, lines: string[]}} Source */

class Program {
  /** @param {string[]} data */
  constructor([overview, ...json]) {
    /** @type {{title: string, steps: string[], sources: {path: string, text: string}[], functions: Func[], inlinings: any[]}} */
    const { title, steps, sources, functions, inlinings } = JSON.parse(overview);
    this.title = title;
    this.steps = steps;
    this.lastStep = steps.length - 1;
    const names = shortNames(sources.map(({ path }) => path));
    /** @type {Source[]} */
    this.sources = sources.map(({ path, text }, file) => {
      return { path, name: names[file], lines: text === "" ? [] : text.trimEnd().split(/\r\n?|\n/) };
    });
    /** @type {Func[]} */
    this.functions = functions.map((func, rank) => ({ ...func, rank }));
    /** Those that can be chosen, the main one first. */
    this.menu = this.functions.filter((func) => func.steps);
    /** @type {Inlining[]} */
    const all = inlinings.map((each) => {
      return { ...each, caller: this.functions[each.caller], callee: this.functions[each.callee] };
    });
    this.byCaller = Map.groupBy(all, ({ caller }) => caller);
    this.byCallee = Map.groupBy(all, ({ callee }) => callee);
    /** Each function's recording, unparsed. */
    this.json = json;
    this.recording = cached((/** @type {Func} */ func) => parseRecording(json[func.rank]));
    /** The keys of the lines whose calls a function has inlined in the end. */
    this.inlinedLines = cached((/** @type {Func} */ func) => lineKeys(this.inlinedInto(func, this.lastStep)));
    /** The keys of the lines that give a function a node at any step. */
    this.usedLines = cached((/** @type {Func} */ func) => {
      return lineKeys(this.recording(func).rows);
    });
  }

  /** @param {Func} func @param {number} step @returns {Row[]} */
  rowsAt(func, step) {
    const version = versionAt(func, step);
    if (version == null) return [];
    const { rows, versions } = this.recording(func);
    return versions[version].flatMap(([first, count]) => rows.slice(first, first + count));
  }

  /** For each step, whether `func` then has a row that passes `test`. @param {Func} func @param {(row: Row) => boolean} test */
  stepsWith(func, test) {
    const { rows, versions } = this.recording(func);
    const numbers = [...rows.keys()].filter((number) => test(rows[number]));
    const hasOne = versions.map((runs) => {
      return runs.some(([first, count]) => numbers.some((number) => first <= number && number < first + count));
    });
    return this.steps.map((_, step) => hasOne[versionAt(func, step) ?? -1] ?? false);
  }

  /** @param {Func} func @param {number} step */
  notesAt(func, step) {
    return this.recording(func).notes.filter((note) => note.step === step);
  }

  /** The functions that have taken in the body of `func` by `step`. @param {Func} func @param {number} step */
  hosts(func, step) {
    const inlinings = (this.byCallee.get(func) ?? []).filter((each) => each.step <= step && each.caller !== func);
    return [...new Set(inlinings.map(({ caller }) => caller))].sort((a, b) => a.rank - b.rank);
  }

  /**
   * The function that holds the code of `func` at `step`: itself while it lasts, then one that it was inlined into.
   * @param {Func} func @param {number} step @returns {Func}
   */
  carrier(func, step) {
    const [pending, seen] = [[func], new Set([func])];
    for (let next = pending.pop(); next; next = pending.pop()) {
      if (versionAt(next, step) != null) return next;
      const hosts = this.hosts(next, step).filter((host) => !seen.has(host));
      hosts.forEach((host) => seen.add(host));
      pending.push(...hosts.reverse());
    }
    return func;
  }

  /** Whether `step` has nothing to show of `func`. @param {Func} func @param {number} step */
  isIdle(func, step) {
    if (step === 0) return false;
    const now = this.carrier(func, step);
    const isSame = now === this.carrier(func, step - 1) && versionAt(now, step) === versionAt(now, step - 1);
    return isSame && this.notesAt(now, step).length === 0;
  }

  /**
   * Each call whose body `func` holds at `step`, also those that were inlined before their caller was.
   * @param {Func} func @param {number} step @returns {Inlining[]}
   */
  inlinedInto(func, step) {
    /** @param {Func} caller @param {number} latest */
    const madeBy = (caller, latest) => (this.byCaller.get(caller) ?? []).filter((each) => each.step <= latest);
    const found = new Set(madeBy(func, step));
    for (const outer of found) madeBy(outer.callee, outer.step).forEach((inner) => found.add(inner));
    return [...found];
  }

  /** The functions whose own code has a node from the line of `place`. @param {Place} place */
  owners([file, line]) {
    return this.functions.filter(({ origin, lines }) => {
      return origin !== "generated" && lines.some((own) => own[0] === file && own[1] === line);
    });
  }

  /** As `io.smp:12`. @param {Place} place */
  describe([file, line]) {
    return `${this.sources[file]?.name ?? "?"}:${line}`;
  }
}

/** @param {Func} func @param {number} step */
const versionAt = (func, step) => func.steps?.[step] ?? null;

/** @param {{at: Place | null}[]} items */
const lineKeys = (items) => new Set(items.flatMap(({ at }) => (at ? [lineKey(at)] : [])));

/** The end of each path, as much of it as tells it from the others. @param {string[]} paths */
function shortNames(paths) {
  return paths.map((path) => {
    const parts = path.split("/");
    const endings = parts.map((_, count) => parts.slice(-count - 1).join("/"));
    return endings.find((end) => !paths.some((other) => other !== path && `/${other}`.endsWith(`/${end}`))) ?? path;
  });
}
