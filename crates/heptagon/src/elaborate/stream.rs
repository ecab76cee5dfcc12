//! The forms that apply to a tuple component by component: choices, delays and sampling.

use shoal_source::Span;
use smallvec::SmallVec;

use super::expression::{Operand, Source, Values};
use super::node::Scope;
use crate::constant::Value;
use crate::error::{Result, TYPE, plural, refuse};
use crate::normal::Head;
use crate::operator::{Logic, Operator};
use crate::syntax::{ClockExpr, ExprId, ExprKind, Name, Step};
use crate::types::Type;

impl<'t> Scope<'_, 't> {
    pub(super) fn by_component(&mut self, id: ExprId, operands: &[Values]) -> Result<Values> {
        let expr = &self.globals.file.expressions[id];
        let span = expr.span;
        let first_side = usize::from(matches!(expr.kind, ExprKind::If));
        let sides = &operands[first_side..];
        self.check_alike(&expr.operands[first_side..], sides)?;
        let components = 0..sides[0].len();
        match &expr.kind {
            ExprKind::If => {
                let condition = self.single(expr.operands[0], &operands[0])?;
                self.expect(condition, Type::BOOL)?;
                let choose =
                    |k: usize| self.emit(Head::If, &[condition, sides[0][k], sides[1][k]], sides[0][k].ty, span);
                Ok(components.map(choose).collect())
            }
            ExprKind::Pre => {
                self.use_state("`pre`", span)?;
                Ok(sides[0].iter().map(|&value| self.emit(Head::Delay(None), &[value], value.ty, span)).collect())
            }
            ExprKind::Fby => components.map(|k| self.followed_by(sides[0][k], sides[1][k], span)).collect(),
            ExprKind::Arrow => components.map(|k| self.arrow(sides[0][k], sides[1][k], span)).collect(),
            ExprKind::When(step) => {
                let sampling = self.sampling(**step)?;
                let sampler = self.read(id, sampling.sampler, step.sampler.span);
                let head = Head::When { tag: sampling.tag };
                Ok(sides[0].iter().map(|&value| self.emit(head.clone(), &[value, sampler], value.ty, span)).collect())
            }
            ExprKind::Merge(merge) => self.merge(id, merge.0, &merge.1, sides),
            _ => unreachable!("this form does not apply by component"),
        }
    }

    fn check_alike(&self, ids: &[ExprId], sides: &[Values]) -> Result<()> {
        for (&id, side) in ids.iter().zip(sides) {
            let span = self.globals.file.expressions[id].span;
            if side.is_empty() {
                return refuse(TYPE, span, "expected a value, but this call has no result");
            }
            if side.len() != sides[0].len() {
                let (wanted, found) = (plural(sides[0].len(), "value"), plural(side.len(), "value"));
                return refuse(TYPE, span, format!("expected {wanted}, as on the other side, but this has {found}"));
            }
            side.iter().zip(&sides[0]).try_for_each(|(&value, model)| self.expect(value, model.ty))?;
        }
        Ok(())
    }

    pub(super) fn annotated(&mut self, clock: &ClockExpr<'t>, values: &[Operand]) -> Result<Values> {
        let vars: Vec<_> = values.iter().map(|&value| self.var_of(value)).collect();
        // The copy may become a variable of the pattern, which would leave the annotation on nothing.
        let copy = |(&value, &var)| {
            self.emit(Head::Copy, &[Operand { source: Source::Var(var), ..value }], value.ty, value.span)
        };
        let copies = values.iter().zip(&vars).map(copy).collect();
        self.annotate(vars, clock)?;
        Ok(copies)
    }

    fn followed_by(&mut self, first: Operand, then: Operand, span: Span) -> Result<Operand> {
        self.use_state("`fby`", span)?;
        let delayed = self.emit(Head::Delay(first.constant()), &[then], then.ty, span);
        if first.constant().is_some() { self.restart(first, delayed, span) } else { self.arrow(first, delayed, span) }
    }

    fn arrow(&mut self, first: Operand, then: Operand, span: Span) -> Result<Operand> {
        self.use_state("`->`", span)?;
        let running = self.emit(Head::Arrow, &[first, then], then.ty, span);
        self.restart(first, running, span)
    }

    /// Under a `reset`, `running` becomes `if reset then first else running`.
    fn restart(&mut self, first: Operand, running: Operand, span: Span) -> Result<Operand> {
        Ok(match self.reset_condition()? {
            Some(condition) => self.emit(Head::If, &[condition, first, running], first.ty, span),
            None => running,
        })
    }

    /// Whether any enclosing `reset` fires; `None` if none can.
    pub(super) fn reset_condition(&mut self) -> Result<Option<Operand>> {
        let Some(innermost) = self.reset else { return Ok(None) };
        let condition = self.combined_condition(innermost)?;
        let never =
            condition.constant().is_some_and(|known| self.globals.program.constants[known] == Value::bool(false));
        Ok((!never).then_some(condition))
    }

    /// Made on demand: the `or` puts the conditions on one clock, which only state under both of them requires.
    fn combined_condition(&mut self, reset: usize) -> Result<Operand> {
        let own = self.resets[reset].condition;
        let Some(enclosing) = self.resets[reset].enclosing else { return Ok(own) };
        if let Some(combined) = self.resets[reset].combined {
            return Ok(combined);
        }
        let outer = self.combined_condition(enclosing)?;
        let combined = self.operator(Operator::Logic(Logic::Or), &[outer, own], own.span)?;
        self.resets[reset].combined = Some(combined);
        Ok(combined)
    }

    pub(super) fn use_state(&mut self, what: &str, span: Span) -> Result<()> {
        if self.node.is_fun {
            return refuse(
                TYPE,
                span,
                format!("{what} has state, so `{}` must be a `node`, not a `fun`", self.node.name),
            );
        }
        self.node.is_stateful = true;
        Ok(())
    }

    fn merge(&mut self, id: ExprId, name: Name<'t>, tags: &[Name<'t>], branches: &[Values]) -> Result<Values> {
        let span = self.globals.file.expressions[id].span;
        let var = self.variables.find(name)?;
        let sampler = self.read(id, var, name.span);
        let mut by_rank = vec![None; self.globals.program.types.constructors(sampler.ty).len()];
        for (&tag, branch) in tags.iter().zip(branches) {
            let rank = self.sampling(Step { tag, sampler: name })?.tag;
            if by_rank[rank as usize].replace(branch).is_some() {
                return refuse(TYPE, tag.span, format!("this `merge` has two branches for `{}`", tag.text));
            }
        }
        if let Some(missing) = by_rank.iter().position(Option::is_none) {
            let missing = &self.globals.program.types.constructors(sampler.ty)[missing];
            return refuse(TYPE, span, format!("this `merge` has no branch for `{missing}`"));
        }
        let component = |k: usize| {
            let sides = by_rank.iter().flatten().map(|branch| branch[k]);
            let children: SmallVec<[Operand; 3]> = std::iter::once(sampler).chain(sides).collect();
            self.emit(Head::Merge, &children, branches[0][k].ty, span)
        };
        Ok((0..branches[0].len()).map(component).collect())
    }
}
