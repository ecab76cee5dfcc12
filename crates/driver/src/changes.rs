//! Which pass changed which function, so that a pass runs again only where it may find something new.

use crate::Pass;

/// A pass at its place in one run of a pipeline.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) pass: Pass,
    /// Itself, if it waits for a cause.
    own: Due,
    /// The later steps that its changes are a cause for.
    wakes: Due,
    /// The later runs of the same pass.
    relieves: Due,
}

/// Of the steps that wait for a cause, those that have one in some function. The standard table has fewer than 64.
#[derive(Clone, Copy, Default)]
pub(crate) struct Due(u64);

pub(crate) fn steps(passes: &[Pass]) -> Vec<Step> {
    // The first run of a pass waits for nothing.
    let has_run = |index: usize| passes[..index].iter().any(|earlier| earlier.name() == passes[index].name());
    let waiting: Vec<usize> =
        (0..passes.len()).filter(|&index| !passes[index].causes.is_empty() && has_run(index)).collect();
    let those = |is_member: &dyn Fn(usize, &Pass) -> bool| {
        let members = waiting.iter().enumerate().filter(|&(_, &index)| is_member(index, &passes[index]));
        Due(members.fold(0, |set, (bit, _)| set | 1 << bit))
    };
    let step = |(place, pass): (usize, &Pass)| Step {
        pass: pass.clone(),
        own: those(&|index, _| index == place),
        wakes: those(&|_, later| later.causes.contains(&pass.name())),
        relieves: those(&|_, later| later.name() == pass.name()),
    };
    passes.iter().enumerate().map(step).collect()
}

impl Step {
    pub(crate) fn is_due(&self, due: Due) -> bool {
        self.own.0 & !due.0 == 0
    }

    /// Notes that it has run on a function.
    pub(crate) fn record(&self, due: &mut Due, has_changed: bool) {
        due.0 &= !self.relieves.0;
        if has_changed {
            due.0 |= self.wakes.0;
        }
    }
}
