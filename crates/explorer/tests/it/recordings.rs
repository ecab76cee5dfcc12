//! The recordings that the tests look at.

use shoal_explorer::Explorer;
use shoal_ir_graph::{BinaryOp, FileId, Module, Op, Position, text};

pub(crate) const HOSTILE: &str =
    "</script><!-- <img src=x onerror=\"document.title='owned'\"> /* script */ <!-- data -->";

pub(crate) const COUNTER: &str = r#"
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

/// Three steps, of which the second removes the multiplication.
pub(crate) fn counter() -> Explorer {
    let mut module = text::parse(COUNTER).unwrap();
    let mut explorer = Explorer::new(HOSTILE);
    explorer.add_source(
        "count.smp",
        format!("// {HOSTILE}\nwhile (i < n) {{\n    *p = (i & 7) * 1;\n    i = *p + 1;\n}}\nreturn i;"),
    );
    explorer.record("parse", &module);

    let function = module.find_function("</script><b>").unwrap();
    let (graph, _) = module.graph_mut(function).unwrap();
    let product = graph.nodes().find(|&node| graph.op(node) == Op::Binary(BinaryOp::Mul)).unwrap();
    let low = graph.inputs(product)[0];
    let places = [graph.position(product), graph.position(low)];
    graph.replace(product, low);
    explorer.record("simplify", &module);
    explorer.add_note(function, Some(product), places[0], format!("it equals {low:?} {HOSTILE}"));
    explorer.record("idle", &module);
    explorer.add_assembly(function, Some(low), places[1], "  mov rax, rcx");
    explorer.add_assembly(function, Some(low), places[1], "  and  rax, 7");
    explorer.add_assembly(function, None, Position::NONE, HOSTILE);
    explorer
}

/// Each value reads the two before it.
pub(crate) fn chain(length: usize) -> Module {
    let line = |step: usize| format!("x{} = imul x{step}, x{}\n", step + 1, step.saturating_sub(1));
    let body: String = (0..length).map(line).collect();
    text::parse(&format!("export fn long(x0: i64) -> i64 {{\n{body}return x{length}\n}}")).unwrap()
}

/// One step, of a [`chain`] with an instruction for each link.
pub(crate) fn long(length: usize) -> Explorer {
    let (mut explorer, module) = (Explorer::new("long"), chain(length));
    explorer.record("parse", &module);
    for number in 0..length {
        explorer.add_assembly(
            module.find_function("long").unwrap(),
            None,
            Position::NONE,
            format!("  add rax, {number}"),
        );
    }
    explorer
}

/// A wrapper calls the user's `top`, which calls the library's `mask`. One step inlines `mask`, and the next `top`.
pub(crate) fn calls(explorer: Explorer) -> Explorer {
    let module = |wrapper: &str, top: &str| {
        let text = format!(
            r#"file 0 "lib/util.smp"
            file 1 "app/util.smp"
            export fn wrapper(a: i64) -> i64 {{ {wrapper}
            }}
            fn mask(a: i64) -> i64 {{
                b = and a, 255 @0:2:3
                return b @0:2:1
            }}
            export fn spare(a: i64) -> i64 {{
                b = xor a, 5 @1:5:10
                return b @1:5:1
            }}
            fn top(a: i64) -> i64 {{ {top}
            }}"#
        );
        text::parse(&text).unwrap()
    };
    let calls_top = "\nb = call top(a)\nreturn b";
    let calls_mask = "\nb = call mask(a) @1:2:5\nc = iadd b, 1 @1:3:10\nreturn c @1:3:1";
    let whole = "\nb = and a, 255 @0:2:3\nc = iadd b, 1 @1:3:10\nreturn c @1:3:1";

    let mut explorer = explorer;
    explorer.add_library_source("lib/util.smp", "// mask\na & 255");
    explorer.add_source("app/util.smp", "// top\nb = mask(a);\nreturn b + 1;\n// spare\nreturn a ^ 5;");
    let first = module(calls_top, calls_mask);
    let [wrapper, mask, top] = ["wrapper", "mask", "top"].map(|name| first.find_function(name).unwrap());
    explorer.record("lower", &first);
    explorer.set_main(top);

    let call = Position::new(FileId::new(1), 2, 5);
    explorer.record("inline", &module(calls_top, whole));
    explorer.add_inlining(top, mask, call);
    explorer.add_note(top, None, call, "inlined `mask`");

    let mut last = module(whole, whole);
    [mask, top].into_iter().for_each(|function| _ = last.take_graph(function));
    explorer.record("merge", &last);
    explorer.add_inlining(wrapper, top, Position::NONE);
    explorer.add_assembly(wrapper, None, Position::new(FileId::new(0), 2, 3), "  movzx eax, dil");
    explorer.add_assembly(wrapper, None, Position::new(FileId::new(1), 3, 10), "  inc rax");
    explorer
}
