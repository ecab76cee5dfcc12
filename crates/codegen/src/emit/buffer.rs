//! Labels, and giving each jump the shortest form that reaches.
//!
//! Jumps and padding are *gaps* in the encoded bytes, whose sizes are settled at the end.

use gimli::write::CallFrameInstruction;
use shoal_ir_graph::Position;
use shoal_ir_graph::fold::Words;

use crate::code::{Code, Origin, Reference, Referent, Site, TableEntry};

/// After this many rounds of lengthening, all jumps are made long.
const MAX_ROUNDS: usize = 12;

/// How a processor jumps and pads, implemented on its type of conditions. A jump without one is always taken.
///
/// Distances count from the end of the jump.
pub trait Jumps: Copy {
    /// The processor fetches code in lines of this many bytes.
    const LINE: u32;
    /// The least alignment of a function.
    const FUNCTION_ALIGN: u32;

    /// The bytes of a jump, in its short form or in the one that reaches all of a function.
    fn size(condition: Option<Self>, is_long: bool) -> u32;
    /// Whether the short form reaches this far.
    fn is_near(condition: Option<Self>, distance: i64) -> bool;
    /// Appends a jump.
    fn write(bytes: &mut Vec<u8>, condition: Option<Self>, is_long: bool, distance: i32);
    /// Appends `count` bytes that do nothing.
    fn pad(bytes: &mut Vec<u8>, count: usize);
}

/// A place in the code that jumps can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub(super) u32);

/// A point in the code: after this many encoded bytes and this many gaps.
#[derive(Clone, Copy, Default)]
struct Spot {
    bytes: u32,
    gaps: u32,
}

struct Gap<J> {
    after_bytes: u32,
    size: u32,
    filling: Filling<J>,
}

#[derive(Clone, Copy)]
enum Filling<J> {
    Jump {
        condition: Option<J>,
        to: Label,
        is_long: bool,
    },
    /// Padding before a loop that ends at the label.
    Padding(Label),
}

/// All of a function's code but the bytes of its instructions, which the encoder keeps until [`Self::finish`].
pub struct Buffer<J> {
    length: u32,
    gaps: Vec<Gap<J>>,
    labels: Vec<Spot>,
    references: Vec<(Spot, i32, Referent)>,
    unwind: Vec<(Spot, CallFrameInstruction)>,
    origins: Vec<(Spot, Origin)>,
    sites: Vec<(Spot, Position, bool)>,
    tables: Vec<u8>,
    tables_align: u32,
    /// Each with its start in `tables`.
    jump_tables: Vec<(u32, Vec<Label>)>,
}

impl<J: Jumps> Default for Buffer<J> {
    fn default() -> Self {
        Self::with_labels(0)
    }
}

impl<J: Jumps> Buffer<J> {
    /// A buffer that already has the labels `0..count`.
    pub(super) fn with_labels(count: usize) -> Self {
        Self {
            length: 0,
            gaps: Vec::with_capacity(2 * count),
            labels: vec![Spot::default(); count],
            references: Vec::new(),
            unwind: Vec::new(),
            origins: Vec::new(),
            sites: Vec::new(),
            tables: Vec::new(),
            tables_align: 4,
            jump_tables: Vec::new(),
        }
    }

    fn here(&self) -> Spot {
        Spot { bytes: self.length, gaps: self.gaps.len() as u32 }
    }

    /// Notes that the encoder has written this many more bytes.
    pub fn advance(&mut self, bytes: u32) {
        self.length += bytes;
    }

    /// Notes a [`Reference`], whose field starts `ahead` bytes from here.
    pub fn refer(&mut self, ahead: u32, target: Referent, addend: i32) {
        self.references.push((Spot { bytes: self.length + ahead, ..self.here() }, addend, target));
    }

    /// A new label, yet to be bound.
    pub fn label(&mut self) -> Label {
        self.labels.push(Spot::default());
        Label(self.labels.len() as u32 - 1)
    }

