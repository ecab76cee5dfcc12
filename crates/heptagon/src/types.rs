//! Types, interned, with their layout in memory, which is C's.

use std::collections::HashMap;
use std::ops::Index;

use shoal_source::Span;

use crate::error::{LIMIT, Result, refuse};
use crate::limits::{MAX_DEPTH, MAX_VALUE_BYTES};

/// A type with its aliases expanded. Equal types have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Type(u32);

impl Type {
    pub(crate) const INT: Self = Self(0);
    pub(crate) const FLOAT: Self = Self(1);
    /// The enumeration of `false` and `true`, in that order.
    pub(crate) const BOOL: Self = Self(2);
    pub(crate) const STRING: Self = Self(3);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The length of an array whose size depends on a static parameter, while a generic node is checked on its own.
pub(crate) const UNKNOWN_LENGTH: u32 = 0;

/// How wide a bool is in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bools {
    /// One byte, as in all that shoal itself keeps.
    Narrow,
    /// An `int`, as in heptc's C.
    Wide,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Int,
    Float,
    /// The address of C text.
    String,
    /// The address of a cell, which holds a value whose size only C knows.
    Abstract {
        name: Box<str>,
    },
    Enum {
        name: Box<str>,
        constructors: Vec<Box<str>>,
    },
    Record {
        name: Box<str>,
        fields: Vec<Field>,
    },
    Array {
        element: Type,
        length: u32,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: Box<str>,
    pub(crate) ty: Type,
    offset: u64,
    wide_offset: u64,
}

/// A size and an alignment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub(crate) size: u64,
    pub(crate) align: u64,
}

impl Extent {
    pub(crate) const EMPTY: Self = Self { size: 0, align: 1 };
    pub(crate) const BYTE: Self = Self { size: 1, align: 1 };
    pub(crate) const WORD: Self = Self { size: 4, align: 4 };
    const ADDRESS: Self = Self { size: 8, align: 8 };

    /// Appends `part`, as C appends a member to a struct, and returns its offset.
    pub(crate) fn append(&mut self, part: Self) -> u64 {
        let offset = self.size.next_multiple_of(part.align);
        *self = Self { size: offset + part.size, align: self.align.max(part.align) };
        offset
    }

    /// With the padding that lets copies follow one another.
    pub(crate) fn padded(self) -> Self {
        Self { size: self.size.next_multiple_of(self.align), ..self }
    }

    pub(crate) fn times(self, count: u64) -> Self {
        Self { size: self.size * count, ..self }
    }
}

#[derive(Clone, Debug)]
struct Entry {
    shape: Shape,
    /// The module that declares it, if one does.
    module: Option<usize>,
    extent: Extent,
    wide_extent: Extent,
    depth: usize,
    /// How many values of abstract types it holds.
    abstract_count: u64,
    holds_bools: bool,
    holds_addresses: bool,
}

impl Entry {
    fn scalar(shape: Shape, module: Option<usize>, extent: Extent) -> Self {
        let (holds_bools, holds_addresses) = (extent == Extent::BYTE, extent == Extent::ADDRESS);
        let wide_extent = if holds_bools { Extent::WORD } else { extent };
        let abstract_count = matches!(shape, Shape::Abstract { .. }).into();
        Self { shape, module, extent, wide_extent, depth: 0, abstract_count, holds_bools, holds_addresses }
    }
}

/// The types of a program. A type comes after its parts.
#[derive(Clone, Debug)]
pub(crate) struct Types {
    entries: Vec<Entry>,
    arrays: HashMap<(Type, u32), Type>,
    states: HashMap<Vec<Box<str>>, Type>,
}

impl Types {
    pub(crate) fn new() -> Self {
        let bool = Shape::Enum { name: "bool".into(), constructors: vec!["false".into(), "true".into()] };
        let built_in = [
            (Shape::Int, Extent::WORD),
            (Shape::Float, Extent::WORD),
            (bool, Extent::BYTE),
            (Shape::String, Extent::ADDRESS),
        ];
        let entries = built_in.map(|(shape, extent)| Entry::scalar(shape, None, extent)).into();
        Self { entries, arrays: HashMap::new(), states: HashMap::new() }
    }

    pub(crate) fn opaque(&mut self, module: usize, name: &str) -> Type {
        self.push(Entry::scalar(Shape::Abstract { name: name.into() }, Some(module), Extent::ADDRESS))
    }

