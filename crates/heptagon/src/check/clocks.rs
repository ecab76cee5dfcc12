//! Clock inference, by unification.
//!
//! A sampled clock is known by its last sampling alone, so terms are flat and unifying never recurses.

use shoal_source::{Diagnostic, Span};

use crate::error::{CLOCK, LIMIT, Result, refuse};
use crate::limits::MAX_DEPTH;
use crate::normal::{Call, Callee, Clock, Equation, Head, Node, Role, Sampling, Var};
use crate::structured::{Annotation, Start};
use crate::translate::{Governed, Pending};
use crate::types::Types;

/// Sets the clock of each variable and equation of `node`. Its callees, in `earlier`, have theirs.
///
/// Each comes with the base clock of its branch, which it keeps if nothing says otherwise.
pub(crate) fn infer(node: &mut Node, pending: &Pending, earlier: &[Node], types: &Types) -> Result<()> {
    let mut solver = Solver { node, types, slots: vec![Slot::Unknown; node.variables.len()] };
    for (annotation, base) in &pending.annotations {
        solver.annotation(annotation, *base)?;
    }
    let equation_slots = node.equations.iter().map(|equation| solver.equation(equation, earlier));
    let equation_slots = equation_slots.collect::<Result<Vec<_>>>()?;
    for tie in [Solver::tie_to_plain_resets, Solver::follow_slower_reset] {
        for governed in &pending.governed {
            tie(&mut solver, governed, equation_slots[governed.equation], pending)?;
        }
    }
    let variables = node.all_vars().map(|var| solver.solution(var.index()).unwrap_or(node[var].clock));
    let variable_clocks: Vec<Clock> = variables.collect();
    let equations = equation_slots.into_iter().zip(&node.equations);
    let equation_clocks: Vec<Clock> =
        equations.map(|(slot, equation)| solver.solution(slot).unwrap_or(equation.clock)).collect();

    node.equations.iter_mut().zip(equation_clocks).for_each(|(equation, clock)| equation.clock = clock);
    node.variables.iter_mut().zip(variable_clocks).for_each(|(variable, clock)| variable.clock = clock);
    check_depth(node)?;
    check_signature(node)
}

#[derive(Clone, Copy)]
enum Slot {
    Unknown,
    Same(usize),
    /// With the place that decided it.
    Known(Clock, Span),
}

/// A union-find over the clocks of the variables, and after them those of the calls.
struct Solver<'a> {
    node: &'a Node,
    types: &'a Types,
    slots: Vec<Slot>,
}

