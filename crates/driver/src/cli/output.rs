//! Writing results: whole or not at all, and never over an input.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::{Failure, Outcome};
use crate::signals;

/// A file to write. The path `-` is standard output.
pub(crate) struct Output<'a> {
    pub(crate) path: &'a Path,
    pub(crate) bytes: &'a [u8],
    pub(crate) is_executable: bool,
}

/// Writes `bytes` to `path`, unless that is one of `inputs`.
pub(crate) fn write(path: &Path, bytes: &[u8], inputs: &[PathBuf]) -> Outcome {
    write_together(&[Output { path, bytes, is_executable: false }], inputs)
}

/// Writes the outputs, unless one is among `inputs`. No file is replaced until all are ready.
pub(crate) fn write_together(outputs: &[Output<'_>], inputs: &[PathBuf]) -> Outcome {
    for Output { path, .. } in outputs {
        if let Some(input) = inputs.iter().find(|input| is_same_file(input, path)) {
            let (path, input) = (path.display(), input.display());
            return Err(Failure::Usage(format!("writing {path} would overwrite the input {input}")));
        }
    }
    // Streams go first: a reader may keep us waiting, and no temporary file should exist meanwhile.
    let (streams, files): (Vec<_>, Vec<_>) = outputs.iter().partition(|output| is_stream(output.path));
    for &Output { path, bytes, .. } in streams {
        match path == Path::new("-") {
            true => print(bytes)?,
            false => fs::write(path, bytes).map_err(|error| failure(path, error))?,
        }
    }
    signals::without_interruption(|| {
        let mut staged = Vec::new();
        for output in &files {
            staged.push(stage(output).map_err(|error| failure(output.path, error))?);
        }
        for ((file, target), output) in staged.into_iter().zip(&files) {
            file.persist(target).map_err(|error| failure(output.path, error.error))?;
        }
        Ok(())
    })
}

/// Writes a temporary file beside the one that it is to replace, and gives the path of that too.
fn stage(output: &Output<'_>) -> io::Result<(NamedTempFile, PathBuf)> {
    let target = resolve(output.path)?;
    let mode = if output.is_executable { 0o777 } else { 0o666 };
    let folder = target.parent().unwrap_or(&target);
    let create = |temporary: &Path| fs::File::options().write(true).create_new(true).mode(mode).open(temporary);
    let mut file = tempfile::Builder::new().prefix(".shoal").make_in(folder, create)?;
    file.as_file_mut().write_all(output.bytes)?;
    Ok((file, target))
}

/// Writes to standard output at once.
pub(crate) fn print(bytes: &[u8]) -> Outcome {
    printed(io::stdout().write_all(bytes))
}

/// Finishes a write to standard output that went as `written` says.
pub(crate) fn printed(written: io::Result<()>) -> Outcome {
    written.and_then(|()| io::stdout().flush()).map_err(|error| failure(Path::new("standard output"), error))
}

/// Whether the path is standard output, a device or a pipe, where there is nothing to replace.
fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout") || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// Whether writing one path would replace the other.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    !is_stream(b) && matches!((resolve(a), resolve(b)), (Ok(a), Ok(b)) if a == b)
}

/// The absolute path without links, of a file that need not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let text = path.as_os_str().as_encoded_bytes();
    if text.ends_with(b"/") || text.ends_with(b"/.") {
        return Err(io::Error::new(io::ErrorKind::IsADirectory, "that names a directory, not a file"));
    }
    fs::canonicalize(path).or_else(|error| {
        let absolute = std::path::absolute(path)?;
        let (folder, name) = absolute.parent().zip(absolute.file_name()).ok_or(error)?;
        Ok(fs::canonicalize(folder)?.join(name))
    })
}

fn failure(path: &Path, error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe if signals::is_output_closed() => Failure::ClosedPipe,
        _ => Failure::Error(format!("cannot write {}: {error}", path.display())),
    }
}
