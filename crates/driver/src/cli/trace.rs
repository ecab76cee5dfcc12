//! `shoal run --node`: stepping a Heptagon node from a trace.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use shoal::ir::FuncId;
use shoal_heptagon::limits::MAX_SIGNALS;
use shoal_heptagon::{Trace, Waveform};
use shoal_source::MAX_FILE_BYTES;

use crate::args::Program;
use crate::engine::{self, Call, Kind};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, refuse};
use crate::output;
use crate::session::Session;

const CHUNK_BYTES: usize = 1 << 16;

pub(crate) fn run(
    session: Session<'_>,
    program: &Program,
    kind: Kind,
    nodes: &shoal_heptagon::Program,
    input: &Input,
) -> Outcome {
    let name = program.node.as_deref();
    if let Some(obstacle) = name.and_then(|name| nodes.trace_obstacle(name)) {
        return Err(refuse(program.options.message_format, &input.sources, &[obstacle]));
    }
    let lower =
        || name.and_then(|name| nodes.lower_for_trace(&input.sources, name)).ok_or_else(|| no_such_node(name, nodes));
    let (module, trace) = lower()?;
    let find = |name| module.find_function(name).ok_or_else(|| Failure::Bug(format!("the node has no `{name}`")));
    let (reset, step) = (find(Trace::RESET)?, find(Trace::STEP)?);
    let first = std::cell::Cell::new(Some(module));
    let module = || first.take().map_or_else(|| Ok(lower()?.0), Ok);
    engine::with_loaded(kind, session, program, &module, |_, call| {
        let dump = program.vcd.as_deref().map(|path| Dump::create(path, &trace, input)).transpose()?;
        let mut results = Results { pending: String::new(), dump };
        let outcome = step_through(&trace, reset, step, call, &mut results);
        outcome.and(results.flush())
    })
}

fn no_such_node(name: Option<&str>, nodes: &shoal_heptagon::Program) -> Failure {
    let problem = match name {
        Some(name) if nodes.is_generic(name) => format!("`{name}` has static parameters, so run a node that calls it"),
        Some(name) => format!("there is no node `{name}`"),
        None => "say which node to run with --node".to_owned(),
    };
    match nodes.node_names().collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => Failure::Usage(format!("{problem}; the file has none that can run")),
        names => Failure::Usage(format!("{problem}; the file has: {names}")),
    }
}

/// Where the results of a run go. Both grow by whole instants, so they are valid wherever the run ends.
struct Results<'a> {
    /// The output trace that is yet to be printed.
    pending: String,
    dump: Option<Dump<'a>>,
}

impl Results<'_> {
    fn is_large(&self) -> bool {
        self.pending.len() + self.dump.as_ref().map_or(0, |dump| dump.pending.len()) > CHUNK_BYTES
    }

    fn flush(&mut self) -> Outcome {
        engine::flush_c_output();
        self.dump.as_mut().map_or(Ok(()), Dump::flush)?;
        output::print(std::mem::take(&mut self.pending).as_bytes())
    }
}

/// The file of `--vcd`.
struct Dump<'a> {
    path: &'a Path,
    file: File,
    waveform: Waveform<'a>,
    pending: String,
}

