//! The object that goes with heptc's headers.

use shoal_ir_graph::{Linkage, Module, Signature, Type as IrType, Value};
use shoal_source::{Sources, Span};

use super::c_abi::{self, Word};
use super::emitter::{Emitter, Place};
use super::entry::call_step;
use super::{Host, Unit};
use crate::Program;
use crate::c::heptc::HeptcNames;
use crate::normal::Node;
use crate::types::{Bools, Type};

impl Program {
    /// The nodes of other modules are copied in, as local functions, so that it defines only the root's symbols.
    pub(crate) fn lower_for_heptc(&self, sources: &Sources) -> Module {
        let (mut module, names) = (Module::new(), HeptcNames(self));
        let mut unit = Unit::new(self, sources, &mut module, Host::Heptc);
        for rank in self.needed_by(self.own_nodes()) {
            let is_wrapped = self.is_wrapped_by_glue(rank);
            let name = |role| if is_wrapped { names.private(rank, role) } else { names.public(rank, role) };
            let has_reset = self.is_own(rank) && self.nodes[rank].is_stateful_as_written;
            unit.define_node(&mut module, rank, has_reset.then(|| name("reset")));
            match self.is_own(rank) {
                true if is_wrapped => unit.define_buffered_step(&mut module, rank, name("step")),
                true => unit.define_heptc_step(&mut module, rank, name("step")),
                false => {}
            }
        }
        let start = Span::new(self.files[self.files.len() - 1].file, 0, 0);
        self.own_enums().for_each(|ty| unit.define_enum_conversions(&mut module, ty, start));
        module
    }
}

impl Unit<'_> {
    fn define_heptc_step(&mut self, module: &mut Module, rank: usize, name: String) {
        let (node, layout, types) = (&self.program.nodes[rank], &self.program.layouts[rank], &self.program.types);
        let parameters = c_abi::parameters(types, node, 1 + usize::from(node.is_stateful_as_written));
        let signature = Signature::new(parameters.iter().map(|&(ty, _)| ty).collect::<Vec<_>>(), None);
        let function = module.declare(name, signature, Linkage::Export);
        Emitter::define(self, module, function, node.span, |e| {
            let (inputs, addresses) = receive(e, node, &parameters);
            let instance = addresses[1].unwrap_or_else(|| {
                let scratch = e.temporary(layout.instance_size());
                e.address(scratch)
            });
            let out = addresses[0].expect("a step has its outputs");
            if !node.outputs().any(|output| types.holds_bools(node[output].ty)) {
                return call_step(e, rank, inputs, out, instance, None);
            }
            let outputs = e.temporary(layout.outputs.extent.size);
            let address = e.address(outputs);
            call_step(e, rank, inputs.clone(), address, instance, None);
            c_abi::convert_outputs(e, node, &inputs, outputs, Place::at(out), Bools::Wide);
        });
    }

    /// An unknown name gives the first constructor, and so does an unknown value.
    fn define_enum_conversions(&mut self, module: &mut Module, ty: Type, span: Span) {
        let (constructors, [of_string, string_of]) =
            (self.program.types.constructors(ty), HeptcNames(self.program).conversions(ty));
        let of_string = module.declare(of_string, Signature::new([IrType::Ptr], Some(IrType::I32)), Linkage::Export);
        Emitter::define_returning(self, module, of_string, span, |e| {
            let mut found = e.b.zero(IrType::I32);
            for (tag, name) in (0..).zip(constructors).skip(1) {
                let texts = [e.b.param(0), e.string(name)];
                let (difference, tag) =
                    (e.call_import("strcmp", &texts, Some(IrType::I32))?, e.b.int(IrType::I32, tag));
                found = e.b.select(difference, found, tag);
            }
            Some(found)
        });
        let signature = Signature::new([IrType::I32, IrType::Ptr], Some(IrType::Ptr));
        let string_of = module.declare(string_of, signature, Linkage::Export);
        Emitter::define_returning(self, module, string_of, span, |e| {
            let (value, buffer, mut found) = (e.b.param(0), e.b.param(1), e.string(&constructors[0]));
            for (tag, name) in (0..).zip(constructors).skip(1) {
                let (selected, name) = (e.is_tag(value, tag), e.string(name));
                found = e.b.select(selected, name, found);
            }
            e.call_import("strcpy", &[buffer, found], Some(IrType::Ptr))
        });
    }
}

/// The inputs in shoal's own form, and the addresses of the outputs and of the memory.
fn receive(e: &mut Emitter<'_, '_>, node: &Node, parameters: &[(IrType, Word)]) -> (Vec<Value>, [Option<Value>; 2]) {
    let (mut inputs, mut addresses) = (vec![None; node.input_count], [None; 2]);
    for (position, &(_, word)) in parameters.iter().enumerate() {
        let value = e.b.param(position);
        match word {
            Word::Whole(input) if node[input].ty == Type::BOOL => inputs[input.index()] = Some(e.b.truth(value)),
            Word::Whole(input) => inputs[input.index()] = Some(value),
            Word::Piece(input, offset) => {
                let record = *inputs[input.index()].get_or_insert_with(|| {
                    let copy = e.temporary(e.types.extent_with(Bools::Wide, node[input].ty).size);
                    e.address(copy)
                });
                e.b.store(Place::at(record).plus(offset).access(), value);
            }
            Word::Address(rank) => addresses[rank] = Some(value),
            Word::Padding => {}
        }
    }
    let mut inputs: Vec<Value> = inputs.into_iter().flatten().collect();
    for input in node.inputs() {
        if e.types.holds_bools(node[input].ty) && node[input].ty != Type::BOOL {
            inputs[input.index()] = c_abi::converted_input(e, node, input, &inputs, Bools::Narrow);
        }
    }
    (inputs, addresses)
}
