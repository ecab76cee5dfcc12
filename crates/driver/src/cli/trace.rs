//! `shoal run --node`: stepping a Heptagon node from a trace.

use std::io::Read;

use shoal::ir::FuncId;
use shoal_heptagon::Trace;
use shoal_source::{MAX_FILE_BYTES, Sources};

use crate::args::Program;
use crate::engine::{self, Call, Kind};
use crate::failure::{Failure, Outcome};
use crate::output;
use crate::session::Session;

const CHUNK_BYTES: usize = 1 << 16;

pub(crate) fn run(
    session: Session<'_>,
    program: &Program,
    kind: Kind,
    nodes: &shoal_heptagon::Program,
    sources: &Sources,
) -> Outcome {
    let lower = || {
        program.node.as_ref().and_then(|name| nodes.lower_for_trace(sources, name)).ok_or_else(|| {
            let problem = program
                .node
                .as_ref()
                .map_or("say which node to run with --node".to_owned(), |name| format!("there is no node `{name}`"));
            Failure::Usage(format!("{problem}; the file has: {}", nodes.node_names().collect::<Vec<_>>().join(", ")))
        })
    };
    let (module, trace) = lower()?;
    let find = |name| module.find_function(name).ok_or_else(|| Failure::Bug(format!("the node has no `{name}`")));
    let (reset, step) = (find(Trace::RESET)?, find(Trace::STEP)?);
    let first = std::cell::Cell::new(Some(module));
    let module = || first.take().map_or_else(|| Ok(lower()?.0), Ok);
    engine::with_loaded(kind, session, program, &module, |_, call| {
        let mut pending = String::new();
        let outcome = step_through(&trace, reset, step, call, &mut pending);
        outcome.and(output::print(pending.as_bytes()))
    })
}

/// Leaves in `pending` the output that is yet to be printed.
fn step_through(trace: &Trace<'_>, reset: FuncId, step: FuncId, call: Call<'_>, pending: &mut String) -> Outcome {
    let [mut inputs, mut outputs, mut instance] =
        [trace.input_size(), trace.output_size(), trace.instance_size()].map(|size| vec![0u8; size + 1]);
    let address = |buffer: &mut Vec<u8>| buffer.as_mut_ptr().expose_provenance() as i64;
    call(reset, &[address(&mut instance)])?;

    let (mut stdin, mut decoder) = (std::io::stdin().lock(), encoding_rs::UTF_8.new_decoder());
    let (mut bytes, mut text, mut number) = ([0; CHUNK_BYTES], String::new(), 0u64);
    loop {
        // Whoever drives the node through a pipe must see each answer before asking the next question.
        output::print(std::mem::take(pending).as_bytes())?;
        let count =
            stdin.read(&mut bytes).map_err(|error| Failure::Error(format!("cannot read the trace: {error}")))?;
        let (is_last, old) = (count == 0, text.len());
        text.reserve(4 * CHUNK_BYTES);
        _ = decoder.decode_to_string(&bytes[..count], &mut text, is_last);

        let whole = if is_last { text.len() } else { text[old..].rfind('\n').map_or(0, |last| old + last + 1) };
        for line in text.drain(..whole).as_str().lines() {
            number += 1;
            if !trace.is_instant(line) {
                continue;
            }
            let read = trace.read_inputs(line, &mut inputs);
            read.map_err(|error| Failure::Error(format!("<stdin>:{number}:{}: {error}", error.column())))?;
            call(step, &[address(&mut inputs), address(&mut outputs), address(&mut instance)])?;
            trace.write_outputs(&inputs, &outputs, pending);
            if trace.may_print() || pending.len() > CHUNK_BYTES {
                engine::flush_c_output();
                output::print(std::mem::take(pending).as_bytes())?;
            }
        }
        if is_last {
            return Ok(());
        }
        if text.len() > MAX_FILE_BYTES {
            return Err(Failure::Error(format!(
                "<stdin>:{}:1: the line is longer than {MAX_FILE_BYTES} bytes",
                number + 1
            )));
        }
    }
}
