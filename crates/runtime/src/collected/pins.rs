//! Pins: objects that are never freed, since code outside the module may hold their addresses.
//!
//! Such code can follow an address to others, and keep those after the module has cut them off. So in a shared heap, all
//! that a pinned object reaches is pinned too: when it is, and at each later store into it. A pin is a whole byte, so
//! threads need no lock.

use shoal_ir_graph::TrapCause;

use super::chunks;
use super::mark::with_own_cell;
use super::records::span;
use crate::words::{Code, Local, Word};

/// An entry of the stack of cells that are yet to be read is the two ends of one.
const ENTRY: i64 = 16;
/// That stack starts in the frame. It cannot be the marker's, which belongs to whoever has the heap's lock.
const FIRST_STACK: i64 = 16 * ENTRY;

/// Pins the object at `address`, if it is of this heap.
pub(super) fn pin<'c>(c: Code<'c>, address: Word<'c>) {
    c.routine("pin_cell", [address], |c, [address]| {
        with_own_cell(c, address, |span, index| match c.collection().is_shared() {
            true => pin_if_new(c, span, index, |start, end| pin_all_from(c, start, end)),
            false => set_pin(span, index),
        });
    });
}

/// Returns from the routine if `address` is in an object of this heap through which outsiders can reach no other.
pub(super) fn return_if_unseen<'c>(c: Code<'c>, address: Word<'c>) {
    with_own_cell(c, address, |span, index| {
        c.return_if(!span.get(span::HAS_PINS), 0);
        c.return_if(!span.get(span::PINS).byte(index).get() | !span.get(span::SCANNED_BYTES), 0);
    });
}

fn set_pin<'c>(span: Word<'c>, index: Word<'c>) {
    span.get(span::PINS).byte(index).set(1);
    span.set(span::HAS_PINS, 1);
}

/// Pins a cell. If it was not pinned before and may hold addresses, runs `follow` with its two ends.
fn pin_if_new<'c>(c: Code<'c>, span: Word<'c>, index: Word<'c>, follow: impl FnOnce(Word<'c>, Word<'c>)) {
    c.when(!span.get(span::PINS).byte(index).get(), || {
        set_pin(span, index);
        let bytes = span.get(span::SCANNED_BYTES);
        let start = span.get(span::START) + index * bytes;
        c.when(bytes, || follow(start, start + bytes));
    });
}

/// Pins all that the words from `from` up to `to` reach.
fn pin_all_from<'c>(c: Code<'c>, from: Word<'c>, to: Word<'c>) {
    c.routine("pin_all", [from, to], |c, [from, to]| {
        let stack = Stack::new(c);
        stack.push(from, to);
        c.forever(|| {
            c.stay_if(stack.used.get());
            let (from, to) = stack.pop();
            c.for_range(from, to, 8, |word| {
                with_own_cell(c, word.nth(0).get(), |span, index| {
                    pin_if_new(c, span, index, |start, end| {
                        c.when(stack.used.get().is(stack.room.get()), || stack.grow(c));
                        stack.push(start, end);
                    });
                });
            });
        });
        stack.release(c);
    });
}

/// Sizes are in bytes.
#[derive(Clone, Copy)]
struct Stack<'c> {
    start: Local<'c>,
    used: Local<'c>,
    room: Local<'c>,
}

impl<'c> Stack<'c> {
    fn new(c: Code<'c>) -> Self {
        Self { start: c.local(c.slot(FIRST_STACK as u32)), used: c.local(0), room: c.local(FIRST_STACK) }
    }

    fn push(self, from: Word<'c>, to: Word<'c>) {
        let top = self.start.get() + self.used.get();
        top.nth(0).set(from);
        top.nth(1).set(to);
        self.used.increase(ENTRY);
    }

    fn pop(self) -> (Word<'c>, Word<'c>) {
        self.used.increase(-ENTRY);
        let top = self.start.get() + self.used.get();
        (top.nth(0).get(), top.nth(1).get())
    }

    fn grow(self, c: Code<'c>) {
        let room = self.room.get() << 2;
        let start = chunks::map_unlisted(c, room);
        c.build(|b| b.trap_unless(start.value, TrapCause::OutOfMemory));
        c.libc("memcpy", &[start, self.start.get(), self.used.get()]);
        self.release(c);
        self.start.set(start);
        self.room.set(room);
    }

    fn release(self, c: Code<'c>) {
        c.when(self.room.get().is_not(FIRST_STACK), || _ = c.libc("munmap", &[self.start.get(), self.room.get()]));
    }
}
