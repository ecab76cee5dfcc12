//! One entry of a pipeline.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use shoal_ir_graph::{FuncId, Graph, Module, Report, Stage, Symbols, Target};

/// How hard to optimize.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// Only what machine code cannot be made without.
    O0,
    /// Also most passes that copy no code.
    O1,
    /// Also inlining, jump threading and the loop passes.
    #[default]
    O2,
}

/// A named transformation, with what it needs of the passes before it.
///
/// It is given well-formed IR, and must leave well-formed IR with the same meaning. Unless it says otherwise it takes a
/// floating graph, and runs from [`Level::O1`] up.
#[derive(Clone)]
pub struct Pass {
    name: &'static str,
    pub(crate) body: Body,
    pub(crate) level: Level,
    pub(crate) after: Vec<&'static str>,
    /// If there are any, it runs only where one of these passes has changed something since it last ran.
    pub(crate) causes: &'static [&'static str],
    /// The same, but these count only where they have changed much of the function.
    pub(crate) weak_causes: &'static [&'static str],
    /// Whether it looks only for what any optimizer that had the program before would have done.
    pub(crate) is_for_raw_input: bool,
    /// What some graph must hold from the start for it to have anything to do. No standard pass adds such a thing.
    pub(crate) needs: Option<fn(&Graph) -> bool>,
    pub(crate) takes: RangeInclusive<Stage>,
    pub(crate) gives: Option<Stage>,
    pub(crate) checker: Option<Checker>,
}

type Checker = fn(&Graph, &Symbols) -> Result<(), String>;
pub(crate) type FunctionBody = dyn Fn(&mut Graph, PassContext<'_>) + Send + Sync;
pub(crate) type ModuleBody = dyn Fn(&mut Module, &mut Report) + Send + Sync;

#[derive(Clone)]
pub(crate) enum Body {
    Function(Arc<FunctionBody>),
    Module(Arc<ModuleBody>),
}

/// What a function pass has besides its graph.
#[derive(Debug)]
#[non_exhaustive]
pub struct PassContext<'a> {
    /// The function whose graph it is.
    pub function: FuncId,
    /// The module's declarations.
    pub symbols: &'a Symbols,
    /// The processor that the code is for.
    pub target: &'a Target,
    /// For counters and remarks.
    pub report: &'a mut Report,
    /// If set, a pass whose result should not depend on the order of its work draws that order from this.
    pub seed: Option<u64>,
}

impl Pass {
    /// A pass over one function at a time, perhaps on several threads at once.
    pub fn function(name: &'static str, run: impl Fn(&mut Graph, PassContext<'_>) + Send + Sync + 'static) -> Self {
        Self::new(name, Body::Function(Arc::new(run)))
    }

    /// A pass over the whole module.
    pub fn module(name: &'static str, run: impl Fn(&mut Module, &mut Report) + Send + Sync + 'static) -> Self {
        Self::new(name, Body::Module(Arc::new(run)))
    }

    fn new(name: &'static str, body: Body) -> Self {
        let takes = Stage::Floating..=Stage::Floating;
        let (causes, weak_causes) = Default::default();
        let (level, after, needs, gives, checker) = (Level::O1, Vec::new(), None, None, None);
        Self { name, body, level, after, causes, weak_causes, is_for_raw_input: false, needs, takes, gives, checker }
    }

    /// The name that options and messages use.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether machine code cannot be made without it, so that it cannot be skipped.
    pub fn is_required(&self) -> bool {
        self.level == Level::O0
    }

    /// Says that it belongs after the pass of this name, where the pipeline has one.
    pub fn after(mut self, name: &'static str) -> Self {
        self.after.push(name);
        self
    }

    /// Says at which stages it can work on a graph.
    pub fn takes(self, stages: RangeInclusive<Stage>) -> Self {
        Self { takes: stages, ..self }
    }

    /// Says that it moves a graph on to this stage.
    pub(crate) fn gives(self, stage: Stage) -> Self {
        Self { gives: Some(stage), ..self }
    }

    /// Another run of it, for only the functions that one of `causes` has changed since its last. A pass over the
    /// module runs if there is any such function.
    pub(crate) fn again_after(&self, causes: &'static [&'static str]) -> Self {
        Self { causes, ..self.clone() }
    }

    /// As [`Self::again_after`], but a small change to a large function is not worth another walk of all of it.
    pub(crate) fn again_after_much(&self, weak_causes: &'static [&'static str]) -> Self {
        Self { weak_causes, ..self.clone() }
    }

    /// Leaves this run of it out of a pipeline [for optimized input](crate::Pipeline::for_optimized_input).
    pub(crate) fn if_raw(&self) -> Self {
        Self { is_for_raw_input: true, ..self.clone() }
    }

    /// Says that it has nothing to do unless some graph of the input passes this test.
    pub(crate) fn needs(self, test: fn(&Graph) -> bool) -> Self {
        Self { needs: Some(test), ..self }
    }

    /// Forgets what it belongs after, and runs whatever has gone before.
    pub(crate) fn anywhere(self) -> Self {
        Self { after: Vec::new(), causes: &[], weak_causes: &[], is_for_raw_input: false, ..self }
    }

    /// Sets the least level at which it runs.
    pub(crate) fn at(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Adds a check of its result, for when the verifier runs.
    pub(crate) fn checked_by(self, checker: Checker) -> Self {
        Self { checker: Some(checker), ..self }
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
