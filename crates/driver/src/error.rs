//! What can go wrong between a module and machine code.

use std::fmt;

use shoal_ir_graph::VerifyError;

use crate::codegen;

/// Why a module was not compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// An unknown pass, or an order of passes that cannot work.
    Pipeline(String),
    /// The module was malformed before any pass ran.
    Invalid(VerifyError),
    /// The back end cannot compile, link or load it.
    Codegen(codegen::Error),
    /// A bug in a pass.
    Internal(InternalError),
    /// What the front end said when it could not build a [streamed](crate::Compiler::compile_streamed) body.
    FrontEnd(String),
}

/// A pass panicked, or broke a rule of the verifier's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InternalError {
    /// The pass's name, or `codegen`.
    pub pass: &'static str,
    /// The function that it was working on, if it is known.
    pub function: Option<String>,
    /// What went wrong.
    pub message: String,
    /// The text of the IR that the pass was given. It is kept only if the compiler [verifies](crate::Compiler::verify).
    pub input: Option<String>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Pipeline(message) | Error::FrontEnd(message) => f.write_str(message),
            Error::Invalid(error) => write!(f, "malformed IR {error}"),
            Error::Codegen(error) => error.fmt(f),
            Error::Internal(InternalError { pass, function, message, .. }) => {
                let place = function.as_ref().map_or(String::new(), |name| format!(" on function `{name}`"));
                write!(f, "internal error in pass `{pass}`{place}: {message}")
            }
        }
    }
}

impl std::error::Error for Error {}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        Error::Invalid(error)
    }
}

impl From<codegen::Error> for Error {
    fn from(error: codegen::Error) -> Self {
        Error::Codegen(error)
    }
}
