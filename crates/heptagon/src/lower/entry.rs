//! The exported functions that step an outermost instance, whose scratch space follows its state.

use shoal_ir_graph::{Linkage, Module, Signature, Type as IrType, Value};

use super::Unit;
use super::emitter::{Emitter, Place};
use crate::layout::Members;

impl Unit<'_> {
    /// `step(inputs..., outputs, instance)`, without `outputs` if the node has none.
    pub(super) fn define_c_step(&mut self, module: &mut Module, rank: usize, name: String) {
        let node = &self.program.nodes[rank];
        let has_outputs = usize::from(node.output_count > 0);
        let function = module.declare(name, self.step_signature(node, has_outputs + 1), Linkage::Export);
        Emitter::define(self, module, function, node.span, |e| {
            let inputs = node.inputs().map(|input| e.b.param(input.index())).collect();
            let (outputs, instance) = (e.b.param(node.input_count), e.b.param(node.input_count + has_outputs));
            call_step(e, rank, inputs, outputs, instance, None);
        });
    }

    /// `step(inputs, outputs, instance)`, with the inputs side by side in a buffer. Any cells come last.
    pub(super) fn define_buffered_step(&mut self, module: &mut Module, rank: usize, name: String) {
        let (node, cells) = (&self.program.nodes[rank], self.cell_parameters(rank));
        let function = module.declare(name, Signature::new(vec![IrType::Ptr; 3 + cells], None), Linkage::Export);
        Emitter::define(self, module, function, node.span, |e| {
            let (buffer, outputs, instance) = (Place::at(e.b.param(0)), e.b.param(1), e.b.param(2));
            let places = node.inputs().zip(Members::of(node, node.inputs(), e.types).offsets);
            let inputs = places.map(|(input, offset)| e.read(node[input].ty, buffer.plus(offset))).collect();
            let cells = (cells > 0).then(|| e.b.param(3));
            call_step(e, rank, inputs, outputs, instance, cells);
        });
    }
}

pub(super) fn call_step(
    e: &mut Emitter<'_, '_>,
    rank: usize,
    mut arguments: Vec<Value>,
    outputs: Value,
    instance: Value,
    cells: Option<Value>,
) {
    let scratch = e.address(Place::at(instance).plus(e.program.layouts[rank].scratch_offset()));
    arguments.extend([outputs, instance, scratch].into_iter().chain(cells));
    e.b.call(e.unit.functions[&rank].step, &arguments);
}
