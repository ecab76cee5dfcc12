//! The calls that take a path.
//!
//! Only [`Path::open`] hands the kernel a guest's whole path, and that keeps it beneath its folder. Every other system
//! call gets a descriptor from there: of the file itself, or of its parent, with one name that the call never follows.

use shoal_runtime::words::{Code, Operand, Word};

use crate::abi::{Errno, LOOKUP_SYMLINK_FOLLOW, filestat, oflags, rights};
use crate::descriptors::{self, OWNED};
use crate::failure::{Fallible, and_then};
use crate::linux::{self, c_string, length_of, open_how, system, translate_flags};
use crate::{guest, status};

const SLASH: i64 = b'/' as i64;
/// The user's umask narrows these.
const NEW_FILE_MODE: i64 = 0o666;
const NEW_FOLDER_MODE: i64 = 0o777;
/// The kernel gives up on a path with `..` if anything is renamed meanwhile, and asks to be called again.
const TRIES: i64 = 64;

const OPEN_FLAGS: [(i64, i64); 4] = [
    (oflags::CREAT, linux::O_CREAT),
    (oflags::DIRECTORY, linux::O_DIRECTORY),
    (oflags::EXCL, linux::O_EXCL),
    (oflags::TRUNC, linux::O_TRUNC),
];

/// `openat2`: gives the host's descriptor, or a failure.
pub(crate) fn open<'c>(folder: Word<'c>, path: Word<'c>, flags: Word<'c>, resolve: i64) -> Word<'c> {
    let c = folder.code();
    c.routine("open", [folder, path, flags, c.int(resolve)], |c, [folder, path, flags, resolve]| {
        let how = c.slot(open_how::BYTES as u32);
        how.set(open_how::FLAGS, flags | linux::O_CLOEXEC);
        how.set(open_how::MODE, (flags & linux::O_CREAT).choose(NEW_FILE_MODE, 0));
        how.set(open_how::RESOLVE, resolve);
        c.for_range(0, c.int(TRIES), 1, |_| {
            let file = system!(c, linux::OPENAT2, folder, path, how, open_how::BYTES);
            c.return_if(file.is_not(Errno::AGAIN), file.is(Errno::XDEV).choose(Errno::NOTCAPABLE, file));
        });
        c.ret(Errno::AGAIN);
    })
}

/// A guest's path, and the host's descriptor of the folder that it starts from.
#[derive(Clone, Copy)]
struct Path<'c> {
    folder: Word<'c>,
    text: Word<'c>,
}

impl<'c> Path<'c> {
    /// If the descriptor or the text is bad, the function fails.
    fn new(fd: Word<'c>, pointer: Word<'c>, length: Word<'c>) -> Self {
        Self { folder: descriptors::owned(fd), text: guest::path(pointer, length) }
    }

