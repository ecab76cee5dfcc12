//! Having the system's `cc` link an object.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use crate::failure::{Failure, Outcome};

/// The bytes of the executable.
pub(crate) fn executable(object: &[u8], libraries: &[String], directories: &[PathBuf]) -> Outcome<Vec<u8>> {
    let scratch_failure = |error: io::Error| {
        Failure::Error(format!("cannot use {} for linking: {error}", std::env::temp_dir().display()))
    };
    let scratch = tempfile::tempdir().map_err(scratch_failure)?;
    let (input, output) = (scratch.path().join("program.o"), scratch.path().join("program"));
    fs::write(&input, object).map_err(scratch_failure)?;

    let mut cc = Command::new("cc");
    cc.arg(&input).arg("-o").arg(&output).env("LC_ALL", "C");
    for directory in directories {
        cc.arg("-L").arg(directory);
    }
    for name in libraries {
        // The executable must find a library where `run` would have.
        if let Some(folder) = find_library(name, directories).as_deref().and_then(|path| path.parent()) {
            cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(folder);
        }
        cc.arg(format!("-l{name}"));
    }
    let done = cc.arg("-lm").output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Failure::error(
            "linking an executable needs `cc`, which is not on PATH; `shoal run` and `--emit obj` do not",
        ),
        _ => Failure::Error(format!("cannot start `cc`: {error}")),
    })?;
    if !done.status.success() {
        return Err(Failure::Error(explain(&String::from_utf8_lossy(&done.stderr))));
    }
    fs::read(output).map_err(scratch_failure)
}

/// The shared library of this name in the first directory that has it.
pub(crate) fn find_library(name: &str, directories: &[PathBuf]) -> Option<PathBuf> {
    directories
        .iter()
        .filter_map(|directory| std::path::absolute(directory.join(format!("lib{name}.so"))).ok())
        .find(|path| path.exists())
}

fn explain(complaint: &str) -> String {
    match complaint.split_once("undefined reference to `").and_then(|(_, rest)| rest.split_once('\'')) {
        Some((name, _)) => format!("cannot find the external symbol `{name}` in any library; name its library with -l"),
        None => format!("`cc` could not link the program:\n{}", complaint.trim_end()),
    }
}
