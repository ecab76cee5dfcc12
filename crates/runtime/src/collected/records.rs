//! The collector's data structures. Every field is one word, or an array of them, and starts as zero.
//!
//! Memory comes from the system in *chunks*, which are divided into *blocks*. A *span* is one block of equal *cells*, or
//! several blocks that are one cell. An object is a cell. A *visit* is a call from outside the module.

use shoal_ir_graph::Bins;

use crate::system::{ADDRESS_BITS, MUTEX_WORDS};
use crate::words::Field;

pub(super) const BLOCK_BITS: i64 = 14;
pub(super) const BLOCK: i64 = 1 << BLOCK_BITS;
/// A block has at most this many cells.
pub(super) const MOST_CELLS: i64 = BLOCK / 8;

/// The directory leads from the bits of an address above these to a leaf, which has a word for each block.
pub(super) const LEAF_BITS: i64 = 30;
pub(super) const LEAF_ENTRIES: i64 = 1 << (LEAF_BITS - BLOCK_BITS);
pub(super) const DIRECTORY_ENTRIES: i64 = 1 << (ADDRESS_BITS - LEAF_BITS);

pub(super) const THREAD_BUCKET_BITS: i64 = 6;
const BINS: i32 = Bins::COUNT as i32;

/// The states of a block: free and all zeros, free and not, or part of a span.
pub(super) const CLEAN: i64 = 0;
pub(super) const DIRTY: i64 = 1;
pub(super) const USED: i64 = 2;

/// Declares a module with a [`Field`] for each name, and the `BYTES` that they take.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        pub(super) mod $name {
            use super::*;
            record!(@at 0; $($fields)*);
        }
    };
    (@at $offset:expr;) => { pub(crate) const BYTES: i64 = $offset as i64; };
    (@at $offset:expr; $(#[$doc:meta])* $field:ident $([$words:expr])?, $($rest:tt)*) => {
        $(#[$doc])*
        pub(crate) const $field: Field = Field($offset);
        record!(@at $field.0 + 8 $(* ($words))?; $($rest)*);
    };
}

record! {
    /// A module has one. In a shared heap, `LOCK` guards all that changes.
    heap {
        /// The one visit of a private heap.
        SOLE_VISIT[visit::BYTES as i32 / 8],
        /// Leads from an address to its span.
        DIRECTORY,
        /// Bounds on the addresses of all blocks.
        LOW,
        HIGH,
        /// The oldest chunk.
        CHUNKS,
        /// The bytes of all chunks' blocks.
        MAPPED,
        SPANS,
        /// For each bin, the spans in which the last sweep left free cells.
        ROOMY[BINS],
        /// Grows as memory is handed out. At a fixed level, a collection is due.
        DEBT,
        COLLECTIONS,
        /// How many bytes of free blocks are not given back to the system.
        RESERVE,
        /// Steps on with each span, to vary where in its first block it starts.
        COLOR,
        /// The marker's stack of ranges, and its size. The size is zero if it could not grow.
        PENDING,
        PENDING_BYTES,
        LOCK[MUTEX_WORDS],
        /// All visits of a shared heap, under way or not.
        VISITS,
        /// By a hash of a thread's id: a list of threads, each of which is its own first visit.
        THREADS[1 << THREAD_BUCKET_BITS],
    }
}

record! {
    /// One call from outside. Its records are used again, and never freed.
    visit {
        /// For each bin, the run of free cells that compiled code bumps through, as [`Bins`] lays it out.
        CURSORS[BINS],
        LIMITS[BINS],
        /// The span that each run lies in.
        SPANS[BINS],
        /// Its frames lie from `TOP` up to `BASE`. `BASE` is null if it is not under way.
        BASE,
        TOP,
        /// The lowest `TOP` since its stack was last wiped, or null, and the count of collections at that time.
        DEEPEST,
        WIPED_AT,
        NEXT,
        /// Held by the visit while it runs, and by the collector while it must not.
        LOCK[MUTEX_WORDS],
        IS_RUNNING,
        /// Whether a later visit of its thread is under way.
        IS_COVERED,
        /// The function that it is about to call by address, which then needs no visit of its own.
        CALLEE,
        THREAD,
        /// The thread's current visit before this one began, and the record to try if this one is in use.
        OUTER,
        INNER,
        /// These three are used in a thread's first visit only.
        THREAD_ID,
        CURRENT,
        NEXT_THREAD,
    }
}

record! {
    /// The start of each mapping, as [`shoal_ir_graph::Heap::mappings`] wants it.
    mapping {
        NEXT,
        START,
        LENGTH,
    }
}

record! {
    /// The start of a chunk. Its tables follow, and then its blocks.
    chunk {
        NEXT,
        /// The address of the first block, and how many there are.
        BLOCKS,
        COUNT,
        /// For each block: a byte for its state; a record, for a span that starts there; a byte for each cell's pin.
        STATES,
        SPANS,
        PINS,
        /// By the logarithm of a count of blocks: where the search for so many has got to since the last sweep.
        SEARCHED[64],
    }
}

record! {
    /// Blocks that are in use.
    span {
        /// The address of the first cell, and the bytes of all.
        START,
        EXTENT,
        /// An offset times this, over 2^32, is a cell's index.
        RECIPROCAL,
        /// The size of a cell, or 0 if it holds no addresses.
        SCANNED_BYTES,
        CELL_BYTES,
        CELLS,
        BIN,
        /// How many blocks it has, and the addresses of the first one's state and pins.
        BLOCKS,
        STATES,
        PINS,
        HAS_PINS,
        NEXT,
        NEXT_ROOMY,
        /// As of the last sweep.
        FREE_BYTES,
        /// The first cell that the search for runs has not passed.
        SEARCHED,
        /// Whether its free cells may hold anything but zeros.
        IS_DIRTY,
        /// A bit for each cell, set if the last collection reached it.
        MARKS[MOST_CELLS as i32 / 64],
    }
}

const _: () = assert!(heap::SOLE_VISIT.0 == 0 && visit::CURSORS.0 == Bins::CURSORS && visit::LIMITS.0 == Bins::LIMITS);
