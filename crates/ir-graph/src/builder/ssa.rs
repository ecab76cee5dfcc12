//! SSA construction: what each variable holds at each point.
//!
//! A point's [`Bindings`] are the assignments made since its *base*, the last region whose predecessors were not all
//! known when it was entered. Reading any other variable makes a lazy phi at the base. When a loop closes, its useless
//! phis go and what follows it is rebased on what preceded it, so that lookups stay short. Only flow that is not nested
//! this way keeps its bases, and is resolved as by Braun et al. (2013).
//!
//! A merge costs what differs between neighbouring predecessors. At a wide one, a phi gets its inputs only at the end,
//! and only if it is needed: otherwise many paths that each set a variable of their own would cost their square.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::trie::{Binding, Key, Map, Trie};
use crate::hash::HashMap;
use crate::{Graph, Kinds, NodeId, NodeMap, Op, Position, Type};

/// A merge of more predecessors than this is wide.
const NARROW: usize = 8;

/// A useless phi with more uses than this hands them on only at the end. Otherwise, in a deep nest of loops, each use
/// would move once for every loop around it.
const MANY_USES: usize = 1000;

/// A variable, and the number of a pair of maps that differ on it.
type Change = (Key, u32);

/// A phi's values: each holds from that predecessor up to the next that is listed.
type Runs = SmallVec<[(u32, NodeId); 4]>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Bindings {
    assigned: Map,
    base: BaseId,
}

