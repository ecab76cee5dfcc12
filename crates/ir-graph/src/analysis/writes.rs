//! Memory split by alias class: which write each class last saw, at any point.

use smallvec::SmallVec;

use super::lists::Lists;
use super::{Cfg, Frontiers};
use crate::hash::HashMap;
use crate::{AliasClass, Graph, Kinds, NodeId, Op, Report, Symbols};

/// The memory SSA form of each class that the graph loads from, without any node for it.
///
/// A class has a new version at each of its writes, and at the merges where those meet: their iterated dominance
/// frontier. Writes that may touch every class are kept once. The merges of all classes together have a budget that is
/// linear in the graph. A class that would break it is *coarse*: it has a version wherever any coarse class has.
#[derive(Clone, Debug)]
pub struct Writes {
    /// The index of each class's list.
    classes: HashMap<AliasClass, u32>,
    /// For each list: the version in force from each [`Point`] on. The last has the merges of the coarse lists.
    versions: Lists<(Point, NodeId)>,
    is_coarse: Vec<bool>,
}

/// A control node's place in a preorder walk of the dominator tree: its block's number, above its rank.
type Point = u64;

/// The list of the writes that may touch every class.
const WILD: u32 = 0;

/// How many merges a list may have for each of its writes, before it draws on the budget that all share.
const MERGES_PER_WRITE: usize = 8;
/// That budget: this many for each block, and enough besides that no function of ordinary size is ever short.
const MERGES_PER_BLOCK: usize = 4;
const SPARE_MERGES: usize = 4096;

impl Writes {
    /// Analyses `graph`, taking what calls write from `symbols`.
    pub fn new(graph: &Graph, cfg: &Cfg, symbols: &Symbols) -> Self {
        let classes = loaded_classes(graph);
        let writes = if classes.is_empty() { Vec::new() } else { list_writes(graph, cfg, symbols, &classes) };
        let lists = classes.len() + 1;
        let versions = Lists::with_capacity(lists + 1, 4 * writes.len());
        let mut found = Self { classes, versions, is_coarse: vec![false; lists] };
        if writes.is_empty() {
            (0..=lists).for_each(|_| found.versions.push([]));
        } else {
            found.place_versions(cfg, &Lists::grouped(lists, &writes));
        }
        found
    }

    fn place_versions(&mut self, cfg: &Cfg, writes: &Lists<NodeId>) {
        let mut frontiers = Frontiers::new(cfg);
        let mut spare = SPARE_MERGES + MERGES_PER_BLOCK * cfg.block_count();
        let (mut defs, mut blocks, mut coarse_blocks, mut steps) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for list in 0..writes.len() {
            if writes[list].is_empty() {
                self.versions.push([]);
                continue;
            }
            let own = MERGES_PER_WRITE * writes[list].len();
            let written_blocks = || writes[list].iter().map(|&write| cfg.block_of(write));
            defs.clear();
            blocks.extend(written_blocks());
            frontiers.iterate(&mut blocks, |merge| {
                defs.push(cfg.head(merge));
                defs.len() <= own + spare
            });
            self.is_coarse[list] = defs.len() > own + spare;
            spare = spare.saturating_sub(defs.len().saturating_sub(own));
            if self.is_coarse[list] {
                defs.clear();
                coarse_blocks.extend(written_blocks());
            }
            defs.extend(&writes[list]);
            flatten(cfg, &defs, &mut steps);
            self.versions.push(steps.drain(..));
        }

        defs.clear();
        frontiers.iterate(&mut coarse_blocks, |merge| {
            defs.push(cfg.head(merge));
            true
        });
        flatten(cfg, &defs, &mut steps);
        self.versions.push(steps);
    }

