//! The run-time support of an object file: reporting traps, and an executable's start.

use gimli::write::CallFrameInstruction::{Cfa, CfaOffset, CfaRegister, Offset, Undefined};
use iced_x86::Code::*;
use shoal_codegen::code::{COLUMN_BITS, Code, LINE_BITS, Libc, Referent, Routine};
use shoal_codegen::link::{GUARD_BYTES, Program, STACK_BYTES};
use shoal_codegen::registers::Reg;
use shoal_ir_graph::{FuncId, TrapCause};

use crate::assembler::{Assembler, Place};
use crate::x86::{self, Condition, R8, R9, R10, R12, R13, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};

/// The stack on which an overflow is reported.
const SIGNAL_STACK_BYTES: usize = 1 << 20;
const TRAP_STATUS: i64 = 70;
/// The bits of the state: the trap hook has been called; a write has failed since standard output was closed.
const HOOK_HAS_RUN: i64 = 0;
const WRITE_HAS_FAILED: i64 = 1;

pub(crate) const RETURN_ADDRESS: gimli::Register = gimli::X86_64::RA;

/// The routines that `program` needs. `main` is the function that an executable starts in.
pub(crate) fn routines(program: &Program<'_>, main: Option<FuncId>) -> Vec<(Routine, Code)> {
    let mut kinds = program.traps().to_vec();
    let mut routines = Vec::new();
    if let Some(main) = main {
        routines.extend([
            (Routine::Main, start(main)),
            (Routine::Fault, fault(kinds.contains(&TrapCause::OutOfBounds.into()))),
            (Routine::BrokenPipe, broken_pipe()),
        ]);
        kinds.retain(|&kind| kind != TrapCause::StackOverflow.into());
        kinds.push(TrapCause::StackOverflow.into());
    }
    if !kinds.is_empty() {
        routines.push((Routine::Report, report(program)));
    }
    routines.extend(
        kinds
            .into_iter()
            .map(|kind| (Routine::Trap(kind), trap(program.symbols().trap_message(kind.cause, kind.code)))),
    );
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

fn trap(message: &str) -> Code {
    let mut asm = Assembler::small();
    let message = c_string(&mut asm, message);
    asm.lea(RSI, message);
    asm.op(Jmp_rel32_64, &[routine(Routine::Report)]);
    asm.finish()
}

/// Takes a packed position and a message. Runs the hook, prints both and exits.
fn report(program: &Program<'_>) -> Code {
    let mut asm = Assembler::small();
    let (position, message) = (R12, R13);
    pin_frame(&mut asm);
    asm.alu(&x86::AND, Place::qword(RSP), -16);
    asm.copy(position, RDI);
    asm.copy(message, RSI);
    // A reader that has left must not hide the error.
    asm.set(RAX, linux::IGNORE);
    set_action(&mut asm, linux::SIGPIPE, None);
    if let Some(hook) = program.symbols().trap_hook() {
        // The hook runs only once, in case it traps too.
        let done = asm.label();
        asm.op(Bts_rm64_imm8, &[Place::Target(Referent::State, 0), Place::byte(HOOK_HAS_RUN)]);
        asm.jump_if(Condition::BELOW, done);
        let is_import = Referent::Function(hook).import_name(program.symbols()).is_some();
        asm.op(if is_import { Call_rm64 } else { Call_rel32_64 }, &[Place::Target(Referent::Function(hook), 0)]);
        asm.bind(done);
    }
    asm.set(RDI, 0);
    call_libc(&mut asm, Libc::Fflush);

    let print = asm.label();
    let bare = c_string(&mut asm, "error: %s\n");
    asm.lea(RSI, bare);
    asm.op(Test_rm64_r64, &[Place::qword(position); 2]);
    asm.jump_if(Condition::EQUAL, print);
    let located = c_string(&mut asm, "error: %s\n --> %s:%u:%u\n");
    asm.lea(RSI, located);
    for (reg, shift, bits) in [(RAX, COLUMN_BITS + LINE_BITS, 14), (R8, COLUMN_BITS, LINE_BITS), (R9, 0, COLUMN_BITS)] {
        asm.copy(reg, position);
        asm.op(Shr_rm64_imm8, &[Place::qword(reg), Place::byte(shift.into())]);
        asm.alu(&x86::AND, Place::qword(reg), (1 << bits) - 1);
    }
    let paths = asm.table(&path_table(program.symbols().files()));
    asm.lea(RCX, paths);
    asm.op(
        Mov_r32_rm32,
        &[Place::dword(RAX), Place::Memory { base: Some(RCX), index: Some(RAX), scale: 4, offset: 0 }],
    );
    asm.op(Add_r64_rm64, &[Place::qword(RCX), Place::qword(RAX)]);
    asm.bind(print);
    asm.set(RDI, 2);
    asm.copy(RDX, message);
    asm.set(RAX, 0);
    call_libc(&mut asm, Libc::Dprintf);
    asm.set(RDI, TRAP_STATUS);
    call_libc(&mut asm, Libc::Exit);
    asm.op(Ud2, &[]);
    asm.finish()
}

/// The 32-bit offset of each path, then the paths as C strings.
fn path_table(paths: &[String]) -> Vec<u8> {
    let mut table = vec![0; 4 * paths.len()];
    for (index, path) in paths.iter().enumerate() {
        let offset = table.len() as u32;
        table[4 * index..][..4].copy_from_slice(&offset.to_le_bytes());
        table.extend(path.bytes().chain([0]));
    }
    table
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
fn check_processor(asm: &mut Assembler) {
    /// SSE4.1, SSE4.2 and POPCNT, among the features of CPUID's first leaf.
    const NEEDED: i32 = 1 << 19 | 1 << 20 | 1 << 23;
    const MESSAGE: &str = "error: this program needs x86-64-v2, and this processor lacks SSE4 or POPCNT\n";
    let fine = asm.label();
    asm.set(RAX, 1);
    asm.op(Cpuid, &[]);
    asm.alu(&x86::AND, Place::qword(RCX), NEEDED);
    asm.alu(&x86::CMP, Place::qword(RCX), NEEDED);
    asm.jump_if(Condition::EQUAL, fine);
    let message = asm.table(MESSAGE.as_bytes());
    asm.lea(RSI, message);
    system_call(asm, linux::WRITE, &[(RDI, 2), (RDX, MESSAGE.len() as i64)]);
    system_call(asm, linux::EXIT_GROUP, &[(RDI, TRAP_STATUS)]);
    asm.bind(fine);
}

/// C's `main`: catches signals, then calls `main` on a large stack, or on this one if there is no room.
fn start(main: FuncId) -> Code {
    let mut asm = Assembler::small();
    let saved = [RBX, RDI, RSI, RDX];
    let run = asm.label();
    pin_frame(&mut asm);
    saved.into_iter().for_each(|reg| push(&mut asm, reg));
    asm.unwind(Offset(x86::dwarf(RBX), -24));
    check_processor(&mut asm);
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
fn fault(has_sites: bool) -> Code {
    let mut asm = Assembler::small();
    let handle = asm.label();
    asm.unwind(Undefined(RETURN_ADDRESS));
    asm.jump(handle);
    system_call(&mut asm, linux::RT_SIGRETURN, &[]);
    asm.bind(handle);
    if has_sites {
        trap_if_at_site(&mut asm);
    }
    let other = asm.label();
    asm.op(Mov_r64_rm64, &[Place::qword(RAX), Place::at(RSI, linux::FAULT_ADDRESS_IN_INFO)]);
    asm.op(Sub_r64_rm64, &[Place::qword(RAX), Place::at(RDX, linux::RSP_IN_CONTEXT)]);
    asm.alu(&x86::ADD, Place::qword(RAX), 4096);
    asm.alu(&x86::CMP, Place::qword(RAX), GUARD_BYTES as i32);
    asm.jump_if(Condition::ABOVE, other);
    asm.set(RDI, 0);
    asm.op(Call_rel32_64, &[routine(Routine::Trap(TrapCause::StackOverflow.into()))]);
    asm.bind(other);
    asm.op(Retnq, &[]);
    asm.finish()
}

/// Looks the stopped instruction up in [`Referent::FaultSites`]. Keeps the handler's arguments if it is not there.
fn trap_if_at_site(asm: &mut Assembler) {
    const ENTRY_BYTES: i32 = 12;
    let (next, absent) = (asm.label(), asm.label());
    asm.lea(RAX, routine(Routine::Fault));
    asm.op(Sub_r64_rm64, &[Place::qword(RAX), Place::at(RDX, linux::RIP_IN_CONTEXT)]);
    asm.lea(RCX, Place::Target(Referent::FaultSites, -ENTRY_BYTES));
    asm.bind(next);
    asm.alu(&x86::ADD, Place::qword(RCX), ENTRY_BYTES);
    asm.op(Mov_r32_rm32, &[Place::dword(R8), Place::at(RCX, 0)]);
    asm.op(Test_rm64_r64, &[Place::qword(R8); 2]);
    asm.jump_if(Condition::EQUAL, absent);
    asm.op(Cmp_r64_rm64, &[Place::qword(R8), Place::qword(RAX)]);
    asm.jump_if(Condition::NOT_EQUAL, next);
    asm.op(Mov_r64_rm64, &[Place::qword(RDI), Place::at(RCX, 4)]);
    asm.op(Call_rel32_64, &[routine(Routine::Trap(TrapCause::OutOfBounds.into()))]);
    asm.bind(absent);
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
