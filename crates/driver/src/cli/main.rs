//! The `shoal` command. `docs/cli.md` is its manual.

mod args;
mod build;
mod check;
mod engine;
mod entry;
mod explore;
mod failure;
mod input;
mod link;
mod output;
mod rewrite;
mod run;
mod session;
mod trace;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use args::{Cli, Command};
use engine::Kind;
use failure::Outcome;

/// A compiler makes many short-lived tables, and this serves them quicker than libc does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    dispatch(Cli::parse().command).unwrap_or_else(failure::Failure::report)
}

fn dispatch(command: Command) -> Outcome<ExitCode> {
    match command {
        Command::Run { print, perf_map, program } => return run::run(&program, Kind::Native { perf_map }, print),
        Command::Eval { fuel, program } => return run::run(&program, Kind::Interpreted { fuel }, true),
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
