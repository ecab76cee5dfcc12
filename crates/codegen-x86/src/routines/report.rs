//! Reporting a trap in an object file: its message, and a backtrace from the table of [`sites`].
//!
//! This prints what `shoal_ir_graph::Backtrace` displays. It is assembly because every executable has it, and would
//! otherwise take the time to compile it.

use iced_x86::Code::*;
use shoal_codegen::code::{Code, Libc, Referent, Routine, TrapKind};
use shoal_codegen::emit::{Frame, Label};
use shoal_codegen::link::{GUARD_BYTES, Program, sites};
use shoal_codegen::registers::Reg;
use shoal_ir_graph::{Backtrace, Symbols};

use super::{HOOK_HAS_RUN, TRAP_STATUS, c_string, call_libc, linux, pin_frame, push, routine, set_action};
use crate::assembler::{Assembler, Place};
use crate::x86::{self, Condition, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};

/// A return address, and the stack pointer that its frame has there. [`report`] is given those of the trap.
pub(super) const PC: Reg = R12;
pub(super) const SP: Reg = R13;
/// Zero, unless the stack has overflowed and no return address is known yet. Then it is the lowest address to look at
/// for one, and [`PC`] is the instruction that faulted.
pub(super) const FLOOR: Reg = RBX;
const TABLE: Reg = R14;
/// The end of the frames that have been printed. The one that is being looked at lies there.
const FRAME: Reg = R15;

/// The fields of a record of the table.
mod field {
    pub(super) const KEY: i32 = 0;
    pub(super) const DEPTH: i32 = 8;
    pub(super) const NAME: i32 = 0;
    pub(super) const PATH: i32 = 8;
    pub(super) const SCOPE: i32 = 16;
    pub(super) const LINE: i32 = 24;
    pub(super) const COLUMN: i32 = 32;
}

/// A frame, as it is printed.
mod frame {
    pub(super) const NAME: i32 = 0;
    pub(super) const PATH: i32 = 8;
    pub(super) const LINE: i32 = 16;
    pub(super) const COLUMN: i32 = 24;
    pub(super) const BYTES: i32 = 32;
}

/// A return address that has been met. These are pushed below the locals, so that a deep recursion takes no look-ups.
mod met {
    pub(super) const PC: i32 = 0;
    pub(super) const DEPTH: i32 = 8;
    /// How many frames it stands for.
    pub(super) const FRAMES: i32 = 16;
    pub(super) const BYTES: i32 = 32;
}

/// The locals of [`report`], as offsets from `rbp`.
mod local {
    pub(super) const DETAILS: [i32; 2] = [-8, -16];
    pub(super) const MESSAGE: i32 = -24;
    pub(super) const DETAILS_FORMAT: i32 = -32;
    /// The frames that have been left out since the last line.
    pub(super) const REPEATS: i32 = -40;
    pub(super) const RECORD: i32 = REPEATS - super::RECORD_BYTES;
    /// Room for the frame that is one too many.
    pub(super) const LAST_FRAME: i32 = RECORD - super::frame::BYTES;
    pub(super) const FRAMES: i32 = LAST_FRAME - super::frame::BYTES * super::Backtrace::MAX_FRAMES as i32;
}

const RECORD_BYTES: i32 = 8 * sites::FIELDS as i32;
/// The low bit of a row's key.
const SITE: i64 = 0;
const FUNCTION: i64 = 1;

fn local(offset: i32) -> Place {
    Place::at(RBP, offset)
}

fn record(field: i32) -> Place {
    local(local::RECORD + field)
}

fn load(asm: &mut Assembler, reg: Reg, from: Place) {
    asm.op(Mov_r64_rm64, &[Place::qword(reg), from]);
}

fn store(asm: &mut Assembler, to: Place, reg: Reg) {
    asm.op(Mov_rm64_r64, &[to, Place::qword(reg)]);
}

/// Copies a word through `rax`.
fn transfer(asm: &mut Assembler, to: Place, from: Place) {
    load(asm, RAX, from);
    store(asm, to, RAX);
}

fn clear(asm: &mut Assembler, place: Place) {
    asm.alu(&x86::AND, place, 0);
}

fn jump_on_zero(asm: &mut Assembler, place: Place, condition: Condition, to: Label) {
    asm.alu(&x86::CMP, place, 0);
    asm.jump_if(condition, to);
}

