//! Addressing modes, loads and stores.

use iced_x86::Code;
use regalloc2::VReg;
use shoal_codegen::machine::Constant;
use shoal_ir_graph::{Access, BinaryOp, NodeId, Op, Role, Store, Type};

use super::Selector;
use super::operands::Arg;
use crate::machine::{Address, Base};
use crate::x86::{self, Size};

/// Offsets stay this small, so that adding a place in the frame cannot overflow them.
const MAX_OFFSET: i64 = 1 << 28;
/// An offset from a symbol stays this small, so that the sum is within reach of the code.
const MAX_SYMBOL_OFFSET: i64 = 1 << 20;

impl Selector<'_> {
    /// Asks for the address of a load or store, which the next instruction on memory is to make.
    pub(super) fn address(&mut self, node: NodeId) -> Address<VReg> {
        let place = self.graph.as_place(node).expect("a load or store");
        self.facts[node.index()].is_covered = true;
        self.faulting_access = place.access.may_fault().then_some(node);
        self.address_from(place.access, place.base, place.index)
    }

    pub(super) fn address_from(
        &mut self,
        access: Access,
        mut base: NodeId,
        mut index: Option<NodeId>,
    ) -> Address<VReg> {
        let graph = self.graph;
        let (mut scale, mut offset) = (access.scale(), i64::from(access.offset()));
        let moved = |offset: i64, by: NodeId, scale: u8| {
            let sum = offset.wrapping_add(graph.as_const(by)?.wrapping_mul(scale.into()));
            (-MAX_OFFSET..MAX_OFFSET).contains(&sum).then_some(sum)
        };
        for _ in 0..2 {
            let (Op::Binary(BinaryOp::PtrAdd), &[inner, distance]) = (graph.op(base), graph.inputs(base)) else {
                break;
            };
            if let Some(sum) = moved(offset, distance, 1) {
                (base, offset) = (inner, sum);
            } else if index.is_none() && self.only_addresses(base) {
                (base, index, scale) = (inner, Some(distance), 1);
            }
        }
        for _ in 0..3 {
            let Some(outer) = index else { break };
            if let Some(sum) = moved(offset, outer, scale) {
                (index, scale, offset) = (None, 1, sum);
            } else if let (Op::Binary(BinaryOp::Add), &[inner, distance]) = (graph.op(outer), graph.inputs(outer))
                && let Some(sum) = moved(offset, distance, scale)
                && self.only_addresses(outer)
            {
                (index, offset) = (Some(inner), sum);
            } else if let Some((inner, factor)) = self.as_scaled(outer)
                && scale * factor <= 8
                && self.only_addresses(outer)
            {
                (index, scale) = (Some(inner), scale * factor);
            } else {
                break;
            }
        }
        let mut address = self.based(base, offset, index.is_some());
        if let Some(index) = index {
            address = address.indexed(self.value(index), scale);
        }
        address
    }

    /// Asks for the address `offset` bytes past `base`.
    pub(super) fn based(&mut self, base: NodeId, offset: i64, is_indexed: bool) -> Address<VReg> {
        match self.as_constant(base) {
            Some(Constant::Local(start)) if offset.abs() <= MAX_OFFSET => {
                Address::new(Base::Locals, start + offset as i32)
            }
            Some(Constant::Address(target)) if !is_indexed && offset.abs() <= MAX_SYMBOL_OFFSET => {
                Address::new(Base::Target(target), offset as i32)
            }
            // The offset leaves room for the lanes of a vector.
            _ if offset > i64::from(i32::MAX - 32) => {
                let (base, moved) = (Address::new(Base::Reg(self.value(base)), offset as i32), self.fresh_int());
                let faulting = self.faulting_access.take();
                self.plain(Code::Lea_r64_m, &[Arg::Def(moved, Size::Qword), Arg::Memory(base)]);
                self.faulting_access = faulting;
                Address::new(Base::Reg(moved), 0)
            }
            _ => Address::new(Base::Reg(self.value(base)), offset as i32),
        }
    }

    /// `node` as a value times 2, 4 or 8.
    pub(super) fn as_scaled(&self, node: NodeId) -> Option<(NodeId, u8)> {
        let &[value, by] = self.graph.inputs(node) else { return None };
        match (self.graph.op(node), self.graph.as_const(by)?) {
            (Op::Binary(BinaryOp::Shl), count @ 1..=3) => Some((value, 1 << count)),
            (Op::Binary(BinaryOp::Mul), factor @ (2 | 4 | 8)) => Some((value, factor as u8)),
            _ => None,
        }
    }

    /// Whether `node` is likely to need no code once addresses absorb it. Otherwise absorbing it would only keep its
    /// operands alive for longer.
    fn only_addresses(&self, node: NodeId) -> bool {
        let is_address = |edge| matches!(self.graph.role(edge), Role::Base | Role::Index);
        self.is_private(node) || self.graph.uses(node).take(8).all(is_address)
    }

    pub(super) fn load(&mut self) {
        let address = self.address(self.node);
        self.load_whole(self.node, self.result(), address);
    }

    /// One instruction of the full width, even if nothing wants the value.
    pub(super) fn volatile_load(&mut self, access: Access, ty: Type) {
        let [base, index @ ..] = self.graph.operands(self.node) else { unreachable!("no base") };
        let address = self.address_from(access, *base, index.first().copied());
        if let Some((node, result)) = self.graph.result(self.node).zip(self.wanted_result()) {
            return self.load_whole(node, result, address);
        }
        let unwanted = self.fresh_for(ty);
        self.load_from(unwanted, ty, address);
        if x86::is_split(ty, self.task.cpu) {
            let unwanted = self.fresh_for(ty);
            self.load_from(unwanted, ty, address.high_half());
        }
    }

    pub(super) fn volatile_store(&mut self, access: Access) {
        let [value, base, index @ ..] = self.graph.operands(self.node) else { unreachable!("no base") };
        let address = self.address_from(access, *base, index.first().copied());
        self.store_to(address, *value);
    }

    /// Loads `node`, whose register is `result`, and its high half too if it is split.
    pub(super) fn load_whole(&mut self, node: NodeId, result: VReg, address: Address<VReg>) {
        let (ty, faulting) = (self.graph.ty(node), self.faulting_access);
        self.load_from(result, ty, address);
        if let Some(high) = self.high_if_split(node) {
            self.faulting_access = faulting;
            self.load_from(high, ty, address.high_half());
        }
    }

    pub(super) fn load_from(&mut self, result: VReg, ty: Type, address: Address<VReg>) {
        let code = match ty {
            Type::V128 | Type::V256 => Code::Movups_xmm_xmmm128,
            Type::F32 => Code::Movss_xmm_xmmm32,
            Type::F64 => Code::Movsd_xmm_xmmm64,
            _ => x86::ZERO_EXTEND.at(Size::of(ty)),
        };
        self.plain(code, &[Arg::Def(result, self.register_size(ty).max(Size::Dword)), Arg::Memory(address)]);
    }

    pub(super) fn store(&mut self, store: Store) {
        let address = self.address(self.node);
        if !self.update_in_place(store, address) {
            self.store_to(address, store.value);
        }
    }

    pub(super) fn store_to(&mut self, address: Address<VReg>, value: NodeId) {
        let size = self.size_of(value);
        if self.store_from_vector(address, value) {
            return;
        } else if let Some(bits) = self.immediate(value, size) {
            let immediate = Arg::Immediate(bits, size.immediate_kind());
            return self.plain(x86::STORE_IMMEDIATE.at(size), &[Arg::Memory(address), immediate]);
        }
        let code = match self.graph.ty(value) {
            Type::F32 => Code::Movss_xmmm32_xmm,
            Type::F64 => Code::Movsd_xmmm64_xmm,
            _ => x86::STORE.at(size),
        };
        let value = self.value(value);
        self.plain(code, &[Arg::Memory(address), Arg::Use(value, size)]);
    }

    /// Covers `*p = *p op x` with one instruction, if the store has that shape.
    fn update_in_place(&mut self, Store { value, place, .. }: Store, address: Address<VReg>) -> bool {
        let (graph, size) = (self.graph, self.size_of(value));
        let (Op::Binary(op), &[left, right]) = (graph.op(value), graph.inputs(value)) else { return false };
        let alu = match op {
            _ if !self.is_private(value) => return false,
            BinaryOp::Add | BinaryOp::PtrAdd => &x86::ADD,
            BinaryOp::Sub => &x86::SUB,
            BinaryOp::And => &x86::AND,
            BinaryOp::Or => &x86::OR,
            BinaryOp::Xor => &x86::XOR,
            _ => return false,
        };
        let is_old_value = |load: NodeId| self.can_fold(load, size) && graph.as_place(load) == Some(place);
        let (old, operand) = match (is_old_value(left), op.is_commutative() && is_old_value(right)) {
            (true, _) => (left, right),
            (_, true) => (right, left),
            _ => return false,
        };
        self.facts[old.index()].is_covered = true;
        if let Some(bits) = self.immediate(operand, size) {
            let (code, kind) = alu.with_immediate(size, bits);
            self.plain(code, &[Arg::Memory(address), Arg::Immediate(bits, kind)]);
        } else {
            let operand = self.value(operand);
            self.plain(alu.to_memory.at(size), &[Arg::Memory(address), Arg::Use(operand, size)]);
        }
        true
    }
}
