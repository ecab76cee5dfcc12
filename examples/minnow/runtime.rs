//! Values, the heap and its collector, and the functions that compiled code calls.
#![allow(unsafe_code)] // Compiled code and the collector share the heap, through raw addresses.

use std::fmt;

/// One word. An integer `n` is `2n + 1`, a constant ends in the bits `010`, and an object is its own address.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(crate) struct Value(pub(crate) i64);

pub(crate) const FALSE: Value = Value(0b00010);
pub(crate) const TRUE: Value = Value(0b01010);
pub(crate) const NIL: Value = Value(0b10010);
pub(crate) const UNDEFINED: Value = Value(0b11010);
/// These bits are zero in an object.
pub(crate) const TAG: i64 = 0b111;

/// An object's first word has its kind in the low half, and the number of its fields in the high half.
pub(crate) const fn header(kind: i64, fields: usize) -> i64 {
    (fields as i64) << 32 | kind
}

/// Its one field is the bits of an `f64`.
pub(crate) const FLOAT: i64 = 1;
pub(crate) const PAIR: i64 = 2;
/// Its first field is its new address. Only the collector sees this kind.
const MOVED: i64 = 3;
/// Plus the number of parameters. Its fields are the address of its code, and then what it captured.
pub(crate) const CLOSURE: i64 = 4;

/// The run-time errors. The code of each is its index in [`FAULTS`].
#[derive(Clone, Copy)]
pub(crate) enum Fault {
    NotANumber,
    NotAPair,
    NotCallable,
    Undefined,
}

pub(crate) const FAULTS: [&str; 4] =
    ["not a number", "not a pair", "not a function of that many arguments", "this name is not defined"];

impl Value {
    /// The integer, if it fits in 63 bits.
    pub(crate) fn integer(number: i64) -> Option<Self> {
        number.checked_mul(2).map(|twice| Self(twice + 1))
    }

    fn word(self, index: usize) -> *mut Value {
        std::ptr::with_exposed_provenance_mut::<Value>(self.0 as usize).wrapping_add(index)
    }

    /// Word 0 of an object is its header.
    fn get(self, index: usize) -> Value {
        // SAFETY: callers have seen that this is an object with such a word, and it has not moved since.
        unsafe { *self.word(index) }
    }

    fn kind(self) -> Option<i64> {
        (self.0 & TAG == 0).then(|| self.get(0).0 & 0xffff_ffff)
    }

    fn number(self) -> Option<f64> {
        match self.kind() {
            Some(FLOAT) => Some(f64::from_bits(self.get(1).0 as u64)),
            _ => (self.0 & 1 == 1).then_some((self.0 >> 1) as f64),
        }
    }