fn jump_on_order(asm: &mut Assembler, left: Reg, condition: Condition, right: Place, to: Label) {
    asm.op(Cmp_r64_rm64, &[Place::qword(left), right]);
    asm.jump_if(condition, to);
}

/// A [`Routine::Trap`].
pub(super) fn trap(symbols: &Symbols, kind: TrapKind) -> Code {
    let mut asm = Assembler::small();
    load(&mut asm, PC, Place::at(RSP, 0));
    asm.lea(SP, Place::at(RSP, 8));
    asm.set(FLOOR, 0);
    set_wording(&mut asm, symbols, kind);
    asm.op(Jmp_rel32_64, &[routine(Routine::Report)]);
    asm.finish()
}

/// Gives [`report`] the message in `rdx`, and in `rcx` the format of the details, which are in `rdi` and `rsi`.
pub(super) fn set_wording(asm: &mut Assembler, symbols: &Symbols, kind: TrapKind) {
    let details: String = kind.detail_words().iter().map(|words| format!("{words}%ld")).collect();
    let details = if details.is_empty() { details } else { format!("\n  {details}") };
    for (reg, text) in [(RDX, symbols.trap_message(kind.cause, kind.code)), (RCX, &details)] {
        let text = c_string(asm, text);
        asm.lea(reg, text);
    }
}

/// Runs the hook, prints the error and exits.
pub(super) fn report(program: &Program<'_>, is_executable: bool) -> Code {
    let mut asm = Assembler::small();
    pin_frame(&mut asm);
    [RDI, RSI, RDX, RCX].into_iter().for_each(|reg| push(&mut asm, reg));
    asm.lea(RSP, local(local::FRAMES));
    asm.alu(&x86::AND, Place::qword(RSP), -16);
    flush_output(&mut asm, program);
    asm.lea(TABLE, Place::Target(Referent::Sites, 0));
    asm.lea(FRAME, local(local::FRAMES));
    clear(&mut asm, local(local::REPEATS));

    print_headline(&mut asm);
    print_backtrace(&mut asm, is_executable);
    print(&mut asm, "\n");
    asm.set(RDI, TRAP_STATUS);
    call_libc(&mut asm, Libc::Exit);
    asm.op(Ud2, &[]);
    asm.finish()
}

fn flush_output(asm: &mut Assembler, program: &Program<'_>) {
    // A reader that has left must not hide the error.
    asm.set(RAX, linux::IGNORE);
    set_action(asm, linux::SIGPIPE, None);
    asm.alu(&x86::ADD, Place::qword(RSP), 32);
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
    call_libc(asm, Libc::Fflush);
}

/// Prints on standard error, with arguments in `rdx` and `rcx`.
fn print(asm: &mut Assembler, format: &str) {
    let format = c_string(asm, format);
    asm.lea(RSI, format);
    print_formatted(asm);
}

/// As [`print`], with the format in `rsi`.
fn print_formatted(asm: &mut Assembler) {
    asm.set(RDI, 2);
    asm.set(RAX, 0);
    call_libc(asm, Libc::Dprintf);
}

fn print_headline(asm: &mut Assembler) {
    let placed = asm.label();
    load(asm, RDX, local(local::MESSAGE));
    print(asm, "error: %s");
    jump_on_zero(asm, Place::qword(FLOOR), Condition::NOT_EQUAL, placed);
    find(asm, SITE);
    asm.jump_if(Condition::NOT_EQUAL, placed);
    next_frame(asm);
    print_place(asm);
    asm.bind(placed);
    load(asm, RSI, local(local::DETAILS_FORMAT));
    load(asm, RDX, local(local::DETAILS[0]));
    load(asm, RCX, local(local::DETAILS[1]));
    print_formatted(asm);
}

fn print_place(asm: &mut Assembler) {
    let done = asm.label();
    load(asm, RDX, Place::at(FRAME, frame::PATH));
    jump_on_zero(asm, Place::qword(RDX), Condition::EQUAL, done);
    asm.op(Add_r64_rm64, &[Place::qword(RDX), Place::qword(TABLE)]);
    load(asm, RCX, Place::at(FRAME, frame::LINE));
    print(asm, " at %s:%u");
    load(asm, RDX, Place::at(FRAME, frame::COLUMN));
    jump_on_zero(asm, Place::qword(RDX), Condition::EQUAL, done);
    print(asm, ":%u");
    asm.bind(done);
}

