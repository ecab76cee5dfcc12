//! The values of literals. The lexer calls these to find faults, and the typed accessors to get values.

pub(crate) fn integer(text: &str) -> Result<i64, &'static str> {
    let (radix, digits) = match text.as_bytes() {
        short @ [b'1'..=b'9', ..] if short.len() <= 18 && short.iter().all(u8::is_ascii_digit) => {
            return Ok(short.iter().fold(0, |high, digit| high * 10 + i64::from(digit - b'0')));
        }
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', b'0'..=b'9' | b'_', ..] => return Err("an integer may not start with 0; there are no octal literals"),
        digits => (10, digits),
    };
    if digits.is_empty() {
        return Err("this number has no digits");
    }
    check_separators(digits, radix)?;
    let too_large = if radix == 10 { "this integer is above 2^63-1" } else { "this integer has more than 64 bits" };
    let mut value = 0u64;
    for &byte in digits.iter().filter(|&&byte| byte != b'_') {
        let digit = char::from(byte).to_digit(radix).ok_or("this number holds a character that is not a digit")?;
        value = value.checked_mul(radix.into()).and_then(|high| high.checked_add(digit.into())).ok_or(too_large)?;
    }
    if radix == 10 { i64::try_from(value).map_err(|_| too_large) } else { Ok(value as i64) }
}

pub(crate) fn float(text: &str) -> Result<f64, &'static str> {
    check_separators(text.as_bytes(), 10)?;
    let parsed = if text.contains('_') { text.replace('_', "").parse() } else { text.parse() };
    parsed.map_err(|_| "this number holds a character that is not a digit")
}

fn check_separators(digits: &[u8], radix: u32) -> Result<(), &'static str> {
    let is_digit = |at: usize| digits.get(at).is_some_and(|&byte| char::from(byte).is_digit(radix));
    match (0..digits.len()).all(|at| digits[at] != b'_' || (at > 0 && is_digit(at - 1) && is_digit(at + 1))) {
        true => Ok(()),
        false => Err("`_` may stand only between two digits"),
    }
}

pub(crate) fn character(text: &str) -> Result<u8, &'static str> {
    if text == r"'\'" {
        return Ok(b'\\');
    }
    let inside = text[1..].strip_suffix('\'').ok_or("this character literal has no closing `'`")?;
    match unescape(inside).map_err(|(_, message)| message)?[..] {
        [byte] => Ok(byte),
        _ => Err("a character literal holds exactly one byte; write text between double quotes"),
    }
}

/// The bytes that the inside of a literal stands for, or the offset and description of a bad escape.
pub(crate) fn unescape(inside: &str) -> Result<Vec<u8>, (usize, &'static str)> {
    let mut bytes = Vec::with_capacity(inside.len());
    let mut rest = inside.as_bytes();
    loop {
        let at = inside.len() - rest.len();
        let (byte, width) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', itself @ (b'\\' | b'\'' | b'"'), ..] => (itself, 2),
            [b'\\', b'x', ..] => {
                let digit = |at: usize| rest.get(at).and_then(|&byte| char::from(byte).to_digit(16));
                let (high, low) = digit(2).zip(digit(3)).ok_or((at, r"`\x` takes two hexadecimal digits"))?;
                ((high * 16 + low) as u8, 4)
            }
            [b'\\', ..] => return Err((at, r#"unknown escape; there are \n \t \r \0 \\ \' \" and \xHH"#)),
            // A literal means the same whichever line endings its file was saved with.
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[width..];
    }
}
