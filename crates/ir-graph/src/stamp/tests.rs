//! Soundness: exhaustively at 4 bits, and on boundary and random values of every real type.

use proptest::prelude::*;

use super::int_ops::{self, Width};
use super::ints::Ints;
use super::*;
use crate::hash::HashSet;
use crate::{BinaryOp, Cond, DivideOp, FloatCond, UnaryOp};

const NIBBLE: Width = Width(4);

/// A set of 4-bit values, with a bit for each.
type Members = u16;

fn members(set: &Ints) -> Members {
    (-8..8).filter(|&value| set.contains(value)).map(member).sum()
}

fn member(value: i64) -> Members {
    1 << (value & 15)
}

fn values(members: Members) -> impl Iterator<Item = i64> + Clone {
    (-8..8).filter(move |&value| members & member(value) != 0)
}

fn hull(members: Members) -> Ints {
    values(members).fold(Ints::EMPTY, |all, value| all.union(&Ints::constant(value)))
}

/// Every signed range, unsigned range and bit pattern.
fn nibble_sets() -> Vec<(Ints, Members)> {
    let pairs = || (0..16).flat_map(|a| (0..16).map(move |b| (a, b)));
    let ranges = pairs().filter(|(a, b)| a <= b).flat_map(|(a, b)| [(a, b), (a - 8, b - 8)]);
    let ranges = ranges.map(|(first, last)| NIBBLE.wrapped(first, last));
    let patterns = pairs().filter(|(a, b)| a & b == 0).map(|(zeros, ones)| NIBBLE.bits(zeros as u64, ones as u64));
    let mut seen = HashSet::default();
    let sets = ranges.chain(patterns).map(|set| set.tighten()).filter(|&set| seen.insert(set));
    sets.map(|set| (set, members(&set))).collect()
}

/// Checks `transfer` on all pairs of sets. `exact` gives what it must hold for one pair of values.
fn check_pairs(name: &str, transfer: impl Fn(&Ints, &Ints) -> Ints, exact: impl Fn(i64, i64) -> Option<i64>) {
    let sets = nibble_sets();
    for (a, in_a) in &sets {
        let column = |y| hull(values(*in_a).filter_map(|x| exact(x, y)).fold(0, |all, z| all | member(z)));
        let columns: Vec<Ints> = (-8..8).map(column).collect();
        for (b, in_b) in &sets {
            let result = transfer(a, b);
            let sound = values(*in_b).all(|y| columns[(y + 8) as usize].is_subset_of(&result));
            assert!(sound && result.is_subset_of(&NIBBLE.full()), "{name} of {a:?} and {b:?} gave {result:?}");
        }
    }
}

#[test]
fn tightening_keeps_the_members_and_nothing_else_of_every_nibble_set() {
    let sets = nibble_sets();
    for &(a, in_a) in &sets {
        for (b, in_b) in &sets {
            let (both, either) = (a.intersect(b), a.union(b));
            assert_eq!(members(&both), in_a & in_b, "{a:?} and {b:?}");
            assert_eq!(both.is_empty(), in_a & in_b == 0);
            assert_eq!((both.tighten(), either.tighten()), (both, either));
            assert!(hull(in_a | in_b).is_subset_of(&either));
            assert!(either.is_subset_of(&a.widen(b, &NIBBLE.full())));
        }
    }
}

#[test]
fn binary_operations_are_sound_on_all_nibble_sets() {
    for &op in BinaryOp::ALL.iter().filter(|op| op.accepts(Type::I8, Type::I8)) {
        let exact = |a: i64, b: i64| match op {
            BinaryOp::MulHighSigned => (a * b) >> 4,
            BinaryOp::MulHighUnsigned => ((a & 15) * (b & 15)) >> 4,
            BinaryOp::Shl | BinaryOp::Sar => fold::binary(op, Type::I8, a, b & 3),
            BinaryOp::Shr => (a & 15) >> (b & 3),
            BinaryOp::Rotl | BinaryOp::Rotr => fold::binary(op, Type::I8, (a & 15) * 17, b & 3),
            // In the high half of a byte, a nibble overflows just when it would by itself.
            BinaryOp::SMulOverflows => fold::binary(op, Type::I8, a << 4, b),
            BinaryOp::UMulOverflows => fold::binary(op, Type::I8, a << 4, b & 15),
            _ if op.overflow_of().is_some() => fold::binary(op, Type::I8, a << 4, b << 4),
            _ => fold::binary(op, Type::I8, a, b),
        };
        check_pairs(op.name(), |a, b| int_ops::binary(op, NIBBLE, a, b), |a, b| Some(exact(a, b)));
    }
}

