//! The text format.

use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};

use crate::{Error, ErrorKind};

/// The binary form of a module's text.
pub(crate) fn assemble(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let message = "this is neither a binary module, which starts with `\\0asm`, nor text in UTF-8";
        Error::new(ErrorKind::Invalid, message).at(error.valid_up_to())
    })?;
    let body = text.trim_start_matches('\u{feff}');
    let assembled = tokens(body).and_then(|tokens| parser::parse::<wast::Wat<'_>>(&tokens)?.encode());
    assembled.map_err(|error| syntax_error(&error, text.len() - body.len()))
}

pub(crate) fn tokens(text: &str) -> Result<ParseBuffer<'_>, wast::Error> {
    let mut lexer = Lexer::new(text);
    // The specification allows any character in a name or a comment.
    lexer.allow_confusing_unicode(true);
    ParseBuffer::new_with_lexer(lexer)
}

/// For text that was parsed from the byte `start` on.
pub(crate) fn syntax_error(error: &wast::Error, start: usize) -> Error {
    Error::new(ErrorKind::Syntax, error.message()).at(start + error.span().offset())
}
