//! The run-time support of an object file: reporting traps, and an executable's start.

mod report;

use gimli::write::CallFrameInstruction::{Cfa, CfaOffset, CfaRegister, Offset, Undefined};
use iced_x86::Code::*;
use shoal_codegen::Cpu;
use shoal_codegen::code::{Code, Libc, Referent, Routine};
use shoal_codegen::link::{GUARD_BYTES, Program, STACK_BYTES};
use shoal_codegen::registers::Reg;
use shoal_ir_graph::{FuncId, TrapCause};

use crate::assembler::{Assembler, Place};
use crate::x86::{self, Condition, R8, R9, R10, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};

/// The stack on which an overflow is reported.
const SIGNAL_STACK_BYTES: usize = 1 << 20;
const PAGE: i32 = 4096;
const TRAP_STATUS: i64 = 70;
/// The bits of the state: the trap hook has been called; a write has failed since standard output was closed.
const HOOK_HAS_RUN: i64 = 0;
const WRITE_HAS_FAILED: i64 = 1;

pub(crate) const RETURN_ADDRESS: gimli::Register = gimli::X86_64::RA;

/// The routines that `program` needs. `main` is the function that an executable starts in.
pub(crate) fn routines(program: &Program<'_>, main: Option<FuncId>) -> Vec<(Routine, Code)> {
    let mut routines = Vec::new();
    if let Some(main) = main {
        routines.extend([
            (Routine::Main, start(main, program.cpu())),
            (Routine::Fault, fault(program)),
            (Routine::BrokenPipe, broken_pipe()),
        ]);
    }
    if main.is_some() || !program.traps().is_empty() {
        routines.extend([
            (Routine::Report, report::report(program, main.is_some())),
            (Routine::FindRow, report::find_row()),
        ]);
    }
    routines.extend(program.traps().iter().map(|&kind| (Routine::Trap(kind), report::trap(program.symbols(), kind))));
    routines
}

fn routine(routine: Routine) -> Place {
    Place::Target(Referent::Routine(routine), 0)
}

fn c_string(asm: &mut Assembler, text: &str) -> Place {
    asm.table(&[text.as_bytes(), b"\0"].concat())
}

fn call_libc(asm: &mut Assembler, function: Libc) {
    asm.op(Call_rm64, &[Place::Target(Referent::Libc(function), 0)]);
}

/// Saves `rbp` and has the unwinder follow it, so that the stack pointer is free to move.
fn pin_frame(asm: &mut Assembler) {
    asm.op(Push_r64, &[Place::qword(RBP)]);
    asm.unwind(CfaOffset(16));
    asm.unwind(Offset(x86::dwarf(RBP), -16));
    asm.copy(RBP, RSP);
    asm.unwind(CfaRegister(x86::dwarf(RBP)));
}

/// Linux's numbers, which hold whatever the host is.
mod linux {
    pub(super) const WRITE: i64 = 1;
    pub(super) const POLL: i64 = 7;
    pub(super) const MMAP: i64 = 9;
    pub(super) const MPROTECT: i64 = 10;
    pub(super) const RT_SIGACTION: i64 = 13;
    pub(super) const RT_SIGRETURN: i64 = 15;
    pub(super) const SIGALTSTACK: i64 = 131;
    pub(super) const EXIT_GROUP: i64 = 231;
    pub(super) const READ_WRITE: i64 = 3;
    /// Private, anonymous, unreserved, a stack.
    pub(super) const STACK_FLAGS: i64 = 0x2_4022;
    pub(super) const SIGSEGV: i64 = 11;
    /// With information, on the signal stack, with a restorer, and only once.
    pub(super) const FAULT_FLAGS: i64 = 0x8c00_0004;
    pub(super) const SIGPIPE: i64 = 13;
    /// Restarting system calls, with a restorer.
    pub(super) const PIPE_FLAGS: i64 = 0x1400_0000;
    pub(super) const IGNORE: i64 = 1;
    /// `POLLERR | POLLHUP`
    pub(super) const POLL_CLOSED: i32 = 0x18;
    pub(super) const SEEN_IN_POLLFD: i64 = 48;
    pub(super) const FAULT_ADDRESS_IN_INFO: i32 = 16;
    pub(super) const RSP_IN_CONTEXT: i32 = 160;
    pub(super) const RIP_IN_CONTEXT: i32 = 168;
}

