//! Modules: functions, data and imports.

mod allowance;
mod bins;
mod c_library;
mod collection;
mod data;
mod effects;
mod heap;
mod signature;
mod source;

pub use allowance::Allowance;
pub use bins::Bins;
pub use c_library::{C_LIBRARY_PREFIX, external_name};
pub use collection::{Collection, Intrinsic};
pub use data::Data;
pub use effects::{Classes, Effects, TrapReads};
pub use heap::Heap;
pub use signature::{Extension, Signature};
pub use source::InlinedCall;
pub(crate) use source::SourceName;

use std::collections::BTreeMap;

use crate::{AliasClass, DataId, FileId, FuncId, Graph, Op, SourceType, TrapCause};

/// A unit of compilation: what is declared, and a graph for each function that is defined.
///
/// It dereferences to its [`Symbols`]. Exported and imported names must be unique; local ones are only labels.
#[derive(Clone, Debug, Default)]
pub struct Module {
    symbols: Symbols,
    graphs: Vec<Option<Box<Graph>>>,
    rests_graphs: bool,
}

/// All of a module but its graphs: what a pass may read while it edits one function.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    functions: Vec<Function>,
    data: Vec<Data>,
    files: Vec<String>,
    trap_hook: Option<FuncId>,
    own_traps: BTreeMap<u32, String>,
    trap_reads: TrapReads,
    keeps_frames: bool,
    collection: Option<Collection>,
    inlined_calls: Vec<InlinedCall>,
    source_types: Vec<SourceType>,
    allocator: Option<Heap>,
    has_stack_maps: bool,
}

/// A function's declaration.
#[derive(Clone, Debug)]
pub struct Function {
    name: String,
    signature: Signature,
    linkage: Linkage,
    effects: Effects,
    pub(crate) source_name: SourceName,
}

/// Who sees a symbol, and who defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Linkage {
    /// Defined here, for this module alone. The optimizer may change or drop it.
    Local,
    /// Defined here and visible outside, so it survives the optimizer with its signature.
    Export,
    /// Defined elsewhere, and found by name.
    Import,
}

/// Something that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Symbol {
    /// A function.
    Function(FuncId),
    /// A data object.
    Data(DataId),
}

impl Function {
    /// The symbol's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Who sees and defines it.
    pub fn linkage(&self) -> Linkage {
        self.linkage
    }

    /// What a call of it may do.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }
}

impl Symbols {
    /// The declaration of `id`.
    #[inline]
    pub fn function(&self, id: FuncId) -> &Function {
        &self.functions[id.index()]
    }

