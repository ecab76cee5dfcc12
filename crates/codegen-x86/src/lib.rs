//! An x86-64 back end: scheduled graphs to ELF objects, to code in memory, or to a listing.
//!
//! [`compile`] each function, on any thread, then [`Program::link`] them. A function passes through three phases:
//! selection of instructions, allocation of registers, and emission.
//!
//! # Invariants
//! - The input is at [`Stage::Fixed`], and is never changed.
//! - Every result is the one that [`shoal_ir_graph::fold`] defines. No arithmetic faults.
//! - Code needs x86-64-v2, follows the System V convention and is position-independent.
//! - Equal inputs give equal bytes, and no page is ever both writable and executable.
//! - Nothing here knows a source language, and nothing recurses on its input.
//!
//! # Cost
//! Near-linear in the size of the function, however many values are live at once.
//!
//! # Example
//! ```
//! use shoal_codegen_x86::{LoadOptions, ObjectOptions, Options, Program, compile_module};
//!
//! let module = shoal_ir_graph::text::parse(
//!     "export fn triple(x: i64) -> i64 fixed {
//!          y = imul x, 3
//!          return y
//!      }",
//! )?;
//! let program = Program::link(&module, compile_module(&module, &Options::default())?)?;
//! assert_eq!(program.assembly(|_| None), "triple:\n    lea     rax, [rdi+rdi*2]\n    ret\n");
//! assert!(program.object(&ObjectOptions::default())?.starts_with(b"\x7fELF"));
//!
//! let triple = module.find_function("triple").unwrap();
//! // SAFETY: no library is opened, and the function only computes.
//! let result = unsafe { program.load(&LoadOptions::default())?.call(triple, &[14])? };
//! assert_eq!(result, Some(42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alloc;
mod assembler;
mod code;
mod emit;
mod error;
mod link;
mod listing;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod load;
mod machine;
mod select;
mod x86;

use shoal_ir_graph::{FuncId, Graph, Module, Report, Stage, Symbols};

pub use code::CompiledFunction;
pub use error::Error;
pub use link::{ObjectOptions, Program};
pub use listing::{Line, LineKind};
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub use load::{LoadOptions, Loaded, Trap};

/// Compiles the function `id`, whose body is `graph`.
///
/// # Errors
/// If the graph is not at [`Stage::Fixed`], still allocates, or needs too large a frame.
pub fn compile(
    symbols: &Symbols,
    id: FuncId,
    graph: &Graph,
    options: &Options,
    context: &mut Context,
    report: &mut Report,
) -> Result<CompiledFunction, Error> {
    let name = || symbols.function(id).name().to_owned();
    if graph.stage() != Stage::Fixed {
        return Err(Error::Unsupported { function: name(), reason: "its reads are not fixed" });
    }
    let Context { function, allocator } = context;
    select::select(symbols, id, graph, options, function)
        .map_err(|reason| Error::Unsupported { function: name(), reason })?;
    let allocation = alloc::allocate(function, options, allocator, report)
        .map_err(|message| Error::Internal { function: name(), message })?;
    let code = emit::emit(graph, function, allocation, options);
    report.count("machine instructions", function.insts.len() as u64);
    report.count("code bytes", code.bytes.len() as u64);
    Ok(CompiledFunction { id, code })
}

/// Compiles every function of `module`, on this thread.
///
/// # Errors
/// As for [`compile`].
pub fn compile_module(module: &Module, options: &Options) -> Result<Vec<CompiledFunction>, Error> {
    let (mut context, mut report) = (Context::default(), Report::default());
    module.graphs().map(|(id, graph)| compile(module, id, graph, options, &mut context, &mut report)).collect()
}

/// Buffers that one thread reuses from function to function. They never affect the result.
#[derive(Default)]
pub struct Context {
    function: machine::Function,
    allocator: alloc::Context,
}

/// How to compile a function. By default: the best code, unchecked, without positions.
#[derive(Clone, Debug, Default)]
pub struct Options {
    fast: bool,
    checked: bool,
    positions: bool,
    ion: bool,
}

impl Options {
    /// Whether to compile sooner, to slower code.
    pub fn fast(self, fast: bool) -> Self {
        Self { fast, ..self }
    }

    /// Whether regalloc2's checker proves each register allocation right. This is slow, so it skips huge functions, and
    /// counts them in the report.
    pub fn checked(self, checked: bool) -> Self {
        Self { checked, ..self }
    }

    /// Whether to record each instruction's node and position, which line tables and listings show.
    pub fn positions(self, positions: bool) -> Self {
        Self { positions, ..self }
    }

    /// Whether regalloc2's Ion allocates the registers, for comparison. It is super-linear on huge functions.
    pub fn ion(self, ion: bool) -> Self {
        Self { ion, ..self }
    }
}
