//! What a pass says about its work.

use crate::{FuncId, Graph, NodeId, Op, Position};

/// Counters, and on request remarks, that passes add to as they run.
#[derive(Clone, Debug, Default)]
pub struct Report {
    counters: Vec<(&'static str, u64)>,
    remarks: Option<Vec<Remark>>,
    function: Option<FuncId>,
}

/// Why a pass changed a node, in words for people.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// The node, which may since have been removed.
    pub node: NodeId,
    /// Where it came from.
    pub position: Position,
    /// What happened to it.
    pub text: String,
    /// The function that the node is in, if the pass said so with [`Report::enter`].
    pub function: Option<FuncId>,
    /// The function whose body took the node's place, for a call that was inlined.
    pub inlined: Option<FuncId>,
}

impl Report {
    /// A report that also keeps remarks.
    pub fn with_remarks() -> Self {
        Self { remarks: Some(Vec::new()), ..Self::default() }
    }

    /// Whether it keeps remarks, for a pass that must work to find what to say.
    pub fn keeps_remarks(&self) -> bool {
        self.remarks.is_some()
    }

    /// Adds to the counter of this name.
    pub fn count(&mut self, name: &'static str, amount: u64) {
        match self.counters.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += amount,
            None => self.counters.push((name, amount)),
        }
    }

    /// The counter of this name, or zero.
    pub fn counter(&self, name: &str) -> u64 {
        self.counters().find(|&(known, _)| known == name).map_or(0, |(_, total)| total)
    }

    /// Every counter, in the order of first use.
    pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> + '_ {
        self.counters.iter().copied()
    }

    /// Says which function the remarks that follow are on. A pass over a whole module must; any other need not.
    pub fn enter(&mut self, function: FuncId) {
        self.function = Some(function);
    }

    /// Records a remark on `node`. `text` runs only if remarks are kept.
    pub fn remark(&mut self, graph: &Graph, node: NodeId, text: impl FnOnce() -> String) {
        self.add_remark(graph, node, None, text);
    }

    /// As [`Self::remark`], for a direct call that is about to be replaced by its callee's body.
    pub fn remark_inlined(&mut self, graph: &Graph, call: NodeId, text: impl FnOnce() -> String) {
        let callee = if let Op::Call(callee) = graph.op(call) { Some(callee) } else { None };
        self.add_remark(graph, call, callee, text);
    }

    fn add_remark(&mut self, graph: &Graph, node: NodeId, inlined: Option<FuncId>, text: impl FnOnce() -> String) {
        if let Some(remarks) = &mut self.remarks {
            let (position, function) = (graph.position(node), self.function);
            remarks.push(Remark { node, position, text: text(), function, inlined });
        }
    }

    /// The remarks so far.
    pub fn remarks(&self) -> &[Remark] {
        self.remarks.as_deref().unwrap_or_default()
    }

    /// Adds all of `other` to this report.
    pub fn absorb(&mut self, other: Report) {
        for (name, amount) in other.counters {
            self.count(name, amount);
        }
        if let Some(remarks) = &mut self.remarks {
            remarks.extend(other.remarks.into_iter().flatten());
        }
    }
}
