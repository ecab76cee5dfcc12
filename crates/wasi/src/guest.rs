//! The guest's memory. Every address in it comes from [`bytes`].

use shoal_ir_graph::Type;
use shoal_runtime::words::{Cell, Field, Operand, Word};

use crate::abi::{Errno, layouts};
use crate::failure::Fallible;
use crate::linux::{PATH_MAX, copy, length_of};
use crate::state;

layouts! {
    memory[16] { BASE = 0, SIZE = 8 }
}

/// The address of `length` bytes at the guest's `pointer`. If any is outside its memory, the function fails.
///
/// A pointer has 32 bits and a length under 40, so their sum cannot wrap.
pub(crate) fn bytes<'c>(pointer: Word<'c>, length: impl Operand<'c>) -> Word<'c> {
    let c = pointer.code();
    let record = c.data(state(c).memory);
    c.return_if((pointer + length).is_above(record.get(memory::SIZE)), Errno::FAULT);
    record.get(memory::BASE) + pointer
}

/// The place of a 32-bit result.
pub(crate) fn size(pointer: Word<'_>) -> Cell<'_> {
    bytes(pointer, 4).nth(0).of(Type::I32)
}

/// The place of a 64-bit result.
pub(crate) fn word(pointer: Word<'_>) -> Cell<'_> {
    bytes(pointer, 8).nth(0)
}

/// A copy of a relative path, as a C string in the function's frame.
pub(crate) fn path<'c>(pointer: Word<'c>, length: Word<'c>) -> Word<'c> {
    let c = pointer.code();
    let copied = c.routine("copy_path", [c.slot(PATH_MAX as u32), pointer, length], |c, [path, pointer, length]| {
        let text = bytes(pointer, length);
        c.return_if(!length.is_below(PATH_MAX), Errno::NAMETOOLONG);
        copy(path, text, length);
        path.byte(length).set(0);
        c.return_if(length_of(path).is_not(length), Errno::INVAL);
        c.return_if(path.byte(0).get().is(i64::from(b'/')), Errno::NOTCAPABLE);
        c.ret(path);
    });
    copied.or_fail()
}
