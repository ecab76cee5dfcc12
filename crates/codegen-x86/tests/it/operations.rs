//! The folder, the interpreter and native code agree on every operation and width, at its boundary values.
//!
//! Each operation is tried with its operands in registers, in memory and as constants. Narrow arguments carry garbage
//! in their high bits, and narrow results are extended, to catch a wrong belief about a register's high bits.

use std::fmt::Write;

use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{BinaryOp, Cond, DivideOp, FloatCond, FuncId, TernaryOp, Type, UnaryOp, fold};

use crate::{Native, all_options, fixed};

pub(crate) fn boundaries(ty: Type) -> Vec<i64> {
    let mut values: Vec<i64> = if ty.is_float() {
        let edges = [7, 8, 15, 16, 31, 32, 53, 63, 64].map(|power| 2f64.powi(power));
        let near = edges.into_iter().flat_map(|edge| [edge, edge - 0.5, edge.next_down(), edge + 1.0]);
        let plain = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 1e-310, 1e-40, 3e38, f64::MAX, f64::INFINITY, f64::NAN];
        near.chain(plain).flat_map(|value| [value, -value]).map(|value| fold::from_float(ty, value)).collect()
    } else {
        let edges =
            [7, 8, 16, 31, 32, 63].into_iter().flat_map(|power| [1i64 << power, (1i64 << power).wrapping_sub(1)]);
        let factors = [0, 1, 2, 3, 4, 5, 7, 8, 9, 17, 24, 31, 32, 63, 64, 1000, -1, -2, -3, -128];
        let rounded = [0x1234_5678_9abc_def1, i64::MIN + 1025, i64::MIN + (1 << 39) + 1, -(1 << 31)];
        edges.chain(factors).chain(rounded).map(|value| ty.wrap(value)).collect()
    };
    values.sort_unstable();
    values.dedup();
    values
}

fn literal(ty: Type, bits: i64) -> String {
    if ty.is_float() {
        format!("{ty} {:#0width$x}", ty.unsigned(bits), width = 2 + ty.bytes() as usize * 2)
    } else {
        format!("{ty} {bits}")
    }
}

/// Where an operand comes from.
#[derive(Clone, Copy)]
enum Source {
    Register,
    /// The other operand's parameter, so that the result is wanted in the right operand's register.
    Crossed,
    Memory,
    Constant(i64),
}

/// What becomes of the result.
#[derive(Clone, Copy, PartialEq)]
enum Sink {
    Return,
    ZeroExtend,
    SignExtend,
    /// Only its low half is wanted.
    Mask,
    /// It is stored over the first operand.
    Update,
    Branch,
    Select,
}

struct Operation<'a> {
    name: String,
    operands: &'a [Type],
    result: Type,
    fold: &'a dyn Fn(&[i64]) -> i64,
}

