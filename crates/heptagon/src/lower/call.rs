//! Calls of nodes and of `printf`, alone or under an iterator.

use shoal_ir_graph::{Linkage, Signature, Type as IrType, UnaryOp, Value};

use super::emitter::{Emitter, Place};
use super::operator;
use crate::format::{Piece, pieces};
use crate::layout::Members;
use crate::normal::{Call, Callee, Equation, Iteration, Node};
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
}

/// Resets each instance of the callee, which lie side by side from `state` on.
pub(super) fn reset(e: &mut Emitter<'_, '_>, call: &Call, state: Place) {
    let Callee::Node(rank) = call.callee else { return };
    if e.program.nodes[rank].is_stateful {
        e.repeat(call.iteration.as_ref().map_or(1, Iteration::count), |e, index| {
            let instance = e.element(state, index, e.program.layouts[rank].state.size);
            let instance = e.address(instance);
            e.b.call(e.unit.functions[&rank].reset, &[instance]);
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
        e.only_if(Some(condition), |e| reset(e, call, memory.state));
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
    let state_size = if let Callee::Node(rank) = *callee { e.program.layouts[rank].state.size } else { 0 };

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
        let state = e.element(memory.state, index, state_size);
        let values = invoke(e, callee, &passed, Memory { state, results: memory.round, ..memory });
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
        Callee::Node(rank) => {
            let addresses = [memory.results, memory.state, memory.scratch].map(|place| e.address(place));
            e.b.call(e.unit.functions[&rank].step, &[arguments, &addresses].concat());
            let (callee, layout) = (&e.program.nodes[rank], &e.program.layouts[rank]);
            let outputs = callee.outputs().zip(&layout.outputs.offsets);
            outputs.map(|(output, &offset)| e.read(callee[output].ty, memory.results.plus(offset))).collect()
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
    let printf = *e.unit.printf.get_or_insert_with(|| e.b.module().declare("printf", signature, Linkage::Import));
    e.b.call(printf, &passed);
}
