//! One compilation, as the options ask for it: its phases, their reports, and what to do if one has a bug.

use std::cell::RefCell;
use std::fmt::Write;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use shoal::codegen::{Cpu, Program};
use shoal::ir::Module;
use shoal::ir::text::Printer;
use shoal::{Compiler, Error, Level, PassStatistics, Pipeline, Snapshot};
use shoal_heptagon::NodeReport;

use crate::args::Options;
use crate::failure::{self, Failure, Outcome};
use crate::input::{self, Input};

/// With more bytes of input than this, each phase frees tens of megabytes that the next may not be able to use.
const LARGE_INPUT: usize = 1 << 20;

pub(crate) struct Session<'a> {
    options: &'a Options,
    pipeline: Pipeline,
    cpu: Cpu,
    is_large: bool,
    start: Instant,
    times: Vec<(&'static str, Duration)>,
    node_reports: Vec<NodeReport>,
    /// The passes' lines of `--stats`.
    statistics: String,
    /// The passes that `--dump-after` has shown so far.
    dumped: Rc<RefCell<Vec<&'static str>>>,
}

/// Makes the module afresh. A compilation that meets a bug is repeated with care, to save what reproduces it.
pub(crate) type Lower<'a> = &'a dyn Fn() -> Outcome<Module>;

impl<'a> Session<'a> {
    pub(crate) fn new(options: &'a Options) -> Outcome<Self> {
        Self::with_pipeline(options, Pipeline::new(options.level))
    }

    /// A session whose code runs in this process.
    pub(crate) fn in_memory(options: &'a Options) -> Outcome<Self> {
        Ok(Self { cpu: options.cpu.unwrap_or_else(Cpu::native), ..Self::new(options)? })
    }

    pub(crate) fn with_pipeline(options: &'a Options, pipeline: Pipeline) -> Outcome<Self> {
        let pipeline = options.skip.iter().try_fold(pipeline, |pipeline, name| pipeline.skip(name))?;
        Ok(Self {
            options,
            pipeline,
            cpu: options.cpu.unwrap_or_default(),
            is_large: false,
            start: Instant::now(),
            times: Vec::new(),
            node_reports: Vec::new(),
            statistics: String::new(),
            dumped: Rc::default(),
        })
    }

    pub(crate) fn time<T>(&mut self, phase: &'static str, work: impl FnOnce() -> T) -> T {
        if self.is_large {
            crate::memory::give_back();
        }
        let (start, result) = (Instant::now(), work());
        self.times.push((phase, start.elapsed()));
        result
    }

    /// Reads and checks a program.
    pub(crate) fn check(&mut self, path: &Path) -> Outcome<Input> {
        let options = self.options;
        let input = self.time("check", || Input::read(path, options))?;
        if input.is_optimized() && !options.thorough {
            self.pipeline = self.pipeline.clone().for_optimized_input();
        }
        self.is_large = input.size() > LARGE_INPUT;
        Ok(input)
    }

    /// As [`Self::check`], and then optimizes the program in its own language, if the level says so.
    pub(crate) fn read(&mut self, path: &Path) -> Outcome<Input> {
        let mut input = self.check(path)?;
        let minimizes = self.options.level > Level::O0 && !self.options.skip.iter().any(|name| name == "minimize");
        if let (input::Program::Heptagon(program), true) = (&mut input.program, minimizes) {
            self.minimize(program);
        }
        Ok(input)
    }

    pub(crate) fn minimize(&mut self, program: &mut shoal_heptagon::Program) {
        self.node_reports = self.time("minimize nodes", || program.minimize());
    }

    /// What minimization did to each Heptagon node, if it ran.
    pub(crate) fn node_reports(&self) -> &[NodeReport] {
        &self.node_reports
    }

