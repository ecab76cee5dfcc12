//! Modules to text.

mod body;

use super::{Names, VERSION, spelling};
use crate::analysis::Schedule;
use crate::hash::{HashMap, HashSet};
use crate::module::SourceName;
use crate::{
    Classes, DataId, Effects, FuncId, Graph, Linkage, Module, NodeId, Op, Position, Symbol, Symbols, TrapReads, Type,
};

/// The text of `module`, which must pass [`crate::verify()`].
///
/// Values are numbered as they appear, so the text does not depend on node ids. Dropped functions are left out, and so
/// are the unused values of a floating graph.
pub fn print(module: &Module) -> String {
    Printer::new(module).module(module)
}

/// Prints with other names than [`print()`] would choose, or one function, or line by line.
#[derive(Clone, Debug)]
pub struct Printer<'a> {
    symbols: &'a Symbols,
    /// The spelling of each function and then each data object, made unique.
    labels: Vec<String>,
    names: Option<&'a Names>,
    taken_names: HashSet<(FuncId, &'a str)>,
    node_ids: bool,
    positions: bool,
    /// In a whole module, the number of each inlined call that it shows. Otherwise calls go by their ids.
    inlined_numbers: Vec<Option<usize>>,
}

/// One line of a function's text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// The text, indented, without a newline.
    pub text: String,
    /// The node that it shows. A label shows the head of its block. Jumps and the first and last lines show none.
    pub node: Option<NodeId>,
    /// The result that it also names, if it is a call or an allocation.
    pub result: Option<NodeId>,
}

impl<'a> Printer<'a> {
    /// A printer for functions that these symbols declare. Takes O(symbols).
    pub fn new(symbols: &'a Symbols) -> Self {
        let labels = labels(symbols, |_| true);
        let (taken_names, inlined_numbers) = (HashSet::default(), Vec::new());
        Self { symbols, labels, names: None, taken_names, node_ids: false, positions: true, inlined_numbers }
    }

    /// Keeps the names that a parsed text gave.
    pub fn with_names(self, names: &'a Names) -> Self {
        let taken_names = names.0.iter().map(|(&(func, _), name)| (func, &**name)).collect();
        Self { names: Some(names), taken_names, ..self }
    }

    /// Numbers values and blocks by their node ids, so that they keep their names from one pass to the next.
    pub fn with_node_ids(self) -> Self {
        Self { node_ids: true, ..self }
    }

    /// Leaves out source positions.
    pub fn without_positions(self) -> Self {
        Self { positions: false, ..self }
    }

    /// The text of `module`, whose symbols this printer was made for.
    pub fn module(&self, module: &Module) -> String {
        self.with_bodies(|func| module.graph(func))
    }

    /// A whole module in which only `func` is defined, and all other functions are imports.
    pub fn excerpt(&self, func: FuncId, graph: &Graph) -> String {
        let mut printer = self.clone();
        for (id, _) in self.symbols.functions().filter(|&(id, _)| self.labels[id.index()].contains('#')) {
            // Imports cannot share a name.
            printer.labels[id.index()] = spelling::quoted(self.labels[id.index()].as_bytes());
        }
        printer.items(|id| (id == func).then_some(graph), |_| true)
    }

    /// The text of one function.
    pub fn function(&self, func: FuncId, graph: &Graph) -> String {
        self.lines(func, graph).into_iter().map(|line| line.text + "\n").collect()
    }

    /// The lines of one function, each with its node.
    pub fn lines(&self, func: FuncId, graph: &Graph) -> Vec<Line> {
        body::lines(self, func, graph)
    }

