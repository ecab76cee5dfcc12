//! Linking: gathers the functions and data that are reachable.

mod debug_file;
mod debug_info;
mod dwarf;
mod elf;
pub mod image;
mod listing;
pub mod sites;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;

use gimli::write::CommonInformationEntry;
use object::Architecture;
use object::elf::RelocationType;
use shoal_ir_graph::{DataId, FuncId, Linkage, Symbol, Symbols, TrapCause};

use crate::code::{Code, Referent, Routine, TrapKind};
use crate::{CompiledFunction, Cpu, Error};
pub use elf::ObjectOptions;
use image::Field;
pub use listing::{Line, LineKind};

/// How deep a program may recurse. Pages that it does not reach cost nothing.
pub const STACK_BYTES: usize = 512 << 20;
/// Inaccessible bytes below a stack: more than any frame of C code that does not probe.
pub const GUARD_BYTES: usize = 1 << 20;

/// What linking must ask of a processor, which is taken to be 64-bit and little-endian.
pub trait Platform: Debug + Sync + RefUnwindSafe {
    /// Its name in object files.
    fn architecture(&self) -> Architecture;
    /// The byte that goes between functions, and stops a program that runs into it.
    fn filler(&self) -> u8;
    /// Makes the [`Reference`](crate::code::Reference) whose field starts `code` reach `distance` bytes from there.
    fn patch(&self, code: &mut [u8], distance: i64);
    /// The ELF relocation for a field that starts these `bytes`, and reaches its target or else an import's word.
    fn relocation_type(&self, field: Field, bytes: &[u8], is_import: bool) -> RelocationType;
    /// The relocation for an import that is part of finding thread-local data, or `None` for any other.
    fn thread_local_relocation(&self, _import: Referent) -> Option<RelocationType> {
        None
    }
    /// How to unwind a function that has only just been entered.
    fn entry_frame(&self, encoding: gimli::Encoding) -> CommonInformationEntry;
    /// The routines that `program` needs as an object file. `main` is the function that an executable starts in.
    fn object_routines(&self, program: &Program<'_>, main: Option<FuncId>) -> Vec<(Routine, Code)>;
    /// A [`Routine::Bind`], which stores into the word of each import what the C library has by the name beside it.
    fn bind_routine(&self, imports: &[(Referent, &str)]) -> Code;
    /// A [`Routine::Trap`] for code that is loaded into a host. The state holds the address of a record, whose first word
    /// it jumps to, with two details, the packed kind, the record and the stack pointer as the arguments of a C function.
    fn hosted_trap(&self, kind: TrapKind) -> Code;
    /// Gives `add` each line of `code`, with its offset if it is an instruction.
    fn disassemble(&self, symbols: &Symbols, code: &Code, add: &mut dyn FnMut(LineKind, String, Option<u32>));
}

/// A module's code and data, ready to be written as an object, loaded into memory or listed.
#[derive(Debug)]
pub struct Program<'a> {
    platform: &'static dyn Platform,
    symbols: &'a Symbols,
    /// In the order of ids.
    functions: Vec<(FuncId, Box<Code>)>,
    data: Vec<DataId>,
    /// The traps that some code has.
    traps: Vec<TrapKind>,
    cpu: Cpu,
}

impl<'a> Program<'a> {
    /// Keeps those of `functions`, and of the module's data, that an export or the trap hook can reach.
    ///
    /// The order of `functions` does not matter.
    ///
    /// # Errors
    /// [`Error::Undefined`] if a function that is reached is neither among them nor an import.
    pub fn link(
        platform: &'static dyn Platform,
        symbols: &'a Symbols,
        functions: Vec<CompiledFunction>,
    ) -> Result<Self, Error> {
        let cpu = functions.iter().map(|function| function.cpu).max().unwrap_or_default();
        let mut compiled: Vec<Option<Box<Code>>> = vec![None; symbols.functions().len()];
        functions.into_iter().for_each(|function| compiled[function.id.index()] = Some(function.code));
        let mut seen_functions = vec![false; compiled.len()];
        let mut seen_data = vec![false; symbols.all_data().len()];
        let mut program = Self { platform, symbols, functions: Vec::new(), data: Vec::new(), traps: Vec::new(), cpu };

        let exports = symbols.functions().filter(|(_, function)| function.linkage() == Linkage::Export);
        let mut pending: Vec<Referent> =
            exports.map(|(id, _)| id).chain(symbols.trap_hook()).map(Referent::Function).collect();
        let exports =
            symbols.all_data().filter(|(_, data)| data.linkage() == Linkage::Export && !data.is_thread_local());
        pending.extend(exports.map(|(id, _)| Referent::Data(id)));
        let mut traps = BTreeSet::new();
        while let Some(target) = pending.pop() {
            match target {
                _ if target.import_name(symbols).is_some() => {}
                Referent::Function(id) if !std::mem::replace(&mut seen_functions[id.index()], true) => {
                    let undefined = || Error::Undefined(symbols.function(id).name().to_owned());
                    let code = compiled[id.index()].take().ok_or_else(undefined)?;
                    pending.extend(code.references.iter().map(|reference| reference.target));
                    if code.sites.iter().any(|site| site.may_fault) {
                        traps.insert(TrapKind::from(TrapCause::OutOfBounds));
                    }
                    program.functions.push((id, code));
                }
                Referent::Data(id) if !std::mem::replace(&mut seen_data[id.index()], true) => {
                    pending.extend(symbols.data(id).addresses().iter().filter_map(|&(_, symbol)| target_of(symbol)));
                    program.data.push(id);
                }
                Referent::Routine(Routine::Trap(kind)) => _ = traps.insert(kind),
                _ => {}
            }
        }
        program.functions.sort_unstable_by_key(|&(id, _)| id);
        program.data.sort_unstable();
        program.traps.extend(traps);
        Ok(program)
    }

    /// The processor that it is for.
    pub fn platform(&self) -> &'static dyn Platform {
        self.platform
    }

    /// The least processor that runs it.
    pub fn cpu(&self) -> Cpu {
        self.cpu
    }

    /// The declarations of its module.
    pub fn symbols(&self) -> &'a Symbols {
        self.symbols
    }

    /// The data objects that were kept, in order.
    pub fn data(&self) -> &[DataId] {
        &self.data
    }

    /// The traps that its code has, in order.
    pub fn traps(&self) -> &[TrapKind] {
        &self.traps
    }
}

fn target_of(symbol: Symbol) -> Option<Referent> {
    match symbol {
        Symbol::Function(id) => Some(Referent::Function(id)),
        Symbol::Data(id) => Some(Referent::Data(id)),
        _ => None,
    }
}
