//! Name spaces, and the modules that have five of them each.

use std::collections::{BTreeSet, HashMap};

use shoal_source::{Diagnostic, Span};

use crate::constant::Constant;
use crate::error::{NAME, Result, consequence, unknown};
use crate::operator::Operator;
use crate::standard::{self, IOSTREAM, PERVASIVES, Primitive};
use crate::syntax::{Name, Path};
use crate::types::Type;

/// A point in the program, which decides what names mean. A generic node is read again at its own, for each instance.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) module: usize,
    /// How many of the module's declarations come before it.
    pub(super) position: usize,
}

struct Entry<T> {
    /// `None` if its declaration has an error.
    meaning: Option<T>,
    position: usize,
    /// What is built in has none.
    span: Option<Span>,
}

/// One of a module's name spaces, or the variables in scope.
pub(super) struct Namespace<'t, T> {
    what: &'static str,
    entries: HashMap<&'t str, Entry<T>>,
}

impl<'t, T: Copy> Namespace<'t, T> {
    pub(super) fn new(what: &'static str) -> Self {
        Self { what, entries: HashMap::new() }
    }

    fn build_in(&mut self, name: &'t str, meaning: T) {
        self.entries.insert(name, Entry { meaning: Some(meaning), position: 0, span: None });
    }

    /// A name that is taken keeps its first meaning.
    pub(super) fn declare(&mut self, name: Name<'t>, meaning: Option<T>, position: usize) -> Result<()> {
        let Some(earlier) = self.entries.get(name.text) else {
            self.entries.insert(name.text, Entry { meaning, position, span: Some(name.span) });
            return Ok(());
        };
        let error =
            Diagnostic::error(NAME, name.span, format!("there is already a {} named `{}`", self.what, name.text));
        Err(Box::new(match earlier.span {
            Some(span) => error.with_label(span, "it is declared here"),
            None => error,
        }))
    }

    /// Gives a name that is declared another meaning.
    pub(super) fn redirect(&mut self, name: &str, meaning: T) {
        self.entries.get_mut(name).into_iter().for_each(|entry| entry.meaning = Some(meaning));
    }

    /// Ends the scope of a declaration, if it was accepted.
    pub(super) fn forget(&mut self, name: Name<'t>) {
        if self.entries.get(name.text).is_some_and(|entry| entry.span == Some(name.span)) {
            self.entries.remove(name.text);
        }
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'t str> {
        self.entries.keys().copied()
    }

    pub(super) fn find(&self, name: Name<'_>) -> Result<T> {
        match self.entries.get(name.text) {
            Some(entry) => entry.meaning.map_or_else(|| consequence(name.span), Ok),
            None => unknown(self.what, name.text, name.span, self.names()),
        }
    }
}

/// A constructor or a field: its type, and its rank there.
pub(super) type Member = (Type, u32);

/// What the name of a node can mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Callable {
    /// An index into the definitions of the program.
    Defined(usize),
    Operator(Operator),
    Primitive(Primitive),
    Printf,
}

pub(super) struct Module<'t> {
    pub(super) name: &'t str,
    /// The rank of each module that it names.
    pub(super) imports: HashMap<&'t str, usize>,
    /// In the order of its `open`s.
    pub(super) opened: Vec<usize>,
    /// The other modules whose names it has used.
    pub(super) used: BTreeSet<usize>,
    pub(super) types: Namespace<'t, Type>,
    pub(super) constants: Namespace<'t, Constant>,
    pub(super) nodes: Namespace<'t, Callable>,
    pub(super) constructors: Namespace<'t, Member>,
    pub(super) fields: Namespace<'t, Member>,
}

impl<'t> Module<'t> {
    pub(super) fn new(name: &'t str) -> Self {
        Self {
            name,
            imports: HashMap::new(),
            opened: Vec::new(),
            used: BTreeSet::new(),
            types: Namespace::new("type"),
            constants: Namespace::new("constant"),
            nodes: Namespace::new("node"),
            constructors: Namespace::new("constructor"),
            fields: Namespace::new("field"),
        }
    }
}

/// Picks one of a module's name spaces.
pub(super) type Space<'t, T> = for<'m> fn(&'m Module<'t>) -> &'m Namespace<'t, T>;

pub(super) struct Names<'t> {
    pub(super) modules: Vec<Module<'t>>,
}

impl<'t> Names<'t> {
    /// Just the standard modules.
    pub(super) fn new() -> Self {
        let mut modules = Vec::from(standard::MODULES.map(Module::new));
        for primitive in Primitive::all() {
            modules[primitive.module()].nodes.build_in(primitive.name(), Callable::Primitive(primitive));
        }
        modules[IOSTREAM].nodes.build_in("printf", Callable::Printf);
        let pervasives = &mut modules[PERVASIVES];
        Operator::named().for_each(|(name, operator)| pervasives.nodes.build_in(name, Callable::Operator(operator)));
        let types = [Type::INT, Type::FLOAT, Type::FLOAT, Type::BOOL, Type::STRING];
        for (name, ty) in ["int", "float", "real", "bool", "string"].into_iter().zip(types) {
            pervasives.types.build_in(name, ty);
        }
        pervasives.constructors.build_in("false", (Type::BOOL, 0));
        pervasives.constructors.build_in("true", (Type::BOOL, 1));
        Self { modules }
    }

    /// Looks a bare name up in the current module so far, then in the opened ones, last first, then in `Pervasives`.
    ///
    /// `nearby` are further names that a misspelling may have meant.
    pub(super) fn find<T: Copy>(
        &mut self,
        place: Place,
        path: Path<'_>,
        space: Space<'t, T>,
        nearby: impl Iterator<Item = &'t str>,
    ) -> Result<T> {
        let current = &self.modules[place.module];
        let named = path.module.map(|module| current.imports[module]);
        let implicit = [place.module].into_iter().chain(current.opened.iter().rev().copied()).chain([PERVASIVES]);
        let searched = named.into_iter().chain(implicit.filter(|_| named.is_none()));
        let entry_in = |module: usize| {
            let entry = space(&self.modules[module]).entries.get(path.text)?;
            (module != place.module || entry.position < place.position).then_some((module, entry.meaning))
        };
        let Some((module, meaning)) = searched.clone().find_map(entry_in) else {
            let what = match space(current).what {
                "constant" if named.is_none() => "variable or constant",
                what => what,
            };
            let known = searched.flat_map(|module| space(&self.modules[module]).names()).chain(nearby);
            return unknown(what, path.text, path.span, known)
                .map_err(|error| self.locate(*error, place, path, space).into());
        };
        if module != place.module {
            self.modules[place.module].used.insert(module);
        }
        meaning.map_or_else(|| consequence(path.span), Ok)
    }

    /// Says of an unknown name which module lacks it, or which other module has it.
    fn locate<T: Copy>(&self, error: Diagnostic, place: Place, path: Path<'_>, space: Space<'t, T>) -> Diagnostic {
        let (name, what) = (path.text, space(&self.modules[place.module]).what);
        if let Some(module) = path.module {
            return error.with_message(format!("the module `{module}` has no {what} named `{name}`"));
        }
        match self.modules[..place.module].iter().rfind(|module| space(module).contains(name)) {
            Some(Module { name: module, .. }) => {
                error.with_help(format!("write `{module}.{name}`, or start the file with `open {module}`"))
            }
            None => error,
        }
    }
}