fn system_call(asm: &mut Assembler, number: i64, arguments: &[(Reg, i64)]) {
    arguments.iter().for_each(|&(reg, value)| asm.set(reg, value));
    asm.set(RAX, number);
    asm.op(Syscall, &[]);
}

fn push(asm: &mut Assembler, reg: Reg) {
    asm.op(Push_r64, &[Place::qword(reg)]);
}

fn push_value(asm: &mut Assembler, value: i64) {
    asm.set(RCX, value);
    push(asm, RCX);
}

/// Has `signal` do what `rax` says: a handler, which needs `flags`, or else nothing. Leaves 32 bytes on the stack.
fn set_action(asm: &mut Assembler, signal: i64, flags: Option<i64>) {
    push_value(asm, 0);
    if flags.is_some() {
        asm.lea(RCX, Place::Target(Referent::Routine(Routine::Fault), RESTORER_OFFSET));
    }
    push(asm, RCX);
    push_value(asm, flags.unwrap_or(0));
    push(asm, RAX);
    asm.copy(RSI, RSP);
    system_call(asm, linux::RT_SIGACTION, &[(RDI, signal), (RDX, 0), (R10, 8)]);
}

/// Maps `size` bytes at `rax`, setting the flags to "less" on failure.
fn map(asm: &mut Assembler, size: usize) {
    let arguments =
        [(RDI, 0), (RSI, size as i64), (RDX, linux::READ_WRITE), (R10, linux::STACK_FLAGS), (R8, -1), (R9, 0)];
    system_call(asm, linux::MMAP, &arguments);
    asm.op(Test_rm64_r64, &[Place::qword(RAX); 2]);
}

/// Ends the process with a message unless the processor has what the code needs. Destroys `rbx`.
fn check_processor(asm: &mut Assembler, cpu: Cpu) {
    const SSE4_AND_POPCNT: i32 = 1 << 19 | 1 << 20 | 1 << 23;
    const FMA_XGETBV_AND_AVX: i32 = 1 << 12 | 1 << 27 | 1 << 28;
    const AVX2_AND_BMI: i32 = 1 << 3 | 1 << 5 | 1 << 8;
    const LZCNT: i32 = 1 << 5;
    const SYSTEM_SAVES_VECTORS: i32 = 0b110;
    // An instruction that asks, what it asks about, where it answers, and the bits that must be set.
    let (questions, lack): (&[_], _) = match cpu {
        Cpu::X86_64V2 => (&[(Cpuid, 1, RCX, SSE4_AND_POPCNT)], "v2, and this processor lacks SSE4 or POPCNT"),
        _ => (
            &[
                (Cpuid, 1, RCX, SSE4_AND_POPCNT | FMA_XGETBV_AND_AVX),
                (Cpuid, 7, RBX, AVX2_AND_BMI),
                (Cpuid, 0x8000_0001, RCX, LZCNT),
                (Xgetbv, 0, RAX, SYSTEM_SAVES_VECTORS),
            ],
            "v3, and this processor lacks AVX2, FMA, BMI or LZCNT",
        ),
    };
    let (lacking, fine) = (asm.label(), asm.label());
    for &(question, leaf, answer, needed) in questions {
        asm.set(RAX, leaf);
        asm.set(RCX, 0);
        asm.op(question, &[]);
        asm.alu(&x86::AND, Place::qword(answer), needed);
        asm.alu(&x86::CMP, Place::qword(answer), needed);
        asm.jump_if(Condition::NOT_EQUAL, lacking);
    }
    asm.jump(fine);
    asm.bind(lacking);
    let message = format!("error: this program needs x86-64-{lack}\n");
    let text = asm.table(message.as_bytes());
    asm.lea(RSI, text);
    system_call(asm, linux::WRITE, &[(RDI, 2), (RDX, message.len() as i64)]);
    system_call(asm, linux::EXIT_GROUP, &[(RDI, TRAP_STATUS)]);
    asm.bind(fine);
}

