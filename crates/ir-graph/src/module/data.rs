//! Data objects.

use crate::{Linkage, Symbol};

/// Bytes with an address of their own. New objects are local, read-only and 8-aligned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data {
    name: String,
    linkage: Linkage,
    size: u64,
    align: u32,
    writable: bool,
    thread_local: bool,
    bytes: Vec<u8>,
    addresses: Vec<(u64, Symbol)>,
}

impl Data {
    /// An object that holds these bytes.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let (size, addresses) = (bytes.len() as u64, Vec::new());
        Self {
            name: name.into(),
            linkage: Linkage::Local,
            size,
            align: 8,
            writable: false,
            thread_local: false,
            bytes,
            addresses,
        }
    }

    /// A writable object of `size` zeros.
    pub fn zeroed(name: impl Into<String>, size: u64) -> Self {
        Self { size, ..Self::new(name, []).writable() }
    }

    /// An object that is defined elsewhere.
    pub fn import(name: impl Into<String>) -> Self {
        Self { linkage: Linkage::Import, ..Self::zeroed(name, 0) }
    }

    /// The same object, writable.
    pub fn writable(self) -> Self {
        Self { writable: true, ..self }
    }

    /// The same object, writable, with a copy for each thread. Its address is that of the running thread's.
    pub fn thread_local(self) -> Self {
        Self { thread_local: true, ..self.writable() }
    }

    /// The same object, with zeros added to make it `size` bytes if it is smaller.
    pub fn padded(self, size: u64) -> Self {
        Self { size: self.size.max(size), ..self }
    }

    /// The same object, visible outside the module.
    pub fn exported(self) -> Self {
        Self { linkage: Linkage::Export, ..self }
    }

    /// The same object with this alignment, a power of two up to 4096.
    pub fn aligned(self, align: u32) -> Self {
        Self { align, ..self }
    }

    /// Makes the eight bytes at `offset` hold the address of `symbol`.
    pub fn add_address(&mut self, offset: u64, symbol: Symbol) {
        self.addresses.push((offset, symbol));
    }

    /// The symbol's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Who sees and defines it.
    pub fn linkage(&self) -> Linkage {
        self.linkage
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The alignment in bytes.
    pub fn align(&self) -> u32 {
        self.align
    }

    /// Whether the program may change it.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether each thread has its own.
    pub fn is_thread_local(&self) -> bool {
        self.thread_local
    }

    /// The first bytes. The rest are zero.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The offsets that hold addresses, and whose.
    pub fn addresses(&self) -> &[(u64, Symbol)] {
        &self.addresses
    }
}