    fn open(self, flags: impl Operand<'c>) -> Word<'c> {
        let flags = flags.word(self.text.code());
        open(self.folder, self.text, flags, linux::RESOLVE_BENEATH | linux::RESOLVE_NO_MAGICLINKS)
    }

    /// Lends `work` a descriptor that only names the file. `work` gives a result or a failure, and must not return.
    fn with_file(self, flags: impl Operand<'c>, work: impl FnOnce(Word<'c>) -> Word<'c>) -> Word<'c> {
        let c = self.text.code();
        let file = self.open(flags.word(c) | linux::O_PATH);
        and_then(file, || {
            let result = work(file);
            system!(c, linux::CLOSE, file);
            result
        })
    }

    /// As [`Self::with_file`], with the parent folder and the last name. This cuts the path in two.
    fn with_parent(self, work: impl FnOnce(Word<'c>, Word<'c>) -> Word<'c>) -> Word<'c> {
        let name = cut_off_last_name(self.text);
        let text = name.is(self.text).choose(c_string(name.code(), b"."), self.text);
        Self { text, ..self }.with_file(linux::O_DIRECTORY, |parent| work(parent, name))
    }
}

/// Gives a relative path's last name, with any slashes after it, and ends the path before that name.
fn cut_off_last_name(path: Word<'_>) -> Word<'_> {
    path.code().routine("cut_off_last_name", [path], |c, [path]| {
        let start = c.local(0);
        c.for_range(1, length_of(path), 1, |index| {
            let starts_name = path.byte(index - 1).get().is(SLASH) & path.byte(index).get().is_not(SLASH);
            start.set(starts_name.choose(index, start.get()));
        });
        c.when(start.get(), || path.byte(start.get() - 1).set(0));
        c.ret(path + start.get());
    })
}

/// Linux's flags for WASI's `lookupflags`.
fn following(lookup: Word<'_>) -> Word<'_> {
    (lookup & LOOKUP_SYMLINK_FOLLOW).choose(0, linux::O_NOFOLLOW)
}

pub(crate) fn path_open<'c>(c: Code<'c>, params: [Word<'c>; 9]) {
    let [fd, lookup, pointer, length, how, wanted, _inherited, flags, result] = params;
    let (path, result) = (Path::new(fd, pointer, length), guest::size(result));
    let free = descriptors::first_free(c).or_fail();
    let if_writing = (wanted & (rights::FD_READ | rights::FD_READDIR)).choose(linux::O_RDWR, linux::O_WRONLY);
    let access = (wanted & rights::FD_WRITE).choose(if_writing, linux::O_RDONLY);
    let flags = translate_flags(how, OPEN_FLAGS) | translate_flags(flags, status::FLAGS);
    let file = path.open(access | flags | following(lookup) | linux::O_NOCTTY).or_fail();
    descriptors::install(free, OWNED, file);
    result.set(free);
}

pub(crate) fn path_filestat_get<'c>(_: Code<'c>, [fd, lookup, pointer, length, result]: [Word<'c>; 5]) {
    let (path, result) = (Path::new(fd, pointer, length), guest::bytes(result, filestat::BYTES));
    path.with_file(following(lookup), |file| status::describe(file, result)).or_fail();
}

pub(crate) fn path_filestat_set_times<'c>(c: Code<'c>, params: [Word<'c>; 7]) {
    let [fd, lookup, pointer, length, accessed, modified, which] = params;
    let (path, times) = (Path::new(fd, pointer, length), status::new_times(accessed, modified, which));
    let set = |file| system!(c, linux::UTIMENSAT, file, c_string(c, b""), times, linux::AT_EMPTY_PATH);
    path.with_file(following(lookup), set).or_fail();
}

pub(crate) fn path_readlink<'c>(c: Code<'c>, [fd, pointer, length, buffer, room, result]: [Word<'c>; 6]) {
    let (path, buffer, result) = (Path::new(fd, pointer, length), guest::bytes(buffer, room), guest::size(result));
    let used = path.with_file(linux::O_NOFOLLOW, |file| {
        let used = system!(c, linux::READLINKAT, file, c_string(c, b""), buffer, room.min(linux::PATH_MAX));
        // Without a path, this is how Linux says that the file is no link.
        used.is(Errno::NOENT).choose(Errno::INVAL, used)
    });
    result.set(used.or_fail());
}

pub(crate) fn path_create_directory<'c>(c: Code<'c>, [fd, pointer, length]: [Word<'c>; 3]) {
    let create = |parent, name| system!(c, linux::MKDIRAT, parent, name, NEW_FOLDER_MODE);
    Path::new(fd, pointer, length).with_parent(create).or_fail();
}

pub(crate) fn path_remove_directory<'c>(c: Code<'c>, [fd, pointer, length]: [Word<'c>; 3]) {
    let remove = |parent, name| system!(c, linux::UNLINKAT, parent, name, linux::AT_REMOVEDIR);
    Path::new(fd, pointer, length).with_parent(remove).or_fail();
}

pub(crate) fn path_unlink_file<'c>(c: Code<'c>, [fd, pointer, length]: [Word<'c>; 3]) {
    Path::new(fd, pointer, length).with_parent(|parent, name| system!(c, linux::UNLINKAT, parent, name, 0)).or_fail();
}

pub(crate) fn path_rename<'c>(_: Code<'c>, [old_fd, old, old_length, new_fd, new, new_length]: [Word<'c>; 6]) {
    call_on_both(linux::RENAMEAT, Path::new(old_fd, old, old_length), Path::new(new_fd, new, new_length));
}

pub(crate) fn path_link<'c>(c: Code<'c>, [old_fd, lookup, old, old_length, new_fd, new, new_length]: [Word<'c>; 7]) {
    let (old, new) = (Path::new(old_fd, old, old_length), Path::new(new_fd, new, new_length));
    // `linkat` would follow a link wherever it leads.
    c.return_if(lookup & LOOKUP_SYMLINK_FOLLOW, Errno::INVAL);
    // Before a slash it does so unasked. It can only fail then, but its error would tell what is there.
    old.with_file(linux::O_NOFOLLOW, |file| file).or_fail();
    call_on_both(linux::LINKAT, old, new);
}

fn call_on_both<'c>(number: i64, old: Path<'c>, new: Path<'c>) {
    let c = old.text.code();
    let result = old.with_parent(|old_parent, old_name| {
        new.with_parent(|new_parent, new_name| system!(c, number, old_parent, old_name, new_parent, new_name))
    });
    result.or_fail();
}

pub(crate) fn path_symlink<'c>(c: Code<'c>, [target, target_length, fd, pointer, length]: [Word<'c>; 5]) {
    let (target, path) = (guest::path(target, target_length), Path::new(fd, pointer, length));
    path.with_parent(|parent, name| system!(c, linux::SYMLINKAT, target, parent, name)).or_fail();
}
