//! What holds of a loop's phis on every trip.
//!
//! The loop's count and the drift of its phis suggest bounds. Each is assumed at the header, and proved on each edge
//! that the walk then comes to. By induction on the trips, the guesses are true if all are proved. So a bad guess costs
//! another walk, and can never give wrong code.

use shoal_ir_graph::analysis::{Counted, Loop, Nest, Reading};
use shoal_ir_graph::hash::HashSet;
use shoal_ir_graph::{BinaryOp, BlockId, Cond, Graph, NodeId, Op, Stamp, stamp};
use smallvec::SmallVec;

use crate::facts::{Facts, Side, Term};

/// A loop phi, the side on which it is bounded, and in which reading.
pub(crate) type Guess = (NodeId, Side, Reading);

/// A bound on the phi of a guess, or on one that feeds it.
#[derive(Clone, Copy)]
struct Claim {
    guess: Guess,
    phi: NodeId,
    bound: Bound,
    /// One more than the index of the block's previous claim.
    previous: u32,
}

#[derive(Clone, Copy)]
enum Bound {
    Signed(Term),
    /// Another value, and `ult` or `ule`.
    Unsigned(NodeId, Cond),
}

impl Bound {
    fn reading(self) -> Reading {
        if let Bound::Signed(_) = self { Reading::Signed } else { Reading::Unsigned }
    }

    fn assume(self, facts: &mut Facts<'_>, value: NodeId, side: Side) {
        match (self, side) {
            (Bound::Signed(term), _) => facts.assume_bound(value, side, term),
            (Bound::Unsigned(other, cond), Side::Upper) => facts.assume_order(cond, value, other),
            (Bound::Unsigned(other, cond), Side::Lower) => facts.assume_order(cond, other, value),
        }
    }

    fn holds(self, facts: &mut Facts<'_>, value: NodeId, side: Side) -> bool {
        match (self, side) {
            (Bound::Signed(term), _) => {
                facts.is_bounded(value, side, term) || {
                    facts.best(value);
                    facts.is_bounded(value, side, term)
                }
            }
            (Bound::Unsigned(other, cond), Side::Upper) => facts.decide(cond, value, other) == Some(true),
            (Bound::Unsigned(other, cond), Side::Lower) => facts.decide(cond, other, value) == Some(true),
        }
    }
}

pub(crate) struct Induction<'a> {
    graph: &'a Graph,
    nest: Option<&'a Nest>,
    /// The guesses that failed in earlier walks, or `None` if no more guesses are allowed.
    refuted: Option<&'a HashSet<Guess>>,
    claims: Vec<Claim>,
    /// For each block, one more than the index of its last claim. Empty if there is no loop.
    last_claim: Vec<u32>,
    pub failed: Vec<Guess>,
}

impl<'a> Induction<'a> {
    pub(crate) fn new(graph: &'a Graph, nest: Option<&'a Nest>, refuted: Option<&'a HashSet<Guess>>) -> Self {
        let last_claim = vec![0; nest.map_or(0, |nest| nest.cfg().block_count())];
        Self { graph, nest, refuted, claims: Vec::new(), last_claim, failed: Vec::new() }
    }

    /// Gives stamps to the phis of `header`, if it is that of a loop with one way in, and makes guesses about them.
    pub(crate) fn enter_loop(&mut self, facts: &mut Facts<'_>, header: BlockId, phis: &[NodeId]) {
        let Some(shape) = self.nest.and_then(|nest| nest.headed_by(header)) else { return };
        let (graph, counts): (_, SmallVec<[Counted; 2]>) = (self.graph, shape.counts(self.graph).collect());
        let most_passes = counts.iter().filter_map(|counted| counted.most_passes(graph)).min();
        for &phi in phis.iter().filter(|&&phi| graph.ty(phi).is_int()) {
            let first = graph.phi_values(phi)[shape.entry()];
            let start = facts.best(first);
            if !start.is_full() {
                facts.define(phi, self.stamp_ahead(facts, &shape, phi, start, most_passes));
            }
            if self.refuted.is_some() && is_compared(graph, phi) {
                let own_counts = || counts.iter().filter(|counted| counted.value.sole_counter() == Some(phi));
                self.guess_start(facts, &shape, phi, own_counts().next());
                for counted in own_counts() {
                    self.guess_limit(facts, &shape, counted, first);
                }
            }
        }
    }

    /// Assumes the claims about the phis of `block`.
    pub(crate) fn assume(&self, facts: &mut Facts<'_>, block: BlockId) {
        self.claims_at(block).for_each(|claim| claim.bound.assume(facts, claim.phi, claim.guess.1));
    }

    /// Proves the claims about the phis of `block`, for its predecessor `index`.
    pub(crate) fn check_edge(&mut self, facts: &mut Facts<'_>, block: BlockId, index: usize) {
        let mut failed = std::mem::take(&mut self.failed);
        for &Claim { guess, phi, bound, .. } in self.claims_at(block) {
            if !bound.holds(facts, self.graph.phi_values(phi)[index], guess.1) {
                failed.push(guess);
            }
        }
        self.failed = failed;
    }

    fn claims_at(&self, block: BlockId) -> impl Iterator<Item = &Claim> {
        let claim = |link: u32| self.claims.get((link as usize).wrapping_sub(1));
        std::iter::successors(self.last_claim.get(block.index()).and_then(|&last| claim(last)), move |newer| {
            claim(newer.previous)
        })
    }

