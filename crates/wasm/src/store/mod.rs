//! Instances in this process.
#![allow(unsafe_code)] // Compiled code is called here, and its state is read and written.

mod host;
mod link;
mod value;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use shoal_ir_graph::{self as ir, FuncId, Symbol};
use shoal_jit::{LoadOptions, Loaded};

use crate::translate::{PAGE_BYTES, Record};
use crate::{Error, ErrorKind, ExternType, FuncType, Import, Limits, Module, Options, Translator, Trap, ValType};
pub use host::Caller;
use host::HostFunction;
pub use link::{Extern, Imports, Instance};
use value::StoreId;
pub use value::{FuncRef, Value};

const STACK_BYTES: usize = 16 << 20;

/// What makes IR into code in this process. The crate `shoal` has one: its `Compiler`.
///
/// # Safety
/// What it gives must do what the IR says, since a store calls it.
pub unsafe trait Backend {
    /// Compiles `module`, and loads it with `options`.
    ///
    /// # Errors
    /// If either fails.
    ///
    /// # Safety
    /// Opening a library that the options name runs its initializers.
    unsafe fn load(
        &mut self,
        module: &mut ir::Module,
        options: &LoadOptions,
    ) -> Result<Loaded, Box<dyn std::error::Error>>;
}

/// Instances that can be linked to each other, and the host's functions, tables, memories and globals for them.
///
/// A reference to a function may end up in any table, so all lives until the store is dropped. Each instantiation
/// compiles its module, and each memory reserves 8 GiB of addresses.
pub struct Store<'a> {
    id: StoreId,
    backend: Box<dyn Backend + 'a>,
    stack_bytes: usize,
    residents: Vec<Resident>,
    items: Vec<Item>,
    failure: Rc<Cell<Option<Error>>>,
}

/// The code and state of an instance, even of one whose instantiation has trapped.
struct Resident {
    module: Module,
    loaded: Loaded,
    release: Option<FuncId>,
}

/// What an [`Extern`] stands for.
struct Item {
    /// As declared: a memory or table may have grown since.
    ty: ExternType,
    place: Place,
}

enum Place {
    Code {
        resident: usize,
        function: FuncId,
    },
    Host(Rc<HostFunction>),
    /// The word of a global, or the record of a memory or table.
    Data(*mut u8),
}

impl<'a> Store<'a> {
    /// An empty store, which compiles with `backend`.
    pub fn new(backend: impl Backend + 'a) -> Self {
        let (residents, items, failure) = Default::default();
        Self { id: StoreId::new(), backend: Box::new(backend), stack_bytes: STACK_BYTES, residents, items, failure }
    }

    /// Sets the size of the stack for calls into the instances that are made from now on. The default is 16 MiB.
    pub fn set_stack_bytes(&mut self, stack_bytes: usize) {
        self.stack_bytes = stack_bytes;
    }

    /// Compiles `module`, links it, applies its segments and runs its start function.
    ///
    /// # Errors
    /// If an import is missing or has the wrong type, the module cannot be compiled, or instantiation traps.
    pub fn instantiate(&mut self, module: &Module, imports: &Imports) -> Result<Instance, Error> {
        let linked: Vec<_> =
            module.imports().iter().map(|import| self.link(import, imports)).collect::<Result<_, _>>()?;
        let mut translator = Translator::new(module, &Options::new("module"))?;
        for (index, item) in linked.iter().enumerate() {
            if let Place::Host(function) = &item.place {
                let adapter = function.add_adapter(&mut translator)?;
                translator.answer(index, adapter)?;
            }
        }
        let mut translation = translator.finish()?;

        let mut options = LoadOptions::default().stack_bytes(self.stack_bytes);
        let mut imported_data = Vec::new();
        for (symbol, item) in translation.imports().to_vec().into_iter().zip(linked) {
            let ir = translation.ir();
            options = match (symbol, &item.place) {
                (Symbol::Function(id), &Place::Code { resident, function }) => {
                    let address = self.residents[resident].loaded.function_address(function);
                    options.symbol(ir.function(id).name(), address.expect("an export is linked"))
                }
                (Symbol::Data(id), &Place::Data(address)) => {
                    imported_data.push((id, address, item.ty.clone()));
                    options.symbol(ir.data(id).name(), address.cast())
                }
                _ => options,
            };
        }
        // SAFETY: the options name no library.
        let loaded = unsafe { self.backend.load(translation.ir(), &options) };
        let loaded = loaded.map_err(|why| Error::new(ErrorKind::Compile, why))?;
        let resident = self.residents.len();
        self.residents.push(Resident { module: module.clone(), loaded, release: translation.release() });
        self.enter(resident, translation.instantiate(), &[])?;

        let mut instance = Instance { exports: Default::default() };
        for (export, &symbol) in module.exports().iter().zip(translation.exports()) {
            let (ty, place) = match symbol {
                Symbol::Function(function) => (export.ty(), Place::Code { resident, function }),
                Symbol::Data(id) => match imported_data.iter().find(|&&(imported, ..)| imported == id) {
                    // It keeps its own limits, which may be tighter than those that it was imported with.
                    Some((_, address, ty)) => (ty, Place::Data(*address)),
                    None => {
                        let address = self.residents[resident].loaded.data_address(id);
                        (export.ty(), Place::Data(address.expect("an export is linked")))
                    }
                },
                _ => unreachable!("an export is a function or data"),
            };
            instance.exports.insert(export.name().to_owned(), self.add(ty.clone(), place));
        }
        Ok(instance)
    }

