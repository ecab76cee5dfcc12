//! Running code on a stack of its own, and coming back from a trap or an overflow.
//!
//! An overflow is a fault in a guard page, so calls pay nothing for it. The fault handler finds the run through the
//! thread's signal stack, which begins with a [`Header`]; it passes every other fault to the handler before it.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{io, mem, ptr};

use memmap2::{MmapMut, MmapOptions};
use shoal_codegen::link::GUARD_BYTES;
use shoal_ir_graph::{TrapCause, Type};

use crate::PAGE;

/// The trap hook has a stack of its own, as it may read the stack slots of the run that trapped.
const HOOK_STACK_BYTES: usize = 1 << 20;
/// No other signal stack is likely to have just this size, so one that has may be read.
const SIGNAL_STACK_BYTES: usize = 31 * PAGE;
const MAGIC: u64 = u64::from_le_bytes(*b"shoalrun");

/// What handled memory faults before. Signal handlers belong to the process, so this does too; it is set once.
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

/// From low addresses to high: the signal stack, a guard, the hook's stack, a guard, the main stack.
pub(crate) struct Stacks(MmapMut);

const HOOK_TOP: usize = SIGNAL_STACK_BYTES + GUARD_BYTES + HOOK_STACK_BYTES;

#[repr(C)]
struct Header {
    magic: u64,
    /// The address of the word that holds the host's stack pointer.
    state: usize,
}

pub(crate) enum Exit {
    Return { general: i64, vector: i64 },
    Trap { cause: TrapCause, position: u64 },
}

/// What a trap leaves in `rsi`. A return leaves zero.
pub(crate) fn code_of(cause: TrapCause) -> usize {
    cause as usize + 1
}

/// Sets the rights to whole pages.
pub(crate) fn protect(pages: &mut [u8], rights: c_int) -> io::Result<()> {
    // qemu-user refuses an empty range.
    if pages.is_empty() {
        return Ok(());
    }
    // SAFETY: the pages belong to a mapping that no Rust code reads or writes again.
    match unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), rights) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

impl Stacks {
    /// Takes a smaller main stack if the address space has no room for `bytes`.
    pub(crate) fn new(bytes: usize) -> io::Result<Self> {
        let mut bytes = bytes.clamp(GUARD_BYTES, 1 << 44).next_multiple_of(PAGE);
        let mut memory = loop {
            match MmapOptions::new().len(HOOK_TOP + GUARD_BYTES + bytes).stack().no_reserve_swap().map_anon() {
                Err(_) if bytes > 8 << 20 => bytes = (bytes / 4).next_multiple_of(PAGE),
                mapped => break mapped?,
            }
        };
        for guard in [SIGNAL_STACK_BYTES, HOOK_TOP] {
            protect(&mut memory[guard..][..GUARD_BYTES], libc::PROT_NONE)?;
        }
        PREVIOUS.get_or_init(install_handler);
        Ok(Self(memory))
    }

    /// Calls `function`. Until it ends, the word at `state` points at the host's stack, whose top says where to resume.
    ///
    /// # Safety
    /// `function` must take these parameters, and `state` must be the word that its trap routines read.
    pub(crate) unsafe fn run(
        &mut self,
        function: usize,
        params: &[Type],
        values: &[i64],
        state: usize,
        is_hook: bool,
    ) -> Exit {
        let (size, base) = (if is_hook { HOOK_TOP } else { self.0.len() }, self.0.as_mut_ptr());
        let mut registers = [0; 32];
        let (mut general, mut floats, mut on_stack) = ([7, 6, 2, 1, 8, 9].into_iter(), 16..24, 0..);
        // SAFETY: all that is written lies in the mapping, and the signal stack is put back before it can go.
        unsafe {
            let top = base.add(size - (8 * values.len()).next_multiple_of(16));
            for (&ty, &value) in params.iter().zip(values) {
                match if ty.is_float() { floats.next() } else { general.next() } {
                    Some(register) => registers[register] = value,
                    None => top.cast::<i64>().add(on_stack.next().unwrap_or(0)).write(value),
                }
            }
            base.cast::<Header>().write(Header { magic: MAGIC, state });
            let ours = libc::stack_t { ss_sp: base.cast(), ss_flags: 0, ss_size: SIGNAL_STACK_BYTES };
            let mut theirs = mem::zeroed();
            libc::sigaltstack(&ours, &mut theirs);
            let exit = switch_and_call(function, &registers, top, state);
            libc::sigaltstack(&theirs, ptr::null_mut());
            exit
        }
    }
}

