//! Traces: a line of text for each instant, to and from the bytes that a compiled node works on.

mod fields;
mod header;
mod read;
mod waveform;

use std::fmt::{self, Write};

use crate::Program;
use crate::layout::Members;
use crate::normal::{Node, Var};
use crate::types::{Shape, Type, Types};

pub use read::TraceReader;
pub use waveform::Waveform;

const ABSENT: &str = ".";

/// Reads and writes the traces of one node. [`lower_for_trace`](crate::Program::lower_for_trace) makes one.
///
/// A line holds the inputs, or the outputs, in order and apart by blanks. Arrays and records are flattened, and an
/// absent value is a single `.`. A [`TraceReader`] also takes the other forms that people save a table in.
#[derive(Clone, Debug)]
pub struct Trace<'a> {
    program: &'a Program,
    rank: usize,
    types: &'a Types,
    node: &'a Node,
    inputs: Members,
    outputs: Members,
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

    pub(crate) fn new(program: &'a Program, rank: usize) -> Self {
        let (types, node) = (&program.types, &program.nodes[rank]);
        let (inputs, outputs) = (Members::of(node, node.inputs(), types), Members::of(node, node.outputs(), types));
        Self { program, rank, types, node, inputs, outputs }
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
        self.program.layouts[self.rank].instance_size() as usize
    }

    /// Whether a step may print, through C's standard output, or end the process. Then flush C's output, and write
    /// out each step's outputs, before the next.
    pub fn may_print(&self) -> bool {
        self.node.has_effects
    }

    /// Whether `line` is an instant. A comment is not, and a blank line is so only for a node without inputs.
    pub fn is_instant(&self, line: &str) -> bool {
        read::is_instant(self.node, line)
    }

    /// Stores the values of `line` in `inputs`, a buffer of [`Self::input_size`].
    ///
    /// # Errors
    /// If a value is malformed, missing or surplus, or is present or absent against its clock.
    pub fn read_inputs(&self, line: &str, inputs: &mut [u8]) -> Result<(), TraceError> {
        self.reader().read_values(line, inputs)
    }

    /// A reader for a whole trace, which may start with a header.
    pub fn reader(&self) -> TraceReader<'_> {
        TraceReader::new(self)
    }

    /// A writer of the run as a waveform. It shows the states of automata only if the program is not minimized.
    ///
    /// `None` if it would have more than [`MAX_SIGNALS`](crate::limits::MAX_SIGNALS).
    pub fn waveform(&self) -> Option<Waveform<'_>> {
        Waveform::new(self)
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
                let mut parts = (0..fields.len() as u32).map(|rank| self.types.part(ty, rank));
                parts.try_for_each(|(field, distance)| self.each_scalar(field, offset + distance as usize, visit))
            }
            _ => visit(ty, offset),
        }
    }

    /// The scalars of a value that is called `name`, such as `name[2].x`, each with its type and offset.
    fn named_scalars(&self, name: String, ty: Type, offset: usize, found: &mut Vec<(String, Type, usize)>) {
        for rank in 0..self.types.part_count(ty) {
            let (part, distance) = self.types.part(ty, rank);
            let field = self.types.fields(ty).get(rank as usize);
            let name = field.map_or_else(|| format!("{name}[{rank}]"), |field| format!("{name}.{}", field.name));
            self.named_scalars(name, part, offset + distance as usize, found);
        }
        found.extend(self.types.is_scalar(ty).then_some((name, ty, offset)));
    }
}
