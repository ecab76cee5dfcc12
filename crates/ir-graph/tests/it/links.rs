//! Links stay true: random edits, compared with a model that recomputes everything.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::{Graph, Kinds, NodeId, Op, Position, Stage, Type, Use, text, verify};

/// The inputs of each node that exists.
type Model = BTreeMap<NodeId, Vec<NodeId>>;

fn edits() -> impl Strategy<Value = Vec<(u8, [Index; 3])>> {
    prop::collection::vec((0..8u8, any::<[Index; 3]>()), 1..120)
}

fn read(graph: &Graph) -> Model {
    graph.nodes().map(|node| (node, graph.inputs(node).to_vec())).collect()
}

fn is_used(model: &Model, node: NodeId) -> bool {
    model.values().any(|inputs| inputs.contains(&node))
}

/// Removes `node`, and the values other than leaves and `spared` that only it kept alive.
fn remove(model: &mut Model, leaves: &[NodeId], node: NodeId, spared: Option<NodeId>) {
    let mut dying = vec![node];
    while let Some(node) = dying.pop() {
        let inputs = model.remove(&node).unwrap_or_default();
        dying.extend(
            inputs
                .into_iter()
                .filter(|&input| !is_used(model, input) && !leaves.contains(&input) && Some(input) != spared),
        );
    }
}

fn assert_uses_are_the_inputs_reversed(graph: &Graph) {
    let mut expected: BTreeMap<NodeId, Vec<Use>> = graph.nodes().map(|node| (node, Vec::new())).collect();
    for user in graph.nodes() {
        for (index, input) in graph.inputs(user).iter().enumerate() {
            expected.get_mut(input).expect("no input is removed").push(Use { user, index });
        }
    }
    assert_eq!(graph.node_count(), expected.len());
    for (node, expected) in expected {
        let mut found: Vec<Use> = graph.uses(node).collect();
        found.sort_unstable();
        assert_eq!(found, expected, "the uses of {node:?}");
    }
}

fn assert_kinds_are_true(graph: &Graph) {
    type Test = fn(Op) -> bool;
    let tests: [(Kinds, Test); 9] = [
        (Kinds::CONTROL, |op| op.is_control() && op != Op::Start),
        (Kinds::EFFECT, Op::is_effect),
        (Kinds::CALL, Op::is_call),
        (Kinds::RETURN, Op::is_return),
        (Kinds::RESULT, Op::is_result),
        (Kinds::GUARDED, Op::is_guarded),
        (Kinds::ARITHMETIC, Op::is_arithmetic),
        (Kinds::FLOATING, Op::may_reorder),
        (Kinds::PHI | Kinds::REGION, |op| matches!(op, Op::Phi | Op::Region)),
    ];
    for (kinds, test) in tests {
        let expected: Vec<NodeId> = graph.nodes().filter(|&node| test(graph.op(node))).collect();
        assert_eq!((graph.count_of(kinds), graph.nodes_of(kinds).collect()), (expected.len(), expected), "{kinds:?}");
    }
}

#[test]
fn every_operation_is_found_by_its_kind_and_has_one_place() {
    let module = text::parse(include_str!("everything.ir")).unwrap();
    for (_, graph) in module.graphs() {
        assert_kinds_are_true(graph);
        let (plain, by_age) = (Schedule::of(graph), Schedule::by_age(graph));
        assert!(graph.nodes().all(|node| plain.block_of(node) == by_age.block_of(node)));
    }
}

#[test]
fn a_node_keeps_its_spare_edges_through_a_rest() {
    let mut graph = Graph::new();
    let one = graph.constant(Type::I64, 1);
    let phi = graph.add(Op::Phi, Type::I64, &[Graph::START], Position::NONE);
    graph.push_input(phi, Graph::ANYWHERE);
    graph.rest();
    graph.push_input(phi, one);
    assert_eq!(graph.uses(one).collect::<Vec<_>>(), [Use { user: phi, index: 2 }]);
}

