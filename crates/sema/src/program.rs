//! A checked program, and what can be asked of it.

use std::fmt::Write;
use std::ops::Index;

use foldhash::{HashMap, HashSet};
use la_arena::{Arena, Idx};
use shoal_source::{FileId, Span, closest_name};

use crate::tree::*;
use crate::{Constant, Shape, Type, Types};

/// An accepted program with all its modules. Index it with the ids of [`tree`](crate::tree).
#[derive(Debug)]
pub struct Program {
    pub(crate) exprs: Arena<Expr>,
    pub(crate) spans: Vec<Span>,
    pub(crate) stmts: Arena<Stmt>,
    pub(crate) statement_spans: Vec<Span>,
    pub(crate) variables: Arena<Variable>,
    pub(crate) functions: Arena<Function>,
    pub(crate) structs: Arena<Struct>,
    pub(crate) texts: Arena<Box<[u8]>>,
    pub(crate) symbols: Arena<Box<str>>,
    pub(crate) members: HashMap<(StructId, Symbol), VariableId>,
    /// The root file's own top-level variables.
    pub(crate) top_level: Vec<VariableId>,
    /// Variables that stand in a module, outside any function.
    pub(crate) module_level: Vec<VariableId>,
    pub(crate) built_ins: HashMap<String, VariableId>,
    pub(crate) built_in_files: Vec<FileId>,
    /// The structs that are declared nowhere, each with the place that first names it.
    pub(crate) opaque_names: Vec<(StructId, Span)>,
    /// The variables that are initialized with `"C"`.
    pub(crate) externs: Vec<VariableId>,
    /// For each variable, the value of its initializer if that is constant.
    pub(crate) constants: Vec<Option<Constant>>,
    pub(crate) inferred: Inferred,
}

/// What the checker finds out.
#[derive(Debug)]
pub(crate) struct Inferred {
    pub(crate) types: Types,
    pub(crate) exprs: Vec<Type>,
    pub(crate) variables: Vec<Type>,
    pub(crate) results: Vec<Type>,
    pub(crate) first_truth_operand: HashMap<ExprId, usize>,
    pub(crate) chosen: HashMap<ExprId, ExprId>,
    pub(crate) valueless_switches: HashSet<StmtId>,
    pub(crate) never_returning: HashSet<FunctionId>,
    /// Read-only structs that are passed for writable parameters, which `loans` must find are only read.
    pub(crate) loans: HashSet<ExprId>,
    pub(crate) main: Option<VariableId>,
}

impl Inferred {
    pub(crate) fn new() -> Self {
        Self {
            types: Types::new(),
            exprs: Vec::new(),
            variables: Vec::new(),
            results: Vec::new(),
            first_truth_operand: HashMap::default(),
            chosen: HashMap::default(),
            valueless_switches: HashSet::default(),
            never_returning: HashSet::default(),
            loans: HashSet::default(),
            main: None,
        }
    }
}

pub(crate) fn rank<T>(id: Idx<T>) -> usize {
    id.into_raw().into_u32() as usize
}

impl Program {
    pub(crate) fn new() -> Self {
        Self {
            exprs: Arena::new(),
            spans: Vec::new(),
            stmts: Arena::new(),
            statement_spans: Vec::new(),
            variables: Arena::new(),
            functions: Arena::new(),
            structs: Arena::new(),
            texts: Arena::new(),
            symbols: Arena::new(),
            members: HashMap::default(),
            top_level: Vec::new(),
            module_level: Vec::new(),
            built_ins: HashMap::default(),
            built_in_files: Vec::new(),
            opaque_names: Vec::new(),
            externs: Vec::new(),
            constants: Vec::new(),
            inferred: Inferred::new(),
        }
    }

    /// The top level of the root file, as a function of `arg`.
    pub fn script(&self) -> FunctionId {
        Idx::from_raw(0.into())
    }

    /// The variable `main`, if the root file declares such a function. It is called when the script ends.
    pub fn main(&self) -> Option<VariableId> {
        self.inferred.main
    }

    /// Whether the root file has only declarations, and no `main`.
    pub fn is_library(&self) -> bool {
        let declares = |&statement: &StmtId| match &self[statement] {
            Stmt::Block(inner) => inner.is_empty(),
            other => matches!(other, Stmt::Declare(_) | Stmt::Struct { .. }),
        };
        self.main().is_none() && self[self.script()].body.iter().all(declares)
    }

