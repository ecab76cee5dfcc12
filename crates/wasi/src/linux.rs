//! The numbers and layouts of Linux on x86-64, and its system calls.

use shoal_ir_graph::{Data, Type};
use shoal_runtime::words::{Code, Field, Word};

use crate::abi::{Errno, layouts};
use crate::failure::failure;

/// Linux's number for each of WASI's errors, from `2big`, which is 1, to `xdev`.
const ERRORS: [u8; 75] = [
    7, 13, 98, 99, 97, 11, 114, 9, 74, 16, 125, 10, 103, 111, 104, 35, 89, 33, 122, 17, 14, 27, 113, 43, 84, 115, 4,
    22, 5, 106, 21, 40, 24, 31, 90, 72, 36, 100, 102, 101, 23, 105, 19, 2, 8, 37, 67, 12, 42, 92, 28, 38, 107, 20, 39,
    131, 88, 95, 25, 6, 75, 130, 1, 32, 71, 93, 91, 34, 30, 29, 3, 116, 110, 26, 18,
];

pub(crate) const CLOSE: i64 = 3;
pub(crate) const FSTAT: i64 = 5;
pub(crate) const LSEEK: i64 = 8;
pub(crate) const IOCTL: i64 = 16;
pub(crate) const READV: i64 = 19;
pub(crate) const WRITEV: i64 = 20;
pub(crate) const SCHED_YIELD: i64 = 24;
pub(crate) const FCNTL: i64 = 72;
pub(crate) const FSYNC: i64 = 74;
pub(crate) const FDATASYNC: i64 = 75;
pub(crate) const FTRUNCATE: i64 = 77;
pub(crate) const GETDENTS64: i64 = 217;
pub(crate) const FADVISE64: i64 = 221;
pub(crate) const MKDIRAT: i64 = 258;
pub(crate) const UNLINKAT: i64 = 263;
pub(crate) const RENAMEAT: i64 = 264;
pub(crate) const LINKAT: i64 = 265;
pub(crate) const SYMLINKAT: i64 = 266;
pub(crate) const READLINKAT: i64 = 267;
pub(crate) const PPOLL: i64 = 271;
pub(crate) const UTIMENSAT: i64 = 280;
pub(crate) const FALLOCATE: i64 = 285;
pub(crate) const PREADV: i64 = 295;
pub(crate) const PWRITEV: i64 = 296;
pub(crate) const GETRANDOM: i64 = 318;
pub(crate) const OPENAT2: i64 = 437;

pub(crate) const O_RDONLY: i64 = 0;
pub(crate) const O_WRONLY: i64 = 1;
pub(crate) const O_RDWR: i64 = 2;
pub(crate) const O_ACCMODE: i64 = 3;
pub(crate) const O_CREAT: i64 = 0o100;
pub(crate) const O_EXCL: i64 = 0o200;
pub(crate) const O_NOCTTY: i64 = 0o400;
pub(crate) const O_TRUNC: i64 = 0o1000;
pub(crate) const O_APPEND: i64 = 0o2000;
pub(crate) const O_NONBLOCK: i64 = 0o4000;
pub(crate) const O_DSYNC: i64 = 0o1_0000;
pub(crate) const O_DIRECTORY: i64 = 0o20_0000;
pub(crate) const O_NOFOLLOW: i64 = 0o40_0000;
pub(crate) const O_CLOEXEC: i64 = 0o200_0000;
pub(crate) const O_SYNC: i64 = 0o400_0000 | O_DSYNC;
pub(crate) const O_PATH: i64 = 0o1000_0000;

