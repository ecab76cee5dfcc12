//! Where a node keeps things in the memory that its caller provides.
//!
//! An instance has *state*, which lasts from step to step, and *scratch* space for the arrays and records of one step.
//! Neither is on the stack, so a step needs little of that whatever the size of its arrays. Callees that run one after
//! another share their scratch space.
//!
//! What only a C compiler can measure, a value of an abstract type or the memory of an external node, lies in a third
//! area: an array of *cells*, each large enough for any of those. Cells are never shared, so the address of one can
//! stand for its value until the outermost step ends.

use crate::error::{LIMIT, Result, refuse};
use crate::limits::MAX_STATE_BYTES;
use crate::normal::{Equation, Head, Node, Var};
use crate::types::{Bools, Extent, Shape, Type, Types};

/// Only addresses are better off with more, and shoal's code does not need that.
pub(crate) const ALIGN: u64 = 4;

/// A constant up to this size is read-only data. A larger one may be built in scratch space.
pub(crate) const LARGEST_STORED_CONSTANT: u64 = 64 << 10;

/// A record that C passes by value is a parameter of the IR for each eight bytes, so larger ones are left to C.
const LARGEST_PASSED_RECORD: u64 = 1 << 10;

/// Values side by side, as the members of a C struct.
#[derive(Clone, Debug)]
pub(crate) struct Members {
    pub(crate) offsets: Vec<u64>,
    pub(crate) extent: Extent,
}

impl Members {
    pub(crate) fn of(node: &Node, vars: impl Iterator<Item = Var>, types: &Types) -> Self {
        Self::with(Bools::Narrow, node, vars, types)
    }

    pub(crate) fn with(bools: Bools, node: &Node, vars: impl Iterator<Item = Var>, types: &Types) -> Self {
        let mut extent = Extent::EMPTY;
        let offsets = vars.map(|var| extent.append(types.extent_with(bools, node[var].ty))).collect();
        Self { offsets, extent: extent.padded() }
    }
}

/// Why a node cannot be compiled without the help of a C compiler.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Obstacle {
    /// It calls this external node, which has memory.
    ExternalMemory(usize),
    /// It has values of this type, which is or holds an abstract one.
    AbstractType(Type),
    /// It passes this record to an external.
    LargeRecord(Type),
}

/// The type of an input of `node` that is too large for the IR to pass by value.
pub(crate) fn large_record_input(node: &Node, types: &Types) -> Option<Type> {
    let is_large = |ty| types.extent_with(Bools::Wide, ty).size > LARGEST_PASSED_RECORD;
    node.inputs().map(|input| node[input].ty).find(|&ty| matches!(types[ty], Shape::Record { .. }) && is_large(ty))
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
    /// The index of the first cell of a delay or a call. A delay has those of its state, then as many for its value.
    pub(crate) cells: u64,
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
    /// An external has one for its memory, if it has any, and then those of its outputs.
    pub(crate) cell_count: u64,
    /// Where the state has a word for each automaton, for a waveform to read.
    pub(crate) automata: u64,
    /// Whether it or a callee has any.
    pub(crate) has_automata: bool,
    pub(crate) obstacle: Option<Obstacle>,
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
        let mut cell_count = 0;
        if node.is_external() {
            let outputs = node.outputs().map(|output| types.abstract_count(node[output].ty));
            cell_count = u64::from(node.is_stateful) + outputs.sum::<u64>();
        }
        for equation in &node.equations {
            let (mut kept, mut round, cells) = (Extent::EMPTY, Extent::EMPTY, cell_count);
            match &equation.head {
                Head::Delay(_) => {
                    kept = types.extent(node[equation.results[0]].ty);
                    cell_count += 2 * types.abstract_count(node[equation.results[0]].ty);
                }
                Head::Arrow => kept = Extent::BYTE,
                Head::Call(call) if let Some(rank) = equation.called_node() => {
                    let callee = &earlier[rank];
                    kept = callee.state.times(call.count());
                    cell_count += callee.cell_count * call.count();
                    round = call.iteration.as_ref().map_or(round, |_| callee.outputs.extent);
                    callee_scratch_size = callee.scratch_size.max(callee_scratch_size);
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
                cells,
            });
            if state.size + scratch.size + callee_scratch_size + cell_count > MAX_STATE_BYTES {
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
        let automata =
            if node.automata.is_empty() { 0 } else { state.append(Extent::WORD.times(node.automata.len() as u64)) };
        Ok(Self {
            cell_count,
            automata,
            has_automata: !node.automata.is_empty() || node.callees().any(|rank| earlier[rank].has_automata),
            obstacle: obstacle(node, earlier, types),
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

fn obstacle(node: &Node, earlier: &[Layout], types: &Types) -> Option<Obstacle> {
    if node.is_external() && node.is_stateful {
        return Some(Obstacle::ExternalMemory(earlier.len()));
    }
    let abstract_type = node.variables.iter().map(|variable| variable.ty).find(|&ty| types.abstract_count(ty) > 0);
    let large_record = large_record_input(node, types).filter(|_| node.is_external());
    let own = abstract_type.map(Obstacle::AbstractType).or(large_record.map(Obstacle::LargeRecord));
    node.callees().find_map(|rank| earlier[rank].obstacle).or(own)
}

/// Whether the value of a delay of this type is just loaded from its state.
pub(crate) fn is_plain_scalar(types: &Types, ty: Type) -> bool {
    types.is_scalar(ty) && types.abstract_count(ty) == 0
}

/// Whether the results are built in scratch space, and are not registers or parts of values that lie elsewhere.
fn has_own_storage(node: &Node, equation: &Equation, types: &Types) -> bool {
    match equation.head {
        Head::Call(_) | Head::Aggregate | Head::Repeat | Head::Concat | Head::Update | Head::SetField(_) => true,
        Head::Delay(_) => !is_plain_scalar(types, node[equation.results[0]].ty),
        Head::Constant(_) => types.extent(node[equation.results[0]].ty).size > LARGEST_STORED_CONSTANT,
        _ => false,
    }
}
