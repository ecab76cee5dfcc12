//! Tail calls that need more stack for their arguments than the caller was given.
//!
//! Under C's convention that room belongs to the caller's caller. So the first such call is an ordinary one, followed by
//! a no-op that says how much room it has made. A later one finds that at its return address, and jumps if it is enough.
//! Frames thus pile up only while the need grows.

use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use shoal_ir_graph::NodeId;

use super::Emitter;
use crate::assembler::Place;
use crate::x86::{self, Condition, R10, RSP};

/// The start of `nop [rax + rax * 8 + ROOM]`, which no assembler uses for padding. Four bytes of room follow.
const MARK: [u8; 4] = [0x0f, 0x1f, 0x84, 0xc0];

impl Emitter<'_> {
    pub(super) fn wide_tail_call(&mut self, node: NodeId, call: Code, callee: &[Place], stack_bytes: i32) {
        let (incoming, no_room) = (self.plan.frame().depth(true), self.asm.label());
        self.asm.op(Mov_r64_rm64, &[Place::qword(R10), Place::at(RSP, incoming - 8)]);
        // A little at a time, so as not to read past the end of the code.
        let mark = i64::from(i32::from_le_bytes(MARK));
        for (compare, expected) in [
            (Cmp_rm8_imm8, Place::byte(mark & 0xff)),
            (Cmp_rm16_imm16, Place::Immediate(mark & 0xffff, OpKind::Immediate16)),
            (Cmp_rm32_imm32, Place::Immediate(mark, OpKind::Immediate32)),
        ] {
            self.asm.op(compare, &[Place::at(R10, 0), expected]);
            self.asm.jump_if(Condition::NOT_EQUAL, no_room);
        }
        self.asm.op(Cmp_rm32_imm32, &[Place::at(R10, 4), Place::Immediate(stack_bytes.into(), OpKind::Immediate32)]);
        self.asm.jump_if(Condition::BELOW, no_room);
        for offset in (0..stack_bytes).step_by(8) {
            self.asm.op(Mov_r64_rm64, &[Place::qword(R10), Place::at(RSP, offset)]);
            self.asm.op(Mov_rm64_r64, &[Place::at(RSP, incoming + offset), Place::qword(R10)]);
        }
        self.close_frame();
        self.asm.op(x86::jump_for(call), callee);

        self.asm.bind(no_room);
        shoal_codegen::emit::Encoder::assume_frame(self, true);
        self.call(node, call, callee);
        self.asm.bytes(&[MARK, stack_bytes.to_le_bytes()].concat());
        self.close_frame();
        self.asm.op(Retnq, &[]);
    }
}