    /// Puts `label` here.
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.here();
    }

    /// Adds a jump.
    pub fn jump(&mut self, to: Label) {
        self.add_jump(None, to);
    }

    /// Adds a jump that is taken if `condition` holds.
    pub fn jump_if(&mut self, condition: J, to: Label) {
        self.add_jump(Some(condition), to);
    }

    fn add_jump(&mut self, condition: Option<J>, to: Label) {
        let filling = Filling::Jump { condition, to, is_long: false };
        self.gaps.push(Gap { after_bytes: self.length, size: J::size(condition, false), filling });
    }

    /// Pads so that the loop from here to `end` lies in as few lines as it can.
    pub(super) fn align_loop(&mut self, end: Label) {
        self.gaps.push(Gap { after_bytes: self.length, size: 0, filling: Filling::Padding(end) });
    }

    /// Tells the unwinder how the frame has changed.
    pub fn unwind(&mut self, rule: CallFrameInstruction) {
        self.unwind.push((self.here(), rule));
    }

    /// Notes that the next instruction may fault, for an access at this position.
    pub fn fault_site(&mut self, position: Position) {
        self.sites.push((Spot { bytes: self.length + 1, ..self.here() }, position, true));
    }

    /// Notes that the last instruction was a call, for a node at this position.
    pub fn call_site(&mut self, position: Position) {
        self.sites.push((self.here(), position, false));
    }

    pub(super) fn origin(&mut self, origin: Origin) {
        if self.origins.last().is_none_or(|&(_, last)| last != origin) {
            self.origins.push((self.here(), origin));
        }
    }

    /// Adds read-only bytes, and returns their offset from [`Referent::Table`].
    pub fn table(&mut self, bytes: &[u8]) -> u32 {
        let start = self.tables.len().next_multiple_of(4);
        self.tables.resize(start, 0);
        self.tables.extend_from_slice(bytes);
        start as u32
    }

    /// Adds a vector, before all other tables.
    pub(super) fn vector(&mut self, words: &Words) {
        self.tables.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        self.tables_align = size_of::<Words>() as u32;
    }

    /// As [`Self::table`], for a table of 32-bit distances from its own start to the labels.
    pub fn jump_table(&mut self, labels: Vec<Label>) -> u32 {
        // Copies of one switch come together.
        if let Some(&(start, _)) = self.jump_tables.iter().rev().take(4).find(|(_, known)| *known == labels) {
            return start;
        }
        let start = self.table(&vec![0; 4 * labels.len()]);
        self.jump_tables.push((start, labels));
        start
    }

    /// Joins the `encoded` instructions with the jumps and the padding.
    pub fn finish(mut self, encoded: &[u8]) -> Code {
        let shifts = self.size_gaps();
        let offset = |spot: Spot| spot.bytes + shifts[spot.gaps as usize];
        let address = |label: Label| offset(self.labels[label.0 as usize]);
        let mut bytes = Vec::with_capacity(offset(self.here()) as usize);
        let (mut copied, mut align) = (0, J::FUNCTION_ALIGN);
        for gap in &self.gaps {
            bytes.extend_from_slice(&encoded[copied..gap.after_bytes as usize]);
            copied = gap.after_bytes as usize;
            match gap.filling {
                Filling::Jump { condition, to, is_long } => {
                    let distance = address(to).wrapping_sub(bytes.len() as u32 + gap.size);
                    J::write(&mut bytes, condition, is_long, distance as i32);
                }
                Filling::Padding(_) => {
                    align = J::LINE;
                    J::pad(&mut bytes, gap.size as usize);
                }
            }
        }
        bytes.extend_from_slice(&encoded[copied..]);
        let reference = |&(spot, addend, target)| Reference { offset: offset(spot), addend, target };
        let site = |&(spot, position, may_fault)| Site { offset: offset(spot), position, may_fault };
        let mut table_entries = Vec::new();
        for &(table, ref labels) in &self.jump_tables {
            let entry = |(&label, index)| TableEntry { table, index, destination: address(label) };
            table_entries.extend(labels.iter().zip(0..).map(entry));
        }
        Code {
            bytes,
            align,
            references: self.references.iter().map(reference).collect(),
            table_entries,
            tables: self.tables,
            tables_align: self.tables_align,
            unwind: self.unwind.into_iter().map(|(spot, rule)| (offset(spot), rule)).collect(),
            origins: self.origins.into_iter().map(|(spot, origin)| (offset(spot), origin)).collect(),
            sites: self.sites.iter().map(site).collect(),
            ..Code::default()
        }
    }

    /// Settles the size of each gap, and returns their running totals. Jumps start short and only grow.
    fn size_gaps(&mut self) -> Vec<u32> {
        let mut shifts = vec![0; self.gaps.len() + 1];
        for round in 0.. {
            for index in 0..self.gaps.len() {
                let Gap { after_bytes, filling, .. } = self.gaps[index];
                if let Filling::Padding(end) = filling {
                    let end = self.labels[end.0 as usize];
                    let jumps = self.gaps[index + 1..end.gaps as usize].iter().map(|gap| gap.size).sum::<u32>();
                    let (start, size) = (after_bytes + shifts[index], end.bytes - after_bytes + jumps);
                    self.gaps[index].size = padding(start, size, J::LINE);
                }
                shifts[index + 1] = shifts[index] + self.gaps[index].size;
            }
            let mut grew = false;
            for (index, gap) in self.gaps.iter_mut().enumerate() {
                let Filling::Jump { condition, to, is_long: is_long @ false } = &mut gap.filling else { continue };
                let target = self.labels[to.0 as usize];
                let to = target.bytes + shifts[target.gaps as usize];
                let distance = i64::from(to) - i64::from(gap.after_bytes + shifts[index + 1]);
                if !J::is_near(*condition, distance) || round == MAX_ROUNDS {
                    (gap.size, *is_long, grew) = (J::size(*condition, true), true, true);
                }
            }
            if !grew {
                break;
            }
        }
        shifts
    }
}

/// How far to move a loop of `size` bytes from `start`: to the next line, if it then spans fewer.
#[inline]
fn padding(start: u32, size: u32, line: u32) -> u32 {
    let into_line = start % line;
    let spans_more = (into_line + size).div_ceil(line) > size.div_ceil(line);
    // The padding runs each time that the loop is entered, and a longer loop gains less.
    let most = if size <= line {
        line
    } else if size <= 4 * line {
        line / 2
    } else {
        0
    };
    if spans_more && line - into_line <= most { line - into_line } else { 0 }
}
