//! The allocator's last step: where each spilled value is stored, and in which slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use regalloc2::{Allocation, Edit, Output, SpillSlot};

use super::analysis::NONE;
use super::moves::{Home, When};
use super::scan::Tables;
use crate::machine::{Function, WORD};

/// How wide the spill slots are. A slot is named by its first word, and the wider ones come later.
#[derive(Clone, Copy)]
pub(crate) struct SlotWidths {
    /// The first slot of 16 bytes, and the first of 32.
    firsts: [u32; 2],
}

impl SlotWidths {
    /// Ion gives every value of the float registers room for the widest.
    pub(super) fn of_ion(function: &Function) -> Self {
        Self { firsts: [2 * WORD, 4 * WORD].map(|bytes| if function.widest() >= bytes { 0 } else { NONE }) }
    }

    /// How many bytes of a float register go to this slot.
    #[inline]
    pub(crate) fn bytes(self, slot: usize) -> u8 {
        WORD << self.firsts.iter().filter(|&&first| slot >= first as usize).count()
    }

    /// The slots below this one hold a word each.
    pub(crate) fn end_of_words(self) -> usize {
        self.firsts[0] as usize
    }
}

/// Puts what the scan decided into regalloc2's form.
pub(super) fn finish(function: &Function, tables: &mut Tables, output: &mut Output) -> SlotWidths {
    store_at_definitions(function, tables);
    tables.log.moves.sort_by_key(|each| each.when);
    let (slots, count, widths) = number_slots(function, tables);
    let numbered = |allocation: Allocation| match allocation.as_stack() {
        Some(slot) => Allocation::stack(SpillSlot::new(slots[slot.index()] as usize)),
        None => allocation,
    };
    output.num_spillslots = count;
    output.edits.clear();
    output.edits.extend(tables.log.moves.iter().map(|each| {
        (each.when.point(), Edit::Move { from: numbered(each.from.allocation()), to: numbered(each.to.allocation()) })
    }));
    output.allocs.clear();
    output.allocs.extend(tables.allocations.iter().copied().map(numbered));
    output.inst_alloc_offsets.clear();
    output.inst_alloc_offsets.extend(
        function
            .insts
            .iter()
            .scan(0, |next, inst| Some(std::mem::replace(next, *next + inst.operands.end - inst.operands.start))),
    );
    widths
}

/// A value is stored wherever it lost its register, or once where it is defined: whichever runs less often.
fn store_at_definitions(function: &Function, tables: &mut Tables) {
    let Tables { log, analysis, places, .. } = tables;
    let is_early = |costs: &[f32], value: usize| {
        // The margin keeps a store off the paths that need none when the estimates tie.
        costs[value] > 1.01 * function.blocks[analysis.values[value].def_block as usize].frequency
    };
    let costs = &log.spill_costs;
    log.moves.retain(|each| !matches!(each.to, Home::Slot(value) if each.is_spill && is_early(costs, value as usize)));
    for (value, facts) in analysis.values.iter().enumerate() {
        if log.spill_costs[value] > 0.0
            && is_early(&log.spill_costs, value)
            && let Some(reg) = places[value].at_def
        {
            let position = if facts.is_phi { facts.def } else { facts.def + 1 };
            log.copy(When::first(position), Home::Reg(reg), Home::Slot(value as u32));
        }
    }
}

/// Returns each value's slot, and how many words they take. Values of one width whose intervals do not meet may share.
fn number_slots(function: &Function, tables: &Tables) -> (Vec<u32>, usize, SlotWidths) {
    let values = &tables.analysis.values;
    let mut slots: Vec<u32> = values.iter().map(|value| value.constant).chain([NONE]).collect();
    // Each value's interval, grown to hold every move that names its slot: a phi is written by its predecessors.
    let mut intervals: Vec<(u32, u32, u32)> = Vec::new();
    let constants = function.constants.len() as u32;
    let mut note = |value: u32, position: Option<u32>| {
        let value = tables.log.owner(value);
        let slot = &mut slots[value as usize];
        if *slot == NONE {
            *slot = constants + intervals.len() as u32;
            let (start, end) = values.get(value as usize).map_or((0, NONE), |value| (value.def, value.end));
            intervals.push((start, end, value));
        }
        if let (Some(index), Some(position)) = (slot.checked_sub(constants), position) {
            let (start, end, _) = &mut intervals[index as usize];
            (*start, *end) = (position.min(*start), position.max(*end));
        }
    };
    for each in &tables.log.moves {
        for home in [each.from, each.to] {
            if let Home::Slot(value) = home {
                note(value, Some(each.when.point().inst().0));
            }
        }
    }
    tables
        .allocations
        .iter()
        .filter_map(|allocation| allocation.as_stack())
        .for_each(|slot| note(slot.index() as u32, None));
    let sharers = || (0..).zip(&tables.log.owners).filter(|&(value, &owner)| value != owner);
    for (value, &owner) in sharers() {
        if let Some((start, end, _)) = intervals.get_mut(slots[owner as usize].wrapping_sub(constants) as usize) {
            (*start, *end) = (values[value as usize].def.min(*start), values[value as usize].end.max(*end));
        }
    }

    let width =
        |value: u32| if value == tables.log.extra_slot { function.widest() } else { function.width(value as usize) };
    intervals.sort_unstable_by_key(|&interval| (width(interval.2), interval));
    let (mut count, mut widths) = (constants, SlotWidths { firsts: [NONE; 2] });
    for alike in intervals.chunk_by(|a, b| width(a.2) == width(b.2)) {
        let words = u32::from(width(alike[0].2) / WORD);
        // Instructions may need a vector to lie at a multiple of 16 bytes.
        count = constants + (count - constants).next_multiple_of(words.min(2));
        widths.firsts[..words.ilog2() as usize].iter_mut().for_each(|first| *first = count.min(*first));
        let mut busy = BinaryHeap::new();
        for &(start, end, value) in alike {
            let slot = match busy.peek() {
                Some(&Reverse((until, slot))) if until < start => {
                    busy.pop();
                    slot
                }
                _ => {
                    count += words;
                    count - words
                }
            };
            busy.push(Reverse((end, slot)));
            slots[value as usize] = slot;
        }
    }
    sharers().for_each(|(value, &owner)| slots[value as usize] = slots[owner as usize]);
    (slots, count as usize, widths)
}
