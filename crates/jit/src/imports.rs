//! Finding imports by name.

use libloading::os::unix::Library;
use shoal_codegen::Error;
use shoal_codegen::link::STACK_BYTES;

/// The parts of the C library that a linker's `-l` names, whose unversioned files are scripts or are missing.
const C_LIBRARIES: [(&str, &str); 5] =
    [("m", "libm.so.6"), ("c", "libc.so.6"), ("pthread", "libc.so.6"), ("dl", "libc.so.6"), ("rt", "libc.so.6")];

/// Where imports come from, and how much stack a call gets.
///
/// An import is looked for among the host's symbols, then among the exports of the [`Jit`](crate::Jit)'s earlier
/// programs, then in the libraries, then in this process, which has the C library, and last in the math library.
#[derive(Clone, Debug)]
pub struct LoadOptions {
    symbols: Vec<(String, usize)>,
    libraries: Vec<String>,
    pub(crate) stack_bytes: usize,
    pub(crate) stray_trap_status: Option<i32>,
    pub(crate) backtraces: bool,
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self {
            symbols: Vec::new(),
            libraries: Vec::new(),
            stack_bytes: STACK_BYTES,
            stray_trap_status: None,
            backtraces: false,
        }
    }
}

impl LoadOptions {
    /// Supplies the import `name`: data, or an `extern "C"` function of the declared signature.
    pub fn symbol(mut self, name: impl Into<String>, address: *const ()) -> Self {
        self.symbols.push((name.into(), address.expose_provenance()));
        self
    }

    /// Adds a shared library, by its path or by the name that a linker's `-l` takes.
    pub fn library(mut self, name: impl Into<String>) -> Self {
        self.libraries.push(name.into());
        self
    }

    /// Sets the size of the stack that guarded calls run on, one for each thread: by default 512 MiB, of
    /// which only the pages used cost memory.
    pub fn stack_bytes(self, stack_bytes: usize) -> Self {
        Self { stack_bytes, ..self }
    }

    /// Has a trap with no guarded call under way on its thread exit with this status. By default the process aborts.
    pub fn exit_on_stray_trap(self, status: i32) -> Self {
        Self { stray_trap_status: Some(status), ..self }
    }

    /// Whether a trap in a call of the program leaves a backtrace, for [`take_backtrace`](crate::take_backtrace). That
    /// takes time in proportion to the depth of the stack, and the program keeps the names of its functions.
    pub fn backtraces(self, backtraces: bool) -> Self {
        Self { backtraces, ..self }
    }

    /// The host's symbol of this name.
    pub(crate) fn supplied(&self, name: &str) -> Option<usize> {
        self.symbols.iter().rfind(|(supplied, _)| supplied == name).map(|&(_, address)| address)
    }
}

/// The libraries that are searched, in order, and are kept open for as long as the program is loaded.
pub(crate) struct Imports {
    libraries: Vec<Library>,
    has_math: bool,
}

impl Imports {
    /// # Safety
    /// Opening a library runs its initializers.
    pub(crate) unsafe fn open(options: &LoadOptions) -> Result<Self, Error> {
        let mut libraries = Vec::new();
        for name in &options.libraries {
            let file = match C_LIBRARIES.iter().find(|(short, _)| short == name) {
                Some((_, file)) => (*file).to_owned(),
                None if name.contains('/') || name.contains(".so") => name.clone(),
                None => format!("lib{name}.so"),
            };
            // A linker looks along `LIBRARY_PATH`, so that is tried before the loader's own search.
            let paths = std::env::var_os("LIBRARY_PATH").unwrap_or_default();
            let found =
                std::env::split_paths(&paths).map(|directory| directory.join(&file)).find(|path| path.is_file());
            // SAFETY: the caller vouches for the library.
            libraries.push(unsafe { Library::new(found.unwrap_or(file.into())) }.map_err(|error| {
                let message = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
                Error::library(name, message)
            })?);
        }
        libraries.push(Library::this());
        Ok(Self { libraries, has_math: false })
    }

    pub(crate) fn find(&mut self, options: &LoadOptions, name: &str) -> Result<usize, Error> {
        if let Some(address) = options.supplied(name) {
            return Ok(address);
        }
        // SAFETY: only the symbol's address is taken.
        let look_in =
            |library: &Library| Some(unsafe { library.get::<*const ()>(name) }.ok()?.into_raw().expose_provenance());
        let mut found = self.libraries.iter().find_map(look_in);
        // Opening the math library takes longer than all the rest of loading, so it waits until it is needed.
        if found.is_none() && !std::mem::replace(&mut self.has_math, true) {
            // SAFETY: it is part of the C library.
            self.libraries.extend(unsafe { Library::new(C_LIBRARIES[0].1) });
            found = self.libraries.last().and_then(look_in);
        }
        found.ok_or_else(|| Error::MissingSymbol(name.to_owned()))
    }
}