#[test]
fn divisions_are_sound_on_all_nibble_sets() {
    for &op in DivideOp::ALL {
        let mask = if op.is_signed() { -1 } else { 15 };
        let exact = |a: i64, b: i64| Some(fold::divide(op, Type::I8, a & mask, b & mask));
        check_pairs(op.name(), |a, b| int_ops::divide(op, NIBBLE, a, b), exact);
    }
}

#[test]
fn comparisons_are_sound_on_all_nibble_sets() {
    for &cond in Cond::ALL {
        let holds = |a, b| fold::compare(cond, a, b);
        let outcomes = |a: &Ints, b: &Ints| Stamp::boolean(int_ops::decide(cond, a, b)).ints;
        check_pairs(cond.name(), outcomes, |a, b| Some(holds(a, b).into()));
        check_pairs(cond.name(), |a, b| int_ops::assume(cond, a, b).0, |a, b| holds(a, b).then_some(a));
        check_pairs(cond.name(), |a, b| int_ops::assume(cond, a, b).1, |a, b| holds(a, b).then_some(b));
    }
}

#[test]
fn unary_operations_are_sound_on_every_nibble_set() {
    let distinct: HashSet<Ints> = (1..=Members::MAX).map(hull).collect();
    for set in distinct {
        for value in values(members(&set)) {
            let bits = value as u8 & 15;
            for (op, to, result) in [
                (UnaryOp::Clz, 4, i64::from(bits.leading_zeros() - 4)),
                (UnaryOp::Ctz, 4, bits.trailing_zeros().min(4).into()),
                (UnaryOp::Popcount, 4, bits.count_ones().into()),
                (UnaryOp::Zext, 8, bits.into()),
                (UnaryOp::Sext, 8, value),
                (UnaryOp::Trunc, 2, value << 62 >> 62),
            ] {
                assert!(int_ops::unary(op, NIBBLE, Width(to), &set).contains(result), "{op:?} of {value} in {set:?}");
            }
        }
    }
}

fn bits_of(ty: Type) -> BoxedStrategy<i64> {
    if ty.is_float() {
        let specials = [0.0, 1.0, 0.5, 5e-324, 1e-45, 3.4e38, 2e19, f64::MAX, f64::INFINITY, f64::NAN];
        let magnitude = prop_oneof![3 => prop::sample::select(specials.to_vec()), 1 => 0.0..300.0, 1 => any::<f64>()];
        (magnitude, any::<bool>()).prop_map(move |(x, minus)| fold::from_float(ty, if minus { -x } else { x })).boxed()
    } else {
        let boundary = (0..64u32, -2..3i64, any::<bool>())
            .prop_map(|(bit, near, minus)| (if minus { -1i64 } else { 1 } << bit).wrapping_add(near));
        let limit = (-3..3i64).prop_map(move |near| ty.min_signed().wrapping_add(near));
        prop_oneof![boundary, limit, -9..9i64, any::<i64>()].prop_map(move |bits| ty.wrap(bits)).boxed()
    }
}

/// A stamp with some of its members.
type Sample = (Stamp, Vec<i64>);

fn sample(ty: Type) -> impl Strategy<Value = Sample> {
    (prop::collection::vec(bits_of(ty), 1..4), prop::collection::vec(bits_of(ty), 6)).prop_map(move |(some, more)| {
        let stamp = some.iter().fold(Stamp::empty(ty), |all, &bits| all.union(Stamp::constant(ty, bits)));
        assert!(some.iter().all(|&bits| stamp.contains(bits)));
        (stamp, some.into_iter().chain(more).filter(|&bits| stamp.contains(bits)).collect())
    })
}

fn two_samples() -> impl Strategy<Value = (Sample, Sample)> {
    prop::sample::select(Type::VALUES).prop_flat_map(|ty| (sample(ty), sample(ty)))
}

