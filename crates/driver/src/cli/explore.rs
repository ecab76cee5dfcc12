//! `shoal explore`.

use std::cell::RefCell;
use std::iter;

use shoal::Snapshot;
use shoal::codegen::LineKind;
use shoal::ir::hash::HashMap;
use shoal::ir::{FileId, FuncId, Module, Position, text};
use shoal_explorer::Explorer;
use shoal_heptagon::{NodeReport, Stream};
use shoal_lower::Entry;

use crate::args::Explore;
use crate::entry::{self, defined};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program};
use crate::session::Session;
use crate::{output, wasm};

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
    mark_wrappers(&mut explorer, &module, &input.program);
    if let Some(main) = main_function(&module, &input.program) {
        explorer.set_main(main);
    }
    note_merges(&mut explorer, &module, &input, session.node_reports());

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

/// Heptagon's functions for C and for resets have their node's position, but are not what the user wrote.
fn mark_wrappers(explorer: &mut Explorer, module: &Module, program: &Program) {
    if let Program::Heptagon(_) = program {
        let wrappers = module.graphs().filter(|&(id, _)| !is_step(module, id));
        wrappers.for_each(|(id, _)| explorer.mark_generated(id));
    }
}

/// The user's main code, not the wrapper that calls it.
fn main_function(module: &Module, program: &Program) -> Option<FuncId> {
    let first_defined = |names: &[&str]| names.iter().find_map(|name| defined(module, name));
    match program {
        Program::Simple(_) => first_defined(&["script.main", "script"]),
        Program::Ir(..) => first_defined(&["script.main", "script", "main"]),
        Program::Wasm(_) => first_defined(&["__main_argc_argv", "__original_main", "main.main", wasm::START]),
        Program::Heptagon(_) => {
            // A node calls only those before it.
            let last = module.graphs().map(|(id, _)| id).filter(|&id| is_step(module, id)).last();
            defined(module, &format!("main{STEP}")).or(last)
        }
    }
}

fn is_step(module: &Module, function: FuncId) -> bool {
    module.function(function).name().ends_with(STEP)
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

/// Heptagon's equations merge before there is a graph, so that is told at the first step. The node that the page opens
/// on tells its own merges first, and then those of the others.
fn note_merges(explorer: &mut Explorer, module: &Module, input: &Input, reports: &[NodeReport]) {
    let steps: HashMap<&str, FuncId> = module.graphs().map(|(id, _)| (module.function(id).name(), id)).collect();
    let main = main_function(module, &input.program);
    let mut of_others = Vec::new();
    for report in reports {
        let Some(&step) = steps.get(&*report.step_function()) else { continue };
        let notes = notes_of(report, module, input);
        notes.iter().for_each(|(position, text)| explorer.add_note(step, None, *position, text));
        if Some(step) != main && !report.merges().is_empty() {
            of_others.extend(notes);
        }
    }
    if let Some(main) = main {
        of_others.into_iter().for_each(|(position, text)| explorer.add_note(main, None, position, text));
    }
}

/// The lines of a report: its counts, then each merge at the first stream that it removed, then what was unused.
fn notes_of(report: &NodeReport, module: &Module, input: &Input) -> Vec<(Position, String)> {
    let line_of = |stream: &Stream| {
        let path = input.sources[stream.span().file()].path().to_string_lossy();
        let file = module.files().iter().position(|file| *file == path);
        file.map_or(Position::NONE, |file| Position::new(FileId::new(file), stream.line(), 0))
    };
    let merges = report.merges().iter().map(|merge| line_of(&merge.members()[1]));
    let positions = iter::once(Position::NONE).chain(merges).chain(iter::repeat(Position::NONE));
    positions.zip(report.to_string().lines().map(|line| line.trim().to_owned())).collect()
}
