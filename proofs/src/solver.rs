//! A conversation with one z3 process, in SMT-LIB.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::Outcome;

/// z3's own count of its work, which is the same on an idle machine and a busy one. This is under a second's worth.
const STEPS: u64 = 1_000_000;

pub(crate) struct Solver {
    process: Child,
    replies: BufReader<ChildStdout>,
}

/// Whether a script's assertions can all hold.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Never,
    /// They do for these bits of the terms that were asked for.
    For(Vec<i64>),
    /// The steps ran out.
    Unknown,
}

impl Solver {
    pub(crate) fn start() -> Outcome<Self> {
        let started = Command::new("z3").arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = started.map_err(|error| format!("cannot run `z3` (Debian's package z3): {error}"))?;
        let replies = BufReader::new(process.stdout.take().ok_or("z3 has no output")?);
        Ok(Self { process, replies })
    }

    /// Solves `script` from a clean state. `wanted` are bit-vectors.
    pub(crate) fn solve(&mut self, script: &str, wanted: &[String]) -> Outcome<Answer> {
        self.solve_with_patience(1, script, wanted)
    }

    /// The same, with this many times the steps.
    pub(crate) fn solve_with_patience(&mut self, patience: u64, script: &str, wanted: &[String]) -> Outcome<Answer> {
        let steps = STEPS * patience;
        let logic = if script.contains("to_fp") { "QF_FPBV" } else { "QF_BV" };
        let question = format!(
            "(reset)\n(set-logic {logic})\n{script}\n(set-option :rlimit {steps})\n(check-sat)\n(set-option :rlimit 0)"
        );
        match self.ask(&question)?.trim() {
            "unsat" => Ok(Answer::Never),
            "unknown" => Ok(Answer::Unknown),
            "sat" => wanted.iter().map(|term| self.value(term)).collect::<Outcome<_>>().map(Answer::For),
            other => Err(format!("z3 answered {other}\nto\n{script}")),
        }
    }

    fn value(&mut self, term: &str) -> Outcome<i64> {
        let reply = self.ask(&format!("(eval {term} :completion true)"))?;
        let bits = match reply.trim().split_at_checked(2) {
            Some(("#x", digits)) => u64::from_str_radix(digits, 16).ok(),
            Some(("#b", digits)) => u64::from_str_radix(digits, 2).ok(),
            _ => None,
        };
        bits.map(|bits| bits as i64).ok_or(format!("z3 gave {reply} as the value of {term}"))
    }

    fn ask(&mut self, commands: &str) -> Outcome<String> {
        const END: &str = "end of reply\n";
        let lost = |error: std::io::Error| format!("z3 has gone: {error}");
        let input = self.process.stdin.as_mut().ok_or("z3 has no input")?;
        input.write_all(format!("{commands}\n(echo \"{}\")\n", END.trim()).as_bytes()).map_err(lost)?;
        let mut reply = String::new();
        while !reply.ends_with(END) {
            if self.replies.read_line(&mut reply).map_err(lost)? == 0 {
                return Err(format!("z3 ended after saying: {reply}"));
            }
        }
        reply.truncate(reply.len() - END.len());
        Ok(reply)
    }
}

impl Drop for Solver {
    /// Waiting closes its input, at which it ends.
    fn drop(&mut self) {
        _ = self.process.wait();
    }
}
