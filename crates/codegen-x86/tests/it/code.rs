//! The instructions that are chosen: each improvement where it applies, and a near miss where it must not.
//!
//! `UPDATE_EXPECT=1` rewrites the listings.

use expect_test::expect;

use crate::{Native, check_listing, checked, fixed, link};

#[test]
fn a_load_folds_into_its_user_but_not_across_a_store() {
    let source = "
        export fn folded(p: ptr, i: i64, x: i64) -> i64 fixed {
            j = iadd i, 2
            a = load.i64 [p + j * 8 + 8]
            r = isub x, a
            return r
        }
        export fn overwritten(p: ptr, q: ptr, x: i64) -> i64 fixed {
            a = load.i64 [p]
            store [q], 0
            r = isub x, a
            return r
        }";
    check_listing(
        source,
        expect![[r#"
        folded:
            sub     rdx, [rdi+rsi*8+0x18]
            mov     rax, rdx
            ret

        overwritten:
            mov     rdi, [rdi]
            mov     qword ptr [rsi], 0
            sub     rdx, rdi
            mov     rax, rdx
            ret
    "#]],
    );
}

#[test]
fn memory_is_updated_in_place_only_at_the_same_address() {
    let source = "
        export fn same(p: ptr) fixed {
            a = load.i16 [p + 2]
            b = iadd a, 1
            store [p + 2], b
            return
        }
        export fn elsewhere(p: ptr) fixed {
            a = load.i16 [p + 2]
            b = iadd a, 1
            store [p + 4], b
            return
        }
        export fn reversed(p: ptr, x: i64) fixed {
            a = load.i64 [p]
            b = isub x, a
            store [p], b
            return
        }";
    check_listing(
        source,
        expect![[r#"
        same:
            add     word ptr [rdi+2], 1
            ret

        elsewhere:
            movzx   eax, word ptr [rdi+2]
            add     eax, 1
            mov     [rdi+4], ax
            ret

        reversed:
            sub     rsi, [rdi]
            mov     [rdi], rsi
            ret
    "#]],
    );
}

#[test]
fn extensions_are_free_only_when_the_high_bits_are_known() {
    let source = "
        export fn masked(a: i64, b: i64) -> i64 {
            sum = iadd a, b
            low = and sum, 4294967295
            return low
        }
        export fn also_wide(a: i64, b: i64, p: ptr) -> i64 {
            sum = iadd a, b
            store [p], sum
            low = and sum, 4294967295
            return low
        }
        export fn loaded(p: ptr) -> i64 {
            a = load.i8 [p]
            wide = zext.i64 a
            return wide
        }
        export fn parameter(a: i32) -> i64 {
            wide = zext.i64 a
            return wide
        }";
    check_listing(
        source,
        expect![[r#"
        masked:
            lea     eax, [rdi+rsi]
            ret

        also_wide:
            add     rsi, rdi
            mov     [rdx], rsi
            mov     eax, esi
            ret

        loaded:
            movzx   eax, byte ptr [rdi]
            ret

        parameter:
            mov     eax, edi
            ret
    "#]],
    );
}

#[test]
fn selects_share_a_comparison_until_the_flags_change() {
    let source = "
        export fn sort(a: i64, b: i64, p: ptr) fixed {
            less = slt a, b
            low = select less, a, b
            high = select less, b, a
            sum = isub high, low
            last = select less, sum, low
            store [p], last
            return
        }";
    check_listing(
        source,
        expect![[r#"
            sort:
                cmp     rdi, rsi
                mov     rax, rsi
                cmovl   rax, rdi
                mov     rcx, rdi
                cmovl   rcx, rsi
                sub     rcx, rax
                cmp     rdi, rsi
                cmovge  rcx, rax
                mov     [rdx], rcx
                ret
        "#]],
    );
}

#[test]
fn one_division_gives_the_quotient_and_its_own_remainder() {
    let divisions = |remainder: &str| {
        let module = fixed(&format!(
            "export fn f(a: i64, b: i64) -> i64 fixed {{\nq = sdiv a, b\n{remainder}\ns = imul q, 1000\nt = iadd s, r\nreturn t\n}}"
        ));
        let count = |mnemonic| {
            link(&module, &checked()).listing().iter().filter(|line| line.text().starts_with(mnemonic)).count()
        };
        let values =
            [[-47, 10], [5, 0], [5, -1]].map(|arguments| Native::new(&module, &checked()).value("f", &arguments));
        // Each has a narrow form too, for small operands.
        ((count("idiv") + count("div")) / 2, count("sub"), values)
    };
    assert_eq!(divisions("r = srem a, b"), (1, 0, [-4007, 5, -5000]));
    assert_eq!(divisions("p = imul b, q\nr = isub a, p"), (1, 0, [-4007, 5, -5000]));
    assert_eq!(divisions("r = iadd a, 0\nunused = srem a, b"), (1, 0, [-4047, 5, -4995]));
    assert_eq!(divisions("r = urem a, b"), (2, 0, [-3991, 5, -4995]));
    assert_eq!(divisions("p = imul a, q\nr = isub a, p"), (1, 1, [-4235, 5, -4970]));
}

#[test]
fn the_narrow_division_is_taken_only_if_both_operands_fit() {
    let module = fixed("export fn f(a: i64, b: i64) -> i64 fixed {\nq = sdiv a, b\nreturn q\n}");
    let mut native = Native::new(&module, &checked());
    let edges = [1, 7, -7, (1 << 31) + 1, (1 << 32) - 1, 1 << 32, (1 << 32) + 7];
    for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
        assert_eq!(native.value("f", &[a, b]), a / b, "{a} / {b}");
    }
}

#[test]
fn one_instruction_gives_a_result_and_what_did_not_fit() {
    let source = "
        export fn checked(a: i64, b: i64) -> i64 {
            sum = iadd a, b
            over = sadd_overflows a, b
            branch over, slow, product unlikely
        product:
            less = iadd sum, -1
            under = ssub_overflows sum, 1
            branch under, slow, done unlikely
        done:
            return less
        slow:
            return 0
        }
        export fn wanted_sooner(a: i64, b: i64, p: ptr) -> i64 {
            sum = iadd a, b
            store [p], sum
            over = sadd_overflows a, b
            branch over, slow, done unlikely
        done:
            return sum
        slow:
            return 0
        }
        export fn wide(a: i64, b: i64) -> (i64, i64) {
            low = imul a, b
            high = umulhi b, a
            return low, high
        }
        export fn limb(a: i64, b: i64, c: i64) -> (i64, i64) {
            sum = iadd_carrying a, b, c
            out = carry a, b, c
            return sum, out
        }";
    check_listing(
        source,
        expect![[r#"
        checked:
            mov     rax, rdi
            add     rax, rsi
            jo      .L1
            sub     rax, 1
            jo      .L0
            ret
        .L0:
            xor     eax, eax
            ret
        .L1:
            xor     eax, eax
            ret

        wanted_sooner:
            lea     rax, [rdi+rsi]
            mov     [rdx], rax
            add     rsi, rdi
            jo      .L0
            ret
        .L0:
            xor     eax, eax
            ret

        wide:
            mov     rax, rsi
            mul     rdi
            ret

        limb:
            xor     eax, eax
            bt      edx, 0
            adc     rdi, rsi
            setb    al
            mov     rdx, rax
            mov     rax, rdi
            ret
    "#]],
    );
}

#[test]
fn a_test_for_zero_takes_the_flags_of_a_sum_but_a_signed_one_does_not() {
    let source = "
        export fn zero(a: i64, b: i64, c: i64) -> i64 fixed {
            d = isub a, b
            z = eq d, 0
            r = select z, c, d
            return r
        }
        export fn sign(a: i64, b: i64, c: i64) -> i64 fixed {
            d = isub a, b
            z = slt d, 0
            r = select z, c, d
            return r
        }
        export fn narrower(a: i64, b: i64, c: i64) -> i64 fixed {
            d = isub a, b
            low = trunc.i32 d
            z = eq low, 0
            r = select z, c, d
            return r
        }";
    check_listing(
        source,
        expect![[r#"
        zero:
            sub     rdi, rsi
            cmovne  rdx, rdi
            mov     rax, rdx
            ret

        sign:
            sub     rdi, rsi
            test    rdi, rdi
            cmovge  rdx, rdi
            mov     rax, rdx
            ret

        narrower:
            sub     rdi, rsi
            test    edi, edi
            cmovne  rdx, rdi
            mov     rax, rdx
            ret
    "#]],
    );
}

#[test]
fn a_byte_is_compared_in_memory_if_the_constant_fits() {
    let source = "
        export fn fits(p: ptr) -> i32 fixed {
            a = load.i8 [p]
            b = zext.i32 a
            r = slt b, 200
            s = zext.i32 r
            return s
        }
        export fn too_great(p: ptr) -> i32 fixed {
            a = load.i8 [p]
            b = zext.i32 a
            r = slt b, 300
            s = zext.i32 r
            return s
        }";
    check_listing(
        source,
        expect![[r#"
        fits:
            xor     eax, eax
            cmp     byte ptr [rdi], -0x38
            setb    al
            ret

        too_great:
            movzx   edi, byte ptr [rdi]
            xor     eax, eax
            cmp     edi, 0x12c
            setl    al
            ret
    "#]],
    );
}

#[test]
fn an_extended_phi_is_cleared_only_where_it_may_be_dirty() {
    let source = "
        export fn walk(base: ptr, start: i64) -> i32 fixed {
        entry:
            first = trunc.i32 start
            jump round
        round:
            at = phi.i32 entry: first, again: next
            wide = zext.i64 at
            next = load.i32 [base + wide]
            branch next, again, done
        again:
            jump round
        done:
            return at
        }";
    check_listing(
        source,
        expect![[r#"
        walk:
            mov     eax, esi
            mov     esi, [rdi+rax]
            test    esi, esi
            je      .L1
        .L0:
            mov     rax, rsi
            mov     esi, [rdi+rax]
            test    esi, esi
            jne     .L0
        .L1:
            ret
    "#]],
    );
}

#[test]
fn each_test_of_a_tag_masks_for_itself_unless_the_tag_is_wanted_too() {
    let masks = |last: &str| {
        let module = fixed(&format!(
            "export fn f(x: i64, y: i64) -> i64 fixed {{
                tag = and x, 3
                branch y, first, second
            first:
                is_zero = eq tag, 0
                a = select is_zero, x, y
                return a
            second:
                is_other = ne tag, 0
                b = select is_other, x, {last}
                return b
            }}"
        ));
        let values = [[4, 1], [5, 1], [4, 0], [5, 0]].map(|pair| Native::new(&module, &checked()).value("f", &pair));
        (link(&module, &checked()).assembly(|_| None).matches("and ").count(), values)
    };
    assert_eq!(masks("y"), (0, [4, 1, 0, 5]));
    assert_eq!(masks("tag"), (1, [4, 1, 0, 5]));
}
