//! The map through which perf names code that no file holds.

use std::ops::Range;

use shoal_codegen::code::Code;
use shoal_ir_graph::{Backtrace, Symbols};

use crate::loaded::LoadedFunction;

/// Some of a function's code, and the name of the function that it was inlined from.
pub(crate) type Stretch = (Range<u32>, Box<str>);

pub(crate) fn inlined_stretches(symbols: &Symbols, code: &Code) -> Box<[Stretch]> {
    let mut stretches: Vec<Stretch> = Vec::new();
    for (range, position) in code.stretches() {
        let Some(call) = symbols.inlined_call(position) else { continue };
        let callee = symbols.function(call.callee());
        let name = callee.source_name().unwrap_or(callee.name());
        match stretches.last_mut() {
            Some((last, last_name)) if last.end == range.start && **last_name == *name => last.end = range.end,
            _ => stretches.push((range, name.into())),
        }
    }
    stretches.into()
}

/// The lines of `/tmp/perf-PID.map` for one function.
pub(crate) fn lines(function: &LoadedFunction) -> String {
    let mut lines = String::new();
    let mut add = |range: Range<u32>, name: &str| {
        let (address, size) = (function.address + range.start as usize, range.len());
        // perf skips a line whose name is shorter than three bytes.
        lines.extend((size > 0).then(|| format!("{address:x} {size:x} {:<3}\n", Backtrace::printable(name))));
    };
    let mut done = 0;
    for (range, name) in &function.inlined {
        add(done..range.start, &function.name);
        add(range.clone(), name);
        done = range.end;
    }
    add(done..function.size as u32, &function.name);
    lines
}
