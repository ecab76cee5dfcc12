//! What it costs to run a command.
#![allow(unsafe_code)] // Only `wait4` tells what one child used.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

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
    let start = Instant::now();
    let mut child =
        command.stdout(Stdio::piped()).spawn().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let mut output = String::new();
    child.stdout.take().ok_or("no pipe")?.read_to_string(&mut output)?;
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, and the child is ours.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::wait4(child.id() as libc::pid_t, &raw mut status, 0, &raw mut usage);
        usage
    };
    if status != 0 {
        return Err(format!("{command:?} failed").into());
    }
    let cpu = [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    Ok(Cost {
        cpu,
        wall: start.elapsed().as_secs_f64(),
        megabytes: usage.ru_maxrss as f64 / 1024.0,
        output: output.trim().to_owned(),
    })
}
