//! The set of files in a compilation, and places in them.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::{Index, Range};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The size of the largest file that [`Sources`] takes: 256 MiB.
pub const MAX_FILE_BYTES: usize = 256 << 20;

/// Characters are counted ahead in blocks of this many bytes, so that a column costs little on a very long line.
const BLOCK: usize = 256;

/// Decodes UTF-8, or UTF-16 that starts with its byte-order mark.
///
/// The mark is dropped. Undecodable bytes become U+FFFD, and the flag says whether there were any.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    (text, damaged)
}

/// Names a file within its [`Sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);

impl FileId {
    /// The file's rank: files are numbered from 0 in the order they were added.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A range of bytes in a file's decoded text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    file: FileId,
    start: u32,
    end: u32,
}

impl Span {
    /// The bytes `start..end` of `file`.
    pub fn new(file: FileId, start: u32, end: u32) -> Self {
        Self { file, start, end }
    }

    /// The file that the span lies in.
    pub fn file(self) -> FileId {
        self.file
    }

    /// The offset of the first byte.
    pub fn start(self) -> u32 {
        self.start
    }

    /// The offset just past the last byte.
    pub fn end(self) -> u32 {
        self.end
    }

    /// The offsets, for slicing the file's text.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The smallest span that covers this one and `other`, which lies in the same file.
    pub fn to(self, other: Span) -> Span {
        Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// A position as editors show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineColumn {
    /// Counts from 1.
    pub line: u32,
    /// Counts characters, from 1.
    pub column: u32,
}

/// One file's path and decoded text.
#[derive(Debug)]
pub struct SourceFile {
    path: PathBuf,
    text: String,
    damaged: bool,
    index: OnceLock<LineIndex>,
}

#[derive(Debug)]
struct LineIndex {
    line_starts: Vec<u32>,
    /// How many characters start before each block. Empty if the text is ASCII.
    chars_before_block: Vec<u32>,
}

impl SourceFile {
    /// The path, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The decoded text, with its line endings as they were.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether some bytes could not be decoded, and stand in the text as U+FFFD.
    pub fn has_undecodable_bytes(&self) -> bool {
        self.damaged
    }

    /// The line and column of a byte offset. An offset past the end counts as the end.
    pub fn line_column(&self, offset: u32) -> LineColumn {
        let offset = offset.min(self.text.len() as u32);
        let starts = &self.index().line_starts;
        let line = starts.partition_point(|&start| start <= offset);
        LineColumn { line: line as u32, column: self.chars_before(offset) - self.chars_before(starts[line - 1]) + 1 }
    }

    /// The offset at which each line starts. A line ends with LF, CR, or both.
    pub fn line_starts(&self) -> &[u32] {
        &self.index().line_starts
    }

    /// The offsets of a line, without its ending.
    pub(crate) fn line_range(&self, line: u32) -> Range<usize> {
        let starts = &self.index().line_starts;
        let start = starts[line as usize - 1] as usize;
        let end = starts.get(line as usize).map_or(self.text.len(), |&next| next as usize);
        start..start + self.text[start..end].trim_end_matches(['\n', '\r']).len()
    }

    fn chars_before(&self, offset: u32) -> u32 {
        let block = offset as usize / BLOCK;
        match self.index().chars_before_block.get(block) {
            Some(before) => before + count_chars(&self.text.as_bytes()[block * BLOCK..offset as usize]),
            None => offset,
        }
    }

    fn index(&self) -> &LineIndex {
        self.index.get_or_init(|| {
            let mut line_starts = vec![0];
            line_starts.extend(self.text.match_indices('\n').map(|(at, _)| at as u32 + 1));
            let lone_returns = self.text.match_indices('\r').filter(|&(at, _)| !self.text[at..].starts_with("\r\n"));
            line_starts.extend(lone_returns.map(|(at, _)| at as u32 + 1));
            line_starts.sort();
            let mut chars_before_block = Vec::new();
            if !self.text.is_ascii() {
                chars_before_block.push(0);
                chars_before_block.extend(self.text.as_bytes().chunks(BLOCK).scan(0, |total, block| {
                    *total += count_chars(block);
                    Some(*total)
                }));
            }
            LineIndex { line_starts, chars_before_block }
        })
    }
}

fn count_chars(utf8: &[u8]) -> u32 {
    utf8.iter().filter(|&&byte| byte & 0xC0 != 0x80).count() as u32
}

/// The files of one compilation. Index it with a [`FileId`].
#[derive(Debug, Default)]
pub struct Sources {
    files: Vec<SourceFile>,
}

impl Sources {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads and [`decode`]s the file at `path`.
    ///
    /// # Errors
    /// If it cannot be read, or is larger than [`MAX_FILE_BYTES`]. The message does not repeat the path.
    pub fn load(&mut self, path: impl Into<PathBuf>) -> io::Result<FileId> {
        let path = path.into();
        let file = std::fs::File::open(&path)?;
        let size = file.metadata()?.len();
        if size > MAX_FILE_BYTES as u64 {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        // A pipe or a device does not tell its size.
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        self.add(path, &bytes)
    }

    /// [`decode`]s and adds bytes that are already in memory; `path` is only their name.
    ///
    /// # Errors
    /// If there are more than [`MAX_FILE_BYTES`].
    pub fn add(&mut self, path: impl Into<PathBuf>, bytes: impl AsRef<[u8]>) -> io::Result<FileId> {
        if bytes.as_ref().len() > MAX_FILE_BYTES {
            return Err(too_large());
        }
        let (text, damaged) = decode(bytes.as_ref());
        self.files.push(SourceFile { path: path.into(), text: text.into_owned(), damaged, index: OnceLock::new() });
        Ok(FileId(self.files.len() as u32 - 1))
    }

    /// Every file, in the order they were added.
    pub fn files(&self) -> impl ExactSizeIterator<Item = (FileId, &SourceFile)> {
        self.files.iter().enumerate().map(|(index, file)| (FileId(index as u32), file))
    }
}

impl Index<FileId> for Sources {
    type Output = SourceFile;

    fn index(&self, file: FileId) -> &SourceFile {
        &self.files[file.index()]
    }
}

fn too_large() -> io::Error {
    let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}
