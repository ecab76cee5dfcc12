//! From a module to IR.

mod bodies;
mod body;
mod calls;
mod code;
mod control;
mod layout;
mod memory;
mod names;
mod numeric;
mod setup;
mod simd;
mod tables;

use shoal_ir_graph::{self as ir, DataId, FuncId, Linkage, Signature, Symbol, TrapReads, parallel};

use crate::module::Contents;
use crate::{Error, ErrorKind, ExternType, Module, Trap};
pub use bodies::Bodies;
pub(crate) use calls::{accept_call, give_results};
use layout::Layout;
pub(crate) use layout::{PAGE_BYTES, Record};
use names::Names;

/// How to translate a module.
#[derive(Clone, Debug)]
pub struct Options {
    path: String,
    prefix: String,
    entry: Option<String>,
    threads: usize,
}

impl Options {
    /// For the module in this file. A position in it has a byte offset as its line, and no column.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), prefix: "wasm".to_owned(), entry: None, threads: 0 }
    }

    /// Starts each exported symbol with this and `_`. The default is `wasm`.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Makes a whole program, whose instantiation ends by calling this export. Nothing else is exported, and a trap
    /// must end the process: both give better code.
    pub fn entry(self, export: impl Into<String>) -> Self {
        Self { entry: Some(export.into()), ..self }
    }

    /// Uses at most this many threads; 0 means one for each processor.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}

/// A translation whose imports can still be answered with IR of the embedder's.
///
/// An import that is not answered becomes an import of the IR, named `MODULE_NAME`. A global is then a word of eight
/// bytes, or a vector's two, and a memory or table is a record as in [`Self::memory`], whose addresses are reserved as an instance's are.
#[derive(Debug)]
pub struct Translator<'a> {
    module: &'a Contents,
    ir: ir::Module,
    layout: Layout,
    names: Names,
    /// The function to call after instantiation.
    entry: Option<u32>,
    threads: usize,
}

/// The IR of one instance.
#[derive(Debug)]
pub struct Translation {
    ir: ir::Module,
    instantiate: FuncId,
    release: Option<FuncId>,
    imports: Vec<Symbol>,
    exports: Vec<Symbol>,
}

impl<'a> Translator<'a> {
    /// Declares all that the module has.
    ///
    /// # Errors
    /// If the entry is not an exported function without parameters or results.
    pub fn new(module: &'a Module, options: &Options) -> Result<Self, Error> {
        let module = &*module.0;
        let entry = options.entry.as_deref().map(|name| find_entry(module, name)).transpose()?;
        let mut ir = ir::Module::new();
        ir.set_trap_reads(if entry.is_some() { TrapReads::Hook } else { TrapReads::All });
        // Endless recursion must exhaust the stack.
        ir.set_keeps_frames(true);
        ir.set_rests_graphs(true);
        Trap::ALL.into_iter().for_each(|trap| ir.declare_trap(trap.code(), trap.message()));
        let names = Names::new(module, &options.prefix, entry.is_none());
        let layout = Layout::new(&mut ir, module, &names, &options.path);
        Ok(Self { module, ir, layout, names, entry, threads: options.threads })
    }

    /// The IR so far, to add functions to.
    pub fn ir(&mut self) -> &mut ir::Module {
        &mut self.ir
    }

    /// The record of the memory: its address, its size in bytes and the most that it may grow to, in eight bytes each.
    ///
    /// Access it, and the guest's bytes, with [`AliasClass::ANY`](ir::AliasClass::ANY).
    pub fn memory(&self) -> Option<DataId> {
        self.layout.memory
    }

    /// Has a function of the IR stand for the import with this index in [`Module::imports`].
    ///
    /// # Errors
    /// Unless that is a function, and this has its [signature](crate::FuncType::signature).
    pub fn answer(&mut self, import: usize, function: FuncId) -> Result<(), Error> {
        let Some(import) = self.module.imports.get(import) else {
            return Err(Error::new(ErrorKind::Misuse, format!("the module has no import {import}")));
        };
        if !matches!(&import.ty, ExternType::Function(ty) if ty.signature() == *self.ir.function(function).signature())
        {
            let message = format!(
                "incompatible import type: `{}` of `{}` is imported as {}, which it is not",
                import.name.escape_debug(),
                import.module.escape_debug(),
                import.ty
            );
            return Err(Error::new(ErrorKind::Link, message));
        }
        self.layout.answers.insert(import.index, function);
        Ok(())
    }

