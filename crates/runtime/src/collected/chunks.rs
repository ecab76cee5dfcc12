//! Memory from the system: mappings, chunks and their free blocks, and the directory.

use shoal_ir_graph::UnaryOp;

use super::records::{
    BLOCK, BLOCK_BITS, CLEAN, DIRTY, LEAF_BITS, LEAF_ENTRIES, MOST_CELLS, USED, chunk, heap, mapping, span,
};
use crate::system::{
    HUGE_PAGE, MADV_DONTNEED, MADV_HUGEPAGE, MAP_FAILED, MAP_PRIVATE_ANONYMOUS, PROT_READ_WRITE, SPARSE,
};
use crate::words::{Cell, Code, Operand, Word};

/// Each chunk is as large as all others together plus the first size, up to the last.
const FIRST_CHUNK: i64 = 1 << 20;
const LAST_CHUNK: i64 = 64 << 20;

/// The address of `bytes` zeros, or null.
pub(super) fn map<'c>(c: Code<'c>, bytes: impl Operand<'c>) -> Word<'c> {
    c.routine("map", [bytes.word(c)], |c, [bytes]| {
        let length = bytes + mapping::BYTES;
        let start = map_unlisted(c, length);
        c.return_if(!start, 0);
        start.set(mapping::START, start);
        start.set(mapping::LENGTH, length);
        start.push_onto(c.data(c.collector().mappings).nth(0), mapping::NEXT);
        c.ret(start + mapping::BYTES);
    })
}

/// As [`map`], for memory that its user gives back at once. This needs no lock.
pub(super) fn map_unlisted<'c>(c: Code<'c>, bytes: Word<'c>) -> Word<'c> {
    let [anywhere, rights, flags, no_file] = [0, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1].map(|bits| c.int(bits));
    let start = c.libc("mmap", &[anywhere, bytes, rights, flags, no_file, c.int(0)]);
    start.is(MAP_FAILED).choose(0, start)
}

/// Gives back what [`map`] gave.
pub(super) fn unmap<'c>(c: Code<'c>, address: Word<'c>) {
    c.routine("unmap", [address - mapping::BYTES], |c, [start]| {
        let link = c.local(c.data(c.collector().mappings));
        c.forever(|| {
            let next = link.get().nth(0).get();
            c.stay_if(next.is_not(start));
            link.set(next.at(mapping::NEXT));
        });
        link.get().nth(0).set(start.get(mapping::NEXT));
        c.libc("munmap", &[start, start.get(mapping::LENGTH)]);
    });
}

pub(super) fn block<'c>(chunk: Word<'c>, index: Word<'c>) -> Word<'c> {
    chunk.get(chunk::BLOCKS) + (index << BLOCK_BITS)
}

/// The word that holds the span of an address in some chunk.
pub(super) fn directory_entry<'c>(c: Code<'c>, address: Word<'c>) -> Cell<'c> {
    leaf_entry(c.heap().get(heap::DIRECTORY).nth(address >> LEAF_BITS).get(), address)
}

pub(super) fn leaf_entry<'c>(leaf: Word<'c>, address: Word<'c>) -> Cell<'c> {
    leaf.nth((address >> BLOCK_BITS) & (LEAF_ENTRIES - 1))
}

/// The chunk and the index of `count` free blocks in a row. Without the memory, the routine returns null.
///
/// Older chunks are tried first, so that the newer ones can empty.
pub(super) fn find_blocks<'c>(c: Code<'c>, count: Word<'c>) -> (Word<'c>, Word<'c>) {
    let (link, found, index) = (c.local(c.heap().at(heap::CHUNKS)), c.local(0), c.local(0));
    c.forever(|| {
        let next = link.get().nth(0);
        c.when(!next.get(), || next.set(new_chunk(c, count)));
        let chunk = next.get();
        c.return_if(!chunk, 0);

        let searched = chunk.item(chunk::SEARCHED, count.count(UnaryOp::Clz));
        let (states, end, in_a_row) = (chunk.get(chunk::STATES), chunk.get(chunk::COUNT), c.local(0));
        index.set(searched.get());
        c.forever(|| {
            c.stay_if(in_a_row.get().is_below(count));
            c.stay_if(index.get().is_below(end));
            in_a_row.set(states.byte(index.get()).get().is(USED).choose(0, in_a_row.get() + 1));
            index.increase(1);
        });
        searched.set(index.get());
        found.set(chunk);
        link.set(chunk.at(chunk::NEXT));
        c.stay_if(in_a_row.get().is_below(count));
    });
    (found.get(), index.get() - count)
}

