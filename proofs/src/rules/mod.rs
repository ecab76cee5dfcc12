//! Proves each rule of the table, for each member of its family and at every type that its pattern can have.

mod instance;
mod numbers;
mod planted;
mod trial;

use shoal_ir_graph::rules::{Fact, Head, RULES, Rule, Term, Variable, opposite};
use shoal_ir_graph::{BinaryOp, Cond, FloatCond, Graph, NodeId, Op, Type};

use crate::formula::Formula;
use crate::solver::{Answer, Solver};
use crate::values::{add, combinations};
use crate::{Claim, Outcome, Verdict, operations};
use instance::{Instance, Typing, typings};

/// How many sets of values the matcher is run on, at each typing that is proved and at each that is not.
const SAMPLES: usize = 300;
const SAMPLES_WITHOUT_PROOF: usize = 20_000;

pub(crate) fn claims() -> Vec<Claim> {
    let mut claims = planted::claims();
    claims.push(Claim::new("the opposite of each comparison", prove_opposites));
    claims.extend(RULES.iter().map(|&rule| Claim::new(rule.counter, move |solver| prove(solver, rule))));
    claims
}

fn prove(solver: &mut Solver, rule: Rule) -> Outcome {
    let mut unproved: Vec<Typing> = Vec::new();
    for typing in typings(rule) {
        // What is too hard at one width is too hard at the next.
        let is_hopeless = unproved.iter().any(|hard| hard.member == typing.member && hard.widest() < typing.widest());
        if !is_hopeless && holds(solver, &typing, Formula::default)? {
            trial::sample(&typing, SAMPLES)?;
            continue;
        }
        let holds_narrow =
            if typing.has_floats() { holds(solver, &typing, Formula::with_small_floats)? } else { typing.widest() > 8 };
        if !holds_narrow {
            return Err("z3 ran out of steps even at the narrowest width".into());
        }
        trial::sample(&typing, SAMPLES_WITHOUT_PROOF)?;
        unproved.push(typing);
    }
    if !trial::is_reached(&typings(rule)) {
        return Err(
            "it never fires: its pattern has no types, its conditions cannot hold, or other rules come first".into()
        );
    }
    Ok(match unproved.iter().min_by_key(|typing| typing.widest()) {
        None => Verdict::Proved,
        Some(hard) if hard.has_floats() => {
            Verdict::Bounded("proved for floats of 6 and 13 bits, tested for real ones".into())
        }
        Some(hard) => Verdict::Bounded(format!("proved up to {} bits, tested above", hard.widest() / 2)),
    })
}

/// Whether the solver could finish the proof. A refutation is an error.
fn holds(solver: &mut Solver, typing: &Typing, new_formula: fn() -> Formula) -> Outcome<bool> {
    let (rule, mut instance, mut formula) = (typing.rule, typing.instance(None), new_formula());
    let after = instance.result(&rule.result);
    if let Some(condition) = &rule.condition {
        let condition = instance.holds(&mut formula, condition)?;
        formula.assume(condition);
    }
    instance.define_constants(&mut formula)?;
    // A result that is ill typed must be ruled out by the condition.
    let claim = after.map_or(Ok("false".into()), |after| formula.refines(&instance.graph, instance.before, after))?;
    let holes = instance.holes.iter().map(|&(_, node)| formula.bits(&instance.graph, node));
    let holes: Vec<String> = holes.collect::<Outcome<_>>()?;
    let wanted: Vec<String> = holes.iter().map(|hole| formula.scoped(hole)).collect();

    if holds_by_cases(solver, rule, &instance, &mut formula, &claim)? {
        return Ok(true);
    }
    // At the narrowest widths there is nothing to fall back on.
    let has_small_floats = formula.width(Type::F32) != 32;
    let patience = if has_small_floats || typing.widest() == 8 { 20 } else { 1 };
    let answer = solver.solve_with_patience(patience, &formula.doubt(&claim), &wanted)?;
    let Answer::For(bits) = answer else { return Ok(answer == Answer::Never) };
    let mut instance = typing.instance(Some(&bits));
    match instance.result(&rule.result) {
        Some(_) if has_small_floats => Err("it is false for floats of 6 and 13 bits".into()),
        Some(after) => Err(trial::counterexample(&instance, after, &bits)),
        None => {
            Err(format!("its result is ill typed or unbound where it gives {}", instance.graph.ty(instance.before)))
        }
    }
}

