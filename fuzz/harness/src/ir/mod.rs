//! Generates modules through the builder: every operation and width, in the shapes that break optimizers.
//!
//! A module exports `entry(i64, i64) -> i64`, and `digest() -> i64`, which hashes its log and its global memory. What
//! they give depends on no address, no uninitialized byte and no NaN's payload.

mod arrays;
mod calls;
mod control;
mod counted;
mod expression;
mod idioms;
mod memory;
mod overlaps;
mod patterns;
mod vectors;

use shoal_ir_graph::{
    BinaryOp, Block, BuildError, Builder, Cond, FileId, FuncId, Linkage, Module, Position, Signature, Type, Value,
    Variable,
};

use crate::choices::Choices;
use memory::Globals;
pub(crate) use memory::RECORD_BYTES;

const INTEGERS: &[Type] = &[Type::I64, Type::I32, Type::I8, Type::I16];
const NUMBERS: &[Type] = &[Type::I64, Type::I32, Type::F64, Type::I8, Type::I16, Type::F32];

/// What a variable holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Number(Type),
    /// A struct whose fields each have a class, as in Simple.
    Record,
    MaybeRecord,
    /// An array with a length, as in Simple.
    Array(Type),
    /// Bytes that are read and written at any width, as in C. They may be in a frame, so no one stores their address.
    Scratch,
}

impl Sort {
    fn ty(self) -> Type {
        if let Sort::Number(ty) = self { ty } else { Type::Ptr }
    }
}

/// A generated function. Its first parameter is how much deeper it may recurse.
#[derive(Clone)]
struct Routine {
    id: FuncId,
    params: Vec<Sort>,
    result: Sort,
    /// Its results after the first.
    extras: Vec<Type>,
}

/// A generated module.
pub(crate) struct Generated {
    pub(crate) module: Module,
    /// How many of its functions are random.
    pub(crate) functions: usize,
    /// The arguments of each call of `entry`.
    pub(crate) calls: Vec<[i64; 2]>,
}

pub(crate) fn generate(choices: &mut Choices) -> Result<Generated, BuildError> {
    let calls = (0..3).map(|_| [choices.integer(), choices.integer()]).collect();
    let mut module = Module::new();
    module.add_file("generated");
    let globals = Globals::new(&mut module, choices.chance(35), choices.chance(15))?;
    let style = Style::new(choices);
    let mut routines: Vec<Routine> = Vec::new();
    loop {
        let mark = choices.mark();
        let is_entry = routines.len() == 6 || !choices.chance(if routines.len() < 2 { 90 } else { 70 });
        let is_tiny = !is_entry && choices.chance(15);
        let (name, linkage, params, result) = if is_entry {
            ("entry".to_owned(), Linkage::Export, vec![Sort::Number(Type::I64); 2], Sort::Number(Type::I64))
        } else {
            let (params, result) = if is_tiny {
                (vec![Sort::Number(Type::I64), Sort::Scratch, Sort::Record, Sort::Scratch], Sort::Number(Type::I64))
            } else {
                style.signature(choices, routines.last())
            };
            let linkage = if choices.chance(10) { Linkage::Export } else { Linkage::Local };
            (format!("f{}", routines.len()), linkage, params, result)
        };
        let extras = if is_entry || is_tiny { Vec::new() } else { style.extras(choices, routines.last()) };
        let types: Vec<Type> = params.iter().map(|sort| sort.ty()).collect();
        let signature = Signature::with_results(types, [&[result.ty()], &extras[..]].concat());
        let routine = Routine { id: module.declare(name, signature, linkage), params, result, extras };
        let body = Body {
            b: Builder::new(&mut module, routine.id),
            choices,
            style: &style,
            globals: &globals,
            callees: &routines,
            routine: &routine,
            depth: None,
            variables: Vec::new(),
            counters: Vec::new(),
            tests: Vec::new(),
            loops: Vec::new(),
            focus: None,
            budget: 0,
            nesting: 0,
            line: 0,
        };
        body.build(is_entry, is_tiny)?;
        if is_entry {
            return Ok(Generated { module, functions: routines.len() + 1, calls });
        }
        routines.push(routine);
        choices.end_span(mark);
    }
}

