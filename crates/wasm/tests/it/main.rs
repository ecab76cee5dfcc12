//! The front end, through its public interface and the real compiler.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod errors;
mod host;
mod scripts;
mod specification;
mod translation;

use shoal_wasm::{Error, Module, Options, Translator};

fn translate(source: impl Into<Vec<u8>>, options: &Options) -> Result<shoal::ir::Module, Error> {
    Ok(Translator::new(&Module::new(source)?, options)?.finish()?.into_ir())
}
