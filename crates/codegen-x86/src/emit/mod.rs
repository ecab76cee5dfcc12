//! Emission: allocated instructions to bytes.

mod expand;
mod frame;
mod layout;
mod switch;

use iced_x86::Code::*;
use regalloc2::{Allocation, Edit, Output};
use shoal_ir_graph::{Graph, NodeId};

use crate::Options;
use crate::assembler::{Assembler, Label, Place};
use crate::code::{Code, Origin, Target};
use crate::machine::{Base, Constant, Field, Form, Function, Inst};
use crate::x86::{Condition, RSP, Reg, Size};
use expand::Stub;
use frame::Frame;
use layout::Layout;

struct Emitter<'a> {
    graph: &'a Graph,
    function: &'a Function,
    allocation: &'a Output,
    options: &'a Options,
    /// For each block, where its moves start among the allocator's.
    edits: &'a [u32],
    frame: &'a Frame,
    layout: &'a Layout<'a>,
    asm: Assembler,
    /// Whether the frame exists at the point being emitted.
    is_open: bool,
    /// Rare paths, which go after all the blocks.
    stubs: Vec<Stub>,
}

pub(crate) fn emit(graph: &Graph, function: &Function, allocation: &Output, options: &Options) -> Code {
    let edits = &first_edits(function, allocation);
    let frame = &Frame::new(function, allocation, edits, !options.fast);
    let layout = &Layout::new(graph, function, frame, edits, options.fast);
    let asm = Assembler::new(function.blocks.len(), function.insts.len());
    let mut emitter =
        Emitter { graph, function, allocation, options, edits, frame, layout, asm, is_open: false, stubs: Vec::new() };
    emitter.blocks();
    emitter.stubs();
    emitter.asm.finish()
}

fn first_edits(function: &Function, allocation: &Output) -> Vec<u32> {
    let mut firsts = Vec::with_capacity(function.blocks.len() + 1);
    let mut next = 0;
    firsts.push(0);
    for block in &function.blocks {
        next += allocation.edits[next..].iter().take_while(|(point, _)| point.inst().0 < block.insts.end).count();
        firsts.push(next as u32);
    }
    firsts
}

