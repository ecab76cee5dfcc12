//! WASI preview 1, as IR that is added to a module. So one text serves code in memory, executables and objects.
//!
//! Start at [`Wasi`]. A guest is given its arguments, the standard streams, clocks, random bytes, and what the
//! [`Grants`] name. `docs/wasm.md` lists where the calls differ from the specification.
//!
//! # Invariants
//! - Every range of guest memory is tested before it is touched. One outside gives `fault`, before any effect.
//! - The kernel resolves every path, with `openat2` and `RESOLVE_BENEATH`. Without that call, no folder is granted.
//! - A guest's descriptors are indexes into a table of its own, never the host's numbers.
//! - The code needs only libc, on Linux for x86-64. It serves one thread, and `proc_exit` ends the process.
//! - Nothing here knows how WebAssembly is translated.
//!
//! # Cost
//! Only the calls that are asked for are added, with the routines that they use. Most make one system call.
//!
//! # Example
//! ```
//! use shoal_ir_graph::{Data, Module};
//! use shoal_wasi::{Grants, Wasi};
//!
//! let mut module = Module::new();
//! let memory = module.add_data(Data::zeroed("memory", 16));
//! let mut wasi = Wasi::new(&mut module, Some(memory));
//! let fd_write = wasi.function(&mut module, "fd_write").unwrap();
//! assert_eq!(module.function(fd_write).signature().params().len(), 4);
//!
//! // Have C's `main` call this, before the guest starts.
//! let setup = wasi.setup(&mut module, &Grants::default().folder("data").variable("LANG", "C"));
//! shoal_ir_graph::verify(&module)?;
//! # Ok::<(), shoal_ir_graph::VerifyError>(())
//! ```
#![forbid(unsafe_code)]

mod abi;
mod calls;
mod clocks;
mod descriptors;
mod failure;
mod files;
mod guest;
mod linux;
mod listing;
mod paths;
mod poll;
mod process;
mod setup;
mod status;

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{AliasClass, Data, DataId, Effects, FuncId, Module, Signature, Type};
use shoal_runtime::words::{Code, Library};

pub use setup::Grants;

/// The name of the module that a guest imports the calls from.
pub const MODULE: &str = "wasi_snapshot_preview1";

/// The system interface of one guest, within one module of IR.
pub struct Wasi {
    library: Library<State>,
    added: HashMap<String, FuncId>,
}

/// The data objects that the calls share.
struct State {
    /// The record [`guest::memory`].
    memory: DataId,
    /// See [`descriptors`].
    descriptors: DataId,
    /// Each is a [`process::strings`] record.
    arguments: DataId,
    environment: DataId,
}

fn state(c: Code<'_>) -> &State {
    c.shared()
}

impl Wasi {
    /// `memory` holds the address of the guest's memory, and then its size in bytes as an `i64`. Each call reads both
    /// anew. A guest without one can make the calls that take no pointer.
    pub fn new(module: &mut Module, memory: Option<DataId>) -> Self {
        let mut zeros = |name: &str, bytes: i64| module.add_data(Data::zeroed(format!("wasi.{name}"), bytes as u64));
        let state = State {
            memory: memory.unwrap_or_else(|| zeros("no_memory", guest::memory::BYTES)),
            descriptors: zeros("descriptors", descriptors::TABLE_BYTES),
            arguments: zeros("arguments", process::strings::BYTES),
            environment: zeros("environment", process::strings::BYTES),
        };
        Self { library: Library::new("wasi", AliasClass::ANY, Effects::unknown(), state), added: HashMap::default() }
    }

    /// The local function for the call `name`, or `None` if preview 1 has no such call. It takes and gives just what
    /// the guest's import does. A name that is asked for twice is added once.
    pub fn function(&mut self, module: &mut Module, name: &str) -> Option<FuncId> {
        if !self.added.contains_key(name) {
            self.added.insert(name.to_owned(), calls::add(&self.library, module, name)?);
        }
        self.added.get(name).copied()
    }

    /// Adds the function that must run before any call. It takes C's `argc` and `argv`, which become the guest's
    /// arguments. If it cannot open a folder, it says so and exits with status 1.
    pub fn setup(&self, module: &mut Module, grants: &Grants) -> FuncId {
        let function = self.library.declare(module, "setup", Signature::new([Type::I32, Type::Ptr], None));
        self.library.define(module, function, |c| setup::setup(c, grants));
        function
    }
}
