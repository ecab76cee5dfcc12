//! Starts a worker, and watches it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::worker::{Event, Job, PRINTED};

/// A worker that is silent for this long has hung. It is long, as the machine may be busy.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub(crate) struct Totals {
    /// Functions or programs.
    pub(crate) passed: usize,
    pub(crate) cases: usize,
    pub(crate) skipped: usize,
    /// For each pass, the cases in which it changed something.
    pub(crate) reached: BTreeMap<String, usize>,
}

impl Totals {
    pub(crate) fn add(&mut self, other: &Totals) {
        self.passed += other.passed;
        self.cases += other.cases;
        self.skipped += other.skipped;
        other.reached.iter().for_each(|(pass, count)| *self.reached.entry(pass.clone()).or_default() += count);
    }
}

#[derive(Clone)]
pub(crate) struct Failure {
    pub(crate) seed: u64,
    pub(crate) variant: usize,
    pub(crate) variant_name: String,
    /// The pass, `codegen`, `text`, or `front end`.
    pub(crate) culprit: String,
    pub(crate) message: String,
}

/// Runs `job` until its first failure. The worker's files are left in `directory`, if there is one.
pub(crate) fn run(job: &Job, directory: Option<&Path>) -> io::Result<(Totals, Option<Failure>)> {
    let temporary = tempfile::tempdir()?;
    let directory = directory.unwrap_or(temporary.path());
    let mut worker = Command::new(std::env::current_exe()?)
        .arg("--worker")
        .arg(directory)
        .env("RUST_BACKTRACE", "0")
        .stdin(Stdio::piped())
        .stdout(File::create(directory.join(PRINTED))?)
        .stderr(Stdio::piped())
        .spawn()?;
    let (Some(mut input), Some(errors)) = (worker.stdin.take(), worker.stderr.take()) else {
        unreachable!("both are piped")
    };
    input.write_all(job.encode().as_bytes())?;
    drop(input);
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(errors).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });

    let (mut totals, mut chatter) = (Totals::default(), String::new());
    // The case in progress, as it will be reported if it fails.
    let mut current: Option<Failure> = None;
    let mut reached = BTreeMap::new();
    let has_hung = loop {
        // Before the first case, the C compiler is at work.
        let line = match lines.recv_timeout(if current.is_some() { PATIENCE } else { 30 * PATIENCE }) {
            Ok(line) => line,
            Err(error) => break error == RecvTimeoutError::Timeout,
        };
        match (Event::parse(&line), &mut current) {
            (Some(Event::Case(seed)), _) => {
                let (variant_name, culprit) = ("no passes".to_owned(), "front end".to_owned());
                current = Some(Failure { seed, variant: 0, variant_name, culprit, message: String::new() });
            }
            (Some(Event::Variant(index, name)), Some(case)) => {
                (case.variant, case.variant_name, case.culprit) = (index, name, "the pipeline".to_owned());
            }
            (Some(Event::Stage(name)), Some(case)) => case.culprit = name,
            (Some(Event::Changed), Some(case)) => _ = reached.insert(case.culprit.clone(), 1),
            (Some(Event::Failed(message)), Some(case)) => case.message = message,
            (Some(Event::Passed(weight)), _) => {
                let (cases, skipped) = ((weight > 0).into(), (weight == 0).into());
                totals.add(&Totals { passed: weight, cases, skipped, reached: std::mem::take(&mut reached) });
                current = None;
            }
            _ => chatter += &format!("\n  {line}"),
        }
    };
    if has_hung {
        worker.kill()?;
    }
    let status = worker.wait()?;
    fs::remove_file(directory.join(PRINTED))?;
    let Some(mut failure) = current else {
        return if status.success() {
            Ok((totals, None))
        } else {
            Err(io::Error::other(format!("a worker failed:{chatter}")))
        };
    };
    if failure.message.is_empty() {
        failure.message = if has_hung { "it hangs".to_owned() } else { format!("it ends with {status}") };
    }
    failure.message += &chatter;
    Ok((totals, Some(failure)))
}
