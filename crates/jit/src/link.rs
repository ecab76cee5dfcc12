//! Loading: finds a program's imports, puts it in code space, and offers its exports to later programs.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use shoal_codegen::Error;
use shoal_codegen::code::{Code, Libc, Referent, Routine};
use shoal_codegen::link::Program;
use shoal_codegen::link::image::Image;
use shoal_ir_graph::{DataId, Heap, Linkage, Signature, Symbols};

use crate::backtrace::Sites;
use crate::debugger::Announcement;
use crate::faults::Registration;
use crate::imports::Imports;
use crate::loaded::{LoadedFunction, Resident, Source};
use crate::pages::at;
use crate::place::Placed;
use crate::space::{Space, lock};
use crate::thread_locals::{self, Template};
use crate::{LoadOptions, Loaded, ProgramId, host, perf};

/// Programs that share code space, and can import from each other. Any thread may load into it.
///
/// An import is the export of that name from the latest program that is still loaded, unless the host supplies it. So a
/// name can be defined again: later programs get the new one, and earlier ones keep what they have.
#[derive(Default)]
pub struct Jit(Arc<Shared>);

#[derive(Default)]
pub(crate) struct Shared {
    space: Space,
    exports: Mutex<BTreeMap<(Arc<str>, ProgramId), Export>>,
    next_id: AtomicU64,
}

#[derive(Clone)]
struct Export {
    provider: Weak<Resident>,
    what: Referent,
    address: usize,
}

impl Jit {
    /// One with nothing loaded. Its programs may outlive it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts `program` into memory, with its imports resolved. It keeps alive the programs that it imports from.
    ///
    /// # Errors
    /// If a library or an import cannot be found, an earlier program exports the name as something else, the system
    /// refuses the memory, or the processor cannot run the code.
    ///
    /// # Safety
    /// Opening a library runs its initializers. Without libraries this is safe.
    pub unsafe fn load<'a>(&self, program: &impl AsRef<Program<'a>>, options: &LoadOptions) -> Result<Loaded, Error> {
        // SAFETY: the caller vouches for the libraries.
        unsafe { self.0.load(program.as_ref(), options, true) }
    }
}

/// As [`Jit::load`], for a program that neither imports from others nor exports to them.
///
/// # Errors
/// As for [`Jit::load`].
///
/// # Safety
/// Opening a library runs its initializers. Without libraries this is safe.
pub unsafe fn load(program: &Program<'_>, options: &LoadOptions) -> Result<Loaded, Error> {
    static STRANGERS: LazyLock<Arc<Shared>> = LazyLock::new(Arc::default);
    // SAFETY: the caller vouches for the libraries.
    unsafe { STRANGERS.load(program, options, false) }
}

impl Shared {
    unsafe fn load(
        self: &Arc<Self>,
        program: &Program<'_>,
        options: &LoadOptions,
        offers: bool,
    ) -> Result<Loaded, Error> {
        if let Some(shortcoming) = host::shortcoming(program.cpu()) {
            return Err(Error::Processor(shortcoming));
        }
        let (symbols, platform) = (program.symbols(), program.platform());
        let routines: Vec<_> =
            program.traps().iter().map(|&kind| (Routine::Trap(kind), platform.hosted_trap(kind))).collect();
        let image = Image::new(program, &routines)?;

        // SAFETY: the caller vouches for the libraries.
        let imports = unsafe { Imports::open(options)? };
        let defined =
            symbols.all_data().filter(|(_, data)| data.is_thread_local() && data.linkage() != Linkage::Import);
        let thread_locals: Box<[_]> = defined.map(|(id, data)| (id, Template::new(data))).collect();
        let mut resolver =
            Resolver { jit: self, symbols, options, thread_locals: &thread_locals, imports, providers: Vec::new() };
        let words = image.imports.iter().map(|&(import, _)| resolver.find(import)).collect::<Result<Vec<_>, _>>()?;
        let placed = Placed::new(&self.space, program, &image, &words).map_err(refused)?;
        let address = |target| image.location(target).map(|location| placed.address(location));
        let hook = symbols.trap_hook().map(Referent::Function);
        let trap_hook = hook.map(|hook| address(hook).map_or_else(|| resolver.find(hook), Ok)).transpose()?;

        let describe = |&(target, code, _): &(Referent, &Code, u64)| {
            let Referent::Function(id) = target else { return None };
            let (name, signature) = (symbols.function(id).name().into(), symbols.function(id).signature().clone());
            let (size, position, inlined) =
                (code.bytes().len(), code.position(), perf::inlined_stretches(symbols, code));
            Some(LoadedFunction { id, name, signature, address: address(target)?, size, position, inlined })
        };
        let functions: Box<[_]> = image.code.iter().filter_map(describe).collect();
        let data: Box<[_]> = program.data().iter().filter_map(|&id| Some((id, address(Referent::Data(id))?))).collect();
        let exports = if offers { exports(symbols, &functions, &data, &thread_locals) } else { Vec::new() };
        // Memory from the host's own `mmap` is the host's to free.
        let mappings = data.iter().find(|&&(id, _)| Heap::is_mappings(symbols.data(id)));
        let mappings = mappings.filter(|_| options.supplied("mmap").is_none()).map(|&(_, head)| head);
        let state = address(Referent::State);
        let source = || Source { symbols: symbols.for_backtraces(), sites: Sites::new(&image, placed.text.start) };
        let resident = Arc::new(Resident {
            trap_entry: (host::trap_entry as *const ()).addr(),
            id: ProgramId(self.next_id.fetch_add(1, Ordering::Relaxed)),
            mappings,
            functions,
            data,
            trap_hook,
            stack_bytes: options.stack_bytes,
            stray_trap_status: options.stray_trap_status,
            makes_backtraces: options.backtraces,
            source: (state.is_some() || options.backtraces).then(|| Box::new(source())),
            exports: exports.iter().map(|(name, ..)| name.clone()).collect(),
            providers: resolver.providers,
            jit: self.clone(),
            _fault_sites: Registration::new(&image, placed.text.start),
            _announcement: Announcement::new(program.debug_file(&image, placed.text.start as u64)?),
            _rows: placed.plot.directory().describe(&image, placed.text),
            _plot: placed.plot,
            _imports: resolver.imports,
            _thread_locals: thread_locals,
        });
        if let Some(state) = state {
            // SAFETY: the word is among the program's variables, and nothing runs yet.
            unsafe { at::<*const Resident>(state).write(Arc::as_ptr(&resident)) };
        }
        lock(&self.exports).extend(exports.into_iter().map(|(name, what, address)| {
            ((name, resident.id), Export { provider: Arc::downgrade(&resident), what, address })
        }));
        Ok(Loaded(resident))
    }

