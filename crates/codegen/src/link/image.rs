//! A program laid out in sections: the common ground of object files and memory.

use shoal_ir_graph::hash::HashMap;

use super::{Program, sites, target_of};
use crate::Error;
use crate::code::{Code, Referent, Routine};

/// Leaves room for imports and page boundaries within the reach of a 32-bit distance.
const MAX_BYTES: u64 = (1 << 31) - (1 << 24);

const ROOM_FOR_ROUTINES: usize = 4 << 10;

/// A part of an image, whose bytes have the same rights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    /// Code.
    Text,
    /// Constants.
    ReadOnly,
    /// Read-only once the addresses in it are filled in.
    Relocated,
    /// Variables.
    Writable,
    /// Variables that start as zeros.
    Zeroed,
}

impl Section {
    /// Every section, in the order of [`Image::sections`].
    pub const ALL: [Section; 5] =
        [Section::Text, Section::ReadOnly, Section::Relocated, Section::Writable, Section::Zeroed];
}

/// What a section holds.
#[derive(Clone, Default)]
pub struct Contents {
    /// Its first bytes. Only in the sections of variables may they be fewer than `size`, and the rest are then zeros.
    pub bytes: Vec<u8>,
    /// How many bytes it takes.
    pub size: u64,
    /// What its address must be a multiple of, or 0.
    pub align: u64,
}

impl Contents {
    /// Makes `bytes` as long as the section.
    pub(super) fn store_zeros(&mut self) {
        self.bytes.resize(self.size as usize, 0);
    }
}

/// A place in an image.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location {
    /// The section.
    pub section: Section,
    /// The bytes from its start.
    pub offset: u64,
}

/// What a relocation aims at.
#[derive(Clone, Copy)]
pub enum Destination {
    /// A place in the image.
    Inside(Location),
    /// An index into the imports. A distance to an import is that to the word which holds its address.
    Import(usize),
}

/// The form in which a relocation is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Eight bytes of address.
    Address,
    /// Four bytes of distance from themselves.
    Distance,
    /// Part of an instruction, which only [`Platform::patch`](super::Platform::patch) can write.
    Instruction,
}

/// Bytes that depend on where the sections and imports end up.
pub struct Relocation {
    /// Where they are.
    pub at: Location,
    /// What they aim at.
    pub to: Destination,
    /// How far past it.
    pub addend: i64,
    /// Their form.
    pub field: Field,
}

