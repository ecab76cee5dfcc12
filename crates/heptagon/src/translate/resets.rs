//! Gives each `fby`, `->` and stateful call the `or` of its reset conditions, sampled down to its own clock.

use std::collections::HashMap;

use shoal_source::{Diagnostic, Span};
use smallvec::smallvec;

use super::{Governed, Pending, Reset};
use crate::check::clocks::show;
use crate::error::{CLOCK, Result};
use crate::normal::{Clock, Equation, Head, Node, Role, Sampling, Var, Variable};
use crate::operator::{Logic, Operator};
use crate::types::{Type, Types};

/// Finishes the translation of `node`, whose clocks are inferred.
pub(crate) fn apply_resets(node: &mut Node, pending: &Pending, types: &Types) -> Result<()> {
    let (combined, sampled) = (vec![None; pending.resets.len()], HashMap::new());
    let mut resets = Resets { node, types, resets: &pending.resets, combined, sampled };
    let (contract, body) = pending.governed.iter().partition(|governed| pending.contract.contains(&governed.equation));
    let [contract, body]: [Vec<&Governed>; 2] = [contract, body];
    body.into_iter().try_for_each(|governed| resets.restart(governed))?;
    let kept = resets.node.equations.len();
    contract.into_iter().try_for_each(|governed| resets.restart(governed))?;
    node.equations.truncate(kept);
    node.equations.drain(pending.contract.clone());
    Ok(())
}

struct Resets<'a> {
    node: &'a mut Node,
    types: &'a Types,
    resets: &'a [Reset],
    /// For each reset, the `or` of its condition and the enclosing ones, on the slowest of their clocks.
    combined: Vec<Option<Var>>,
    sampled: HashMap<(Var, Sampling), Var>,
}

impl Resets<'_> {
    fn restart(&mut self, governed: &Governed) -> Result<()> {
        let Equation { clock, span, .. } = self.node.equations[governed.equation];
        let condition = self.combine(governed.reset).and_then(|condition| self.sample(condition, clock, span));
        let condition = condition.ok_or_else(|| self.too_slow(governed))?;
        let equation = &mut self.node.equations[governed.equation];
        let first = match equation.head {
            Head::Call(ref mut call) => {
                call.has_reset = true;
                equation.children.push(condition);
                return Ok(());
            }
            Head::Delay(Some(first)) => {
                let result = equation.results[0];
                self.emit(Head::Constant(first), &[], self.node[result].ty, clock, span)
            }
            _ => equation.children[0],
        };
        // The result becomes `if condition then first else running`.
        let result = self.node.equations[governed.equation].results[0];
        let running = self.emit(Head::If, &[], self.node[result].ty, clock, span);
        self.node.equations[governed.equation].results[0] = running;
        let choice = self.node.equations.last_mut().expect("it has just been added");
        (choice.results, choice.children) = (smallvec![result], smallvec![condition, first, running]);
        Ok(())
    }

    /// `None` if two of the conditions are on unrelated clocks.
    fn combine(&mut self, reset: usize) -> Option<Var> {
        let Reset { condition: own, enclosing, span, .. } = self.resets[reset];
        let Some(enclosing) = enclosing else { return Some(own) };
        if self.combined[reset].is_none() {
            let outer = self.combine(enclosing)?;
            let (outer, own) = match self.sample(outer, self.node[own].clock, span) {
                Some(outer) => (outer, own),
                None => (outer, self.sample(own, self.node[outer].clock, span)?),
            };
            let or = Head::Operator(Operator::Logic(Logic::Or));
            self.combined[reset] = Some(self.emit(or, &[outer, own], Type::BOOL, self.node[own].clock, span));
        }
        self.combined[reset]
    }

    /// `None` unless `condition` is on `clock` or a faster one.
    fn sample(&mut self, condition: Var, clock: Clock, span: Span) -> Option<Var> {
        if self.node[condition].clock == clock {
            return Some(condition);
        }
        let sampling @ Sampling { tag, sampler } = clock?;
        if let Some(&known) = self.sampled.get(&(condition, sampling)) {
            return Some(known);
        }
        let outer = self.sample(condition, self.node[sampler].clock, span)?;
        let sampled = self.emit(Head::When { tag }, &[outer, sampler], Type::BOOL, clock, span);
        self.sampled.insert((condition, sampling), sampled);
        Some(sampled)
    }

    fn too_slow(&self, governed: &Governed) -> Box<Diagnostic> {
        let (node, equation) = (&*self.node, &self.node.equations[governed.equation]);
        let fits = |clock: Clock| clock.is_none() || node.samplings(equation.clock).any(|step| Some(step) == clock);
        let innermost = &self.resets[governed.reset];
        let mut around = std::iter::successors(Some(innermost), |reset| Some(&self.resets[reset.enclosing?]));
        let reset = around.find(|reset| !fits(node[reset.condition].clock)).unwrap_or(innermost);
        let [own, needed] = [node[reset.condition].clock, equation.clock]
            .map(|clock| show(node, self.types, clock, |var| node[var].clock));
        Diagnostic::error(
            CLOCK,
            reset.span,
            format!("this reset condition is on clock {own}, but restarts something on {needed}"),
        )
        .with_label(equation.span, "this is restarted")
        .with_help("a condition must be present whenever what it restarts is; complete it with `merge`")
        .into()
    }

    fn emit(&mut self, head: Head, children: &[Var], ty: Type, clock: Clock, span: Span) -> Var {
        let result = Var::new(self.node.variables.len());
        self.node.variables.push(Variable { name: None, role: Role::Temporary, ty, clock, span });
        self.node.equations.push(Equation { results: smallvec![result], head, children: children.into(), clock, span });
        result
    }
}
