//! The guest's descriptors: a table of entries, which hold the host's.

use shoal_runtime::words::{Code, Field, Operand, Word};

use crate::abi::{Errno, layouts, prestat};
use crate::failure::Fallible;
use crate::linux::{self, copy, length_of, system};
use crate::{guest, state};

pub(crate) const MOST: i64 = 1 << 14;
pub(crate) const TABLE_BYTES: i64 = MOST * entry::BYTES;

layouts! {
    // NAME is a granted folder's, as a C string. COOKIE and OFFSET are where a listing stopped, for each side.
    entry[40] { KIND = 0, HOST = 8, NAME = 16, COOKIE = 24, OFFSET = 32 }
}

const FREE: i64 = 0;
/// A standard stream, which is only lent: it is never closed or changed, and leads to no other file.
pub(crate) const STREAM: i64 = 1;
/// A granted folder, or something beneath one.
pub(crate) const OWNED: i64 = 2;

pub(crate) fn entry_at(fd: Word<'_>) -> Word<'_> {
    let c = fd.code();
    c.data(state(c).descriptors) + fd * entry::BYTES
}

/// The entry of an open descriptor, or a failure.
pub(crate) fn find(fd: Word<'_>) -> Word<'_> {
    fd.code().routine("find_descriptor", [fd], |c, [fd]| {
        c.return_if(!fd.is_below(MOST), Errno::BADF);
        let found = entry_at(fd);
        c.ret(found.get(entry::KIND).is(FREE).choose(Errno::BADF, found));
    })
}

/// The host's descriptor. If `fd` is not open, the function fails.
pub(crate) fn host(fd: Word<'_>) -> Word<'_> {
    find(fd).or_fail().get(entry::HOST)
}

/// As [`host`], but it fails for a standard stream too.
pub(crate) fn owned(fd: Word<'_>) -> Word<'_> {
    let found = find(fd).or_fail();
    fd.code().return_if(found.get(entry::KIND).is_not(OWNED), Errno::BADF);
    found.get(entry::HOST)
}

/// The lowest descriptor that is free, or a failure.
pub(crate) fn first_free(c: Code<'_>) -> Word<'_> {
    c.routine("first_free_descriptor", [], |c, []| {
        c.for_range(0, c.int(MOST), 1, |fd| c.return_if(entry_at(fd).get(entry::KIND).is(FREE), fd));
        c.ret(Errno::MFILE);
    })
}

/// Fills a free entry.
pub(crate) fn install<'c>(fd: Word<'c>, kind: i64, host: impl Operand<'c>) {
    let free = entry_at(fd);
    free.set(entry::KIND, kind);
    free.set(entry::HOST, host);
}

/// Frees an entry, and gives the result of closing what it held.
fn release(open: Word<'_>) -> Word<'_> {
    let c = open.code();
    let result = c.local(0);
    c.when(open.get(entry::KIND).is(OWNED), || result.set(system!(c, linux::CLOSE, open.get(entry::HOST))));
    c.fill(open, 0, entry::BYTES);
    result.get()
}

pub(crate) fn fd_close<'c>(_: Code<'c>, [fd]: [Word<'c>; 1]) {
    release(find(fd).or_fail()).or_fail();
}

pub(crate) fn fd_renumber<'c>(c: Code<'c>, [from, to]: [Word<'c>; 2]) {
    let (source, target) = (find(from).or_fail(), find(to).or_fail());
    c.when(from.is_not(to), || {
        release(target);
        copy(target, source, c.int(entry::BYTES));
        c.fill(source, 0, entry::BYTES);
    });
}

/// The name of a granted folder. For any other descriptor, the function fails.
fn granted_name(fd: Word<'_>) -> Word<'_> {
    let name = find(fd).or_fail().get(entry::NAME);
    fd.code().return_if(!name, Errno::BADF);
    name
}

pub(crate) fn fd_prestat_get<'c>(_: Code<'c>, [fd, result]: [Word<'c>; 2]) {
    let (name, result) = (granted_name(fd), guest::bytes(result, prestat::BYTES));
    result.field(prestat::TAG).narrow().set(0);
    result.field(prestat::NAME_LEN).narrow().set(length_of(name));
}

pub(crate) fn fd_prestat_dir_name<'c>(c: Code<'c>, [fd, buffer, room]: [Word<'c>; 3]) {
    let (name, buffer) = (granted_name(fd), guest::bytes(buffer, room));
    let length = length_of(name);
    c.return_if(length.is_above(room), Errno::NAMETOOLONG);
    copy(buffer, name, length);
}
