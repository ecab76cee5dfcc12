//! A checked program, and the phases that lead to one.

use std::path::PathBuf;

use shoal_source::{Diagnostic, Diagnostics, FileId, Sources};

use crate::check::{causality, clocks, initialization};
use crate::constant::Constants;
use crate::elaborate::{Elaborated, Exports, elaborate};
use crate::error::report;
use crate::layout::Layout;
use crate::minimize::minimize;
use crate::modules::{self, Found, Library, ModuleFile};
use crate::normal::{Node, Origin};
use crate::report::{Lines, NodeReport};
use crate::schedule::schedule;
use crate::standard;
use crate::syntax::{File, parse};
use crate::translate::{apply_resets, translate};
use crate::types::Types;

/// A program that passed every check, in normal form. It displays as Heptagon source.
///
/// It is one module, the *root*, with all that this uses of others.
#[derive(Clone, Debug)]
pub struct Program {
    /// The modules that are not standard, each after those that it needs. The root is last.
    pub(crate) files: Vec<ModuleFile>,
    pub(crate) lines: Lines,
    pub(crate) exports: Exports,
    pub(crate) types: Types,
    pub(crate) constants: Constants,
    /// Each after the nodes that it calls.
    pub(crate) nodes: Vec<Node>,
    /// One for each node.
    pub(crate) layouts: Vec<Layout>,
}

/// Parses and checks a file that uses only the standard modules: syntax, then names and types, causality,
/// initialization, clocks and sizes. A file whose name ends in `.epi` is an interface.
///
/// # Errors
/// All that the first failing check finds.
pub fn check(sources: &Sources, file: FileId) -> Result<Program, Diagnostics> {
    check_files(sources, modules::find(&mut Library::Standard(sources), file))
}

/// As [`check`], and adds to `sources` the modules that the file names.
///
/// A module is looked for beside the file that names it, then in `directories` from last to first.
///
/// # Errors
/// All that the first failing check finds.
pub fn check_with_modules(
    sources: &mut Sources,
    file: FileId,
    directories: &[PathBuf],
) -> Result<Program, Diagnostics> {
    let found = modules::find(&mut Library::Disk(sources, directories), file);
    check_files(sources, found)
}

