//! How operations, names, strings and constants are spelt.

use std::fmt::Write;

use crate::{AliasClass, BinaryOp, Cond, DivideOp, FloatCond, Graph, NodeId, Op, Stage, TernaryOp, Type, UnaryOp};

impl Op {
    /// The operation's name, as the text form spells it.
    pub const fn name(self) -> &'static str {
        match self {
            Op::Start => "start",
            Op::Region => "region",
            Op::Branch(_) => "branch",
            Op::Switch(_) => "switch",
            Op::Arm(_) => "arm",
            Op::Return => "return",
            Op::TailReturn => "tail_return",
            Op::Trap(_) => "trap",
            Op::Store(_) => "store",
            Op::Copy(_) => "copy",
            Op::Fill(_) => "fill",
            Op::Alloc(_) => "alloc",
            Op::Call(_) => "call",
            Op::CallIndirect { .. } => "call_indirect",
            Op::Phi => "phi",
            Op::Result | Op::LaterResult { .. } => "result",
            Op::Anywhere => "anywhere",
            Op::Param(_) => "param",
            Op::Const(_) => "const",
            Op::FuncAddr(_) | Op::DataAddr(_) => "address",
            Op::SlotAddr(_) => "slot",
            Op::Unary(op) => op.name(),
            Op::Binary(op) => op.name(),
            Op::Ternary(op) => op.name(),
            Op::Atomic(op, _) => op.name(),
            Op::Fence => "fence",
            Op::Vector(op, _) => op.name(),
            Op::MaskedLoad(..) => "load_masked",
            Op::MaskedStore(..) => "store_masked",
            Op::Compare(cond) => cond.name(),
            Op::FloatCompare(cond) => cond.name(),
            Op::Select => "select",
            Op::Divide(op) => op.name(),
            Op::Load(_) => "load",
            Op::VolatileLoad(..) => "load_volatile",
            Op::VolatileStore(_) => "store_volatile",
            Op::Refine(_) => "refine",
            Op::Removed => "removed",
        }
    }
}

/// The operation of this name, among those that take only a list of values.
pub(super) fn plain_op(name: &str) -> Option<Op> {
    (BinaryOp::ALL.iter().map(|&op| Op::Binary(op)))
        .chain(Cond::ALL.iter().map(|&cond| Op::Compare(cond)))
        .chain(UnaryOp::ALL.iter().map(|&op| Op::Unary(op)))
        .chain(FloatCond::ALL.iter().map(|&cond| Op::FloatCompare(cond)))
        .chain(DivideOp::ALL.iter().map(|&op| Op::Divide(op)))
        .chain(TernaryOp::ALL.iter().map(|&op| Op::Ternary(op)))
        .chain([Op::Select])
        .find(|op| op.name() == name)
}

/// The words for the guard and state that `op` has, each with what it is unless written, just after control node `here`.
pub(super) fn anchors(op: Op, stage: Stage, here: NodeId) -> impl Iterator<Item = (&'static str, NodeId)> {
    let state = if stage == Stage::Fixed { Graph::ANYWHERE } else { here };
    let guard = if op.may_fault() { here } else { state };
    let count = usize::from(op.is_guarded()) + usize::from(matches!(op, Op::Load(_)));
    [("guard", guard), ("state", state)].into_iter().take(count)
}

pub(super) fn value_type(name: &str) -> Option<Type> {
    Type::VALUES.iter().chain(Type::VECTORS).copied().find(|ty| ty.name() == name)
}

/// The one type that `op` can give for an operand of type `from`, if there is only one.
pub(super) fn implied_type(op: UnaryOp, from: Type) -> Option<Type> {
    let is_resize = matches!(op, UnaryOp::Zext | UnaryOp::Sext | UnaryOp::Trunc);
    let mut results = Type::VALUES.iter().copied().filter(|&to| op.accepts(from, to));
    results.next().filter(|_| !is_resize && results.next().is_none())
}

pub(super) fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || byte == b'$'
}

pub(super) fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit() || byte == b'.'
}

pub(super) fn symbol(name: &str) -> String {
    let is_word = name.bytes().next().is_some_and(starts_word) && name.bytes().all(continues_word);
    if is_word { name.to_owned() } else { quoted(name.as_bytes()) }
}

pub(super) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', char::from(byte)]),
            b'\n' => text.push_str("\\n"),
            b'\0' => text.push_str("\\0"),
            b' '..=b'~' => text.push(char::from(byte)),
            _ => _ = write!(text, "\\x{byte:02x}"),
        }
    }
    text + "\""
}

/// The bytes that the inside of a string stands for, unless it has a bad escape.
pub(super) fn unquoted(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::new(), text.bytes());
    while let Some(byte) = rest.next() {
        bytes.push(match byte {
            b'\\' => match rest.next()? {
                b'n' => b'\n',
                b'0' => b'\0',
                b'x' => (char::from(rest.next()?).to_digit(16)? * 16 + char::from(rest.next()?).to_digit(16)?) as u8,
                same @ (b'"' | b'\\') => same,
                _ => return None,
            },
            _ => byte,
        });
    }
    Some(bytes)
}

pub(super) fn class(class: AliasClass) -> String {
    match class {
        AliasClass::ANY => "any".to_owned(),
        AliasClass::ALLOCATOR => "allocator".to_owned(),
        _ => class.number().to_string(),
    }
}

/// A constant, in a place where one without a type would be read as `context`, or else by its look.
pub(super) fn constant(ty: Type, bits: i64, context: Option<Type>) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    let literal = match ty {
        Type::Ptr if bits == 0 => return "null".to_owned(),
        _ if ty.is_float() && parse_constant("nan", ty) == Some(bits) => "nan".to_owned(),
        Type::F32 if single.is_nan() => format!("{:#x}", bits as u32),
        Type::F64 if double.is_nan() => format!("{bits:#x}"),
        Type::F32 => format!("{single:?}"),
        Type::F64 => format!("{double:?}"),
        Type::V128 | Type::V256 if !(-1..=0).contains(&bits) => format!("{bits:#018x}"),
        _ => bits.to_string(),
    };
    if context.unwrap_or_else(|| literal_type(&literal)) == ty { literal } else { format!("{ty} {literal}") }
}

/// The type of a literal where nothing else decides it.
pub(super) fn literal_type(literal: &str) -> Type {
    if parse_integer(literal).is_some() { Type::I64 } else { Type::F64 }
}

pub(super) fn parse_integer(literal: &str) -> Option<i128> {
    let (sign, digits) = literal.strip_prefix('-').map_or((1, literal), |digits| (-1, digits));
    let (radix, digits) = digits.strip_prefix("0x").map_or((10, digits), |digits| (16, digits));
    i128::from_str_radix(digits, radix).ok().map(|magnitude| sign * magnitude)
}

/// The bits of `literal` as a `ty`, if it fits. Hexadecimal gives a float's bits.
pub(super) fn parse_constant(literal: &str, ty: Type) -> Option<i64> {
    let bits = match ty {
        Type::F32 if literal == "nan" => 0x7fc0_0000,
        Type::F64 if literal == "nan" => 0x7ff8 << 48,
        Type::F32 if !literal.starts_with("0x") => literal.parse::<f32>().ok()?.to_bits().into(),
        Type::F64 if !literal.starts_with("0x") => literal.parse::<f64>().ok()?.to_bits().into(),
        _ => parse_integer(literal)?,
    };
    (i128::from(ty.min_signed())..=i128::from(ty.unsigned(-1))).contains(&bits).then(|| ty.wrap(bits as i64))
}
