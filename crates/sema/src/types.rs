//! Types, interned.

use foldhash::HashMap;

use crate::tree::StructId;

/// A type: a [`Shape`] and, for a reference, whether it may be null and whether it is read-only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(u32);

const NULLABLE: u32 = 1;
const READ_ONLY: u32 = 2;
const FLAG_BITS: u32 = 2;
/// The shapes `Unknown` and `Null` come first, then the numbers, then whatever the program uses.
const FIRST_NUMBER: u32 = 2;
const FIRST_REFERENCE: u32 = FIRST_NUMBER + Number::ALL.len() as u32;

impl Type {
    /// Not inferred yet, or spoilt by an error. It joins with, and converts to, anything.
    pub(crate) const UNKNOWN: Type = Type(0);
    pub(crate) const NULL: Type = Type(1 << FLAG_BITS);
    /// The type of every integer expression.
    pub const INT: Type = Type::of_number(Number::I64);
    /// The type of every float expression.
    pub const FLT: Type = Type::of_number(Number::F64);

    /// The type that stores such a number.
    pub const fn of_number(number: Number) -> Type {
        Type((FIRST_NUMBER + number as u32) << FLAG_BITS)
    }

    /// Which number type this is, if it is one.
    pub fn number(self) -> Option<Number> {
        Number::ALL.get(self.shape_index().wrapping_sub(FIRST_NUMBER as usize)).copied()
    }

    /// Whether it is written with `?`.
    pub fn is_nullable(self) -> bool {
        self.0 & NULLABLE != 0
    }

    /// Whether nothing may be stored through it.
    pub fn is_read_only(self) -> bool {
        self.0 & READ_ONLY != 0
    }

    /// Whether it is a struct, array or function type.
    pub fn is_reference(self) -> bool {
        self.0 >> FLAG_BITS >= FIRST_REFERENCE
    }

    /// The type of an expression that reads a value stored as this.
    pub fn widened(self) -> Type {
        self.number().map_or(self, |number| if number.is_float() { Type::FLT } else { Type::INT })
    }

    pub(crate) fn or_null(self) -> Type {
        if self.is_reference() { Type(self.0 | NULLABLE) } else { self }
    }

    pub(crate) fn non_null(self) -> Type {
        Type(self.0 & !NULLABLE)
    }

    pub(crate) fn may_be_null(self) -> bool {
        self.is_nullable() || self == Type::NULL
    }

    pub(crate) fn bare(self) -> Type {
        Type(self.0 & !(NULLABLE | READ_ONLY))
    }

    fn shape_index(self) -> usize {
        (self.0 >> FLAG_BITS) as usize
    }
}

/// How a number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "named as in Simple")]
#[non_exhaustive]
pub enum Number {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    F32,
    F64,
}

impl Number {
    const ALL: [Number; 10] =
        [Self::Bool, Self::I8, Self::U8, Self::I16, Self::U16, Self::I32, Self::U32, Self::I64, Self::F32, Self::F64];

    pub(crate) fn from_keyword(keyword: &str) -> Number {
        match keyword {
            "bool" | "u1" => Self::Bool,
            "i8" => Self::I8,
            "u8" | "byte" => Self::U8,
            "i16" => Self::I16,
            "u16" => Self::U16,
            "i32" => Self::I32,
            "u32" => Self::U32,
            "f32" => Self::F32,
            "flt" | "f64" => Self::F64,
            _ => Self::I64,
        }
    }

    /// Its usual name in Simple.
    pub fn keyword(self) -> &'static str {
        ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "int", "f32", "flt"][self as usize]
    }

    /// Whether it is `f32` or `flt`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// What is read back after storing an integer in this integer type.
    pub fn narrow(self, value: i64) -> i64 {
        match self {
            Self::Bool => value & 1,
            Self::I8 => (value as i8).into(),
            Self::U8 => (value as u8).into(),
            Self::I16 => (value as i16).into(),
            Self::U16 => (value as u16).into(),
            Self::I32 => (value as i32).into(),
            Self::U32 => (value as u32).into(),
            Self::I64 | Self::F32 | Self::F64 => value,
        }
    }

    /// The least and greatest values of this integer type.
    pub fn limits(self) -> (i64, i64) {
        match self {
            Self::I8 => (i8::MIN.into(), i8::MAX.into()),
            Self::I16 => (i16::MIN.into(), i16::MAX.into()),
            Self::I32 => (i32::MIN.into(), i32::MAX.into()),
            Self::I64 | Self::F32 | Self::F64 => (i64::MIN, i64::MAX),
            unsigned => (0, unsigned.narrow(-1)),
        }
    }
}

/// A type without its `?` and its read-only mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// Nothing in an accepted program is evaluated at this type.
    Unknown,
    /// The type of the literal `null`.
    Null,
    /// A number.
    Number(Number),
    /// A reference to a struct.
    Struct(StructId),
    /// A reference to an array of these elements.
    Array(Type),
    /// A function with these parameters and this result.
    Function(Parameters, Type),
}

