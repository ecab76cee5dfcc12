//! Traces: a line of text for each instant, to and from the bytes that a compiled node works on.

use std::fmt::{self, Write};

use shoal_source::describe_char;

use crate::layout::Members;
use crate::normal::{Node, Var};
use crate::types::{Shape, Type, Types};

const ABSENT: &str = ".";

/// Reads and writes the traces of one node. [`lower_for_trace`](crate::Program::lower_for_trace) makes one.
///
/// A line holds the inputs, or the outputs, in order and apart by blanks. Arrays and records are flattened, and an
/// absent value is a single `.`.
#[derive(Clone, Debug)]
pub struct Trace<'a> {
    types: &'a Types,
    node: &'a Node,
    inputs: Members,
    outputs: Members,
    instance_size: u64,
}

/// What is wrong with a line of input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceError {
    column: usize,
    message: String,
}

impl TraceError {
    /// Where in the line, in characters from 1.
    pub fn column(&self) -> usize {
        self.column
    }
}

impl fmt::Display for TraceError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for TraceError {}

impl<'a> Trace<'a> {
    /// The name of the function `reset(instance)`, which takes an address.
    pub const RESET: &'static str = "reset";
    /// The name of the function `step(inputs, outputs, instance)`, which takes three addresses.
    pub const STEP: &'static str = "step";

    pub(crate) fn new(types: &'a Types, node: &'a Node, instance_size: u64) -> Self {
        let (inputs, outputs) = (Members::of(node, node.inputs(), types), Members::of(node, node.outputs(), types));
        Self { types, node, inputs, outputs, instance_size }
    }

    /// The size of the buffer for the inputs.
    pub fn input_size(&self) -> usize {
        self.inputs.extent.size as usize
    }

    /// The size of the buffer for the outputs.
    pub fn output_size(&self) -> usize {
        self.outputs.extent.size as usize
    }

    /// The size of an instance of the node.
    pub fn instance_size(&self) -> usize {
        self.instance_size as usize
    }

    /// Whether a step may print, through C's standard output. Flush that before writing the step's outputs.
    pub fn may_print(&self) -> bool {
        self.node.is_unsafe
    }

    /// Whether `line` is an instant. A blank one is so only for a node without inputs.
    pub fn is_instant(&self, line: &str) -> bool {
        self.node.input_count == 0 || !line.trim_ascii().is_empty()
    }

