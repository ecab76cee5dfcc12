//! An x86-64 back end: scheduled graphs to ELF objects, to code in memory, or to a listing.
//!
//! [`compile`] each function, on any thread, then [`Program::link`] them. This crate selects and encodes the
//! instructions. `shoal-codegen` does all that is the same for every processor, and `shoal-jit` loads the result.
//!
//! # Invariants
//! - The input is at [`Stage::Fixed`](shoal_ir_graph::Stage::Fixed), and is never changed.
//! - Every result is the one that [`shoal_ir_graph::fold`] defines. No arithmetic faults.
//! - Code needs x86-64-v2 or the [`Cpu`] that was asked for, follows the System V convention and is position-independent.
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

mod assembler;
mod c_abi;
mod common;
mod emit;
mod listing;
mod machine;
mod platform;
mod program;
mod routines;
mod select;
mod vex;
mod x86;

use shoal_codegen::{InstructionSet, Task};
use shoal_ir_graph::{Feature, FuncId, Graph, Module, Report, Symbols, Target, Work};

pub use c_abi::{CFunction, CType};
pub use program::Program;
pub use shoal_codegen::{CompiledFunction, Cpu, Error, Line, LineKind, ObjectOptions, Options};
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub use shoal_jit::{Jit, LoadOptions, Loaded, ProgramId, Trap, for_each_reference, raise, raise_with, take_backtrace};

/// What the passes may know of x86-64-v2.
pub fn target() -> Target {
    target_for(Cpu::X86_64V2)
}

/// What the passes may know of `cpu`.
pub fn target_for(cpu: Cpu) -> Target {
    use Feature::{HighProduct, IntegerSelect, MaskedAccess, Vectors, WideVectors};
    let times = [(Work::Access, 2), (Work::Multiply, 3), (Work::Float, 3), (Work::Divide, 12), (Work::Call, 20)];
    let timed = times.into_iter().fold(Target::default(), |target, (work, time)| target.with_time(work, time));
    // A select between floats takes a branch, unless it is a minimum or a maximum.
    let features: &[Feature] = match cpu {
        Cpu::X86_64V2 => &[IntegerSelect, HighProduct, Vectors],
        _ => &[IntegerSelect, HighProduct, Vectors, WideVectors, MaskedAccess],
    };
    x86::REGISTERS.counted_in(timed).with_features(features).with_addresses(&[1, 2, 4, 8], i32::MIN..=i32::MAX)
}

/// Compiles the function `id`, whose body is `graph`.
///
/// # Errors
/// If the graph is not fixed, still allocates, has an operation that the selector does not know, or needs too large a frame.
pub fn compile(
    symbols: &Symbols,
    id: FuncId,
    graph: &Graph,
    options: &Options,
    context: &mut Context,
    report: &mut Report,
) -> Result<CompiledFunction, Error> {
    shoal_codegen::compile(symbols, id, graph, options, &mut context.0, report)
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
pub struct Context(shoal_codegen::Context<machine::Instructions>);

impl InstructionSet for machine::Instructions {
    const REGISTERS: shoal_codegen::registers::Registers = x86::REGISTERS;

    fn select(&mut self, task: &Task<'_>, function: &mut shoal_codegen::machine::Function) -> Result<(), &'static str> {
        select::select(task, function, self)
    }

    fn encode(&self, plan: &shoal_codegen::emit::Plan<'_>) -> shoal_codegen::code::Code {
        emit::emit(plan, self)
    }
}
