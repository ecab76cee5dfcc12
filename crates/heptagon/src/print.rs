//! The normal form as Heptagon source, in a shape that Heptagon's own compiler also takes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::{self, Display, Formatter, from_fn};

use crate::Program;
use crate::constant::{Constant, Value};
use crate::normal::{Call, Callee, Equation, Head, Node, Sampling, Var};
use crate::types::{Shape, Type};

impl Display for Program {
    /// Writes the program as Heptagon source: one operation an equation, and every variable with its clock.
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let is_printf = |call: &Call| matches!(call.callee, Callee::Printf(_));
        let prints = self.nodes.iter().flat_map(|node| &node.equations).filter_map(Equation::call).any(is_printf);
        let printf = if self.nodes.iter().any(|node| &*node.name == "printf") { "Iostream.printf" } else { "printf" };
        let mut gap = "";
        if prints {
            writeln!(out, "open Iostream")?;
            gap = "\n";
        }
        for shape in self.types.declared() {
            match shape {
                Shape::Enum { name, constructors } => writeln!(out, "type {name} = {}", constructors.join(" | "))?,
                Shape::Record { name, fields } => {
                    let fields = fields.iter().map(|field| format!("{} : {}", field.name, self.types.show(field.ty)));
                    writeln!(out, "type {name} = {{ {} }}", joined(fields, "; "))?;
                }
                _ => continue,
            }
            gap = "\n";
        }
        for node in &self.nodes {
            out.write_str(std::mem::replace(&mut gap, "\n"))?;
            Printer::new(self, node, printf).node(out)?;
        }
        Ok(())
    }
}

pub(crate) fn joined(items: impl Iterator<Item = impl Display> + Clone, separator: &str) -> impl Display {
    from_fn(move |out| {
        let mut separators = std::iter::once("").chain(std::iter::repeat(separator));
        items.clone().zip(&mut separators).try_for_each(|(item, separator)| write!(out, "{separator}{item}"))
    })
}

/// A constant, as a simple expression.
fn literal(program: &Program, constant: Constant) -> String {
    let ty = program.constants.type_of(constant);
    match program.constants[constant] {
        Value::Int(number) if number < 0 => format!("({number})"),
        Value::Int(number) => number.to_string(),
        Value::Float(bits) => match f32::from_bits(bits) {
            number if number.is_nan() => "(0.0 /. 0.0)".to_owned(),
            f32::INFINITY => "(1.0 /. 0.0)".to_owned(),
            f32::NEG_INFINITY => "(-. 1.0 /. 0.0)".to_owned(),
            number if number.is_sign_negative() => format!("(-. {:?})", -number),
            number => format!("{number:?}"),
        },
        Value::Tag(tag) => program.types.constructors(ty)[tag as usize].to_string(),
        Value::Repeat(element) => format!("({}^{})", literal(program, element), program.types.length(ty)),
        Value::Parts(ref parts) => aggregate(program, ty, parts.iter().map(|&part| literal(program, part))),
    }
}

fn aggregate(program: &Program, ty: Type, parts: impl Iterator<Item = impl Display> + Clone) -> String {
    match program.types.fields(ty) {
        [] => format!("[{}]", joined(parts, ", ")),
        fields => {
            let fields = fields.iter().zip(parts).map(|(field, part)| format!("{} = {part}", field.name));
            format!("{{ {} }}", joined(fields, "; "))
        }
    }
}

