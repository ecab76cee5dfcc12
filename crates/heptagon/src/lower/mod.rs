//! Nodes to functions of the graph IR, through its public builder.
//!
//! Each node gets `reset(state)` and `step(inputs..., outputs, state, scratch)`. A scalar is a value of the IR. An
//! array or a record is the address of bytes that stay unchanged until the step ends, so sampling, choosing or taking a
//! part of one copies nothing.

mod aggregate;
mod call;
mod emitter;
mod entry;
mod operator;
mod step;

use std::collections::HashMap;

use shoal_ir_graph::{AliasClass, DataId, FuncId, Linkage, Module, Signature, Type as IrType};
use shoal_source::{SourceFile, Sources};

use crate::constant::Constant;
use crate::header::CNames;
use crate::normal::{Callee, Equation, Node};
use crate::types::{Type, Types};
use crate::{Program, Trace};
use emitter::Emitter;

impl Program {
    /// A module that exports `PREFIX_NODE_reset` and `PREFIX_NODE_step` for each node, as [`Program::c_header`]
    /// declares them. It imports only `printf`, and that only if the program prints.
    ///
    /// `sources` is the set that the program was checked from.
    pub fn lower(&self, sources: &Sources, prefix: &str) -> Module {
        let (mut module, names) = (Module::new(), CNames::new(prefix));
        let mut unit = Unit::new(self, sources, &mut module);
        for (rank, node) in self.nodes.iter().enumerate() {
            unit.define_node(&mut module, rank, names.global(&node.name, "reset"), Linkage::Export);
            unit.define_c_step(&mut module, rank, names.global(&node.name, "step"));
        }
        module
    }

    /// A module for stepping the node `name` from a host that learns its signature at run time, and the reader and
    /// writer of its traces. `None` if there is no such node.
    ///
    /// The module exports [`Trace::RESET`] and [`Trace::STEP`].
    pub fn lower_for_trace(&self, sources: &Sources, name: &str) -> Option<(Module, Trace<'_>)> {
        let root = self.nodes.iter().position(|node| *node.name == *name)?;
        let mut module = Module::new();
        let mut unit = Unit::new(self, sources, &mut module);
        let needed = self.called_from(root);
        for rank in (0..root).filter(|&rank| needed[rank]) {
            unit.define_node(&mut module, rank, format!("{}.reset", self.nodes[rank].name), Linkage::Local);
        }
        unit.define_node(&mut module, root, Trace::RESET.to_owned(), Linkage::Export);
        unit.define_trace_step(&mut module, root);
        Some((module, Trace::new(&self.types, &self.nodes[root], self.layouts[root].instance_size())))
    }

    fn called_from(&self, root: usize) -> Vec<bool> {
        let mut needed = vec![false; root + 1];
        needed[root] = true;
        for rank in (0..=root).rev() {
            for call in self.nodes[rank].equations.iter().filter_map(Equation::call) {
                if let Callee::Node(callee) = call.callee {
                    needed[callee] |= needed[rank];
                }
            }
        }
        needed
    }
}

/// Everything but the scalar state of delays and arrows. Each of those has a class of its own, so that a delay is free
/// to be read late, just before it is written.
const DATA: AliasClass = AliasClass::new(1);

/// What the functions of one module share.
struct Unit<'p> {
    program: &'p Program,
    source: &'p SourceFile,
    file: shoal_ir_graph::FileId,
    /// For each node that is defined so far.
    functions: HashMap<usize, NodeFunctions>,
    next_class: u32,
    constants: HashMap<Constant, DataId>,
    strings: HashMap<String, DataId>,
    printf: Option<FuncId>,
}

#[derive(Clone, Copy)]
struct NodeFunctions {
    reset: FuncId,
    step: FuncId,
}

impl<'p> Unit<'p> {
    fn new(program: &'p Program, sources: &'p Sources, module: &mut Module) -> Self {
        let source = &sources[program.file];
        Self {
            program,
            source,
            file: module.add_file(source.path().to_string_lossy()),
            functions: HashMap::new(),
            next_class: DATA.number() + 1,
            constants: HashMap::new(),
            strings: HashMap::new(),
            printf: None,
        }
    }

    fn define_node(&mut self, module: &mut Module, rank: usize, reset_name: String, reset_linkage: Linkage) {
        let node = &self.program.nodes[rank];
        let first_class = self.next_class;
        self.next_class += node.equations.len() as u32;
        let reset = module.declare(reset_name, Signature::new([IrType::Ptr], None), reset_linkage);
        Emitter::define(self, module, reset, node.span, |emitter| step::reset(emitter, rank, first_class));
        let step = module.declare(format!("{}.step", node.name), self.step_signature(node, 3), Linkage::Local);
        Emitter::define(self, module, step, node.span, |emitter| step::step(emitter, rank, first_class));
        self.functions.insert(rank, NodeFunctions { reset, step });
    }

    /// The node's inputs, and then so many addresses.
    fn step_signature(&self, node: &Node, addresses: usize) -> Signature {
        let inputs = node.inputs().map(|input| ir_type(&self.program.types, node[input].ty));
        Signature::new(inputs.chain(std::iter::repeat_n(IrType::Ptr, addresses)).collect::<Vec<_>>(), None)
    }
}

fn ir_type(types: &Types, ty: Type) -> IrType {
    match ty {
        Type::BOOL => IrType::I8,
        Type::FLOAT => IrType::F32,
        _ if types.is_scalar(ty) => IrType::I32,
        _ => IrType::Ptr,
    }
}
