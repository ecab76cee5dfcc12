//! Shuffles of bytes.

use iced_x86::Code::{self, *};
use regalloc2::VReg;
use shoal_ir_graph::Type::{self, I8};
use shoal_ir_graph::{NodeId, Op, Shape, fold};
use smallvec::SmallVec;

use super::integer::ADD;
use super::simd::{Part, Simd};
use super::{Made, Selector, byte};
use crate::select::operands::Arg;
use crate::x86::Size;

/// As an index of `pshufb`, gives zero.
const NOTHING: u32 = 0x80;

/// The instructions that take units of so many bytes from two vectors in turn, starting at an offset in each.
const INTERLEAVINGS: [(Code, u32, u32); 8] = [
    (Punpcklbw_xmm_xmmm128, 1, 0),
    (Punpckhbw_xmm_xmmm128, 1, 8),
    (Punpcklwd_xmm_xmmm128, 2, 0),
    (Punpckhwd_xmm_xmmm128, 2, 8),
    (Punpckldq_xmm_xmmm128, 4, 0),
    (Punpckhdq_xmm_xmmm128, 4, 8),
    (Punpcklqdq_xmm_xmmm128, 8, 0),
    (Punpckhqdq_xmm_xmmm128, 8, 8),
];

/// Sixteen bytes of an operand.
type Source = (NodeId, Part);

impl Selector<'_> {
    pub(super) fn shuffle(&mut self, shape: Shape) -> Made {
        let &[first, second, indexes] = self.graph.inputs(self.node) else { unreachable!("no three operands") };
        let parts: &[Part] = if shape.ty() == Type::V256 { &[Part::Low, Part::High] } else { &[Part::Only] };
        let sources: SmallVec<[Source; 4]> =
            [first, second].into_iter().flat_map(|node| parts.iter().map(move |&part| (node, part))).collect();
        let Some(known) = self.graph.as_vector_const(indexes) else {
            return self.by_halves(shape.ty(), |simd| simd.look_up(&sources, indexes));
        };
        let index = |place: u32| u32::from(fold::lane(&known, I8, place) as u8);
        if shape.ty() == Type::V256 && self.has_avx() && (0..32).all(|place| index(place) < 32) {
            return Made::Whole(self.simd(Part::Both).rearrange_across_halves(first, index));
        }
        self.by_halves(shape.ty(), |simd| {
            let start = if simd.part == Part::High { 16 } else { 0 };
            simd.gather(&sources, std::array::from_fn(|place| index(start + place as u32)))
        })
    }
}

impl Simd<'_, '_> {
    /// Rearranges the four words of 256 bits. `order` has two bits for each.
    pub(super) fn permute_words(&mut self, a: VReg, order: u32) -> VReg {
        self.make(VEX_Vpermq_ymm_ymmm256_imm8, &[Arg::Any(a, Size::Ymm), byte(order)])
    }

    fn source_reg(&mut self, (node, part): Source) -> VReg {
        self.selector.simd(part).reg(node)
    }

    fn is_zero(&self, (node, _): Source) -> bool {
        matches!(self.selector.graph.op(node), Op::Const(0))
    }

    fn union(&mut self, pieces: impl IntoIterator<Item = VReg>) -> VReg {
        let joined = pieces.into_iter().reduce(|all, piece| self.or(all, piece));
        joined.unwrap_or_else(|| self.zero())
    }

    /// With indexes that are not known.
    fn look_up(&mut self, sources: &[Source], indexes: NodeId) -> VReg {
        let (indexes, mut pieces) = (self.reg(indexes), SmallVec::<[VReg; 4]>::new());
        for (start, &source) in (0..).step_by(16).zip(sources) {
            if !self.is_zero(source) {
                let own = if start == 0 { indexes } else { self.op_each(ADD.at(I8), indexes, I8, -start) };
                // This sets the top bit of each index from 16 up.
                let (marked, source) = (self.op_each(Paddusb_xmm_xmmm128, own, I8, 0x70), self.source_reg(source));
                pieces.push(self.op(Pshufb_xmm_xmmm128, source, marked));
            }
        }
        self.union(pieces)
    }

