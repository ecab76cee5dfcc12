//! The part of a back end that is the same for every processor.
//!
//! A processor brings a description of its [`registers`], a selector and an encoder, as an [`InstructionSet`]; and for
//! linking, a [`link::Platform`]. [`compile`] plans the blocks, has the selector fill them, allocates the registers,
//! shapes the frame, lays the blocks out and walks them for the encoder. [`link`] makes images and ELF objects.
//!
//! To compile programs, use a processor's crate, such as `shoal-codegen-x86`. The modules here are for writing one:
//! they are plain data, and may change from one version to the next.
//!
//! # Invariants
//! - Nothing here knows a processor's instructions or registers. The tests run it all on a made-up one.
//! - The input is at [`Stage::Fixed`], and is never changed. Equal inputs give equal bytes.
//! - Nothing recurses on its input.
//!
//! # Cost
//! Near-linear in the size of the function, however many values are live at once.
//!
//! # Example
//! ```
//! use shoal_codegen::registers::{Reg, Registers};
//!
//! // Eight general registers, of which calls keep the last two; four for floats; and one more for scratch.
//! let floats = 0b1111 * Reg::float(0).bit();
//! let registers = Registers::new(0xff | floats, 0xc0, Reg::float(4), 8);
//! ```
#![forbid(unsafe_code)]

mod alloc;
pub mod code;
pub mod emit;
mod error;
pub mod flow;
pub mod link;
pub mod machine;
mod options;
pub mod registers;
mod stack_maps;
mod stale;

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::{FuncId, Graph, Report, Stage, Symbols};

pub use code::CompiledFunction;
pub use error::Error;
pub use link::{Line, LineKind, ObjectOptions};
pub use options::{Cpu, Options};

/// A processor. A value of it keeps what only the processor knows of one function's instructions.
pub trait InstructionSet: Default {
    /// Its registers.
    const REGISTERS: registers::Registers;

    /// Fills the blocks of `function` with instructions.
    ///
    /// # Errors
    /// Why it cannot, such as an operation that it does not know.
    fn select(&mut self, task: &Task<'_>, function: &mut machine::Function) -> Result<(), &'static str>;

    /// Encodes the function that it selected last, through [`emit::Plan::emit`].
    fn encode(&self, plan: &emit::Plan<'_>) -> code::Code;
}

/// What a selector works from.
#[non_exhaustive]
pub struct Task<'a> {
    /// The module's declarations.
    pub symbols: &'a Symbols,
    /// The function.
    pub id: FuncId,
    /// Its body.
    pub graph: &'a Graph,
    /// The order of its nodes.
    pub schedule: &'a Schedule,
    /// Its machine blocks.
    pub flow: &'a flow::Flow,
    /// Whose instructions it may use.
    pub cpu: Cpu,
    /// Whether to be quick, at the cost of the code.
    pub fast: bool,
    /// Whether the allocator takes [`machine::Function::constants`] and [`machine::Kind::Commutative`]. Ion does not.
    pub allocator_is_ours: bool,
}

/// Buffers that one thread reuses from function to function. They never affect the result.
#[derive(Default)]
pub struct Context<I> {
    instructions: I,
    function: machine::Function,
    allocator: alloc::Context,
}

/// Compiles the function `id`, whose body is `graph`, for the processor of `context`.
///
/// # Errors
/// If the graph is not at [`Stage::Fixed`], or the selector refuses it.
pub fn compile<I: InstructionSet>(
    symbols: &Symbols,
    id: FuncId,
    graph: &Graph,
    options: &Options,
    context: &mut Context<I>,
    report: &mut Report,
) -> Result<CompiledFunction, Error> {
    let name = || symbols.function(id).name().to_owned();
    if graph.stage() != Stage::Fixed {
        return Err(Error::Unsupported { function: name(), reason: "its reads are not fixed" });
    }
    if symbols.has_stack_maps() && options.ion {
        return Err(Error::Unsupported { function: name(), reason: "Ion cannot make stack maps" });
    }
    let rebased = if symbols.has_stack_maps() { stack_maps::recompute_derived(graph) } else { None };
    let graph = rebased.as_ref().unwrap_or(graph);
    let Context { instructions, function, allocator } = context;
    function.reset(I::REGISTERS);
    {
        let schedule = &Schedule::of(graph);
        let flow = &flow::Flow::new(graph, schedule, function);
        let task = Task {
            symbols,
            id,
            graph,
            schedule,
            flow,
            cpu: options.cpu,
            fast: options.fast,
            allocator_is_ours: !options.ion,
        };
        instructions.select(&task, function).map_err(|reason| Error::Unsupported { function: name(), reason })?;
    }
    stack_maps::list_at_calls(graph, function);
    let (allocation, widths) = alloc::allocate(function, options, allocator, report)
        .map_err(|message| Error::Internal { function: name(), message })?;
    if symbols.collection().is_some() && function.blocks.iter().any(|block| block.calls) {
        stale::clear(symbols, id, graph, function, allocation, widths);
    }
    let plan = emit::Plan::new(graph, function, allocation, widths, options);
    let mut code = instructions.encode(&plan);
    plan.describe(&mut code);
    report.count("machine instructions", function.insts.len() as u64);
    report.count("code bytes", code.bytes.len() as u64);
    Ok(CompiledFunction { id, code: Box::new(code), cpu: options.cpu })
}