/// What one module is heavy on. Leaving features out lets the others meet more often (swarm testing: Groce et al., 2012).
struct Style {
    numbers: Vec<Type>,
    sorts: Vec<Sort>,
    /// The chance in a hundred that an index or a divisor is left free to trap.
    risk: usize,
    /// The chance in a hundred that an access is said to be one that may fault.
    faulting: usize,
    /// What each kind of statement's weight is multiplied by.
    emphasis: [usize; control::STATEMENT_KINDS],
}

impl Style {
    fn new(choices: &mut Choices) -> Self {
        let mut numbers = vec![Type::I64];
        numbers.extend(NUMBERS.iter().filter(|_| choices.chance(40)));
        let mut sorts: Vec<Sort> = numbers.iter().chain(&numbers).map(|&ty| Sort::Number(ty)).collect();
        let others = [Sort::Record, Sort::MaybeRecord, Sort::Array(choices.pick(&numbers)), Sort::Scratch];
        for sort in others {
            sorts.extend(std::iter::repeat_n(sort, choices.pick(&[0, 1, 1, 3])));
        }
        let risk = choices.pick(&[0, 0, 3, 10, 25]);
        let faulting = choices.pick(&[0, 0, 0, 30, 100]);
        Self { numbers, sorts, risk, faulting, emphasis: std::array::from_fn(|_| choices.pick(&[1, 0, 1, 4])) }
    }

    /// Often those of the function before, so that one can end in a call of the other.
    fn extras(&self, choices: &mut Choices, previous: Option<&Routine>) -> Vec<Type> {
        match previous.filter(|_| choices.chance(60)) {
            Some(previous) => previous.extras.clone(),
            None => (0..choices.pick(&[0, 0, 0, 0, 1, 1, 2, 7])).map(|_| choices.pick(&self.numbers)).collect(),
        }
    }

    fn signature(&self, choices: &mut Choices, previous: Option<&Routine>) -> (Vec<Sort>, Sort) {
        if let Some(previous) = previous.filter(|_| choices.chance(25)) {
            return (previous.params.clone(), previous.result);
        }
        let mut params = vec![Sort::Number(Type::I64)];
        params.extend((0..choices.pick(&[1, 0, 2, 2, 3, 4, 7, 18])).map(|_| choices.pick(&self.sorts)));
        let result = choices.pick(&self.sorts);
        (params, if result == Sort::Scratch { Sort::Number(Type::I64) } else { result })
    }
}

/// One function under construction.
struct Body<'a> {
    b: Builder<'a>,
    choices: &'a mut Choices,
    style: &'a Style,
    globals: &'a Globals,
    callees: &'a [Routine],
    routine: &'a Routine,
    /// How much deeper the function may recurse, if it may at all.
    depth: Option<Value>,
    variables: Vec<(Variable, Sort)>,
    /// The counters of the open loops, each with the array that it runs over. Only their loops assign them.
    counters: Vec<(Variable, Option<(Value, Type)>)>,
    /// The tests made so far of variables in scope, to be made again a little differently.
    tests: Vec<(Variable, Cond, i64)>,
    /// Where `continue` and `break` go in each open loop.
    loops: Vec<[Block; 2]>,
    /// The type that tests are to be about, if it is not left to chance.
    focus: Option<Type>,
    /// How many more statements there may be.
    budget: usize,
    nesting: usize,
    line: u32,
}

