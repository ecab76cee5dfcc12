//! The code that builds and drops a frame.

use gimli::write::CallFrameInstruction::{Cfa, CfaOffset, Offset, Restore};
use iced_x86::Code;
use shoal_codegen::emit::Frame;

use crate::assembler::{Assembler, Place};
use crate::x86::{self, Condition, R11, RSP};

pub(super) fn open(frame: &Frame, asm: &mut Assembler) {
    for (reg, depth) in frame.saves() {
        asm.op(Code::Push_r64, &[Place::qword(reg)]);
        asm.unwind(CfaOffset(depth));
        asm.unwind(Offset(x86::dwarf(reg), -depth));
    }
    let (probed, rest) = (frame.size() / Frame::PAGE * Frame::PAGE, frame.size() % Frame::PAGE);
    if probed > 0 {
        let again = asm.label();
        asm.lea(R11, Place::at(RSP, -probed));
        asm.unwind(Cfa(x86::dwarf(R11), frame.depth(true) - rest));
        asm.bind(again);
        asm.alu(&x86::SUB, Place::qword(RSP), Frame::PAGE);
        asm.alu(&x86::OR, Place::at(RSP, 0), 0);
        asm.op(Code::Cmp_r64_rm64, &[Place::qword(RSP), Place::qword(R11)]);
        asm.jump_if(Condition::NOT_EQUAL, again);
        asm.unwind(Cfa(x86::dwarf(RSP), frame.depth(true) - rest));
    }
    if rest > 0 {
        asm.alu(&x86::SUB, Place::qword(RSP), rest);
        asm.unwind(CfaOffset(frame.depth(true)));
    }
}

pub(super) fn close(frame: &Frame, asm: &mut Assembler) {
    if frame.size() > 0 {
        asm.alu(&x86::ADD, Place::qword(RSP), frame.size());
        asm.unwind(CfaOffset(frame.depth(true) - frame.size()));
    }
    for (reg, depth) in frame.saves().collect::<smallvec::SmallVec<[_; 6]>>().into_iter().rev() {
        asm.op(Code::Pop_r64, &[Place::qword(reg)]);
        asm.unwind(CfaOffset(depth - 8));
        asm.unwind(Restore(x86::dwarf(reg)));
    }
}

/// Tells the unwinder that the code from here on runs inside the frame, or outside it.
pub(super) fn describe(frame: &Frame, asm: &mut Assembler, is_open: bool) {
    if frame.depth(true) > 8 {
        asm.unwind(CfaOffset(frame.depth(is_open)));
    }
    for (reg, depth) in frame.saves() {
        asm.unwind(if is_open { Offset(x86::dwarf(reg), -depth) } else { Restore(x86::dwarf(reg)) });
    }
}
