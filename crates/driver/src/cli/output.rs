//! Writing results: whole or not at all, and never over an input.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::{Failure, Outcome};

/// An output that is ready, but has not yet taken its place.
pub(crate) struct Staged<'a> {
    path: &'a Path,
    state: State<'a>,
}

enum State<'a> {
    /// Standard output, a device or a pipe: there is nothing to replace.
    Stream(&'a [u8]),
    Beside(NamedTempFile, PathBuf),
}

/// Writes `bytes` to `path`, unless that is one of `inputs`.
pub(crate) fn write(path: &Path, bytes: &[u8], inputs: &[PathBuf]) -> Outcome {
    stage(path, bytes, false, inputs)?.commit()
}

pub(crate) fn stage<'a>(
    path: &'a Path,
    bytes: &'a [u8],
    is_executable: bool,
    inputs: &[PathBuf],
) -> Outcome<Staged<'a>> {
    if is_stream(path) {
        return Ok(Staged { path, state: State::Stream(bytes) });
    }
    if let Some(input) = inputs.iter().find(|input| is_same_file(input, path)) {
        return Err(Failure::Usage(format!(
            "writing {} would overwrite the input {}",
            path.display(),
            input.display()
        )));
    }
    let attempt = || {
        let target = resolve(path)?;
        let mode = if is_executable { 0o777 } else { 0o666 };
        let folder = target.parent().unwrap_or(&target);
        let create = |temporary: &Path| fs::File::options().write(true).create_new(true).mode(mode).open(temporary);
        let mut file = tempfile::Builder::new().prefix(".shoal").make_in(folder, create)?;
        file.as_file_mut().write_all(bytes)?;
        Ok(State::Beside(file, target))
    };
    Ok(Staged { path, state: attempt().map_err(|error| failure(path, error))? })
}

impl Staged<'_> {
    pub(crate) fn commit(self) -> Outcome {
        match self.state {
            State::Stream(bytes) if self.path == Path::new("-") => print(bytes),
            State::Stream(bytes) => fs::write(self.path, bytes).map_err(|error| failure(self.path, error)),
            State::Beside(file, target) => {
                file.persist(target).map(drop).map_err(|error| failure(self.path, error.error))
            }
        }
    }
}

/// Writes to standard output at once.
pub(crate) fn print(bytes: &[u8]) -> Outcome {
    let mut out = io::stdout().lock();
    out.write_all(bytes).and_then(|()| out.flush()).map_err(|error| failure(Path::new("standard output"), error))
}

fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout") || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// Whether writing one path would replace the other.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    !is_stream(b) && matches!((resolve(a), resolve(b)), (Ok(a), Ok(b)) if a == b)
}

/// The absolute path without links, of a file that need not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|error| {
        let absolute = std::path::absolute(path)?;
        let (folder, name) = absolute.parent().zip(absolute.file_name()).ok_or(error)?;
        Ok(fs::canonicalize(folder)?.join(name))
    })
}

fn failure(path: &Path, error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::Error(format!("cannot write {}: {error}", path.display())),
    }
}