/// A row of diamonds at the scheduled stage, each with arithmetic, a store and a phi.
fn diamonds() -> String {
    let diamond = |n: usize| {
        let next = n + 1;
        format!(
            "branch x{n}, l{n}, r{n}\nl{n}:\na{n} = iadd x{n}, 1\nstore [p], a{n}\njump m{n}\nr{n}:\nb{n} = imul x{n}, 3\njump m{n}\n\
             m{n}:\nx{next} = phi l{n}: a{n}, r{n}: b{n}\n"
        )
    };
    format!("fn f(x0: i64, p: ptr) -> i64 scheduled {{\n{}return x12\n}}", (0..12).map(diamond).collect::<String>())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn edits_keep_inputs_and_uses_true(edits in edits()) {
        let mut graph = Graph::new();
        let leaves = [Graph::START, Graph::ANYWHERE, graph.constant(Type::I64, 1), graph.constant(Type::I64, 2)];
        let mut model = read(&graph);
        for (kind, picks) in edits {
            let nodes: Vec<NodeId> = model.keys().copied().collect();
            let [a, b, _] = picks.map(|pick| *pick.get(&nodes));
            let index = (!model[&a].is_empty()).then(|| picks[2].index(model[&a].len()));
            match (kind, index) {
                (0 | 1, _) => _ = model.insert(graph.add(Op::Phi, Type::I64, &[a, b, a], Position::NONE), vec![a, b, a]),
                (7, _) => graph.rest(),
                _ if leaves.contains(&a) => {}
                (2, Some(index)) => {
                    graph.set_input(a, index, b);
                    model.get_mut(&a).unwrap()[index] = b;
                }
                (3, _) => {
                    graph.push_input(a, b);
                    model.get_mut(&a).unwrap().push(b);
                }
                (4, Some(index)) => {
                    graph.swap_remove_input(a, index);
                    model.get_mut(&a).unwrap().swap_remove(index);
                }
                (5, _) if a != b && !model[&b].contains(&a) => {
                    graph.replace(a, b);
                    model.values_mut().flatten().filter(|input| **input == a).for_each(|input| *input = b);
                    remove(&mut model, &leaves, a, Some(b));
                }
                _ => {
                    graph.remove_if_unused(a);
                    if !is_used(&model, a) {
                        remove(&mut model, &leaves, a, None);
                    }
                }
            }
            prop_assert_eq!(&read(&graph), &model);
            // The next edit finds a resting graph now with its uses listed again, and now without.
            if kind != 7 || picks[0].index(2) == 0 {
                assert_uses_are_the_inputs_reversed(&graph);
            }
        }
        graph.compact();
        assert_uses_are_the_inputs_reversed(&graph);
    }

    #[test]
    fn edits_keep_blocks_true(edits in edits()) {
        let mut module = text::parse(&diamonds()).unwrap();
        let func = module.find_function("f").unwrap();
        for (kind, [pick, ..]) in edits.into_iter().take(40) {
            let (graph, _) = module.graph_mut(func).unwrap();
            let node = *pick.get(&graph.nodes().collect::<Vec<_>>());
            match graph.op(node) {
                Op::Branch(_) => {
                    graph.fold_branch(node, u32::from(kind % 2));
                    graph.sweep();
                }
                Op::Store(_) => graph.bypass(node),
                Op::Binary(_) if kind % 2 == 0 => graph.replace(node, graph.input(node, 0)),
                Op::Binary(_) | Op::Phi => {
                    let constant = graph.constant(Type::I64, kind.into());
                    graph.replace(node, constant);
                }
                _ if kind % 2 == 0 => graph.rest(),
                _ => graph.compact(),
            }
            assert_uses_are_the_inputs_reversed(graph);
            assert_kinds_are_true(graph);
            prop_assert_eq!(graph.stage(), Stage::Scheduled);
            let schedule = Schedule::of(graph);
            for control in graph.nodes().filter(|&node| graph.op(node).is_control()) {
                prop_assert_eq!(graph.block_head(control), Some(schedule.cfg().head(schedule.cfg().block_of(control))));
            }
            // The verifier works out the block of every other node from the order, and compares.
            prop_assert_eq!(verify(&module), Ok(()));
        }
    }
}
