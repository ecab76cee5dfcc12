//! The rules, one file for each theme. Of those that apply to a node, the first is used.
//!
//! `if` makes a rule true, and is proved. `when` makes it worth doing. A commutative operation matches in either order,
//! but a constant only on the right. `!` flips bits, as on an integer, so "not" is `== 0`.
//!
//! Each rule makes the graph smaller, or moves it one way: constants to the right, operations to fewer bits. So they end.

mod arithmetic;
mod bits;
mod choice;
mod compare;
mod division;
mod float;
mod shifts;
mod width;

use super::Rule;

const THEMES: &[&[Rule]] = &[
    arithmetic::RULES,
    bits::RULES,
    shifts::RULES,
    width::RULES,
    division::RULES,
    compare::RULES,
    choice::RULES,
    float::RULES,
];

/// Every rule.
pub static RULES: &[Rule] = &joined::<{ count(THEMES) }>();

const fn count(themes: &[&[Rule]]) -> usize {
    if let [first, others @ ..] = themes { first.len() + count(others) } else { 0 }
}

const fn joined<const N: usize>() -> [Rule; N] {
    let (mut all, mut filled, mut themes) = ([THEMES[0][0]; N], 0, THEMES);
    while let [theme, others @ ..] = themes {
        all.split_at_mut(filled).1.split_at_mut(theme.len()).0.copy_from_slice(theme);
        (filled, themes) = (filled + theme.len(), others);
    }
    all
}
