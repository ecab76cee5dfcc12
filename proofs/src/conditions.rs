//! Checks what cond-elim concludes, by running the pass on chains of tests and examining each arm that it deletes.

use shoal_ir_graph::BinaryOp::{Add, And, Or, Sar, Shl, Shr, Sub, Xor};
use shoal_ir_graph::{
    Cond, DivideOp, Emit, Graph, Hint, Linkage, Module, NodeId, Op, Report, Signature, Type, UnaryOp, text,
};

use crate::formula::Formula;
use crate::solver::{Answer, Solver};
use crate::values::{Dice, add, boundaries, results};
use crate::{Claim, Outcome, Verdict};

const VARIABLES: u32 = 3;
/// How many conclusions the solver gets at once. Most take it less time than starting does.
const BATCH: usize = 10;

pub(crate) fn claims() -> Vec<Claim> {
    vec![Claim::new("cond-elim: conclusions", |solver| {
        let (narrow, wide) = (3000, 100);
        prove(solver, Type::I8, narrow)?;
        prove(solver, Type::I64, wide)?;
        Ok(Verdict::Bounded(format!(
            "proved {narrow} drawn from generated chains of tests at 8 bits, and {wide} at 64"
        )))
    })]
}

/// A function that returns the number of the first of its tests that fails.
struct Chain {
    graph: Graph,
    tests: Vec<NodeId>,
}

impl Chain {
    /// Tests share their operands, and values are made from one another, so that one test may bear on the next.
    fn draw(dice: &mut Dice, ty: Type, edges: &[i64]) -> Self {
        let mut graph = Graph::new();
        let mut values: Vec<NodeId> =
            (0..2 + dice.below(2) as u32).map(|index| graph.leaf(Op::Param(index), ty)).collect();
        for _ in 0..1 + dice.below(3) {
            let value = derive(&mut graph, dice, &values, edges);
            values.push(value);
        }
        let mut tests = Vec::new();
        for _ in 0..2 + dice.below(3) {
            let mut operands = [dice.pick(&values), dice.pick(&values)];
            if dice.below(3) == 0 {
                operands[dice.below(2)] = constant(&mut graph, dice, ty, edges);
            } else if ty == Type::I8 && dice.below(8) == 0 {
                let extension = Op::Unary(dice.pick(&[UnaryOp::Zext, UnaryOp::Sext]));
                operands = operands.map(|operand| add(&mut graph, extension, Type::I16, &[operand]));
            }
            tests.push(add(&mut graph, Op::Compare(dice.pick(Cond::ALL)), Type::I8, &operands));
        }
        Self { graph, tests }
    }

    /// The function of just these tests.
    fn function(&self, tests: &[NodeId]) -> Graph {
        let (mut graph, mut control) = (self.graph.clone(), Graph::START);
        let mut emit = graph.at(Graph::START);
        for number in 0..=tests.len() {
            let mut exit = control;
            if let Some(&test) = tests.get(number) {
                [control, exit] = emit.branch(Hint::Unknown, control, test);
            }
            let number = emit.constant(Type::I32, number as i64);
            emit.control(Op::Return, &[exit, number]);
        }
        graph.sweep();
        graph
    }

    /// The outcome that the pass finds for the last of `tests`, where the others hold.
    fn conclusion(&self, tests: &[NodeId]) -> Option<bool> {
        let mut graph = self.function(tests);
        shoal_opt_cond_elim::eliminate_conditions(&mut graph, &mut Report::default());
        let returns = |number: usize| results(&graph).any(|result| graph.as_const(result) == Some(number as i64));
        let (may_fail, may_hold) = (returns(tests.len() - 1), returns(tests.len()));
        (may_fail != may_hold).then_some(may_hold)
    }

    /// Whether the last test is neither decided alone nor a repeat, as most of those that the pass decides are.
    fn is_subtle(&self) -> bool {
        let (last, earlier) = (self.tests[self.tests.len() - 1], &self.tests[..self.tests.len() - 1]);
        let operands = |test: NodeId| {
            let [a, b] = self.graph.pair(test);
            (a.min(b), a.max(b))
        };
        earlier.iter().all(|&test| operands(test) != operands(last)) && self.conclusion(&[last]).is_none()
    }
}

