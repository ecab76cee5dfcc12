//! Calls of nodes that are written in C.
//!
//! With heptc's headers they go through glue, which reads the user's own declarations. Otherwise they go straight to
//! functions that are taken to have the prototypes which heptc would give them.

use shoal_ir_graph::{Type as IrType, UnaryOp, Value};

use super::Host;
use super::c_abi::{self, Word};
use super::emitter::{Emitter, Place};
use crate::c::heptc::HeptcNames;
use crate::layout::Members;
use crate::normal::Var;
use crate::types::{Bools, Type};

/// Only glue can call an external that has memory.
pub(super) fn reset(e: &mut Emitter<'_, '_>, rank: usize, cells: Option<Value>) {
    e.call_import(&HeptcNames(e.program).private(rank, "reset"), cells.as_slice(), None);
}

/// Leaves the outputs at `results`.
pub(super) fn step(e: &mut Emitter<'_, '_>, rank: usize, inputs: &[Value], results: Place, cells: Option<Value>) {
    if e.unit.host != Host::Heptc {
        return call_directly(e, rank, inputs, results);
    }
    let mut arguments: Vec<Value> = inputs.iter().map(|&input| widened(e, input)).collect();
    arguments.extend([e.address(results)].into_iter().chain(cells));
    e.call_import(&HeptcNames(e.program).private(rank, "step"), &arguments, None);
}

fn widened(e: &mut Emitter<'_, '_>, value: Value) -> Value {
    if e.b.type_of(value) == IrType::I8 { e.b.convert(UnaryOp::Zext, IrType::I32, value) } else { value }
}

fn call_directly(e: &mut Emitter<'_, '_>, rank: usize, inputs: &[Value], results: Place) {
    let (node, types) = (&e.program.nodes[rank], e.types);
    let in_c = |input: Var| match node[input].ty {
        // A record is copied also because its last piece may reach past its end.
        ty if c_abi::is_record(types, ty) || (types.holds_bools(ty) && ty != Type::BOOL) => {
            c_abi::converted_input(e, node, input, inputs, Bools::Wide)
        }
        _ => widened(e, inputs[input.index()]),
    };
    let values: Vec<Value> = node.inputs().map(in_c).collect();
    // Zeroed, so that an output which C declares `bool` reads as an `int` too.
    let size = Members::with(Bools::Wide, node, node.outputs(), types).extent.size;
    let (outputs, zero) = (e.temporary(size), e.b.zero(IrType::I32));
    e.fill(Type::INT, outputs, size / 4, zero);
    let argument = |(ty, word)| match word {
        Word::Whole(input) => values[input.index()],
        Word::Piece(input, offset) => e.b.load(ty, Place::at(values[input.index()]).plus(offset).access()),
        Word::Address(_) => e.address(outputs),
        Word::Padding => e.b.zero(ty),
    };
    let arguments: Vec<Value> = c_abi::parameters(types, node, 1).into_iter().map(argument).collect();
    e.call_import(&HeptcNames(e.program).public(rank, "step"), &arguments, None);
    c_abi::convert_outputs(e, node, inputs, outputs, results, Bools::Narrow);
}
