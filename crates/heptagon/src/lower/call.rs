//! Calls of nodes and of standard functions, alone or under an iterator.

use shoal_ir_graph::{BinaryOp, Cond, Effects, FloatCond, Signature, TrapCause, Type as IrType, UnaryOp, Value};

use super::emitter::{Emitter, Place};
use super::{cells, external, operator};
use crate::format::{Piece, pieces};
use crate::layout::Members;
use crate::normal::{Call, Callee, Equation, Iteration, Node};
use crate::standard::Primitive;
use crate::types::Type;

/// The memory of one call, or of all the calls of an iterator.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    pub(super) state: Place,
    pub(super) results: Place,
    /// For the results of one round of an iterator.
    pub(super) round: Place,
    /// For the callee's own use.
    pub(super) scratch: Place,
    /// The address of the first cell, if the caller has any.
    pub(super) cells: Option<Value>,
}

/// The state and cells of the instance with this `i64` index, among those that lie side by side.
fn instance(
    e: &mut Emitter<'_, '_>,
    callee: &Callee,
    state: Place,
    cells: Option<Value>,
    index: Value,
) -> (Place, Option<Value>) {
    let Callee::Node(rank) = *callee else { return (state, None) };
    let layout = &e.program.layouts[rank];
    let cells = cells.filter(|_| layout.cell_count > 0).map(|first| cells::stride(e, first, index, layout.cell_count));
    (e.element(state, index, layout.state.size), cells)
}

/// Resets each instance of the callee.
pub(super) fn reset(e: &mut Emitter<'_, '_>, call: &Call, state: Place, cells: Option<Value>) {
    let Callee::Node(rank) = call.callee else { return };
    if e.program.nodes[rank].is_stateful {
        e.repeat(call.count(), |e, index| {
            let (state, cells) = instance(e, &call.callee, state, cells, index);
            if e.program.nodes[rank].is_external() {
                return external::reset(e, rank, cells);
            }
            let arguments: Vec<Value> = [e.address(state)].into_iter().chain(cells).collect();
            e.b.call(e.unit.functions[&rank].reset, &arguments);
        });
    }
}

/// Returns the results.
pub(super) fn step(
    e: &mut Emitter<'_, '_>,
    node: &Node,
    equation: &Equation,
    call: &Call,
    operands: &[Value],
    memory: Memory,
) -> Vec<Value> {
    let (arguments, condition) = operands.split_at(operands.len() - usize::from(call.has_reset));
    if let Some(&condition) = condition.first() {
        e.only_if(Some(condition), |e| reset(e, call, memory.state, memory.cells));
    }
    match &call.iteration {
        Some(iteration) => iterate(e, node, equation, &call.callee, iteration, arguments, memory),
        None => invoke(e, &call.callee, arguments, memory),
    }
}

/// Arrays of several dimensions are stored in row order, so one loop runs over them all.
fn iterate(
    e: &mut Emitter<'_, '_>,
    node: &Node,
    equation: &Equation,
    callee: &Callee,
    iteration: &Iteration,
    arguments: &[Value],
    memory: Memory,
) -> Vec<Value> {
    let types = e.types;
    let element_of = |ty| iteration.sizes.iter().fold(ty, |array, _| types.part(array, 0).0);
    let offsets = Members::of(node, equation.results.iter().copied(), types).offsets;
    let result_places = equation.results.iter().zip(offsets);
    let results: Vec<(Type, Place)> =
        result_places.map(|(&result, offset)| (node[result].ty, memory.results.plus(offset))).collect();
    let accumulators = usize::from(iteration.iterator.accumulates());
    let (mapped, folded) = results.split_at(results.len() - accumulators);
    let arrays = iteration.shared_count..arguments.len() - accumulators;

    e.b.begin_scope();
    let accumulator = folded.first().map(|_| e.b.variable_with("accumulator", arguments[arrays.end]));
    e.repeat(iteration.count(), |e, index| {
        let mut passed = arguments[..arrays.start].to_vec();
        for position in arrays {
            let ty = element_of(node[equation.children[position]].ty);
            let place = e.element(Place::at(arguments[position]), index, e.size_of(ty));
            passed.push(e.read(ty, place));
        }
        if iteration.iterator.passes_index() {
            passed.push(e.b.convert(UnaryOp::Trunc, IrType::I32, index));
        }
        passed.extend(accumulator.map(|variable| e.b.read(variable)));
        let (state, cells) = instance(e, callee, memory.state, memory.cells, index);
        let values = invoke(e, callee, &passed, Memory { state, cells, results: memory.round, ..memory });
        for (&(array, start), &value) in mapped.iter().zip(&values) {
            let place = e.element(start, index, e.size_of(element_of(array)));
            e.write(element_of(array), place, value);
        }
        if let (Some(variable), Some(&(ty, place))) = (accumulator, folded.first()) {
            let mut next = values[mapped.len()];
            // The next round overwrites its results while it still reads its arguments.
            if !types.is_scalar(ty) {
                e.write(ty, place, next);
                next = e.address(place);
            }
            e.b.assign(variable, next);
        }
    });
    let mut values: Vec<Value> = mapped.iter().map(|&(_, place)| e.address(place)).collect();
    values.extend(accumulator.map(|variable| e.b.read(variable)));
    e.b.end_scope();
    values
}

