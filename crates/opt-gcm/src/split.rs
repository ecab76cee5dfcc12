//! Divides the uses of a shared value among copies of it.
//!
//! Value numbering makes one node of what the arms of a switch each compute, and the one place that serves them all is
//! before the switch, where every arm pays for it. The uses form a subtree of the dominator tree, and the copies go to
//! the blocks that cover that subtree at the least total frequency.

use std::cell::OnceCell;

use shoal_ir_graph::{BlockId, Graph, NodeId, NodeMap, Op, Target, Use, Work};

use crate::problem::{Problem, is_widely_used, takes_register};
use crate::terrain::Terrain;

/// Copies take room, so together they must run at most this share as often as one node would.
const SAVING: f32 = 0.9;
/// The same for a division and its like: where the frequencies are wrong, a path may run several copies.
const SAVING_FOR_SLOW: f32 = 0.6;
/// How many simple operations are made again after a call, rather than kept across it.
const REPEATED_OPERATIONS: usize = 2;

/// One use of the value in hand.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) edge: Use,
    /// The last point at which the value can be computed for it.
    pub(crate) point: NodeId,
    /// Uses in different stretches never share a copy.
    stretch: NodeId,
}

/// A subtree of the dominator tree, while its uses are being gathered.
struct Subtree {
    root: BlockId,
    /// How often its copies run in all. Infinite if the root itself has a use, and so needs a copy.
    frequency: f32,
    /// Where its groups begin in [`Splitter::starts`].
    first_group: usize,
}

/// Works on one value at a time, and keeps its buffers.
#[derive(Default)]
pub(crate) struct Splitter {
    sites: Vec<Site>,
    /// Where in `sites` the uses of each copy begin.
    starts: Vec<usize>,
    open: Vec<Subtree>,
    stretches: OnceCell<NodeMap<NodeId>>,
}

impl Splitter {
    /// Takes the uses of `node` that have `points`, all of which `meet` dominates. Returns whether copies may pay.
    pub(crate) fn gather(
        &mut self,
        graph: &Graph,
        problem: &Problem,
        terrain: &Terrain,
        target: &Target,
        points: &NodeMap<NodeId>,
        node: NodeId,
    ) -> bool {
        let (cfg, meet) = (&problem.cfg, points[node]);
        let home = cfg.block_of(meet);
        if terrain.frequencies.is_cold(home) {
            return false;
        }
        let is_repeated = terrain.has_calls && is_cheap_to_repeat(graph, target, node);
        let stretches = is_repeated.then(|| self.stretches.get_or_init(|| terrain.stretches(graph, cfg)));
        self.sites.clear();
        for edge in graph.uses(node) {
            let mut point = match graph.op(edge.user) {
                Op::Phi => graph.deadline(edge).unwrap_or(meet),
                op if op.is_control() => graph.control(edge.user),
                _ => points[edge.user],
            };
            if point == Graph::ANYWHERE {
                continue;
            }
            let stretch = stretches.map_or(Graph::START, |stretches| stretches[point]);
            let block = cfg.block_of(point);
            if block == home && !is_repeated {
                return false;
            }
            // A copy for an inner loop is made before that loop.
            if let Some(before) = terrain.before_loops(cfg, block, home).map(|before| problem.end_of(before))
                && stretches.is_none_or(|stretches| stretches[before] == stretch)
            {
                point = before;
            }
            self.sites.push(Site { edge, point, stretch });
        }
        self.sites.len() > 1
    }

    /// Moves each use's point up to where `limit` says that the value must be computed for it.
    pub(crate) fn limit(&mut self, limit: impl Fn(NodeId) -> NodeId) {
        self.sites.iter_mut().for_each(|site| site.point = limit(site.point));
    }

    /// Divides the uses into [`Self::groups`], and returns how often their copies would run in all.
    pub(crate) fn divide(&mut self, problem: &Problem, terrain: &Terrain, is_slow: bool) -> f32 {
        let (cfg, saving) = (&problem.cfg, if is_slow { SAVING_FOR_SLOW } else { SAVING });
        let preorder = |site: &Site| cfg.dominators().subtree(cfg.block_of(site.point)).start;
        self.sites.sort_unstable_by_key(|site| (site.stretch, preorder(site), site.edge));
        self.starts.clear();
        let mut total = 0.0;
        for index in 0..self.sites.len() {
            let Site { point, stretch, .. } = self.sites[index];
            let block = cfg.block_of(point);
            if let Some(previous) = self.open.last().map(|subtree| subtree.root) {
                self.close_below(terrain, saving, cfg.dominators().common(previous, block));
            }
            if self.open.last().is_none_or(|subtree| subtree.root != block) {
                self.open.push(Subtree { root: block, frequency: f32::INFINITY, first_group: self.starts.len() });
                self.starts.push(index);
            }
            if self.sites.get(index + 1).is_none_or(|next| next.stretch != stretch) {
                self.close_below(terrain, saving, self.open[0].root);
                total += self.close(terrain, saving).frequency;
            }
        }
        total
    }

    /// The uses of each copy.
    pub(crate) fn groups(&self) -> impl ExactSizeIterator<Item = &[Site]> {
        let end = |group: usize| self.starts.get(group + 1).copied().unwrap_or(self.sites.len());
        self.starts.iter().enumerate().map(move |(group, &start)| &self.sites[start..end(group)])
    }

    /// Closes the subtrees below `root`, which is then the last open one. The open roots lie on one path of the
    /// dominator tree, where the order of blocks is their depth.
    fn close_below(&mut self, terrain: &Terrain, saving: f32, root: BlockId) {
        while self.open.last().is_some_and(|subtree| subtree.root > root) {
            let closed = self.close(terrain, saving);
            match self.open.last_mut() {
                Some(parent) if parent.root >= root => parent.frequency += closed.frequency,
                _ => self.open.push(Subtree { root, ..closed }),
            }
        }
    }

    /// Takes the last open subtree, and gives it one copy at its root unless those below run less often.
    fn close(&mut self, terrain: &Terrain, saving: f32) -> Subtree {
        let mut subtree = self.open.pop().expect("a use has opened a subtree");
        let at_root = terrain.frequencies.frequency(subtree.root);
        if subtree.frequency > saving * at_root {
            self.starts.truncate(subtree.first_group + 1);
            subtree.frequency = at_root;
        }
        subtree
    }
}

/// Whether `node` follows in a step or two from a value that is likely to be kept anyway.
fn is_cheap_to_repeat(graph: &Graph, target: &Target, node: NodeId) -> bool {
    let is_simple = |node: &NodeId| target.time(Work::of(graph, *node)) <= target.time(Work::Simple);
    let operand = |node: &NodeId| graph.sole_variable(Some(*node).filter(is_simple)?);
    let mut sources = std::iter::successors(operand(&node), operand).take(REPEATED_OPERATIONS);
    sources.any(|source| !takes_register(graph.op(source)) || is_widely_used(graph, source))
}
