//! Merges a node's equivalent equations, and drops its copies and what nothing uses.

use shoal_dataflow_minimize::{Child, Equations, partition};
use smallvec::smallvec;

use crate::normal::{Clock, Equation, Head, Node, Sampling, Var, Variable};
use crate::report::{Lines, NodeReport, Snapshot};
use crate::types::Type;

/// Minimizes `node`, whose callees, in `earlier`, are minimized already. The equations stay in schedule order.
pub(crate) fn minimize(node: &mut Node, earlier: &[Node], title: String, lines: &Lines) -> NodeReport {
    let before = Snapshot::of(node, earlier);
    node.automata.clear();
    drop_idle_resets(node, earlier);
    let pinned = pinned_outputs(node);
    let mut survivors: Vec<Var> = node.all_vars().collect();
    remove_copies(node, &pinned, &mut survivors);
    merge_equivalent(node, earlier, &pinned, &mut survivors);
    prefer_names(node, &pinned, &mut survivors);
    substitute(node, &survivors);
    for output in node.outputs().filter(|&output| survivors[output.index()] != output) {
        let (results, children) = (smallvec![output], smallvec![survivors[output.index()]]);
        let Variable { clock, span, .. } = node[output];
        node.equations.push(Equation { results, head: Head::Copy, children, clock, span });
    }
    let kept = remove_unused(node, earlier);
    let report = NodeReport::new(title, node, before, &survivors, &kept, lines);
    renumber(node, &kept);
    node.is_stateful = node.equations.iter().any(|equation| equation.is_stateful(earlier));
    report
}

/// A callee may have lost all its state to minimization, and then there is nothing to reset.
fn drop_idle_resets(node: &mut Node, earlier: &[Node]) {
    for equation in &mut node.equations {
        if let Head::Call(call) = &mut equation.head
            && call.has_reset
            && !call.callee.is_stateful(earlier)
        {
            call.has_reset = false;
            equation.children.pop();
        }
    }
}

/// The outputs that sample other outputs. Callers' clocks name them, so each keeps an equation of its own.
fn pinned_outputs(node: &Node) -> Vec<bool> {
    let mut pinned = vec![false; node.variables.len()];
    for sampling in node.outputs().filter_map(|output| node[output].clock) {
        pinned[sampling.sampler.index()] = !node.is_input(sampling.sampler);
    }
    pinned
}

fn remove_copies(node: &mut Node, pinned: &[bool], survivors: &mut [Var]) {
    node.equations.retain(|equation| {
        let is_removable = equation.head == Head::Copy && !pinned[equation.results[0].index()];
        if is_removable {
            survivors[equation.results[0].index()] = survivors[equation.children[0].index()];
        }
        !is_removable
    });
}

/// The node as the engine sees it: its equations, and then one for each input.
struct System<'a> {
    node: &'a Node,
    earlier: &'a [Node],
    pinned: &'a [bool],
    /// Where each variable comes from, once copies are seen through.
    sources: Vec<Child>,
}

