//! One node as text.

use std::fmt::{self, Display, Formatter, from_fn};

use super::names::{Spellings, Taken};
use super::{joined, quoted};
use crate::Program;
use crate::constant::Constant;
use crate::normal::{Call, Callee, Equation, Head, Node, Origin, Role, Sampling, Var};
use crate::types::Type;

pub(super) struct Printer<'a> {
    program: &'a Program,
    names: &'a Spellings<'a>,
    rank: usize,
    node: &'a Node,
    /// How each variable is written: its name, or the literal that replaces it.
    spellings: Vec<String>,
    /// Whether each variable needs a declaration and an equation.
    shown: Vec<bool>,
    /// Whether each variable must have a value at the first instant.
    demanded: Vec<bool>,
    /// Two further names that no variable has.
    spare: [String; 2],
}

impl<'a> Printer<'a> {
    pub(super) fn new(program: &'a Program, names: &'a Spellings<'a>, rank: usize) -> Self {
        let node = &program.nodes[rank];
        let literals = literals_in_place(program, node);
        let mut shown: Vec<bool> = node.all_vars().map(|var| node.is_input(var)).collect();
        for result in node.equations.iter().flat_map(|equation| &equation.results) {
            shown[result.index()] = literals[result.index()].is_none();
        }
        let spell = |literal: &Option<Constant>| literal.map(|constant| names.literal(constant)).unwrap_or_default();
        let (mut spellings, mut taken): (Vec<String>, _) = (literals.iter().map(spell).collect(), Taken::default());
        let mut named: Vec<Var> = node.all_vars().filter(|var| shown[var.index()]).collect();
        named.sort_by_key(|&var| node[var].role);
        for var in named {
            spellings[var.index()] = match node[var].role {
                Role::Declared | Role::Copy => taken.claim(node.name_of(var)),
                Role::Last => taken.claim(&format!("last_{}", node.name_of(var))),
                Role::State => taken.claim("st"),
                Role::Temporary => taken.numbered("v"),
            };
        }
        let (demanded, spare) = (demanded(program, node), ["now", "before"].map(|name| taken.claim(name)));
        Self { program, names, rank, node, spellings, shown, demanded, spare }
    }

    fn var(&self, var: Var) -> &str {
        &self.spellings[var.index()]
    }

    fn list(&self, vars: &[Var]) -> impl Display {
        joined(vars.iter().map(|&var| self.var(var)), ", ")
    }

    pub(super) fn node(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let node = self.node;
        let (safety, keyword) = (if node.is_unsafe { "unsafe " } else { "" }, if node.is_fun { "fun" } else { "node" });
        let declare = |var| self.declaration(var);
        if matches!(node.origin, Origin::Instance(_)) {
            writeln!(out, "-- {}", self.program.title(self.rank))?;
        }
        writeln!(
            out,
            "{safety}{keyword} {}({})",
            self.names.node(self.rank),
            joined(node.inputs().map(declare), "; ")
        )?;
        writeln!(out, "returns ({})", joined(node.outputs().map(declare), "; "))?;
        let locals = node.all_vars().skip(node.interface_size()).filter(|var| self.shown[var.index()]);
        for (rank, local) in locals.enumerate() {
            writeln!(out, "{} {};", if rank == 0 { "var" } else { "   " }, declare(local))?;
        }
        writeln!(out, "let")?;
        // Readers come before definitions, which heptc's initialization check needs. Effects are the exception: their
        // order in the source is their order in time.
        let is_effect = |equation: &&Equation| equation.has_effects(&self.program.nodes);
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
            write!(out, "{} : {} :: .", self.var(var), self.names.ty(self.node[var].ty))?;
            let samplings: Vec<Sampling> = self.node.samplings(self.node[var].clock).collect();
            samplings.iter().rev().try_for_each(|&Sampling { tag, sampler }| {
                write!(out, " on {}({})", self.constructor(sampler, tag), self.var(sampler))
            })
        })
    }

    fn constructor(&self, sampler: Var, tag: u32) -> &str {
        self.names.member(self.node[sampler].ty, tag)
    }

    fn equation(&self, equation: &Equation, out: &mut Formatter<'_>) -> fmt::Result {
        if equation.head == Head::Delay(None) && self.lacks_zero(equation.results[0]) {
            return self.unchecked_delay(equation, out);
        }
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

    fn lacks_zero(&self, var: Var) -> bool {
        self.demanded[var.index()] && self.program.types.abstract_count(self.node[var].ty) > 0
    }

    /// An abstract type has no zero to start a `fby` with, so the kernel cannot say this. A first state can, by
    /// leaving a variable out.
    fn unchecked_delay(&self, equation: &Equation, out: &mut Formatter<'_>) -> fmt::Result {
        let ([now, before], ty) = (&self.spare, self.names.ty(self.node[equation.results[0]].ty));
        let (result, value) = (self.var(equation.results[0]), self.var(equation.children[0]));
        writeln!(out, "  do var last {now} : {ty}; last {before} : {ty}; in {result} = {before};")?;
        writeln!(out, "    automaton state First do {now} = {value} until true continue Later")?;
        writeln!(out, "    state Later do {now} = {value}; {before} = last {now} end done;")
    }

    fn value(&self, equation: &Equation, out: &mut Formatter<'_>) -> fmt::Result {
        let (program, children) = (self.program, &equation.children);
        let child = |position: usize| self.var(children[position]);
        let ty = || self.node[equation.results[0]].ty;
        let field = |rank: u32| self.names.member(self.node[children[0]].ty, rank);
        match equation.head {
            Head::Copy => out.write_str(child(0)),
            Head::Constant(constant) => out.write_str(&self.names.literal(constant)),
            Head::Operator(operator) if operator.arity() == 1 => write!(out, "{} {}", operator.text(), child(0)),
            Head::Operator(operator) => write!(out, "{} {} {}", child(0), operator.text(), child(1)),
            Head::If => write!(out, "if {} then {} else {}", child(0), child(1), child(2)),
            Head::Delay(Some(first)) => write!(out, "{} fby {}", self.names.literal(first), child(0)),
            Head::Delay(None) if self.demanded[equation.results[0].index()] => {
                write!(out, "{} fby {}", self.names.zero(ty()), child(0))
            }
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
            Head::Call(_)
                if let Some((wrapper, Sampling { tag, sampler })) =
                    self.names.wrapper(equation).zip(equation.clock) =>
            {
                write!(out, "{wrapper}(true when {}({}))", self.constructor(sampler, tag), self.var(sampler))
            }
            Head::Call(ref call) => {
                let arguments: Vec<&str> = equation.arguments().0.iter().map(|&var| self.var(var)).collect();
                write_call(self.names, call, &arguments, out)
            }
            Head::Aggregate => out.write_str(&self.names.aggregate(ty(), children.iter().map(|&part| self.var(part)))),
            Head::Repeat => write!(out, "{}^{}", child(0), program.types.length(ty())),
            Head::Concat => write!(out, "{} @ {}", child(0), child(1)),
            Head::Part(rank) if program.types.as_array(self.node[children[0]].ty).is_some() => {
                write!(out, "{}[{rank}]", child(0))
            }
            Head::Part(rank) => write!(out, "{}.{}", child(0), field(rank)),
            Head::Slice { first } => write!(out, "{}[{first} .. {}]", child(0), first + program.types.length(ty()) - 1),
            Head::IndexOr => write!(out, "{}.[{}] default {}", child(0), child(1), child(2)),
            Head::IndexClamped => write!(out, "{}[> {} <]", child(0), child(1)),
            Head::Update => {
                let last = children.len() - 1;
                write!(out, "[{} with [{}] = {}]", child(0), joined((1..last).map(child), "]["), child(last))
            }
            Head::SetField(rank) => {
                write!(out, "{{ {} with .{} = {} }}", child(0), field(rank), child(1))
            }
        }
    }
}

