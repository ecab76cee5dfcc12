//! Instructions on registers of one width, as functions from operands to results.

use iced_x86::Code::{self, *};
use regalloc2::VReg;
use shoal_ir_graph::fold::{self, Words};
use shoal_ir_graph::{NodeId, Shape, Type};
use smallvec::SmallVec;

use super::{Selector, byte};
use crate::machine::Form;
use crate::select::operands::{Arg, fixed_use};
use crate::x86::{self, Size};

/// Which bits of its vectors an instruction works on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// All 128.
    Only,
    Low,
    High,
    /// All 256.
    Both,
}

/// Each opcode is given in its SSE form. With AVX, no operand is overwritten.
pub(super) struct Simd<'s, 'a> {
    pub(super) selector: &'s mut Selector<'a>,
    pub(super) part: Part,
    pub(super) size: Size,
}

/// One opcode for each width of integer lane.
pub(super) struct ByLane(pub(super) [Code; 4]);

impl ByLane {
    /// The opcode for `lane`, if the processor has one.
    pub(super) fn get(&self, lane: Type) -> Option<Code> {
        Some(self.at(lane)).filter(|&code| code != INVALID)
    }

    pub(super) fn at(&self, lane: Type) -> Code {
        self.0[Size::of(lane) as usize]
    }
}

impl<'a> Selector<'a> {
    pub(super) fn simd(&mut self, part: Part) -> Simd<'_, 'a> {
        Simd { selector: self, part, size: if part == Part::Both { Size::Ymm } else { Size::Xmm } }
    }
}

/// Operands.
impl Simd<'_, '_> {
    /// Asks for this part of `node`.
    pub(super) fn reg(&mut self, node: NodeId) -> VReg {
        match self.selector.graph.as_vector_const(node) {
            _ if self.part == Part::High && self.selector.graph.ty(node) == Type::V256 => self.selector.high_half(node),
            Some(words) if self.selector.graph.ty(node).is_vector() => self.constant(words),
            _ => self.selector.value(node),
        }
    }

    /// The same, as a last operand. Only AVX reads memory that is not aligned.
    pub(super) fn source(&mut self, node: NodeId) -> Arg {
        if self.can_fold(node) { self.selector.source(node, self.size) } else { Arg::Any(self.reg(node), self.size) }
    }

    pub(super) fn can_fold(&self, node: NodeId) -> bool {
        let is_whole = matches!(self.part, Part::Only | Part::Both);
        self.selector.has_avx() && is_whole && self.selector.can_fold(node, self.size)
    }

    pub(super) fn constant(&mut self, words: Words) -> VReg {
        self.selector.vector_constant(words, self.size)
    }

    /// The constant that has `bits` in each lane.
    pub(super) fn each(&mut self, lane: Type, bits: i64) -> VReg {
        let shape = Shape::of(lane, Type::V256).unwrap_or(Shape::I64X4);
        self.constant(fold::from_lanes(shape, |_| bits))
    }

    /// The constant that has these bytes in each half.
    pub(super) fn bytes(&mut self, byte_at: impl Fn(u32) -> u32) -> VReg {
        self.constant(fold::from_lanes(Shape::I8X32, |index| byte_at(index % 16).into()))
    }

    pub(super) fn zero(&mut self) -> VReg {
        self.constant([0; 4])
    }

    pub(super) fn fresh(&mut self) -> VReg {
        self.selector.fresh_vector(self.size)
    }
}

/// Instructions.
impl Simd<'_, '_> {
    /// An instruction that in SSE overwrites `first`.
    pub(super) fn apply(&mut self, code: Code, first: VReg, rest: &[Arg]) -> VReg {
        let result = self.fresh();
        let mut args: SmallVec<[Arg; 4]> = SmallVec::new();
        match self.selector.has_avx() {
            true => args.extend([Arg::Def(result, self.size), Arg::Use(first, self.size)]),
            false => args.push(Arg::Tied(result, first, self.size)),
        }
        args.extend_from_slice(rest);
        self.selector.plain(code, &args);
        result
    }

