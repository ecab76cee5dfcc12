//! A module that has been validated.

use std::ops::Range;
use std::sync::Arc;

use wasmparser::{BinaryReader, FunctionBody};

use crate::{Error, ExternType, FuncType, Limits, ValType, decode, text};

/// A valid WebAssembly module. A clone shares its contents.
#[derive(Clone, Debug)]
pub struct Module(pub(crate) Arc<Contents>);

/// In each list of functions, tables, memories and globals, the imported ones come first.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(crate) bytes: Vec<u8>,
    pub(crate) types: Vec<FuncType>,
    pub(crate) imports: Vec<Import>,
    pub(crate) exports: Vec<Export>,
    pub(crate) functions: Vec<Function>,
    pub(crate) tables: Vec<Table>,
    pub(crate) memory: Option<Memory>,
    pub(crate) globals: Vec<Global>,
    pub(crate) elements: Vec<ElementSegment>,
    pub(crate) data: Vec<DataSegment>,
    pub(crate) start: Option<u32>,
}

/// Something that a module needs.
#[derive(Clone, Debug)]
pub struct Import {
    pub(crate) module: String,
    pub(crate) name: String,
    pub(crate) ty: ExternType,
    /// Its index among the items of its kind.
    pub(crate) index: u32,
}

/// Something that a module offers.
#[derive(Clone, Debug)]
pub struct Export {
    pub(crate) name: String,
    pub(crate) ty: ExternType,
    /// Its index among the items of its kind.
    pub(crate) index: u32,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) ty: u32,
    /// Where its locals and code are. For an import it is `0..0`.
    pub(crate) body: Range<usize>,
    /// Whether some code takes a reference to it.
    pub(crate) is_referenced: bool,
}

#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) ty: ValType,
    pub(crate) limits: Limits,
    pub(crate) is_imported: bool,
    /// Whether some code does more with it than call through it.
    pub(crate) is_accessed: bool,
}

#[derive(Debug)]
pub(crate) struct Memory {
    pub(crate) limits: Limits,
    pub(crate) is_imported: bool,
}

#[derive(Debug)]
pub(crate) struct Global {
    pub(crate) ty: ValType,
    pub(crate) mutable: bool,
    /// An import has none.
    pub(crate) initial: Option<Constant>,
    /// Whether some code sets it.
    pub(crate) is_set: bool,
}

/// A constant expression.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Constant {
    /// A number, or the null reference.
    Bits(i64),
    Vector([u8; 16]),
    Function(u32),
    /// The value of a global that is imported and immutable.
    Global(u32),
}

#[derive(Debug)]
pub(crate) struct ElementSegment {
    pub(crate) mode: Mode,
    pub(crate) items: Vec<Constant>,
}

#[derive(Debug)]
pub(crate) struct DataSegment {
    pub(crate) mode: Mode,
    pub(crate) bytes: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    /// Code may copy from it.
    Passive,
    /// Instantiation copies it into the table or memory with this index.
    Active { index: u32, offset: Constant },
    /// It only allows references to its functions.
    Declared,
}

impl Module {
    /// Decodes and validates a module, in the binary or the text format, with a thread for each processor.
    ///
    /// # Errors
    /// If it is damaged, invalid or too large, or uses a proposal that is not supported.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        Self::with_threads(bytes, 0)
    }

    /// As [`Self::new`], with at most this many threads; 0 means one for each processor.
    ///
    /// # Errors
    /// As for [`Self::new`].
    pub fn with_threads(bytes: impl Into<Vec<u8>>, threads: usize) -> Result<Self, Error> {
        let bytes = bytes.into();
        // No text starts with a zero byte, so a binary that is cut short or damaged is still read as one.
        let is_binary = bytes.first().is_none_or(|&first| first == 0);
        Self::from_binary(if is_binary { bytes } else { text::assemble(&bytes)? }, threads)
    }

    pub(crate) fn from_binary(bytes: Vec<u8>, threads: usize) -> Result<Self, Error> {
        let contents = decode::decode(&bytes, threads)?;
        Ok(Self(Arc::new(Contents { bytes, ..contents })))
    }

    /// What it needs, in order. It may import one name twice.
    pub fn imports(&self) -> &[Import] {
        &self.0.imports
    }

    /// What it offers, in order.
    pub fn exports(&self) -> &[Export] {
        &self.0.exports
    }

    /// The bytes of its functions' bodies.
    pub fn code_size(&self) -> usize {
        self.0.code_size()
    }

    /// The name of the function whose code has this offset: from the name section, else an export's, else `funcN`.
    pub fn function_at(&self, offset: usize) -> Option<&str> {
        self.0.function_at(offset)
    }
}

impl Contents {
    pub(crate) fn code_size(&self) -> usize {
        self.functions.iter().map(|function| function.body.len()).sum()
    }

    pub(crate) fn function_at(&self, offset: usize) -> Option<&str> {
        let function = self.functions.get(self.functions.partition_point(|function| function.body.end <= offset))?;
        function.body.contains(&offset).then_some(&function.name)
    }

    pub(crate) fn type_of(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize].ty as usize]
    }

    pub(crate) fn body(&self, function: &Function) -> FunctionBody<'_> {
        let (bytes, start) = (&self.bytes[function.body.clone()], function.body.start as u64);
        FunctionBody::new(BinaryReader::new_features(bytes, start, decode::FEATURES))
    }
}

impl Function {
    pub(crate) fn is_imported(&self) -> bool {
        self.body.end == 0
    }
}

impl Import {
    /// The module that it is expected from.
    pub fn module(&self) -> &str {
        &self.module
    }

    /// Its name in that module.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it must be.
    pub fn ty(&self) -> &ExternType {
        &self.ty
    }
}

impl Export {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is.
    pub fn ty(&self) -> &ExternType {
        &self.ty
    }
}
