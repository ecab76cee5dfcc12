//! Reading and checking a source file of any language.

use std::path::{Path, PathBuf};

use shoal::ir::text::{self, Names};
use shoal::ir::{Allowance, Graph, Kinds, Module, TrapReads};
use shoal_lower::Entry;
use shoal_source::{Diagnostic, FileId, Sources, Span};

use crate::args::{Grants, Options};
use crate::failure::{Failure, Outcome};
use crate::messages::Format;
use crate::wasm::Guest;

/// An accepted program.
pub(crate) struct Input {
    pub(crate) sources: Sources,
    pub(crate) program: Program,
    /// The files that were read from disk, the root first.
    pub(crate) files: Vec<PathBuf>,
    threads: usize,
    stresses_heap: bool,
    /// Whether a debugger is to see the program's variables.
    describes_variables: bool,
}

pub(crate) enum Program {
    Simple(Box<shoal_lower::Checked>),
    Heptagon(Box<shoal_heptagon::Program>),
    Ir(Box<Module>, Names),
    Wasm(Box<Guest>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Simple,
    Heptagon,
    Ir,
    Wasm { is_text: bool },
}

impl Language {
    /// The language that the extension names, in any letter case.
    pub(crate) fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("ept" | "epi" | "lus") => Self::Heptagon,
            Some("wasm") => Self::Wasm { is_text: false },
            Some("wat") => Self::Wasm { is_text: true },
            Some("ir") => Self::Ir,
            _ => Self::Simple,
        }
    }
}

impl Input {
    /// Reads the file and what it names, and shows their diagnostics.
    pub(crate) fn read(path: &Path, options: &Options) -> Outcome<Self> {
        let (directories, format) = (&options.directories, options.message_format);
        let mut sources = Sources::new();
        let mut load = || sources.load(path).map_err(|error| Failure::unreadable(path, error));
        let mut files = vec![path.to_owned()];
        let program = match Language::of(path) {
            // Its positions are offsets into the binary form, so it has no source to show.
            Language::Wasm { is_text } => Program::Wasm(Box::new(Guest::read(path, is_text, options)?)),
            Language::Ir => load().and_then(|root| parse_ir(&sources, root, format))?,
            Language::Heptagon => {
                let root = load()?;
                let checked = shoal_heptagon::check_with_modules(&mut sources, root, &options.includes);
                let program = checked.map_err(|errors| refuse(format, &sources, errors.as_slice()))?;
                files = paths(&sources, program.files());
                Program::Heptagon(Box::new(program))
            }
            Language::Simple => {
                let root = load()?;
                let checked = shoal_lower::check(&mut sources, root, directories);
                format.show(&sources, checked.diagnostics());
                checked.program().ok_or(Failure::Refused)?;
                files = paths(&sources, checked.files().iter().copied());
                Program::Simple(Box::new(checked))
            }
        };
        let (threads, stresses_heap) = (options.threads.map_or(0, usize::from), options.stress_heap);
        Ok(Self { files, sources, program, threads, stresses_heap, describes_variables: false })
    }

    /// Applies `-g`. Variables are described only at `-O0`, since they would slow the code.
    pub(crate) fn set_debug(&mut self, debug: bool, options: &Options) {
        self.describes_variables = debug && options.level == shoal::Level::O0;
    }

    /// Whether to take it that an optimizing compiler made the program.
    pub(crate) fn is_optimized(&self) -> bool {
        matches!(&self.program, Program::Wasm(guest) if guest.is_large())
    }

