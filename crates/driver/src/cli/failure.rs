//! The ways in which a command ends early, each with its exit status.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use shoal_source::Style;

use crate::messages::Format;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) enum Failure {
    /// The program has errors, which have been shown.
    Refused,
    /// Something outside the program is amiss, such as a file or the linker.
    Error(String),
    Usage(String),
    RunTime(String),
    Bug(String),
    /// Whoever was reading our output has seen enough.
    ClosedPipe,
}

impl Failure {
    pub(crate) fn error(message: impl Display) -> Self {
        Failure::Error(message.to_string())
    }

    pub(crate) fn unreadable(path: &Path, error: std::io::Error) -> Self {
        Failure::Error(format!("cannot read {}: {error}", path.display()))
    }

    pub(crate) fn report(self, format: Format) -> ExitCode {
        let (status, message) = match self {
            Failure::ClosedPipe => return ExitCode::SUCCESS,
            Failure::Refused => return ExitCode::from(1),
            Failure::Error(message) => (1, message),
            Failure::Usage(message) => (2, message),
            Failure::RunTime(message) => (70, message),
            Failure::Bug(message) => (101, message),
        };
        format.show_error(&message);
        ExitCode::from(status)
    }
}

impl From<shoal::Error> for Failure {
    fn from(error: shoal::Error) -> Self {
        match error {
            shoal::Error::Pipeline(message) => Failure::Usage(message),
            shoal::Error::Invalid(_) | shoal::Error::Internal(_) => Failure::Bug(error.to_string()),
            _ => Failure::error(error),
        }
    }
}

/// Whether standard error takes colour.
pub(crate) fn style() -> Style {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_terminal = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    if !is_set("NO_COLOR") && (is_terminal || is_set("CLICOLOR_FORCE")) { Style::Colored } else { Style::Plain }
}

/// Writes to standard error. If that fails, there is nobody to tell.
pub(crate) fn tell(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}
