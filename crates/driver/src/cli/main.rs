//! The `shoal` command. `docs/cli.md` is its manual.

mod args;
mod build;
mod check;
mod engine;
mod entry;
mod explore;
mod failure;
mod heptc;
mod input;
mod libraries;
mod link;
mod memory;
mod messages;
mod output;
mod rewrite;
mod run;
mod session;
mod signals;
mod trace;
mod wasm;
mod wast;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use args::{Cli, Command};
use engine::Kind;
use failure::Outcome;

fn main() -> ExitCode {
    let (format, outcome) = match Cli::try_parse() {
        Ok(cli) => (cli.command.message_format(), dispatch(cli.command)),
        Err(usage) if usage.use_stderr() => usage.exit(),
        Err(help) => (messages::Format::Human, output::printed(help.print()).map(|()| ExitCode::SUCCESS)),
    };
    outcome.unwrap_or_else(|failure| failure.report(format))
}

fn dispatch(command: Command) -> Outcome<ExitCode> {
    match command {
        Command::Run { print, perf_map, debug, program } => {
            return run::run(&program, Kind::Native { perf_map, debug }, print);
        }
        Command::Eval { fuel, program } => return run::run(&program, Kind::Interpreted { fuel }, true),
        Command::Wast(args) => return wast::wast(&args),
        Command::Build(args) => build::build(&args)?,
        Command::Check(args) => check::check(&args)?,
        Command::Opt(args) => rewrite::opt(&args)?,
        Command::Minimize(args) => rewrite::minimize(&args)?,
        Command::Explore(args) => explore::explore(&args)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "shoal", &mut script);
            output::print(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
