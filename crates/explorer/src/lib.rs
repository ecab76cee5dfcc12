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
//! - Users' text reaches the page only inside JSON, compressed or with every `<` escaped, and the DOM only as text.
//! - The page is the same for any number of threads.
//! - Nothing here knows a source language, a pass or a processor.
//!
//! # Cost
//! Recording and writing are near-linear in the module. A function that a step leaves alone is only compared, and a line
//! that it leaves alone is stored once. Nothing is laid out here: the page's script does that, for the graph on show.
#![forbid(unsafe_code)]

mod data;
mod function;
mod history;
mod page;
mod row;
mod threads;

use std::collections::BTreeMap;

use shoal_ir_graph::text::Printer;
use shoal_ir_graph::{FuncId, Module, NodeId, Position, Signature};

use function::Function;
use history::{History, Line};
use threads::Threads;

/// Collects the states of a module, and makes the page.
#[derive(Debug)]
pub struct Explorer {
    title: String,
    /// The files that positions name.
    sources: Vec<Source>,
    steps: Vec<String>,
    functions: BTreeMap<FuncId, Function>,
    /// For each function that a collector has wrapped, the one that has its code now, and the other way round.
    bodies: BTreeMap<FuncId, FuncId>,
    entries: BTreeMap<FuncId, FuncId>,
    inlinings: Vec<Inlining>,
    /// The names of the functions to show, or none to show all.
    wanted: Vec<String>,
    main: Option<FuncId>,
    threads: Threads,
    /// As of the latest step.
    spellings: Spellings,
}

#[derive(Debug)]
struct Source {
    path: String,
    text: String,
    is_library: bool,
}

#[derive(Debug)]
struct Inlining {
    step: usize,
    caller: FuncId,
    callee: FuncId,
    position: Position,
}

/// What the text of a function takes from the rest of its module.
#[derive(Debug, Default)]
struct Spellings {
    functions: Vec<(String, Signature)>,
    data: Vec<String>,
}

