//! The C views of a program: shoal's own header, and heptc's headers with the glue that they may need.

mod glue;
pub(crate) mod header;
pub(crate) mod heptc;

/// `name` with only the characters of C's names: a `'` becomes `prime`, and any other sign `escape` and its code.
fn mangled(name: &str, prime: &str, escape: &str) -> String {
    let spell = |character: char| match character {
        '\'' => prime.to_owned(),
        _ if character.is_ascii_alphanumeric() || character == '_' => character.to_string(),
        _ => format!("{escape}{}", u32::from(character)),
    };
    name.chars().map(spell).collect()
}
