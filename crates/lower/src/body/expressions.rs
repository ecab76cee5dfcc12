//! Expressions that compute: operators, assignments and intrinsics.

use shoal_ir_graph::{
    self as ir, Address, AliasClass, Cond, DivideOp, FloatCond, Signature, TrapCause, Type as Machine, Value,
};
use shoal_sema::tree::{BinaryOp, Expr, ExprId, Intrinsic, Reach, UnaryOp, VariableId};
use shoal_sema::{Constant, Number, Type};
use shoal_source::Span;

use super::Body;
use crate::layout::Aliasing;
use crate::{layout, numbers};

impl Body<'_, '_> {
    pub(super) fn value(&mut self, id: ExprId) -> Value {
        let value = self.value_or_truth(id);
        self.widen_truth(value)
    }

    /// Evaluates an expression whose value is not needed.
    pub(super) fn effect(&mut self, id: ExprId) {
        self.value_or_truth(id);
    }

    fn widen_truth(&mut self, value: Value) -> Value {
        if self.b.type_of(value) == Machine::I8 {
            self.b.convert(ir::UnaryOp::Zext, Machine::I64, value)
        } else {
            value
        }
    }

    /// The value of an expression, where that of a comparison is left as an `i8`, ready for a branch.
    pub(super) fn value_or_truth(&mut self, id: ExprId) -> Value {
        let program = self.program;
        match program[id] {
            Expr::Error => unreachable!("an accepted program has no errors"),
            Expr::Int(value) => self.int(value),
            Expr::Float(value) => self.b.float(Machine::F64, value),
            Expr::Null => self.constant(Constant::Null),
            Expr::Text(text) => self.constant(Constant::Text(text)),
            Expr::Function(function) => self.constant(Constant::Function(function)),
            Expr::Extern(variable) if program.type_of(id).is_reference() => self.constant(Constant::Extern(variable)),
            Expr::Extern(variable) => self.read_extern(variable),
            Expr::Variable(variable, reach) => self.read(variable, reach, self.is_non_null(id)),
            Expr::Field { .. } | Expr::Index { .. } => self.read_through(id),
            Expr::Unary(op, operand) => self.unary(op, operand),
            Expr::Binary { first, ref rest } => {
                let file = program.span(id).file();
                rest.iter().fold(self.value(first), |left, link| {
                    let (left, right) = (self.widen_truth(left), self.value(link.operand));
                    self.binary(link.op, left, right, Span::new(file, link.offset, link.offset))
                })
            }
            Expr::Ordered { first, ref rest } if rest.len() == 1 => {
                let (left, right) = (self.value(first), self.value(rest[0].operand));
                self.order(rest[0].op, left, right)
            }
            Expr::Ordered { .. } => self.chain_of_orders(id),
            Expr::Logical { first, ref rest } => self.logical(id, first, rest),
            Expr::Conditional { ref arms, otherwise } => self.conditional(program.type_of(id), arms, otherwise),
            Expr::Assign { place, value } => self.assignment(place, value),
            Expr::Update { place, op, value, yields_old } => self.update(place, op, value, yields_old),
            Expr::Call { callee, receiver, ref arguments } => self.call(id, callee, receiver, arguments),
            Expr::Convert(to, operand) => {
                let value = self.value(operand);
                numbers::convert(&mut self.b, value, to)
            }
            Expr::Array(ref elements) => self.array_literal(id, elements),
            Expr::NewArray { element, length } => self.new_array(id, element, length),
            Expr::New { of, ref fields, ref body } => self.new_struct(id, of, fields, body),
            Expr::Intrinsic(intrinsic, ref arguments) => self.intrinsic(intrinsic, arguments),
            _ => crate::from_newer_sema(),
        }
    }

    /// Whether the expression is a reference that the checker knows is not null.
    pub(super) fn is_non_null(&self, id: ExprId) -> bool {
        let ty = self.program.type_of(id);
        ty.is_reference() && !ty.is_nullable()
    }

    fn unary(&mut self, op: UnaryOp, operand: ExprId) -> Value {
        let value = if op == UnaryOp::Not { self.value_or_truth(operand) } else { self.value(operand) };
        let ty = self.b.type_of(value);
        match op {
            UnaryOp::Length => self.length(value, operand),
            UnaryOp::Negate if ty.is_float() => self.b.unary(ir::UnaryOp::FNeg, value),
            UnaryOp::Negate => {
                let zero = self.int(0);
                self.b.binary(ir::BinaryOp::Sub, zero, value)
            }
            UnaryOp::Complement => {
                let ones = self.int(-1);
                self.b.binary(ir::BinaryOp::Xor, value, ones)
            }
            UnaryOp::Not => {
                let zero = self.b.zero(ty);
                self.equality(true, value, zero)
            }
            _ => crate::from_newer_sema(),
        }
    }

    /// Both operands as floats, if either is one.
    pub(super) fn alike(&mut self, left: Value, right: Value) -> (Value, Value) {
        if self.b.type_of(left) == self.b.type_of(right) {
            return (left, right);
        }
        (numbers::narrow(&mut self.b, left, Type::FLT), numbers::narrow(&mut self.b, right, Type::FLT))
    }

