//! DWARF's sections as bytes, and unwind tables. Every address in them is an offset into the text.

use gimli::write::{
    Address, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable, RelocateWriter, Relocation, Result,
};
use gimli::{Encoding, Format, LittleEndian, SectionId};

use super::Platform;
use super::image::Image;

/// The contents of a section.
#[derive(Clone)]
pub(super) struct Bytes {
    pub(super) data: EndianVec<LittleEndian>,
    pub(super) relocations: Vec<Relocation>,
}

impl Bytes {
    pub(super) fn new() -> Self {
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

pub(super) fn in_text(offset: u64) -> Address {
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