/// A chunk of at least `needed` blocks, or null. It is smaller than usual if memory is short.
fn new_chunk<'c>(c: Code<'c>, needed: Word<'c>) -> Word<'c> {
    c.routine("new_chunk", [needed], |c, [needed]| {
        let usual = (c.heap().get(heap::MAPPED) + FIRST_CHUNK).min(LAST_CHUNK) >> BLOCK_BITS;
        let wanted = c.local(needed.max(usual));
        c.forever(|| {
            let count = wanted.get();
            let bytes = count << BLOCK_BITS;
            let is_huge = (bytes - HUGE_PAGE).is_below(SPARSE);
            let align = is_huge.choose(HUGE_PAGE, BLOCK);
            let spans = count.round_up(8) + chunk::BYTES;
            let (pins, blocks) = (spans + count * span::BYTES, spans + count * (span::BYTES + MOST_CELLS));
            let chunk = map(c, blocks + align + bytes);
            c.when(chunk, || {
                let start = (chunk + blocks + align) & -align;
                c.when(!cover(c, start, start + bytes), || {
                    unmap(c, chunk);
                    c.ret(0);
                });
                chunk.set(chunk::BLOCKS, start);
                chunk.set(chunk::COUNT, count);
                chunk.set(chunk::STATES, chunk + chunk::BYTES);
                chunk.set(chunk::SPANS, chunk + spans);
                chunk.set(chunk::PINS, chunk + pins);
                c.heap().increase(heap::MAPPED, bytes);
                c.when(is_huge, || _ = c.libc("madvise", &[start, bytes, c.int(MADV_HUGEPAGE)]));
                c.ret(chunk);
            });
            c.stay_if(needed.is_below(count));
            wanted.set(needed.max(count >> 1));
        });
    })
}

/// Gives the directory leaves for the addresses from `start` to `end`. Tells whether there was the memory.
fn cover<'c>(c: Code<'c>, start: Word<'c>, end: Word<'c>) -> Word<'c> {
    let (heap, is_whole) = (c.heap(), c.local(1));
    c.for_range(start >> LEAF_BITS, (end >> LEAF_BITS) + 1, 1, |index| {
        let leaf = heap.get(heap::DIRECTORY).nth(index);
        c.when(!leaf.get(), || leaf.set(map(c, 8 * LEAF_ENTRIES)));
        c.when(!leaf.get(), || is_whole.set(0));
    });
    heap.set(heap::LOW, heap.get(heap::HIGH).choose(start.min(heap.get(heap::LOW)), start));
    heap.set(heap::HIGH, end.max(heap.get(heap::HIGH)));
    is_whole.get()
}

/// Keeps the first `reserve` bytes of dirty free blocks, and gives the rest back to the system. A chunk goes altogether
/// if nothing is left in it.
pub(super) fn release<'c>(c: Code<'c>, reserve: Word<'c>) {
    c.routine("release", [reserve], |c, [reserve]| {
        let (link, to_keep) = (c.local(c.heap().at(heap::CHUNKS)), c.local(reserve >> BLOCK_BITS));
        c.for_list(c.heap().get(heap::CHUNKS), chunk::NEXT, |chunk| {
            let (states, count) = (chunk.get(chunk::STATES), chunk.get(chunk::COUNT));
            let (is_needed, in_a_row) = (c.local(0), c.local(0));
            // One step past the end closes the last row.
            c.for_range(0, count + 1, 1, |index| {
                let state = index.is(count).choose(CLEAN, states.byte(index).get());
                let release_row = || {
                    let row = [block(chunk, index - in_a_row.get()), in_a_row.get() << BLOCK_BITS];
                    // The system refuses if the host has locked its memory.
                    c.when(!c.libc_status("madvise", &[row[0], row[1], c.int(MADV_DONTNEED)]), || {
                        c.fill(states + index - in_a_row.get(), CLEAN, in_a_row.get());
                    });
                    in_a_row.set(0);
                };
                let keep = || {
                    to_keep.set(to_keep.get() - state.is(DIRTY));
                    is_needed.set(is_needed.get() | state);
                    c.when(in_a_row.get(), release_row);
                };
                c.either(state.is(DIRTY) & !to_keep.get(), || in_a_row.increase(1), keep);
            });
            let keep = || {
                c.fill(chunk.at(chunk::SEARCHED), 0, chunk::BYTES - i64::from(chunk::SEARCHED.0));
                link.set(chunk.at(chunk::NEXT));
            };
            c.either(is_needed.get(), keep, || {
                link.get().nth(0).set(chunk.get(chunk::NEXT));
                c.heap().increase(heap::MAPPED, -(count << BLOCK_BITS));
                unmap(c, chunk);
            });
        });
    });
}
