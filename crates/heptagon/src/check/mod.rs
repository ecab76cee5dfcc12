//! The checks that follow names and types, in the order in which they run.
//!
//! Causality and initialization are defined on equations as written, so they read the syntax tree. Clocks are inferred
//! on the normal form.

pub(crate) mod causality;
pub(crate) mod clocks;
pub(crate) mod initialization;

use crate::elaborate::{Fact, Origin};
use crate::normal::{Node, Var};
use crate::syntax::{Equation, Expr};

/// A node as it was written, with its names resolved.
pub(crate) struct Written<'a> {
    pub(crate) node: &'a Node,
    pub(crate) origin: &'a Origin<'a>,
    pub(crate) expressions: &'a [Expr<'a>],
    pub(crate) facts: &'a [Fact],
}

impl<'a> Written<'a> {
    /// Each equation, with the variables on its left.
    fn equations(&self) -> impl Iterator<Item = (&'a Equation<'a>, &'a [Var])> {
        let mut defined = self.origin.defined.as_slice();
        self.origin.body.equations.iter().map(move |equation| {
            let (pattern, rest) = defined.split_at(equation.pattern.len());
            defined = rest;
            (equation, pattern)
        })
    }
}
