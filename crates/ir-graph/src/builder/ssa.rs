//! SSA construction: what each variable holds at each point.
//!
//! A point's [`Bindings`] are the assignments made since its *base*, the last region whose predecessors were not all
//! known when it was entered. Reading any other variable makes a lazy phi at the base. When a loop closes, its useless
//! phis go and what follows it is rebased on what preceded it, so that lookups stay short. Only flow that is not nested
//! this way keeps its bases, and is resolved as by Braun et al. (2013).

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Variable;
use super::trie::{Binding, Map, Trie};
use crate::hash::HashMap;
use crate::{Graph, NodeId, NodeMap, Op, Position, Type};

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
    phis: Vec<(Variable, NodeId)>,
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

#[derive(Debug)]
pub(super) struct Ssa {
    trie: Trie,
    declarations: Vec<Declaration>,
    bases: Vec<Base>,
    phis: HashMap<(BaseId, Variable), NodeId>,
    /// Lazy phis that may still lack their inputs.
    incomplete: Vec<(BaseId, Variable, NodeId)>,
    /// What each useless phi became.
    replaced: NodeMap<Option<Binding>>,
    /// The variable that a value was last read from, which a test of the value refines.
    sources: NodeMap<Option<Variable>>,
    changed: Vec<Variable>,
}

impl Ssa {
    pub(super) fn new(graph: &Graph) -> Self {
        Self {
            trie: Trie::new(),
            declarations: Vec::new(),
            bases: vec![Base { region: Graph::START, state: State::Entry, incoming: Vec::new(), phis: Vec::new() }],
            phis: HashMap::default(),
            incomplete: Vec::new(),
            replaced: NodeMap::new(graph, None),
            sources: NodeMap::new(graph, None),
            changed: Vec::new(),
        }
    }

    pub(super) fn declare(&mut self, name: Cow<'static, str>, ty: Type) -> Variable {
        self.declarations.push(Declaration { name, ty, in_scope: true, undefined: None });
        Variable(self.declarations.len() as u32 - 1)
    }

    pub(super) fn release(&mut self, variable: Variable) {
        self.declarations[variable.0 as usize].in_scope = false;
    }

    pub(super) fn name(&self, variable: Variable) -> &str {
        self.declarations.get(variable.0 as usize).map_or("?", |declaration| &declaration.name)
    }

    /// The type of `variable`, while it is in scope.
    pub(super) fn live_type(&self, variable: Variable) -> Option<Type> {
        self.declarations.get(variable.0 as usize).filter(|declared| declared.in_scope).map(|declared| declared.ty)
    }

    /// What stands for `node` now: itself, unless it was a useless phi.
    pub(super) fn resolve(&self, node: NodeId) -> NodeId {
        self.current(Binding::of(node)).refined
    }

    fn current(&self, mut binding: Binding) -> Binding {
        while let Some(replacement) = self.replaced[binding.plain] {
            binding.plain = replacement.plain;
        }
        while let Some(replacement) = self.replaced[binding.refined] {
            binding.refined = replacement.refined;
        }
        binding
    }

    /// Makes the bindings so far safe to copy.
    pub(super) fn freeze(&mut self) {
        self.trie.freeze();
    }

    pub(super) fn assign(&mut self, bindings: Bindings, variable: Variable, value: NodeId) -> Bindings {
        self.sources[value] = Some(variable);
        self.bind(bindings, variable, Binding::of(value))
    }

    fn bind(&mut self, bindings: Bindings, variable: Variable, binding: Binding) -> Bindings {
        Bindings { assigned: self.trie.set(bindings.assigned, variable, binding), ..bindings }
    }