    /// The compiler that the options describe.
    pub(crate) fn compiler(&self) -> Compiler<'a> {
        if self.options.dump_after.is_empty() { self.plain_compiler() } else { self.observed_compiler(|_| {}) }
    }

    /// As [`Self::compiler`], with `observer` called after each pass.
    pub(crate) fn observed_compiler<'o>(&self, mut observer: impl FnMut(Snapshot<'_>) + 'o) -> Compiler<'o>
    where
        'a: 'o,
    {
        let (dumps, dumped) = (&self.options.dump_after, self.dumped.clone());
        self.plain_compiler().observe(move |snapshot| {
            if dumps.iter().any(|name| name == snapshot.pass || name == "all") {
                dump(&snapshot, &dumped);
            }
            observer(snapshot);
        })
    }

    fn plain_compiler<'o>(&self) -> Compiler<'o> {
        let threads = self.options.threads.map_or(0, usize::from);
        Compiler::new(self.pipeline.clone())
            .cpu(self.cpu)
            .threads(threads)
            .trust_input(true)
            .verify(self.options.verify)
    }

    /// Lowers the program, and has `work` run passes on it.
    pub(crate) fn transform(
        &mut self,
        lower: Lower<'_>,
        mut compiler: Compiler<'_>,
        work: fn(&mut Compiler<'_>, &mut Module) -> Result<(), Error>,
    ) -> Outcome<Module> {
        let mut module = self.time("lower", lower)?;
        work(&mut compiler, &mut module).map_err(|error| self.investigate(error, lower))?;
        self.record(compiler.statistics());
        self.dump_later_passes(lower)?;
        Ok(module)
    }

    /// If the command stopped short of a pass that is to be dumped, runs the whole pipeline on a copy for its sake.
    fn dump_later_passes(&self, lower: Lower<'_>) -> Outcome {
        let is_in_pipeline = |name: &&str| self.pipeline.passes().iter().any(|pass| pass.name() == *name);
        let wanted: Vec<&str> = self.missing_dumps().into_iter().filter(is_in_pipeline).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let mut compiler = self.plain_compiler().observe(|snapshot| {
            if wanted.contains(&snapshot.pass) {
                dump(&snapshot, &self.dumped);
            }
        });
        compiler.run(&mut lower()?).map_err(|error| self.investigate(error, lower))
    }

    fn missing_dumps(&self) -> Vec<&'a str> {
        let dumped = self.dumped.borrow();
        let is_missing = |name: &&str| if *name == "all" { dumped.is_empty() } else { !dumped.contains(name) };
        self.options.dump_after.iter().map(String::as_str).filter(is_missing).collect()
    }

    /// Compiles `module`, which `lower` gave, to machine code.
    pub(crate) fn compile<'m>(
        &mut self,
        module: &'m mut Module,
        lower: Lower<'_>,
        positions: bool,
    ) -> Outcome<Program<'m>> {
        self.compile_with(self.compiler().positions(positions), module, lower)
    }

    /// As [`Self::compile`], for a module that lacks these bodies of the guest at `path`.
    pub(crate) fn compile_streamed<'m>(
        &mut self,
        module: &'m mut Module,
        (bodies, path): (&shoal::wasm::Bodies<'_>, &Path),
        lower: Lower<'_>,
        positions: bool,
    ) -> Outcome<Program<'m>> {
        let (mut compiler, functions) = (self.compiler().positions(positions), Vec::from_iter(bodies.functions()));
        let program = compiler.compile_streamed(module, &functions, |symbols, function| {
            bodies.build(symbols, function).map_err(|error| format!("{}: {error}", path.display()))
        });
        let program = program.map_err(|error| self.investigate(error, lower))?;
        self.record(compiler.statistics());
        Ok(program)
    }

    pub(crate) fn compile_with<'m>(
        &mut self,
        mut compiler: Compiler<'_>,
        module: &'m mut Module,
        lower: Lower<'_>,
    ) -> Outcome<Program<'m>> {
        let program = compiler.compile(module).map_err(|error| self.investigate(error, lower))?;
        self.record(compiler.statistics());
        Ok(program)
    }

    fn record(&mut self, passes: &[PassStatistics]) {
        for pass in passes {
            self.times.push((pass.name, pass.time));
            let mut counters: Vec<_> = pass.report.counters().collect();
            counters.sort_unstable();
            if pass.changed > 0 {
                counters.extend([("functions changed", pass.changed as u64), ("nodes left", pass.nodes as u64)]);
            }
            for (counter, count) in counters {
                _ = writeln!(self.statistics, "{:<16} {counter:<32} {count:>10}", pass.name);
            }
        }
    }

    /// Prints what `--stats` and `--timings` ask for.
    pub(crate) fn finish(self) {
        for name in self.missing_dumps() {
            failure::tell(&format!("warning: `--dump-after {name}` shows nothing: this command ran no such pass\n"));
        }
        if self.options.stats {
            self.node_reports.iter().for_each(|report| failure::tell(&report.to_string()));
            failure::tell(&self.statistics);
        }
        if self.options.timings {
            let total: Duration = self.times.iter().map(|&(_, time)| time).sum();
            let line = |(phase, time): (&str, Duration)| format!("{phase:<16} {:>10.3} ms", time.as_secs_f64() * 1e3);
            let share =
                |&(phase, time)| format!("{} {:>5.1}%\n", line((phase, time)), 100.0 * time.div_duration_f64(total));
            let phases: String = self.times.iter().map(share).collect();
            failure::tell(&format!(
                "{phases}{}\n{}\n",
                line(("all threads", total)),
                line(("elapsed", self.start.elapsed()))
            ));
        }
    }

    /// For a bug: finds the first pass that goes wrong, and saves the IR that it was given.
    fn investigate(&self, mut error: Error, lower: Lower<'_>) -> Failure {
        if matches!(&error, Error::Internal(bug) if bug.input.is_none())
            && let Ok(mut module) = lower()
        {
            // The panic has been shown once already.
            std::panic::set_hook(Box::new(|_| {}));
            if let Err(first @ (Error::Internal(_) | Error::Invalid(_))) =
                Compiler::new(self.pipeline.clone()).cpu(self.cpu).verify(true).compile(&mut module)
            {
                error = first;
            }
        }
        let Error::Internal(shoal::InternalError { pass, input: Some(text), .. }) = &error else { return error.into() };
        let advice = match save(text) {
            Ok(path) if *pass == "codegen" => {
                format!("to reproduce it: shoal build -O0 --verify --emit obj -o /dev/null {path:?}")
            }
            Ok(path) => format!("to reproduce it: shoal opt --verify --passes {pass} {path:?}"),
            Err(error) => format!("the IR that reproduces it could not be saved: {error}"),
        };
        Failure::Bug(format!("{error}\nThis is a bug in shoal; {advice}"))
    }
}

fn dump(snapshot: &Snapshot<'_>, dumped: &RefCell<Vec<&'static str>>) {
    let text = Printer::new(snapshot.module).with_node_ids().module(snapshot.module);
    failure::tell(&format!("; after {}\n{text}\n", snapshot.pass));
    dumped.borrow_mut().push(snapshot.pass);
}

fn save(text: &str) -> std::io::Result<std::path::PathBuf> {
    let mut file = tempfile::Builder::new().prefix("shoal-bug-").suffix(".ir").tempfile()?;
    std::io::Write::write_all(&mut file, text.as_bytes())?;
    Ok(file.keep()?.1)
}
