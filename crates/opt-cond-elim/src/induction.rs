//! What holds of a loop's phis on every trip.
//!
//! A bound is guessed from the shape of the loop, assumed at its header, and proved on each edge that the walk then
//! comes to. By induction on the trips, the guesses are true if all are proved. So a bad guess costs another walk, and
//! can never give wrong code.

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::hash::HashSet;
use shoal_ir_graph::{BinaryOp, BlockId, Cond, Graph, NodeId, Op, Stamp, stamp};
use smallvec::SmallVec;

use crate::facts::{Facts, Side, Term, as_mean, as_offset};

/// How many values may lie on the ways from a phi back to itself.
const FAMILY_LIMIT: usize = 48;
/// How many operations deep a value that the walk has not come to is evaluated.
const LOOKAHEAD: u32 = 3;

/// A loop phi, and whether the guess is at its upper bound.
pub(crate) type Guess = (NodeId, bool);

/// A bound on the phi of a guess, or on one that feeds it.
#[derive(Clone, Copy)]
struct Claim {
    guess: Guess,
    phi: NodeId,
    side: Side,
    bound: Term,
    /// One more than the index of the block's previous claim.
    previous: u32,
}

pub(crate) struct Induction<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    /// The guesses that failed in earlier walks, or `None` if no more guesses are allowed.
    refuted: Option<&'a HashSet<Guess>>,
    claims: Vec<Claim>,
    /// For each block, one more than the index of its last claim.
    last_claim: Vec<u32>,
    pub failed: Vec<Guess>,
}

impl<'a> Induction<'a> {
    pub(crate) fn new(graph: &'a Graph, schedule: &'a Schedule, refuted: Option<&'a HashSet<Guess>>) -> Self {
        let last_claim = vec![0; schedule.cfg().block_count()];
        Self { graph, schedule, refuted, claims: Vec::new(), last_claim, failed: Vec::new() }
    }

    /// Gives stamps to the phis of `header`, whose one way in is predecessor `entry`, and makes guesses about them.
    pub(crate) fn enter_loop(&mut self, facts: &mut Facts<'_>, header: BlockId, entry: usize, phis: &[NodeId]) {
        let graph = self.graph;
        for &phi in phis.iter().filter(|&&phi| graph.ty(phi).is_int()) {
            let first = graph.input(phi, 1 + entry);
            let start = facts.best(first);
            if !start.is_full() {
                facts.define(phi, self.stamp_ahead(facts, phi, entry, start));
            }
            if self.refuted.is_none() || !is_compared(graph, phi) {
                continue;
            }
            let Some((side, family)) = self.trend(facts, phi, header, entry) else { continue };
            self.guess(&family, side, facts.term(first));
            if let Some(limit) = self.limit(facts, phi, header, entry)
                && facts.is_bounded(first, side.opposite(), limit)
            {
                self.guess(&[phi], side.opposite(), limit);
            }
        }
    }

    /// Assumes the claims about the phis of `block`.
    pub(crate) fn assume(&self, facts: &mut Facts<'_>, block: BlockId) {
        self.claims_at(block).for_each(|claim| facts.assume_bound(claim.phi, claim.side, claim.bound));
    }

    /// Proves the claims about the phis of `block`, for its predecessor `index`.
    pub(crate) fn check_edge(&mut self, facts: &mut Facts<'_>, block: BlockId, index: usize) {
        let mut link = self.last_claim[block.index()];
        while let Some(&Claim { guess, phi, side, bound, previous }) = self.claim(link) {
            let value = self.graph.input(phi, 1 + index);
            if !facts.is_bounded(value, side, bound) {
                facts.best(value);
                if !facts.is_bounded(value, side, bound) {
                    self.failed.push(guess);
                }
            }
            link = previous;
        }
    }

    fn claim(&self, link: u32) -> Option<&Claim> {
        self.claims.get((link as usize).wrapping_sub(1))
    }

    fn claims_at(&self, block: BlockId) -> impl Iterator<Item = &Claim> {
        std::iter::successors(self.claim(self.last_claim[block.index()]), |claim| self.claim(claim.previous))
    }

    /// Claims `bound` for each phi of a family, the first of which is the loop's own.
    fn guess(&mut self, family: &[NodeId], side: Side, bound: Term) {
        let guess = (family[0], side == Side::Upper);
        if self.refuted.is_none_or(|refuted| refuted.contains(&guess)) {
            return;
        }
        for &phi in family {
            let last = &mut self.last_claim[self.schedule.cfg().block_of(self.graph.input(phi, 0)).index()];
            self.claims.push(Claim { guess, phi, side, bound, previous: *last });
            *last = self.claims.len() as u32;
        }
    }

    fn back_values(&self, phi: NodeId, entry: usize) -> impl Iterator<Item = NodeId> {
        let values = self.graph.inputs(phi)[1..].iter().enumerate();
        values.filter(move |&(index, _)| index != entry).map(|(_, &value)| value)
    }

    /// A stamp for `phi` that needs no test of the loop: one that masks, shifts and divisions keep it in.
    fn stamp_ahead(&self, facts: &Facts<'_>, phi: NodeId, entry: usize, start: Stamp) -> Stamp {
        let after = |assumed: Stamp| {
            let ahead = |value| self.look_ahead(facts, value, (phi, assumed), LOOKAHEAD);
            self.back_values(phi, entry).fold(start, |all, value| all.union(ahead(value)))
        };
        let full = Stamp::full(start.ty());
        let counts = |value| as_offset(self.graph, value).is_some_and(|(base, _)| base == phi);
        if self.back_values(phi, entry).any(counts) {
            return full;
        }
        let non_negative = (start.min() >= 0).then(|| after(Stamp::signed(start.ty(), 0, i64::MAX)));
        non_negative.filter(|stamp| stamp.min() >= 0).unwrap_or_else(|| after(full))
    }