fn invoke(e: &mut Emitter<'_, '_>, callee: &Callee, arguments: &[Value], memory: Memory) -> Vec<Value> {
    match *callee {
        Callee::Operator(operator) => vec![operator::apply(&mut e.b, operator, arguments)],
        Callee::Printf(ref format) => {
            printf(e, format, arguments);
            Vec::new()
        }
        Callee::Primitive(primitive) => Vec::from_iter(standard(e, primitive, arguments)),
        Callee::Node(rank) => {
            let (callee, layout) = (&e.program.nodes[rank], &e.program.layouts[rank]);
            let cells = memory.cells.filter(|_| layout.cell_count > 0);
            if callee.is_external() {
                external::step(e, rank, arguments, memory.results, cells);
            } else {
                let addresses = [memory.results, memory.state, memory.scratch].map(|place| e.address(place));
                e.b.call(e.unit.functions[&rank].step, &[arguments, &addresses, cells.as_slice()].concat());
            }
            let outputs = callee.outputs().zip(&layout.outputs.offsets);
            outputs.map(|(output, &offset)| e.read(callee[output].ty, memory.results.plus(offset))).collect()
        }
    }
}

fn standard(e: &mut Emitter<'_, '_>, primitive: Primitive, arguments: &[Value]) -> Option<Value> {
    let (first, last) = (arguments[0], arguments[arguments.len() - 1]);
    match primitive {
        Primitive::Assert => {
            e.b.trap_unless(first, TrapCause::Assertion);
            None
        }
        Primitive::Exit => {
            let status = e.b.convert(UnaryOp::Zext, IrType::I32, first);
            e.call_import("exit", &[status], None)
        }
        Primitive::Between => {
            let (zero, one) = (e.b.zero(IrType::I32), e.b.int(IrType::I32, 1));
            let (too_low, in_reach) = (e.b.compare(Cond::Slt, first, zero), e.b.compare(Cond::Slt, first, last));
            let (not_too_low, highest) = (e.b.select(too_low, zero, first), e.b.binary(BinaryOp::Sub, last, one));
            Some(e.b.select(in_reach, not_too_low, highest))
        }
        Primitive::Float => Some(e.b.convert(UnaryOp::SignedToFloat, IrType::F32, first)),
        Primitive::Ceil => Some(e.b.unary(UnaryOp::Ceil, first)),
        Primitive::Floor => Some(e.b.unary(UnaryOp::Floor, first)),
        Primitive::MinFloat | Primitive::MaxFloat => {
            let (low, high) = if primitive == Primitive::MinFloat { (first, last) } else { (last, first) };
            let first_wins = e.b.float_compare(FloatCond::Lt, low, high);
            Some(e.b.select(first_wins, first, last))
        }
        Primitive::Trigonometric(name) => {
            let function = e.import(&format!("{name}f"), Signature::new([IrType::F32], Some(IrType::F32)));
            e.b.module().set_effects(function, Effects::pure());
            e.b.call(function, &[first])
        }
    }
}

fn printf(e: &mut Emitter<'_, '_>, format: &str, arguments: &[Value]) {
    let c_format: String = pieces(format)
        .map(|piece| match piece {
            Piece::Text(text) => text,
            Piece::Argument(Type::INT) => "%d",
            Piece::Argument(Type::FLOAT) => "%f",
            Piece::Argument(_) => "%s",
            Piece::Invalid => unreachable!("formats are checked"),
        })
        .collect();
    let mut passed = vec![e.string(&c_format)];
    for &argument in arguments {
        passed.push(match e.b.type_of(argument) {
            IrType::F32 => e.b.convert(UnaryOp::FloatConvert, IrType::F64, argument),
            IrType::I8 => {
                let (yes, no) = (e.string("true"), e.string("false"));
                e.b.select(argument, yes, no)
            }
            _ => argument,
        });
    }
    let signature = Signature::new([IrType::Ptr], Some(IrType::I32)).variadic();
    let printf = e.import("printf", signature);
    e.b.call(printf, &passed);
}