impl Body<'_> {
    fn build(mut self, is_entry: bool, is_tiny: bool) -> Result<(), BuildError> {
        self.next_line();
        for (index, &sort) in self.routine.params.iter().enumerate() {
            let param = self.b.param(index);
            if index == 0 && !is_entry {
                self.depth = Some(param);
            }
            self.declare(sort, param);
        }
        if is_entry {
            self.globals.stop_if_unspecified(&mut self.b);
        }
        if is_tiny {
            self.one_effect();
            return self.b.finish();
        }
        if self.choices.chance(10) {
            self.recurse();
        }
        for _ in 0..self.choices.pick(&[0, 1, 2, 2, 3, 4, 6, 20]) {
            self.declaration();
        }
        self.budget = self.choices.pick(&[16, 1, 2, 3, 5, 8, 12]);
        self.statements(92);
        if self.choices.chance(15) {
            self.recurse();
        }
        if is_entry {
            self.callees.iter().for_each(|callee| self.call_and_keep(callee));
        }
        if !is_entry && self.choices.chance(25) {
            self.tail_call();
        }
        self.finish();
        self.b.finish()
    }

    /// Returns, having logged most of the variables.
    fn finish(&mut self) {
        let is_logged = self.choices.chance(75);
        if is_logged || self.routine.result == Sort::Number(Type::I64) {
            let mut hash = self.b.zero(Type::I64);
            for (variable, sort) in self.variables.clone() {
                if self.choices.chance(85) {
                    let value = self.b.read(variable);
                    let summary = self.summarize(sort, value);
                    hash = mix(&mut self.b, hash, summary);
                }
            }
            if self.routine.result == Sort::Number(Type::I64) {
                return self.ret(hash);
            }
            self.globals.log(&mut self.b, hash);
        }
        let result = self.value(self.routine.result, 2);
        self.ret(result);
    }

    /// Returns `first`, and any further results.
    fn ret(&mut self, first: Value) {
        let extras = self.routine.extras.iter().map(|&ty| self.number(ty, 1));
        let values: Vec<Value> = std::iter::once(first).chain(extras).collect();
        self.b.ret_many(&values);
    }

    fn next_line(&mut self) {
        self.line += 1;
        self.b.set_position(Position::new(FileId::new(0), self.line, 1 + self.routine.id.index() as u32));
    }

    fn declare(&mut self, sort: Sort, value: Value) -> Variable {
        let variable = self.b.variable_with("v", value);
        self.variables.push((variable, sort));
        variable
    }

    fn declaration(&mut self) {
        let sort = self.choices.pick(&self.style.sorts);
        let value = self.value(sort, 2);
        self.declare(sort, value);
    }

    /// A variable of this sort, if there is one.
    fn variable(&mut self, sort: Sort) -> Option<Variable> {
        let found: Vec<Variable> = self.variables.iter().filter(|known| known.1 == sort).map(|known| known.0).collect();
        (!found.is_empty()).then(|| self.choices.pick_recent(&found))
    }

    fn value(&mut self, sort: Sort, depth: usize) -> Value {
        if let Sort::Number(ty) = sort { self.number(ty, depth) } else { self.address(sort, depth) }
    }

    /// Runs `build` in a scope of its own.
    fn scoped(&mut self, build: impl FnOnce(&mut Self)) {
        let count = self.variables.len();
        self.nesting += 1;
        self.b.begin_scope();
        build(self);
        self.b.end_scope();
        self.nesting -= 1;
        let gone = self.variables.split_off(count);
        self.tests.retain(|test| gone.iter().all(|variable| variable.0 != test.0));
    }

    /// `value` with a constant of its own type.
    fn with(&mut self, op: BinaryOp, value: Value, constant: i64) -> Value {
        let constant = self.b.int(self.b.type_of(value), constant);
        self.b.binary(op, value, constant)
    }
}

fn mix(b: &mut Builder<'_>, hash: Value, value: Value) -> Value {
    let factor = b.int(Type::I64, 1_000_003);
    let scaled = b.binary(BinaryOp::Mul, hash, factor);
    b.binary(BinaryOp::Add, scaled, value)
}
