//! Random programs over variables mean the same when built as when run directly.

use proptest::prelude::*;
use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{BinaryOp, Block, Builder, Cond, Linkage, Module, Signature, Type, Value, Variable, verify};

const VARIABLES: usize = 7;
const LABELS: usize = 3;
const FUEL: i64 = 40;

#[derive(Clone, Debug)]
enum Stmt {
    /// `a = b * 3 + c + 1`
    Mix(usize, usize, usize),
    Copy(usize, usize),
    /// Tests whether the variable equals 1, or else its low bit.
    If(usize, bool, Vec<Stmt>, Vec<Stmt>),
    Loop(Vec<Stmt>),
    Break,
    Continue,
    Goto(usize),
    Label(usize),
}

fn statements(gotos: bool) -> impl Strategy<Value = Vec<Stmt>> {
    let var = || 0..VARIABLES;
    let leaf = prop_oneof![
        6 => (var(), var(), var()).prop_map(|(a, b, c)| Stmt::Mix(a, b, c)),
        3 => (var(), var()).prop_map(|(a, b)| Stmt::Copy(a, b)),
        2 => Just(Stmt::Break),
        1 => Just(Stmt::Continue),
        3 => (0..LABELS, any::<bool>()).prop_map(move |(label, jumps)| match (gotos, jumps) {
            (false, _) => Stmt::Copy(0, 0),
            (true, true) => Stmt::Goto(label),
            (true, false) => Stmt::Label(label),
        }),
    ];
    let stmt = leaf.prop_recursive(5, 48, 4, move |inner| {
        let list = || prop::collection::vec(inner.clone(), 0..4);
        prop_oneof![
            2 => (var(), any::<bool>(), list(), list()).prop_map(|(v, is_one, a, b)| Stmt::If(v, is_one, a, b)),
            1 => list().prop_map(Stmt::Loop),
        ]
    });
    prop::collection::vec(stmt, 1..8)
}

/// A flat form of the same program, which is the oracle.
#[derive(Clone, Copy)]
enum Step {
    Mix(usize, usize, usize),
    Copy(usize, usize),
    JumpUnless(usize, bool, usize),
    Jump(usize),
    Target(usize),
    Burn,
}

struct Twin<'m> {
    b: Builder<'m>,
    variables: Vec<Variable>,
    fuel: Variable,
    labels: Vec<(Block, bool)>,
    out_of_fuel: Block,
    steps: Vec<Step>,
    loops: Vec<usize>,
    targets: usize,
}

impl Twin<'_> {
    fn with_const(&mut self, op: BinaryOp, a: Value, b: i64) -> Value {
        let b = self.b.int(Type::I64, b);
        self.b.binary(op, a, b)
    }

    fn burn(&mut self) {
        let (fuel, rest) = (self.b.read(self.fuel), self.b.block());
        self.b.branch(fuel, rest, self.out_of_fuel);
        self.b.switch_to(rest);
        let less = self.with_const(BinaryOp::Sub, fuel, 1);
        self.b.assign(self.fuel, less);
        self.steps.push(Step::Burn);
    }

    fn place(&mut self, label: usize) {
        if !std::mem::replace(&mut self.labels[label].1, true) {
            self.b.jump(self.labels[label].0);
            self.b.switch_to(self.labels[label].0);
            self.steps.push(Step::Target(label));
            self.burn();
        }
    }

    fn emit(&mut self, stmt: &Stmt) {
        let first = self.targets;
        self.targets += 2;
        match *stmt {
            Stmt::Mix(a, x, y) => {
                self.steps.push(Step::Mix(a, x, y));
                let (x, y) = (self.b.read(self.variables[x]), self.b.read(self.variables[y]));
                let (x, y) = (self.with_const(BinaryOp::Mul, x, 3), self.with_const(BinaryOp::Add, y, 1));
                let sum = self.b.binary(BinaryOp::Add, x, y);
                self.b.assign(self.variables[a], sum);
            }
            Stmt::Copy(a, x) => {
                self.steps.push(Step::Copy(a, x));
                let value = self.b.read(self.variables[x]);
                self.b.assign(self.variables[a], value);
            }
            Stmt::If(v, is_one, ref then, ref otherwise) => {
                let (value, one) = (self.b.read(self.variables[v]), self.b.int(Type::I64, 1));
                let test = if is_one {
                    self.b.compare(Cond::Eq, value, one)
                } else {
                    self.b.binary(BinaryOp::And, value, one)
                };
                self.b.begin_if(test);
                self.steps.push(Step::JumpUnless(v, is_one, first));
                then.iter().for_each(|stmt| self.emit(stmt));
                self.b.begin_else();
                self.steps.extend([Step::Jump(first + 1), Step::Target(first)]);
                otherwise.iter().for_each(|stmt| self.emit(stmt));
                self.b.end_if();
                self.steps.push(Step::Target(first + 1));
            }
            Stmt::Loop(ref body) => {
                self.b.begin_loop();
                self.steps.push(Step::Target(first));
                self.loops.push(first);
                self.burn();
                body.iter().for_each(|stmt| self.emit(stmt));
                self.loops.pop();
                self.b.end_loop();
                self.steps.extend([Step::Jump(first), Step::Target(first + 1)]);
            }
            Stmt::Break | Stmt::Continue => {
                let (Some(&header), leaves) = (self.loops.last(), matches!(stmt, Stmt::Break)) else { return };
                if leaves {
                    self.b.break_loop()
                } else {
                    self.b.continue_loop()
                }
                self.steps.push(Step::Jump(header + usize::from(leaves)));
            }
            Stmt::Goto(label) => {
                self.b.jump(self.labels[label].0);
                self.steps.push(Step::Jump(label));
            }
            Stmt::Label(label) => self.place(label),
        }
    }
}