/// Names a list of parameter types. Equal lists have equal names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parameters(u32);

/// The types of one program.
#[derive(Debug)]
pub struct Types {
    shapes: Vec<Shape>,
    depths: Vec<u32>,
    by_shape: HashMap<Shape, Type>,
    lists: Vec<Box<[Type]>>,
    by_list: HashMap<Box<[Type]>, Parameters>,
}

impl Types {
    pub(crate) fn new() -> Self {
        let shapes: Vec<Shape> =
            [Shape::Unknown, Shape::Null].into_iter().chain(Number::ALL.map(Shape::Number)).collect();
        let depths = vec![0; shapes.len()];
        let mut types =
            Self { shapes, depths, by_shape: HashMap::default(), lists: vec![], by_list: HashMap::default() };
        types.intern_parameters(&[]);
        types
    }

    /// What kind of type this is.
    pub fn shape(&self, ty: Type) -> Shape {
        self.shapes[ty.shape_index()]
    }

    /// The types in a list of parameters.
    pub fn parameters(&self, list: Parameters) -> &[Type] {
        &self.lists[list.0 as usize]
    }

    /// The writable, non-null reference of a shape.
    pub(crate) fn intern(&mut self, shape: Shape) -> Type {
        *self.by_shape.entry(shape).or_insert_with(|| {
            self.depths.push(match shape {
                Shape::Array(inner) | Shape::Function(_, inner) => self.depths[inner.shape_index()] + 1,
                _ => 0,
            });
            self.shapes.push(shape);
            Type((self.shapes.len() as u32 - 1) << FLAG_BITS)
        })
    }

    pub(crate) fn intern_parameters(&mut self, list: &[Type]) -> Parameters {
        if let Some(&known) = self.by_list.get(list) {
            return known;
        }
        let id = Parameters(self.lists.len() as u32);
        self.lists.push(list.into());
        self.by_list.insert(list.into(), id);
        id
    }

    /// How many element and result types nest in this one. Those are the parts that inference can build.
    pub(crate) fn depth(&self, ty: Type) -> usize {
        self.depths[ty.shape_index()] as usize
    }

    /// Whether the type is unknown, or is that of a function whose result is.
    pub(crate) fn holds_unknown(&self, ty: Type) -> bool {
        match self.shape(ty) {
            Shape::Function(_, result) => self.holds_unknown(result),
            shape => shape == Shape::Unknown,
        }
    }

    /// The read-only form of a struct or array type; any other type unchanged.
    pub(crate) fn read_only(&self, ty: Type) -> Type {
        if matches!(self.shape(ty), Shape::Struct(_) | Shape::Array(_)) { Type(ty.0 | READ_ONLY) } else { ty }
    }

    /// `ty`, made read-only if `other` is.
    pub(crate) fn read_only_like(&self, ty: Type, other: Type) -> Type {
        if other.is_read_only() { self.read_only(ty) } else { ty }
    }

    /// The join as operators take it, where `int` with `flt` gives `flt`.
    pub(crate) fn join_operands(&mut self, a: Type, b: Type) -> Option<Type> {
        if a != b && a.number().is_some() && b.number().is_some() { Some(Type::FLT) } else { self.join(a, b) }
    }

    /// The least type that holds the values of both, if there is one.
    pub(crate) fn join(&mut self, a: Type, b: Type) -> Option<Type> {
        if a == b {
            return Some(a);
        }
        let bare = match (self.shape(a), self.shape(b)) {
            (Shape::Unknown, _) => return Some(b),
            (_, Shape::Unknown) => return Some(a),
            (Shape::Null, _) => return b.is_reference().then(|| b.or_null()),
            (_, Shape::Null) => return a.is_reference().then(|| a.or_null()),
            (Shape::Number(_), _) => return (a.widened() == b.widened()).then(|| a.widened()),
            _ if a.bare() == b.bare() => a.bare(),
            (Shape::Function(ours, x), Shape::Function(theirs, y)) if ours == theirs => {
                let result = self.join(x, y)?;
                self.intern(Shape::Function(ours, result))
            }
            // Only a literal has non-null elements, and it is read-only, so no `null` can get into it.
            (Shape::Array(x), Shape::Array(y)) if x.is_reference() && (a.is_read_only() || b.is_read_only()) => {
                let element = self.join(x, y).filter(|_| x.bare() == y.bare() || self.is_inferring(x, y))?;
                self.intern(Shape::Array(element))
            }
            _ => return None,
        };
        Some(Type(bare.0 | (a.0 | b.0) & (NULLABLE | READ_ONLY)))
    }

    /// Whether both are function types, whose results inference may still be widening.
    fn is_inferring(&self, a: Type, b: Type) -> bool {
        matches!((self.shape(a), self.shape(b)), (Shape::Function(..), Shape::Function(..)))
    }
}