    pub(crate) fn enumeration(&mut self, module: usize, name: &str, constructors: Vec<Box<str>>) -> Type {
        self.push(Entry::scalar(Shape::Enum { name: name.into(), constructors }, Some(module), Extent::WORD))
    }

    /// The enumeration of an automaton's states. Automata with the same states share it, so that they can merge.
    pub(crate) fn states(&mut self, names: Vec<Box<str>>) -> Type {
        if let Some(&known) = self.states.get(&names) {
            return known;
        }
        let shape = Shape::Enum { name: "states".into(), constructors: names.clone() };
        let ty = self.push(Entry::scalar(shape, None, Extent::WORD));
        self.states.insert(names, ty);
        ty
    }

    pub(crate) fn record(&mut self, module: usize, name: &str, fields: &[(&str, Type)], span: Span) -> Result<Type> {
        let (mut extent, mut wide_extent) = (Extent::EMPTY, Extent::EMPTY);
        let parts = || fields.iter().map(|&(_, ty)| self.entry(ty));
        let place = |&(name, ty): &(&str, Type)| Field {
            name: name.into(),
            ty,
            offset: extent.append(self.extent(ty)),
            wide_offset: wide_extent.append(self.extent_with(Bools::Wide, ty)),
        };
        let entry = Entry {
            shape: Shape::Record { name: name.into(), fields: fields.iter().map(place).collect() },
            module: Some(module),
            extent: extent.padded(),
            wide_extent: wide_extent.padded(),
            depth: parts().map(|part| part.depth + 1).max().unwrap_or(0),
            abstract_count: parts().map(|part| part.abstract_count).sum(),
            holds_bools: parts().any(|part| part.holds_bools),
            holds_addresses: parts().any(|part| part.holds_addresses),
        };
        self.add(entry, span)
    }

    pub(crate) fn array(&mut self, element: Type, length: u32, span: Span) -> Result<Type> {
        if let Some(&known) = self.arrays.get(&(element, length)) {
            return Ok(known);
        }
        let part = self.entry(element);
        let entry = Entry {
            shape: Shape::Array { element, length },
            module: None,
            extent: part.extent.times(length.into()),
            wide_extent: part.wide_extent.times(length.into()),
            depth: part.depth + 1,
            abstract_count: part.abstract_count * u64::from(length),
            ..*part
        };
        let ty = self.add(entry, span)?;
        self.arrays.insert((element, length), ty);
        Ok(ty)
    }

    fn add(&mut self, entry: Entry, span: Span) -> Result<Type> {
        if entry.extent.size > MAX_VALUE_BYTES {
            let (size, limit) = (entry.extent.size, MAX_VALUE_BYTES >> 20);
            return refuse(
                LIMIT,
                span,
                format!("this takes {size} bytes; the limit for an array or record is {limit} MiB"),
            );
        }
        if entry.depth > MAX_DEPTH {
            return refuse(LIMIT, span, format!("arrays and records nest deeper here than the limit of {MAX_DEPTH}"));
        }
        Ok(self.push(entry))
    }

    fn push(&mut self, entry: Entry) -> Type {
        self.entries.push(entry);
        Type(self.entries.len() as u32 - 1)
    }

    fn entry(&self, ty: Type) -> &Entry {
        &self.entries[ty.0 as usize]
    }

    pub(crate) fn count(&self) -> usize {
        self.entries.len()
    }

    /// The types that the program itself brought in.
    pub(crate) fn declared(&self) -> impl DoubleEndedIterator<Item = Type> + Clone + use<> {
        (Type::STRING.0 + 1..self.entries.len() as u32).map(Type)
    }

    /// For each type, whether it is one of `roots` or a part of one.
    pub(crate) fn with_parts(&self, roots: impl IntoIterator<Item = Type>) -> Vec<bool> {
        let mut marked = vec![false; self.count()];
        roots.into_iter().for_each(|root| marked[root.index()] = true);
        for ty in self.declared().rev() {
            let element = self.as_array(ty).map(|(element, _)| element);
            for part in self.fields(ty).iter().map(|field| field.ty).chain(element) {
                marked[part.index()] |= marked[ty.index()];
            }
        }
        marked
    }

    /// `None` for what is built in, an array, or an automaton's states.
    pub(crate) fn module(&self, ty: Type) -> Option<usize> {
        self.entry(ty).module
    }

