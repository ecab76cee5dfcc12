//! What `cargo xtask prove [NAME...]` runs. `docs/proofs.md` says what it shows, and what it takes on trust.
//!
//! It needs `z3` on the path. No verdict depends on time or chance: the solver's budget is in steps, and samples are
//! drawn from a fixed seed.
#![recursion_limit = "512"]

mod conditions;
mod division;
mod formula;
mod loops;
mod operations;
mod rules;
mod solver;
mod stamps;
mod values;

use std::process::ExitCode;

use solver::Solver;

/// An error is a failure: a counterexample, or why there could be no proof.
type Outcome<T = Verdict> = Result<T, String>;

enum Verdict {
    /// It holds for every type and value.
    Proved,
    /// It is proved or checked in full only within these bounds.
    Bounded(String),
    /// A test of the prover itself has passed.
    Passed,
}

struct Claim {
    name: String,
    check: Box<dyn Fn(&mut Solver) -> Outcome>,
}

impl Claim {
    fn new(name: impl Into<String>, check: impl Fn(&mut Solver) -> Outcome + 'static) -> Self {
        Self { name: name.into(), check: Box::new(check) }
    }
}

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    match prove(&wanted) {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Checks the claims whose names hold one of the `wanted` words, or all. Gives the number that failed.
fn prove(wanted: &[String]) -> Outcome<usize> {
    let groups =
        [operations::claims, rules::claims, stamps::claims, conditions::claims, loops::claims, division::claims];
    let mut claims: Vec<Claim> = groups.into_iter().flat_map(|group| group()).collect();
    if let Some(word) = wanted.iter().find(|&word| !claims.iter().any(|claim| claim.name.contains(word))) {
        return Err(format!("nothing to prove has `{word}` in its name"));
    }
    claims.retain(|claim| wanted.is_empty() || wanted.iter().any(|word| claim.name.contains(word)));

    let mut solver = Solver::start()?;
    let (mut proved, mut bounded, mut failed) = (0, 0, 0);
    for Claim { name, check } in &claims {
        match check(&mut solver) {
            Ok(Verdict::Passed) => println!("passed   {name}"),
            Ok(Verdict::Proved) => {
                println!("proved   {name}");
                proved += 1;
            }
            Ok(Verdict::Bounded(bounds)) => {
                println!("bounded  {name}: {bounds}");
                bounded += 1;
            }
            Err(why) => {
                println!("FAILED   {name}: {why}");
                failed += 1;
            }
        }
    }
    println!("{proved} proved, {bounded} bounded, {failed} failed");
    Ok(failed)
}
