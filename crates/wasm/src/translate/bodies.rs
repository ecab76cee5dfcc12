//! The bodies of a module's functions, built when they are asked for.

use shoal_ir_graph::{Allowance, FuncId, Graph, Symbols};

use super::body::{self, BYTES_A_NODE};
use super::code::Code;
use super::layout::Layout;
use crate::module::Contents;
use crate::{Error, ErrorKind};

/// What a [`Translation`](super::Translation) still lacks. Threads may share it.
#[derive(Debug)]
pub struct Bodies<'a> {
    module: &'a Contents,
    layout: Layout,
    /// Each defined function with its index in the module, in the order of ids.
    indexes: Vec<(FuncId, u32)>,
    allowance: Allowance,
}

impl<'a> Bodies<'a> {
    pub(super) fn new(module: &'a Contents, layout: Layout) -> Self {
        let all = layout.functions.iter().copied().zip(0..);
        let mut indexes: Vec<_> = all.filter(|&(_, index)| !module.functions[index as usize].is_imported()).collect();
        indexes.sort_unstable();
        Self { module, layout, indexes, allowance: Allowance::default() }
    }

    /// The functions to build, each with a guess at its number of nodes.
    pub fn functions(&self) -> impl Iterator<Item = (FuncId, usize)> + Send + '_ {
        let nodes = |index: u32| self.module.functions[index as usize].body.len() / BYTES_A_NODE;
        self.indexes.iter().map(move |&(function, index)| (function, nodes(index)))
    }

    /// Builds one of the [`Self::functions`], given the translation's IR.
    ///
    /// # Errors
    /// If its IR is out of all proportion to its size, or all that has been built is too large for an [`Allowance`].
    pub fn build(&self, symbols: &Symbols, function: FuncId) -> Result<Graph, Error> {
        let Ok(place) = self.indexes.binary_search_by_key(&function, |&(function, _)| function) else {
            return Err(Error::new(ErrorKind::Misuse, "the module does not define this function"));
        };
        let index = self.indexes[place].1;
        let graph = body::build(Code::new(symbols, function, self.module, &self.layout), index);
        let graph = graph.map_err(|error| error.within(Some(&self.module.functions[index as usize].name)))?;
        // Which function exhausts the allowance depends on the threads' timing, so the message names none.
        self.allowance
            .admit(&graph)
            .then_some(graph)
            .ok_or_else(|| Error::new(ErrorKind::TooLarge, Allowance::refusal()))
    }
}
