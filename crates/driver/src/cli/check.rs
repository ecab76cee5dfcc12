//! `shoal check`.

use std::collections::BTreeSet;
use std::path::Path;

use shoal::ir::{Module, TrapCause};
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
        let module = session.transform(&lower, session.compiler(), |compiler, module| compiler.run(module))?;
        output::print(remarks(&module, &input).as_bytes())?;
    }
    session.finish();
    Ok(())
}

/// A line for each check that is left in the user's own files, however many copies of it there are.
fn remarks(module: &Module, input: &Input) -> String {
    let is_users = |path: &String| {
        matches!(input.program, Program::Ir(..)) || input.files.iter().any(|file| file == Path::new(path))
    };
    let is_users: Vec<bool> = module.files().iter().map(is_users).collect();
    let mut checks = BTreeSet::new();
    for (func, graph) in module.graphs() {
        let shown = remaining_checks(graph)
            .into_iter()
            .filter(|check| check.position.file().is_none_or(|file| is_users[file.index()]));
        checks.extend(shown.map(|check| (check, Some(func).filter(|_| !check.position.is_known()))));
    }
    let line = |(check, func): (shoal_opt_cond_elim::Check, Option<_>)| {
        let place = func
            .map(|func| format!("in `{}`", module.function(func).name()))
            .or_else(|| module.describe(check.position));
        let what = match check.cause {
            TrapCause::Index => "this index may be out of range, so its range check stays",
            TrapCause::Length => "this length may be negative or too large, so its check stays",
            _ => "this divisor may be zero, so its check stays",
        };
        format!("{}: remark: {what}\n", place.unwrap_or_default())
    };
    checks.into_iter().map(line).collect()
}
