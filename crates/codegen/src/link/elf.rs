//! ELF object files.

use object::write::{Object, Relocation, SectionId, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope, elf,
};
use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{FuncId, Linkage};

use super::image::{Destination, Field, Image, Location, Section};
use super::{Platform, Program, debug_info, dwarf};
use crate::Error;
use crate::code::{Code, Referent, Routine};

/// What to put in an object file. By default it is a library, without debug information.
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

    /// Whether to add DWARF: the lines, inlined calls and variables of the functions that were compiled with
    /// [`crate::Options::positions`].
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
    /// A trap runs the trap hook, prints its cause and a backtrace on standard error, and exits with status 70.
    ///
    /// # Errors
    /// If the program is too large, a name holds a zero byte, an export hides what cannot be done without, or an
    /// executable has no `main`.
    pub fn object(&self, options: &ObjectOptions) -> Result<Vec<u8>, Error> {
        let is_export = |&id: &FuncId| self.symbols.function(id).linkage() == Linkage::Export;
        let main = || self.symbols.find_function("main").filter(is_export).ok_or(Error::Undefined("main".into()));
        let main = options.executable.then(main).transpose()?;
        let mut routines = self.platform.object_routines(self, main);
        let hidden = self.hidden_imports(&routines);
        if let Some(&(_, name)) = hidden.iter().find(|(_, name)| ["dlopen", "dlsym"].contains(name)) {
            return Err(cannot_hide(name));
        }
        if !hidden.is_empty() {
            routines.push((Routine::Bind, self.platform.bind_routine(&hidden)));
        }
        let mut image = Image::new(self, &routines)?;
        let mut writer = Writer::new(self.platform, &mut image);
        writer.define_symbols(self, &image, main)?;
        writer.define_thread_locals(self, &image)?;
        writer.relocate(&image, &hidden)?;
        if let Some(bind) = image.location(Referent::Routine(Routine::Bind)) {
            writer.run_at_load(bind)?;
        }
        let mut extras = vec![
            dwarf::unwind_table(self.platform, &image, gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4)
                .map_err(output_error)?,
        ];
        if options.debug {
            extras.extend(debug_info::sections(self.symbols, &image, &options.directory).map_err(output_error)?);
        }
        writer.add_dwarf(extras)?;
        writer.object.write().map_err(output_error)
    }

    /// What the code needs from the C library under a name that the program exports. A linker would give it the export.
    fn hidden_imports(&self, routines: &[(Routine, Code)]) -> Vec<(Referent, &str)> {
        let functions = self.symbols.functions().map(|(_, function)| (function.name(), function.linkage()));
        let data = self.symbols.all_data().map(|(_, data)| (data.name(), data.linkage()));
        let mut exports: HashSet<&str> =
            functions.chain(data).filter(|&(_, linkage)| linkage == Linkage::Export).map(|(name, _)| name).collect();
        let codes = self.functions.iter().map(|(_, code)| &**code).chain(routines.iter().map(|(_, code)| code));
        let targets = codes.flat_map(|code| &code.references).map(|reference| reference.target);
        let targets = targets.filter(|target| !matches!(target, Referent::ThreadLocal(_)));
        let imports = targets.filter_map(|target| Some((target, target.import_name(self.symbols)?)));
        imports.filter(|(_, name)| exports.remove(name)).collect()
    }
}

pub(super) fn output_error(error: impl std::fmt::Display) -> Error {
    Error::Output(format!("cannot form the object file: {error}"))
}

fn cannot_hide(name: &str) -> Error {
    output_error(format_args!(
        "it needs the C library's `{name}`, which the export of that name hides; rename the export"
    ))
}

