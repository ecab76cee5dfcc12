//! Warnings for what is surely a mistake. One walk over each of the user's functions, in a program without errors.
//!
//! This file has what needs the whole program; the walk is in the modules below.

mod expressions;
mod statements;

use foldhash::HashSet;
use shoal_source::{Diagnostic, Diagnostics, MAX_DIAGNOSTICS, Sources, Span};

use crate::program::rank;
use crate::tree::*;
use crate::{Constant, Program};

/// What the C library itself takes from whoever defines it, for the whole process.
const PARTS_OF_C: [&str; 8] = ["malloc", "calloc", "realloc", "free", "stdin", "stdout", "stderr", "environ"];

pub(crate) fn warn(program: &Program, sources: &Sources, diagnostics: &mut Diagnostics) {
    let is_pure_module = |name: &str| name.starts_with("sys.math.") || name.starts_with("sys.str.");
    let mut lints = Lints {
        program,
        sources,
        warnings: Vec::new(),
        pure_built_ins: program.built_ins.iter().filter(|(name, _)| is_pure_module(name)).map(|(_, &id)| id).collect(),
        is_read: vec![false; program.variables.len()],
        assigned_stand_ins: HashSet::default(),
        declared: Vec::new(),
        has_effects: vec![false; program.functions.len()],
        calls: Vec::new(),
        dropped_calls: Vec::new(),
        open_ends: Vec::new(),
        function: program.script(),
        has_break: false,
        has_continue: false,
        ends_without_value: false,
    };
    for (id, function) in program.functions.iter() {
        if program.is_built_in(function.span) {
            lints.has_effects[rank(id)] = true;
        } else {
            lints.function(id);
        }
    }
    lints.misspelt_types();
    lints.exports_that_replace_c();
    lints.missing_returns();
    lints.dropped_results();
    lints.unused_variables();
    diagnostics.extend(lints.warnings);
}

struct Lints<'a> {
    program: &'a Program,
    sources: &'a Sources,
    warnings: Vec<Diagnostic>,
    /// The functions of `sys` that only give a result.
    pure_built_ins: HashSet<VariableId>,
    is_read: Vec<bool>,
    /// The fields that their constructor block has set so far.
    assigned_stand_ins: HashSet<VariableId>,
    declared: Vec<VariableId>,
    /// For each function, whether it stores into an object, or calls what is not known.
    has_effects: Vec<bool>,
    /// Each callee that is known, with its caller.
    calls: Vec<(FunctionId, FunctionId)>,
    /// The calls that are whole statements, with their callees.
    dropped_calls: Vec<(ExprId, FunctionId)>,
    /// The functions that can reach their ends without a value, each with one that it returns elsewhere.
    open_ends: Vec<(FunctionId, ExprId)>,

    function: FunctionId,
    /// Whether the innermost loop or `switch` has a `break` so far.
    has_break: bool,
    has_continue: bool,
    /// Whether the function can reach its end with no value of its own to give.
    ends_without_value: bool,
}

