//! How a function is laid out and listed: its loops, its frame, its last calls and its spills.
//!
//! `UPDATE_EXPECT=1` rewrites the listings.

use expect_test::expect;
use shoal_codegen_x86::LineKind;

use crate::{check_listing, checked, fixed, link};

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
    check_listing(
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
    check_listing(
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
    check_listing(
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
    check_listing(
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