    /// The root file's top-level variables that are initialized with a function literal, with that literal.
    pub fn exports(&self) -> impl Iterator<Item = (VariableId, FunctionId)> {
        self.top_level.iter().filter_map(|&variable| match self[self[variable].initializer?] {
            Expr::Function(function) => Some((variable, function)),
            _ => None,
        })
    }

    /// A top-level variable of a built-in module that was loaded, by its full dotted name.
    pub fn built_in(&self, name: &str) -> Option<VariableId> {
        self.built_ins.get(name).copied()
    }

    /// Whether a place is in a built-in module.
    pub fn is_built_in(&self, span: Span) -> bool {
        self.built_in_files.contains(&span.file())
    }

    /// The variables that bind C symbols.
    pub fn externs(&self) -> impl Iterator<Item = VariableId> {
        self.externs.iter().copied()
    }

    /// Every struct, declared or opaque.
    pub fn structs(&self) -> impl ExactSizeIterator<Item = (StructId, &Struct)> {
        self.structs.iter()
    }

    /// Every function literal.
    pub fn functions(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        self.functions.iter().filter(|(_, function)| !function.is_top_level)
    }

    /// Every string literal.
    pub fn texts(&self) -> impl Iterator<Item = TextId> {
        self.texts.iter().map(|(id, _)| id)
    }

    /// How many variables there are. Their ids count up from 0.
    pub fn variable_count(&self) -> usize {
        self.variables.len()
    }

    /// The table that explains each [`Type`].
    pub fn types(&self) -> &Types {
        &self.inferred.types
    }

    /// Where an expression is written.
    pub fn span(&self, expr: ExprId) -> Span {
        self.spans[rank(expr)]
    }

    /// The type of an expression's value. For the place of an assignment, the type that is stored there.
    pub fn type_of(&self, expr: ExprId) -> Type {
        self.inferred.exprs[rank(expr)]
    }

    /// The type that a variable or field stores.
    pub fn variable_type(&self, variable: VariableId) -> Type {
        self.inferred.variables[rank(variable)]
    }

    /// The type that a function returns.
    pub fn result_type(&self, function: FunctionId) -> Type {
        self.inferred.results[rank(function)]
    }

    /// The field or method `name` of a struct type.
    pub fn member(&self, of: Type, name: Symbol) -> Option<VariableId> {
        let Shape::Struct(id) = self.types().shape(of) else { return None };
        self.members.get(&(id, name)).copied()
    }

    /// The value of a constant variable, or the constant default of an instance field.
    pub fn constant(&self, variable: VariableId) -> Option<Constant> {
        self.constants[rank(variable)]
    }

    /// Whether an instance field's default is whatever its variable held at the end of the struct's body.
    ///
    /// If not, the default is its [`constant`](Self::constant), or else zero.
    pub fn has_computed_default(&self, field: VariableId) -> bool {
        let variable = &self[field];
        let has_value = variable.initializer.is_some() || variable.is_assigned;
        has_value && !variable.is_required && self.constant(field).is_none()
    }

    /// For an [`Expr::Logical`] whose types do not all join, the rank of the first operand that yields only 0 or 1.
    pub fn first_truth_operand(&self, logical: ExprId) -> Option<usize> {
        self.inferred.first_truth_operand.get(&logical).copied()
    }

    /// What a callee stands for: the function chosen by the arguments if it is [`Constant::Choice`], else itself.
    pub fn chosen(&self, callee: ExprId) -> ExprId {
        self.inferred.chosen.get(&callee).copied().unwrap_or(callee)
    }

    /// If the callee is an [`Intrinsic::Assert`], the function that it passes its text to.
    pub fn as_assertion(&self, callee: ExprId) -> Option<ExprId> {
        let Expr::Variable(variable, _) = self[callee] else { return None };
        let Constant::Choice(choice) = self.named_constant(variable)? else { return None };
        if let Expr::Intrinsic(Intrinsic::Assert, explain) = &self[choice] { explain.first().copied() } else { None }
    }

    /// Whether a call of `callee` is known never to return. The checker may have relied on that.
    pub fn never_returns(&self, callee: ExprId) -> bool {
        self.ends_the_flow(&self.inferred, self.known_callee(&self.inferred, callee))
    }