    pub(super) fn read(&mut self, graph: &mut Graph, bindings: Bindings, variable: Variable) -> NodeId {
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

    fn look_up(&mut self, graph: &mut Graph, mut bindings: Bindings, variable: Variable) -> Binding {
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
    fn undefined(&mut self, graph: &mut Graph, variable: Variable) -> NodeId {
        let Declaration { ty, undefined, .. } = &mut self.declarations[variable.0 as usize];
        *undefined.get_or_insert_with(|| graph.add(Op::Phi, *ty, &[Graph::START], Position::NONE))
    }

    fn lazy_phi(&mut self, graph: &mut Graph, id: BaseId, variable: Variable) -> NodeId {
        *self.phis.entry((id, variable)).or_insert_with(|| {
            let (base, ty) = (&mut self.bases[id.0 as usize], self.declarations[variable.0 as usize].ty);
            let phi = graph.add(Op::Phi, ty, &[base.region], graph.position(base.region));
            base.phis.push((variable, phi));
            self.incomplete.push((id, variable, phi));
            phi
        })
    }

    /// The bindings just after `region`, whose predecessors end with `incoming`. A sole predecessor needs no region.
    pub(super) fn merge(&mut self, graph: &mut Graph, region: NodeId, incoming: &mut [Bindings]) -> Bindings {
        let share_base = |incoming: &[Bindings]| incoming.iter().all(|other| other.base == incoming[0].base);
        if !share_base(incoming) {
            incoming.iter_mut().for_each(|bindings| *bindings = self.leave_closed_loops(*bindings));
        }
        if !share_base(incoming) {
            return self.open(region, incoming.to_vec()).1;
        }

        let mut changed = self.changes(incoming.windows(2).map(|pair| (pair[0].assigned, pair[1].assigned)));
        let mut merged = incoming[0];
        let mut inputs = SmallVec::<[NodeId; 8]>::new();
        for variable in changed.drain(..) {
            let first = self.look_up(graph, incoming[0], variable);
            let mut is_refined_alike = true;
            inputs.clear();
            inputs.extend([region, first.plain]);
            for &bindings in &incoming[1..] {
                let other = self.look_up(graph, bindings, variable);
                is_refined_alike &= other == first;
                inputs.push(other.plain);
            }
            let binding = if is_refined_alike {
                first
            } else if inputs[2..].iter().all(|&other| other == first.plain) {
                Binding::of(first.plain)
            } else {
                Binding::of(graph.add(Op::Phi, graph.ty(first.plain), &inputs, graph.position(region)))
            };
            merged = self.bind(merged, variable, binding);
        }
        self.changed = changed;
        self.leave_closed_loops(merged)
    }

    /// The variables in scope on which some pair differs. Hand the vector back to `self.changed`.
    fn changes(&mut self, pairs: impl Iterator<Item = (Map, Map)>) -> Vec<Variable> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.clear();
        pairs.for_each(|(a, b)| self.trie.differences(a, b, &mut changed));
        changed.retain(|&variable| self.live_type(variable).is_some());
        changed.sort_unstable_by_key(|variable| variable.0);
        changed.dedup();
        changed
    }

    /// The same bindings, on the nearest base that is not a closed loop.
    fn leave_closed_loops(&mut self, mut bindings: Bindings) -> Bindings {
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
            for &variable in &changed {
                if let Some(binding) = self.trie.get(bindings.assigned, variable) {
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
            let changed = self.changes(incoming[1..].iter().map(|back| (back.assigned, Map::EMPTY)));
            for &variable in &changed {
                self.lazy_phi(graph, id, variable);
            }
            self.changed = changed;
            let mut phis = std::mem::take(&mut self.bases[id.0 as usize].phis);
            phis.retain(|&(variable, phi)| self.close_phi(graph, &incoming, variable, phi));
            let base = &mut self.bases[id.0 as usize];
            (base.phis, base.state) = (phis, State::Closed);
        }
        self.bases[id.0 as usize].incoming = incoming;
    }

    /// Gives a loop phi its inputs, or replaces it if the loop never changes it. Returns whether it stays.
    fn close_phi(&mut self, graph: &mut Graph, incoming: &[Bindings], variable: Variable, phi: NodeId) -> bool {
        let entry = self.look_up(graph, incoming[0], variable);
        let around: SmallVec<[NodeId; 4]> =
            incoming[1..].iter().map(|&back| self.look_up(graph, back, variable).plain).collect();
        if around.iter().all(|&value| value == phi || value == entry.plain) {
            self.replaced[phi] = Some(entry);
            graph.replace(phi, entry.refined);
            return false;
        }
        [entry.plain].into_iter().chain(around).for_each(|value| graph.push_input(phi, value));
        true
    }

    /// Gives the phis of the bases that stayed lazy their inputs, which may call for more such phis.
    pub(super) fn complete(&mut self, graph: &mut Graph) {
        while let Some((id, variable, phi)) = self.incomplete.pop() {
            if self.bases[id.0 as usize].state == State::Lazy {
                for index in 0..self.bases[id.0 as usize].incoming.len() {
                    let value = self.look_up(graph, self.bases[id.0 as usize].incoming[index], variable).plain;
                    graph.push_input(phi, value);
                }
            }
        }
    }

    /// In a swept graph: a variable whose missing value is needed, and where.
    pub(super) fn undefined_read(&self, graph: &Graph) -> Option<(String, Position)> {
        self.declarations.iter().find_map(|declaration| {
            let reader = graph.users(declaration.undefined?).next()?;
            Some((declaration.name.to_string(), graph.position(reader)))
        })
    }
}
