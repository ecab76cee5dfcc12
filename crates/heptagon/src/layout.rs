//! Where a node keeps things in the memory that its caller provides.
//!
//! An instance has *state*, which lasts from step to step, and *scratch* space for the arrays and records of one step.
//! Neither is on the stack, so a step needs little of that whatever the size of its arrays. Callees that run one after
//! another share their scratch space.

use crate::error::{LIMIT, Result, refuse};
use crate::limits::MAX_STATE_BYTES;
use crate::normal::{Callee, Equation, Head, Node, Var};
use crate::types::{Extent, Types};

/// Nothing in a Heptagon value needs more.
pub(crate) const ALIGN: u64 = 4;

/// A constant up to this size is read-only data. A larger one may be built in scratch space.
pub(crate) const LARGEST_STORED_CONSTANT: u64 = 64 << 10;

/// Values side by side, as the members of a C struct.
#[derive(Clone, Debug)]
pub(crate) struct Members {
    pub(crate) offsets: Vec<u64>,
    pub(crate) extent: Extent,
}

impl Members {
    pub(crate) fn of(node: &Node, vars: impl Iterator<Item = Var>, types: &Types) -> Self {
        let mut extent = Extent::EMPTY;
        Self { offsets: vars.map(|var| extent.append(types.extent(node[var].ty))).collect(), extent: extent.padded() }
    }
}

/// One equation's offsets. Those that it has no use for mean nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Places {
    /// Of a delay's value, an arrow's flag, or a call's instances.
    pub(crate) state: u64,
    /// Of its results, as [`Members`].
    pub(crate) results: u64,
    /// Of the outputs of one round of an iterator.
    pub(crate) round: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// One for each equation.
    pub(crate) places: Vec<Places>,
    pub(crate) outputs: Members,
    pub(crate) state: Extent,
    /// Where the scratch space of the callees starts.
    pub(crate) callee_scratch: u64,
    pub(crate) scratch_size: u64,
}

impl Layout {
    pub(crate) fn of_all(nodes: &[Node], types: &Types) -> Result<Vec<Self>> {
        let mut layouts = Vec::with_capacity(nodes.len());
        for node in nodes {
            layouts.push(Self::of(node, &layouts, types)?);
        }
        Ok(layouts)
    }

    /// `earlier` has the layouts of the callees.
    fn of(node: &Node, earlier: &[Layout], types: &Types) -> Result<Self> {
        let (mut state, mut scratch, mut callee_scratch_size) = (Extent::EMPTY, Extent::EMPTY, 0);
        let mut places = Vec::with_capacity(node.equations.len());
        for equation in &node.equations {
            let (mut kept, mut round) = (Extent::EMPTY, Extent::EMPTY);
            match &equation.head {
                Head::Delay(_) => kept = types.extent(node[equation.results[0]].ty),
                Head::Arrow => kept = Extent::BYTE,
                Head::Call(call) => {
                    if let Callee::Node(rank) = call.callee {
                        let callee = &earlier[rank];
                        kept = callee.state.times(call.iteration.as_ref().map_or(1, |iteration| iteration.count()));
                        round = call.iteration.as_ref().map_or(round, |_| callee.outputs.extent);
                        callee_scratch_size = callee.scratch_size.max(callee_scratch_size);
                    }
                }
                _ => {}
            }
            let mut results = Extent::EMPTY;
            if has_own_storage(node, equation, types) {
                results = Members::of(node, equation.results.iter().copied(), types).extent;
            }
            places.push(Places {
                state: state.append(kept),
                results: scratch.append(results),
                round: scratch.append(round),
            });
            if state.size + scratch.size + callee_scratch_size > MAX_STATE_BYTES {
                let (name, limit) = (&node.name, MAX_STATE_BYTES >> 20);
                return refuse(
                    LIMIT,
                    equation.span,
                    format!("with this, an instance of `{name}` outgrows the limit of {limit} MiB"),
                );
            }
        }
        let outputs = Members::of(node, node.outputs(), types);
        if Members::of(node, node.inputs(), types).extent.size + outputs.extent.size > MAX_STATE_BYTES {
            let (name, limit) = (&node.name, MAX_STATE_BYTES >> 20);
            return refuse(
                LIMIT,
                node.span,
                format!("the inputs and outputs of `{name}` outgrow the limit of {limit} MiB"),
            );
        }
        let callee_scratch = scratch.size.next_multiple_of(ALIGN);
        Ok(Self {
            places,
            outputs,
            state: state.padded(),
            callee_scratch,
            scratch_size: callee_scratch + callee_scratch_size,
        })
    }

    /// Where the scratch space starts in an outermost instance.
    pub(crate) fn scratch_offset(&self) -> u64 {
        self.state.size.next_multiple_of(ALIGN)
    }

    /// The size of an outermost instance: its state, then its scratch space. Never zero, which C has no type for.
    pub(crate) fn instance_size(&self) -> u64 {
        (self.scratch_offset() + self.scratch_size).max(ALIGN)
    }
}

/// Whether the results are built in scratch space, and are not registers or parts of values that lie elsewhere.
fn has_own_storage(node: &Node, equation: &Equation, types: &Types) -> bool {
    match equation.head {
        Head::Call(_) | Head::Aggregate | Head::Repeat | Head::Concat | Head::Update | Head::SetField(_) => true,
        Head::Delay(_) => !types.is_scalar(node[equation.results[0]].ty),
        Head::Constant(_) => types.extent(node[equation.results[0]].ty).size > LARGEST_STORED_CONSTANT,
        _ => false,
    }
}