fn check_files(sources: &Sources, found: Found) -> Result<Program, Diagnostics> {
    let (files, tokens): (Vec<ModuleFile>, Vec<_>) = found.modules.into_iter().unzip();
    let mut errors = passed(found.lexical_errors)?;
    let parse = |(module, tokens): (_, _)| {
        let &ModuleFile { file, is_interface, .. } = module;
        (module, parse(file, sources[file].text(), tokens, is_interface, &mut errors))
    };
    let trees: Vec<(&ModuleFile, File<'_>)> = files.iter().zip(tokens).map(parse).collect();
    passed(errors)?;
    passed(found.name_errors)?;
    let Elaborated { types, constants, nodes, exports, .. } =
        check_trees(&trees).map_err(|errors| name_states(errors, &trees))?;
    let layouts = Layout::of_all(&nodes, &types).map_err(|error| {
        let mut errors = Diagnostics::new();
        errors.push(*error);
        errors
    })?;
    let lines = Lines::of(sources, files.iter().map(|module| module.file));
    Ok(Program { files, lines, exports, types, constants, nodes, layouts })
}

fn passed(errors: Diagnostics) -> Result<Diagnostics, Diagnostics> {
    if errors.has_errors() { Err(errors) } else { Ok(errors) }
}

/// Leaves the nodes in normal form.
fn check_trees(trees: &[(&ModuleFile, File<'_>)]) -> Result<Elaborated, Diagnostics> {
    let mut errors = Diagnostics::new();
    let mut program = elaborate(trees, &mut errors);
    for check in [causality::check, initialization::check] {
        errors = passed(errors)?;
        for (node, body) in program.nodes.iter().zip(&program.bodies) {
            check(node, body).into_iter().for_each(|error| report(&mut errors, error));
        }
    }
    errors = passed(errors)?;
    let mut has_clocks = Vec::new();
    for (rank, body) in std::mem::take(&mut program.bodies).into_iter().enumerate() {
        let (earlier, [node, ..]) = program.nodes.split_at_mut(rank) else { unreachable!("each body has its node") };
        let pending = translate(node, body, earlier, &mut program.types, &mut program.constants);
        if !node.callees().all(|callee| has_clocks[callee]) {
            has_clocks.push(false);
            continue;
        }
        let clocked = clocks::infer(node, &pending, earlier, &program.types)
            .and_then(|()| apply_resets(node, &pending, &program.types));
        has_clocks.push(clocked.is_ok());
        match clocked {
            Ok(()) => schedule(node, earlier),
            Err(error) => report(&mut errors, *error),
        }
        node.has_effects =
            node.is_unsafe || node.is_external() || node.equations.iter().any(|equation| equation.has_effects(earlier));
    }
    passed(errors).map(|_| program)
}

/// Puts errors in the order of their places, and adds the innermost state around each to its message.
fn name_states(mut errors: Diagnostics, trees: &[(&ModuleFile, File<'_>)]) -> Diagnostics {
    errors.sort();
    let name_state = |error: Diagnostic| {
        let place = error.span();
        let mut states =
            trees.iter().filter(|(module, _)| module.file == place.file()).flat_map(|(_, tree)| &tree.states);
        match states.find(|state| state.span.start() < place.start() && place.end() <= state.span.end()) {
            Some(state) => {
                let message = format!("in state `{}`: {}", state.text, error.message());
                error.with_message(message)
            }
            None => error,
        }
    };
    let mut named = Diagnostics::new();
    named.extend(errors.into_iter().map(name_state));
    named
}

impl Program {
    /// The names of the root's nodes and funs that have no static parameters, in source order.
    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.own_nodes().map(|rank| &*self.nodes[rank].name)
    }

    /// Whether the root has a node of this name with static parameters. Only its instances are compiled.
    pub fn is_generic(&self, name: &str) -> bool {
        self.exports.generic_nodes.iter().any(|generic| **generic == *name)
    }

    /// The files of the root and of every module that it needs, the root first.
    pub fn files(&self) -> impl Iterator<Item = FileId> {
        self.files.iter().rev().map(|module| module.file)
    }

    /// In each node that the root has or needs, merges the equations that are always equal, and removes copies and
    /// unused equations without effects.
    ///
    /// Signatures, traces and the order of effects stay as they were. Takes O(m log n) for n equations with m operands
    /// in all.
    pub fn minimize(&mut self) -> Vec<NodeReport> {
        let mut reports = Vec::new();
        for rank in self.needed_by(self.own_nodes()) {
            if !self.nodes[rank].is_external() {
                let title = self.title(rank);
                let (earlier, rest) = self.nodes.split_at_mut(rank);
                reports.push(minimize(&mut rest[0], earlier, title, &self.lines));
            }
        }
        self.layouts = Layout::of_all(&self.nodes, &self.types).expect("minimizing makes nothing larger");
        reports
    }

    /// The rank of the root among the modules.
    pub(crate) fn root(&self) -> usize {
        standard::MODULES.len() + self.files.len() - 1
    }

    /// `None` for a standard module.
    pub(crate) fn file_of(&self, module: usize) -> Option<&ModuleFile> {
        self.files.get(module.checked_sub(standard::MODULES.len())?)
    }

    pub(crate) fn module_name(&self, module: usize) -> &str {
        self.file_of(module).map_or_else(|| standard::MODULES[module], |file| &file.name)
    }

    /// The ranks of the nodes that can be called from outside.
    pub(crate) fn own_nodes(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.nodes.len()).filter(|&rank| self.is_own(rank))
    }

    pub(crate) fn is_own(&self, rank: usize) -> bool {
        self.nodes[rank].module == self.root() && self.nodes[rank].origin == Origin::Ordinary
    }

    /// `roots` and the nodes that they call, in order of rank.
    pub(crate) fn needed_by(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| needed[root] = true);
        for rank in (0..self.nodes.len()).rev() {
            if needed[rank] {
                self.nodes[rank].callees().for_each(|callee| needed[callee] = true);
            }
        }
        (0..self.nodes.len()).filter(|&rank| needed[rank]).collect()
    }

    /// A node as the root would call it: `Module.name<<arguments>>`.
    pub(crate) fn title(&self, rank: usize) -> String {
        let node = &self.nodes[rank];
        let module =
            if node.module == self.root() { String::new() } else { format!("{}.", self.module_name(node.module)) };
        let arguments = if let Origin::Instance(arguments) = &node.origin { arguments } else { "" };
        format!("{module}{}{arguments}", node.name)
    }
}
