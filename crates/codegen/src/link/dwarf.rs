//! Unwind tables and line tables. Every address in them is an offset into the text.

use gimli::write::{
    Address, AttributeValue, DwarfUnit, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable, LineProgram, LineString,
    RelocateWriter, Relocation, Result, Sections, Writer,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, SectionId};
use shoal_ir_graph::{Linkage, Symbols};

use super::Platform;
use super::image::{Image, Section};
use crate::code::Referent;

/// The contents of a section.
#[derive(Clone)]
pub(super) struct Bytes {
    pub(super) data: EndianVec<LittleEndian>,
    pub(super) relocations: Vec<Relocation>,
}

impl Bytes {
    fn new() -> Self {
        Self { data: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Bytes {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.data
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.data
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

fn in_text(offset: u64) -> Address {
    Address::Symbol { symbol: 0, addend: offset as i64 }
}

pub(super) fn unwind_table(
    platform: &dyn Platform,
    image: &Image<'_>,
    addresses: gimli::DwEhPe,
) -> Result<(SectionId, Bytes)> {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let mut common = platform.entry_frame(encoding);
    common.fde_address_encoding = addresses;
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for &(_, code, start) in &image.code {
        let mut entry = FrameDescriptionEntry::new(in_text(start), code.bytes.len() as u32);
        code.unwind.iter().for_each(|(offset, rule)| entry.add_instruction(*offset, rule.clone()));
        table.add_fde(common, entry);
    }
    let mut section = EhFrame(Bytes::new());
    table.write_eh_frame(&mut section)?;
    Ok((SectionId::EhFrame, section.0))
}

/// One unit, with a line table and an entry for each function.
pub(super) fn debug_sections(symbols: &Symbols, image: &Image<'_>, directory: &str) -> Result<Vec<(SectionId, Bytes)>> {
    let encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
    // DWARF strings end at a zero byte, and an empty one ends a list.
    let text = |text: &str| if text.is_empty() { b".".to_vec() } else { text.replace('\0', "?").into_bytes() };
    let root_file = text(symbols.files().first().map_or("", String::as_str));
    let (start_in, name) = (LineString::String(text(directory)), LineString::String(root_file.clone()));
    let mut lines = LineProgram::new(encoding, LineEncoding::default(), start_in, None, name, None);
    let add_file = |path: &String| lines.add_file(LineString::String(text(path)), lines.default_directory(), None);
    let files: Vec<_> = symbols.files().iter().map(add_file).collect();

    let mut dwarf = DwarfUnit::new(encoding);
    let root = dwarf.unit.root();
    for &(target, code, start) in &image.code {
        let Referent::Function(id) = target else { continue };
        let entry = dwarf.unit.add(root, gimli::DW_TAG_subprogram);
        let (entry, function) = (dwarf.unit.get_mut(entry), symbols.function(id));
        entry.set(gimli::DW_AT_name, AttributeValue::String(text(function.name())));
        entry.set(gimli::DW_AT_external, AttributeValue::Flag(function.linkage() == Linkage::Export));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(in_text(start)));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(code.bytes.len() as u64));

        let mut last = None;
        for (index, &(offset, origin)) in code.origins.iter().enumerate() {
            let has_code = code.origins.get(index + 1).map_or(code.bytes.len() as u32, |next| next.0) > offset;
            let Some(&file) = origin.position.file().and_then(|file| files.get(file.index())) else { continue };
            let place = Some((file, origin.position.line()));
            if has_code && place != last {
                if last.is_none() {
                    lines.begin_sequence(Some(in_text(start)));
                }
                let row = lines.row();
                row.address_offset = if last.is_none() { 0 } else { offset.into() };
                (row.file, row.line, row.column) =
                    (file, origin.position.line().into(), origin.position.column().into());
                lines.generate_row();
                last = place;
            }
        }
        if last.is_some() {
            lines.end_sequence(code.bytes.len() as u64);
        }
    }
    dwarf.unit.line_program = lines;
    let unit = dwarf.unit.get_mut(root);
    unit.set(gimli::DW_AT_producer, AttributeValue::String(b"shoal".to_vec()));
    unit.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C99));
    unit.set(gimli::DW_AT_name, AttributeValue::String(root_file));
    unit.set(gimli::DW_AT_comp_dir, AttributeValue::String(text(directory)));
    unit.set(gimli::DW_AT_low_pc, AttributeValue::Address(in_text(0)));
    unit.set(gimli::DW_AT_high_pc, AttributeValue::Udata(image.sections[Section::Text as usize].size));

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
