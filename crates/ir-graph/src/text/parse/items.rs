//! The top level of a text: its version, files, data and functions.

use super::blocks::{self, Source};
use super::cursor::{Cursor, SymbolKey};
use super::{Fault, Parsed};
use crate::hash::HashMap;
use crate::text::{Names, VERSION};
use crate::{
    Classes, Collection, Data, DataId, Effects, Extension, FileId, FuncId, Heap, InlinedId, Linkage, Module, NodeMap,
    Position, Signature, Stage, Symbol, TrapReads, verify,
};

/// Zeros that other bytes follow must be stored, and a short text could otherwise ask for any amount of them.
const MAX_STORED_ZEROS: u64 = 64 << 20;

/// What has been declared.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub(super) module: Module,
    symbols: HashMap<SymbolKey, Symbol>,
    places: HashMap<Symbol, &'a str>,
}

/// What must wait until every symbol is declared.
#[derive(Default)]
struct Deferred<'a> {
    bodies: Vec<Source<'a>>,
    addresses: Vec<(DataId, u64, Cursor<'a>)>,
    trap_hook: Option<Cursor<'a>>,
    /// Each callee's name, and the position of its call.
    inlined_calls: Vec<(Option<String>, Cursor<'a>)>,
    allocator: Option<Cursor<'a>>,
    stored_zeros: u64,
}

pub(super) fn module<'a>(text: &'a str, mut names: Option<&mut Names>, own_path: Option<&str>) -> Parsed<'a, Module> {
    let (mut scope, mut deferred) = (Scope::default(), Deferred::default());
    let unmarked = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut lines = unmarked.lines().map(Cursor::new).filter(|line| !line.at_end()).peekable();
    if let Some(line) = lines.next_if(|line| line.sees("shoal-ir")) {
        check_version(line)?;
    }
    while let Some(mut line) = lines.next() {
        scope.item(&mut line, &mut lines, &mut deferred)?;
        line.end()?;
    }

    if let Some(mut name) = deferred.trap_hook {
        let hook = scope.function(&mut name)?;
        scope.module.set_trap_hook(hook);
    }
    if let Some(mut names) = deferred.allocator {
        let (at, state) = (names.peek(), scope.symbol(&mut names)?);
        let Symbol::Data(state) = state else { return Err(Fault::new(at, "expected data, found a function")) };
        let heap = Heap::with_refill(state, scope.function(&mut names)?);
        scope.module.set_allocator(heap);
    }
    for (data, offset, mut name) in deferred.addresses {
        let symbol = scope.symbol(&mut name)?;
        scope.module.data_mut(data).add_address(offset, symbol);
    }
    scope.add_inlined_calls(deferred.inlined_calls)?;
    let mut node_places = HashMap::default();
    for source in deferred.bodies {
        let (graph, places) = blocks::body(&scope, &source, names.as_deref_mut())?;
        scope.module.define(source.func, graph);
        node_places.insert(Symbol::Function(source.func), places);
    }
    verify(&scope.module).map_err(|error| {
        let node_place = error.node().and_then(|node| node_places[&error.symbol()][node]);
        Fault::new(node_place.unwrap_or(scope.places[&error.symbol()]), error.message())
    })?;
    if let Some(path) = own_path {
        point_at_text(&mut scope.module, text, path, &node_places);
    }
    Ok(scope.module)
}

fn point_at_text(module: &mut Module, text: &str, path: &str, places: &HashMap<Symbol, NodeMap<Option<&str>>>) {
    let file = module.add_file(path);
    let line_starts: Vec<usize> = text.lines().map(|line| line.as_ptr().addr()).collect();
    for (func, graph) in module.graphs_mut().0 {
        let places = &places[&Symbol::Function(func)];
        for node in graph.nodes().filter(|&node| !graph.op(node).is_leaf()).collect::<Vec<_>>() {
            let position = places[node].map(|place| {
                let line = line_starts.partition_point(|&start| start <= place.as_ptr().addr());
                Position::new(file, line as u32, (place.as_ptr().addr() - line_starts[line - 1]) as u32 + 1)
            });
            graph.set_position(node, position.unwrap_or(Position::NONE));
        }
    }
}

