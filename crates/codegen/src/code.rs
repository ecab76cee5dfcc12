//! The machine code of one function, as plain data.

use std::ops::Range;

use gimli::write::CallFrameInstruction;
use shoal_ir_graph::{DataId, FuncId, Linkage, Locals, NodeId, Position, Symbols, TrapCause, external_name};

/// A function's machine code, ready to be linked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompiledFunction {
    pub(crate) id: FuncId,
    pub(crate) code: Box<Code>,
    pub(crate) cpu: crate::Cpu,
}

impl CompiledFunction {
    /// The function that this is the code of.
    pub fn id(&self) -> FuncId {
        self.id
    }

    /// The length of the code in bytes.
    pub fn size(&self) -> usize {
        self.code.bytes.len()
    }
}

/// The code of a function or routine, as a [`Buffer`](crate::emit::Buffer) gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub(crate) bytes: Vec<u8>,
    pub(crate) align: u32,
    pub(crate) references: Vec<Reference>,
    /// Read-only bytes of its own, which [`Referent::Table`] names.
    pub(crate) tables: Vec<u8>,
    pub(crate) tables_align: u32,
    pub(crate) table_entries: Vec<TableEntry>,
    /// How the frame changes, by offset.
    pub(crate) unwind: Vec<(u32, CallFrameInstruction)>,
    /// Where the instructions from each offset on came from.
    pub(crate) origins: Vec<(u32, Origin)>,
    pub(crate) sites: Vec<Site>,
    pub(crate) position: Position,
    /// The bytes that its caller's call has pushed.
    pub(crate) entry_depth: u32,
    pub(crate) described: Option<Box<Described>>,
}

/// A return address in the code: that of a call or a trap, or one byte into an access that may fault, where a signal
/// handler makes it seem that a trap was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// Where it is in the code.
    pub offset: u32,
    /// Where the call, the trap or the access came from.
    pub position: Position,
    /// Whether it is an access.
    pub may_fault: bool,
}

/// The variables that a function shows to debuggers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Described {
    pub(crate) locals: Locals,
    /// The offset of each stack slot that is used, from the caller's stack pointer.
    pub(crate) slots: Vec<Option<i32>>,
}

impl Code {
    /// The instructions, with their references yet to be filled in.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What they refer to, in order.
    pub fn references(&self) -> &[Reference] {
        &self.references
    }

    /// How the frame changes, by offset.
    pub fn unwind(&self) -> &[(u32, CallFrameInstruction)] {
        &self.unwind
    }

    /// The position of the function itself.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Its sites in order, each with the distance from the stack pointer there up to that of the caller.
    pub fn sites(&self) -> impl Iterator<Item = (Site, u32)> {
        let (mut changes, mut depth) = (self.depths().peekable(), self.entry_depth);
        self.sites.iter().map(move |&site| {
            while let Some((_, changed)) = changes.next_if(|&(offset, _)| offset < site.offset) {
                depth = changed;
            }
            (site, depth)
        })
    }

    /// That distance while the frame is open.
    pub(crate) fn depth(&self) -> u32 {
        self.depths().fold(self.entry_depth, |deepest, (_, depth)| deepest.max(depth))
    }

    fn depths(&self) -> impl Iterator<Item = (u32, u32)> {
        self.unwind.iter().filter_map(|(offset, rule)| match *rule {
            CallFrameInstruction::CfaOffset(depth) | CallFrameInstruction::Cfa(_, depth) => {
                Some((*offset, depth as u32))
            }
            _ => None,
        })
    }

    /// The code in stretches, each with the position that debuggers and profilers are to give it. There are none
    /// without [`Options::positions`](crate::Options::positions).
    pub fn stretches(&self) -> impl Iterator<Item = (Range<u32>, Position)> {
        // What a pass has added without a position belongs to the code before it, unless the function is all glue.
        let has_place =
            |position: Position| position.is_known() || position.inlined().is_some() || !self.position.is_known();
        let mut starts =
            self.origins.iter().filter(move |(_, origin)| origin.is_step && has_place(origin.position)).peekable();
        let stretches = std::iter::from_fn(move || {
            let &(start, origin) = starts.next()?;
            Some((start..starts.peek().map_or(self.bytes.len() as u32, |next| next.0), origin.position))
        });
        stretches.filter(|(range, _)| !range.is_empty())
    }

    /// The entries of each jump table in turn.
    pub fn table_entries(&self) -> &[TableEntry] {
        &self.table_entries
    }
}

/// A field of an instruction that is to reach `target + addend`, wherever the code is put.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    /// Where in the code the field starts.
    pub offset: u32,
    /// How far past the target it aims.
    pub addend: i32,
    /// What it refers to.
    pub target: Referent,
}

