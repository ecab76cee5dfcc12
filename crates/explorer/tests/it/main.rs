//! Tests of the page: its data here, and its behaviour in a browser.

mod browser;
mod chromium;
mod recordings;

use serde_json::{Value, json};
use shoal_explorer::Explorer;
use shoal_ir_graph::{Effects, FuncId, Module, text};

use recordings::{COUNTER, HOSTILE, calls, counter, long};

/// The overview, then each function.
fn data(page: &str) -> Vec<Value> {
    let (_, rest) = page.split_once("id=\"data\">").unwrap();
    rest[..rest.find('<').unwrap()].lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn of_each_function(explorer: &Explorer, field: &str) -> Value {
    data(&explorer.page())[0]["functions"].as_array().unwrap().iter().map(|each| each[field].clone()).collect()
}

#[test]
fn users_text_stays_text() {
    let page = counter().page();
    assert!(!page.contains("<img") && !page.contains("<b>"));
    assert_eq!(data(&page)[0]["title"], HOSTILE);
}

#[test]
fn a_step_that_changes_nothing_shares_its_version() {
    assert_eq!(of_each_function(&counter(), "steps"), json!([[0, 1, 1], [0, 0, 0]]));
}

#[test]
fn a_change_outside_the_graph_is_a_change_of_the_text() {
    let mut module = text::parse("import fn g()\nexport fn f() {\ncall g()\nreturn\n}").unwrap();
    let [f, g] = ["f", "g"].map(|name| module.find_function(name).unwrap());
    let mut explorer = Explorer::new("");
    explorer.record("parse", &module);
    module.rename(g, "h");
    explorer.record("rename", &module);
    module.set_effects(f, Effects::pure());
    explorer.record("effects", &module);
    module.set_effects(g, Effects::pure());
    explorer.record("effects of another", &module);
    explorer.record("empty", &Module::new());
    assert_eq!(of_each_function(&explorer, "steps"), json!([[0, 1, 2, 2, null]]));
}

#[test]
fn the_page_is_the_same_for_any_number_of_threads() {
    let chain = text::print(&recordings::chain(1500));
    let body = &chain[chain.find("export").unwrap()..];
    let module = text::parse(&(0..4).map(|n| body.replace("long", &format!("f{n}"))).collect::<String>()).unwrap();
    let [alone, shared] = [1, 3].map(|threads| {
        let mut explorer = Explorer::new("").with_threads(threads);
        explorer.record("parse", &module);
        explorer.page()
    });
    assert!(alone == shared);
}

#[test]
fn a_large_page_is_compressed() {
    let (small, large) = (long(10).page(), long(20_000).page());
    assert!(small.contains("add rax, 9") && !large.contains("add rax, 9"));
    assert!(large.len() - small.len() < 20_000 * 50, "{} bytes", large.len());
}

#[test]
fn the_users_own_functions_come_first_each_with_its_own_file() {
    let explorer = calls(Explorer::new(""));
    assert_eq!(of_each_function(&explorer, "name"), json!(["top", "spare", "mask", "wrapper"]));
    assert_eq!(of_each_function(&explorer, "file"), json!([1, 1, 0, null]));
}

#[test]
fn functions_of_one_name_are_told_apart() {
    let mut module = text::parse("fn f() {\nreturn\n}\nfn g() {\nreturn\n}").unwrap();
    module.rename(FuncId::new(1), "f");
    let mut explorer = Explorer::new("");
    explorer.record("parse", &module);
    assert_eq!(of_each_function(&explorer, "name"), json!(["f", "f#2"]));
}

#[test]
fn functions_can_be_picked() {
    let mut explorer = Explorer::new("").with_functions(["other".to_owned()]);
    explorer.record("parse", &text::parse(COUNTER).unwrap());
    assert_eq!(explorer.function_names().collect::<Vec<_>>(), ["other"]);
}
