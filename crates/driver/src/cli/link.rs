//! Having the system's `cc` link: an executable, or a shared library that leads to others.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use crate::failure::{Failure, Outcome};
use crate::signals;

/// The bytes of the executable.
pub(crate) fn executable(object: &[u8], libraries: &[String], directories: &[PathBuf]) -> Outcome<Vec<u8>> {
    in_scratch_folder(|scratch| {
        let input = scratch.join("program.o");
        fs::write(&input, object).map_err(scratch_failure)?;
        let mut cc = Command::new("cc");
        cc.arg(input);
        let needs_cc = "linking an executable needs `cc`, which is not on PATH; `shoal run` and `--emit obj` do not";
        fs::read(link(cc, libraries, directories, scratch, needs_cc)?).map_err(scratch_failure)
    })
}

/// Lets `open` load a shared library through which `symbols` are found, just as an executable would find them.
pub(crate) fn gateway<T>(
    symbols: &[&str],
    libraries: &[String],
    directories: &[PathBuf],
    needs_cc: &str,
    open: impl FnOnce(&Path) -> Outcome<T>,
) -> Outcome<T> {
    in_scratch_folder(|scratch| {
        let mut cc = Command::new("cc");
        // The code in an archive expects to be in an executable, where nothing can take the place of its symbols.
        cc.args(["-shared", "-Wl,-Bsymbolic,--no-as-needed"]);
        for symbol in symbols {
            cc.args(["-u", symbol]);
        }
        open(&link(cc, libraries, directories, scratch, needs_cc)?)
    })
}

/// The file of the library `name`, in the first directory of `-L` or `LIBRARY_PATH` that has one.
pub(crate) fn find_library(name: &str, directories: &[PathBuf]) -> Option<PathBuf> {
    let files = match name.strip_prefix(':') {
        Some(exact) => vec![exact.to_owned()],
        None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    };
    let library_path = env::var_os("LIBRARY_PATH");
    let directories = directories.iter().cloned().chain(library_path.iter().flat_map(env::split_paths));
    let mut candidates = directories.flat_map(|directory| files.iter().map(move |file| directory.join(file)));
    std::path::absolute(candidates.find(|path| path.exists())?).ok()
}

fn in_scratch_folder<T>(work: impl FnOnce(&Path) -> Outcome<T>) -> Outcome<T> {
    signals::without_interruption(|| work(tempfile::tempdir().map_err(scratch_failure)?.path()))
}

fn scratch_failure(error: io::Error) -> Failure {
    Failure::Error(format!("cannot use {} for linking: {error}", env::temp_dir().display()))
}

/// Adds the libraries to `cc` and runs it. All its files go into `scratch`, and so does the result.
fn link(
    mut cc: Command,
    libraries: &[String],
    directories: &[PathBuf],
    scratch: &Path,
    needs_cc: &str,
) -> Outcome<PathBuf> {
    let (output, log) = (scratch.join("program"), scratch.join("log"));
    for directory in directories {
        cc.arg("-L").arg(directory);
    }
    for name in libraries {
        // The dynamic loader must find a library where the linker did.
        if let Some(folder) = find_library(name, directories).as_deref().and_then(Path::parent) {
            cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(folder);
        }
        cc.arg(format!("-l{name}"));
    }
    cc.arg("-lm").arg("-o").arg(&output).env("LC_ALL", "C").env("TMPDIR", scratch);
    cc.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(&log).map_err(scratch_failure)?);
    let status = cc.spawn().and_then(signals::wait_for).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Failure::error(needs_cc),
        _ => Failure::Error(format!("cannot start `cc`: {error}")),
    })?;
    if !status.success() {
        return Err(Failure::Error(explain(&String::from_utf8_lossy(&fs::read(log).map_err(scratch_failure)?))));
    }
    Ok(output)
}

fn explain(complaint: &str) -> String {
    match complaint.split_once("undefined reference to `").and_then(|(_, rest)| rest.split_once('\'')) {
        Some((name, _)) => format!("cannot find the external symbol `{name}` in any library; name its library with -l"),
        None => format!("`cc` could not link the program:\n{}", complaint.trim_end()),
    }
}
