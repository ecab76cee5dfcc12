//! Syntax trees to the resolved tree: binds names, settles what the grammar left neutral, and loads modules.

mod declarations;
mod expressions;
mod modules;
mod names;
mod scopes;
mod statements;
mod structs;

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use shoal_source::{Diagnostic, Diagnostics, FileId, Sources, Span};
use shoal_syntax::{SyntaxTree, TextRange, Token};

use crate::check::Item;
use crate::tree::*;
use crate::{Options, Parameters, Program, Type};
use modules::{Module, ModuleId};
use names::Namespace;
use scopes::Scopes;

pub(crate) struct Resolved {
    /// `None` if a file could not be read or parsed.
    pub(crate) program: Option<Program>,
    pub(crate) diagnostics: Diagnostics,
    pub(crate) files: Vec<FileId>,
    /// Functions and initialized variables, each after what it holds. Programs mostly use what came before.
    pub(crate) order: Vec<Item>,
}

pub(crate) fn resolve(sources: &mut Sources, root: FileId, options: &Options) -> Resolved {
    let mut resolver = Resolver {
        sources,
        options,
        program: Program::new(),
        diagnostics: Diagnostics::new(),
        has_broken_file: false,
        files: vec![root],
        order: Vec::new(),
        symbols: HashMap::default(),
        modules: la_arena::Arena::new(),
        submodules: HashMap::default(),
        waiting: VecDeque::new(),
        structs: HashMap::default(),
        opaque_structs: HashMap::default(),
        struct_at: HashMap::default(),
        declared_ahead: HashMap::default(),
        externs_ahead: HashSet::default(),
        scopes: Scopes::default(),
        bare_method_calls: Vec::new(),
        module: ModuleId::from_raw(0.into()),
        file: root,
        context: Context::of(FunctionId::from_raw(0.into())),
    };
    resolver.load_root(root);
    while let Some((module, file, tree)) = resolver.waiting.pop_front() {
        (resolver.module, resolver.file) = (module, file);
        resolver.top_level(&tree);
    }
    resolver.spread_need_for_self();
    resolver.find_immutable_structs();
    let Resolver { program, diagnostics, has_broken_file, files, order, .. } = resolver;
    Resolved { program: (!has_broken_file).then_some(program), diagnostics, files, order }
}

struct Resolver<'a> {
    sources: &'a mut Sources,
    options: &'a Options,
    program: Program,
    diagnostics: Diagnostics,
    has_broken_file: bool,
    files: Vec<FileId>,
    order: Vec<Item>,
    symbols: HashMap<Box<str>, Symbol>,
    modules: la_arena::Arena<Module>,
    /// What each module name that was looked up led to. The parent of a first name is `None`.
    submodules: HashMap<(Option<ModuleId>, Symbol), Option<ModuleId>>,
    /// Files whose declarations are known, and whose bodies are not yet resolved.
    waiting: VecDeque<(ModuleId, FileId, SyntaxTree)>,
    structs: HashMap<(Namespace, Symbol), StructId>,
    opaque_structs: HashMap<(ModuleId, Symbol), StructId>,
    /// Structs, and variables that can be used before the walk reaches them, by the place of their names.
    struct_at: HashMap<Span, StructId>,
    declared_ahead: HashMap<Span, VariableId>,
    /// The top-level externs, which are never private.
    externs_ahead: HashSet<VariableId>,
    scopes: Scopes,
    /// A method, and one that it calls by bare name.
    bare_method_calls: Vec<(FunctionId, VariableId)>,
    module: ModuleId,
    file: FileId,
    context: Context,
}

/// What surrounds the walk within the current function.
#[derive(Clone, Copy)]
struct Context {
    function: FunctionId,
    /// In a method, its struct and its `self`.
    method: Option<(StructId, VariableId)>,
    can_break: bool,
    can_continue: bool,
}

impl Context {
    fn of(function: FunctionId) -> Self {
        Self { function, method: None, can_break: false, can_continue: false }
    }
}

impl Resolver<'_> {
    fn top_level(&mut self, tree: &SyntaxTree) {
        let span = Span::new(self.file, 0, 0);
        let function = self.new_function(span, None);
        self.program.functions[function].is_top_level = true;
        self.context = Context::of(function);
        let scope = self.scopes.open();
        if self.is_root() {
            let name = self.intern("arg");
            let arg = self.new_variable(name, span, Typing::Written(Type::INT));
            self.declare(arg);
            self.program.functions[function].parameters = Box::new([arg]);
        } else {
            self.refuse_module_statements(tree.root());
        }
        let body = self.statements(|| tree.root().statements());
        self.scopes.close(scope);
        for &statement in &body {
            if let (Stmt::Declare(variables), true) = (&self.program.stmts[statement], self.is_root()) {
                self.program.top_level.extend(variables);
            }
        }
        self.program.functions[function].body = body;
        self.order.push(Item::Function(function));
    }

    fn is_root(&self) -> bool {
        self.module.into_raw().into_u32() == 0
    }

    fn span(&self, range: TextRange) -> Span {
        Span::new(self.file, range.start().into(), range.end().into())
    }

    fn error(&mut self, category: &'static str, range: TextRange, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(category, self.span(range), message));
    }

    fn intern(&mut self, name: &str) -> Symbol {
        if let Some(&symbol) = self.symbols.get(name) {
            return symbol;
        }
        let symbol = self.program.symbols.alloc(name.into());
        self.symbols.insert(name.into(), symbol);
        symbol
    }

    fn add(&mut self, expr: Expr, range: TextRange) -> ExprId {
        self.program.spans.push(self.span(range));
        self.program.exprs.alloc(expr)
    }

    fn new_function(&mut self, span: Span, name: Option<String>) -> FunctionId {
        self.program.functions.alloc(Function {
            name,
            span,
            parameters: Box::default(),
            body: Box::default(),
            signature: Parameters::default(),
            is_top_level: false,
            needs_self: false,
            returned: Vec::new(),
        })
    }

    fn new_variable(&mut self, name: Symbol, span: Span, typing: Typing) -> VariableId {
        self.program.variables.alloc(Variable {
            name,
            span,
            initializer: None,
            field: None,
            function: None,
            typing,
            is_final: false,
            is_required: false,
            is_assigned: false,
            has_bang: false,
            hidden: None,
        })
    }

    fn named_variable(&mut self, name: Token<'_>, typing: Typing) -> VariableId {
        let symbol = self.intern(name.text());
        self.new_variable(symbol, self.span(name.range()), typing)
    }

    /// Brings a variable into the innermost scope.
    fn declare(&mut self, variable: VariableId) {
        self.program.variables[variable].function = Some(self.context.function);
        let Variable { name, span, .. } = self.program[variable];
        if let Some(first) = self.scopes.declare(name, variable) {
            let message = format!("`{}` is already declared in this scope", &self.program[name]);
            let error = Diagnostic::error("redefined-name", span, message);
            let first = self.program[first].span;
            // `arg` and `self` are declared by no text.
            let is_written = !first.range().is_empty();
            self.diagnostics.push(if is_written { error.with_label(first, "first declared here") } else { error });
        }
    }
}

/// A part that the grammar requires. Only trees without syntax errors are resolved.
#[track_caller]
fn present<T>(part: Option<T>) -> T {
    part.expect("a tree without errors has every required part")
}
