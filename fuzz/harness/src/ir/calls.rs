//! Calls: direct, indirect, recursive, and into C.

use shoal_ir_graph::{
    Address, AliasClass, BinaryOp, Cond, Data, DataId, Effects, FuncId, Linkage, Module, Signature, Type, Value,
};

use super::expression::without_payload;
use super::memory::SCRATCH_BYTES;
use super::{Body, Routine, Sort, mix};

/// The C functions that a module may call.
pub(super) struct Libc {
    memset: FuncId,
    labs: FuncId,
    snprintf: FuncId,
    rounding: [FuncId; 3],
    format: DataId,
}

/// What `format` prints: enough of both kinds to go past the registers.
const PRINTED: &str = "%ld%g%d%ld%g%g%g%ld%g%g%g%d%g%g%ld\0";

impl Libc {
    pub(super) fn new(module: &mut Module) -> Self {
        use Type::*;
        let labs = module.declare("labs", Signature::new([I64], Some(I64)), Linkage::Import);
        module.set_effects(labs, Effects::pure());
        Self {
            labs,
            rounding: ["floor", "ceil", "trunc"]
                .map(|name| module.declare(name, Signature::new([F64], Some(F64)), Linkage::Import)),
            memset: module.declare("memset", Signature::new([Ptr, I32, I64], Some(Ptr)), Linkage::Import),
            snprintf: module.declare(
                "snprintf",
                Signature::new([Ptr, I64, Ptr], Some(I32)).variadic(),
                Linkage::Import,
            ),
            format: module.add_data(Data::new("format", PRINTED)),
        }
    }
}

impl Routine {
    /// Scratch bytes may lie in the frame that a tail call gives up.
    fn takes_tail_calls(&self) -> bool {
        !self.params.contains(&Sort::Scratch)
    }
}

