//! The steps that have a vector in them. A vector takes a register for each of its words.

use shoal_ir_graph::fold::{self, Words};
use shoal_ir_graph::{Shape, Type, VectorOp};

use crate::code::{Address, Reg};
use crate::error::Stop;
use crate::memory::Memory;

pub(crate) struct VectorStep {
    pub(crate) work: Work,
    /// The operands that are no part of an address.
    pub(crate) operands: Vec<(Reg, Type)>,
    /// The type of the value that is given or stored.
    pub(crate) ty: Type,
}

pub(crate) enum Work {
    Compute(VectorOp, Shape),
    Select,
    /// With a shape, its last operand is a mask.
    Load(Address, Option<Shape>),
    Store(Address, Option<Shape>),
}

impl VectorStep {
    pub(crate) fn run(&self, destination: Reg, registers: &mut [i64], memory: &mut Memory) -> Result<(), Stop> {
        let mut operands = [Words::default(); 4];
        for (words, &(first, ty)) in operands.iter_mut().zip(&self.operands) {
            words[..ty.words()].copy_from_slice(&registers[first as usize..][..ty.words()]);
        }
        let result = match self.work {
            Work::Compute(op, shape) => fold::vector(op, shape, &operands[..self.operands.len()]),
            Work::Select => operands[if operands[0][0] != 0 { 1 } else { 2 }],
            Work::Load(ref at, shape) => {
                let (start, (shape, mask)) = (at.locate(registers), self.masking(shape, operands[0]));
                let mut lanes = [0; 32];
                for (index, address) in chosen_lanes(shape, mask, start) {
                    lanes[index as usize] = memory.load(address, shape.lane()).map_err(|stop| at.blame(stop))?;
                }
                fold::from_lanes(shape, |index| lanes[index as usize])
            }
            Work::Store(ref at, shape) => {
                let start = at.locate(registers);
                if shape.is_none() {
                    // A store that faults changes nothing.
                    memory.check(start, self.ty.bytes() as usize, true).map_err(|stop| at.blame(stop))?;
                }
                let (shape, mask) = self.masking(shape, operands[1]);
                return chosen_lanes(shape, mask, start).try_for_each(|(index, address)| {
                    memory.store(address, shape.lane(), fold::lane(&operands[0], shape.lane(), index))
                });
            }
        };
        registers[destination as usize..][..self.ty.words()].copy_from_slice(&result[..self.ty.words()]);
        Ok(())
    }

    /// A plain access is one whose mask has every word.
    fn masking(&self, shape: Option<Shape>, mask: Words) -> (Shape, Words) {
        let words = if self.ty == Type::V128 { Shape::I64X2 } else { Shape::I64X4 };
        shape.map_or((words, [-1; 4]), |shape| (shape, mask))
    }
}

/// The index and address of each lane whose top bit is set in `mask`.
fn chosen_lanes(shape: Shape, mask: Words, start: i64) -> impl Iterator<Item = (u32, i64)> {
    let chosen = (0..shape.count()).filter(move |&index| fold::lane(&mask, shape.lane(), index) < 0);
    chosen.map(move |index| (index, start.wrapping_add((index * shape.lane().bytes()).into())))
}
