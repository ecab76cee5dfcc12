//! Taking a module through a pipeline.

mod machine_code;

use shoal_ir_graph::{FuncId, Graph, Module, Report, Stage, Target, verify};

use crate::changes::{self, Due, Step};
use crate::codegen::{self, Cpu};
use crate::pass::Body;
use crate::passes::allocates;
use crate::runner::{Runner, Subject};
use crate::workers::Workers;
use crate::{Error, PassStatistics, Pipeline};

/// A pipeline, and the way to run it. The default is [`Level::O2`](crate::Level::O2), with a thread for each processor.
///
/// After an error, the module is of no further use.
#[derive(Default)]
pub struct Compiler<'a> {
    pipeline: Pipeline,
    runner: Runner,
    workers: Workers,
    trusts_input: bool,
    positions: bool,
    cpu: Cpu,
    has_own_target: bool,
    observer: Option<Observer<'a>>,
    statistics: Vec<PassStatistics>,
    /// For each function, in the run that is under way.
    due: Vec<Due>,
}

type Observer<'a> = Box<dyn FnMut(Snapshot<'_>) + 'a>;

/// The module as a pass has left it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Snapshot<'a> {
    /// The pass's name.
    pub pass: &'static str,
    /// The whole module.
    pub module: &'a Module,
    /// The pass's counters and remarks, by function. A module pass has one report, for no function.
    pub reports: &'a [(Option<FuncId>, Report)],
}

impl<'a> Compiler<'a> {
    /// A compiler that runs `pipeline`.
    pub fn new(pipeline: Pipeline) -> Self {
        Self { pipeline, ..Self::default() }
    }

    /// Uses at most this many threads; 0 means one for each processor, up to 16.
    pub fn threads(self, count: usize) -> Self {
        Self { workers: Workers::new(count), ..self }
    }

    /// Whether to skip verifying the input, which saves a little time once a front end is well tested. Malformed IR
    /// may then give wrong code.
    pub fn trust_input(self, trusts_input: bool) -> Self {
        Self { trusts_input, ..self }
    }

    /// Whether to verify the result of each pass, and the input even if it is trusted, and to check schedules and
    /// register allocations.
    pub fn verify(self, verifies: bool) -> Self {
        Self { runner: Runner { verifies, ..self.runner }, ..self }
    }

    /// Whether node ids keep their meaning from start to end. By default a graph may be compacted between passes.
    pub fn keep_ids(self, keeps_ids: bool) -> Self {
        Self { runner: Runner { keeps_ids, ..self.runner }, ..self }
    }

    /// Whose instructions the machine code may use. For code that runs in this process, that is [`Cpu::native`].
    pub fn cpu(self, cpu: Cpu) -> Self {
        let target = if self.has_own_target { self.runner.target } else { codegen::target_for(cpu) };
        Self { cpu, runner: Runner { target, ..self.runner }, ..self }
    }

    /// Has the passes optimize for `target`, in place of the back end's own processor: for use with another back end.
    pub fn target(self, target: Target) -> Self {
        Self { runner: Runner { target, ..self.runner }, has_own_target: true, ..self }
    }

    /// Shuffles the passes' worklists, to test that no result depends on their order.
    pub fn seed(self, seed: u64) -> Self {
        Self { runner: Runner { seed: Some(seed), ..self.runner }, ..self }
    }

    /// Whether machine code keeps its nodes and source positions, which listings and line tables need.
    pub fn positions(self, positions: bool) -> Self {
        Self { positions, ..self }
    }