    /// An instruction that only writes its result.
    pub(super) fn make(&mut self, code: Code, operands: &[Arg]) -> VReg {
        let result = self.fresh();
        let args: SmallVec<[Arg; 4]> =
            [Arg::Def(result, self.size)].into_iter().chain(operands.iter().copied()).collect();
        self.selector.plain(code, &args);
        result
    }

    pub(super) fn op(&mut self, code: Code, a: VReg, b: VReg) -> VReg {
        self.apply(code, a, &[Arg::Any(b, self.size)])
    }

    pub(super) fn op_with(&mut self, code: Code, a: VReg, b: VReg, immediate: u32) -> VReg {
        self.apply(code, a, &[Arg::Any(b, self.size), byte(immediate)])
    }

    /// An instruction on `a`, and a constant that has `bits` in each lane.
    pub(super) fn op_each(&mut self, code: Code, a: VReg, lane: Type, bits: i64) -> VReg {
        let constant = self.each(lane, bits);
        self.op(code, a, constant)
    }

    pub(super) fn unary(&mut self, code: Code, a: VReg) -> VReg {
        self.make(code, &[Arg::Any(a, self.size)])
    }

    /// An instruction on two nodes, of which it may load one.
    pub(super) fn on_nodes(&mut self, code: Code, [a, b]: [NodeId; 2], is_commutative: bool) -> VReg {
        let prefers_last = self.can_fold(a) || self.selector.graph.as_vector_const(a).is_some();
        let [a, b] = if is_commutative && prefers_last { [b, a] } else { [a, b] };
        let (left, right) = (self.reg(a), self.source(b));
        if self.selector.has_avx() || !is_commutative {
            return self.apply(code, left, &[right]);
        }
        let result = self.fresh();
        self.selector.commutative(Form::Commutative, code, result, left, right, self.size);
        result
    }

    /// Rearranges the four doublewords of each half. `order` has two bits for each.
    pub(super) fn permute(&mut self, a: VReg, order: u32) -> VReg {
        self.make(Pshufd_xmm_xmmm128_imm8, &[Arg::Use(a, self.size), byte(order)])
    }

    pub(super) fn and(&mut self, a: VReg, b: VReg) -> VReg {
        self.op(Pand_xmm_xmmm128, a, b)
    }

    pub(super) fn or(&mut self, a: VReg, b: VReg) -> VReg {
        self.op(Por_xmm_xmmm128, a, b)
    }

    pub(super) fn xor(&mut self, a: VReg, b: VReg) -> VReg {
        self.op(Pxor_xmm_xmmm128, a, b)
    }

    pub(super) fn not(&mut self, a: VReg) -> VReg {
        self.op_each(Pxor_xmm_xmmm128, a, Type::I64, -1)
    }

    /// Keeps `bits` of each lane.
    pub(super) fn keep(&mut self, a: VReg, lane: Type, bits: i64) -> VReg {
        self.op_each(Pand_xmm_xmmm128, a, lane, bits)
    }

    /// Chooses by a mask, each of whose bytes is all ones or all zeros.
    pub(super) fn choose(&mut self, mask: VReg, yes: VReg, no: VReg) -> VReg {
        let size = self.size;
        if self.selector.has_avx() {
            let code = self.widened(VEX_Vpblendvb_xmm_xmm_xmmm128_xmm);
            return self.apply(code, no, &[Arg::Any(yes, size), Arg::Use(mask, size)]);
        }
        let result = self.fresh();
        let args = [Arg::Tied(result, no, size), Arg::Use(yes, size)];
        self.selector.push(Form::Plain, Pblendvb_xmm_xmmm128, &args, &[fixed_use(mask, x86::XMM0)]);
        result
    }

    /// An opcode that only AVX has, at this width.
    pub(super) fn widened(&self, code: Code) -> Code {
        x86::nth(code, (self.size == Size::Ymm).into())
    }
}
