//! Vectors.
//!
//! On x86-64-v3 a value of 256 bits has one register, and before that two. Most operations do the same in each half, and
//! are written once, for a [`Simd`] of either width.

mod convert;
mod float;
mod integer;
mod lanes;
mod memory;
mod shuffle;
mod simd;

use iced_x86::Code::*;
use iced_x86::OpKind;
use regalloc2::{Operand, OperandKind, RegClass, VReg};
use shoal_codegen::Cpu;
use shoal_codegen::machine::Constant;
use shoal_ir_graph::fold::Words;
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{NodeId, Shape, Type, VectorOp};

use super::Selector;
use super::operands::Arg;
use crate::machine::Form;
use crate::x86::{self, Size};
use simd::{Part, Simd};

/// The places that no node has as its own.
#[derive(Default)]
pub(super) struct Places {
    /// For each split value.
    high_halves: HashMap<NodeId, VReg>,
    /// By bits and bytes: the index among the function's vectors, and the register if one serves all uses.
    constants: HashMap<(Words, u8), (u32, Option<VReg>)>,
    /// Where among the stack slots the lanes that a mask leaves out are read and written.
    sink: Option<i32>,
}

/// Where an operation has left its value.
#[derive(Clone, Copy)]
enum Made {
    Whole(VReg),
    Halves([VReg; 2]),
}

impl<'a> Selector<'a> {
    pub(super) fn vector(&mut self, op: VectorOp, shape: Shape) {
        use VectorOp::*;
        let (first_operand, inputs, lane) = (self.out.operands.len(), self.graph.inputs(self.node), shape.lane());
        let made = match op {
            Convert(op, from) => self.convert(op, from, shape),
            Narrow(_) | Pack => self.narrow(op, shape),
            Shuffle => self.shuffle(shape),
            Splat => self.splat(shape),
            Insert(index) => self.insert(shape, index),
            Words => self.by_halves(shape.ty(), |simd| simd.words(inputs)),
            Extract(index) => Made::Whole(self.extract(shape, index)),
            Reduce(reduction) => Made::Whole(self.reduce(reduction, shape)),
            SignBits => Made::Whole(self.sign_bits(shape)),
            LowHalf => Made::Whole(self.simd(Part::Low).reg(inputs[0])),
            HighHalf => Made::Whole(self.simd(Part::High).reg(inputs[0])),
            Join => Made::Halves([inputs[0], inputs[1]].map(|half| self.value(half))),
            _ => self.lanewise(shape.ty(), |simd| simd.compute(op, lane, inputs)),
        };
        self.define(self.node, made, first_operand);
    }

    /// A select whose condition is a number.
    pub(super) fn choose_vector(&mut self) {
        let (node, inputs) = (self.node, self.graph.inputs(self.node));
        let size = self.register_size(self.graph.ty(node));
        let lows = [node, inputs[1], inputs[2]].map(|value| Some(self.value(value)));
        let highs = [node, inputs[1], inputs[2]].map(|value| self.high_if_split(value));
        let holds = self.test(inputs[0]);
        for registers in [lows, highs] {
            if let [Some(result), Some(yes), Some(no)] = registers {
                let args = [Arg::Tied(result, no, size), Arg::Use(yes, size)];
                self.push(Form::FloatMoveIf(holds), Movaps_xmm_xmmm128, &args, &[]);
            }
        }
    }

    /// The size of the register for a value of this type, or of each of its two.
    #[inline]
    pub(super) fn register_size(&self, ty: Type) -> Size {
        if self.is_split(ty) { Size::Xmm } else { Size::of(ty) }
    }

    pub(super) fn fresh_vector(&mut self, size: Size) -> VReg {
        self.out.fresh_vector(size.bytes())
    }

    /// Asks for as many low bytes of `words` as `size` has.
    pub(super) fn vector_constant(&mut self, [a, b, c, d]: Words, size: Size) -> VReg {
        let key = (if size == Size::Ymm { [a, b, c, d] } else { [a, b, a, b] }, size.bytes());
        let pool = &mut self.out.vector_constants;
        let &mut (index, known) = self.vectors.constants.entry(key).or_insert_with(|| {
            pool.push(key.0);
            (pool.len() as u32 - 1, None)
        });
        let vreg = known.unwrap_or_else(|| self.constant(Constant::Vector(index, size.bytes()), RegClass::Float));
        self.vectors.constants.insert(key, (index, Some(vreg).filter(|_| self.allocator_is_ours)));
        vreg
    }

