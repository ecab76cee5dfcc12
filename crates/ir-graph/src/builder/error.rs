//! Misuse of the builder.

use std::fmt;

/// The first mistake made with a [`crate::Builder`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    function: String,
    place: Option<String>,
    message: String,
}

impl BuildError {
    pub(super) fn new(function: &str, place: Option<String>, message: String) -> Self {
        Self { function: function.to_owned(), place, message }
    }

    /// What was wrong, without the function and position.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in function `{}`", self.function)?;
        if let Some(place) = &self.place {
            write!(f, " at {place}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for BuildError {}
