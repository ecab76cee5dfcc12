//! Runs `filetests/**/*.ir`: text IR whose comments say what to do with it. `docs/writing-a-pass.md` lists the directives.
//!
//! `FILETEST=text` picks the files whose path holds that text. `UPDATE_EXPECT=1` rewrites their `; output:` lines.
#![allow(unsafe_code)] // The compiled functions are called.

use std::fs;
use std::path::Path;

use shoal::ir::text::{self, Names, Printer};
use shoal::ir::{FuncId, Linkage, Module, Op, TrapCause};
use shoal::{Compiler, Level, Pipeline};
use shoal_ir_eval::{Imports, Interpreter};

use crate::support::{files_under, repository};

const FUEL: u64 = 50_000_000;

type Verdict<T = ()> = Result<T, String>;

#[test]
fn every_file_passes() {
    let wanted = std::env::var("FILETEST").unwrap_or_default();
    let mut files = files_under(&repository("tests/filetests"), "ir");
    files.retain(|path| path.to_string_lossy().contains(&wanted));
    assert!(!files.is_empty(), "no filetest matches {wanted:?}");
    let failures: Vec<String> =
        files.iter().filter_map(|path| Some(format!("{}: {}", path.display(), check_file(path).err()?))).collect();
    assert!(failures.is_empty(), "{} of {} filetests fail\n\n{}", failures.len(), files.len(), failures.join("\n\n"));
}

#[test]
fn the_runner_notices_what_is_wrong() {
    let body = "; passes: peephole\nfn f(x: i64) -> i64 {\ny = iadd x, 0\nz = imul y, y\nreturn z\n}\n";
    assert!(check(&format!("{body}; run: f(3) == 9\n; check-not: iadd\n; check: imul x, x")).is_ok());
    for wrong in
        ["run: f(3) == 8", "run: f(3) traps index", "check: iadd", "check-not: imul", "count: 2 imul", "chekc: x"]
    {
        assert!(check(&format!("{body}; {wrong}")).is_err(), "{wrong}");
    }
}

fn check_file(path: &Path) -> Verdict {
    let source = fs::read_to_string(path).unwrap();
    let printed = check(&source)?;
    let Some((before, _)) = source.split_once("; output:") else { return Ok(()) };
    let lines = printed.lines().skip(2).map(|line| format!("; | {line}").trim_end().to_owned() + "\n");
    let blessed = format!("{before}; output:\n{}", lines.collect::<String>());
    if std::env::var_os("UPDATE_EXPECT").is_some() {
        fs::write(path, blessed).unwrap();
    } else if source != blessed {
        return Err(format!("the output has changed; if rightly, run `cargo xtask bless`\n{printed}"));
    }
    Ok(())
}

