//! Running the `shoal` binary in a folder of its own.

use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A path from the top of the repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// The files with this extension under `folder`, at any depth, sorted.
pub(crate) fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension() == Some(extension.as_ref()) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// A temporary folder, in which commands run.
pub(crate) struct Sandbox(tempfile::TempDir);

impl Sandbox {
    /// A folder that holds these `(name, text)` files.
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// `program`, ready to run here. The name `shoal` is the binary under test.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let program = program.as_ref();
        let mut command = Command::new(if program == "shoal" { env!("CARGO_BIN_EXE_shoal").as_ref() } else { program });
        command.current_dir(self.0.path()).env("TMPDIR", self.0.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs a command line whose words are parted by spaces, such as `shoal run a.smp` or `./a 3`.
    pub(crate) fn run(&self, line: &str) -> Done {
        self.run_with_input(line, "")
    }

    /// Runs a line of `sh`, in which `shoal` is the binary under test.
    pub(crate) fn shell(&self, line: &str) -> Done {
        let binary = Path::new(env!("CARGO_BIN_EXE_shoal")).parent().unwrap();
        let path = format!("{}:{}", binary.display(), std::env::var("PATH").unwrap());
        Done::of(self.command("sh").args(["-c", line]).env("PATH", path))
    }

    /// Runs a command line, as [`Self::run`] does, with a standard output that nobody reads.
    pub(crate) fn run_unread(&self, line: &str) -> Done {
        // A pipe would not do: a child that another test is starting may hold its reading end for a moment.
        let (writer, _reader) = std::os::unix::net::UnixStream::pair().unwrap();
        writer.shutdown(std::net::Shutdown::Both).unwrap();
        let mut words = line.split_whitespace();
        Done::of(self.command(words.next().unwrap()).args(words).stdout(std::os::fd::OwnedFd::from(writer)))
    }

    pub(crate) fn run_with_input(&self, line: &str, input: impl AsRef<[u8]>) -> Done {
        let mut words = line.split_whitespace();
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).unwrap();
        Done::of(self.command(words.next().unwrap()).args(words).stdin(stdin))
    }
}

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Done {
    pub(crate) command: String,
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Done {
    /// Runs `command`, which no signal may end.
    #[track_caller]
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let Some(status) = output.status.code() else { panic!("{command:?}: {}\n{stderr}", output.status) };
        Self { command: format!("{command:?}"), status, stdout, stderr }
    }

    /// The output of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.status, 0, "{}\n{}", self.command, self.stderr);
        self.stdout
    }

    /// Asserts the exit status, and that standard error holds `message`.
    #[track_caller]
    pub(crate) fn fails(self, status: i32, message: &str) -> Self {
        assert!(self.status == status && self.stderr.contains(message), "wanted {status} and {message:?}: {self:#?}");
        self
    }
}
