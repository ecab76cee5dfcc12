//! How many lanes to use, if any. Costs are about instructions.

use shoal_ir_graph::analysis::Loop;
use shoal_ir_graph::{BinaryOp, Feature, Graph, Op, Reading, Target, Type, UnaryOp};
use smallvec::{SmallVec, smallvec};

use crate::access::Access;
use crate::expression::{Expression, Id};
use crate::plan::Plan;
use crate::refusal::Refusal;
use crate::registers::{NARROW_BYTES, Registers};

/// The most registers that one value may take, unless the loop cannot do with fewer.
const MAX_PARTS: u32 = 4;
/// A loop gets more lanes than a register has while it then costs no more than this.
const UNROLLED_COST: u32 = 36;
/// What counting and repeating cost, and a branch on data, which is often mispredicted.
const LOOP_COST: u32 = 2;
const BRANCH_COST: u32 = 3;
/// What a lane costs that the processor must mask or convert by itself.
const LANE_COST: u32 = 4;

/// The lanes of the main loop, and of one for what that leaves.
pub(crate) fn choose_stages(
    graph: &Graph,
    shape: &Loop<'_>,
    plan: &Plan,
    target: &Target,
) -> Result<SmallVec<[u32; 2]>, Refusal> {
    let (all, widths) = (&plan.expressions, &plan.widths);
    let computed = || {
        all.ids().filter(|&id| {
            widths.is_needed(id) && all[id].varies && !matches!(all[id].expression, Expression::Counter(_))
        })
    };
    let in_memory = || plan.accesses.all.iter().map(|access| access.place.ty.bits());
    let lane_bits = || computed().map(|id| widths.bits(id)).chain(in_memory());
    let (narrowest, widest) = (lane_bits().min().unwrap_or(64), lane_bits().max().unwrap_or(64));
    let in_register = |bits: u32| 8 * plan.register_bytes / bits;

    let (least, passes) = (least_lanes(plan), plan.counted.likely_passes(graph).min(u32::MAX.into()) as u32);
    if least > plan.dependences.max_lanes {
        return Err(Refusal::Dependence);
    } else if least > passes {
        return Err(Refusal::Short);
    }
    let most = 1 << plan.dependences.max_lanes.min(passes).min(MAX_PARTS * in_register(widest)).max(least).ilog2();
    let (natural, cost) = (in_register(narrowest).min(most), |lanes: u32| vector_cost(plan, target, lanes));
    let mut lanes = natural;
    while 2 * lanes <= most.min(passes / 2) && cost(2 * lanes) <= UNROLLED_COST {
        lanes *= 2;
    }
    let pays = |lanes: u32| 4 * cost(lanes) <= 3 * lanes * scalar_cost(graph, shape, plan);
    if !pays(lanes) {
        return Err(Refusal::Unprofitable);
    }
    let tail = if plan.may_repeat_trips(lanes) { natural } else { (lanes / 8).max(4).min(natural).max(least) };
    let divides =
        plan.counted.constant_passes(graph).is_some_and(|passes| passes % u64::from(lanes) < tail.min(3).into());
    Ok(if tail < lanes && pays(tail) && !divides { smallvec![lanes, tail] } else { smallvec![lanes] })
}

/// Lanes that no trip has must stay out of masks, reversals and sums, so those fill their registers.
fn least_lanes(plan: &Plan) -> u32 {
    let needs_all = |access: &&Access| access.mask.is_some() || plan.accesses.is_reversed(access);
    let in_memory = plan.accesses.all.iter().filter(needs_all).map(|access| access.place.ty.bits());
    let filled = in_memory.chain(plan.accumulations.iter().map(|each| plan.widths.bits(each.term)));
    8 * NARROW_BYTES / filled.min().unwrap_or(64)
}