    pub(crate) fn ends_the_flow(&self, inferred: &Inferred, callee: Option<Constant>) -> bool {
        match callee {
            Some(Constant::Function(function)) => inferred.never_returning.contains(&function),
            Some(Constant::Extern(variable)) => {
                matches!(self.name(variable), "exit" | "_exit" | "_Exit" | "quick_exit" | "abort")
            }
            _ => false,
        }
    }

    /// The constant that `callee` names, if it names one. The checker has the types while it runs, so they are passed.
    pub(crate) fn known_callee(&self, inferred: &Inferred, callee: ExprId) -> Option<Constant> {
        match self[callee] {
            Expr::Function(function) => Some(Constant::Function(function)),
            Expr::Variable(variable, _) => self.named_constant(variable),
            Expr::Field { object, name } => {
                let Shape::Struct(id) = inferred.types.shape(inferred.exprs[rank(object)]) else { return None };
                self.named_constant(*self.members.get(&(id, name))?)
            }
            _ => None,
        }
    }

    pub(crate) fn name(&self, variable: VariableId) -> &str {
        &self[self[variable].name]
    }

    /// Whether a `switch` that ends a function has the value of its arm. If its arms do not join, its value is 0.
    pub fn switch_has_value(&self, switch: StmtId) -> bool {
        !self.inferred.valueless_switches.contains(&switch)
    }

    /// Advice for a type that is named but declared nowhere, and so is probably not the one that was meant.
    pub(crate) fn advice_if_opaque(&self, shape: Shape) -> Option<String> {
        let Shape::Struct(id) = shape else { return None };
        let name = self[id].span.is_none().then_some(&self[id].name)?;
        if let "import" | "include" | "use" = name.as_str() {
            return Some("there are no imports: `geo.f` finds `geo.smp`".to_owned());
        }
        let suggestion = self.type_meant_by(name).map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        Some(format!("no struct `{name}` is declared{suggestion}"))
    }

    /// What an undeclared type name is likely to be a slip for. Takes time linear in the number of structs.
    pub(crate) fn type_meant_by(&self, name: &str) -> Option<&str> {
        match name {
            "double" | "float" => Some("flt"),
            "long" | "u64" | "size_t" | "unsigned" => Some("int"),
            "char" => Some("u8"),
            "string" | "String" | "str" => Some("u8[~]"),
            "let" | "auto" => Some("var"),
            "const" => Some("val"),
            _ => {
                let declared = self.structs.values().filter(|s| s.span.is_some()).map(|s| s.name.as_str());
                closest_name(name, declared.chain(["int", "flt", "bool", "byte"]))
            }
        }
    }

    /// A type as a programmer would write it.
    pub fn spell(&self, ty: Type) -> String {
        spell(self.types(), &self.structs, ty)
    }
}

pub(crate) fn spell(types: &Types, structs: &Arena<Struct>, ty: Type) -> String {
    let inner = |ty| spell(types, structs, ty);
    let mut text = match types.shape(ty) {
        Shape::Unknown => "_".to_owned(),
        Shape::Null => "null".to_owned(),
        Shape::Number(number) => number.keyword().to_owned(),
        Shape::Struct(id) if ty.is_read_only() => format!("read-only {}", structs[id].name),
        Shape::Struct(id) => structs[id].name.clone(),
        Shape::Array(element) => inner(element) + if ty.is_read_only() { "[~]" } else { "[]" },
        Shape::Function(parameters, result) => {
            let mut text = "{".to_owned();
            types.parameters(parameters).iter().for_each(|&parameter| _ = write!(text, "{} ", inner(parameter)));
            format!("{text}-> {}}}", inner(result))
        }
    };
    if ty.is_nullable() {
        text.push('?');
    }
    text
}

macro_rules! index_by_id {
    ($($id:ty => $arena:ident: $output:ty,)*) => {$(
        impl Index<$id> for Program {
            type Output = $output;

            #[inline]
            fn index(&self, id: $id) -> &$output {
                &self.$arena[id]
            }
        }
    )*};
}

index_by_id! {
    ExprId => exprs: Expr,
    StmtId => stmts: Stmt,
    VariableId => variables: Variable,
    FunctionId => functions: Function,
    StructId => structs: Struct,
    TextId => texts: [u8],
    Symbol => symbols: str,
}
