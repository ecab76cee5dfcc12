//! What explains a run-time error: the numbers that were at fault, and the calls that led there.

use std::fmt;

use crate::{FuncId, Position, Symbols, TrapCause};

/// The lines that follow the message of a run-time error, which is how it displays.
///
/// It lists each place once, the innermost first, and counts the frames that are at a place above.
///
/// ```text
///   the index is 9, but the length is 3
///   in pick at a.smp:2:15
///   in pick at a.smp:3:12
///   ... and 40 more of the above
///   in script at a.smp:5:8
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Backtrace {
    details: Option<String>,
    frames: Vec<Frame>,
    is_cut: bool,
}

/// One line of a [`Backtrace`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    function: String,
    position: Position,
    place: Option<String>,
    repeats: u64,
}

impl Frame {
    /// The function's [name in its source](crate::Function::source_name).
    pub fn function(&self) -> &str {
        &self.function
    }

    /// Where in it control was, as [`Symbols::describe`] gives it.
    pub fn place(&self) -> Option<&str> {
        self.place.as_deref()
    }

    /// How many frames, each the same as this one or an earlier one, come before the next.
    pub fn repeats(&self) -> u64 {
        self.repeats
    }
}

impl Backtrace {
    /// It ends after this many different frames.
    pub const MAX_FRAMES: usize = 100;

    /// One without frames yet, for a trap with these [details](crate::Graph::trap_details).
    pub fn new(cause: TrapCause, details: &[i64]) -> Self {
        let mut words = cause.detail_words().iter().zip(details).map(|(words, value)| format!("{words}{value}"));
        Self { details: words.next().map(|first| first + &words.collect::<String>()), ..Self::default() }
    }

    /// Adds the next call outward, which is at `position` in the body of `function`. Gives how many frames that makes,
    /// with those that were inlined and without those that are hidden.
    pub fn add(&mut self, symbols: &Symbols, function: FuncId, position: Position) -> u64 {
        let mut count = 0;
        for (function, position) in symbols.frames(function, position) {
            let Some(name) = symbols.function(function).source_name() else { continue };
            count += 1;
            if self.frames.iter().any(|frame| frame.position == position && frame.function == name) {
                self.repeat(1);
            } else if self.frames.len() == Self::MAX_FRAMES {
                self.is_cut = true;
            } else {
                self.frames.push(Frame {
                    function: name.into(),
                    position,
                    place: symbols.describe(position),
                    repeats: 0,
                });
            }
        }
        count
    }

    /// Adds this many frames that it has had before.
    #[inline]
    pub fn repeat(&mut self, count: u64) {
        if let Some(last) = self.frames.last_mut().filter(|_| !self.is_cut) {
            last.repeats += count;
        }
    }

    /// Whether it has had to leave out a frame, and so takes no more.
    #[inline]
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// The numbers that were at fault, in words, if the trap has any.
    pub fn details(&self) -> Option<&str> {
        self.details.as_deref()
    }

    /// The frames, the innermost first.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// `name` as a line shows it: without characters that would break the line or steer a terminal.
    pub fn printable(name: &str) -> String {
        name.replace(char::is_control, "?")
    }
}

/// Each line starts with its line break. Executables print the same from `codegen-x86`'s `routines/report.rs`.
impl fmt::Display for Backtrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(details) = &self.details {
            write!(f, "\n  {details}")?;
        }
        for frame in &self.frames {
            write!(f, "\n  in {}", Self::printable(&frame.function))?;
            if let Some(place) = &frame.place {
                write!(f, " at {place}")?;
            }
            if frame.repeats > 0 {
                write!(f, "\n  ... and {} more of the above", frame.repeats)?;
            }
        }
        if self.is_cut { f.write_str("\n  ... and others") } else { Ok(()) }
    }
}
