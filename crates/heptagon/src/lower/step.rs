//! The bodies of `reset` and `step`.
//!
//! A step computes its equations in order, then updates its state, then writes its outputs. Scalar operations cannot
//! fail, so they are computed whether or not their clock is active, and an absent value is just one that nothing heeds.
//! Only what touches memory or calls is put under a test of its clock.

use std::collections::HashMap;

use shoal_ir_graph::{AliasClass, BinaryOp, Type as IrType, Value};

use super::emitter::{Emitter, Place};
use super::{Host, aggregate, call, cells, ir_type, operator};
use crate::layout::{Layout, is_plain_scalar};
use crate::normal::{Clock, Equation, Head, Node, Sampling, Var};
use crate::types::Type;

/// A node, and where one of its instances is.
#[derive(Clone, Copy)]
struct Instance<'p> {
    node: &'p Node,
    layout: &'p Layout,
    state: Place,
    cells: Option<Value>,
    first_class: u32,
}

impl<'p> Instance<'p> {
    fn new(e: &mut Emitter<'_, 'p>, rank: usize, [state_param, cells_param]: [usize; 2], first_class: u32) -> Self {
        Self {
            cells: (e.program.layouts[rank].cell_count > 0).then(|| e.b.param(cells_param)),
            node: &e.program.nodes[rank],
            layout: &e.program.layouts[rank],
            state: Place::at(e.b.param(state_param)),
            first_class,
        }
    }

    /// The address of the first cell of the equation at `index`, if the node has cells.
    fn cells(&self, e: &mut Emitter<'_, '_>, index: usize) -> Option<Value> {
        self.cells.map(|first| cells::skip(e, first, self.layout.places[index].cells))
    }

    /// As [`Self::cells`], for a delay, if it has cells of its own.
    fn delay_cells(&self, e: &mut Emitter<'_, '_>, index: usize, ty: Type) -> Option<Value> {
        if e.types.abstract_count(ty) > 0 { self.cells(e, index) } else { None }
    }

    /// The type and place of what the delay or arrow at `index` remembers. An arrow remembers whether it has run.
    fn memory(&self, e: &Emitter<'_, '_>, index: usize) -> (Type, Place) {
        let equation = &self.node.equations[index];
        let ty = if equation.head == Head::Arrow { Type::BOOL } else { self.node[equation.results[0]].ty };
        let place = self.state.plus(self.layout.places[index].state);
        (
            ty,
            if is_plain_scalar(e.types, ty) {
                place.of_class(AliasClass::new(self.first_class + index as u32))
            } else {
                place
            },
        )
    }
}

pub(super) fn reset(e: &mut Emitter<'_, '_>, rank: usize, first_class: u32) {
    let instance = Instance::new(e, rank, [0, 1], first_class);
    for (index, equation) in instance.node.equations.iter().enumerate() {
        e.locate(equation.span);
        match &equation.head {
            &Head::Delay(Some(first)) => e.write_constant(instance.memory(e, index).1, first),
            Head::Delay(None) | Head::Arrow => {
                let (ty, place) = instance.memory(e, index);
                e.clear(ty, place);
                if let Some(first) = instance.delay_cells(e, index, ty) {
                    cells::clear(e, ty, first);
                }
            }
            Head::Call(call) => {
                let cells = instance.cells(e, index);
                call::reset(e, call, instance.state.plus(instance.layout.places[index].state), cells);
            }
            _ => {}
        }
    }
}

pub(super) fn step(e: &mut Emitter<'_, '_>, rank: usize, first_class: u32) {
    let node = &e.program.nodes[rank];
    let instance = Instance::new(e, rank, [node.input_count + 1, node.input_count + 3], first_class);
    let (outputs, scratch) = (Place::at(e.b.param(node.input_count)), Place::at(e.b.param(node.input_count + 2)));
    let mut values: Vec<_> = node.inputs().map(|input| Some(e.b.param(input.index()))).collect();
    values.resize(node.variables.len(), None);
    let mut step = Step { instance, scratch, values, activity: HashMap::new() };

    let guard = |index: usize| node.equations[index].clock.filter(|_| needs_guard(e, node, &node.equations[index]));
    let all: Vec<(Clock, usize)> = (0..node.equations.len()).map(|index| (guard(index), index)).collect();
    for run in all.chunk_by(|a, b| a.0 == b.0) {
        step.compute_run(e, run);
    }
    let remembers = |&index: &usize| matches!(node.equations[index].head, Head::Delay(_) | Head::Arrow);
    let memories = (0..node.equations.len()).filter(remembers).map(|index| (node.equations[index].clock, index));
    step.by_clock(e, memories.collect(), |step, e, index| step.remember(e, index));
    let present = node.outputs().enumerate().map(|(position, output)| (node[output].clock, position));
    step.by_clock(e, present.collect(), |step, e, position| {
        let output = Var::new(node.input_count + position);
        e.locate(node[output].span);
        e.write(node[output].ty, outputs.plus(instance.layout.outputs.offsets[position]), step.value(output));
    });
    if e.unit.host == Host::Trace {
        let active =
            node.automata.iter().enumerate().map(|(position, automaton)| (node[automaton.state].clock, position));
        step.by_clock(e, active.collect(), |step, e, position| {
            let place = instance.state.plus(instance.layout.automata + 4 * position as u64);
            e.write(Type::INT, place, step.value(node.automata[position].state));
        });
    }
}

fn needs_guard(e: &Emitter<'_, '_>, node: &Node, equation: &Equation) -> bool {
    match equation.head {
        Head::Copy | Head::Operator(_) | Head::If | Head::Arrow | Head::When { .. } | Head::Merge => false,
        Head::Constant(_) | Head::Delay(_) => !is_plain_scalar(e.types, node[equation.results[0]].ty),
        _ => true,
    }
}