/// The `(name, argument)` of each comment that starts with one lower-case word and a colon.
fn directives(source: &str) -> impl Iterator<Item = (&str, &str)> {
    let comments = source.lines().filter_map(|line| line.trim().strip_prefix("; ")?.split_once(':'));
    comments
        .filter(|(name, _)| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'))
        .map(|(name, rest)| (name, rest.trim()))
}

/// Checks all of a filetest but its `; output:`, and returns the text that the passes left.
pub(crate) fn check(source: &str) -> Verdict<String> {
    let (mut module, names) = text::parse_named(source).map_err(|error| error.to_string())?;
    let named =
        |wanted: &'static str| directives(source).filter(move |&(name, _)| name == wanted).map(|(_, rest)| rest);
    let runs = named("run").map(|line| Run::parse(&module, line)).collect::<Verdict<Vec<Run>>>()?;
    runs.iter().for_each(|run| module.set_linkage(run.function, Linkage::Export));
    let passes = named("passes").flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty());
    let is_standard = named("passes").eq(["-O2"]);
    let pipeline = if is_standard { Ok(Pipeline::default()) } else { Pipeline::of(passes) };
    let pipeline = pipeline.map_err(|error| error.to_string())?;

    let mut meaning = interpret(&module, &runs).map_err(|error| format!("before any pass, {error}"));
    let mut compiler = Compiler::new(pipeline).verify(true).keep_ids(true).observe(|after| {
        let blame = |error| format!("after `{}`, {error}\n{}", after.pass, print(after.module, &names));
        meaning = meaning.clone().and_then(|()| interpret(after.module, &runs).map_err(blame));
    });
    let outcome = if is_standard { compiler.optimize(&mut module) } else { compiler.run(&mut module) };
    outcome.map_err(|error| error.to_string())?;
    drop(compiler);
    meaning?;

    let printed = print(&module, &names);
    check_shape(source, &printed)
        .and_then(|()| run_natively(module, &runs))
        .map_err(|error| format!("{error}\n{printed}"))?;
    let plain =
        text::print(&text::parse(&printed).map_err(|error| format!("the output does not parse: {error}\n{printed}"))?);
    if text::parse(&plain).map(|again| text::print(&again)).as_ref() != Ok(&plain) {
        return Err(format!("the output changes when it is parsed and printed\n{plain}"));
    }
    Ok(printed)
}

fn print(module: &Module, names: &Names) -> String {
    Printer::new(module).with_names(names).module(module)
}

/// A directive speaks of the function in or after which it stands. Above the first, it speaks of the whole module.
fn check_shape(source: &str, printed: &str) -> Verdict {
    let header = |line: &str| {
        Some(line.trim_start().trim_start_matches("export ").strip_prefix("fn ")?.split_once('(')?.0.to_owned())
    };
    let mut scope: Vec<&str> = printed.lines().collect();
    let (mut next, mut forbidden) = (0, Vec::new());
    let forbid = |lines: &[&str], forbidden: &mut Vec<&str>| match forbidden
        .drain(..)
        .find(|pattern| lines.iter().any(|line| matches(line, pattern)))
    {
        Some(pattern) => Err(format!("`check-not: {pattern}` matches")),
        None => Ok(()),
    };
    for line in source.lines() {
        if let Some(name) = header(line) {
            forbid(&scope[next..], &mut forbidden)?;
            let from_header = printed.lines().skip_while(|line| header(line).as_ref() != Some(&name));
            (scope, next) = (from_header.take_while(|&line| line != "}").collect(), 0);
        }
        match directives(line).next() {
            Some(("check", pattern)) => {
                let found = scope[next..].iter().position(|line| matches(line, pattern));
                let found = next + found.ok_or_else(|| format!("`check: {pattern}` does not match"))?;
                forbid(&scope[next..found], &mut forbidden)?;
                next = found + 1;
            }
            Some(("check-not", pattern)) => forbidden.push(pattern),
            Some(("count", rest)) => {
                let (count, pattern) = rest.split_once(' ').ok_or("expected `count: N TEXT`")?;
                let found = scope.iter().filter(|line| matches(line, pattern)).count();
                if count != found.to_string() {
                    return Err(format!("`count: {rest}` matches {found} lines"));
                }
            }
            Some(("passes" | "run" | "output", _)) | None => {}
            Some((other, _)) => return Err(format!("`{other}:` is no directive")),
        }
    }
    forbid(&scope[next..], &mut forbidden)
}

/// Whether `line` holds `pattern`, in which `...` stands for any text. The pattern's ends cannot fall inside a word.
fn matches(line: &str, pattern: &str) -> bool {
    let is_word =
        |character: Option<char>| character.is_some_and(|character| character.is_alphanumeric() || character == '_');
    let splits_word = |at: usize| is_word(line[..at].chars().next_back()) && is_word(line[at..].chars().next());
    let find = |from: usize, piece: &str| {
        let mut places = line[from..].match_indices(piece).map(|(at, _)| (from + at, from + at + piece.len()));
        places.find(|&(start, end)| !splits_word(start) && !splits_word(end)).map(|(_, end)| end)
    };
    pattern.split("...").map(str::trim).try_fold(0, find).is_some()
}

