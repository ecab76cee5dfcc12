//! The builder: the one way for a front end to make a graph.

mod arithmetic;
mod blocks;
mod calls;
mod describe;
mod effects;
mod error;
mod handles;
mod limit;
mod ssa;
mod structured;
mod trie;
mod variables;
mod vectors;

pub use effects::Address;
pub use error::BuildError;
pub use handles::{Block, Value, Variable};

use std::panic::Location;
use std::sync::OnceLock;

use smallvec::SmallVec;

use crate::{Allowance, FuncId, Function, Graph, Linkage, Module, NodeId, Op, Position, Symbols, Type, ValueTable};
use blocks::BlockState;
use describe::Described;
use handles::Owner;
use ssa::{Bindings, Ssa};
use structured::Construct;

/// Builds the body of one function, in SSA form, from blocks, jumps and variables.
///
/// It threads control and memory, makes phis only where they are needed, and folds and shares values as it goes. No
/// method fails or panics on misuse: the first mistake is kept with the call that made it, and [`Builder::finish`] returns it.
/// Code may follow a
/// jump, return or trap; it is unreachable, and is dropped.
///
/// A [`Value`] may be used only where its definition dominates, which [`crate::verify`] checks. To carry one out of a
/// branch or around a loop, put it in a [`Variable`].
///
/// ```
/// use shoal_ir_graph::{BinaryOp, Builder, Cond, Linkage, Module, Signature, Type};
///
/// let mut module = Module::new();
/// let factorial = module.declare("factorial", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
/// let mut b = Builder::new(&mut module, factorial);
/// let (argument, one) = (b.param(0), b.int(Type::I64, 1));
/// let (n, product) = (b.variable_with("n", argument), b.variable_with("product", one));
///
/// b.begin_loop();
/// let count = b.read(n);
/// let more = b.compare(Cond::Slt, one, count);
/// b.break_unless(more);
/// let so_far = b.read(product);
/// let (larger, fewer) = (b.binary(BinaryOp::Mul, so_far, count), b.binary(BinaryOp::Sub, count, one));
/// b.assign(product, larger);
/// b.assign(n, fewer);
/// b.end_loop();
///
/// let result = b.read(product);
/// b.ret(Some(result));
/// b.finish()?;
/// # Ok::<(), shoal_ir_graph::BuildError>(())
/// ```
#[derive(Debug)]
pub struct Builder<'m> {
    home: Home<'m>,
    owner: Owner,
    function: FuncId,
    graph: Graph,
    values: ValueTable,
    ssa: Ssa,
    here: Point,
    /// A region that nothing enters, from which unreachable code hangs until it is swept away.
    nowhere: NodeId,
    position: Position,
    blocks: Vec<BlockState>,
    has_labels: bool,
    notes_callers: bool,
    most_size: usize,
    constructs: Vec<Construct>,
    /// The variables of the open scopes, and where each scope's begin.
    scoped: Vec<trie::Key>,
    scope_starts: Vec<usize>,
    described: Option<Box<Described>>,
    error: OnceLock<BuildError>,
}

