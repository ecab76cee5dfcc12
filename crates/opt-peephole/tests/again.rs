//! A second run visits what has changed, and the loops around it.

use std::fmt::Write;

use shoal_ir_graph::{BinaryOp, FuncId, Graph, Module, NodeId, Op, Report, Type, text, verify};
use shoal_opt_peephole::{peephole, peephole_again};

/// A long straight start, and then a loop in which a store stands between another and the load of its value.
fn settled(length: usize) -> Module {
    let mut source = String::from("export fn f(p: ptr, q: ptr, x0: i64) -> i64 {\nentry:\n");
    (0..length).for_each(|n| writeln!(source, "y{n} = imul x{n}, x{n}\nx{} = xor y{n}, {}", n + 1, n + 3).unwrap());
    source += &format!(
        "jump head\nhead:\ni = phi entry: x{length}, head: next
         store [p], i class 1\nstore [q], i64 1 class 1\nstore [p + 8], i class 1\nj = load.i64 [p] class 1
         next = isub j, x0\nbranch next, head, done\ndone:\nreturn j\n}}"
    );
    let mut module = text::parse(&source).unwrap();
    let (graph, symbols) = module.graph_mut(FuncId::new(0)).unwrap();
    peephole(graph, symbols, &mut Report::default());
    module
}

fn visits_after(module: &mut Module, edit: impl FnOnce(&mut Graph)) -> u64 {
    let ((graph, symbols), mut report) = (module.graph_mut(FuncId::new(0)).unwrap(), Report::default());
    edit(graph);
    peephole_again(graph, symbols, &mut report);
    verify(module).unwrap();
    report.counter("visits")
}

fn all(graph: &Graph, is_kind: impl Fn(Op) -> bool) -> Vec<NodeId> {
    graph.nodes().filter(|&node| is_kind(graph.op(node))).collect()
}

fn count(module: &Module, is_kind: impl Fn(Op) -> bool) -> usize {
    all(module.graph(FuncId::new(0)).unwrap(), is_kind).len()
}

#[test]
fn an_unchanged_graph_is_visited_only_if_it_is_small() {
    assert_eq!(visits_after(&mut settled(500), |_| {}), 0);
    assert!(visits_after(&mut settled(20), |_| {}) >= 40);
}

#[test]
fn a_changed_node_is_rewritten_even_after_compacting() {
    let (mut module, is_xor) = (settled(500), |op| op == Op::Binary(BinaryOp::Xor));
    let visits = visits_after(&mut module, |graph| {
        let (xor, zero) = (all(graph, is_xor)[250], graph.constant(Type::I64, 0));
        graph.set_operand(xor, 1, zero);
        graph.compact();
    });
    assert_eq!(count(&module, is_xor), 499);
    assert!(visits < 20, "{visits}");
}

#[test]
fn a_load_in_a_loop_is_freed_by_a_change_that_does_not_touch_it() {
    let (mut module, is_load) = (settled(500), |op| matches!(op, Op::Load(_)));
    assert_eq!(count(&module, is_load), 1);
    let visits = visits_after(&mut module, |graph| graph.bypass(all(graph, |op| matches!(op, Op::Store(_)))[1]));
    assert_eq!(count(&module, is_load), 0);
    assert!(visits < 30, "{visits}");
}