/// Products, quotients and shifts are much easier one constant at a time. Any doubt is left to the general proof.
fn holds_by_cases(
    solver: &mut Solver,
    rule: Rule,
    instance: &Instance<'_>,
    formula: &mut Formula,
    claim: &str,
) -> Outcome<bool> {
    let graph = &instance.graph;
    let mut scripts = Vec::new();
    if let Some(&power) = rule.condition.as_ref().and_then(power_of_two).and_then(|name| instance.variables.get(&name))
    {
        let name = formula.bits(graph, power)?;
        let powers: Vec<Vec<i64>> = (0..graph.ty(power).bits()).map(|bit| vec![1 << bit]).collect();
        scripts.push(formula.doubt_at(claim, &[name], &powers));
    } else if let counts @ [first, ..] = &shift_counts(graph, instance.before)[..] {
        let names: Vec<String> = counts.iter().map(|&count| formula.bits(graph, count)).collect::<Outcome<_>>()?;
        let width = graph.ty(*first).bits();
        let rows = combinations(counts.iter().map(|_| (0..width.into()).collect()));
        for rows in rows.chunks(rows.len() * 8 / width as usize) {
            scripts.push(formula.doubt_low_bits(claim, &names, width.ilog2(), rows));
        }
    }
    for script in &scripts {
        if solver.solve(script, &[])? != Answer::Never {
            return Ok(false);
        }
    }
    Ok(!scripts.is_empty())
}

/// The holes that are the counts of shifts, at or below `node`.
fn shift_counts(graph: &Graph, node: NodeId) -> Vec<NodeId> {
    use BinaryOp::{Rotl, Rotr, Sar, Shl, Shr};
    let mut counts: Vec<NodeId> =
        graph.operands(node).iter().flat_map(|&operand| shift_counts(graph, operand)).collect();
    if let (Op::Binary(Shl | Shr | Sar | Rotl | Rotr), &[_, count]) = (graph.op(node), graph.operands(node))
        && matches!(graph.op(count), Op::Param(_))
        && !counts.contains(&count)
    {
        counts.push(count);
    }
    counts
}

/// A constant that `condition` requires to be a power of two.
fn power_of_two(condition: &Term) -> Option<Variable> {
    match *condition {
        Term::Apply(Head::Fact(Fact::IsPowerOfTwo), &[Term::Variable(name)]) => Some(name),
        Term::Apply(Head::Both, parts) => parts.iter().find_map(power_of_two),
        _ => None,
    }
}

/// The proofs of rules take `opposite(t)` to be `t == 0`.
fn prove_opposites(solver: &mut Solver) -> Outcome {
    let tests = Cond::ALL.iter().copied().map(Op::Compare).chain(FloatCond::ALL.iter().copied().map(Op::FloatCompare));
    for op in tests {
        for (ty, operands) in operations::typings(op) {
            let (mut graph, mut formula) = (Graph::new(), Formula::default());
            let params = [0, 1].map(|index| graph.leaf(Op::Param(index), operands[0]));
            let test = add(&mut graph, op, ty, &params);
            let denial = opposite(&mut graph.at(test), test);
            let claim = format!("(xor {} {})", formula.holds(&graph, test)?, formula.holds(&graph, denial)?);
            if solver.solve(&formula.doubt(&claim), &[])? != Answer::Never {
                return Err(format!("that of {op:?} on {} is not {:?}", operands[0], graph.op(denial)));
            }
        }
    }
    Ok(Verdict::Proved)
}
