//! Tells gdb and lldb of loaded code, by the interface that gdb's manual gives under "JIT Compilation Interface".

use std::ptr;
use std::sync::Mutex;

use crate::space::lock;

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    file_bytes: u64,
}

const ADDED: u32 = 1;
const REMOVED: u32 = 2;

// A debugger finds these by name. They are weak, so that another compiler in the process may define them too.
std::arch::global_asm!(
    ".pushsection .data.__jit_debug_descriptor, \"aw\", @progbits",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor, @object",
    ".size __jit_debug_descriptor, 24",
    ".balign 8",
    "__jit_debug_descriptor: .quad 1, 0, 0",
    ".popsection",
    ".pushsection .text.__jit_debug_register_code, \"ax\", @progbits",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code, @function",
    ".size __jit_debug_register_code, 1",
    "__jit_debug_register_code: ret",
    ".popsection",
);

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    /// The debugger has a breakpoint here.
    fn __jit_debug_register_code();
}

/// Held while the descriptor's list is changed.
static LIST: Mutex<()> = Mutex::new(());

/// An object file that debuggers know of, until this is dropped.
pub(crate) struct Announcement {
    /// The address of its boxed [`Entry`], which its neighbours in the list write to.
    entry: usize,
    _file: Box<[u8]>,
}

impl Announcement {
    pub(crate) fn new(file: Vec<u8>) -> Self {
        let file = file.into_boxed_slice();
        let _list = lock(&LIST);
        // SAFETY: we hold the lock, and every entry in the list is alive.
        unsafe {
            let next = __jit_debug_descriptor.first;
            let entry = Entry { next, previous: ptr::null_mut(), file: file.as_ptr(), file_bytes: file.len() as u64 };
            let entry = Box::into_raw(Box::new(entry));
            if !next.is_null() {
                (*next).previous = entry;
            }
            __jit_debug_descriptor.first = entry;
            notify(ADDED, entry);
            Self { entry: entry.expose_provenance(), _file: file }
        }
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let (entry, _list) = (crate::pages::at::<Entry>(self.entry), lock(&LIST));
        // SAFETY: as above. The entry is freed once it is out of the list.
        unsafe {
            let Entry { next, previous, .. } = *entry;
            if !next.is_null() {
                (*next).previous = previous;
            }
            if previous.is_null() {
                __jit_debug_descriptor.first = next;
            } else {
                (*previous).next = next;
            }
            notify(REMOVED, entry);
            drop(Box::from_raw(entry));
        }
    }
}

unsafe fn notify(action: u32, entry: *mut Entry) {
    // SAFETY: the caller holds the lock.
    unsafe {
        (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (action, entry);
        __jit_debug_register_code();
    }
}
