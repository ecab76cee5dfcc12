//! `shoal build`.

use std::path::{Path, PathBuf};

use shoal::codegen::ObjectOptions;
use shoal::ir::{self, Position};
use shoal_lower::Entry;

use crate::args::{Build, Emit};
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::session::Session;
use crate::{entry, link, output};

pub(crate) fn build(args: &Build) -> Outcome {
    if args.depfile.as_ref().is_some_and(|depfile| output::is_same_file(depfile, &args.output)) {
        return Err(Failure::Usage("-o and --depfile name the same file".to_owned()));
    }
    let mut session = Session::new(&args.options)?;
    // A header must fit the objects of every level.
    let input = if args.emit == Emit::Header { session.check(&args.file)? } else { session.read(&args.file)? };
    let bytes = match args.emit {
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

    let rule = make_rule(&args.output, &input.files);
    let depfile = args.depfile.as_ref().map(|path| output::stage(path, &rule, false, &input.files)).transpose()?;
    output::stage(&args.output, &bytes, args.emit == Emit::Exe, &input.files)?.commit()?;
    depfile.map_or(Ok(()), output::Staged::commit)?;
    session.finish();
    // The process is about to end, which frees it all sooner.
    std::mem::forget(input);
    Ok(())
}

fn machine_code(session: &mut Session<'_>, input: &Input, args: &Build) -> Outcome<Vec<u8>> {
    let lower = || {
        let mut module = input.lower(if args.emit == Emit::Exe { Entry::Main } else { Entry::Object })?;
        entry::hide_print(&mut module);
        if args.emit == Emit::Exe {
            entry::add_c_main(&mut module)?;
        }
        Ok(module)
    };
    let mut module = session.time("lower", lower)?;
    let (is_program, files) = (entry::has_c_main(&module), module.files().to_vec());
    let program = session.compile(&mut module, &lower, args.debug || args.emit == Emit::Asm)?;
    if args.emit == Emit::Asm {
        let lines: Vec<Vec<&str>> =
            files.iter().map(|path| input.text_of(path).unwrap_or_default().lines().collect()).collect();
        let source_line =
            |position: Position| Some(lines[position.file()?.index()].get(position.line() as usize - 1)?.to_string());
        return Ok(session.time("print", || program.assembly(source_line)).into_bytes());
    }

    let directory = std::env::current_dir().unwrap_or_default();
    let options =
        ObjectOptions::default().executable(is_program).debug(args.debug).directory(directory.to_string_lossy());
    let object = session.time("object", || program.object(&options)).map_err(Failure::error)?;
    match args.emit {
        Emit::Exe => session.time("link", || link::executable(&object, &args.libraries, &args.options.directories)),
        _ => Ok(object),
    }
}

/// `target: files`, and an empty rule for each module, so that deleting one does not stop make.
fn make_rule(target: &Path, files: &[PathBuf]) -> Vec<u8> {
    let escape = |path: &Path| -> Vec<u8> {
        let escaped = |&byte: &u8| match byte {
            b' ' | b'#' | b':' => vec![b'\\', byte],
            b'$' => vec![b'$', b'$'],
            _ => vec![byte],
        };
        path.as_os_str().as_encoded_bytes().iter().flat_map(escaped).collect()
    };
    let names: Vec<Vec<u8>> = files.iter().map(|path| escape(path)).collect();
    let mut rule = [escape(target), b": ".to_vec(), names.join(&b' '), b"\n".to_vec()].concat();
    names[1..].iter().for_each(|name| rule.extend([name, &b":\n"[..]].concat()));
    rule
}
