//! Random programs that are well clocked and causal, and full of twins and near twins.

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::model::{Clock, Expr, Form, INPUTS, Program, Type, Variable};

pub(super) fn program(rng: &mut TestRng) -> Program {
    let count = rng.random_range(1..4);
    Program((0..count).map(|rank| Generator { rng, rank, variables: Vec::new() }.node(rank + 1 == count)).collect())
}

pub(super) fn value(rng: &mut TestRng, ty: Type) -> i32 {
    match ty {
        Type::Int if rng.random_ratio(1, 20) => [i32::MIN, i32::MAX][rng.random_range(0..2)],
        Type::Int => rng.random_range(-2..5),
        _ => rng.random_range(0..ty.tags().len() as i32),
    }
}

struct Generator<'r> {
    rng: &'r mut TestRng,
    rank: usize,
    variables: Vec<Variable>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Context {
    /// It may read the variables before this one.
    visible: usize,
    /// Under a `reset`, the only clock on which it may have state.
    reset_clock: Option<Clock>,
    depth: u32,
}

impl Generator<'_> {
    fn node(mut self, is_main: bool) -> Vec<Variable> {
        self.variables =
            INPUTS.map(|ty| Variable { ty, clock: None, value: None, resets: vec![], is_output: false }).into();
        for _ in 0..self.rng.random_range(2..7) {
            let ty = self.choose([Type::Int, Type::Int, Type::Bool, Type::Mode]).unwrap();
            let clock = self.sampler(self.variables.len(), |_| true).filter(|_| self.rng.random_ratio(1, 3));
            let clock = clock.map(|sampler| (sampler, value(self.rng, self.variables[sampler].ty)));
            self.variables.push(Variable { ty, clock, value: None, resets: vec![], is_output: false });
        }
        let own = INPUTS.len()..self.variables.len();
        own.clone().for_each(|index| self.define(index));
        own.clone().for_each(|index| self.add_twin(index, own.len()));
        self.add_outputs(is_main);
        self.variables
    }

    fn choose<T>(&mut self, options: impl IntoIterator<Item = T>) -> Option<T> {
        let mut options: Vec<T> = options.into_iter().collect();
        (!options.is_empty()).then(|| options.swap_remove(self.rng.random_range(0..options.len())))
    }

    fn variable(&mut self, visible: usize, wanted: impl Fn(&Variable) -> bool) -> Option<usize> {
        let fitting: Vec<usize> = (0..visible).filter(|&index| wanted(&self.variables[index])).collect();
        self.choose(fitting)
    }

    fn sampler(&mut self, visible: usize, wanted: impl Fn(Clock) -> bool) -> Option<usize> {
        self.variable(visible, |variable| variable.ty != Type::Int && wanted(variable.clock))
    }

    fn define(&mut self, index: usize) {
        let Variable { ty, clock, .. } = self.variables[index];
        let depth = self.choose([0, 0, 0, 1, 2]).unwrap();
        let resets: Vec<usize> =
            (0..depth).filter_map(|_| self.variable(index, |v| v.ty == Type::Bool && v.clock == clock)).collect();
        let context = Context { visible: index, reset_clock: (!resets.is_empty()).then_some(clock), depth: 3 };
        self.variables[index].value = Some(self.expr(ty, clock, context));
        self.variables[index].resets = resets;
    }

    fn expr(&mut self, ty: Type, clock: Clock, outer: Context) -> Expr {
        let inner = Context { depth: outer.depth.saturating_sub(1), ..outer };
        let may_have_state = outer.reset_clock.is_none_or(|only| only == clock);
        let choice = if outer.depth == 0 { 0 } else { self.rng.random_range(0..12) };
        let (form, operand_types) = match (choice, clock) {
            (1..=3, _) if may_have_state => {
                let form = self.choose([Form::Fby, Form::Fby, Form::ArrowPre]).unwrap();
                let first = self.expr(ty, clock, Context { depth: inner.depth / 2, ..outer });
                let then = self.expr(ty, clock, Context { visible: self.variables.len(), ..inner });
                return Expr { form, operands: vec![first, then], clock };
            }
            (4, Some((sampler, _))) => {
                let operand = self.expr(ty, self.variables[sampler].clock, inner);
                return Expr { form: Form::When, operands: vec![operand], clock };
            }
            (5, _) if let Some(sampler) = self.sampler(outer.visible, |its| its == clock) => {
                let tags = 0..self.variables[sampler].ty.tags().len() as i32;
                let operands = tags.map(|tag| self.expr(ty, Some((sampler, tag)), inner)).collect();
                return Expr { form: Form::Merge(sampler), operands, clock };
            }
            (6, _) if ty == Type::Int && self.rank > 0 && may_have_state => {
                (Form::Call(self.rng.random_range(0..self.rank)), INPUTS.to_vec())
            }
            (7, _) if may_have_state => (Form::Arrow, vec![ty; 2]),
            (8, _) => {
                self.choose([(Form::If, vec![Type::Bool, ty, ty]), (Form::Pick, vec![Type::Int, ty, ty, ty])]).unwrap()
            }
            (9.., _) if ty == Type::Int => {
                let operator = self.choose(["+", "+", "-", "*", "/", "%", "<<<", ">>>", "&&&", "|||"]).unwrap();
                (Form::Binary(operator), vec![ty; 2])
            }
            (9.., _) if ty == Type::Bool => {
                let tests = [("<", Type::Int), (">=", Type::Int), ("=", Type::Int), ("<>", Type::Mode)];
                let (operator, of) =
                    self.choose(["&", "or", "xor", "=>"].map(|name| (name, ty)).into_iter().chain(tests)).unwrap();
                (Form::Binary(operator), vec![of; 2])
            }
            _ => {
                let variable = self
                    .variable(outer.visible, |v| v.ty == ty && v.clock == clock)
                    .filter(|_| self.rng.random_ratio(3, 4));
                (variable.map_or_else(|| Form::Literal(ty, value(self.rng, ty)), Form::Variable), vec![])
            }
        };
        Expr { form, operands: operand_types.into_iter().map(|ty| self.expr(ty, clock, inner)).collect(), clock }
    }

    /// Copies a variable to `distance` further on. Now and then a detail of the copy differs.
    fn add_twin(&mut self, index: usize, distance: usize) {
        let mut twin = self.variables[index].clone();
        twin.clock = twin_clock(twin.clock, distance);
        twin.resets.iter_mut().for_each(|condition| *condition = twin_of(*condition, distance));
        twin.resets.pop_if(|_| self.rng.random_ratio(1, 10));
        self.disguise(twin.value.as_mut().unwrap(), distance);
        self.variables.push(twin);
    }

    fn disguise(&mut self, expr: &mut Expr, distance: usize) {
        let may_cross = twin_clock(expr.clock, distance) == expr.clock;
        expr.clock = twin_clock(expr.clock, distance);
        match &mut expr.form {
            Form::Variable(_) if may_cross && self.rng.random_ratio(1, 3) => {}
            Form::Variable(index) | Form::Merge(index) => *index = twin_of(*index, distance),
            Form::Literal(ty, literal) if self.rng.random_ratio(1, 15) => *literal = value(self.rng, *ty),
            Form::Binary(_) if self.rng.random_ratio(1, 5) => expr.operands.swap(0, 1),
            Form::Fby if self.rng.random_ratio(1, 10) => expr.form = Form::ArrowPre,
            _ => {}
        }
        expr.operands.iter_mut().for_each(|operand| self.disguise(operand, distance));
    }

    /// The main node shows many variables, with their samplers. Another node gives one int.
    fn add_outputs(&mut self, is_main: bool) {
        let count = self.variables.len();
        let value = Some(self.expr(Type::Int, None, Context { visible: count, reset_clock: None, depth: 3 }));
        self.variables.push(Variable { ty: Type::Int, clock: None, value, resets: vec![], is_output: true });
        for index in (INPUTS.len()..count).rev().filter(|_| is_main) {
            self.variables[index].is_output |= self.rng.random_ratio(2, 3);
            if let (true, Some((sampler, _))) = (self.variables[index].is_output, self.variables[index].clock) {
                self.variables[sampler].is_output = sampler >= INPUTS.len();
            }
        }
    }
}

fn twin_of(index: usize, distance: usize) -> usize {
    if index < INPUTS.len() { index } else { index + distance }
}

fn twin_clock(clock: Clock, distance: usize) -> Clock {
    clock.map(|(sampler, tag)| (twin_of(sampler, distance), tag))
}
