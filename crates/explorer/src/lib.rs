//! The explorer: one self-contained HTML page that shows source, IR, graph and assembly side by side, pass by pass.
//!
//! Make an [`Explorer`], [record](Explorer::record) the module after each pass, and ask for its [page](Explorer::page).
//!
//! ```
//! use shoal_explorer::Explorer;
//!
//! let module = shoal_ir_graph::text::parse("export fn next(a: i64) -> i64 {\n b = iadd a, 1\n return b\n}")?;
//! let mut explorer = Explorer::new("next.ir");
//! explorer.record("parse", &module);
//! assert!(explorer.page().contains("iadd"));
//! # Ok::<(), shoal_ir_graph::text::ParseError>(())
//! ```
//!
//! # Invariants
//! - A node is followed from step to step by its id, so graphs must not be compacted between steps.
//! - The page fetches nothing, and its content security policy forbids it to.
//! - Users' text reaches the page only inside JSON with every `<` escaped, and the DOM only as text nodes.
//! - Nothing here knows a source language, a pass or a processor.
//!
//! # Cost
//! Recording is near-linear in the module, and a line that a pass leaves alone is stored once. Layout is not linear, so
//! only small graphs are drawn whole, up to a fixed amount of work a page; of the others, the page draws the
//! neighbourhood of the selection.
#![forbid(unsafe_code)]

mod drawing;
mod history;
mod packing;
mod page;
mod row;

use std::collections::BTreeMap;

use shoal_ir_graph::text::Printer;
use shoal_ir_graph::{FuncId, Module, NodeId, Position};

use history::{History, Instruction, Note};

/// Collects the states of a module, and makes the page.
#[derive(Debug)]
pub struct Explorer {
    title: String,
    /// The path and text of each file that positions name.
    sources: Vec<(String, String)>,
    steps: Vec<String>,
    functions: BTreeMap<FuncId, History>,
    /// The names of the functions to show, or none to show all.
    wanted: Vec<String>,
}

impl Explorer {
    /// An explorer that has seen nothing yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), sources: vec![], steps: vec![], functions: BTreeMap::new(), wanted: vec![] }
    }

    /// Shows only the functions with these names. With no names, it shows all.
    #[must_use]
    pub fn with_functions(self, names: impl IntoIterator<Item = String>) -> Self {
        Self { wanted: names.into_iter().collect(), ..self }
    }

    /// Adds a source file. Add them in the order of the module's file ids.
    pub fn add_source(&mut self, path: impl Into<String>, text: impl Into<String>) {
        self.sources.push((path.into(), text.into()));
    }

    /// Adds a step that shows `module` as it is now. The module must pass the verifier.
    pub fn record(&mut self, step: impl Into<String>, module: &Module) {
        let printer = Printer::new(module).with_node_ids().without_positions();
        for (id, graph) in module.graphs() {
            let name = module.function(id).name();
            if self.wanted.is_empty() || self.wanted.iter().any(|wanted| wanted == name) {
                let history = self.functions.entry(id).or_insert_with(|| History::new(name));
                history.record(self.steps.len(), row::rows(&printer, module, id, graph));
            }
        }
        self.steps.push(step.into());
    }

    /// Says why the latest step did something to `function`, and to which node if it was one.
    ///
    /// A node that `text` names as its `Debug` form does becomes a link.
    pub fn add_note(&mut self, function: FuncId, node: Option<NodeId>, position: Position, text: impl Into<String>) {
        if let (Some(history), Some(step)) = (self.functions.get_mut(&function), self.steps.len().checked_sub(1)) {
            history.notes.push(Note { step, node, position, text: text.into() });
        }
    }

    /// Appends a line to the final assembly of `function`, with the node and the place that it comes from.
    pub fn add_assembly(
        &mut self,
        function: FuncId,
        node: Option<NodeId>,
        position: Position,
        text: impl Into<String>,
    ) {
        if let Some(history) = self.functions.get_mut(&function) {
            history.assembly.push(Instruction { node, position, text: text.into() });
        }
    }

    /// The names of the functions that the page will show.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.values().map(|history| history.name.as_str())
    }

    /// The whole page. Equal recordings give equal pages.
    pub fn page(&self) -> String {
        page::render(self)
    }
}
