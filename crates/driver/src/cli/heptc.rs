//! `shoal build --emit heptc`: a Heptagon module's headers, object and glue, in a directory.

use std::fs;
use std::path::{Component, Path, PathBuf};

use shoal_heptagon::Heptc;

use crate::args::Build;
use crate::build::{make_rule, object_options};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program, refuse};
use crate::output::{self, Output};
use crate::session::Session;

pub(crate) fn build(mut session: Session<'_>, input: &Input, args: &Build) -> Outcome {
    let (folder, sources) = (args.output.as_path(), &input.sources);
    let Program::Heptagon(program) = &input.program else {
        return Err(Failure::Usage("`--emit heptc` takes a Heptagon file, whose name ends in .ept or .epi".to_owned()));
    };
    if folder == Path::new("-") {
        return Err(Failure::Usage("`--emit heptc` writes several files, so -o must name a directory".to_owned()));
    }
    let heptc = program.heptc().map_err(|errors| refuse(args.options.message_format, sources, errors.as_slice()))?;
    let lower = || Ok(heptc.lower(sources));
    let mut module = session.time("lower", lower)?;
    let compiled = session.compile(&mut module, &lower, args.debug)?;
    let object = session.time("object", || compiled.object(&object_options(args))).map_err(Failure::error)?;

    let cannot_write = |path: &Path, error| Failure::Error(format!("cannot write {}: {error}", path.display()));
    fs::create_dir_all(folder).map_err(|error| cannot_write(folder, error))?;
    let texts = heptc.files(sources, &|header, interface| find_header(header, interface, input.path(), folder));
    let mut files = vec![(folder.join(heptc.object_name()), object)];
    files.extend(texts.into_iter().map(|file| (folder.join(file.name), file.text.into_bytes())));
    if heptc.is_interface()
        && let Some((path, _)) = files.iter().find(|(path, _)| is_written_by_hand(path))
    {
        return Err(Failure::Usage(format!("writing {} would overwrite a header of your own", path.display())));
    }
    if let Some(depfile) = &args.depfile {
        files.push((depfile.clone(), make_rule(&files[0].0, &input.files)?));
    }
    let outputs: Vec<Output<'_>> =
        files.iter().map(|(path, bytes)| Output { path, bytes, is_executable: false }).collect();
    output::write_together(&outputs, &input.files)?;

    // Glue from an earlier build would be compiled with the rest, and would call what is no longer there.
    let glue = folder.join(heptc.glue_name());
    if files.iter().all(|(path, _)| *path != glue) && fs::read(&glue).is_ok_and(|text| Heptc::is_generated(&text)) {
        fs::remove_file(&glue).map_err(|error| cannot_write(&glue, error))?;
    }
    session.finish();
    Ok(())
}

/// Whether this is the header of an interface's types, and neither shoal nor heptc wrote it.
fn is_written_by_hand(path: &Path) -> bool {
    const HEPTC_BANNER: &[u8] = b"/* --- Generated";
    let is_generated = |text: Vec<u8>| Heptc::is_generated(&text) || text.starts_with(HEPTC_BANNER);
    path.to_string_lossy().ends_with("_types.h") && fs::read(path).is_ok_and(|text| !is_generated(text))
}

/// The way from `folder` to a header of the user's, which lies beside its interface, beside the root, or here.
///
/// With it, `cc -I FOLDER` needs no other directory.
fn find_header(header: &str, interface: &Path, root: &Path, folder: &Path) -> Option<String> {
    let candidates = [interface.with_file_name(header), root.with_file_name(header), PathBuf::from(header)];
    let found = candidates.iter().find_map(|path| path.canonicalize().ok())?;
    let folder = folder.canonicalize().ok().filter(|folder| found.parent() != Some(folder))?;
    let shared = found.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let ascent = folder.components().skip(shared).map(|_| Component::ParentDir);
    ascent.chain(found.components().skip(shared)).collect::<PathBuf>().to_str().map(str::to_owned)
}

/// Says which nodes an output other than heptc's lacks.
pub(crate) fn warn_of_nodes_left_out(input: &Input, args: &Build) {
    if let Program::Heptagon(program) = &input.program {
        args.options.message_format.show(&input.sources, &program.nodes_left_out().collect::<Vec<_>>());
    }
}
