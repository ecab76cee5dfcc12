//! Compares a case, unoptimized, with itself after each pass and as machine code.

use std::hash::{Hash, Hasher};
use std::path::Path;

use shoal::{Compiler, Error, Level, Pass, Pipeline};
use shoal_ir_graph::hash::MixedHasher;
use shoal_ir_graph::{Module, Stage, text, verify};

use crate::case::Case;
use crate::choices::Choices;
use crate::engine::{End, Engine, Outcome};
use crate::worker::Event;

/// The steps that a call of an IR case may take. A Simple program's twin has bounded its own.
const FUEL: u64 = 30_000;
/// The steps after which a call that should end is taken not to.
const GENEROUS_FUEL: u64 = 20_000_000;

/// How closely a compilation is watched, besides running its machine code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scrutiny {
    ResultOnly,
    /// The verifier, the schedule checker and the register allocator's checker.
    Checkers,
    /// Those, and the interpreter after each pass.
    EachPass,
}

/// The variants to try on the case of this seed: each level, and a pipeline that is not standard.
/// A failure is replayed under full scrutiny, so the cheaper kinds lose little.
pub(crate) fn plan(seed: u64) -> [(usize, Scrutiny); 4] {
    let turn = seed / 2 % 6;
    let in_turn = |mine| if turn == mine { Scrutiny::Checkers } else { Scrutiny::ResultOnly };
    [(0, Scrutiny::EachPass), (1, in_turn(0)), (2, in_turn(1)), (3 + seed as usize % 2, in_turn(2))]
}

/// One way to compile a case.
pub(crate) struct Variant {
    pub(crate) name: String,
    pub(crate) pipeline: Pipeline,
    pub(crate) is_shuffled: bool,
}

impl Variant {
    pub(crate) fn new(index: usize, seed: u64) -> Result<Self, Error> {
        let standard = Pipeline::default();
        let mut optional: Vec<&str> =
            standard.passes().iter().filter(|pass| !pass.is_required()).map(Pass::name).collect();
        optional.sort_unstable();
        optional.dedup();
        let mut choices = Choices::seeded(!seed);
        let (name, pipeline) = match index {
            0 => ("-O2".to_owned(), standard),
            1 => ("-O0".to_owned(), Pipeline::new(Level::O0)),
            2 => ("-O1".to_owned(), Pipeline::new(Level::O1)),
            3 if (seed / 4).is_multiple_of(4) => ("-O2 for optimized input".to_owned(), standard.for_optimized_input()),
            3 => {
                let skipped = choices.pick(&optional);
                (format!("-O2 --skip {skipped}"), standard.skip(skipped)?)
            }
            _ => {
                let mut names: Vec<&str> = (0..6).map(|_| choices.pick(&optional)).collect();
                names.retain(|&name| Pipeline::of([name]).is_ok_and(|alone| alone.check(Stage::Floating).is_ok()));
                names.extend(Pipeline::new(Level::O0).passes().iter().map(Pass::name));
                (format!("--passes {}", names.join(",")), Pipeline::of(names)?)
            }
        };
        Ok(Self { name, pipeline, is_shuffled: index >= 2 })
    }
}

/// What went wrong. The culprit is the stage last announced.
pub(crate) type Verdict<T = ()> = Result<T, String>;

pub(crate) struct Oracle<'a> {
    engine: &'a Engine,
    case: &'a Case,
    seed: u64,
    reference: Vec<Outcome>,
    /// Where to keep a filetest of the stage that is running.
    record: Option<&'a Path>,
}

impl<'a> Oracle<'a> {
    /// Runs the case as it is. Gives `None` if that takes too long.
    pub(crate) fn new(
        engine: &'a Engine,
        case: &'a Case,
        seed: u64,
        record: Option<&'a Path>,
    ) -> Verdict<Option<Self>> {
        let mut oracle = Self { engine, case, seed, reference: Vec::new(), record };
        oracle.keep(&case.module, None)?;
        verify(&case.module).map_err(|error| error.to_string())?;
        let fuel = if case.expected.is_some() { GENEROUS_FUEL } else { FUEL };
        oracle.reference = engine.interpret(&case.module, &case.calls, fuel)?;
        if let Some(expected) = &case.expected {
            compare(&oracle.reference, expected)?;
        }
        if let Some(fault) = oracle.reference.iter().find(|outcome| matches!(outcome.end, End::Fault(_))) {
            return Err(format!("unoptimized, it gives {}", fault.end));
        }
        let ends = !case.calls.is_empty() && oracle.reference.iter().all(|outcome| outcome.end != End::TooLong);
        Ok(ends.then_some(oracle))
    }

