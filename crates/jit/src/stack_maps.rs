//! Finding the references in compiled frames.

use crate::host;
use crate::pages::at;
use crate::unwind::{self, Frame};

/// Gives `visit` the place of each reference in this thread's frames of compiled code, whatever their programs, as far as
/// those have [stack maps](shoal_ir_graph::Symbols::has_stack_maps). The code goes on with what it leaves there.
///
/// A place may also hold null, an integer that was made an address, or the address of something that is no object.
///
/// # Safety
/// The caller is a host function, and every frame up to the outermost compiled one has unwind tables. `visit` must
/// not panic.
pub unsafe fn for_each_reference(mut visit: impl FnMut(*mut *mut u8)) {
    unwind::walk(&mut |Frame { pc, stack_pointer }| {
        // SAFETY: a return address is in code that is loaded, and its map lists places in its own frame.
        unsafe {
            if let Some(map) = host::stack_map_at(pc) {
                let word = |index: usize| at::<u32>(map + 4 * index).read() as usize;
                (1..=word(0)).for_each(|index| visit(at(stack_pointer + word(index))));
            }
        }
        true
    });
}