    fn with_bodies<'g>(&self, body: impl Fn(FuncId) -> Option<&'g Graph>) -> String {
        let is_kept = |id: FuncId| body(id).is_some() || self.symbols.function(id).linkage() == Linkage::Import;
        Self { labels: labels(self.symbols, is_kept), ..self.clone() }.items(&body, is_kept)
    }

    fn items<'g>(mut self, body: impl Fn(FuncId) -> Option<&'g Graph>, is_kept: impl Fn(FuncId) -> bool) -> String {
        self.number_inlined_calls(self.symbols.functions().filter_map(|(id, _)| body(id)));
        let mut head: Vec<String> = Vec::new();
        let files = self.symbols.files().iter().enumerate().filter(|_| self.positions);
        head.extend(files.map(|(index, path)| format!("file {index} {}\n", spelling::quoted(path.as_bytes()))));
        for (call, number) in self.symbols.inlined_calls().iter().zip(&self.inlined_numbers) {
            let Some(number) = number else { continue };
            let name = self.symbols.function(call.callee()).source_name();
            let name = name.map_or("hidden".to_owned(), |name| spelling::quoted(name.as_bytes()));
            head.push(format!("inlined {number} {name}{}\n", self.position(call.position())));
        }
        head.extend(self.symbols.trap_hook().map(|hook| format!("trap_hook {}\n", self.label(Symbol::Function(hook)))));
        let own_traps = self.symbols.own_traps();
        head.extend(
            own_traps.map(|(code, message)| format!("own_trap {code} {}\n", spelling::quoted(message.as_bytes()))),
        );
        match self.symbols.trap_reads() {
            TrapReads::Unstated => {}
            TrapReads::Hook => head.push("trap_reads hook\n".to_owned()),
            TrapReads::All => head.push("trap_reads all\n".to_owned()),
        }
        head.extend(self.symbols.keeps_frames().then(|| "keeps_frames\n".to_owned()));
        if let Some(collection) = self.symbols.collection() {
            let private = if collection.is_shared() { "" } else { " private" };
            head.push(format!("heap collected{private}{}\n", if collection.is_stressed() { " stressed" } else { "" }));
        }
        if let Some(heap) = self.symbols.allocator() {
            let (state, refill) = (self.label(Symbol::Data(heap.state())), self.label(Symbol::Function(heap.refill())));
            head.push(format!("allocator {state} {refill}\n"));
        }
        head.extend(self.symbols.has_stack_maps().then(|| "stack_maps\n".to_owned()));
        head.extend(self.symbols.all_data().map(|(id, _)| self.data(id) + "\n"));

        let mut text = format!("shoal-ir {VERSION}\n{}{}", if head.is_empty() { "" } else { "\n" }, head.concat());
        let mut follows_import = false;
        for (id, function) in self.symbols.functions().filter(|&(id, _)| is_kept(id)) {
            let graph = body(id);
            if !std::mem::replace(&mut follows_import, graph.is_none()) || graph.is_some() {
                text.push('\n');
            }
            text += &match graph {
                Some(graph) => self.function(id, graph),
                None => {
                    let types = function.signature().params().iter().map(|ty| ty.to_string());
                    self.declaration(id, Linkage::Import, types.collect()) + "\n"
                }
            };
        }
        text
    }

    /// Numbers the inlined calls that the known positions of `graphs` lie in.
    fn number_inlined_calls<'g>(&mut self, graphs: impl Iterator<Item = &'g Graph>) {
        let calls = if self.positions { self.symbols.inlined_calls() } else { &[] };
        let mut numbers = vec![None; calls.len()];
        for graph in graphs.filter(|_| !calls.is_empty()) {
            let schedule = Schedule::of(graph);
            let shown = graph.nodes().filter(|&node| schedule.block_of(node).is_some() && graph.op(node) != Op::Result);
            for position in shown.map(|node| graph.position(node)).filter(|position| position.is_known()) {
                let mut next = position.inlined();
                while let Some(id) = next.filter(|id| numbers[id.index()].replace(0).is_none()) {
                    next = calls[id.index()].position().inlined();
                }
            }
        }
        numbers.iter_mut().flatten().zip(0..).for_each(|(number, next)| *number = next);
        self.inlined_numbers = numbers;
    }

    /// What follows an instruction or an inlined call to give its position.
    fn position(&self, position: Position) -> String {
        let place = match position.file().map(|file| file.index()) {
            _ if !self.positions => return String::new(),
            None => String::new(),
            Some(0) => format!(" @{}:{}", position.line(), position.column()),
            Some(file) => format!(" @{file}:{}:{}", position.line(), position.column()),
        };
        let Some(id) = position.inlined() else { return place };
        format!("{place} in {}", self.inlined_numbers.get(id.index()).copied().flatten().unwrap_or(id.index()))
    }

    fn label(&self, symbol: Symbol) -> &str {
        match symbol {
            Symbol::Function(id) => &self.labels[id.index()],
            Symbol::Data(id) => &self.labels[self.symbols.functions().len() + id.index()],
        }
    }

    fn declaration(&self, id: FuncId, linkage: Linkage, mut params: Vec<String>) -> String {
        let function = self.symbols.function(id);
        for (index, param) in params.iter_mut().enumerate() {
            param.extend(function.signature().extension(index).map(|extension| format!(" {}", extension.op().name())));
        }
        params.extend(function.signature().is_variadic().then(|| "...".to_owned()));
        let result = match function.signature().results() {
            [] => String::new(),
            results => format!(" -> {}", Type::list(results)),
        };
        let (name, params, effects) =
            (self.label(Symbol::Function(id)), params.join(", "), effects(function.effects()));
        let source_name = match &function.source_name {
            _ if linkage == Linkage::Import || !self.positions => String::new(),
            SourceName::Unstated => String::new(),
            SourceName::Given(name) => format!(" named {}", spelling::quoted(name.as_bytes())),
            SourceName::Hidden => " hidden".to_owned(),
        };
        format!("{}fn {name}({params}){result}{effects}{source_name}", linkage_prefix(linkage))
    }

    fn data(&self, id: DataId) -> String {
        let data = self.symbols.data(id);
        let mut text = format!("{}data {}", linkage_prefix(data.linkage()), self.label(Symbol::Data(id)));
        text += if data.is_thread_local() { " thread_local" } else { "" };
        if data.linkage() == Linkage::Import {
            return text;
        }
        text += if data.is_writable() && !data.is_thread_local() { " writable" } else { "" };
        if data.align() != 8 {
            text += &format!(" align {}", data.align());
        }

        let mut addresses: Vec<_> = data.addresses().iter().map(|&(offset, symbol)| (offset, Some(symbol))).collect();
        addresses.sort_unstable_by_key(|&(offset, _)| offset);
        let (mut items, mut start) = (Vec::new(), 0);
        for (end, symbol) in addresses.into_iter().chain([(data.size(), None)]) {
            let stored = |offset: u64| data.bytes().len().min(offset as usize);
            let bytes = &data.bytes()[stored(start)..stored(end)];
            let zeros = end - start - bytes.len() as u64;
            items.extend((!bytes.is_empty() || data.size() == 0).then(|| spelling::quoted(bytes)));
            items.extend((zeros > 0).then(|| format!("zeros {zeros}")));
            items.extend(symbol.map(|symbol| format!("&{}", self.label(symbol))));
            start = end + 8;
        }
        format!("{text} = {}", items.join(", "))
    }
}

