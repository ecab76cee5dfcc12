//! Between numbers and lanes.

use iced_x86::Code::*;
use regalloc2::VReg;
use shoal_ir_graph::Type::{self, F32, F64, I8, I16, I32, I64};
use shoal_ir_graph::{NodeId, Op, Reduction, Shape, VectorOp};

use super::simd::{ByLane, Part, Simd};
use super::{Made, Selector, byte};
use crate::select::operands::Arg;
use crate::x86::{self, Size};

const INSERT: ByLane =
    ByLane([Pinsrb_xmm_r32m8_imm8, Pinsrw_xmm_r32m16_imm8, Pinsrd_xmm_rm32_imm8, Pinsrq_xmm_rm64_imm8]);
pub(super) const EXTRACT: ByLane =
    ByLane([Pextrb_r32m8_xmm_imm8, Pextrw_r32m16_xmm_imm8, Pextrd_rm32_xmm_imm8, Pextrq_rm64_xmm_imm8]);
const BROADCAST: ByLane = ByLane([
    VEX_Vpbroadcastb_xmm_xmmm8,
    VEX_Vpbroadcastw_xmm_xmmm16,
    VEX_Vpbroadcastd_xmm_xmmm32,
    VEX_Vpbroadcastq_xmm_xmmm64,
]);

/// The size at which instructions name a general register that holds a lane.
fn general_size(lane: Type) -> Size {
    Size::of(lane).max(Size::Dword)
}

/// The half that has the lane with this index, and its index there.
fn locate(shape: Shape, index: u8) -> (Part, u32) {
    let in_half = 16 / shape.lane().bytes();
    let part = match shape.ty() {
        Type::V128 => Part::Only,
        _ if u32::from(index) < in_half => Part::Low,
        _ => Part::High,
    };
    (part, u32::from(index) % in_half)
}

impl Selector<'_> {
    pub(super) fn splat(&mut self, shape: Shape) -> Made {
        let (number, lane) = (self.graph.operand(self.node), shape.lane());
        if self.has_avx() {
            let source = match self.can_fold(number, Size::of(lane)) {
                true => self.source(number, Size::of(lane)),
                false => Arg::Use(self.simd(Part::Only).in_first_lane(number), Size::Xmm),
            };
            return self.lanewise(shape.ty(), |simd| simd.make(simd.widened(BROADCAST.at(lane)), &[source]));
        }
        let mut simd = self.simd(Part::Only);
        let first = simd.in_first_lane(number);
        let all = match lane.bytes() {
            4 => simd.permute(first, 0),
            8 => simd.permute(first, 0b01_00_01_00),
            bytes => {
                let indexes = simd.bytes(|index| index % bytes);
                simd.op(Pshufb_xmm_xmmm128, first, indexes)
            }
        };
        if shape.ty() == Type::V256 { Made::Halves([all; 2]) } else { Made::Whole(all) }
    }

    pub(super) fn insert(&mut self, shape: Shape, index: u8) -> Made {
        let ([vector, number], (part, index)) = (self.graph.pair(self.node), locate(shape, index));
        if shape.ty() == Type::V128 && matches!(shape.lane(), I32 | I64) && self.lone_lane(self.node).is_some() {
            return Made::Whole(self.simd(Part::Only).in_first_lane(number));
        }
        self.by_halves(shape.ty(), |simd| {
            let half = simd.reg(vector);
            if simd.part == part { simd.insert(half, number, index) } else { half }
        })
    }

    /// The number in the first lane of `node`, if that has zeros in all the others.
    pub(super) fn lone_lane(&self, node: NodeId) -> Option<NodeId> {
        let operands = self.graph.as_vector(node, VectorOp::Insert(0))?;
        (matches!(self.graph.op(operands[0]), Op::Const(0))).then_some(operands[1])
    }

    pub(super) fn extract(&mut self, shape: Shape, index: u8) -> VReg {
        let (operand, (part, index)) = (self.graph.operand(self.node), locate(shape, index));
        let mut simd = self.simd(part);
        let half = simd.reg(operand);
        simd.extract(half, shape.lane(), index)
    }

    pub(super) fn reduce(&mut self, reduction: Reduction, shape: Shape) -> VReg {
        let (operand, op, lane) = (self.graph.operand(self.node), reduction.lanewise(), shape.lane());
        let mut all = match self.by_halves(shape.ty(), |simd| simd.reg(operand)) {
            Made::Whole(whole) => whole,
            Made::Halves([low, high]) => self.simd(Part::Only).binary(op, lane, low, high),
        };
        let mut simd = self.simd(Part::Only);
        for bytes in [8, 4, 2, 1].into_iter().filter(|&bytes| bytes >= lane.bytes()) {
            let upper = simd.apply(Psrldq_xmm_imm8, all, &[byte(bytes)]);
            all = simd.binary(op, lane, upper, all);
        }
        simd.extract(all, lane, 0)
    }

    pub(super) fn sign_bits(&mut self, shape: Shape) -> VReg {
        let (operand, lane) = (self.graph.operand(self.node), shape.lane());
        if lane == I16 {
            let [low, high] = match self.by_halves(shape.ty(), |simd| simd.reg(operand)) {
                Made::Whole(whole) => [whole, self.simd(Part::Only).zero()],
                Made::Halves(halves) => halves,
            };
            let mut simd = self.simd(Part::Only);
            let bytes = simd.op(Packsswb_xmm_xmmm128, low, high);
            return simd.signs(I8, bytes);
        }
        let gather = |simd: &mut Simd<'_, '_>| {
            let vector = simd.reg(operand);
            simd.signs(lane, vector)
        };
        match self.lanewise(shape.ty(), gather) {
            Made::Whole(bits) => bits,
            Made::Halves([low, high]) => {
                let [raised, all] = [(); 2].map(|()| self.fresh_int());
                self.shift_by(&x86::SHL, raised, high, shape.count() / 2, Size::Dword);
                self.plain(Or_r32_rm32, &[Arg::Tied(all, raised, Size::Dword), Arg::Any(low, Size::Dword)]);
                all
            }
        }
    }
}

