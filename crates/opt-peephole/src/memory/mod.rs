//! Loads and stores: each load is tied to the last write of its own class, and goes if its value is already at hand.

mod dead;
mod location;
mod merges;

use std::cell::OnceCell;

use shoal_ir_graph::analysis::{Cfg, Loops, Writes};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Graph, Linkage, NodeId, Op, Stamp, Symbols, Type};

pub(crate) use dead::remove_dead_effects;

use crate::rewriter::Rewriter;
use location::{Location, allocation};

/// What one round knows of memory. Control must not change while it lives.
pub(crate) struct Memory<'a> {
    cfg: &'a Cfg,
    symbols: &'a Symbols,
    writes: OnceCell<Writes>,
    loops: OnceCell<Loops>,
    /// For a location and the write that it last saw: a load or phi that holds its value.
    held: HashMap<(Location, NodeId), NodeId>,
}

/// What a location holds at some point.
#[derive(Clone, Copy)]
enum Content {
    Stored(NodeId),
    Zero,
    /// Whatever this call, overlapping store or merge, or the function's caller, left.
    LeftBy(NodeId),
}

/// How many stores to other places a search looks past.
const MAX_SKIPPED_STORES: usize = 12;

impl<'a> Memory<'a> {
    pub(crate) fn new(cfg: &'a Cfg, symbols: &'a Symbols) -> Self {
        Self { cfg, symbols, writes: OnceCell::new(), loops: OnceCell::new(), held: HashMap::default() }
    }

    pub(crate) fn simplify_load(&mut self, cx: &mut Rewriter<'_>, load: NodeId) -> Option<NodeId> {
        let location = Location::of(cx.graph, load)?;
        if let Some(value) = self.unchanging_value(cx, &location) {
            return Some(value);
        }
        let state = cx.graph.input(load, 1);
        if state == Graph::ANYWHERE {
            return self.share(cx, load, (location, Graph::START));
        }
        // This is what splits memory: the load no longer depends on writes of other classes.
        let version = self.last_write(cx.graph, &location, state);
        cx.graph.set_input(load, 1, version);
        match self.content(cx.graph, &location, version) {
            Content::Stored(value) => Some(value),
            Content::Zero => Some(cx.graph.constant(location.ty, 0)),
            Content::LeftBy(write) => {
                self.share(cx, load, (location, write)).or_else(|| self.merge_values(cx, load, &location, write))
            }
        }
    }

    /// The stores that write what is already there.
    pub(crate) fn needless_stores(&self, graph: &Graph) -> Vec<NodeId> {
        let is_needless = |&store: &NodeId| {
            let Some(location) = Location::of(graph, store) else { return false };
            let value = graph.input(store, 1);
            let loaded_from = Location::of(graph, value).filter(|source| *source == location);
            if loaded_from.is_none() && graph.as_const(value) != Some(0) {
                return false;
            }
            match self.content(graph, &location, graph.input(store, 0)) {
                Content::Stored(known) => known == value,
                Content::Zero => loaded_from.is_none(),
                Content::LeftBy(write) => loaded_from.is_some() && graph.input(value, 1) == write,
            }
        };
        self.cfg.blocks().flat_map(|block| self.cfg.chain(block)).copied().filter(is_needless).collect()
    }

    fn last_write(&self, graph: &Graph, location: &Location, point: NodeId) -> NodeId {
        let writes = self.writes.get_or_init(|| Writes::new(graph, self.cfg, self.symbols));
        writes.last_write(self.cfg, location.class, point)
    }

    /// What `location` holds just after `point`.
    fn content(&self, graph: &Graph, location: &Location, point: NodeId) -> Content {
        let mut write = self.last_write(graph, location, point);
        for _ in 0..MAX_SKIPPED_STORES {
            if location.zeroed_by(graph).is_some_and(|allocation| self.cfg.dominates(write, allocation)) {
                return Content::Zero;
            }
            match Location::of(graph, write) {
                Some(stored) if stored.is_same(location) => return Content::Stored(graph.input(write, 1)),
                Some(stored) if stored.is_apart(graph, location) => {
                    write = self.last_write(graph, location, graph.input(write, 0));
                }
                _ => break,
            }
        }
        Content::LeftBy(write)
    }

    /// An array's length, or read-only data.
    fn unchanging_value(&self, cx: &mut Rewriter<'_>, location: &Location) -> Option<NodeId> {
        let Location { base, index: None, offset, ty, .. } = *location else { return None };
        if let Op::DataAddr(id) = cx.graph.op(base) {
            let data =
                Some(self.symbols.data(id)).filter(|data| !data.is_writable() && data.linkage() != Linkage::Import)?;
            let start = usize::try_from(offset).ok().filter(|_| data.addresses().is_empty())?;
            let bytes = data.bytes().get(start..)?.get(..ty.bytes() as usize)?;
            return Some(cx.graph.constant(ty, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte))));
        }
        let (array, _) = allocation(cx.graph, base).filter(|_| offset == 0 && ty == Type::I32)?;
        let length = *cx.graph.inputs(array).get(1)?;
        let fits = Op::Refine(cx.graph.intern_stamp(Stamp::unsigned(Type::I64, 0, u32::MAX.into())));
        let length = cx.build(fits, Type::I64, &[array, length]);
        Some(cx.truncate(Type::I32, length))
    }

    /// Of two loads of one value, keeps the one that may run wherever the other may.
    fn share(&mut self, cx: &mut Rewriter<'_>, load: NodeId, key: (Location, NodeId)) -> Option<NodeId> {
        let other = self.held.insert(key, load).filter(|&other| other != load && !cx.graph.is_removed(other))?;
        if self.serves(cx.graph, other, self.anchor(cx.graph, load)) {
            self.held.insert(key, other);
            return Some(other);
        }
        if self.serves(cx.graph, load, self.anchor(cx.graph, other)) {
            cx.replace(other, load);
        }
        None
    }

    fn serves(&self, graph: &Graph, value: NodeId, point: NodeId) -> bool {
        self.cfg.dominates(self.anchor(graph, value), point)
    }

    /// The first point at which a load or phi may run, given its location's own base and index.
    fn anchor(&self, graph: &Graph, value: NodeId) -> NodeId {
        let mut anchor = Graph::START;
        for &input in graph.inputs(value).iter().take(if graph.op(value) == Op::Phi { 1 } else { 4 }) {
            let mut bound = input;
            while let Op::Refine(_) = graph.op(bound) {
                anchor = self.later(anchor, graph.input(bound, 0));
                bound = graph.input(bound, 1);
            }
            anchor = self.later(anchor, bound);
        }
        anchor
    }

    fn later(&self, point: NodeId, other: NodeId) -> NodeId {
        if self.cfg.contains(other) { self.cfg.later(point, other) } else { point }
    }
}
