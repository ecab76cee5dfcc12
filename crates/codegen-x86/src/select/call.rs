//! The calling convention: parameters, calls and returns.

use iced_x86::Code;
use regalloc2::{Operand, OperandKind, VReg};
use shoal_codegen::code::{Libc, Referent};
use shoal_codegen::machine::{Inst, Kind};
use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::{BlockId, Extension, FuncId, Graph, Kinds, Linkage, NodeId, Op, Signature};
use smallvec::SmallVec;

use super::Selector;
use super::operands::{Arg, fixed_def, fixed_use};
use crate::machine::{Address, Base, Form};
use crate::x86::{self, ArgumentPlace, Arguments, Size};

impl Selector<'_> {
    /// Defines the parameters, constants and thread-local addresses that were asked for.
    pub(super) fn entry(&mut self) {
        let graph = self.graph;
        let mut arguments = Arguments::new(self.task.cpu);
        let params = self.symbols.function(self.id).signature().params();
        let places: SmallVec<[_; 8]> = params.iter().map(|&ty| arguments.place(ty)).collect();
        let mut operands: Vec<Operand> = self.out.constants.iter().map(|&(vreg, _)| Operand::any_def(vreg)).collect();
        let (mut on_stack, mut unclean) = (Vec::new(), SmallVec::new());
        let wanted = std::mem::take(&mut self.defined_on_entry);
        for &node in &wanted {
            let (Op::Param(index), vreg) = (graph.op(node), self.vregs[node.index()]) else { continue };
            match places[index as usize] {
                ArgumentPlace::Reg(reg) => operands.push(fixed_def(self.as_it_arrives(node, &mut unclean), reg)),
                ArgumentPlace::Stack(offset) => on_stack.push((node, vreg, offset as i32)),
            }
        }
        self.pseudo(Form::Entry, &operands);
        self.clear_high_halves(unclean);
        for (node, vreg, offset) in on_stack {
            self.load_whole(node, vreg, Address::new(Base::Incoming, offset));
        }
        for node in wanted {
            if let Op::DataAddr(data) = graph.op(node) {
                self.calls += 1;
                self.pseudo(Form::ThreadLocal(data), &[fixed_def(self.vregs[node.index()], x86::RAX)]);
            }
        }
    }

    pub(super) fn leave(&mut self, values: &[NodeId]) {
        let types = self.symbols.function(self.id).signature().results();
        let mut operands: SmallVec<[Operand; 2]> = SmallVec::new();
        for (index, &value) in values.iter().enumerate() {
            operands
                .push(fixed_use(self.value(value), x86::result_register(Op::result(&types[..index]), types[index])));
            operands.extend(self.high_if_split(value).map(|high| fixed_use(high, x86::XMM1)));
        }
        self.pseudo(Form::Return, &operands);
    }

    pub(super) fn call(&mut self, id: FuncId) {
        let callee = self.symbols.function(id);
        let code = if callee.linkage() == Linkage::Import { Code::Call_rm64 } else { Code::Call_rel32_64 };
        let target = Arg::Memory(Address::new(Base::Target(Referent::Function(id)), 0));
        self.call_to(
            code,
            target,
            self.graph.arguments(self.node),
            callee.signature().is_variadic(),
            Some(callee.signature()),
        );
    }

    pub(super) fn call_indirect(&mut self, variadic: bool) {
        let [address, arguments @ ..] = self.graph.operands(self.node) else { unreachable!("no callee") };
        let callee = Arg::Constrained(fixed_use(self.value(*address), x86::R11), Size::Qword);
        self.call_to(Code::Call_rm64, callee, arguments, variadic, None);
    }

    pub(super) fn call_libc(&mut self, function: Libc, arguments: &[NodeId]) {
        let word = Arg::Memory(Address::new(Base::Target(Referent::Libc(function)), 0));
        self.call_to(Code::Call_rm64, word, arguments, false, None);
    }

    fn call_to(&mut self, code: Code, callee: Arg, values: &[NodeId], variadic: bool, signature: Option<&Signature>) {
        let graph = self.graph;
        let needs = Arguments::of(self.task.cpu, values.iter().map(|&value| graph.ty(value)));
        let (vectors, stack_bytes) = (variadic.then_some(needs.vectors), needs.stack_bytes);
        let is_tail = graph.is_tail_call(self.node);
        let own_params = self.symbols.function(self.id).signature().params();
        if is_tail && stack_bytes <= Arguments::of(self.task.cpu, own_params.iter().copied()).stack_bytes {
            // The parameters that were there have all been read, on entry.
            let operands = self.pass(values, signature, Base::Incoming);
            return self.push(Form::TailCall { vectors }, x86::jump_for(code), &[callee], &operands);
        }
        let mut operands = self.pass(values, signature, Base::Outgoing);
        let mut unclean = SmallVec::new();
        for result in graph.results(self.node) {
            if self.vregs[result.index()] != VReg::invalid() {
                let register = x86::result_register(graph.op(result), graph.ty(result));
                operands.push(fixed_def(self.as_it_arrives(result, &mut unclean), register));
                operands.extend(self.high_if_split(result).map(|high| fixed_def(high, x86::XMM1)));
            }
        }
        if graph.op(self.node).is_arithmetic() {
            operands.push(fixed_def(self.result(), x86::result_register(Op::Result, graph.ty(self.node))));
        }
        self.calls += 1;
        self.out.outgoing_bytes = self.out.outgoing_bytes.max(stack_bytes);
        let form = match is_tail {
            true => Form::WideTailCall { vectors, stack_bytes },
            false => Form::Call { vectors, has_stack_arguments: stack_bytes > 0 },
        };
        self.push(form, code, &[callee], &operands);
        self.clear_high_halves(unclean);
    }

    /// Whether the users of a phi, a parameter or a result count on a high half that is clear.
    pub(super) fn must_be_cleared(&self, node: NodeId) -> bool {
        self.facts[node.index()].bits == 32 && self.facts[node.index()].holder == node
    }

    /// The register that a parameter or result comes in. If that is not yet its own, both are added to `unclean`.
    fn as_it_arrives(&mut self, node: NodeId, unclean: &mut SmallVec<[[VReg; 2]; 4]>) -> VReg {
        let own = self.vregs[node.index()];
        if !self.must_be_cleared(node) {
            return own;
        }
        let arriving = self.fresh_int();
        unclean.push([own, arriving]);
        arriving
    }

    fn clear_high_halves(&mut self, unclean: SmallVec<[[VReg; 2]; 4]>) {
        for [own, arriving] in unclean {
            self.plain(Code::Mov_r32_rm32, &[Arg::Def(own, Size::Dword), Arg::Any(arriving, Size::Dword)]);
        }
    }

    /// Stores the arguments that go on the stack in `area`, and returns the others.
    fn pass(&mut self, values: &[NodeId], signature: Option<&Signature>, area: Base<VReg>) -> SmallVec<[Operand; 8]> {
        let (mut arguments, mut operands) = (Arguments::new(self.task.cpu), SmallVec::new());
        for (index, &value) in values.iter().enumerate() {
            let extension = signature.and_then(|signature| signature.extension(index));
            let extended = extension.map(|extension| self.extended(value, extension == Extension::Sign));
            let stacked = |offset: u32| Address::new(area, offset as i32);
            match (arguments.place(self.graph.ty(value)), extended) {
                (ArgumentPlace::Reg(reg), _) => {
                    operands.push(fixed_use(extended.unwrap_or_else(|| self.value(value)), reg))
                }
                (ArgumentPlace::Stack(offset), None) => self.store_to(stacked(offset), value),
                (ArgumentPlace::Stack(offset), Some(extended)) => {
                    self.plain(Code::Mov_rm64_r64, &[Arg::Memory(stacked(offset)), Arg::Use(extended, Size::Qword)]);
                }
            }
        }
        operands
    }

    /// Makes a jump of a call whose results are just returned. `last` is the place of a block's last instruction.
    pub(super) fn join_call_and_return(&mut self, last: usize) {
        let &[Inst { kind: Kind::Return, .. }, mut call, ..] = &self.out.insts[last..] else { return };
        let detail = &mut self.instructions.details[call.detail as usize];
        let Form::Call { vectors, has_stack_arguments: false } = detail.form else { return };
        let operands = self.out.operands_of(last + 1);
        let results = &operands[operands.partition_point(|operand| operand.kind() == OperandKind::Use)..];
        let is_result = |read: &Operand| {
            results.iter().any(|def| (def.vreg(), def.constraint()) == (read.vreg(), read.constraint()))
        };
        if !self.out.shows_its_frame && self.out.operands_of(last).iter().all(is_result) {
            call.operands.end -= results.len() as u32;
            (call.kind, detail.form, detail.code) =
                (Kind::TailCall, Form::TailCall { vectors }, x86::jump_for(detail.code));
            self.out.insts[last + 1] = call;
            self.out.insts.remove(last);
            self.calls -= 1;
        }
    }
}

/// For each block, whether the address of a stack slot may have been used by its end. Empty if there are no slots.
pub(super) fn blocks_after_slots(graph: &Graph, schedule: &Schedule) -> Vec<bool> {
    if graph.slots().is_empty() {
        return Vec::new();
    }
    let slots = graph.nodes_of(Kinds::ADDRESS).filter(|&node| matches!(graph.op(node), Op::SlotAddr(_)));
    let mut pending: Vec<BlockId> =
        slots.flat_map(|slot| graph.users(slot)).filter_map(|user| schedule.block_of(user)).collect();
    let mut is_after = vec![false; schedule.cfg().block_count()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_after[block.index()], true) {
            pending.extend(schedule.cfg().successors(block));
        }
    }
    is_after
}
