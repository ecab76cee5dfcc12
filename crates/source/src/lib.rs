//! Source files, places in them, and the diagnostics that point at those places.
//!
//! A front end adds what it reads to a [`Sources`], reports problems as [`Diagnostic`]s, and leaves it to its caller
//! to [render](Diagnostic::render) them. One that writes C headers asks [`is_reserved_in_c`] which names to avoid.
//!
//! # Invariants
//! - Text is decoded once, on the way in. A [`Span`] counts bytes of the decoded text.
//! - A rendered diagnostic is short, however long the line that it quotes.
//! - Nothing here knows a source language, and nothing prints.
//!
//! # Cost
//! The first request for a line number indexes the file, in linear time. Later ones are binary searches.
//!
//! ```
//! use shoal_source::{Diagnostic, Sources, Span, Style};
//!
//! let mut sources = Sources::new();
//! let file = sources.add("main.smp", b"int a = 1;\nreturn b;\n")?;
//! let error = Diagnostic::error("undefined-name", Span::new(file, 18, 19), "`b` is not declared");
//! let text = error.with_help("did you mean `a`?").render(&sources, Style::Plain);
//! assert!(text.starts_with("error[undefined-name]: `b` is not declared\n --> main.smp:2:8\n"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod c_names;
mod diagnostic;
mod file;
mod render;

pub use c_names::{is_reserved_globally_in_c, is_reserved_in_c};
pub use diagnostic::{Diagnostic, Diagnostics, MAX_DIAGNOSTICS, Severity, closest_name, describe_char};
pub use file::{FileId, LineColumn, MAX_FILE_BYTES, SourceFile, Sources, Span, decode};
pub use render::Style;
