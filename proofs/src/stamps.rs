//! Checks each function on stamps at 8 bits, for every member of the stamps that it is given.
//!
//! An operation on one stamp gets every signed range, unsigned range and pattern of known bits. There are five billion
//! pairs of those, so an operation on two gets the pairs of a [`family`]. The tests of `shoal-ir-graph` take all pairs
//! at 4 bits.

use shoal_ir_graph::Type::I8;
use shoal_ir_graph::hash::HashSet;
use shoal_ir_graph::{BinaryOp, Cond, DivideOp, FloatCond, Stamp, Type, UnaryOp, fold, stamp};

use crate::values::{Dice, boundaries};
use crate::{Claim, Outcome, Verdict};

/// A stamp, and some of the values that are tried: the positions of those that are its members.
struct Set {
    stamp: Stamp,
    members: Vec<usize>,
}

/// Stamps of one type, and the values with which they are tried.
struct Domain {
    values: Vec<i64>,
    sets: Vec<Set>,
}

pub(crate) fn claims() -> Vec<Claim> {
    let claim = |name: &str, check: fn() -> Outcome<String>| {
        Claim::new(format!("stamps: {name}"), move |_| check().map(Verdict::Bounded))
    };
    vec![
        claim("one operand", one_operand),
        claim("arithmetic", arithmetic),
        claim("operands from results", left_operands),
        claim("comparisons and lattice", comparisons),
        claim("floats", floats),
    ]
}

impl Domain {
    fn new(values: Vec<i64>, stamps: impl IntoIterator<Item = Stamp>) -> Self {
        let mut seen = HashSet::default();
        let with_members =
            |stamp: Stamp| Set { stamp, members: (0..values.len()).filter(|&at| stamp.contains(values[at])).collect() };
        let sets =
            stamps.into_iter().filter(|&stamp| !stamp.is_empty() && seen.insert(stamp)).map(with_members).collect();
        Self { values, sets }
    }

    /// Checks that `transfer` of two stamps holds every stamp that `exact` gives for two of their members.
    fn check_pairs(
        &self,
        name: &str,
        transfer: impl Fn(Stamp, Stamp) -> Stamp,
        exact: impl Fn(i64, i64) -> Stamp,
    ) -> Outcome<()> {
        let table: Vec<Vec<Stamp>> =
            self.values.iter().map(|&y| self.values.iter().map(|&x| exact(x, y)).collect()).collect();
        for left in &self.sets {
            let over_left =
                |row: &Vec<Stamp>| left.members.iter().fold(Stamp::empty(row[0].ty()), |all, &x| all.union(row[x]));
            let needed: Vec<Stamp> = table.iter().map(over_left).collect();
            for right in &self.sets {
                let result = transfer(left.stamp, right.stamp);
                if let Some(&y) = right.members.iter().find(|&&y| !needed[y].is_subset_of(result)) {
                    let (a, b, y, needed) = (left.stamp, right.stamp, self.values[y], needed[y]);
                    return Err(format!(
                        "{name} of {a} and {b} gave {result}, but with {y} on the right it is {needed}"
                    ));
                }
            }
        }
        Ok(())
    }