impl Lints<'_> {
    fn is_full(&self) -> bool {
        self.warnings.len() >= MAX_DIAGNOSTICS
    }

    fn warn(&mut self, category: &'static str, span: Span, message: impl Into<String>, help: impl Into<String>) {
        if !self.is_full() {
            self.warnings.push(Diagnostic::warning(category, span, message).with_help(help));
        }
    }

    /// An undeclared type is opaque, which C's types need. One that is nearly another's name is a slip.
    fn misspelt_types(&mut self) {
        let program = self.program;
        for &(id, span) in program.opaque_names.iter().take(MAX_DIAGNOSTICS) {
            if let Some(meant) = program.type_meant_by(&program[id].name) {
                let message = format!("no struct `{}` is declared, so this type is opaque", program[id].name);
                self.warn("undeclared-type", span, message, format!("did you mean `{meant}`?"));
            }
        }
    }

    fn exports_that_replace_c(&mut self) {
        let program = self.program;
        if !program.is_library() {
            return;
        }
        let exports: HashSet<Symbol> = program.exports().map(|(variable, _)| program[variable].name).collect();
        for (variable, _) in program.exports().filter(|&(id, _)| PARTS_OF_C.contains(&program.name(id))) {
            let message = format!("exporting `{}` replaces C's own, even inside the C library", program.name(variable));
            self.warn("replaces-c", program[variable].span, message, "give the function another name");
        }
        for variable in program.externs().filter(|&id| !program.is_built_in(program[id].span)) {
            if exports.contains(&program[variable].name) {
                let message = format!("this binds the library's own export `{}`, not C's", program.name(variable));
                self.warn("replaces-c", program[variable].span, message, "give the export another name");
            }
        }
    }

    /// A function that is called, but never for its result, is a procedure, and may end as it likes.
    fn missing_returns(&mut self) {
        let program = self.program;
        let mut counts = vec![(0, 0); program.functions.len()];
        self.calls.iter().for_each(|&(callee, _)| counts[rank(callee)].0 += 1);
        self.dropped_calls.iter().for_each(|&(_, callee)| counts[rank(callee)].1 += 1);
        for &(id, value) in &self.open_ends {
            let (calls, dropped) = counts[rank(id)];
            if (calls == 0 || dropped < calls) && !self.is_full() {
                let span = program[id].span;
                let end = Span::new(span.file(), span.end() - 1, span.end());
                let zero = if program.result_type(id).number().is_some() { "0" } else { "null" };
                let message = "this function can reach its end without a `return`";
                let warning = Diagnostic::warning("missing-return", end, message)
                    .with_label(program.span(value), "on another path it returns this");
                self.warnings.push(warning.with_help(format!("if {zero} is meant, end it with `return {zero};`")));
            }
        }
    }

    /// Warns of calls that are made for nothing: the callee has no effect, and its result is dropped.
    fn dropped_results(&mut self) {
        self.calls.sort_unstable();
        let functions = self.program.functions.iter().map(|(id, _)| id);
        let mut pending: Vec<FunctionId> = functions.filter(|&id| self.has_effects[rank(id)]).collect();
        while let Some(callee) = pending.pop() {
            let first = self.calls.partition_point(|&(other, _)| other < callee);
            let callers = self.calls[first..].iter().take_while(|call| call.0 == callee).map(|call| call.1);
            pending.extend(callers.filter(|&caller| !std::mem::replace(&mut self.has_effects[rank(caller)], true)));
        }
        for (call, callee) in std::mem::take(&mut self.dropped_calls) {
            if !self.has_effects[rank(callee)] && !self.is_stub(callee) {
                self.warn_of_dropped_call(call);
            }
        }
    }

    /// Whether a function is empty, or just a literal: it is there to be filled in, or to do nothing.
    fn is_stub(&self, function: FunctionId) -> bool {
        let program = self.program;
        let is_literal = |&statement: &StmtId| match program[statement] {
            Stmt::Expr(value) | Stmt::Return(value) => matches!(program[value], Expr::Int(_) | Expr::Null),
            _ => false,
        };
        program[function].body.iter().all(is_literal)
    }

    fn warn_of_dropped_call(&mut self, call: ExprId) {
        let help = "the function only computes its result, and changes nothing";
        self.warn("unused-result", self.program.span(call), "the result of this call is not used", help);
    }

    fn unused_variables(&mut self) {
        let program = self.program;
        if program.is_library() {
            program.top_level.iter().for_each(|&variable| self.is_read[rank(variable)] = true);
        }
        for &variable in program.module_level.iter().chain(&program.main()) {
            self.is_read[rank(variable)] = true;
        }
        for id in std::mem::take(&mut self.declared) {
            if !self.is_read[rank(id)] && !self.is_full() && !self.may_go_unused(id) {
                let message = format!("`{}` is never read", program.name(id));
                self.warn("unused-variable", program[id].span, message, "remove it, or start its name with `_`");
            }
        }
    }

    /// Fields, externs, a file's functions and constants in capitals come in sets, of which a program may need only some.
    fn may_go_unused(&self, id: VariableId) -> bool {
        let (program, name) = (self.program, self.program.name(id));
        let is_one_of_a_set = match program.named_constant(id) {
            Some(Constant::Function(_) | Constant::Choice(_)) => program[id].function == Some(program.script()),
            Some(_) => !name.contains(char::is_lowercase),
            None => false,
        };
        let is_extern = program[id].initializer.is_some_and(|value| matches!(program[value], Expr::Extern(_)));
        is_one_of_a_set || is_extern || program[id].field.is_some() || name.starts_with('_')
    }
}