    /// Builds the module's functions, and those that instantiate and release it.
    ///
    /// # Errors
    /// As for [`Bodies::build`].
    pub fn finish(self) -> Result<Translation, Error> {
        let threads = parallel::thread_count(self.threads, self.module.code_size());
        let (mut translation, bodies) = self.finish_but_bodies()?;
        let build = |(): &mut (), (function, _)| {
            let mut graph = bodies.build(&translation.ir, function)?;
            // It waits until the last is built.
            graph.rest();
            Ok::<_, Error>((function, graph))
        };
        for (function, graph) in parallel::map(bodies.functions(), threads, build)? {
            translation.ir.define(function, graph);
        }
        Ok(translation)
    }

    /// As [`Self::finish`], but leaves the module's own functions for the caller to build, perhaps one at a time.
    ///
    /// # Errors
    /// If the segments are too many for one function to apply.
    pub fn finish_but_bodies(self) -> Result<(Translation, Bodies<'a>), Error> {
        let Self { module, mut ir, mut layout, names, entry, .. } = self;
        layout.link_functions(&mut ir, module, &names);
        let instantiate = ir.declare(&names.instantiate, Signature::default(), Linkage::Export);
        ir.set_source_name(instantiate, None);
        setup::define_instantiate(&mut ir, instantiate, module, &layout, entry)?;
        let release = entry.is_none().then(|| ir.declare(&names.release, Signature::default(), Linkage::Export));
        if let Some(release) = release {
            code::define(&mut ir, release, module, &layout, |code| code.release())?;
        }
        let imports = module.imports.iter().map(|import| layout.symbol(&import.ty, import.index)).collect();
        let mut exports = Vec::new();
        for (export, name) in module.exports.iter().zip(&names.exports) {
            exports.push(match layout.symbol(&export.ty, export.index) {
                Symbol::Function(_) => Symbol::Function(export_function(&mut ir, module, &layout, export.index, name)?),
                data => data,
            });
        }
        Ok((Translation { ir, instantiate, release, imports, exports }, Bodies::new(module, layout)))
    }
}

impl Translation {
    /// `PREFIX_instantiate`, which must be called once before all else. It reserves the memory and tables, applies the
    /// segments, and calls the start function and then the [entry](Options::entry).
    ///
    /// IR that calls it must not also call an export directly: inlined there, the export might read the address of the
    /// memory too early.
    pub fn instantiate(&self) -> FuncId {
        self.instantiate
    }

    /// `PREFIX_release`, which gives back the memory and tables. A whole program has none.
    pub fn release(&self) -> Option<FuncId> {
        self.release
    }

    /// What stands for each of [`Module::imports`].
    pub fn imports(&self) -> &[Symbol] {
        &self.imports
    }

    /// What stands for each of [`Module::exports`], named `PREFIX_NAME`. A whole program has none.
    pub fn exports(&self) -> &[Symbol] {
        &self.exports
    }

    /// The IR.
    pub fn ir(&mut self) -> &mut ir::Module {
        &mut self.ir
    }

    /// The IR, to keep.
    pub fn into_ir(self) -> ir::Module {
        self.ir
    }
}

fn find_entry(module: &Contents, name: &str) -> Result<u32, Error> {
    let message = match module.exports.iter().find(|export| export.name == name) {
        Some(export) if matches!(&export.ty, ExternType::Function(ty) if ty.arity() == 0) => return Ok(export.index),
        Some(export) => format!("`{name}` must be a function without parameters or results, but is {}", export.ty),
        None => format!("the module does not export `{name}`, where a program starts"),
    };
    Err(Error::new(ErrorKind::Link, message))
}

/// A function has one symbol, so a second name for it is a function that jumps to it. So is a name for an import.
fn export_function(
    ir: &mut ir::Module,
    module: &Contents,
    layout: &Layout,
    index: u32,
    name: &str,
) -> Result<FuncId, Error> {
    let function = layout.functions[index as usize];
    if !module.functions[index as usize].is_imported() && ir.function(function).linkage() == Linkage::Local {
        ir.set_source_name(function, Some(&module.functions[index as usize].name));
        ir.rename(function, name);
        ir.set_linkage(function, Linkage::Export);
        return Ok(function);
    }
    let signature = ir.function(function).signature().clone();
    let (count, alias) = (signature.params().len(), ir.declare(name, signature, Linkage::Export));
    ir.set_source_name(alias, None);
    code::define(ir, alias, module, layout, |code| {
        let arguments: Vec<_> = (0..count).map(|index| code.b.param(index)).collect();
        code.b.tail_call(function, &arguments);
    })?;
    Ok(alias)
}
