//! Text to tokens.

use shoal_source::{Diagnostic, FileId, Span, describe_char};

use super::Name;
use crate::error::{Result, SYNTAX, refuse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Identifier,
    Constructor,
    Int,
    Float,
    String,
    /// Symbols, or a reserved word, that can name a node.
    Operator,
    /// Any other reserved word, or punctuation: its text says which.
    Fixed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub(super) kind: Kind,
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Token {
    pub(super) fn text(self, source: &str) -> &str {
        &source[self.start as usize..self.end as usize]
    }
}

/// Longest first, where one begins with another.
const PUNCTUATION: &[&str] = &["...", "..", ".", "::", ":", ")>", ")", "(", "[>", "[", "]", "{", "}", ";", ","];
const OPERATOR_START: &[u8] = b"!?~=<>&|$@^+-*/%";
const OPERATOR_LIKE_PUNCTUATION: &[&str] = &["<(", "<]", "^", "@", "|", "<<", ">>", "->"];

/// The tokens of `text`, with a [`Kind::End`] last.
pub(crate) fn tokenize(file: FileId, text: &str) -> Result<Vec<Token>> {
    let mut lexer = Lexer { file, text, start: 0, at: 0 };
    let mut tokens: Vec<Token> = Vec::new();
    loop {
        lexer.skip_blanks()?;
        if lexer.at == text.len() {
            let end = tokens.last().map_or(0, |last| last.end);
            tokens.push(Token { kind: Kind::End, start: end, end });
            return Ok(tokens);
        }
        let kind = lexer.token()?;
        tokens.push(Token { kind, start: lexer.start as u32, end: lexer.at as u32 });
    }
}

/// Each `Module` of an `open Module` or a `Module.name`, as often as it occurs.
pub(crate) fn modules_named<'a>(file: FileId, text: &'a str, tokens: &[Token]) -> impl Iterator<Item = Name<'a>> {
    let is_module = move |&at: &usize| {
        tokens[at].kind == Kind::Constructor
            && (tokens[at + 1].text(text) == "." || at > 0 && tokens[at - 1].text(text) == "open")
    };
    let name =
        move |at: usize| Name { text: tokens[at].text(text), span: Span::new(file, tokens[at].start, tokens[at].end) };
    (0..tokens.len()).filter(is_module).map(name)
}

#[rustfmt::skip]
pub(crate) fn is_reserved(word: &str) -> bool {
    is_operator_word(word) || matches!(
        word,
        "open" | "const" | "type" | "unsafe" | "node" | "fun" | "returns" | "var" | "let" | "tel" | "on" | "onot"
            | "true" | "false" | "reset" | "every" | "fby" | "pre" | "if" | "then" | "else" | "when" | "whenot"
            | "merge" | "default" | "with" | "map" | "mapi" | "fold" | "foldi" | "mapfold" | "automaton" | "state"
            | "unless" | "until" | "continue" | "switch" | "present" | "last" | "do" | "done" | "in" | "end"
            | "contract" | "assume" | "enforce" | "reachable" | "attractive" | "at" | "init" | "split" | "reinit"
            | "inlined" | "val" | "external"
    )
}

fn is_operator_word(word: &str) -> bool {
    matches!(word, "not" | "or" | "and" | "xor" | "quo" | "mod" | "land" | "lor" | "lsl" | "lsr" | "asr")
}

/// What to write for an operator that other languages have.
pub(crate) fn operator_advice(text: &str) -> Option<&'static str> {
    Some(match text {
        "==" | "!=" => "the tests of equality are `=` and `<>`",
        "&&" | "||" | "!" => "the operators on bools are `and`, `or` and `not`",
        "mod" | "quo" => "the quotient is `/`, and the remainder is `%`",
        "land" | "lor" | "lsl" | "lsr" | "asr" => "the operators on bits are `&&&`, `|||`, `<<<` and `>>>`",
        _ => return None,
    })
}

