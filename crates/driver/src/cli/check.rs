//! `shoal check`.

use std::collections::BTreeMap;
use std::path::Path;

use shoal::Snapshot;
use shoal::ir::{FuncId, Module, Position, TrapCause};
use shoal_lower::Entry;
use shoal_opt_cond_elim::remaining_checks;

use crate::args::Check;
use crate::failure::Outcome;
use crate::input::{Input, Program};
use crate::output;
use crate::session::Session;

pub(crate) fn check(args: &Check) -> Outcome {
    let mut session = Session::new(&args.options)?;
    let input = session.check(&args.file)?;
    if args.remarks {
        let lower = || input.lower(Entry::Object);
        let (mut unproved, mut loops) = (None, Loops::new());
        let compiler = session.observed_compiler(|after| {
            if after.pass == "cond-elim" {
                unproved.get_or_insert_with(|| checks_of(after.module));
            } else if after.pass == "vectorize" {
                note_loops(&after, &mut loops);
            }
        });
        let module = session.transform(&lower, compiler, |compiler, module| compiler.run(module))?;
        output::print(remarks(&module, &input, &unproved.unwrap_or_default(), loops).as_bytes())?;
    }
    session.finish();
    Ok(())
}

/// A check by its position, or by its function if it has none.
type Place = (Position, TrapCause, Option<FuncId>);

/// For each check, the number of loops around each copy of it that is not cold.
type Checks = BTreeMap<Place, Vec<u32>>;

/// What was said of each loop, by its position, or by its function if it has none.
type Loops = BTreeMap<(Position, Option<FuncId>), String>;

/// Of several copies of a loop, one that is vectorized speaks for all.
fn note_loops(after: &Snapshot<'_>, loops: &mut Loops) {
    for (function, report) in after.reports {
        for remark in report.remarks() {
            let place = (remark.position.within(None), function.filter(|_| !remark.position.is_known()));
            if !loops.contains_key(&place) || !remark.text.contains("not vectorized") {
                loops.insert(place, remark.text.clone());
            }
        }
    }
}

fn checks_of(module: &Module) -> Checks {
    let mut checks = Checks::new();
    for (func, graph) in module.graphs() {
        for check in remaining_checks(graph) {
            let place = (check.position, check.cause, Some(func).filter(|_| !check.position.is_known()));
            checks.entry(place).or_default().extend(check.loops);
        }
    }
    checks
}

/// A line for each loop and each check that is left in the user's own files, however many copies of it there are.
/// `unproved` has the checks as they were before any loop was copied.
fn remarks(module: &Module, input: &Input, unproved: &Checks, loops: Loops) -> String {
    let is_users = |path: &String| {
        matches!(input.program, Program::Ir(..)) || input.files.iter().any(|file| file == Path::new(path))
    };
    let is_users: Vec<bool> = module.files().iter().map(is_users).collect();
    let describe_check = |(key @ (position, cause, func), depths): (Place, Vec<u32>)| {
        let (doubt, check) = match cause {
            TrapCause::Index => ("this index may be out of range", "range check"),
            TrapCause::Length => ("this length may be negative or too large", "check"),
            _ => ("this divisor may be zero", "check"),
        };
        // A loop that is unrolled whole leaves more copies.
        let is_hoisted = |before: &Vec<u32>| depths.len() <= before.len() && depths.iter().max() < before.iter().max();
        let fate = match unproved.get(&key).is_some_and(is_hoisted) {
            true => format!("but its {check} is hoisted out of the loop"),
            false => format!("so its {check} stays"),
        };
        ((position, func), format!("{doubt}, {fate}"))
    };
    let mut all: Vec<_> = loops.into_iter().chain(checks_of(module).into_iter().map(describe_check)).collect();
    all.retain(|((position, _), _)| position.file().is_none_or(|file| is_users[file.index()]));
    all.sort_by_key(|&(place, _)| place);
    let line = |((position, func), text): ((Position, Option<FuncId>), String)| {
        let place =
            func.map(|func| format!("in `{}`", module.function(func).name())).or_else(|| module.describe(position));
        format!("{}: remark: {text}\n", place.unwrap_or_default())
    };
    all.into_iter().map(line).collect()
}