struct Printer<'a> {
    program: &'a Program,
    node: &'a Node,
    printf: &'a str,
    /// How each variable is written: its name, or the literal that replaces it.
    spellings: Vec<Cow<'a, str>>,
    /// Whether each variable needs a declaration and an equation.
    shown: Vec<bool>,
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program, node: &'a Node, printf: &'a str) -> Self {
        let literals = literals_in_place(program, node);
        let mut shown = vec![false; node.variables.len()];
        for result in node.equations.iter().flat_map(|equation| &equation.results) {
            shown[result.index()] = literals[result.index()].is_none();
        }
        let names = node.variables.iter().filter_map(|variable| variable.name.as_deref());
        let taken: HashSet<&str> = names.filter(|name| name.starts_with('v')).collect();
        let mut fresh = (1..).map(|number| format!("v{number}")).filter(|name| !taken.contains(name.as_str()));
        let spell = |var: Var| match (&node[var].name, literals[var.index()]) {
            (Some(name), _) => Cow::from(&**name),
            (None, Some(constant)) => literal(program, constant).into(),
            (None, None) => shown[var.index()].then(|| fresh.next()).flatten().unwrap_or_default().into(),
        };
        Self { program, node, printf, spellings: node.all_vars().map(spell).collect(), shown }
    }

    fn var(&self, var: Var) -> &str {
        &self.spellings[var.index()]
    }

    fn list(&self, vars: &[Var]) -> impl Display {
        joined(vars.iter().map(|&var| self.var(var)), ", ")
    }

    fn node(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let node = self.node;
        let (safety, keyword) = (if node.is_unsafe { "unsafe " } else { "" }, if node.is_fun { "fun" } else { "node" });
        let declare = |var| self.declaration(var);
        writeln!(out, "{safety}{keyword} {}({})", node.name, joined(node.inputs().map(declare), "; "))?;
        writeln!(out, "returns ({})", joined(node.outputs().map(declare), "; "))?;
        let locals = node.all_vars().skip(node.interface_size()).filter(|var| self.shown[var.index()]);
        for (rank, local) in locals.enumerate() {
            writeln!(out, "{} {};", if rank == 0 { "var" } else { "   " }, declare(local))?;
        }
        writeln!(out, "let")?;
        // Readers come before definitions, which heptc's initialization check needs. Effects are the exception: their
        // order in the source is their order in time.
        let is_effect = |equation: &&Equation| equation.is_unsafe(&self.program.nodes);
        let mut effects = node.equations.iter().filter(is_effect);
        for equation in node.equations.iter().rev() {
            let equation = if is_effect(&equation) { effects.next().unwrap_or(equation) } else { equation };
            if equation.results.first().is_none_or(|result| self.shown[result.index()]) {
                self.equation(equation, out)?;
            }
        }
        writeln!(out, "tel")
    }

    fn declaration(&self, var: Var) -> impl Display {
        from_fn(move |out| {
            write!(out, "{} : {} :: .", self.var(var), self.program.types.show(self.node[var].ty))?;
            let samplings: Vec<Sampling> = self.node.samplings(self.node[var].clock).collect();
            samplings.iter().rev().try_for_each(|&Sampling { tag, sampler }| {
                write!(out, " on {}({})", self.constructor(sampler, tag), self.var(sampler))
            })
        })
    }

    fn constructor(&self, sampler: Var, tag: u32) -> &str {
        &self.program.types.constructors(self.node[sampler].ty)[tag as usize]
    }

    fn equation(&self, equation: &Equation, out: &mut Formatter<'_>) -> fmt::Result {
        let (_, reset) = equation.arguments();
        out.write_str(if reset.is_some() { "  reset " } else { "  " })?;
        match *equation.results {
            [only] => write!(out, "{} = ", self.var(only))?,
            _ => write!(out, "({}) = ", self.list(&equation.results))?,
        }
        self.value(equation, out)?;
        match reset {
            Some(condition) => writeln!(out, " every {};", self.var(condition)),
            None => writeln!(out, ";"),
        }
    }

    fn value(&self, equation: &Equation, out: &mut Formatter<'_>) -> fmt::Result {
        let (program, children) = (self.program, &equation.children);
        let child = |position: usize| self.var(children[position]);
        let ty = || self.node[equation.results[0]].ty;
        let field = |rank: u32| program.types.fields(self.node[children[0]].ty).get(rank as usize);
        match equation.head {
            Head::Copy => out.write_str(child(0)),
            Head::Constant(constant) => out.write_str(&literal(program, constant)),
            Head::Operator(operator) if operator.arity() == 1 => write!(out, "{} {}", operator.text(), child(0)),
            Head::Operator(operator) => write!(out, "{} {} {}", child(0), operator.text(), child(1)),
            Head::If => write!(out, "if {} then {} else {}", child(0), child(1), child(2)),
            Head::Delay(Some(first)) => write!(out, "{} fby {}", literal(program, first), child(0)),
            Head::Delay(None) => write!(out, "pre {}", child(0)),
            Head::Arrow => write!(out, "{} -> {}", child(0), child(1)),
            Head::When { tag } => write!(out, "{} when {}({})", child(0), self.constructor(children[1], tag), child(1)),
            Head::Merge if self.node[children[0]].ty == Type::BOOL => {
                write!(out, "merge {} (true -> {}) (false -> {})", child(0), child(2), child(1))
            }
            Head::Merge => {
                write!(out, "merge {}", child(0))?;
                let mut branches = (0..).zip(&children[1..]);
                branches.try_for_each(|(tag, &branch)| {
                    write!(out, " ({} -> {})", self.constructor(children[0], tag), self.var(branch))
                })
            }
            Head::Call(ref call) => self.call(call, equation.arguments().0, out),
            Head::Aggregate => out.write_str(&aggregate(program, ty(), children.iter().map(|&part| self.var(part)))),
            Head::Repeat => write!(out, "{}^{}", child(0), program.types.length(ty())),
            Head::Concat => write!(out, "{} @ {}", child(0), child(1)),
            Head::Part(rank) => match field(rank) {
                Some(field) => write!(out, "{}.{}", child(0), field.name),
                None => write!(out, "{}[{rank}]", child(0)),
            },
            Head::Slice { first } => write!(out, "{}[{first} .. {}]", child(0), first + program.types.length(ty()) - 1),
            Head::IndexOr => write!(out, "{}.[{}] default {}", child(0), child(1), child(2)),
            Head::IndexClamped => write!(out, "{}[> {} <]", child(0), child(1)),
            Head::Update => {
                let last = children.len() - 1;
                write!(out, "[{} with [{}] = {}]", child(0), joined((1..last).map(child), "]["), child(last))
            }
            Head::SetField(rank) => {
                write!(out, "{{ {} with .{} = {} }}", child(0), field(rank).map_or("", |field| &field.name), child(1))
            }
        }
    }

    fn call(&self, call: &Call, arguments: &[Var], out: &mut Formatter<'_>) -> fmt::Result {
        let (callee, format) = match &call.callee {
            &Callee::Node(rank) => (self.program.nodes[rank].name.to_string(), None),
            Callee::Operator(operator) => (format!("( {} )", operator.text()), None),
            Callee::Printf(format) => (self.printf.to_owned(), Some(quoted(format))),
        };
        let with_format = |vars: &[Var]| {
            joined(format.as_deref().into_iter().chain(vars.iter().map(|&var| self.var(var))), ", ").to_string()
        };
        let Some(iteration) = &call.iteration else { return write!(out, "{callee}({})", with_format(arguments)) };
        write!(out, "{}<<{}>> {callee} ", iteration.iterator.text(), joined(iteration.sizes.iter(), ", "))?;
        let (shared, rest) = arguments.split_at(iteration.shared_count);
        if format.is_some() || !shared.is_empty() {
            write!(out, "<({})> ", with_format(shared))?;
        }
        write!(out, "({})", self.list(rest))
    }
}

