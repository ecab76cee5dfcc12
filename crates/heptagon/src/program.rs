//! A checked program, and the phases that lead to one.

use shoal_source::{Diagnostic, Diagnostics, FileId, Sources};

use crate::check::{Written, causality, clocks, initialization};
use crate::constant::Constants;
use crate::elaborate::{Elaborated, elaborate};
use crate::layout::Layout;
use crate::minimize::minimize;
use crate::normal::Node;
use crate::report::NodeReport;
use crate::schedule::schedule;
use crate::syntax::parse;
use crate::types::Types;

/// A program that passed every check, in normal form. It displays as Heptagon source.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) file: FileId,
    pub(crate) types: Types,
    pub(crate) constants: Constants,
    /// Each after the nodes that it calls.
    pub(crate) nodes: Vec<Node>,
    /// One for each node.
    pub(crate) layouts: Vec<Layout>,
}

/// Parses and checks a file: syntax, then names and types, causality, initialization, clocks and sizes.
///
/// # Errors
/// Those of the first check that fails, at most one for each node.
pub fn check(sources: &Sources, file: FileId) -> Result<Program, Diagnostics> {
    let tree = parse(file, sources[file].text()).map_err(|error| only(*error))?;
    let mut errors = Diagnostics::new();
    let Elaborated { types, constants, mut nodes, origins, facts } = elaborate(&tree, &mut errors);
    for check in [causality::check, initialization::check] {
        if errors.has_errors() {
            return Err(errors);
        }
        for (node, origin) in nodes.iter().zip(&origins) {
            let written = Written { node, origin, expressions: &tree.expressions, facts: &facts };
            errors.extend(check(&written).err().map(|error| *error));
        }
    }
    if errors.has_errors() {
        return Err(errors);
    }
    for (rank, origin) in origins.iter().enumerate() {
        let (earlier, rest) = nodes.split_at_mut(rank);
        clocks::infer(&mut rest[0], &origin.annotations, earlier, &types).map_err(|error| only(*error))?;
        schedule(&mut rest[0], earlier);
    }
    let layouts = Layout::of_all(&nodes, &types).map_err(|error| only(*error))?;
    Ok(Program { file, types, constants, nodes, layouts })
}

fn only(error: Diagnostic) -> Diagnostics {
    let mut errors = Diagnostics::new();
    errors.push(error);
    errors
}

impl Program {
    /// The names of the nodes and funs, in source order.
    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| &*node.name)
    }

    /// In each node, merges the equations that are always equal, and removes copies and unused safe equations.
    ///
    /// Signatures, traces and the order of unsafe calls stay as they were. Takes O(m log n) for n equations with m
    /// operands in all.
    pub fn minimize(&mut self) -> Vec<NodeReport> {
        let ranks = 0..self.nodes.len();
        let minimize_node = |rank| {
            let (earlier, rest) = self.nodes.split_at_mut(rank);
            minimize(&mut rest[0], earlier)
        };
        let reports = ranks.map(minimize_node).collect();
        self.layouts = Layout::of_all(&self.nodes, &self.types).expect("minimizing makes nothing larger");
        reports
    }
}
