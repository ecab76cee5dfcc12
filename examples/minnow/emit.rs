//! The operations on values, as IR.
//!
//! A value has the type `ptr`, whatever its tag. That is what puts it in the stack map of each call that it outlives.

use shoal::ir::{
    Address, AliasClass, BinaryOp, Block, BuildError, Builder, Cond, Data, DataId, FuncId, Heap, Hint, Linkage, Module,
    Signature, Type, UnaryOp, Value,
};

use crate::runtime::{self, CLOSURE, FALSE, FAULTS, Fault, Operator, TAG, UNDEFINED, header};

/// A store to one class cannot change what a load of the other reads.
const FIELDS: AliasClass = AliasClass::new(1);
const GLOBALS: AliasClass = AliasClass::new(2);

/// What every module imports from the host.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    heap: DataId,
    calculate: FuncId,
    pub(crate) print: FuncId,
}

impl Host {
    pub(crate) fn import(module: &mut Module) -> Result<Self, BuildError> {
        let mut import =
            |name, params: &[Type], result| module.declare(name, Signature::new(params, result), Linkage::Import);
        let allocate = import("allocate", &[Type::Ptr, Type::I64], Some(Type::Ptr));
        let calculate = import("calculate", &[Type::Ptr, Type::I64, Type::Ptr, Type::Ptr], Some(Type::Ptr));
        let print = import("print", &[Type::Ptr], None);
        let heap = module.add_data(Data::import("heap"));
        FAULTS.iter().zip(0..).for_each(|(&message, code)| module.declare_trap(code, message));

        // `Builder::allocate` moves the heap's cursor, and calls this at its limit.
        let refill = module.declare("refill", Signature::new([Type::I64], Some(Type::Ptr)), Linkage::Export);
        module.set_allocator(Heap::with_refill(heap, refill));
        module.set_stack_maps(true);
        let mut b = Builder::new(module, refill);
        let arguments = [b.data_address(heap), b.param(0)];
        let object = b.call(allocate, &arguments);
        b.ret(object);
        b.finish().map(|()| Self { heap, calculate, print })
    }
}

/// A function takes its own closure, and then its arguments.
pub(crate) fn signature(arity: usize) -> Signature {
    Signature::new(vec![Type::Ptr; 1 + arity], Some(Type::Ptr))
}

pub(crate) struct Emitter<'m> {
    pub(crate) b: Builder<'m>,
    pub(crate) host: Host,
}

