//! All that is particular to the processor that we run on: x86-64, under the System V convention.

use std::arch::naked_asm;
use std::mem::offset_of;

use gimli::{Register, X86_64};
use shoal_codegen::Cpu;
use shoal_ir_graph::Type;

use crate::{signals, trap};

pub(crate) const PROGRAM_COUNTER: Register = X86_64::RA;
pub(crate) const STACK_POINTER: Register = X86_64::RSP;
/// What a frame is measured from while its prologue probes the stack.
pub(crate) const PROBING_BASE: Register = X86_64::R11;
pub(crate) const CALLEE_SAVED: [Register; 6] =
    [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];
/// The bytes that a call pushes: its return address.
pub(crate) const ENTRY_DEPTH: u32 = 8;

/// Why this processor cannot run code for `cpu`, if it cannot.
pub(crate) fn shortcoming(cpu: Cpu) -> Option<&'static str> {
    if cpu > Cpu::native() {
        return Some("this code needs x86-64-v3, and this processor lacks AVX2, FMA, BMI or LZCNT");
    }
    let is_enough =
        is_x86_feature_detected!("sse4.1") && is_x86_feature_detected!("sse4.2") && is_x86_feature_detected!("popcnt");
    (!is_enough).then_some("shoal's machine code needs x86-64-v2, and this processor lacks SSE4 or POPCNT")
}

/// A call, as [`enter`] makes it.
#[repr(C)]
pub(crate) struct Entry {
    function: usize,
    /// The arguments, and afterwards the results.
    general: [i64; 8],
    floats: [[i64; 2]; 8],
    on_stack: *const i64,
    stack_count: usize,
    /// Where the call's stack starts, or 0 to stay on this one.
    pub(crate) stack: usize,
    /// The frame pointer of [`enter`].
    resume: usize,
}

impl Entry {
    #[inline]
    pub(crate) fn new(function: usize) -> Self {
        let on_stack = std::ptr::null();
        Self { function, general: [0; 8], floats: [[0; 2]; 8], on_stack, stack_count: 0, stack: 0, resume: 0 }
    }

    /// Places the arguments. Those that go on the stack wait in `rest`, which must last until the call.
    #[inline]
    pub(crate) fn pass(&mut self, types: &[Type], values: &[i64], rest: &mut Vec<i64>) {
        let (mut general, mut floats) = (self.general[..6].iter_mut(), self.floats.iter_mut());
        let mut values = values.iter().copied();
        for ty in types {
            let mut next = || values.next().unwrap_or_default();
            let words = [next(), if ty.is_vector() { next() } else { 0 }];
            if ty.uses_float_registers()
                && let Some(register) = floats.next()
            {
                *register = words;
            } else if !ty.uses_float_registers()
                && let Some(register) = general.next()
            {
                *register = words[0];
            } else {
                rest.resize(rest.len().next_multiple_of(ty.words()), 0);
                rest.extend(&words[..ty.words()]);
            }
        }
        (self.on_stack, self.stack_count) = (rest.as_ptr(), rest.len());
    }

    #[inline]
    pub(crate) fn results(&self, types: &[Type]) -> impl Iterator<Item = i64> {
        let (mut general, mut floats) = (self.general.iter(), self.floats.iter());
        types.iter().flat_map(move |ty| {
            let words =
                if ty.uses_float_registers() { floats.next().copied() } else { general.next().map(|&word| [word, 0]) };
            words.unwrap_or_default().map(|word| ty.wrap(word)).into_iter().take(ty.words())
        })
    }
}

/// Makes the call. The unwinder follows `rbp`, and so finds its way from the call's stack back to this one.
///
/// # Safety
/// The function must take those arguments, and the stack must be free.
#[unsafe(naked)]
pub(crate) unsafe extern "C-unwind" fn enter(entry: *mut Entry) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        ".irp saved, rbx, r12, r13, r14, r15",
        "push \\saved",
        ".endr",
        ".cfi_offset rbx, -24",
        ".cfi_offset r12, -32",
        ".cfi_offset r13, -40",
        ".cfi_offset r14, -48",
        ".cfi_offset r15, -56",
        "mov rbx, rdi",
        "mov [rbx + {resume}], rbp",
        "mov rax, [rbx + {stack}]",
        "test rax, rax",
        "cmovz rax, rsp",
        "mov rcx, [rbx + {stack_count}]",
        "lea rdx, [8 * rcx]",
        "sub rax, rdx",
        "and rax, -16",
        "lea rsp, [rax + rdx]",
        "jrcxz 3f",
        "mov rsi, [rbx + {on_stack}]",
        "2:",
        "push qword ptr [rsi + 8 * rcx - 8]",
        "dec rcx",
        "jnz 2b",
        "3:",
        "mov rdi, [rbx + {general}]",
        "mov rsi, [rbx + {general} + 8]",
        "mov rdx, [rbx + {general} + 16]",
        "mov rcx, [rbx + {general} + 24]",
        "mov r8, [rbx + {general} + 32]",
        "mov r9, [rbx + {general} + 40]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\n, [rbx + {floats} + 16 * \\n]",
        ".endr",
        "call [rbx + {function}]",
        "mov [rbx + {general}], rax",
        "mov [rbx + {general} + 8], rdx",
        "mov [rbx + {general} + 16], rcx",
        "mov [rbx + {general} + 24], rsi",
        "mov [rbx + {general} + 32], rdi",
        "mov [rbx + {general} + 40], r8",
        "mov [rbx + {general} + 48], r9",
        "mov [rbx + {general} + 56], r10",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rbx + {floats} + 16 * \\n], xmm\\n",
        ".endr",
        "mov rbx, [rbp - 8]",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        function = const offset_of!(Entry, function),
        general = const offset_of!(Entry, general),
        floats = const offset_of!(Entry, floats),
        on_stack = const offset_of!(Entry, on_stack),
        stack_count = const offset_of!(Entry, stack_count),
        stack = const offset_of!(Entry, stack),
        resume = const offset_of!(Entry, resume),
    )
}

