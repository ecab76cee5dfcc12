//! The process that runs cases, and what it is told and tells.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use shoal_ir_graph::{Collection, Module};

use crate::case::{Case, Generator};
use crate::choices::Choices;
use crate::engine::Engine;
use crate::oracle::{self, Oracle, Scrutiny, Verdict};
use crate::simple::{self, Program, twin};
use crate::wasm;

/// The file, in a worker's directory, that its standard output goes to.
pub(crate) const PRINTED: &str = "printed";

/// The cases for one worker. It stops at the first that fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Job {
    generator: Generator,
    pub(crate) seeds: Range<u64>,
    /// To try just this variant, pass by pass, on the case that this tape gives.
    replay: Option<(usize, Vec<u32>)>,
    /// Whether to leave the case in the worker's directory.
    is_recorded: bool,
    /// Whether every case has a stressed collector.
    stresses_heap: bool,
}

impl Job {
    pub(crate) fn seeded(generator: Generator, seeds: Range<u64>) -> Self {
        Self { generator, seeds, replay: None, is_recorded: false, stresses_heap: false }
    }

    pub(crate) fn replay(generator: Generator, seed: u64, variant: usize, tape: Vec<u32>) -> Self {
        Self { replay: Some((variant, tape)), ..Self::seeded(generator, seed..seed + 1) }
    }

    pub(crate) fn recording(self) -> Self {
        Self { is_recorded: true, ..self }
    }

    pub(crate) fn stressing(self, stresses_heap: bool) -> Self {
        Self { stresses_heap, ..self }
    }

    /// Gives half of the cases a stressed collector: private and shared by turns, as far as the case allows.
    fn choose_heap(&self, module: &mut Module, seed: u64) {
        if self.stresses_heap || seed % 14 < 7 {
            let may_be_private = module.collection().is_none_or(|collection| !collection.is_shared());
            let mut stressed = module.clone();
            stressed.set_collection(Collection::default().private(may_be_private && seed % 5 < 3).stressed(true));
            // A collected heap rules out thread-local data, and some tail calls.
            if shoal_ir_graph::verify(&stressed).is_ok() {
                *module = stressed;
            }
        }
    }

    pub(crate) fn encode(&self) -> String {
        let flags = [self.generator as u64, self.is_recorded.into(), self.stresses_heap.into()];
        let head = flags.into_iter().chain([self.seeds.start, self.seeds.end]);
        let rest = self
            .replay
            .iter()
            .flat_map(|(variant, tape)| [*variant as u64].into_iter().chain(tape.iter().map(|&choice| choice.into())));
        head.chain(rest).map(|number: u64| format!("{number} ")).collect()
    }

    fn decode(text: &str) -> Option<Self> {
        let numbers: Vec<u64> = text.split_whitespace().map(|word| word.parse().ok()).collect::<Option<_>>()?;
        let (&[generator, is_recorded, stresses_heap, start, end], rest) = numbers.split_first_chunk()?;
        let replay = rest
            .split_first()
            .map(|(&variant, tape)| (variant as usize, tape.iter().map(|&choice| choice as u32).collect()));
        Some(Self {
            generator: *Generator::ALL.get(generator as usize)?,
            seeds: start..end,
            replay,
            is_recorded: is_recorded == 1,
            stresses_heap: stresses_heap == 1,
        })
    }

    fn choices(&self, seed: u64) -> Choices {
        self.replay.as_ref().map_or_else(|| Choices::seeded(seed), |(_, tape)| Choices::replaying(tape.clone()))
    }
}

/// A line of a worker's standard error. Each step is announced first, in case it never ends.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Case(u64),
    Variant(usize, String),
    Stage(String),
    /// The stage has changed some graph.
    Changed,
    /// With how many functions or programs the case counts as. Zero means that it was too long to test.
    Passed(usize),
    Failed(String),
}

impl Event {
    pub(crate) fn announce(&self) {
        let line = match self {
            Event::Case(seed) => format!("@case {seed}\n"),
            Event::Variant(index, name) => format!("@variant {index} {name}\n"),
            Event::Stage(name) => format!("@stage {name}\n"),
            Event::Changed => "@changed \n".to_owned(),
            Event::Passed(weight) => format!("@passed {weight}\n"),
            Event::Failed(message) => format!("@failed {}\n", message.replace('\n', " ")),
        };
        // If the supervisor has gone, there is no one to tell.
        _ = io::stderr().write_all(line.as_bytes());
    }

    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (word, rest) = line.split_once(' ')?;
        Some(match word {
            "@case" => Event::Case(rest.parse().ok()?),
            "@variant" => rest
                .split_once(' ')
                .and_then(|(index, name)| Some(Event::Variant(index.parse().ok()?, name.to_owned())))?,
            "@stage" => Event::Stage(rest.to_owned()),
            "@changed" => Event::Changed,
            "@passed" => Event::Passed(rest.parse().ok()?),
            "@failed" => Event::Failed(rest.to_owned()),
            _ => return None,
        })
    }
}

/// Does the job on standard input.
pub(crate) fn work(directory: &Path) -> io::Result<()> {
    let job = Job::decode(&io::read_to_string(io::stdin())?).ok_or_else(|| io::Error::other("the job is malformed"))?;
    let engine = Engine { printed: File::open(directory.join(PRINTED))? };
    let mut programs: Vec<Program> = Vec::new();
    let mut runs = Vec::new();
    if job.generator == Generator::Simple {
        programs.extend(job.seeds.clone().map(|seed| simple::generate(&mut job.choices(seed))));
        fs::write(directory.join(simple::SUPPORT.0), simple::SUPPORT.1)?;
        runs = twin::run(&programs, directory)?;
    }
    for (index, seed) in job.seeds.clone().enumerate() {
        Event::Case(seed).announce();
        let record = job.is_recorded.then_some(directory);
        let test_ir = |mut case: Case| {
            job.choose_heap(&mut case.module, seed);
            test(&job, &engine, &case, seed, directory)
        };
        let verdict = match job.generator {
            Generator::Ir => Case::of_ir(&mut job.choices(seed)).and_then(test_ir),
            Generator::Simple => {
                let program = &programs[index];
                if job.is_recorded {
                    let text = format!("// Run with each of {:?}.\n{}", program.arguments, program.simple);
                    fs::write(directory.join("case.smp"), text)?;
                }
                Case::of_simple(program, &runs[index], directory).and_then(test_ir)
            }
            Generator::Wasm => {
                wasm::test(&mut job.choices(seed), seed, job.replay.as_ref().map(|&(variant, _)| variant), record)
            }
        };
        match verdict {
            Ok(weight) => Event::Passed(weight).announce(),
            Err(message) => {
                Event::Failed(message).announce();
                break;
            }
        }
    }
    Ok(())
}

fn test(job: &Job, engine: &Engine, case: &Case, seed: u64, directory: &Path) -> Verdict<usize> {
    let Some(oracle) = Oracle::new(engine, case, seed, job.is_recorded.then_some(directory))? else { return Ok(0) };
    if seed.is_multiple_of(16) {
        oracle.check_text()?;
    }
    match job.replay {
        Some((variant, _)) => oracle.check(variant, Scrutiny::EachPass)?,
        None => oracle::plan(seed).into_iter().try_for_each(|(variant, scrutiny)| oracle.check(variant, scrutiny))?,
    }
    Ok(case.weight)
}
