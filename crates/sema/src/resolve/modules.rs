//! Finding and loading modules. A module is a file, a folder, or a file beside a folder of the same name.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use shoal_source::{Diagnostic, FileId, Span};
use shoal_syntax::ast;

use super::{Resolver, present};
use crate::tree::{Symbol, VariableId};

pub(super) type ModuleId = la_arena::Idx<Module>;

pub(super) struct Module {
    /// The dotted name. The root file has none until another file names it.
    pub(super) name: String,
    pub(super) is_built_in: bool,
    /// Its file could not be read or parsed, which has been reported.
    pub(super) is_broken: bool,
    /// The file, until something in it is asked for.
    unread: Option<Origin>,
    pub(super) variables: HashMap<Symbol, VariableId>,
}

enum Origin {
    Disk(PathBuf),
    BuiltIn(&'static str),
}

impl Resolver<'_> {
    pub(super) fn load_root(&mut self, file: FileId) {
        let root = self.new_module(String::new(), false, None);
        self.parse(root, file);
        for dotted in self.options.always_loaded {
            let module = dotted.split('.').try_fold(None, |parent, name| {
                let name = self.intern(name);
                self.submodule(parent, name).map(Some)
            });
            if let Some(Some(module)) = module {
                self.read(module, Span::new(file, 0, 0));
            }
        }
    }

    fn new_module(&mut self, name: String, is_built_in: bool, unread: Option<Origin>) -> ModuleId {
        self.modules.alloc(Module { name, is_built_in, is_broken: false, unread, variables: HashMap::default() })
    }

    /// The module `parent.name`, if a file or folder makes it one. Reads no file.
    pub(super) fn submodule(&mut self, parent: Option<ModuleId>, name: Symbol) -> Option<ModuleId> {
        if let Some(&known) = self.submodules.get(&(parent, name)) {
            return known;
        }
        let dotted = match parent {
            Some(parent) => format!("{}.{}", self.modules[parent].name, &self.program[name]),
            None => self.program[name].to_owned(),
        };
        let is_under_built_in = parent.is_some_and(|parent| self.modules[parent].is_built_in);
        let found = match self.options.library.iter().find(|(name, _)| *name == dotted) {
            Some((_, text)) => Some(self.new_module(dotted, true, Some(Origin::BuiltIn(text)))),
            None if is_under_built_in || self.diagnostics.is_full() => None,
            None => self.module_on_disk(dotted),
        };
        self.submodules.insert((parent, name), found);
        found
    }

    fn module_on_disk(&mut self, dotted: String) -> Option<ModuleId> {
        let root = self.sources[self.files[0]].path();
        let beside_root = root.parent().unwrap_or(Path::new(""));
        let relative: PathBuf = dotted.split('.').collect();
        let directories = std::iter::once(beside_root).chain(self.options.directories.iter().map(PathBuf::as_path));
        let stems: Vec<PathBuf> = directories.map(|directory| directory.join(&relative)).collect();
        let Some(file) = stems.iter().map(|stem| stem.with_extension("smp")).find(|file| file.is_file()) else {
            return stems.iter().any(|stem| stem.is_dir()).then(|| self.new_module(dotted, false, None));
        };
        if file.canonicalize().is_ok_and(|file| root.canonicalize().is_ok_and(|root| root == file)) {
            let root = ModuleId::from_raw(0.into());
            self.modules[root].name = dotted;
            return Some(root);
        }
        Some(self.new_module(dotted, false, Some(Origin::Disk(file))))
    }

    /// Makes sure that the module's declarations are known. `user` is the name that asks for them.
    pub(super) fn read(&mut self, module: ModuleId, user: Span) {
        let (path, loaded) = match self.modules[module].unread.take() {
            None => return,
            Some(Origin::Disk(path)) => (path.clone(), self.sources.load(path).inspect(|&file| self.files.push(file))),
            Some(Origin::BuiltIn(text)) => {
                let path = PathBuf::from(format!("<built-in>/{}.smp", self.modules[module].name.replace('.', "/")));
                (path.clone(), self.sources.add(path, text).inspect(|&file| self.program.built_in_files.push(file)))
            }
        };
        match loaded {
            Ok(file) => self.parse(module, file),
            Err(cause) => {
                let message = format!("cannot read `{}`: {cause}", path.display());
                self.diagnostics.push(Diagnostic::error("module", user, message));
                self.give_up_on(module);
            }
        }
    }

    fn give_up_on(&mut self, module: ModuleId) {
        self.modules[module].is_broken = true;
        self.has_broken_file = true;
    }

    /// Parses a file and collects what other files can name in it. Its bodies wait their turn.
    fn parse(&mut self, module: ModuleId, file: FileId) {
        let tree = shoal_syntax::parse(self.sources, file);
        self.diagnostics.extend(tree.diagnostics().iter().cloned());
        if tree.has_errors() {
            return self.give_up_on(module);
        }
        let outer = (std::mem::replace(&mut self.module, module), std::mem::replace(&mut self.file, file));
        self.collect_structs(&tree);
        for statement in tree.root().statements() {
            let ast::Stmt::Declaration(declaration) = statement else { continue };
            for declarator in declaration.declarators() {
                self.collect_top_level(declaration, declarator);
            }
        }
        (self.module, self.file) = outer;
        self.waiting.push_back((module, file, tree));
    }

    fn collect_top_level(&mut self, declaration: ast::Declaration<'_>, declarator: ast::Declarator<'_>) {
        let is_function = || matches!(declarator.initializer(), Some(ast::Expr::Function(_)));
        let is_constant = declaration.is_val() || super::declarations::is_extern(declaration, declarator);
        if !is_constant && self.is_root() {
            return;
        }
        let variable = self.declare_ahead(present(declarator.name()));
        let name = self.program[variable].name;
        if is_constant && !declaration.is_val() {
            self.externs_ahead.insert(variable);
        }
        let module = &mut self.modules[self.module];
        module.variables.entry(name).or_insert(variable);
        if module.is_built_in {
            self.program.built_ins.insert(format!("{}.{}", module.name, &self.program[name]), variable);
        }
        // A module has no statements that could assign its variables.
        self.program.variables[variable].is_final = true;
        if self.is_root() {
            return;
        }
        if is_constant || is_function() {
            self.program.module_level.push(variable);
        } else {
            let message = format!("a module cannot hold the assignable variable `{}`", &self.program[name]);
            let error = Diagnostic::error("module", self.program[variable].span, message);
            self.diagnostics.push(error.with_help("declare a constant with `val`"));
            self.has_broken_file = true;
        }
    }

    /// Nothing ever runs a module's top level, or the bodies of the structs there.
    pub(super) fn refuse_module_statements(&mut self, block: ast::Block<'_>) {
        for statement in block.statements() {
            match statement {
                ast::Stmt::Declaration(_) | ast::Stmt::Empty(_) => {}
                ast::Stmt::Struct(declaration) => {
                    let id = self.struct_at[&self.span(present(declaration.name()).range())];
                    let declared = &self.program.structs[id];
                    self.program.module_level.extend(declared.fields.iter().chain(&declared.statics));
                    self.refuse_module_statements(present(declaration.body()));
                }
                other => {
                    let message = "a module holds only constants, functions, externs and structs";
                    self.error("module", other.node().range(), message);
                }
            }
        }
    }
}
