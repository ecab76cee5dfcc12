//! The last stretch, in which each function goes on to machine code and is freed while it is in the cache.

use std::time::Instant;

use shoal_ir_graph::{FuncId, Graph, Module, Symbols};

use super::{Compiler, Share, is_local};
use crate::changes::Step;
use crate::codegen::{self, CompiledFunction, Program};
use crate::pass::Body;
use crate::passes::allocates;
use crate::runner::{CODEGEN, Subject};
use crate::{Error, Level, Pass, PassStatistics};

/// The name under which the front end's work on streamed bodies is timed.
const BUILD: &str = "build";

type Build<'a> = dyn Fn(&Symbols, FuncId) -> Result<Graph, String> + Sync + 'a;

/// Bodies that are still to be built.
#[derive(Clone, Copy)]
struct Stream<'a> {
    functions: &'a [(FuncId, usize)],
    build: &'a Build<'a>,
}

/// Where a function's graph comes from.
enum Source<'a> {
    Module(&'a mut Option<Box<Graph>>),
    Stream { nodes: usize, build: &'a Build<'a> },
}

impl Compiler<'_> {
    /// Runs every pass and the back end. The module keeps its declarations, but loses its graphs.
    pub fn compile<'m>(&mut self, module: &'m mut Module) -> Result<Program<'m>, Error> {
        let passes = self.prepare(module, true)?;
        let last_run =
            if self.observer.is_some() { 0 } else { passes.iter().rev().take_while(|pass| is_local(pass)).count() };
        let (earlier, last) = passes.split_at(passes.len() - last_run);
        self.run_all(earlier, module)?;
        self.finish(last, module, None)
    }

    /// As [`Self::compile`], for a module that lacks the bodies of `functions`. Each comes with a guess at its number
    /// of nodes, and `build` is called once for each, on any thread. Those bodies must not allocate.
    ///
    /// At [`Level::O0`], on [trusted](Self::trust_input) input that nothing verifies or observes, a body is built,
    /// compiled and freed before the thread builds another. Otherwise all are built first.
    pub fn compile_streamed<'m>(
        &mut self,
        module: &'m mut Module,
        functions: &[(FuncId, usize)],
        build: impl Fn(&Symbols, FuncId) -> Result<Graph, String> + Sync,
    ) -> Result<Program<'m>, Error> {
        let build = |symbols: &Symbols, function| match build(symbols, function)? {
            graph if allocates(&graph) => {
                Err(format!("`{}` allocates, so it cannot be streamed", symbols.function(function).name()))
            }
            graph => Ok(graph),
        };
        let stream = Stream { functions, build: &build };
        if self.can_stream(module) {
            let passes = self.prepare(module, false)?;
            return self.finish(&passes, module, Some(stream));
        }
        self.build_all(module, stream)?;
        self.compile(module)
    }

    fn can_stream(&self, module: &Module) -> bool {
        let is_unwatched = self.trusts_input && !self.runner.verifies && self.observer.is_none();
        let is_plain = self.pipeline.level == Level::O0 && !self.pipeline.is_extended;
        let needs_no_module = |pass: &Pass| match (&pass.body, pass.needs) {
            (Body::Function(_), _) => true,
            (Body::Module(_), test) => test.is_some_and(|test| !module.graphs().any(|(_, graph)| test(graph))),
        };
        // Only a module can tell a graph that its objects move.
        is_unwatched && is_plain && !module.has_stack_maps() && self.pipeline.passes().iter().all(needs_no_module)
    }

    fn build_all(&mut self, module: &mut Module, Stream { functions, build }: Stream<'_>) -> Result<(), Error> {
        let (symbols, rests_graphs): (&Symbols, bool) = (module, module.rests_graphs());
        let build = |function| {
            let mut graph = build(symbols, function).map_err(Error::FrontEnd)?;
            if rests_graphs {
                graph.rest();
            }
            Ok((function, graph))
        };
        let work = |queue: &mut dyn Iterator<Item = (FuncId, usize)>| {
            let mut share = Share::new(&[]);
            queue.for_each(|(function, _)| share.record(function, build(function)));
            share
        };
        let shares = self.workers.share(functions.to_vec(), |&(_, nodes)| nodes, work);
        self.gather(shares)?.into_iter().for_each(|(function, graph)| module.define(function, graph));
        Ok(())
    }

    /// Takes each function through `passes`, which need no other function, and the back end.
    fn finish<'m>(
        &mut self,
        passes: &[Step],
        module: &'m mut Module,
        stream: Option<Stream<'_>>,
    ) -> Result<Program<'m>, Error> {
        let options = codegen::Options::default().cpu(self.cpu).fast(self.pipeline.level == Level::O0);
        let (runner, options) = (self.runner, options.checked(self.runner.verifies).positions(self.positions));
        let ((places, symbols), all_due) = (module.graph_places(), &self.due);
        let filled = (0..).map(FuncId::new).zip(places).filter(|(_, place)| place.is_some());
        let mut sources: Vec<_> = filled.map(|(function, place)| (function, Source::Module(place))).collect();
        if let Some(Stream { functions, build }) = stream {
            sources.extend(functions.iter().map(|&(function, nodes)| (function, Source::Stream { nodes, build })));
        }
        let work = |queue: &mut dyn Iterator<Item = (FuncId, Source<'_>)>| {
            let (mut share, mut context) = (Share::<CompiledFunction>::new(passes), codegen::Context::default());
            let (mut building, mut back_end) = (PassStatistics::new(BUILD), PassStatistics::new(CODEGEN));
            for (function, source) in queue {
                let (subject, mut due) = (Subject { symbols, function }, all_due[function.index()]);
                let outcome = source.take(subject, &mut building).and_then(|mut graph| {
                    runner.function_steps(passes, subject, &mut graph, &mut due, &mut share.statistics)?;
                    runner.codegen(&options, &mut context, subject, &graph, &mut back_end)
                });
                share.record(function, outcome);
            }
            share.statistics.splice(..0, stream.map(|_| building));
            share.statistics.push(back_end);
            share
        };
        let shares = self.workers.share(sources, |(_, source)| source.nodes(), work);
        Ok(Program::link(symbols, self.gather(shares)?)?)
    }
}

impl Source<'_> {
    fn nodes(&self) -> usize {
        match self {
            Source::Module(place) => place.as_deref().map_or(0, Graph::node_count),
            Source::Stream { nodes, .. } => *nodes,
        }
    }

    fn take(self, subject: Subject<'_>, building: &mut PassStatistics) -> Result<Graph, Error> {
        match self {
            Source::Module(place) => Ok(*place.take().expect("only a filled place is a source")),
            Source::Stream { build, .. } => {
                let start = Instant::now();
                let graph = build(subject.symbols, subject.function);
                building.time += start.elapsed();
                graph.map_err(Error::FrontEnd)
            }
        }
    }
}
