//! `shoal run --node`: stepping a Heptagon node from a trace.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use shoal::ir::FuncId;
use shoal_heptagon::Trace;
use shoal_source::{MAX_FILE_BYTES, Sources};

use crate::args::Program;
use crate::engine::{self, Call, Kind};
use crate::failure::{Failure, Outcome};
use crate::output;
use crate::session::Session;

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
        output::print(pending.as_bytes()).and(outcome)
    })
}

/// Leaves in `pending` the output that is yet to be printed.
fn step_through(trace: &Trace<'_>, reset: FuncId, step: FuncId, call: Call<'_>, pending: &mut String) -> Outcome {
    let [mut inputs, mut outputs, mut instance] =
        [trace.input_size(), trace.output_size(), trace.instance_size()].map(|size| vec![0u8; size + 1]);
    let address = |buffer: &mut Vec<u8>| buffer.as_mut_ptr().expose_provenance() as i64;
    call(reset, &[address(&mut instance)])?;

    let mut reader = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(std::io::stdin()));
    let mut bytes = Vec::new();
    for number in 1u64.. {
        // Whoever drives the node through a pipe must see each answer before the next question.
        if trace.may_print() || !reader.buffer().contains(&b'\n') {
            output::print(std::mem::take(pending).as_bytes())?;
        }
        let fail = |column: usize, message: &dyn std::fmt::Display| {
            Failure::Error(format!("<stdin>:{number}:{column}: {message}"))
        };
        bytes.clear();
        match reader
            .by_ref()
            .take(MAX_FILE_BYTES as u64)
            .read_until(b'\n', &mut bytes)
            .map_err(|error| fail(1, &error))?
        {
            0 => break,
            length if length == MAX_FILE_BYTES as usize => {
                return Err(fail(1, &format!("the line has {MAX_FILE_BYTES} bytes or more")));
            }
            _ => {}
        }
        let line = String::from_utf8_lossy(&bytes);
        if trace.is_instant(&line) {
            trace.read_inputs(&line, &mut inputs).map_err(|error| fail(error.column(), &error))?;
            call(step, &[address(&mut inputs), address(&mut outputs), address(&mut instance)])?;
            if trace.may_print() {
                engine::flush_c_output();
            }
            trace.write_outputs(&inputs, &outputs, pending);
        }
    }
    Ok(())
}
