//! Readable assembly. It is decoded from the machine code, so it shows just what runs.

use std::collections::BTreeSet;
use std::fmt::Write;

use iced_x86::{
    Decoder, DecoderOptions, Formatter, FormatterOutput, FormatterTextKind, Instruction, IntelFormatter, Mnemonic,
    OpKind,
};
use shoal_ir_graph::{FuncId, NodeId, Position, Symbols};

use crate::Program;
use crate::code::{Code, Origin, Reference, Target};
use crate::link::import_name;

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
    /// An instruction, in Intel's syntax.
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
        self.functions.iter().for_each(|(id, code)| list(self.symbols, *id, code, &mut lines));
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

fn list(symbols: &Symbols, function: FuncId, code: &Code, lines: &mut Vec<Line>) {
    let instructions: Vec<Instruction> = Decoder::new(64, &code.bytes, DecoderOptions::NONE).into_iter().collect();
    let reference_in = |instruction: &Instruction| {
        let next = code.references.partition_point(|reference| u64::from(reference.offset) < instruction.ip());
        code.references.get(next).filter(|reference| u64::from(reference.offset) < instruction.next_ip())
    };
    let is_jump = |instruction: &&Instruction| {
        instruction.op0_kind() == OpKind::NearBranch64 && reference_in(instruction).is_none()
    };
    let jumps = instructions.iter().filter(is_jump).map(Instruction::near_branch64);
    let targets: BTreeSet<u64> = jumps.chain(code.table_entries.iter().map(|entry| entry.destination.into())).collect();
    let targets: Vec<u64> = targets.into_iter().collect();
    let label = |offset: u64| targets.binary_search(&offset).ok().map(|number| format!(".L{number}"));

    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_first_operand_char_index(8);
    options.set_space_after_operand_separator(true);
    options.set_show_branch_size(false);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_signed_immediate_operands(true);

    let mut add = |kind, text, origin| lines.push(Line { kind, text, function, origin });
    add(LineKind::Function, format!("{}:", printable(symbols.function(function).name())), None);
    for instruction in &instructions {
        if let Some(label) = label(instruction.ip()) {
            add(LineKind::Label, format!("{label}:"), None);
        }
        let name = match reference_in(instruction) {
            Some(reference) => Some(name_of(symbols, reference, instruction)),
            None => label(instruction.near_branch64()).filter(|_| is_jump(&instruction)),
        };
        let mut output = Naming { text: String::new(), name, in_brackets: false };
        match instruction.mnemonic() {
            Mnemonic::Nop => output.text.push_str("nop"),
            _ => formatter.format(instruction, &mut output),
        }
        let passed = code.origins.partition_point(|&(offset, _)| u64::from(offset) <= instruction.ip());
        add(LineKind::Instruction, output.text, passed.checked_sub(1).map(|index| code.origins[index].1));
    }
    for table in code.table_entries.chunk_by(|a, b| a.table == b.table) {
        let entries: Vec<String> = table.iter().filter_map(|entry| label(entry.destination.into())).collect();
        add(LineKind::Table, format!(".T{}: {}", table[0].table / 4, entries.join(", ")), None);
    }
}

fn name_of(symbols: &Symbols, reference: &Reference, instruction: &Instruction) -> String {
    let offset = i64::from(reference.addend) + (instruction.next_ip() - u64::from(reference.offset)) as i64;
    let name = match reference.target {
        target if let Some(name) = import_name(symbols, target) => format!("{name}@got"),
        Target::Function(id) => symbols.function(id).name().to_owned(),
        Target::Data(id) => symbols.data(id).name().to_owned(),
        Target::Routine(routine) => routine.name(),
        Target::Table => return format!(".T{}", offset / 4),
        Target::Constant(bits) => match format!("{:?}", instruction.mnemonic()) {
            mnemonic if mnemonic.ends_with("sd") && bits >> 32 != 0 => format!("={:?}", f64::from_bits(bits as u64)),
            mnemonic if mnemonic.ends_with("ss") => format!("={:?}", f32::from_bits(bits as u32)),
            _ => format!("={bits:#x}"),
        },
        Target::Libc(_) | Target::State => String::new(),
    };
    printable(&if offset == 0 { name } else { format!("{name}{offset:+}") })
}

/// Collects an instruction's text, with a name in place of the one address in it.
struct Naming {
    text: String,
    name: Option<String>,
    in_brackets: bool,
}

impl FormatterOutput for Naming {
    fn write(&mut self, text: &str, kind: FormatterTextKind) {
        self.in_brackets = (self.in_brackets || text == "[") && text != "]";
        let is_address = match kind {
            FormatterTextKind::LabelAddress | FormatterTextKind::FunctionAddress => true,
            kind => kind == FormatterTextKind::Number && self.in_brackets,
        };
        self.text.push_str(self.name.as_deref().filter(|_| is_address).unwrap_or(text));
    }
}
