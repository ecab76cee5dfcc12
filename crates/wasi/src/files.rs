//! The contents of open files.

use shoal_runtime::words::{Code, Word};

use crate::abi::{Errno, advice, iovec, whence};
use crate::descriptors::{host, owned};
use crate::failure::Fallible;
use crate::guest;
use crate::linux::{self, IOV_MAX, system};

pub(crate) fn fd_read<'c>(c: Code<'c>, [fd, buffers, count, result]: [Word<'c>; 4]) {
    transfer(c, linux::READV, [fd, buffers, count, c.int(0), result]);
}

pub(crate) fn fd_write<'c>(c: Code<'c>, [fd, buffers, count, result]: [Word<'c>; 4]) {
    transfer(c, linux::WRITEV, [fd, buffers, count, c.int(0), result]);
}

pub(crate) fn fd_pread<'c>(c: Code<'c>, params: [Word<'c>; 5]) {
    transfer(c, linux::PREADV, params);
}

pub(crate) fn fd_pwrite<'c>(c: Code<'c>, params: [Word<'c>; 5]) {
    transfer(c, linux::PWRITEV, params);
}

/// Makes a system call that reads into buffers or writes from them. Past [`IOV_MAX`] of them, the transfer is short.
fn transfer<'c>(c: Code<'c>, number: i64, [fd, buffers, count, offset, result]: [Word<'c>; 5]) {
    let arguments = [c.int(number), fd, buffers, count, offset, result];
    c.ret(c.routine("transfer", arguments, |c, [number, fd, buffers, count, offset, result]| {
        let (file, result) = (host(fd), guest::size(result));
        let (theirs, count) = (guest::bytes(buffers, count * iovec::BYTES), count.min(IOV_MAX));
        let ours = c.slot((IOV_MAX * linux::iovec::BYTES) as u32);
        c.for_range(0, count, 1, |index| {
            let (from, to) = (theirs + index * iovec::BYTES, ours + index * linux::iovec::BYTES);
            let length = from.field(iovec::BUF_LEN).narrow().get();
            to.set(linux::iovec::BASE, guest::bytes(from.field(iovec::BUF).narrow().get(), length));
            to.set(linux::iovec::LEN, length);
        });
        // Linux moves less than 2 GiB at a time, so the count fits.
        result.set(system!(c, number, file, ours, count, offset).or_fail());
    }));
}

pub(crate) fn fd_seek<'c>(c: Code<'c>, [fd, offset, from, result]: [Word<'c>; 4]) {
    let (file, result) = (host(fd), guest::word(result));
    // Linux has the same numbers, and more.
    c.return_if(from.is_above(whence::END), Errno::INVAL);
    result.set(system!(c, linux::LSEEK, file, offset, from).or_fail());
}

pub(crate) fn fd_tell<'c>(c: Code<'c>, [fd, result]: [Word<'c>; 2]) {
    fd_seek(c, [fd, c.int(0), c.int(whence::CUR), result]);
}

pub(crate) fn fd_sync<'c>(c: Code<'c>, [fd]: [Word<'c>; 1]) {
    system!(c, linux::FSYNC, host(fd)).or_fail();
}

pub(crate) fn fd_datasync<'c>(c: Code<'c>, [fd]: [Word<'c>; 1]) {
    system!(c, linux::FDATASYNC, host(fd)).or_fail();
}

pub(crate) fn fd_advise<'c>(c: Code<'c>, [fd, offset, length, kind]: [Word<'c>; 4]) {
    let file = host(fd);
    c.return_if(kind.is_above(advice::NOREUSE), Errno::INVAL);
    // The other kinds have the same numbers in Linux.
    let other = kind.is(advice::RANDOM).choose(linux::FADV_RANDOM, kind);
    let kind = kind.is(advice::SEQUENTIAL).choose(linux::FADV_SEQUENTIAL, other);
    system!(c, linux::FADVISE64, file, offset, length, kind).or_fail();
}

pub(crate) fn fd_allocate<'c>(c: Code<'c>, [fd, offset, length]: [Word<'c>; 3]) {
    system!(c, linux::FALLOCATE, owned(fd), 0, offset, length).or_fail();
}

pub(crate) fn fd_filestat_set_size<'c>(c: Code<'c>, [fd, size]: [Word<'c>; 2]) {
    system!(c, linux::FTRUNCATE, owned(fd), size).or_fail();
}
