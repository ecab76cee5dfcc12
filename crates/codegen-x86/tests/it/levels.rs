//! The code for each level of processor. `operations` and `allocation` check that the results are the same.

use expect_test::expect;
use shoal_codegen_x86::Cpu;

use crate::{checked, fixed, link};

const SOURCE: &str = "
    export fn bits(x: i64, y: i64, n: i64) -> i64 fixed {
        less = iadd x, -1
        cleared = and x, less
        inverse = xor y, -1
        masked = and inverse, cleared
        shifted = shl masked, n
        turned = rotl shifted, 3
        zeros = clz turned
        return zeros
    }
    export fn near_miss(x: i64, y: i64) -> i64 fixed {
        less = iadd y, -1
        both = and x, less
        return both
    }
    export fn unfused(a: f64, b: f64, c: f64) -> f64 fixed {
        product = fmul b, c
        sum = fadd product, a
        twice = fsub b, sum
        return twice
    }
    export fn fused(a: f64, b: f64, c: f64) -> f64 fixed {
        sum = fma b, c, a
        return sum
    }";

fn assembly(cpu: Cpu) -> String {
    link(&fixed(SOURCE), &checked().cpu(cpu)).assembly(|_| None)
}

#[test]
fn v3_has_single_instructions_and_fuses_only_when_asked() {
    expect![[r#"
        bits:
            blsr    rdi, rdi
            andn    rsi, rsi, rdi
            shlx    rdx, rsi, rdx
            rorx    rax, rdx, 0x3d
            lzcnt   rax, rax
            ret

        near_miss:
            add     rsi, -1
            mov     rax, rdi
            and     rax, rsi
            ret

        unfused:
            vmulsd  xmm2, xmm1, xmm2
            vaddsd  xmm0, xmm2, xmm0
            vsubsd  xmm0, xmm1, xmm0
            ret

        fused:
            vfmadd231sd xmm0, xmm1, xmm2
            ret
    "#]]
    .assert_eq(&assembly(Cpu::X86_64V3));
}

#[test]
fn v2_has_none_of_them() {
    expect![[r#"
        bits:
            lea     rax, [rdi-1]
            and     rax, rdi
            not     rsi
            and     rax, rsi
            mov     rcx, rdx
            shl     rax, cl
            rol     rax, 3
            bsr     rax, rax
            mov     edx, 0x7f
            cmove   eax, edx
            xor     eax, 0x3f
            ret

        near_miss:
            add     rsi, -1
            mov     rax, rdi
            and     rax, rsi
            ret

        unfused:
            mulsd   xmm2, xmm1
            addsd   xmm0, xmm2
            subsd   xmm1, xmm0
            movaps  xmm0, xmm1
            ret

        fused:
            movaps  xmm3, xmm1
            movaps  xmm1, xmm2
            movaps  xmm2, xmm0
            movaps  xmm0, xmm3
            jmp     qword ptr [fma@got]
    "#]]
    .assert_eq(&assembly(Cpu::X86_64V2));
}
