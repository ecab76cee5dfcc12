//! `shoal explore`.

use std::cell::RefCell;

use shoal::Snapshot;
use shoal::codegen::LineKind;
use shoal::ir::{Module, Position, text};
use shoal_explorer::Explorer;
use shoal_heptagon::NodeReport;
use shoal_lower::Entry;

use crate::args::Explore;
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program};
use crate::session::Session;
use crate::{entry, output};

pub(crate) fn explore(args: &Explore) -> Outcome {
    let mut session = Session::new(&args.options)?;
    let input = session.read(&args.file)?;
    let is_ir = matches!(input.program, Program::Ir(..));
    let lower = || {
        let mut module = if is_ir { parse_as_source(&input)? } else { input.lower(Entry::Object)? };
        entry::hide_print(&mut module);
        Ok(module)
    };
    let mut module = session.time("lower", lower)?;
    let is_defined = |name: &&String| module.find_function(name).is_some_and(|id| module.graph(id).is_some());
    if let Some(missing) = args.functions.iter().find(|name| !is_defined(name)) {
        let names = module.graphs().map(|(id, _)| module.function(id).name());
        let advice = shoal_source::closest_name(missing, names).map(|close| format!("; did you mean `{close}`?"));
        return Err(Failure::Usage(format!("there is no function `{missing}`{}", advice.unwrap_or_default())));
    }

    let title = args.file.file_name().unwrap_or_default().to_string_lossy();
    let mut explorer = Explorer::new(title).with_functions(args.functions.clone());
    for path in module.files() {
        explorer.add_source(path, input.text_of(path).unwrap_or_default());
    }
    explorer.record(if is_ir { "parse" } else { "lower" }, &module);
    note_merges(&mut explorer, &module, session.node_reports());

    let explorer = RefCell::new(explorer);
    let compiler = session.observed_compiler(|snapshot| record(&mut explorer.borrow_mut(), snapshot));
    let listing = session.compile_with(compiler.keep_ids(true).positions(true), &mut module, &lower)?.listing();
    let mut explorer = explorer.into_inner();
    for line in listing {
        let indent = if line.kind() == LineKind::Instruction { "  " } else { "" };
        explorer.add_assembly(line.function(), line.node(), line.position(), format!("{indent}{}", line.text()));
    }
    let page = session.time("draw", || explorer.page());
    output::write(&args.output, page.as_bytes(), &input.files)?;
    session.finish();
    Ok(())
}

/// The source to show beside IR is its own text, not the files that it may have been made from.
fn parse_as_source(input: &Input) -> Outcome<Module> {
    let path = input.path().to_string_lossy();
    text::parse_as_source(input.text_of(&path).unwrap_or_default(), &path).map_err(Failure::error)
}

fn record(explorer: &mut Explorer, snapshot: Snapshot<'_>) {
    explorer.record(snapshot.pass, snapshot.module);
    for (function, report) in snapshot.reports {
        for remark in report.remarks() {
            if let Some(function) = function.or(remark.function) {
                explorer.add_note(function, Some(remark.node), remark.position, &remark.text);
            }
        }
    }
}

/// Heptagon's equations merge before there is a graph, so that is told at the first step.
fn note_merges(explorer: &mut Explorer, module: &Module, reports: &[NodeReport]) {
    let steps = module.functions().filter(|(_, function)| function.name().ends_with(".step"));
    for ((step, _), report) in steps.zip(reports) {
        for line in report.to_string().lines() {
            explorer.add_note(step, None, Position::NONE, line.trim());
        }
    }
}
