//! Checks the code that replaces a division by a constant.

use shoal_ir_graph::{BinaryOp, DivideOp, Graph, Op, Report, Type, fold};

use crate::values::{Dice, add, boundaries, evaluate, results};
use crate::{Claim, Outcome, Verdict};

pub(crate) fn claims() -> Vec<Claim> {
    vec![Claim::new("division by constants", |_| {
        for &op in DivideOp::ALL {
            narrow(op)?;
            wide(op)?;
        }
        Ok(Verdict::Bounded(
            "all of 8 bits; at the worst dividends, every divisor of 16 bits and 20,000 wider ones".into(),
        ))
    })]
}

fn narrow(op: DivideOp) -> Outcome<()> {
    let dividends: Vec<i64> = (-128..128).collect();
    for &divisor in &dividends {
        // The factor depends on the greatest dividend that its stamp allows.
        for mask in [-1, 127, 100, 63, 31, 7] {
            check(op, Type::I8, divisor, mask, &dividends)?;
        }
    }
    Ok(())
}

fn wide(op: DivideOp) -> Outcome<()> {
    let at_worst = |ty: Type, divisor: i64, mask: i64| check(op, ty, divisor, mask, &worst(op, ty, divisor, mask));
    (-0x8000..0x8000).try_for_each(|divisor| at_worst(Type::I16, divisor, -1))?;
    let mut dice = Dice::default();
    for ty in [Type::I32, Type::I64] {
        let edges = boundaries(ty);
        for round in 0..10_000 {
            let divisor = if round < 2000 {
                round - 1000
            } else {
                ty.wrap(dice.value(ty, &edges).wrapping_add(dice.pick(&[-1, 0, 1])))
            };
            at_worst(ty, divisor, -1)?;
            at_worst(ty, divisor, ty.wrap((ty.unsigned(-1) >> dice.below(ty.bits() as usize)) as i64))?;
        }
    }
    Ok(())
}

/// The error of a reciprocal grows with the dividend, and shows first beside a multiple of the divisor.
fn worst(op: DivideOp, ty: Type, divisor: i64, mask: i64) -> Vec<i64> {
    let remainder = if op.is_signed() { DivideOp::SignedRem } else { DivideOp::UnsignedRem };
    let ends = [0, divisor, mask, ty.max_signed() & mask, ty.min_signed() & mask];
    let multiples = ends.map(|end| end.wrapping_sub(fold::divide(remainder, ty, end, divisor)));
    multiples.into_iter().flat_map(|x| [-1, 0, 1].map(|by| ty.wrap(x.wrapping_add(by)))).chain(ends).collect()
}

fn check(op: DivideOp, ty: Type, divisor: i64, mask: i64, dividends: &[i64]) -> Outcome<()> {
    let mut graph = Graph::new();
    let operands = [graph.leaf(Op::Param(0), ty), graph.constant(ty, mask)];
    let operands = [add(&mut graph, Op::Binary(BinaryOp::And), ty, &operands), graph.constant(ty, divisor)];
    let quotient = add(&mut graph, Op::Divide(op), ty, &operands);
    add(&mut graph, Op::Return, Type::Control, &[Graph::START, quotient]);
    shoal_opt_peephole::reduce_strength(&mut graph, &mut Report::default());

    let case = |x: i64| format!("{}.{ty} of {x} & {mask} by {divisor}", op.name());
    if graph.nodes().any(|node| matches!(graph.op(node), Op::Divide(_))) {
        return Err(format!("{} is still a division", case(0)));
    }
    let result = results(&graph).next().ok_or("the result has gone")?;
    match dividends.iter().find(|&&x| evaluate(&graph, result, &[x]) != fold::divide(op, ty, x & mask, divisor)) {
        Some(&x) => Err(format!("{} gave {}", case(x), evaluate(&graph, result, &[x]))),
        None => Ok(()),
    }
}