/// C's `main`: catches signals, then calls `main` on a large stack, or on this one if there is no room.
fn start(main: FuncId, cpu: Cpu) -> Code {
    let mut asm = Assembler::small();
    let saved = [RBX, RDI, RSI, RDX];
    let run = asm.label();
    pin_frame(&mut asm);
    saved.into_iter().for_each(|reg| push(&mut asm, reg));
    asm.unwind(Offset(x86::dwarf(RBX), -24));
    check_processor(&mut asm, cpu);
    asm.copy(RBX, RSP);

    asm.lea(RAX, routine(Routine::BrokenPipe));
    set_action(&mut asm, linux::SIGPIPE, Some(linux::PIPE_FLAGS));
    map(&mut asm, SIGNAL_STACK_BYTES);
    asm.jump_if(Condition::LESS, run);
    push_value(&mut asm, SIGNAL_STACK_BYTES as i64);
    push_value(&mut asm, 0);
    push(&mut asm, RAX);
    asm.copy(RDI, RSP);
    system_call(&mut asm, linux::SIGALTSTACK, &[(RSI, 0)]);
    asm.lea(RAX, routine(Routine::Fault));
    set_action(&mut asm, linux::SIGSEGV, Some(linux::FAULT_FLAGS));

    map(&mut asm, GUARD_BYTES + STACK_BYTES);
    asm.jump_if(Condition::LESS, run);
    asm.lea(RBX, Place::at(RAX, (GUARD_BYTES + STACK_BYTES) as i32));
    asm.copy(RDI, RAX);
    system_call(&mut asm, linux::MPROTECT, &[(RSI, GUARD_BYTES as i64), (RDX, 0)]);

    asm.bind(run);
    asm.copy(RSP, RBX);
    for (reg, offset) in saved.into_iter().zip((1..).map(|slot| -8 * slot)).skip(1) {
        asm.op(Mov_r64_rm64, &[Place::qword(reg), Place::at(RBP, offset)]);
    }
    asm.op(Call_rel32_64, &[Place::Target(Referent::Function(main), 0)]);
    asm.op(Mov_r64_rm64, &[Place::qword(RBX), Place::at(RBP, -8)]);
    asm.op(Leaveq, &[]);
    asm.unwind(Cfa(x86::dwarf(RSP), 8));
    asm.op(Retnq, &[]);
    asm.finish()
}

/// Where in [`fault`] the code that returns from a signal is: just past a short jump.
const RESTORER_OFFSET: i32 = 2;

/// Handles a memory fault. One at a fault site is a trap, and one near the stack pointer an overflow. Any other happens
/// again, and is then fatal.
fn fault(program: &Program<'_>) -> Code {
    let mut asm = Assembler::small();
    let handle = asm.label();
    asm.unwind(Undefined(RETURN_ADDRESS));
    asm.jump(handle);
    system_call(&mut asm, linux::RT_SIGRETURN, &[]);
    asm.bind(handle);
    // Returning from the signal puts back every register.
    let (address, other) = (report::FLOOR, asm.label());
    asm.op(Mov_r64_rm64, &[Place::qword(address), Place::at(RSI, linux::FAULT_ADDRESS_IN_INFO)]);
    asm.op(Mov_r64_rm64, &[Place::qword(report::PC), Place::at(RDX, linux::RIP_IN_CONTEXT)]);
    asm.op(Mov_r64_rm64, &[Place::qword(report::SP), Place::at(RDX, linux::RSP_IN_CONTEXT)]);
    if program.traps().contains(&TrapCause::OutOfBounds.into()) {
        trap_if_at_site(&mut asm);
    }
    asm.lea(RAX, Place::at(address, PAGE));
    asm.op(Sub_r64_rm64, &[Place::qword(RAX), Place::qword(report::SP)]);
    asm.alu(&x86::CMP, Place::qword(RAX), GUARD_BYTES as i32);
    asm.jump_if(Condition::ABOVE, other);
    // The backtrace is looked for above the page that faulted, and C may have gone more than a page into the guard.
    asm.alu(&x86::AND, Place::qword(address), -PAGE);
    asm.copy(RDI, address);
    system_call(&mut asm, linux::MPROTECT, &[(RSI, GUARD_BYTES as i64), (RDX, linux::READ_WRITE)]);
    asm.alu(&x86::ADD, Place::qword(report::FLOOR), PAGE);
    report::set_wording(&mut asm, program.symbols(), TrapCause::StackOverflow.into());
    asm.op(Call_rel32_64, &[routine(Routine::Report)]);
    asm.bind(other);
    asm.op(Retnq, &[]);
    asm.finish()
}

