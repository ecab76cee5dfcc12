//! DWARF for debuggers and profilers: lines, functions, inlined calls, variables and their types.

mod scopes;
mod types;

use gimli::write::{
    AttributeValue, DwarfUnit, Expression, FileId, LineProgram, LineString, Result, Sections, Unit, UnitEntryId, Writer,
};
use gimli::{DwAt, DwTag, Encoding, Format, LineEncoding, SectionId};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{FuncId, Linkage, Position, Symbols};

use super::dwarf::{Bytes, in_text};
use super::image::{Image, Section};
use crate::code::{Code, Referent};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

/// One unit for all of `image`.
pub(super) fn sections(symbols: &Symbols, image: &Image<'_>, directory: &str) -> Result<Vec<(SectionId, Bytes)>> {
    let root_file = symbols.files().first().map_or("", String::as_str);
    let (start_in, name) = (LineString::String(bytes_of(directory)), LineString::String(bytes_of(root_file)));
    let mut lines = LineProgram::new(ENCODING, LineEncoding::default(), start_in, None, name, None);
    let add_file = |path: &String| lines.add_file(LineString::String(bytes_of(path)), lines.default_directory(), None);
    let files = symbols.files().iter().map(add_file).collect();

    let mut dwarf = DwarfUnit::new(ENCODING);
    dwarf.unit.line_program = lines;
    let root = dwarf.unit.root();
    let mut info = Info { symbols, unit: &mut dwarf.unit, files, types: Vec::new(), origins: HashMap::default() };
    info.set(root, gimli::DW_AT_producer, text("shoal"));
    info.set(root, gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C99));
    info.set(root, gimli::DW_AT_name, text(root_file));
    info.set(root, gimli::DW_AT_comp_dir, text(directory));
    info.set_extent(root, 0..image.sections[Section::Text as usize].size);
    info.add_types();
    for &(target, code, start) in &image.code {
        if let Referent::Function(id) = target {
            let function = info.add_function(id, code, start);
            info.add_scopes(function, code, start);
            info.add_lines(code, start);
        }
    }

    let mut sections = Sections::new(Bytes::new());
    dwarf.write(&mut sections)?;
    let mut written = Vec::new();
    sections.for_each_mut(|id, bytes| {
        if bytes.len() > 0 {
            written.push((id, std::mem::replace(bytes, Bytes::new())));
        }
        Result::Ok(())
    })?;
    Ok(written)
}

/// DWARF strings end at a zero byte, and an empty one ends a list.
fn bytes_of(text: &str) -> Vec<u8> {
    if text.is_empty() { b".".to_vec() } else { text.replace('\0', "?").into_bytes() }
}

fn text(text: &str) -> AttributeValue {
    AttributeValue::String(bytes_of(text))
}

fn expression(build: impl FnOnce(&mut Expression)) -> AttributeValue {
    let mut expression = Expression::new();
    build(&mut expression);
    AttributeValue::Exprloc(expression)
}

struct Info<'a> {
    symbols: &'a Symbols,
    unit: &'a mut Unit,
    files: Vec<FileId>,
    /// The entry of each of the module's source types.
    types: Vec<UnitEntryId>,
    /// For each function that is inlined, the entry that its copies refer to.
    origins: HashMap<FuncId, UnitEntryId>,
}

impl Info<'_> {
    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(name, value);
    }

    fn add_named(&mut self, parent: UnitEntryId, tag: DwTag, name: &str) -> UnitEntryId {
        let entry = self.unit.add(parent, tag);
        self.set(entry, gimli::DW_AT_name, text(name));
        entry
    }

    fn set_extent(&mut self, entry: UnitEntryId, extent: std::ops::Range<u64>) {
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(in_text(extent.start)));
        self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata(extent.end - extent.start));
    }

    /// Sets the two attributes for a file and a line, if `position` is known.
    fn set_place(&mut self, entry: UnitEntryId, [file_name, line_name]: [DwAt; 2], position: Position) {
        if let Some(file) = position.file() {
            self.set(entry, file_name, AttributeValue::FileIndex(Some(self.files[file.index()])));
            self.set(entry, line_name, AttributeValue::Udata(position.line().into()));
        }
    }

    fn add_subprogram(&mut self, id: FuncId) -> UnitEntryId {
        let function = self.symbols.function(id);
        // Glue often has the name of the function that it leads to, and must not take that one's breakpoints.
        let glue_name = || format!("shoal.{}", function.name().trim_start_matches("shoal."));
        let name = function.source_name().map_or_else(glue_name, str::to_owned);
        self.add_named(self.unit.root(), gimli::DW_TAG_subprogram, &name)
    }

    fn add_function(&mut self, id: FuncId, code: &Code, start: u64) -> UnitEntryId {
        let (entry, function) = (self.add_subprogram(id), self.symbols.function(id));
        self.set(entry, gimli::DW_AT_external, AttributeValue::Flag(function.linkage() == Linkage::Export));
        self.set_place(entry, [gimli::DW_AT_decl_file, gimli::DW_AT_decl_line], code.position);
        self.set_extent(entry, start..start + code.bytes.len() as u64);
        if let Some(described) = &code.described {
            self.set(entry, gimli::DW_AT_prototyped, AttributeValue::Flag(true));
            self.set(entry, gimli::DW_AT_frame_base, expression(|base| base.op(gimli::DW_OP_call_frame_cfa)));
            self.set_type(entry, described.locals.result);
        }
        entry
    }

    fn add_lines(&mut self, code: &Code, start: u64) {
        let lines = &mut self.unit.line_program;
        // A breakpoint on the function must wait until its parameters are in their slots.
        let (mut last, mut is_in_prologue) = (None, true);
        for (range, position) in code.stretches() {
            let Some(file) = position.file() else { continue };
            let place = Some((file, position.line(), position.inlined()));
            let ends_prologue = is_in_prologue && (code.described.is_none() || position != code.position);
            if place == last && !ends_prologue {
                continue;
            }
            if last.is_none() {
                lines.begin_sequence(Some(in_text(start)));
            }
            let row = lines.row();
            row.address_offset = if last.is_none() { 0 } else { range.start.into() };
            (row.file, row.line, row.column) =
                (self.files[file.index()], position.line().into(), position.column().into());
            row.prologue_end = ends_prologue;
            lines.generate_row();
            (last, is_in_prologue) = (place, is_in_prologue && !ends_prologue);
        }
        if last.is_some() {
            lines.end_sequence(code.bytes.len() as u64);
        }
    }
}
