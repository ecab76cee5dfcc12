use proptest::collection::vec;
use proptest::prelude::*;
use shoal_dataflow_minimize::minimize;
use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{
    BinaryOp, Builder, Cond, DivideOp, FuncId, Linkage, Module, Report, Signature, Type, Variable, verify,
};

const VARIABLES: usize = 3;

/// One statement of a loop that updates two sets of variables in the same way, or nearly.
#[derive(Clone, Debug)]
struct Update {
    target: usize,
    operands: [usize; 2],
    operation: usize,
    /// Whether the second set reads an operand from the first.
    crosses: bool,
    swaps: bool,
    /// A bound on the first operand, under which alone the update runs. It refines that operand, in one set only.
    test: Option<i64>,
    /// Whether the second set is updated under the same test, or after it.
    shares_test: bool,
}

fn any_update() -> impl Strategy<Value = Update> {
    let flags = (any::<bool>(), prop::bool::weighted(0.2), prop::bool::weighted(0.85));
    (0..VARIABLES, [0..VARIABLES, 0..VARIABLES], 0..5usize, prop::option::weighted(0.4, -3..40i64), flags).prop_map(
        |(target, operands, operation, test, (crosses, swaps, shares_test))| Update {
            target,
            operands,
            operation,
            crosses,
            swaps,
            test,
            shares_test,
        },
    )
}

/// Each update adds its own constant. A repeat of an earlier one would need no phi in one set, but would in the other.
fn assign(b: &mut Builder<'_>, operation: usize, constant: i64, target: Variable, operands: [Variable; 2]) {
    let [left, right] = operands.map(|operand| b.read(operand));
    let value = match [BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Xor].get(operation) {
        Some(&op) => b.binary(op, left, right),
        None => b.divide(DivideOp::SignedRem, left, right),
    };
    let constant = b.int(Type::I64, constant);
    let value = b.binary(BinaryOp::Add, value, constant);
    b.assign(target, value);
}

fn build(updates: &[Update]) -> (Module, FuncId) {
    let mut module = Module::new();
    let function = module.declare("f", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, function);
    let (zero, one, rounds) = (b.int(Type::I64, 0), b.int(Type::I64, 1), b.int(Type::I64, 5));
    let starts: [_; VARIABLES] = [b.param(0), one, one];
    let [first, second] = [(); 2].map(|()| starts.map(|start| b.variable_with("x", start)));
    let counter = b.variable_with("round", zero);
    b.begin_loop();
    let round = b.read(counter);
    let more = b.compare(Cond::Slt, round, rounds);
    b.break_unless(more);
    for (update, constant) in updates.iter().zip(3..) {
        let mut twin_operands =
            [if update.crosses { first } else { second }[update.operands[0]], second[update.operands[1]]];
        twin_operands.rotate_left(update.swaps.into());
        let (tested, bound) = (b.read(first[update.operands[0]]), b.int(Type::I64, update.test.unwrap_or(0)));
        let condition = update.test.map_or(one, |_| b.compare(Cond::Slt, tested, bound));
        if !update.shares_test {
            assign(&mut b, update.operation, constant, second[update.target], twin_operands);
        }
        b.begin_if(condition);
        if update.shares_test {
            assign(&mut b, update.operation, constant, second[update.target], twin_operands);
        }
        assign(&mut b, update.operation, constant, first[update.target], update.operands.map(|operand| first[operand]));
        b.end_if();
    }
    let next = b.binary(BinaryOp::Add, round, one);
    b.assign(counter, next);
    b.end_loop();
    let digest = first.into_iter().chain(second).fold(zero, |digest, variable| {
        let (value, factor) = (b.read(variable), b.int(Type::I64, 1_000_003));
        let scaled = b.binary(BinaryOp::Mul, digest, factor);
        b.binary(BinaryOp::Add, scaled, value)
    });
    b.ret(Some(digest));
    b.finish().unwrap();
    (module, function)
}

fn results(module: &Module, function: FuncId) -> [Option<i64>; 4] {
    verify(module).unwrap();
    let mut interpreter = Interpreter::new(module, Imports::new()).unwrap();
    [-2, 0, 1, 30].map(|argument| interpreter.call(function, &[argument]).unwrap())
}

fn merged_phis(module: &mut Module, function: FuncId) -> u64 {
    let mut report = Report::default();
    minimize(module.graph_mut(function).unwrap().0, &mut report);
    report.counter("merged phis")
}

proptest! {
    #[test]
    fn merging_keeps_results_and_leaves_no_twins(updates in vec(any_update(), 1..7)) {
        let (mut module, function) = build(&updates);
        let before = results(&module, function);
        merged_phis(&mut module, function);
        prop_assert_eq!(results(&module, function), before);
        prop_assert_eq!(merged_phis(&mut module, function), 0);
    }

    #[test]
    fn faithful_twins_always_merge(updates in vec(any_update(), 1..7)) {
        let faithful = |update| Update { swaps: false, shares_test: true, ..update };
        let (mut module, function) = build(&updates.into_iter().map(faithful).collect::<Vec<_>>());
        prop_assert!(merged_phis(&mut module, function) > 0);
    }
}
