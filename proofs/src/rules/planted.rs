//! Tests of the prover: it must refute false rules, and must compute numbers as the matcher does.

use shoal_ir_graph::rules::Rule;
use shoal_ir_graph::{Type, fold, rules, text};

use super::instance::typings;
use super::{holds, trial};
use crate::formula::Formula;
use crate::solver::{Answer, Solver};
use crate::values::{Dice, boundaries, evaluate};
use crate::{Claim, Outcome, Verdict};

const MISTAKES: &[Rule] = rules! {
    missing_overflow_condition: slt(iadd(x, const a), const b) => slt(x, const b - a);
    signed_for_unsigned: ult(zext(x), zext(y)) if width(x) == width(y) => slt(x, y);
    shift_by_full_width: shl(shl(x, const a), const b) if count(a) + count(b) <= width(x) => shl(x, const a + b);
    false_for_least_integer: slt(isub(0, x), 0) => slt(0, x);
    false_for_negative_zero: fadd(x, 0.0) => x;
    false_for_one_constant: xor(x, const a) if a == 0 || a == 0x1234_5678_9abc_i64 => x;
    bound_of_wrong_side: sar(x, const a) if max(x) >= 0 => shr(x, a);
};

/// Not identities: each just gives a number.
const PROBES: &[Rule] = rules! {
    of_types: iadd(x, const a) => const width(a) + (mask(a) >> 1) + is_int(it);
    of_bits: iadd(x, const a) => const unsigned(a) + count(a) + is_power_of_two(a) + (unsigned(a) >> width(a));
    of_logic: iadd(x, const a) => const (a < 0 && a & 1 || a >= 2) + (!a << 1) - clz(a);
    of_floats: feq(x, const a) => const is_single(a) + (has_exact_reciprocal(a) << 1);
};

pub(super) fn claims() -> Vec<Claim> {
    let refuted =
        |&rule: &Rule| Claim::new(format!("planted mistake: {}", rule.name()), move |solver| refute(solver, rule));
    let mut claims = vec![Claim::new("model: numbers agree with the matcher", probe)];
    claims.extend(MISTAKES.iter().map(refuted));
    claims
}

/// The solver alone must find the mistake, and show it as text IR whose two sides give different results.
fn refute(solver: &mut Solver, rule: Rule) -> Outcome {
    let report = typings(rule).iter().find_map(|typing| holds(solver, typing, Formula::default).err());
    let report = report.ok_or("a false rule was not refuted")?;
    let source = report.strip_prefix("these differ\n").ok_or(&report)?;
    text::parse(source).map_err(|error| format!("{error}\n{source}"))?;
    match source.lines().filter_map(|line| line.split_once(" == ")).collect::<Vec<_>>()[..] {
        [(_, before), (_, after)] if before != after => Ok(Verdict::Passed),
        _ => Err(format!("this is no counterexample:\n{source}")),
    }
}

fn probe(solver: &mut Solver) -> Outcome {
    for typing in PROBES.iter().flat_map(|&rule| typings(rule)) {
        let (mut open, mut formula) = (typing.instance(None), Formula::default());
        let types: Vec<_> = open.holes.iter().map(|&(_, node)| open.graph.ty(node)).collect();
        let after = open.result(&typing.rule.result).ok_or("a probe is ill typed")?;
        open.define_constants(&mut formula)?;
        let expected = formula.unknown("expected".into(), open.graph.ty(after).bits());
        let claim = format!("(= {expected} {})", formula.bits(&open.graph, after)?);

        let (mut dice, mut rows) = (Dice::default(), Vec::new());
        for constant in edges(types[types.len() - 1]) {
            let mut row: Vec<i64> = types.iter().map(|&ty| dice.value(ty, &boundaries(ty))).collect();
            row[types.len() - 1] = constant;
            let mut instance = typing.instance(Some(&row));
            let number = trial::run(typing.rule, &mut instance, &row).ok_or("a probe did not match")?;
            let number = evaluate(&instance.graph, number, &[]);
            row.push(number);
            rows.push(row);
        }
        let names: Vec<String> = (0..types.len()).map(|index| format!("p{index}")).chain([expected]).collect();
        if solver.solve(&formula.doubt_at(&claim, &names, &rows), &[])? != Answer::Never {
            return Err(format!("`{}` differs at {types:?}", typing.rule.name()));
        }
    }
    Ok(Verdict::Passed)
}

/// The boundaries of a type, and of a float's exponent.
fn edges(ty: Type) -> Vec<i64> {
    let exponents =
        [-1023, -1022, -150, -149, -127, -126, 126, 127, 128, 1022, 1023].into_iter().filter(|_| ty.is_float());
    let powers = exponents.map(|exponent| fold::from_float(ty, f64::from(exponent).exp2()));
    boundaries(ty).into_iter().chain(powers).collect()
}
