//! How wide the lanes of each expression are.
//!
//! Lanes hold the low bits of an integer. They may be narrower than its type if its users need no more bits, or if its
//! stamp shows that the rest are an extension. Only the needed bits are sure to be right.

use shoal_ir_graph::{BinaryOp, Reading, Type, UnaryOp};

use crate::expression::{Expression, Expressions, Id};
use crate::idioms::extreme_parts;

pub(crate) struct Widths(Vec<Width>);

#[derive(Clone, Copy, Default)]
struct Width {
    /// How many low bits its users need, or zero if it has none.
    needed: u32,
    lane_bits: u32,
    /// Whether all bits of the lanes are right.
    is_whole: bool,
}

const LANE_BITS: [u32; 4] = [8, 16, 32, 64];

impl Widths {
    pub(crate) fn new(all: &Expressions, roots: &[Id]) -> Self {
        let mut widths = Self(vec![Width::default(); all.ids().len()]);
        roots.iter().for_each(|&root| widths.0[root.0].needed = all.ty(root).bits());
        all.ids().rev().for_each(|id| widths.pass_on_need(all, id));
        for id in all.ids() {
            if widths.is_needed(id) {
                widths.0[id.0].lane_bits = widths.choose(all, id);
                widths.0[id.0].is_whole = widths.comes_out_whole(all, id);
            }
        }
        widths
    }

    pub(crate) fn is_needed(&self, id: Id) -> bool {
        self.0[id.0].needed > 0
    }

    pub(crate) fn needed(&self, id: Id) -> u32 {
        self.0[id.0].needed
    }

    pub(crate) fn bits(&self, id: Id) -> u32 {
        self.0[id.0].lane_bits
    }

    pub(crate) fn is_whole(&self, id: Id) -> bool {
        self.0[id.0].is_whole
    }

    fn pass_on_need(&mut self, all: &Expressions, id: Id) {
        use Expression::*;
        let own = self.needed(id);
        for (place, operand) in all[id].expression.operands().into_iter().enumerate().filter(|_| own > 0) {
            let needed = match (all[id].expression, place) {
                _ if all.ty(id).is_float() => 64,
                (Binary(BinaryOp::And, a, b), _) => {
                    let other = all[if place == 0 { b } else { a }].stamp;
                    own.min(other.as_constant().map_or(64, |mask| 64 - mask.leading_zeros()).max(1))
                }
                (Extend(..) | Truncate(_) | Binary(..), _) | (Shift(BinaryOp::Shl, ..), 0) | (Select(..), 1 | 2) => own,
                (Shift(_, _, count), 0) => own + greatest_count(all, count),
                _ => 64,
            };
            let known = &mut self.0[operand.0].needed;
            *known = needed.min(all.ty(operand).bits()).max(*known);
        }
    }

    fn choose(&self, all: &Expressions, id: Id) -> u32 {
        use Expression::*;
        let (ty, expression) = (all.ty(id), all[id].expression);
        // Narrowing takes instructions, so an operand's lanes stay if they can. Other sources come in any width.
        let is_given = |operand: &&Id| all[**operand].varies && !matches!(all[**operand].expression, Counter(_));
        let given = expression.operands().iter().filter(is_given).map(|&operand| self.bits(operand)).max().unwrap_or(8);
        // That the operands fit is not enough: users learn from the result's own stamp how to extend it.
        let holds_result = |bits: u32| bits >= self.needed(id) || all.reading_at(id, bits).is_some();
        let least_with = |does: &dyn Fn(u32) -> bool, limit: Type| {
            let suits = |bits: u32| bits >= limit.bits() || bits >= given && does(bits) && holds_result(bits);
            LANE_BITS.into_iter().find(|&bits| suits(bits)).unwrap_or(64)
        };
        let ordering = |reading: Reading, a: Id, b: Id| {
            least_with(&|bits| all.order_at([a, b], reading, bits).is_some(), all.ty(a))
        };
        let wrapping = || Type::int(self.needed(id)).bits().min(all.exact_width(id).max(given));
        match expression {
            _ if ty.is_float() => ty.bits(),
            Load(_) | Convert(..) | Unary(UnaryOp::Bitcast, _) => ty.bits(),
            InLanes(_, lane, ..) => lane.bits(),
            FloatTest(_, a, _) => all.ty(a).bits(),
            Equal(a, b) => ordering(Reading::Signed, a, b),
            Less(reading, a, b) => ordering(reading, a, b),
            Extreme(op, a, b) => ordering(extreme_parts(op).1, a, b),
            Abs(a) => least_with(&|bits| all.fits(a, bits, Reading::Signed), ty),
            Unary(_, a) => least_with(&|bits| all.fits(a, bits, Reading::Unsigned), ty),
            Shift(BinaryOp::Shl, _, count) => wrapping().max(Type::int(greatest_count(all, count) + 1).bits()),
            Shift(..) => least_with(&|bits| self.right_shift_at(all, id, bits).is_some(), ty),
            _ => wrapping(),
        }
    }

    /// The shift that gives the needed bits of the right shift `id` in lanes of `bits` bits, if one does.
    pub(crate) fn right_shift_at(&self, all: &Expressions, id: Id, bits: u32) -> Option<BinaryOp> {
        let Expression::Shift(op, a, count) = all[id].expression else { return None };
        let is_in_range = greatest_count(all, count) < bits;
        match () {
            _ if bits == all.ty(id).bits()
                && all[a].stamp.min() < 0
                && greatest_count(all, count) + self.needed(id) > bits =>
            {
                Some(op)
            }
            _ if greatest_count(all, count) + self.needed(id) <= bits => Some(BinaryOp::Shr),
            _ if is_in_range && all.fits(a, bits, Reading::Unsigned) => Some(BinaryOp::Shr),
            // A constant count can be cut to what leaves only the sign.
            _ if op == BinaryOp::Sar && all.fits(a, bits, Reading::Signed) => {
                (is_in_range || all.as_constant(count).is_some()).then_some(BinaryOp::Sar)
            }
            _ => None,
        }
    }

    fn comes_out_whole(&self, all: &Expressions, id: Id) -> bool {
        use Expression::*;
        let bits = self.bits(id);
        let is_right = |&operand: &Id| {
            let own = self.bits(operand);
            self.is_whole(operand)
                && (own >= bits || all.reading_at(operand, own).is_some() && own < all.ty(operand).bits())
        };
        match all[id].expression {
            _ if self.needed(id) >= bits => true,
            Shift(op, _, count) => op != BinaryOp::Shl && greatest_count(all, count) + self.needed(id) > bits,
            Extend(..) | Truncate(_) | Binary(..) | Select(..) => all[id].expression.operands().iter().all(is_right),
            _ => true,
        }
    }
}

/// The most that a shift by `count` moves bits.
fn greatest_count(all: &Expressions, count: Id) -> u32 {
    all[count].stamp.umax().min((all.ty(count).bits() - 1).into()) as u32
}
