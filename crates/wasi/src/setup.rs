//! What a guest is given, and the function that hands it over.

use shoal_ir_graph::Data;
use shoal_runtime::words::{Code, Word};

use crate::abi::Errno;
use crate::descriptors::{self, OWNED, STREAM, entry};
use crate::linux::{self, c_string, system};
use crate::process::strings;
use crate::{paths, state};

const STREAMS: i64 = 3;

/// The folders and environment variables that a guest gets. By default there are none.
///
/// They become constants of the module. Names and values are the host's bytes, and end at their first zero.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    folders: Vec<Vec<u8>>,
    /// Each name, with its value unless that is the host's.
    variables: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Grants {
    /// Also grants all beneath the folder at `path`, which the guest knows by that name. It is opened when the program
    /// starts.
    pub fn folder(mut self, path: impl Into<Vec<u8>>) -> Self {
        self.folders.push(path.into());
        self
    }

    /// Also sets a variable, in place of an earlier one of that name.
    pub fn variable(self, name: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        self.with_variable(name.into(), Some(value.into()))
    }

    /// Also passes on the host's variable `name`, if it has one when the program starts.
    pub fn inherit(self, name: impl Into<Vec<u8>>) -> Self {
        self.with_variable(name.into(), None)
    }

    fn with_variable(mut self, name: Vec<u8>, value: Option<Vec<u8>>) -> Self {
        self.variables.retain(|(earlier, _)| *earlier != name);
        self.variables.push((name, value));
        self
    }
}

pub(crate) fn setup(c: Code<'_>, grants: &Grants) {
    let arguments = c.data(state(c).arguments);
    arguments.set(strings::COUNT, c.param(0));
    arguments.set(strings::ARRAY, c.param(1));
    set_environment(c, grants);

    // A stream that the host lacks stays closed, or it would turn into the next file that is opened.
    c.for_range(0, c.int(STREAMS), 1, |fd| {
        let is_open = !system!(c, linux::FCNTL, fd, linux::F_GETFL).is_negative();
        c.when(is_open, || descriptors::install(fd, STREAM, fd));
    });
    for (path, fd) in grants.folders.iter().zip(STREAMS..) {
        let complaint = [b"error: cannot open the folder `", &path[..], b"`"].concat();
        grant_folder(c.int(fd), c_string(c, path), c_string(c, &complaint));
    }
}

fn set_environment(c: Code<'_>, grants: &Grants) {
    let bytes = 8 * grants.variables.len().max(1) as u64;
    let array = c.data(c.build(|b| b.module().add_data(Data::zeroed("wasi.variables", bytes))));
    let count = c.local(0);
    let push = |text| {
        array.nth(count.get()).set(text);
        count.increase(1);
    };
    for (name, value) in &grants.variables {
        if let Some(value) = value {
            push(c_string(c, &[name, &b"="[..], value].concat()));
        } else {
            // The value lies in the host's `NAME=VALUE`.
            let value = c.libc("getenv", &[c_string(c, name)]);
            let name_length = name.iter().take_while(|&&byte| byte != 0).count() as i64;
            c.when(value, || push(value - (name_length + 1)));
        }
    }
    let environment = c.data(state(c).environment);
    environment.set(strings::COUNT, count.get());
    environment.set(strings::ARRAY, array);
}

fn grant_folder<'c>(fd: Word<'c>, path: Word<'c>, complaint: Word<'c>) {
    fd.code().routine("grant_folder", [fd, path, complaint], |c, [fd, path, complaint]| {
        let give_up = |message| {
            c.libc("perror", &[message]);
            c.libc("exit", &[c.int(1)]);
        };
        c.when(!fd.is_below(descriptors::MOST), || {
            c.libc("__errno_location", &[]).nth(0).narrow().set(linux::EMFILE);
            give_up(complaint);
        });
        let host = paths::open(c.int(linux::AT_FDCWD), path, c.int(linux::O_RDONLY | linux::O_DIRECTORY), 0);
        c.when(host.is(Errno::NOSYS), || {
            give_up(c_string(c, b"error: granting a folder needs the system call `openat2`, of Linux 5.6"));
        });
        c.when(host.is_negative(), || give_up(complaint));
        descriptors::install(fd, OWNED, host);
        descriptors::entry_at(fd).set(entry::NAME, path);
    });
}