    pub(crate) fn withdraw(&self, id: ProgramId, names: &[Arc<str>]) {
        let mut exports = lock(&self.exports);
        names.iter().for_each(|name| _ = exports.remove(&(name.clone(), id)));
    }

    fn latest_export(&self, name: &str) -> Option<(Arc<Resident>, Export)> {
        let name: Arc<str> = name.into();
        let exports = lock(&self.exports);
        let named = exports.range((name.clone(), ProgramId(0))..=(name, ProgramId(u64::MAX)));
        named.rev().find_map(|(_, export)| Some((export.provider.upgrade()?, export.clone())))
    }
}

fn refused(error: std::io::Error) -> Error {
    Error::Output(format!("cannot map memory for the program: {error}"))
}

fn exports(
    symbols: &Symbols,
    functions: &[LoadedFunction],
    data: &[(DataId, usize)],
    thread_locals: &[(DataId, Arc<Template>)],
) -> Vec<(Arc<str>, Referent, usize)> {
    let functions = functions.iter().filter(|function| symbols.function(function.id).linkage() == Linkage::Export);
    let data = data.iter().map(|&(id, address)| (id, Referent::Data(id), address));
    let templates =
        thread_locals.iter().map(|(id, it)| (*id, Referent::ThreadLocal(*id), Arc::as_ptr(it).expose_provenance()));
    let data = data.chain(templates).filter(|&(id, ..)| symbols.data(id).linkage() == Linkage::Export);
    let functions =
        functions.map(|function| (function.name.clone(), Referent::Function(function.id), function.address));
    functions.chain(data.map(|(id, what, address)| (symbols.data(id).name().into(), what, address))).collect()
}

struct Resolver<'a> {
    jit: &'a Shared,
    symbols: &'a Symbols,
    options: &'a LoadOptions,
    thread_locals: &'a [(DataId, Arc<Template>)],
    imports: Imports,
    providers: Vec<Arc<Resident>>,
}

impl Resolver<'_> {
    /// The address of an import: the host's, else an earlier program's, else a library's.
    fn find(&mut self, import: Referent) -> Result<usize, Error> {
        let is_thread_local = |referent: Referent| matches!(referent, Referent::ThreadLocal(_));
        let outer_name = import.import_name(self.symbols).unwrap_or_default();
        let (name, wanted) = match import {
            Referent::Function(id) => (self.symbols.function(id).name(), Some(self.symbols.function(id).signature())),
            Referent::Data(id) => (self.symbols.data(id).name(), None),
            Referent::ThreadLocal(id) => match self.thread_locals.binary_search_by_key(&id, |&(id, _)| id) {
                Ok(own) => return Ok(Arc::as_ptr(&self.thread_locals[own].1).expose_provenance()),
                Err(_) => (self.symbols.data(id).name(), None),
            },
            Referent::Libc(Libc::ThreadLocalAddress) => return Ok((thread_locals::address as *const ()).addr()),
            _ => return self.imports.find(self.options, outer_name),
        };
        let Some((provider, export)) = self.jit.latest_export(name).filter(|_| self.options.supplied(name).is_none())
        else {
            if is_thread_local(import) {
                return Err(Error::Output(format!(
                    "thread-local `{name}` can come only from a program loaded earlier"
                )));
            }
            return self.imports.find(self.options, outer_name);
        };
        let offered: Option<&Signature> = match export.what {
            Referent::Function(id) => provider.function(id).map(|function| &function.signature),
            _ => None,
        };
        if offered != wanted || is_thread_local(export.what) != is_thread_local(import) {
            return Err(Error::Mismatch(name.to_owned()));
        }
        if self.providers.last().is_none_or(|last| !Arc::ptr_eq(last, &provider)) {
            self.providers.push(provider);
        }
        Ok(export.address)
    }
}