fn constant(graph: &mut Graph, dice: &mut Dice, ty: Type, edges: &[i64]) -> NodeId {
    let bits = if dice.below(2) == 0 { dice.pick(&[-2, -1, 0, 0, 1, 1, 2]) } else { dice.value(ty, edges) };
    graph.constant(ty, bits)
}

/// One more value, by an operation that the pass looks through.
fn derive(graph: &mut Graph, dice: &mut Dice, values: &[NodeId], edges: &[i64]) -> NodeId {
    let (x, y, ty) = (dice.pick(values), dice.pick(values), graph.ty(values[0]));
    let by = constant(graph, dice, ty, edges);
    let either = dice.pick(&[y, by]);
    match dice.below(10) {
        0..3 => add(graph, Op::Binary(dice.pick(&[Add, Sub])), ty, &[x, by]),
        3 => add(graph, Op::Binary(dice.pick(&[Add, Sub])), ty, &[x, y]),
        4 => add(graph, Op::Binary(dice.pick(&[And, And, Or, Xor])), ty, &[x, either]),
        5 => add(graph, Op::Binary(dice.pick(&[Shl, Shr, Sar])), ty, &[x, by]),
        6 if ty == Type::I8 => add(graph, Op::Divide(dice.pick(DivideOp::ALL)), ty, &[x, either]),
        6 => {
            let narrow = add(graph, Op::Unary(UnaryOp::Trunc), dice.pick(&[Type::I8, Type::I32]), &[x]);
            add(graph, Op::Unary(dice.pick(&[UnaryOp::Zext, UnaryOp::Sext])), ty, &[narrow])
        }
        7 => {
            let test = add(graph, Op::Compare(dice.pick(Cond::ALL)), Type::I8, &[x, either]);
            add(graph, Op::Select, ty, &dice.pick(&[[test, x, either], [test, either, x]]))
        }
        // The two ways to write a mean.
        kind => {
            let whole = add(graph, Op::Binary(if kind == 8 { Add } else { Sub }), ty, &[y, x]);
            let one = graph.constant(ty, 1);
            let half = add(graph, Op::Binary(dice.pick(&[Shr, Sar])), ty, &[whole, one]);
            if kind == 8 { half } else { add(graph, Op::Binary(Add), ty, &[x, half]) }
        }
    }
}

fn prove(solver: &mut Solver, ty: Type, count: usize) -> Outcome<()> {
    let (mut dice, edges) = (Dice::default(), boundaries(ty));
    let chains = std::iter::repeat_with(|| Chain::draw(&mut dice, ty, &edges)).take(count * 1000);
    let with_outcome = |chain: Chain| Some((chain.conclusion(&chain.tests).filter(|_| chain.is_subtle())?, chain));
    let found: Vec<(bool, Chain)> = chains.filter_map(with_outcome).take(count).collect();
    if found.len() < count {
        return Err(format!("the pass came to only {} conclusions", found.len()));
    }
    for batch in found.chunks(BATCH) {
        if refute(solver, ty, batch)? == Answer::Never {
            continue;
        }
        for one in batch.chunks(1) {
            let (answer, (outcome, chain)) = (refute(solver, ty, one)?, &one[0]);
            if answer != Answer::Never {
                let mut module = Module::new();
                let f = module.declare("f", Signature::new([ty; VARIABLES as usize], Some(Type::I32)), Linkage::Export);
                module.define(f, chain.function(&chain.tests));
                return Err(format!(
                    "that the last test is {outcome} is in doubt ({answer:x?}) in\n{}",
                    text::print(&module)
                ));
            }
        }
    }
    Ok(())
}

/// Looks for arguments with which one of the chains comes to its last test, and that has the other outcome.
fn refute(solver: &mut Solver, ty: Type, conclusions: &[(bool, Chain)]) -> Outcome<Answer> {
    let (mut formula, mut claims) = (Formula::default(), String::new());
    let params: Vec<String> = (0..VARIABLES).map(|index| formula.unknown(format!("p{index}"), ty.bits())).collect();
    for (outcome, chain) in conclusions {
        let tests = chain.tests.iter().map(|&test| formula.holds(&chain.graph, test));
        let mut tests: Vec<String> = tests.collect::<Outcome<_>>()?;
        let last = tests.pop().ok_or("no test")?;
        claims += &format!("(=> {} (= {last} {outcome}))", tests.join(" "));
    }
    solver.solve(&formula.doubt(&format!("(and {claims})")), &params)
}
