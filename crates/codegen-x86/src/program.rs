//! A linked program for x86-64.

use shoal_codegen::link;
use shoal_ir_graph::{Position, Symbols};

use crate::platform::Linux;
use crate::{CompiledFunction, Error, Line, ObjectOptions};

/// A module's code and data, ready to be written as an object, loaded into memory or listed.
#[derive(Debug)]
pub struct Program<'a>(link::Program<'a>);

impl<'a> Program<'a> {
    /// Keeps those of `functions`, and of the module's data, that an export or the trap hook can reach.
    ///
    /// The order of `functions` does not matter.
    ///
    /// # Errors
    /// [`Error::Undefined`] if a function that is reached is neither among them nor an import.
    pub fn link(symbols: &'a Symbols, functions: Vec<CompiledFunction>) -> Result<Self, Error> {
        link::Program::link(&Linux, symbols, functions).map(Self)
    }

    /// The program as an ELF object, which links into a position-independent executable or a shared library.
    ///
    /// A trap runs the trap hook, prints its cause and position on standard error, and exits with status 70.
    ///
    /// # Errors
    /// If the program is too large, a name holds a zero byte, or an executable has no `main`.
    pub fn object(&self, options: &ObjectOptions) -> Result<Vec<u8>, Error> {
        self.0.object(options)
    }

    /// Puts the program into memory, with its imports resolved.
    ///
    /// # Errors
    /// If a library or an import cannot be found, or the system refuses the memory.
    ///
    /// # Safety
    /// Opening a library runs its initializers. Without libraries this is safe.
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    #[allow(unsafe_code)]
    pub unsafe fn load(&self, options: &crate::LoadOptions) -> Result<crate::Loaded, Error> {
        // SAFETY: the caller vouches for the libraries.
        unsafe { shoal_jit::load(&self.0, options) }
    }

    /// The code of each function, line by line.
    pub fn listing(&self) -> Vec<Line> {
        self.0.listing()
    }

    /// The listing as text. Wherever the source line changes, a comment names it and quotes what `source_line` gives.
    pub fn assembly(&self, source_line: impl FnMut(Position) -> Option<String>) -> String {
        self.0.assembly(source_line)
    }
}

impl<'a> AsRef<link::Program<'a>> for Program<'a> {
    fn as_ref(&self) -> &link::Program<'a> {
        &self.0
    }
}