fn scalar_cost(graph: &Graph, shape: &Loop<'_>, plan: &Plan) -> u32 {
    use Expression::*;
    let all = &plan.expressions;
    let cost = |id: Id| match all[id].expression {
        Extend(..) | Truncate(_) | Counter(_) => 0,
        Binary(BinaryOp::FDiv, ..) | Unary(UnaryOp::Sqrt, _) => 4,
        Extreme(..) | Abs(_) | Convert(..) => 2,
        InLanes(..) => 3,
        _ => 1,
    };
    let work: u32 = all.ids().filter(|&id| plan.widths.is_needed(id) && all[id].varies).map(cost).sum();
    let stores = shape.control().filter(|&node| matches!(graph.op(node), Op::Store(_))).count();
    let has_branch = plan.accesses.all.iter().any(|access| access.mask.is_some());
    work + (stores + plan.accumulations.len()) as u32 + 1 + if has_branch { BRANCH_COST } else { 0 }
}

fn vector_cost(plan: &Plan, target: &Target, lanes: u32) -> u32 {
    let (all, widths, registers) = (&plan.expressions, &plan.widths, Registers::new(plan.register_bytes, lanes));
    let change = |id: Id, bits: u32| match widths.bits(id) {
        own if own == bits || !all[id].varies || matches!(all[id].expression, Expression::Counter(_)) => 0,
        own => registers.count(own.max(bits)),
    };
    let mut total = LOOP_COST;
    for id in all.ids().filter(|&id| widths.is_needed(id) && all[id].varies) {
        let bits = widths.bits(id);
        total += registers.count(bits) * cost_of_register(plan, id, lanes / registers.count(bits));
        total += all[id].expression.operands().iter().map(|&operand| change(operand, bits)).sum::<u32>();
    }
    for access in &plan.accesses.all {
        let bits = access.place.ty.bits();
        let is_masked_at_once = target.has(Feature::MaskedAccess) && bits >= 32;
        total += access.stored.into_iter().chain(access.mask).map(|id| change(id, bits)).sum::<u32>();
        total +=
            registers.count(bits) * (u32::from(access.stored.is_some()) + u32::from(plan.accesses.is_reversed(access)));
        total += match access.mask {
            Some(_) if is_masked_at_once => 2 * registers.count(bits),
            Some(_) => LANE_COST * lanes,
            None => 0,
        };
    }
    let joins = plan.accumulations.iter().map(|each| (each.term, widths.bits(each.term)));
    total
        + joins.map(|(term, bits)| registers.count(bits) * if bits < all.ty(term).bits() { 2 } else { 1 }).sum::<u32>()
}

/// What it costs to compute one register of `id`, which has `lanes` lanes.
fn cost_of_register(plan: &Plan, id: Id, lanes: u32) -> u32 {
    use Expression::*;
    let (all, bits) = (&plan.expressions, plan.widths.bits(id));
    let are_halves = |a: Id, b: Id| {
        [Reading::Signed, Reading::Unsigned].iter().any(|&it| all.fits(a, 32, it) && all.fits(b, 32, it))
    };
    match (all[id].expression, bits) {
        (Extend(..) | Truncate(_), _) => 0,
        (Binary(BinaryOp::Mul, a, b), 64) if !are_halves(a, b) => 7,
        (Binary(BinaryOp::Mul, ..), 8) | (Binary(BinaryOp::FMin | BinaryOp::FMax, ..), _) => 6,
        (Binary(BinaryOp::FDiv, ..) | Unary(UnaryOp::Sqrt, _), _) => 5,
        (Unary(UnaryOp::Popcount, _), _) => 8,
        (Convert(UnaryOp::FloatToSigned | UnaryOp::FloatToUnsigned, Type::I64, _), _) => LANE_COST * lanes,
        (Convert(UnaryOp::SignedToFloat, Type::I32, _) | Convert(UnaryOp::FloatConvert, ..), _) => 1,
        (Convert(..), _) => 5,
        (Extreme(..) | Abs(_) | Shift(BinaryOp::Sar, ..), 64) | (Shift(..), 8) => 3,
        (Select(..) | Counter(_) | Less(Reading::Unsigned, ..), _) => 2,
        _ => 1,
    }
}
