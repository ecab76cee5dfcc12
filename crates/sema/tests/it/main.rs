//! The verdict of each rule, on a program that breaks it and on a near miss that does not.

mod loans;
mod messages;
mod modules;
mod nulls;
mod rules;
mod scale;
mod warnings;

use shoal_sema::{Checked, Options};
use shoal_source::{Sources, Style};

/// Declared ahead of every case.
const PRELUDE: &str = "struct S { int x; S? n; }; S? p = arg ? new S; S? q = p;\n";

fn check(text: &str) -> (Checked, Sources) {
    let mut sources = Sources::new();
    let root = sources.add("no such folder/test.smp", text).unwrap();
    (shoal_sema::check(&mut sources, root, &Options::default()), sources)
}

fn rendered(checked: &Checked, sources: &Sources) -> String {
    checked.diagnostics().iter().map(|found| found.render(sources, Style::Plain)).collect()
}

/// Checks one case a line. A line is `ok: PROGRAM`, or `CATEGORY: PROGRAM` if every error has that category.
#[track_caller]
fn verdicts(cases: &str) {
    let mut wrong = String::new();
    for line in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (wanted, text) = line.split_once(": ").unwrap();
        let (checked, sources) = check(&format!("{PRELUDE}{text}"));
        let mut errors = checked.diagnostics().iter().filter(|found| found.is_error());
        if checked.program().is_some() != (wanted == "ok") || !errors.all(|error| error.category() == wanted) {
            wrong += &format!("{line}\n{}\n", rendered(&checked, &sources));
        }
    }
    assert!(wrong.is_empty(), "wrong verdicts:\n{wrong}");
}