    /// Every declaration, in the order of ids.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = (FuncId, &Function)> {
        self.functions.iter().enumerate().map(|(index, function)| (FuncId::new(index), function))
    }

    /// The function of this name, by a linear search. Exports and imports win over local functions.
    pub fn find_function(&self, name: &str) -> Option<FuncId> {
        let named = self.functions().filter(|(_, function)| function.name == name);
        named.min_by_key(|(_, function)| function.linkage == Linkage::Local).map(|(id, _)| id)
    }

    /// The data object `id`.
    pub fn data(&self, id: DataId) -> &Data {
        &self.data[id.index()]
    }

    /// Every data object, in the order of ids.
    pub fn all_data(&self) -> impl ExactSizeIterator<Item = (DataId, &Data)> {
        self.data.iter().enumerate().map(|(index, data)| (DataId::new(index), data))
    }

    /// The paths of the source files, in the order of ids.
    pub fn files(&self) -> &[String] {
        &self.files
    }

    /// The function, without parameters or result, that runs before a trap is reported: to flush output, say.
    pub fn trap_hook(&self) -> Option<FuncId> {
        self.trap_hook
    }

    /// What memory may be looked at after a trap.
    pub fn trap_reads(&self) -> TrapReads {
        self.trap_reads
    }

    /// Whether only a tail call may give up its caller's frame, so that recursion without end overflows the stack.
    pub fn keeps_frames(&self) -> bool {
        self.keeps_frames
    }

    fn trap_may_read(&self, class: AliasClass) -> bool {
        let hook_reads = |hook: FuncId| self.function(hook).effects.reads().may_alias(class);
        self.trap_reads != TrapReads::Hook || self.trap_hook.is_some_and(hook_reads)
    }

    /// The front end's own traps, by code, each with its message.
    pub fn own_traps(&self) -> impl Iterator<Item = (u32, &str)> {
        self.own_traps.iter().map(|(&code, message)| (code, &**message))
    }

    /// The message of the front end's own trap with this code, if it is declared.
    pub fn own_trap(&self, code: u32) -> Option<&str> {
        self.own_traps.get(&code).map(|message| &**message)
    }

    /// What to tell the user of a trap with this cause, and with this code if it has one.
    pub fn trap_message(&self, cause: TrapCause, code: Option<u32>) -> &str {
        code.and_then(|code| self.own_trap(code)).unwrap_or(cause.message())
    }

    /// Whether a control node with this operation may change memory of `class`.
    pub fn may_write(&self, op: Op, class: AliasClass) -> bool {
        match op {
            Op::Store(access) => access.class().may_alias(class),
            Op::Call(callee) => self.function(callee).effects.writes().may_alias(class),
            Op::CallIndirect { .. } => true,
            _ => op.touched_class().is_some_and(|touched| touched.may_alias(class)),
        }
    }

    /// Whether a control node with this operation, or the fault of an access, may observe memory of `class`.
    pub fn may_read(&self, op: Op, class: AliasClass) -> bool {
        match op {
            Op::Call(callee) => {
                let effects = &self.function(callee).effects;
                effects.reads().may_alias(class) || !effects.always_returns() && self.trap_may_read(class)
            }
            Op::Trap(_) => self.trap_may_read(class),
            Op::CallIndirect { .. } | Op::Return | Op::TailReturn => true,
            Op::MaskedLoad(access, _) => access.class().may_alias(class),
            _ if op.may_fault() => self.trap_may_read(class),
            _ => op.touched_class().is_some_and(|touched| touched.may_alias(class)),
        }
    }

    /// Whether a node with this operation may go if nothing uses its value.
    pub fn may_remove(&self, op: Op) -> bool {
        match op {
            Op::Alloc(_) => true,
            Op::Call(callee) => {
                let effects = &self.function(callee).effects;
                effects.always_returns() && effects.writes().is_empty()
            }
            _ => op.may_remove(),
        }
    }
}

impl Module {
    /// An empty module.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares a function. Unless it is an import, define it with a [`crate::Builder`].
    pub fn declare(&mut self, name: impl Into<String>, signature: Signature, linkage: Linkage) -> FuncId {
        let (effects, source_name) = (Effects::unknown(), SourceName::Unstated);
        self.symbols.functions.push(Function { name: name.into(), signature, linkage, effects, source_name });
        self.graphs.push(None);
        FuncId::new(self.graphs.len() - 1)
    }

    /// Gives `id` its body.
    pub fn define(&mut self, id: FuncId, mut graph: Graph) {
        graph.has_moving_objects = self.symbols.has_stack_maps;
        if self.rests_graphs {
            graph.rest();
        }
        self.graphs[id.index()] = Some(Box::new(graph));
    }

    /// Whether its graphs [rest](Graph::rest) as they are defined, and should whenever they are left to wait.
    pub fn rests_graphs(&self) -> bool {
        self.rests_graphs
    }

    /// Sets [`Self::rests_graphs`]. It halves the memory of a large module, for a few percent of the time.
    pub fn set_rests_graphs(&mut self, rests_graphs: bool) {
        self.rests_graphs = rests_graphs;
    }

    /// Takes away the body of `id`. A local function without one counts as dropped: nothing may refer to it.
    pub fn take_graph(&mut self, id: FuncId) -> Option<Graph> {
        self.graphs[id.index()].take().map(|graph| *graph)
    }

    /// Changes the signature of `id`. The caller changes the body and every call to match.
    pub fn set_signature(&mut self, id: FuncId, signature: Signature) {
        self.symbols.functions[id.index()].signature = signature;
    }

