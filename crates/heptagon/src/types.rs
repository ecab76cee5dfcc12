//! Types, interned, with their layout in memory, which is C's.

use std::collections::HashMap;
use std::ops::Index;

use shoal_source::Span;

use crate::error::{LIMIT, Result, refuse};
use crate::limits::{MAX_DEPTH, MAX_VALUE_BYTES};

/// A type with its aliases expanded. Equal types have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type(u32);

impl Type {
    pub(crate) const INT: Self = Self(0);
    pub(crate) const FLOAT: Self = Self(1);
    /// The enumeration of `false` and `true`, in that order.
    pub(crate) const BOOL: Self = Self(2);
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Int,
    Float,
    Enum { name: Box<str>, constructors: Vec<Box<str>> },
    Record { name: Box<str>, fields: Vec<Field> },
    Array { element: Type, length: u32 },
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: Box<str>,
    pub(crate) ty: Type,
    pub(crate) offset: u64,
}

/// A size and an alignment, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) size: u64,
    pub(crate) align: u64,
}

impl Extent {
    pub(crate) const EMPTY: Self = Self { size: 0, align: 1 };
    pub(crate) const BYTE: Self = Self { size: 1, align: 1 };
    const WORD: Self = Self { size: 4, align: 4 };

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
    extent: Extent,
    depth: usize,
}

/// The types of a program. A type comes after its parts.
#[derive(Clone, Debug)]
pub(crate) struct Types {
    entries: Vec<Entry>,
    arrays: HashMap<(Type, u32), Type>,
}

impl Types {
    pub(crate) fn new() -> Self {
        let bool = Shape::Enum { name: "bool".into(), constructors: vec!["false".into(), "true".into()] };
        let built_in = [(Shape::Int, Extent::WORD), (Shape::Float, Extent::WORD), (bool, Extent::BYTE)];
        let entries = built_in.map(|(shape, extent)| Entry { shape, extent, depth: 0 }).into();
        Self { entries, arrays: HashMap::new() }
    }

    pub(crate) fn enumeration(&mut self, name: &str, constructors: Vec<Box<str>>, span: Span) -> Result<Type> {
        self.add(Entry { shape: Shape::Enum { name: name.into(), constructors }, extent: Extent::WORD, depth: 0 }, span)
    }

    pub(crate) fn record(&mut self, name: &str, fields: &[(&str, Type)], span: Span) -> Result<Type> {
        let mut extent = Extent::EMPTY;
        let depth = fields.iter().map(|&(_, ty)| self.entry(ty).depth + 1).max().unwrap_or(0);
        let place =
            |&(name, ty): &(&str, Type)| Field { name: name.into(), ty, offset: extent.append(self.extent(ty)) };
        let shape = Shape::Record { name: name.into(), fields: fields.iter().map(place).collect() };
        self.add(Entry { shape, extent: extent.padded(), depth }, span)
    }

    pub(crate) fn array(&mut self, element: Type, length: u32, span: Span) -> Result<Type> {
        if let Some(&known) = self.arrays.get(&(element, length)) {
            return Ok(known);
        }
        let extent = self.extent(element).times(length.into());
        let depth = self.entry(element).depth + 1;
        let ty = self.add(Entry { shape: Shape::Array { element, length }, extent, depth }, span)?;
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
        self.entries.push(entry);
        Ok(Type(self.entries.len() as u32 - 1))
    }

    fn entry(&self, ty: Type) -> &Entry {
        &self.entries[ty.0 as usize]
    }

    /// The shapes of the types that the program itself brought in.
    pub(crate) fn declared(&self) -> impl Iterator<Item = &Shape> {
        self.entries[Type::BOOL.0 as usize + 1..].iter().map(|entry| &entry.shape)
    }

    pub(crate) fn extent(&self, ty: Type) -> Extent {
        self.entry(ty).extent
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

    /// The type and offset of an element of an array, or a field of a record.
    pub(crate) fn part(&self, ty: Type, rank: u32) -> (Type, u64) {
        match self.as_array(ty) {
            Some((element, _)) => (element, self.extent(element).size * u64::from(rank)),
            None => {
                let field = &self.fields(ty)[rank as usize];
                (field.ty, field.offset)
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

    /// The type as Heptagon writes it.
    pub(crate) fn show(&self, ty: Type) -> String {
        match &self[ty] {
            Shape::Int => "int".to_owned(),
            Shape::Float => "float".to_owned(),
            Shape::Enum { name, .. } | Shape::Record { name, .. } => name.to_string(),
            &Shape::Array { element, length } => format!("{}^{length}", self.show(element)),
        }
    }
}

impl Index<Type> for Types {
    type Output = Shape;

    fn index(&self, ty: Type) -> &Shape {
        &self.entry(ty).shape
    }
}
