//! What can go wrong, and where.

use std::fmt;

use wasmparser::WasmFeatures;

use crate::Trap;

/// The proposals that are refused, under the names that they go by.
const PROPOSALS: &[(WasmFeatures, &str)] = &[
    (WasmFeatures::RELAXED_SIMD, "relaxed SIMD"),
    (WasmFeatures::THREADS, "threads"),
    (WasmFeatures::MULTI_MEMORY, "multiple memories"),
    (WasmFeatures::EXCEPTIONS, "exception handling"),
    (WasmFeatures::LEGACY_EXCEPTIONS, "legacy exception handling"),
    (WasmFeatures::MEMORY64, "memory64"),
    (WasmFeatures::EXTENDED_CONST, "extended constant expressions"),
    (WasmFeatures::FUNCTION_REFERENCES, "typed function references"),
    (WasmFeatures::GC, "garbage collection"),
    (WasmFeatures::COMPONENT_MODEL, "component model"),
];

/// Why a module was refused, or a call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    function: Option<String>,
    offset: Option<usize>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Text that does not parse.
    Syntax,
    /// A module that is damaged, or does not validate.
    Invalid,
    /// A module that uses a proposal that is not implemented.
    Unsupported,
    /// A module that is past a limit of this implementation.
    TooLarge,
    /// An import or export that is missing, or has the wrong type.
    Link,
    /// A value or handle from the host that has the wrong type, or belongs to another store.
    Misuse,
    /// A failure of the compiler or the loader.
    Compile,
    /// A run-time error.
    Trap(Trap),
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), function: None, offset: None }
    }

    pub(crate) fn at(self, offset: usize) -> Self {
        Self { offset: Some(offset), ..self }
    }

    pub(crate) fn within(self, function: Option<&str>) -> Self {
        Self { function: function.map(str::to_owned), ..self }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The function that it is in.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// Its place in the binary form of the module.
    pub fn offset(&self) -> Option<usize> {
        self.offset.filter(|_| self.kind != ErrorKind::Syntax)
    }

    /// For an error of syntax, its place in the text, in bytes.
    pub fn text_offset(&self) -> Option<usize> {
        self.offset.filter(|_| self.kind == ErrorKind::Syntax)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(function) = &self.function {
            write!(f, ", in function `{function}`")?;
        }
        self.offset.map_or(Ok(()), |offset| write!(f, " at offset {offset:#x}"))
    }
}

impl std::error::Error for Error {}

impl From<wasmparser::Error> for Error {
    fn from(error: wasmparser::Error) -> Self {
        // It knows no feature for this one.
        let missing = match error.message() {
            "multiple memories" => Some(WasmFeatures::MULTI_MEMORY),
            _ => error.missing_wasm_feature(),
        };
        missing.map_or_else(|| Self::new(ErrorKind::Invalid, error.message()), unsupported).at(error.offset() as usize)
    }
}

pub(crate) fn unsupported(features: WasmFeatures) -> Error {
    let name = match PROPOSALS.iter().find(|&&(proposal, _)| features.contains(proposal)) {
        Some((_, name)) => (*name).to_owned(),
        None => features.iter_names().map(|(flag, _)| flag.to_lowercase().replace('_', " ")).next().unwrap_or_default(),
    };
    Error::new(ErrorKind::Unsupported, format!("the module uses the {name} proposal, which is not supported"))
}
