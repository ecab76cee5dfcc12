//! Random programs full of related tests must do the same before and after the pass, floating and fixed.
//!
//! Half of them compute in 8 bits, where nearly every loop and sum comes close to wrapping.

use proptest::prelude::*;
use proptest::test_runner::TestRng;
use shoal_ir_eval::{Error, Imports, Interpreter};
use shoal_ir_graph::{
    Address, AliasClass, BinaryOp, Builder, Cond, Data, DataId, DivideOp, FuncId, Linkage, Module, Report, Signature,
    TrapCause, Type, UnaryOp, Value, Variable, text, verify,
};
use shoal_opt_cond_elim::{eliminate_conditions, fix_reads};

const TABLE_BYTES: i64 = 40;

struct Generator<'m, 'r> {
    b: Builder<'m>,
    rng: &'r mut TestRng,
    ty: Type,
    variables: Vec<Variable>,
    /// A hash of the path taken.
    trace: Variable,
    table: DataId,
    loops: u32,
}

impl Generator<'_, '_> {
    fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn constant(&mut self, choices: &[i64]) -> Value {
        let value = self.pick(choices);
        self.b.int(self.ty, value)
    }

    fn variable(&mut self) -> Variable {
        let index = self.below(self.variables.len());
        self.variables[index]
    }

    fn read(&mut self) -> Value {
        let variable = self.variable();
        self.b.read(variable)
    }

    fn expression(&mut self, depth: u32) -> Value {
        let (min, max) = (self.ty.min_signed(), self.ty.max_signed());
        let kind = self.below(if depth == 0 { 6 } else { 16 });
        match kind {
            0..5 => return self.read(),
            5 => return self.constant(&[0, 0, 0, 1, -1, 2, 7, 30, min, max, max - 1]),
            _ => {}
        }
        let (a, b) = (self.expression(depth - 1), self.expression(depth - 1));
        match kind {
            6..9 => {
                let offset = self.constant(&[1, 1, -1, -1, 2, -2, 100]);
                self.b.binary(BinaryOp::Add, a, offset)
            }
            9 | 10 => {
                use BinaryOp::*;
                let op = self.pick(&[Add, Add, Sub, Sub, Sub, And, Or, Xor, Mul, Shr, Sar]);
                self.b.binary(op, a, b)
            }
            11 => {
                let (op, by) = (self.pick(&[BinaryOp::And, BinaryOp::Shr, BinaryOp::Sar]), self.constant(&[1, 3, 31]));
                self.b.binary(op, a, by)
            }
            12 => {
                let (op, two) = (self.pick(DivideOp::ALL), self.constant(&[2]));
                let divisor = self.pick(&[b, two]);
                self.b.divide(op, a, divisor)
            }
            13 => self.mean(a, b),
            14 => {
                let (cond, (x, y)) = (self.pick(Cond::ALL), self.pick(&[(a, b), (b, a)]));
                let condition = self.b.compare(cond, a, b);
                self.b.select(condition, x, y)
            }
            _ if self.ty == Type::I8 => a,
            _ => {
                let (narrow, extend) = (self.pick(&[Type::I8, Type::I32]), self.pick(&[UnaryOp::Zext, UnaryOp::Sext]));
                let low = self.b.convert(UnaryOp::Trunc, narrow, a);
                self.b.convert(extend, self.ty, low)
            }
        }
    }

    fn mean(&mut self, a: Value, b: Value) -> Value {
        let (op, shift) = (self.pick(&[BinaryOp::Add, BinaryOp::Sub]), self.pick(&[BinaryOp::Shr, BinaryOp::Sar]));
        let (whole, one) = (self.b.binary(op, a, b), self.constant(&[1]));
        let half = self.b.binary(shift, whole, one);
        if op == BinaryOp::Add { half } else { self.b.binary(BinaryOp::Add, b, half) }
    }

    fn condition(&mut self) -> Value {
        let (cond, a, b) = (self.pick(Cond::ALL), self.expression(1), self.expression(1));
        let test = self.b.compare(cond, a, b);
        if self.below(10) > 0 {
            return test;
        }
        let (op, other) = (self.pick(&[BinaryOp::And, BinaryOp::Or, BinaryOp::Xor]), self.condition());
        self.b.binary(op, test, other)
    }

    fn observe(&mut self, value: Value) {
        let is_wide = self.b.type_of(value) == Type::I64;
        let value = if is_wide { value } else { self.b.convert(UnaryOp::Sext, Type::I64, value) };
        let (trace, factor) = (self.b.read(self.trace), self.b.int(Type::I64, 1_000_003));
        let scaled = self.b.binary(BinaryOp::Mul, trace, factor);
        let next = self.b.binary(BinaryOp::Add, scaled, value);
        self.b.assign(self.trace, next);
    }

    fn block(&mut self, depth: u32) {
        for _ in 0..=self.below(4) {
            self.statement(depth);
        }
        if self.loops > 0 && self.below(8) == 0 {
            if self.below(2) == 0 { self.b.break_loop() } else { self.b.continue_loop() }
        }
    }

    fn statement(&mut self, depth: u32) {
        match self.below(if depth == 0 { 7 } else { 14 }) {
            0 => {
                let (variable, value) = (self.variable(), self.expression(2));
                self.b.assign(variable, value);
            }
            1 => {
                let variable = self.variable();
                self.step(variable, &[1, -1]);
            }
            2..6 => {
                let (condition, value) = (self.condition(), self.expression(2));
                self.observe(condition);
                self.observe(value);
            }
            6 => self.checked_load(),
            7..11 => {
                let condition = self.condition();
                self.b.begin_if(condition);
                self.block(depth - 1);
                if self.below(2) == 0 {
                    self.b.begin_else();
                    self.block(depth - 1);
                }
                self.b.end_if();
            }
            11 | 12 => self.counted_loop(depth - 1),
            _ => self.switch(depth - 1),
        }
    }

