//! ELF object files.

use object::write::{Object, Relocation, SectionId, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope,
};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{FuncId, Linkage};

use super::image::{Destination, Image, Location, Section};
use super::{Platform, Program, dwarf};
use crate::Error;
use crate::code::{Referent, Routine};

/// What to put in an object file. By default it is a library, without line tables.
#[derive(Clone, Debug, Default)]
pub struct ObjectOptions {
    executable: bool,
    debug: bool,
    directory: String,
}

impl ObjectOptions {
    /// Whether the exported function `main` starts a process. It then runs on a stack of 512 MiB, whose overflow is
    /// reported as a trap. A library leaves the stack and all signals to its host.
    pub fn executable(self, executable: bool) -> Self {
        Self { executable, ..self }
    }

    /// Whether to add DWARF line tables, for the functions that were compiled with [`crate::Options::positions`].
    pub fn debug(self, debug: bool) -> Self {
        Self { debug, ..self }
    }

    /// The directory that relative source paths start from, for debuggers.
    pub fn directory(self, directory: impl Into<String>) -> Self {
        Self { directory: directory.into(), ..self }
    }
}

impl Program<'_> {
    /// The program as an ELF object, which links into a position-independent executable or a shared library.
    ///
    /// A trap runs the trap hook, prints its cause and position on standard error, and exits with status 70.
    ///
    /// # Errors
    /// If the program is too large, a name holds a zero byte, or an executable has no `main`.
    pub fn object(&self, options: &ObjectOptions) -> Result<Vec<u8>, Error> {
        let is_export = |&id: &FuncId| self.symbols.function(id).linkage() == Linkage::Export;
        let main = || self.symbols.find_function("main").filter(is_export).ok_or(Error::Undefined("main".into()));
        let main = options.executable.then(main).transpose()?;
        let routines = self.platform.object_routines(self, main);
        let mut image = Image::new(self, &routines)?;
        let mut writer = Writer::new(self.platform, &mut image);
        writer.define_symbols(self, &image, main)?;
        writer.relocate(&image)?;
        let mut extras = vec![dwarf::unwind_table(self.platform, &image).map_err(output_error)?];
        if options.debug {
            extras.extend(dwarf::debug_sections(self.symbols, &image, &options.directory).map_err(output_error)?);
        }
        writer.add_dwarf(extras)?;
        writer.object.write().map_err(output_error)
    }
}

fn output_error(error: impl std::fmt::Display) -> Error {
    Error::Output(format!("cannot form the object file: {error}"))
}

struct Writer {
    platform: &'static dyn Platform,
    object: Object<'static>,
    sections: [Option<SectionId>; 5],
    globals: HashMap<String, SymbolId>,
}

impl Writer {
    /// Takes the image's bytes.
    fn new(platform: &'static dyn Platform, image: &mut Image<'_>) -> Self {
        let mut object = Object::new(BinaryFormat::Elf, platform.architecture(), Endianness::Little);
        let sections = Section::ALL.map(|section| {
            let contents = &mut image.sections[section as usize];
            (contents.size > 0 || section == Section::Text).then(|| {
                let id = object.section_id(match section {
                    Section::Text => StandardSection::Text,
                    Section::ReadOnly => StandardSection::ReadOnlyData,
                    Section::Relocated => StandardSection::ReadOnlyDataWithRel,
                    Section::Writable => StandardSection::Data,
                    Section::Zeroed => StandardSection::UninitializedData,
                });
                if section == Section::Zeroed {
                    object.append_section_bss(id, contents.size, contents.align.max(1));
                } else {
                    object.set_section_data(id, std::mem::take(&mut contents.bytes), contents.align.max(1));
                }
                id
            })
        });
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
        Self { platform, object, sections, globals: HashMap::default() }
    }

    fn section(&self, section: Section) -> SectionId {
        self.sections[section as usize].expect("a section that holds something")
    }

