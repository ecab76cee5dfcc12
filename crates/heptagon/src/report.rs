//! What minimization did to a node.

use std::collections::BTreeMap;
use std::fmt;

use crate::normal::{Head, Node, Var};

/// The size of a node in normal form, where every subexpression has its own equation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Equations of every kind.
    pub equations: usize,
    /// `fby` and `pre`.
    pub delays: usize,
    /// Calls and iterators.
    pub calls: usize,
}

impl Counts {
    pub(crate) fn of(node: &Node) -> Self {
        let heads = || node.equations.iter().map(|equation| &equation.head);
        Self {
            equations: node.equations.len(),
            delays: heads().filter(|head| matches!(head, Head::Delay(_))).count(),
            calls: heads().filter(|head| matches!(head, Head::Call(_))).count(),
        }
    }
}

/// What minimization did to one node. It displays as a few lines of text.
#[derive(Clone, Debug)]
pub struct NodeReport {
    name: Box<str>,
    before: Counts,
    after: Counts,
    merged: Vec<Vec<String>>,
    unused: Vec<String>,
}

impl NodeReport {
    /// `survivors` says which variable stands for each, and `kept` which are left in `node`.
    pub(crate) fn new(node: &Node, before: Counts, survivors: &[Var], kept: &[bool]) -> Self {
        let mut merged = BTreeMap::new();
        let mut unused = Vec::new();
        for var in node.all_vars().filter(|&var| node[var].name.is_some()) {
            let (survivor, name) = (survivors[var.index()], node.name_of(var));
            if !kept[survivor.index()] {
                unused.push(name.to_owned());
            } else if survivor != var {
                merged.entry(survivor).or_insert_with(|| vec![node.name_of(survivor).to_owned()]).push(name.to_owned());
            }
        }
        Self {
            name: node.name.clone(),
            before,
            after: Counts::of(node),
            merged: merged.into_values().collect(),
            unused,
        }
    }

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The node's size before.
    pub fn before(&self) -> Counts {
        self.before
    }

    /// The node's size after.
    pub fn after(&self) -> Counts {
        self.after
    }

    /// The groups of declared variables that are always equal. The first of each group stands for the rest.
    pub fn merged(&self) -> impl Iterator<Item = &[String]> {
        self.merged.iter().map(Vec::as_slice)
    }

    /// The declared variables that were removed because nothing needs them.
    pub fn unused(&self) -> &[String] {
        &self.unused
    }
}

impl fmt::Display for NodeReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, before, after, .. } = self;
        write!(out, "node {name}: equations {} -> {}, ", before.equations, after.equations)?;
        writeln!(out, "delays {} -> {}, calls {} -> {}", before.delays, after.delays, before.calls, after.calls)?;
        for group in self.merged() {
            writeln!(out, "  merged into {}: {}", group[0], group[1..].join(", "))?;
        }
        if !self.unused.is_empty() {
            writeln!(out, "  unused: {}", self.unused.join(", "))?;
        }
        Ok(())
    }
}
