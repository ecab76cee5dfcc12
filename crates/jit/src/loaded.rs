//! Loading a program into this process, and calling it.

use std::fmt;

use memmap2::{MmapMut, MmapOptions};
use shoal_codegen::Error;
use shoal_codegen::code::{Code, Referent, Routine, unpack};
use shoal_codegen::link::Program;
use shoal_codegen::link::image::{Destination, Field, Image, Location, Section};
use shoal_ir_graph::{DataId, FuncId, Position, Signature, TrapCause};

use crate::imports::Imports;
use crate::stack::{self, Exit, Stacks};
use crate::{LoadOptions, PAGE, perf};

/// A run-time error that ended a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    cause: TrapCause,
    position: Position,
}

impl Trap {
    /// Why the program stopped.
    pub fn cause(&self) -> TrapCause {
        self.cause
    }

    /// Where it stopped. A stack overflow has no position.
    pub fn position(&self) -> Position {
        self.position
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.message())
    }
}

impl std::error::Error for Trap {}

/// A program in this process's memory. Its data lasts from call to call.
pub struct Loaded {
    /// In the order of ids.
    functions: Vec<LoadedFunction>,
    data: Vec<(DataId, usize)>,
    trap_hook: Option<usize>,
    /// The word through which a trap finds its way back to the host.
    state: usize,
    stacks: Stacks,
    _memory: MmapMut,
    _imports: Imports,
}

struct LoadedFunction {
    id: FuncId,
    name: String,
    signature: Signature,
    address: usize,
    size: usize,
}

/// Puts the program into memory, with its imports resolved.
///
/// # Errors
/// If a library or an import cannot be found, or the system refuses the memory.
///
/// # Safety
/// Opening a library runs its initializers. Without libraries this is safe.
pub unsafe fn load(program: &Program<'_>, options: &LoadOptions) -> Result<Loaded, Error> {
    // This one is always there, so that the state is.
    let causes = program.traps().iter().copied().filter(|&cause| cause != TrapCause::StackOverflow);
    let causes = causes.chain([TrapCause::StackOverflow]);
    let routines: Vec<_> = causes.map(|cause| (Routine::Trap(cause), program.platform().hosted_trap(cause))).collect();
    let image = Image::new(program, &routines)?;
    // SAFETY: the caller vouches for the libraries.
    let mut imports = unsafe { Imports::open(options)? };
    let addresses = image.imports.iter().map(|name| imports.find(options, name)).collect::<Result<Vec<_>, _>>()?;
    let (memory, starts) = map(program, &image, &addresses)?;

    let base = memory.as_ptr().expose_provenance();
    let address = |target| image.location(target).map(|at| base + starts[at.section as usize] + at.offset as usize);
    let describe = |(target, code, _): &(Referent, &Code, u64)| {
        let Referent::Function(id) = target else { return None };
        let (function, address) = (program.symbols().function(*id), address(Referent::Function(*id))?);
        let (name, signature) = (function.name().to_owned(), function.signature().clone());
        Some(LoadedFunction { id: *id, name, signature, address, size: code.bytes().len() })
    };
    let hook = |id| {
        address(Referent::Function(id)).map_or_else(|| imports.find(options, program.symbols().function(id).name()), Ok)
    };
    Ok(Loaded {
        functions: image.code.iter().filter_map(describe).collect(),
        data: program.data().iter().filter_map(|&id| Some((id, address(Referent::Data(id))?))).collect(),
        trap_hook: program.symbols().trap_hook().map(hook).transpose()?,
        state: address(Referent::State).expect("a trap routine uses the state"),
        stacks: Stacks::new(options.stack_bytes).map_err(refused)?,
        _memory: memory,
        _imports: imports,
    })
}

fn refused(error: std::io::Error) -> Error {
    Error::Output(format!("cannot map memory for the program: {error}"))
}

