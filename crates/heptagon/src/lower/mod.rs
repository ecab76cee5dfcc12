//! Nodes to functions of the graph IR, through its public builder.
//!
//! Each node gets `reset(state)` and `step(inputs..., outputs, state, scratch)`, and both also take its cells if it
//! has any. A scalar is a value of the IR. An
//! array or a record is the address of bytes that stay unchanged until the step ends, so sampling, choosing or taking a
//! part of one copies nothing.

mod aggregate;
mod c_abi;
mod call;
mod cells;
mod emitter;
mod entry;
mod external;
mod heptc;
mod operator;
mod step;

use std::collections::HashMap;

use shoal_ir_graph::{AliasClass, DataId, FuncId, Linkage, Module, Signature, Type as IrType};
use shoal_source::{Diagnostic, FileId, Sources};

use crate::c::header::CNames;
use crate::constant::Constant;
use crate::error::EXTERNAL;
use crate::layout::Obstacle;
use crate::normal::Node;
use crate::types::{Type, Types};
use crate::{Program, Trace};
use emitter::Emitter;

impl Program {
    /// A module that exports `PREFIX_NODE_reset` and `PREFIX_NODE_step` for each node, as [`Program::c_header`]
    /// declares them, apart from [`Program::nodes_left_out`]. It imports only what the program calls: externals, under
    /// heptc's names, and functions of the C library.
    ///
    /// `sources` is the set that the program was checked from.
    pub fn lower(&self, sources: &Sources, prefix: &str) -> Module {
        let (mut module, names) = (Module::new(), CNames::new(prefix));
        let mut unit = Unit::new(self, sources, &mut module, Host::C);
        for rank in self.needed_by(self.exported_nodes()) {
            let global = |role| names.global(&self.nodes[rank].name, role);
            unit.define_node(&mut module, rank, self.is_own(rank).then(|| global("reset")));
            if self.is_own(rank) {
                unit.define_c_step(&mut module, rank, global("step"));
            }
        }
        module
    }

    pub(crate) fn exported_nodes(&self) -> impl Iterator<Item = usize> {
        self.own_nodes().filter(|&rank| self.layouts[rank].obstacle.is_none())
    }

    /// A warning for each node that needs sizes which only a C compiler knows. [`Program::heptc`] compiles those too.
    pub fn nodes_left_out(&self) -> impl Iterator<Item = Diagnostic> {
        self.own_nodes().filter_map(|rank| {
            let (node, reason) = (&self.nodes[rank], self.obstacle(rank)?);
            Some(
                Diagnostic::warning(EXTERNAL, node.span, format!("`{}` is left out: {reason}", node.name))
                    .with_help(USE_HEPTC),
            )
        })
    }

    /// Why the node `name` cannot be stepped from a trace, if it exists and cannot.
    pub fn trace_obstacle(&self, name: &str) -> Option<Diagnostic> {
        let rank = self.own_node(name)?;
        let node = &self.nodes[rank];
        let unreadable = node.interface().iter().find(|variable| self.types.holds_addresses(variable.ty));
        let unreadable =
            unreadable.map(|variable| format!("a trace has no way to write a `{}`", self.types.show(variable.ty)));
        let message = format!("`{name}` cannot be run from a trace: {}", self.obstacle(rank).or(unreadable)?);
        Some(Diagnostic::error(EXTERNAL, node.span, message).with_help(USE_HEPTC))
    }

    fn obstacle(&self, rank: usize) -> Option<String> {
        Some(match self.layouts[rank].obstacle? {
            Obstacle::ExternalMemory(external) => {
                format!(
                    "it calls the external node `{}`, and only a C compiler knows the size of its memory",
                    self.title(external)
                )
            }
            Obstacle::AbstractType(ty) => {
                format!("it uses `{}`, and only a C compiler knows the size of an abstract type", self.types.show(ty))
            }
            Obstacle::LargeRecord(ty) => {
                format!("it gives an external a `{}`, which is too large a record", self.types.show(ty))
            }
        })
    }

    fn own_node(&self, name: &str) -> Option<usize> {
        self.own_nodes().find(|&rank| *self.nodes[rank].name == *name)
    }

