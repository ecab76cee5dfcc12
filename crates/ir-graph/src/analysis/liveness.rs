//! Which stores can still be read.
//!
//! A location is live at a point if some path from there reads it before it is overwritten. That is asked only for
//! the stores that have a chance to be dead, and answered by following the paths.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};

use super::points::Points;
use super::{Aliases, Cfg, Location, Overlap};
use crate::hash::MixedHasher;
use crate::{BlockId, Classes, Graph, Kinds, NodeId, Op, Role};

/// How many control nodes, and uses of them, are looked at for one store. Past that it counts as live.
const BUDGET: usize = 400;
/// Thousands of stores share this many, down to the least for each.
const SHARED_BUDGET: usize = 2000 * BUDGET;
const LEAST_BUDGET: usize = 32;

/// The stores of a floating graph whose bytes nothing can read, in the order of `cfg`. All may go together.
///
/// A return reads all but the function's slots and private objects, and a trap what [`crate::TrapReads`] says. Effects
/// that were bypassed since `cfg` was made do no harm. Takes O(stores * log stores).
pub fn unread_stores(graph: &Graph, cfg: &Cfg, aliases: &Aliases<'_>) -> Vec<NodeId> {
    let candidates = candidates(graph, cfg, aliases);
    if candidates.is_empty() {
        return Vec::new();
    }
    let (points, frozen, visits) = (OnceCell::new(), OnceCell::new(), vec![[None; 2]; cfg.block_count()]);
    let mut search = Search { graph, cfg, aliases, points, frozen, visits, pending: Vec::new() };
    let budget = (SHARED_BUDGET / candidates.len()).clamp(LEAST_BUDGET, BUDGET) as u32;
    candidates.into_iter().filter(|&store| search.is_unread(store, budget)).collect()
}

/// The stores that another surely overlaps, and those that a way out of the function may not read.
fn candidates(graph: &Graph, cfg: &Cfg, aliases: &Aliases<'_>) -> Vec<NodeId> {
    /// A store, sorted among those whose addresses differ from its own only by a constant.
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Span {
        family: u64,
        start: i64,
        end: i64,
        may_die: bool,
        store: NodeId,
    }

    let mut spans = Vec::new();
    for store in graph.nodes_of(Kinds::STORE).filter(|&store| !graph.op(store).may_fault() && cfg.contains(store)) {
        let Some(location) = Location::of(graph, store) else { continue };
        let (base, start) = (location.base(), location.offset().offset());
        let mut family = MixedHasher::default();
        base.hash(&mut family);
        location.offset().hash_terms(&mut family);
        let is_in_frame = matches!(graph.op(base), Op::SlotAddr(_));
        let may_die = is_in_frame || cfg.must_trap(cfg.block_of(store)) || aliases.is_private(graph, base);
        let end = start.saturating_add(location.ty().bytes().into());
        spans.push(Span { family: family.finish(), start, end, may_die, store });
    }
    spans.sort_unstable();

    let mut stores = Vec::new();
    for family in spans.chunk_by(|a, b| a.family == b.family) {
        let mut covered_to = i64::MIN;
        for (index, span) in family.iter().enumerate() {
            let meets_next = family.get(index + 1).is_some_and(|next| next.start < span.end);
            if span.may_die || meets_next || span.start < covered_to {
                stores.push(span.store);
            }
            covered_to = covered_to.max(span.end);
        }
    }
    stores.sort_unstable_by_key(|&store| (cfg.block_of(store), cfg.rank(store)));
    stores
}

struct Search<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    aliases: &'a Aliases<'a>,
    points: OnceCell<Points>,
    /// The classes that are loaded as memory that never changes. Such a load names no point at which it reads.
    frozen: OnceCell<Classes>,
    /// For each block and [`Address`], the last store whose search came there.
    visits: Vec<[Option<NodeId>; 2]>,
    pending: Vec<(BlockId, Address)>,
}

/// Whether the values that a store's address is made of still are what they were.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Address {
    Current,
    /// The path has gone round a loop that computes one of them anew, so only the object and the class are known.
    Stale,
}

/// What a stretch of control nodes does with a location.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Read,
    Overwritten,
    /// The function ends, and nothing looks.
    Dropped,
    Untouched,
}

