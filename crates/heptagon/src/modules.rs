//! Finds the files of the modules that a program names, and puts each after those that it needs.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use shoal_source::{Diagnostic, Diagnostics, FileId, Sources, Span};

use crate::error::{NAME, Result, refuse};
use crate::standard::{self, PERVASIVES};
use crate::syntax::{Token, modules_named, tokenize};

/// In the order in which they are tried.
const EXTENSIONS: [&str; 3] = ["ept", "epi", "lus"];

/// A file, and the module that it is.
#[derive(Clone, Debug)]
pub(crate) struct ModuleFile {
    pub(crate) name: String,
    pub(crate) file: FileId,
    pub(crate) is_interface: bool,
    /// The rank of each module that it names. The standard modules come first, and then the files.
    pub(crate) imports: HashMap<String, usize>,
}

/// Where modules come from.
pub(crate) enum Library<'a> {
    /// There are only the standard modules.
    Standard(&'a Sources),
    Disk(&'a mut Sources, &'a [PathBuf]),
}

impl Library<'_> {
    pub(crate) fn sources(&self) -> &Sources {
        match self {
            Library::Standard(sources) => sources,
            Library::Disk(sources, _) => sources,
        }
    }

    /// The file of `module`, for a name in the file `from`.
    fn locate(&self, module: &str, from: FileId) -> Option<PathBuf> {
        let Library::Disk(sources, directories) = self else { return None };
        let beside = sources[from].path().parent();
        let folders = beside.into_iter().chain(directories.iter().rev().map(PathBuf::as_path));
        let stems = [uncapitalized(module), module.to_owned()];
        let names = EXTENSIONS.iter().flat_map(|extension| [extension.to_string(), extension.to_uppercase()]);
        let names: Vec<String> =
            names.flat_map(|extension| stems.clone().map(|stem| format!("{stem}.{extension}"))).collect();
        folders.flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|path| path.is_file())
    }

    fn load(&mut self, path: &Path) -> io::Result<FileId> {
        match self {
            Library::Standard(_) => Err(io::ErrorKind::NotFound.into()),
            Library::Disk(sources, _) => sources.load(path),
        }
    }
}

/// The files of a program, each with its tokens. The root is last.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) modules: Vec<(ModuleFile, Vec<Token>)>,
    pub(crate) lexical_errors: Diagnostics,
    /// They are worth showing only if the syntax is right.
    pub(crate) name_errors: Diagnostics,
}

/// A file whose modules are still being found.
struct Open {
    module: ModuleFile,
    identity: PathBuf,
    tokens: Vec<Token>,
    /// The modules that it names and that have no rank yet, the first of them last.
    pending: Vec<(String, Span)>,
}

struct Search<'l, 'a> {
    library: &'l mut Library<'a>,
    /// Each needs the next.
    open: Vec<Open>,
    ranks: HashMap<PathBuf, usize>,
    found: Found,
}

pub(crate) fn find(library: &mut Library<'_>, root: FileId) -> Found {
    let mut search = Search { library, open: Vec::new(), ranks: HashMap::new(), found: Found::default() };
    search.enter(root);
    while let Some(mut current) = search.open.pop() {
        let Some((name, span)) = current.pending.pop() else {
            let rank = standard::MODULES.len() + search.found.modules.len();
            current.module.imports.insert(current.module.name.clone(), rank);
            search.open.last_mut().map(|importer| importer.module.imports.insert(current.module.name.clone(), rank));
            search.ranks.insert(current.identity, rank);
            search.found.modules.push((current.module, current.tokens));
            continue;
        };
        search.open.push(current);
        match search.resolve(&name, span) {
            Ok(Some(rank)) => _ = search.open.last_mut().map(|importer| importer.module.imports.insert(name, rank)),
            Ok(None) => {}
            Err(error) => search.found.name_errors.push(*error),
        }
    }
    search.found
}

impl Search<'_, '_> {
    fn enter(&mut self, file: FileId) {
        let source = &self.library.sources()[file];
        let (path, text) = (source.path(), source.text());
        let name = capitalized(&path.file_stem().unwrap_or_default().to_string_lossy());
        let is_interface = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("epi"));
        let tokens = tokenize(file, text).unwrap_or_else(|error| {
            self.found.lexical_errors.push(*error);
            Vec::new()
        });
        let mut first_mentions = HashMap::new();
        for mention in modules_named(file, text, &tokens).filter(|mention| mention.text != name) {
            first_mentions.entry(mention.text).or_insert(mention.span);
        }
        let mut pending: Vec<_> = first_mentions.into_iter().map(|(name, span)| (name.to_owned(), span)).collect();
        pending.sort_by_key(|&(_, span)| std::cmp::Reverse(span));
        let module = ModuleFile { name, file, is_interface, imports: HashMap::new() };
        self.open.push(Open { module, identity: self.identity(path), tokens, pending });
    }

    /// The same for every path to one file.
    fn identity(&self, path: &Path) -> PathBuf {
        let on_disk = matches!(self.library, Library::Disk(..)).then(|| path.parent().map(|folder| folder.join(".")));
        let folder = on_disk.flatten().and_then(|folder| folder.canonicalize().ok());
        folder.unwrap_or_default().join(path.file_name().unwrap_or_default())
    }

    /// The module's rank, or `None` if its file has just been entered.
    fn resolve(&mut self, name: &str, span: Span) -> Result<Option<usize>> {
        let standard = standard::MODULES.iter().position(|&module| module == name);
        let Some(path) = self.library.locate(name, span.file()).filter(|_| standard != Some(PERVASIVES)) else {
            let (stem, problem) = (uncapitalized(name), format!("there is no module `{name}`"));
            let help = format!("it would be `{stem}.ept` or `{stem}.epi`, beside this file or in a `-I` directory");
            return standard.map(Some).ok_or_else(|| Diagnostic::error(NAME, span, problem).with_help(help).into());
        };
        let identity = self.identity(&path);
        if let Some(&rank) = self.ranks.get(&identity) {
            return Ok(Some(rank));
        }
        if let Some(start) = self.open.iter().position(|open| open.identity == identity) {
            let cycle: Vec<&str> = self.open[start..].iter().map(|open| open.module.name.as_str()).collect();
            return refuse(NAME, span, format!("these modules need each other: {} -> {name}", cycle.join(" -> ")));
        }
        match self.library.load(&path) {
            Ok(file) => self.enter(file),
            Err(error) => return refuse(NAME, span, format!("cannot read {}: {error}", path.display())),
        }
        Ok(None)
    }
}

fn capitalized(name: &str) -> String {
    let mut characters = name.chars();
    characters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(characters).collect()
}

pub(crate) fn uncapitalized(name: &str) -> String {
    let mut characters = name.chars();
    characters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(characters).collect()
}
