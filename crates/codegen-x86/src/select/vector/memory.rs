//! Stores of vectors, and masked accesses.

use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use regalloc2::VReg;
use shoal_codegen::machine::Constant;
use shoal_ir_graph::{Access, NodeId, Shape, Type, VectorOp};

use super::lanes::EXTRACT;
use super::simd::{Part, Simd};
use super::{Selector, byte};
use crate::machine::{Address, Base};
use crate::select::operands::Arg;
use crate::x86::{Condition, Size};

impl Selector<'_> {
    /// Stores `value` if it is a vector, or the first lane of one. Returns whether it is.
    #[inline]
    pub(in crate::select) fn store_from_vector(&mut self, address: Address<VReg>, value: NodeId) -> bool {
        let ty = self.graph.ty(value);
        if ty.is_vector() {
            self.store_vector(address, value);
        } else if let Some(&[vector]) = self.graph.as_vector(value, VectorOp::Extract(0))
            && ty.bits() >= 32
            && self.is_private(value)
        {
            let (code, vector) = (if ty.bits() == 32 { Movd_rm32_xmm } else { Movq_rm64_xmm }, self.value(vector));
            self.plain(code, &[Arg::Memory(address), Arg::Use(vector, Size::Xmm)]);
        } else {
            return false;
        }
        true
    }

    fn store_vector(&mut self, address: Address<VReg>, value: NodeId) {
        let (low, size) = (self.value(value), self.register_size(self.graph.ty(value)));
        let (high, faulting) = (self.high_if_split(value), self.faulting_access);
        if high.is_some() && faulting.is_some() {
            // If the second half is to fault, the first must not be written.
            let unwanted = self.fresh_vector(size);
            self.load_from(unwanted, Type::V128, address.high_half());
            self.faulting_access = faulting;
        }
        self.plain(Movups_xmmm128_xmm, &[Arg::Memory(address), Arg::Use(low, size)]);
        if let Some(high) = high {
            self.plain(Movups_xmmm128_xmm, &[Arg::Memory(address.high_half()), Arg::Use(high, size)]);
        }
    }

    pub(in crate::select) fn masked_load(&mut self, access: Access, shape: Shape) {
        let Some(result) = self.graph.result(self.node).filter(|_| self.wanted_result().is_some()) else { return };
        let [mask, base, index @ ..] = self.graph.operands(self.node) else { unreachable!("no base") };
        let (first_operand, lane) = (self.out.operands.len(), shape.lane());
        let address = self.address_from(access, *base, index.first().copied());
        let made = match self.masked_move(lane, [VEX_Vpmaskmovd_xmm_xmm_m128, VEX_Vpmaskmovq_xmm_xmm_m128]) {
            Some(code) => self.lanewise(shape.ty(), |simd| {
                let mask = simd.reg(*mask);
                simd.apply(simd.widened(code), mask, &[Arg::Memory(address)])
            }),
            None => self.by_halves(shape.ty(), |simd| {
                let (mask, mut loaded) = (simd.reg(*mask), simd.zero());
                simd.for_each_lane(lane, mask, address, |simd, place, index| {
                    loaded = simd.insert_integer(loaded, lane, place, index);
                });
                let chosen = simd.is_negative(lane, mask);
                simd.and(chosen, loaded)
            }),
        };
        self.define(result, made, first_operand);
    }

    pub(in crate::select) fn masked_store(&mut self, access: Access, shape: Shape) {
        let [value, mask, base, index @ ..] = self.graph.operands(self.node) else { unreachable!("no base") };
        let (address, lane) = (self.address_from(access, *base, index.first().copied()), shape.lane());
        match self.masked_move(lane, [VEX_Vpmaskmovd_m128_xmm_xmm, VEX_Vpmaskmovq_m128_xmm_xmm]) {
            Some(code) => self.lanewise(shape.ty(), |simd| {
                let (mask, value, code) = (simd.reg(*mask), simd.reg(*value), simd.widened(code));
                simd.selector
                    .plain(code, &[Arg::Memory(address), Arg::Use(mask, simd.size), Arg::Use(value, simd.size)]);
                value
            }),
            None => self.by_halves(shape.ty(), |simd| {
                let (mask, value) = (simd.reg(*mask), simd.reg(*value));
                simd.for_each_lane(lane, mask, address, |simd, place, index| {
                    simd.selector.plain(EXTRACT.at(lane), &[place, Arg::Use(value, Size::Xmm), byte(index)]);
                });
                value
            }),
        };
    }

    /// The one of two instructions, for lanes of 32 and of 64 bits, that can be used.
    fn masked_move(&self, lane: Type, [dword, qword]: [Code; 2]) -> Option<Code> {
        (self.has_avx() && lane.bits() >= 32).then_some(if lane.bits() == 32 { dword } else { qword })
    }

    /// The address of 32 bytes in the frame that nothing depends on.
    fn sink(&mut self) -> VReg {
        let out = &mut *self.out;
        let offset = *self.vectors.sink.get_or_insert_with(|| {
            out.local_bytes += 32;
            out.local_bytes as i32 - 32
        });
        self.constant(Constant::Local(offset), regalloc2::RegClass::Int)
    }
}

impl Simd<'_, '_> {
    /// Gives `access` the place of each lane of this half: in memory if `mask` has it, and else in the sink.
    fn for_each_lane(
        &mut self,
        lane: Type,
        mask: VReg,
        address: Address<VReg>,
        mut access: impl FnMut(&mut Self, Arg, u32),
    ) {
        let (bits, start, sink) = (self.signs(Type::I8, mask), self.selector.fresh_int(), self.selector.sink());
        let address = if self.part == Part::High { address.high_half() } else { address };
        self.selector.plain(Lea_r64_m, &[Arg::Def(start, Size::Qword), Arg::Memory(address)]);
        for index in 0..16 / lane.bytes() {
            let (base, offset) = (self.selector.fresh_int(), index * lane.bytes());
            let sign = Arg::Immediate(1 << (offset + lane.bytes() - 1), OpKind::Immediate32);
            self.selector.plain(Test_rm32_imm32, &[Arg::Any(bits, Size::Dword), sign]);
            self.selector.move_if(Condition::NOT_EQUAL, base, start, sink, Size::Qword);
            access(self, Arg::Memory(Address::new(Base::Reg(base), offset as i32)), index);
        }
    }
}
