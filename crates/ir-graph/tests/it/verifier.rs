//! The verifier's rules that no text can break, and its calm before any graph at all.

use proptest::prelude::*;
use proptest::sample::Index;
use shoal_ir_graph::{FuncId, Graph, Module, NodeId, Op, Position, StampId, Type, text, verify};

const DIAMOND: &str = "import fn g() -> i64
fn f(x: i64) -> i64 {
    r = call g()
    branch x, a, b
a:
    y = iadd r, 1
    jump b
b:
    z = phi a: y, entry: x
    return z
}";

fn find(graph: &Graph, name: &str) -> NodeId {
    graph.nodes().find(|&node| graph.op(node).name() == name).unwrap()
}

fn fault_after(edit: impl FnOnce(&mut Graph)) -> String {
    let mut module = text::parse(DIAMOND).unwrap();
    edit(module.graph_mut(FuncId::new(1)).unwrap().0);
    verify(&module).unwrap_err().message().to_owned()
}

#[test]
fn each_kind_of_damage_is_named() {
    let add =
        |op, ty, on: &'static str| move |graph: &mut Graph| _ = graph.add(op, ty, &[find(graph, on)], Position::NONE);
    let faults = [
        fault_after(add(Op::Result, Type::I64, "call")),
        fault_after(add(Op::Arm(0), Type::Control, "branch")),
        fault_after(add(Op::Region, Type::Control, "call")),
        fault_after(add(Op::Refine(StampId::new(7)), Type::I64, "call")),
        fault_after(add(Op::Call(FuncId::new(7)), Type::Control, "call")),
        fault_after(|graph| graph.remove(find(graph, "return"))),
        fault_after(|graph| graph.swap_remove_input(find(graph, "phi"), 1)),
        fault_after(|graph| graph.fold_branch(find(graph, "branch"), 0)),
        fault_after(|graph| graph.set_schedule(vec![Graph::START])),
        fault_after(|graph| graph.set_schedule(vec![Graph::START, find(graph, "branch")])),
        fault_after(|graph| graph.set_schedule(vec![Graph::START, Graph::START])),
    ];
    expect_test::expect![[r#"
        its call or allocation has another result
        it must have each of its 2 arms once
        `call` has 2 successors instead of one
        Refine(StampId(7)) names something that does not exist
        Call(FuncId(7)) names something that does not exist
        `region` has 0 successors instead of one
        the phi has 1 values for 2 predecessors
        `region` lacks a control input, so nothing reaches it
        every node but the leaves must have a place
        control nodes must be placed in their order
        it is placed twice"#]]
    .assert_eq(&faults.join("\n"));
}

#[test]
fn nothing_may_call_a_dropped_function() {
    let mut module = text::parse("fn g() {\nreturn\n}\nfn f() {\ncall g()\nreturn\n}").unwrap();
    module.take_graph(FuncId::new(0));
    assert_eq!(verify(&module).unwrap_err().to_string(), "in `f`, at n2: `g` has no body");
}

fn damage(module: &mut Module, kind: u8, picks: [Index; 4]) {
    let (mut graphs, _) = module.graphs_mut();
    let graph = &mut *picks[0].get_mut(&mut graphs).1;
    let nodes: Vec<NodeId> = graph.nodes().collect();
    let (a, b) = (*picks[1].get(&nodes), *picks[2].get(&nodes));
    let index = (!graph.inputs(a).is_empty()).then(|| picks[3].index(graph.inputs(a).len()));
    match (kind, index) {
        (0, _) => graph.push_input(a, b),
        (1, Some(index)) => graph.swap_remove_input(a, index),
        (2, _) if !graph.op(a).is_leaf() && !graph.op(b).is_leaf() => graph.set_op(a, graph.op(b)),
        (3, _) => graph.move_uses(a, b),
        (4, _) => graph.set_schedule(nodes.into_iter().filter(|&node| !graph.op(node).is_leaf()).collect()),
        (_, Some(index)) => graph.set_input(a, index, b),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_graph_is_refused_or_can_be_saved(edits in prop::collection::vec((0..9u8, any::<[Index; 4]>()), 1..3)) {
        let mut module = text::parse(include_str!("everything.ir")).unwrap();
        edits.into_iter().for_each(|(kind, picks)| damage(&mut module, kind, picks));
        if verify(&module).is_ok() {
            let printed = text::print(&module);
            prop_assert_eq!(text::parse(&printed).map(drop), Ok(()), "{}", printed);
        }
    }
}