/// `f(1, 2.5) == 3`, `f(0) traps index`, or `f()`.
struct Run<'a> {
    line: &'a str,
    function: FuncId,
    arguments: Vec<i64>,
    expected: Result<Option<i64>, TrapCause>,
}

impl<'a> Run<'a> {
    fn parse(module: &Module, line: &'a str) -> Verdict<Self> {
        let parse = || {
            let (name, (arguments, rest)) =
                line.split_once('(').and_then(|(name, rest)| Some((name, rest.split_once(')')?)))?;
            let function = module.find_function(name)?;
            let signature = module.function(function).signature();
            let constant = |ty, literal: &str| {
                let module = text::parse(&format!("fn f() -> {ty} {{\nreturn {literal}\n}}")).ok()?;
                let (_, graph) = module.graphs().next()?;
                graph.nodes().find_map(|node| if let Op::Const(bits) = graph.op(node) { Some(bits) } else { None })
            };
            let mut literals = arguments.split(',');
            let arguments =
                signature.params().iter().map(|&ty| constant(ty, literals.next()?)).collect::<Option<_>>()?;
            let expected = match rest.trim().split_once(' ') {
                Some(("==", literal)) => Ok(Some(constant(signature.result()?, literal)?)),
                Some(("traps", name)) => Err(*TrapCause::ALL.iter().find(|cause| cause.name() == name)?),
                _ => Ok(rest.is_empty().then_some(None)?),
            };
            Some(Self { line, function, arguments, expected })
        };
        parse().ok_or_else(|| format!("cannot read `run: {line}`"))
    }

    fn judge(&self, module: &Module, found: Result<Option<i64>, TrapCause>) -> Verdict {
        let float = module.function(self.function).signature().result().filter(|ty| ty.is_float());
        let is_nan = |value| matches!((float, value), (Some(ty), Ok(Some(bits))) if shoal::ir::fold::to_float(ty, bits).is_nan());
        let agrees = found == self.expected || is_nan(found) && is_nan(self.expected);
        if agrees { Ok(()) } else { Err(format!("`run: {}` gives {found:?}", self.line)) }
    }
}

/// The runs share one interpreter, so data keeps its contents from one to the next.
fn interpret(module: &Module, runs: &[Run<'_>]) -> Verdict {
    if runs.is_empty() {
        return Ok(());
    }
    // SAFETY: filetests call C rightly.
    let mut interpreter =
        Interpreter::new(module, unsafe { Imports::new().c_library() }).map_err(|error| error.to_string())?;
    interpreter.set_fuel(FUEL);
    runs.iter().try_for_each(|run| match interpreter.call(run.function, &run.arguments) {
        Ok(result) => run.judge(module, Ok(result)),
        Err(shoal_ir_eval::Error::Trap { cause, .. }) => run.judge(module, Err(cause)),
        Err(error) => Err(format!("`run: {}` fails: {error}", run.line)),
    })
}

fn run_natively(mut module: Module, runs: &[Run<'_>]) -> Verdict {
    if runs.is_empty() {
        return Ok(());
    }
    let program =
        Compiler::new(Pipeline::new(Level::O0)).verify(true).compile(&mut module).map_err(|error| error.to_string())?;
    // SAFETY: the interpreter has made the same calls without a fault.
    let loaded = unsafe { program.load(&Default::default()) }.map_err(|error| error.to_string())?;
    drop(program);
    // SAFETY: as above.
    let call = |run: &Run<'_>| unsafe { loaded.call(run.function, &run.arguments) }.map_err(|trap| trap.cause());
    runs.iter().try_for_each(|run| run.judge(&module, call(run))).map_err(|error| format!("as machine code, {error}"))
}