    fn step(&mut self, variable: Variable, steps: &[i64]) {
        let (value, step) = (self.b.read(variable), self.constant(steps));
        let next = self.b.binary(BinaryOp::Add, value, step);
        self.b.assign(variable, next);
    }

    /// The interpreter faults if the load rises above its test.
    fn checked_load(&mut self) {
        let (index, length) = (self.expression(1), self.constant(&[TABLE_BYTES]));
        let in_range = self.b.compare(Cond::Ult, index, length);
        self.b.begin_if(in_range);
        let index = if self.ty == Type::I64 { index } else { self.b.convert(UnaryOp::Zext, Type::I64, index) };
        let table = self.b.data_address(self.table);
        let byte = self.b.load(Type::I8, Address::new(table, AliasClass::new(1)).index(index, 1).immutable());
        self.observe(byte);
        if self.below(8) == 0 {
            self.b.begin_else();
            self.b.trap(TrapCause::Index);
        }
        self.b.end_if();
    }

    fn counted_loop(&mut self, depth: u32) {
        let (counter, rises, tests_first) = (self.variable(), self.below(2) == 0, self.below(4) > 0);
        if self.below(2) == 0 {
            let first = self.expression(1);
            self.b.assign(counter, first);
        }
        self.b.begin_loop();
        self.loops += 1;
        if !tests_first {
            self.block(depth);
        }
        let cond = self.pick(&[Cond::Slt, Cond::Slt, Cond::Slt, Cond::Sle, Cond::Ult, Cond::Ne]);
        let (value, limit) = (self.b.read(counter), self.expression(1));
        let goes_on = if rises { self.b.compare(cond, value, limit) } else { self.b.compare(cond, limit, value) };
        self.b.break_unless(goes_on);
        self.block(depth);
        self.b.begin_step();
        self.step(counter, if rises { &[1, 1, 1, 3, 50] } else { &[-1, -1, -1, -3, -50] });
        self.loops -= 1;
        self.b.end_loop();
    }

    fn switch(&mut self, depth: u32) {
        let (key, arms, end) = (self.expression(1), [(); 3].map(|()| self.b.block()), self.b.block());
        let cases: Vec<_> = (-1..4).map(|key| (key, self.pick(&arms))).collect();
        self.b.switch(key, &cases, arms[0]);
        for arm in arms {
            self.b.switch_to(arm);
            self.block(depth);
            self.b.jump(end);
        }
        self.b.switch_to(end);
    }
}

fn program(rng: &mut TestRng, ty: Type) -> (Module, FuncId) {
    let mut module = Module::new();
    let table = module.add_data(Data::new("table", (0..TABLE_BYTES as u8).collect::<Vec<_>>()));
    let func = module.declare("f", Signature::new([ty; 3], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, func);
    let mut variables = Vec::new();
    for index in 0..3 {
        // Values with bounds are the ones whose sums can be shown not to wrap.
        let (param, mask) = (b.param(index), b.int(ty, if rng.random() { 63 } else { -1 }));
        let first = b.binary(BinaryOp::And, param, mask);
        variables.push(b.variable_with(format!("v{index}"), first));
    }
    let zero = b.int(Type::I64, 0);
    let trace = b.variable_with("trace", zero);
    let mut generator = Generator { b, rng, ty, variables, trace, table, loops: 0 };
    generator.block(3);
    generator.block(2);
    let mut b = generator.b;
    let result = b.read(trace);
    b.ret(Some(result));
    b.finish().unwrap();
    (module, func)
}

fn run_all(module: &Module, func: FuncId, inputs: &[[i64; 3]], fuel: u64) -> Vec<Result<Option<i64>, Error>> {
    verify(module).unwrap_or_else(|error| panic!("{error}\n{}", text::print(module)));
    let mut interpreter = Interpreter::new(module, Imports::new()).unwrap();
    let run = |arguments: &[i64; 3]| {
        interpreter.set_fuel(fuel);
        interpreter.call(func, arguments)
    };
    inputs.iter().map(run).collect()
}

fn check(rng: &mut TestRng) {
    let ty = if rng.random() { Type::I8 } else { Type::I64 };
    let (original, func) = program(rng, ty);
    let mut input = || {
        let centre = [0, 0, 0, 30, ty.min_signed()][rng.random_range(0..5)];
        ty.wrap(centre.wrapping_add(rng.random_range(-4..6)))
    };
    let inputs: Vec<[i64; 3]> = (0..24).map(|_| [(); 3].map(|()| input())).collect();
    let outcomes = inputs.iter().copied().zip(run_all(&original, func, &inputs, 3000));
    let (inputs, expected): (Vec<_>, Vec<_>) =
        outcomes.filter(|(_, outcome)| *outcome != Err(Error::OutOfFuel)).unzip();

    for floating_runs in [0, 2] {
        let mut module = original.clone();
        for run in 0..=floating_runs {
            let (graph, symbols) = module.graph_mut(func).unwrap();
            if run == floating_runs {
                shoal_opt_gcm::gcm(graph, symbols, &mut Report::default());
                fix_reads(graph);
            }
            eliminate_conditions(graph, &mut Report::default());
            let outcomes = run_all(&module, func, &inputs, 1_000_000);
            assert_eq!(outcomes, expected, "on {inputs:?}\n{}\n{}", text::print(&original), text::print(&module));
        }
    }
}

proptest! {
    #[test]
    fn random_programs_keep_their_meaning(mut rng in Just(()).prop_perturb(|(), rng| rng)) {
        check(&mut rng);
    }
}