/// Local symbols may share a name, so the second and later ones get `#2` and so on.
fn labels(symbols: &Symbols, is_kept: impl Fn(FuncId) -> bool) -> Vec<String> {
    let functions = symbols.functions().map(|(id, function)| (function.name(), is_kept(id)));
    let mut counts: HashMap<&str, u32> = HashMap::default();
    let label = |(name, is_kept)| {
        let count = counts.entry(name).or_default();
        *count += u32::from(is_kept);
        if *count > 1 { format!("{}#{count}", spelling::symbol(name)) } else { spelling::symbol(name) }
    };
    functions.chain(symbols.all_data().map(|(_, data)| (data.name(), true))).map(label).collect()
}

fn linkage_prefix(linkage: Linkage) -> &'static str {
    match linkage {
        Linkage::Local => "",
        Linkage::Export => "export ",
        Linkage::Import => "import ",
    }
}

fn effects(effects: &Effects) -> String {
    if *effects == Effects::pure() {
        return " pure".to_owned();
    }
    let list = |word: &str, classes: &Classes| {
        let members: Vec<String> = classes.members().iter().map(|&class| spelling::class(class)).collect();
        if *classes == Classes::all() { String::new() } else { format!(" {word}({})", members.join(", ")) }
    };
    let returns = if effects.always_returns() { " returns" } else { "" };
    list("reads", effects.reads()) + &list("writes", effects.writes()) + returns
}