impl Operation<'_> {
    fn shapes(&self) -> Vec<(Vec<Source>, Sink)> {
        let all = |source| vec![source; self.operands.len()];
        let mut shapes = vec![(all(Source::Register), Sink::Return), (all(Source::Memory), Sink::Return)];
        let widened = if !self.result.is_int() {
            Sink::Return
        } else if self.result == Type::I64 {
            Sink::Mask
        } else {
            Sink::ZeroExtend
        };
        if self.result.is_int() {
            let sinks = [widened, Sink::Branch, Sink::Select]
                .into_iter()
                .chain((self.result != Type::I64).then_some(Sink::SignExtend));
            shapes.extend(sinks.flat_map(|sink| [(all(Source::Register), sink), (all(Source::Memory), sink)]));
        }
        let updates = self.result == self.operands[0];
        if updates {
            shapes.push((all(Source::Memory), Sink::Update));
        }
        if updates && self.operands == [self.result; 2] {
            shapes.push((all(Source::Crossed), Sink::Return));
        }
        if let &[left, right] = self.operands {
            let step = if right.is_float() { 9 } else { 1 };
            for (index, constant) in boundaries(right).into_iter().map(Source::Constant).step_by(step).enumerate() {
                shapes.push((vec![Source::Register, constant], widened));
                let sinks = [Sink::Return, if updates { Sink::Update } else { Sink::Return }, Sink::Branch];
                shapes.push((vec![Source::Register, constant], Sink::Return));
                shapes.push((vec![Source::Memory, constant], sinks[index % if self.result.is_int() { 3 } else { 2 }]));
            }
            let constants =
                boundaries(left).into_iter().filter(|&bits| bits == 0 || bits == -1 || bits == left.min_signed());
            shapes.extend(constants.map(|bits| (vec![Source::Constant(bits), Source::Register], Sink::Return)));
        }
        shapes.retain(|(sources, _)| {
            !(self.operands[0] == Type::Ptr && sources.iter().any(|source| matches!(source, Source::Constant(_))))
        });
        shapes
    }

    fn text(&self, number: usize, sources: &[Source], sink: Sink) -> String {
        let (mut body, mut params, mut operands) = (String::new(), Vec::new(), Vec::new());
        for (index, (&source, &ty)) in sources.iter().zip(self.operands).enumerate() {
            params.push(format!("p{index}: {ty}"));
            operands.push(match source {
                Source::Register => format!("p{index}"),
                Source::Crossed => format!("p{}", 1 - index),
                Source::Constant(bits) => literal(ty, bits),
                Source::Memory => {
                    writeln!(body, "store [s + {}], p{index}", 8 * index).unwrap();
                    format!("m{index}")
                }
            });
        }
        for (index, ty) in
            self.operands.iter().enumerate().filter(|&(index, _)| matches!(sources[index], Source::Memory))
        {
            writeln!(body, "m{index} = load.{ty} [s + {}]", 8 * index).unwrap();
        }
        let ty = self.result;
        let (ending, returned) = match sink {
            Sink::Return => ("return r".to_owned(), ty),
            Sink::ZeroExtend => ("w = zext.i64 r\nreturn w".to_owned(), Type::I64),
            Sink::SignExtend => ("w = sext.i64 r\nreturn w".to_owned(), Type::I64),
            Sink::Mask => ("w = and r, 4294967295\nreturn w".to_owned(), Type::I64),
            Sink::Update => (format!("store [s], r\nw = load.{ty} [s]\nreturn w"), ty),
            Sink::Branch => ("branch r, yes, no\nyes:\nreturn 5\nno:\nreturn 9".to_owned(), Type::I64),
            Sink::Select => ("w = select r, i64 5, i64 9\nreturn w".to_owned(), Type::I64),
        };
        let (params, operands, name) = (params.join(", "), operands.join(", "), &self.name);
        format!(
            "export fn f{number}({params}) -> {returned} {{\ns = slot 24 align 8\nentry:\n{body}r = {name} {operands}\n{ending}\n}}\n"
        )
    }

    fn expected(&self, arguments: &[i64], sink: Sink) -> i64 {
        let result = (self.fold)(arguments);
        match sink {
            Sink::Return | Sink::Update | Sink::SignExtend => result,
            Sink::ZeroExtend => self.result.unsigned(result) as i64,
            Sink::Mask => result & 0xffff_ffff,
            Sink::Branch | Sink::Select => [9, 5][usize::from(result != 0)],
        }
    }

    fn check(&self) {
        let shapes = self.shapes();
        let texts: Vec<String> =
            shapes.iter().enumerate().map(|(n, (sources, sink))| self.text(n, sources, *sink)).collect();
        let module = fixed(&texts.concat());
        let mut interpreter = Interpreter::new(&module, Imports::new()).unwrap();
        let mut natives = all_options().map(|options| Native::new(&module, &options));
        let is_nan = |bits| self.result.is_float() && fold::to_float(self.result, bits).is_nan();
        let keeps_bits =
            ["fneg", "fabs", "copysign", "bitcast", "select"].iter().any(|name| self.name.starts_with(name));
        for (number, (sources, sink)) in shapes.iter().enumerate() {
            let mut cases = vec![Vec::new()];
            for (&source, &ty) in sources.iter().zip(self.operands) {
                let all = boundaries(ty);
                // The first shape has every combination. The others only have to reach each path of their code.
                let step =
                    if number == 0 && self.operands.len() < 3 || self.operands.len() == 1 { 1 } else { all.len() / 7 };
                let values = if let Source::Constant(bits) = source {
                    vec![bits]
                } else {
                    all.into_iter().step_by(step).chain([0, -1]).collect()
                };
                cases = cases
                    .iter()
                    .flat_map(|case| values.iter().map(move |&value| [&case[..], &[value]].concat()))
                    .collect();
            }
            for arguments in cases {
                let mut operands = arguments.clone();
                if let Source::Crossed = sources[0] {
                    operands.reverse();
                }
                let expected = self.expected(&operands, *sink);
                let dirty: Vec<i64> = arguments
                    .iter()
                    .zip(self.operands)
                    .map(|(&bits, ty)| bits ^ 0x5a5a_5a5a_5a5a_5a5a & !ty.unsigned(-1) as i64)
                    .collect();
                let id = FuncId::new(number);
                let mut results = vec![interpreter.call(id, &arguments).unwrap()];
                results.extend(natives.iter_mut().map(|native| unsafe { native.loaded.call(id, &dirty) }.unwrap()));
                let agrees = |&got: &i64| got == expected || !keeps_bits && is_nan(got) && is_nan(expected);
                assert!(
                    results.iter().flatten().all(agrees),
                    "{}{arguments:?} gave {results:?}, not {expected}",
                    texts[number]
                );
            }
        }
    }
}

#[test]
fn unary() {
    for &op in UnaryOp::ALL {
        for (&from, &to) in Type::VALUES.iter().flat_map(|from| Type::VALUES.iter().map(move |to| (from, to))) {
            if op.accepts(from, to) {
                let fold = &|values: &[i64]| fold::unary(op, from, to, values[0]);
                Operation { name: format!("{}.{to}", op.name()), operands: &[from], result: to, fold }.check();
            }
        }
    }
}

