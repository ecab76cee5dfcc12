//! A program in memory: calling it, and freeing it.

use std::sync::Arc;

use shoal_ir_graph::{DataId, FuncId, Position, Signature, Symbols, Type};

use crate::backtrace::Sites;
use crate::debugger::Announcement;
use crate::faults::Registration;
use crate::host::Entry;
use crate::imports::Imports;
use crate::link::Shared;
use crate::pages::at;
use crate::space::Plot;
use crate::thread_locals::Template;
use crate::unwind::Row;
use crate::{Trap, call, perf};

/// A program in this process's memory. Its data lasts from call to call.
///
/// Its code, its data and all that it has allocated are freed once it is dropped, and so is every program that imports
/// from it. Until then its addresses stay good.
pub struct Loaded(pub(crate) Arc<Resident>);

/// Tells a program from all others of the same [`Jit`](crate::Jit).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProgramId(pub(crate) u64);

/// What a [`Loaded`] shares with the programs that import from it. Its state word holds the address of this.
#[repr(C)]
pub(crate) struct Resident {
    /// Where its trap routines jump to. This comes first.
    pub(crate) trap_entry: usize,
    pub(crate) id: ProgramId,
    /// Both in the order of ids.
    pub(crate) functions: Box<[LoadedFunction]>,
    pub(crate) data: Box<[(DataId, usize)]>,
    pub(crate) trap_hook: Option<usize>,
    pub(crate) stack_bytes: usize,
    pub(crate) stray_trap_status: Option<i32>,
    pub(crate) makes_backtraces: bool,
    /// It has this if it can trap, or makes backtraces.
    pub(crate) source: Option<Box<Source>>,
    /// The address of its [list of mappings](shoal_ir_graph::Heap::mappings), if it allocates.
    pub(crate) mappings: Option<usize>,
    /// The names that it offers to later programs.
    pub(crate) exports: Box<[Arc<str>]>,
    /// The earlier programs that it imports from.
    pub(crate) providers: Vec<Arc<Resident>>,
    pub(crate) jit: Arc<Shared>,
    pub(crate) _fault_sites: Option<Registration>,
    pub(crate) _thread_locals: Box<[(DataId, Arc<Template>)]>,
    pub(crate) _announcement: Announcement,
    pub(crate) _plot: Plot,
    pub(crate) _rows: Box<[Row]>,
    pub(crate) _imports: Imports,
}

/// What a program keeps of its module, to say where it is.
pub(crate) struct Source {
    pub(crate) symbols: Symbols,
    pub(crate) sites: Sites,
}

pub(crate) struct LoadedFunction {
    pub(crate) id: FuncId,
    pub(crate) name: Arc<str>,
    pub(crate) signature: Signature,
    pub(crate) address: usize,
    pub(crate) size: usize,
    pub(crate) position: Position,
    /// If it was compiled with positions: the stretches of its code that came from other functions.
    pub(crate) inlined: Box<[perf::Stretch]>,
}

impl Resident {
    /// The function that has code at `address`.
    pub(crate) fn function_at(&self, address: usize) -> Option<&LoadedFunction> {
        let next = self.functions.partition_point(|function| function.address + function.size <= address);
        self.functions.get(next).filter(|function| function.address <= address)
    }

    #[inline]
    pub(crate) fn function(&self, id: FuncId) -> Option<&LoadedFunction> {
        Some(&self.functions[self.functions.binary_search_by_key(&id, |function| function.id).ok()?])
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        self.jit.withdraw(self.id, &self.exports);
        // SAFETY: no code is left that can reach the heap, and each record lies in the mapping that it describes.
        unsafe {
            let mut record = self.mappings.map_or(0, |head| at::<usize>(head).read());
            while record != 0 {
                let [next, start, bytes] = at::<[usize; 3]>(record).read_unaligned();
                libc::munmap(at(start), bytes);
                record = next;
            }
        }
        // A REPL's programs form one long chain, which must not be dropped by recursion.
        let mut pending = std::mem::take(&mut self.providers);
        while let Some(provider) = pending.pop() {
            if let Some(mut last) = Arc::into_inner(provider) {
                pending.append(&mut last.providers);
            }
        }
    }
}