/// A program, laid out.
pub struct Image<'a> {
    /// The contents of each of [`Section::ALL`].
    pub sections: [Contents; 5],
    /// What is left to fill in.
    pub relocations: Vec<Relocation>,
    /// What it needs from outside, with the names there.
    pub imports: Vec<(Referent, &'a str)>,
    /// The functions, in the order of ids, and then the routines: each with its offset in the text.
    pub code: Vec<(Referent, &'a Code, u64)>,
    places: HashMap<Referent, Destination>,
    filler: u8,
}

impl<'a> Image<'a> {
    /// Lays out `program`, with these routines.
    ///
    /// # Errors
    /// If it is too large, or refers to a routine that is not among them.
    pub fn new(program: &'a Program<'a>, routines: &'a [(Routine, Code)]) -> Result<Self, Error> {
        let symbols = program.symbols;
        let mut image = Self {
            sections: Default::default(),
            relocations: Vec::new(),
            imports: Vec::new(),
            code: Vec::new(),
            places: HashMap::default(),
            filler: program.platform.filler(),
        };
        let text = program.functions.iter().map(|(_, code)| code.bytes.len() + code.align as usize / 2).sum::<usize>();
        image.sections[Section::Text as usize].bytes.reserve(text.min(MAX_BYTES as usize) + ROOM_FOR_ROUTINES);
        let constants = program.data.iter().map(|&id| symbols.data(id)).filter(|data| !data.is_writable());
        // Tables and sites follow the data.
        let constants = constants.map(|data| data.bytes().len()).sum::<usize>() + text / 4;
        image.sections[Section::ReadOnly as usize].bytes.reserve(constants.min(MAX_BYTES as usize));
        let functions = program.functions.iter().map(|(id, code)| (Referent::Function(*id), &**code));
        for (target, code) in
            functions.chain(routines.iter().map(|(routine, code)| (Referent::Routine(*routine), code)))
        {
            let location = image.append(Section::Text, &code.bytes, code.bytes.len() as u64, code.align)?;
            image.places.insert(target, Destination::Inside(location));
            image.code.push((target, code, location.offset));
        }
        // What ends in a great many zeros goes last, where they need not be stored.
        let mut in_order = program.data.clone();
        in_order.sort_by_key(|&id| (symbols.data(id).size() - symbols.data(id).bytes().len() as u64) >> 20);
        for id in in_order {
            let data = symbols.data(id);
            let section = match (data.is_writable(), data.addresses().is_empty()) {
                (true, true) if data.bytes().iter().all(|&byte| byte == 0) => Section::Zeroed,
                (true, _) => Section::Writable,
                (false, true) => Section::ReadOnly,
                (false, false) => Section::Relocated,
            };
            let location = image.append(section, data.bytes(), data.size().max(1), data.align())?;
            if section == Section::Writable && !data.addresses().is_empty() {
                image.sections[section as usize].store_zeros();
            }
            image.places.insert(Referent::Data(id), Destination::Inside(location));
        }
        for index in 0..image.code.len() {
            image.connect(program, index)?;
        }
        for &id in &program.data {
            let Some(start) = image.location(Referent::Data(id)) else { continue };
            for &(offset, symbol) in symbols.data(id).addresses() {
                let Some(target) = target_of(symbol) else { continue };
                let (at, to) = (Location { offset: start.offset + offset, ..start }, image.resolve(program, target)?);
                image.relocations.push(Relocation { at, to, addend: 0, field: Field::Address });
            }
        }
        Ok(image)
    }

    /// Where `target` is, if the image holds it.
    pub fn location(&self, target: Referent) -> Option<Location> {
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
            contents.bytes.resize(offset as usize, if section == Section::Text { self.filler } else { 0 });
            contents.bytes.extend_from_slice(bytes);
        }
        if !matches!(section, Section::Zeroed | Section::Writable) {
            contents.store_zeros();
        }
        Ok(Location { section, offset })
    }

    /// Places the tables of one piece of code, and settles or records all that it refers to.
    fn connect(&mut self, program: &'a Program<'a>, index: usize) -> Result<(), Error> {
        let (_, code, start) = self.code[index];
        let in_text = |offset: u32| Location { section: Section::Text, offset: start + u64::from(offset) };
        let tables = self.append(Section::ReadOnly, &code.tables, code.tables.len() as u64, code.tables_align)?;
        for entry in &code.table_entries {
            let at = Location { offset: tables.offset + u64::from(entry.table + 4 * entry.index), ..tables };
            let to = Destination::Inside(in_text(entry.destination));
            self.relocations.push(Relocation { at, to, addend: 4 * i64::from(entry.index), field: Field::Distance });
        }
        for reference in &code.references {
            let (at, addend) = (in_text(reference.offset), i64::from(reference.addend));
            let to = match reference.target {
                Referent::Table => Destination::Inside(tables),
                target => self.resolve(program, target)?,
            };
            let mut distance = 0;
            match to {
                Destination::Inside(Location { section: Section::Text, offset }) => {
                    distance = offset as i64 + addend - at.offset as i64;
                }
                _ => self.relocations.push(Relocation { at, to, addend, field: Field::Instruction }),
            }
            program.platform.patch(&mut self.sections[Section::Text as usize].bytes[at.offset as usize..], distance);
        }
        Ok(())
    }

    /// Finds `target`, first adding it if it is an import, a constant, a word, the state or the table of sites.
    fn resolve(&mut self, program: &'a Program<'a>, target: Referent) -> Result<Destination, Error> {
        if let Some(&known) = self.places.get(&target) {
            return Ok(known);
        }
        let destination = match (target, target.import_name(program.symbols)) {
            (_, Some(name)) => {
                self.imports.push((target, name));
                Destination::Import(self.imports.len() - 1)
            }
            (Referent::Constant(bits), _) => {
                Destination::Inside(self.append(Section::ReadOnly, &bits.to_le_bytes(), 8, 8)?)
            }
            (Referent::DataWord(id), _) => {
                let (at, to) =
                    (self.append(Section::Relocated, &[], 8, 8)?, self.resolve(program, Referent::Data(id))?);
                self.relocations.push(Relocation { at, to, addend: 0, field: Field::Address });
                Destination::Inside(at)
            }
            (Referent::State, _) => Destination::Inside(self.append(Section::Zeroed, &[], 8, 8)?),
            (Referent::Text, _) => Destination::Inside(Location { section: Section::Text, offset: 0 }),
            (Referent::Sites, _) => {
                let table = sites::table(program.symbols, &self.code);
                Destination::Inside(self.append(Section::ReadOnly, &table, table.len() as u64, 4)?)
            }
            _ => return Err(Error::Undefined(format!("{target:?}"))),
        };
        self.places.insert(target, destination);
        Ok(destination)
    }
}
