//! The machine code of one function, as plain data.

use gimli::write::CallFrameInstruction;
use shoal_ir_graph::{DataId, FuncId, NodeId, Position, TrapCause};

/// A function's machine code, ready for [`crate::Program::link`].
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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Code {
    pub(crate) bytes: Vec<u8>,
    pub(crate) align: u32,
    pub(crate) references: Vec<Reference>,
    /// Read-only bytes of its own, which [`Target::Table`] names.
    pub(crate) tables: Vec<u8>,
    pub(crate) table_entries: Vec<TableEntry>,
    /// How the frame changes, by offset.
    pub(crate) unwind: Vec<(u32, CallFrameInstruction)>,
    /// Where the instructions from each offset on came from.
    pub(crate) origins: Vec<(u32, Origin)>,
}

/// Four bytes of code that hold `target + addend`, relative to themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    pub(crate) offset: u32,
    pub(crate) addend: i32,
    pub(crate) target: Target,
}

/// Four bytes of a jump table that hold a place in the code, relative to the table's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TableEntry {
    pub(crate) table: u32,
    pub(crate) index: u32,
    pub(crate) destination: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) node: NodeId,
    pub(crate) position: Position,
}

/// What code can refer to. For an import, that is the word which holds its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Function(FuncId),
    Data(DataId),
    /// Eight read-only bytes with this value.
    Constant(i64),
    /// The code's own tables.
    Table,
    Routine(Routine),
    Libc(Libc),
    /// A word, at first zero, for the routines' own use.
    State,
}

/// The run-time support that linking adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Routine {
    /// Takes a position, as [`pack`] gives it, and does not return. The stack may have any alignment.
    Trap(TrapCause),
    Report,
    Main,
    Fault,
}

impl Routine {
    pub(crate) fn name(self) -> String {
        match self {
            Routine::Trap(cause) => format!("shoal.trap.{}", cause.name()),
            Routine::Report => "shoal.report".into(),
            Routine::Main => "main".into(),
            Routine::Fault => "shoal.fault".into(),
        }
    }
}

/// The C functions that the back end itself calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Libc {
    Memmove,
    Fflush,
    Dprintf,
    Exit,
}

impl Libc {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Libc::Memmove => "memmove",
            Libc::Fflush => "fflush",
            Libc::Dprintf => "dprintf",
            Libc::Exit => "exit",
        }
    }
}

pub(crate) const COLUMN_BITS: u32 = 23;
pub(crate) const LINE_BITS: u32 = 27;

/// A position as a trap routine takes it: file, line and column in one word, or zero if it is unknown.
pub(crate) fn pack(position: Position) -> i64 {
    let file = position.file().map_or(0, |file| file.index() as i64);
    (file << LINE_BITS | i64::from(position.line())) << COLUMN_BITS | i64::from(position.column())
}
