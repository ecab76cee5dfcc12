//! How many trips a loop makes, and how far its progressions get in them.

use std::cell::LazyCell;

use super::counters::cancel;
use super::linear::as_integer;
use super::{Exit, Linear, Loop, Progression, Reading};
use crate::{BinaryOp, Comparison, Cond, DivideOp, Emit, Graph, Hint, NodeId, Op, Stamp, Type, UnaryOp, stamp};

/// With fewer than this many trips, and steps below [`LONGEST_STEP`], nothing moves by 2^62: so it cannot wrap unseen.
const SHORT_RUN: i64 = 1 << 32;
const LONGEST_STEP: i64 = 1 << 29;
/// How many exits are tried as a loop's count.
const MAX_EXITS: usize = 8;

/// An exit that every trip passes, and at which the loop goes on until a progression comes to an invariant limit.
///
/// The test may be at the top of the loop or anywhere below, at any width, signed, unsigned or `!=`. It *passes* some
/// number of times, and then fails, unless another exit is taken first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counted {
    /// Where it is tested.
    pub exit: Exit,
    /// What is tested.
    pub value: Progression,
    /// What that is compared with.
    pub limit: NodeId,
    /// How, with the lesser of the two on the left.
    pub cond: Cond,
    /// Whether the value is the lesser.
    pub counts_up: bool,
}

impl<'a> Loop<'a> {
    /// The exits that count, in order. One that must trap is a check, and no count.
    pub fn counts<'g>(&self, graph: &'g Graph) -> impl Iterator<Item = Counted> + use<'a, 'g> {
        let this = *self;
        self.endings(graph).filter_map(move |exit| this.counted_at(graph, exit))
    }

    /// The exits that may count: the first few that need not end in a trap. If all must, as where a call of `exit`
    /// follows the loop, those that do not trap at once.
    pub fn endings<'g>(&self, graph: &'g Graph) -> impl Iterator<Item = Exit> + use<'a, 'g> {
        let cfg = self.nest().cfg();
        let (this, must_trap) = (*self, |arm: NodeId| cfg.must_trap(cfg.block_of(arm)));
        let is_doomed = LazyCell::new(move || this.ways_out().all(must_trap));
        let is_ending = move |exit: &Exit| !must_trap(exit.leave) || graph.arm_trap(exit.leave).is_none() && *is_doomed;
        self.exits(graph).filter(is_ending).take(MAX_EXITS)
    }

    /// The count that is likeliest to end the loop.
    pub fn counted(&self, graph: &Graph) -> Option<Counted> {
        self.counts(graph).min_by_key(|counted| counted.exit.is_unlikely)
    }

    /// `exit` as a count, if it is one.
    pub fn counted_at(&self, graph: &Graph, exit: Exit) -> Option<Counted> {
        let Comparison { cond, left, right } = graph.comparison_in(exit.stay)?;
        let (value, limit, is_left) = self.varying_and_bound(graph, left, right).filter(|_| cond != Cond::Eq)?;
        let value = self.progression(graph, value)?;
        let rises = seems_to_rise(value.step());
        let counts_up = if cond == Cond::Ne { rises } else { is_left };
        let approaches = value.step().as_constant().is_none_or(|step| step != 0 && rises == counts_up);
        approaches.then_some(Counted { exit, value, limit, cond, counts_up })
    }

    /// Of two values of which just one varies: that one, the other, and whether the first is `left`.
    pub fn varying_and_bound(&self, graph: &Graph, left: NodeId, right: NodeId) -> Option<(NodeId, NodeId, bool)> {
        let invariant =
            |node: NodeId| [node, graph.unrefined(node)].into_iter().find(|&node| !self.varies(graph, node));
        match (invariant(left), invariant(right)) {
            (None, Some(bound)) => Some((left, bound, true)),
            (Some(bound), None) => Some((right, bound, false)),
            _ => None,
        }
    }
}

