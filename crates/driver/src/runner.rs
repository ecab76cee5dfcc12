//! Running one pass once: timing it, verifying its result and catching its bugs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use shoal_ir_graph::text::{self, Printer};
use shoal_ir_graph::{FuncId, Graph, Module, Report, Symbols, verify, verify_graph};

use crate::codegen::{self, CompiledFunction};
use crate::pass::{FunctionBody, ModuleBody};
use crate::{Error, InternalError, Pass, PassContext, PassStatistics};

/// The name under which the back end is timed and blamed.
pub(crate) const CODEGEN: &str = "codegen";

#[derive(Clone, Copy, Default)]
pub(crate) struct Runner {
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

impl Runner {
    pub(crate) fn function_pass(
        self,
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
            body(graph, PassContext { function, symbols, report: &mut statistics.report, seed: self.seed });
            statistics.time += start.elapsed();
            statistics.nodes += graph.node_count();
            if self.verifies {
                verify_graph(symbols, function, graph).map_err(|error| error.to_string())?;
                pass.checker.map_or(Ok(()), |check| check(graph, symbols))?;
            }
            Ok(())
        });
        outcome.map_err(|message| subject.blame(pass.name(), message, input.as_ref()))
    }

    pub(crate) fn module_pass(
        self,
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
            statistics.nodes = module.graphs().map(|(_, graph)| graph.node_count()).sum();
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
        self,
        options: &codegen::Options,
        context: &mut codegen::Context,
        subject: Subject<'_>,
        graph: &Graph,
        statistics: &mut PassStatistics,
    ) -> Result<CompiledFunction, Error> {
        let start = Instant::now();
        let report: &mut Report = &mut statistics.report;
        let outcome =
            catch_bugs(|| match codegen::compile(subject.symbols, subject.function, graph, options, context, report) {
                Err(codegen::Error::Internal { message, .. }) => Err(message),
                other => Ok(other),
            });
        statistics.time += start.elapsed();
        Ok(outcome.map_err(|message| subject.blame(CODEGEN, message, Some(graph).filter(|_| self.verifies)))??)
    }

    /// Side tables are sized by ids, so once most ids are dead, renumbering pays for itself.
    fn compact(self, graph: &mut Graph) {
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
