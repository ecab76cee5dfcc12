//! Readable assembly. It is decoded from the machine code, so it shows just what runs.

use std::fmt::Write;

use shoal_ir_graph::{FuncId, NodeId, Position};

use super::Program;
use crate::code::Origin;

/// One line of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    kind: LineKind,
    text: String,
    function: FuncId,
    origin: Option<Origin>,
}

/// What a [`Line`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LineKind {
    /// The name of the function that follows.
    Function,
    /// A place that is jumped to.
    Label,
    /// An instruction; for x86, in Intel's syntax.
    Instruction,
    /// A jump table.
    Table,
}

impl Line {
    /// What the line shows.
    pub fn kind(&self) -> LineKind {
        self.kind
    }

    /// The line, without indentation.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The function that it belongs to.
    pub fn function(&self) -> FuncId {
        self.function
    }

    /// The node that an instruction is there for, if it was compiled with [`crate::Options::positions`].
    pub fn node(&self) -> Option<NodeId> {
        self.origin.map(|origin| origin.node)
    }

    /// Where that node came from.
    pub fn position(&self) -> Position {
        self.origin.map_or(Position::NONE, |origin| origin.position)
    }
}

impl Program<'_> {
    /// The code of each function, line by line.
    pub fn listing(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for &(function, ref code) in &self.functions {
            let mut add = |kind, text: String, offset: Option<u32>| {
                let passed = offset.map_or(0, |offset| code.origins.partition_point(|&(start, _)| start <= offset));
                let origin = passed.checked_sub(1).map(|index| code.origins[index].1);
                lines.push(Line { kind, text: printable(&text), function, origin });
            };
            add(LineKind::Function, format!("{}:", self.symbols.function(function).name()), None);
            self.platform.disassemble(self.symbols, code, &mut add);
        }
        lines
    }

    /// The listing as text. Wherever the source line changes, a comment names it and quotes what `source_line` gives.
    pub fn assembly(&self, mut source_line: impl FnMut(Position) -> Option<String>) -> String {
        let mut text = String::new();
        let mut last = None;
        for line in self.listing() {
            let position = line.position();
            if line.kind == LineKind::Function {
                last = None;
                text.push_str(if text.is_empty() { "" } else { "\n" });
            } else if let Some(path) = position.file().and_then(|file| self.symbols.files().get(file.index()))
                && last.replace((path, position.line())) != Some((path, position.line()))
            {
                let quoted = source_line(position).map_or(String::new(), |source| format!(": {}", source.trim()));
                let _ = writeln!(text, "    ; {}", printable(&format!("{path}:{}{quoted}", position.line())));
            }
            let _ = writeln!(text, "{}{}", if line.kind == LineKind::Instruction { "    " } else { "" }, line.text);
        }
        text
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
