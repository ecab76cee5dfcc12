//! What a name, or a dotted name, means: a variable first, else a struct, else a module.

use shoal_source::{Diagnostic, closest_name};
use shoal_syntax::{TextRange, Token, ast};

use super::modules::ModuleId;
use super::{Resolver, present};
use crate::tree::*;

/// Something whose members are named after a dot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Module(ModuleId),
    Struct(StructId),
}

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Value(ExprId),
    Namespace(Namespace),
}

impl Resolver<'_> {
    pub(super) fn qualified(&self, namespace: Namespace, name: &str) -> String {
        match namespace {
            Namespace::Module(module) if module.into_raw().into_u32() == 0 => name.to_owned(),
            _ => format!("{}.{name}", self.namespace_name(namespace)),
        }
    }

    fn namespace_name(&self, namespace: Namespace) -> &str {
        match namespace {
            Namespace::Module(module) => &self.modules[module].name,
            Namespace::Struct(id) => &self.program[id].name,
        }
    }

    /// The meaning of a name that no dot precedes.
    pub(super) fn name(&mut self, name: Token<'_>) -> Meaning {
        let (symbol, range) = (self.intern(name.text()), name.range());
        let value = if let Some(variable) = self.scopes.declared(symbol) {
            self.declared_variable(variable, range)
        } else if let Some(variable) = self.scopes.upcoming(symbol) {
            Expr::Variable(variable, Reach::Forward)
        } else if let Some(namespace) = self.first_namespace(symbol) {
            return Meaning::Namespace(namespace);
        } else {
            self.diagnostics.push(self.undefined_name(name));
            Expr::Error
        };
        Meaning::Value(self.add(value, range))
    }

    fn undefined_name(&self, name: Token<'_>) -> Diagnostic {
        let message = format!("`{}` is not declared", name.text());
        let error = Diagnostic::error("undefined-name", self.span(name.range()), message);
        if let "print" | "println" = name.text() {
            return error.with_help(format!("did you mean `sys.io.{}`?", name.text()));
        }
        let variables = self.scopes.visible().map(|name| &self.program[name]);
        self.suggest(
            error,
            name.text(),
            variables.chain(self.member_names(Namespace::Module(self.module))).chain(["sys"]),
        )
    }

    fn declared_variable(&mut self, id: VariableId, range: TextRange) -> Expr {
        let Variable { name, field, function, .. } = self.program[id];
        if let Some((owner, receiver)) = self.context.method {
            let is_own_field = field.is_some_and(|(of, kind)| of == owner && kind.is_instance());
            self.program.functions[self.context.function].needs_self |= is_own_field || id == receiver;
            if is_own_field {
                return Expr::Field { object: self.add(Expr::Variable(receiver, Reach::Local), range), name };
            }
        }
        Expr::Variable(id, if function == Some(self.context.function) { Reach::Local } else { Reach::Captured })
    }

    /// The meaning of `object.name`, which covers `range`.
    pub(super) fn member(&mut self, object: Meaning, name: Token<'_>, range: TextRange) -> Meaning {
        let symbol = self.intern(name.text());
        let namespace = match object {
            Meaning::Value(object) => return Meaning::Value(self.add(Expr::Field { object, name: symbol }, range)),
            Meaning::Namespace(namespace) => namespace,
        };
        let variable = match namespace {
            Namespace::Struct(id) => self.program.members.get(&(id, symbol)).copied(),
            Namespace::Module(module) if self.built_in_submodule(module, symbol).is_some() => None,
            Namespace::Module(module) => {
                self.read(module, self.span(range));
                self.modules[module].variables.get(&symbol).copied()
            }
        };
        let value = match variable {
            Some(field) if self.program[field].field.is_some_and(|(_, kind)| kind.is_instance()) => {
                let owner = self.namespace_name(namespace);
                let message = format!("`{}` belongs to each instance of `{owner}`, so it needs an object", name.text());
                self.error("unknown-field", name.range(), message);
                Expr::Error
            }
            Some(variable) => {
                if !self.externs_ahead.contains(&variable) {
                    self.refuse_private(namespace, name);
                }
                Expr::Variable(variable, Reach::Qualified)
            }
            None => match self.inner_namespace(namespace, name) {
                Some(inner) => return Meaning::Namespace(inner),
                None => self.no_such_member(namespace, name),
            },
        };
        Meaning::Value(self.add(value, range))
    }

    fn no_such_member(&mut self, namespace: Namespace, name: Token<'_>) -> Expr {
        let (category, kind) = match namespace {
            Namespace::Module(module) if self.modules[module].is_broken => return Expr::Error,
            Namespace::Module(_) => ("undefined-name", "module"),
            Namespace::Struct(_) => ("unknown-field", "struct"),
        };
        let message = format!("{kind} `{}` has no `{}`", self.namespace_name(namespace), name.text());
        let error = Diagnostic::error(category, self.span(name.range()), message);
        let error = self.suggest(error, name.text(), self.member_names(namespace));
        self.diagnostics.push(error);
        Expr::Error
    }

    /// Insists that what `range` means is a value.
    pub(super) fn value(&mut self, meaning: Meaning, range: TextRange) -> ExprId {
        let (namespace, kind) = match meaning {
            Meaning::Value(value) => return value,
            Meaning::Namespace(namespace @ Namespace::Module(_)) => (namespace, "module"),
            Meaning::Namespace(namespace) => (namespace, "struct"),
        };
        self.error("undefined-name", range, format!("`{}` is a {kind}, not a value", self.namespace_name(namespace)));
        self.add(Expr::Error, range)
    }

    /// Reads a dotted name that was parsed as a type as an expression.
    pub(super) fn path_value(&mut self, path: ast::NamedType<'_>) -> ExprId {
        let head = present(path.path().next());
        let mut meaning = self.name(head);
        for name in path.path().skip(1) {
            meaning = self.member(meaning, name, head.range().cover(name.range()));
        }
        self.value(meaning, path.node().range())
    }

    fn first_namespace(&mut self, name: Symbol) -> Option<Namespace> {
        match self.structs.get(&(Namespace::Module(self.module), name)) {
            Some(&id) => Some(Namespace::Struct(id)),
            None => self.submodule(None, name).map(Namespace::Module),
        }
    }

    /// A built-in module never declares the name of a file below it, so its own file need not be read.
    fn built_in_submodule(&mut self, module: ModuleId, name: Symbol) -> Option<ModuleId> {
        self.modules[module].is_built_in.then(|| self.submodule(Some(module), name)).flatten()
    }

    fn inner_namespace(&mut self, outer: Namespace, name: Token<'_>) -> Option<Namespace> {
        let symbol = self.intern(name.text());
        let Namespace::Module(module) = outer else {
            return self.structs.get(&(outer, symbol)).copied().map(Namespace::Struct);
        };
        if let Some(inner) = self.built_in_submodule(module, symbol) {
            self.refuse_private(outer, name);
            return Some(Namespace::Module(inner));
        }
        self.read(module, self.span(name.range()));
        if let Some(&id) = self.structs.get(&(outer, symbol)) {
            self.refuse_private(outer, name);
            return Some(Namespace::Struct(id));
        }
        self.submodule(Some(module), symbol).map(Namespace::Module)
    }

    fn refuse_private(&mut self, namespace: Namespace, name: Token<'_>) {
        let Namespace::Module(owner) = namespace else { return };
        let is_inside = owner == self.module || self.modules[self.module].is_built_in;
        if name.text().starts_with('_') && !is_inside {
            let message = format!("`{}` is private to module `{}`", name.text(), self.modules[owner].name);
            self.error("private-name", name.range(), message);
        }
    }

    /// The struct with the longest name that `path` starts with, and how many names that is.
    pub(super) fn struct_prefix(&mut self, path: &[Token<'_>]) -> Option<(StructId, usize)> {
        let (namespace, used) = self.namespace_prefix(path)?;
        if let Namespace::Struct(id) = namespace { Some((id, used)) } else { None }
    }

    fn namespace_prefix(&mut self, path: &[Token<'_>]) -> Option<(Namespace, usize)> {
        let head = self.intern(path[0].text());
        let mut found = (self.first_namespace(head)?, 1);
        while let Some(inner) = path.get(found.1).and_then(|&name| self.inner_namespace(found.0, name)) {
            found = (inner, found.1 + 1);
        }
        Some(found)
    }

    /// The struct that a type names. A single name that nothing declares is an opaque struct.
    pub(super) fn named_struct(&mut self, named: ast::NamedType<'_>) -> Option<StructId> {
        let path: Vec<Token<'_>> = named.path().collect();
        if let [name] = path[..] {
            let (here, symbol) = (Namespace::Module(self.module), self.intern(name.text()));
            let known = self.structs.get(&(here, symbol)).or(self.opaque_structs.get(&(self.module, symbol))).copied();
            let id = known.unwrap_or_else(|| self.new_struct(self.qualified(here, name.text())));
            if known.is_none() {
                self.opaque_structs.insert((self.module, symbol), id);
                self.program.opaque_names.push((id, self.span(name.range())));
            }
            return Some(id);
        }
        let found = self.struct_prefix(&path).filter(|&(_, used)| used == path.len());
        if found.is_none() {
            self.undefined_type(&path);
        }
        Some(found?.0)
    }

    pub(super) fn undefined_type(&mut self, path: &[Token<'_>]) {
        let known = self.namespace_prefix(path).filter(|&(_, used)| used < path.len());
        let (namespace, used) = known.unwrap_or((Namespace::Module(self.module), 0));
        if matches!(namespace, Namespace::Module(module) if self.modules[module].is_broken) {
            return;
        }
        let written = path[..=used].iter().map(|name| name.text()).collect::<Vec<_>>().join(".");
        let span = self.span(path[0].range().cover(path[used].range()));
        let error = Diagnostic::error("undefined-type", span, format!("no struct `{written}` is declared"));
        let error = self.suggest(error, path[used].text(), self.member_names(namespace));
        self.diagnostics.push(error);
    }

    fn member_names(&self, namespace: Namespace) -> impl Iterator<Item = &str> {
        let (statics, module) = match namespace {
            Namespace::Struct(id) => (&self.program[id].statics[..], None),
            Namespace::Module(module) => (&[][..], Some(&self.modules[module])),
        };
        let statics = statics.iter().map(|&member| self.program[member].name);
        let variables = module.into_iter().flat_map(|module| module.variables.keys().copied());
        let structs = self.structs.keys().filter(move |key| key.0 == namespace).map(|key| key.1);
        let built_ins = self.options.library.iter().filter_map(move |(name, _)| {
            name.rsplit_once('.').filter(|(parent, _)| *parent == self.namespace_name(namespace)).map(|split| split.1)
        });
        statics.chain(variables).chain(structs).map(|name| &self.program[name]).chain(built_ins)
    }

    fn suggest<'n>(&self, error: Diagnostic, name: &str, candidates: impl Iterator<Item = &'n str>) -> Diagnostic {
        match (!self.diagnostics.is_full()).then(|| closest_name(name, candidates)).flatten() {
            Some(closest) => error.with_help(format!("did you mean `{closest}`?")),
            None => error,
        }
    }
}
