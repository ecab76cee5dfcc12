//! What programs mean: each is lowered, verified, and run on the reference interpreter.

mod interface;
mod language;

use shoal_ir_eval::{Error, Imports, Interpreter};
use shoal_ir_graph::{Module, Type};
use shoal_lower::{Checked, Entry};
use shoal_source::{Sources, Style};

#[track_caller]
fn check(text: &str) -> (Checked, Sources) {
    let mut sources = Sources::new();
    let root = sources.add("test.smp", text).unwrap();
    let checked = shoal_lower::check(&mut sources, root, &[]);
    let shown: String = checked.diagnostics().iter().map(|found| found.render(&sources, Style::Plain)).collect();
    assert!(checked.program().is_some(), "{shown}");
    (checked, sources)
}

#[track_caller]
fn lower(text: &str, entry: Entry) -> Module {
    let (checked, sources) = check(text);
    let module =
        shoal_lower::lower(checked.program().unwrap(), &sources, entry).unwrap_or_else(|e| panic!("{text}\n{e}"));
    shoal_ir_graph::verify(&module).unwrap_or_else(|error| panic!("{text}\n{error}"));
    module
}

/// The script's result with `arg` 3, or the cause and column of its trap.
fn outcome(text: &str) -> String {
    let module = lower(text, Entry::Main);
    let script = module.find_function("script").unwrap();
    let is_float = module.function(script).signature().result() == Some(Type::F64);
    match Interpreter::new(&module, Imports::new()).and_then(|mut machine| machine.call(script, &[3])) {
        Ok(Some(bits)) if is_float => format!("{:?}", f64::from_bits(bits as u64)),
        Ok(Some(value)) => value.to_string(),
        Err(Error::Trap { cause, position }) => format!("{}@{}", cause.name(), position.column()),
        other => format!("{other:?}"),
    }
}

/// Runs one case a line, written `OUTCOME: PROGRAM`.
#[track_caller]
fn outcomes(cases: &str) {
    let cases = cases.lines().map(|line| line.trim().split_once(": ").unwrap());
    let results = cases.map(|(wanted, text)| (wanted, outcome(text), text));
    let wrong: Vec<_> = results.filter(|(wanted, got, _)| wanted != got).collect();
    assert!(wrong.is_empty(), "wanted, got, program: {wrong:#?}");
}
