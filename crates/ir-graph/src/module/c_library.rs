//! Importing from the C library for a run-time's own use, whatever names the program has taken for its exports.

use super::{Linkage, Module, Signature};
use crate::FuncId;

/// An import with this before its name is the C library's symbol, even if the module exports one of that name.
pub const C_LIBRARY_PREFIX: &str = "libc.";

/// The name by which an import is looked for.
pub fn external_name(import: &str) -> &str {
    import.strip_prefix(C_LIBRARY_PREFIX).unwrap_or(import)
}

impl Module {
    /// The C library's function `name`. If the module imports it already, it may have another signature.
    pub fn import_from_c(&mut self, name: &str, signature: Signature) -> FuncId {
        let is_taken = self.functions().any(|(_, other)| other.name() == name && other.linkage() == Linkage::Export)
            || self.all_data().any(|(_, other)| other.name() == name && other.linkage() != Linkage::Local);
        let name = if is_taken { format!("{C_LIBRARY_PREFIX}{name}") } else { name.to_owned() };
        let known = self.find_function(&name).filter(|&id| self.function(id).linkage() == Linkage::Import);
        known.unwrap_or_else(|| self.declare(name, signature, Linkage::Import))
    }
}