    /// Gives `id` another name.
    pub fn rename(&mut self, id: FuncId, name: impl Into<String>) {
        self.symbols.functions[id.index()].name = name.into();
    }

    /// Changes who sees `id`.
    pub fn set_linkage(&mut self, id: FuncId, linkage: Linkage) {
        self.symbols.functions[id.index()].linkage = linkage;
    }

    /// Promises that a call of `id` does no more than this.
    pub fn set_effects(&mut self, id: FuncId, effects: Effects) {
        self.symbols.functions[id.index()].effects = effects;
    }

    /// Adds a data object.
    pub fn add_data(&mut self, data: Data) -> DataId {
        self.symbols.data.push(data);
        DataId::new(self.symbols.data.len() - 1)
    }

    /// The data object `id`, for adding addresses to it.
    pub fn data_mut(&mut self, id: DataId) -> &mut Data {
        &mut self.symbols.data[id.index()]
    }

    /// Adds a source file for positions to name.
    pub fn add_file(&mut self, path: impl Into<String>) -> FileId {
        self.symbols.files.push(path.into());
        FileId::new(self.symbols.files.len() - 1)
    }

    /// Declares a trap of the front end's own, for [`crate::Builder::trap_with`]. Any code will do.
    pub fn declare_trap(&mut self, code: u32, message: impl Into<String>) {
        self.symbols.own_traps.insert(code, message.into());
    }

    /// Sets [`Symbols::trap_hook`].
    pub fn set_trap_hook(&mut self, hook: FuncId) {
        self.symbols.trap_hook = Some(hook);
    }

    /// Sets [`Symbols::keeps_frames`].
    pub fn set_keeps_frames(&mut self, keeps_frames: bool) {
        self.symbols.keeps_frames = keeps_frames;
    }

    /// Sets [`Symbols::trap_reads`].
    pub fn set_trap_reads(&mut self, reads: TrapReads) {
        self.symbols.trap_reads = reads;
    }

    /// The body of `id`, if it has one.
    pub fn graph(&self, id: FuncId) -> Option<&Graph> {
        self.graphs[id.index()].as_deref()
    }

    /// The body of `id` for editing, with the declarations that a pass needs.
    pub fn graph_mut(&mut self, id: FuncId) -> Option<(&mut Graph, &Symbols)> {
        Some((self.graphs[id.index()].as_deref_mut()?, &self.symbols))
    }

    /// Every body, in the order of ids.
    pub fn graphs(&self) -> impl Iterator<Item = (FuncId, &Graph)> {
        self.graphs.iter().enumerate().filter_map(|(index, graph)| Some((FuncId::new(index), graph.as_deref()?)))
    }

    /// Takes away every body, so that each can be freed as soon as it is compiled.
    pub fn take_graphs(&mut self) -> Vec<(FuncId, Graph)> {
        let graphs = self.graphs.iter_mut().enumerate();
        graphs.filter_map(|(index, graph)| Some((FuncId::new(index), *graph.take()?))).collect()
    }

    /// The place of each function's body, by the index of its id: for threads that take the bodies away one by one.
    ///
    /// It shows how bodies are stored, so it is for shoal's own driver and no part of the stable interface.
    #[doc(hidden)]
    pub fn graph_places(&mut self) -> (&mut [Option<Box<Graph>>], &Symbols) {
        (&mut self.graphs, &self.symbols)
    }

    /// Every body for editing, perhaps in parallel, with the declarations.
    pub fn graphs_mut(&mut self) -> (Vec<(FuncId, &mut Graph)>, &Symbols) {
        let graphs = self.graphs.iter_mut().enumerate();
        (graphs.filter_map(|(index, graph)| Some((FuncId::new(index), graph.as_deref_mut()?))).collect(), &self.symbols)
    }
}

impl std::ops::Deref for Module {
    type Target = Symbols;

    fn deref(&self) -> &Symbols {
        &self.symbols
    }
}
