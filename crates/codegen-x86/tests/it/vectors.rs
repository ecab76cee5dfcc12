//! Native code agrees with the folder on every operation on vectors, and passes, spills and masks them rightly.

use std::fmt::Write;

use expect_test::expect;
use shoal_codegen_x86::{Cpu, ObjectOptions, Options};
use shoal_ir_graph::fold::{self, Words};
use shoal_ir_graph::{Shape, Type, VectorOp};

use crate::objects::Executable;
use crate::operations::boundaries;
use crate::{Native, all_options, checked, fixed, link};

/// Each way to compile, with Ion on AVX too.
fn options() -> impl Iterator<Item = Options> {
    all_options().into_iter().chain([checked().ion(true).cpu(Cpu::native())])
}

fn address<T>(items: &mut [T]) -> i64 {
    items.as_mut_ptr().expose_provenance() as i64
}

fn spelling(op: VectorOp, shape: Shape, operands: &str) -> String {
    match op {
        VectorOp::Convert(_, from) => format!("{}.{}.{} {operands}", op.name(), shape.name(), from.name()),
        VectorOp::Extract(lane) | VectorOp::Insert(lane) => {
            format!("{}.{} {operands} lane {lane}", op.name(), shape.name())
        }
        _ => format!("{}.{} {operands}", op.name(), shape.name()),
    }
}

/// The lanes in which `op` reads its vectors.
fn operand_lane(op: VectorOp, shape: Shape) -> Type {
    match op {
        VectorOp::Convert(_, from) => from.lane(),
        VectorOp::Narrow(_) | VectorOp::Pack => Type::int(2 * shape.lane().bits()),
        VectorOp::AddPairs(_) | VectorOp::DotPairs | VectorOp::MulHalves(_) => Type::int(shape.lane().bits() / 2),
        _ => shape.lane(),
    }
}

/// Boundary values, in lanes that meet each other differently in each round.
fn sample(ty: Type, lane: Type, operand: usize, round: usize) -> Words {
    let values = boundaries(if ty.is_vector() { lane } else { ty });
    let at =
        |index: u32| values[(round * (2 * operand + 1) + index as usize * (operand + 1 + round / 16)) % values.len()];
    Shape::of(lane, ty).map_or([at(0), 0, 0, 0], |shape| fold::from_lanes(shape, at))
}

fn agree(op: VectorOp, shape: Shape, ty: Type, [found, expected]: [Words; 2]) -> bool {
    let lane = if ty.is_vector() { shape.lane() } else { ty };
    let may_be_nan = lane.is_float() && matches!(op, VectorOp::Binary(_) | VectorOp::Unary(_) | VectorOp::Convert(..));
    (0..ty.bits() / lane.bits()).all(|index| {
        let both = [found, expected].map(|words| fold::lane(&words, lane, index));
        both[0] == both[1] || may_be_nan && both.iter().all(|&bits| fold::to_float(lane, bits).is_nan())
    })
}

#[test]
fn every_operation_gives_what_the_folder_does() {
    let cases: Vec<_> = Shape::ALL.iter().flat_map(|&shape| VectorOp::all(shape).map(move |op| (op, shape))).collect();
    let mut source = String::new();
    for (number, &(op, shape)) in cases.iter().enumerate() {
        let types = op.signature(shape).unwrap().0;
        let loads: String =
            types.iter().enumerate().map(|(n, ty)| format!("x{n} = load.{ty} [p + {}]\n", 32 * n)).collect();
        let result = spelling(op, shape, &["x0", "x1", "x2", "x3"][..types.len()].join(", "));
        writeln!(
            source,
            "export fn f{number}(p: ptr, out: ptr) fixed {{\n{loads}r = {result}\nstore [out], r\nreturn\n}}"
        )
        .unwrap();
    }
    let module = fixed(&source);
    let mut natives: Vec<Native<'_>> = options().map(|options| Native::new(&module, &options)).collect();
    for (number, &(op, shape)) in cases.iter().enumerate() {
        let (types, ty) = op.signature(shape).unwrap();
        for round in 0..if matches!(op, VectorOp::Extract(_) | VectorOp::Insert(_)) { 2 } else { 48 } {
            let mut operands: Vec<Words> =
                types.iter().enumerate().map(|(n, &ty)| sample(ty, operand_lane(op, shape), n, round)).collect();
            let expected = fold::vector(op, shape, &operands);
            for native in &mut natives {
                let mut found = Words::default();
                native.call(&format!("f{number}"), &[address(&mut operands), address(&mut found)]).unwrap();
                assert!(
                    agree(op, shape, ty, [found, expected]),
                    "{op:?} {shape:?} of {operands:x?}: {found:x?}, not {expected:x?}"
                );
            }
        }
    }
}

