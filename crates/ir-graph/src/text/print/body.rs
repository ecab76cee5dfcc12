//! One graph to lines of text.

use super::{Line, Printer};
use crate::analysis::Schedule;
use crate::text::spelling;
use crate::{
    Access, AliasClass, BinaryOp, BlockId, FuncId, Graph, Hint, NodeId, NodeMap, Op, Stage, Symbol, Type, VectorOp,
};

pub(super) fn lines(printer: &Printer<'_>, func: FuncId, graph: &Graph) -> Vec<Line> {
    let schedule = Schedule::of(graph);
    let mut body = Body { printer, func, graph, schedule: &schedule, names: NodeMap::new(graph, None), counts: [0; 4] };
    let mut lines = body.opening();
    body.name_nodes();
    for block in schedule.cfg().blocks() {
        body.block(block, &mut lines);
    }
    lines.push(Line { text: "}".to_owned(), node: None, result: None });
    lines
}

struct Body<'a> {
    printer: &'a Printer<'a>,
    func: FuncId,
    graph: &'a Graph,
    schedule: &'a Schedule,
    names: NodeMap<Option<String>>,
    /// The next number for each [`Kind`] of name.
    counts: [usize; 4],
}

#[derive(Clone, Copy)]
enum Kind {
    Value,
    Block,
    Effect,
    Slot,
}