/// The sign of a constant step, or else a guess at it.
fn seems_to_rise(step: &Linear) -> bool {
    step.terms().first().map_or(step.offset() >= 0, |term| term.coefficient > 0)
}

/// What is known before the program runs.
impl Counted {
    /// Whether the test still passes at the limit itself.
    pub fn is_inclusive(&self) -> bool {
        matches!(self.cond, Cond::Sle | Cond::Ule)
    }

    /// How often the test seems to pass, if that is a constant. It may be wrong where something wraps.
    pub fn constant_passes(&self, graph: &Graph) -> Option<u64> {
        let is_known = self.ends(graph).iter().all(|end| end.as_constant().is_some()) && self.stride().is_some();
        is_known.then(|| self.likely_passes(graph))
    }

    /// How often the test passes at most, if nothing wraps and a value of unknown range is not negative.
    pub fn likely_passes(&self, graph: &Graph) -> u64 {
        let [low, high] = self.ends(graph);
        let is_unknown = self.cond != Cond::Ne && low.min() == low.ty().min_signed() && low.max() >= 0;
        let low = if is_unknown { low.intersect(Stamp::signed(low.ty(), 0, i64::MAX)) } else { low };
        self.passes_between(low, high, self.stride().unwrap_or(1))
    }

    /// Whether a hint says that the test passes only a few times.
    pub fn is_brief(&self, graph: &Graph) -> bool {
        matches!(graph.op(self.exit.branch), Op::Branch(Hint::Even))
    }

    /// How often the test passes at most, for certain.
    pub fn most_passes(&self, graph: &Graph) -> Option<u64> {
        let ([low, high], stride) = (self.ends(graph), self.stride().filter(|_| self.value.is_unconditional())?);
        let ends = match Reading::of(self.cond) {
            None => {
                stride == 1
                    || stamp::binary(BinaryOp::Sub, high, low)
                        .as_constant()
                        .is_some_and(|gap| low.ty().unsigned(gap).is_multiple_of(stride))
            }
            Some(reading) => {
                let (min, max) = reading.limits(low.ty());
                let room = if self.counts_up { max - reading.bounds(high).1 } else { reading.bounds(low).0 - min };
                room >= i128::from(stride) - 1 + i128::from(self.is_inclusive())
            }
        };
        (ends && !low.is_empty() && !high.is_empty()).then(|| self.passes_between(low, high, stride))
    }

    /// Whether the test never fails unless the conditions of its [`Trips`] hold, so that they hold after its exit.
    pub fn cannot_skip_its_limit(&self) -> bool {
        let hits = |stride: u64| stride == 1 || self.cond == Cond::Ne && stride.is_power_of_two();
        self.value.is_unconditional() && self.stride().is_some_and(hits)
    }

    /// The size of a constant step.
    fn stride(&self) -> Option<u64> {
        self.value.step().as_constant().map(i64::unsigned_abs)
    }

    /// What the lesser and the greater of the first value and the limit can be.
    fn ends(&self, graph: &Graph) -> [Stamp; 2] {
        let (first, limit) = (self.value.first_stamp(graph), stamp::evaluate(graph, self.limit));
        let limit = if limit.ty() == first.ty() { limit } else { Stamp::full(first.ty()) };
        if self.counts_up { [first, limit] } else { [limit, first] }
    }

    fn passes_between(&self, low: Stamp, high: Stamp, stride: u64) -> u64 {
        let gap = match Reading::of(self.cond) {
            None => stamp::binary(BinaryOp::Sub, high, low).umax().into(),
            Some(reading) => reading.bounds(high).1 - reading.bounds(low).0 + i128::from(self.is_inclusive()),
        };
        (gap.clamp(0, u64::MAX.into()) as u64).div_ceil(stride)
    }
}

