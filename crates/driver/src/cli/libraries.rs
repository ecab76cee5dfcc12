//! Finding a program's externs in the libraries that `-l` names, so that `run` takes whatever `build` does.
#![allow(unsafe_code)] // The libraries are loaded, and so their initializers run. The user named them.

use std::error::Error;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_NOW};
use shoal::ir::{Linkage, Symbols};

use crate::args::Program;
use crate::failure::{Failure, Outcome};
use crate::link;

/// These are always there, and their unversioned files are linker scripts or empty archives.
const PARTS_OF_LIBC: [&str; 5] = ["c", "m", "pthread", "dl", "rt"];

/// The imports that the libraries supply, with their addresses. The engines look for the others in libc and libm.
///
/// The libraries stay loaded: their threads and exit handlers outlive the program's `main`.
pub(crate) fn addresses<'a>(symbols: &'a Symbols, program: &Program) -> Outcome<Vec<(&'a str, *const ())>> {
    let functions = symbols.functions().map(|(_, function)| (function.name(), function.linkage()));
    let data = symbols.all_data().map(|(_, data)| (data.name(), data.linkage()));
    let imports: Vec<&str> =
        functions.chain(data).filter(|&(_, linkage)| linkage == Linkage::Import).map(|(name, _)| name).collect();

    let libraries = open(program, &imports)?.leak();
    // SAFETY: only the address is taken.
    let look_in = |library: &Library, name| Some(*unsafe { library.get::<*const ()>(name) }.ok()?);
    let find = |name| libraries.iter().find_map(|library| look_in(library, name)).or_else(|| linked_statically(name));
    Ok(imports.into_iter().filter_map(|name| Some((name, find(name)?))).collect())
}

fn open(program: &Program, imports: &[&str]) -> Outcome<Vec<Library>> {
    let directories = &program.options.directories;
    let mut libraries = Vec::new();
    for name in program.libraries.iter().filter(|name| !PARTS_OF_LIBC.contains(&name.as_str())) {
        let file = link::find_library(name, directories).unwrap_or_else(|| PathBuf::from(format!("lib{name}.so")));
        match load(&file, RTLD_NOW) {
            Ok(library) => libraries.push(library),
            // It may be a linker script or an archive, or need another library, or be where only the linker looks.
            Err(problem) => {
                // Unloading those before it would run their initializers twice.
                std::mem::forget(libraries);
                let needs_cc =
                    format!("cannot load the library `{name}`: {problem}; and `cc` is not on PATH to link it");
                let open = |path: &Path| load(path, RTLD_LAZY).map_err(Failure::Error);
                return Ok(vec![link::gateway(imports, &program.libraries, directories, &needs_cc, open)?]);
            }
        }
    }
    Ok(libraries)
}

fn load(file: &Path, binding: libc::c_int) -> Result<Library, String> {
    // SAFETY: see the top of the file.
    unsafe { Library::open(Some(file), binding) }.map_err(|error| error.source().unwrap_or(&error).to_string())
}

/// The functions that glibc links into each executable, and leaves out of its shared library.
fn linked_statically(name: &str) -> Option<*const ()> {
    match name {
        "atexit" => Some(libc::atexit as *const ()),
        "pthread_atfork" => Some(libc::pthread_atfork as *const ()),
        #[cfg(target_os = "linux")]
        "at_quick_exit" => {
            unsafe extern "C" {
                fn at_quick_exit(handler: extern "C" fn()) -> libc::c_int;
            }
            Some(at_quick_exit as *const ())
        }
        _ => None,
    }
}