/// Four bytes of a jump table that hold a place in the code, relative to the table's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableEntry {
    /// Where among the code's tables this one starts.
    pub table: u32,
    /// The entry's number.
    pub index: u32,
    /// The offset in the code that it leads to.
    pub destination: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) node: NodeId,
    pub(crate) position: Position,
    /// Whether a debugger is to take the position for that of a step of the program.
    pub(crate) is_step: bool,
}

/// What code can refer to. For an import, that is the word which holds its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    /// A function of the module.
    Function(FuncId),
    /// A data object of the module.
    Data(DataId),
    /// A word that holds the address of exported data. A dynamic linker may move that data into the executable.
    DataWord(DataId),
    /// What [`Libc::ThreadLocalAddress`] needs to find a thread-local object. It counts as an import, wherever that is.
    ThreadLocal(DataId),
    /// Eight read-only bytes with this value.
    Constant(i64),
    /// The code's own tables.
    Table,
    /// Run-time support.
    Routine(Routine),
    /// A C function.
    Libc(Libc),
    /// A word, at first zero, for the routines' own use.
    State,
    /// The table of [sites](crate::link::sites).
    Sites,
    /// The start of all the code.
    Text,
}

impl Referent {
    /// Its name, if it is defined outside the program.
    pub fn import_name(self, symbols: &Symbols) -> Option<&str> {
        let (name, linkage) = match self {
            Referent::Function(id) => (symbols.function(id).name(), symbols.function(id).linkage()),
            Referent::Data(id) => (symbols.data(id).name(), symbols.data(id).linkage()),
            Referent::ThreadLocal(id) => (symbols.data(id).name(), Linkage::Import),
            Referent::Libc(function) => (function.name(), Linkage::Import),
            _ => return None,
        };
        (linkage == Linkage::Import).then(|| external_name(name))
    }
}

/// A trap, but for its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrapKind {
    /// Its cause.
    pub cause: TrapCause,
    /// Its code, if the cause is the front end's own.
    pub code: Option<u32>,
    /// Whether it comes with the numbers that its cause has words for.
    pub has_details: bool,
}

impl TrapKind {
    /// The same in one word: the code, above a bit for the details, above the index of the cause.
    pub fn pack(self) -> u64 {
        u64::from(self.code.unwrap_or(0)) << 32 | u64::from(self.has_details) << 8 | self.cause as u64
    }

    /// The opposite of [`Self::pack`].
    pub fn unpack(packed: u64) -> Self {
        let cause = TrapCause::ALL[usize::from(packed as u8)];
        Self {
            cause,
            code: (cause == TrapCause::Own).then_some((packed >> 32) as u32),
            has_details: packed >> 8 & 1 != 0,
        }
    }

    /// The words that come before each of its details.
    pub fn detail_words(self) -> &'static [&'static str] {
        if self.has_details { self.cause.detail_words() } else { &[] }
    }
}

impl From<TrapCause> for TrapKind {
    fn from(cause: TrapCause) -> Self {
        Self { cause, code: None, has_details: false }
    }
}

/// The run-time support that linking adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// Is called from a [`Site`], with the trap's details, and does not return. The stack may have any alignment.
    Trap(TrapKind),
    /// Prints a trap and ends the process.
    Report,
    /// Searches the table of sites.
    FindRow,
    /// An executable's start.
    Main,
    /// An executable's handler of memory faults.
    Fault,
    /// An executable's handler of broken pipes.
    BrokenPipe,
    /// Runs when an object is loaded, and finds the C library's symbols whose names the object itself exports.
    Bind,
}

impl Routine {
    /// Its symbol.
    pub fn name(self) -> String {
        match self {
            Routine::Trap(TrapKind { code: Some(code), .. }) => format!("shoal.trap.{code}"),
            Routine::Trap(TrapKind { cause, .. }) => format!("shoal.trap.{}", cause.name()),
            Routine::Report => "shoal.report".into(),
            Routine::FindRow => "shoal.find_row".into(),
            Routine::Main => "main".into(),
            Routine::Fault => "shoal.fault".into(),
            Routine::BrokenPipe => "shoal.broken_pipe".into(),
            Routine::Bind => "shoal.bind".into(),
        }
    }
}

/// The C functions that the back end itself calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)] // C's manual has them.
pub enum Libc {
    Memmove,
    Memset,
    Fflush,
    Dprintf,
    Exit,
    Dlopen,
    Dlsym,
    Fma,
    Fmaf,
    ThreadLocalAddress,
}

impl Libc {
    fn name(self) -> &'static str {
        match self {
            Libc::Memmove => "memmove",
            Libc::Memset => "memset",
            Libc::Fflush => "fflush",
            Libc::Dprintf => "dprintf",
            Libc::Exit => "exit",
            Libc::Dlopen => "dlopen",
            Libc::Dlsym => "dlsym",
            Libc::Fma => "fma",
            Libc::Fmaf => "fmaf",
            Libc::ThreadLocalAddress => "__tls_get_addr",
        }
    }
}