    /// Claims `bound` for each of `phis`, the first of which is the loop's own.
    fn guess(&mut self, shape: &Loop<'_>, phis: &[NodeId], side: Side, bound: Bound) {
        let guess = (phis[0], side, bound.reading());
        if self.refuted.is_none_or(|refuted| refuted.contains(&guess)) {
            return;
        }
        for &phi in phis {
            let last = &mut self.last_claim[shape.nest().cfg().block_of(self.graph.region_of(phi)).index()];
            self.claims.push(Claim { guess, phi, bound, previous: *last });
            *last = self.claims.len() as u32;
        }
    }

    /// Guesses that a phi that moves one way never passes its first value.
    fn guess_start(&mut self, facts: &mut Facts<'_>, shape: &Loop<'_>, phi: NodeId, count: Option<&Counted>) {
        let first = self.graph.phi_values(phi)[shape.entry()];
        let Some(drift) = shape.drift(self.graph, phi, |step| self.look_ahead(facts, step, None).min() >= 0) else {
            return;
        };
        let side = if drift.rises() { Side::Lower } else { Side::Upper };
        match count {
            Some(counted) if needs_unsigned_bounds(facts, counted, first) => {
                // The prover follows only a falling value in this reading.
                if !drift.rises() {
                    self.guess(shape, drift.phis(), side, Bound::Unsigned(first, Cond::Ule));
                }
            }
            _ => self.guess(shape, drift.phis(), side, Bound::Signed(facts.term(first))),
        }
    }

    /// Guesses that the counter gets no further than the last value that passes the test, plus a step.
    fn guess_limit(&mut self, facts: &mut Facts<'_>, shape: &Loop<'_>, counted: &Counted, first: NodeId) -> Option<()> {
        let (phi, tested_ahead) = counted.value.as_counter(self.graph)?;
        // A longer step that is tested before it is made says little.
        let step =
            counted.value.step().as_constant().filter(|&step| step.unsigned_abs() == 1 || step == tested_ahead)?;
        let side = if counted.counts_up { Side::Upper } else { Side::Lower };
        let last_passing = if counted.is_inclusive() { 0 } else { -side.sign() };
        let beyond_limit = last_passing + i128::from(step) - i128::from(tested_ahead);

        let bound = match (needs_unsigned_bounds(facts, counted, first), beyond_limit * side.sign()) {
            (false, _) => Bound::Signed(facts.term(counted.limit).plus(beyond_limit)),
            (true, 0) => Bound::Unsigned(counted.limit, Cond::Ule),
            (true, -1) => Bound::Unsigned(counted.limit, Cond::Ult),
            (true, _) => return None,
        };
        bound.holds(facts, first, side).then(|| self.guess(shape, &[phi], side, bound))
    }

    /// A stamp for `phi` that needs no proof: what a counter reaches in so many trips, or one that masks, shifts and
    /// divisions keep another phi in.
    fn stamp_ahead(
        &self,
        facts: &Facts<'_>,
        shape: &Loop<'_>,
        phi: NodeId,
        start: Stamp,
        passes: Option<u64>,
    ) -> Stamp {
        let (graph, ty) = (self.graph, start.ty());
        if let Some(step) = shape.counter(graph, phi).and_then(|counter| counter.step.as_constant()) {
            let trips = Stamp::unsigned(ty, 0, passes.unwrap_or(u64::MAX));
            return stamp::binary(BinaryOp::Add, start, stamp::binary(BinaryOp::Mul, trips, Stamp::constant(ty, step)));
        }
        let after = |assumed: Stamp| {
            let ahead = |value| self.look_ahead(facts, value, Some((phi, assumed)));
            shape.next_values(graph, phi).fold(start, |all, value| all.union(ahead(value)))
        };
        let non_negative = (start.min() >= 0).then(|| after(Stamp::signed(ty, 0, i64::MAX)));
        non_negative.filter(|stamp| stamp.min() >= 0).unwrap_or_else(|| after(Stamp::full(ty)))
    }

    /// The stamp of a value that the walk has not come to, if one phi has this stamp.
    fn look_ahead(&self, facts: &Facts<'_>, value: NodeId, assumed: Option<(NodeId, Stamp)>) -> Stamp {
        stamp::evaluate_with(self.graph, value, |node| match assumed {
            Some((phi, stamp)) if phi == node => Some(stamp),
            _ => facts.learnt(node).copied(),
        })
    }
}

/// Whether the count may run through values that are negative only if read as signed.
fn needs_unsigned_bounds(facts: &mut Facts<'_>, counted: &Counted, first: NodeId) -> bool {
    let [first, limit] = [first, counted.limit].map(|end| facts.best(end));
    let (least, greatest) = if counted.counts_up { (first, limit) } else { (limit, first) };
    match Reading::of(counted.cond) {
        Some(Reading::Signed) => false,
        Some(Reading::Unsigned) => greatest.min() < 0,
        // Such a loop is taken to run from or to a value that is not negative, whatever the other end is.
        None => greatest.min() < 0 && least.min() >= 0,
    }
}

/// Whether a bound on `phi` could decide anything. Guessing about the others would only risk another walk.
fn is_compared(graph: &Graph, phi: NodeId) -> bool {
    let is_test = |node| matches!(graph.op(node), Op::Compare(_));
    graph.users(phi).any(|user| is_test(user) || graph.as_offset(user).is_some() && graph.users(user).any(is_test))
}
