//! What is known at a point of the control flow: which paths are non-null, and what has been initialized.

use foldhash::HashMap;

use super::Checker;
use super::bit_set::BitSet;
use crate::tree::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Fact {
    NonNull(VariableId),
    /// The path of an earlier fact, and one more step, is non-null.
    Step(FactId, Step),
    /// A required field has a value.
    Assigned(VariableId),
    /// A struct's body has run, so its computed defaults exist.
    HasRun(StructId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Field(Symbol),
    Literal(i64),
    Variable(VariableId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FactId {
    number: u32,
    has_steps: bool,
}

/// A change that makes paths unreliable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Change {
    Variable(VariableId),
    Field(Symbol),
    Element,
}

/// Numbers the facts that one item has ever learnt.
#[derive(Default)]
pub(super) struct Facts {
    ids: HashMap<Fact, FactId>,
    facts: Vec<Fact>,
    /// The paths with steps that each change makes unreliable.
    spoilt_by: HashMap<Change, BitSet>,
    /// The variables assigned while a store's value or a nest of loops is being checked.
    pub(super) assignments: Vec<VariableId>,
}

impl Facts {
    fn intern(&mut self, fact: Fact) -> FactId {
        if let Some(&id) = self.ids.get(&fact) {
            return id;
        }
        let id = FactId { number: self.facts.len() as u32, has_steps: matches!(fact, Fact::Step(..)) };
        self.ids.insert(fact, id);
        self.facts.push(fact);
        let mut spoil = |change| self.spoilt_by.entry(change).or_default().set(id.number, true);
        let mut part = fact;
        while let Fact::Step(parent, step) = part {
            spoil(if let Step::Field(name) = step { Change::Field(name) } else { Change::Element });
            if let Step::Variable(index) = step {
                spoil(Change::Variable(index));
            }
            part = self.facts[parent.number as usize];
            if let Fact::NonNull(root) = part {
                spoil(Change::Variable(root));
            }
        }
        id
    }

    /// The facts that any change in `assignments[since..]`, or any store, could spoil.
    pub(super) fn at_risk(&self, since: usize) -> Flow {
        let mut risked = Flow::start();
        let roots = self.assignments[since..].iter().filter_map(|&variable| self.ids.get(&Fact::NonNull(variable)));
        roots.for_each(|id| risked.plain.set(id.number, true));
        risked.stepped = self.spoilt_by.values().fold(BitSet::default(), |all, paths| all.union(paths));
        risked
    }
}

/// A set of facts. The default is an unreachable point, where everything holds.
#[derive(Clone, Default)]
pub(super) struct Flow {
    is_reachable: bool,
    /// It would be reachable, but for a call that never returns.
    is_stopped: bool,
    plain: BitSet,
    /// Kept apart because every call forgets them all.
    stepped: BitSet,
}

impl Flow {
    pub(super) fn start() -> Self {
        Self { is_reachable: true, ..Self::default() }
    }

    pub(super) fn is_reachable(&self) -> bool {
        self.is_reachable
    }

    /// The point after a call that never returns.
    pub(super) fn stop(&mut self) {
        *self = Self { is_stopped: self.is_reachable || self.is_stopped, ..Self::default() };
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// Keeps what also holds on another incoming edge.
    pub(super) fn merge(&mut self, other: Flow) {
        if !self.is_reachable {
            *self = Flow { is_stopped: !other.is_reachable && (self.is_stopped || other.is_stopped), ..other };
        } else if other.is_reachable {
            self.plain = self.plain.intersection(&other.plain);
            self.stepped = self.stepped.intersection(&other.stepped);
        }
    }

    pub(super) fn without(&self, other: &Flow) -> Flow {
        Flow { plain: self.plain.difference(&other.plain), stepped: self.stepped.difference(&other.stepped), ..*self }
    }

    pub(super) fn add_all(&mut self, other: &Flow) {
        self.plain = self.plain.union(&other.plain);
        self.stepped = self.stepped.union(&other.stepped);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.stepped.is_empty()
    }

    pub(super) fn forget_steps(&mut self) {
        self.stepped = BitSet::default();
    }

    fn holds(&self, fact: FactId) -> bool {
        if fact.has_steps { &self.stepped } else { &self.plain }.contains(fact.number)
    }

    fn set(&mut self, fact: FactId, holds: bool) {
        if fact.has_steps { &mut self.stepped } else { &mut self.plain }.set(fact.number, holds);
    }
}

/// The flow on each side of a test.
pub(super) struct Sides {
    pub(super) when_true: Flow,
    pub(super) when_false: Flow,
}

impl Sides {
    pub(super) fn swapped(self) -> Self {
        Self { when_true: self.when_false, when_false: self.when_true }
    }

    pub(super) fn merged(mut self) -> Flow {
        self.when_true.merge(self.when_false);
        self.when_true
    }
}

impl Checker<'_> {
    pub(super) fn knows(&self, fact: Fact) -> bool {
        !self.flow.is_reachable || self.facts.ids.get(&fact).is_some_and(|&id| self.flow.holds(id))
    }

    pub(super) fn learn(&mut self, fact: Fact) {
        let id = self.facts.intern(fact);
        self.flow.set(id, true);
    }

    /// The fact that `expr` is non-null, if it is a path. Unless `intern` is set, only if its parent is numbered.
    pub(super) fn path(&mut self, expr: ExprId, intern: bool) -> Option<Fact> {
        let (parent, step) = match self.program[expr] {
            Expr::Variable(variable, _) => return Some(Fact::NonNull(variable)),
            Expr::Field { object, name } => (object, Step::Field(name)),
            Expr::Index { array, index } => match self.program[index] {
                Expr::Int(literal) => (array, Step::Literal(literal)),
                Expr::Variable(variable, _) if !self.changes_by_itself(variable) => (array, Step::Variable(variable)),
                _ => return None,
            },
            _ => return None,
        };
        let parent = self.path(parent, intern)?;
        Some(Fact::Step(if intern { self.facts.intern(parent) } else { *self.facts.ids.get(&parent)? }, step))
    }

    /// An extern number is read afresh at each use, and so is a constant computed from one.
    fn changes_by_itself(&self, variable: VariableId) -> bool {
        self.program.named_constant(variable) == Some(crate::Constant::Computed)
    }

    pub(super) fn forget(&mut self, change: Change) {
        if !self.flow.stepped.is_empty()
            && let Some(paths) = self.facts.spoilt_by.get(&change)
        {
            self.flow.stepped = self.flow.stepped.difference(paths);
        }
    }

    /// Notes that a variable gets a new value. `is_non_null` is `None` unless its type is nullable.
    pub(super) fn note_assignment(&mut self, variable: VariableId, is_non_null: Option<bool>) {
        self.facts.assignments.push(variable);
        self.reported_paths.retain(|&(path, _)| path != Fact::NonNull(variable));
        self.forget(Change::Variable(variable));
        if let Some(is_non_null) = is_non_null {
            let id = self.facts.intern(Fact::NonNull(variable));
            self.flow.set(id, is_non_null);
        }
    }

    /// Splits the flow on the value of `tested`, which has just been checked. The current flow becomes unreachable.
    pub(super) fn split_on(&mut self, tested: ExprId, may_be_null: bool) -> Sides {
        let when_false = self.flow.clone();
        let path = match self.program[tested] {
            _ if !may_be_null => None,
            Expr::Assign { place, .. } if matches!(self.program[place], Expr::Variable(..)) => self.path(place, true),
            _ => self.path(tested, true),
        };
        if let Some(fact) = path {
            self.learn(fact);
        }
        Sides { when_true: std::mem::take(&mut self.flow), when_false }
    }
}