struct Writer {
    platform: &'static dyn Platform,
    object: Object<'static>,
    sections: [Option<SectionId>; 5],
    /// The global names that the object defines.
    globals: HashSet<String>,
    /// Addresses of exported data go by its symbol, so that they follow it if the executable takes a copy.
    exported_data: HashMap<Location, SymbolId>,
    thread_locals: HashMap<Referent, SymbolId>,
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
                    contents.store_zeros();
                    object.set_section_data(id, std::mem::take(&mut contents.bytes), contents.align.max(1));
                }
                id
            })
        });
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
        Self {
            platform,
            object,
            sections,
            globals: HashSet::default(),
            exported_data: HashMap::default(),
            thread_locals: HashMap::default(),
        }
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
            let is_export = data.linkage() == Linkage::Export;
            let symbol = self.add_symbol(data.name(), extent, is_export)?;
            self.exported_data.extend(extent.filter(|_| is_export).map(|(location, _)| (location, symbol)));
        }
        Ok(())
    }

    /// The image has no room for these: the C library makes each thread's copy, from sections of their own.
    fn define_thread_locals(&mut self, program: &Program<'_>, image: &Image<'_>) -> Result<(), Error> {
        let used: HashSet<Referent> = image.imports.iter().map(|&(import, _)| import).collect();
        for (id, data) in program.symbols.all_data().filter(|(_, data)| data.is_thread_local()) {
            let (linkage, import) = (data.linkage(), Referent::ThreadLocal(id));
            if linkage != Linkage::Export && !used.contains(&import) {
                continue;
            }
            let symbol = self.add_symbol(data.name(), None, linkage != Linkage::Local)?;
            self.object.symbol_mut(symbol).kind = SymbolKind::Tls;
            self.thread_locals.insert(import, symbol);
            let (size, align) = (data.size().max(1), data.align().into());
            if linkage == Linkage::Import {
                continue;
            } else if data.bytes().iter().all(|&byte| byte == 0) {
                let section = self.object.section_id(StandardSection::UninitializedTls);
                self.object.add_symbol_bss(symbol, section, size, align);
            } else {
                let (section, mut bytes) = (self.object.section_id(StandardSection::Tls), data.bytes().to_vec());
                bytes.resize(size as usize, 0);
                self.object.add_symbol_data(symbol, section, &bytes, align);
            }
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
        if is_global && extent.is_some() {
            self.globals.insert(name.to_owned());
        }
        Ok(id)
    }

    /// Each of the `hidden` imports gets a word in this object, in place of the one that the linker would make.
    fn relocate(&mut self, image: &Image<'_>, hidden: &[(Referent, &str)]) -> Result<(), Error> {
        let mut words = HashMap::default();
        for &(_, name) in hidden {
            let section = self.object.section_id(StandardSection::UninitializedData);
            let offset = self.object.append_section_bss(section, 8, 8);
            words.insert(name, (self.object.section_symbol(section), offset as i64));
        }
        let mut imports = HashMap::default();
        for &(_, name) in image.imports.iter().filter(|(import, _)| !matches!(import, Referent::ThreadLocal(_))) {
            if !self.globals.contains(name) && !imports.contains_key(name) {
                imports.insert(name, self.add_symbol(name, None, true)?);
            }
        }
        for relocation in &image.relocations {
            let mut special = None;
            let (symbol, offset, is_import) = match relocation.to {
                Destination::Inside(to)
                    if let (Field::Address, Some(&symbol)) = (relocation.field, self.exported_data.get(&to)) =>
                {
                    (symbol, 0, false)
                }
                Destination::Inside(to) => {
                    (self.object.section_symbol(self.section(to.section)), to.offset as i64, false)
                }
                Destination::Import(index) => {
                    let (import, name) = image.imports[index];
                    special = self.platform.thread_local_relocation(import);
                    match (self.thread_locals.get(&import).or(imports.get(name)), words.get(name)) {
                        (Some(&symbol), _) => (symbol, 0, true),
                        (_, Some(&(section, offset))) if relocation.field != Field::Address => (section, offset, false),
                        _ => return Err(cannot_hide(name)),
                    }
                }
            };
            let (section, at) = (self.section(relocation.at.section), relocation.at.offset);
            let bytes = &self.object.section(section).data()[at as usize..];
            let r_type = special.unwrap_or_else(|| self.platform.relocation_type(relocation.field, bytes, is_import));
            let flags = RelocationFlags::Elf { r_type };
            let entry = Relocation { offset: at, symbol, addend: offset + relocation.addend, flags };
            self.object.add_relocation(section, entry).map_err(output_error)?;
        }
        Ok(())
    }

    /// Has the function at `code` run before the constructors of the host, which may call the program.
    fn run_at_load(&mut self, code: Location) -> Result<(), Error> {
        let section = self.object.add_section(Vec::new(), b".init_array.00000".to_vec(), SectionKind::Data);
        self.object.section_mut(section).flags =
            object::SectionFlags::Elf { sh_type: elf::SHT_INIT_ARRAY, sh_flags: elf::SHF_ALLOC | elf::SHF_WRITE };
        self.object.set_section_data(section, vec![0; 8], 8);
        let symbol = self.object.section_symbol(self.section(code.section));
        let flags = RelocationFlags::Elf { r_type: self.platform.relocation_type(Field::Address, &[], false) };
        let entry = Relocation { offset: 0, symbol, addend: code.offset as i64, flags };
        self.object.add_relocation(section, entry).map_err(output_error)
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
