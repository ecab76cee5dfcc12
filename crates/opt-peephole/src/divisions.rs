//! Sharing equal divisions, which value numbering keeps apart because each has a guard of its own.

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{NodeId, Op};

use crate::rewriter::Rewriter;

/// The latest division seen for each operation and pair of operands.
#[derive(Default)]
pub(crate) struct Divisions(HashMap<(Op, [NodeId; 2]), NodeId>);

impl Divisions {
    /// Of two equal divisions, keeps the one whose guard dominates the other's.
    pub(crate) fn share(&mut self, cx: &mut Rewriter<'_>, cfg: &Cfg, node: NodeId) -> Option<NodeId> {
        let key = (cx.graph.op(node), cx.graph.pair(node));
        let other = self.0.insert(key, node).filter(|&other| other != node && cx.graph.op(other) == key.0)?;
        let [guard, other_guard] = [node, other].map(|division| cx.graph.guard(division));
        if !cfg.contains(guard) || !cfg.contains(other_guard) {
            return None;
        }
        if cfg.dominates(other_guard, guard) {
            self.0.insert(key, other);
            return Some(other);
        }
        if cfg.dominates(guard, other_guard) {
            cx.replace(other, node);
        }
        None
    }
}