pub(super) fn write_call(
    names: &Spellings<'_>,
    call: &Call,
    arguments: &[&str],
    out: &mut Formatter<'_>,
) -> fmt::Result {
    let callee = names.callee(&call.callee);
    let format = if let Callee::Printf(format) = &call.callee { Some(quoted(format)) } else { None };
    let with_format = |arguments: &[&str]| joined(format.as_deref().iter().chain(arguments), ", ").to_string();
    let Some(iteration) = &call.iteration else { return write!(out, "{callee}({})", with_format(arguments)) };
    write!(out, "{}<<{}>> {callee} ", iteration.iterator.text(), joined(iteration.sizes.iter(), ", "))?;
    let (shared, rest) = arguments.split_at(iteration.shared_count);
    if format.is_some() || !shared.is_empty() {
        write!(out, "<({})> ", with_format(shared))?;
    }
    write!(out, "({})", rest.join(", "))
}

/// The variables that the kernel's initialization check wants defined at the first instant.
///
/// The check on the source lets some undefined values through, such as that of a variable that a branch leaves out.
fn demanded(program: &Program, node: &Node) -> Vec<bool> {
    let mut demanded = vec![false; node.variables.len()];
    node.outputs().for_each(|output| demanded[output.index()] = true);
    for equation in &node.equations {
        let is_iterator = equation.call().is_some_and(|call| call.iteration.is_some());
        if is_iterator || (equation.is_stateful(&program.nodes) && equation.head != Head::Arrow) {
            equation.children.iter().for_each(|child| demanded[child.index()] = true);
        }
    }
    for equation in node.equations.iter().rev() {
        if equation.results.iter().any(|result| demanded[result.index()]) {
            let flowing = if equation.head == Head::Arrow { &equation.children[..1] } else { &equation.children };
            flowing.iter().for_each(|child| demanded[child.index()] = true);
        }
    }
    demanded
}

/// The scalar constants that have no name and can be written where they are used.
fn literals_in_place(program: &Program, node: &Node) -> Vec<Option<Constant>> {
    let mut literals = vec![None; node.variables.len()];
    for equation in &node.equations {
        if let (&Head::Constant(constant), &[result]) = (&equation.head, equation.results.as_slice())
            && node[result].role != Role::Declared
            && program.types.is_scalar(node[result].ty)
        {
            literals[result.index()] = Some(constant);
        }
    }
    let clocks = node
        .variables
        .iter()
        .map(|variable| variable.clock)
        .chain(node.equations.iter().map(|equation| equation.clock));
    for sampling in clocks.flatten() {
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
