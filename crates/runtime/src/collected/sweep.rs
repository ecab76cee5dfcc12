//! A collection: when it comes, its steps, and what becomes of the cells that were not marked.

use shoal_ir_graph::{Bins, UnaryOp};

use super::records::{BLOCK, BLOCK_BITS, DIRTY, heap, span, visit};
use super::{allocate, chunks, mark, visits};
use crate::words::{Code, Word};

/// The debt at which a collection is due. A program that allocates less than this in all never has one.
const DEBT_LIMIT: i64 = 8 << 20;
/// At least this much is handed out between two collections.
const LEAST_ALLOWANCE: i64 = 2 << 20;
const SOON: i64 = 256 << 10;
/// Under stress, each allocation collects for as long as less than this is live. Beyond, that would never end.
const STRESSED_IN_FULL: i64 = 64 << 10;
/// Under stress, fills what is freed. No address is made of such bytes, and as a length they are huge.
const POISON: i64 = 0xdb;
/// Only so much of a large object is poisoned, as the rest may never have been touched.
const MOST_POISONED: i64 = 1 << 20;

fn debt_limit(c: Code<'_>) -> i64 {
    if c.collection().is_stressed() { 0 } else { DEBT_LIMIT }
}

pub(super) fn is_due(c: Code<'_>) -> Word<'_> {
    (c.heap().get(heap::DEBT) - debt_limit(c)).is_positive()
}

/// Collects, if all visits can be stopped and seen. With `is_short` of memory, it keeps no free block.
pub(super) fn collect<'c>(c: Code<'c>, is_short: Word<'c>) {
    c.routine("collect", [is_short], |c, [is_short]| {
        let heap = c.heap();
        // This stands if the collection has to be given up, and so attempts become rarer.
        let allowance = c.local(heap.get(heap::MAPPED) >> 1);
        let try_again_soon = || allowance.set(SOON);
        visits::with_all_stopped(c, try_again_soon, || {
            c.fill(heap.at(heap::ROOMY), 0, 8 * Bins::COUNT as i64);
            let stack_bytes = c.local(0);
            let stacks = || {
                visits::for_each(c, |visit| {
                    c.fill(visit, 0, i64::from(visit::BASE.0));
                    stack_bytes.increase(visits::trace_frames(c, visit));
                });
            };
            c.when(mark::mark_all(c, stacks), || {
                allowance.set(allowance_for(c, sweep(c) + stack_bytes.get()));
                // The reserve shrinks slowly, or a program whose needs swing would fault its pages in again and again.
                let old_reserve = heap.get(heap::RESERVE);
                let reserve = allowance.get().max(LEAST_ALLOWANCE) << 1;
                heap.set(heap::RESERVE, reserve.max(old_reserve - (old_reserve >> 3)));
                heap.increase(heap::COLLECTIONS, 1);
                chunks::release(c, is_short.choose(0, heap.get(heap::RESERVE)));
            });
        });
        heap.set(heap::DEBT, -allowance.get() + debt_limit(c));
    });
}

/// How much to hand out before the next collection, after one of this `weight`.
fn allowance_for<'c>(c: Code<'c>, weight: Word<'c>) -> Word<'c> {
    match c.collection().is_stressed() {
        true => weight.is_below(STRESSED_IN_FULL).choose(0, weight >> 5),
        false => ((weight >> 2) * 3).max(LEAST_ALLOWANCE),
    }
}

/// Frees the spans that have no marks, and lists those that have room. Their cells are found when they are wanted.
///
/// Gives the weight of what is live: its bytes, counted twice if they had to be scanned.
fn sweep(c: Code<'_>) -> Word<'_> {
    c.routine("sweep", [], |c, []| {
        let (spans, weight) = (c.heap().item(heap::SPANS, 0), c.local(0));
        let first = spans.get();
        spans.set(0);
        c.for_list(first, span::NEXT, |span| {
            if c.collection().is_stressed() {
                poison(c, span);
            }
            let marked = c.local(0);
            c.for_range(0, mark::mark_words(span), 1, |index| {
                marked.increase(span.item(span::MARKS, index).get().count(UnaryOp::Popcount));
            });
            let keep = || {
                let (marked, cell) = (marked.get(), span.get(span::CELL_BYTES));
                weight.increase(marked * (cell + span.get(span::SCANNED_BYTES)));
                span.push_onto(spans, span::NEXT);
                c.when(marked.is_below(span.get(span::CELLS)), || {
                    span.set(span::FREE_BYTES, span.get(span::EXTENT) - marked * cell);
                    span.set(span::SEARCHED, 0);
                    span.set(span::IS_DIRTY, 1);
                    span.push_onto(c.heap().item(heap::ROOMY, span.get(span::BIN)), span::NEXT_ROOMY);
                });
            };
            c.either(marked.get(), keep, || free(c, span));
        });
        c.ret(weight.get());
    })
}

fn free<'c>(c: Code<'c>, span: Word<'c>) {
    let (first_block, states) = (span.get(span::START) & -BLOCK, span.get(span::STATES));
    c.for_range(0, span.get(span::BLOCKS), 1, |index| {
        states.byte(index).set(DIRTY);
        chunks::directory_entry(c, first_block + (index << BLOCK_BITS)).set(0);
    });
}

/// Overwrites each run of cells that are not marked.
fn poison<'c>(c: Code<'c>, span: Word<'c>) {
    let (cell, end) = (span.get(span::CELL_BYTES), c.local(0));
    c.forever(|| {
        let first = allocate::find_cell(c, span, end.get(), false);
        c.stay_if(first.is_below(span.get(span::CELLS)));
        end.set(allocate::find_cell(c, span, first, true));
        c.fill(span.get(span::START) + first * cell, POISON, ((end.get() - first) * cell).min(MOST_POISONED));
    });
}
