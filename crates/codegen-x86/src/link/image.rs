//! A program laid out in sections: the common ground of object files and memory.

use shoal_ir_graph::hash::HashMap;

use super::{Program, import_name, target_of};
use crate::Error;
use crate::code::{Code, Routine, Target};

/// Leaves room for imports and page boundaries within the reach of a 32-bit distance.
const MAX_BYTES: u64 = (1 << 31) - (1 << 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Section {
    Text,
    ReadOnly,
    /// Read-only once the addresses in it are filled in.
    Relocated,
    Writable,
    Zeroed,
}

impl Section {
    pub(crate) const ALL: [Section; 5] =
        [Section::Text, Section::ReadOnly, Section::Relocated, Section::Writable, Section::Zeroed];
}

#[derive(Clone, Default)]
pub(crate) struct Contents {
    /// Empty in the zeroed section.
    pub(crate) bytes: Vec<u8>,
    pub(crate) size: u64,
    pub(crate) align: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub(crate) section: Section,
    pub(crate) offset: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Destination {
    Inside(Location),
    /// An index into the imports.
    Import(usize),
}

/// Bytes that depend on where the sections and imports end up.
pub(crate) struct Relocation {
    pub(crate) at: Location,
    pub(crate) to: Destination,
    pub(crate) addend: i64,
    /// Eight bytes of address, rather than four of distance. The distance to an import is that to its word.
    pub(crate) is_absolute: bool,
}

pub(crate) struct Image<'a> {
    pub(crate) sections: [Contents; 5],
    pub(crate) relocations: Vec<Relocation>,
    pub(crate) imports: Vec<&'a str>,
    /// The functions and routines, each with its offset in the text.
    pub(crate) code: Vec<(Target, &'a Code, u64)>,
    places: HashMap<Target, Destination>,
}

impl<'a> Image<'a> {
    pub(crate) fn new(program: &'a Program<'a>, routines: &'a [(Routine, Code)]) -> Result<Self, Error> {
        let symbols = program.symbols;
        let mut image = Self {
            sections: Default::default(),
            relocations: Vec::new(),
            imports: Vec::new(),
            code: Vec::new(),
            places: HashMap::default(),
        };
        let functions = program.functions.iter().map(|(id, code)| (Target::Function(*id), code));
        for (target, code) in functions.chain(routines.iter().map(|(routine, code)| (Target::Routine(*routine), code)))
        {
            let location = image.append(Section::Text, &code.bytes, code.bytes.len() as u64, code.align)?;
            image.places.insert(target, Destination::Inside(location));
            image.code.push((target, code, location.offset));
        }
        for &id in &program.data {
            let data = symbols.data(id);
            let section = match (data.is_writable(), data.addresses().is_empty()) {
                (true, true) if data.bytes().iter().all(|&byte| byte == 0) => Section::Zeroed,
                (true, _) => Section::Writable,
                (false, true) => Section::ReadOnly,
                (false, false) => Section::Relocated,
            };
            let location = image.append(section, data.bytes(), data.size().max(1), data.align())?;
            image.places.insert(Target::Data(id), Destination::Inside(location));
        }
        for index in 0..image.code.len() {
            image.connect(program, index)?;
        }
        for &id in &program.data {
            let Some(start) = image.location(Target::Data(id)) else { continue };
            for &(offset, symbol) in symbols.data(id).addresses() {
                let Some(target) = target_of(symbol) else { continue };
                let (at, to) = (Location { offset: start.offset + offset, ..start }, image.resolve(program, target)?);
                image.relocations.push(Relocation { at, to, addend: 0, is_absolute: true });
            }
        }
        Ok(image)
    }

    pub(crate) fn location(&self, target: Target) -> Option<Location> {
        match self.places.get(&target)? {
            Destination::Inside(location) => Some(*location),
            Destination::Import(_) => None,
        }
    }

    fn append(&mut self, section: Section, bytes: &[u8], size: u64, align: u32) -> Result<Location, Error> {
        if self.sections.iter().map(|contents| contents.size).sum::<u64>().saturating_add(size) > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let contents = &mut self.sections[section as usize];
        let offset = contents.size.next_multiple_of(align.max(1).into());
        contents.size = offset + size;
        contents.align = contents.align.max(align.into());
        if section != Section::Zeroed {
            const INT3: u8 = 0xcc;
            contents.bytes.resize(offset as usize, if section == Section::Text { INT3 } else { 0 });
            contents.bytes.extend_from_slice(bytes);
            contents.bytes.resize(contents.size as usize, 0);
        }
        Ok(Location { section, offset })
    }

    /// Places the tables of one piece of code, and settles or records all that it refers to.
    fn connect(&mut self, program: &'a Program<'a>, index: usize) -> Result<(), Error> {
        let (_, code, start) = self.code[index];
        let in_text = |offset: u32| Location { section: Section::Text, offset: start + u64::from(offset) };
        let tables = self.append(Section::ReadOnly, &code.tables, code.tables.len() as u64, 4)?;
        for entry in &code.table_entries {
            let at = Location { offset: tables.offset + u64::from(entry.table + 4 * entry.index), ..tables };
            let to = Destination::Inside(in_text(entry.destination));
            self.relocations.push(Relocation { at, to, addend: 4 * i64::from(entry.index), is_absolute: false });
        }
        for reference in &code.references {
            let (at, addend) = (in_text(reference.offset), i64::from(reference.addend));
            let to = match reference.target {
                Target::Table => Destination::Inside(tables),
                target => self.resolve(program, target)?,
            };
            let mut distance = 0;
            match to {
                Destination::Inside(Location { section: Section::Text, offset }) => {
                    distance = (offset as i64 + addend - at.offset as i64) as i32;
                }
                _ => self.relocations.push(Relocation { at, to, addend, is_absolute: false }),
            }
            let text = &mut self.sections[Section::Text as usize].bytes;
            text[at.offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        Ok(())
    }

    /// Finds `target`, first adding it if it is an import, a constant or the state.
    fn resolve(&mut self, program: &'a Program<'a>, target: Target) -> Result<Destination, Error> {
        if let Some(&known) = self.places.get(&target) {
            return Ok(known);
        }
        let destination = match (target, import_name(program.symbols, target)) {
            (_, Some(name)) => {
                self.imports.push(name);
                Destination::Import(self.imports.len() - 1)
            }
            (Target::Constant(bits), _) => {
                Destination::Inside(self.append(Section::ReadOnly, &bits.to_le_bytes(), 8, 8)?)
            }
            (Target::State, _) => Destination::Inside(self.append(Section::Zeroed, &[], 8, 8)?),
            _ => return Err(Error::Undefined(format!("{target:?}"))),
        };
        self.places.insert(target, destination);
        Ok(destination)
    }
}
