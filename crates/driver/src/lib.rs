//! shoal as a library: the pipeline of passes, from a [`Module`](ir::Module) to machine code.
//!
//! Build a module with [`ir::Builder`], then call [`jit`] for callable functions or [`object`] for an object file.
//! [`Compiler`] has the choices: levels, threads, checks, passes of your own, and a look at the IR after each pass.
//! With `default-features = false` the crate brings in neither the command line nor the front ends.
//!
//! ```
//! use shoal::ir::{BinaryOp, Builder, Linkage, Module, Signature, Type};
//!
//! let mut module = Module::new();
//! let square = module.declare("square", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
//! let mut b = Builder::new(&mut module, square);
//! let x = b.param(0);
//! let product = b.binary(BinaryOp::Mul, x, x);
//! b.ret(Some(product));
//! b.finish()?;
//!
//! // SAFETY: `square` touches no memory and calls nothing.
//! let result = unsafe { shoal::jit(module, &[])?.call(square, &[12]) };
//! assert_eq!(result, Ok(Some(144)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Invariants
//! - This is the only crate that knows every pass. They know nothing of each other, nor of threads.
//! - The output is the same for any number of threads.
//! - Exported functions survive with their names and signatures.
//! - A pass that panics gives an [`Error::Internal`] that names it and the function. The library prints nothing.
//!
//! # Cost
//! That of the passes. A run of function passes takes one function at a time, while it is in the cache, and each graph
//! is freed once it is machine code. Small modules start no thread.

mod changes;
mod compiler;
mod error;
mod pass;
mod passes;
mod pipeline;
mod runner;
mod statistics;
mod workers;

pub use compiler::{Compiler, Snapshot};
pub use error::{Error, InternalError};
pub use pass::{Level, Pass, PassContext};
pub use pipeline::Pipeline;
pub use shoal_codegen_x86 as codegen;
pub use shoal_ir_graph as ir;
#[cfg(feature = "wasm")]
pub use shoal_wasm as wasm;
pub use statistics::PassStatistics;

/// Verifies and optimizes `module`, and gives an ELF object file that defines its exports.
pub fn object(mut module: ir::Module) -> Result<Vec<u8>, Error> {
    Ok(Compiler::default().compile(&mut module)?.object(&codegen::ObjectOptions::default())?)
}

/// Verifies and optimizes `module`, and loads it into this process.
///
/// Its imports are looked for by name in `host`, and then in libc and libm. Loading runs no code: calling is what is
/// unsafe.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[allow(unsafe_code)]
pub fn jit(mut module: ir::Module, host: &[(&str, *const ())]) -> Result<codegen::Loaded, Error> {
    let options = host.iter().fold(codegen::LoadOptions::default(), |options, &(name, at)| options.symbol(name, at));
    let program = Compiler::default().cpu(codegen::Cpu::native()).compile(&mut module)?;
    // SAFETY: no library is named, so no initializer runs.
    Ok(unsafe { program.load(&options) }?)
}

#[cfg(all(feature = "wasm", target_arch = "x86_64", target_os = "linux"))]
#[allow(unsafe_code)]
// SAFETY: keeping the meaning of the IR is what the compiler is for.
unsafe impl wasm::Backend for Compiler<'_> {
    unsafe fn load(
        &mut self,
        module: &mut ir::Module,
        options: &codegen::LoadOptions,
    ) -> Result<codegen::Loaded, Box<dyn std::error::Error>> {
        let program = self.compile(module)?;
        // SAFETY: the caller vouches for the libraries.
        Ok(unsafe { program.load(options) }?)
    }
}

/// The manual's Rust examples.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../docs/embedding.md")]
    struct Embedding;
    #[doc = include_str!("../../../docs/debugging.md")]
    struct Debugging;
    #[doc = include_str!("../../../docs/writing-a-pass.md")]
    struct WritingAPass;
}