#[test]
fn constant_shuffles_of_every_pattern() {
    for shape in [Shape::I8X16, Shape::I8X32] {
        let size = shape.count();
        let mut patterns: Vec<Words> = Vec::new();
        for (unit, start, stride) in
            (0..4).flat_map(|unit| (0..5).flat_map(move |start| (0..6).map(move |stride| (1 << unit, start, stride))))
        {
            let strided = |place: u32| (start + place / unit * stride) * unit + place % unit;
            let woven = |place: u32| start % 2 * 8 + place / (2 * unit) * unit + place % unit + place / unit % 2 * size;
            for limit in [size, 2 * size, 3 * size] {
                patterns.push(fold::from_lanes(shape, |place| (strided(place) % limit).into()));
                patterns.push(fold::from_lanes(shape, |place| (woven(place) % limit).into()));
            }
        }
        patterns.sort_unstable();
        patterns.dedup();
        let (ty, words) = (shape.ty(), Shape::of(Type::I64, shape.ty()).unwrap().name());
        let function = |(number, pattern): (usize, &Words)| {
            let pattern: Vec<String> = pattern[..ty.words()].iter().map(i64::to_string).collect();
            format!(
                "export fn f{number}(p: ptr) fixed {{\na = load.{ty} [p]\nb = load.{ty} [p + 32]\nm = words.{words} {}
                r = shuffle.{} a, b, m\nstore [p], r\nreturn\n}}\n",
                pattern.join(", "),
                shape.name()
            )
        };
        let module = fixed(&patterns.iter().enumerate().map(function).collect::<String>());
        let [a, b] = [1, 101].map(|first| fold::from_lanes(shape, |place| (first + place).into()));
        for options in [checked(), checked().cpu(Cpu::native())] {
            let mut native = Native::new(&module, &options);
            for (number, &pattern) in patterns.iter().enumerate() {
                let mut both = [a, b];
                native.call(&format!("f{number}"), &[address(&mut both)]).unwrap();
                assert_eq!(both[0], fold::vector(VectorOp::Shuffle, shape, &[a, b, pattern]), "{pattern:x?}");
            }
        }
    }
}

#[test]
fn masked_accesses_touch_only_their_lanes_even_beside_a_missing_page() {
    for &shape in Shape::ALL {
        let (name, ty, bytes) = (shape.name(), shape.ty(), shape.lane().bytes());
        let module = fixed(&format!(
            "import fn mmap(ptr, i64, i32, i32, i32, i64) -> ptr
            import fn mprotect(ptr, i64, i32) -> i32
            export fn edge() -> ptr {{
                pages = call mmap(null, 8192, 3, 34, -1, 0)
                last = ptradd pages, 4096
                status = call mprotect(last, 4096, 0)
                return last
            }}
            export fn swap(at: ptr, p: ptr) {{
                new = load.{ty} [p]
                mask = load.{ty} [p + 32]
                old = load_masked.{name} [at], mask
                store_masked.{name} [at], new, mask
                store [p], old
                return
            }}"
        ));
        for options in options() {
            let mut native = Native::new(&module, &options);
            let (present, edge) = (shape.count() - 1, native.value("edge", &[]));
            let is_chosen = |lane: u32| lane < present && lane % 3 != 1;
            let mask = fold::from_lanes(shape, |lane| {
                if is_chosen(lane) { shape.lane().min_signed() } else { shape.lane().max_signed() }
            });
            let (at, new) = (edge - i64::from(present * bytes), fold::from_lanes(shape, |lane| (lane + 1).into()));
            let (mut first, mut second) =
                ([new, mask], [[7; 4], fold::from_lanes(shape, |lane| -i64::from(lane < present))]);
            native.call("swap", &[at, address(&mut first)]).unwrap();
            native.call("swap", &[at, address(&mut second)]).unwrap();
            assert_eq!(first[0], [0; 4]);
            let expected = fold::from_lanes(shape, |lane| if is_chosen(lane) { (lane + 1).into() } else { 0 });
            assert_eq!(second[0][..ty.words()], expected[..ty.words()], "{name}");
        }
    }
}

