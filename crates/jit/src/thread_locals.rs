//! Thread-local data, which the C library cannot provide for code that it has not loaded.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use shoal_ir_graph::Data;
use shoal_ir_graph::hash::HashMap;

/// What each thread's copy starts from. Code names it by a word that holds its address.
pub(crate) struct Template {
    data: Data,
    this: Weak<Template>,
}

/// The weak reference also keeps any other template from getting this one's address.
struct Copy {
    template: Weak<Template>,
    _bytes: Vec<u8>,
    start: *mut u8,
}

thread_local! {
    static COPIES: RefCell<HashMap<*const Template, Copy>> = RefCell::default();
}

impl Template {
    pub(crate) fn new(data: &Data) -> Arc<Self> {
        Arc::new_cyclic(|this| Self { data: data.clone(), this: this.clone() })
    }

    fn copy(&self) -> Copy {
        let (initial, align) = (self.data.bytes(), self.data.align() as usize);
        let mut bytes = vec![0; self.data.size() as usize + align];
        let skipped = bytes.as_ptr().addr().wrapping_neg() % align;
        bytes[skipped..][..initial.len()].copy_from_slice(initial);
        Copy { template: self.this.clone(), start: bytes[skipped..].as_mut_ptr(), _bytes: bytes }
    }
}

/// Stands in for `__tls_get_addr`. A thread frees its copies when it ends, and those of dropped programs as it makes more.
pub(crate) extern "C" fn address(template: &&Template) -> *mut u8 {
    let find = |copies: &RefCell<HashMap<*const Template, Copy>>| {
        let (key, mut copies) = (std::ptr::from_ref(*template), copies.borrow_mut());
        if let Some(copy) = copies.get(&key) {
            return copy.start;
        }
        if copies.len() == copies.capacity() {
            copies.retain(|_, copy| copy.template.strong_count() > 0);
            // Room for as many again keeps the next search as far off as this one was long.
            let live = copies.len();
            copies.reserve(live);
        }
        copies.entry(key).or_insert(template.copy()).start
    };
    // A thread that is already ending gets a copy that lasts.
    COPIES.try_with(find).unwrap_or_else(|_| Box::leak(Box::new(template.copy())).start)
}
