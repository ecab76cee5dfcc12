//! Finding what is live. Any aligned word that points into a cell is taken for its address.

use super::chunks;
use super::records::{DIRECTORY_ENTRIES, LEAF_BITS, heap, span};
use crate::system::ADDRESS_BITS;
use crate::words::{Code, Local, Operand, Word};

/// A long range is scanned in pieces of this many bytes, so that a wide object does not flood the stack.
const PIECE: i64 = 512;
/// An entry of the stack is the two ends of a range.
const ENTRY: i64 = 16;
/// The most that scanning one piece adds to the stack: an entry for each word, and one for the rest of its range.
const MOST_PUSHED: i64 = (PIECE / 8 + 1) * ENTRY;
/// The stack starts in room of its own, after the directory, so that a collection can run when memory is short.
const FIRST_STACK: i64 = 64 << 10;

/// Maps the directory and the stack, if that is still to do. Tells whether they are there.
pub(super) fn prepare(c: Code<'_>) -> Word<'_> {
    let heap = c.heap();
    c.when(!heap.get(heap::DIRECTORY), || {
        heap.set(heap::DIRECTORY, chunks::map(c, 8 * DIRECTORY_ENTRIES + FIRST_STACK))
    });
    heap.get(heap::DIRECTORY)
}

/// Marks all that the data, the pins and `stacks` reach. Tells whether there was the memory to finish.
pub(super) fn mark_all<'c>(c: Code<'c>, stacks: impl FnOnce()) -> Word<'c> {
    let heap = c.heap();
    heap.set(heap::PENDING, first_stack(c));
    heap.set(heap::PENDING_BYTES, FIRST_STACK);
    c.for_list(heap.get(heap::SPANS), span::NEXT, |span| {
        c.for_range(0, mark_words(span), 1, |index| span.item(span::MARKS, index).set(0));
    });

    stacks();
    let entry = c.local(c.data(c.collector().data_roots));
    c.forever(|| {
        let start = entry.get().nth(0).get();
        c.stay_if(start);
        trace(c, start.round_up(8), (start + entry.get().nth(1).get()) & -8);
        entry.increase(16);
    });
    let root = c.slot(8);
    c.for_list(heap.get(heap::SPANS), span::NEXT, |span| {
        c.for_range(0, span.get(span::HAS_PINS) * span.get(span::CELLS), 1, |index| {
            c.when(span.get(span::PINS).byte(index).get(), || {
                root.nth(0).set(span.get(span::START) + index * span.get(span::CELL_BYTES));
                trace(c, root, root + 8);
            });
        });
    });
    drop_stack(c);
    heap.get(heap::PENDING_BYTES)
}

/// How many words of marks a span uses.
pub(super) fn mark_words(span: Word<'_>) -> Word<'_> {
    (span.get(span::CELLS) + 63) >> 6
}

/// Marks all that the words from `from` up to `to` reach, depth first.
pub(super) fn trace<'c>(c: Code<'c>, from: Word<'c>, to: Word<'c>) {
    c.routine("trace", [from, to], |c, [from, to]| {
        let heap = c.heap();
        c.return_if(!heap.get(heap::PENDING_BYTES) | !heap.get(heap::SPANS) | !from.is_below(to), 0);
        let (directory, low) = (heap.get(heap::DIRECTORY), heap.get(heap::LOW));
        let width = heap.get(heap::HIGH) - low;
        let (top, from, to) = (c.local(heap.get(heap::PENDING)), c.local(from), c.local(to));
        let latest = c.local(heap.get(heap::SPANS));
        let is_nearly_full =
            || (top.get() + MOST_PUSHED - heap.get(heap::PENDING)).is_above(heap.get(heap::PENDING_BYTES));
        c.forever(|| {
            c.when(is_nearly_full(), || {
                top.set(grow_stack(c, top.get()));
                c.return_if(!top.get(), 0);
            });
            c.when((from.get() + PIECE).is_below(to.get()), || {
                push(top, from.get() + PIECE, to.get());
                to.set(from.get() + PIECE);
            });
            // Backwards, so that the first field is followed first. That tends to be the order of allocation.
            c.forever(|| {
                to.increase(-8);
                let word = to.get().nth(0).get();
                c.when((word - low).is_below(width), || {
                    // Neighbours tend to share a span. Guessing so takes the directory off the path from link to link.
                    c.when(!holds(latest.get(), word), || with_span(c, directory, word, |span| latest.set(span)));
                    let span = latest.get();
                    c.when(holds(span, word), || mark_cell(c, span, cell_of(span, word), top));
                });
                c.stay_if(from.get().is_below(to.get()));
            });
            c.stay_if(top.get().is_not(heap.get(heap::PENDING)));
            top.increase(-ENTRY);
            from.set(top.get().nth(0).get());
            to.set(top.get().nth(1).get());
        });
    });
}

