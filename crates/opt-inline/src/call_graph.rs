//! Which function refers to which.

use petgraph::graph::{DiGraph, NodeIndex};
use shoal_ir_graph::{FuncId, Kinds, Linkage, Module, NodeId, Op, Report, Symbol};

/// The functions that the world outside can reach, and the references among them. It is a snapshot.
pub(crate) struct CallGraph {
    /// A node for each function, and an edge for each call or use of an address.
    references: DiGraph<(), ()>,
    functions: Vec<Entry>,
}

#[derive(Clone, Default)]
struct Entry {
    is_live: bool,
    /// Whether it may be called other than by a direct call in the module.
    escapes: bool,
    times_called: u32,
    calls: Vec<(NodeId, FuncId)>,
}

impl CallGraph {
    pub(crate) fn new(module: &Module) -> Self {
        let mut functions = vec![Entry::default(); module.functions().len()];
        let mut references = DiGraph::with_capacity(functions.len(), 2 * functions.len());
        functions.iter().for_each(|_| _ = references.add_node(()));

        let mut pending: Vec<FuncId> = roots(module).collect();
        pending.iter().for_each(|root| functions[root.index()].escapes = true);
        while let Some(func) = pending.pop() {
            let is_new = !std::mem::replace(&mut functions[func.index()].is_live, true);
            let Some(graph) = module.graph(func).filter(|_| is_new) else { continue };
            for node in graph.nodes_of(Kinds::CALL | Kinds::ADDRESS) {
                let target = match graph.op(node) {
                    Op::Call(callee) => {
                        functions[func.index()].calls.push((node, callee));
                        functions[callee.index()].times_called += 1;
                        callee
                    }
                    Op::FuncAddr(target) if graph.is_used(node) => {
                        functions[target.index()].escapes = true;
                        target
                    }
                    _ => continue,
                };
                references.add_edge(NodeIndex::new(func.index()), NodeIndex::new(target.index()), ());
                pending.push(target);
            }
        }
        Self { references, functions }
    }

    pub(crate) fn is_live(&self, func: FuncId) -> bool {
        self.functions[func.index()].is_live
    }

    /// Whether all calls of `func` are direct ones in the module.
    pub(crate) fn knows_callers(&self, func: FuncId) -> bool {
        !self.functions[func.index()].escapes
    }

    pub(crate) fn times_called(&self, func: FuncId) -> u32 {
        self.functions[func.index()].times_called
    }

    /// The direct calls in `func`, oldest first, with their callees.
    pub(crate) fn calls(&self, func: FuncId) -> &[(NodeId, FuncId)] {
        &self.functions[func.index()].calls
    }

    pub(crate) fn calls_itself(&self, func: FuncId) -> bool {
        self.calls(func).iter().any(|&(_, callee)| callee == func)
    }

    /// The live functions in groups that refer to each other, each group after those that it refers to.
    pub(crate) fn bottom_up(&self) -> Vec<Vec<FuncId>> {
        let groups = petgraph::algo::kosaraju_scc(&self.references).into_iter();
        let groups = groups.map(|group| group.into_iter().map(|node| FuncId::new(node.index())).collect::<Vec<_>>());
        groups.filter(|group| self.is_live(group[0])).collect()
    }

    /// Returns how many bodies went.
    pub(crate) fn drop_dead(&self, module: &mut Module) -> usize {
        let dead = (0..self.functions.len()).map(FuncId::new).filter(|&func| !self.is_live(func));
        dead.filter_map(|func| module.take_graph(func)).count()
    }

    /// Whether the functions of a group of [`Self::bottom_up`] may call themselves.
    pub(crate) fn is_recursive(&self, group: &[FuncId]) -> bool {
        group.len() > 1 || self.calls_itself(group[0])
    }
}

fn roots(module: &Module) -> impl Iterator<Item = FuncId> {
    let exports = module.functions().filter(|(_, function)| function.linkage() == Linkage::Export).map(|(id, _)| id);
    let in_data = module.all_data().flat_map(|(_, data)| data.addresses()).filter_map(|&(_, symbol)| match symbol {
        Symbol::Function(func) => Some(func),
        _ => None,
    });
    exports.chain(in_data).chain(module.trap_hook())
}

/// Drops the body of each local function that no export, data object or trap hook leads to.
pub fn drop_dead_functions(module: &mut Module, report: &mut Report) {
    let dropped = CallGraph::new(module).drop_dead(module);
    report.count("functions dropped", dropped as u64);
}
