//! Clock inference, by unification.
//!
//! A sampled clock is known by its last sampling alone, so terms are flat and unifying never recurses.

use shoal_source::{Diagnostic, Span};

use crate::elaborate::Annotation;
use crate::error::{CLOCK, LIMIT, Result, refuse};
use crate::limits::MAX_DEPTH;
use crate::normal::{Call, Callee, Clock, Equation, Head, Node, Sampling, Var};
use crate::types::Types;

/// Sets the clock of each variable and equation of `node`. Its callees, in `earlier`, have theirs.
pub(crate) fn infer(node: &mut Node, annotations: &[Annotation], earlier: &[Node], types: &Types) -> Result<()> {
    let mut solver = Solver { node, types, slots: vec![Slot::Unknown; node.variables.len()] };
    for annotation in annotations {
        solver.annotation(annotation)?;
    }
    let equation_slots = node.equations.iter().map(|equation| solver.equation(equation, earlier));
    let equation_slots = equation_slots.collect::<Result<Vec<_>>>()?;
    let equation_clocks: Vec<Clock> = equation_slots.into_iter().map(|slot| solver.solution(slot)).collect();
    let variable_clocks: Vec<Clock> = node.all_vars().map(|var| solver.solution(var.index())).collect();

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
    fn annotation(&mut self, annotation: &Annotation) -> Result<()> {
        let mut clock = None;
        for &sampling in &annotation.samplings {
            self.put_on(sampling.sampler, clock, annotation.span)?;
            clock = Some(sampling);
        }
        annotation.vars.iter().try_for_each(|&var| self.put_on(var, clock, annotation.span))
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
        let (arguments, reset) = equation.arguments();
        let actuals: Vec<Var> = arguments.iter().chain(&equation.results).copied().collect();
        let signature = match call.callee {
            Callee::Node(rank) => &earlier[rank].variables[..earlier[rank].interface_size()],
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
        reset.map_or(Ok(()), |condition| self.join(condition, base, equation.span))?;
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
                    format!("{subject} is on clock `{found}`, but is needed on `{expected}`"),
                );
                return Err(error.with_label(why, format!("the clock `{found}` comes from here")).into());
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

    /// What is still unknown is the base clock.
    fn solution(&mut self, slot: usize) -> Clock {
        let root = self.root(slot);
        match self.slots[root] {
            Slot::Known(clock, _) => clock,
            _ => None,
        }
    }

    fn show(&mut self, mut clock: Clock) -> String {
        const LONGEST: usize = 6;
        let mut text = String::new();
        for _ in 0..LONGEST {
            let Some(Sampling { tag, sampler }) = clock else { return format!(".{text}") };
            let tag = &self.types.constructors(self.node[sampler].ty)[tag as usize];
            text = format!(" on {tag}({}){text}", self.node.name_of(sampler));
            clock = self.solution(sampler.index());
        }
        format!("...{text}")
    }
}

fn subject(node: &Node, var: Var) -> String {
    node[var].name.as_ref().map_or_else(|| "an operand".to_owned(), |name| format!("`{name}`"))
}

fn check_depth(node: &Node) -> Result<()> {
    match node.variables.iter().find(|variable| node.samplings(variable.clock).nth(MAX_DEPTH).is_some()) {
        Some(deep) => refuse(LIMIT, deep.span, format!("this clock has more samplings than the limit of {MAX_DEPTH}")),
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