    /// A module for stepping the node `name` from a host that learns its signature at run time, and the reader and
    /// writer of its traces. `None` if there is no such node, or it has a [`Program::trace_obstacle`].
    ///
    /// The module exports [`Trace::RESET`] and [`Trace::STEP`].
    pub fn lower_for_trace(&self, sources: &Sources, name: &str) -> Option<(Module, Trace<'_>)> {
        let root = self.own_node(name).filter(|_| self.trace_obstacle(name).is_none())?;
        let mut module = Module::new();
        let mut unit = Unit::new(self, sources, &mut module, Host::Trace);
        for rank in self.needed_by([root]) {
            unit.define_node(&mut module, rank, (rank == root).then(|| Trace::RESET.to_owned()));
        }
        unit.define_buffered_step(&mut module, root, Trace::STEP.to_owned());
        Some((module, Trace::new(self, root)))
    }
}

const USE_HEPTC: &str = "`shoal build --emit heptc` compiles it for a C program to call";

pub(crate) fn step_name(title: &str) -> String {
    format!("{title}.step")
}

/// Who calls a module.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Host {
    /// C, through shoal's own header.
    C,
    /// C, through heptc's headers. Externals are called through glue.
    Heptc,
    /// A [`Trace`], which may look at the states of automata.
    Trace,
}

/// Everything but the scalar state of delays and arrows. Each of those has a class of its own, so that a delay is free
/// to be read late, just before it is written.
const DATA: AliasClass = AliasClass::new(1);

/// What the functions of one module share.
struct Unit<'p> {
    program: &'p Program,
    host: Host,
    sources: &'p Sources,
    files: HashMap<FileId, shoal_ir_graph::FileId>,
    /// For each node that is defined so far.
    functions: HashMap<usize, NodeFunctions>,
    next_class: u32,
    constants: HashMap<Constant, DataId>,
    strings: HashMap<String, DataId>,
    imports: HashMap<String, FuncId>,
    cell_size: Option<DataId>,
}

#[derive(Clone, Copy)]
struct NodeFunctions {
    reset: FuncId,
    step: FuncId,
}

impl<'p> Unit<'p> {
    fn new(program: &'p Program, sources: &'p Sources, module: &mut Module, host: Host) -> Self {
        Self {
            program,
            host,
            sources,
            files: program
                .files()
                .map(|file| (file, module.add_file(sources[file].path().to_string_lossy())))
                .collect(),
            functions: HashMap::new(),
            next_class: DATA.number() + 1,
            constants: HashMap::new(),
            strings: HashMap::new(),
            imports: HashMap::new(),
            cell_size: None,
        }
    }

    /// Defines the node's own two functions, unless it is external. The first is exported if it is given a name.
    fn define_node(&mut self, module: &mut Module, rank: usize, exported_reset: Option<String>) {
        let (node, title) = (&self.program.nodes[rank], self.program.title(rank));
        if node.is_external() {
            return;
        }
        let (first_class, cells) = (self.next_class, self.cell_parameters(rank));
        self.next_class += node.equations.len() as u32;
        let linkage = if exported_reset.is_some() { Linkage::Export } else { Linkage::Local };
        let reset_name = exported_reset.unwrap_or_else(|| format!("{title}.reset"));
        let reset = module.declare(reset_name, Signature::new(vec![IrType::Ptr; 1 + cells], None), linkage);
        Emitter::define(self, module, reset, node.span, |emitter| step::reset(emitter, rank, first_class));
        let step = module.declare(step_name(&title), self.step_signature(node, 3 + cells), Linkage::Local);
        Emitter::define(self, module, step, node.span, |emitter| step::step(emitter, rank, first_class));
        self.functions.insert(rank, NodeFunctions { reset, step });
    }

    /// One if the node has cells, and else none.
    fn cell_parameters(&self, rank: usize) -> usize {
        usize::from(self.program.layouts[rank].cell_count > 0)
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
        _ if types.is_scalar(ty) && !types.holds_addresses(ty) => IrType::I32,
        _ => IrType::Ptr,
    }
}