impl Body<'_> {
    pub(super) fn call(&mut self) {
        if !self.callees.is_empty() {
            let callee = self.choices.pick_recent(self.callees);
            self.call_and_keep(&callee);
        }
    }

    pub(super) fn call_and_keep(&mut self, callee: &Routine) {
        let arguments = self.shallow_arguments(callee);
        let results = match self.perhaps_indirect(callee) {
            Some((target, signature)) => self.b.call_indirect_many(target, &signature, &arguments),
            None => self.b.call_many(callee.id, &arguments),
        };
        self.keep_all(callee, &results);
    }

    /// Perhaps leaves through a tail call, if there is a function that can take one.
    pub(super) fn tail_call(&mut self) {
        let Routine { result, extras, .. } = self.routine;
        let fits = |other: &&Routine| (&other.result, &other.extras) == (result, extras) && other.takes_tail_calls();
        let callees: Vec<Routine> = self.callees.iter().filter(fits).cloned().collect();
        if callees.is_empty() {
            return;
        }
        let (callee, test) = (self.choices.pick_recent(&callees), self.comparison(0));
        self.b.begin_if(test);
        self.scoped(|body| {
            let arguments = body.shallow_arguments(&callee);
            match body.perhaps_indirect(&callee) {
                Some((target, signature)) => body.b.tail_call_indirect(target, &signature, &arguments),
                None => body.b.tail_call(callee.id, &arguments),
            }
        });
        self.b.end_if();
    }

    fn shallow_arguments(&mut self, callee: &Routine) -> Vec<Value> {
        let depth = if self.choices.chance(50) { self.number(Type::I64, 0) } else { self.constant(Type::I64) };
        let depth = self.with(BinaryOp::And, depth, 3);
        self.arguments(callee, depth)
    }

    /// Now and then, the address of `callee` or of a function like it.
    fn perhaps_indirect(&mut self, callee: &Routine) -> Option<(Value, Signature)> {
        if !self.choices.chance(20) {
            return None;
        }
        let is_twin =
            |it: &&Routine| (&it.params, it.result, &it.extras) == (&callee.params, callee.result, &callee.extras);
        let other = self.choices.pick(&self.callees.iter().filter(is_twin).map(|twin| twin.id).collect::<Vec<_>>());
        let (test, [first, second]) = (self.comparison(0), [callee.id, other].map(|id| self.b.function_address(id)));
        Some((self.b.select(test, first, second), self.b.symbols().function(other).signature().clone()))
    }

    fn keep_all(&mut self, callee: &Routine, results: &[Value]) {
        let sorts = std::iter::once(callee.result).chain(callee.extras.iter().map(|&ty| Sort::Number(ty)));
        sorts.zip(results).for_each(|(sort, &result)| self.keep(sort, Some(result)));
    }

    fn keep(&mut self, sort: Sort, result: Option<Value>) {
        let Some(result) = result.filter(|_| self.choices.chance(90)) else { return };
        match self.variable(sort).filter(|_| self.nesting > 0) {
            Some(variable) => self.b.assign(variable, result),
            None => drop(self.declare(sort, result)),
        }
    }

    pub(super) fn arguments(&mut self, callee: &Routine, depth: Value) -> Vec<Value> {
        std::iter::once(depth).chain(callee.params[1..].iter().map(|&sort| self.value(sort, 1))).collect()
    }

    /// Calls this function, perhaps as its last act, or with just one operation to follow.
    pub(super) fn recurse(&mut self) {
        let Some(depth) = self.depth.filter(|_| self.counters.is_empty()) else { return };
        let (routine, zero) = (self.routine, self.b.zero(Type::I64));
        let is_allowed = self.b.compare(Cond::Slt, zero, depth);
        self.b.begin_if(is_allowed);
        self.scoped(|body| {
            let less = body.with(BinaryOp::Sub, depth, 1);
            let arguments = body.arguments(routine, less);
            if routine.takes_tail_calls() && body.choices.chance(15) {
                return body.b.tail_call(routine.id, &arguments);
            }
            let results = body.b.call_many(routine.id, &arguments);
            match (body.choices.pick(&[0, 1, 2, 2]), routine.result, results[0]) {
                (1, ..) => body.b.ret_many(&results),
                (2, Sort::Number(ty), result) => {
                    let (any, other) = (body.operator(ty), body.number(ty, 1));
                    let op = if ty.is_int() {
                        body.choices.pick(&[BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, any])
                    } else {
                        any
                    };
                    let (left, right) = if body.choices.chance(50) { (other, result) } else { (result, other) };
                    let combined = body.b.binary(op, left, right);
                    body.ret(combined);
                }
                _ => body.keep_all(routine, &results),
            }
        });
        self.b.end_if();
    }

    pub(super) fn call_c(&mut self) {
        let libc = &self.globals.libc;
        match self.choices.weighted(&[(3, 0), (3, 1), (1, 2), (2, 3)]) {
            0 => {
                let any = self.number(Type::I64, 1);
                let halved = self.with(BinaryOp::Sar, any, 1);
                let result = self.b.call(libc.labs, &[halved]);
                self.keep(Sort::Number(Type::I64), result);
            }
            1 => {
                let (scratch, byte) = (self.address(Sort::Scratch, 0), self.number(Type::I32, 1));
                let bytes = self.b.int(Type::I64, self.choices.between(0, SCRATCH_BYTES.into()));
                self.b.call(libc.memset, &[scratch, byte, bytes]);
            }
            3 => {
                let any = self.number(Type::F64, 1);
                let result = self.b.call(self.choices.pick(&libc.rounding), &[any]);
                self.keep(Sort::Number(Type::F64), result);
            }
            _ => {
                let buffer = self.b.stack_slot(8, 8);
                let mut arguments = vec![buffer, self.b.int(Type::I64, 8), self.b.data_address(libc.format)];
                for conversion in PRINTED.split('%').skip(1) {
                    let ty = if conversion == "g" {
                        Type::F64
                    } else if conversion == "d" {
                        Type::I32
                    } else {
                        Type::I64
                    };
                    let value = self.number(ty, 0);
                    arguments.push(without_payload(&mut self.b, value));
                }
                let Some(length) = self.b.call(libc.snprintf, &arguments) else { return };
                let (length, text) =
                    (self.resize(length, Type::I64), self.b.load(Type::I64, Address::new(buffer, AliasClass::ANY)));
                let hash = mix(&mut self.b, text, length);
                self.globals.log(&mut self.b, hash);
            }
        }
    }
}
