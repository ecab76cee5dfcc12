//! Read-only structs that are passed where the parameter's type is writable: the callee must only read them.
//!
//! A value *must be writable* if it is stored through, kept in an object, or handed to code that is not known. That need
//! spreads backward to wherever the value may have come from: the values of a variable, the arguments for a parameter,
//! the object that a reference was loaded from, the results of a function. It must not reach a loan.
//!
//! Neither the order of statements nor the caller counts. Any use that is not listed here as harmless is a need.

use foldhash::{HashMap, HashSet};
use shoal_source::{Diagnostic, Diagnostics, Span};

use crate::program::rank;
use crate::tree::*;
use crate::{Constant, Program, Shape, Type};

pub(crate) fn check(program: &Program, diagnostics: &mut Diagnostics) {
    if program.inferred.loans.is_empty() {
        return;
    }
    let mut flows =
        Flows { program, sources: HashMap::default(), is_placed: vec![false; program.exprs.len()], needs: vec![] };
    program.exprs.iter().for_each(|(id, _)| flows.expression(id));
    program.stmts.values().for_each(|statement| flows.statement(statement));
    program.variables.iter().for_each(|(id, _)| flows.initializer(id));
    program.functions.iter().for_each(|(id, _)| flows.results(id));
    flows.need_all_other_uses();

    let mut seen = HashSet::default();
    while let Some((holder, need)) = flows.needs.pop() {
        match holder {
            _ if !seen.insert(holder) => {}
            Holder::Expr(id) if program.inferred.loans.contains(&id) => diagnostics.extend(refusal(program, id, need)),
            Holder::Expr(id) if !flows.is_writable(program.type_of(id)) => {}
            _ => flows.needs.extend(flows.sources.get(&holder).into_iter().flatten().map(|&source| (source, need))),
        }
    }
}

fn refusal(program: &Program, loan: ExprId, need: Need) -> Option<Diagnostic> {
    let ty = program.type_of(loan).non_null();
    if matches!(program.types().shape(ty), Shape::Struct(id) if program[id].is_immutable) {
        return None;
    }
    let message = format!("expected `{}`, found `{}`", program.spell(ty.bare()), program.spell(ty));
    let error = Diagnostic::error("bad-call", program.span(loan), message).with_label(need.span, need.reason);
    Some(error.with_help("a `val` can be passed only to a function that only reads it; `var` is not read-only"))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Expr(ExprId),
    Variable(VariableId),
    Result(FunctionId),
}

/// Why a value must be writable.
#[derive(Clone, Copy)]
struct Need {
    span: Span,
    reason: &'static str,
}

const WRITTEN: &str = "it may be written through here";
const KEPT: &str = "it may be kept or passed on as writable here";

struct Flows<'a> {
    program: &'a Program,
    /// Where each holder's value may come from.
    sources: HashMap<Holder, Vec<Holder>>,
    /// For each expression, whether its use is accounted for.
    is_placed: Vec<bool>,
    needs: Vec<(Holder, Need)>,
}

