//! All that a processor must bring: its registers, a selector, an encoder, and how to patch its code.

use regalloc2::{Allocation, Operand, VReg};
use shoal_codegen::code::{Code, Referent, Routine, TrapKind};
use shoal_codegen::emit::{Buffer, Encoder, Home, Jumps, Label, Plan, SwitchStep};
use shoal_codegen::flow::Role;
use shoal_codegen::link::{Platform, Program, image};
use shoal_codegen::machine::{Constant, Function, Inst, Kind, Span};
use shoal_codegen::registers::{Reg, RegSet, Registers, class_of};
use shoal_codegen::{InstructionSet, LineKind, Task};
use shoal_ir_graph::{BinaryOp, BlockId, FuncId, NodeId, Op, Symbols, UnaryOp};

pub(crate) const ARGUMENT: Reg = Reg::general(24);
pub(crate) const RESULT: Reg = Reg::general(22);
pub(crate) const SCRATCH: Reg = Reg::general(31);
/// General registers 20 to 24, and float registers 17 to 19.
pub(crate) const USABLE: RegSet = 0b11111 * Reg::general(20).bit() + 0b111 * Reg::float(17).bit();
pub(crate) const CALLEE_SAVED: RegSet = Reg::general(20).bit() | Reg::general(21).bit() | Reg::float(17).bit();
pub(crate) const LINK_BYTES: i32 = 16;
/// An instruction is an opcode, three registers and a 32-bit value. Distances count in instructions.
pub(crate) const WORD: i64 = 8;