    fn link(&self, import: &Import, imports: &Imports) -> Result<&Item, Error> {
        let name = || format!("`{}` of `{}`", import.name().escape_debug(), import.module().escape_debug());
        let unknown = || Error::new(ErrorKind::Link, format!("unknown import: {}", name()));
        let handle = imports.get(import.module(), import.name()).ok_or_else(unknown)?;
        let ty = self.ty(handle)?;
        if !ty.matches(import.ty()) {
            let message = format!("incompatible import type: {} must be {}, but is {ty}", name(), import.ty());
            return Err(Error::new(ErrorKind::Link, message));
        }
        self.item(handle)
    }

    /// Calls a function.
    ///
    /// # Errors
    /// If it traps, or the arguments do not suit it. The store can still be used.
    pub fn call(&mut self, function: Extern, arguments: &[Value]) -> Result<Vec<Value>, Error> {
        let item = self.item(function)?;
        let ExternType::Function(ty) = &item.ty else { return Err(item.is_not("a function")) };
        let mut words = self.id.words(ty.params(), arguments)?;
        let results = match item.place {
            Place::Host(ref function) => function.call(&mut [], arguments)?,
            Place::Code { resident, function } => {
                let mut stored = vec![0i64; ValType::words(ty.split_results().1)];
                if !stored.is_empty() {
                    words.push(stored.as_mut_ptr().expose_provenance() as i64);
                }
                let returned = self.enter(resident, function, &words)?;
                [returned, stored].concat()
            }
            Place::Data(_) => unreachable!("a function is code"),
        };
        Ok(self.id.values(ty.results(), &results))
    }

    fn enter(&self, resident: usize, function: FuncId, words: &[i64]) -> Result<Vec<i64>, Error> {
        // SAFETY: the code is that of a valid module, whose imports and arguments have been checked against their types.
        unsafe { self.residents[resident].loaded.call_many(function, words) }
            .map_err(|trap| self.failure.take().unwrap_or_else(|| self.describe(trap)))
    }

    fn describe(&self, trap: shoal_jit::Trap) -> Error {
        let Some(kind) = Trap::of(trap.cause(), trap.code()) else { return Error::new(ErrorKind::Compile, trap) };
        let error = Error::new(ErrorKind::Trap(kind), kind.message());
        let origin = self.residents.iter().find(|resident| resident.loaded.id() == trap.program());
        match origin.filter(|_| trap.position().is_known()) {
            Some(origin) => {
                let offset = trap.position().line() as usize;
                error.at(offset).within(origin.module.function_at(offset))
            }
            None => error,
        }
    }

