//! Runs C twins, many to one call of the C compiler.

use std::fmt::Write;
use std::io;
use std::path::Path;
use std::process::Command;

use super::Program;

const SUPPORT: &str = include_str!("support.c");

/// What one run printed, and how it ended: its result in decimal, or the name of its trap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) output: String,
    pub(crate) end: String,
}

/// A C program that runs each twin with each of its arguments.
pub(crate) fn source(programs: &[Program]) -> String {
    let (mut text, mut calls) = (SUPPORT.to_owned(), String::new());
    for (index, program) in programs.iter().enumerate() {
        text += &program.c.replace('$', &index.to_string());
        program.arguments.iter().for_each(|arg| _ = writeln!(calls, "run(script_{index}, {arg:#x}ul);"));
    }
    format!("{text}int main(void) {{\n{calls}}}\n")
}

/// For each program, its run with each argument, unless that takes too long.
pub(crate) fn run(programs: &[Program], directory: &Path) -> io::Result<Vec<Vec<Option<Run>>>> {
    let (file, executable) = (directory.join("twins.c"), directory.join("twins"));
    std::fs::write(&file, source(programs))?;
    let flags = ["-O0", "-w", "-pipe", "-fwrapv", "-fno-builtin", "-ffp-contract=off", "-lm", "-o"];
    succeed(Command::new("gcc").arg(&file).args(flags).arg(&executable))?;
    let printed = succeed(&mut Command::new(executable))?;
    let mut runs = printed.split('\u{1}').map(|run| {
        let (output, end) = run.split_once('\u{2}').filter(|&(_, end)| end != "too_long")?;
        Some(Run { output: output.to_owned(), end: end.to_owned() })
    });
    Ok(programs.iter().map(|program| runs.by_ref().take(program.arguments.len()).collect()).collect())
}

fn succeed(command: &mut Command) -> io::Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|error| io::Error::other(format!("cannot run `{name}`: {error}")))?;
    if !output.status.success() {
        let errors: String = String::from_utf8_lossy(&output.stderr).chars().take(2000).collect();
        return Err(io::Error::other(format!("`{name}` failed on the C twins, with {}\n{errors}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
