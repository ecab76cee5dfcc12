//! Schedules of another IR in which a value may be computed in several places.

use shoal_ir_graph::Target;

use crate::foreign::Mirror;
use crate::{Error, Kind, Schedulable};

/// A schedule with the copies that it needs. They are numbered on from the function's own nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split {
    /// The nodes of each block in order, copies among them.
    pub blocks: Vec<Vec<usize>>,
    /// For each copy, the function's own node whose operation it has.
    pub originals: Vec<usize>,
    /// The inputs of every node, copies included. Each is the input that the original has there, or a copy of that.
    pub inputs: Vec<Vec<usize>>,
}

/// As [`crate::schedule`], but gives the users of a value copies of it where those run less often, or spare a register
/// across a [`Kind::Call`]. There are never more copies than nodes. [`check_split`] validates any result.
///
/// # Errors
/// If `ir` breaks a rule of [`Schedulable`], or has no legal schedule.
pub fn schedule_split(ir: &impl Schedulable) -> Result<Split, Error> {
    let mut mirror = Mirror::new(ir)?;
    let (blocks, originals) = mirror.schedule(ir, ir.node_count())?;
    let inputs = (0..ir.node_count() + originals.len()).map(|node| mirror.inputs(node)).collect();
    Ok(Split { blocks, originals, inputs })
}

/// Checks that `split` computes what `ir` does, and is a legal schedule.
///
/// # Errors
/// The first rule that is broken. [`Error::FalseCopy`] is the one that [`crate::check`] does not have.
pub fn check_split(ir: &impl Schedulable, split: &Split) -> Result<(), Error> {
    let own_count = ir.node_count();
    let floats = |node: usize| node < own_count && matches!(ir.kind(node), Kind::Pure | Kind::Slow | Kind::Read(_));
    if let Some(copy) = split.originals.iter().position(|&original| !floats(original)) {
        return Err(Error::FalseCopy(own_count + copy));
    }
    let edited = Edited { ir, split };
    for node in 0..edited.node_count() {
        let inputs = split.inputs.get(node).ok_or(Error::FalseCopy(node))?;
        let wanted = ir.inputs(edited.original(node)).iter().copied();
        if inputs.iter().any(|&input| input >= edited.node_count())
            || !inputs.iter().map(|&input| edited.original(input)).eq(wanted)
        {
            return Err(Error::FalseCopy(node));
        }
    }
    crate::check(&edited, &split.blocks)
}

/// A function with the copies in it.
struct Edited<'a> {
    ir: &'a dyn Schedulable,
    split: &'a Split,
}

impl Edited<'_> {
    fn original(&self, node: usize) -> usize {
        node.checked_sub(self.ir.node_count()).map_or(node, |copy| self.split.originals[copy])
    }
}

impl Schedulable for Edited<'_> {
    fn node_count(&self) -> usize {
        self.ir.node_count() + self.split.originals.len()
    }

    fn block_count(&self) -> usize {
        self.ir.block_count()
    }

    fn predecessors(&self, block: usize) -> &[usize] {
        self.ir.predecessors(block)
    }

    fn pinned(&self, block: usize) -> &[usize] {
        self.ir.pinned(block)
    }

    fn inputs(&self, node: usize) -> &[usize] {
        &self.split.inputs[node]
    }

    fn kind(&self, node: usize) -> Kind {
        self.ir.kind(self.original(node))
    }

    fn target(&self) -> Target {
        self.ir.target()
    }
}