    fn look_ahead(&self, facts: &Facts<'_>, value: NodeId, assumed: (NodeId, Stamp), depth: u32) -> Stamp {
        let (graph, op) = (self.graph, self.graph.op(value));
        if value == assumed.0 {
            assumed.1
        } else if depth > 0 && op.may_reorder() && facts.learnt(value).is_none() {
            let ahead = |input| self.look_ahead(facts, input, assumed, depth - 1);
            stamp::transfer(graph, op, graph.ty(value), graph.inputs(value), ahead)
        } else {
            facts.stamp(value)
        }
    }

    /// If `phi` seems to move one way only: the side on which its first value bounds it, and the phis it goes through.
    fn trend(
        &self,
        facts: &Facts<'_>,
        phi: NodeId,
        header: BlockId,
        entry: usize,
    ) -> Option<(Side, SmallVec<[NodeId; 4]>)> {
        let (graph, cfg) = (self.graph, self.schedule.cfg());
        let mut family = SmallVec::from_slice(&[phi]);
        let mut pending: SmallVec<[NodeId; 8]> = self.back_values(phi, entry).take(FAMILY_LIMIT).collect();
        let (mut rises, mut falls) = (false, false);
        let grows = |step| self.look_ahead(facts, step, (phi, facts.stamp(phi)), LOOKAHEAD).min() >= 0;
        for _ in 0..FAMILY_LIMIT {
            let Some(value) = pending.pop() else {
                return (rises != falls).then_some((if rises { Side::Lower } else { Side::Upper }, family));
            };
            let value = graph.unrefined(value);
            let is_mean = |value| as_mean(graph, value).is_some_and(|(ends, _)| ends.contains(&phi));
            if let Some((base, offset)) = as_offset(graph, value) {
                (rises, falls) = (rises || offset > 0, falls || offset < 0);
                pending.extend((!is_mean(base)).then_some(base));
                continue;
            }
            match (graph.op(value), graph.inputs(value)) {
                _ if family.contains(&value) => {}
                _ if is_mean(value) => falls = true,
                (Op::Phi, [region, values @ ..]) if values.len() < FAMILY_LIMIT => {
                    let block = cfg.block_of(*region);
                    if block == header || !cfg.dominators().dominates(header, block) {
                        return None;
                    }
                    family.push(value);
                    pending.extend_from_slice(values);
                }
                (Op::Binary(BinaryOp::Add), &[a, b]) => {
                    let is_base = |base, step| graph.op(base) == Op::Phi && step != phi && grows(step);
                    pending.push([(a, b), (b, a)].into_iter().find(|&(base, step)| is_base(base, step))?.0);
                    rises = true;
                }
                (Op::Binary(BinaryOp::Sub | BinaryOp::Shr | BinaryOp::Sar), &[base, step])
                | (Op::Divide(_), &[_, base, step])
                    if grows(step) =>
                {
                    pending.push(base);
                    falls = true;
                }
                _ => return None,
            }
        }
        None
    }

    /// For a phi that steps by one under a test against an invariant: the value at which the test stops it.
    fn limit(&self, facts: &mut Facts<'_>, phi: NodeId, header: BlockId, entry: usize) -> Option<Term> {
        let (graph, cfg) = (self.graph, self.schedule.cfg());
        let &[_, _] = cfg.predecessors(header) else { return None };
        let latch = cfg.predecessors(header)[1 - entry];
        let (_, step) = as_offset(graph, graph.input(phi, 2 - entry)).filter(|&(base, _)| base == phi)?;
        if step.unsigned_abs() != 1 {
            return None;
        }
        let (limit, overshoot) = graph.users(phi).take(FAMILY_LIMIT).find_map(|test| {
            let (Op::Compare(cond), &[a, b]) = (graph.op(test), graph.inputs(test)) else { return None };
            let branch = graph.sole_user(test).filter(|&user| matches!(graph.op(user), Op::Branch(_)))?;
            let arms = cfg.successors(cfg.block_of(branch));
            let (cond, less, more) = match arms.iter().position(|&arm| cfg.dominators().dominates(arm, latch))? {
                0 => (cond, a, b),
                _ => (cond.negate_swapped(), b, a),
            };
            let (counter, limit) = if step > 0 { (less, more) } else { (more, less) };
            let found = match cond {
                Cond::Ne => (if a == phi { b } else { a }, 0),
                Cond::Slt if counter == phi => (limit, 0),
                Cond::Sle if counter == phi => (limit, step),
                _ => return None,
            };
            self.is_invariant(found.0, header, LOOKAHEAD).then_some(found)
        })?;
        facts.best(limit);
        Some(facts.term(limit).plus(overshoot.into()))
    }

    /// Whether `value` is the same on all trips. A plain schedule may yet have it inside the loop.
    fn is_invariant(&self, value: NodeId, header: BlockId, depth: u32) -> bool {
        let above = |block| block != header && self.schedule.cfg().dominators().dominates(block, header);
        self.graph.op(value).is_leaf()
            || self.schedule.block_of(value).is_some_and(above)
            || depth > 0
                && self.graph.op(value).is_arithmetic()
                && self.graph.inputs(value).iter().all(|&input| self.is_invariant(input, header, depth - 1))
    }
}

/// Whether a bound on `phi` could decide anything. Guessing about the others would only risk another walk.
fn is_compared(graph: &Graph, phi: NodeId) -> bool {
    let is_test = |node| matches!(graph.op(node), Op::Compare(_));
    graph.users(phi).any(|user| is_test(user) || as_offset(graph, user).is_some() && graph.users(user).any(is_test))
}
