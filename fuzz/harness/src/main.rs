//! The differential fuzzer, which `cargo xtask fuzz` runs. `docs/testing.md` describes it.
//!
//! Cases run in worker processes, which are this program again, so that a crash or a hang is just another failure.
//!
//! # Invariants
//! - A generator and a seed fix the case and all that is done with it.
//! - A failure is reported shrunk, with the first pass after which the program means something else.

mod case;
mod choices;
mod engine;
mod ir;
mod moving;
mod oracle;
mod shrink;
mod simple;
mod supervisor;
mod wasm;
mod worker;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::Parser;
use clap::builder::ArgPredicate::IsPresent;

use case::Generator;
use supervisor::{Failure, Totals};
use worker::Job;

/// Runs generated programs after each pass and natively, and shrinks any that goes wrong.
#[derive(Parser)]
#[command(bin_name = "cargo xtask fuzz")]
struct Arguments {
    /// How many WebAssembly modules to test; without this, none if another count is given
    #[arg(long, default_value_t = 1000, value_name = "N")]
    #[arg(default_value_ifs = [("ir", IsPresent, "0"), ("simple", IsPresent, "0")])]
    wasm: usize,
    /// How many IR functions to test
    #[arg(long, default_value_t = 2000, value_name = "N")]
    ir: usize,
    /// How many Simple programs to test, which needs gcc
    #[arg(long, default_value_t = 200, value_name = "N")]
    simple: usize,
    /// The seed of the first case
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many workers to run at once
    #[arg(short, long, default_value = "1", value_name = "N")]
    jobs: std::num::NonZeroUsize,
    /// Stress the collector in every case, and not just in some
    #[arg(long)]
    stress_heap: bool,
    /// Stop a generator after this many failures
    #[arg(long, default_value_t = 1, value_name = "N")]
    failures: usize,
    /// How long to spend on shrinking a failure
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    shrink: u64,
    /// Where to write failures
    #[arg(long, default_value = "target/fuzz", value_name = "DIR")]
    out: PathBuf,
    /// Do the job on standard input, in this directory
    #[arg(long, hide = true)]
    worker: Option<PathBuf>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match &arguments.worker {
        Some(directory) => worker::work(directory).map(|()| 0),
        None => Generator::ALL
            .into_iter()
            .zip([arguments.ir, arguments.simple, arguments.wasm])
            .filter(|&(_, count)| count > 0)
            .map(|(generator, count)| campaign(&arguments, generator, count))
            .sum(),
    };
    match outcome {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// What the workers of one generator share.
struct Progress {
    next_seed: u64,
    totals: Totals,
    failures: usize,
}

/// Tests cases until `count` functions or programs have passed. Returns how many failed.
fn campaign(arguments: &Arguments, generator: Generator, count: usize) -> io::Result<usize> {
    let start = Instant::now();
    let progress = Mutex::new(Progress { next_seed: arguments.seed, totals: Totals::default(), failures: 0 });
    let progress_now = || progress.lock().expect("no thread panics");
    let is_over = |progress: &Progress| progress.totals.passed >= count || progress.failures >= arguments.failures;
    let next_batch = || {
        let mut progress = Some(progress_now()).filter(|progress| !is_over(progress))?;
        let size = generator.batch_size(count - progress.totals.passed);
        progress.next_seed += size;
        Some(progress.next_seed - size..progress.next_seed)
    };
    let job = |seeds| Job::seeded(generator, seeds).stressing(arguments.stress_heap);
    let run_batch = |mut seeds: Range<u64>| -> io::Result<()> {
        while !seeds.is_empty() && progress_now().failures < arguments.failures {
            let (totals, failure) = supervisor::run(&job(seeds.clone()), None)?;
            progress_now().totals.add(&totals);
            let Some(failure) = failure else { break };
            seeds.start = failure.seed + 1;
            progress_now().failures += 1;
            report(arguments, generator, &failure)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let work = || std::iter::from_fn(next_batch).try_for_each(run_batch);
        let threads: Vec<_> = (0..arguments.jobs.get()).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })?;

    let Progress { totals: Totals { passed, cases, skipped, ref reached }, failures, .. } = *progress_now();
    let what = match generator {
        Generator::Ir => format!("IR functions in {cases} modules"),
        Generator::Simple => "Simple programs".to_owned(),
        Generator::Wasm => "WebAssembly modules".to_owned(),
    };
    println!("{passed} {what} passed, {failures} failed, {skipped} ran too long to test, in {:.0?}", start.elapsed());
    let reached: Vec<String> = reached.iter().map(|(pass, count)| format!("{pass} {count}")).collect();
    if !reached.is_empty() {
        println!("  cases changed by each pass: {}", reached.join(", "));
    }
    Ok(failures)
}

fn report(arguments: &Arguments, generator: Generator, found: &Failure) -> io::Result<()> {
    let (job, failure) =
        shrink::shrink(generator, arguments.stress_heap, found, Duration::from_secs(arguments.shrink))?;
    let directory = arguments.out.join(format!("{}-{}", generator.name(), found.seed));
    std::fs::create_dir_all(&directory)?;
    supervisor::run(&job.recording(), Some(&directory))?;
    println!("`{}` is guilty, under {}: {}", failure.culprit, failure.variant_name, failure.message);
    println!("  the shrunk case is in {}", directory.display());
    let counts = Generator::ALL.map(|other| format!("--{} {}", other.name(), u8::from(other == generator))).join(" ");
    let stress = if arguments.stress_heap { " --stress-heap" } else { "" };
    println!("  again: cargo xtask fuzz {counts}{stress} --seed {}", found.seed);
    Ok(())
}
