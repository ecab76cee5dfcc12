//! Linking: gathers the functions and data that are reachable.

mod dwarf;
mod elf;
pub(crate) mod image;
pub(crate) mod runtime;

use shoal_ir_graph::{DataId, FuncId, Linkage, Symbol, Symbols, TrapCause};

use crate::code::{Code, Routine, Target};
use crate::{CompiledFunction, Error};
pub use elf::ObjectOptions;

/// A module's code and data, ready to be written as an object, loaded into memory or listed.
#[derive(Debug)]
pub struct Program<'a> {
    pub(crate) symbols: &'a Symbols,
    /// In the order of ids.
    pub(crate) functions: Vec<(FuncId, Code)>,
    pub(crate) data: Vec<DataId>,
    /// The causes that some code traps with.
    pub(crate) traps: Vec<TrapCause>,
}

impl<'a> Program<'a> {
    /// Keeps those of `functions`, and of the module's data, that an export or the trap hook can reach.
    ///
    /// The order of `functions` does not matter.
    ///
    /// # Errors
    /// [`Error::Undefined`] if a function that is reached is neither among them nor an import.
    pub fn link(symbols: &'a Symbols, functions: Vec<CompiledFunction>) -> Result<Self, Error> {
        let mut compiled: Vec<Option<Code>> = vec![None; symbols.functions().len()];
        functions.into_iter().for_each(|function| compiled[function.id.index()] = Some(function.code));
        let mut seen_functions = vec![false; compiled.len()];
        let mut seen_data = vec![false; symbols.all_data().len()];
        let mut program = Self { symbols, functions: Vec::new(), data: Vec::new(), traps: Vec::new() };

        let exports = symbols.functions().filter(|(_, function)| function.linkage() == Linkage::Export);
        let mut pending: Vec<Target> =
            exports.map(|(id, _)| id).chain(symbols.trap_hook()).map(Target::Function).collect();
        let exports = symbols.all_data().filter(|(_, data)| data.linkage() == Linkage::Export);
        pending.extend(exports.map(|(id, _)| Target::Data(id)));
        while let Some(target) = pending.pop() {
            match target {
                _ if import_name(symbols, target).is_some() => {}
                Target::Function(id) if !std::mem::replace(&mut seen_functions[id.index()], true) => {
                    let undefined = || Error::Undefined(symbols.function(id).name().to_owned());
                    let code = compiled[id.index()].take().ok_or_else(undefined)?;
                    pending.extend(code.references.iter().map(|reference| reference.target));
                    program.functions.push((id, code));
                }
                Target::Data(id) if !std::mem::replace(&mut seen_data[id.index()], true) => {
                    pending.extend(symbols.data(id).addresses().iter().filter_map(|&(_, symbol)| target_of(symbol)));
                    program.data.push(id);
                }
                Target::Routine(Routine::Trap(cause)) if !program.traps.contains(&cause) => program.traps.push(cause),
                _ => {}
            }
        }
        program.functions.sort_unstable_by_key(|&(id, _)| id);
        program.data.sort_unstable();
        program.traps.sort_unstable();
        Ok(program)
    }
}

fn target_of(symbol: Symbol) -> Option<Target> {
    match symbol {
        Symbol::Function(id) => Some(Target::Function(id)),
        Symbol::Data(id) => Some(Target::Data(id)),
        _ => None,
    }
}

/// The name of `target`, if it is defined outside the program.
pub(crate) fn import_name(symbols: &Symbols, target: Target) -> Option<&str> {
    match target {
        Target::Function(id) => Some(symbols.function(id)).filter(|f| f.linkage() == Linkage::Import).map(|f| f.name()),
        Target::Data(id) => {
            Some(symbols.data(id)).filter(|data| data.linkage() == Linkage::Import).map(|data| data.name())
        }
        Target::Libc(function) => Some(function.name()),
        _ => None,
    }
}