fn print_repeats(asm: &mut Assembler) {
    let done = asm.label();
    load(asm, RDX, local(local::REPEATS));
    jump_on_zero(asm, Place::qword(RDX), Condition::EQUAL, done);
    print(asm, "\n  ... and %lu more of the above");
    clear(asm, local(local::REPEATS));
    asm.bind(done);
}

/// Follows the return addresses for as long as they are sites. Only an executable reports an overflow.
fn print_backtrace(asm: &mut Assembler, is_executable: bool) {
    let [walk, is_new, show, step, overflowed, done] = [(); 6].map(|()| asm.label());
    jump_on_zero(asm, Place::qword(FLOOR), Condition::EQUAL, walk);
    asm.alu(&x86::ADD, Place::qword(PC), 1);
    find(asm, FUNCTION);
    asm.jump(show);

    asm.bind(walk);
    find_met(asm, is_new);
    load(asm, RCX, Place::at(RAX, met::FRAMES));
    asm.op(Add_rm64_r64, &[local(local::REPEATS), Place::qword(RCX)]);
    asm.bind(step);
    asm.op(Add_r64_rm64, &[Place::qword(SP), Place::at(RAX, met::DEPTH)]);
    load(asm, PC, Place::at(SP, -8));
    asm.jump(walk);

    asm.bind(is_new);
    find(asm, SITE);
    asm.jump_if(Condition::NOT_EQUAL, done);
    asm.bind(show);
    asm.alu(&x86::SUB, Place::qword(RSP), met::BYTES);
    store(asm, Place::at(RSP, met::PC), PC);
    transfer(asm, Place::at(RSP, met::DEPTH), record(field::DEPTH));
    clear(asm, Place::at(RSP, met::FRAMES));
    print_frames(asm, done);
    jump_on_zero(asm, Place::qword(FLOOR), Condition::NOT_EQUAL, overflowed);
    asm.copy(RAX, RSP);
    asm.jump(step);

    asm.bind(overflowed);
    if is_executable {
        load(asm, RCX, Place::at(RSP, met::DEPTH));
        asm.alu(&x86::ADD, Place::qword(RSP), met::BYTES);
        skip_open_frame(asm);
        find_return_address(asm, walk);
    }
    asm.bind(done);
    print_repeats(asm);
}

/// Leaves in `rax` the address of what is known of [`PC`], or jumps to `is_new`.
fn find_met(asm: &mut Assembler, is_new: Label) {
    let next = asm.label();
    asm.lea(RAX, Place::at(RSP, -met::BYTES));
    asm.lea(RCX, local(local::FRAMES - met::BYTES));
    asm.bind(next);
    asm.alu(&x86::ADD, Place::qword(RAX), met::BYTES);
    jump_on_order(asm, RAX, Condition::ABOVE, Place::qword(RCX), is_new);
    jump_on_order(asm, PC, Condition::NOT_EQUAL, Place::at(RAX, met::PC), next);
}

/// Moves [`SP`] up to the return address of the function that overflowed, whose depth is in `rcx`, unless it was still
/// saving registers or may have been probing.
fn skip_open_frame(asm: &mut Assembler) {
    const REX_B: i64 = 0x41;
    const PUSH: i32 = 0x50;
    let [opcode, done] = [(); 2].map(|()| asm.label());
    asm.alu(&x86::CMP, Place::qword(RCX), Frame::PAGE);
    asm.jump_if(Condition::ABOVE_OR_EQUAL, done);
    asm.op(Movzx_r32_rm8, &[Place::dword(RAX), Place::at(PC, -1)]);
    asm.op(Cmp_rm8_imm8, &[Place::at(PC, -1), Place::byte(REX_B)]);
    asm.jump_if(Condition::NOT_EQUAL, opcode);
    asm.op(Movzx_r32_rm8, &[Place::dword(RAX), Place::at(PC, 0)]);
    asm.bind(opcode);
    asm.alu(&x86::AND, Place::qword(RAX), !7);
    asm.alu(&x86::CMP, Place::qword(RAX), PUSH);
    asm.jump_if(Condition::EQUAL, done);
    asm.lea(SP, Place::Memory { base: Some(SP), index: Some(RCX), scale: 1, offset: -8 });
    asm.bind(done);
}

