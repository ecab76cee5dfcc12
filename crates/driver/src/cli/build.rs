//! `shoal build`.

use std::path::{Path, PathBuf};

use shoal::Level;
use shoal::codegen::ObjectOptions;
use shoal::ir::{self, Position};
use shoal_lower::Entry;

use crate::args::{Build, Emit};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program};
use crate::output::Output;
use crate::session::Session;
use crate::{entry, heptc, link, output};

pub(crate) fn build(args: &Build) -> Outcome {
    if args.depfile.as_ref().is_some_and(|depfile| output::is_same_file(depfile, &args.output)) {
        return Err(Failure::Usage("-o and --depfile name the same file".to_owned()));
    }
    let mut session = Session::new(&args.options)?;
    // A header must fit the objects of every level.
    let mut input = if args.emit == Emit::Header { session.check(&args.file)? } else { session.read(&args.file)? };
    input.grant(&args.grants)?;
    input.set_debug(args.debug, &args.options);
    let bytes = match args.emit {
        Emit::Heptc => return heptc::build(session, &input, args),
        Emit::Header => input.c_header()?.into_bytes(),
        Emit::Ir | Emit::Dot => {
            let module = session.transform(&|| input.lower(Entry::Any), session.compiler(), |compiler, module| {
                compiler.optimize(module)
            })?;
            session
                .time("print", || if args.emit == Emit::Ir { ir::text::print(&module) } else { ir::dot(&module) })
                .into_bytes()
        }
        Emit::Exe | Emit::Obj | Emit::Asm => machine_code(&mut session, &input, args)?,
    };

    heptc::warn_of_nodes_left_out(&input, args);
    let rule = if args.depfile.is_some() { make_rule(&args.output, &input.files)? } else { Vec::new() };
    let mut outputs = vec![Output { path: &args.output, bytes: &bytes, is_executable: args.emit == Emit::Exe }];
    outputs.extend(args.depfile.as_deref().map(|path| Output { path, bytes: &rule, is_executable: false }));
    output::write_together(&outputs, &input.files)?;
    session.finish();
    // The process is about to end, which frees it all sooner.
    std::mem::forget(input);
    Ok(())
}

fn machine_code(session: &mut Session<'_>, input: &Input, args: &Build) -> Outcome<Vec<u8>> {
    let way_in = if args.emit == Emit::Exe { Entry::Main } else { Entry::Object };
    let with_main = |mut module: ir::Module| -> Outcome<ir::Module> {
        entry::hide_print(&mut module);
        if args.emit == Emit::Exe {
            entry::add_c_main(&mut module)?;
        }
        Ok(module)
    };
    let lower = || with_main(input.lower(way_in)?);
    let (mut module, bodies) = session.time("lower", || match &input.program {
        Program::Wasm(guest) if args.options.level == Level::O0 => {
            guest.lower_but_bodies(way_in).and_then(|(module, bodies)| Ok((with_main(module)?, Some(bodies))))
        }
        _ => Ok((lower()?, None)),
    })?;
    let (is_program, files) = (entry::has_c_main(&module), module.files().to_vec());
    let positions = args.debug || args.emit == Emit::Asm;
    let program = match &bodies {
        Some(bodies) => session.compile_streamed(&mut module, (bodies, input.path()), &lower, positions)?,
        None => session.compile(&mut module, &lower, positions)?,
    };
    if args.emit == Emit::Asm {
        let lines: Vec<Vec<&str>> =
            files.iter().map(|path| input.text_of(path).unwrap_or_default().lines().collect()).collect();
        let source_line =
            |position: Position| Some(lines[position.file()?.index()].get(position.line() as usize - 1)?.to_string());
        return Ok(session.time("print", || program.assembly(source_line)).into_bytes());
    }

    let options = object_options(args).executable(is_program);
    let object = session.time("object", || program.object(&options)).map_err(Failure::error)?;
    match args.emit {
        Emit::Exe => session.time("link", || link::executable(&object, &args.libraries, &args.options.directories)),
        _ => Ok(object),
    }
}

pub(crate) fn object_options(args: &Build) -> ObjectOptions {
    let directory = std::env::current_dir().unwrap_or_default();
    ObjectOptions::default().debug(args.debug).directory(directory.to_string_lossy())
}

/// `target: files`, and an empty rule for each module, so that deleting one does not stop make.
pub(crate) fn make_rule(target: &Path, files: &[PathBuf]) -> Outcome<Vec<u8>> {
    let names = files.iter().map(|path| escape_for_make(path, true)).collect::<Outcome<Vec<_>>>()?;
    let mut rule = [escape_for_make(target, false)?, b": ".to_vec(), names.join(&b' '), b"\n".to_vec()].concat();
    for path in &files[1..] {
        rule.extend([escape_for_make(path, false)?, b":\n".to_vec()].concat());
    }
    Ok(rule)
}

fn escape_for_make(path: &Path, is_prerequisite: bool) -> Outcome<Vec<u8>> {
    let name = path.as_os_str().as_encoded_bytes();
    if name.contains(&b'\n') || name.ends_with(b"\\") {
        let problem = "a Make rule cannot hold a name with a line break, or one that ends in a backslash";
        return Err(Failure::Error(format!("cannot write the dependency on {path:?}: {problem}")));
    }
    let (mut escaped, mut backslashes) = (Vec::new(), 0);
    for &byte in name {
        match byte {
            // Backslashes are plain, except before one that escapes: there they count in pairs.
            b' ' | b'\t' | b'#' | b':' => escaped.extend(std::iter::repeat_n(b'\\', backslashes + 1)),
            b'|' if is_prerequisite => escaped.extend(std::iter::repeat_n(b'\\', backslashes + 1)),
            // Make looks for a semicolon twice, and halves the backslashes each time.
            b';' => escaped.extend(std::iter::repeat_n(b'\\', 3 * (backslashes + 1))),
            b'$' => escaped.push(b'$'),
            _ => {}
        }
        escaped.push(byte);
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    Ok(escaped)
}
