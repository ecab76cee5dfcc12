//! What a debugger needs to know of code that was loaded without a file.

use gimli::write::RelocationTarget;
use object::write::{Object, Symbol, SymbolSection};
use object::{BinaryFormat, Endianness, SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf};

use super::elf::output_error;
use super::image::{Image, Section};
use super::{Program, debug_info, dwarf};
use crate::Error;
use crate::code::Referent;

impl Program<'_> {
    /// An ELF file without code, for an `image` whose text is at the address `text`. It has the functions' names and
    /// unwind tables, and their lines and variables if they were compiled with [`crate::Options::positions`].
    ///
    /// # Errors
    /// If the file cannot be formed.
    pub fn debug_file(&self, image: &Image<'_>, text: u64) -> Result<Vec<u8>, Error> {
        let mut object = Object::new(BinaryFormat::Elf, self.platform.architecture(), Endianness::Little);
        let section = object.add_section(Vec::new(), b".text".to_vec(), SectionKind::UninitializedData);
        object.append_section_bss(section, image.sections[Section::Text as usize].size, 1);
        object.section_mut(section).flags =
            SectionFlags::Elf { sh_type: elf::SHT_NOBITS, sh_flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR };
        for &(target, code, offset) in &image.code {
            let name = match target {
                Referent::Function(id) => self.symbols.function(id).name().replace('\0', "?"),
                Referent::Routine(routine) => routine.name(),
                _ => continue,
            };
            object.add_symbol(Symbol {
                name: name.into(),
                value: offset,
                size: code.bytes.len() as u64,
                kind: SymbolKind::Text,
                scope: SymbolScope::Linkage,
                weak: false,
                section: SymbolSection::Section(section),
                flags: SymbolFlags::None,
            });
        }

        let mut tables = vec![dwarf::unwind_table(self.platform, image, gimli::DW_EH_PE_absptr).map_err(output_error)?];
        if image.code.iter().any(|(_, code, _)| !code.origins.is_empty()) {
            tables.extend(debug_info::sections(self.symbols, image, "").map_err(output_error)?);
        }
        for (name, mut table) in tables {
            let mut bytes = table.data.take();
            for relocation in table.relocations {
                let base = if let RelocationTarget::Symbol(_) = relocation.target { text } else { 0 };
                let (value, size) = (base.wrapping_add_signed(relocation.addend), usize::from(relocation.size));
                bytes[relocation.offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
            let section = object.add_section(Vec::new(), name.name().into(), SectionKind::Debug);
            object.set_section_data(section, bytes, 1);
        }
        let mut file = object.write().map_err(output_error)?;
        set_address_of_first_section(&mut file, text);
        Ok(file)
    }
}

/// The writer of objects leaves every section at address 0.
fn set_address_of_first_section(file: &mut [u8], address: u64) {
    type Header = elf::FileHeader64<Endianness>;
    type SectionHeader = elf::SectionHeader64<Endianness>;
    let headers = u64::from_le_bytes(std::array::from_fn(|byte| file[std::mem::offset_of!(Header, e_shoff) + byte]));
    let field = headers as usize + size_of::<SectionHeader>() + std::mem::offset_of!(SectionHeader, sh_addr);
    file[field..][..8].copy_from_slice(&address.to_le_bytes());
}