    /// Asks for the second register of `node`, if it has two.
    #[inline]
    pub(super) fn high_if_split(&mut self, node: NodeId) -> Option<VReg> {
        self.is_split(self.graph.ty(node)).then(|| self.high_half(node))
    }

    /// Asks for the high 128 of the 256 bits of `node`.
    fn high_half(&mut self, node: NodeId) -> VReg {
        let node = self.facts[node.index()].holder;
        if let Some([_, _, c, d]) = self.graph.as_vector_const(node) {
            return self.vector_constant([c, d, c, d], Size::Xmm);
        }
        let whole = self.value(node);
        if self.has_avx() {
            return self.upper_half_of(whole);
        }
        *self.vectors.high_halves.entry(node).or_insert_with(|| self.out.fresh_vector(Size::Xmm.bytes()))
    }

    fn upper_half_of(&mut self, whole: VReg) -> VReg {
        self.simd(Part::Only).make(VEX_Vextracti128_xmmm128_ymm_imm8, &[Arg::Use(whole, Size::Ymm), byte(1)])
    }

    fn join(&mut self, [low, high]: [VReg; 2]) -> VReg {
        self.simd(Part::Both).apply(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, low, &[Arg::Any(high, Size::Xmm), byte(1)])
    }

    fn has_avx(&self) -> bool {
        self.task.cpu >= Cpu::X86_64V3
    }

    #[inline]
    fn is_split(&self, ty: Type) -> bool {
        x86::is_split(ty, self.task.cpu)
    }

    /// Does `work` once in a register of the type's width, or else in each half.
    fn lanewise(&mut self, ty: Type, mut work: impl FnMut(&mut Simd<'_, 'a>) -> VReg) -> Made {
        match ty == Type::V256 && self.has_avx() {
            true => Made::Whole(work(&mut self.simd(Part::Both))),
            false => self.by_halves(ty, work),
        }
    }

    /// Does `work` for each 128 bits of the type.
    fn by_halves(&mut self, ty: Type, mut work: impl FnMut(&mut Simd<'_, 'a>) -> VReg) -> Made {
        match ty {
            Type::V256 => Made::Halves([Part::Low, Part::High].map(|part| work(&mut self.simd(part)))),
            _ => Made::Whole(work(&mut self.simd(Part::Only))),
        }
    }

    /// Has the value of `node` be what the instructions since `first_operand` have made.
    fn define(&mut self, node: NodeId, made: Made, first_operand: usize) {
        let (result, ty) = (self.vregs[node.index()], self.graph.ty(node));
        match made {
            Made::Whole(whole) => self.rename(whole, result, self.register_size(ty), first_operand),
            Made::Halves(halves) if self.has_avx() => {
                let whole = self.join(halves);
                self.rename(whole, result, Size::Ymm, first_operand);
            }
            Made::Halves([low, high]) => {
                let second = self.high_half(node);
                self.rename(low, result, Size::Xmm, first_operand);
                match high == low {
                    true => self.copy_vector(result, second, Size::Xmm),
                    false => self.rename(high, second, Size::Xmm, first_operand),
                }
            }
        }
    }

    /// Puts `result` for `temporary` in the instructions since `first_operand`. If those do not define it, copies it.
    fn rename(&mut self, temporary: VReg, result: VReg, size: Size, first_operand: usize) {
        let operands = &mut self.out.operands[first_operand..];
        if !operands.iter().any(|operand| operand.vreg() == temporary && operand.kind() == OperandKind::Def) {
            return self.copy_vector(temporary, result, size);
        }
        for operand in operands.iter_mut().filter(|operand| operand.vreg() == temporary) {
            *operand = Operand::new(result, operand.constraint(), operand.kind(), operand.pos());
        }
    }

    fn copy_vector(&mut self, from: VReg, to: VReg, size: Size) {
        self.plain(Movaps_xmm_xmmm128, &[Arg::Def(to, size), Arg::Use(from, size)]);
    }
}

fn byte(value: u32) -> Arg {
    Arg::Immediate(value as i32, OpKind::Immediate8)
}
