//! Values that a loop carries only to join a term of each trip into, in any order.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BinaryOp, NodeId, Reading, Reduction, Type, VectorOp};

use crate::expression::{Expression, Expressions, Id};
use crate::read::Reader;
use crate::refusal::Refusal;

pub(crate) struct Accumulation {
    pub(crate) phi: NodeId,
    pub(crate) reduction: Reduction,
    /// What a trip joins in. If it is narrower than the phi, so is all that counts of that.
    pub(crate) term: Id,
    /// How the phi extends its narrower value.
    pub(crate) reading: Reading,
}

impl Accumulation {
    pub(crate) fn of(reader: &mut Reader<'_>, phi: NodeId) -> Result<Self, Refusal> {
        match reader.graph.ty(phi) {
            ty if ty.is_float() => return Err(Refusal::FloatSum),
            ty if !ty.is_int() => return Err(Refusal::Carried),
            _ => {}
        }
        let (own, next) = (reader.value(phi)?, reader.next_value(phi)?);
        let all = &mut reader.expressions;
        let (reading, next) = match all[next].expression {
            Expression::Extend(reading, narrow) => (reading, narrow),
            _ => (Reading::Signed, next),
        };
        let mut search = Search { own, ty: all.ty(next), all, reduction: None, terms: HashMap::default() };
        match (search.term(next), search.reduction) {
            (Some(Some(term)), Some(reduction)) => Ok(Self { phi, reduction, term, reading }),
            _ => Err(Refusal::Carried),
        }
    }

    /// Whether joining a term twice is the same as once.
    pub(crate) fn may_repeat(&self) -> bool {
        !matches!(self.reduction, Reduction::Add | Reduction::Xor)
    }
}

/// The term that changes nothing.
pub(crate) fn identity(reduction: Reduction, ty: Type) -> i64 {
    match reduction {
        Reduction::And | Reduction::UnsignedMin => -1,
        Reduction::SignedMin => ty.max_signed(),
        Reduction::SignedMax => ty.min_signed(),
        _ => 0,
    }
}

/// The reduction that joins as `op` does.
pub(crate) fn reduction_by(op: VectorOp) -> Option<Reduction> {
    Reduction::ALL.iter().copied().find(|reduction| reduction.lanewise() == op)
}

struct Search<'a> {
    all: &'a mut Expressions,
    /// The phi.
    own: Id,
    /// The type of the term.
    ty: Type,
    reduction: Option<Reduction>,
    terms: HashMap<Id, Option<Id>>,
}

impl Search<'_> {
    /// What `id` joins into the phi, if that is all it does. The inner `None` is for the phi itself.
    fn term(&mut self, id: Id) -> Option<Option<Id>> {
        if let Some(&known) = self.terms.get(&id) {
            return Some(known);
        }
        let term = self.find_term(id)?;
        self.terms.insert(id, term);
        Some(term)
    }

    fn find_term(&mut self, id: Id) -> Option<Option<Id>> {
        match self.all[id].expression {
            _ if !self.all[id].is_carried || self.all.ty(id).bits() < self.ty.bits() => None,
            _ if id == self.own => Some(None),
            Expression::Extend(_, inner) | Expression::Truncate(inner) => self.term(inner),
            Expression::Binary(BinaryOp::Sub, rest, other) if !self.all[other].is_carried => {
                let zero = self.all.constant(self.all.ty(other), 0);
                let negated = self.all.binary(BinaryOp::Sub, zero, other);
                self.join(VectorOp::Binary(BinaryOp::Add), rest, negated)
            }
            Expression::Binary(op, a, b) => self.join(VectorOp::Binary(op), a, b),
            // High bits decide an extreme, so it must have those of the phi, and no more.
            Expression::Extreme(op, a, b) if self.all.ty(id) == self.ty && self.all.ty(self.own) == self.ty => {
                self.join(op, a, b)
            }
            Expression::Select(mask, yes, no) if !self.all[mask].is_carried => {
                // In `c ? sum + x : sum`, where `sum` has terms already, those are joined either way.
                if let Some((op, rest, other)) = self.step_from(yes, no) {
                    let ty = self.all.ty(other);
                    let nothing = self.all.constant(ty, identity(reduction_by(op)?, ty));
                    let chosen = self.all.select(mask, other, nothing);
                    return self.join(op, rest, chosen);
                }
                let arms = [self.term(yes)?, self.term(no)?];
                let nothing = self.all.constant(self.ty, identity(self.reduction?, self.ty));
                Some(Some(self.all.select(mask, arms[0].unwrap_or(nothing), arms[1].unwrap_or(nothing))))
            }
            _ => None,
        }
    }

    /// The operation and operands of `later`, if that joins one term into `earlier`.
    fn step_from(&self, later: Id, earlier: Id) -> Option<(VectorOp, Id, Id)> {
        let Expression::Binary(op, a, b) = self.all[later].expression else { return None };
        let other = if a == earlier { b } else { (b == earlier).then_some(a)? };
        let op = VectorOp::Binary(op);
        (reduction_by(op).is_some() && !self.all[other].is_carried).then_some((op, earlier, other))
    }

    fn join(&mut self, op: VectorOp, a: Id, b: Id) -> Option<Option<Id>> {
        let reduction = reduction_by(op)?;
        let [rest, other] = if self.all[a].is_carried { [a, b] } else { [b, a] };
        if self.all[other].is_carried || *self.reduction.get_or_insert(reduction) != reduction {
            return None;
        }
        let other = self.all.resize(Reading::Signed, self.ty, other);
        Some(Some(match (self.term(rest)?, op) {
            (None, _) => other,
            (Some(earlier), VectorOp::Binary(op)) => self.all.binary(op, earlier, other),
            (Some(earlier), _) => self.all.extreme(op, earlier, other),
        }))
    }
}
