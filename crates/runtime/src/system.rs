//! What the heaps know of Linux and its C library.

use shoal_ir_graph::{Builder, Signature, Type, Value};

pub(crate) const PROT_READ_WRITE: i64 = 3;
pub(crate) const MAP_PRIVATE_ANONYMOUS: i64 = 0x22;
pub(crate) const MAP_FAILED: i64 = -1;
pub(crate) const MADV_DONTNEED: i64 = 4;
pub(crate) const MADV_HUGEPAGE: i64 = 14;
pub(crate) const SIG_SETMASK: i64 = 2;
pub(crate) const CLOCK_REALTIME: i64 = 0;
pub(crate) const EFAULT: i64 = 14;
pub(crate) const SIGSET_BYTES: u32 = 128;
/// A `pthread_mutex_t` fits in this many words, and is ready for use when they are zero.
pub(crate) const MUTEX_WORDS: i32 = 8;
/// A mapping that asks for no place lies below two to this power.
pub(crate) const ADDRESS_BITS: i64 = 47;

pub(crate) const HUGE_PAGE: i64 = 2 << 20;
/// A mapping larger than this may well be used sparsely, and huge pages would make all of it real.
pub(crate) const SPARSE: i64 = 512 << 20;

/// Calls a function that the program may have imported too, perhaps with another signature.
pub(crate) fn call_libc(b: &mut Builder<'_>, name: &str, arguments: &[Value], result: Type) -> Value {
    let params: Vec<Type> = arguments.iter().map(|&argument| b.type_of(argument)).collect();
    let signature = Signature::new(params, Some(result));
    let module = b.module();
    let callee = module.import_from_c(name, signature.clone());
    let value = if *module.function(callee).signature() == signature {
        b.call(callee, arguments)
    } else {
        let address = b.function_address(callee);
        b.call_indirect(address, &signature, arguments)
    };
    value.expect("the signature has a result")
}
