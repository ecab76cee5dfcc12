//! Runs a rule on values, through the matcher that the compiler uses.

use shoal_ir_graph::rules::{Context, Rule};
use shoal_ir_graph::{BinaryOp, Emit, FloatCond, Graph, Module, NodeId, Op, Position, Report, Stamp, Type, fold, text};

use super::instance::{Instance, Typing};
use crate::Outcome;
use crate::values::{Dice, add, are_alike, boundaries, define, evaluate};

/// Tries `count` sets of values.
pub(super) fn sample(typing: &Typing, count: usize) -> Outcome<()> {
    let open = typing.instance(None);
    let types: Vec<Type> = open.holes.iter().map(|&(_, node)| open.graph.ty(node)).collect();
    let edges: Vec<Vec<i64>> = types.iter().map(|&ty| boundaries(ty)).collect();
    let mut dice = Dice::default();
    for _ in 0..count {
        let bits: Vec<i64> = types.iter().zip(&edges).map(|(&ty, edges)| dice.value(ty, edges)).collect();
        let mut instance = typing.instance(Some(&bits));
        let Some(after) = run(typing.rule, &mut instance, &bits) else { continue };
        let (graph, arguments) = (&instance.graph, arguments(&instance, &bits));
        let [old, new] = [instance.before, after].map(|node| evaluate(graph, node, &arguments));
        if graph.ty(instance.before) != graph.ty(after) || !are_alike(graph.ty(after), old, new) {
            return Err(counterexample(&instance, after, &bits));
        }
    }
    Ok(())
}

/// Whether the passes themselves ever use the rule on its own pattern. They do not if other rules always come first.
pub(super) fn is_reached(typings: &[Typing]) -> bool {
    let mut dice = Dice::default();
    typings.iter().cycle().take(20_000).any(|typing| {
        let open = typing.instance(None);
        let mut draw = |ty: Type| dice.value(ty, &boundaries(ty));
        let bits: Vec<i64> = open.holes.iter().map(|&(_, node)| draw(open.graph.ty(node))).collect();
        let mut instance = typing.instance(Some(&bits));
        let values: Vec<(usize, NodeId)> = instance.values().collect();
        let graph = &mut instance.graph;
        let exit = add(graph, Op::Return, Type::Control, &[Graph::START, instance.before]);
        // Some rules are only for what others leave, because it has a second reader.
        if dice.below(4) == 0 {
            let parts: Vec<NodeId> = graph.nodes().filter(|&node| graph.op(node).is_arithmetic()).collect();
            parts.into_iter().for_each(|part| graph.push_input(exit, part));
        }
        // Some rules are only for the tests that have no opposite.
        if let Some(&test) = instance.tests.first().filter(|_| dice.below(2) == 0) {
            let floats = [200, 201].map(|index| graph.leaf(Op::Param(index), Type::F64));
            let ordering = add(graph, Op::FloatCompare(FloatCond::Lt), Type::I8, &floats);
            graph.move_uses(test, ordering);
        }
        // Give the stamps of some values something to say.
        for (hole, value) in values {
            let ty = graph.ty(value);
            let (unknown, constant) = (graph.leaf(Op::Param(100 + hole as u32), ty), graph.constant(ty, bits[hole]));
            let sharper = match dice.pick(&[BinaryOp::And, BinaryOp::Or, BinaryOp::Shr, BinaryOp::Sar]) {
                // Some rules are only for a float that arithmetic has made quiet.
                _ if ty.is_float() && dice.below(2) == 0 => add(graph, Op::Binary(BinaryOp::FAdd), ty, &[unknown; 2]),
                _ if !ty.is_int() || dice.below(2) == 0 => continue,
                _ if dice.below(4) == 0 => constant,
                op => add(graph, Op::Binary(op), ty, &[unknown, constant]),
            };
            graph.move_uses(value, sharper);
        }
        let mut report = Report::default();
        shoal_opt_peephole::peephole(graph, &Module::new(), &mut report);
        shoal_opt_peephole::reduce_strength(graph, &mut report);
        report.counter(typing.rule.counter) > 0
    })
}

/// The result of `rule`, worth it or not, where stamps know that the holes have these `bits`.
pub(super) fn run(rule: Rule, instance: &mut Instance<'_>, bits: &[i64]) -> Option<NodeId> {
    let (arguments, graph, before) = (arguments(instance, bits), &mut instance.graph, instance.before);
    let (op, ty, inputs) = (graph.op(before), graph.ty(before), graph.inputs(before).to_vec());
    Rule { benefit: None, ..rule }.apply(&mut Omniscient { graph, arguments }, op, ty, &inputs)
}

fn arguments(instance: &Instance<'_>, bits: &[i64]) -> Vec<i64> {
    instance.values().map(|(hole, node)| instance.graph.ty(node).wrap(bits[hole])).collect()
}

/// Both sides as text IR, with what each gives.
pub(super) fn counterexample(instance: &Instance<'_>, after: NodeId, bits: &[i64]) -> String {
    let (graph, arguments) = (&instance.graph, arguments(instance, bits));
    let params: Vec<Type> = instance.values().map(|(_, node)| graph.ty(node)).collect();
    let show =
        |ty: Type, bits: i64| if ty.is_float() { format!("{:?}", fold::to_float(ty, bits)) } else { bits.to_string() };
    let shown: Vec<String> = params.iter().zip(&arguments).map(|(&ty, &bits)| show(ty, bits)).collect();
    let (mut module, mut runs) = (Module::new(), String::new());
    for (name, node) in [("before", instance.before), ("after", after)] {
        define(&mut module, name, &params, graph, node);
        runs += &format!(
            "; run: {name}({}) == {}\n",
            shown.join(", "),
            show(graph.ty(node), evaluate(graph, node, &arguments))
        );
    }
    format!("these differ\n{}{runs}", text::print(&module))
}

/// A graph whose stamps are as sharp as can be.
struct Omniscient<'g> {
    graph: &'g mut Graph,
    arguments: Vec<i64>,
}

impl Emit for Omniscient<'_> {
    fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.graph.add(op, ty, inputs, Position::NONE)
    }
}

impl Context for Omniscient<'_> {
    fn stamp(&mut self, node: NodeId) -> Stamp {
        Stamp::constant(self.graph.ty(node), evaluate(self.graph, node, &self.arguments))
    }

    fn is_used_once(&self, _: NodeId) -> bool {
        true
    }
}
