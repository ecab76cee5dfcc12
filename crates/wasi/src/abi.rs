//! The numbers and layouts of `wasi_snapshot_preview1`, under the specification's names.

use shoal_runtime::words::Field;

#[derive(Clone, Copy)]
pub(crate) struct Errno(pub(crate) u8);

impl Errno {
    pub(crate) const AGAIN: Self = Self(6);
    pub(crate) const BADF: Self = Self(8);
    pub(crate) const FAULT: Self = Self(21);
    pub(crate) const INTR: Self = Self(27);
    pub(crate) const INVAL: Self = Self(28);
    pub(crate) const IO: Self = Self(29);
    pub(crate) const MFILE: Self = Self(33);
    pub(crate) const NAMETOOLONG: Self = Self(37);
    pub(crate) const NOENT: Self = Self(44);
    pub(crate) const NOMEM: Self = Self(48);
    pub(crate) const NOSYS: Self = Self(52);
    pub(crate) const NOTSUP: Self = Self(58);
    pub(crate) const XDEV: Self = Self(75);
    pub(crate) const NOTCAPABLE: Self = Self(76);
}

pub(crate) mod clockid {
    pub(crate) const MONOTONIC: i64 = 1;
    /// The last: the thread's CPU time.
    pub(crate) const LAST: i64 = 3;
}

pub(crate) mod whence {
    pub(crate) const CUR: i64 = 1;
    pub(crate) const END: i64 = 2;
}

pub(crate) mod advice {
    pub(crate) const SEQUENTIAL: i64 = 1;
    pub(crate) const RANDOM: i64 = 2;
    pub(crate) const NOREUSE: i64 = 5;
}

pub(crate) mod filetype {
    pub(crate) const BLOCK_DEVICE: i64 = 1;
    pub(crate) const CHARACTER_DEVICE: i64 = 2;
    pub(crate) const DIRECTORY: i64 = 3;
    pub(crate) const REGULAR_FILE: i64 = 4;
    pub(crate) const SOCKET_STREAM: i64 = 6;
    pub(crate) const SYMBOLIC_LINK: i64 = 7;
}

pub(crate) mod rights {
    pub(crate) const FD_READ: i64 = 1 << 1;
    pub(crate) const FD_SEEK: i64 = 1 << 2;
    pub(crate) const FD_TELL: i64 = 1 << 5;
    pub(crate) const FD_WRITE: i64 = 1 << 6;
    pub(crate) const FD_ALLOCATE: i64 = 1 << 8;
    pub(crate) const FD_READDIR: i64 = 1 << 14;
    pub(crate) const FD_FILESTAT_SET_SIZE: i64 = 1 << 22;
    /// All but those of sockets.
    pub(crate) const ALL: i64 = (1 << 28) - 1;
    /// `fd_readdir`, and all whose names start with `path`.
    pub(crate) const OF_FOLDERS: i64 = 0xfff << 9 | 0x7 << 24;
}

pub(crate) mod fdflags {
    pub(crate) const APPEND: i64 = 1 << 0;
    pub(crate) const DSYNC: i64 = 1 << 1;
    pub(crate) const NONBLOCK: i64 = 1 << 2;
    pub(crate) const RSYNC: i64 = 1 << 3;
    pub(crate) const SYNC: i64 = 1 << 4;
}

pub(crate) mod oflags {
    pub(crate) const CREAT: i64 = 1 << 0;
    pub(crate) const DIRECTORY: i64 = 1 << 1;
    pub(crate) const EXCL: i64 = 1 << 2;
    pub(crate) const TRUNC: i64 = 1 << 3;
}

pub(crate) mod fstflags {
    pub(crate) const ATIM: i64 = 1 << 0;
    pub(crate) const ATIM_NOW: i64 = 1 << 1;
    pub(crate) const MTIM: i64 = 1 << 2;
    pub(crate) const MTIM_NOW: i64 = 1 << 3;
}

pub(crate) mod eventtype {
    pub(crate) const CLOCK: i64 = 0;
    pub(crate) const FD_READ: i64 = 1;
    pub(crate) const FD_WRITE: i64 = 2;
}

pub(crate) const LOOKUP_SYMLINK_FOLLOW: i64 = 1;
pub(crate) const SUBSCRIPTION_CLOCK_ABSTIME: i64 = 1;
pub(crate) const EVENT_HANGUP: i64 = 1;

/// Declares a module with the size of a C struct and the offset of each field.
///
/// Where padding follows a narrow field, the two are written as one word.
macro_rules! layouts {
    ($($name:ident[$bytes:expr] { $($field:ident = $offset:expr),* $(,)? })*) => {$(
        pub(crate) mod $name {
            use super::Field;

            pub(crate) const BYTES: i64 = $bytes;
            $(pub(crate) const $field: Field = Field($offset);)*
        }
    )*};
}
pub(crate) use layouts;

layouts! {
    iovec[8] { BUF = 0, BUF_LEN = 4 }
    prestat[8] { TAG = 0, NAME_LEN = 4 }
    fdstat[24] { FILETYPE = 0, FLAGS = 2, RIGHTS_BASE = 8, RIGHTS_INHERITING = 16 }
    filestat[64] { DEV = 0, INO = 8, FILETYPE = 16, NLINK = 24, SIZE = 32, ATIM = 40, MTIM = 48, CTIM = 56 }
    dirent[24] { NEXT = 0, INO = 8, NAMLEN = 16, TYPE = 20 }
    subscription[48] { USERDATA = 0, TAG = 8, CLOCK_OR_FD = 16, TIMEOUT = 24, FLAGS = 40 }
    event[32] { USERDATA = 0, ERROR = 8, TYPE = 10, NBYTES = 16, FLAGS = 24 }
}
