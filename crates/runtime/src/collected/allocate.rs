//! Allocation, when a bin's run is used up: the span's next run, else another span, after a collection if one is due.

use shoal_ir_graph::{Bins, UnaryOp};

use super::records::{BLOCK, BLOCK_BITS, CLEAN, MOST_CELLS, USED, chunk, heap, span, visit};
use super::{chunks, mark, sweep, visits};
use crate::words::{Code, Field, Word};

const CACHE_LINE: i64 = 64;
/// Enough for two frames that save every register.
const SCRUBBED_WORDS: u32 = 20;

/// Returns a cell of `bin` for an object of `size`, or null. The rest of its run is left at the cursor.
pub(super) fn refill<'c>(c: Code<'c>, bin: Word<'c>, size: Word<'c>) {
    let object = c.routine("next_run", [bin, size], |c, [bin, size]| next_run(c, bin, size));
    // That call has left copies of its caller's registers on the stack. Slots that later frames seldom write would keep
    // them for long, and their objects alive. This routine lies over them, and needs no registers saved itself.
    c.ret(c.routine("scrub", [object], |c, [object]| {
        let slot = c.slot(8 * SCRUBBED_WORDS);
        (0..SCRUBBED_WORDS).for_each(|index| slot.nth(i64::from(index)).volatile().set(0));
        c.ret(object);
    }));
}

fn next_run<'c>(c: Code<'c>, bin: Word<'c>, size: Word<'c>) {
    let visit = visits::current(c);
    if c.collection().is_stressed() {
        c.heap().increase(heap::DEBT, size);
        c.when(sweep::is_due(c), || visit.item(visit::SPANS, bin).set(0));
    }
    let open = c.local(visit.item(visit::SPANS, bin).get());
    c.forever(|| {
        let span = open.get();
        c.when(span, || {
            let first = find_cell(c, span, span.get(span::SEARCHED), false);
            c.when(first.is_below(span.get(span::CELLS)), || c.ret(start_run(c, visit, span, first)));
        });
        let span = replenish(c, visit, bin, size);
        c.return_if(!span, 0);
        c.return_if(is_large(bin), span.get(span::START));
        visit.item(visit::SPANS, bin).set(span);
        open.set(span);
    });
}

fn is_large(bin: Word<'_>) -> Word<'_> {
    bin.is_below(Bins::LARGE as i64)
}

/// The first cell from `from` on that is marked, or that is not. With none, the count of cells.
pub(super) fn find_cell<'c>(c: Code<'c>, span: Word<'c>, from: Word<'c>, is_marked: bool) -> Word<'c> {
    let (cells, at) = (span.get(span::CELLS), c.local(from));
    c.forever(|| {
        let index = at.get();
        c.stay_if(index.is_below(cells));
        let marks = span.item(span::MARKS, index >> 6).get();
        let ahead = (if is_marked { marks } else { marks ^ -1 }) >> index;
        at.set(ahead.choose(index + ahead.count(UnaryOp::Ctz), (index | 63) + 1));
        c.stay_if(!ahead);
    });
    at.get().min(cells)
}

/// Makes the free cells from `first` on the run of their bin, and takes the first.
fn start_run<'c>(c: Code<'c>, visit: Word<'c>, span: Word<'c>, first: Word<'c>) -> Word<'c> {
    let end = if c.collection().is_stressed() { first + 1 } else { find_cell(c, span, first, true) };
    let (bin, cell) = (span.get(span::BIN), span.get(span::CELL_BYTES));
    let (start, bytes) = (span.get(span::START) + first * cell, (end - first) * cell);
    // This comes first, as it may overflow the stack, and a host may go on after that.
    c.when(span.get(span::IS_DIRTY), || c.fill(start, 0, bytes));
    span.set(span::SEARCHED, end);
    visit.item(visit::CURSORS, bin).set(start + cell);
    visit.item(visit::LIMITS, bin).set(start + bytes);
    start
}

