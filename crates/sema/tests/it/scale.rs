//! Programs that are long or deep. A recursive or exponential checker would overflow its stack or never finish.

use crate::{PRELUDE, check, rendered};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[track_caller]
fn first_error(text: &str) -> Option<&'static str> {
    let (checked, sources) = check(text);
    assert!(rendered(&checked, &sources).len() < 100_000);
    checked.diagnostics().iter().find(|found| found.is_error()).map(|error| error.category())
}

#[test]
fn a_type_crosses_a_long_chain_of_forward_calls() {
    let chain = lines(10_000, |n| format!("val g{n} = {{ -> g{}(); }};", n + 1));
    assert_eq!(first_error(&format!("{chain} val g10000 = {{ -> \"x\"; }}; g0()#;")), None);
    let cycle = "val g10000 = { -> 1 > 2 ? \"x\" : g0(); };";
    assert_eq!(first_error(&format!("{chain} {cycle} g0() & 1;")), Some("type-mismatch"));
}

#[test]
fn a_value_crosses_a_long_chain_of_forward_constants() {
    let chain = lines(10_000, |n| format!("val k{n} = k{0} + k{0} - k{0} + 1;", n + 1));
    let switch = "val k10000 = 0; switch (arg) { case k0, 10000 -> ; }";
    assert_eq!(first_error(&format!("{chain} {switch}")), Some("duplicate-case"));
}

#[test]
fn each_level_of_a_deep_nest_may_lose_a_fact() {
    let nest = lines(300, |n| format!("var v{n} = new S; while (arg) {{ v{n} = q;"));
    assert_eq!(first_error(&format!("{PRELUDE} var kept = new S; {nest} kept.x; {}", "}".repeat(300))), None);
}

#[test]
fn a_long_chain_of_copies_in_a_loop_is_still_refused() {
    let variables = lines(5001, |n| format!("var v{n} = new S;"));
    let copies = lines(5000, |n| format!("v{n} = v{};", n + 1));
    let with =
        |used: &str| format!("{PRELUDE} {variables} var kept = new S; while (arg) {{ {used}.x; {copies} v5000 = q; }}");
    assert_eq!(first_error(&with("v0")), Some("maybe-null"));
    assert_eq!(first_error(&with("kept")), None);
}

#[test]
fn many_facts_pass_through_many_branches() {
    let variables = lines(5000, |n| format!("var v{n} = new S; v{n}.n = q;"));
    let branches = lines(5000, |n| format!("if (v{n}.n) v{n}.n.x++; else v{n} = new S;"));
    assert_eq!(first_error(&format!("{PRELUDE} {variables} {branches} v0.x;")), None);
}

#[test]
fn errors_are_capped() {
    let (checked, _) = check(&lines(5000, |n| format!("int a{n} = b{n} + null;")));
    assert_eq!(checked.diagnostics().len(), shoal_source::MAX_DIAGNOSTICS);
}