/// # Safety
/// As for [`Stacks::run`], with `top` a 16-aligned place in a stack.
unsafe fn switch_and_call(function: usize, registers: &[i64; 32], top: *mut u8, state: usize) -> Exit {
    let (general, vector, position, code): (i64, f64, u64, usize);
    let float = |index: usize| f64::from_bits(registers[16 + index] as u64);
    // SAFETY: however the call ends, it comes to the label with the stack pointer restored. The two registers that
    // cannot be declared as clobbered are saved by hand.
    unsafe {
        std::arch::asm!(
            "push rbx",
            "push rbp",
            "lea rax, [rip + 2f]",
            "push rax",
            "mov [r12], rsp",
            "mov rsp, r13",
            "call r14",
            "mov rsp, [r12]",
            "xor esi, esi",
            "2:",
            "pop rbp",
            "pop rbp",
            "pop rbx",
            inout("r12") state => _, inout("r13") top => _, inout("r14") function => _, out("r15") _,
            inout("rdi") registers[7] => position, inout("rsi") registers[6] => code,
            in("rdx") registers[2], in("rcx") registers[1], in("r8") registers[8], in("r9") registers[9],
            inout("xmm0") float(0) => vector, in("xmm1") float(1), in("xmm2") float(2), in("xmm3") float(3),
            in("xmm4") float(4), in("xmm5") float(5), in("xmm6") float(6), in("xmm7") float(7),
            out("rax") general,
            clobber_abi("C"),
        );
    }
    match TrapCause::ALL.iter().find(|&&cause| code_of(cause) == code) {
        Some(&cause) => Exit::Trap { cause, position },
        None => Exit::Return { general, vector: vector.to_bits() as i64 },
    }
}

fn install_handler() -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that its flags promise.
    unsafe {
        let (mut ours, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        ours.sa_sigaction = on_fault as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &ours, &mut previous);
        previous
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel's pointers are valid. The header is read only from a signal stack of our size, and trusted
    // only if it has our mark; the state then holds the host's stack pointer, since a run is under way.
    unsafe {
        let thread = &mut *context.cast::<libc::ucontext_t>();
        let header = thread.uc_stack.ss_sp.cast::<Header>();
        let offset = (*info).si_addr().addr().wrapping_sub(header.addr());
        let in_guards = (SIGNAL_STACK_BYTES..HOOK_TOP + GUARD_BYTES).contains(&offset);
        if in_guards && thread.uc_stack.ss_size == SIGNAL_STACK_BYTES && header.read_unaligned().magic == MAGIC {
            let host = ptr::with_exposed_provenance::<*const i64>((*header).state).read();
            let registers = &mut thread.uc_mcontext.gregs;
            registers[libc::REG_RSP as usize] = host.addr() as i64;
            registers[libc::REG_RIP as usize] = host.read();
            registers[libc::REG_RSI as usize] = code_of(TrapCause::StackOverflow) as i64;
            registers[libc::REG_RDI as usize] = 0;
            return;
        }
        let Some(previous) = PREVIOUS.get() else { return };
        match previous.sa_sigaction {
            // The instruction runs again, and its fault then has the usual effect.
            libc::SIG_DFL | libc::SIG_IGN => _ = libc::sigaction(signal, previous, ptr::null_mut()),
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => mem::transmute::<
                usize,
                extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void),
            >(handler)(signal, info, context),
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