/// What a builder has of its module.
#[derive(Debug)]
enum Home<'m> {
    Whole(&'m mut Module),
    /// The declarations, and a module to stand in if the front end mistakenly asks for one.
    Declarations(&'m Symbols, Option<Box<Module>>),
}

/// The state of the program at one point.
#[derive(Clone, Copy, Debug)]
struct Point {
    control: NodeId,
    /// The last control node that may have changed memory.
    memory: NodeId,
    bindings: Bindings,
}

impl<'m> Builder<'m> {
    /// Starts the body of `function`, at its entry.
    #[track_caller]
    pub fn new(module: &'m mut Module, function: FuncId) -> Self {
        let has_body = function.index() < module.functions().len() && module.graph(function).is_some();
        let builder = Self::at(Home::Whole(module), function);
        if has_body {
            builder.fail("the function already has a body");
        }
        builder
    }

    /// As [`Self::new`], but only reading the declarations, so that many threads can build a function each.
    ///
    /// Declare all functions and data first. End with [`Self::into_graph`], and give that to [`Module::define`].
    ///
    /// ```
    /// use shoal_ir_graph::{Builder, Linkage, Module, Signature, Type};
    ///
    /// let mut module = Module::new();
    /// let ids = ["one", "two"].map(|name| module.declare(name, Signature::new([], Some(Type::I64)), Linkage::Export));
    /// let build = |id: shoal_ir_graph::FuncId| {
    ///     let mut b = Builder::shared(&module, id);
    ///     let number = b.int(Type::I64, id.index() as i64 + 1);
    ///     b.ret(Some(number));
    ///     b.into_graph()
    /// };
    /// let graphs = std::thread::scope(|scope| ids.map(|id| scope.spawn(move || build(id))).map(|done| done.join()));
    /// for (id, graph) in ids.into_iter().zip(graphs) {
    ///     module.define(id, graph.unwrap()?);
    /// }
    /// assert!(shoal_ir_graph::text::print(&module).contains("return 2"));
    /// # Ok::<(), shoal_ir_graph::BuildError>(())
    /// ```
    #[track_caller]
    pub fn shared(symbols: &'m Symbols, function: FuncId) -> Self {
        Self::at(Home::Declarations(symbols, None), function)
    }

    #[track_caller]
    fn at(home: Home<'m>, function: FuncId) -> Self {
        let mut graph = Graph::new();
        let nowhere = graph.add(Op::Region, Type::Control, &[], Position::NONE);
        let builder = Self {
            home,
            owner: Owner::new(),
            function,
            ssa: Ssa::new(&graph),
            graph,
            values: ValueTable::with_capacity(128),
            here: Point { control: Graph::START, memory: Graph::START, bindings: Bindings::ENTRY },
            nowhere,
            position: Position::NONE,
            blocks: Vec::new(),
            has_labels: false,
            notes_callers: true,
            most_size: usize::MAX,
            constructs: Vec::new(),
            scoped: Vec::new(),
            scope_starts: Vec::new(),
            described: None,
            error: OnceLock::new(),
        };
        if builder.declaration().is_none_or(|it| it.linkage() == Linkage::Import || it.signature().is_variadic()) {
            builder.fail("only a function that the module declares, neither imported nor variadic, can be defined");
        }
        builder
    }

    /// Makes room for a function of about this many nodes, which saves growing to it. Call it before building.
    pub fn reserve(&mut self, nodes: usize) {
        if nodes > 2 * Graph::FIRST_CAPACITY {
            self.graph.reserve(nodes);
            self.values = ValueTable::with_capacity(nodes / 2);
            self.ssa.reserve(nodes);
            self.blocks.reserve(nodes / 8);
        }
    }

    /// Stops noting which of the front end's calls made each node, so that [`crate::verify`] cannot name it. That saves
    /// a little time and memory once a front end is well tested.
    pub fn trust_front_end(&mut self) {
        self.notes_callers = false;
    }

    /// Defines the function in the module.
    ///
    /// # Errors
    /// The first misuse, such as a wrong type, an unfinished block, or a variable read before it is assigned.
    #[track_caller]
    pub fn finish(self) -> Result<(), BuildError> {
        self.define(None)
    }

    #[track_caller]
    fn define(mut self, allowance: Option<&Allowance>) -> Result<(), BuildError> {
        if let Home::Declarations(..) = self.home {
            self.fail("a shared builder cannot define its function: end it with `into_graph`");
        }
        self.complete()?;
        if allowance.is_some_and(|allowance| !allowance.admit(&self.graph)) {
            self.refuse(Allowance::refusal());
            return self.error.take().map_or(Ok(()), Err);
        }
        if let Home::Whole(module) = self.home {
            module.define(self.function, self.graph);
        }
        Ok(())
    }

    /// Gives the function's body, and leaves the module as it is.
    ///
    /// # Errors
    /// As for [`Self::finish`].
    #[track_caller]
    pub fn into_graph(mut self) -> Result<Graph, BuildError> {
        self.complete().map(|()| self.graph)
    }

    #[track_caller]
    fn complete(&mut self) -> Result<(), BuildError> {
        if self.is_reachable() {
            self.fail("the last block is unfinished: end it with a return, a trap or a jump");
        }
        if !self.constructs.is_empty() {
            self.fail("an `if` or a loop is begun but never ended");
        }
        self.close_blocks();
        if let Some(described) = self.described.take() {
            self.graph.set_locals(described.locals);
        }
        if self.error.get().is_none() && self.ssa.complete(&mut self.graph, self.most_size).is_none() {
            self.position = self.graph.position(Graph::START);
            self.give_up();
        }
        if self.error.get().is_none() {
            self.graph.sweep();
            self.graph.trim();
            if let Some((name, position)) = self.ssa.undefined_read(&self.graph) {
                self.position = position;
                self.fail(format!("variable `{name}` may be read before it is assigned"));
            }
        }
        self.error.take().map_or(Ok(()), Err)
    }

    /// The module, for declaring functions and data on the way. To ask a [shared](Self::shared) builder is a mistake.
    #[track_caller]
    pub fn module(&mut self) -> &mut Module {
        if let Home::Declarations(..) = self.home {
            self.fail("a shared builder cannot change the module: declare all that it needs first");
        }
        match &mut self.home {
            Home::Whole(module) => module,
            Home::Declarations(_, stand_in) => stand_in.get_or_insert_default(),
        }
    }

    /// What the module declares.
    pub fn symbols(&self) -> &Symbols {
        match &self.home {
            Home::Whole(module) => module,
            Home::Declarations(symbols, _) => symbols,
        }
    }

    fn declaration(&self) -> Option<&Function> {
        let symbols = self.symbols();
        (self.function.index() < symbols.functions().len()).then(|| symbols.function(self.function))
    }

    /// Sets the source position of all that is built next. The first one set is also the function's own.
    #[inline]
    pub fn set_position(&mut self, position: Position) {
        if !self.graph.position(Graph::START).is_known() {
            self.graph.set_position(Graph::START, position);
        }
        if let Some(described) = &mut self.described {
            described.reach(position);
        }
        self.position = position;
    }

    /// Whether control can reach the current point, as far as the builder knows.
    #[inline]
    pub fn is_reachable(&self) -> bool {
        self.here.control != self.nowhere
    }

    /// How many nodes the function has so far, for a front end that limits its size.
    pub fn node_count(&self) -> usize {
        self.graph.node_count()
    }

    /// The type of `value`.
    #[track_caller]
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        // Whatever has replaced its node has the same type.
        self.graph.ty(if self.owns(value.1, "value") { value.0 } else { Graph::START })
    }

    /// The bits of `value`, if it is known to be constant.
    #[track_caller]
    pub fn as_const(&self, value: Value) -> Option<i64> {
        self.graph.as_const(self.resolve(value))
    }

    /// The node that stands for `value` now.
    #[track_caller]
    #[inline]
    fn resolve(&self, value: Value) -> NodeId {
        if self.owns(value.1, "value") { self.ssa.resolve(value.0) } else { Graph::START }
    }

    /// A loop, since a closure would hide the front end's call.
    #[track_caller]
    fn resolve_all(&self, values: &[Value]) -> SmallVec<[NodeId; 8]> {
        let mut nodes = SmallVec::new();
        for &value in values {
            nodes.push(self.resolve(value));
        }
        nodes
    }

    /// The node of `value`, which `role` needs to have type `ty`.
    #[inline]
    #[track_caller]
    fn typed(&mut self, value: Value, ty: Type, role: &str) -> NodeId {
        let node = self.resolve(value);
        if self.graph.ty(node) != ty {
            self.mistyped(node, ty, role);
        }
        node
    }

    #[cold]
    #[track_caller]
    fn mistyped(&self, node: NodeId, ty: Type, role: &str) {
        self.fail(format!("{role} must be {ty}, but is {}", self.graph.ty(node)));
    }

    /// Adds a floating node, unless an equal one is there.
    #[track_caller]
    fn share(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.share_for(Location::caller(), op, ty, inputs)
    }

    fn share_for(&mut self, caller: &'static Location<'static>, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        if self.is_full() {
            return self.stand_in(ty);
        }
        let fresh = NodeId::new(self.graph.id_bound());
        let node = self.values.find_or_insert(&self.graph, op, ty, inputs, fresh);
        if node == fresh { self.add_for(caller, op, ty, inputs) } else { node }
    }

    /// Adds a node, and notes the front end's call, for the verifier to name.
    #[inline]
    #[track_caller]
    fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.add_for(Location::caller(), op, ty, inputs)
    }

    #[inline]
    fn add_for(&mut self, caller: &'static Location<'static>, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        if self.is_full() {
            return self.stand_in(ty);
        }
        let node = self.graph.add(op, ty, inputs, self.position);
        if self.notes_callers {
            self.graph.callers.resize(node.index(), None);
            self.graph.callers.push(Some(caller));
        }
        node
    }

    /// Whether this builder made the `thing` that has this owner. It is a mistake if not.
    #[inline]
    #[track_caller]
    fn owns(&self, owner: Owner, thing: &str) -> bool {
        if owner != self.owner {
            self.disown(thing);
        }
        owner == self.owner
    }

    #[cold]
    #[track_caller]
    fn disown(&self, thing: &str) {
        self.fail(format!("the {thing} belongs to another builder"));
    }

    #[cold]
    #[track_caller]
    fn fail(&self, message: impl Into<String>) {
        let (function, caller) = (self.declaration().map_or("?", Function::name), Location::caller());
        self.error
            .get_or_init(|| BuildError::new(function, self.symbols().describe(self.position), message.into(), caller));
    }

    /// Records a mistake, and gives a value to go on with.
    #[cold]
    #[track_caller]
    fn poison(&mut self, message: String) -> Value {
        self.fail(message);
        Value(self.graph.constant(Type::I64, 0), self.owner)
    }
}