impl Emitter<'_> {
    pub(crate) fn constant(&mut self, value: runtime::Value) -> Value {
        let bits = self.b.int(Type::I64, value.0);
        self.b.convert(UnaryOp::IntToPtr, Type::Ptr, bits)
    }

    fn bits(&mut self, value: Value) -> Value {
        self.b.convert(UnaryOp::PtrToInt, Type::I64, value)
    }

    fn apply(&mut self, op: BinaryOp, bits: Value, constant: i64) -> Value {
        let constant = self.b.int(Type::I64, constant);
        self.b.binary(op, bits, constant)
    }

    fn compare(&mut self, cond: Cond, bits: Value, constant: i64) -> Value {
        let constant = self.b.int(self.b.type_of(bits), constant);
        self.b.compare(cond, bits, constant)
    }

    pub(crate) fn differs(&mut self, value: Value, constant: runtime::Value) -> Value {
        let bits = self.bits(value);
        self.compare(Cond::Ne, bits, constant.0)
    }

    pub(crate) fn object(&mut self, kind: i64, fields: &[Value]) -> Value {
        let object = self.b.allocate(8 * (1 + fields.len() as u32));
        // Only the collector may ever read a header. In this class, the store stays even so.
        let header = self.b.int(Type::I64, header(kind, fields.len()));
        self.b.store(Address::new(object, AliasClass::ALLOCATOR), header);
        fields.iter().enumerate().for_each(|(index, &value)| self.b.store(field(object, index), value));
        object
    }

    pub(crate) fn field(&mut self, object: Value, index: usize) -> Value {
        self.b.load(Type::Ptr, field(object, index))
    }

    /// Traps unless `value` is an object of this kind.
    pub(crate) fn expect(&mut self, value: Value, kind: i64, fault: Fault) {
        let bits = self.bits(value);
        let tag = self.apply(BinaryOp::And, bits, TAG);
        let is_object = self.compare(Cond::Eq, tag, 0);
        self.b.trap_with_unless(is_object, fault as u32);
        let found = self.b.load(Type::I32, Address::new(value, AliasClass::ALLOCATOR));
        let is_right = self.compare(Cond::Eq, found, kind);
        self.b.trap_with_unless(is_right, fault as u32);
    }

    /// The code of a closure. One test finds both a wrong kind and a wrong number of arguments.
    pub(crate) fn code(&mut self, closure: Value, arity: usize) -> Value {
        self.expect(closure, CLOSURE + arity as i64, Fault::NotCallable);
        self.field(closure, 0)
    }

    pub(crate) fn global(&mut self, index: usize) -> Address {
        let offset = std::mem::offset_of!(runtime::Heap, globals) + 8 * index;
        Address::new(self.b.data_address(self.host.heap), GLOBALS).offset(offset as i32)
    }

    pub(crate) fn read_global(&mut self, index: usize) -> Value {
        let address = self.global(index);
        let value = self.b.load(Type::Ptr, address);
        let is_defined = self.differs(value, UNDEFINED);
        self.b.trap_with_unless(is_defined, Fault::Undefined as u32);
        value
    }

    /// Goes to `slow` if `condition` is not zero, which is rare, and otherwise goes on.
    fn leave_if(&mut self, condition: Value, slow: Block) {
        let fast = self.b.block();
        self.b.branch_expecting(Hint::Unlikely, condition, slow, fast);
        self.b.switch_to(fast);
    }

    /// The bits of two integers. If either is something else, goes to `slow`.
    fn integers(&mut self, operands: [Value; 2], slow: Block) -> [Value; 2] {
        let [left, right] = operands.map(|operand| self.bits(operand));
        let both = self.b.binary(BinaryOp::And, left, right);
        let tag = self.apply(BinaryOp::And, both, 1);
        let is_other = self.compare(Cond::Eq, tag, 0);
        self.leave_if(is_other, slow);
        [left, right]
    }

    fn checked(&mut self, op: BinaryOp, left: Value, right: Value, slow: Block) -> Value {
        let (result, overflows) = self.b.binary_overflowing(op, true, left, right);
        self.leave_if(overflows, slow);
        result
    }

    pub(crate) fn calculate_on_host(&mut self, operator: Operator, [left, right]: [Value; 2]) -> Value {
        let arguments = [self.b.data_address(self.host.heap), self.b.int(Type::I64, operator as i64), left, right];
        self.b.call(self.host.calculate, &arguments).expect("it has a result")
    }

    /// `+`, `-` or `*`. With the tag in place, 64 bits overflow just when the 63 of an integer would.
    pub(crate) fn arithmetic(&mut self, operator: Operator, operands: [Value; 2]) -> Value {
        let (slow, done, result) = (self.b.block(), self.b.block(), self.b.variable("result", Type::Ptr));
        let [left, right] = self.integers(operands, slow);
        let twice_right = self.apply(BinaryOp::Sub, right, 1);
        let bits = match operator {
            Operator::Add => self.checked(BinaryOp::Add, left, twice_right, slow),
            Operator::Subtract => self.checked(BinaryOp::Sub, left, twice_right, slow),
            _ => {
                let plain_left = self.apply(BinaryOp::Sar, left, 1);
                let twice = self.checked(BinaryOp::Mul, plain_left, twice_right, slow);
                self.apply(BinaryOp::Or, twice, 1)
            }
        };
        let integer = self.b.convert(UnaryOp::IntToPtr, Type::Ptr, bits);
        self.b.assign(result, integer);
        self.b.jump(done);

        self.b.switch_to(slow);
        let float = self.calculate_on_host(operator, operands);
        self.b.assign(result, float);
        self.b.jump(done);
        self.b.switch_to(done);
        self.b.read(result)
    }

    /// Branches on `<` or `=`. Tags do not change the order of integers.
    pub(crate) fn comparison(&mut self, operator: Operator, operands: [Value; 2], yes: Block, no: Block) {
        let slow = self.b.block();
        let [left, right] = self.integers(operands, slow);
        let holds = self.b.compare(if operator == Operator::Less { Cond::Slt } else { Cond::Eq }, left, right);
        self.b.branch(holds, yes, no);

        self.b.switch_to(slow);
        let answer = self.calculate_on_host(operator, operands);
        let holds = self.differs(answer, FALSE);
        self.b.branch(holds, yes, no);
    }
}

fn field(object: Value, index: usize) -> Address {
    Address::new(object, FIELDS).offset(8 * (1 + index as i32))
}
