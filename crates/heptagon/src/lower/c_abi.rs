//! Values as heptc's C has them: a bool is an `int`, and a record is passed by value.
//!
//! The IR passes only scalars, so a record is cut into the eightbytes that the System V convention for x86-64 puts in
//! registers or on the stack (its section 3.2.3).

use shoal_ir_graph::{BinaryOp, Type as IrType, UnaryOp, Value};

use super::emitter::{Emitter, Place};
use super::ir_type;
use crate::layout::Members;
use crate::normal::{Node, Var};
use crate::types::{Bools, Shape, Type, Types};

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;
const LARGEST_IN_REGISTERS: u64 = 16;

/// What one parameter of the IR holds.
#[derive(Clone, Copy)]
pub(super) enum Word {
    /// An input that is not a record.
    Whole(Var),
    /// The eight bytes of a record at this offset.
    Piece(Var, u64),
    /// One of the addresses that follow the inputs.
    Address(usize),
    /// Fills a register, so that what follows goes on the stack.
    Padding,
}

/// The parameters of a C function that takes the inputs of `node`, and then so many addresses.
pub(super) fn parameters(types: &Types, node: &Node, addresses: usize) -> Vec<(IrType, Word)> {
    let inputs = node.inputs().map(|input| words_of(types, input, node[input].ty));
    let (mut integers, mut floats, mut stack) = (Vec::new(), Vec::new(), Vec::new());
    for words in inputs.chain((0..addresses).map(|rank| vec![(IrType::Ptr, Word::Address(rank))])) {
        let float_count = words.iter().filter(|(ty, _)| ty.is_float()).count();
        let fits = words.len() as u64 * 8 <= LARGEST_IN_REGISTERS
            && floats.len() + float_count <= FLOAT_REGISTERS
            && integers.len() + words.len() - float_count <= INTEGER_REGISTERS;
        for word in words {
            match (fits, word.0.is_float()) {
                (false, _) => stack.push(word),
                (true, true) => floats.push(word),
                (true, false) => integers.push(word),
            }
        }
    }
    if stack.iter().any(|(ty, _)| ty.is_float()) {
        floats.resize(FLOAT_REGISTERS, (IrType::F64, Word::Padding));
    }
    if stack.iter().any(|(ty, _)| !ty.is_float()) {
        integers.resize(INTEGER_REGISTERS, (IrType::I64, Word::Padding));
    }
    [integers, floats, stack].concat()
}

fn words_of(types: &Types, input: Var, ty: Type) -> Vec<(IrType, Word)> {
    if !is_record(types, ty) {
        return vec![(if ty == Type::BOOL { IrType::I32 } else { ir_type(types, ty) }, Word::Whole(input))];
    }
    let size = types.extent_with(Bools::Wide, ty).size;
    let piece = |offset| {
        let is_float = size <= LARGEST_IN_REGISTERS && holds_only_floats(types, ty, offset as i64);
        (if is_float { IrType::F64 } else { IrType::I64 }, Word::Piece(input, offset))
    };
    (0..size).step_by(8).map(piece).collect()
}

/// Whether the eight bytes from `start` on hold nothing but floats. They may begin before the value, or end after it.
fn holds_only_floats(types: &Types, ty: Type, start: i64) -> bool {
    if start <= -8 || start >= types.extent_with(Bools::Wide, ty).size as i64 || ty == Type::FLOAT {
        return true;
    }
    let mut parts = (0..types.part_count(ty)).map(|rank| types.part_with(Bools::Wide, ty, rank));
    !types.is_scalar(ty) && parts.all(|(part, offset)| holds_only_floats(types, part, start - offset as i64))
}

pub(super) fn is_record(types: &Types, ty: Type) -> bool {
    matches!(types[ty], Shape::Record { .. })
}

/// Copies a value between shoal's layout and C's. `into` is the layout at `destination`.
pub(super) fn convert(e: &mut Emitter<'_, '_>, ty: Type, source: Place, destination: Place, into: Bools) {
    let (types, from) = (e.types, if into == Bools::Wide { Bools::Narrow } else { Bools::Wide });
    match types[ty] {
        _ if !types.holds_bools(ty) => {
            let value = e.read(ty, source);
            e.write(ty, destination, value);
        }
        Shape::Array { element, length } => e.repeat(length.into(), |e, index| {
            let source = e.element(source, index, types.extent_with(from, element).size);
            let destination = e.element(destination, index, types.extent_with(into, element).size);
            convert(e, element, source, destination, into);
        }),
        Shape::Record { .. } => {
            for rank in 0..types.part_count(ty) {
                let ((field, from), (_, to)) = (types.part_with(from, ty, rank), types.part_with(into, ty, rank));
                convert(e, field, source.plus(from), destination.plus(to), into);
            }
        }
        _ => {
            let loaded = e.b.load(if into == Bools::Wide { IrType::I8 } else { IrType::I32 }, source.access());
            let stored =
                if into == Bools::Wide { e.b.convert(UnaryOp::Zext, IrType::I32, loaded) } else { e.b.truth(loaded) };
            e.b.store(destination.access(), stored);
        }
    }
}

/// The address of a copy of an array or record among `inputs`, in the layout `into`. An absent one is not read.
pub(super) fn converted_input(
    e: &mut Emitter<'_, '_>,
    node: &Node,
    input: Var,
    inputs: &[Value],
    into: Bools,
) -> Value {
    let ty = node[input].ty;
    let copy = e.temporary(e.types.extent_with(into, ty).size);
    let is_present = presence(e, node, input, |_, sampler| inputs[sampler.index()]);
    e.only_if(is_present, |e| convert(e, ty, Place::at(inputs[input.index()]), copy, into));
    e.address(copy)
}

/// Converts the outputs of `node` that are present, which are members of a struct on both sides.
pub(super) fn convert_outputs(
    e: &mut Emitter<'_, '_>,
    node: &Node,
    inputs: &[Value],
    source: Place,
    destination: Place,
    into: Bools,
) {
    let [narrow, wide] =
        [Bools::Narrow, Bools::Wide].map(|bools| Members::with(bools, node, node.outputs(), e.types).offsets);
    let (from, to, own) = if into == Bools::Wide { (&narrow, &wide, source) } else { (&wide, &narrow, destination) };
    // A sampler is converted before what it samples.
    let mut outputs: Vec<Var> = node.outputs().collect();
    outputs.sort_by_key(|&output| node.samplings(node[output].clock).count());
    for output in outputs {
        let is_present = presence(e, node, output, |e, sampler| match sampler.index().checked_sub(node.input_count) {
            Some(rank) => e.read(node[sampler].ty, own.plus(narrow[rank])),
            None => inputs[sampler.index()],
        });
        let rank = output.index() - node.input_count;
        e.only_if(is_present, |e| {
            convert(e, node[output].ty, source.plus(from[rank]), destination.plus(to[rank]), into)
        });
    }
}

/// Whether an input or output is present; `None` if it always is.
fn presence(
    e: &mut Emitter<'_, '_>,
    node: &Node,
    var: Var,
    value_of: impl Fn(&mut Emitter<'_, '_>, Var) -> Value,
) -> Option<Value> {
    node.samplings(node[var].clock).fold(None, |others, sampling| {
        let sampler = value_of(e, sampling.sampler);
        let selected = e.is_tag(sampler, sampling.tag);
        Some(others.map_or(selected, |others| e.b.binary(BinaryOp::And, others, selected)))
    })
}