impl Flows<'_> {
    fn is_writable(&self, ty: Type) -> bool {
        match self.program.types().shape(ty) {
            Shape::Struct(id) => !ty.is_read_only() && !self.program[id].is_immutable,
            Shape::Array(_) => !ty.is_read_only(),
            _ => false,
        }
    }

    fn link(&mut self, from: Holder, to: Holder) {
        self.sources.entry(to).or_default().push(from);
    }

    fn harmless(&mut self, value: ExprId) {
        self.is_placed[rank(value)] = true;
    }

    /// `value` goes to `to`. A function that does may then be called by anyone, which is not harmless.
    fn flow(&mut self, value: ExprId, to: Holder) {
        if self.function_named_by(value).is_none() {
            self.harmless(value);
            self.link(Holder::Expr(value), to);
        }
    }

    fn need(&mut self, holder: Holder, span: Span, reason: &'static str) {
        self.needs.push((holder, Need { span, reason }));
    }

    fn function_named_by(&self, expr: ExprId) -> Option<FunctionId> {
        let Constant::Function(function) = self.program.known_callee(&self.program.inferred, expr)? else {
            return None;
        };
        Some(function)
    }

    fn expression(&mut self, id: ExprId) {
        let (program, this) = (self.program, Holder::Expr(id));
        match program[id] {
            Expr::Variable(variable, _) => self.link(Holder::Variable(variable), this),
            Expr::Field { object, .. } | Expr::Index { array: object, .. } => self.flow(object, this),
            Expr::Unary(_, operand) => self.harmless(operand),
            Expr::Binary { first, ref rest } => {
                self.harmless(first);
                rest.iter().for_each(|link| self.harmless(link.operand));
            }
            Expr::Logical { first, ref rest } => {
                self.flow(first, this);
                rest.iter().for_each(|link| self.flow(link.operand, this));
            }
            Expr::Conditional { ref arms, otherwise } => {
                for &(condition, value) in arms {
                    self.harmless(condition);
                    self.flow(value, this);
                }
                otherwise.into_iter().for_each(|value| self.flow(value, this));
            }
            Expr::Assign { place, value } => {
                self.store(place);
                self.flow(value, this);
                match program[place] {
                    Expr::Variable(variable, _) => self.give(value, variable),
                    _ if self.is_writable(program.type_of(place)) => {
                        self.need(Holder::Expr(value), program.span(id), KEPT)
                    }
                    _ => {}
                }
            }
            Expr::Update { place, .. } => self.store(place),
            Expr::Call { callee, receiver, ref arguments } => self.call(id, callee, receiver, arguments),
            _ => {}
        }
    }

    fn store(&mut self, place: ExprId) {
        self.harmless(place);
        if let Expr::Field { object, .. } | Expr::Index { array: object, .. } = self.program[place] {
            self.need(Holder::Expr(object), self.program.span(place), WRITTEN);
        }
    }

    fn give(&mut self, value: ExprId, to: VariableId) {
        self.flow(value, Holder::Variable(to));
        let ends_in_object = self.program[to].field.is_some() || self.program[to].typing == Typing::LikeField;
        if ends_in_object && self.is_writable(self.program.variable_type(to)) {
            self.need(Holder::Expr(value), self.program.span(value), KEPT);
        }
    }

    fn call(&mut self, id: ExprId, callee: ExprId, receiver: Receiver, arguments: &[ExprId]) {
        let program = self.program;
        if program.as_assertion(callee).is_some() {
            return arguments.iter().for_each(|&argument| self.harmless(argument));
        }
        self.harmless(callee);
        let callee = program.chosen(callee);
        let Some(function) = self.function_named_by(callee) else {
            let Shape::Function(list, _) = program.types().shape(program.type_of(callee)) else { return };
            for (&argument, &ty) in arguments.iter().zip(program.types().parameters(list)) {
                if ty.is_read_only() {
                    self.harmless(argument);
                }
            }
            return;
        };
        self.link(Holder::Result(function), Holder::Expr(id));
        let parameters = &program[function].parameters;
        for (&argument, &parameter) in arguments.iter().rev().zip(parameters.iter().rev()) {
            self.give(argument, parameter);
        }
        if let (Receiver::Object, &Expr::Field { object, .. }, true) =
            (receiver, &program[callee], parameters.len() > arguments.len())
        {
            self.give(object, parameters[0]);
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match *statement {
            Stmt::Expr(value) if self.function_named_by(value).is_none() => self.harmless(value),
            Stmt::If { ref arms, .. } => arms.iter().for_each(|&(condition, _)| self.harmless(condition)),
            Stmt::Loop { condition, step, .. } => {
                condition.into_iter().chain(step).for_each(|part| self.harmless(part))
            }
            _ => {}
        }
    }

    fn initializer(&mut self, variable: VariableId) {
        match self.program[variable].initializer {
            // The uses of the name tell what becomes of the function.
            Some(value) if matches!(self.program.named_constant(variable), Some(Constant::Function(_))) => {
                self.harmless(value)
            }
            Some(value) => self.give(value, variable),
            None => {}
        }
    }

    /// Links a function's result to its `return`s, and to the values that its last statement may have.
    fn results(&mut self, function: FunctionId) {
        let (program, result) = (self.program, Holder::Result(function));
        program[function].returned.iter().for_each(|&value| self.flow(value, result));
        let mut last =
            Vec::from_iter(program[function].body.last().copied().filter(|_| !program[function].is_top_level));
        while let Some(statement) = last.pop() {
            match &program[statement] {
                &Stmt::Expr(value) => self.flow(value, result),
                Stmt::Declare(variables) if let Some(&variable) = variables.last() => {
                    self.link(Holder::Variable(variable), result);
                    if let Some(Constant::Function(given_out)) = program.named_constant(variable) {
                        self.need(Holder::Result(given_out), program[variable].span, KEPT);
                    }
                }
                Stmt::Block(body) => last.extend(body.last()),
                Stmt::If { arms, otherwise } => last.extend(arms.iter().map(|arm| arm.1).chain(*otherwise)),
                Stmt::Switch { arms, .. } => last.extend(arms.iter().map(|arm| arm.1)),
                _ => {}
            }
        }
    }

    fn need_all_other_uses(&mut self) {
        for (id, _) in self.program.exprs.iter() {
            match self.function_named_by(id) {
                _ if self.is_placed[rank(id)] => {}
                Some(function) => self.need(Holder::Result(function), self.program.span(id), KEPT),
                None if self.is_writable(self.program.type_of(id)) => {
                    self.need(Holder::Expr(id), self.program.span(id), KEPT)
                }
                None => {}
            }
        }
    }
}