/// If the stopped instruction is an access that may fault, goes on as if it had called its trap.
fn trap_if_at_site(asm: &mut Assembler) {
    let absent = asm.label();
    asm.alu(&x86::ADD, Place::qword(report::PC), 1);
    report::require_site(asm, absent);
    asm.copy(RSP, report::SP);
    push(asm, report::PC);
    asm.op(Jmp_rel32_64, &[routine(Routine::Trap(TrapCause::OutOfBounds.into()))]);
    asm.bind(absent);
    asm.alu(&x86::SUB, Place::qword(report::PC), 1);
}

/// Ends the process quietly at the second failed write since the reader of standard output left.
///
/// The first is the program's to deal with: it may be the flush before an error message. One that ignores it would
/// print into the void for ever. A write to any other broken pipe just fails.
fn broken_pipe() -> Code {
    let mut asm = Assembler::small();
    let (done, pollfd) = (asm.label(), Place::at(RSP, -8));
    // Descriptor 1, with no events asked for.
    asm.set(RAX, 1);
    asm.op(Mov_rm64_r64, &[pollfd, Place::qword(RAX)]);
    asm.lea(RDI, pollfd);
    system_call(&mut asm, linux::POLL, &[(RSI, 1), (RDX, 0)]);
    asm.op(Mov_r64_rm64, &[Place::qword(RAX), pollfd]);
    asm.op(Shr_rm64_imm8, &[Place::qword(RAX), Place::byte(linux::SEEN_IN_POLLFD)]);
    asm.alu(&x86::AND, Place::qword(RAX), linux::POLL_CLOSED);
    asm.jump_if(Condition::EQUAL, done);
    asm.op(Bts_rm64_imm8, &[Place::Target(Referent::State, 0), Place::byte(WRITE_HAS_FAILED)]);
    asm.jump_if(Condition::ABOVE_OR_EQUAL, done);
    system_call(&mut asm, linux::EXIT_GROUP, &[(RDI, 0)]);
    asm.bind(done);
    asm.op(Retnq, &[]);
    asm.finish()
}

/// Looks each name up in libm, which leads on to libc, and stores its address in the import's word.
pub(crate) fn bind(imports: &[(Referent, &str)]) -> Code {
    const LAZY: i64 = 1;
    let mut asm = Assembler::small();
    let library = Place::at(RBP, -8);
    pin_frame(&mut asm);
    asm.alu(&x86::SUB, Place::qword(RSP), 16);
    let file = c_string(&mut asm, "libm.so.6");
    asm.lea(RDI, file);
    asm.set(RSI, LAZY);
    call_libc(&mut asm, Libc::Dlopen);
    asm.op(Mov_rm64_r64, &[library, Place::qword(RAX)]);
    for &(import, name) in imports {
        let name = c_string(&mut asm, name);
        asm.op(Mov_r64_rm64, &[Place::qword(RDI), library]);
        asm.lea(RSI, name);
        call_libc(&mut asm, Libc::Dlsym);
        asm.op(Mov_rm64_r64, &[Place::Target(import, 0), Place::qword(RAX)]);
    }
    asm.op(Leaveq, &[]);
    asm.unwind(Cfa(x86::dwarf(RSP), 8));
    asm.op(Retnq, &[]);
    asm.finish()
}
