//! A generated module, with the calls to make of it.

use std::ffi::{CString, c_char};
use std::path::Path;

use shoal_ir_graph::{FuncId, Module, TrapCause, text};
use shoal_source::Sources;

use crate::choices::Choices;
use crate::engine::{End, Outcome};
use crate::simple::{Program, twin};
use crate::{ir, simple, wasm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generator {
    Ir,
    Simple,
    Wasm,
}

impl Generator {
    pub(crate) const ALL: [Self; 3] = [Self::Ir, Self::Simple, Self::Wasm];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Generator::Ir => "ir",
            Generator::Simple => "simple",
            Generator::Wasm => "wasm",
        }
    }

    /// How many cases one worker takes, when this many functions or programs are still wanted.
    pub(crate) fn batch_size(self, wanted: usize) -> u64 {
        (match self {
            Generator::Ir => wanted.div_ceil(4).min(100),
            Generator::Simple => wanted.min(40),
            Generator::Wasm => wanted.min(500),
        }) as u64
    }

    /// Draws the choices of one case.
    pub(crate) fn draw(self, choices: &mut Choices) {
        match self {
            Generator::Ir => drop(ir::generate(choices)),
            Generator::Simple => drop(simple::generate(choices)),
            Generator::Wasm => drop(wasm::draw(choices)),
        }
    }
}

pub(crate) struct Case {
    pub(crate) module: Module,
    /// They are made in order, and memory lasts from one to the next.
    pub(crate) calls: Vec<(FuncId, Vec<i64>)>,
    /// What the calls must give, if something outside shoal says so.
    pub(crate) expected: Option<Vec<Outcome>>,
    /// How many functions or programs it counts as.
    pub(crate) weight: usize,
}

impl Case {
    pub(crate) fn of_ir(choices: &mut Choices) -> Result<Self, String> {
        let ir::Generated { module, functions, calls } = ir::generate(choices).map_err(|error| error.to_string())?;
        let [entry, digest] = ["entry", "digest"].map(|name| module.find_function(name).expect("it is generated"));
        let calls = calls.into_iter().flat_map(|arguments| [(entry, arguments.into()), (digest, Vec::new())]).collect();
        Ok(Self { module, calls, expected: None, weight: functions })
    }

    /// `directory` holds the support module.
    pub(crate) fn of_simple(program: &Program, runs: &[Option<twin::Run>], directory: &Path) -> Result<Self, String> {
        let mut sources = Sources::new();
        // The bodies of a large program are built ahead, on threads.
        let blanks = if program.simple.len().is_multiple_of(3) { 40_000 } else { 0 };
        let text = format!("val ballast = {{ -> {:blanks$}0; }}; {}", "", program.simple);
        let root = sources.add("case.smp", text).map_err(|error| error.to_string())?;
        let checked = shoal_lower::check(&mut sources, root, &[directory.to_owned()]);
        let Some(accepted) = checked.program() else {
            let error = checked.diagnostics().iter().find(|diagnostic| diagnostic.is_error());
            return Err(format!("a valid program is refused: {}", error.map_or("", |error| error.message())));
        };
        let options = shoal_lower::Options::new(shoal_lower::Entry::PrintingMain).threads(2);
        let module = shoal_lower::lower_with(accepted, &sources, &options);
        let module = module.map_err(|error| error.to_string())?;
        let main = module.find_function(shoal_lower::PRINTING_MAIN).ok_or("the program has no entry")?;
        let finished = program.arguments.iter().zip(runs).filter_map(|(&arg, run)| Some((arg, run.as_ref()?)));
        let (calls, expected) = finished.map(|(arg, run)| ((main, command_line(arg)), outcome_of(run))).unzip();
        Ok(Self { module, calls, expected: Some(expected), weight: 1 })
    }

    /// A filetest that gives `input` to `pass`, and expects `outcomes` of the calls.
    pub(crate) fn filetest(&self, input: &Module, pass: Option<&str>, outcomes: &[Outcome]) -> String {
        let mut test = pass.map_or(String::new(), |pass| format!("; passes: {pass}\n"));
        // A Simple program's calls hold addresses of this process.
        for ((function, arguments), outcome) in self.calls.iter().zip(outcomes).filter(|_| self.expected.is_none()) {
            let arguments: Vec<String> = arguments.iter().map(i64::to_string).collect();
            let end = match outcome.end {
                End::Trap(cause, _) => format!("traps {}", cause.name()),
                End::OwnTrap(..) => format!("traps {}", TrapCause::Own.name()),
                ref end => format!("== {end}"),
            };
            test += &format!("; run: {}({}) {end}\n", self.module.function(*function).name(), arguments.join(", "));
        }
        test + &text::print(input)
    }
}

/// `argc` and `argv`. They are leaked, as a worker does not live long.
fn command_line(arg: i64) -> Vec<i64> {
    let words = ["case".to_owned(), arg.to_string()].map(|word| CString::new(word).unwrap_or_default().into_raw());
    let argv: &[*mut c_char] = Vec::leak(vec![words[0], words[1], std::ptr::null_mut()]);
    vec![2, argv.as_ptr().expose_provenance() as i64]
}

fn outcome_of(run: &twin::Run) -> Outcome {
    match TrapCause::ALL.iter().find(|cause| cause.name() == run.end) {
        Some(&cause) => Outcome { output: run.output.clone(), end: End::Trap(cause, None) },
        None => Outcome { output: format!("{}{}\n", run.output, run.end), end: End::Value(0) },
    }
}
