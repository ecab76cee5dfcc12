//! Whole pages, as the system gives them. Addresses are plain numbers, since machine code shares them.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{io, mem, ptr};

pub(crate) const PAGE: usize = 4096;
pub(crate) const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;

const PRIVATE: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Pages that start as zeros, and cost nothing until they are touched.
pub(crate) struct Mapping(Range<usize>);

impl Mapping {
    pub(crate) fn new(bytes: usize, rights: c_int) -> io::Result<Self> {
        // SAFETY: the system picks a place that is not in use.
        let start = mapped(unsafe { libc::mmap(ptr::null_mut(), bytes, rights, PRIVATE, -1, 0) })?;
        Ok(Self(start..start + bytes))
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Puts these pages in the place of those at `start`, in one step as other threads see it.
    ///
    /// # Safety
    /// The old pages must be ours, and all that is in use of them must be the same in the new.
    pub(crate) unsafe fn move_over(self, start: usize) -> io::Result<()> {
        let (bytes, flags) = (self.0.len(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        // SAFETY: the caller vouches for the destination.
        mapped(unsafe { libc::mremap(at(self.0.start), bytes, bytes, flags, at::<c_void>(start)) })?;
        mem::forget(self);
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours.
        unsafe { libc::munmap(at(self.0.start), self.0.len()) };
    }
}

pub(crate) fn at<T>(address: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(address)
}

fn mapped(start: *mut c_void) -> io::Result<usize> {
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.expose_provenance()) }
}

/// # Safety
/// The pages must be ours, and nothing may need the rights that they lose.
pub(crate) unsafe fn protect(pages: Range<usize>, rights: c_int) -> io::Result<()> {
    // SAFETY: the caller vouches for the pages. qemu-user refuses an empty range.
    let is_done = pages.is_empty() || unsafe { libc::mprotect(at(pages.start), pages.len(), rights) } == 0;
    if is_done { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Gives the pages' memory back to the system, and leaves zeros with these rights.
///
/// # Safety
/// The pages must be ours, and out of use.
pub(crate) unsafe fn renew(pages: Range<usize>, rights: c_int) -> io::Result<()> {
    if pages.is_empty() {
        return Ok(());
    }
    // SAFETY: the caller vouches for the pages.
    mapped(unsafe { libc::mmap(at(pages.start), pages.len(), rights, PRIVATE | libc::MAP_FIXED, -1, 0) }).map(drop)
}

/// The pages that hold any of `bytes`.
pub(crate) fn around(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / PAGE * PAGE..bytes.end.next_multiple_of(PAGE)
}

/// The pages that hold only `bytes`.
pub(crate) fn within(bytes: &Range<usize>) -> Range<usize> {
    let start = bytes.start.next_multiple_of(PAGE);
    start..start.max(bytes.end / PAGE * PAGE)
}
