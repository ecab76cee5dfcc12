//! Stamps as text.

use std::fmt;

use super::Stamp;
use super::int_ops::Width;
use crate::{Type, fold};

/// Prints the constraints in brackets, without the type: `[0..255, zeros 0x3]`, `[unsigned 1..200]`, `[nonnull]`,
/// `[nonzero]`, `[-1.5..inf, nan]`, `[any]` or `[empty]`. Bounds are inclusive.
impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.clauses().join(", "))
    }
}

impl fmt::Debug for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{self}", self.ty)
    }
}

impl Stamp {
    /// Reads a stamp of type `ty` as it is displayed. The brackets are optional.
    pub fn parse(ty: Type, text: &str) -> Option<Self> {
        let text = text.trim();
        let text = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let mut clauses = text.split(',').map(|clause| parse_clause(ty, clause.trim()));
        if ty.is_float() {
            clauses.try_fold(Self::empty(ty), |all, clause| Some(all.union(clause?)))
        } else {
            clauses.try_fold(Self::full(ty), |all, clause| Some(all.intersect(clause?)))
        }
    }

    fn clauses(self) -> Vec<String> {
        if self.is_empty() || self.is_full() {
            return vec![if self.is_full() { "any" } else { "empty" }.into()];
        }
        if self.ty.is_float() {
            let range = self.float_bounds().map(|(min, max)| format!("{min:?}..{max:?}"));
            return range.into_iter().chain(self.nan.then(|| "nan".into())).collect();
        }
        let non_zero = if self.ty == Type::Ptr { "nonnull" } else { "nonzero" };
        let candidates = [
            format!("{}..{}", self.min(), self.max()),
            if self.umin() == 1 { non_zero } else { "any" }.into(),
            format!("unsigned {}..{}", self.umin(), self.umax()),
            format!("zeros {:#x}", self.known_zeros()),
            format!("ones {:#x}", self.known_ones()),
        ];
        // Keep only the clauses that add to those before them.
        let mut said = Self::full(self.ty);
        let mut adds = |clause: &String| {
            let narrower = parse_clause(self.ty, clause).map_or(said, |clause| said.intersect(clause));
            std::mem::replace(&mut said, narrower) != narrower
        };
        candidates.into_iter().filter(|clause| adds(clause)).collect()
    }
}

fn parse_clause(ty: Type, clause: &str) -> Option<Stamp> {
    fn bounds<T: std::str::FromStr>(text: &str) -> Option<(T, T)> {
        let (first, last) = text.split_once("..")?;
        Some((first.trim().parse().ok()?, last.trim().parse().ok()?))
    }
    let mask = |text: &str| u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok();
    let with_bits = |zeros, ones| Stamp::of_ints(ty, Width(ty.bits()).bits(zeros, ones).tighten());
    Some(match clause.split_once(' ').unwrap_or((clause, "")) {
        ("any", "") => Stamp::full(ty),
        ("empty", "") => Stamp::empty(ty),
        ("nan", "") if ty.is_float() => Stamp::constant(ty, fold::from_float(ty, f64::NAN)),
        _ if ty.is_float() => {
            let (min, max) = bounds::<f64>(clause).filter(|(min, max)| min <= max)?;
            Stamp::float(ty, min, max, false)
        }
        ("nonnull" | "nonzero", "") => Stamp::non_zero(ty),
        ("unsigned", rest) => bounds(rest).map(|(min, max)| Stamp::unsigned(ty, min, max))?,
        ("zeros", rest) => with_bits(mask(rest)?, 0),
        ("ones", rest) => with_bits(0, mask(rest)?),
        _ => bounds(clause).map(|(min, max)| Stamp::signed(ty, min, max))?,
    })
}
