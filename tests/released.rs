//! Text IR that users stored with the released version keeps its meaning.
//!
//! The released binary wrote the files of `released/` from `tour.smp`, one at each stage. Never write them again.

use std::fs;
use std::path::PathBuf;

use crate::filetests;
use crate::support::{Sandbox, files_under, repository};

#[test]
fn what_the_released_binary_wrote_runs_as_it_did() {
    for file in ["floating.ir", "scheduled.ir", "fixed.ir"] {
        let sandbox = Sandbox::with(&[(file, &fs::read_to_string(repository("tests/released").join(file)).unwrap())]);
        for command in ["run --print --verify", "run --print -O0", "eval"] {
            let done = sandbox.run(&format!("shoal {command} {file} 25"));
            assert_eq!((done.status, &*done.stdout), (0, "-997\n1\n-480\n"), "{done:?}");
            let done = sandbox.run(&format!("shoal {command} {file} 70"));
            assert_eq!((done.status, &*done.stdout), (70, "-20200\n0\n"), "{done:?}");
            assert!(done.stderr.contains("array index out of range at tour.smp:17:8"), "{done:?}");
        }
    }
}

/// The passes that they name must still exist, and their calls give what they did. What the passes make may change.
#[test]
#[ignore = "`cargo xtask release-check` fetches them from git, and runs this"]
fn the_released_filetests_mean_what_they_did() {
    let folder = PathBuf::from(std::env::var_os("RELEASED_TREE").unwrap()).join("tests/filetests");
    let files = files_under(&folder, "ir");
    assert!(!files.is_empty());
    for path in files {
        let source = fs::read_to_string(&path).unwrap();
        let is_about_shape = |line: &&str| ["; check", "; count"].iter().any(|start| line.trim().starts_with(start));
        let meaning: Vec<&str> = source.lines().filter(|line| !is_about_shape(line)).collect();
        filetests::check(&meaning.join("\n")).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
}
