//! Tests the solver's model of every operation, at every type, against the interpreter.

use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{BinaryOp, Cond, DivideOp, FloatCond, Graph, Module, NodeId, Op, Type, UnaryOp};

use crate::formula::Formula;
use crate::solver::{Answer, Solver};
use crate::values::{add, boundaries, combinations, define, is_well_typed};
use crate::{Claim, Outcome, Verdict};

pub(crate) fn claims() -> Vec<Claim> {
    vec![Claim::new("model: operations agree with the interpreter", |solver| {
        for op in all() {
            for (ty, operands) in typings(op) {
                agrees(solver, op, ty, &operands)?;
            }
        }
        Ok(Verdict::Passed)
    })]
}

fn all() -> Vec<Op> {
    let mut all = vec![Op::Select];
    all.extend(UnaryOp::ALL.iter().copied().map(Op::Unary));
    all.extend(BinaryOp::ALL.iter().copied().map(Op::Binary));
    all.extend(DivideOp::ALL.iter().copied().map(Op::Divide));
    all.extend(Cond::ALL.iter().copied().map(Op::Compare));
    all.extend(FloatCond::ALL.iter().copied().map(Op::FloatCompare));
    all
}

/// Every type of result, and types of operands, that `op` can have.
pub(crate) fn typings(op: Op) -> Vec<(Type, Vec<Type>)> {
    let mut all = Vec::new();
    for &ty in Type::VALUES {
        for &first in Type::VALUES {
            let second = if op == Op::Binary(BinaryOp::PtrAdd) { Type::I64 } else { first };
            let shapes = [vec![first], vec![first, second], vec![first, ty, ty]];
            all.extend(
                shapes.into_iter().filter(|operands| is_well_typed(op, ty, operands)).map(|operands| (ty, operands)),
            );
        }
    }
    all
}

/// The graph of one operation on parameters.
fn one_operation(op: Op, ty: Type, operands: &[Type]) -> (Graph, NodeId) {
    let mut graph = Graph::new();
    let params: Vec<_> = (0..).zip(operands).map(|(index, &ty)| graph.leaf(Op::Param(index), ty)).collect();
    let node = add(&mut graph, op, ty, &params);
    (graph, node)
}

fn agrees(solver: &mut Solver, op: Op, ty: Type, operands: &[Type]) -> Outcome<()> {
    let (mut graph, node) = one_operation(op, ty, operands);
    let mut module = Module::new();
    let function = define(&mut module, "f", operands, &graph, node);
    let mut interpreter = Interpreter::new(&module, Imports::new()).map_err(|error| error.to_string())?;

    // A row holds the arguments, and then the interpreter's result.
    let column = |(position, &ty)| if op == Op::Select && position > 0 { vec![position] } else { boundaries(ty) };
    let mut rows = combinations((0..).zip(operands).map(column));
    for row in &mut rows {
        row.extend(interpreter.call(function, row).map_err(|error| error.to_string())?);
    }

    let mut formula = Formula::default();
    let expected = graph.leaf(Op::Param(operands.len() as u32), ty);
    let claim = formula.refines(&graph, node, expected)?;
    let names: Vec<String> = (0..=operands.len()).map(|index| format!("p{index}")).collect();
    let mut holds_at = |rows: &[Vec<i64>]| {
        Ok::<_, String>(solver.solve(&formula.doubt_at(&claim, &names, rows), &[])? == Answer::Never)
    };
    if holds_at(&rows)? {
        return Ok(());
    }
    let culprit = rows.chunks(1).find(|row| holds_at(row) != Ok(true));
    Err(format!("{op:?} from {operands:?} to {ty}: the arguments and the interpreter's result are {culprit:x?}"))
}

#[test]
fn the_model_knows_every_operation() {
    for op in all() {
        let typings = typings(op);
        assert!(!typings.is_empty(), "{op:?}");
        for (ty, operands) in typings {
            let (graph, node) = one_operation(op, ty, &operands);
            Formula::default().bits(&graph, node).unwrap();
        }
    }
}