    /// The bytes of source text in all files, or of a guest's code.
    pub(crate) fn size(&self) -> usize {
        match &self.program {
            Program::Wasm(guest) => guest.code_size(),
            _ => self.sources.files().map(|(_, file)| file.text().len()).sum(),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.files[0]
    }

    /// Hands `--dir` and `--env` to the program.
    pub(crate) fn grant(&mut self, grants: &Grants) -> Outcome {
        match &mut self.program {
            Program::Wasm(guest) => guest.grant(grants),
            _ if grants.folders.is_empty() && grants.variables.is_empty() => {}
            _ => return Err(Failure::Usage("--dir and --env are for .wasm and .wat files".to_owned())),
        }
        Ok(())
    }

    /// Makes the module. Only Simple and WebAssembly have a choice of entries.
    pub(crate) fn lower(&self, entry: Entry) -> Outcome<Module> {
        let mut module = self.lower_as_written(entry)?;
        // However the command line runs a program, a trap ends the process.
        let has_trap = |graph: &Graph| graph.count_of(Kinds::TRAP) > 0;
        if module.trap_reads() == TrapReads::Unstated && module.graphs().any(|(_, graph)| has_trap(graph)) {
            module.set_trap_reads(TrapReads::Hook);
        }
        if let Some(collection) = module.collection().filter(|_| self.stresses_heap) {
            module.set_collection(collection.stressed(true));
        }
        Ok(module)
    }

    fn lower_as_written(&self, entry: Entry) -> Outcome<Module> {
        match &self.program {
            Program::Simple(checked) => {
                let options =
                    shoal_lower::Options::new(entry).variables(self.describes_variables).threads(self.threads);
                on_deep_stack(checked, |program| shoal_lower::lower_with(program, &self.sources, &options))?.map_err(
                    |error| match error.is_too_large() {
                        true => Failure::error(error),
                        false => Failure::Bug(format!("internal error in `lower`: {error}")),
                    },
                )
            }
            Program::Heptagon(program) => self.within_limits(program.lower(&self.sources, &self.prefix())),
            Program::Ir(module, _) => self.within_limits(Module::clone(module)),
            Program::Wasm(guest) => guest.lower(entry),
        }
    }

    /// For the languages whose graphs are in proportion to their text. The others keep to the limits as they build.
    fn within_limits(&self, module: Module) -> Outcome<Module> {
        let (allowance, path) = (Allowance::default(), self.path().display());
        for (id, graph) in module.graphs() {
            if graph.size() > Allowance::FUNCTION {
                let (name, limit) = (module.function(id).name().escape_debug(), Allowance::FUNCTION);
                return Err(Failure::Error(format!("{path}: `{name}` needs more than the limit of {limit} nodes")));
            } else if !allowance.admit(graph) {
                return Err(Failure::Error(format!("{path}: {}", Allowance::refusal())));
            }
        }
        Ok(module)
    }

    pub(crate) fn c_header(&self) -> Outcome<String> {
        match &self.program {
            Program::Simple(checked) => on_deep_stack(checked, shoal_lower::c_header),
            Program::Heptagon(program) => Ok(program.c_header(&self.prefix())),
            Program::Ir(..) => Err(Failure::Usage("a header is made from Simple or Heptagon, not from IR".to_owned())),
            Program::Wasm(_) => {
                Err(Failure::Usage("a header is made from Simple or Heptagon, not from WebAssembly".to_owned()))
            }
        }
    }

    /// The text of the source file that a module knows by `path`.
    pub(crate) fn text_of(&self, path: &str) -> Option<&str> {
        self.sources.files().find(|(_, file)| file.path().to_string_lossy() == path).map(|(_, file)| file.text())
    }

    /// What the C names of a Heptagon file start with.
    fn prefix(&self) -> String {
        self.path().file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

fn paths(sources: &Sources, files: impl Iterator<Item = FileId>) -> Vec<PathBuf> {
    files.map(|file| sources[file].path().to_owned()).collect()
}

/// Walks a Simple program, if there is the memory for the stack that this takes.
fn on_deep_stack<T>(checked: &shoal_lower::Checked, walk: impl FnOnce(&shoal_lower::Program) -> T) -> Outcome<T> {
    let program = checked.program().ok_or(Failure::Refused)?;
    shoal_lower::try_with_deep_stack(|| walk(program)).map_err(Failure::error)
}

fn parse_ir(sources: &Sources, file: FileId, format: Format) -> Outcome<Program> {
    let (module, names) = text::parse_named(sources[file].text()).map_err(|error| {
        let span = Span::new(file, error.range().start as u32, error.range().end as u32);
        refuse(format, sources, &[Diagnostic::error("ir", span, error.message())])
    })?;
    Ok(Program::Ir(Box::new(module), names))
}

pub(crate) fn refuse(format: Format, sources: &Sources, diagnostics: &[Diagnostic]) -> Failure {
    format.show(sources, diagnostics);
    Failure::Refused
}
