//! The results of effects, and tail calls.

use smallvec::SmallVec;

use crate::{Graph, NodeId, Op, Signature, Type};

impl Graph {
    /// The value of a call or allocation, or the first of several, if it is used.
    pub fn result(&self, effect: NodeId) -> Option<NodeId> {
        self.users(effect).find(|&user| matches!(self.op(user), Op::Result))
    }

    /// Those of an effect's values that are used, in no set order.
    pub fn results(&self, effect: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.users(effect).filter(|&user| self.op(user).is_result())
    }

    /// Gives a call that has no results yet one of each of these types.
    pub fn add_results(&mut self, call: NodeId, types: &[Type]) -> Vec<NodeId> {
        let position = self.position(call);
        (0..types.len()).map(|index| self.add(Op::result(&types[..index]), types[index], &[call], position)).collect()
    }

    /// Whether a callee that gives values of these types gives each of the results that `call` has.
    pub fn results_fit(&self, call: NodeId, types: &[Type]) -> bool {
        self.results(call).all(|result| {
            let (index, _) = self.op(result).result_place().unwrap_or_default();
            types.get(index) == Some(&self.ty(result)) && Op::result(&types[..index]) == self.op(result)
        })
    }

    /// Types for a call's results, up to the last that is used. Those that are unused come out as `f64` or `i64`.
    /// They [fit](Self::results_fit), unless no types can.
    pub fn implied_results(&self, call: NodeId) -> Vec<Type> {
        self.types_around(self.results(call))
    }

    /// The same, from just these results.
    pub(crate) fn types_around(&self, results: impl Iterator<Item = NodeId>) -> Vec<Type> {
        let place = |result: NodeId| Some((self.op(result).result_place()?, self.ty(result)));
        let mut known: SmallVec<[_; Signature::MAX_RESULTS]> = results.filter_map(place).collect();
        known.sort_unstable();
        let mut types: Vec<Type> = Vec::new();
        for ((index, floats_before), ty) in known {
            while types.len() < index {
                let floats = types.iter().filter(|ty| ty.uses_float_registers()).count();
                types.push(if floats < floats_before { Type::F64 } else { Type::I64 });
            }
            types.push(ty);
        }
        types
    }

    /// Whether an [`Op::TailReturn`] follows `call`.
    #[inline]
    pub fn is_tail_call(&self, call: NodeId) -> bool {
        self.sole_user(call).is_some_and(|user| matches!(self.op(user), Op::TailReturn))
    }
}