/// The count of a loop as nodes that can run before it, with the conditions under which they are right.
#[derive(Clone, Debug)]
pub struct Trips {
    is_reached: NodeId,
    passes: NodeId,
    conditions: Vec<NodeId>,
    /// The distance from the first value to the limit, as an `i64`, until it has been required to be short.
    long_gap: Option<NodeId>,
    /// The count's step with its sign taken off, the same as an `i64` node, and a bound on that times `passes`.
    stride_form: Linear,
    stride: NodeId,
    reach: NodeId,
}

/// Which trips of a counted loop something runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Those in which the test passes: it lies after the test.
    Passing,
    /// Also the one in which the test fails: it lies before the test.
    All,
}

impl Counted {
    /// Adds the nodes that count the trips.
    pub fn emit(&self, emit: &mut impl Emit) -> Option<Trips> {
        let stride_form = Linear::zero(64).plus(self.value.step(), if self.counts_up { 1 } else { -1 })?;
        let stride = stride_form.emit(emit, Type::I64);
        let (first, limit) = (self.value.emit_first(emit), as_integer(emit, self.limit));
        let (low, high) = if self.counts_up { (first, limit) } else { (limit, first) };
        let gap = emit.binary(BinaryOp::Sub, high, low);
        let gap = cancel(emit, gap);
        let gap = emit.resize(UnaryOp::Zext, Type::I64, gap);

        let mut conditions = Vec::new();
        if stride_form.as_constant().is_none_or(|stride| stride < 0) {
            let less = emit.binary_const(BinaryOp::Add, stride, -1);
            conditions.push(emit.compare_const(Cond::Ult, less, LONGEST_STEP));
        }
        let (is_reached, reach) = match Reading::of(self.cond) {
            None => {
                if stride_form.as_constant() != Some(1) {
                    let rest = emit.divide(DivideOp::UnsignedRem, gap, stride);
                    conditions.push(emit.compare_const(Cond::Eq, rest, 0));
                }
                (emit.constant(Type::I8, 1), gap)
            }
            Some(reading) => {
                // The value that fails the test lies up to this far past the limit, and must not have wrapped.
                let overshoot = emit.binary_const(BinaryOp::Add, stride, i64::from(self.is_inclusive()) - 1);
                if emit.graph().as_const(overshoot) != Some(0) {
                    let room = self.emit_room(emit, reading, limit);
                    conditions.push(emit.compare(Cond::Ule, overshoot, room));
                }
                (emit.compare(reading.at_most(), low, high), emit.binary(BinaryOp::Add, gap, overshoot))
            }
        };

        let passes = emit.divide(DivideOp::UnsignedDiv, reach, stride);
        let long_gap = Some(gap).filter(|_| self.value.ty() == Type::I64);
        let mut trips = Trips { is_reached, passes, conditions, long_gap, stride_form, stride, reach };
        trips.require_no_wrap_inside(emit, &self.value, Extent::All)?;
        Some(trips)
    }

    /// How far the value can go past `limit` before it wraps, as an `i64`.
    fn emit_room(&self, emit: &mut impl Emit, reading: Reading, limit: NodeId) -> NodeId {
        let (ty, (min, max)) = (self.value.ty(), reading.limits(self.value.ty()));
        let room = if self.counts_up {
            let max = emit.constant(ty, max as i64);
            emit.binary(BinaryOp::Sub, max, limit)
        } else {
            emit.binary_const(BinaryOp::Sub, limit, min as i64)
        };
        emit.resize(UnaryOp::Zext, Type::I64, room)
    }
}

impl Trips {
    /// A condition that the value does not start beyond the limit. If it does, the test passes never.
    pub fn is_reached(&self) -> NodeId {
        self.is_reached
    }

    /// How often the test passes, as an unsigned `i64`, given [`Self::is_reached`] and [`Self::conditions`].
    pub fn passes(&self) -> NodeId {
        self.passes
    }

    /// What must hold for the count to be right, and for each [span](Self::span) that was asked for so far.
    pub fn conditions(&self) -> &[NodeId] {
        &self.conditions
    }

