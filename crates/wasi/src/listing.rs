//! Listing a folder.
//!
//! A cookie counts entries. The host's offsets would not do: they have 64 bits, and a guest's `telldir` keeps 32.

use shoal_ir_graph::Type;
use shoal_runtime::words::{Code, Word};

use crate::abi::dirent;
use crate::descriptors::{self, entry};
use crate::failure::Fallible;
use crate::guest;
use crate::linux::{self, copy, dirent64, length_of, system};
use crate::status::filetype_of;

const BATCH_BYTES: i64 = 4096;

pub(crate) fn fd_readdir<'c>(c: Code<'c>, [fd, buffer, room, cookie, result]: [Word<'c>; 5]) {
    let (folder, open) = (descriptors::owned(fd), descriptors::entry_at(fd));
    let (buffer, result) = (guest::bytes(buffer, room), guest::size(result));
    // Going on from where the last call stopped is quick, and misses nothing if entries were removed meanwhile.
    let goes_on = cookie.is(open.get(entry::COOKIE));
    let (count, used) = (c.local(goes_on.choose(cookie, 0)), c.local(0));
    system!(c, linux::LSEEK, folder, goes_on.choose(open.get(entry::OFFSET), 0), linux::SEEK_SET).or_fail();

    // What does not fit is cut off, and a full buffer tells the guest that there is more.
    let append = |bytes: Word<'c>, length: Word<'c>| {
        let fitting = length.min(room - used.get());
        copy(buffer + used.get(), bytes, fitting);
        used.increase(fitting);
        c.when(fitting.is_below(length), || {
            result.set(room);
            c.ret(0);
        });
    };
    for_each_entry(folder, |found| {
        count.increase(1);
        c.when(count.get().is_above(cookie), || {
            let name = found + dirent64::BYTES;
            let length = length_of(name);
            append(header(found, count.get(), length), c.int(dirent::BYTES));
            append(name, length);
        });
        open.set(entry::COOKIE, count.get());
        open.set(entry::OFFSET, found.get(dirent64::OFF));
    });
    result.set(used.get());
}

/// Runs `body` on each `dirent64` that is left.
fn for_each_entry<'c>(folder: Word<'c>, body: impl FnOnce(Word<'c>)) {
    let c = folder.code();
    let batch = c.slot(BATCH_BYTES as u32);
    c.forever(|| {
        let bytes = system!(c, linux::GETDENTS64, folder, batch, BATCH_BYTES).or_fail();
        c.stay_if(bytes);
        let offset = c.local(0);
        c.forever(|| {
            c.stay_if(offset.get().is_below(bytes));
            let found = batch + offset.get();
            offset.increase(found.field(dirent64::RECLEN).of(Type::I16).get());
            body(found);
        });
    });
}

fn header<'c>(found: Word<'c>, next: Word<'c>, name_length: Word<'c>) -> Word<'c> {
    let header = found.code().slot(dirent::BYTES as u32);
    header.set(dirent::NEXT, next);
    header.set(dirent::INO, found.get(dirent64::INO));
    header.field(dirent::NAMLEN).narrow().set(name_length);
    header.field(dirent::TYPE).narrow().set(filetype_of(found.field(dirent64::TYPE).of(Type::I8).get()));
    header
}
