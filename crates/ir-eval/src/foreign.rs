//! Calling C with a signature that is known only at run time.
//!
//! The conventions served here fill the integer and float registers separately, and put the remaining arguments on
//! the stack in order, a word each. So one call that fills every register and many words suits every signature.
#![allow(unsafe_code)] // Machine code is called here.

use shoal_ir_graph::{Extension, Signature};

use crate::error::Stop;

const IS_SERVED: bool = cfg!(any(all(unix, target_arch = "x86_64"), all(target_os = "linux", target_arch = "aarch64")));
const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
const FLOAT_REGISTERS: usize = 8;
const WORDS: usize = 64;

/// A struct that comes back in two registers.
#[repr(C)]
struct Pair<A, B>(A, B);

/// Calls the C function at `address`, and gives its first two results.
///
/// # Safety
/// It must be a function that may be called with these arguments.
pub(crate) unsafe fn call(address: i64, signature: &Signature, arguments: &[i64]) -> Result<[i64; 2], Stop> {
    if !IS_SERVED {
        return Err(Stop::Fault("the interpreter cannot call C on this host".to_owned()));
    }
    let (mut floats, mut words) = ([0.0; FLOAT_REGISTERS], [0; WORDS]);
    let (mut free_floats, mut free_integers, mut free_stack) =
        (0..FLOAT_REGISTERS, 0..INTEGER_REGISTERS, INTEGER_REGISTERS..WORDS);
    for (index, (ty, &bits)) in signature.params().iter().zip(arguments).enumerate() {
        let bits = if signature.extension(index) == Some(Extension::Zero) { ty.unsigned(bits) as i64 } else { bits };
        match if ty.is_float() { free_floats.next() } else { free_integers.next() } {
            Some(register) if ty.is_float() => floats[register] = f64::from_bits(bits as u64),
            register => {
                let too_many = || {
                    Stop::Fault(format!(
                        "the interpreter passes at most {} words to C on the stack",
                        WORDS - INTEGER_REGISTERS
                    ))
                };
                words[register.or_else(|| free_stack.next()).ok_or_else(too_many)?] = bits;
            }
        }
    }
    // SAFETY: the caller vouches for the function, and a C function ignores the arguments that it does not take.
    let (integers, doubles) = unsafe {
        match signature.results().iter().take(2).filter(|ty| ty.is_float()).count() {
            0 => {
                let Pair(first, second) = call_with::<Pair<i64, i64>>(address, floats, words);
                ([first, second], [0.0; 2])
            }
            // Only x86-64 returns such a pair in two kinds of register.
            1 if signature.results().len() > 1 => {
                let Pair(integer, double) = call_with::<Pair<i64, f64>>(address, floats, words);
                ([integer; 2], [double; 2])
            }
            _ => {
                let Pair(first, second) = call_with::<Pair<f64, f64>>(address, floats, words);
                ([0; 2], [first, second])
            }
        }
    };
    let is_float = |index: usize| signature.results().get(index).is_some_and(|ty| ty.is_float());
    Ok([0, 1].map(|index| if is_float(index) { doubles[index].to_bits() as i64 } else { integers[index] }))
}

unsafe fn call_with<R>(address: i64, f: [f64; FLOAT_REGISTERS], words: [i64; WORDS]) -> R {
    let code = std::ptr::with_exposed_provenance::<()>(address as usize);
    // SAFETY: as for `call`. Calling it as variadic also tells a variadic callee that the float registers are in use.
    unsafe {
        let callee = std::mem::transmute::<*const (), unsafe extern "C" fn(f64, ...) -> R>(code);
        macro_rules! spread {
            ($($index:literal)*) => { callee(f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], $(words[$index]),*) };
        }
        spread!(
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
            32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
        )
    }
}