impl<'a> Equations for System<'a> {
    /// With the type of the first result, and the constructor of the clock.
    type Head = (&'a Head, Option<Type>, Option<u32>);

    fn count(&self) -> usize {
        self.node.equations.len() + self.node.input_count
    }

    fn head(&self, index: usize) -> Option<Self::Head> {
        let equation = self.node.equations.get(index)?;
        if equation.has_effects(self.earlier) || equation.results.iter().any(|result| self.pinned[result.index()]) {
            return None;
        }
        let ty = equation.results.first().map(|&result| self.node[result].ty);
        Some((&equation.head, ty, equation.clock.map(|sampling| sampling.tag)))
    }

    /// Alike samplers have alike clocks, so the last sampler stands for the whole clock.
    fn children(&self, index: usize) -> impl Iterator<Item = Child> {
        let equation = &self.node.equations[index];
        let sampler = equation.clock.map(|sampling| sampling.sampler);
        equation.children.iter().copied().chain(sampler).map(|var| self.sources[var.index()])
    }

    fn commuting_children(&self, index: usize) -> usize {
        match self.node.equations[index].head {
            Head::Operator(operator) if operator.commutes() => 2,
            _ => 0,
        }
    }
}

/// Keeps the first equation of each class: what it needs is then scheduled before it, as before.
fn merge_equivalent(node: &mut Node, earlier: &[Node], pinned: &[bool], survivors: &mut [Var]) {
    let input_source = |var: Var| Child::of(node.equations.len() + var.index());
    let mut sources: Vec<Child> = node.all_vars().map(input_source).collect();
    for (index, equation) in node.equations.iter().enumerate() {
        for (position, result) in equation.results.iter().enumerate() {
            sources[result.index()] = Child::result(index, position);
        }
    }
    let sources = survivors.iter().map(|survivor| sources[survivor.index()]).collect();
    let classes = partition(&System { node, earlier, pinned, sources });

    let mut twins: Vec<Var> = node.all_vars().collect();
    for (index, equation) in node.equations.iter().enumerate() {
        for (result, &kept) in equation.results.iter().zip(&node.equations[classes.representative(index)].results) {
            twins[result.index()] = kept;
        }
    }
    survivors.iter_mut().for_each(|survivor| *survivor = twins[survivor.index()]);
    let mut is_kept = (0..).map(|index| classes.representative(index) == index);
    node.equations.retain(|_| is_kept.next() == Some(true));
}

/// Of the variables that became one, lets the one with the best claim survive: by its role, and then the earliest, so
/// an input before an output before a local.
fn prefer_names(node: &Node, pinned: &[bool], survivors: &mut [Var]) {
    let claim = |var: Var| (!pinned[var.index()], node[var].role, var);
    let mut best: Vec<Var> = node.all_vars().collect();
    for var in node.all_vars() {
        let holder = &mut best[survivors[var.index()].index()];
        *holder = std::cmp::min_by_key(*holder, var, |&var| claim(var));
    }
    for var in node.all_vars() {
        survivors[var.index()] = best[survivors[var.index()].index()];
    }
}

fn substitute(node: &mut Node, replacements: &[Var]) {
    let replace = |var: &mut Var| *var = replacements[var.index()];
    let replace_in = |clock: &mut Clock| clock.iter_mut().for_each(|Sampling { sampler, .. }| replace(sampler));
    for equation in &mut node.equations {
        equation.results.iter_mut().chain(&mut equation.children).for_each(replace);
        replace_in(&mut equation.clock);
    }
    node.variables.iter_mut().for_each(|variable| replace_in(&mut variable.clock));
}

/// Removes the equations that neither an output nor an effect needs. Returns which variables are left.
fn remove_unused(node: &mut Node, earlier: &[Node]) -> Vec<bool> {
    let mut definitions = vec![None; node.variables.len()];
    for (index, equation) in node.equations.iter().enumerate() {
        equation.results.iter().for_each(|result| definitions[result.index()] = Some(index));
    }
    let mut pending: Vec<usize> =
        (0..node.equations.len()).filter(|&index| node.equations[index].has_effects(earlier)).collect();
    pending.extend(node.outputs().filter_map(|output| definitions[output.index()]));
    let mut used = vec![false; node.equations.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut used[index], true) {
            let equation = &node.equations[index];
            let needed = equation.children.iter().copied().chain(equation.clock.map(|sampling| sampling.sampler));
            pending.extend(needed.filter_map(|var| definitions[var.index()]));
        }
    }
    let is_kept = |var: Var| node.is_input(var) || definitions[var.index()].is_some_and(|index| used[index]);
    let kept = node.all_vars().map(is_kept).collect();
    let mut used = used.into_iter();
    node.equations.retain(|_| used.next() == Some(true));
    kept
}

fn renumber(node: &mut Node, kept: &[bool]) {
    let number =
        |count: &mut usize, &is_kept: &bool| Some(Var::new(std::mem::replace(count, *count + usize::from(is_kept))));
    substitute(node, &kept.iter().scan(0, number).collect::<Vec<_>>());
    let mut kept = kept.iter();
    node.variables.retain(|_| kept.next() == Some(&true));
}
