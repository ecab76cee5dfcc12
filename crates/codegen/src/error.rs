//! What can go wrong.

use std::fmt;

/// Why code could not be compiled, linked or loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A graph that the back end does not take.
    #[non_exhaustive]
    Unsupported {
        /// The function's name.
        function: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// A bug in the back end.
    #[non_exhaustive]
    Internal {
        /// The function's name.
        function: String,
        /// What failed.
        message: String,
    },
    /// A function that is needed, is not an import, and was not compiled.
    Undefined(String),
    /// An import that neither the host nor any library has.
    MissingSymbol(String),
    /// A library that could not be opened.
    #[non_exhaustive]
    Library {
        /// Its name, as given.
        name: String,
        /// What the system said.
        message: String,
    },
    /// Code and data of more than 2 GiB in all.
    TooLarge,
    /// An object file that could not be formed, or memory that the system refused.
    Output(String),
    /// An import that an earlier program exports with another signature, or as data where a function is wanted, or the
    /// other way round.
    Mismatch(String),
    /// What this processor lacks, to run the code.
    Processor(&'static str),
}

impl Error {
    /// An [`Error::Library`].
    pub fn library(name: impl Into<String>, message: impl Into<String>) -> Self {
        Error::Library { name: name.into(), message: message.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Unsupported { function, reason } => write!(f, "cannot generate code for `{function}`: {reason}"),
            Error::Internal { function, message } => write!(f, "internal error in codegen of `{function}`: {message}"),
            Error::Undefined(name) => write!(f, "function `{name}` is needed but has no body"),
            Error::MissingSymbol(name) => write!(f, "cannot find the external symbol `{name}` in any library"),
            Error::Library { name, message } => write!(f, "cannot load the library `{name}`: {message}"),
            Error::TooLarge => write!(f, "code and data exceed the limit of 2 GiB"),
            Error::Mismatch(name) => write!(f, "the import `{name}` is not declared as an earlier program exports it"),
            Error::Processor(message) => f.write_str(message),
            Error::Output(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}
