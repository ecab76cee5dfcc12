//! The forms that apply to a tuple component by component: choices, delays and sampling.

use shoal_source::{Diagnostic, Span};
use smallvec::SmallVec;

use super::expression::{Operand, Source, Values};
use super::node::Scope;
use crate::error::{Result, TYPE, plural, refuse};
use crate::normal::Head;
use crate::structured::Form;
use crate::syntax::{ClockExpr, ExprId, ExprKind, Name, Path, Step};
use crate::types::Type;

impl<'t> Scope<'_, 't> {
    pub(super) fn by_component(&mut self, id: ExprId, operands: &[Values]) -> Result<Values> {
        let expr = self.expr(id);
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
                self.form = Form::Pre;
                Ok(sides[0].iter().map(|&value| self.emit(Head::Delay(None), &[value], value.ty, span)).collect())
            }
            ExprKind::Fby => components.map(|k| self.followed_by(sides[0][k], sides[1][k], span)).collect(),
            ExprKind::Arrow => components.map(|k| self.arrow(sides[0][k], sides[1][k], span)).collect(),
            ExprKind::When(step) => {
                let sampling = self.sampling(**step)?;
                let sampler = self.read(sampling.sampler, step.sampler.span);
                let head = Head::When { tag: sampling.tag };
                Ok(sides[0].iter().map(|&value| self.emit(head.clone(), &[value, sampler], value.ty, span)).collect())
            }
            ExprKind::Merge(merge) => self.merge(id, merge.0, &merge.1, sides),
            _ => unreachable!("this form does not apply by component"),
        }
    }

    fn check_alike(&self, ids: &[ExprId], sides: &[Values]) -> Result<()> {
        for (&id, side) in ids.iter().zip(sides) {
            let span = self.expr(id).span;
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
        self.form = Form::Fby;
        let delayed = self.emit(Head::Delay(first.constant()), &[then], then.ty, span);
        Ok(if first.constant().is_some() { delayed } else { self.emit(Head::Arrow, &[first, delayed], then.ty, span) })
    }

    fn arrow(&mut self, first: Operand, then: Operand, span: Span) -> Result<Operand> {
        self.use_state("`->`", span)?;
        self.form = Form::Arrow;
        Ok(self.emit(Head::Arrow, &[first, then], then.ty, span))
    }

    pub(super) fn use_state(&mut self, what: &str, span: Span) -> Result<()> {
        if let Some(keyword) = self.stateless_condition {
            let error =
                Diagnostic::error(TYPE, span, format!("{what} has state, which a condition of `{keyword}` cannot"));
            return Err(error.with_help("compute it in an equation outside, and test the variable").into());
        }
        // The first use is reported, so that a `fun` has this error once.
        if !std::mem::replace(&mut self.node.is_stateful, true) && self.node.is_fun {
            let message = format!("{what} has state, so `{}` must be a `node`, not a `fun`", self.node.name);
            self.globals.report(Diagnostic::error(TYPE, span, message));
        }
        Ok(())
    }

    /// The values of `split`: all of `values` on the clock of each constructor in turn, `true` first.
    pub(super) fn split(&mut self, name: Name<'t>, values: &[Operand], span: Span) -> Result<Values> {
        let sampler = self.read(self.variable(name)?, name.span);
        let count = self.constructor_count(sampler, "`split`")? as u32;
        let tags = (0..count).map(|rank| if sampler.ty == Type::BOOL { 1 - rank } else { rank });
        let samples = tags.flat_map(|tag| values.iter().map(move |&value| (tag, value)));
        Ok(samples.map(|(tag, value)| self.emit(Head::When { tag }, &[value, sampler], value.ty, span)).collect())
    }

    pub(super) fn constructor_count(&self, selector: Operand, what: &str) -> Result<usize> {
        match self.globals.program.types.constructors(selector.ty).len() {
            0 => {
                refuse(TYPE, selector.span, format!("{what} needs a bool or an enum, not `{}`", self.show(selector.ty)))
            }
            count => Ok(count),
        }
    }

    /// Puts the branches of a `merge` or a `switch` in the order of their constructors, given with each as a rank.
    pub(super) fn one_for_each_constructor<T>(
        &self,
        what: &str,
        ty: Type,
        branches: impl IntoIterator<Item = (u32, Path<'t>, T)>,
        span: Span,
    ) -> Result<Vec<T>> {
        let constructors = self.globals.program.types.constructors(ty);
        let mut by_rank: Vec<Option<T>> = constructors.iter().map(|_| None).collect();
        for (rank, tag, branch) in branches {
            if by_rank[rank as usize].replace(branch).is_some() {
                return refuse(TYPE, tag.span, format!("this {what} has two branches for `{}`", tag.text));
            }
        }
        match by_rank.iter().position(Option::is_none) {
            Some(missing) => refuse(TYPE, span, format!("this {what} has no branch for `{}`", constructors[missing])),
            None => Ok(by_rank.into_iter().flatten().collect()),
        }
    }

    fn merge(&mut self, id: ExprId, name: Name<'t>, tags: &[Path<'t>], branches: &[Values]) -> Result<Values> {
        let span = self.expr(id).span;
        let sampler = self.read(self.variable(name)?, name.span);
        let ranked = tags.iter().zip(branches);
        let ranked = ranked.map(|(&tag, branch)| Ok((self.sampling(Step { tag, sampler: name })?.tag, tag, branch)));
        let ranked = ranked.collect::<Result<Vec<_>>>()?;
        let by_rank = self.one_for_each_constructor("`merge`", sampler.ty, ranked, span)?;
        let component = |k: usize| {
            let sides = by_rank.iter().map(|branch| branch[k]);
            let children: SmallVec<[Operand; 3]> = std::iter::once(sampler).chain(sides).collect();
            self.emit(Head::Merge, &children, branches[0][k].ty, span)
        };
        Ok((0..branches[0].len()).map(component).collect())
    }
}