impl Emitter<'_> {
    fn blocks(&mut self) {
        let order = &self.layout.order;
        let mut loops = self.layout.loops.iter().peekable();
        let mut loop_end = None;
        for (place, &block) in order.iter().enumerate() {
            if let Some(&(_, last)) = loops.next_if(|&&(first, _)| first == place) {
                let end = self.asm.label();
                self.asm.align_loop(end);
                loop_end = Some((last, end));
            }
            self.asm.bind(Label(block));
            self.assume_frame(self.frame.is_open_at(block as usize));
            self.block_and_copies(block as usize, order.get(place + 1).map(|&next| Label(next)));
            if let Some((_, end)) = loop_end.take_if(|&mut (last, _)| last == place) {
                self.asm.bind(end);
            }
        }
    }

    /// Emits `block`, and any copies that stand in for its jump.
    fn block_and_copies(&mut self, mut block: usize, next: Option<Label>) {
        let jumps = self.function.successors(block).len() == 1 && Some(self.successor(block, 0)) != next;
        for copy in if jumps { self.layout.copies(block) } else { Default::default() } {
            self.block(block, Some(Label(copy)));
            block = copy as usize;
        }
        self.block(block, next);
    }

    /// Emits `block`, which the code of `next` follows.
    fn block(&mut self, block: usize, next: Option<Label>) {
        let function = self.function;
        let insts = function.blocks[block].insts.range();
        if self.frame.opens_before(block) {
            self.mark(function.insts[insts.start].node);
            self.open_frame();
        }
        let mut edits = &self.allocation.edits[self.edits[block] as usize..self.edits[block + 1] as usize];
        for index in insts {
            let inst = &function.insts[index];
            self.mark(inst.node);
            let before = regalloc2::ProgPoint::before(regalloc2::Inst::new(index));
            while let [(point, Edit::Move { from, to }), rest @ ..] = edits
                && *point <= before
            {
                self.transfer(*from, *to, inst.form.reads_flags());
                edits = rest;
            }
            let places = self.allocation.inst_allocs(regalloc2::Inst::new(index));
            match inst.form {
                Form::Jump => {
                    if self.frame.opens_after(block) {
                        self.open_frame();
                    }
                    self.go_to(self.successor(block, 0), next);
                }
                Form::Branch(condition) => self.branch(block, condition, next),
                Form::Switch(table) => self.switch(block, table, places),
                _ => self.instruction(inst, places),
            }
        }
    }

    fn successor(&self, block: usize, index: usize) -> Label {
        Label(self.layout.successor(block, index))
    }

    fn go_to(&mut self, label: Label, next: Option<Label>) {
        if Some(label) != next {
            self.asm.jump(label);
        }
    }

    fn branch(&mut self, block: usize, condition: Condition, next: Option<Label>) {
        let (yes, no) = (self.successor(block, 0), self.successor(block, 1));
        let frequency = |arm: usize| self.function.blocks[self.function.successors(block)[arm].index()].frequency;
        if Some(yes) == next || Some(no) != next && frequency(1) > frequency(0) {
            self.asm.jump_if(condition.negated(), no);
            self.go_to(yes, next);
        } else {
            self.asm.jump_if(condition, yes);
            self.go_to(no, next);
        }
    }

    fn open_frame(&mut self) {
        self.frame.open(&mut self.asm);
        self.is_open = true;
    }

    fn close_frame(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.frame.close(&mut self.asm);
        }
    }

    /// Notes that the code from here on is reached with the frame open, or not.
    fn assume_frame(&mut self, is_open: bool) {
        if std::mem::replace(&mut self.is_open, is_open) != is_open {
            self.frame.describe(&mut self.asm, is_open);
        }
    }

    #[inline]
    fn mark(&mut self, node: NodeId) {
        if self.options.positions {
            self.asm.origin(Origin { node, position: self.graph.position(node) });
        }
    }

    /// Does one of the allocator's moves. At least one side is a register.
    fn transfer(&mut self, from: Allocation, to: Allocation, keep_flags: bool) {
        let (source, destination) = (self.place(from, Size::Qword), self.place(to, Size::Qword));
        if let (Some(constant), Place::Reg(reg, _)) = (self.constant_in(from), destination) {
            return self.build(constant, reg, keep_flags);
        }
        let is_vector = |place| if let Place::Reg(reg, _) = place { Some(reg.is_vector()) } else { None };
        let code = match (is_vector(destination), is_vector(source)) {
            (Some(true), Some(true)) => Movaps_xmm_xmmm128,
            (Some(true), Some(false)) => Movq_xmm_rm64,
            (Some(true), None) => Movsd_xmm_xmmm64,
            (Some(false), Some(true)) => Movq_rm64_xmm,
            (Some(false), _) => Mov_r64_rm64,
            (None, Some(true)) => Movsd_xmmm64_xmm,
            (None, _) => Mov_rm64_r64,
        };
        self.asm.op(code, &[destination, source]);
    }

    fn build(&mut self, constant: Constant, reg: Reg, keep_flags: bool) {
        let whole = Place::qword(reg);
        match constant {
            Constant::Bits(0) if reg.is_vector() => self.asm.op(Xorps_xmm_xmmm128, &[whole; 2]),
            Constant::Bits(bits) if reg.is_vector() => {
                self.asm.op(Movsd_xmm_xmmm64, &[whole, Place::Target(Target::Constant(bits), 0)])
            }
            Constant::Bits(0) if !keep_flags => self.asm.op(Xor_r32_rm32, &[Place::dword(reg); 2]),
            Constant::Bits(bits) => self.asm.set(reg, bits),
            Constant::Address(target) => self.asm.lea(reg, Place::Target(target, 0)),
            Constant::Import(target) => self.asm.op(Mov_r64_rm64, &[whole, Place::Target(target, 0)]),
            Constant::Local(offset) => self.asm.lea(reg, Place::at(RSP, self.frame.locals + offset)),
        }
    }

    fn constant_in(&self, allocation: Allocation) -> Option<Constant> {
        Some(self.function.constants.get(allocation.as_stack()?.index())?.1)
    }

    /// A constant that is an address has no place in memory, so the allocator only ever moves it to a register.
    #[inline]
    fn place(&self, allocation: Allocation, size: Size) -> Place {
        if let Some(preg) = allocation.as_reg() {
            return Place::Reg(Reg::of(preg), size);
        }
        match self.constant_in(allocation) {
            Some(Constant::Bits(bits)) => Place::Target(Target::Constant(bits), 0),
            _ => {
                let slot = allocation.index() as i32 - self.function.constants.len() as i32;
                Place::at(RSP, self.frame.spills + 8 * slot)
            }
        }
    }

    /// The fields of `inst`, of which there are as many as the second result says.
    #[inline]
    fn fields(&self, inst: &Inst, places: &[Allocation]) -> ([Place; 3], usize) {
        let mut resolved = [Place::byte(0); 3];
        for (count, field) in inst.fields.into_iter().enumerate() {
            resolved[count] = match field {
                Field::None => return (resolved, count),
                Field::Operand(index, size) => self.place(places[usize::from(index)], size),
                Field::Immediate(kind) => Place::Immediate(inst.immediate.into(), kind),
                Field::Memory => self.memory(inst, places),
            };
        }
        (resolved, 3)
    }

    fn memory(&self, inst: &Inst, places: &[Allocation]) -> Place {
        let address = inst.address.map(|index| register(places[usize::from(index)]));
        let (base, start) = match address.base {
            Base::None => (None, 0),
            Base::Reg(reg) => (Some(reg), 0),
            Base::Locals => (Some(RSP), self.frame.locals),
            Base::Incoming => (Some(RSP), self.frame.depth(self.is_open)),
            Base::Outgoing => (Some(RSP), 0),
            Base::Target(target) => return Place::Target(target, address.offset),
        };
        Place::Memory { base, index: address.index, scale: address.scale, offset: start + address.offset }
    }
}

/// The register of an operand that must have one.
#[inline]
fn register(allocation: Allocation) -> Reg {
    Reg::of(regalloc2::PReg::from_index(allocation.index()))
}