/// The scalar constants that have no name and can be written where they are used.
fn literals_in_place(program: &Program, node: &Node) -> Vec<Option<Constant>> {
    let mut literals = vec![None; node.variables.len()];
    for equation in &node.equations {
        if let (&Head::Constant(constant), &[result]) = (&equation.head, equation.results.as_slice())
            && node[result].name.is_none()
            && program.types.is_scalar(node[result].ty)
        {
            literals[result.index()] = Some(constant);
        }
    }
    for sampling in node.variables.iter().filter_map(|variable| variable.clock) {
        literals[sampling.sampler.index()] = None;
    }
    for equation in &node.equations {
        let can_be_static = matches!(equation.head, Head::Operator(_) | Head::Aggregate | Head::Repeat);
        let all_literal = equation.children.iter().all(|child| literals[child.index()].is_some());
        let (_, reset) = equation.arguments();
        // A literal has no clock, so it cannot give one to a call without results. And heptc fails to fold some
        // operators.
        let needs_variables = equation.results.is_empty() || (can_be_static && all_literal);
        let sampler = (equation.head == Head::Merge).then(|| equation.children[0]);
        for var in equation.children.iter().copied().filter(|_| needs_variables).chain(reset).chain(sampler) {
            literals[var.index()] = None;
        }
    }
    literals
}

fn quoted(text: &str) -> String {
    let escapes = [("\\", r"\\"), ("\"", "\\\""), ("\n", r"\n"), ("\t", r"\t"), ("\r", r"\r"), ("\u{8}", r"\b")];
    format!("\"{}\"", escapes.iter().fold(text.to_owned(), |text, (plain, escaped)| text.replace(plain, escaped)))
}
