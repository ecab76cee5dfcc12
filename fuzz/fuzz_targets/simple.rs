//! Any bytes give a tree that gives the text back, diagnostics that render, and, if accepted, well-formed IR.
#![no_main]

use shoal_lower::Entry;
use shoal_source::{Sources, Style};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // One deep stack for all the phases, in place of one each.
    shoal_syntax::with_deep_stack(|| check(bytes));
});

fn check(bytes: &[u8]) {
    let mut sources = Sources::new();
    let Ok(root) = sources.add("no-such-folder/input.smp", bytes) else { return };
    assert_eq!(shoal_syntax::parse(&sources, root).syntax().to_string(), sources[root].text());

    // Checking the library takes far longer than most inputs do, so it is brought in only where it matters.
    let mut checked = shoal_sema::check(&mut sources, root, &shoal_sema::Options::default());
    if checked.program().is_some() || sources[root].text().contains("sys.") {
        checked = shoal_lower::check(&mut sources, root, &[]);
    }
    for diagnostic in checked.diagnostics().iter().take(3) {
        assert!(!diagnostic.render(&sources, Style::Plain).is_empty());
    }
    assert_eq!(checked.program().is_none(), checked.diagnostics().iter().any(|diagnostic| diagnostic.is_error()));
    if let Some(program) = checked.program() {
        let module = shoal_lower::lower(program, &sources, Entry::Object).unwrap();
        shoal_ir_graph::verify(&module).unwrap();
    }
}
