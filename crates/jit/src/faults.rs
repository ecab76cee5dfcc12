//! The accesses that may fault, in all the code that is loaded.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use shoal_codegen::code::{Referent, Routine};
use shoal_codegen::link::image::Image;
use shoal_ir_graph::TrapCause;

use crate::{host, signals};

/// By the address of each program's code. The signal handler belongs to the process, so this does too.
///
/// A fault comes from the thread's own instruction, and no writer makes one, so the handler may take the lock.
static PROGRAMS: RwLock<BTreeMap<usize, Sites>> = RwLock::new(BTreeMap::new());

/// Offsets count from the start of the program's code.
struct Sites {
    trap_routine: usize,
    sorted: Box<[u32]>,
}

/// Keeps a program's sites known for as long as it lives.
pub(crate) struct Registration(usize);

impl Registration {
    /// `None` if the image, whose code is at `text`, has no sites.
    pub(crate) fn new(image: &Image<'_>, text: usize) -> Option<Self> {
        let trap_routine = image.location(Referent::Routine(Routine::Trap(TrapCause::OutOfBounds.into())))?;
        let mut sorted = Vec::new();
        for &(_, code, start) in &image.code {
            sorted.extend(
                code.sites().filter(|(site, _)| site.may_fault).map(|(site, _)| start as u32 + site.offset - 1),
            );
        }
        signals::install();
        let sites = Sites { trap_routine: trap_routine.offset as usize, sorted: sorted.into() };
        PROGRAMS.write().unwrap_or_else(PoisonError::into_inner).insert(text, sites);
        Some(Self(text))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        PROGRAMS.write().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
    }
}

/// Returns whether the thread has stopped at a fault site, having sent it on to its trap if so.
pub(crate) fn take(thread: &mut libc::ucontext_t) -> bool {
    let (address, programs) = (host::stopped_at(thread), PROGRAMS.read().unwrap_or_else(PoisonError::into_inner));
    let Some((&text, sites)) = programs.range(..=address).next_back() else { return false };
    if sites.sorted.binary_search_by_key(&address, |&offset| text + offset as usize).is_err() {
        return false;
    }
    // SAFETY: every site is in compiled code.
    unsafe { host::resume_in_call(thread, text + sites.trap_routine) };
    true
}
