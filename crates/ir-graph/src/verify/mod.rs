//! The verifier: the one list of what makes IR well formed.

mod control;
mod declarations;
mod dominance;
mod nodes;
mod places;

use std::cell::LazyCell;
use std::fmt;
use std::panic::Location;

use crate::analysis::Cfg;
use crate::{FuncId, Graph, Module, NodeId, Stage, Symbol, Symbols};

/// Checks a whole module, and reports the first rule that it breaks. Takes near-linear time, and never panics.
///
/// # Declarations
/// - Exported and imported names are unique. An export has a body and an import has none.
/// - Signatures hold value types, and only imports are variadic. The trap hook takes and gives nothing.
/// - A data object is smaller than 2 GiB, is aligned to a power of two up to 4096, and its addresses lie inside it
///   without overlapping.
/// - Thread-local data starts with no address in it, no data holds its address, and its module has no collected heap.
/// - An allocator of the front end's own is as [`Heap::with_refill`](crate::Heap::with_refill) says.
/// - Nothing refers to a function that was dropped.
///
/// # Every graph
/// - **Links.** A node's uses are exactly the edges that read it, and nothing reads a removed node.
/// - **Types.** Each node has the inputs and the type that its [`Op`](crate::Op) documents. Calls, parameters and
///   returns agree with their signatures. An effect has each of its results at most once.
/// - **Control.** Every control node is reachable. One that ends no block has exactly one successor. A branch or switch
///   has each of its arms once. A phi has a value for each predecessor of its region.
/// - **Guards.** A guard or state is a control node that ends no block, or `Anywhere`. A load that may fault has
///   a guard, at which all its inputs are defined.
/// - **Tail calls.** The callee gives what the caller does. With a shared heap, it is a function of the module, by name.
/// - **Cycles.** Every cycle of values passes through a phi.
/// - **Dominance.** There is a point at which all of a node's inputs, guard and state included, are defined, and it
///   dominates each use. A phi uses its values at the ends of the predecessors.
/// - **Loads.** No store certainly overwrites a load's bytes between its state and the load. Stores that only might, or
///   that lie far back, cannot be judged here: the interpreter shows those up.
///
/// In a floating graph, the last three rules do not apply to values that neither control nor a phi needs.
///
/// # Later stages
/// - **Scheduled.** Every node but the leaves has one place. A block lists its head, its phis, and then its control
///   chain in order, with each result directly after its effect and nothing after the node that ends it. A node comes
///   after its inputs.
/// - **Fixed.** Also, no refinement is left, and every guard and state is `Anywhere`, but the guard of a load that may
///   fault.
pub fn verify(module: &Module) -> Result<(), VerifyError> {
    declarations::check(module)?;
    for (func, graph) in module.graphs() {
        verify_graph(module, func, graph)?;
    }
    let is_guarded = LazyCell::new(|| declarations::guards_calls_out(module));
    for (func, graph) in module.graphs() {
        declarations::check_references(module, graph, || *is_guarded)
            .map_err(|fault| fault.within(module, func, graph))?;
    }
    Ok(())
}

/// Checks `graph` as the body of `func`, by the rules of [`verify`] that concern one graph.
pub fn verify_graph(symbols: &Symbols, func: FuncId, graph: &Graph) -> Result<(), VerifyError> {
    let check = || {
        nodes::check(symbols, symbols.function(func).signature(), graph)?;
        control::check(graph)?;
        // Only now is it safe to run the analyses.
        let cfg = Cfg::find(graph);
        match graph.stage() {
            Stage::Floating => dominance::check(graph, &cfg),
            _ => places::check(graph, &cfg),
        }
    };
    check().map_err(|fault| fault.within(symbols, func, graph))
}

/// A rule of [`verify`] that is broken, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    symbol: Symbol,
    name: String,
    node: Option<NodeId>,
    caller: Option<&'static Location<'static>>,
    message: String,
}

impl VerifyError {
    /// The function or data object at fault.
    pub fn symbol(&self) -> Symbol {
        self.symbol
    }

    /// The node at fault, unless it is the declaration.
    pub fn node(&self) -> Option<NodeId> {
        self.node
    }

    /// The front end's call of the [`Builder`](crate::Builder) that made the node, if one did.
    pub fn caller(&self) -> Option<&'static Location<'static>> {
        self.caller
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.node {
            Some(node) => write!(f, "in `{}`, at {node:?}: {}", self.name, self.message),
            None => write!(f, "in `{}`: {}", self.name, self.message),
        }?;
        self.caller.map_or(Ok(()), |caller| write!(f, " (from the builder call at {caller})"))
    }
}

impl std::error::Error for VerifyError {}

/// A broken rule within one graph.
struct Fault {
    node: NodeId,
    message: String,
}

impl Fault {
    fn within(self, symbols: &Symbols, func: FuncId, graph: &Graph) -> VerifyError {
        let name = symbols.function(func).name().to_owned();
        let caller = graph.callers.get(self.node.index()).copied().flatten();
        VerifyError { symbol: Symbol::Function(func), name, node: Some(self.node), caller, message: self.message }
    }
}

/// Returns a [`Fault`] at the node unless the condition holds.
macro_rules! require {
    ($holds:expr, $node:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::verify::Fault { node: $node, message: format!($($message)+) });
        }
    };
}
use require;