impl<'a> Dump<'a> {
    fn create(path: &'a Path, trace: &'a Trace<'a>, input: &Input) -> Outcome<Self> {
        if path == Path::new("-") {
            return Err(Failure::Usage("--vcd needs a file, since the output trace takes standard output".to_owned()));
        }
        let too_large = || Failure::Error(format!("the waveform would have more than {MAX_SIGNALS} signals"));
        let waveform = trace.waveform().ok_or_else(too_large)?;
        let inputs = [input.files.as_slice(), &["/dev/stdin".into()]].concat();
        output::write(path, b"", &inputs)?;
        let file = File::options().append(true).open(path).map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path, file, pending: waveform.header().to_owned(), waveform })
    }

    fn flush(&mut self) -> Outcome {
        self.file
            .write_all(std::mem::take(&mut self.pending).as_bytes())
            .map_err(|error| cannot_write(self.path, &error))
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Failure {
    Failure::Error(format!("cannot write {}: {error}", path.display()))
}

fn step_through(trace: &Trace<'_>, reset: FuncId, step: FuncId, call: Call<'_>, results: &mut Results<'_>) -> Outcome {
    let [mut inputs, mut outputs, mut instance] =
        [trace.input_size(), trace.output_size(), trace.instance_size()].map(|size| vec![0u8; size + 1]);
    let address = |buffer: &mut Vec<u8>| buffer.as_mut_ptr().expose_provenance() as i64;
    call(reset, &[address(&mut instance)])?;

    let (mut lines, mut reader, mut number) = (Lines::new(), trace.reader(), 0u64);
    loop {
        // Whoever drives the node through a pipe must see each answer before asking the next question.
        results.flush()?;
        let Some(text) = lines.next_whole_lines(number + 1)? else { return Ok(()) };
        for line in text.lines() {
            number += 1;
            let read = reader.read(line, &mut inputs);
            if !read.map_err(|error| Failure::Error(format!("<stdin>:{number}:{}: {error}", error.column())))? {
                continue;
            }
            results.dump.iter().for_each(|dump| dump.waveform.prepare(&mut instance));
            call(step, &[address(&mut inputs), address(&mut outputs), address(&mut instance)])?;
            trace.write_outputs(&inputs, &outputs, &mut results.pending);
            if let Some(Dump { waveform, pending, .. }) = &mut results.dump {
                waveform.record(&inputs, &outputs, &instance, pending);
            }
            if trace.may_print() || results.is_large() {
                results.flush()?;
            }
        }
    }
}

/// Standard input, decoded, with every kind of line end made LF.
struct Lines {
    decoder: encoding_rs::Decoder,
    /// The start of a line whose end has not come yet.
    unfinished: String,
    /// Whether the last character was a CR, to which an LF would belong.
    follows_return: bool,
    is_at_end: bool,
}

impl Lines {
    fn new() -> Self {
        Self {
            decoder: encoding_rs::UTF_8.new_decoder(),
            unfinished: String::new(),
            follows_return: false,
            is_at_end: false,
        }
    }

    /// The lines that one read completes, of which the first has this number. `None` after the last.
    fn next_whole_lines(&mut self, number: u64) -> Outcome<Option<String>> {
        if self.is_at_end {
            return Ok(None);
        }
        let (mut bytes, mut text) = ([0; CHUNK_BYTES], String::with_capacity(4 * CHUNK_BYTES));
        let read = std::io::stdin().read(&mut bytes);
        let count = read.map_err(|error| Failure::Error(format!("cannot read the trace: {error}")))?;
        self.is_at_end = count == 0;
        _ = self.decoder.decode_to_string(&bytes[..count], &mut text, self.is_at_end);

        let fresh = text.strip_prefix('\n').filter(|_| self.follows_return).unwrap_or(&text);
        let fresh = fresh.replace("\r\n", "\n").replace('\r', "\n");
        self.follows_return = text.ends_with('\r') || (text.is_empty() && self.follows_return);
        let whole = if self.is_at_end { Some(fresh.len()) } else { fresh.rfind('\n').map(|last| last + 1) };
        let Some(whole) = whole else {
            self.unfinished += &fresh;
            if self.unfinished.len() > MAX_FILE_BYTES {
                return Err(Failure::Error(format!(
                    "<stdin>:{number}:1: the line is longer than {MAX_FILE_BYTES} bytes"
                )));
            }
            return Ok(Some(String::new()));
        };
        Ok(Some(std::mem::replace(&mut self.unfinished, fresh[whole..].to_owned()) + &fresh[..whole]))
    }
}