#[test]
fn vectors_of_both_widths_spill_whole_and_change_places_round_a_loop() {
    const COUNT: usize = 20;
    let mut body = [String::new(), String::new(), String::new()];
    for (prefix, ty, start) in [("a", "vec128", 0), ("b", "vec256", 32 * COUNT), ("c", "f64", 64 * COUNT)] {
        for n in 0..COUNT {
            writeln!(body[0], "{prefix}{n}_in = load.{ty} [p + {}]", start + 32 * n).unwrap();
            writeln!(body[1], "{prefix}{n} = phi.{ty} entry: {prefix}{n}_in, again: {prefix}{}", (n + 1) % COUNT)
                .unwrap();
            writeln!(body[2], "store [p + {}], {prefix}{n}", start + 32 * n).unwrap();
        }
    }
    let [loads, phis, stores] = body;
    let module = fixed(&format!(
        "import fn labs(i64) -> i64
        export fn turn(p: ptr, count: i64, calls: i8) {{
        entry:\n{loads}jump head
        head:\nleft = phi.i64 entry: count, again: fewer\n{phis}branch left, work, done
        work:\nfewer = iadd left, -1\nbranch calls, calling, again
        calling:\nunused = call labs(left)\njump again
        again:\njump head
        done:\n{stores}return\n}}"
    ));
    for (options, calls) in options().flat_map(|options| [(options.clone(), 0), (options, 1)]) {
        let before: Vec<Words> = (0..3 * COUNT as i64).map(|n| [4 * n, 4 * n + 1, 4 * n + 2, 4 * n + 3]).collect();
        let mut after = before.clone();
        Native::new(&module, &options).call("turn", &[address(&mut after), 3, calls]).unwrap();
        for (index, words) in after.iter().enumerate() {
            let (source, width) = (index / COUNT * COUNT + (index + 3) % COUNT, [2, 4, 1][index / COUNT]);
            assert_eq!(words[..width], before[source][..width]);
        }
    }
}