macro_rules! opcodes {
    ($($name:ident)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Opcode { $($name),* }

        impl Opcode {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}
opcodes!(Nothing Far Set Move Add Multiply AddFloats ToFloat ToInt Below Differs Load Store Stack Jump JumpIfZero
    JumpUnlessZero Call Return);

pub(crate) fn number(reg: Reg) -> u8 {
    reg.number() + 32 * u8::from(reg.is_float())
}

fn write(bytes: &mut Vec<u8>, opcode: Opcode, regs: &[Reg], value: i32) {
    bytes.push(opcode as u8);
    bytes.extend((0..3).map(|index| regs.get(index).map_or(0, |&reg| number(reg))));
    bytes.extend(value.to_le_bytes());
}

/// It needs no table of details: an instruction's is its opcode.
#[derive(Debug, Default)]
pub(crate) struct Toy;

impl InstructionSet for Toy {
    const REGISTERS: Registers = Registers::new(USABLE, CALLEE_SAVED, SCRATCH, LINK_BYTES);

    fn select(&mut self, task: &Task<'_>, out: &mut Function) -> Result<(), &'static str> {
        let mut vregs = vec![VReg::invalid(); task.graph.id_bound()];
        for node in task.graph.nodes().filter(|&node| !task.graph.op(node).is_control() && task.graph.is_used(node)) {
            vregs[node.index()] = out.fresh(class_of(task.graph.ty(node)));
        }
        let mut selector = Selector { task, vregs, out };
        task.flow.runs().enumerate().try_for_each(|(index, run)| selector.block(index, run))
    }

    fn encode(&self, plan: &Plan<'_>) -> Code {
        let mut writer = Writer { plan, buffer: plan.buffer(), bytes: Vec::new(), is_open: false };
        plan.emit(&mut writer);
        writer.buffer.finish(&writer.bytes)
    }
}

struct Selector<'a> {
    task: &'a Task<'a>,
    vregs: Vec<VReg>,
    out: &'a mut Function,
}

impl Selector<'_> {
    fn block(&mut self, index: usize, run: &[BlockId]) -> Result<(), &'static str> {
        let (graph, schedule, start) = (self.task.graph, self.task.schedule, self.out.insts.len());
        let phis = |block| schedule.nodes(block).iter().copied().filter(|&node| graph.op(node) == Op::Phi);
        self.out.blocks[index].params = self.pool(phis(run[0]));
        run.iter().flat_map(|&block| schedule.nodes(block)).try_for_each(|&node| self.node(node))?;
        let (cfg, last) = (schedule.cfg(), run[run.len() - 1]);
        if !graph.op(cfg.tail(last)).ends_block() {
            let merge = cfg.successors(last)[0];
            if let Role::Return(_) = self.task.flow.role(merge) {
                let (exit, values) = self.task.returned_from(last);
                self.leave(exit, values[0]);
            } else {
                let arguments = phis(merge).map(|phi| graph.inputs(phi)[1 + cfg.merge_index(last)]);
                self.out.blocks[index].arguments = self.pool(arguments);
                self.push(Kind::Jump, Opcode::Jump, cfg.tail(last), &[]);
            }
        }
        self.out.blocks[index].insts = Span::new(start, self.out.insts.len());
        self.out.blocks[index].calls = self.out.insts[start..].iter().any(|inst| inst.kind == Kind::Call);
        Ok(())
    }

    fn node(&mut self, node: NodeId) -> Result<(), &'static str> {
        let (graph, inputs) = (self.task.graph, self.task.graph.inputs(node));
        let vreg = |node: NodeId| self.vregs[node.index()];
        let read = |index: usize| Operand::reg_use(vreg(inputs[index]));
        let computes = |opcode| {
            let operands = [Operand::reg_def(vreg(node))].into_iter().chain((0..inputs.len()).map(read));
            (Kind::Plain, opcode, operands.collect())
        };
        let (kind, opcode, operands): (_, _, Vec<_>) = match graph.op(node) {
            Op::Region | Op::Arm(_) | Op::Phi | Op::Result => return Ok(()),
            Op::Start => (Kind::Entry, Opcode::Nothing, self.leaves()),
            Op::Binary(BinaryOp::Add) => computes(Opcode::Add),
            Op::Binary(BinaryOp::Mul) => computes(Opcode::Multiply),
            Op::Binary(BinaryOp::FAdd) => computes(Opcode::AddFloats),
            Op::Unary(UnaryOp::SignedToFloat) => computes(Opcode::ToFloat),
            Op::Unary(UnaryOp::FloatToSigned) => computes(Opcode::ToInt),
            Op::Branch(_) => (Kind::Branch, Opcode::Jump, vec![read(1)]),
            Op::Switch(table) => (Kind::Switch(table), Opcode::Jump, vec![read(1)]),
            Op::Call(_) => {
                let argument = Operand::reg_fixed_use(vreg(inputs[1]), ARGUMENT.preg());
                let result = Operand::reg_fixed_def(vreg(graph.result(node).unwrap()), RESULT.preg());
                (Kind::Call, Opcode::Call, vec![argument, result])
            }
            Op::Return => {
                self.leave(node, inputs[1]);
                return Ok(());
            }
            _ => return Err("the toy has no such operation"),
        };
        self.push(kind, opcode, node, &operands);
        Ok(())
    }

    fn leaves(&mut self) -> Vec<Operand> {
        let (graph, mut operands) = (self.task.graph, Vec::new());
        for node in graph.nodes().filter(|&node| graph.is_used(node)) {
            let vreg = self.vregs[node.index()];
            if let Op::Const(bits) = graph.op(node) {
                self.out.constants.push((vreg, Constant::Bits(bits)));
                operands.push(Operand::any_def(vreg));
            } else if let Op::Param(_) = graph.op(node) {
                operands.push(Operand::reg_fixed_def(vreg, ARGUMENT.preg()));
            }
        }
        operands
    }

    fn leave(&mut self, node: NodeId, value: NodeId) {
        let operand = Operand::reg_fixed_use(self.vregs[value.index()], RESULT.preg());
        self.push(Kind::Return, Opcode::Return, node, &[operand]);
    }

    fn pool(&mut self, nodes: impl Iterator<Item = NodeId>) -> Span {
        let start = self.out.values.len();
        self.out.values.extend(nodes.map(|node| self.vregs[node.index()]));
        Span::new(start, self.out.values.len())
    }

    fn push(&mut self, kind: Kind, opcode: Opcode, node: NodeId, operands: &[Operand]) {
        let start = self.out.operands.len();
        self.out.operands.extend(operands);
        self.out.insts.push(Inst {
            kind,
            detail: opcode as u32,
            operands: Span::new(start, self.out.operands.len()),
            node,
        });
    }
}

/// There are no flags: a jump tests a register.
#[derive(Clone, Copy)]
struct Test(Opcode, Reg);

/// A jump of more than 12 instructions needs a prefix.
impl Jumps for Test {
    const LINE: u32 = 32;
    const FUNCTION_ALIGN: u32 = WORD as u32;

    fn size(_: Option<Self>, is_long: bool) -> u32 {
        (WORD as u32) << u32::from(is_long)
    }

    fn is_near(_: Option<Self>, distance: i64) -> bool {
        distance.abs() <= 12 * WORD
    }

    fn write(bytes: &mut Vec<u8>, condition: Option<Self>, is_long: bool, distance: i32) {
        assert!(is_long || Self::is_near(condition, distance.into()));
        if is_long {
            write(bytes, Opcode::Far, &[], 0);
        }
        let Test(opcode, reg) = condition.unwrap_or(Test(Opcode::Jump, SCRATCH));
        write(bytes, opcode, &[reg], distance / WORD as i32);
    }

    fn pad(bytes: &mut Vec<u8>, count: usize) {
        bytes.resize(bytes.len() + count, Opcode::Nothing as u8);
    }
}

struct Writer<'a> {
    plan: &'a Plan<'a>,
    buffer: Buffer<Test>,
    bytes: Vec<u8>,
    is_open: bool,
}

fn reg(place: Allocation) -> Reg {
    Reg::of(place.as_reg().unwrap())
}

