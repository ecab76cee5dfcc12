//! The builder: the one way for a front end to make a graph.

mod arithmetic;
mod blocks;
mod effects;
mod error;
mod ssa;
mod structured;
mod trie;
mod variables;

pub use effects::Address;
pub use error::BuildError;

use crate::{FuncId, Graph, Linkage, Module, NodeId, Op, Position, Type, ValueTable};
use blocks::BlockState;
use ssa::{Bindings, Ssa};
use structured::Construct;

/// Builds the body of one function, in SSA form, from blocks, jumps and variables.
///
/// It threads control and memory, makes phis only where they are needed, and folds and shares values as it goes. No
/// method fails or panics on misuse: the first mistake is kept, and [`Builder::finish`] returns it. Code may follow a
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
    module: &'m mut Module,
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
    constructs: Vec<Construct>,
    /// The variables of the open scopes, and where each scope's begin.
    scoped: Vec<Variable>,
    scope_starts: Vec<usize>,
    error: Option<BuildError>,
}

/// The state of the program at one point.
#[derive(Clone, Copy, Debug)]
struct Point {
    control: NodeId,
    /// The last control node that may have changed memory.
    memory: NodeId,
    bindings: Bindings,
}

/// A value made by a [`Builder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(NodeId);

/// A variable of a [`Builder`], which holds values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(u32);

/// A place in a [`Builder`]'s function that can be jumped to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(u32);

impl<'m> Builder<'m> {
    /// Starts the body of `function`, at its entry.
    pub fn new(module: &'m mut Module, function: FuncId) -> Self {
        let mut graph = Graph::new();
        let nowhere = graph.add(Op::Region, Type::Control, &[], Position::NONE);
        let is_definable = module.functions().len() > function.index()
            && module.function(function).linkage() != Linkage::Import
            && !module.function(function).signature().is_variadic();
        let mut builder = Self {
            module,
            function,
            ssa: Ssa::new(&graph),
            graph,
            values: ValueTable::with_capacity(128),
            here: Point { control: Graph::START, memory: Graph::START, bindings: Bindings::ENTRY },
            nowhere,
            position: Position::NONE,
            blocks: Vec::new(),
            has_labels: false,
            constructs: Vec::new(),
            scoped: Vec::new(),
            scope_starts: Vec::new(),
            error: None,
        };
        if !is_definable {
            builder.fail("only a function that the module declares, neither imported nor variadic, can be defined");
        }
        builder
    }

    /// Defines the function in the module.
    ///
    /// # Errors
    /// The first misuse, such as a wrong type, an unfinished block, or a variable read before it is assigned.
    pub fn finish(mut self) -> Result<(), BuildError> {
        if self.is_reachable() {
            self.fail("the last block is unfinished: end it with a return, a trap or a jump");
        }
        if !self.constructs.is_empty() {
            self.fail("an `if` or a loop is begun but never ended");
        }
        self.close_blocks();
        if self.error.is_none() {
            self.ssa.complete(&mut self.graph);
            self.graph.sweep();
            if let Some((name, position)) = self.ssa.undefined_read(&self.graph) {
                self.position = position;
                self.fail(format!("variable `{name}` may be read before it is assigned"));
            }
        }
        match self.error {
            Some(error) => Err(error),
            None => {
                self.module.define(self.function, self.graph);
                Ok(())
            }
        }
    }

    /// The module, for declaring functions and data on the way.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// Sets the source position of all that is built next. The first one set is also the function's own.
    pub fn set_position(&mut self, position: Position) {
        if !self.graph.position(Graph::START).is_known() {
            self.graph.set_position(Graph::START, position);
        }
        self.position = position;
    }

    /// Whether control can reach the current point, as far as the builder knows.
    pub fn is_reachable(&self) -> bool {
        self.here.control != self.nowhere
    }

    /// The type of `value`.
    pub fn type_of(&self, value: Value) -> Type {
        self.graph.ty(self.resolve(value))
    }

    /// The bits of `value`, if it is known to be constant.
    pub fn as_const(&self, value: Value) -> Option<i64> {
        self.graph.as_const(self.resolve(value))
    }

    /// The node that stands for `value` now. A value from another builder may give any node.
    fn resolve(&self, value: Value) -> NodeId {
        let node = self.ssa.resolve(value.0);
        if node.index() < self.graph.id_bound() { node } else { Graph::START }
    }

    /// The node of `value`, which `role` needs to have type `ty`.
    fn typed(&mut self, value: Value, ty: Type, role: &str) -> NodeId {
        let node = self.resolve(value);
        if self.graph.ty(node) != ty {
            self.fail(format!("{role} must be {ty}, but is {}", self.graph.ty(node)));
        }
        node
    }

    /// Adds a floating node, unless an equal one is there.
    fn share(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let fresh = NodeId::new(self.graph.id_bound());
        let node = self.values.find_or_insert(&self.graph, op, ty, inputs, fresh);
        if node == fresh { self.graph.add(op, ty, inputs, self.position) } else { node }
    }

    #[cold]
    fn fail(&mut self, message: impl Into<String>) {
        if self.error.is_none() {
            let function = self.module.functions().nth(self.function.index());
            let name = function.map_or("?", |(_, function)| function.name());
            self.error = Some(BuildError::new(name, self.module.describe(self.position), message.into()));
        }
    }

    /// Records a mistake, and gives a value to go on with.
    #[cold]
    fn poison(&mut self, message: String) -> Value {
        self.fail(message);
        Value(self.graph.constant(Type::I64, 0))
    }
}