    /// Writes the value, with its lists to this depth.
    fn show(mut self, out: &mut fmt::Formatter<'_>, depth: u32) -> fmt::Result {
        match (self, self.kind()) {
            (FALSE, _) => write!(out, "#f"),
            (TRUE, _) => write!(out, "#t"),
            (NIL, _) => write!(out, "()"),
            (_, None) => write!(out, "{}", self.0 >> 1),
            (_, Some(FLOAT)) => write!(out, "{:?}", self.number().unwrap_or_default()),
            (_, Some(PAIR)) if depth == 0 => write!(out, "(...)"),
            (_, Some(PAIR)) => {
                let mut separator = "(";
                while self.kind() == Some(PAIR) {
                    out.write_str(std::mem::replace(&mut separator, " "))?;
                    self.get(1).show(out, depth - 1)?;
                    self = self.get(2);
                }
                if self != NIL {
                    write!(out, " . ")?;
                    self.show(out, 0)?;
                }
                write!(out, ")")
            }
            _ => write!(out, "<function>"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.show(out, 100)
    }
}

pub(crate) const MAX_GLOBALS: usize = 4096;

/// Compiled code allocates by moving `cursor` towards `limit`, and reads and writes `globals` in place.
#[repr(C)]
pub(crate) struct Heap {
    cursor: *mut Value,
    limit: *mut Value,
    pub(crate) globals: [Value; MAX_GLOBALS],
    space: Vec<Value>,
    /// The least number of words that a collection leaves free.
    room: usize,
    pub(crate) collections: usize,
}

impl Heap {
    pub(crate) fn new(room: usize) -> Self {
        let none = std::ptr::null_mut();
        Self { cursor: none, limit: none, globals: [UNDEFINED; MAX_GLOBALS], space: Vec::new(), room, collections: 0 }
    }

    /// Cheney's algorithm: copies all that can be reached to a new space, and leaves at least `wanted` words free.
    fn collect(&mut self, wanted: usize) {
        let old = std::mem::take(&mut self.space);
        let is_old = |value: Value| value.0 & TAG == 0 && old.as_ptr_range().contains(&value.word(0).cast_const());
        // With this capacity, the new space itself never moves.
        let mut new: Vec<Value> = Vec::with_capacity(2 * old.len() + self.room + wanted);
        let forward = |new: &mut Vec<Value>, value: Value| {
            if !is_old(value) {
                return value;
            }
            if value.kind() != Some(MOVED) {
                let copy = Value(new.as_mut_ptr().wrapping_add(new.len()).expose_provenance() as i64);
                new.extend((0..=fields(value.get(0))).map(|index| value.get(index)));
                // SAFETY: every object has a header and a field.
                unsafe { value.word(0).cast::<[Value; 2]>().write([Value(MOVED), copy]) };
            }
            value.get(1)
        };

        self.globals.iter_mut().for_each(|global| *global = forward(&mut new, *global));
        // SAFETY: compiled code is waiting for this call, and each slot holds one of its values.
        unsafe {
            shoal::codegen::for_each_reference(|slot| *slot.cast() = forward(&mut new, *slot.cast()));
        }
        let mut scanned = 0;
        while let Some(&first) = new.get(scanned) {
            if first.0 != header(FLOAT, 1) {
                for index in scanned + 1..=scanned + fields(first) {
                    let field = new[index];
                    new[index] = forward(&mut new, field);
                }
            }
            scanned += 1 + fields(first);
        }

        // Compiled code counts on free memory being zero.
        new.resize(2 * scanned + self.room + wanted, Value(0));
        let all = new.as_mut_ptr_range();
        (self.cursor, self.limit, self.space) = (all.start.wrapping_add(scanned), all.end, new);
        self.collections += 1;
    }
}

fn fields(header: Value) -> usize {
    (header.0 >> 32) as usize
}

/// Compiled code calls this only when an object does not fit.
pub(crate) extern "C" fn allocate(heap: &mut Heap, bytes: usize) -> *mut Value {
    if heap.limit.addr() - heap.cursor.addr() < bytes {
        heap.collect(bytes / 8);
    }
    let object = heap.cursor;
    heap.cursor = object.wrapping_byte_add(bytes);
    object
}

#[derive(Clone, Copy, PartialEq)]
#[repr(i64)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Less,
    Equal,
}

/// What compiled code does not do itself: anything with a float, and what overflows into one.
pub(crate) extern "C" fn calculate(heap: &mut Heap, operator: Operator, left: Value, right: Value) -> Value {
    let Some((left, right)) = left.number().zip(right.number()) else {
        // SAFETY: compiled code made this call, and this frame has nothing to drop.
        unsafe { shoal::codegen::raise_with(Fault::NotANumber as u32) }
    };
    let result = match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
        Operator::Less => return if left < right { TRUE } else { FALSE },
        Operator::Equal => return if left == right { TRUE } else { FALSE },
    };
    let object = allocate(heap, 16);
    // SAFETY: these are the two words that were just allocated.
    unsafe { object.cast::<[i64; 2]>().write([header(FLOAT, 1), result.to_bits() as i64]) };
    Value(object.expose_provenance() as i64)
}

pub(crate) extern "C" fn print(value: Value) {
    println!("{value}");
}