impl Loaded {
    /// Calls an exported function. Values are bits, in the form that [`shoal_ir_graph::fold`] takes and gives.
    ///
    /// Any number of threads may call at once, and so may a host function that compiled code has called.
    ///
    /// # Errors
    /// If the program traps or overflows its stack. The trap hook has then run, and the program may be called again.
    ///
    /// # Panics
    /// If `id` was not linked, takes another number of arguments, or passes a `vec256`. The panic of an `extern "C-unwind"` host function
    /// comes out here too.
    ///
    /// # Safety
    /// The program may do all that machine code can, and only a [shared](shoal_ir_graph::Collection) heap serves several
    /// threads at a time. If a host function calls compiled code by a plain pointer, a trap in that code abandons the host
    /// function without running destructors.
    #[inline]
    pub unsafe fn call(&self, id: FuncId, arguments: &[i64]) -> Result<Option<i64>, Trap> {
        // SAFETY: the caller vouches for the program.
        unsafe { self.call_then(id, arguments, |entry, types| entry.results(types).next()) }
    }

    /// As [`Self::call`], giving all the results and not just the first. A `vec128` is two words, as in the arguments.
    ///
    /// # Errors
    /// As for [`Self::call`].
    ///
    /// # Safety
    /// As for [`Self::call`].
    pub unsafe fn call_many(&self, id: FuncId, arguments: &[i64]) -> Result<Vec<i64>, Trap> {
        // SAFETY: the caller vouches for the program.
        unsafe { self.call_then(id, arguments, |entry, types| entry.results(types).collect()) }
    }

    #[inline]
    unsafe fn call_then<T>(
        &self,
        id: FuncId,
        arguments: &[i64],
        read: impl FnOnce(&Entry, &[Type]) -> T,
    ) -> Result<T, Trap> {
        let LoadedFunction { name, signature, address, .. } = self.0.function(id).expect("a function that was linked");
        let words: usize = signature.params().iter().map(|ty| ty.words()).sum();
        assert_eq!(arguments.len(), words, "wrong number of arguments for `{name}`");
        let is_wide = signature.params().iter().chain(signature.results()).any(|&ty| ty == Type::V256);
        assert!(!is_wide, "`{name}` passes a vec256, so it can be called only by its address");
        let (mut entry, mut on_stack) = (Entry::new(*address), Vec::new());
        entry.pass(signature.params(), arguments, &mut on_stack);
        // SAFETY: the address is that of a function with these parameters, and the caller vouches for what it does.
        unsafe { call::guarded(&self.0, &mut entry)? };
        Ok(read(&entry, signature.results()))
    }

    /// Where a function is, if it was linked. For an export, this is an `extern "C"` function of its signature.
    ///
    /// It runs on its caller's stack. A trap in it ends the innermost [`Self::call`] of the thread, or else the process.
    pub fn function_address(&self, id: FuncId) -> Option<*const ()> {
        Some(at::<()>(self.0.function(id)?.address).cast_const())
    }

    /// Where a data object is, if it was linked.
    pub fn data_address(&self, id: DataId) -> Option<*mut u8> {
        let found = self.0.data.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(at(self.0.data[found].1))
    }

    /// What [`Trap::program`] calls this program.
    pub fn id(&self) -> ProgramId {
        self.0.id
    }

    /// The text of the file `/tmp/perf-PID.map`, through which perf names the functions.
    ///
    /// Code that was compiled with positions goes by the innermost function that it was inlined from.
    pub fn perf_map(&self) -> String {
        self.0.functions.iter().map(perf::lines).collect()
    }
}