fn check_version(mut line: Cursor<'_>) -> Parsed<'_, ()> {
    line.expect("shoal-ir")?;
    let at = line.peek();
    match line.integer("a version")? {
        1..=VERSION => line.end(),
        other => {
            Err(Fault::new(at, format!("this is version {other} of the format; this shoal reads up to {VERSION}")))
        }
    }
}

impl<'a> Scope<'a> {
    pub(super) fn symbol(&self, line: &mut Cursor<'a>) -> Parsed<'a, Symbol> {
        let (at, key) = (line.peek(), line.symbol()?);
        self.symbols.get(&key).copied().ok_or_else(|| Fault::new(at, format!("no symbol is named `{}`", key.0)))
    }

    pub(super) fn function(&self, line: &mut Cursor<'a>) -> Parsed<'a, FuncId> {
        match (line.peek(), self.symbol(line)?) {
            (_, Symbol::Function(id)) => Ok(id),
            (at, Symbol::Data(_)) => Err(Fault::new(at, "expected a function, found data")),
        }
    }

    /// Reads `@FILE:LINE:COLUMN in CALL`, or as much of it as is there.
    pub(super) fn position(&self, line: &mut Cursor<'a>) -> Parsed<'a, Position> {
        let place = if line.eat("@") { self.place(line)? } else { Position::NONE };
        if !line.eat("in") {
            return Ok(place);
        }
        let (at, call) = (line.peek(), line.integer::<usize>("the number of an inlined call")?);
        if call >= self.module.inlined_calls().len() {
            return Err(Fault::new(at, format!("no inlined call {call} is declared before this")));
        }
        Ok(place.within(Some(InlinedId::new(call))))
    }

    fn place(&self, line: &mut Cursor<'a>) -> Parsed<'a, Position> {
        let at = line.peek();
        let (first, (), second) = (line.integer("a line")?, line.expect(":")?, line.integer("a column")?);
        let (file, row, column) =
            if line.eat(":") { (first, second, line.integer("a column")?) } else { (0, first, second) };
        if file as usize >= self.module.files().len() {
            return Err(Fault::new(at, format!("the position is in file {file}, which is not declared")));
        }
        Ok(Position::new(FileId::new(file as usize), row, column))
    }

    /// The text has only the names of the callees, so each becomes a function that is dropped.
    fn add_inlined_calls(&mut self, calls: Vec<(Option<String>, Cursor<'a>)>) -> Parsed<'a, ()> {
        let mut callees = HashMap::default();
        for (name, mut line) in calls {
            let position = self.position(&mut line)?;
            line.end()?;
            let callee = *callees.entry(name).or_insert_with_key(|name| {
                let callee = self.module.declare("inlined", Signature::default(), Linkage::Local);
                self.module.set_source_name(callee, name.as_deref());
                callee
            });
            self.module.add_inlined_call(callee, position);
        }
        Ok(())
    }

    fn item(
        &mut self,
        line: &mut Cursor<'a>,
        rest: &mut impl Iterator<Item = Cursor<'a>>,
        deferred: &mut Deferred<'a>,
    ) -> Parsed<'a, ()> {
        let start = line.peek();
        if line.eat("file") {
            let (at, next) = (line.peek(), self.module.files().len());
            if line.integer::<usize>("a file's number")? != next {
                return Err(Fault::new(at, format!("files are numbered in order, and {next} is next")));
            }
            self.module.add_file(line.string()?);
            return Ok(());
        }
        if line.eat("inlined") {
            let (at, next) = (line.peek(), deferred.inlined_calls.len());
            if line.integer::<usize>("a call's number")? != next {
                return Err(Fault::new(at, format!("inlined calls are numbered in order, and {next} is next")));
            }
            let name = if line.eat("hidden") { None } else { Some(line.string()?) };
            deferred.inlined_calls.push((name, std::mem::replace(line, Cursor::new(""))));
            return Ok(());
        }
        if line.eat("trap_reads") {
            let choices = [("hook", TrapReads::Hook), ("all", TrapReads::All)];
            let (_, reads) =
                choices.into_iter().find(|(word, _)| line.eat(word)).ok_or_else(|| line.expected("`hook` or `all`"))?;
            if self.module.trap_reads() != TrapReads::Unstated {
                return Err(Fault::new(start, "what a trap reads has been stated already"));
            }
            self.module.set_trap_reads(reads);
            return Ok(());
        }
        if line.eat("keeps_frames") {
            self.module.set_keeps_frames(true);
            return Ok(());
        }
        if line.eat("own_trap") {
            let (at, code) = (line.peek(), line.integer("a code")?);
            if self.module.own_trap(code).is_some() {
                return Err(Fault::new(at, format!("the code {code} has a message already")));
            }
            self.module.declare_trap(code, line.string()?);
            return Ok(());
        }
        if line.eat("heap") {
            line.expect("collected")?;
            if self.module.collection().is_some() {
                return Err(Fault::new(start, "the heap has been described already"));
            }
            self.module
                .set_collection(Collection::default().private(line.eat("private")).stressed(line.eat("stressed")));
            return Ok(());
        }
        if line.eat("stack_maps") {
            self.module.set_stack_maps(true);
            return Ok(());
        }
        if line.eat("allocator") {
            if deferred.allocator.replace(*line).is_some() {
                return Err(Fault::new(start, "there is an allocator already"));
            }
            return line.symbol().and_then(|_| line.symbol()).map(drop);
        }
        if line.eat("trap_hook") {
            if deferred.trap_hook.replace(*line).is_some() {
                return Err(Fault::new(start, "there is a trap hook already"));
            }
            return line.symbol().map(drop);
        }

        let linkages = [("export", Linkage::Export), ("import", Linkage::Import)];
        let linkage =
            linkages.into_iter().find(|(word, _)| line.eat(word)).map_or(Linkage::Local, |(_, linkage)| linkage);
        let is_function = line.eat("fn");
        if !is_function && !line.eat("data") {
            return Err(line.expected("`fn` or `data`"));
        }
        let (at, key) = (line.peek(), line.symbol()?);
        if self.symbols.contains_key(&key) {
            return Err(Fault::new(at, format!("`{}` is declared twice", key.0)));
        }
        let symbol = match is_function {
            true => Symbol::Function(self.declare_function(&key.0, linkage, line, rest, deferred)?),
            false => Symbol::Data(self.declare_data(&key.0, linkage, line, deferred)?),
        };
        self.symbols.insert(key, symbol);
        self.places.insert(symbol, at);
        Ok(())
    }

    fn declare_function(
        &mut self,
        name: &str,
        linkage: Linkage,
        line: &mut Cursor<'a>,
        rest: &mut impl Iterator<Item = Cursor<'a>>,
        deferred: &mut Deferred<'a>,
    ) -> Parsed<'a, FuncId> {
        let (mut params, mut types, mut is_variadic) = (Vec::new(), Vec::new(), false);
        let mut extensions = Vec::new();
        line.expect("(")?;
        line.list(")", |line| {
            if is_variadic {
                return Err(line.expected("`)` after `...`"));
            }
            is_variadic = line.eat("...");
            if !is_variadic {
                params.push(line.word_before(":"));
                types.push(line.ty()?);
                let extension = [Extension::Sign, Extension::Zero].into_iter().find(|how| line.eat(how.op().name()));
                extensions.extend(extension.map(|how| (types.len() - 1, how)));
            }
            Ok(())
        })?;
        let results = match line.eat("->") {
            true if line.eat("(") => line.list(")", Cursor::ty)?,
            true => vec![line.ty()?],
            false => Vec::new(),
        };
        let signature = Signature::with_results(types, results);
        let signature =
            extensions.into_iter().fold(signature, |signature, (index, how)| signature.extended(index, how));
        let func = self.module.declare(name, if is_variadic { signature.variadic() } else { signature }, linkage);
        self.module.set_effects(func, effects(line)?);
        if linkage == Linkage::Import {
            return Ok(func);
        }

        if line.eat("hidden") {
            self.module.set_source_name(func, None);
        } else if line.eat("named") {
            self.module.set_source_name(func, Some(&line.string()?));
        }
        let stages = [("scheduled", Stage::Scheduled), ("fixed", Stage::Fixed)];
        let stage = stages.into_iter().find(|(word, _)| line.eat(word)).map_or(Stage::Floating, |(_, stage)| stage);
        let open = line.peek();
        line.expect("{")?;
        line.end()?;
        let mut lines = Vec::new();
        loop {
            let mut next = rest.next().ok_or_else(|| Fault::new(open, "this `{` is never closed"))?;
            let close = next.peek();
            if next.eat("}") {
                deferred.bodies.push(Source { func, params, stage, lines, close });
                return next.end().map(|()| func);
            }
            lines.push(next);
        }
    }

    fn declare_data(
        &mut self,
        name: &str,
        linkage: Linkage,
        line: &mut Cursor<'a>,
        deferred: &mut Deferred<'a>,
    ) -> Parsed<'a, DataId> {
        let is_thread_local = line.eat("thread_local");
        let for_threads = |data: Data| if is_thread_local { data.thread_local() } else { data };
        if linkage == Linkage::Import {
            return Ok(self.module.add_data(for_threads(Data::import(name))));
        }
        let is_writable = line.eat("writable");
        let align = if line.eat("align") { line.integer("an alignment")? } else { 8 };
        line.expect("=")?;
        let id = DataId::new(self.module.all_data().len());
        let (mut bytes, mut size) = (Vec::new(), 0u64);
        loop {
            let at = line.peek();
            if line.eat("zeros") {
                size += u64::from(line.integer::<u32>("a size")?);
            } else if line.eat("&") {
                deferred.addresses.push((id, size, *line));
                line.symbol()?;
                size += 8;
            } else {
                let more = match line.eat_type() {
                    Some(ty) => line.constant(ty)?.to_le_bytes()[..ty.bytes() as usize].to_vec(),
                    None if line.sees("\"") => line.bytes()?,
                    None => return Err(line.expected("a string, a type and a number, `&symbol` or `zeros`")),
                };
                deferred.stored_zeros += size - bytes.len() as u64;
                if deferred.stored_zeros > MAX_STORED_ZEROS {
                    return Err(Fault::new(at, "at most 64 MiB of zeros may come before other bytes"));
                }
                bytes.resize(size as usize, 0);
                bytes.extend(more);
                size = bytes.len() as u64;
            }
            if !line.eat(",") {
                break;
            }
        }
        let data = for_threads(Data::new(name, bytes).padded(size).aligned(align));
        let data = if is_writable { data.writable() } else { data };
        Ok(self.module.add_data(if linkage == Linkage::Export { data.exported() } else { data }))
    }
}

fn effects<'a>(line: &mut Cursor<'a>) -> Parsed<'a, Effects> {
    if line.eat("pure") {
        return Ok(Effects::pure());
    }
    let mut classes = |word: &str| {
        if !line.eat(word) {
            return Ok(Classes::all());
        }
        let mut classes = Classes::default();
        line.expect("(")?;
        line.list(")", Cursor::class)?.into_iter().for_each(|class| classes.insert(class));
        Ok(classes)
    };
    let (reads, writes) = (classes("reads")?, classes("writes")?);
    Ok(Effects::new(reads, writes, line.eat("returns")))
}