impl Search<'_> {
    fn is_unread(&mut self, store: NodeId, mut budget: u32) -> bool {
        let (graph, cfg) = (self.graph, self.cfg);
        let Some(location) = Location::of(graph, store) else { return false };
        let mut has_end = false;
        let (mut block, mut address, mut first) = (cfg.block_of(store), Address::Current, cfg.rank(store));
        self.pending.clear();
        loop {
            let fate = |&control: &NodeId| match control {
                // Its own next run ends nothing: a loop that never ends is watched by a signal handler, or in vain.
                _ if control == store => self.fate_after(control, &location, address, &mut budget),
                _ => self.fate_at(control, &location, address, &mut budget),
            };
            match cfg.chain(block)[first..].iter().map(fate).find(|&fate| fate != Fate::Untouched) {
                Some(Fate::Read) => return false,
                Some(_) => has_end = true,
                None if cfg.successors(block).len() > budget as usize => return false,
                None => self.go_on(store, &location, block, address),
            }
            let Some(next) = self.pending.pop() else { return has_end };
            ((block, address), first) = (next, 0);
        }
    }

    fn go_on(&mut self, store: NodeId, location: &Location, block: BlockId, address: Address) {
        let (graph, cfg) = (self.graph, self.cfg);
        for &next in cfg.successors(block) {
            let is_computed_again = |part: NodeId| {
                let points = self.points.get_or_init(|| Points::new(graph, cfg));
                cfg.block_of(points.earliest(graph, part)) >= next
            };
            let goes_stale = next <= block && location.parts().any(is_computed_again);
            let address = if goes_stale { Address::Stale } else { address };
            if self.visits[next.index()][address as usize].replace(store) != Some(store) {
                self.pending.push((next, address));
            }
        }
    }

    /// What `control` itself does, or else the loads that read memory just after it.
    fn fate_at(&self, control: NodeId, location: &Location, address: Address, budget: &mut u32) -> Fate {
        let graph = self.graph;
        if self.aliases.may_read(graph, control, location) {
            return Fate::Read;
        }
        match graph.op(control) {
            Op::Return | Op::TailReturn | Op::Trap(_) if self.frozen().may_alias(location.class()) => {
                return Fate::Read;
            }
            Op::Return | Op::TailReturn | Op::Trap(_) => return Fate::Dropped,
            Op::Store(access) if address == Address::Current && access.class().may_alias(location.class()) => {
                let overlap = Location::of(graph, control).map(|other| self.aliases.overlap(graph, &other, location));
                if let Some(Overlap::Contains(_)) = overlap {
                    return Fate::Overwritten;
                }
            }
            _ => {}
        }
        self.fate_after(control, location, address, budget)
    }

    fn fate_after(&self, control: NodeId, location: &Location, address: Address, budget: &mut u32) -> Fate {
        let graph = self.graph;
        for edge in graph.uses(control) {
            let Some(left) = budget.checked_sub(1) else { return Fate::Read };
            *budget = left;
            let is_read = match graph.role(edge) {
                Role::State => self.may_see(edge.user, location, address),
                Role::Guard => self.aliases.may_read(graph, edge.user, location),
                _ => false,
            };
            if is_read {
                return Fate::Read;
            }
        }
        Fate::Untouched
    }

    fn may_see(&self, load: NodeId, location: &Location, address: Address) -> bool {
        let graph = self.graph;
        if matches!(graph.op(load), Op::Load(access) if !access.class().may_alias(location.class())) {
            return false;
        }
        Location::of(graph, load).is_none_or(|read| match address {
            Address::Current => self.aliases.overlap(graph, location, &read) != Overlap::None,
            Address::Stale => self.aliases.may_ever_overlap(graph, location, &read),
        })
    }

    fn frozen(&self) -> &Classes {
        self.frozen.get_or_init(|| {
            let mut classes = Classes::default();
            for edge in self.graph.uses(Graph::ANYWHERE) {
                if let (Op::Load(access), Role::State) = (self.graph.op(edge.user), self.graph.role(edge)) {
                    classes.insert(access.class());
                }
            }
            classes
        })
    }
}
