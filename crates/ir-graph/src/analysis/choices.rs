//! Values that depend on one other value alone, as the tagged booleans of a dynamic language do on a comparison.

use crate::{Graph, NodeId, Op, fold};

/// How many operations may lie between a choice and its test. This also bounds the recursion.
const DEPTH: u32 = 5;

/// A value that is one of two constants, as a comparison decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// The comparison.
    pub test: NodeId,
    /// The bits of the value if the test holds.
    pub on_true: i64,
    /// Its bits if not.
    pub on_false: i64,
}

impl Graph {
    /// The one operand of an arithmetic node that is not a constant, if all the others are.
    #[inline]
    pub fn sole_variable(&self, node: NodeId) -> Option<NodeId> {
        if !self.op(node).is_arithmetic() {
            return None;
        }
        let mut variables = self.inputs(node).iter().copied().filter(|&operand| self.as_const(operand).is_none());
        variables.next().filter(|_| variables.next().is_none())
    }

    /// `node`, if it is a comparison, or is computed from one and from constants, as `zext(a < b) << 1 | 1` is.
    pub fn as_choice(&self, node: NodeId) -> Option<Choice> {
        self.choice_within(node, DEPTH)
    }

    fn choice_within(&self, node: NodeId, depth: u32) -> Option<Choice> {
        if let Op::Compare(_) | Op::FloatCompare(_) = self.op(node) {
            return Some(Choice { test: node, on_true: 1, on_false: 0 });
        }
        let inner = self.choice_within(self.sole_variable(node)?, depth.checked_sub(1)?)?;
        let given = |bits: i64| {
            fold::node(self, self.op(node), self.ty(node), self.inputs(node), |input| {
                self.as_const(input).or(Some(bits))
            })
        };
        Some(Choice { test: inner.test, on_true: given(inner.on_true)?, on_false: given(inner.on_false)? })
    }
}