impl Simd<'_, '_> {
    /// A vector with `number` in its first lane. After an integer of 32 or 64 bits, the rest is zero.
    fn in_first_lane(&mut self, number: NodeId) -> VReg {
        let (lane, size) = (self.selector.graph.ty(number), self.selector.size_of(number));
        let source = match lane {
            F32 | F64 => return self.selector.value(number),
            I32 | I64 => self.selector.source(number, size),
            _ => Arg::Use(self.selector.value(number), Size::Dword),
        };
        self.make(if lane == I64 { Movq_xmm_rm64 } else { Movd_xmm_rm32 }, &[source])
    }

    fn insert(&mut self, vector: VReg, number: NodeId, index: u32) -> VReg {
        let lane = self.selector.graph.ty(number);
        if lane.is_int() && self.selector.can_fold(number, Size::of(lane)) {
            let source = self.selector.source(number, Size::of(lane));
            return self.insert_integer(vector, lane, source, index);
        }
        let number = self.selector.value(number);
        match (lane, index) {
            (F32, _) => self.apply(Insertps_xmm_xmmm32_imm8, vector, &[Arg::Use(number, Size::Xmm), byte(index << 4)]),
            (F64, 0) => self.apply(Blendpd_xmm_xmmm128_imm8, vector, &[Arg::Use(number, Size::Xmm), byte(1)]),
            (F64, _) => self.apply(Punpcklqdq_xmm_xmmm128, vector, &[Arg::Use(number, Size::Xmm)]),
            _ => self.insert_integer(vector, lane, Arg::Any(number, general_size(lane)), index),
        }
    }

    pub(super) fn insert_integer(&mut self, vector: VReg, lane: Type, source: Arg, index: u32) -> VReg {
        self.apply(INSERT.at(lane), vector, &[source, byte(index)])
    }

    /// This part of the vector of these `i64`s.
    pub(super) fn words(&mut self, numbers: &[NodeId]) -> VReg {
        let first = if self.part == Part::High { 2 } else { 0 };
        let words = [first, first + 1].map(|index| self.selector.value(numbers[index]));
        self.of_words(words)
    }

    pub(super) fn of_words(&mut self, words: [VReg; 2]) -> VReg {
        let [low, high] = words.map(|word| Arg::Any(word, Size::Qword));
        let first = self.make(Movq_xmm_rm64, &[low]);
        self.insert_integer(first, I64, high, 1)
    }

    fn extract(&mut self, vector: VReg, lane: Type, index: u32) -> VReg {
        let (number, source) = (self.selector.fresh_for(lane), Arg::Use(vector, Size::Xmm));
        let result = Arg::Def(number, general_size(lane));
        match (lane, index) {
            (F32 | F64, 0) => self.selector.plain(Movaps_xmm_xmmm128, &[result, source]),
            (F32, _) => self.selector.plain(Pshufd_xmm_xmmm128_imm8, &[result, source, byte(index)]),
            (F64, _) => self.selector.plain(Pshufd_xmm_xmmm128_imm8, &[result, source, byte(0b11_10)]),
            (I64, 0) => self.selector.plain(Movq_rm64_xmm, &[result, source]),
            (_, 0) => self.selector.plain(Movd_rm32_xmm, &[result, source]),
            _ => self.selector.plain(EXTRACT.at(lane), &[result, source, byte(index)]),
        }
        number
    }

    /// The top bits of lanes that do not have 16 bits, in a general register.
    pub(super) fn signs(&mut self, lane: Type, vector: VReg) -> VReg {
        let code = ByLane([Pmovmskb_r32_xmm, INVALID, Movmskps_r32_xmm, Movmskpd_r32_xmm]).at(lane);
        let bits = self.selector.fresh_int();
        self.selector.plain(code, &[Arg::Def(bits, Size::Dword), Arg::Use(vector, self.size)]);
        bits
    }
}
