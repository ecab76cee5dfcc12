//! Dominators, loops and memory versions on random control flow, against plain definitions.

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use proptest::prelude::*;
use shoal_ir_graph::analysis::{Cfg, Writes};
use shoal_ir_graph::{Address, AliasClass, BlockId, Builder, FuncId, Linkage, Module, NodeId, Op, Signature, Type};

/// For each block: two successors, and the class that it stores to.
fn flow() -> impl Strategy<Value = Vec<(usize, usize, Option<u32>)>> {
    (1..24usize).prop_flat_map(|count| prop::collection::vec((0..=count, 0..=count, prop::option::of(0..3u32)), count))
}

fn build(flow: &[(usize, usize, Option<u32>)]) -> (Module, FuncId) {
    let mut module = Module::new();
    let f = module.declare("f", Signature::new([Type::Ptr], None), Linkage::Export);
    let mut b = Builder::new(&mut module, f);
    let labels: Vec<_> = (0..=flow.len()).map(|_| b.label()).collect();
    let base = b.param(0);
    b.jump(labels[0]);
    for (&label, &(first, second, stored)) in labels.iter().zip(flow) {
        b.switch_to(label);
        if let Some(class) = stored {
            b.store(Address::new(base, AliasClass::new(class)), base);
        }
        let condition = b.load(Type::I64, Address::new(base, AliasClass::new(1)));
        b.branch(condition, labels[first], labels[second]);
    }
    b.switch_to(labels[flow.len()]);
    b.ret(None);
    b.finish().unwrap();
    (module, f)
}

/// The blocks that reach `from` backwards without passing `stop`.
fn reaching(cfg: &Cfg, from: impl IntoIterator<Item = BlockId>, stop: BlockId) -> Vec<BlockId> {
    let (mut found, mut pending) = (vec![stop], Vec::from_iter(from));
    while let Some(block) = pending.pop() {
        if !found.contains(&block) {
            found.push(block);
            pending.extend(cfg.predecessors(block));
        }
    }
    found
}

proptest! {
    #[test]
    fn dominators_agree_with_petgraph(flow in flow()) {
        let (module, f) = build(&flow);
        let cfg = Cfg::new(module.graph(f).unwrap());
        let edges = cfg.blocks().flat_map(|b| cfg.successors(b).iter().map(move |s| (b.index() as u32, s.index() as u32)));
        let theirs = simple_fast(&DiGraph::<(), ()>::from_edges(edges), NodeIndex::new(0));
        let chain = |block: BlockId| theirs.dominators(NodeIndex::new(block.index())).unwrap().map(|d| BlockId::new(d.index()));
        for a in cfg.blocks() {
            prop_assert_eq!(cfg.dominators().parent(a), chain(a).nth(1));
            for b in cfg.blocks() {
                prop_assert_eq!(Some(cfg.dominators().common(a, b)), chain(a).find(|&d| chain(b).any(|e| e == d)));
                prop_assert_eq!(cfg.dominators().dominates(a, b), chain(b).any(|d| d == a));
            }
        }
    }

    #[test]
    fn loops_are_the_natural_loops(flow in flow()) {
        let (module, f) = build(&flow);
        let cfg = Cfg::new(module.graph(f).unwrap());
        let loops = cfg.loops();
        for header in cfg.blocks() {
            let latches: Vec<_> = cfg.predecessors(header).iter().copied().filter(|&p| cfg.dominators().dominates(header, p)).collect();
            prop_assert_eq!(loops.headed_by(header).is_some(), !latches.is_empty());
            let body = reaching(&cfg, latches, header);
            for (id, block) in loops.headed_by(header).into_iter().flat_map(|id| cfg.blocks().map(move |block| (id, block))) {
                prop_assert_eq!(loops.contains(id, block), body.contains(&block));
            }
        }
    }

    #[test]
    fn no_write_lies_between_a_version_and_its_points(flow in flow()) {
        let (module, f) = build(&flow);
        let (graph, class) = (module.graph(f).unwrap(), AliasClass::new(1));
        let cfg = Cfg::new(graph);
        let writes = Writes::new(graph, &cfg, &module);
        for &point in cfg.blocks().flat_map(|block| cfg.chain(block)) {
            let version = writes.last_write(&cfg, class, point);
            prop_assert!(cfg.dominates(version, point));
            prop_assert!(module.may_write(graph.op(version), class) || matches!(graph.op(version), Op::Start | Op::Region));
            let (mut seen, mut pending): (Vec<NodeId>, _) = (vec![version], vec![point]);
            while let Some(node) = pending.pop() {
                if !seen.contains(&node) {
                    prop_assert!(!module.may_write(graph.op(node), class));
                    seen.push(node);
                    pending.extend(graph.inputs(node).iter().filter(|&&input| graph.op(input).is_control()));
                }
            }
        }
    }
}
