//! The formats of `printf`.

use crate::types::Type;

pub(crate) enum Piece<'a> {
    /// Printed as C's `printf` would print it: `%%` is still doubled.
    Text(&'a str),
    Argument(Type),
    /// A `%` that starts nothing known.
    Invalid,
}

pub(crate) fn pieces(mut format: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (piece, length) = match format.as_bytes() {
            [] => return None,
            [b'%', b'd', ..] => (Piece::Argument(Type::INT), 2),
            [b'%', b'f', ..] => (Piece::Argument(Type::FLOAT), 2),
            [b'%', b'b', ..] => (Piece::Argument(Type::BOOL), 2),
            [b'%', b'%', ..] => (Piece::Text("%%"), 2),
            [b'%', ..] => (Piece::Invalid, 1),
            _ => {
                let length = format.find('%').unwrap_or(format.len());
                (Piece::Text(&format[..length]), length)
            }
        };
        format = &format[length..];
        Some(piece)
    })
}
