//! Which pass changed which function, so that a pass runs again only where it may find something new.

use shoal_ir_graph::{Graph, Module};

use crate::Pass;

/// Any change is much in a graph of up to this many nodes.
const SMALL_GRAPH: usize = 400;
/// In a larger one, it takes an edit for every so many nodes.
const NODES_AN_EDIT: usize = 8;

/// How much a pass has changed a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    None,
    Little,
    Much,
}

impl Change {
    /// What has happened to `graph` since it had this revision. A function without a body has neither.
    pub(crate) fn since(revision: Option<u64>, graph: Option<&Graph>) -> Self {
        let (Some(revision), Some(graph)) = (revision, graph) else {
            return if revision.is_none() && graph.is_none() { Self::None } else { Self::Much };
        };
        match graph.revision().abs_diff(revision) as usize {
            0 => Self::None,
            edits if graph.node_count() > SMALL_GRAPH.max(edits * NODES_AN_EDIT) => Self::Little,
            _ => Self::Much,
        }
    }
}

/// A pass at its place in one run of a pipeline.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) pass: Pass,
    /// Whether it is known to have nothing to do.
    pub(crate) is_idle: bool,
    /// Itself, if it waits for a cause.
    own: Due,
    /// The later steps that its changes are a cause for.
    wakes: Due,
    /// Those that only its large changes are a cause for.
    wakes_if_much: Due,
    /// The later runs of the same pass.
    relieves: Due,
}

/// Of the steps that wait for a cause, those that have one in some function. The standard table has fewer than 64.
#[derive(Clone, Copy, Default)]
pub(crate) struct Due(u64);

pub(crate) fn steps(passes: &[Pass]) -> Vec<Step> {
    // The first run of a pass waits for nothing.
    let has_run = |index: usize| passes[..index].iter().any(|earlier| earlier.name() == passes[index].name());
    let has_causes = |index: usize| !passes[index].causes.is_empty() || !passes[index].weak_causes.is_empty();
    let waiting: Vec<usize> = (0..passes.len()).filter(|&index| has_causes(index) && has_run(index)).collect();
    let those = |is_member: &dyn Fn(usize, &Pass) -> bool| {
        let members = waiting.iter().enumerate().filter(|&(_, &index)| is_member(index, &passes[index]));
        Due(members.fold(0, |set, (bit, _)| set | 1 << bit))
    };
    let step = |(place, pass): (usize, &Pass)| Step {
        pass: pass.clone(),
        is_idle: false,
        own: those(&|index, _| index == place),
        wakes: those(&|_, later| later.causes.contains(&pass.name())),
        wakes_if_much: those(&|_, later| later.weak_causes.contains(&pass.name())),
        relieves: those(&|_, later| later.name() == pass.name()),
    };
    passes.iter().enumerate().map(step).collect()
}

/// Marks the passes over the module that will find nothing to do in it. All graphs would wait in memory for each of
/// those, where now each goes on while it is in the cache.
pub(crate) fn mark_idle(steps: &mut [Step], module: &Module) {
    let mut idle: Vec<&str> = Vec::new();
    for step in steps {
        let Pass { needs, causes, weak_causes, .. } = step.pass;
        let lacks_need = || needs.is_some_and(|test| !module.graphs().any(|(_, graph)| test(graph)));
        let lacks_cause = step.own.0 != 0 && causes.iter().chain(weak_causes).all(|cause| idle.contains(cause));
        step.is_idle = lacks_cause || lacks_need();
        idle.extend((step.is_idle && !lacks_cause).then_some(step.pass.name()));
    }
}

impl Step {
    pub(crate) fn is_due(&self, due: Due) -> bool {
        self.own.0 & !due.0 == 0
    }

    /// Notes that it has run on a function.
    pub(crate) fn record(&self, due: &mut Due, change: Change) {
        due.0 &= !self.relieves.0;
        due.0 |= match change {
            Change::None => 0,
            Change::Little => self.wakes.0,
            Change::Much => self.wakes.0 | self.wakes_if_much.0,
        };
    }
}
