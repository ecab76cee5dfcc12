//! Where a function comes from, and so where the page lists it.

use std::cmp::Reverse;

use shoal_ir_graph::{FuncId, Graph};

use crate::Explorer;
use crate::history::History;

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: String,
    /// The file that defines it.
    pub(crate) file: Option<usize>,
    /// The file and line of its nodes, in order, before any came from another function.
    pub(crate) lines: Vec<(usize, u32)>,
    pub(crate) is_generated: bool,
    /// `None` if the page leaves the function out, and only names it.
    pub(crate) history: Option<History>,
}

/// The parts of the menu, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    User,
    Library,
    Generated,
}

impl Function {
    /// `graph` is the first that the function has.
    pub(crate) fn new(name: &str, graph: &Graph, is_shown: bool) -> Self {
        let positions = graph.nodes().map(|node| graph.position(node));
        let mut lines: Vec<_> = positions.filter_map(|at| Some((at.file()?.index(), at.line()))).collect();
        // The oldest node with a position is the start, if that has one.
        let file = lines.first().map(|&(file, _)| file);
        lines.sort_unstable();
        lines.dedup();
        Self { name: name.to_owned(), file, lines, is_generated: false, history: is_shown.then(History::default) }
    }

    pub(crate) fn origin(&self, explorer: &Explorer) -> Origin {
        match self.file {
            _ if self.is_generated => Origin::Generated,
            None if explorer.sources.is_empty() => Origin::User,
            None => Origin::Generated,
            Some(file) if explorer.sources.get(file).is_some_and(|source| source.is_library) => Origin::Library,
            Some(_) => Origin::User,
        }
    }

    fn first_line(&self) -> Option<(usize, u32)> {
        self.lines.iter().copied().find(|&(file, _)| Some(file) == self.file)
    }
}

/// The main function, then the user's others as they are written, then the rest by name.
pub(crate) fn in_menu_order(explorer: &Explorer) -> Vec<(FuncId, &Function)> {
    let main = main(explorer);
    let mut functions: Vec<_> = explorer.functions.iter().map(|(&id, function)| (id, function)).collect();
    functions.sort_by_cached_key(|&(id, function)| {
        let origin = function.origin(explorer);
        let place = if origin == Origin::User { function.first_line() } else { None };
        (Some(id) != main, origin, place, &function.name)
    });
    functions
}

fn main(explorer: &Explorer) -> Option<FuncId> {
    let prominence = |(&id, function): (&FuncId, &Function)| {
        let (is_chosen, size) = (explorer.main == Some(id), function.history.as_ref()?.final_size());
        Some((is_chosen, Reverse(function.origin(explorer)), size, id))
    };
    explorer.functions.iter().filter_map(prominence).max().map(|(.., id)| id)
}
