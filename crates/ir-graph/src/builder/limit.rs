//! Refusing a function that would take too much memory to compile.

use super::{Builder, Point, ssa::Bindings};
use crate::{Allowance, Graph, NodeId, Type};

impl Builder<'_> {
    /// Gives up on the function once its [size](Graph::size) passes `size`. The builder then takes no more memory, treats
    /// all that follows as unreachable, and ends in an error that [is too large](super::BuildError::is_too_large).
    ///
    /// A front end cannot foresee the size: merges may need a phi for each variable, with an input for each way in.
    pub fn limit_size(&mut self, size: usize) {
        self.most_size = size;
    }

    /// As [`Self::finish`], but it is too large also if `allowance` does not admit the function.
    ///
    /// # Errors
    /// As for [`Self::finish`].
    #[track_caller]
    pub fn finish_within(self, allowance: &Allowance) -> Result<(), super::BuildError> {
        self.define(Some(allowance))
    }

    #[inline]
    #[track_caller]
    pub(super) fn is_full(&mut self) -> bool {
        let is_full = self.graph.size() > self.most_size;
        if is_full {
            self.give_up();
        }
        is_full
    }

    #[cold]
    #[track_caller]
    pub(super) fn give_up(&mut self) {
        if self.error.get().is_none() {
            self.refuse(format!("it needs more than the limit of {} nodes", self.most_size));
        }
        self.here = Point { control: self.nowhere, memory: Graph::START, bindings: Bindings::ENTRY };
    }

    #[track_caller]
    pub(super) fn refuse(&mut self, message: String) {
        self.fail(message);
        self.error.get_mut().into_iter().for_each(|error| error.is_too_large = true);
    }

    /// What is given in place of a new node, once the builder is full.
    #[cold]
    pub(super) fn stand_in(&mut self, ty: Type) -> NodeId {
        if ty == Type::Control { self.nowhere } else { self.graph.constant(ty, 0) }
    }
}