/// `count` vectors, between numbers.
fn passes_to_c_and_back(ty: Type, cpu: Cpu, count: usize, compiler: &str) {
    let list = |each: &dyn Fn(usize) -> String| (0..count).map(each).collect::<Vec<_>>().join(", ");
    let ir = format!(
        "import fn weigh(i64, {types}, f64, i32) -> {ty}
        export fn relay(n: i64, {params}, x: f64, k: i32) -> {ty} {{
            a = call weigh(n, {names}, x, k)
            b = call_indirect.{ty} &weigh(n, {names}, x, k)
            sum = iadd.{shape} a, b
            return sum
        }}",
        types = list(&|_| ty.to_string()),
        params = list(&|n| format!("p{n}: {ty}")),
        names = list(&|n| format!("p{n}")),
        shape = Shape::of(Type::I32, ty).unwrap().name(),
    );
    let (params, weighed) = (list(&|n| format!("V p{n}")), list(&|n| format!("p{n} * {}", n + 2)).replace(',', " +"));
    let c = format!(
        "typedef int V __attribute__((vector_size({bytes})));
        V relay(long n, {params}, double x, int k);
        V weigh(long n, {params}, double x, int k) {{ return {weighed} + (int)(n + x + k); }}
        int main(void) {{
            V v = {{0}};
            for (int i = 0; i < {bytes} / 4; i++) v[i] = i * i + 1;
            V found = relay(3, {arguments}, 5.0, 7), expected = weigh(3, {arguments}, 5.0, 7) * 2;
            return __builtin_memcmp(&found, &expected, sizeof found) != 0;
        }}",
        bytes = ty.bytes(),
        arguments = list(&|n| format!("v + {n}")),
    );
    let executable =
        Executable::new(&ir, &checked().cpu(cpu), ObjectOptions::default(), "int weigh; int main(void) { return 1; }");
    let flag = if cpu == Cpu::X86_64V3 { "-mavx2" } else { "" };
    let built =
        executable.shell(&format!("cat > host.c <<'END'\n{c}\nEND\n{compiler} -O1 -w {flag} host.c ir.o -o program"));
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    assert_eq!(executable.run("").0, Some(0), "{ty} for {cpu:?}");
}

#[test]
fn vectors_pass_as_c_has_it() {
    passes_to_c_and_back(Type::V128, Cpu::X86_64V2, 10, "cc");
    if Cpu::native() == Cpu::X86_64V3 {
        passes_to_c_and_back(Type::V128, Cpu::X86_64V3, 10, "cc");
        passes_to_c_and_back(Type::V256, Cpu::X86_64V3, 8, "cc");
    }
}

#[test]
#[ignore = "needs clang"]
fn tools_without_avx_wide_vectors_pass_as_clang_has_it() {
    passes_to_c_and_back(Type::V256, Cpu::X86_64V2, 3, "clang");
}

const SUMS: &str = "
    import fn report(f64)
    export fn sums(p: ptr, x: f64, is_wide: i8) fixed {
    entry:
        branch is_wide, wide, narrow
    wide:
        a = load.vec256 [p]
        b = load.vec256 [p + 32]
        sum = iadd.i16x16 a, b
        store [p], sum
        root = sqrt x
        call report(root)
        store [p + 64], 0
        return
    narrow:
        call report(x)
        return
    }";

#[test]
fn v3_clears_the_upper_halves_only_where_they_may_be_in_use() {
    expect![[r#"
        sums:
            test    sil, sil
            je      .L0
            push    rbx
            vmovups ymm1, [rdi+0x20]
            vpaddw  ymm1, ymm1, [rdi]
            vmovups [rdi], ymm1
            vsqrtsd xmm0, xmm0, xmm0
            mov     rbx, rdi
            vzeroupper
            call    qword ptr [report@got]
            mov     qword ptr [rbx+0x40], 0
            pop     rbx
            ret
        .L0:
            jmp     qword ptr [report@got]
    "#]]
    .assert_eq(&link(&fixed(SUMS), &checked().cpu(Cpu::X86_64V3)).assembly(|_| None));
}

#[test]
fn v2_splits_wide_vectors() {
    expect![[r#"
        sums:
            test    sil, sil
            je      .L0
            push    rbx
            movups  xmm1, [rdi]
            movups  xmm2, [rdi+0x10]
            movups  xmm3, [rdi+0x20]
            movups  xmm4, [rdi+0x30]
            paddw   xmm1, xmm3
            paddw   xmm2, xmm4
            movups  [rdi], xmm1
            movups  [rdi+0x10], xmm2
            sqrtsd  xmm0, xmm0
            mov     rbx, rdi
            call    qword ptr [report@got]
            mov     qword ptr [rbx+0x40], 0
            pop     rbx
            ret
        .L0:
            jmp     qword ptr [report@got]
    "#]]
    .assert_eq(&link(&fixed(SUMS), &checked()).assembly(|_| None));
}
