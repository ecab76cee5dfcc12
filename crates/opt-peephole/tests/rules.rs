//! Random expressions, made of what the rules look for, keep their values. Shapes are checked by the filetests.

use proptest::prelude::*;
use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{
    BinaryOp, Builder, Cond, DivideOp, FuncId, Linkage, Module, Report, Signature, Type, UnaryOp, Value,
};
use shoal_ir_graph::{fold, verify};
use shoal_opt_peephole::{peephole, peephole_shuffled, reduce_strength};

const INTS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

fn boundary() -> impl Strategy<Value = i64> {
    let near_power = (0..64u32, -1..=1i64, any::<bool>())
        .prop_map(|(bit, by, negate)| (1i64 << bit).wrapping_add(by).wrapping_mul(if negate { -1 } else { 1 }));
    prop_oneof![3 => -3..=8i64, 1 => 0..70i64, 3 => near_power, 1 => any::<i64>()]
}

fn function(ty: Type, body: impl FnOnce(&mut Builder<'_>) -> Value) -> (Module, FuncId) {
    let mut module = Module::new();
    let f = module.declare("f", Signature::new([ty; 2], Some(ty)), Linkage::Export);
    let mut b = Builder::new(&mut module, f);
    let result = body(&mut b);
    b.ret(Some(result));
    b.finish().unwrap();
    (module, f)
}

fn results(module: &Module, f: FuncId, ty: Type, arguments: &[[i64; 2]]) -> Vec<i64> {
    verify(module).unwrap();
    let mut interpreter = Interpreter::new(module, Imports::new()).unwrap();
    arguments.iter().map(|pair| interpreter.call(f, &pair.map(|bits| ty.wrap(bits))).unwrap().unwrap()).collect()
}

fn resize(b: &mut Builder<'_>, value: Value, ty: Type, extension: UnaryOp) -> Value {
    let op = if ty.bits() < b.type_of(value).bits() { UnaryOp::Trunc } else { extension };
    b.convert(op, ty, value)
}

/// One more value, from recent ones and a constant.
fn extend(
    b: &mut Builder<'_>,
    values: &[Value],
    (kind, choice, left, right, constant): (u8, usize, usize, usize, i64),
) -> Value {
    let recent = |back: usize| values[values.len() - 1 - back % values.len()];
    let ty = b.type_of(values[0]);
    let (x, y) = (recent(left), if right < 4 { recent(right) } else { b.int(ty, constant) });
    let (x, y) = if kind % 5 == 0 { (y, x) } else { (x, y) };
    match kind / 5 {
        0 => b.divide(DivideOp::ALL[choice % 4], x, y),
        1 => {
            let narrow = resize(b, x, INTS[choice % 4], UnaryOp::Zext);
            resize(b, narrow, ty, if choice % 8 < 5 { UnaryOp::Zext } else { UnaryOp::Sext })
        }
        2 => {
            let test = b.compare(Cond::ALL[choice % 6], x, y);
            resize(b, test, ty, UnaryOp::Zext)
        }
        3 => {
            let other = b.int(ty, choice as i64 % 2);
            b.select(x, y, other)
        }
        4 => {
            let quotient = b.divide(DivideOp::ALL[choice % 2 * 2], x, y);
            let product = b.binary(BinaryOp::Mul, quotient, y);
            b.binary(BinaryOp::Sub, x, product)
        }
        5 => {
            let width = b.int(ty, [32, ty.bits().into()][choice % 2]);
            let rest = b.binary(BinaryOp::Sub, width, y);
            let (up, down) = (b.binary(BinaryOp::Shl, x, y), b.binary(BinaryOp::Shr, x, rest));
            b.binary([BinaryOp::Or, BinaryOp::Xor, BinaryOp::Add][choice % 3], up, down)
        }
        _ => b.binary(BinaryOp::ALL[choice % 13], x, y),
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn integer_expressions_keep_their_values(
        ty in prop::sample::select(&[Type::I8, Type::I32, Type::I64, Type::I64][..]),
        steps in prop::collection::vec((0..70u8, 0..312usize, 0..3usize, 0..8usize, boundary()), 1..7),
        arguments in prop::collection::vec([boundary(), boundary()], 8),
        seed in prop::option::of(any::<u64>()),
    ) {
        let (mut module, f) = function(ty, |b| {
            let mut values = vec![b.param(0), b.param(1)];
            steps.iter().for_each(|&step| values.push(extend(b, &values, step)));
            values[values.len() - 1]
        });
        let expected = results(&module, f, ty, &arguments);
        let (graph, symbols) = module.graph_mut(f).unwrap();
        match seed {
            Some(seed) => peephole_shuffled(graph, symbols, &mut Report::default(), seed),
            None => peephole(graph, symbols, &mut Report::default()),
        }
        prop_assert_eq!(&results(&module, f, ty, &arguments), &expected);
        reduce_strength(module.graph_mut(f).unwrap().0, &mut Report::default());
        prop_assert_eq!(results(&module, f, ty, &arguments), expected);
    }

    #[test]
    fn division_by_a_constant_is_exact_around_its_multiples(
        ty in prop::sample::select(&INTS[..]),
        op in prop::sample::select(DivideOp::ALL),
        (divisor, mask) in (prop_oneof![boundary(), 3..1000i64], prop_oneof![Just(-1), boundary()]),
        near in prop::collection::vec(boundary(), 8),
    ) {
        let (divisor, mask) = (ty.wrap(divisor), ty.wrap(mask));
        let (mut module, f) = function(ty, |b| {
            let (x, mask, divisor) = (b.param(0), b.int(ty, mask), b.int(ty, divisor));
            let bounded = b.binary(BinaryOp::And, x, mask);
            b.divide(op, bounded, divisor)
        });
        let graph = module.graph_mut(f).unwrap().0;
        reduce_strength(graph, &mut Report::default());
        prop_assert!(graph.nodes().all(|node| !graph.op(node).is_guarded()));

        let rounding = if op.is_signed() { DivideOp::SignedDiv } else { DivideOp::UnsignedDiv };
        let multiples = near.iter().chain(&[mask]).map(|&x| fold::divide(rounding, ty, ty.wrap(x), divisor).wrapping_mul(divisor)).collect::<Vec<_>>();
        let arguments: Vec<[i64; 2]> = multiples.iter().chain(&near).flat_map(|x| [-1, 0, 1].map(|by| [x.wrapping_add(by), 0])).collect();
        let expected: Vec<i64> = arguments.iter().map(|&[x, _]| fold::divide(op, ty, ty.wrap(x) & mask, divisor)).collect();
        prop_assert_eq!(results(&module, f, ty, &arguments), expected);
    }
}

#[test]
fn a_rule_is_counted_and_noted_by_its_name() {
    let (mut module, f) = function(Type::I64, |b| {
        let (x, eight) = (b.param(0), b.int(Type::I64, 8));
        b.binary(BinaryOp::Mul, x, eight)
    });
    let (graph, symbols) = module.graph_mut(f).unwrap();
    let product = graph.nodes().find(|&node| graph.as_binary(node, BinaryOp::Mul).is_some()).unwrap();
    let mut report = Report::with_remarks();
    peephole(graph, symbols, &mut report);
    assert_eq!(report.counter("rule multiply_by_shifting"), 1);
    let remarks: Vec<_> = report.remarks().iter().map(|remark| (remark.node, &remark.text[..])).collect();
    assert_eq!(remarks, [(product, "rewritten by the rule multiply_by_shifting")]);
}
