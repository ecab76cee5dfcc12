//! Selects.

pub(super) const RULES: &[super::Rule] = crate::rules! {
    #[early] select_first: select(const a, x, y) if a != 0 => x;
    #[early] select_second: select(0, x, y) => y;
    select_same: select(z, x, x) => x;
    select_on_test: select(z, x, y) when is_test(z) == 0 => select(ne(z, 0), x, y);

    select_truth: select(test t, 1, 0) if is_int(it) => zext(t);
    select_falsehood: select(test t, 0, 1) if is_int(it), when has_opposite(t) => zext(opposite(t));

    // A select that counts, or that joins two tests, needs no conditional move.
    #[late] count_if: select(test t, inner @ iadd(x, 1), x) when used_once(inner) => iadd(x, zext(t));
    #[late] count_unless:
        select(test t, x, inner @ iadd(x, 1)) when used_once(inner) && has_opposite(t) => iadd(x, zext(opposite(t)));
    #[late] both_tests: select(test t, zext(test u), 0) => zext(and(t, u));
    #[late] second_test_only: select(test t, 0, zext(test u)) when has_opposite(t) => zext(and(opposite(t), u));
};
