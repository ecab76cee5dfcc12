//! Copies and fills. Short ones of a known length are done in registers, and the rest by the C library.

use regalloc2::VReg;
use shoal_codegen::code::Libc;
use shoal_ir_graph::{BlockCopy, NodeId, Type};
use smallvec::SmallVec;

use super::Selector;
use super::operands::Arg;
use crate::machine::Form;
use crate::x86::{self, Size};

/// The most bytes that are done in registers.
const MAX_INLINE: i64 = 48;

/// The type and offsets of the accesses that cover `length` bytes. The last may overlap the one before.
fn pieces(length: i64) -> (Type, impl Iterator<Item = i64>) {
    let widest_first = [Type::I64, Type::I32, Type::I16];
    let ty = widest_first.into_iter().find(|ty| i64::from(ty.bytes()) <= length).unwrap_or(Type::I8);
    let step = i64::from(ty.bytes());
    (ty, (0..length).step_by(step as usize).map(move |offset| offset.min(length - step)))
}

impl Selector<'_> {
    pub(super) fn copy(&mut self, BlockCopy { destination, source, length, .. }: BlockCopy) {
        let Some(length @ 0..=MAX_INLINE) = self.graph.as_const(length) else {
            return self.call_libc(Libc::Memmove, &[destination, source, length]);
        };
        // All are read before any is written, as the ranges may overlap.
        let (ty, offsets) = pieces(length);
        let held: SmallVec<[_; 6]> = offsets.map(|offset| (offset, self.fresh_int())).collect();
        for &(offset, piece) in &held {
            let address = self.based(source, offset, false);
            self.load_from(piece, ty, address);
        }
        for (offset, piece) in held {
            self.store_piece(destination, offset, piece, ty);
        }
    }

    pub(super) fn fill(&mut self, destination: NodeId, byte: NodeId, length: NodeId) {
        const EVERY_BYTE: i64 = 0x0101_0101_0101_0101;
        let Some(length @ 0..=MAX_INLINE) = self.graph.as_const(length) else {
            return self.call_libc(Libc::Memset, &[destination, byte, length]);
        };
        let pattern = match self.graph.as_const(byte) {
            Some(byte) => self.int_constant((byte & 0xff).wrapping_mul(EVERY_BYTE)),
            None => {
                let (byte, factor, pattern) =
                    (self.extended(byte, false), self.int_constant(EVERY_BYTE), self.fresh_int());
                let (code, factor) = (x86::IMUL.from_memory.at(Size::Qword), Arg::Any(factor, Size::Qword));
                self.commutative(Form::Commutative, code, pattern, byte, factor, Size::Qword);
                pattern
            }
        };
        let (ty, offsets) = pieces(length);
        offsets.for_each(|offset| self.store_piece(destination, offset, pattern, ty));
    }

    fn store_piece(&mut self, base: NodeId, offset: i64, piece: VReg, ty: Type) {
        let (address, size) = (self.based(base, offset, false), Size::of(ty));
        self.plain(x86::STORE.at(size), &[Arg::Memory(address), Arg::Use(piece, size)]);
    }
}
