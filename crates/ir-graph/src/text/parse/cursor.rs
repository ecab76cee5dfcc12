//! The words, numbers and marks of one line.

use super::{Fault, Parsed};
use crate::text::spelling::{self, continues_word, starts_word};
use crate::{AliasClass, Stamp, Type};

/// What is left of a line. Every piece that it gives is a slice of the whole text, and so knows its own place.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(&'a str);

/// A symbol's name and its `#` number, which together are unique.
pub(super) type SymbolKey = (String, u32);

impl<'a> Cursor<'a> {
    pub(super) fn new(line: &'a str) -> Self {
        Self(line.trim_ascii_start())
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (piece, rest) = self.0.split_at(bytes);
        *self = Self::new(rest);
        piece
    }

    pub(super) fn at_end(&self) -> bool {
        self.0.is_empty() || self.0.starts_with(';')
    }

    pub(super) fn sees(&self, mark: &str) -> bool {
        self.0.starts_with(mark)
    }

    /// The next word, or else the next character, for pointing at.
    pub(super) fn peek(&self) -> &'a str {
        let word = self.0.bytes().take_while(|&byte| continues_word(byte)).count();
        &self.0[..self.0.ceil_char_boundary(word.max(1))]
    }

    pub(super) fn expected(&self, wanted: &str) -> Fault<'a> {
        let found = match self.peek().chars().next() {
            Some(first) if !first.is_ascii_graphic() => format!("the character U+{:04X}", u32::from(first)),
            _ if self.at_end() => "the end of the line".to_owned(),
            _ => format!("`{}`", self.peek()),
        };
        Fault::new(self.peek(), format!("expected {wanted}, found {found}"))
    }

    pub(super) fn end(&self) -> Parsed<'a, ()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Takes `token`, a mark or a whole word, if it comes next.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let is_word = token.bytes().next().is_some_and(starts_word);
        let found =
            self.0.strip_prefix(token).is_some_and(|rest| !is_word || !rest.bytes().next().is_some_and(continues_word));
        if found {
            self.take(token.len());
        }
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<'a, ()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub(super) fn word(&mut self, wanted: &str) -> Parsed<'a, &'a str> {
        let is_word = self.0.bytes().next().is_some_and(starts_word);
        if is_word { Ok(self.take(self.peek().len())) } else { Err(self.expected(wanted)) }
    }

    /// Takes a word and the mark after it, if both come next.
    pub(super) fn word_before(&mut self, mark: &str) -> Option<&'a str> {
        let mut ahead = *self;
        let word = ahead.word("").ok().filter(|_| ahead.eat(mark))?;
        *self = ahead;
        Some(word)
    }

    /// Takes `a =` or `a, b =` and so on, if that comes next.
    pub(super) fn assigned_names(&mut self) -> Vec<&'a str> {
        let (mut ahead, mut names) = (*self, Vec::new());
        names.extend(std::iter::from_fn(|| ahead.word_before(",")));
        let Some(last) = ahead.word_before("=") else { return Vec::new() };
        *self = ahead;
        names.push(last);
        names
    }

    /// Takes a number of any kind, if one comes next.
    pub(super) fn literal(&mut self) -> Option<&'a str> {
        let sign = usize::from(self.sees("-"));
        let digits = Self(&self.0[sign..]).peek();
        if !digits.starts_with(|first: char| first.is_ascii_digit()) && !matches!(digits, "inf" | "nan") {
            return None;
        }
        let mut length = sign + digits.len();
        if digits.ends_with('e') && !digits.starts_with("0x") && self.0[length..].starts_with(['-', '+']) {
            length += 1 + self.0[length + 1..].bytes().take_while(u8::is_ascii_digit).count();
        }
        Some(self.take(length))
    }

    pub(super) fn integer<T: TryFrom<i128>>(&mut self, wanted: &str) -> Parsed<'a, T> {
        let literal = self.literal().ok_or_else(|| self.expected(wanted))?;
        let value = spelling::parse_integer(literal).and_then(|value| T::try_from(value).ok());
        value.ok_or_else(|| Fault::new(literal, format!("`{literal}` is out of range for {wanted}")))
    }

    pub(super) fn constant(&mut self, ty: Type) -> Parsed<'a, i64> {
        constant(self.literal().ok_or_else(|| self.expected("a number"))?, ty)
    }

    /// Takes the name of a type, if one comes next.
    pub(super) fn eat_type(&mut self) -> Option<Type> {
        spelling::value_type(self.peek()).filter(|ty| self.eat(ty.name()))
    }

    /// The same, before a constant. A value may have a vector type's name, so that counts only if a number follows.
    pub(super) fn eat_constant_type(&mut self) -> Option<Type> {
        let mut ahead = *self;
        let ty = ahead.eat_type().filter(|ty| !ty.is_vector() || { ahead }.literal().is_some())?;
        *self = ahead;
        Some(ty)
    }

    pub(super) fn ty(&mut self) -> Parsed<'a, Type> {
        self.eat_type().ok_or_else(|| self.expected("a type (i8, i16, i32, i64, f32, f64, ptr, vec128 or vec256)"))
    }

    pub(super) fn class(&mut self) -> Parsed<'a, AliasClass> {
        if self.eat("any") {
            Ok(AliasClass::ANY)
        } else if self.eat("allocator") {
            Ok(AliasClass::ALLOCATOR)
        } else {
            self.integer("an alias class").map(AliasClass::new)
        }
    }

    pub(super) fn stamp(&mut self, ty: Type) -> Parsed<'a, Stamp> {
        self.expect("[")?;
        let inside = self.take(self.0.find(']').unwrap_or(self.0.len()));
        self.expect("]")?;
        Stamp::parse(ty, inside).ok_or_else(|| Fault::new(inside, format!("this is no stamp of type {ty}")))
    }

    pub(super) fn bytes(&mut self) -> Parsed<'a, Vec<u8>> {
        let inside = self.0.strip_prefix('"').ok_or_else(|| self.expected("a string"))?;
        let mut is_escaped = false;
        let closes = |byte| {
            !std::mem::replace(&mut is_escaped, false) && {
                is_escaped = byte == b'\\';
                byte == b'"'
            }
        };
        let length = inside.bytes().position(closes).ok_or_else(|| Fault::new(self.0, "the string is not closed"))?;
        let string = self.take(length + 2);
        if string.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Fault::new(string, r"the string holds bytes that are not valid UTF-8; write them as \xHH"));
        }
        spelling::unquoted(&inside[..length])
            .ok_or_else(|| Fault::new(string, r#"the escapes are \n, \0, \\, \" and \xHH"#))
    }

    pub(super) fn string(&mut self) -> Parsed<'a, String> {
        let at = self.peek();
        String::from_utf8(self.bytes()?).map_err(|_| Fault::new(at, "a name or path must be UTF-8"))
    }

    pub(super) fn symbol(&mut self) -> Parsed<'a, SymbolKey> {
        let name = if self.sees("\"") { self.string()? } else { self.word("a symbol's name")?.to_owned() };
        Ok((name, if self.eat("#") { self.integer("a symbol's number")? } else { 1 }))
    }

    /// Items parted by commas, up to and including `close`.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<'a, T>,
    ) -> Parsed<'a, Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}

pub(super) fn constant(literal: &str, ty: Type) -> Parsed<'_, i64> {
    spelling::parse_constant(literal, ty).ok_or_else(|| Fault::new(literal, format!("`{literal}` is not a valid {ty}")))
}