struct Step<'p> {
    instance: Instance<'p>,
    scratch: Place,
    values: Vec<Option<Value>>,
    /// Whether each clock is active at this instant.
    activity: HashMap<Sampling, Value>,
}

impl<'p> Step<'p> {
    fn value(&self, var: Var) -> Value {
        self.values[var.index()].expect("equations are scheduled")
    }

    /// `None` for the base clock. Call it outside any test, since the answer is kept.
    fn is_active(&mut self, e: &mut Emitter<'_, '_>, clock: Clock) -> Option<Value> {
        let sampling = clock?;
        if let Some(&known) = self.activity.get(&sampling) {
            return Some(known);
        }
        let selected = e.is_tag(self.value(sampling.sampler), sampling.tag);
        let outer = self.is_active(e, self.instance.node[sampling.sampler].clock);
        let active = outer.map_or(selected, |outer| e.b.binary(BinaryOp::And, outer, selected));
        self.activity.insert(sampling, active);
        Some(active)
    }

    /// Does `action` for each item, in any order, under one test for each clock.
    fn by_clock(
        &mut self,
        e: &mut Emitter<'_, 'p>,
        mut items: Vec<(Clock, usize)>,
        action: impl Fn(&Self, &mut Emitter<'_, 'p>, usize),
    ) {
        items.sort_unstable();
        for group in items.chunk_by(|a, b| a.0 == b.0) {
            let active = self.is_active(e, group[0].0);
            e.only_if(active, |e| group.iter().for_each(|&(_, item)| action(self, e, item)));
        }
    }

    /// Computes neighbouring equations that have the same guard.
    fn compute_run(&mut self, e: &mut Emitter<'_, 'p>, run: &[(Clock, usize)]) {
        let node = self.instance.node;
        e.locate(node.equations[run[0].1].span);
        let Some(active) = self.is_active(e, run[0].0) else {
            return run.iter().for_each(|&(_, index)| self.compute(e, index));
        };
        e.b.begin_scope();
        let mut carried = Vec::new();
        for &result in run.iter().flat_map(|&(_, index)| &node.equations[index].results) {
            let absent = e.b.zero(ir_type(e.types, node[result].ty));
            carried.push((result, e.b.variable_with("result", absent)));
        }
        e.only_if(Some(active), |e| {
            run.iter().for_each(|&(_, index)| self.compute(e, index));
            carried.iter().for_each(|&(result, variable)| e.b.assign(variable, self.value(result)));
        });
        for (result, variable) in carried {
            self.values[result.index()] = Some(e.b.read(variable));
        }
        e.b.end_scope();
    }

    fn compute(&mut self, e: &mut Emitter<'_, 'p>, index: usize) {
        let Instance { node, layout, state, .. } = self.instance;
        let (equation, places) = (&node.equations[index], layout.places[index]);
        e.locate(equation.span);
        let own = self.scratch.plus(places.results);
        let read_now = if matches!(equation.head, Head::Delay(_)) { &[] } else { equation.children.as_slice() };
        let operands: Vec<Value> = read_now.iter().map(|&child| self.value(child)).collect();
        let value = match &equation.head {
            Head::Copy | Head::When { .. } => operands[0],
            &Head::Constant(constant) => e.stored_constant(constant).unwrap_or_else(|| {
                e.write_constant(own, constant);
                e.address(own)
            }),
            &Head::Operator(operator) => operator::apply(&mut e.b, operator, &operands),
            Head::If => e.b.select(operands[0], operands[1], operands[2]),
            Head::Merge => (1..).zip(&operands[2..]).fold(operands[1], |others, (tag, &branch)| {
                let selected = e.is_tag(operands[0], tag);
                e.b.select(selected, branch, others)
            }),
            Head::Delay(_) | Head::Arrow => self.recall(e, index, &operands, own),
            Head::Call(call) => {
                let memory = call::Memory {
                    state: state.plus(places.state),
                    results: own,
                    round: self.scratch.plus(places.round),
                    scratch: self.scratch.plus(layout.callee_scratch),
                    cells: self.instance.cells(e, index),
                };
                for (result, value) in
                    equation.results.iter().zip(call::step(e, node, equation, call, &operands, memory))
                {
                    self.values[result.index()] = Some(value);
                }
                return;
            }
            _ => aggregate::compute(e, node, equation, &operands, own),
        };
        self.values[equation.results[0].index()] = Some(value);
    }

    /// The value of a delay or an arrow.
    fn recall(&self, e: &mut Emitter<'_, 'p>, index: usize, operands: &[Value], own: Place) -> Value {
        let (ty, place) = self.instance.memory(e, index);
        let remembered = e.read(ty, place);
        match *operands {
            [first, then] => e.b.select(remembered, then, first),
            _ if is_plain_scalar(e.types, ty) => remembered,
            // The state changes before the step ends, so an array or record is copied out of it.
            _ => {
                e.write(ty, own, remembered);
                if let Some(first) = self.instance.delay_cells(e, index, ty) {
                    cells::recall(e, ty, own, first);
                }
                e.read(ty, own)
            }
        }
    }

    fn remember(&self, e: &mut Emitter<'_, 'p>, index: usize) {
        let equation = &self.instance.node.equations[index];
        e.locate(equation.span);
        let (ty, place) = self.instance.memory(e, index);
        let value =
            if equation.head == Head::Arrow { e.b.int(IrType::I8, 1) } else { self.value(equation.children[0]) };
        e.write(ty, place, value);
        if let Some(first) = self.instance.delay_cells(e, index, ty) {
            cells::remember(e, ty, place, first);
        }
    }
}