impl Writer<'_> {
    fn op(&mut self, opcode: Opcode, regs: &[Reg], value: i32) {
        write(&mut self.bytes, opcode, regs, value);
        self.buffer.advance(WORD as u32);
    }

    fn move_saved(&mut self, opcode: Opcode) {
        let frame = self.plan.frame();
        frame.saves().for_each(|(reg, depth)| self.op(opcode, &[reg], frame.depth(true) - depth));
    }

    /// Jumps if the test of `key` fails.
    fn jump_unless(&mut self, test: Opcode, key: Reg, value: i64, label: Label) {
        self.op(test, &[SCRATCH, key], value as i32);
        self.buffer.jump_if(Test(Opcode::JumpIfZero, SCRATCH), label);
    }
}

impl Encoder for Writer<'_> {
    type Condition = Test;

    fn buffer(&mut self) -> &mut Buffer<Test> {
        &mut self.buffer
    }

    fn instruction(&mut self, inst: &Inst, places: &[Allocation]) {
        if let Op::Call(callee) = self.plan.graph().op(inst.node) {
            self.buffer.refer(0, Referent::Function(callee), 0);
        }
        if inst.kind == Kind::Return && self.is_open {
            self.move_saved(Opcode::Load);
            self.op(Opcode::Stack, &[], self.plan.frame().depth(true) - LINK_BYTES);
        }
        if inst.kind != Kind::Entry {
            self.op(Opcode::ALL[inst.detail as usize], &places.iter().copied().map(reg).collect::<Vec<_>>(), 0);
        }
    }

    fn transfer(&mut self, from: Allocation, to: Allocation, _: &Inst) {
        match (self.plan.home(from), self.plan.home(to)) {
            (Home::Reg(from), Home::Reg(to)) => self.op(Opcode::Move, &[to, from], 0),
            (Home::Reg(from), Home::Spilled(offset)) => self.op(Opcode::Store, &[from], offset),
            (Home::Spilled(offset), Home::Reg(to)) => self.op(Opcode::Load, &[to], offset),
            (Home::Constant(Constant::Bits(bits)), Home::Reg(to)) => self.op(Opcode::Set, &[to], bits as i32),
            other => panic!("{other:?}"),
        }
    }

    fn condition(&self, _: &Inst, places: &[Allocation], holds: bool) -> Test {
        Test(if holds { Opcode::JumpUnlessZero } else { Opcode::JumpIfZero }, reg(places[0]))
    }

    /// The toy has no indirect jump, so it tries every key.
    fn switch_step(&mut self, step: SwitchStep, places: &[Allocation]) {
        let (cases, default): (Vec<_>, _) = match step {
            SwitchStep::AtLeast(key, label) => return self.jump_unless(Opcode::Below, reg(places[0]), key, label),
            SwitchStep::Within(keys, label) => (keys.map(|key| (key, label)).collect(), None),
            SwitchStep::Table { keys, labels, default } => (keys.zip(labels).collect(), Some(default)),
            SwitchStep::Masks { .. } => unreachable!("no test has such keys"),
        };
        cases.into_iter().for_each(|(key, label)| self.jump_unless(Opcode::Differs, reg(places[0]), key, label));
        default.into_iter().for_each(|label| self.buffer.jump(label));
    }

    fn open_frame(&mut self) {
        self.op(Opcode::Stack, &[], LINK_BYTES - self.plan.frame().depth(true));
        self.move_saved(Opcode::Store);
        self.is_open = true;
    }

    fn assume_frame(&mut self, is_open: bool) {
        self.is_open = is_open;
    }
}

/// Enough for an image. The toy has no system, so it has no object files and no traps.
impl Platform for Toy {
    fn filler(&self) -> u8 {
        u8::MAX
    }

    fn patch(&self, code: &mut [u8], distance: i64) {
        code[4..8].copy_from_slice(&((distance / WORD) as i32).to_le_bytes());
    }

    fn architecture(&self) -> object::Architecture {
        object::Architecture::Unknown
    }

    fn relocation_type(&self, _: image::Field, _: &[u8], _: bool) -> object::elf::RelocationType {
        unreachable!()
    }

    fn entry_frame(&self, _: gimli::Encoding) -> gimli::write::CommonInformationEntry {
        unreachable!()
    }

    fn object_routines(&self, _: &Program<'_>, _: Option<FuncId>) -> Vec<(Routine, Code)> {
        unreachable!()
    }

    fn bind_routine(&self, _: &[(Referent, &str)]) -> Code {
        unreachable!()
    }

    fn hosted_trap(&self, _: TrapKind) -> Code {
        unreachable!()
    }

    fn disassemble(&self, _: &Symbols, _: &Code, _: &mut dyn FnMut(LineKind, String, Option<u32>)) {
        unreachable!()
    }
}
