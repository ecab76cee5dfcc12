//! The machine code of one function, as plain data.

use gimli::write::CallFrameInstruction;
use shoal_ir_graph::{DataId, FileId, FuncId, Linkage, NodeId, Position, Symbols, TrapCause, external_name};

/// A function's machine code, ready to be linked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompiledFunction {
    pub(crate) id: FuncId,
    pub(crate) code: Code,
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
    pub(crate) table_entries: Vec<TableEntry>,
    /// How the frame changes, by offset.
    pub(crate) unwind: Vec<(u32, CallFrameInstruction)>,
    /// Where the instructions from each offset on came from.
    pub(crate) origins: Vec<(u32, Origin)>,
    pub(crate) fault_sites: Vec<(u32, Position)>,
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

    /// The offset of each instruction that may fault, in order, with the position of its access.
    pub fn fault_sites(&self) -> &[(u32, Position)] {
        &self.fault_sites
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
    /// The [fault sites](Code::fault_sites) of all the code. Each is four bytes of distance back from the
    /// [`Routine::Fault`], then a position as [`pack`] gives it. A distance of zero ends them.
    FaultSites,
}

impl Referent {
    /// Its name, if it is defined outside the program.
    pub fn import_name(self, symbols: &Symbols) -> Option<&str> {
        let (name, linkage) = match self {
            Referent::Function(id) => (symbols.function(id).name(), symbols.function(id).linkage()),
            Referent::Data(id) => (symbols.data(id).name(), symbols.data(id).linkage()),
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
}

impl TrapKind {
    /// The same in one word: the code, above the index of the cause.
    pub fn pack(self) -> u64 {
        u64::from(self.code.unwrap_or(0)) << 32 | self.cause as u64
    }

    /// The opposite of [`Self::pack`].
    pub fn unpack(packed: u64) -> Self {
        let cause = TrapCause::ALL[packed as u32 as usize];
        Self { cause, code: (cause == TrapCause::Own).then_some((packed >> 32) as u32) }
    }
}

impl From<TrapCause> for TrapKind {
    fn from(cause: TrapCause) -> Self {
        Self { cause, code: None }
    }
}

/// The run-time support that linking adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// Takes a position, as [`pack`] gives it, and does not return. The stack may have any alignment.
    Trap(TrapKind),
    /// Prints a trap and ends the process.
    Report,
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
        }
    }
}

/// The lowest bits of a packed position, which hold the column.
pub const COLUMN_BITS: u32 = 23;
/// The next bits, which hold the line. The rest hold the file.
pub const LINE_BITS: u32 = 27;

/// A position as a trap routine takes it: file, line and column in one word, or zero if it is unknown.
pub fn pack(position: Position) -> i64 {
    let file = position.file().map_or(0, |file| file.index() as i64);
    (file << LINE_BITS | i64::from(position.line())) << COLUMN_BITS | i64::from(position.column())
}

/// The opposite of [`pack`].
pub fn unpack(packed: u64) -> Position {
    let field = |shift: u32, bits: u32| (packed >> shift) as u32 & ((1 << bits) - 1);
    let file = FileId::new((packed >> (LINE_BITS + COLUMN_BITS)) as usize);
    if packed == 0 { Position::NONE } else { Position::new(file, field(COLUMN_BITS, LINE_BITS), field(0, COLUMN_BITS)) }
}
