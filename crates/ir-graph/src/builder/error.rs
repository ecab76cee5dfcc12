//! Misuse of the builder.

use std::fmt;
use std::panic::Location;

/// The first mistake made with a [`crate::Builder`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    function: String,
    place: Option<String>,
    message: String,
    caller: &'static Location<'static>,
    pub(super) is_too_large: bool,
}

impl BuildError {
    pub(super) fn new(
        function: &str,
        place: Option<String>,
        message: String,
        caller: &'static Location<'static>,
    ) -> Self {
        Self { function: function.to_owned(), place, message, caller, is_too_large: false }
    }

    /// Whether it is no mistake, but a function that has passed its [limit](crate::Builder::limit_size).
    pub fn is_too_large(&self) -> bool {
        self.is_too_large
    }

    /// What was wrong, without the function and position.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The front end's call of the builder that showed the mistake.
    pub fn caller(&self) -> &'static Location<'static> {
        self.caller
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in function `{}`", self.function)?;
        if let Some(place) = &self.place {
            write!(f, " at {place}")?;
        }
        write!(f, ": {}", self.message)?;
        if self.is_too_large { Ok(()) } else { write!(f, " (in the builder call at {})", self.caller) }
    }
}

impl std::error::Error for BuildError {}