    /// Two integers, in this reading, between which `value` stays in all of the trips of `extent`.
    ///
    /// Adds to the conditions that `value` moves one way and does not wrap. If there is no such trip, the result means
    /// nothing.
    pub fn span(
        &mut self,
        emit: &mut impl Emit,
        value: &Progression,
        reading: Reading,
        extent: Extent,
    ) -> Option<[NodeId; 2]> {
        self.require_no_wrap_inside(emit, value, extent)?;
        self.span_of_sum(emit, value, reading, extent)
    }

    fn require_no_wrap_inside(&mut self, emit: &mut impl Emit, value: &Progression, extent: Extent) -> Option<()> {
        let mut extended = value.extended().into_iter();
        extended.try_for_each(|(narrow, reading)| self.span_of_sum(emit, narrow, reading, extent).map(drop))
    }

    fn span_of_sum(
        &mut self,
        emit: &mut impl Emit,
        value: &Progression,
        reading: Reading,
        extent: Extent,
    ) -> Option<[NodeId; 2]> {
        let (ty, first) = (value.ty(), value.emit_first(emit));
        let (rises, movement) = self.movement(emit, value, extent)?;
        let wide_first = emit.resize(reading.extension(), Type::I64, first);
        let wide_last = emit.binary(if rises { BinaryOp::Add } else { BinaryOp::Sub }, wide_first, movement);
        let wide_last = cancel(emit, wide_last);
        let last = emit.truncate(ty, wide_last);
        let [least, greatest] = if rises { [first, last] } else { [last, first] };

        let [min, max] = <[i128; 2]>::from(reading.limits(ty)).map(|limit| emit.constant(Type::I64, limit as i64));
        self.conditions.push(match ty {
            Type::I64 => emit.compare(reading.at_most(), least, greatest),
            _ if rises => emit.compare(Cond::Sle, wide_last, max),
            _ => emit.compare(Cond::Sle, min, wide_last),
        });
        Some([least, greatest])
    }

    /// Whether `value` rises, and an unsigned `i64` bound on how far it moves.
    fn movement(&mut self, emit: &mut impl Emit, value: &Progression, extent: Extent) -> Option<(bool, NodeId)> {
        let step = Linear::zero(64).plus(value.step(), 1)?;
        let has_unit_step = matches!(step.as_constant(), Some(1 | -1));
        // A move by less than 2^64 shows in the order of its ends, if those are 64 bits wide.
        if let Some(gap) = self.long_gap.take_if(|_| !has_unit_step || value.ty() != Type::I64) {
            self.conditions.push(emit.compare_const(Cond::Ult, gap, SHORT_RUN));
        }
        let skipped = i64::from(extent == Extent::Passing);

        // This spares a division where the count's own step is not constant.
        if let Some(ratio) = self.ratio_to_stride(&step) {
            let last_step = emit.binary_const(BinaryOp::Mul, self.stride, skipped);
            let travel = emit.binary(BinaryOp::Sub, self.reach, last_step);
            let travel = cancel(emit, travel);
            return Some((ratio > 0, emit.binary_const(BinaryOp::Mul, travel, ratio.abs())));
        }
        let rises = seems_to_rise(&step);
        let size = Linear::zero(64).plus(&step, if rises { 1 } else { -1 })?.emit(emit, Type::I64);
        self.conditions.push(emit.compare_const(Cond::Ult, size, LONGEST_STEP));
        let last_trip = emit.binary_const(BinaryOp::Sub, self.passes, skipped);
        Some((rises, emit.binary(BinaryOp::Mul, last_trip, size)))
    }

    /// The small constant by which a stride that is not constant must be multiplied to give `step`.
    fn ratio_to_stride(&self, step: &Linear) -> Option<i64> {
        let [own, other] = [&self.stride_form, step].map(|form| form.terms().first().map(|term| term.coefficient));
        let ratio = i64::from(other?) / i64::from(own?);
        (ratio.abs() < LONGEST_STEP && step.plus(&self.stride_form, -ratio)?.as_constant() == Some(0)).then_some(ratio)
    }
}