impl Body<'_> {
    /// Chooses a name. An unused parameter or slot may have no node.
    fn name(&mut self, kind: Kind, node: Option<NodeId>) -> String {
        let printer = self.printer;
        let prefix = ["v", "b", "m", "s"][kind as usize];
        let is_free = |name: &String| !printer.taken_names.contains(&(self.func, name.as_str()));
        let given = node.and_then(|node| printer.names?.get(self.func, node)).map(str::to_owned);
        let entry = || (node == Some(Graph::START)).then(|| "entry".to_owned()).filter(is_free);
        let by_id =
            || node.filter(|_| printer.node_ids).map(|node| format!("{prefix}{}", node.index())).filter(is_free);
        let name = given.or_else(entry).or_else(by_id).unwrap_or_else(|| {
            let first = if printer.node_ids { self.graph.id_bound() } else { 0 };
            loop {
                let name = format!("{prefix}{}", first + self.counts[kind as usize]);
                self.counts[kind as usize] += 1;
                if is_free(&name) {
                    break name;
                }
            }
        });
        if let Some(node) = node {
            self.names[node] = Some(name.clone());
        }
        name
    }

    /// The declaration and the slots.
    fn opening(&mut self) -> Vec<Line> {
        let (graph, function) = (self.graph, self.printer.symbols.function(self.func));
        let types = function.signature().params();
        let (mut params, mut slots) = (vec![None; types.len()], vec![None; graph.slots().len()]);
        for node in graph.nodes() {
            match graph.op(node) {
                Op::Param(index) if types.get(index as usize) == Some(&graph.ty(node)) => {
                    params[index as usize] = Some(node)
                }
                Op::SlotAddr(slot) => slots[slot.index()] = Some(node),
                _ => {}
            }
        }
        let params =
            params.into_iter().zip(types).map(|(node, ty)| format!("{}: {ty}", self.name(Kind::Value, node))).collect();
        let stage = match graph.stage() {
            Stage::Floating => "",
            Stage::Scheduled => " scheduled",
            Stage::Fixed => " fixed",
        };
        let text = format!("{}{stage} {{", self.printer.declaration(self.func, function.linkage(), params));
        let mut lines = vec![Line { text, node: None, result: None }];
        for (node, slot) in slots.into_iter().zip(graph.slots()) {
            let text = format!("    {} = slot {} align {}", self.name(Kind::Slot, node), slot.size(), slot.align());
            lines.push(Line { text, node, result: None });
        }
        lines
    }

    fn name_nodes(&mut self) {
        let (graph, schedule) = (self.graph, self.schedule);
        let placed = || schedule.cfg().blocks().flat_map(|block| schedule.nodes(block)).copied();
        let mut is_cited = NodeMap::new(graph, false);
        let mut here = Graph::START;
        for node in placed() {
            here = if graph.op(node).is_control() { node } else { here };
            self.anchors(node, here).for_each(|(_, anchor)| is_cited[anchor] = true);
        }
        self.names[Graph::ANYWHERE] = Some(Op::Anywhere.name().to_owned());
        self.counts[Kind::Block as usize] = 1;
        for node in placed() {
            match graph.op(node) {
                op if op.begins_block() => self.name(Kind::Block, Some(node)),
                op if !op.is_control() => self.name(Kind::Value, Some(node)),
                _ if is_cited[node] => self.name(Kind::Effect, Some(node)),
                _ => continue,
            };
        }
    }

    /// The guard and state of `node`, where they are not what the parser would assume just after control node `here`.
    fn anchors(&self, node: NodeId, here: NodeId) -> impl Iterator<Item = (&'static str, NodeId)> {
        let op = self.graph.op(node);
        let anchors = spelling::anchors(op, self.graph.stage(), here).zip(self.graph.inputs(node).iter().copied());
        anchors.filter(|&((_, assumed), anchor)| anchor != assumed).map(|((word, _), anchor)| (word, anchor))
    }

    fn block(&self, block: BlockId, lines: &mut Vec<Line>) {
        let (graph, cfg) = (self.graph, self.schedule.cfg());
        let mut here = cfg.head(block);
        for &node in self.schedule.nodes(block) {
            let op = graph.op(node);
            let results = if op.is_effect() { self.named_results(node) } else { Vec::new() };
            let mut text = match op {
                _ if op.is_result() || op == Op::TailReturn => continue,
                _ if op.begins_block() => format!("{}:", self.cite(node)),
                _ if !op.is_control() => format!("    {} = {}", self.cite(node), self.instruction(node, block)),
                _ if op.is_call() && graph.is_tail_call(node) => {
                    format!("    tail_{}", self.instruction(node, block))
                }
                _ if results.is_empty() => format!("    {}", self.instruction(node, block)),
                _ => {
                    let names = join(results.iter().map(|result| result.map_or("_", |it| self.cite(it)).to_owned()));
                    format!("    {names} = {}", self.instruction(node, block))
                }
            };
            for (word, anchor) in self.anchors(node, here) {
                text += &format!(" {word} {}", self.cite(anchor));
            }
            if op.is_effect() {
                here = node;
                text.extend(self.names[node].iter().map(|name| format!(" as {name}")));
            }
            if graph.position(node).is_known() {
                text += &self.printer.position(graph.position(node));
            }
            lines.push(Line { text, node: Some(node), result: results.into_iter().flatten().next() });
        }
        if !graph.op(cfg.tail(block)).ends_block() {
            lines.push(Line { text: format!("    jump {}", self.target(block, 0)), node: None, result: None });
        }
    }

    /// The results of `effect` by index, up to the last that has a name.
    fn named_results(&self, effect: NodeId) -> Vec<Option<NodeId>> {
        let mut results = Vec::new();
        for result in self.graph.results(effect).filter(|&result| self.names[result].is_some()) {
            let (index, _) = self.graph.op(result).result_place().unwrap_or_default();
            results.resize(results.len().max(index + 1), None);
            results[index] = Some(result);
        }
        results
    }

    fn instruction(&self, node: NodeId, block: BlockId) -> String {
        let graph = self.graph;
        let (op, ty, values) = (graph.op(node), graph.ty(node), graph.operands(node));
        let name = op.name();
        let alone = |value: NodeId| self.operand(value, None);
        let first = || graph.operand(node);
        match op {
            Op::Branch(hint) => {
                let hint = if hint == Hint::Unknown { String::new() } else { format!(" {}", hint.name()) };
                format!("{name} {}, {}, {}{hint}", alone(first()), self.target(block, 0), self.target(block, 1))
            }
            Op::Switch(table) => {
                let table = graph.switch_table(table);
                let mut keys = vec![Vec::new(); table.arm_count() as usize];
                table.cases().iter().for_each(|&(key, arm)| keys[arm as usize].push(key.to_string()));
                let arms =
                    (1..keys.len()).map(|arm| format!("[{}] {}, ", keys[arm].join(", "), self.target(block, arm)));
                format!("{name} {}, {}else {}", alone(first()), arms.collect::<String>(), self.target(block, 0))
            }
            Op::Return if values.is_empty() => name.to_owned(),
            Op::Return => format!("{name} {}", join(values.iter().map(|&value| self.typed(value)))),
            Op::Trap(cause) if let Some(code) = graph.trap_code(node) => format!("{name} {} {code}", cause.name()),
            Op::Trap(cause) if values.is_empty() => format!("{name} {}", cause.name()),
            Op::Trap(cause) => {
                let details: Vec<String> = values.iter().map(|&value| alone(value)).collect();
                format!("{name} {} {}", cause.name(), details.join(", "))
            }
            Op::Store(access) | Op::VolatileStore(access) => {
                format!("{name} {}, {}{}", self.address(access, &values[1..]), alone(first()), promises(access))
            }
            Op::Load(access) => format!("{name}.{ty} {}{}", self.address(access, values), promises(access)),
            Op::VolatileLoad(access, ty) => {
                format!("{name}.{ty} {}{}", self.address(access, values), class(access.class()))
            }
            Op::Copy(touched) | Op::Fill(touched) => {
                format!("{name} {}{}", join(values.iter().map(|&value| self.typed(value))), class(touched))
            }
            Op::Atomic(_, ty) => format!("{name}.{ty} {}", join(values.iter().map(|&value| self.typed(value)))),
            Op::Fence => name.to_owned(),
            Op::Vector(op, shape) => {
                let (from, lane) = match op {
                    VectorOp::Convert(_, from) => (format!(".{}", from.name()), String::new()),
                    VectorOp::Extract(index) | VectorOp::Insert(index) => (String::new(), format!(" lane {index}")),
                    _ => Default::default(),
                };
                format!("{name}.{}{from} {}{lane}", shape.name(), join(values.iter().map(|&value| self.typed(value))))
            }
            Op::MaskedLoad(access, shape) | Op::MaskedStore(access, shape) => {
                let (vectors, address) = values.split_at(if let Op::MaskedLoad(..) = op { 1 } else { 2 });
                let vectors = join(vectors.iter().map(|&value| self.typed(value)));
                format!("{name}.{} {}, {vectors}{}", shape.name(), self.address(access, address), promises(access))
            }
            Op::Alloc(layout) => {
                let elements = layout.element_bytes().map(|element| format!(" + {} * {element}", alone(first())));
                let plain = if layout.is_plain() { " plain" } else { "" };
                format!("{name} {}{}{plain}", layout.fixed_bytes(), elements.unwrap_or_default())
            }
            Op::Call(callee) => {
                let params = self.printer.symbols.function(callee).signature().params();
                let arguments =
                    values.iter().enumerate().map(|(index, &value)| self.operand(value, params.get(index).copied()));
                format!("{name} {}({})", self.printer.label(Symbol::Function(callee)), join(arguments))
            }
            Op::CallIndirect { variadic } => {
                let types = graph.types_around(self.named_results(node).into_iter().flatten());
                let suffix: String = types.iter().map(|ty| format!(".{ty}")).collect();
                let arguments = join(graph.arguments(node).iter().map(|&value| alone(value)));
                format!(
                    "{name}{suffix} {}({arguments}){}",
                    self.typed(first()),
                    if variadic { " variadic" } else { "" }
                )
            }
            Op::Phi => {
                let cfg = self.schedule.cfg();
                let mut entries: Vec<_> = cfg.predecessors(block).iter().zip(values).collect();
                entries.sort_unstable();
                let entries = entries
                    .into_iter()
                    .map(|(&from, &value)| format!("{}: {}", self.cite(cfg.head(from)), self.typed(value)));
                format!("{name}.{ty} {}", join(entries))
            }
            Op::Unary(op) if spelling::implied_type(op, graph.ty(first())).is_none() => {
                format!("{name}.{ty} {}", alone(first()))
            }
            Op::Binary(BinaryOp::PtrAdd) => format!("{name} {}", join(values.iter().map(|&value| self.typed(value)))),
            Op::Select => format!("{name} {}, {}", alone(first()), self.alike(&values[1..])),
            Op::Refine(stamp) => format!("{name} {} {}", alone(first()), graph.stamp(stamp)),
            _ => format!("{name} {}", self.alike(values)),
        }
    }

    fn cite(&self, node: NodeId) -> &str {
        self.names[node].as_deref().unwrap_or("?")
    }

    fn target(&self, block: BlockId, index: usize) -> &str {
        let cfg = self.schedule.cfg();
        self.cite(cfg.head(cfg.successors(block)[index]))
    }

    /// `context` is the type that the parser will give to a bare constant here.
    fn operand(&self, value: NodeId, context: Option<Type>) -> String {
        match self.graph.op(value) {
            Op::Const(bits) => spelling::constant(self.graph.ty(value), bits, context),
            Op::FuncAddr(id) => format!("&{}", self.printer.label(Symbol::Function(id))),
            Op::DataAddr(id) => format!("&{}", self.printer.label(Symbol::Data(id))),
            _ => self.cite(value).to_owned(),
        }
    }

    /// An operand in a place that settles its type.
    fn typed(&self, value: NodeId) -> String {
        self.operand(value, Some(self.graph.ty(value)))
    }

    /// Operands of one type, which the first must show if all are constants.
    fn alike(&self, values: &[NodeId]) -> String {
        let all_constant = values.iter().all(|&value| self.graph.as_const(value).is_some());
        let operand =
            |(index, &value)| if index == 0 && all_constant { self.operand(value, None) } else { self.typed(value) };
        join(values.iter().enumerate().map(operand))
    }

    fn address(&self, access: Access, parts: &[NodeId]) -> String {
        let mut text = format!("[{}", self.typed(parts[0]));
        if let Some(&index) = parts.get(1) {
            text += &format!(" + {} * {}", self.typed(index), access.scale());
        }
        if access.offset() != 0 {
            text += &format!(" {} {}", if access.offset() < 0 { '-' } else { '+' }, access.offset().unsigned_abs());
        }
        text + "]"
    }
}

fn promises(access: Access) -> String {
    class(access.class()) + if access.may_fault() { " faulting" } else { "" }
}

fn class(class: AliasClass) -> String {
    if class == AliasClass::ANY { String::new() } else { format!(" class {}", spelling::class(class)) }
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
