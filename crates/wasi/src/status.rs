//! What is known of an open file: its kind, flags, size and times.

use shoal_ir_graph::Type;
use shoal_runtime::words::{Code, Word};

use crate::abi::{Errno, fdflags, fdstat, filestat, filetype, fstflags, rights};
use crate::clocks::{set_timespec, timestamp};
use crate::descriptors::{self, STREAM, entry, host, owned};
use crate::failure::Fallible;
use crate::guest;
use crate::linux::{self, stat, system, timespec, translate_flags};

/// WASI's flags of a descriptor, each with Linux's.
pub(crate) const FLAGS: [(i64, i64); 5] = [
    (fdflags::APPEND, linux::O_APPEND),
    (fdflags::DSYNC, linux::O_DSYNC),
    (fdflags::NONBLOCK, linux::O_NONBLOCK),
    (fdflags::RSYNC, linux::O_SYNC),
    (fdflags::SYNC, linux::O_SYNC),
];

/// WASI's name for one of Linux's kinds of file. It has none for a pipe.
pub(crate) fn filetype_of(kind: Word<'_>) -> Word<'_> {
    let kinds = [
        (linux::DT_CHR, filetype::CHARACTER_DEVICE),
        (linux::DT_DIR, filetype::DIRECTORY),
        (linux::DT_BLK, filetype::BLOCK_DEVICE),
        (linux::DT_REG, filetype::REGULAR_FILE),
        (linux::DT_LNK, filetype::SYMBOLIC_LINK),
        (linux::DT_SOCK, filetype::SOCKET_STREAM),
    ];
    let nibbles = kinds.into_iter().map(|(linux, wasi)| wasi << (4 * linux)).sum();
    (kind.code().int(nibbles) >> (kind * 4)) & 0xf
}

/// A `stat` of the host's file, and its `filetype`. If there is none, the function fails.
fn look_at(file: Word<'_>) -> (Word<'_>, Word<'_>) {
    let c = file.code();
    let status = c.slot(stat::BYTES as u32);
    system!(c, linux::FSTAT, file, status).or_fail();
    (status, filetype_of(status.field(stat::MODE).narrow().get() >> linux::KIND_IN_MODE))
}

/// Rights are not kept: they say what the host's descriptor can do.
pub(crate) fn fd_fdstat_get<'c>(c: Code<'c>, [fd, result]: [Word<'c>; 2]) {
    let (file, result) = (host(fd), guest::bytes(result, fdstat::BYTES));
    let (_, kind) = look_at(file);
    let flags = system!(c, linux::FCNTL, file, linux::F_GETFL).or_fail();

    let (access, is_folder) = (flags & linux::O_ACCMODE, kind.is(filetype::DIRECTORY));
    let to_write = rights::FD_WRITE | rights::FD_ALLOCATE | rights::FD_FILESTAT_SET_SIZE;
    // A guest's `isatty` looks for a character device that has no right to seek.
    let is_terminal = c.libc_status("isatty", &[file]);
    let cannot_seek = is_folder | is_terminal | !kind | kind.is(filetype::SOCKET_STREAM);
    let lacking = is_folder.choose(rights::FD_READ, rights::OF_FOLDERS)
        | access.is(linux::O_WRONLY).choose(rights::FD_READ, 0)
        | access.is(linux::O_RDONLY).choose(to_write, 0)
        | cannot_seek.choose(rights::FD_SEEK | rights::FD_TELL, 0);

    result.set(fdstat::FILETYPE, kind);
    result.field(fdstat::FLAGS).of(Type::I16).set(translate_flags(flags, FLAGS.map(|(wasi, linux)| (linux, wasi))));
    result.set(fdstat::RIGHTS_BASE, lacking ^ rights::ALL);
    result.set(fdstat::RIGHTS_INHERITING, is_folder.choose(rights::ALL, 0));
}

pub(crate) fn fd_fdstat_set_flags<'c>(c: Code<'c>, [fd, flags]: [Word<'c>; 2]) {
    let found = descriptors::find(fd).or_fail();
    // Go asks for this at its start, and would leave the user's terminal without blocking.
    c.return_if(found.get(entry::KIND).is(STREAM), Errno::NOTSUP);
    system!(c, linux::FCNTL, found.get(entry::HOST), linux::F_SETFL, translate_flags(flags, FLAGS)).or_fail();
}

pub(crate) fn fd_filestat_get<'c>(c: Code<'c>, [fd, result]: [Word<'c>; 2]) {
    c.ret(describe(host(fd), guest::bytes(result, filestat::BYTES)));
}

/// Fills a `filestat` from the host's file. Gives zero or a failure.
pub(crate) fn describe<'c>(file: Word<'c>, result: Word<'c>) -> Word<'c> {
    file.code().routine("describe", [file, result], |_, [file, result]| {
        let (status, kind) = look_at(file);
        result.set(filestat::FILETYPE, kind);
        result.set(filestat::DEV, status.get(stat::DEV));
        result.set(filestat::INO, status.get(stat::INO));
        result.set(filestat::NLINK, status.get(stat::NLINK));
        result.set(filestat::SIZE, status.get(stat::SIZE));
        result.set(filestat::ATIM, timestamp(status.at(stat::ATIME)));
        result.set(filestat::MTIM, timestamp(status.at(stat::MTIME)));
        result.set(filestat::CTIM, timestamp(status.at(stat::CTIME)));
    })
}

pub(crate) fn fd_filestat_set_times<'c>(c: Code<'c>, [fd, accessed, modified, which]: [Word<'c>; 4]) {
    system!(c, linux::UTIMENSAT, owned(fd), 0, new_times(accessed, modified, which)).or_fail();
}

/// The two `timespec`s that `utimensat` takes. If `which` contradicts itself, the function fails.
pub(crate) fn new_times<'c>(accessed: Word<'c>, modified: Word<'c>, which: Word<'c>) -> Word<'c> {
    let c = which.code();
    let times = c.slot(2 * timespec::BYTES as u32);
    let set = |time: Word<'c>, value, given: i64, now: i64| {
        c.return_if((which & (given | now)).is(given | now), Errno::INVAL);
        set_timespec(time, value);
        c.when(!(which & given), || {
            time.set(timespec::NSEC, (which & now).choose(linux::UTIME_NOW, linux::UTIME_OMIT))
        });
    };
    set(times, accessed, fstflags::ATIM, fstflags::ATIM_NOW);
    set(times + timespec::BYTES, modified, fstflags::MTIM, fstflags::MTIM_NOW);
    times
}
