//! Where a node came from: its place in the source, and the calls that it was inlined through.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::{FileId, InlinedId};

/// A place in a source file, or [`Position::NONE`], and the [inlined call](crate::InlinedCall) that it lies in.
///
/// Positions compare by their places alone, and order as those do within a file.
#[derive(Clone, Copy, Default)]
pub struct Position {
    /// A `u64`, as bytes so that a position needs no padding. Every node has one.
    place: [u8; 8],
    /// One more than the index of the call, or 0.
    inlined: u32,
}

impl Position {
    /// For nodes that come from no source.
    pub const NONE: Self = Self { place: [0; 8], inlined: 0 };

    const COLUMN_BITS: u32 = 23;
    const LINE_BITS: u32 = 27;
    const MAX_COLUMN: u64 = (1 << Self::COLUMN_BITS) - 1;
    const MAX_LINE: u64 = (1 << Self::LINE_BITS) - 1;
    const FILE_SHIFT: u32 = Self::LINE_BITS + Self::COLUMN_BITS;

    /// Lines and columns count from 1, and stay below 2^27 and 2^23. Files past the first 2^14 have no positions.
    pub fn new(file: FileId, line: u32, column: u32) -> Self {
        let file = file.index() as u64;
        if file >> (64 - Self::FILE_SHIFT) != 0 {
            return Self::NONE;
        }
        let (line, column) = (u64::from(line).clamp(1, Self::MAX_LINE), u64::from(column).min(Self::MAX_COLUMN));
        Self { place: (file << Self::FILE_SHIFT | line << Self::COLUMN_BITS | column).to_ne_bytes(), inlined: 0 }
    }

    #[inline]
    const fn bits(self) -> u64 {
        u64::from_ne_bytes(self.place)
    }

    /// Whether this names a place.
    #[inline]
    pub fn is_known(self) -> bool {
        self.bits() != 0
    }

    /// The file, if the position is known.
    #[inline]
    pub fn file(self) -> Option<FileId> {
        self.is_known().then_some(FileId::new((self.bits() >> Self::FILE_SHIFT) as usize))
    }

    /// The line, or 0 if unknown.
    #[inline]
    pub fn line(self) -> u32 {
        (self.bits() >> Self::COLUMN_BITS & Self::MAX_LINE) as u32
    }

    /// The column, or 0 if unknown.
    #[inline]
    pub fn column(self) -> u32 {
        (self.bits() & Self::MAX_COLUMN) as u32
    }

    /// The innermost call that it was inlined through. A position that names no place may have one too.
    #[inline]
    pub fn inlined(self) -> Option<InlinedId> {
        Some(InlinedId::new(self.inlined.checked_sub(1)? as usize))
    }

    /// The same place, in this inlined call or in none.
    #[inline]
    pub fn within(self, inlined: Option<InlinedId>) -> Self {
        Self { place: self.place, inlined: inlined.map_or(0, |id| id.index() as u32 + 1) }
    }
}

impl PartialEq for Position {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Position {}

impl PartialOrd for Position {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Position {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.bits().cmp(&other.bits())
    }
}

impl Hash for Position {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.bits());
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line(), self.column())
    }
}
