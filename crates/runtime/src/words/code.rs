//! The statements of the language, over a [`Builder`].

use std::any::Any;
use std::cell::RefCell;

use shoal_ir_graph::{Builder, DataId, FuncId, Intrinsic, Signature, Type, Value, Variable};

use super::word::{Field, Operand, Word};
use super::{Library, define};
use crate::system::call_libc;

/// The function that is being built. Each method emits a statement at the current point.
#[derive(Clone, Copy)]
pub struct Code<'c> {
    builder: &'c dyn Lend,
    pub(super) library: &'c Library<dyn Any>,
    function: FuncId,
}

/// Hides the builder's own lifetime, so that words need only one.
trait Lend {
    fn lend(&self, work: &mut dyn FnMut(&mut Builder<'_>));
}

impl Lend for RefCell<Builder<'_>> {
    fn lend(&self, work: &mut dyn FnMut(&mut Builder<'_>)) {
        work(&mut self.borrow_mut());
    }
}

/// A variable.
#[derive(Clone, Copy)]
pub struct Local<'c>(Code<'c>, Variable);

impl<'c> Local<'c> {
    pub fn get(self) -> Word<'c> {
        self.0.word(|b| b.read(self.1))
    }

    pub fn set(self, value: impl Operand<'c>) {
        let value = value.word(self.0).to(Type::I64);
        self.0.build(|b| b.assign(self.1, value));
    }

    pub fn increase(self, amount: impl Operand<'c>) {
        self.set(self.get() + amount);
    }
}

impl<'c> Code<'c> {
    pub(super) fn new(builder: &'c RefCell<Builder<'_>>, library: &'c Library<dyn Any>, function: FuncId) -> Self {
        Self { builder, library, function }
    }

    /// What the functions of the library share, which must be an `S`.
    pub fn shared<S: Any>(self) -> &'c S {
        self.library.shared.downcast_ref().expect("the routine belongs to this library")
    }

    pub fn build<T>(self, mut step: impl FnMut(&mut Builder<'_>) -> T) -> T {
        let mut result = None;
        self.builder.lend(&mut |builder| result = Some(step(builder)));
        result.expect("the builder was lent")
    }

    pub fn word(self, step: impl FnMut(&mut Builder<'_>) -> Value) -> Word<'c> {
        Word { code: self, value: self.build(step) }
    }

    pub fn int(self, value: i64) -> Word<'c> {
        value.word(self)
    }

    pub fn param(self, index: usize) -> Word<'c> {
        self.word(|b| b.param(index))
    }

    pub fn data(self, id: DataId) -> Word<'c> {
        self.word(|b| b.data_address(id))
    }

    /// The address of room in the frame.
    pub fn slot(self, bytes: u32) -> Word<'c> {
        self.word(|b| b.stack_slot(bytes, 8))
    }

    pub fn local(self, value: impl Operand<'c>) -> Local<'c> {
        let value = value.word(self).to(Type::I64);
        Local(self, self.build(|b| b.variable_with("local", value)))
    }

    pub fn when(self, condition: Word<'c>, then: impl FnOnce()) {
        self.either(condition, then, || {});
    }

    pub fn either(self, condition: Word<'c>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        self.build(|b| b.begin_if(condition.value));
        then();
        self.build(|b| b.begin_else());
        otherwise();
        self.build(|b| b.end_if());
    }

    pub fn forever(self, body: impl FnOnce()) {
        self.build(|b| b.begin_loop());
        body();
        self.build(|b| b.end_loop());
    }

    /// Leaves the innermost loop if `condition` is zero.
    pub fn stay_if(self, condition: Word<'c>) {
        self.build(|b| b.break_unless(condition.value));
    }

    /// Runs `body` for each of `from`, `from + step` and so on, while that is below `to`.
    pub fn for_range(self, from: impl Operand<'c>, to: Word<'c>, step: i64, body: impl FnOnce(Word<'c>)) {
        let counter = self.local(from);
        self.forever(|| {
            self.stay_if(counter.get().is_below(to));
            body(counter.get());
            counter.increase(step);
        });
    }

    /// Runs `body` for each record of a list. It may unlink or free the one that it is given.
    pub fn for_list(self, first: Word<'c>, next: Field, body: impl FnOnce(Word<'c>)) {
        let rest = self.local(first);
        self.forever(|| {
            let record = rest.get();
            self.stay_if(record);
            rest.set(record.get(next));
            body(record);
        });
    }

    pub fn ret(self, value: impl Operand<'c>) {
        let result = self.build(|b| b.symbols().function(self.function).signature().result());
        if self.build(|b| b.is_reachable()) {
            let value = result.map(|ty| value.word(self).to(ty));
            self.build(|b| b.ret(value));
        }
    }

    pub fn return_if(self, condition: Word<'c>, value: impl Operand<'c>) {
        self.when(condition, || self.ret(value));
    }

    /// Calls the routine `name`, which `body` defines if this is its first call.
    pub fn routine<const N: usize>(
        self,
        name: &'static str,
        arguments: [Word<'c>; N],
        body: for<'d> fn(Code<'d>, [Word<'d>; N]),
    ) -> Word<'c> {
        let arguments = arguments.map(|argument| argument.to(Type::I64));
        self.word(|b| {
            let known = self.library.routines.borrow().get(name).copied();
            let id = known.unwrap_or_else(|| {
                let id = self.library.declare(b.module(), name, Signature::new([Type::I64; N], Some(Type::I64)));
                self.library.routines.borrow_mut().insert(name, id);
                define(self.library, b.module(), id, |c| body(c, std::array::from_fn(|index| c.param(index))));
                id
            });
            b.call(id, &arguments).expect("a routine has a result")
        })
    }

    /// Calls a function of the C library. If it returns an `int`, use [`Self::libc_status`] to look at that.
    pub fn libc(self, name: &str, arguments: &[Word<'c>]) -> Word<'c> {
        let arguments: Vec<Value> = arguments.iter().map(|argument| argument.to(Type::I64)).collect();
        self.word(|b| call_libc(b, name, &arguments, Type::I64))
    }

    pub fn libc_status(self, name: &str, arguments: &[Word<'c>]) -> Word<'c> {
        Word { code: self, value: self.libc(name, arguments).to(Type::I32) }
    }

    pub fn fill(self, start: Word<'c>, byte: i64, count: impl Operand<'c>) {
        self.libc("memset", &[start, self.int(byte), count.word(self)]);
    }

    /// See [`Intrinsic::StackTop`].
    pub fn stack_top(self) -> Word<'c> {
        self.word(|b| {
            let intrinsic = b.module().intrinsic(Intrinsic::StackTop);
            b.call(intrinsic, &[]).expect("it has a result")
        })
    }

    /// Makes the frame `bytes` larger, and touches the new end.
    pub fn touch_stack(self, bytes: u32) {
        self.slot(bytes).byte(0).volatile().get();
    }
}
