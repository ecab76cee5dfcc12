//! What the host supplies for a module's imports.
#![allow(unsafe_code)] // C libraries are loaded here.

use std::ffi::OsStr;

use libloading::Library;
use shoal_ir_graph::hash::HashMap;

use crate::Error;

pub(crate) type Closure<'a> = Box<dyn FnMut(&[i64]) -> i64 + 'a>;

/// Where imports are found: among closures, then addresses, then libraries in the order they were added.
#[derive(Default)]
pub struct Imports<'a> {
    pub(crate) closures: HashMap<String, Closure<'a>>,
    addresses: HashMap<String, i64>,
    libraries: Vec<Library>,
}

impl<'a> Imports<'a> {
    /// Nothing at all. Without addresses or libraries, no program can reach the host's memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Supplies a function as a closure over the bits of its arguments.
    pub fn function(mut self, name: impl Into<String>, body: impl FnMut(&[i64]) -> i64 + 'a) -> Self {
        self.closures.insert(name.into(), Box::new(body));
        self
    }

    /// Supplies a C function or a data object by its address.
    ///
    /// # Safety
    /// The program is trusted as native code would be: it must use the symbol, and all memory that is not its own,
    /// as their owners allow.
    pub unsafe fn address(mut self, name: impl Into<String>, address: *const u8) -> Self {
        self.addresses.insert(name.into(), address.expose_provenance() as i64);
        self
    }

    /// Supplies every symbol of a shared library, found as the dynamic loader finds it.
    ///
    /// # Safety
    /// As for [`Self::address`]. Loading also runs the library's initializers.
    pub unsafe fn library(mut self, file: impl AsRef<OsStr>) -> Result<Self, Error> {
        let file = file.as_ref();
        // SAFETY: the caller vouches for the library.
        let library = unsafe { Library::new(file) }.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Error::Misuse(format!("cannot load `{}`: {cause}", file.display()))
        })?;
        self.libraries.push(library);
        Ok(self)
    }

    /// Supplies the symbols of this process, libc's among them, and those of libm.
    ///
    /// # Safety
    /// As for [`Self::address`].
    pub unsafe fn c_library(mut self) -> Self {
        #[cfg(unix)]
        self.libraries.push(libloading::os::unix::Library::this().into());
        // SAFETY: libm's initializers are harmless. Where there is no such file, libc holds its functions.
        self.libraries.extend(unsafe { Library::new("libm.so.6") });
        self
    }

    pub(crate) fn trusts_program(&self) -> bool {
        !self.addresses.is_empty() || !self.libraries.is_empty()
    }

    pub(crate) fn find_address(&self, name: &str) -> Option<i64> {
        let name = shoal_ir_graph::external_name(name);
        // SAFETY: only the address is taken.
        let find =
            |library: &Library| unsafe { library.get::<*const u8>(name) }.ok().map(|at| at.expose_provenance() as i64);
        self.addresses.get(name).copied().or_else(|| self.libraries.iter().find_map(find))
    }
}