    /// Stores the values of `line` in `inputs`, a buffer of [`Self::input_size`].
    ///
    /// # Errors
    /// If a value is malformed, missing or surplus, or is present or absent against its clock.
    pub fn read_inputs(&self, line: &str, inputs: &mut [u8]) -> Result<(), TraceError> {
        let mut words = Words { line: line.trim_ascii_end(), start: 0, end: 0 };
        let mut places = Vec::with_capacity(self.node.input_count);
        for (input, &offset) in self.node.inputs().zip(&self.inputs.offsets) {
            let mut ahead = words;
            let is_given = ahead.next() != Some(ABSENT);
            places.push((ahead, is_given));
            if !is_given {
                words = ahead;
                continue;
            }
            self.each_scalar(self.node[input].ty, offset as usize, &mut |ty, offset| {
                let word = words.next();
                let Some(bits) = word.and_then(|word| self.parse(ty, word)) else {
                    let (wanted, name) = (self.describe(ty), self.node.name_of(input));
                    return Err(words.error(format!("expected {wanted} for `{name}`, found {}", describe_word(word))));
                };
                let size = self.types.extent(ty).size as usize;
                inputs[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                Ok(())
            })?;
        }
        if let surplus @ Some(_) = words.next() {
            let (name, found) = (&self.node.name, describe_word(surplus));
            return Err(words.error(format!("`{name}` has no more inputs, but the line goes on with {found}")));
        }
        // A sampler's mistake comes first: what it samples cannot be judged without it.
        let wrong = self.node.inputs().filter(|&input| places[input.index()].1 != self.is_present(input, inputs, &[]));
        let Some(input) = wrong.min_by_key(|&input| self.node.samplings(self.node[input].clock).count()) else {
            return Ok(());
        };
        let ((place, is_given), name) = (places[input.index()], self.node.name_of(input));
        Err(place.error(match is_given {
            true => format!("by its clock `{name}` is absent at this instant, so write `.`"),
            false => format!("by its clock `{name}` is present at this instant, so it needs a value"),
        }))
    }

    /// Appends the line for `outputs`, with its newline. `inputs` are those of the same step, which may be samplers.
    pub fn write_outputs(&self, inputs: &[u8], outputs: &[u8], text: &mut String) {
        let mut separator = "";
        for (output, &offset) in self.node.outputs().zip(&self.outputs.offsets) {
            if !self.is_present(output, inputs, outputs) {
                text.extend([std::mem::replace(&mut separator, " "), ABSENT]);
                continue;
            }
            let _ = self.each_scalar(self.node[output].ty, offset as usize, &mut |ty, offset| {
                let bits = self.load(ty, outputs, offset);
                text.push_str(std::mem::replace(&mut separator, " "));
                match &self.types[ty] {
                    Shape::Float => write!(text, "{:?}", f32::from_bits(bits)),
                    Shape::Enum { constructors, .. } => {
                        text.write_str(constructors.get(bits as usize).map_or("?", |name| name))
                    }
                    _ => write!(text, "{}", bits.cast_signed()),
                }
            });
        }
        text.push('\n');
    }

    fn is_present(&self, var: Var, inputs: &[u8], outputs: &[u8]) -> bool {
        self.node.samplings(self.node[var].clock).all(|sampling| {
            let (index, ty) = (sampling.sampler.index(), self.node[sampling.sampler].ty);
            let (buffer, offset) = match index.checked_sub(self.node.input_count) {
                Some(rank) => (outputs, self.outputs.offsets[rank]),
                None => (inputs, self.inputs.offsets[index]),
            };
            self.load(ty, buffer, offset as usize) == sampling.tag
        })
    }

    fn load(&self, ty: Type, buffer: &[u8], offset: usize) -> u32 {
        let bytes = &buffer[offset..][..self.types.extent(ty).size as usize];
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte))
    }

    fn each_scalar<E>(
        &self,
        ty: Type,
        offset: usize,
        visit: &mut impl FnMut(Type, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.types[ty] {
            Shape::Array { element, length } => {
                let stride = self.types.extent(element).size as usize;
                (0..length as usize).try_for_each(|rank| self.each_scalar(element, offset + rank * stride, visit))
            }
            Shape::Record { ref fields, .. } => {
                fields.iter().try_for_each(|field| self.each_scalar(field.ty, offset + field.offset as usize, visit))
            }
            _ => visit(ty, offset),
        }
    }

    fn parse(&self, ty: Type, word: &str) -> Option<u32> {
        match ty {
            Type::INT => word.parse().ok().map(i32::cast_unsigned),
            Type::FLOAT => word.parse().ok().map(f32::to_bits),
            _ => self.types.constructors(ty).iter().position(|name| **name == *word).map(|rank| rank as u32),
        }
    }

    fn describe(&self, ty: Type) -> String {
        match ty {
            Type::INT => "a 32-bit int".to_owned(),
            Type::FLOAT => "a float".to_owned(),
            Type::BOOL => "`true` or `false`".to_owned(),
            _ => format!("a constructor of `{}`", self.types.show(ty)),
        }
    }
}

fn describe_word(word: Option<&str>) -> String {
    const LONGEST: usize = 40;
    let Some(word) = word else { return "the end of the line".to_owned() };
    match word.chars().find(|character| !character.is_ascii_graphic()) {
        Some(odd) => describe_char(odd),
        None if word.len() > LONGEST => format!("`{}...`", &word[..LONGEST]),
        None => format!("`{word}`"),
    }
}

/// The words of a line, and the place of the last one taken.
#[derive(Clone, Copy)]
struct Words<'a> {
    line: &'a str,
    start: usize,
    end: usize,
}

impl<'a> Words<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let rest = self.line[self.end..].trim_ascii_start();
        let word = rest.split_ascii_whitespace().next();
        self.start = self.line.len() - rest.len();
        self.end = self.start + word.map_or(0, str::len);
        word
    }

    fn error(&self, message: String) -> TraceError {
        TraceError { column: self.line[..self.start].chars().count() + 1, message }
    }
}