/// Searches the stack for a site, since the overflow may have come in C, whose frames the table does not have.
fn find_return_address(asm: &mut Assembler, found: Label) {
    let [next, done] = [(); 2].map(|()| asm.label());
    asm.op(Cmp_r64_rm64, &[Place::qword(SP), Place::qword(FLOOR)]);
    asm.op(Cmovb_r64_rm64, &[Place::qword(SP), Place::qword(FLOOR)]);
    let limit = FLOOR;
    asm.lea(limit, Place::Memory { base: Some(SP), index: Some(RCX), scale: 1, offset: GUARD_BYTES as i32 });
    asm.bind(next);
    jump_on_order(asm, SP, Condition::ABOVE, Place::qword(limit), done);
    load(asm, PC, Place::at(SP, 0));
    asm.alu(&x86::ADD, Place::qword(SP), 8);
    for (bound, beyond) in [(Referent::Text, Condition::BELOW), (Referent::Routine(Routine::Report), Condition::ABOVE)]
    {
        asm.lea(RAX, Place::Target(bound, 0));
        jump_on_order(asm, PC, beyond, Place::qword(RAX), next);
    }
    // Above the start of the program, the stack ends.
    asm.lea(RAX, routine(Routine::Main));
    jump_on_order(asm, PC, Condition::ABOVE, Place::qword(RAX), done);
    find(asm, SITE);
    asm.jump_if(Condition::NOT_EQUAL, next);
    asm.set(FLOOR, 0);
    asm.jump(found);
    asm.bind(done);
}

/// Prints or counts each frame of the record's place. Jumps to `cut` if there is no room for one.
fn print_frames(asm: &mut Assembler, cut: Label) {
    let [next, compare, is_new, has_room, done] = [(); 5].map(|()| asm.label());
    asm.bind(next);
    jump_on_zero(asm, record(field::SCOPE), Condition::EQUAL, done);
    next_frame(asm);
    jump_on_zero(asm, Place::at(FRAME, frame::NAME), Condition::EQUAL, next);
    asm.alu(&x86::ADD, Place::at(RSP, met::FRAMES), 1);

    asm.lea(RCX, local(local::FRAMES - frame::BYTES));
    asm.bind(compare);
    asm.alu(&x86::ADD, Place::qword(RCX), frame::BYTES);
    jump_on_order(asm, RCX, Condition::EQUAL, Place::qword(FRAME), is_new);
    for offset in (0..frame::BYTES).step_by(8) {
        load(asm, RAX, Place::at(RCX, offset));
        jump_on_order(asm, RAX, Condition::NOT_EQUAL, Place::at(FRAME, offset), compare);
    }
    asm.alu(&x86::ADD, local(local::REPEATS), 1);
    asm.jump(next);

    asm.bind(is_new);
    print_repeats(asm);
    asm.lea(RAX, local(local::LAST_FRAME));
    jump_on_order(asm, FRAME, Condition::BELOW, Place::qword(RAX), has_room);
    print(asm, "\n  ... and others");
    asm.jump(cut);
    asm.bind(has_room);
    load(asm, RDX, Place::at(FRAME, frame::NAME));
    asm.op(Add_r64_rm64, &[Place::qword(RDX), Place::qword(TABLE)]);
    print(asm, "\n  in %s");
    print_place(asm);
    asm.alu(&x86::ADD, Place::qword(FRAME), frame::BYTES);
    asm.jump(next);
    asm.bind(done);
}

/// Fills in [`FRAME`] from the record's place, which then becomes that of the call that it was inlined through.
fn next_frame(asm: &mut Assembler) {
    transfer(asm, Place::at(FRAME, frame::LINE), record(field::LINE));
    transfer(asm, Place::at(FRAME, frame::COLUMN), record(field::COLUMN));
    load(asm, R8, record(field::SCOPE));
    asm.op(Add_r64_rm64, &[Place::qword(R8), Place::qword(TABLE)]);
    asm.lea(RDX, record(0));
    clear_record(asm);
    add_record(asm);
    transfer(asm, Place::at(FRAME, frame::NAME), record(field::NAME));
    transfer(asm, Place::at(FRAME, frame::PATH), record(field::PATH));
}