struct Lexer<'a> {
    file: FileId,
    text: &'a str,
    /// Where the current token or comment starts.
    start: usize,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn lexeme(&self) -> &'a str {
        &self.text[self.start..self.at]
    }

    fn span(&self) -> Span {
        Span::new(self.file, self.start as u32, self.at as u32)
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.skip_while(|byte| byte.is_ascii_whitespace());
            self.start = self.at;
            match self.rest() {
                [b'-', b'-', ..] => self.skip_while(|byte| byte != b'\n' && byte != b'\r'),
                [b'(', b'*', b'@', b' ', letter, ..] if letter.is_ascii_alphabetic() => {
                    self.at += 3;
                    return refuse(SYNTAX, self.span(), "pragmas are not supported");
                }
                [b'(', b'*', ..] => self.skip_comment()?,
                _ => return Ok(()),
            }
        }
    }

    fn skip_comment(&mut self) -> Result<()> {
        let mut depth = 0;
        loop {
            match self.rest() {
                [b'(', b'*', ..] => (depth, self.at) = (depth + 1, self.at + 2),
                [b'*', b')', ..] => (depth, self.at) = (depth - 1, self.at + 2),
                [_, ..] => self.at += 1,
                [] => {
                    self.at = self.start + 2;
                    let error = Diagnostic::error(SYNTAX, self.span(), "this comment is never closed");
                    return Err(error.with_help("comments nest, and multiplication as a name is `( * )`").into());
                }
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    fn token(&mut self) -> Result<Kind> {
        match self.rest()[0] {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word(),
            b'0'..=b'9' => self.number(),
            b'"' => self.string(),
            first if OPERATOR_START.contains(&first) => Ok(self.operator()),
            _ => self.punctuation(),
        }
    }

    fn word(&mut self) -> Result<Kind> {
        self.skip_while(|byte| byte.is_ascii_alphanumeric() || b"_'".contains(&byte));
        let word = self.lexeme();
        if word.starts_with('_') || word.ends_with('_') || word.contains("__") {
            return refuse(
                SYNTAX,
                self.span(),
                format!("`{word}` is not a name: `_` cannot be first, last or doubled"),
            );
        }
        Ok(match word.as_bytes()[0] {
            b'A'..=b'Z' => Kind::Constructor,
            _ if is_operator_word(word) => Kind::Operator,
            _ if is_reserved(word) => Kind::Fixed,
            _ => Kind::Identifier,
        })
    }

    fn number(&mut self) -> Result<Kind> {
        if let [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', digit, ..] = self.rest()
            && digit.is_ascii_hexdigit()
        {
            self.at += 2;
            self.skip_while(|byte| byte.is_ascii_hexdigit());
            return Ok(Kind::Int);
        }
        let mut kind = Kind::Int;
        self.skip_while(|byte| byte.is_ascii_digit());
        match self.rest() {
            [b'.', b'0'..=b'9', ..] => {
                (kind, self.at) = (Kind::Float, self.at + 1);
                self.skip_while(|byte| byte.is_ascii_digit());
            }
            [b'.', b'.', ..] => {}
            [b'.', ..] => {
                let message = format!("a float needs a digit after its point: write `{}.0`", self.lexeme());
                return refuse(SYNTAX, self.span(), message);
            }
            _ => {}
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.rest() {
            (kind, self.at) = (Kind::Float, self.at + 2);
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        Ok(kind)
    }

    fn string(&mut self) -> Result<Kind> {
        self.at += 1;
        loop {
            match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'n' | b't' | b'r' | b'b' | b'\\' | b'"', ..] => self.at += 2,
                [b'\\', ..] => {
                    (self.start, self.at) = (self.at, self.at + 1);
                    return refuse(SYNTAX, self.span(), r#"unknown escape; there are \n \t \r \b \\ and \""#);
                }
                // NUL would end the C string, and U+FFFD stands for bytes that could not be decoded.
                [0, ..] | [0xEF, 0xBF, 0xBD, ..] => return self.stray_character(),
                [_, ..] => self.at += 1,
                [] => return refuse(SYNTAX, self.span(), "this string is never closed"),
            }
        }
        self.at += 1;
        Ok(Kind::String)
    }

    fn operator(&mut self) -> Kind {
        if let [b'<', b'(' | b']', ..] = self.rest() {
            self.at += 2;
        } else {
            self.skip_while(|byte| OPERATOR_START.contains(&byte) || b".:".contains(&byte));
        }
        if OPERATOR_LIKE_PUNCTUATION.contains(&self.lexeme()) { Kind::Fixed } else { Kind::Operator }
    }

    fn punctuation(&mut self) -> Result<Kind> {
        let Some(mark) = PUNCTUATION.iter().find(|mark| self.rest().starts_with(mark.as_bytes())) else {
            return self.stray_character();
        };
        self.at += mark.len();
        Ok(Kind::Fixed)
    }

    fn stray_character(&mut self) -> Result<Kind> {
        let character = self.text[self.at..].chars().next().unwrap_or_default();
        (self.start, self.at) = (self.at, self.at + character.len_utf8());
        refuse(SYNTAX, self.span(), format!("{} cannot stand here", describe_char(character)))
    }
}