fn mark_cell<'c>(c: Code<'c>, span: Word<'c>, index: Word<'c>, top: Local<'c>) {
    let (marks, bit) = (span.item(span::MARKS, index >> 6), c.int(1) << index);
    let before = marks.get();
    c.when(!(before & bit), || {
        marks.set(before | bit);
        let bytes = span.get(span::SCANNED_BYTES);
        c.when(bytes, || {
            let start = span.get(span::START) + index * bytes;
            push(top, start, start + bytes);
        });
    });
}

/// Runs `found` with the span of the block that `address` points into, if it has one.
fn with_span<'c>(c: Code<'c>, directory: Word<'c>, address: Word<'c>, found: impl FnOnce(Word<'c>)) {
    let leaf = directory.nth(address >> LEAF_BITS).get();
    c.when(leaf, || {
        let span = chunks::leaf_entry(leaf, address).get();
        c.when(span, || found(span));
    });
}

fn holds<'c>(span: Word<'c>, address: Word<'c>) -> Word<'c> {
    (address - span.get(span::START)).is_below(span.get(span::EXTENT))
}

fn cell_of<'c>(span: Word<'c>, address: Word<'c>) -> Word<'c> {
    ((address - span.get(span::START)) * span.get(span::RECIPROCAL)) >> 32
}

/// Runs `found` with the span and the index of the cell that any word points into, if there is one.
pub(super) fn with_own_cell<'c>(c: Code<'c>, address: Word<'c>, found: impl FnOnce(Word<'c>, Word<'c>)) {
    let directory = c.heap().get(heap::DIRECTORY);
    let in_span = |span: Word<'c>| c.when(holds(span, address), || found(span, cell_of(span, address)));
    c.when(directory, || c.when(!(address >> ADDRESS_BITS), || with_span(c, directory, address, in_span)));
}

fn push<'c>(top: Local<'c>, from: Word<'c>, to: impl Operand<'c>) {
    top.get().nth(0).set(from);
    top.get().nth(1).set(to);
    top.increase(ENTRY);
}

fn first_stack(c: Code<'_>) -> Word<'_> {
    c.heap().get(heap::DIRECTORY) + 8 * DIRECTORY_ENTRIES
}

/// Moves the stack to twice the room, and gives its new top, or null.
fn grow_stack<'c>(c: Code<'c>, top: Word<'c>) -> Word<'c> {
    c.routine("grow_stack", [top], |c, [top]| {
        let (heap, old) = (c.heap(), c.heap().get(heap::PENDING));
        let bytes = heap.get(heap::PENDING_BYTES) << 1;
        let new = chunks::map(c, bytes);
        heap.set(heap::PENDING_BYTES, new.choose(bytes, 0));
        c.return_if(!new, 0);
        c.libc("memcpy", &[new, old, top - old]);
        drop_stack(c);
        heap.set(heap::PENDING, new);
        c.ret(new + (top - old));
    })
}

fn drop_stack(c: Code<'_>) {
    let stack = c.heap().get(heap::PENDING);
    c.when(stack.is_not(first_stack(c)), || chunks::unmap(c, stack));
}
