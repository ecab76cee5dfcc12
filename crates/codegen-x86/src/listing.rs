//! Decodes machine code into the lines of a listing.

use std::collections::BTreeSet;

use iced_x86::{
    Decoder, DecoderOptions, Formatter, FormatterOutput, FormatterTextKind, Instruction, IntelFormatter, Mnemonic,
    OpKind,
};
use shoal_codegen::LineKind;
use shoal_codegen::code::{Code, Reference, Referent};
use shoal_ir_graph::Symbols;

pub(crate) fn disassemble(symbols: &Symbols, code: &Code, add: &mut dyn FnMut(LineKind, String, Option<u32>)) {
    let instructions: Vec<Instruction> = Decoder::new(64, code.bytes(), DecoderOptions::NONE).into_iter().collect();
    let reference_in = |instruction: &Instruction| {
        let next = code.references().partition_point(|reference| u64::from(reference.offset) < instruction.ip());
        code.references().get(next).filter(|reference| u64::from(reference.offset) < instruction.next_ip())
    };
    let is_jump = |instruction: &&Instruction| {
        instruction.op0_kind() == OpKind::NearBranch64 && reference_in(instruction).is_none()
    };
    let jumps = instructions.iter().filter(is_jump).map(Instruction::near_branch64);
    let targets: BTreeSet<u64> =
        jumps.chain(code.table_entries().iter().map(|entry| entry.destination.into())).collect();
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
        add(LineKind::Instruction, output.text, Some(instruction.ip() as u32));
    }
    for table in code.table_entries().chunk_by(|a, b| a.table == b.table) {
        let entries: Vec<String> = table.iter().filter_map(|entry| label(entry.destination.into())).collect();
        add(LineKind::Table, format!(".T{}: {}", table[0].table / 4, entries.join(", ")), None);
    }
}

fn name_of(symbols: &Symbols, reference: &Reference, instruction: &Instruction) -> String {
    let offset = i64::from(reference.addend) + (instruction.next_ip() - u64::from(reference.offset)) as i64;
    let name = match reference.target {
        Referent::ThreadLocal(id) => format!("{}@tlsgd", symbols.data(id).name()),
        target if let Some(name) = target.import_name(symbols) => format!("{name}@got"),
        Referent::Function(id) => symbols.function(id).name().to_owned(),
        Referent::Data(id) => symbols.data(id).name().to_owned(),
        Referent::DataWord(id) => format!("{}@got", symbols.data(id).name()),
        Referent::Routine(routine) => routine.name(),
        Referent::Table => return format!(".T{}", offset / 4),
        Referent::Constant(bits) => match format!("{:?}", instruction.mnemonic()) {
            mnemonic if mnemonic.ends_with("sd") && bits >> 32 != 0 => format!("={:?}", f64::from_bits(bits as u64)),
            mnemonic if mnemonic.ends_with("ss") => format!("={:?}", f32::from_bits(bits as u32)),
            _ => format!("={bits:#x}"),
        },
        Referent::Libc(_) | Referent::State | Referent::Sites | Referent::Text => String::new(),
    };
    if offset == 0 { name } else { format!("{name}{offset:+}") }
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