    fn equality(&mut self, wants_equal: bool, left: Value, right: Value) -> Value {
        if self.b.type_of(left).is_float() {
            self.b.float_compare(if wants_equal { FloatCond::Eq } else { FloatCond::Ne }, left, right)
        } else {
            self.b.compare(if wants_equal { Cond::Eq } else { Cond::Ne }, left, right)
        }
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value, at: Span) -> Value {
        let (left, right) = self.alike(left, right);
        let op = match (op, self.b.type_of(left).is_float()) {
            (BinaryOp::Equal | BinaryOp::NotEqual, _) => return self.equality(op == BinaryOp::Equal, left, right),
            (BinaryOp::Divide, false) => return self.divide(DivideOp::SignedDiv, left, right, at),
            (BinaryOp::Remainder, _) => return self.divide(DivideOp::SignedRem, left, right, at),
            (BinaryOp::Add, true) => ir::BinaryOp::FAdd,
            (BinaryOp::Subtract, true) => ir::BinaryOp::FSub,
            (BinaryOp::Multiply, true) => ir::BinaryOp::FMul,
            (BinaryOp::Divide, true) => ir::BinaryOp::FDiv,
            (BinaryOp::Add, false) => ir::BinaryOp::Add,
            (BinaryOp::Subtract, false) => ir::BinaryOp::Sub,
            (BinaryOp::Multiply, false) => ir::BinaryOp::Mul,
            (BinaryOp::And, _) => ir::BinaryOp::And,
            (BinaryOp::Or, _) => ir::BinaryOp::Or,
            (BinaryOp::Xor, _) => ir::BinaryOp::Xor,
            (BinaryOp::ShiftLeft, _) => ir::BinaryOp::Shl,
            (BinaryOp::ShiftRight, _) => ir::BinaryOp::Sar,
            (BinaryOp::ShiftRightLogical, _) => ir::BinaryOp::Shr,
            _ => crate::from_newer_sema(),
        };
        self.b.binary(op, left, right)
    }

    fn divide(&mut self, op: DivideOp, dividend: Value, divisor: Value, at: Span) -> Value {
        if self.b.as_const(divisor).is_none_or(|divisor| divisor == 0) {
            self.locate_span(at);
            self.b.trap_unless(divisor, TrapCause::DivideByZero);
        }
        self.b.divide(op, dividend, divisor)
    }

    fn assignment(&mut self, place: ExprId, source: ExprId) -> Value {
        let ty = self.program.type_of(place);
        if let Expr::Variable(variable, _) = self.program[place] {
            let value = self.value(source);
            let stored = self.converted(value, source, ty);
            self.assign(variable, stored, self.is_non_null(source));
            return value;
        }
        let (cell, value) = (self.cell(place), self.value(source));
        let stored = self.coerce(value, source, ty);
        self.store(cell, stored);
        value
    }

    fn update(&mut self, place: ExprId, op: BinaryOp, operand: ExprId, yields_old: bool) -> Value {
        let compute = |this: &mut Self, old| {
            let operand = this.value(operand);
            let new = this.binary(op, old, operand, this.program.span(place));
            numbers::narrow(&mut this.b, new, this.program.type_of(place))
        };
        let (old, new);
        if let Expr::Variable(variable, _) = self.program[place] {
            old = self.read(variable, Reach::Local, false);
            new = compute(self, old);
            self.assign(variable, new, false);
        } else {
            let cell = self.cell(place);
            old = self.load(cell);
            new = compute(self, old);
            self.store(cell, new);
        }
        if yields_old { old } else { new }
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[ExprId]) -> Value {
        let on_float = |this: &mut Self, op, result| {
            let operand = this.value_as(arguments[0], Type::FLT);
            this.b.convert(op, result, operand)
        };
        let load = |this: &mut Self, number| {
            let address = this.value(arguments[0]);
            let address = this.b.convert(ir::UnaryOp::IntToPtr, Machine::Ptr, address);
            this.load_from_c(address, Type::of_number(number))
        };
        match intrinsic {
            Intrinsic::Choose | Intrinsic::Assert => unreachable!("a choice is only ever called"),
            Intrinsic::SquareRoot => on_float(self, ir::UnaryOp::Sqrt, Machine::F64),
            Intrinsic::Absolute => on_float(self, ir::UnaryOp::FAbs, Machine::F64),
            Intrinsic::Bits => on_float(self, ir::UnaryOp::Bitcast, Machine::I64),
            Intrinsic::Load => load(self, Number::I64),
            Intrinsic::LoadByte => load(self, Number::U8),
            Intrinsic::Temporary => {
                let (first, slot) = (self.value(arguments[0]), self.b.stack_slot(16, 8));
                self.b.store(Address::new(slot, AliasClass::ANY), first);
                self.b.convert(ir::UnaryOp::PtrToInt, Machine::I64, slot)
            }
            Intrinsic::State(id) => {
                let state = self.declaring(|unit, module| ir::Symbol::Data(unit.state(module, id)));
                self.address(state)
            }
            Intrinsic::Errno => {
                let signature = Signature::new([], Some(Machine::Ptr));
                let name = self.unit.name_in_c_library("__errno_location");
                let locate = self.declaring(|unit, module| unit.import_function(module, name, signature.clone()));
                let address = self.call_symbol(locate, &signature, &[]);
                self.load_from_c(address, Type::of_number(Number::I32))
            }
            _ => crate::from_newer_sema(),
        }
    }

    /// A signal handler or another thread may change a variable of C, so every read is made.
    fn read_extern(&mut self, variable: VariableId) -> Value {
        let symbol = self.declaring(|unit, module| unit.import(module, variable));
        let ty = self.program.variable_type(variable);
        let address = Address::new(self.address(symbol), self.class(Aliasing::Extern));
        let stored = self.b.load(layout::in_memory(ty), address.volatile());
        numbers::from_memory(&mut self.b, stored, ty)
    }

    fn load_from_c(&mut self, address: Value, ty: Type) -> Value {
        let stored = self.b.load(layout::in_memory(ty), Address::new(address, AliasClass::ANY));
        numbers::from_memory(&mut self.b, stored, ty)
    }
}