    /// A function that guests can import. If it gives an error, the call of the guest ends with that as a trap.
    pub fn function(
        &mut self,
        ty: FuncType,
        closure: impl FnMut(Caller<'_>, &[Value]) -> Result<Vec<Value>, String> + 'static,
    ) -> Extern {
        let (closure, failure) = (RefCell::new(Box::new(closure) as Box<host::Closure>), self.failure.clone());
        let function = HostFunction { ty: ty.clone(), closure, store: self.id, failure };
        self.add(ExternType::Function(ty), Place::Host(Rc::new(function)))
    }

    /// A new memory.
    ///
    /// # Errors
    /// If a module could not have these limits, or the system refuses the memory.
    pub fn memory(&mut self, limits: Limits) -> Result<Extern, Error> {
        self.create("memory", &in_text(limits))
    }

    /// A new table of nulls.
    ///
    /// # Errors
    /// If a module could not have such a table, or the system refuses the memory.
    pub fn table(&mut self, ty: ValType, limits: Limits) -> Result<Extern, Error> {
        self.create("table", &format!("{} {ty}", in_text(limits)))
    }

    /// A new global.
    ///
    /// # Errors
    /// If the value belongs to another store.
    pub fn global(&mut self, value: Value, mutable: bool) -> Result<Extern, Error> {
        let ty = value.ty();
        let zero = match ty {
            ValType::FuncRef => "ref.null func".to_owned(),
            ValType::ExternRef => "ref.null extern".to_owned(),
            ValType::V128 => "v128.const i64x2 0 0".to_owned(),
            number => format!("{number}.const 0"),
        };
        let global = self.create("global", &format!("(mut {ty}) ({zero})"))?;
        self.set(global, value)?;
        self.items[global.index].ty = ExternType::Global { ty, mutable };
        Ok(global)
    }

    /// Only translated code knows how to make a memory or table, so each comes from a module that has nothing else.
    fn create(&mut self, kind: &str, details: &str) -> Result<Extern, Error> {
        let module = Module::new(format!("(module ({kind} (export \"it\") {details}))"))?;
        Ok(self.instantiate(&module, &Imports::new())?.exports["it"])
    }

    /// The type of an item, with the present size of a memory or table as its least.
    ///
    /// # Errors
    /// If it belongs to another store.
    pub fn ty(&self, item: Extern) -> Result<ExternType, Error> {
        let Item { ty, place } = self.item(item)?;
        // SAFETY: the place of a memory or table is its record, and no guest is running.
        let size = |record: *mut u8| unsafe { (*record.cast::<Record>()).size };
        Ok(match (ty, place) {
            (&ExternType::Memory(limits), &Place::Data(record)) => {
                ExternType::Memory(Limits { min: (size(record) / PAGE_BYTES) as u32, ..limits })
            }
            (&ExternType::Table(ty, limits), &Place::Data(record)) => {
                ExternType::Table(ty, Limits { min: size(record) as u32, ..limits })
            }
            _ => ty.clone(),
        })
    }

    /// The bytes of a memory.
    ///
    /// # Errors
    /// Unless it is a memory of this store.
    pub fn bytes(&mut self, memory: Extern) -> Result<&mut [u8], Error> {
        match self.item(memory)? {
            // SAFETY: no guest can run while the store is borrowed.
            Item { ty: ExternType::Memory(_), place: Place::Data(record) } => {
                Ok(unsafe { host::bytes(&*record.cast()) })
            }
            other => Err(other.is_not("a memory")),
        }
    }

    /// The value of a global.
    ///
    /// # Errors
    /// Unless it is a global of this store.
    pub fn get(&self, global: Extern) -> Result<Value, Error> {
        let (word, ty, _) = self.global_word(global)?;
        // SAFETY: its words live as long as the store, and no guest is running.
        Ok(self.id.value(ty, unsafe { std::slice::from_raw_parts(word, ty.ir().words()) }))
    }

    /// Sets a global.
    ///
    /// # Errors
    /// Unless it is a mutable global of this store, and the value suits it.
    pub fn set(&mut self, global: Extern, value: Value) -> Result<(), Error> {
        let (word, ty, true) = self.global_word(global)? else { return Err(self.item(global)?.is_not("mutable")) };
        let words = self.id.words(&[ty], &[value])?;
        // SAFETY: as for `get`.
        unsafe { word.copy_from(words.as_ptr(), words.len()) };
        Ok(())
    }

    /// With the type of its value, and whether it is mutable.
    fn global_word(&self, global: Extern) -> Result<(*mut i64, ValType, bool), Error> {
        match self.item(global)? {
            &Item { ty: ExternType::Global { ty, mutable }, place: Place::Data(word) } => {
                Ok((word.cast(), ty, mutable))
            }
            other => Err(other.is_not("a global")),
        }
    }

    fn add(&mut self, ty: ExternType, place: Place) -> Extern {
        self.items.push(Item { ty, place });
        Extern { store: self.id, index: self.items.len() - 1 }
    }

    fn item(&self, handle: Extern) -> Result<&Item, Error> {
        self.id.require(handle.store)?;
        Ok(&self.items[handle.index])
    }
}

impl Drop for Store<'_> {
    fn drop(&mut self) {
        for (index, resident) in self.residents.iter().enumerate() {
            // It can fail only for want of a stack, and then the addresses stay reserved.
            _ = resident.release.map(|release| self.enter(index, release, &[]));
        }
    }
}

impl Item {
    fn is_not(&self, wanted: &str) -> Error {
        Error::new(ErrorKind::Misuse, format!("{} is not {wanted}", self.ty))
    }
}

fn in_text(Limits { min, max }: Limits) -> String {
    max.map_or(min.to_string(), |max| format!("{min} {max}"))
}
