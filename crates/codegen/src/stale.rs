//! Clearing dead registers and spill slots, where a conservative collector would otherwise see them for long.
//!
//! One stale address can keep a whole queue alive, with all that is ever added to it. So dead places are cleared on the
//! way into a loop that calls. A function that has such a loop, or is called from outside, may last long: it also clears
//! them before its other calls, unless it is recursive.

use regalloc2::{Allocation, Edit, OperandKind, Output, ProgPoint, SpillSlot};
use shoal_ir_graph::{FuncId, Graph, Heap, Kinds, Linkage, Op, Symbols};

use crate::alloc::SlotWidths;
use crate::machine::{Function, Kind};
use crate::registers::{Reg, members};

/// A bit for each register, and then for each of the first spill slots. Any further slots are never cleared.
type Places = u128;
const FIRST_SLOT: usize = 64;
const SLOTS: usize = 64;

/// Adds moves from [`Allocation::none`], which stands for zero.
pub(crate) fn clear(
    symbols: &Symbols,
    id: FuncId,
    graph: &Graph,
    function: &Function,
    allocation: &mut Output,
    widths: SlotWidths,
) {
    let entries = entries_of_loops_that_call(function);
    if entries.is_empty() && !symbols.function(id).name().ends_with(Heap::BODY_SUFFIX) {
        return;
    }
    // No collection comes while a function calls only itself, since allocating takes a call too.
    if graph.nodes_of(Kinds::CALL).all(|call| graph.op(call) == Op::Call(id)) {
        return;
    }
    let callee = |inst: usize| match (function.insts[inst].kind, graph.op(function.insts[inst].node)) {
        (Kind::Call, Op::Call(callee)) => Some(callee),
        _ => None,
    };
    let is_recursive = (0..function.insts.len()).any(|inst| callee(inst) == Some(id));
    let may_take_long = |callee: FuncId| {
        let callee = symbols.function(callee);
        !is_recursive && callee.linkage() != Linkage::Import && !callee.effects().always_returns()
    };
    let uses = Uses::new(function, allocation);
    let live = uses.live_before(function);
    let words = allocation.num_spillslots.min(widths.end_of_words()).saturating_sub(function.constants.len());
    let slots = ((1 << words.min(SLOTS)) - 1) << FIRST_SLOT;
    let clearable = slots | Places::from(function.registers.callee_saved);
    let (mut dirty_after, mut moves) = (vec![0; function.blocks.len()], Vec::new());
    // The second round sees what loops have written. To miss a place is safe.
    for is_last_round in [false, true] {
        for (index, block) in function.blocks.iter().enumerate() {
            let mut dirty =
                function.predecessors(index).iter().fold(0, |dirty, from| dirty | dirty_after[from.index()]);
            for inst in block.insts.range() {
                dirty |= uses.moved[inst].written;
                let wanted = match callee(inst) {
                    // Slots that this call has not written yet hold what earlier ones left.
                    _ if function.insts[inst].kind == Kind::Jump && entries.binary_search(&index).is_ok() => {
                        dirty | slots
                    }
                    Some(callee) if block.innermost.is_none() && !block.is_cold && may_take_long(callee) => dirty,
                    _ => 0,
                };
                let cleared = wanted & clearable & !live[inst];
                dirty = dirty & !cleared | uses.own[inst].written;
                if is_last_round && cleared != 0 {
                    moves.extend(allocations(function, cleared).map(|to| zeroing(inst, to)));
                }
            }
            dirty_after[index] = dirty;
        }
    }
    if !moves.is_empty() {
        // The sort is stable, so each comes after the allocator's own moves.
        allocation.edits.extend(moves);
        allocation.edits.sort_by_key(|&(point, _)| point);
    }
}

/// The blocks that lead into such a loop from outside all loops, sorted.
fn entries_of_loops_that_call(function: &Function) -> Vec<usize> {
    let outermost = function.loops.iter().filter(|each| each.parent.is_none()).map(|each| each.blocks.range());
    let mut entries = Vec::new();
    for blocks in outermost.filter(|blocks| function.blocks[blocks.clone()].iter().any(|block| block.calls)) {
        let predecessors = function.predecessors(blocks.start).iter().map(|block| block.index());
        entries.extend(predecessors.filter(|block| !blocks.contains(block)));
    }
    entries.sort_unstable();
    entries
}

fn zeroing(inst: usize, to: Allocation) -> (ProgPoint, Edit) {
    (ProgPoint::before(regalloc2::Inst::new(inst)), Edit::Move { from: Allocation::none(), to })
}

fn place(function: &Function, allocation: Allocation) -> Places {
    match allocation.as_reg() {
        Some(preg) => Reg::of(preg).bit().into(),
        None => {
            let slot = allocation.index().checked_sub(function.constants.len());
            slot.filter(|&slot| slot < SLOTS).map_or(0, |slot| 1 << (FIRST_SLOT + slot))
        }
    }
}

fn allocations(function: &Function, places: Places) -> impl Iterator<Item = Allocation> {
    let slots = (0..SLOTS).filter(move |slot| places >> (FIRST_SLOT + slot) & 1 != 0);
    let slots = slots.map(|slot| Allocation::stack(SpillSlot::new(function.constants.len() + slot)));
    members(places as u64).map(|reg| Allocation::reg(reg.preg())).chain(slots)
}

/// What some code reads before it writes it, and what it writes.
#[derive(Clone, Copy, Default)]
struct Effect {
    read: Places,
    written: Places,
}

impl Effect {
    fn live_before(self, live_after: Places) -> Places {
        live_after & !self.written | self.read
    }
}

/// For each instruction, the effects of the moves before it, and its own.
struct Uses {
    moved: Vec<Effect>,
    own: Vec<Effect>,
}

impl Uses {
    fn new(function: &Function, allocation: &Output) -> Self {
        let mut moved = vec![Effect::default(); function.insts.len()];
        for &(point, Edit::Move { from, to }) in &allocation.edits {
            let is_after = point != ProgPoint::before(point.inst());
            let effect = &mut moved[point.inst().index() + usize::from(is_after)];
            effect.read |= place(function, from) & !effect.written;
            effect.written |= place(function, to);
        }
        let own = (0..function.insts.len()).map(|inst| {
            let mut effect = Effect::default();
            for (operand, &home) in
                function.operands_of(inst).iter().zip(allocation.inst_allocs(regalloc2::Inst::new(inst)))
            {
                match operand.kind() {
                    OperandKind::Use => effect.read |= place(function, home),
                    OperandKind::Def => effect.written |= place(function, home),
                }
            }
            effect
        });
        Self { moved, own: own.collect() }
    }

    /// What is live just before each instruction, once its moves are done.
    fn live_before(&self, function: &Function) -> Vec<Places> {
        let (mut before, mut live_in) = (vec![0; function.insts.len()], vec![0; function.blocks.len()]);
        let mut pending: Vec<usize> = (0..function.blocks.len()).collect();
        let mut is_pending = vec![true; function.blocks.len()];
        while let Some(block) = pending.pop() {
            is_pending[block] = false;
            let mut live = function.successors(block).iter().fold(0, |live, next| live | live_in[next.index()]);
            for inst in function.blocks[block].insts.range().rev() {
                before[inst] = self.own[inst].live_before(live);
                live = self.moved[inst].live_before(before[inst]);
            }
            if std::mem::replace(&mut live_in[block], live) != live {
                let earlier = function.predecessors(block).iter().map(|from| from.index());
                pending.extend(earlier.filter(|&from| !std::mem::replace(&mut is_pending[from], true)));
            }
        }
        before
    }
}