pub(crate) const RESOLVE_NO_MAGICLINKS: i64 = 0x2;
pub(crate) const RESOLVE_BENEATH: i64 = 0x8;
pub(crate) const AT_FDCWD: i64 = -100;
pub(crate) const AT_REMOVEDIR: i64 = 0x200;
pub(crate) const AT_EMPTY_PATH: i64 = 0x1000;
pub(crate) const F_GETFL: i64 = 3;
pub(crate) const F_SETFL: i64 = 4;
pub(crate) const SEEK_SET: i64 = 0;
pub(crate) const FADV_RANDOM: i64 = 1;
pub(crate) const FADV_SEQUENTIAL: i64 = 2;
pub(crate) const FIONREAD: i64 = 0x541b;
pub(crate) const UTIME_NOW: i64 = (1 << 30) - 1;
pub(crate) const UTIME_OMIT: i64 = (1 << 30) - 2;
pub(crate) const POLLIN: i64 = 0x1;
pub(crate) const POLLOUT: i64 = 0x4;
pub(crate) const POLLERR: i64 = 0x8;
pub(crate) const POLLHUP: i64 = 0x10;
pub(crate) const EMFILE: i64 = 24;
pub(crate) const IOV_MAX: i64 = 1024;
pub(crate) const PATH_MAX: i64 = 4096;

/// The kinds of file, as a listing gives them, and as a mode does from [`KIND_IN_MODE`] up.
pub(crate) const DT_CHR: i64 = 2;
pub(crate) const DT_DIR: i64 = 4;
pub(crate) const DT_BLK: i64 = 6;
pub(crate) const DT_REG: i64 = 8;
pub(crate) const DT_LNK: i64 = 10;
pub(crate) const DT_SOCK: i64 = 12;
pub(crate) const KIND_IN_MODE: i64 = 12;

layouts! {
    iovec[16] { BASE = 0, LEN = 8 }
    timespec[16] { SEC = 0, NSEC = 8 }
    open_how[24] { FLAGS = 0, MODE = 8, RESOLVE = 16 }
    pollfd[8] { FD = 0, EVENTS = 4, REVENTS = 6 }
    stat[144] { DEV = 0, INO = 8, NLINK = 16, MODE = 24, SIZE = 48, ATIME = 72, MTIME = 88, CTIME = 104 }
    // Its name, a C string, follows it.
    dirent64[19] { INO = 0, OFF = 8, RECLEN = 16, TYPE = 18 }
}

/// `system!(c, NUMBER, arguments...)` makes a system call, and gives its result or a failure.
macro_rules! system {
    ($c:expr, $($word:expr),*) => {
        $crate::linux::system_call($c, &[$(shoal_runtime::words::Operand::word($word, $c)),*])
    };
}
pub(crate) use system;

/// Goes through `syscall`, since C libraries have no function for some calls, or not in all their versions.
pub(crate) fn system_call<'c>(c: Code<'c>, words: &[Word<'c>]) -> Word<'c> {
    let words: [Word<'c>; 6] = std::array::from_fn(|index| words.get(index).copied().unwrap_or_else(|| c.int(0)));
    c.routine("system_call", words, |c, words| {
        let result = c.libc("syscall", &words);
        c.return_if(result.is_not(-1), result);
        let mut table = [Errno::IO.0; 256];
        for (linux, wasi) in ERRORS.into_iter().zip(1..) {
            table[usize::from(linux)] = wasi;
        }
        let table = c.data(c.build(|b| b.module().add_data(Data::new("wasi.errors", table))));
        let errno = c.libc("__errno_location", &[]).nth(0).of(Type::I32).get();
        c.ret(failure(table.byte(errno.min(255)).get()));
    })
}

/// The address of a constant C string.
pub(crate) fn c_string<'c>(c: Code<'c>, text: &[u8]) -> Word<'c> {
    c.data(c.build(|b| b.module().add_data(Data::new("wasi.text", [text, b"\0"].concat()).aligned(1))))
}

pub(crate) fn length_of(c_string: Word<'_>) -> Word<'_> {
    c_string.code().libc("strlen", &[c_string])
}

pub(crate) fn copy<'c>(to: Word<'c>, from: Word<'c>, bytes: Word<'c>) {
    to.code().libc("memmove", &[to, from, bytes]);
}

/// For each pair whose first bits are all set in `flags`, its second bits.
pub(crate) fn translate_flags<'c>(flags: Word<'c>, pairs: impl IntoIterator<Item = (i64, i64)>) -> Word<'c> {
    pairs.into_iter().fold(flags.code().int(0), |others, (from, to)| others | (flags & from).is(from).choose(to, 0))
}
