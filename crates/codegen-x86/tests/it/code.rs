//! The shape of the code: each improvement where it applies, and a near miss where it must not.
//!
//! `UPDATE_EXPECT=1` rewrites the listings.

use expect_test::{Expect, expect};
use shoal_codegen_x86::LineKind;

use crate::{Native, checked, fixed, link};

fn check(source: &str, expected: Expect) {
    expected.assert_eq(&link(&fixed(source), &checked()).assembly(|_| None));
}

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
    check(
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
    check(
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
    check(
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
    check(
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
fn a_loop_takes_one_jump_a_round_with_its_checks_and_constants_outside() {
    let source = "
        export fn hash(p: ptr, n: i64, length: i64) -> i64 {
        entry:
            jump test
        test:
            i = phi.i64 entry: 0, safe: next
            h = phi.i64 entry: 1, safe: mixed
            more = slt i, n
            branch more, body, done
        body:
            ok = ult i, length
            branch ok, safe, bad
        safe:
            a = load.i64 [p + i * 8]
            scaled = imul h, 1099511628211
            mixed = xor scaled, a
            next = iadd i, 1
            jump test
        bad:
            trap index
        done:
            return h
        }";
    check(
        source,
        expect![[r#"
        hash:
            mov     r8, 0x100000001b3
            xor     eax, eax
            mov     ecx, 1
            cmp     rax, rsi
            jge     .L1
        .L0:
            cmp     rax, rdx
            jae     .L2
            imul    rcx, r8
            xor     rcx, [rdi+rax*8]
            add     rax, 1
            cmp     rax, rsi
            jl      .L0
        .L1:
            mov     rax, rcx
            ret
        .L2:
            call    shoal.trap.index
    "#]],
    );
}

#[test]
fn a_base_case_and_a_path_without_the_rare_call_build_no_frame() {
    let source = "
        import fn refill(i64) -> i64
        export fn sum(n: i64) -> i64 {
        entry:
            branch n, more, done
        more:
            m = iadd n, -1
            r = call sum(m)
            s = iadd r, n
            return s
        done:
            return 0
        }
        export fn take(left: i64, kept: i64) -> i64 {
        entry:
            branch left, plenty, empty likely
        plenty:
            a = xor left, kept
            return a
        empty:
            fresh = call refill(8)
            b = xor fresh, kept
            return b
        }";
    check(
        source,
        expect![[r#"
            sum:
                test    rdi, rdi
                jne     .L0
                xor     eax, eax
                ret
            .L0:
                push    rbx
                mov     rbx, rdi
                add     rdi, -1
                call    sum
                add     rax, rbx
                pop     rbx
                ret

            take:
                test    rdi, rdi
                je      .L0
                mov     rax, rdi
                xor     rax, rsi
                ret
            .L0:
                sub     rsp, 8
                mov     [rsp], rsi
                mov     edi, 8
                call    qword ptr [refill@got]
                xor     rax, [rsp]
                add     rsp, 8
                ret
        "#]],
    );
}

#[test]
fn a_last_call_is_a_jump_unless_the_frame_is_needed() {
    let source = "
        import fn next(ptr) -> i64
        export fn last(p: ptr) -> i64 {
            r = call next(p)
            return r
        }
        export fn other_result(p: ptr) -> i64 {
            call next(p)
            return 0
        }
        export fn lends_a_slot() -> i64 {
            s = slot 8 align 8
        entry:
            r = call next(s)
            return r
        }";
    check(
        source,
        expect![[r#"
        last:
            jmp     qword ptr [next@got]

        other_result:
            sub     rsp, 8
            call    qword ptr [next@got]
            xor     eax, eax
            add     rsp, 8
            ret

        lends_a_slot:
            sub     rsp, 8
            lea     rdi, [rsp]
            call    qword ptr [next@got]
            add     rsp, 8
            ret
    "#]],
    );
}

#[test]
fn a_rare_call_in_a_loop_pays_for_its_own_spills() {
    let source = "
        import fn log(i64)
        export fn count(n: i64, x: f64) -> f64 {
        entry:
            jump round
        round:
            i = phi.i64 entry: n, rest: next
            y = phi.f64 entry: x, rest: z
            odd = eq i, 1000
            branch odd, rare, usual unlikely
        rare:
            call log(i)
            jump rest
        usual:
            jump rest
        rest:
            z = fmul y, 1.5
            next = iadd i, -1
            branch next, round, done
        done:
            return z
        }";
    check(
        source,
        expect![[r#"
            count:
                sub     rsp, 0x18
                movsd   xmm1, [=1.5]
            .L0:
                cmp     rdi, 0x3e8
                je      .L2
            .L1:
                mulsd   xmm0, xmm1
                add     rdi, -1
                jne     .L0
                add     rsp, 0x18
                ret
            .L2:
                mov     [rsp+8], rdi
                movsd   [rsp], xmm0
                call    qword ptr [log@got]
                mov     rdi, [rsp+8]
                movsd   xmm0, [rsp]
                movsd   xmm1, [=1.5]
                jmp     .L1
        "#]],
    );
}

#[test]
fn each_arm_of_an_interpreter_has_its_own_dispatch() {
    let interpreter = |arms: usize| {
        let each = |text: &dyn Fn(usize) -> String| (0..arms).map(text).collect::<String>();
        let source = format!(
            "export fn run(code: ptr) -> i64 {{
            entry:
                jump fetch
            fetch:
                at = phi.i64 entry: 0{}
                op = load.i8 [code + at]
                switch op, {}else done
            {}
            done:
                return at
            }}",
            each(&|n| format!(", a{n}: next{n}")),
            each(&|n| format!("[{n}] a{n}, ")),
            each(&|n| format!("a{n}:\nnext{n} = iadd at, {}\njump fetch\n", n + 1)),
        );
        let listing = link(&fixed(&source), &checked()).listing();
        let count =
            |wanted: &dyn Fn(&shoal_codegen_x86::Line) -> bool| listing.iter().filter(|line| wanted(line)).count();
        (count(&|line| line.text().starts_with("jmp     r")), count(&|line| line.kind() == LineKind::Table))
    };
    assert_eq!(interpreter(8), (9, 1));
    assert_eq!(interpreter(3), (0, 0));
}

#[test]
fn a_listing_names_symbols_source_lines_and_nodes() {
    let module = fixed(
        "file 0 \"main.smp\"
        import fn sin(f64) -> f64
        data total writable = zeros 16
        export fn f(x: f64) {
            y = fmul x, 0.25 @1:9
            z = call sin(y) @2:5
            store [&total + 8], z @2:1
            return @3:1
        }",
    );
    let program = link(&module, &checked().positions(true));
    expect![[r#"
        f:
            sub     rsp, 8
            ; main.smp:1: line 1
            mulsd   xmm0, [=0.25]
            ; main.smp:2: line 2
            call    qword ptr [sin@got]
            movsd   [total+8], xmm0
            ; main.smp:3: line 3
            add     rsp, 8
            ret
    "#]]
    .assert_eq(&program.assembly(|position| Some(format!("  line\r{}", position.line()))));
    let product = program.listing().into_iter().find(|line| line.text().starts_with("mulsd")).unwrap();
    let graph = module.graph(product.function()).unwrap();
    assert_eq!(graph.op(product.node().unwrap()), shoal_ir_graph::Op::Binary(shoal_ir_graph::BinaryOp::FMul));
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
    check(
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
    check(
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
    check(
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
    check(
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