    /// Checks that the text form keeps the meaning.
    pub(crate) fn check_text(&self) -> Verdict {
        Event::Stage("text".to_owned()).announce();
        let parsed = text::parse(&text::print(&self.case.module)).map_err(|error| error.to_string())?;
        let find =
            |function| parsed.find_function(self.case.module.function(function).name()).ok_or("an export is lost");
        let calls = self.case.calls.iter().map(|(function, arguments)| Ok((find(*function)?, arguments.clone())));
        let calls: Vec<_> = calls.collect::<Result<_, &str>>()?;
        compare(&self.engine.interpret(&parsed, &calls, GENEROUS_FUEL)?, &self.reference)
    }

    /// Compiles the case one way, and runs it.
    pub(crate) fn check(&self, variant: usize, scrutiny: Scrutiny) -> Verdict {
        let Variant { name, pipeline, is_shuffled } =
            Variant::new(variant, self.seed).map_err(|error| error.to_string())?;
        Event::Variant(variant, name).announce();
        let names: Vec<&str> = pipeline.passes().iter().map(Pass::name).collect();
        let mut verdict = Ok(());
        let mut compiler = Compiler::new(pipeline).threads(1).verify(scrutiny >= Scrutiny::Checkers);
        if (self.seed / 2 + variant as u64).is_multiple_of(2) {
            compiler = compiler.cpu(shoal::codegen::Cpu::native());
        }
        if is_shuffled {
            compiler = compiler.seed(self.seed);
        }

        let mut module = self.case.module.clone();
        module.set_rests_graphs(self.seed.is_multiple_of(3));
        // The interpreter cannot follow such a heap, so it is left to the later variants.
        if variant >= 2 && scrutiny != Scrutiny::EachPass && self.case.expected.is_none() {
            crate::moving::adopt(&mut module);
        }
        if scrutiny == Scrutiny::EachPass {
            let (mut upcoming, mut known, verdict) = (names.iter().copied(), fingerprint(&module), &mut verdict);
            self.begin(&module, upcoming.next())?;
            compiler = compiler.observe(move |snapshot| {
                let print = fingerprint(snapshot.module);
                if verdict.is_ok() && std::mem::replace(&mut known, print) != print {
                    Event::Changed.announce();
                    *verdict = self.interpret(snapshot.module);
                }
                if verdict.is_ok() {
                    *verdict = self.begin(snapshot.module, upcoming.next());
                }
            });
        }
        let program = compiler.compile(&mut module);
        drop(compiler);
        verdict?;
        let outcomes = self.engine.execute(&program.map_err(|error| error.to_string())?, &self.case.calls)?;
        compare(&outcomes, &self.reference)
    }

    fn interpret(&self, module: &Module) -> Verdict {
        compare(&self.engine.interpret(module, &self.case.calls, GENEROUS_FUEL)?, &self.reference)
    }

    /// Says that `pass`, or else the back end, is about to get `input`.
    fn begin(&self, input: &Module, pass: Option<&str>) -> Verdict {
        Event::Stage(pass.unwrap_or("codegen").to_owned()).announce();
        self.keep(input, pass)
    }

    fn keep(&self, input: &Module, pass: Option<&str>) -> Verdict {
        let Some(directory) = self.record else { return Ok(()) };
        let test = self.case.filetest(input, pass, &self.reference);
        std::fs::write(directory.join("case.ir"), test).map_err(|error| error.to_string())
    }
}

fn compare(outcomes: &[Outcome], expected: &[Outcome]) -> Verdict {
    match outcomes.iter().zip(expected).enumerate().find(|(_, (found, expected))| !found.meets(expected)) {
        None => Ok(()),
        Some((call, (found, expected))) if found.output == expected.output => {
            Err(format!("call {} gives {}, not {}", call + 1, found.end, expected.end))
        }
        Some((call, (found, expected))) => {
            let lines = || found.output.lines().chain([""]).zip(expected.output.lines().chain([""]));
            let (ours, theirs) = lines().find(|(ours, theirs)| ours != theirs).unwrap_or_default();
            Err(format!("call {} prints {ours:?}, not {theirs:?}, and gives {}", call + 1, found.end))
        }
    }
}

/// Changes if any graph or any function's effects do, so that a pass that did nothing costs no run.
fn fingerprint(module: &Module) -> u64 {
    let mut hasher = MixedHasher::default();
    for effects in module.functions().map(|(_, function)| function.effects()) {
        (effects.reads().members(), effects.writes().members(), effects.always_returns()).hash(&mut hasher);
    }
    for (_, graph) in module.graphs() {
        (graph.stage() == Stage::Floating).hash(&mut hasher);
        graph.nodes().for_each(|node| (node, graph.op(node), graph.inputs(node)).hash(&mut hasher));
    }
    hasher.finish()
}