/// Gives a span with a free cell, or null. Only here does a visit stop for a collection of its own.
fn replenish<'c>(c: Code<'c>, visit: Word<'c>, bin: Word<'c>, size: Word<'c>) -> Word<'c> {
    c.routine("replenish", [visit, bin, size], |c, [visit, bin, size]| {
        let top = c.stack_top();
        visit.set(visit::TOP, top);
        let span = visits::with_heap_locked(c, Some(visit), || find_span(c, bin, size));
        visits::wipe_stack(c, visit, top);
        c.ret(span);
    })
}

fn find_span<'c>(c: Code<'c>, bin: Word<'c>, size: Word<'c>) -> Word<'c> {
    c.routine("find_span", [bin, size], |c, [bin, size]| {
        c.return_if(!mark::prepare(c), 0);
        let (must_collect, is_last_try) = (c.local(sweep::is_due(c)), c.local(0));
        c.forever(|| {
            c.when(must_collect.get(), || sweep::collect(c, is_last_try.get()));
            let roomy = c.heap().item(heap::ROOMY, bin);
            let found = c.local(roomy.get());
            c.either(
                found.get(),
                || roomy.set(found.get().get(span::NEXT_ROOMY)),
                || found.set(new_span(c, bin, size)),
            );
            c.when(found.get(), || {
                if !c.collection().is_stressed() {
                    c.heap().increase(heap::DEBT, found.get().get(span::FREE_BYTES));
                }
                c.ret(found.get());
            });
            c.stay_if(!is_last_try.get());
            must_collect.set(1);
            is_last_try.set(1);
        });
    })
}

/// Makes a span of free blocks, or gives null.
fn new_span<'c>(c: Code<'c>, bin: Word<'c>, size: Word<'c>) -> Word<'c> {
    c.routine("new_span", [bin, size], |c, [bin, size]| {
        let is_large = is_large(bin);
        let cell = is_large.choose(size, c.data(c.collector().bins).item(Field(Bins::CELL_BYTES), bin).get());
        let blocks = cell.round_up(BLOCK) >> BLOCK_BITS;
        let (chunk, index) = chunks::find_blocks(c, blocks);
        let (span, first_block) = (chunk.get(chunk::SPANS) + index * span::BYTES, chunks::block(chunk, index));
        let (bytes, states) = (blocks << BLOCK_BITS, chunk.get(chunk::STATES) + index);
        // The last byte is left out, so that a stale cursor or limit does not point at the next block's first cell.
        let cells = is_large.choose(1, (bytes - 1) / cell);
        let extent = cells * cell;

        span.set(span::START, first_block + color(c, bytes - extent));
        span.set(span::EXTENT, extent);
        span.set(span::RECIPROCAL, is_large.choose(0, (cell + 0xffff_ffff) / cell));
        span.set(span::SCANNED_BYTES, (bin & Bins::PLAIN as i64).choose(0, cell));
        span.set(span::CELL_BYTES, cell);
        span.set(span::CELLS, cells);
        span.set(span::BIN, bin);
        span.set(span::BLOCKS, blocks);
        span.set(span::STATES, states);
        span.set(span::PINS, chunk.get(chunk::PINS) + index * MOST_CELLS);
        span.set(span::FREE_BYTES, bytes);
        span.set(span::SEARCHED, 0);
        span.set(span::IS_DIRTY, states.byte(0).get());
        span.push_onto(c.heap().item(heap::SPANS, 0), span::NEXT);

        c.for_range(0, blocks, 1, |index| {
            let block = first_block + (index << BLOCK_BITS);
            c.when(is_large & states.byte(index).get().is_not(CLEAN), || c.fill(block, 0, BLOCK));
            states.byte(index).set(USED);
            chunks::directory_entry(c, block).set(span);
        });
        c.ret(span);
    })
}

/// An offset of at most `slack`. Were all spans to start with their blocks, they would compete for a few cache sets.
fn color<'c>(c: Code<'c>, slack: Word<'c>) -> Word<'c> {
    // A 16-bit fraction that steps by the golden ratio.
    let fraction = (c.heap().get(heap::COLOR) + 40503) & 0xffff;
    c.heap().set(heap::COLOR, fraction);
    ((slack * fraction) >> 16) & -CACHE_LINE
}