/// Reads the row of this kind for [`PC`] into the record. For a site, the flags say "equal" if there is one.
fn find(asm: &mut Assembler, kind: i64) {
    asm.copy(RDI, PC);
    asm.set(RSI, kind);
    asm.lea(RDX, record(0));
    asm.op(Call_rel32_64, &[routine(Routine::FindRow)]);
}

/// Jumps to `otherwise` unless [`PC`] is a site. Uses the stack below its pointer, and keeps `rbx` and `rbp`.
pub(super) fn require_site(asm: &mut Assembler, otherwise: Label) {
    asm.copy(RDI, PC);
    asm.set(RSI, SITE);
    asm.lea(RDX, Place::at(RSP, -8 - RECORD_BYTES));
    asm.op(Call_rel32_64, &[routine(Routine::FindRow)]);
    asm.jump_if(Condition::NOT_EQUAL, otherwise);
}

/// A [`Routine::FindRow`]. It takes an address, the low bit of a key, and room for a record.
pub(super) fn find_row() -> Code {
    let mut asm = Assembler::small();
    let next = asm.label();
    asm.lea(RAX, Place::Target(Referent::Text, 0));
    asm.op(Sub_r64_rm64, &[Place::qword(RDI), Place::qword(RAX)]);
    asm.lea(RDI, Place::Memory { base: Some(RSI), index: Some(RDI), scale: 2, offset: 0 });
    asm.lea(R8, Place::Target(Referent::Sites, 0));
    asm.op(Mov_r32_rm32, &[Place::dword(RAX), Place::at(R8, 0)]);
    asm.op(Add_r64_rm64, &[Place::qword(R8), Place::qword(RAX)]);
    clear_record(&mut asm);
    asm.bind(next);
    add_record(&mut asm);
    jump_on_order(&mut asm, RDI, Condition::ABOVE, Place::at(RDX, field::KEY), next);
    load(&mut asm, RAX, Place::at(RDX, field::KEY));
    asm.op(And_r64_rm64, &[Place::qword(RAX), Place::qword(RSI)]);
    jump_on_order(&mut asm, RAX, Condition::NOT_EQUAL, Place::qword(RSI), next);
    asm.op(Cmp_r64_rm64, &[Place::qword(RDI), Place::at(RDX, field::KEY)]);
    asm.op(Retnq, &[]);
    asm.finish()
}

fn clear_record(asm: &mut Assembler) {
    (0..RECORD_BYTES).step_by(8).for_each(|offset| clear(asm, Place::at(RDX, offset)));
}

/// Adds the numbers that `r8` points to, and then past, to the record at `rdx`. Keeps `rdi` and `rsi`.
fn add_record(asm: &mut Assembler) {
    let (number, shift, index, byte, bits) = (RAX, RCX, R9, R10, R11);
    let [next_number, next_byte] = [(); 2].map(|()| asm.label());
    let by_shift = |reg: Reg| [Place::qword(reg), Place::Reg(shift, x86::Size::Byte)];
    asm.set(index, 0);
    asm.bind(next_number);
    asm.set(number, 0);
    asm.set(shift, 0);
    asm.bind(next_byte);
    asm.op(Movzx_r32_rm8, &[Place::dword(byte), Place::at(R8, 0)]);
    asm.alu(&x86::ADD, Place::qword(R8), 1);
    asm.copy(bits, byte);
    asm.alu(&x86::AND, Place::qword(bits), 0x7f);
    asm.op(Shl_rm64_CL, &by_shift(bits));
    asm.op(Or_r64_rm64, &[Place::qword(number), Place::qword(bits)]);
    asm.alu(&x86::ADD, Place::qword(shift), 7);
    asm.alu(&x86::CMP, Place::qword(byte), 0x7f);
    asm.jump_if(Condition::ABOVE, next_byte);
    // The last bit that was read is the sign.
    asm.op(Neg_rm64, &[Place::qword(shift)]);
    asm.op(Shl_rm64_CL, &by_shift(number));
    asm.op(Sar_rm64_CL, &by_shift(number));
    asm.op(
        Add_rm64_r64,
        &[Place::Memory { base: Some(RDX), index: Some(index), scale: 8, offset: 0 }, Place::qword(number)],
    );
    asm.alu(&x86::ADD, Place::qword(index), 1);
    asm.alu(&x86::CMP, Place::qword(index), sites::FIELDS as i32);
    asm.jump_if(Condition::BELOW, next_number);
}
