//! Backtraces of traps. They follow return addresses through the [sites](shoal_codegen::code::Site) of compiled code,
//! which takes nanoseconds for each frame where the system's unwinder would take a microsecond.

use std::cell::Cell;

use shoal_codegen::link::image::Image;
use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{Backtrace, Position};

use crate::host::ENTRY_DEPTH;
use crate::loaded::Resident;
use crate::pages::at;
use crate::unwind::Frame;

thread_local! {
    /// A [`crate::Trap`] is plain data, and has no room for it.
    static LATEST: Cell<Option<Backtrace>> = const { Cell::new(None) };
}

/// Takes the backtrace of the latest trap that ended a call on this thread, if the program that was called was loaded
/// with [`LoadOptions::backtraces`](crate::LoadOptions::backtraces).
pub fn take_backtrace() -> Option<Backtrace> {
    LATEST.try_with(Cell::take).ok().flatten()
}

pub(crate) fn keep(backtrace: Option<Backtrace>) {
    _ = LATEST.try_with(|latest| latest.set(backtrace));
}

/// Where compiled code was when it trapped.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stop {
    /// The instruction that overflowed the stack, if one did.
    pub(crate) overflow: Option<usize>,
    /// The innermost frame that is at a site.
    pub(crate) frame: Option<Frame>,
}

/// The sites of one program.
pub(crate) struct Sites {
    /// The address of its code.
    text: usize,
    /// In order: the offset in the text, the depth of the frame, and the position.
    sorted: Box<[(u32, u32, Position)]>,
}

impl Sites {
    pub(crate) fn new(image: &Image<'_>, text: usize) -> Self {
        let mut sorted = Vec::new();
        for &(_, code, start) in &image.code {
            sorted.extend(code.sites().map(|(site, depth)| (start as u32 + site.offset, depth, site.position)));
        }
        Self { text, sorted: sorted.into() }
    }

    /// The depth and the position at a return address.
    pub(crate) fn find(&self, pc: usize) -> Option<(usize, Position)> {
        let found = self.sorted.binary_search_by_key(&pc, |&(offset, ..)| self.text + offset as usize).ok()?;
        let (_, depth, position) = self.sorted[found];
        Some((depth as usize, position))
    }
}

/// Adds the frames from `stop` outward, for as long as they are of these programs or of those that they import from.
///
/// # Safety
/// The frames must still be on this thread's stack.
pub(crate) unsafe fn walk(backtrace: &mut Backtrace, stop: Stop, programs: &[&Resident]) {
    if let Some(pc) = stop.overflow
        && let Some(program) = owner(programs, pc)
        && let (Some(source), Some(function)) = (&program.source, program.function_at(pc))
    {
        backtrace.add(&source.symbols, function.id, function.position);
    }
    let Some(Frame { mut pc, mut stack_pointer }) = stop.frame else { return };
    // For each return address that has been met: its depth, and how many frames it stands for.
    let mut met: HashMap<usize, (usize, u64)> = HashMap::default();
    while !backtrace.is_cut() {
        let (depth, frames) = match met.get(&pc) {
            Some(&(depth, frames)) => {
                backtrace.repeat(frames);
                (depth, frames)
            }
            None => {
                let Some(known) = add_site(backtrace, programs, pc) else { return };
                *met.entry(pc).or_insert(known)
            }
        };
        let site = pc;
        loop {
            stack_pointer += depth;
            // SAFETY: at a site, the return address is that far up the stack.
            pc = unsafe { at::<usize>(stack_pointer - ENTRY_DEPTH as usize).read() };
            if pc != site {
                break;
            }
            backtrace.repeat(frames);
        }
    }
}

/// If `pc` is a site, adds its frames, and gives its depth and their number.
fn add_site(backtrace: &mut Backtrace, programs: &[&Resident], pc: usize) -> Option<(usize, u64)> {
    // A function's last instruction may be a call.
    let program = owner(programs, pc.wrapping_sub(1))?;
    let (source, function) = (program.source.as_ref()?, program.function_at(pc - 1)?);
    let (depth, position) = source.sites.find(pc)?;
    Some((depth, backtrace.add(&source.symbols, function.id, position)))
}

fn owner<'a>(programs: &[&'a Resident], address: usize) -> Option<&'a Resident> {
    let (mut pending, mut seen) = (programs.to_vec(), HashSet::default());
    while let Some(program) = pending.pop() {
        if program.function_at(address).is_some() {
            return Some(program);
        }
        pending
            .extend(program.providers.iter().map(|provider| &**provider).filter(|provider| seen.insert(provider.id)));
    }
    None
}