    /// Calls `observer` after each pass, and has the passes keep remarks for it.
    pub fn observe(self, observer: impl FnMut(Snapshot<'_>) + 'a) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// Runs the passes before the first required one. The graphs still float, and still allocate in one operation.
    pub fn optimize(&mut self, module: &mut Module) -> Result<(), Error> {
        let mut passes = self.prepare(module, false)?;
        passes.truncate(passes.iter().position(|step| step.pass.is_required()).unwrap_or(passes.len()));
        self.run_all(&passes, module)
    }

    /// Runs every pass. A standard pipeline leaves the graphs as the back end takes them.
    pub fn run(&mut self, module: &mut Module) -> Result<(), Error> {
        let passes = self.prepare(module, true)?;
        self.run_all(&passes, module)
    }

    /// What each pass of the latest run did, in order.
    pub fn statistics(&self) -> &[PassStatistics] {
        &self.statistics
    }

    /// Returns the passes to run, and brings the graphs to the stage that the first of them takes.
    fn prepare(&mut self, module: &mut Module, may_skip_to_the_end: bool) -> Result<Vec<Step>, Error> {
        self.statistics.clear();
        self.due = vec![Due::default(); module.functions().len()];
        if self.runner.verifies || !self.trusts_input {
            verify(module)?;
        }
        let mut passes = self.pipeline.passes().to_vec();
        let is_ready = |graph: &Graph| graph.stage() == Stage::Fixed && !allocates(graph);
        if self.pipeline.is_exact {
            let stages = || module.graphs().map(|(_, graph)| graph.stage());
            [stages().min(), stages().max()].into_iter().flatten().try_for_each(|stage| self.pipeline.check(stage))?;
        } else if may_skip_to_the_end && module.graphs().all(|(_, graph)| is_ready(graph)) {
            passes.drain(..passes.iter().rposition(|pass| pass.gives.is_some()).map_or(0, |index| index + 1));
        } else {
            module.graphs_mut().0.into_iter().for_each(|(_, graph)| graph.unschedule());
        }
        let mut steps = changes::steps(&passes);
        if !self.pipeline.is_extended {
            changes::mark_idle(&mut steps, module);
        }
        Ok(steps)
    }

    fn run_all(&mut self, passes: &[Step], module: &mut Module) -> Result<(), Error> {
        // An observer must find every function at the same pass.
        let is_observed = self.observer.is_some();
        let mut runs = passes.chunk_by(|a, b| is_local(a) && is_local(b) && !is_observed).peekable();
        while let Some(run) = runs.next() {
            let reports = match &run[0].pass.body {
                Body::Module(body) if !run[0].is_idle => {
                    let mut statistics = PassStatistics::new(run[0].pass.name());
                    let report = with_own_report(is_observed, &mut statistics, |statistics| {
                        self.runner.module_step(&run[0], &**body, module, &mut self.due, statistics)
                    })?;
                    self.statistics.push(statistics);
                    vec![(None, report)]
                }
                _ => {
                    let graphs_wait = runs.peek().is_some_and(|next| !is_local(&next[0]));
                    self.run_function_passes(run, module, graphs_wait && module.rests_graphs())?
                }
            };
            if let Some(observer) = &mut self.observer {
                observer(Snapshot { pass: run[0].pass.name(), module, reports: &reports });
            }
        }
        Ok(())
    }

    fn run_function_passes(
        &mut self,
        passes: &[Step],
        module: &mut Module,
        rests_graphs: bool,
    ) -> Result<Vec<(Option<FuncId>, Report)>, Error> {
        let ((graphs, symbols), runner, is_observed) = (module.graphs_mut(), self.runner, self.observer.is_some());
        let all_due = &self.due;
        let shares = self.workers.share(
            graphs,
            |(_, graph)| graph.node_count(),
            |queue| {
                let mut share = Share::new(passes);
                for (function, graph) in queue {
                    let mut due = all_due[function.index()];
                    let mut run = |statistics: &mut [PassStatistics]| {
                        runner.function_steps(passes, Subject { symbols, function }, graph, &mut due, statistics)
                    };
                    let report = match &mut share.statistics[..] {
                        [only] => with_own_report(is_observed, only, |only| run(std::slice::from_mut(only))),
                        all => run(all).map(|()| Report::default()),
                    };
                    if rests_graphs {
                        graph.rest();
                    }
                    share.record(function, report.map(|report| (function, due, is_observed.then(|| Box::new(report)))));
                }
                share
            },
        );
        let mut reports = Vec::new();
        for (function, due, report) in self.gather(shares)? {
            self.due[function.index()] = due;
            reports.extend(report.map(|report| (Some(function), *report)));
        }
        Ok(reports)
    }

    /// Puts the threads' work in the order of the functions, so that neither results nor errors depend on timing.
    fn gather<T>(&mut self, shares: Vec<Share<T>>) -> Result<Vec<T>, Error> {
        let Some(mut all) = shares.into_iter().reduce(Share::join) else { return Ok(Vec::new()) };
        self.statistics.extend(all.statistics);
        if let Some((_, error)) = all.errors.into_iter().min_by_key(|&(function, _)| function) {
            return Err(error);
        }
        all.results.sort_unstable_by_key(|&(function, _)| function);
        Ok(all.results.into_iter().map(|(_, result)| result).collect())
    }
}

/// What one thread did.
struct Share<T> {
    statistics: Vec<PassStatistics>,
    results: Vec<(FuncId, T)>,
    errors: Vec<(FuncId, Error)>,
}

impl<T> Share<T> {
    fn new(passes: &[Step]) -> Self {
        Self {
            statistics: passes.iter().map(|step| PassStatistics::new(step.pass.name())).collect(),
            results: Vec::new(),
            errors: Vec::new(),
        }
    }

    fn record(&mut self, function: FuncId, outcome: Result<T, Error>) {
        match outcome {
            Ok(result) => self.results.push((function, result)),
            Err(error) => self.errors.push((function, error)),
        }
    }

    fn join(mut self, other: Self) -> Self {
        self.statistics.iter_mut().zip(other.statistics).for_each(|(ours, theirs)| ours.absorb(theirs));
        self.results.extend(other.results);
        self.errors.extend(other.errors);
        self
    }
}

fn is_local(step: &Step) -> bool {
    step.is_idle || matches!(step.pass.body, Body::Function(_))
}

/// Runs `work`, and if it is observed gives the report of that run alone, with remarks.
fn with_own_report(
    is_observed: bool,
    total: &mut PassStatistics,
    work: impl FnOnce(&mut PassStatistics) -> Result<(), Error>,
) -> Result<Report, Error> {
    if !is_observed {
        return work(total).map(|()| Report::default());
    }
    let mut own = PassStatistics { report: Report::with_remarks(), ..PassStatistics::new(total.name) };
    work(&mut own)?;
    let report = own.report.clone();
    total.absorb(own);
    Ok(report)
}
