//! Memory split by alias class: which write each class last saw, at any point.

use smallvec::SmallVec;

use super::Cfg;
use super::lists::Lists;
use crate::hash::HashMap;
use crate::{AliasClass, BlockId, Graph, NodeId, Op, Symbols};

/// The memory SSA form of each class that the graph loads from, without any node for it.
///
/// A class has a new version at each of its writes, and at the merges where those meet: their iterated dominance
/// frontier. So the cost follows the accesses, not classes times merges. Writes that may touch every class are kept once.
#[derive(Clone, Debug)]
pub struct Writes {
    classes: HashMap<AliasClass, u32>,
    /// For each class: the version in force from each [`Point`] on.
    versions: Lists<(Point, NodeId)>,
}

/// A control node's place in a preorder walk of the dominator tree: its block's number, then its rank.
type Point = (u32, u32);

/// The list of the writes that may touch every class.
const WILD: u32 = 0;

impl Writes {
    /// Analyses `graph`, taking what calls write from `symbols`.
    pub fn new(graph: &Graph, cfg: &Cfg, symbols: &Symbols) -> Self {
        let mut classes = HashMap::default();
        for node in graph.nodes() {
            if let Op::Load(access) = graph.op(node) {
                let next = classes.len() as u32 + 1;
                classes.entry(access.class()).or_insert(next);
            }
        }
        let mut writes = Vec::new();
        let loads_any = classes.get(&AliasClass::ANY).copied();
        for node in cfg.blocks().flat_map(|block| cfg.chain(block)).copied().filter(|_| !classes.is_empty()) {
            let written: SmallVec<[AliasClass; 8]> = match graph.op(node) {
                Op::Store(access) => SmallVec::from_slice(&[access.class()]),
                Op::Copy(class) => SmallVec::from_slice(&[class]),
                Op::Call(callee) => SmallVec::from_slice(symbols.function(callee).effects().writes().members()),
                Op::CallIndirect { .. } => SmallVec::from_slice(&[AliasClass::ANY]),
                _ => continue,
            };
            let list =
                |class: &AliasClass| if *class == AliasClass::ANY { Some(WILD) } else { classes.get(class).copied() };
            writes.extend(written.iter().filter_map(list).map(|list| (list, node)));
            writes.extend(loads_any.filter(|_| !written.is_empty()).map(|list| (list, node)));
        }

        let mut versions = Lists::with_capacity(classes.len() + 1, 4 * writes.len());
        if writes.is_empty() {
            (0..=classes.len()).for_each(|_| versions.push([]));
            return Self { classes, versions };
        }
        let writes = Lists::grouped(classes.len() + 1, &writes);
        let frontiers = dominance_frontiers(cfg);
        let mut merged_for = vec![usize::MAX; cfg.block_count()];
        let (mut defs, mut steps) = (Vec::new(), Vec::new());
        for list in 0..writes.len() {
            defs.clear();
            defs.extend(&writes[list]);
            let mut done = 0;
            while let Some(&def) = defs.get(done) {
                done += 1;
                for &merge in &frontiers[cfg.block_of(def).index()] {
                    if std::mem::replace(&mut merged_for[merge.index()], list) != list {
                        defs.push(cfg.head(merge));
                    }
                }
            }
            flatten(cfg, &mut defs, &mut steps);
            versions.push(steps.drain(..));
        }
        Self { classes, versions }
    }

    /// The node that gave `class` the version it has just after control node `point`: a write, a region where
    /// versions meet, or the start. It dominates `point`. For a class that the graph does not load, it is `point`.
    ///
    /// Takes O(log writes).
    pub fn last_write(&self, cfg: &Cfg, class: AliasClass, point: NodeId) -> NodeId {
        let Some(&list) = self.classes.get(&class) else { return point };
        let place = place_of(cfg, point);
        let find = |list: u32| {
            let steps = &self.versions[list as usize];
            steps[..steps.partition_point(|&(from, _)| from <= place)].last().map_or(Graph::START, |&(_, def)| def)
        };
        cfg.later(find(list), find(WILD))
    }
}

fn place_of(cfg: &Cfg, control: NodeId) -> Point {
    (cfg.dominators().subtree(cfg.block_of(control)).start, cfg.rank(control) as u32)
}

/// Turns definitions, each in force over the points that it dominates, into a step function.
fn flatten(cfg: &Cfg, defs: &mut [NodeId], steps: &mut Vec<(Point, NodeId)>) {
    defs.sort_unstable_by_key(|&def| place_of(cfg, def));
    let mut open: SmallVec<[(u32, NodeId); 16]> = SmallVec::new();
    for def in defs.iter().map(Some).chain([None]) {
        let place = def.map_or((u32::MAX, 0), |&def| place_of(cfg, def));
        while let Some(&(end, _)) = open.last().filter(|&&(end, _)| end <= place.0) {
            open.pop();
            steps.push(((end, 0), open.last().map_or(Graph::START, |&(_, outer)| outer)));
        }
        if let Some(&def) = def {
            open.push((cfg.dominators().subtree(cfg.block_of(def)).end, def));
            steps.push((place, def));
        }
    }
}

fn dominance_frontiers(cfg: &Cfg) -> Lists<BlockId> {
    let dominators = cfg.dominators();
    let mut last_merge = vec![None; cfg.block_count()];
    let mut pairs = Vec::new();
    for merge in cfg.blocks().filter(|&block| cfg.predecessors(block).len() > 1) {
        for &predecessor in cfg.predecessors(merge) {
            let mut runner = Some(predecessor);
            while let Some(block) = runner.filter(|_| runner != dominators.parent(merge)) {
                if last_merge[block.index()].replace(merge) == Some(merge) {
                    break;
                }
                pairs.push((block.index() as u32, merge));
                runner = dominators.parent(block);
            }
        }
    }
    Lists::grouped(cfg.block_count(), &pairs)
}