impl Explorer {
    /// An explorer that has seen nothing yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            sources: Vec::new(),
            steps: Vec::new(),
            functions: BTreeMap::new(),
            bodies: BTreeMap::new(),
            entries: BTreeMap::new(),
            inlinings: Vec::new(),
            wanted: Vec::new(),
            main: None,
            threads: Threads::at_most(0),
            spellings: Spellings::default(),
        }
    }

    /// Shows only the functions with these names. With no names, it shows all.
    #[must_use]
    pub fn with_functions(self, names: impl IntoIterator<Item = String>) -> Self {
        Self { wanted: names.into_iter().collect(), ..self }
    }

    /// Uses at most this many threads, and fewer if the system refuses them. The default, 0, means one for each
    /// processor, up to 16.
    #[must_use]
    pub fn with_threads(self, count: usize) -> Self {
        Self { threads: Threads::at_most(count), ..self }
    }

    /// Adds a source file. Add them in the order of the module's file ids.
    pub fn add_source(&mut self, path: impl Into<String>, text: impl Into<String>) {
        self.sources.push(Source { path: path.into(), text: text.into(), is_library: false });
    }

    /// As [`Self::add_source`], for a file that the user did not write. Its functions are listed after the user's own.
    pub fn add_library_source(&mut self, path: impl Into<String>, text: impl Into<String>) {
        self.sources.push(Source { path: path.into(), text: text.into(), is_library: true });
    }

    /// Has the page open on `function`. By default it opens on the largest of the user's own that lasts to the end.
    pub fn set_main(&mut self, function: FuncId) {
        self.main = Some(function);
    }

    /// Lists a function that has been recorded among the compiler's own, as one without positions is.
    pub fn mark_generated(&mut self, function: FuncId) {
        if let Some(function) = self.functions.get_mut(&function) {
            function.is_generated = true;
        }
    }

    /// Adds a step that shows `module` as it is now. The module must pass the verifier.
    pub fn record(&mut self, step: impl Into<String>, module: &Module) {
        self.follow_wrapped(module);
        for (id, graph) in module.graphs().filter(|(id, _)| !self.entries.contains_key(id)) {
            self.functions.entry(id).or_insert_with(|| {
                let name = module.function(id).name();
                Function::new(name, graph, self.wanted.is_empty() || self.wanted.iter().any(|wanted| wanted == name))
            });
        }
        let earlier = std::mem::replace(&mut self.spellings, Spellings::of(module));
        let is_spelled_alike = self.spellings.extends(&earlier);

        let mut changed = Vec::new();
        for (&id, function) in &mut self.functions {
            let Some(history) = &mut function.history else { continue };
            let id = self.bodies.get(&id).copied().unwrap_or(id);
            let is_declared = id.index() < module.functions().len();
            match is_declared.then(|| module.graph(id)).flatten() {
                None => history.record_absence(),
                Some(graph) if is_spelled_alike && history.ends_with(module.function(id), graph) => history.repeat(),
                Some(graph) => changed.push((id, graph, history)),
            }
        }
        let printer = Printer::new(module).with_node_ids().without_positions();
        self.threads.map(
            changed,
            |(_, graph, _)| graph.node_count(),
            |(id, graph, history)| {
                history.record(self.steps.len(), module.function(id), graph, row::rows(&printer, module, id, graph));
            },
        );
        self.steps.push(step.into());
    }

    /// Says why the latest step did something to `function`, and to which node if it was one.
    ///
    /// A node that `text` names as its `Debug` form does becomes a link.
    pub fn add_note(&mut self, function: FuncId, node: Option<NodeId>, position: Position, text: impl Into<String>) {
        if let (Some(step), Some(history)) = (self.steps.len().checked_sub(1), self.history(function)) {
            history.notes.push((step, Line { node, position, text: text.into() }));
        }
    }

    /// Says that the latest step put the body of `callee` in the place of the call that `caller` made at `position`.
    ///
    /// The line of the call then lights that body, and once `callee` is gone the page follows it into `caller`.
    pub fn add_inlining(&mut self, caller: FuncId, callee: FuncId, position: Position) {
        if let Some(step) = self.steps.len().checked_sub(1) {
            self.inlinings.push(Inlining { step, caller, callee, position });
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
        if let Some(history) = self.history(function) {
            history.assembly.push(Line { node, position, text: text.into() });
        }
    }

    /// The names of the functions that the page will show.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.values().filter(|function| function.history.is_some()).map(|function| function.name.as_str())
    }

    /// The whole page. Equal recordings give equal pages.
    pub fn page(&self) -> String {
        page::render(&data::write(self))
    }

    /// A wrapped function's story goes on with its own code, and the wrapper is not shown.
    fn follow_wrapped(&mut self, module: &Module) {
        for (body, _) in
            module.graphs().filter(|(id, _)| !self.functions.contains_key(id) && module.collection().is_some())
        {
            let Some(name) = module.function(body).name().strip_suffix(shoal_ir_graph::Heap::BODY_SUFFIX) else {
                continue;
            };
            if self.entries.contains_key(&body) {
                continue;
            }
            let mut named =
                self.functions.iter().filter(|&(&id, function)| function.name == name && module.graph(id).is_some());
            if let (Some((&entry, _)), None) = (named.next(), named.next()) {
                self.bodies.insert(entry, body);
                self.entries.insert(body, entry);
            }
        }
    }

    fn history(&mut self, function: FuncId) -> Option<&mut History> {
        if self.bodies.contains_key(&function) {
            return None;
        }
        let function = self.entries.get(&function).copied().unwrap_or(function);
        self.functions.get_mut(&function)?.history.as_mut()
    }
}

impl Spellings {
    fn of(module: &Module) -> Self {
        let functions = module.functions().map(|(_, each)| (each.name().to_owned(), each.signature().clone()));
        let data = module.all_data().map(|(_, data)| data.name().to_owned());
        Self { functions: functions.collect(), data: data.collect() }
    }

    fn extends(&self, earlier: &Self) -> bool {
        self.functions.starts_with(&earlier.functions) && self.data.starts_with(&earlier.data)
    }
}