    /// The node that gave `class` the version it has just after control node `point`: a write, a region where
    /// versions meet, or the start. It dominates `point`. For a class that the graph does not load, it is `point`.
    ///
    /// Takes O(log writes).
    pub fn last_write(&self, cfg: &Cfg, class: AliasClass, point: NodeId) -> NodeId {
        let Some(&list) = self.classes.get(&class) else { return point };
        let place = place_of(cfg, point);
        let find = |list: usize| {
            let steps = &self.versions[list];
            steps[..steps.partition_point(|&(from, _)| from <= place)].last().map_or(Graph::START, |&(_, def)| def)
        };
        let write = cfg.later(find(list as usize), find(WILD as usize));
        if self.is_coarse[list as usize] || self.is_coarse[WILD as usize] {
            return cfg.later(write, find(self.is_coarse.len()));
        }
        write
    }

    /// Adds to `report` how many classes are coarse, if any.
    pub fn report(&self, report: &mut Report) {
        if let coarse @ 1.. = self.is_coarse.iter().filter(|&&is_coarse| is_coarse).count() {
            report.count("classes with coarse versions", coarse as u64);
        }
    }
}

fn loaded_classes(graph: &Graph) -> HashMap<AliasClass, u32> {
    let mut classes = HashMap::default();
    let mut previous = None;
    for node in graph.nodes_of(Kinds::LOAD) {
        if let Op::Load(access) = graph.op(node)
            && previous.replace(access.class()) != Some(access.class())
        {
            let next = classes.len() as u32 + 1;
            classes.entry(access.class()).or_insert(next);
        }
    }
    classes
}

/// Each write, once with each list that it belongs to.
fn list_writes(graph: &Graph, cfg: &Cfg, symbols: &Symbols, classes: &HashMap<AliasClass, u32>) -> Vec<(u32, NodeId)> {
    let list_of = |class: &AliasClass| if *class == AliasClass::ANY { Some(WILD) } else { classes.get(class).copied() };
    let loads_any = classes.get(&AliasClass::ANY).copied();
    let mut writes = Vec::with_capacity(graph.node_count() / 4);
    for node in graph.nodes_of(Kinds::EFFECT).filter(|&effect| cfg.contains(effect)) {
        let written: &[AliasClass] = match graph.op(node) {
            Op::Store(access) => &[access.class()],
            op if let Some(class) = op.touched_class() => &[class],
            Op::Call(callee) => symbols.function(callee).effects().writes().members(),
            op if op.is_effect() && symbols.may_write(op, AliasClass::ANY) => &[AliasClass::ANY],
            _ => continue,
        };
        writes.extend(written.iter().filter_map(list_of).map(|list| (list, node)));
        writes.extend(loads_any.filter(|_| !written.is_empty()).map(|list| (list, node)));
    }
    writes
}

#[inline]
fn place_of(cfg: &Cfg, control: NodeId) -> Point {
    Point::from(cfg.dominators().subtree(cfg.block_of(control)).start) << 32 | cfg.rank(control) as Point
}

/// Turns definitions, each in force over the points that it dominates, into a step function.
fn flatten(cfg: &Cfg, defs: &[NodeId], steps: &mut Vec<(Point, NodeId)>) {
    let mut defs: Vec<(Point, NodeId)> = defs.iter().map(|&def| (place_of(cfg, def), def)).collect();
    // They mostly come in a few runs that are in order.
    defs.sort_by_key(|&(place, _)| place);
    let mut open: SmallVec<[(Point, NodeId); 16]> = SmallVec::new();
    for def in defs.into_iter().map(Some).chain([None]) {
        while let Some(&(end, _)) = open.last().filter(|&&(end, _)| def.is_none_or(|(place, _)| end <= place)) {
            open.pop();
            steps.push((end, open.last().map_or(Graph::START, |&(_, outer)| outer)));
        }
        if let Some((place, def)) = def {
            let end = Point::from(cfg.dominators().subtree(cfg.block_of(def)).end) << 32;
            // One that ends with the definition before it takes that one's place.
            if open.last().is_some_and(|&(other, _)| other == end) {
                open.pop();
            }
            open.push((end, def));
            steps.push((place, def));
        }
    }
}
