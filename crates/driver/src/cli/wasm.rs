//! WebAssembly on the command line: reading a module, and joining its translation to WASI.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use shoal::ir::{BuildError, Builder, FuncId, Linkage, Module, Type};
use shoal::wasm::{self, Bodies, ExternType, Translation, Translator};
use shoal_lower::{Entry, MAIN};
use shoal_source::{Diagnostic, Sources, Span};
use shoal_wasi::{Grants, Wasi};

use crate::args::{self, Options};
use crate::entry;
use crate::failure::{Failure, Outcome};
use crate::input::refuse;

/// The export at which a WASI command starts.
pub(crate) const START: &str = "_start";
/// The most that browsers take. A device or a pipe is read no further.
const MAX_BYTES: u64 = 1 << 30;

/// Nobody writes this many bytes of code by hand. Less gets every pass in a few milliseconds.
const LARGE_CODE: usize = 16 << 10;

/// A valid module, and what it is to be given.
pub(crate) struct Guest {
    module: wasm::Module,
    path: String,
    /// What the C names of a library start with.
    prefix: String,
    threads: usize,
    grants: Grants,
}

impl Guest {
    pub(crate) fn read(path: &Path, is_text: bool, options: &Options) -> Outcome<Self> {
        let threads = options.threads.map_or(0, usize::from);
        let unreadable = |error| Failure::unreadable(path, error);
        let invalid = |error: wasm::Error| Failure::Error(format!("{}: {error}", path.display()));
        let module = if is_text {
            let mut sources = Sources::new();
            let file = sources.load(path).map_err(unreadable)?;
            wasm::Module::with_threads(sources[file].text(), threads).map_err(|error| match error.text_offset() {
                Some(offset) => {
                    let span = Span::new(file, offset as u32, offset as u32);
                    refuse(options.message_format, &sources, &[Diagnostic::error("wat", span, error.message())])
                }
                None => invalid(error),
            })?
        } else {
            wasm::Module::with_threads(read_binary(path).map_err(unreadable)?, threads).map_err(invalid)?
        };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let prefix = stem.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        Ok(Self { module, path: path.display().to_string(), prefix, threads, grants: Grants::default() })
    }

    pub(crate) fn code_size(&self) -> usize {
        self.module.code_size()
    }

    pub(crate) fn is_large(&self) -> bool {
        self.code_size() >= LARGE_CODE
    }

    pub(crate) fn grant(&mut self, args: &args::Grants) {
        let mut grants = Grants::default();
        for folder in &args.folders {
            grants = grants.folder(folder.as_os_str().as_encoded_bytes());
        }
        for word in args.variables.iter().map(|word| word.as_encoded_bytes()) {
            grants = match word.iter().position(|&byte| byte == b'=') {
                Some(equals) => grants.variable(&word[..equals], &word[equals + 1..]),
                None => grants.inherit(word),
            };
        }
        self.grants = grants;
    }

    /// A command becomes a module with C's `main`. Any other module becomes a library, unless `entry` is to run.
    pub(crate) fn lower(&self, entry: Entry) -> Outcome<Module> {
        self.translate(entry, |translator| Ok((translator.finish()?, ()))).map(|(module, ())| module)
    }

    /// As [`Self::lower`], but the guest's functions are still to be built.
    pub(crate) fn lower_but_bodies(&self, entry: Entry) -> Outcome<(Module, Bodies<'_>)> {
        self.translate(entry, Translator::finish_but_bodies)
    }

    fn translate<'a, T>(
        &'a self,
        entry: Entry,
        finish: impl FnOnce(Translator<'a>) -> Result<(Translation, T), wasm::Error>,
    ) -> Outcome<(Module, T)> {
        let must_run = matches!(entry, Entry::Main | Entry::PrintingMain);
        let is_command = self.module.exports().iter().any(|export| export.name() == START);
        if must_run && !is_command {
            return Err(self.error(format!("there is nothing to run: the module exports no `{START}`")));
        }
        let options = wasm::Options::new(&self.path).prefix(&self.prefix).threads(self.threads);
        let options = if is_command { options.entry(START) } else { options };
        let mut translator = Translator::new(&self.module, &options).map_err(|error| self.error(error))?;
        let setup = self.answer_imports(&mut translator, must_run)?;
        let (translation, rest) = finish(translator).map_err(|error| self.error(error))?;
        let instantiate = translation.instantiate();
        let mut module = translation.into_ir();
        if is_command {
            add_main(&mut module, setup, instantiate).map_err(|error| Failure::Bug(error.to_string()))?;
        } else if let Some(setup) = setup {
            module.rename(setup, format!("wasi_setup_{}", self.prefix));
            module.set_linkage(setup, Linkage::Export);
        }
        Ok((module, rest))
    }

    /// Answers the imports from WASI, and gives its function `setup` if there are any. An object may keep others.
    fn answer_imports(&self, translator: &mut Translator<'_>, must_run: bool) -> Outcome<Option<FuncId>> {
        let (memory, mut wasi) = (translator.memory(), None);
        for (index, import) in self.module.imports().iter().enumerate() {
            let unknown = |reason: &str| {
                let (module, name) = (import.module().escape_debug(), import.name().escape_debug());
                self.error(format!("unknown import `{module}.{name}`: {reason}"))
            };
            if import.module() == shoal_wasi::MODULE && matches!(import.ty(), ExternType::Function(_)) {
                let wasi = wasi.get_or_insert_with(|| Wasi::new(translator.ir(), memory));
                let call = wasi.function(translator.ir(), import.name());
                let call = call.ok_or_else(|| unknown("WASI preview 1 has no such call"))?;
                translator.answer(index, call).map_err(|error| self.error(error))?;
            } else if must_run {
                return Err(unknown(&format!("a program is given only the functions of `{}`", shoal_wasi::MODULE)));
            }
        }
        Ok(wasi.map(|wasi| wasi.setup(translator.ir(), &self.grants)))
    }

    fn error(&self, message: impl std::fmt::Display) -> Failure {
        Failure::Error(format!("{}: {message}", self.path))
    }
}

fn read_binary(path: &Path) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("a module must end by offset {MAX_BYTES:#x}, which is 1 GiB"));
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

fn add_main(module: &mut Module, setup: Option<FuncId>, instantiate: FuncId) -> Result<(), BuildError> {
    module.set_linkage(instantiate, Linkage::Local);
    let main = module.declare(MAIN, entry::c_main(), Linkage::Export);
    module.set_source_name(main, None);
    let mut b = Builder::new(module, main);
    let (words, success) = ([b.param(0), b.param(1)], b.zero(Type::I32));
    if let Some(setup) = setup {
        b.call(setup, &words);
    }
    b.call(instantiate, &[]);
    b.ret(Some(success));
    b.finish()
}
