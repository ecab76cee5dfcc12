//! The calling convention: parameters, calls and returns.

use iced_x86::Code;
use regalloc2::{Operand, OperandKind};
use shoal_codegen::code::{Libc, Referent};
use shoal_codegen::machine::{Inst, Kind};
use shoal_codegen::registers::class_of;
use shoal_ir_graph::{Extension, FuncId, Linkage, NodeId, Op, Signature};
use smallvec::SmallVec;

use super::Selector;
use super::operands::{Arg, fixed_def, fixed_use};
use crate::machine::{Address, Base, Form};
use crate::x86::{self, ArgumentPlace, Arguments, Size};

impl Selector<'_> {
    /// Defines the parameters and constants that were asked for.
    pub(super) fn entry(&mut self) {
        let graph = self.graph;
        let mut arguments = Arguments::default();
        let params = self.symbols.function(self.id).signature().params();
        let places: SmallVec<[_; 8]> = params.iter().map(|&ty| arguments.place(ty)).collect();
        let mut operands: Vec<Operand> = self.out.constants.iter().map(|&(vreg, _)| Operand::any_def(vreg)).collect();
        let mut on_stack = Vec::new();
        for node in std::mem::take(&mut self.params) {
            let (Op::Param(index), vreg) = (graph.op(node), self.vregs[node.index()]) else { continue };
            match places[index as usize] {
                ArgumentPlace::Reg(reg) => operands.push(fixed_def(vreg, reg)),
                ArgumentPlace::Stack(offset) => on_stack.push((vreg, graph.ty(node), offset as i32)),
            }
        }
        self.pseudo(Form::Entry, &operands);
        for (vreg, ty, offset) in on_stack {
            self.load_from(vreg, ty, Address::new(Base::Incoming, offset));
        }
    }

    pub(super) fn leave(&mut self, value: Option<NodeId>) {
        let operand =
            value.map(|value| fixed_use(self.value(value), x86::result_register(class_of(self.graph.ty(value)))));
        self.pseudo(Form::Return, operand.as_slice());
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
        let mut arguments = Arguments::default();
        let mut operands: SmallVec<[Operand; 8]> = SmallVec::new();
        for (index, &value) in values.iter().enumerate() {
            let extension = signature.and_then(|signature| signature.extension(index));
            let extended = extension.map(|extension| self.extended(value, extension == Extension::Sign));
            let outgoing = |offset: u32| Address::new(Base::Outgoing, offset as i32);
            match (arguments.place(self.graph.ty(value)), extended) {
                (ArgumentPlace::Reg(reg), _) => {
                    operands.push(fixed_use(extended.unwrap_or_else(|| self.value(value)), reg))
                }
                (ArgumentPlace::Stack(offset), None) => self.store_to(outgoing(offset), value),
                (ArgumentPlace::Stack(offset), Some(extended)) => {
                    self.plain(Code::Mov_rm64_r64, &[Arg::Memory(outgoing(offset)), Arg::Use(extended, Size::Qword)]);
                }
            }
        }
        if let Some(result) = self.wanted_result() {
            operands.push(fixed_def(result, x86::result_register(result.class())));
        }
        self.calls += 1;
        self.out.outgoing_bytes = self.out.outgoing_bytes.max(arguments.stack_bytes);
        let (vectors, has_stack_arguments) = (variadic.then_some(arguments.vectors), arguments.stack_bytes > 0);
        self.push(Form::Call { vectors, has_stack_arguments }, code, &[callee], &operands);
    }

    /// Makes a jump of a call whose result is just returned. `last` is the place of a block's last instruction.
    pub(super) fn join_call_and_return(&mut self, last: usize) {
        let &[Inst { kind: Kind::Return, .. }, mut call, ..] = &self.out.insts[last..] else { return };
        let detail = &mut self.instructions.details[call.detail as usize];
        let Form::Call { vectors, has_stack_arguments: false } = detail.form else { return };
        let result = self.out.operands_of(last + 1).last().filter(|operand| operand.kind() == OperandKind::Def);
        // The callee may be using one of our stack slots.
        if self.out.local_bytes == 0
            && !self.out.shows_its_frame
            && result.map(|def| def.vreg()) == self.out.operands_of(last).first().map(|read| read.vreg())
        {
            call.operands.end -= u32::from(result.is_some());
            (call.kind, detail.form) = (Kind::TailCall, Form::TailCall { vectors });
            detail.code = if detail.code == Code::Call_rm64 { Code::Jmp_rm64 } else { Code::Jmp_rel32_64 };
            self.out.insts[last + 1] = call;
            self.out.insts.remove(last);
            self.calls -= 1;
        }
    }
}