    fn define_symbols(&mut self, program: &Program<'_>, image: &Image<'_>, main: Option<FuncId>) -> Result<(), Error> {
        for &(target, code, offset) in &image.code {
            let (name, is_global) = match target {
                Referent::Function(id) if Some(id) == main => ("shoal.main".to_owned(), false),
                Referent::Function(id) => {
                    let function = program.symbols.function(id);
                    (function.name().to_owned(), function.linkage() == Linkage::Export)
                }
                Referent::Routine(routine) => (routine.name(), routine == Routine::Main),
                _ => continue,
            };
            let location = Location { section: Section::Text, offset };
            self.add_symbol(&name, Some((location, code.bytes.len() as u64)), is_global)?;
        }
        for &id in &program.data {
            let data = program.symbols.data(id);
            let extent = image.location(Referent::Data(id)).map(|location| (location, data.size()));
            self.add_symbol(data.name(), extent, data.linkage() == Linkage::Export)?;
        }
        Ok(())
    }

    /// Adds a symbol with this place and size, or an undefined one.
    fn add_symbol(&mut self, name: &str, extent: Option<(Location, u64)>, is_global: bool) -> Result<SymbolId, Error> {
        if name.contains('\0') {
            return Err(output_error(format_args!("the name {name:?} holds a zero byte")));
        }
        let id = self.object.add_symbol(Symbol {
            name: name.into(),
            value: extent.map_or(0, |(location, _)| location.offset),
            size: extent.map_or(0, |(_, size)| size),
            kind: match extent {
                Some((Location { section: Section::Text, .. }, _)) => SymbolKind::Text,
                Some(_) => SymbolKind::Data,
                None => SymbolKind::Unknown,
            },
            scope: if is_global { SymbolScope::Dynamic } else { SymbolScope::Compilation },
            weak: false,
            section: extent
                .map_or(SymbolSection::Undefined, |(at, _)| SymbolSection::Section(self.section(at.section))),
            flags: SymbolFlags::None,
        });
        if is_global {
            self.globals.insert(name.to_owned(), id);
        }
        Ok(id)
    }

    fn relocate(&mut self, image: &Image<'_>) -> Result<(), Error> {
        let mut imports = Vec::with_capacity(image.imports.len());
        for &name in &image.imports {
            let known = self.globals.get(name).copied();
            imports.push(known.map_or_else(|| self.add_symbol(name, None, true), Ok)?);
        }
        for relocation in &image.relocations {
            let (symbol, offset, is_import) = match relocation.to {
                Destination::Inside(to) => {
                    (self.object.section_symbol(self.section(to.section)), to.offset as i64, false)
                }
                Destination::Import(index) => (imports[index], 0, true),
            };
            let (section, at) = (self.section(relocation.at.section), relocation.at.offset);
            let bytes = &self.object.section(section).data()[at as usize..];
            let flags =
                RelocationFlags::Elf { r_type: self.platform.relocation_type(relocation.field, bytes, is_import) };
            let entry = Relocation { offset: at, symbol, addend: offset + relocation.addend, flags };
            self.object.add_relocation(section, entry).map_err(output_error)?;
        }
        Ok(())
    }

    fn add_dwarf(&mut self, mut sections: Vec<(gimli::SectionId, dwarf::Bytes)>) -> Result<(), Error> {
        let mut ids = Vec::new();
        for (name, bytes) in &mut sections {
            let is_loaded = *name == gimli::SectionId::EhFrame;
            let kind = if is_loaded { SectionKind::ReadOnlyData } else { SectionKind::Debug };
            let id = self.object.add_section(Vec::new(), name.name().into(), kind);
            self.object.set_section_data(id, bytes.data.take(), if is_loaded { 8 } else { 1 });
            ids.push((*name, id));
        }
        for ((_, bytes), &(_, id)) in sections.iter().zip(&ids) {
            for relocation in &bytes.relocations {
                let named =
                    ids.iter().find(|&&(name, _)| relocation.target == gimli::write::RelocationTarget::Section(name));
                let symbol = self.object.section_symbol(named.map_or(self.section(Section::Text), |&(_, id)| id));
                let kind = if relocation.eh_pe.is_some() { RelocationKind::Relative } else { RelocationKind::Absolute };
                let flags =
                    RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: 8 * relocation.size };
                let entry = Relocation { offset: relocation.offset as u64, symbol, addend: relocation.addend, flags };
                self.object.add_relocation(id, entry).map_err(output_error)?;
            }
        }
        Ok(())
    }
}
