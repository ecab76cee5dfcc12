//! Text to tokens. White space and comments are left as the gaps between them.

use std::ops::Range;

use shoal_source::{Diagnostic, Diagnostics, FileId, SourceFile, Span, describe_char};

use crate::SyntaxKind::{self, *};
use crate::{MAX_TOKENS, literal};

#[derive(Clone, Copy)]
pub(crate) struct Lexeme {
    pub(crate) kind: SyntaxKind,
    /// Look-ahead has found that no type starts at this `{`.
    pub(crate) starts_no_type: bool,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Lexeme {
    pub(crate) fn new(kind: SyntaxKind, range: Range<usize>) -> Self {
        Self { kind, starts_no_type: false, start: range.start as u32, end: range.end as u32 }
    }
}

/// The tokens of a file, the last of which is `End`; or `None` if it has too many, or too many errors.
///
/// `++` and `--` come out as two tokens each: whether they are one operator is for the parser to say.
pub(crate) fn lex(source: &SourceFile, file: FileId, diagnostics: &mut Diagnostics) -> Option<Vec<Lexeme>> {
    let text = source.text();
    let mut lexer = Lexer { text, damaged: source.has_undecodable_bytes(), file, diagnostics };
    let mut lexemes = Vec::with_capacity((text.len() * 3 / 8).min(1 << 20) + 1);
    let mut at = 0;
    loop {
        at = skip(text.as_bytes(), at, |byte| byte <= b' ');
        let Some(first) = text.as_bytes().get(at) else { break };
        if let Some((_, end)) = matches!(first, b'/' | b'#').then(|| trivia(text, at)).flatten() {
            if text[at..].starts_with("/*") && !text[at + 2..end].ends_with("*/") {
                lexer.error(at..at + 2, "this comment has no closing `*/`");
            }
            at = end;
            continue;
        }
        let (kind, end) = lexer.token(at);
        if lexemes.len() == MAX_TOKENS {
            let message = format!("the file has more than the limit of {MAX_TOKENS} tokens");
            lexer.diagnostics.push(Diagnostic::error("limit", Span::new(file, at as u32, end as u32), message));
            return None;
        }
        if lexer.diagnostics.is_full() {
            return None;
        }
        lexemes.push(Lexeme::new(kind, at..end));
        at = end;
    }
    lexemes.push(Lexeme::new(End, at..at));
    Some(lexemes)
}

/// The kind and end of the white space or comment at `at`, if there is one.
#[inline]
pub(crate) fn trivia(text: &str, at: usize) -> Option<(SyntaxKind, usize)> {
    let bytes = text.as_bytes();
    let line_end = || skip(bytes, at, |byte| byte != b'\n' && byte != b'\r');
    match bytes[at..] {
        [..=b' ', ..] => Some((Whitespace, skip(bytes, at + 1, |byte| byte <= b' '))),
        [b'/', b'/', ..] => Some((Comment, line_end())),
        [b'/', b'*', ..] => Some((Comment, text[at + 2..].find("*/").map_or(text.len(), |end| at + end + 4))),
        [b'#', b'!', ..] if at == 0 => Some((Comment, line_end())),
        _ => None,
    }
}

pub(crate) fn is_word_byte(byte: u8) -> bool {
    const IS_WORD_BYTE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    IS_WORD_BYTE[usize::from(byte)]
}

fn skip(bytes: &[u8], mut at: usize, wanted: impl Fn(u8) -> bool) -> usize {
    while at < bytes.len() && wanted(bytes[at]) {
        at += 1;
    }
    at
}

struct Lexer<'a> {
    text: &'a str,
    damaged: bool,
    file: FileId,
    diagnostics: &'a mut Diagnostics,
}