/// Returns from the [`enter`] that is making this call, abandoning every frame in between.
///
/// # Safety
/// The call must be under way on this thread.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn leave(entry: *const Entry) -> ! {
    naked_asm!(
        "mov rbp, [rdi + {resume}]",
        "lea rsp, [rbp - 40]",
        ".irp saved, r15, r14, r13, r12, rbx, rbp",
        "pop \\saved",
        ".endr",
        "ret",
        resume = const offset_of!(Entry, resume),
    )
}

/// Defines a function that aligns the stack, and passes its arguments on to another.
macro_rules! aligning {
    ($(#[$doc:meta])* $name:ident calls $callee:path) => {
        $(#[$doc])*
        #[unsafe(naked)]
        pub(crate) unsafe extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                "push rbp",
                ".cfi_def_cfa_offset 16",
                ".cfi_offset rbp, -16",
                "mov rbp, rsp",
                ".cfi_def_cfa_register rbp",
                "and rsp, -16",
                "call {callee}",
                "leave",
                ".cfi_def_cfa rsp, 8",
                "ret",
                ".cfi_endproc",
                callee = sym $callee,
            )
        }
    };
}

aligning! {
    /// Where trap routines jump to.
    trap_entry calls trap::trapped
}

aligning! {
    /// The handler of memory faults. qemu-user 7 starts a handler with its stack misaligned.
    fault_entry calls signals::on_fault
}

/// Where a thread goes on after a stack overflow: from the signal handler, or when the host function returns.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn overflow_entry() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_undefined rip",
        "nop",
        "and rsp, -16",
        "call {overflowed}",
        ".cfi_endproc",
        overflowed = sym trap::overflowed,
    )
}

/// The address of [`overflow_entry`], one byte in: an unwinder looks at the byte before a return address.
pub(crate) fn overflow_address() -> usize {
    (overflow_entry as *const ()).addr() + 1
}

#[inline]
pub(crate) fn stack_pointer() -> usize {
    let address;
    // SAFETY: this only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}

/// Where a thread that a signal has stopped is at.
pub(crate) fn stopped_at(thread: &libc::ucontext_t) -> usize {
    thread.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
}

/// Has the thread go on at [`overflow_entry`]: below its frames, or else on another part of the stack.
pub(crate) fn resume_in_overflow(thread: &mut libc::ucontext_t, stack: Option<usize>) {
    let registers = &mut thread.uc_mcontext.gregs;
    registers[libc::REG_RIP as usize] = overflow_address() as i64;
    registers[libc::REG_RSP as usize] = stack.map_or(registers[libc::REG_RSP as usize], |stack| stack as i64);
}

/// Has the thread go on as if the instruction that it stopped at had called `routine`.
///
/// # Safety
/// It must have stopped in compiled code, which keeps nothing below its stack pointer.
pub(crate) unsafe fn resume_in_call(thread: &mut libc::ucontext_t, routine: usize) {
    let return_address = stopped_at(thread) + 1;
    let registers = &mut thread.uc_mcontext.gregs;
    registers[libc::REG_RSP as usize] -= i64::from(ENTRY_DEPTH);
    // SAFETY: the word is free, and the system keeps a handler's frame clear of it.
    unsafe { crate::pages::at::<usize>(registers[libc::REG_RSP as usize] as usize).write(return_address) };
    registers[libc::REG_RIP as usize] = routine as i64;
}

/// The address of the stack map of the call that returns to `pc`, which a `nop [rip + MAP]` there gives.
///
/// # Safety
/// `pc` must be the start of an instruction.
pub(crate) unsafe fn stack_map_at(pc: usize) -> Option<usize> {
    const NOP: [u8; 3] = [0x0f, 0x1f, 0x05];
    // SAFETY: each byte is read only if those before it show that the instruction goes on.
    unsafe {
        let is_marked = (pc..).zip(NOP).all(|(address, byte)| crate::pages::at::<u8>(address).read() == byte);
        is_marked.then(|| (pc + 7).wrapping_add_signed(crate::pages::at::<i32>(pc + 3).read_unaligned() as isize))
    }
}
