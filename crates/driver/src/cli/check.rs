//! `shoal check`.

use std::collections::BTreeMap;
use std::path::Path;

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
        let mut unproved = None;
        let compiler = session.observed_compiler(|after| {
            if after.pass == "cond-elim" {
                unproved.get_or_insert_with(|| checks_of(after.module));
            }
        });
        let module = session.transform(&lower, compiler, |compiler, module| compiler.run(module))?;
        output::print(remarks(&module, &input, &unproved.unwrap_or_default()).as_bytes())?;
    }
    session.finish();
    Ok(())
}

/// A check by its position, or by its function if it has none.
type Place = (Position, TrapCause, Option<FuncId>);

/// For each check, the number of loops around each copy of it that is not cold.
type Checks = BTreeMap<Place, Vec<u32>>;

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

/// A line for each check that is left in the user's own files, however many copies of it there are. `unproved` has the
/// checks as they were before any loop was copied.
fn remarks(module: &Module, input: &Input, unproved: &Checks) -> String {
    let is_users = |path: &String| {
        matches!(input.program, Program::Ir(..)) || input.files.iter().any(|file| file == Path::new(path))
    };
    let is_users: Vec<bool> = module.files().iter().map(is_users).collect();
    let line = |(key @ (position, cause, func), depths): (Place, Vec<u32>)| {
        let place =
            func.map(|func| format!("in `{}`", module.function(func).name())).or_else(|| module.describe(position));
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
        format!("{}: remark: {doubt}, {fate}\n", place.unwrap_or_default())
    };
    let is_shown = |((position, ..), _): &(Place, _)| position.file().is_none_or(|file| is_users[file.index()]);
    checks_of(module).into_iter().filter(is_shown).map(line).collect()
}
