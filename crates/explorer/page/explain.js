// Says in words why the panes show what they do, where that is not plain.

/** @typedef {(Node | string)[]} Sentence */

const MOST_NAMES = 4;

/** What became of the chosen function, if it is not in the module. @param {Scene} scene @returns {Sentence} */
function explainFunction(scene) {
  const { program, view, shown } = scene;
  if (versionAt(view.func, view.step) != null) return [];
  const name = html("code", "", view.func.name);
  const exists = program.steps.map((_, step) => versionAt(view.func, step) != null);
  const last = exists.lastIndexOf(true, view.step);
  if (last < 0) return [name, " is added by ", stepLink(scene, exists.indexOf(true)), "."];
  const hosts = program.hosts(view.func, view.step);
  if (hosts.length === 0) return [name, " was dropped by ", stepLink(scene, last + 1), "."];
  const gone = [name, " is gone after ", stepLink(scene, last + 1), ". "];
  if (hosts.length === 1 && hosts[0] === shown)
    return [...gone, "This is ", ...functionLinks(scene, hosts), ", where it was inlined."];
  const instead = shown === view.func ? [] : [" This is ", ...functionLinks(scene, [shown]), "."];
  return [...gone, "It was inlined into ", ...functionLinks(scene, hosts), ".", ...instead];
}

/** Why the selection lights what it does, or nothing. @param {Scene} scene @returns {Sentence} */
function explainSelection(scene) {
  const { view, row, entry, at } = scene;
  if (row && !entry) return [html("code", "", row.label), ...explainAbsence(scene, (other) => other.id === row.id)];
  if (scene.inlined.calls.length > 0) return explainInlining(scene);
  if (row) return [];
  if (at) return explainLine(scene, at);
  if (view.instruction != null) return ["This line of assembly comes from no line of source."];
  return view.func.origin === "generated" ? [html("code", "", view.func.name), " is made by the compiler."] : [];
}

/** @param {Scene} scene @returns {Sentence} */
function explainInlining(scene) {
  const { calls, lines } = scene.inlined;
  const callees = [...new Set(calls.map(({ callee }) => callee))];
  const names = functionLinks(scene, callees, NOTHING);
  const inlined = ["The call of ", ...names, " here was inlined by ", stepLink(scene, calls[0].step), "."];
  if (lines.size === 0) return inlined;
  const isLeft = scene.snapshot.live.some((row) => isWithin(row, lines));
  return [...inlined, isLeft ? " All code that came from it is lit." : " None of its code is left."];
}

/** @param {Scene} scene @param {Place} at @returns {Sentence} */
function explainLine(scene, at) {
  const { program, shown, snapshot } = scene;
  /** @param {Row} row */
  const isOnLine = (row) => sameLine(row.at, at);
  if (snapshot.live.some((row) => scene.relation(row))) return [];
  const line = `Line ${at[1]}`;
  if (snapshot.live.some(isOnLine)) return [`${line} has nodes at this step, but none from this column.`];
  if (program.usedLines(shown).has(lineKey(at)))
    return [`The code of line ${at[1]}`, ...explainAbsence(scene, isOnLine)];
  const owners = program.owners(at);
  if (owners.length === 0) return [`${line} gives no node of its own.`];
  if (owners.includes(scene.view.func)) return [`None of the code of line ${at[1]} is left.`];
  return [`${line} belongs to `, ...functionLinks(scene, owners), "."];
}

/**
 * Which step removed the rows that pass `test`, or will add them. Some step has one, and this step has none.
 * @param {Scene} scene @param {(row: Row) => boolean} test @returns {Sentence}
 */
function explainAbsence(scene, test) {
  const isThere = scene.program.stepsWith(scene.shown, test);
  const last = isThere.lastIndexOf(true, scene.view.step);
  const [verb, step] = last >= 0 ? [" was removed by ", last + 1] : [" is added by ", isThere.indexOf(true)];
  return [verb, stepLink(scene, step), "."];
}

/** @param {Scene} scene @param {number} step */
function stepLink({ program, view }, step) {
  return link(addressOf(atStep(program, view, step)), program.steps[step]);
}

/**
 * @param {Scene} scene @param {Func[]} functions @param {Selected} selected What the links select; by default, the place.
 * @returns {Sentence}
 */
function functionLinks(scene, functions, selected = { ...NOTHING, at: scene.at }) {
  const names = functions.slice(0, MOST_NAMES).flatMap((func) => {
    const name = html("code", "", func.name);
    if (!func.steps) return [", ", name, " (not in this page)"];
    return [", ", link(addressOf({ ...scene.view, ...selected, func }), name)];
  });
  return [...names.slice(1), functions.length > MOST_NAMES ? ` and ${functions.length - MOST_NAMES} more` : ""];
}