/// Copies the image into fresh pages, and only then makes its text executable. Returns where each section starts.
fn map(program: &Program<'_>, image: &Image<'_>, imports: &[usize]) -> Result<(MmapMut, [usize; 5]), Error> {
    let (mut starts, mut end, mut words) = ([0; 5], 0usize, 0);
    for section in Section::ALL {
        let contents = &image.sections[section as usize];
        if section == Section::Writable {
            words = end.next_multiple_of(8);
            end = words + 8 * imports.len();
        }
        let changes_rights = matches!(section, Section::ReadOnly | Section::Writable);
        starts[section as usize] =
            end.next_multiple_of(if changes_rights { PAGE } else { contents.align.max(1) as usize });
        end = starts[section as usize] + contents.size as usize;
    }
    let mut memory = MmapOptions::new().len(end).map_anon().map_err(refused)?;
    let base = memory.as_ptr().expose_provenance();
    let mut write = |offset: usize, bytes: &[u8]| memory[offset..][..bytes.len()].copy_from_slice(bytes);
    starts.iter().zip(&image.sections).for_each(|(&start, contents)| write(start, &contents.bytes));
    imports.iter().enumerate().for_each(|(index, address)| write(words + 8 * index, &address.to_le_bytes()));
    let offset = |at: Location| starts[at.section as usize] + at.offset as usize;
    for relocation in &image.relocations {
        let to = match relocation.to {
            Destination::Inside(to) => base + offset(to),
            Destination::Import(index) if relocation.field == Field::Address => imports[index],
            Destination::Import(index) => base + words + 8 * index,
        };
        let (at, to) = (offset(relocation.at), to as i64 + relocation.addend);
        let distance = to - (base + at) as i64;
        match relocation.field {
            Field::Address => memory[at..][..8].copy_from_slice(&to.to_le_bytes()),
            Field::Distance => memory[at..][..4].copy_from_slice(&(distance as i32).to_le_bytes()),
            Field::Instruction => program.platform().patch(&mut memory[at..], distance),
        }
    }
    let (read_only, writable) = (starts[Section::ReadOnly as usize], starts[Section::Writable as usize]);
    stack::protect(&mut memory[..read_only], libc::PROT_READ | libc::PROT_EXEC).map_err(refused)?;
    stack::protect(&mut memory[read_only..writable], libc::PROT_READ).map_err(refused)?;
    Ok((memory, starts))
}

impl Loaded {
    /// Calls an exported function. Values are bits, in the form that [`shoal_ir_graph::fold`] takes and gives.
    ///
    /// # Errors
    /// If the program traps or overflows its stack. The trap hook has then run, and the program may be called again.
    ///
    /// # Panics
    /// If `id` was not linked, or takes another number of arguments.
    ///
    /// # Safety
    /// The program may do all that machine code can. A trap abandons the frames of any host function that it has
    /// called, without running destructors.
    pub unsafe fn call(&mut self, id: FuncId, arguments: &[i64]) -> Result<Option<i64>, Trap> {
        let found = self.functions.binary_search_by_key(&id, |function| function.id);
        let LoadedFunction { name, signature, address, .. } =
            &self.functions[found.expect("a function that was linked")];
        assert_eq!(arguments.len(), signature.params().len(), "wrong number of arguments for `{name}`");
        // SAFETY: the address is that of a function with these parameters, and the caller vouches for what it does.
        match unsafe { self.stacks.run(*address, signature.params(), arguments, self.state, false) } {
            Exit::Return { general, vector } => {
                Ok(signature.result().map(|ty| ty.wrap(if ty.is_float() { vector } else { general })))
            }
            Exit::Trap { cause, position } => {
                // SAFETY: the hook takes nothing, and `fflush` of null flushes all of C's streams.
                unsafe {
                    self.trap_hook.map(|hook| self.stacks.run(hook, &[], &[], self.state, true));
                    libc::fflush(std::ptr::null_mut());
                }
                Err(Trap { cause, position: unpack(position) })
            }
        }
    }

    /// Where a data object is, if it was linked.
    pub fn data_address(&self, id: DataId) -> Option<*mut u8> {
        let found = self.data.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(std::ptr::with_exposed_provenance_mut(self.data[found].1))
    }

    /// The text of the file `/tmp/perf-PID.map`, through which perf names the functions.
    pub fn perf_map(&self) -> String {
        self.functions.iter().map(|function| perf::line(&function.name, function.address, function.size)).collect()
    }
}