    fn gather(&mut self, sources: &[Source], indexes: [u32; 16]) -> VReg {
        // Each place has the source that it reads, unless it finds zero.
        let source_of = |index: u32| sources.get(index as usize / 16).copied();
        let mut used: SmallVec<[Source; 4]> = SmallVec::new();
        for source in indexes.into_iter().filter_map(source_of) {
            used.extend(Some(source).filter(|source| !used.contains(source)));
        }
        let place_among_used = |index: u32| {
            let number = used.iter().position(|&source| Some(source) == source_of(index));
            number.map_or(NOTHING, |number| 16 * number as u32 + index % 16)
        };
        let indexes = indexes.map(place_among_used);
        if let [only] | [only, _] = used[..]
            && let Some(result) = self.in_one_instruction([only, used[used.len() - 1]], indexes)
        {
            return result;
        }
        let mut pieces = SmallVec::<[VReg; 4]>::new();
        for (number, &source) in (0..).zip(&used) {
            if !self.is_zero(source) {
                let own = |place: u32| Some(indexes[place as usize]).filter(|index| index / 16 == number);
                let (own, source) =
                    (self.bytes(|place| own(place).map_or(NOTHING, |index| index % 16)), self.source_reg(source));
                pieces.push(self.op(Pshufb_xmm_xmmm128, source, own));
            }
        }
        self.union(pieces)
    }

    /// The first source is the one that the first byte comes from. The two may be the same.
    fn in_one_instruction(&mut self, sources: [Source; 2], indexes: [u32; 16]) -> Option<VReg> {
        let size = if sources[0] == sources[1] { 16 } else { 32 };
        let is = |index_at: &dyn Fn(u32) -> u32| (0..16).all(|place| indexes[place as usize] == index_at(place) % size);
        let moves_doublewords = is(&|place| indexes[place as usize & !3] / 4 * 4 + place % 4);
        let order = (0..4).map(|lane| (indexes[4 * lane] / 4 % 4) << (2 * lane)).sum();
        let interleaving = INTERLEAVINGS.into_iter().find(|&(_, unit, start)| {
            is(&|place| start + place / (2 * unit) * unit + place % unit + place / unit % 2 * 16)
        });
        let mut registers = || sources.map(|source| self.source_reg(source));
        if moves_doublewords && size == 16 {
            let only = self.source_reg(sources[0]);
            Some(self.permute(only, order))
        } else if let Some((code, ..)) = interleaving {
            let [a, b] = registers();
            Some(self.op(code, a, b))
        } else if is(&|place| indexes[0] + place) {
            let [a, b] = registers();
            Some(self.op_with(Palignr_xmm_xmmm128_imm8, b, a, indexes[0]))
        } else if moves_doublewords && (0..16).all(|place| indexes[place] as usize / 16 == place / 8) {
            let [a, b] = registers();
            Some(self.op_with(Shufps_xmm_xmmm128_imm8, a, b, order))
        } else {
            None
        }
    }

    /// Takes what stays in its half from the operand, and the rest from a copy whose halves have changed places.
    fn rearrange_across_halves(&mut self, operand: NodeId, index: impl Fn(u32) -> u32) -> VReg {
        let (a, mut pieces) = (self.reg(operand), SmallVec::<[VReg; 2]>::new());
        if (0..32).all(|place| index(place) == index(place & !7) / 8 * 8 + place % 8) {
            return self.permute_words(a, (0..4).map(|word| (index(8 * word) / 8) << (2 * word)).sum());
        }
        for crosses in [false, true] {
            let is_taken = |place: u32| (index(place) / 16 != place / 16) == crosses;
            if (0..32).any(is_taken) {
                let own = |place: u32| if is_taken(place) { index(place) % 16 } else { NOTHING };
                let own = self.constant(fold::from_lanes(Shape::I8X32, |place| own(place).into()));
                let source = if crosses { self.permute_words(a, 0b01_00_11_10) } else { a };
                pieces.push(self.op(Pshufb_xmm_xmmm128, source, own));
            }
        }
        self.union(pieces)
    }
}