fn check_values(a: Stamp, x: i64, b: Stamp, y: i64) {
    let ty = a.ty();
    let context = || format!("{x:#x} in {a:?}, {y:#x} in {b:?}");
    for &op in BinaryOp::ALL.iter().filter(|op| op.accepts(ty, ty)) {
        assert!(binary(op, a, b).contains(fold::binary(op, ty, x, y)), "{op:?}: {}", context());
    }
    for &op in DivideOp::ALL.iter().filter(|_| ty.is_int()) {
        assert!(divide(op, a, b).contains(fold::divide(op, ty, x, y)), "{op:?}: {}", context());
    }
    for &cond in Cond::ALL.iter().filter(|_| !ty.is_float()) {
        let (outcome, (left, right)) = (fold::compare(cond, x, y), assume(cond, a, b));
        assert_ne!(decide(cond, a, b), Some(!outcome), "{cond:?}: {}", context());
        assert!(!outcome || left.contains(x) && right.contains(y), "{cond:?}: {}", context());
    }
    for &cond in FloatCond::ALL.iter().filter(|_| ty.is_float()) {
        let outcome = fold::float_compare(cond, ty, x, y);
        let (left, right) = assume_float(cond, outcome, a, b);
        assert_ne!(decide_float(cond, a, b), Some(!outcome), "{cond:?}: {}", context());
        assert!(left.contains(x) && right.contains(y), "{cond:?}: {}", context());
    }
    assert!(a.union(b).contains(x) && a.widen(b).contains(x) && a.widen(b).contains(y), "{}", context());
    assert_eq!(a.intersect(b).contains(x), b.contains(x), "{}", context());
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(4000))]

    #[test]
    fn operations_on_two_values_are_sound_at_every_type(((a, xs), (b, ys)) in two_samples()) {
        xs.iter().for_each(|&x| ys.iter().for_each(|&y| check_values(a, x, b, y)));
    }

    #[test]
    fn conversions_are_sound_at_every_type(((a, xs), _) in two_samples()) {
        for (&op, &to) in UnaryOp::ALL.iter().flat_map(|op| Type::VALUES.iter().map(move |to| (op, to))) {
            for &x in xs.iter().filter(|_| op.accepts(a.ty(), to)) {
                prop_assert!(unary(op, to, a).contains(fold::unary(op, a.ty(), to, x)), "{op:?} to {to} of {x:#x}");
            }
        }
    }

    #[test]
    fn text_reads_back(((a, _), (b, _)) in two_samples()) {
        for stamp in [a, a.intersect(b), a.widen(b), Stamp::full(a.ty())] {
            prop_assert_eq!(Stamp::parse(a.ty(), &stamp.to_string()), Some(stamp));
        }
    }
}

#[test]
fn widening_a_counter_soon_stops_at_its_sign() {
    let step = |i: Stamp| {
        let below = assume(Cond::Slt, i, Stamp::full(Type::I64)).0;
        binary(BinaryOp::Add, below, Stamp::constant(Type::I64, 1)).widen(i)
    };
    let third = step(step(step(Stamp::constant(Type::I64, 0))));
    assert_eq!((third, step(third)), (Stamp::signed(Type::I64, 0, i64::MAX), third));
}

#[test]
fn equality_with_zero_does_not_tell_its_sign() {
    let equal_to = |value: f64| {
        let constant = Stamp::constant(Type::F64, value.to_bits() as i64);
        assume_float(FloatCond::Eq, true, Stamp::full(Type::F64), constant).0
    };
    assert_eq!(equal_to(0.0).to_string(), "[-0.0..0.0]");
    assert_eq!(equal_to(0.0).as_constant(), None);
    assert_eq!(equal_to(1.5).as_constant(), Some(1.5f64.to_bits() as i64));
}

#[test]
fn text_names_only_what_is_known() {
    let multiple_of_four = binary(BinaryOp::And, Stamp::full(Type::I64), Stamp::constant(Type::I64, 252));
    assert_eq!(multiple_of_four.to_string(), "[0..252, zeros 0xffffffffffffff03]");
    assert_eq!(Stamp::non_null().to_string(), "[nonnull]");
    assert_eq!(Stamp::unsigned(Type::I8, 3, 200).to_string(), "[unsigned 3..200]");
    assert_eq!(Stamp::parse(Type::I8, "[1..x]"), None);
}