#[test]
fn binary() {
    for &op in BinaryOp::ALL {
        for &ty in Type::VALUES {
            let right = if ty == Type::Ptr { Type::I64 } else { ty };
            if op.accepts(ty, right) {
                let fold = &|values: &[i64]| fold::binary(op, ty, values[0], values[1]);
                Operation { name: op.name().into(), operands: &[ty, right], result: ty, fold }.check();
            }
        }
    }
}

#[test]
fn ternary() {
    for &op in TernaryOp::ALL {
        for &ty in Type::VALUES.iter().filter(|&&ty| op.accepts(ty)) {
            let fold = &|values: &[i64]| fold::ternary(op, ty, values[0], values[1], values[2]);
            Operation { name: op.name().into(), operands: &[ty; 3], result: ty, fold }.check();
        }
    }
}

#[test]
fn division() {
    for &op in DivideOp::ALL {
        for &ty in Type::VALUES.iter().filter(|ty| ty.is_int()) {
            let fold = &|values: &[i64]| fold::divide(op, ty, values[0], values[1]);
            Operation { name: op.name().into(), operands: &[ty, ty], result: ty, fold }.check();
        }
    }
}

#[test]
fn comparison() {
    for &ty in Type::VALUES {
        for &cond in Cond::ALL.iter().filter(|_| !ty.is_float()) {
            let fold = &|values: &[i64]| fold::compare(cond, values[0], values[1]).into();
            Operation { name: cond.name().into(), operands: &[ty, ty], result: Type::I8, fold }.check();
        }
        for &cond in FloatCond::ALL.iter().filter(|_| ty.is_float()) {
            let fold = &|values: &[i64]| fold::float_compare(cond, ty, values[0], values[1]).into();
            Operation { name: cond.name().into(), operands: &[ty, ty], result: Type::I8, fold }.check();
        }
    }
}

#[test]
fn selection() {
    for (&ty, &condition) in Type::VALUES.iter().zip([Type::I8, Type::I16, Type::I32, Type::I64].iter().cycle()) {
        let fold = &|values: &[i64]| values[if values[0] != 0 { 1 } else { 2 }];
        Operation { name: "select".into(), operands: &[condition, ty, ty], result: ty, fold }.check();
    }
}

/// All three engines could share a wrong definition.
#[test]
fn the_extremes_signs_and_swaps_have_these_values() {
    let bits = |op, a: f64, b: f64| fold::binary(op, Type::F64, a.to_bits() as i64, b.to_bits() as i64) as u64;
    for (a, b) in [(0.0, -0.0), (-0.0, 0.0)] {
        assert_eq!([bits(BinaryOp::FMin, a, b), bits(BinaryOp::FMax, a, b)], [1 << 63, 0]);
    }
    for op in [BinaryOp::FMin, BinaryOp::FMax] {
        assert!(f64::from_bits(bits(op, 1.0, f64::NAN)).is_nan() && f64::from_bits(bits(op, -f64::NAN, 1.0)).is_nan());
    }
    assert_eq!([bits(BinaryOp::FMin, -3.0, 2.0), bits(BinaryOp::FMax, -3.0, 2.0)], [-3.0, 2.0].map(f64::to_bits));
    assert_eq!(bits(BinaryOp::CopySign, 2.5, -0.0), (-2.5f64).to_bits());
    assert_eq!(fold::unary(UnaryOp::ByteSwap, Type::I16, Type::I16, 0x1280), -0x7fee);
    assert_eq!(fold::unary(UnaryOp::ByteSwap, Type::I32, Type::I32, -0x7ffdfcfc), 0x0403_0280);
}

#[test]
fn overflows_carries_and_fused_products_have_these_values() {
    use BinaryOp::*;
    for (a, b) in (-128..128).flat_map(|a| (-128..128).map(move |b| (a as i8, b as i8))) {
        let found = [SAddOverflows, UAddOverflows, SSubOverflows, USubOverflows, SMulOverflows, UMulOverflows]
            .map(|op| fold::binary(op, Type::I8, a.into(), b.into()) == 1);
        let (x, y) = (a as u8, b as u8);
        let sums = [a.checked_add(b).is_none(), x.checked_add(y).is_none(), a.checked_sub(b).is_none()];
        let rest = [x.checked_sub(y).is_none(), a.checked_mul(b).is_none(), x.checked_mul(y).is_none()];
        assert_eq!(found[..], [sums, rest].concat());
    }
    assert_eq!([TernaryOp::AddCarrying, TernaryOp::Carry].map(|op| fold::ternary(op, Type::I64, -1, 0, 3)), [0, 1]);
    // Rounded apart, the product is 1 and the sum 0.
    let [a, b, c] = [1.0 + f64::EPSILON, 1.0 - f64::EPSILON, -1.0].map(|value| value.to_bits() as i64);
    assert_eq!(
        fold::to_float(Type::F64, fold::ternary(TernaryOp::FusedMultiplyAdd, Type::F64, a, b, c)),
        -(2f64.powi(-104))
    );
}
