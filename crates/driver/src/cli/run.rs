//! `shoal run` and `shoal eval`.

use std::cell::Cell;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use shoal::ir::{Type, fold};
use shoal_lower::Entry;

use crate::args::Program;
use crate::engine::{self, Kind};
use crate::failure::{Failure, Outcome};
use crate::session::Session;
use crate::{entry, input, output, trace};

pub(crate) fn run(program: &Program, kind: Kind, prints: bool) -> Outcome<ExitCode> {
    let mut session = Session::in_memory(&program.options)?;
    let path = Path::new(&program.words[0]);
    // A waveform shows every automaton, so none may be merged away.
    let mut input = if program.vcd.is_some() { session.check(path)? } else { session.read(path)? };
    input.grant(&program.grants)?;
    input.set_debug(matches!(kind, Kind::Native { debug: true, .. }), &program.options);
    match (&input.program, &program.node) {
        (input::Program::Heptagon(nodes), _) => {
            return trace::run(session, program, kind, nodes, &input).map(|()| ExitCode::SUCCESS);
        }
        (_, Some(_)) => return Err(Failure::Usage("--node is for Heptagon files, whose names end in .ept".to_owned())),
        (input::Program::Wasm(_), None) if prints => {
            return Err(Failure::Usage("`eval` and --print are not for WebAssembly; use plain `shoal run`".to_owned()));
        }
        (_, None) => {}
    }

    let chosen = Cell::new(None);
    let lower = || {
        let mut module = input.lower(if prints { Entry::PrintingMain } else { Entry::Main })?;
        let (entry, prints_itself) = entry::find(&module, prints)?;
        entry::keep_only(&mut module, entry);
        chosen.set(Some((entry, prints_itself)));
        Ok(module)
    };
    engine::with_loaded(kind, session, program, &lower, |module, call| {
        let (entry, prints_itself) = chosen.get().ok_or(Failure::Refused)?;
        let signature = module.function(entry).signature();
        let arguments = match signature.params() {
            [] => Vec::new(),
            [ty] => vec![ty.wrap(entry::arg(&program.words))],
            _ => vec![program.words.len() as i64, c_words(&program.words)],
        };
        let (ty, bits) = signature.result().zip(call(entry, &arguments)?).unwrap_or((Type::I64, 0));
        if prints && !prints_itself {
            engine::flush_c_output();
            return output::print(format!("{}\n", show(ty, bits)).as_bytes()).map(|()| ExitCode::SUCCESS);
        }
        Ok(ExitCode::from(if ty.is_int() { bits as u8 } else { 0 }))
    })
}

/// The address of a C `argv`, which lasts as long as the process, as the real one does.
fn c_words(words: &[OsString]) -> i64 {
    let leak = |word: &OsString| [word.as_encoded_bytes(), b"\0"].concat().leak().as_mut_ptr().expose_provenance();
    words.iter().map(leak).chain([0]).collect::<Vec<usize>>().leak().as_mut_ptr().expose_provenance() as i64
}

fn show(ty: Type, bits: i64) -> String {
    match ty {
        Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Type::F64 => format!("{:?}", fold::to_float(ty, bits)),
        Type::Ptr => format!("{bits:#x}"),
        _ => bits.to_string(),
    }
}