impl Lexer<'_> {
    fn token(&mut self, at: usize) -> (SyntaxKind, usize) {
        let bytes = self.text.as_bytes();
        match bytes[at] {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
                let end = skip(bytes, at + 1, is_word_byte);
                (word(&bytes[at..end]), end)
            }
            b'0'..=b'9' => self.number(at),
            b'"' => self.string(at),
            b'\'' => self.character(at),
            // In `a--==b` and `a-->b`, the second sign belongs to the first.
            b'+' if at > 0 && bytes[at - 1] == b'+' => (Plus, at + 1),
            b'-' if at > 0 && bytes[at - 1] == b'-' => (Minus, at + 1),
            _ => match punctuation(&bytes[at..]) {
                Some((kind, width)) => (kind, at + width),
                None => self.unknown(at),
            },
        }
    }

    fn number(&mut self, start: usize) -> (SyntaxKind, usize) {
        let bytes = self.text.as_bytes();
        let digits = |at| skip(bytes, at, |byte| byte.is_ascii_digit() || byte == b'_');
        let whole = digits(start);
        let mut end = if bytes.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
        end = match bytes[end..] {
            [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 1),
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
            _ => end,
        };
        let kind = if end == whole { Integer } else { Float };
        end = skip(bytes, end, is_word_byte);
        let text = &self.text[start..end];
        if let Some(fault) = if kind == Integer { literal::integer(text).err() } else { literal::float(text).err() } {
            self.error(start..end, fault);
        }
        (kind, end)
    }

    fn string(&mut self, start: usize) -> (SyntaxKind, usize) {
        let Some(end) = self.closing_quote(start, |_| false) else {
            self.error(start..start + 1, "this string has no closing `\"`");
            self.name_curly_quote(start);
            return (Unknown, self.text.len());
        };
        if !self.refuse_damage(start..end)
            && let Err((at, fault)) = literal::unescape(&self.text[start + 1..end - 1])
        {
            self.error(start + 1 + at..start + 2 + at, fault);
        }
        (Text, end)
    }

    fn character(&mut self, start: usize) -> (SyntaxKind, usize) {
        let end = match self.text.as_bytes()[start..] {
            [_, b'\\', b'\'', b'\'', ..] => start + 4,
            [_, _, b'\'', ..] => start + 3,
            _ => self.closing_quote(start, |byte| byte == b'\n' || byte == b';').unwrap_or(start + 1),
        };
        if !self.refuse_damage(start..end)
            && let Err(fault) = literal::character(&self.text[start..end])
        {
            self.error(start..end, fault);
        }
        (Char, end)
    }

    /// The offset just past the quote that matches the one at `start`.
    fn closing_quote(&self, start: usize, gives_up: impl Fn(u8) -> bool) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let mut at = start + 1;
        while *bytes.get(at).filter(|&&byte| !gives_up(byte))? != bytes[start] {
            at += if bytes[at] == b'\\' { 2 } else { 1 };
        }
        Some(at + 1)
    }

    /// A string that a word processor closed for its author looks closed, so say why it is not.
    fn name_curly_quote(&mut self, start: usize) {
        let line = self.text[start..].lines().next().unwrap_or_default();
        if let Some(at) = line.find(['\u{201C}', '\u{201D}']) {
            self.unknown(start + at);
        }
    }

    fn refuse_damage(&mut self, literal: Range<usize>) -> bool {
        let found = self.damaged.then(|| self.text[literal.clone()].find('\u{FFFD}')).flatten();
        if let Some(at) = found.map(|at| literal.start + at) {
            self.error(at..at + 3, "this literal holds bytes that are not valid UTF-8; save the file as UTF-8");
        }
        found.is_some()
    }

    fn unknown(&mut self, start: usize) -> (SyntaxKind, usize) {
        let first = self.text[start..].chars().next().unwrap_or_default();
        let end = skip(self.text.as_bytes(), start + 1, |byte| !byte.is_ascii());
        let span = Span::new(self.file, start as u32, end as u32);
        let error = Diagnostic::error("syntax", span, format!("{} cannot stand here", describe_char(first)));
        self.diagnostics.push(match first {
            '\u{2018}'..='\u{201F}' => error.with_help("write a straight quote, `\"` or `'`"),
            _ if first.is_whitespace() => error.with_help("write an ordinary space"),
            _ => error,
        });
        (Unknown, end)
    }

    fn error(&mut self, range: Range<usize>, message: &str) {
        let span = Span::new(self.file, range.start as u32, range.end as u32);
        self.diagnostics.push(Diagnostic::error("syntax", span, message));
    }
}

fn word(word: &[u8]) -> SyntaxKind {
    match word {
        b"int" | b"flt" | b"bool" | b"byte" | b"f32" | b"f64" => Primitive,
        b"i8" | b"i16" | b"i32" | b"i64" | b"u1" | b"u8" | b"u16" | b"u32" => Primitive,
        b"break" => Break,
        b"continue" => Continue,
        b"else" => Else,
        b"false" => False,
        b"for" => For,
        b"if" => If,
        b"new" => New,
        b"null" => Null,
        b"return" => Return,
        b"struct" => Struct,
        b"true" => True,
        b"val" => Val,
        b"var" => Var,
        b"while" => While,
        _ => Name,
    }
}

fn punctuation(bytes: &[u8]) -> Option<(SyntaxKind, usize)> {
    let or_with_equals = |plain, with_equals, width: usize| match bytes.get(width) {
        Some(b'=') => (with_equals, width + 1),
        _ => (plain, width),
    };
    Some(match bytes {
        [b'(', ..] => (LParen, 1),
        [b')', ..] => (RParen, 1),
        [b'{', ..] => (LBrace, 1),
        [b'}', ..] => (RBrace, 1),
        [b'[', ..] => (LBracket, 1),
        [b']', ..] => (RBracket, 1),
        [b';', ..] => (Semicolon, 1),
        [b',', ..] => (Comma, 1),
        [b'.', ..] => (Dot, 1),
        [b'?', ..] => (Question, 1),
        [b':', ..] => (Colon, 1),
        [b'#', ..] => (Hash, 1),
        [b'~', ..] => (Tilde, 1),
        [b'-', b'>', ..] => (Arrow, 2),
        [b'&', b'&', ..] => (AmpAmp, 2),
        [b'|', b'|', ..] => (PipePipe, 2),
        [b'>', b'>', b'>', ..] => or_with_equals(UShr, UShrEq, 3),
        [b'>', b'>', ..] => or_with_equals(Shr, ShrEq, 2),
        [b'<', b'<', ..] => or_with_equals(Shl, ShlEq, 2),
        [b'>', ..] => or_with_equals(Greater, GreaterEq, 1),
        [b'<', ..] => or_with_equals(Less, LessEq, 1),
        [b'=', ..] => or_with_equals(Eq, EqEq, 1),
        [b'!', ..] => or_with_equals(Bang, BangEq, 1),
        [b'+', ..] => or_with_equals(Plus, PlusEq, 1),
        [b'-', ..] => or_with_equals(Minus, MinusEq, 1),
        [b'*', ..] => or_with_equals(Star, StarEq, 1),
        [b'/', ..] => or_with_equals(Slash, SlashEq, 1),
        [b'%', ..] => or_with_equals(Percent, PercentEq, 1),
        [b'&', ..] => or_with_equals(Amp, AmpEq, 1),
        [b'|', ..] => or_with_equals(Pipe, PipeEq, 1),
        [b'^', ..] => or_with_equals(Caret, CaretEq, 1),
        _ => return None,
    })
}
