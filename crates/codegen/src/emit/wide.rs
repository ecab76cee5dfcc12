//! Where registers may hold vectors of 32 bytes. A processor may have to move more of them there, and tidy up after.

use regalloc2::{Edit, OperandKind};

use super::Plan;
use crate::machine::Kind;

const WIDE: u8 = 32;

/// How an instruction, with the moves before it, stands to vectors of 32 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wideness {
    /// No register has held one since the last call.
    None,
    /// Some may have.
    Around,
    /// It reads one.
    Read,
}

impl Plan<'_> {
    /// For each instruction, by its [detail](crate::machine::Inst::detail). It is empty if the function has no such vector.
    pub fn wideness(&self) -> Vec<Wideness> {
        let function = self.function;
        if function.widest() < WIDE {
            return Vec::new();
        }
        let mut moves_one = vec![false; function.insts.len() + 1];
        for &(point, Edit::Move { from, to }) in &self.allocation.edits {
            let inst = point.inst().index() + usize::from(point != regalloc2::ProgPoint::before(point.inst()));
            moves_one[inst] |= [from, to].into_iter().any(|place| self.width(place) == Some(WIDE));
        }
        let details = function.insts.iter().map(|inst| inst.detail as usize + 1).max().unwrap_or(0);
        let (mut found, mut is_entered_so) = (vec![Wideness::None; details], vec![false; function.blocks.len()]);
        // A block comes again only when its entry changes, which is once.
        let mut pending: Vec<usize> = (0..function.blocks.len()).rev().collect();
        while let Some(block) = pending.pop() {
            let mut is_around = is_entered_so[block];
            for index in function.blocks[block].insts.range() {
                let has = |kind: OperandKind| {
                    let mut operands = function
                        .operands_of(index)
                        .iter()
                        .zip(self.allocation.inst_allocs(regalloc2::Inst::new(index)));
                    operands.any(|(operand, place)| {
                        let is_unmade = kind == OperandKind::Def && !place.is_reg();
                        operand.kind() == kind && function.width(operand.vreg().vreg()) == WIDE && !is_unmade
                    })
                };
                let (inst, reads, writes) = (function.insts[index], has(OperandKind::Use), has(OperandKind::Def));
                is_around |= moves_one[index] || reads;
                found[inst.detail as usize] = match () {
                    _ if reads => Wideness::Read,
                    _ if is_around => Wideness::Around,
                    _ => Wideness::None,
                };
                is_around = writes || is_around && inst.kind != Kind::Call;
            }
            for next in function.successors(block).iter().map(|next| next.index()) {
                if is_around && !std::mem::replace(&mut is_entered_so[next], true) {
                    pending.push(next);
                }
            }
        }
        found
    }
}
