//! Tests of the page: its data here, and its behaviour in a browser.

mod browser;

use serde_json::Value;
use shoal_explorer::Explorer;
use shoal_ir_graph::{Module, Op, Position, text};

const HOSTILE: &str = "</script><!-- <img src=x onerror=\"document.title='owned'\"> /* script */ <!-- data -->";

const COUNTER: &str = r#"
file 0 "count.smp"

export fn "</script><b>"(n: i64, p: ptr) -> i64 {
entry:
    jump head
head:
    i = phi.i64 entry: 0, body: next @2:1
    more = slt i, n @2:10
    branch more, body, done @2:1
body:
    low = and i, 7 @3:10
    same = imul low, 1 @3:14
    store [p], same @3:5
    back = load.i64 [p] @4:9
    next = iadd back, 1 @4:11
    jump head
done:
    return i @6:1
}

export fn other() {
    return
}"#;

/// A recording of three steps, of which the second removes the multiplication.
fn explorer() -> Explorer {
    let mut module = text::parse(COUNTER).unwrap();
    let mut explorer = Explorer::new(HOSTILE);
    explorer.add_source(
        "count.smp",
        format!("// {HOSTILE}\nwhile (i < n) {{\n    *p = (i & 7) * 1;\n    i = *p + 1;\n}}\nreturn i;"),
    );
    explorer.record("parse", &module);

    let function = module.find_function("</script><b>").unwrap();
    let (graph, _) = module.graph_mut(function).unwrap();
    let product = graph.nodes().find(|&node| graph.op(node) == Op::Binary(shoal_ir_graph::BinaryOp::Mul)).unwrap();
    let (low, places) = (graph.input(product, 0), [graph.position(product), graph.position(graph.input(product, 0))]);
    graph.replace(product, low);
    explorer.record("simplify", &module);
    explorer.add_note(function, Some(product), places[0], format!("it equals {low:?} {HOSTILE}"));
    explorer.record("idle", &module);
    explorer.add_assembly(function, Some(low), places[1], "    and rax, 7");
    explorer.add_assembly(function, None, Position::NONE, HOSTILE);
    explorer
}

fn data(page: &str, id: &str) -> Value {
    let (_, rest) = page.split_once(&format!("id=\"{id}\">")).unwrap();
    serde_json::from_str(&rest[..rest.find('<').unwrap()]).unwrap()
}

fn long_function(length: usize) -> Module {
    let body: String = (0..length).map(|step| format!("x{} = imul x{step}, x{step}\n", step + 1)).collect();
    text::parse(&format!("export fn long(x0: i64) -> i64 {{\n{body}return x{length}\n}}")).unwrap()
}

#[test]
fn users_text_stays_text() {
    let page = explorer().page();
    assert!(!page.contains("<img") && !page.contains("<b>"));
    assert_eq!(data(&page, "overview")["title"], HOSTILE);
    assert_eq!(data(&page, "function-0")["assembly"][1]["text"], HOSTILE);
}

#[test]
fn a_step_that_changes_nothing_shares_its_version() {
    let page = explorer().page();
    assert_eq!(data(&page, "function-0")["steps"], serde_json::json!([0, 1, 1]));
    assert_eq!(data(&page, "function-1")["steps"], serde_json::json!([0, 0, 0]));
}

#[test]
fn equal_recordings_give_equal_pages() {
    assert!(explorer().page() == explorer().page());
}

#[test]
fn only_small_graphs_are_drawn_whole() {
    for (length, is_drawn) in [(10, true), (1000, false)] {
        let mut explorer = Explorer::new("");
        explorer.record("parse", &long_function(length));
        assert_eq!(data(&explorer.page(), "function-0")["drawings"][0].is_object(), is_drawn);
    }
}

#[test]
fn functions_can_be_picked() {
    let mut explorer = Explorer::new("").with_functions(["other".to_owned()]);
    explorer.record("parse", &text::parse(COUNTER).unwrap());
    assert_eq!(explorer.function_names().collect::<Vec<_>>(), ["other"]);
}