    fn check_each(&self) -> Outcome<()> {
        for Set { stamp, members } in &self.sets {
            for (&op, &to) in UnaryOp::ALL.iter().flat_map(|op| Type::VALUES.iter().map(move |to| (op, to))) {
                if op.accepts(stamp.ty(), to) {
                    let result = stamp::unary(op, to, *stamp);
                    let is_lost = |&&x: &&usize| !result.contains(fold::unary(op, stamp.ty(), to, self.values[x]));
                    if let Some(&x) = members.iter().find(is_lost) {
                        return Err(format!(
                            "{} of {stamp} gave {result}, which is wrong for {}",
                            op.name(),
                            self.values[x]
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    fn bounds(&self) -> String {
        format!("all 8-bit values, in all pairs of {} stamps", self.sets.len())
    }
}

fn ranges(ends: &[i64]) -> impl Iterator<Item = Stamp> {
    let both = |a: i64, b: i64| [Stamp::signed(I8, a, b), Stamp::unsigned(I8, I8.unsigned(a), I8.unsigned(b))];
    ends.iter().flat_map(move |&a| ends.iter().flat_map(move |&b| both(a, b)))
}

/// Every pattern in which only these `bits` may be known.
fn patterns(bits: u64) -> impl Iterator<Item = (u64, u64)> {
    let pairs = (0..256).flat_map(|zeros| (0..256).map(move |ones| (zeros, ones)));
    pairs.filter(move |(zeros, ones)| zeros & ones == 0 && (zeros | ones) & !bits == 0)
}

fn bytes() -> Vec<i64> {
    (-128..128).collect()
}

/// The ranges between boundaries, patterns at both ends of the byte, and the least stamps of a few random values.
fn family() -> Domain {
    let (mut dice, edges) = (Dice::default(), boundaries(I8));
    let hull = |_| {
        (0..1 + dice.below(3)).fold(Stamp::empty(I8), |all, _| all.union(Stamp::constant(I8, dice.value(I8, &edges))))
    };
    let known_bits = patterns(0b1100_0011).map(|(zeros, ones)| Stamp::with_bits(I8, zeros, ones));
    let ends = [-128, -127, -64, -2, -1, 0, 1, 2, 7, 8, 126, 127];
    Domain::new(bytes(), ranges(&ends).chain(known_bits).chain((0..300).map(hull)))
}

fn one_operand() -> Outcome<String> {
    let mut all: Vec<Stamp> = ranges(&bytes()).collect();
    for (zeros, ones) in patterns(255) {
        let stamp = Stamp::with_bits(I8, zeros, ones);
        if bytes().into_iter().any(|x| stamp.contains(x) != (x as u64 & zeros == 0 && x as u64 & ones == ones)) {
            return Err(format!("with_bits of zeros {zeros:#x} and ones {ones:#x} gave {stamp}"));
        }
        all.push(stamp);
    }
    let domain = Domain::new(bytes(), all);
    domain.check_each()?;
    // Nothing truncates from 8 bits.
    let (mut dice, ty) = (Dice::default(), Type::I16);
    let values: Vec<i64> = (-600..600).chain(32_000..33_500).map(|x| ty.wrap(x)).collect();
    let hulls: Vec<Stamp> = (0..3000)
        .map(|_| Stamp::constant(ty, dice.pick(&values)).union(Stamp::constant(ty, dice.pick(&values))))
        .collect();
    Domain::new(values, hulls).check_each()?;
    Ok(format!("all 8-bit values, in all {} ranges and patterns of bits", domain.sets.len()))
}

fn integer_operations() -> impl Iterator<Item = BinaryOp> {
    BinaryOp::ALL.iter().copied().filter(|op| op.accepts(I8, I8))
}

fn arithmetic() -> Outcome<String> {
    let domain = family();
    for op in integer_operations() {
        domain.check_pairs(
            op.name(),
            |a, b| stamp::binary(op, a, b),
            |x, y| Stamp::constant(I8, fold::binary(op, I8, x, y)),
        )?;
    }
    for &op in DivideOp::ALL {
        domain.check_pairs(
            op.name(),
            |a, b| stamp::divide(op, a, b),
            |x, y| Stamp::constant(I8, fold::divide(op, I8, x, y)),
        )?;
    }
    Ok(domain.bounds())
}

fn left_operands() -> Outcome<String> {
    let domain = family();
    for op in integer_operations() {
        let sources = |result: i64, y: i64| {
            let giving = (-128..128).filter(|&x| fold::binary(op, I8, x, y) == result);
            giving.fold(Stamp::empty(I8), |all, x| all.union(Stamp::constant(I8, x)))
        };
        domain.check_pairs(op.name(), |result, right| stamp::left_operand(op, result, right), sources)?;
    }
    Ok(domain.bounds())
}

fn only_if(ty: Type, is_member: bool, bits: i64) -> Stamp {
    if is_member { Stamp::constant(ty, bits) } else { Stamp::empty(ty) }
}

fn lattice(domain: &Domain, ty: Type) -> Outcome<()> {
    let both = |x: i64, y: i64| Stamp::constant(ty, x).union(Stamp::constant(ty, y));
    domain.check_pairs("union", Stamp::union, both)?;
    domain.check_pairs("widen", Stamp::widen, both)?;
    domain.check_pairs("intersect", Stamp::intersect, |x, y| only_if(ty, x == y, x))
}

fn comparisons() -> Outcome<String> {
    let domain = family();
    for &cond in Cond::ALL {
        let (name, holds) = (cond.name(), |x: i64, y: i64| fold::compare(cond, x, y));
        domain.check_pairs(
            name,
            |a, b| Stamp::boolean(stamp::decide(cond, a, b)),
            |x, y| Stamp::boolean(Some(holds(x, y))),
        )?;
        domain.check_pairs(name, |a, b| stamp::assume(cond, a, b).0, |x, y| only_if(I8, holds(x, y), x))?;
        domain.check_pairs(name, |a, b| stamp::assume(cond, a, b).1, |x, y| only_if(I8, holds(x, y), y))?;
    }
    lattice(&domain, I8)?;
    Ok(domain.bounds())
}

fn floats() -> Outcome<String> {
    for ty in [Type::F32, Type::F64] {
        let values = boundaries(ty);
        let (single, nan) = (|bits: i64| Stamp::constant(ty, bits), fold::from_float(ty, f64::NAN));
        let limits = [0.0, fold::to_float(ty, 1), 0.5, 1.0, 255.5, 2f64.powi(63), f64::INFINITY];
        let ends: Vec<i64> = limits.into_iter().flat_map(|x| [x, -x]).map(|x| fold::from_float(ty, x)).collect();
        let ranges = ends.iter().flat_map(|&a| ends.iter().map(move |&b| single(a).union(single(b))));
        let domain = Domain::new(values, ranges.flat_map(|range| [range, range.union(single(nan)), single(nan)]));
        domain.check_each()?;
        for &op in BinaryOp::ALL.iter().filter(|op| op.accepts(ty, ty)) {
            domain.check_pairs(op.name(), |a, b| stamp::binary(op, a, b), |x, y| single(fold::binary(op, ty, x, y)))?;
        }
        for &cond in FloatCond::ALL {
            let (name, holds) = (cond.name(), |x: i64, y: i64| fold::float_compare(cond, ty, x, y));
            domain.check_pairs(
                name,
                |a, b| Stamp::boolean(stamp::decide_float(cond, a, b)),
                |x, y| Stamp::boolean(Some(holds(x, y))),
            )?;
            for outcome in [true, false] {
                let assume = |a: Stamp, b: Stamp| stamp::assume_float(cond, outcome, a, b);
                domain.check_pairs(name, |a, b| assume(a, b).0, |x, y| only_if(ty, holds(x, y) == outcome, x))?;
                domain.check_pairs(name, |a, b| assume(a, b).1, |x, y| only_if(ty, holds(x, y) == outcome, y))?;
            }
        }
        lattice(&domain, ty)?;
    }
    Ok("boundary values, in all pairs of ranges between 14 of them".into())
}