fn run(steps: &[Step], mut values: Vec<i64>) -> i64 {
    let find = |target: usize| steps.iter().position(|step| matches!(step, Step::Target(t) if *t == target)).unwrap();
    let (mut at, mut fuel) = (0, FUEL);
    while let Some(&step) = steps.get(at) {
        at += 1;
        match step {
            Step::Mix(a, x, y) => values[a] = values[x].wrapping_mul(3).wrapping_add(values[y]).wrapping_add(1),
            Step::Copy(a, x) => values[a] = values[x],
            Step::JumpUnless(v, true, target) if values[v] != 1 => at = find(target),
            Step::JumpUnless(v, false, target) if values[v] & 1 == 0 => at = find(target),
            Step::Jump(target) => at = find(target),
            Step::Burn if fuel == 0 => break,
            Step::Burn => fuel -= 1,
            Step::JumpUnless(..) | Step::Target(_) => {}
        }
    }
    values.iter().fold(0, |hash: i64, &value| hash.wrapping_mul(31).wrapping_add(value))
}

fn check(program: &[Stmt], arguments: Vec<i64>) {
    let mut module = Module::new();
    let f = module.declare("f", Signature::new([Type::I64; VARIABLES], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, f);
    let parameters: Vec<Value> = (0..VARIABLES).map(|index| b.param(index)).collect();
    let variables = parameters.into_iter().map(|value| b.variable_with("v", value)).collect();
    let fuel = b.int(Type::I64, FUEL);
    let (fuel, labels, out_of_fuel) =
        (b.variable_with("fuel", fuel), (0..LABELS).map(|_| (b.label(), false)).collect(), b.block());
    let mut twin =
        Twin { b, variables, fuel, labels, out_of_fuel, steps: Vec::new(), loops: Vec::new(), targets: LABELS };
    program.iter().for_each(|stmt| twin.emit(stmt));
    (0..LABELS).for_each(|label| twin.place(label));
    twin.b.jump(out_of_fuel);
    twin.b.switch_to(out_of_fuel);
    let mut hash = twin.b.int(Type::I64, 0);
    for index in 0..VARIABLES {
        let (scaled, value) = (twin.with_const(BinaryOp::Mul, hash, 31), twin.b.read(twin.variables[index]));
        hash = twin.b.binary(BinaryOp::Add, scaled, value);
    }
    twin.b.ret(Some(hash));
    let steps = twin.steps;
    twin.b.finish().unwrap();
    verify(&module).unwrap();
    let built = Interpreter::new(&module, Imports::new()).unwrap().call(f, &arguments).unwrap();
    assert_eq!(built, Some(run(&steps, arguments)));
}

proptest! {
    #[test]
    fn structured_programs(program in statements(false), arguments in prop::collection::vec(0..4i64, VARIABLES)) {
        check(&program, arguments);
    }

    #[test]
    fn programs_with_gotos(program in statements(true), arguments in prop::collection::vec(0..4i64, VARIABLES)) {
        check(&program, arguments);
    }
}