impl Solver<'_> {
    fn annotation(&mut self, annotation: &Annotation, base: Clock) -> Result<()> {
        let mut clock = match annotation.start {
            Start::Base => self.add(Slot::Known(base, annotation.span)),
            Start::Like(var) => var.index(),
        };
        for &sampling in &annotation.samplings {
            self.join(sampling.sampler, clock, annotation.span)?;
            clock = self.add(Slot::Known(Some(sampling), annotation.span));
        }
        annotation.vars.iter().try_for_each(|&var| self.join(var, clock, annotation.span))
    }

    /// A condition that is just a variable has the clock of the `fby` and `->` that it governs in its own branch.
    fn tie_to_plain_resets(&mut self, governed: &Governed, slot: usize, pending: &Pending) -> Result<()> {
        if !governed.follows_plain_conditions {
            return Ok(());
        }
        let mut plain = pending.resets_in_branch(governed).filter(|reset| reset.is_plain);
        plain.try_for_each(|reset| self.join(reset.condition, slot, reset.span))
    }

    /// What has no other clock may take that of its reset condition, which would otherwise be too slow for it.
    fn follow_slower_reset(&mut self, governed: &Governed, slot: usize, pending: &Pending) -> Result<()> {
        let base = self.node.equations[governed.equation].clock;
        for reset in pending.resets_in_branch(governed) {
            let is_slower = self.solution(reset.condition.index()).is_some_and(|clock| clock != base);
            if is_slower && self.solution(slot).is_none() {
                self.join(reset.condition, slot, reset.span)?;
            }
        }
        Ok(())
    }

    /// Returns the slot of the clock on which the equation is computed.
    fn equation(&mut self, equation: &Equation, earlier: &[Node]) -> Result<usize> {
        let (children, span) = (&equation.children, equation.span);
        match &equation.head {
            Head::Call(call) => return self.call(equation, call, earlier),
            &Head::When { tag } => {
                self.join(children[0], children[1].index(), span)?;
                self.put_on(equation.results[0], Some(Sampling { tag, sampler: children[1] }), span)?;
            }
            Head::Merge => {
                let sampler = children[0];
                for (tag, &branch) in (0..).zip(&children[1..]) {
                    self.put_on(branch, Some(Sampling { tag, sampler }), span)?;
                }
                self.join(equation.results[0], sampler.index(), span)?;
            }
            _ => children.iter().try_for_each(|&child| self.join(child, equation.results[0].index(), span))?,
        }
        Ok(equation.results[0].index())
    }

    fn call(&mut self, equation: &Equation, call: &Call, earlier: &[Node]) -> Result<usize> {
        let base = self.add(Slot::Unknown);
        let actuals: Vec<Var> = equation.children.iter().chain(&equation.results).copied().collect();
        let signature = match call.callee {
            Callee::Node(rank) => earlier[rank].interface(),
            _ => &[],
        };
        if call.iteration.is_some() && signature.iter().any(|formal| formal.clock.is_some()) {
            return refuse(
                CLOCK,
                equation.span,
                "an iterated node must have all its inputs and outputs on its base clock",
            );
        }
        for (position, &actual) in actuals.iter().enumerate() {
            match signature.get(position).and_then(|formal| formal.clock) {
                Some(Sampling { tag, sampler }) => {
                    self.put_on(actual, Some(Sampling { tag, sampler: actuals[sampler.index()] }), equation.span)?;
                }
                None => self.join(actual, base, equation.span)?,
            }
        }
        Ok(base)
    }

    fn add(&mut self, slot: Slot) -> usize {
        self.slots.push(slot);
        self.slots.len() - 1
    }

    fn put_on(&mut self, var: Var, clock: Clock, span: Span) -> Result<()> {
        let wanted = self.add(Slot::Known(clock, span));
        self.join(var, wanted, span)
    }

    /// Requires `var` to be on the clock in the slot `wanted`, because of what stands at `span`.
    fn join(&mut self, var: Var, wanted: usize, span: Span) -> Result<()> {
        let (own, wanted) = (self.root(var.index()), self.root(wanted));
        match (self.slots[own], self.slots[wanted]) {
            _ if own == wanted => {}
            (Slot::Known(found, why), Slot::Known(expected, _)) if found != expected => {
                let (subject, found, expected) = (subject(self.node, var), self.show(found), self.show(expected));
                let error = Diagnostic::error(
                    CLOCK,
                    span,
                    format!("{subject} is on clock {found}, but is needed on {expected}"),
                );
                return Err(error.with_label(why, format!("the clock {found} comes from here")).into());
            }
            (Slot::Known(..), _) => self.bind(wanted, own, span)?,
            _ => self.bind(own, wanted, span)?,
        }
        Ok(())
    }

    /// The occurs check is here. It gives up at the limit on samplings, where [`check_depth`] takes over.
    fn bind(&mut self, slot: usize, to: usize, span: Span) -> Result<()> {
        let mut outer = to;
        for _ in 0..MAX_DEPTH {
            let Slot::Known(Some(Sampling { sampler, .. }), why) = self.slots[outer] else { break };
            outer = self.root(sampler.index());
            if outer == slot {
                let sampler = subject(self.node, sampler);
                let message =
                    format!("a stream sampled by {sampler} meets one that is on the clock of {sampler} itself");
                let error =
                    Diagnostic::error(CLOCK, span, message).with_label(why, "the sampled clock comes from here");
                return Err(error.with_help("sample the one with `when`, or complete the other with `merge`").into());
            }
        }
        self.slots[slot] = Slot::Same(to);
        Ok(())
    }

    fn root(&mut self, mut slot: usize) -> usize {
        while let Slot::Same(parent) = self.slots[slot] {
            if let Slot::Same(_) = self.slots[parent] {
                self.slots[slot] = self.slots[parent];
            }
            slot = parent;
        }
        slot
    }

    /// `None` while it is unknown.
    fn solution(&mut self, slot: usize) -> Option<Clock> {
        let root = self.root(slot);
        match self.slots[root] {
            Slot::Known(clock, _) => Some(clock),
            _ => None,
        }
    }

    fn show(&mut self, clock: Clock) -> String {
        let (node, types) = (self.node, self.types);
        show(node, types, clock, |sampler| self.solution(sampler.index()).unwrap_or(node[sampler].clock))
    }
}

/// A clock, in quotes. Its samplings by what the source does not name are shown as the branches that they are.
pub(crate) fn show(node: &Node, types: &Types, mut clock: Clock, mut clock_of: impl FnMut(Var) -> Clock) -> String {
    const LONGEST: usize = 6;
    let mut text = String::new();
    for _ in 0..LONGEST {
        let Some(Sampling { tag, sampler }) = clock else { return format!("`.{text}`") };
        let tag = &types.constructors(node[sampler].ty)[tag as usize];
        text = match (node[sampler].role, &node[sampler].name) {
            (Role::State, _) => format!(" in state {tag}{text}"),
            (Role::Last, Some(name)) => format!(" on {tag}(last {name}){text}"),
            (_, Some(name)) => format!(" on {tag}({name}){text}"),
            (_, None) => format!(" in branch {tag}{text}"),
        };
        clock = clock_of(sampler);
    }
    format!("`...{text}`")
}

fn subject(node: &Node, var: Var) -> String {
    match (node[var].role, &node[var].name) {
        (Role::State, _) => "the state of an automaton".to_owned(),
        (Role::Last, Some(name)) => format!("`last {name}`"),
        (_, Some(name)) => format!("`{name}`"),
        (_, None) => "an operand".to_owned(),
    }
}

fn check_depth(node: &Node) -> Result<()> {
    match node.variables.iter().find(|variable| node.samplings(variable.clock).nth(MAX_DEPTH).is_some()) {
        Some(deep) => {
            refuse(LIMIT, deep.span, format!("samplings and branches nest deeper here than the limit of {MAX_DEPTH}"))
        }
        None => Ok(()),
    }
}

/// A caller must be able to name every clock of the signature.
fn check_signature(node: &Node) -> Result<()> {
    for var in node.inputs().chain(node.outputs()) {
        let (visible, rule) = match node.is_input(var) {
            true => (node.input_count, "the clock of an input can name only inputs"),
            false => (node.interface_size(), "the clock of an output can name only inputs and outputs"),
        };
        if let Some(Sampling { sampler, .. }) = node[var].clock.filter(|sampling| sampling.sampler.index() >= visible) {
            let message = format!("`{}` is sampled by {}, but {rule}", node.name_of(var), subject(node, sampler));
            let error = Diagnostic::error(CLOCK, node[var].span, message);
            return Err(error.with_label(node[sampler].span, "this is the sampler").into());
        }
    }
    Ok(())
}
