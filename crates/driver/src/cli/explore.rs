//! `shoal explore`.

use std::cell::RefCell;

use shoal::Snapshot;
use shoal::codegen::LineKind;
use shoal::ir::{Module, Position, text};
use shoal_explorer::Explorer;
use shoal_heptagon::NodeReport;
use shoal_lower::Entry;

use crate::args::Explore;
use crate::entry::{self, defined};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program};
use crate::output;
use crate::session::Session;

/// What follows a Heptagon node's name in that of the function that holds its equations.
const STEP: &str = ".step";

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
    if let Some(missing) = args.functions.iter().find(|name| defined(&module, name).is_none()) {
        let names = module.graphs().map(|(id, _)| module.function(id).name());
        let advice = shoal_source::closest_name(missing, names).map(|close| format!("; did you mean `{close}`?"));
        return Err(Failure::Usage(format!("there is no function `{missing}`{}", advice.unwrap_or_default())));
    }

    let title = args.file.file_name().unwrap_or_default().to_string_lossy();
    let threads = args.options.threads.map_or(0, usize::from);
    let mut explorer = Explorer::new(title).with_functions(args.functions.clone()).with_threads(threads);
    add_sources(&mut explorer, &module, &input);
    explorer.record(if is_ir { "parse" } else { "lower" }, &module);
    point_out_main(&mut explorer, &module, &input.program);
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

fn add_sources(explorer: &mut Explorer, module: &Module, input: &Input) {
    for path in module.files() {
        let text = input.text_of(path).unwrap_or_default();
        if input.files.iter().any(|file| file.to_string_lossy() == *path) {
            explorer.add_source(path, text);
        } else {
            explorer.add_library_source(path, text);
        }
    }
}

/// Tells what the user wrote from the wrappers that a front end puts around it.
fn point_out_main(explorer: &mut Explorer, module: &Module, program: &Program) {
    let first_defined = |names: &[&str]| names.iter().find_map(|name| defined(module, name));
    let main = match program {
        Program::Simple(_) => first_defined(&["script.main", "script"]),
        Program::Ir(..) => first_defined(&["script.main", "script", "main"]),
        Program::Heptagon(_) => {
            let functions = module.graphs().map(|(id, _)| id);
            let (nodes, wrappers): (Vec<_>, Vec<_>) =
                functions.partition(|&id| module.function(id).name().ends_with(STEP));
            wrappers.into_iter().for_each(|wrapper| explorer.mark_generated(wrapper));
            // A node calls only those before it.
            defined(module, &format!("main{STEP}")).or(nodes.last().copied())
        }
    };
    if let Some(main) = main {
        explorer.set_main(main);
    }
}

fn record(explorer: &mut Explorer, snapshot: Snapshot<'_>) {
    explorer.record(snapshot.pass, snapshot.module);
    for (function, report) in snapshot.reports {
        for remark in report.remarks() {
            let Some(function) = function.or(remark.function) else { continue };
            explorer.add_note(function, Some(remark.node), remark.position, &remark.text);
            if let Some(callee) = remark.inlined {
                explorer.add_inlining(function, callee, remark.position);
            }
        }
    }
}

/// Heptagon's equations merge before there is a graph, so that is told at the first step.
fn note_merges(explorer: &mut Explorer, module: &Module, reports: &[NodeReport]) {
    for report in reports {
        let Some(step) = module.find_function(&report.step_function()) else { continue };
        for line in report.to_string().lines() {
            explorer.add_note(step, None, Position::NONE, line.trim());
        }
    }
}
