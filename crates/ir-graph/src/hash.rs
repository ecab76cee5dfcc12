//! The hash tables of the IR, the passes and the back end: quick, and the same in every run.
//!
//! The front ends, and the minimizer's engine, which can be built without this crate, use other tables.

use std::hash::{BuildHasherDefault, Hasher};

/// A hash map with [`MixedHasher`].
pub type HashMap<K, V> = std::collections::HashMap<K, V, BuildHasherDefault<MixedHasher>>;
/// A hash set with [`MixedHasher`].
pub type HashSet<T> = std::collections::HashSet<T, BuildHasherDefault<MixedHasher>>;

/// Fx hashing with a finalizer. Without it, keys that differ only in high bits, as floats do, share a bucket.
#[derive(Default)]
pub struct MixedHasher(fxhash::FxHasher64);

impl Hasher for MixedHasher {
    #[inline]
    fn finish(&self) -> u64 {
        let product = u128::from(self.0.finish()) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    #[inline]
    fn write_u8(&mut self, value: u8) {
        self.0.write_u8(value);
    }

    #[inline]
    fn write_u32(&mut self, value: u32) {
        self.0.write_u32(value);
    }

    #[inline]
    fn write_u64(&mut self, value: u64) {
        self.0.write_u64(value);
    }

    #[inline]
    fn write_usize(&mut self, value: usize) {
        self.0.write_usize(value);
    }
}
