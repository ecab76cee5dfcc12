//! Running one pass once: timing it, verifying its result and catching its bugs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use shoal_ir_graph::text::{self, Printer};
use shoal_ir_graph::{FuncId, Graph, Module, Report, Symbols, Target, verify, verify_graph};

use crate::changes::{Change, Due, Step};
use crate::codegen::{self, CompiledFunction};
use crate::pass::{Body, FunctionBody, ModuleBody};
use crate::{Error, InternalError, Pass, PassContext, PassStatistics};

/// The name under which the back end is timed and blamed.
pub(crate) const CODEGEN: &str = "codegen";

/// Where inputs make up this much more of a graph's size than nodes do, the fast back end is the slower one, as it may
/// make a move for each input of a phi.
const WIDE_MERGES: usize = 10_000;

#[derive(Clone, Copy)]
pub(crate) struct Runner {
    pub(crate) target: Target,
    pub(crate) verifies: bool,
    pub(crate) keeps_ids: bool,
    pub(crate) seed: Option<u64>,
}

/// A function, seen from a pass.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) symbols: &'a Symbols,
    pub(crate) function: FuncId,
}

impl Default for Runner {
    fn default() -> Self {
        Self { target: codegen::target(), verifies: false, keeps_ids: false, seed: None }
    }
}

impl Runner {
    /// Takes one function through those of `steps` that are due.
    pub(crate) fn function_steps(
        &self,
        steps: &[Step],
        subject: Subject<'_>,
        graph: &mut Graph,
        due: &mut Due,
        statistics: &mut [PassStatistics],
    ) -> Result<(), Error> {
        for (step, statistics) in steps.iter().zip(statistics) {
            if let (Body::Function(body), true) = (&step.pass.body, step.is_due(*due)) {
                let revision = graph.revision();
                self.function_pass(&step.pass, &**body, subject, graph, statistics)?;
                let change = Change::since(Some(revision), Some(graph));
                step.record(due, change);
                statistics.changed += usize::from(change != Change::None);
            }
            statistics.nodes += graph.node_count();
        }
        Ok(())
    }

    /// Runs a pass over the module, if it is due in any function. `due` has an entry for each, before and after.
    pub(crate) fn module_step(
        &self,
        step: &Step,
        body: &ModuleBody,
        module: &mut Module,
        due: &mut Vec<Due>,
        statistics: &mut PassStatistics,
    ) -> Result<(), Error> {
        if due.iter().chain(&[Due::default()]).any(|&due| step.is_due(due)) {
            let revision = |module: &Module, index: usize| module.graph(FuncId::new(index)).map(Graph::revision);
            let before: Vec<Option<u64>> = (0..due.len()).map(|index| revision(module, index)).collect();
            self.module_pass(&step.pass, body, module, statistics)?;
            if module.rests_graphs() {
                module.graphs_mut().0.into_iter().for_each(|(_, graph)| graph.rest());
            }
            due.resize(module.functions().len(), Due::default());
            for (index, due) in due.iter_mut().enumerate() {
                let change = Change::since(before.get(index).copied().flatten(), module.graph(FuncId::new(index)));
                step.record(due, change);
                statistics.changed += usize::from(change != Change::None);
            }
        }
        statistics.nodes = module.graphs().map(|(_, graph)| graph.node_count()).sum();
        Ok(())
    }

    fn function_pass(
        &self,
        pass: &Pass,
        body: &FunctionBody,
        subject: Subject<'_>,
        graph: &mut Graph,
        statistics: &mut PassStatistics,
    ) -> Result<(), Error> {
        let Subject { symbols, function } = subject;
        let input = self.verifies.then(|| graph.clone());
        let outcome = catch_bugs(|| {
            let start = Instant::now();
            self.compact(graph);
            let (target, report) = (&self.target, &mut statistics.report);
            body(graph, PassContext { function, symbols, target, report, seed: self.seed });
            statistics.time += start.elapsed();
            if self.verifies {
                verify_graph(symbols, function, graph).map_err(|error| error.to_string())?;
                pass.checker.map_or(Ok(()), |check| check(graph, symbols))?;
            }
            Ok(())
        });
        outcome.map_err(|message| subject.blame(pass.name(), message, input.as_ref()))
    }

    fn module_pass(
        &self,
        pass: &Pass,
        body: &ModuleBody,
        module: &mut Module,
        statistics: &mut PassStatistics,
    ) -> Result<(), Error> {
        let input = self.verifies.then(|| module.clone());
        let outcome = catch_bugs(|| {
            let start = Instant::now();
            body(module, &mut statistics.report);
            statistics.time += start.elapsed();
            if self.verifies { verify(module).map_err(|error| error.to_string()) } else { Ok(()) }
        });
        outcome.map_err(|message| {
            Error::Internal(InternalError {
                pass: pass.name(),
                function: None,
                message,
                input: input.as_ref().map(text::print),
            })
        })
    }

    pub(crate) fn codegen(
        &self,
        options: &codegen::Options,
        context: &mut codegen::Context,
        subject: Subject<'_>,
        graph: &Graph,
        statistics: &mut PassStatistics,
    ) -> Result<CompiledFunction, Error> {
        let start = Instant::now();
        let report: &mut Report = &mut statistics.report;
        let has_wide_merges = graph.size() > 2 * graph.id_bound() + WIDE_MERGES;
        let options = &if has_wide_merges { options.clone().fast(false) } else { options.clone() };
        let outcome =
            catch_bugs(|| match codegen::compile(subject.symbols, subject.function, graph, options, context, report) {
                Err(codegen::Error::Internal { message, .. }) => Err(message),
                other => Ok(other),
            });
        statistics.time += start.elapsed();
        Ok(outcome.map_err(|message| subject.blame(CODEGEN, message, Some(graph).filter(|_| self.verifies)))??)
    }

    /// Side tables are sized by ids, so once most ids are dead, renumbering pays for itself.
    fn compact(&self, graph: &mut Graph) {
        if !self.keeps_ids && graph.id_bound() > 2 * graph.node_count() + 256 {
            graph.compact();
        }
    }
}

impl Subject<'_> {
    fn blame(self, pass: &'static str, message: String, input: Option<&Graph>) -> Error {
        let function = Some(self.symbols.function(self.function).name().to_owned());
        let input = input.map(|graph| Printer::new(self.symbols).excerpt(self.function, graph));
        Error::Internal(InternalError { pass, function, message, input })
    }
}

/// Turns a panic into an error. Whatever `work` was changing is not used again.
fn catch_bugs<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        Err(message.unwrap_or("it panicked").to_owned())
    })
}
