//! What it costs to run a command.

use std::io::Read;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use wait4::{ResUse, Wait4};

use crate::Outcome;

#[derive(Clone, Debug)]
pub(crate) struct Cost {
    /// User and system time, in seconds.
    pub(crate) cpu: f64,
    pub(crate) wall: f64,
    pub(crate) megabytes: f64,
    pub(crate) output: String,
}

/// The least of each figure over some runs of a command that must succeed.
pub(crate) fn least(rounds: usize, command: &mut Command) -> Outcome<Cost> {
    (1..rounds).try_fold(once(command)?, |best, _| {
        let next = once(command)?;
        Ok(Cost {
            cpu: best.cpu.min(next.cpu),
            wall: best.wall.min(next.wall),
            megabytes: best.megabytes.min(next.megabytes),
            ..best
        })
    })
}

pub(crate) fn once(command: &mut Command) -> Outcome<Cost> {
    let (cost, status) = whatever_the_status(command)?;
    if status.success() { Ok(cost) } else { Err(format!("{command:?} failed").into()) }
}

pub(crate) fn whatever_the_status(command: &mut Command) -> Outcome<(Cost, ExitStatus)> {
    let start = Instant::now();
    let mut child =
        command.stdout(Stdio::piped()).spawn().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let mut output = String::new();
    child.stdout.take().ok_or("no pipe")?.read_to_string(&mut output)?;
    let ResUse { status, rusage } = child.wait4()?;
    let (cpu, wall) = ((rusage.utime + rusage.stime).as_secs_f64(), start.elapsed().as_secs_f64());
    Ok((
        Cost { cpu, wall, megabytes: rusage.maxrss as f64 / f64::from(1 << 20), output: output.trim().to_owned() },
        status,
    ))
}