impl Bindings {
    pub(super) const ENTRY: Self = Self { assigned: Map::EMPTY, base: BaseId(0) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct BaseId(u32);

#[derive(Debug)]
struct Base {
    region: NodeId,
    state: State,
    /// The bindings at the end of each predecessor of the region.
    incoming: Vec<Bindings>,
    phis: Vec<(Key, NodeId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The function's entry, where nothing is assigned.
    Entry,
    /// More predecessors may come, or the flow is not nested. Every read makes a phi, whose inputs come later.
    Lazy,
    /// A closed loop. A variable without a phi holds what it held on entry.
    Closed,
}

#[derive(Debug)]
struct Declaration {
    name: Cow<'static, str>,
    ty: Type,
    in_scope: bool,
    /// What stands for the variable where it has no value.
    undefined: Option<NodeId>,
}

/// A binding for some nodes, by index. Most have none, and those past the last that has one take no room.
#[derive(Debug, Default)]
struct Replacements(Vec<Binding>);

impl Replacements {
    #[inline]
    fn get(&self, node: NodeId) -> Option<Binding> {
        self.0.get(node.index()).copied().filter(|binding| binding.plain != Graph::START)
    }

    fn insert(&mut self, node: NodeId, binding: Binding) {
        self.0.resize(self.0.len().max(node.index() + 1), Binding::of(Graph::START));
        self.0[node.index()] = binding;
    }
}

#[derive(Debug)]
pub(super) struct Ssa {
    trie: Trie,
    declarations: Vec<Declaration>,
    bases: Vec<Base>,
    phis: HashMap<(BaseId, Key), NodeId>,
    /// Lazy phis that may still lack their inputs.
    incomplete: Vec<(BaseId, Key, NodeId)>,
    /// What each useless phi became.
    replaced: Replacements,
    /// The useless phis that still have their uses.
    postponed: Vec<NodeId>,
    /// The variable that a value was last read from, which a test of the value refines.
    sources: NodeMap<Option<Key>>,
    /// The phis of wide merges, which still lack their inputs.
    deferred: HashMap<NodeId, Runs>,
    changed: Vec<Change>,
}

impl Ssa {
    pub(super) fn new(graph: &Graph) -> Self {
        Self {
            trie: Trie::new(),
            declarations: Vec::new(),
            bases: vec![Base { region: Graph::START, state: State::Entry, incoming: Vec::new(), phis: Vec::new() }],
            phis: HashMap::default(),
            incomplete: Vec::new(),
            replaced: Replacements::default(),
            postponed: Vec::new(),
            sources: NodeMap::new(graph, None),
            deferred: HashMap::default(),
            changed: Vec::new(),
        }
    }

    pub(super) fn reserve(&mut self, nodes: usize) {
        self.sources.grow(NodeId::new(nodes));
        self.trie.reserve(nodes / 2);
    }

    pub(super) fn declare(&mut self, name: Cow<'static, str>, ty: Type) -> Key {
        self.declarations.push(Declaration { name, ty, in_scope: true, undefined: None });
        Key(self.declarations.len() as u32 - 1)
    }

    pub(super) fn release(&mut self, variable: Key) {
        self.declarations[variable.0 as usize].in_scope = false;
    }

    pub(super) fn name(&self, variable: Key) -> &str {
        self.declarations.get(variable.0 as usize).map_or("?", |declaration| &declaration.name)
    }

    /// The type of `variable`, while it is in scope.
    pub(super) fn live_type(&self, variable: Key) -> Option<Type> {
        self.declarations.get(variable.0 as usize).filter(|declared| declared.in_scope).map(|declared| declared.ty)
    }

    /// What stands for `node` now: itself, unless it was a useless phi.
    #[inline]
    pub(super) fn resolve(&self, mut node: NodeId) -> NodeId {
        while let Some(replacement) = self.replaced.get(node) {
            node = replacement.refined;
        }
        node
    }

    #[inline]
    fn current(&self, mut binding: Binding) -> Binding {
        while let Some(replacement) = self.replaced.get(binding.plain) {
            binding.plain = replacement.plain;
        }
        Binding { refined: self.resolve(binding.refined), ..binding }
    }

    /// Makes the bindings so far safe to copy.
    pub(super) fn freeze(&mut self) {
        self.trie.freeze();
    }

    pub(super) fn assign(&mut self, bindings: Bindings, variable: Key, value: NodeId) -> Bindings {
        self.sources[value] = Some(variable);
        self.bind(bindings, variable, Binding::of(value))
    }

    fn bind(&mut self, bindings: Bindings, variable: Key, binding: Binding) -> Bindings {
        Bindings { assigned: self.trie.set(bindings.assigned, variable, binding), ..bindings }
    }

    pub(super) fn read(&mut self, graph: &mut Graph, bindings: Bindings, variable: Key) -> NodeId {
        let value = self.look_up(graph, bindings, variable).refined;
        self.sources[value] = Some(variable);
        value
    }

    /// Makes the variable that `value` came from read as `refined`, if it still holds `value`.
    pub(super) fn refine(&mut self, graph: &mut Graph, bindings: Bindings, value: NodeId, refined: NodeId) -> Bindings {
        let Some(variable) = self.sources[value].filter(|&source| self.live_type(source).is_some()) else {
            return bindings;
        };
        match self.look_up(graph, bindings, variable) {
            held if held.refined == value => self.bind(bindings, variable, Binding { refined, ..held }),
            _ => bindings,
        }
    }

    fn look_up(&mut self, graph: &mut Graph, mut bindings: Bindings, variable: Key) -> Binding {
        loop {
            if let Some(binding) = self.trie.get(bindings.assigned, variable) {
                return self.current(binding);
            }
            let base = &self.bases[bindings.base.0 as usize];
            let value = match base.state {
                State::Entry => self.undefined(graph, variable),
                State::Lazy => self.lazy_phi(graph, bindings.base, variable),
                State::Closed => match self.phis.get(&(bindings.base, variable)) {
                    Some(&phi) => phi,
                    None => {
                        bindings = base.incoming[0];
                        continue;
                    }
                },
            };
            return self.current(Binding::of(value));
        }
    }

    /// A node that must turn out unused. No pass ever sees one.
    fn undefined(&mut self, graph: &mut Graph, variable: Key) -> NodeId {
        let Declaration { ty, undefined, .. } = &mut self.declarations[variable.0 as usize];
        *undefined.get_or_insert_with(|| graph.add(Op::Phi, *ty, &[Graph::START], Position::NONE))
    }

    fn lazy_phi(&mut self, graph: &mut Graph, id: BaseId, variable: Key) -> NodeId {
        *self.phis.entry((id, variable)).or_insert_with(|| {
            let (base, ty) = (&mut self.bases[id.0 as usize], self.declarations[variable.0 as usize].ty);
            let phi = graph.add(Op::Phi, ty, &[base.region], graph.position(base.region));
            base.phis.push((variable, phi));
            self.incomplete.push((id, variable, phi));
            phi
        })
    }

    /// The bindings just after `region`, whose predecessors end with `incoming`.
    pub(super) fn merge(&mut self, graph: &mut Graph, region: NodeId, incoming: &mut [Bindings]) -> Bindings {
        let share_base = |incoming: &[Bindings]| incoming.iter().all(|other| other.base == incoming[0].base);
        if !share_base(incoming) {
            incoming.iter_mut().for_each(|bindings| *bindings = self.leave_closed_loops(*bindings));
        }
        if !share_base(incoming) {
            return self.open(region, incoming.to_vec()).1;
        }

        let changed = self.changes(incoming.windows(2).map(|pair| (pair[0].assigned, pair[1].assigned)));
        let mut merged = incoming[0];
        for changes in changed.chunk_by(|a, b| a.0 == b.0) {
            let variable = changes[0].0;
            if self.live_type(variable).is_none() {
                continue;
            }
            let first = self.look_up(graph, incoming[0], variable);
            let (mut runs, mut is_refined_alike) = (Runs::from_slice(&[(0, first.plain)]), true);
            for &(_, pair) in changes {
                let other = self.look_up(graph, incoming[pair as usize + 1], variable);
                is_refined_alike &= other == first;
                runs.push((pair + 1, other.plain));
            }
            let binding = if is_refined_alike {
                first
            } else if runs.iter().all(|&(_, other)| other == first.plain) {
                Binding::of(first.plain)
            } else {
                Binding::of(self.merge_phi(graph, region, runs))
            };
            merged = self.bind(merged, variable, binding);
        }
        self.changed = changed;
        self.leave_closed_loops(merged)
    }

    fn merge_phi(&mut self, graph: &mut Graph, region: NodeId, runs: Runs) -> NodeId {
        let (ty, count) = (graph.ty(runs[0].1), graph.inputs(region).len());
        let mut inputs = SmallVec::<[NodeId; NARROW + 1]>::from_slice(&[region]);
        if count <= NARROW {
            inputs.extend(expand(&runs, count));
        }
        let phi = graph.add(Op::Phi, ty, &inputs, graph.position(region));
        if count > NARROW {
            self.deferred.insert(phi, runs);
        }
        phi
    }

    /// Each variable on which a pair differs, in order. Hand the vector back to `self.changed`.
    fn changes(&mut self, pairs: impl Iterator<Item = (Map, Map)>) -> Vec<Change> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.clear();
        for (pair, (a, b)) in (0..).zip(pairs) {
            self.trie.differences(a, b, &mut |variable| changed.push((variable, pair)));
        }
        changed.sort_unstable();
        changed
    }

    /// The same bindings, on the nearest base that is not a closed loop.
    pub(super) fn leave_closed_loops(&mut self, mut bindings: Bindings) -> Bindings {
        while self.bases[bindings.base.0 as usize].state == State::Closed {
            self.freeze();
            let base = bindings.base.0 as usize;
            let mut outer = self.bases[base].incoming[0];
            for index in 0..self.bases[base].phis.len() {
                let (variable, phi) = self.bases[base].phis[index];
                if self.live_type(variable).is_some() {
                    outer = self.bind(outer, variable, Binding::of(phi));
                }
            }
            let changed = self.changes([(bindings.assigned, Map::EMPTY)].into_iter());
            for &(variable, _) in &changed {
                if let Some(binding) = self.live_type(variable).and_then(|_| self.trie.get(bindings.assigned, variable))
                {
                    outer = self.bind(outer, variable, binding);
                }
            }
            (self.changed, bindings) = (changed, outer);
        }
        self.freeze();
        bindings
    }

    /// Makes `region`, whose predecessors so far end with `incoming`, a base.
    pub(super) fn open(&mut self, region: NodeId, incoming: Vec<Bindings>) -> (BaseId, Bindings) {
        self.freeze();
        let base = BaseId(self.bases.len() as u32);
        self.bases.push(Base { region, state: State::Lazy, incoming, phis: Vec::new() });
        (base, Bindings { assigned: Map::EMPTY, base })
    }

    /// Gives an open base one more predecessor.
    pub(super) fn add_predecessor(&mut self, graph: &mut Graph, base: BaseId, control: NodeId, bindings: Bindings) {
        let base = &mut self.bases[base.0 as usize];
        graph.push_input(base.region, control);
        base.incoming.push(bindings);
    }

    /// Says that a base has all its predecessors. If it heads a loop that is entered nowhere else, that loop closes.
    pub(super) fn seal(&mut self, graph: &mut Graph, id: BaseId) {
        let mut incoming = std::mem::take(&mut self.bases[id.0 as usize].incoming);
        incoming.iter_mut().for_each(|bindings| *bindings = self.leave_closed_loops(*bindings));
        let is_loop = |(entry, back): (&Bindings, &[Bindings])| {
            entry.base.0 < id.0 && back.iter().all(|bindings| bindings.base == id)
        };
        if incoming.split_first().is_some_and(is_loop) {
            let back = incoming[1..].iter().map(|back| back.assigned);
            let changed = self.changes([Map::EMPTY].into_iter().chain(back.clone()).zip(back));
            for &(variable, _) in &changed {
                if self.live_type(variable).is_some() {
                    self.lazy_phi(graph, id, variable);
                }
            }
            let mut phis = std::mem::take(&mut self.bases[id.0 as usize].phis);
            phis.retain(|&(variable, phi)| self.close_phi(graph, &incoming, &changed, variable, phi));
            self.changed = changed;
            let base = &mut self.bases[id.0 as usize];
            (base.phis, base.state) = (phis, State::Closed);
        }
        self.bases[id.0 as usize].incoming = incoming;
    }

    /// Gives a loop phi its inputs, or replaces it if the loop never changes it. Returns whether it stays.
    fn close_phi(
        &mut self,
        graph: &mut Graph,
        incoming: &[Bindings],
        changed: &[Change],
        variable: Key,
        phi: NodeId,
    ) -> bool {
        let entry = self.look_up(graph, incoming[0], variable);
        let mut runs = Runs::from_slice(&[(0, entry.plain)]);
        let own = changed[changed.partition_point(|&change| change < (variable, 1))..].iter();
        let later = own.take_while(|change| change.0 == variable).map(|&(_, pair)| pair + 1);
        for edge in (1..incoming.len() as u32).take(1).chain(later) {
            runs.push((edge, self.look_up(graph, incoming[edge as usize], variable).plain));
        }
        if runs.iter().all(|&(_, value)| value == phi || value == entry.plain) {
            self.replaced.insert(phi, entry);
            if graph.uses(phi).nth(MANY_USES).is_some() {
                self.postponed.push(phi);
            } else {
                graph.replace(phi, entry.refined);
            }
            return false;
        }
        if incoming.len() > NARROW {
            self.deferred.insert(phi, runs);
        } else {
            graph.extend_inputs(phi, incoming.len(), expand(&runs, incoming.len()));
        }
        true
    }

    /// Gives the phis of the bases that stayed lazy their inputs, which may call for more such phis. Fails if the graph
    /// would outgrow `most_size`.
    pub(super) fn complete(&mut self, graph: &mut Graph, most_size: usize) -> Option<()> {
        while let Some((id, variable, phi)) = self.incomplete.pop() {
            most_size.checked_sub(graph.size())?;
            if self.bases[id.0 as usize].state == State::Lazy {
                for index in 0..self.bases[id.0 as usize].incoming.len() {
                    let value = self.look_up(graph, self.bases[id.0 as usize].incoming[index], variable).plain;
                    graph.push_input(phi, value);
                }
            }
        }
        for &phi in &self.postponed {
            graph.replace(phi, self.resolve(phi));
        }
        if self.deferred.is_empty() { Some(()) } else { self.complete_deferred(graph, most_size) }
    }

    /// Gives their inputs to the deferred phis that control needs, and removes the rest.
    fn complete_deferred(&mut self, graph: &mut Graph, most_size: usize) -> Option<()> {
        let (mut is_needed, mut needed) = (NodeMap::new(graph, false), Vec::new());
        let mut pending: Vec<NodeId> = graph.nodes_of(Kinds::CONTROL).collect();
        while let Some(node) = pending.pop() {
            let runs = self.deferred.remove(&node);
            let to_come = runs.iter().flatten().map(|&(_, value)| self.resolve(value));
            let values =
                graph.inputs(node).iter().copied().chain(to_come).filter(|&input| !graph.op(input).is_control());
            pending.extend(values.filter(|&value| !std::mem::replace(&mut is_needed[value], true)));
            needed.extend(runs.map(|runs| (node, runs, graph.inputs(graph.region_of(node)).len())));
        }

        let inputs: usize = needed.iter().map(|&(_, _, count)| count).sum();
        most_size.checked_sub(graph.size() + inputs / Graph::INPUTS_A_NODE)?;
        for (phi, runs, count) in needed {
            graph.extend_inputs(phi, count, expand(&runs, count).map(|value| self.resolve(value)));
        }
        let mut dead: Vec<NodeId> = self.deferred.drain().map(|(phi, _)| phi).collect();
        dead.sort_unstable();
        for phi in dead {
            // Only dead values use it, and the sweep takes those.
            let zero = graph.constant(graph.ty(phi), 0);
            graph.replace(phi, zero);
        }
        Some(())
    }

    /// In a swept graph: a variable whose missing value is needed, and where.
    pub(super) fn undefined_read(&self, graph: &Graph) -> Option<(String, Position)> {
        self.declarations.iter().find_map(|declaration| {
            let reader = graph.users(declaration.undefined?).next()?;
            Some((declaration.name.to_string(), graph.position(reader)))
        })
    }
}

/// The value for each of `count` predecessors.
fn expand(runs: &Runs, count: usize) -> impl Iterator<Item = NodeId> {
    let ends = runs[1..].iter().map(|&(start, _)| start as usize).chain([count]);
    runs.iter().zip(ends).flat_map(|(&(start, value), end)| std::iter::repeat_n(value, end - start as usize))
}