    pub(crate) fn extent(&self, ty: Type) -> Extent {
        self.entry(ty).extent
    }

    pub(crate) fn extent_with(&self, bools: Bools, ty: Type) -> Extent {
        if bools == Bools::Wide { self.entry(ty).wide_extent } else { self.extent(ty) }
    }

    pub(crate) fn abstract_count(&self, ty: Type) -> u64 {
        self.entry(ty).abstract_count
    }

    pub(crate) fn holds_bools(&self, ty: Type) -> bool {
        self.entry(ty).holds_bools
    }

    /// Whether it holds a string or a value of an abstract type.
    pub(crate) fn holds_addresses(&self, ty: Type) -> bool {
        self.entry(ty).holds_addresses
    }

    /// Whether two types are equal, as far as their lengths are known.
    pub(crate) fn agree(&self, a: Type, b: Type) -> bool {
        a == b
            || self
                .as_array(a)
                .zip(self.as_array(b))
                .is_some_and(|((a, a_length), (b, b_length))| lengths_agree(a_length, b_length) && self.agree(a, b))
    }

    pub(crate) fn is_scalar(&self, ty: Type) -> bool {
        self.entry(ty).depth == 0
    }

    /// The element type and length, if this is an array.
    pub(crate) fn as_array(&self, ty: Type) -> Option<(Type, u32)> {
        match self[ty] {
            Shape::Array { element, length } => Some((element, length)),
            _ => None,
        }
    }

    /// Zero unless this is an array.
    pub(crate) fn length(&self, ty: Type) -> u32 {
        self.as_array(ty).map_or(0, |(_, length)| length)
    }

    /// How many elements or fields it has.
    pub(crate) fn part_count(&self, ty: Type) -> u32 {
        self.length(ty) + self.fields(ty).len() as u32
    }

    /// The type and offset of an element of an array, or a field of a record.
    pub(crate) fn part(&self, ty: Type, rank: u32) -> (Type, u64) {
        self.part_with(Bools::Narrow, ty, rank)
    }

    pub(crate) fn part_with(&self, bools: Bools, ty: Type, rank: u32) -> (Type, u64) {
        match self.as_array(ty) {
            Some((element, _)) => (element, self.extent_with(bools, element).size * u64::from(rank)),
            None => {
                let field = &self.fields(ty)[rank as usize];
                (field.ty, if bools == Bools::Wide { field.wide_offset } else { field.offset })
            }
        }
    }

    /// Empty unless this is an enumeration.
    pub(crate) fn constructors(&self, ty: Type) -> &[Box<str>] {
        match &self[ty] {
            Shape::Enum { constructors, .. } => constructors,
            _ => &[],
        }
    }

    /// Empty unless this is a record.
    pub(crate) fn fields(&self, ty: Type) -> &[Field] {
        match &self[ty] {
            Shape::Record { fields, .. } => fields,
            _ => &[],
        }
    }

    /// The names of its constructors or of its fields.
    pub(crate) fn member_names(&self, ty: Type) -> impl Iterator<Item = &str> {
        self.constructors(ty).iter().chain(self.fields(ty).iter().map(|field| &field.name)).map(|name| &**name)
    }

    /// Its name where it is declared. An array has none.
    pub(crate) fn name(&self, ty: Type) -> &str {
        match &self[ty] {
            Shape::Int => "int",
            Shape::Float => "float",
            Shape::String => "string",
            Shape::Abstract { name } | Shape::Enum { name, .. } | Shape::Record { name, .. } => name,
            Shape::Array { .. } => "",
        }
    }

    /// The type as Heptagon writes it.
    pub(crate) fn show(&self, ty: Type) -> String {
        self.show_with(ty, &|named| self.name(named).to_owned())
    }

    pub(crate) fn show_with(&self, ty: Type, name: &dyn Fn(Type) -> String) -> String {
        match self.as_array(ty) {
            Some((element, UNKNOWN_LENGTH)) => format!("{}^_", self.show_with(element, name)),
            Some((element, length)) => format!("{}^{length}", self.show_with(element, name)),
            None => name(ty),
        }
    }
}

pub(crate) fn lengths_agree(a: u32, b: u32) -> bool {
    a == b || a == UNKNOWN_LENGTH || b == UNKNOWN_LENGTH
}

impl Index<Type> for Types {
    type Output = Shape;

    fn index(&self, ty: Type) -> &Shape {
        &self.entry(ty).shape
    }
}
