//! Vectors written by hand: every operation and shape, carried round loops, over branches and across calls.

use shoal_ir_graph::{Address, BinaryOp, FloatCond, Shape, Type, Value, Variable, VectorOp};

use super::memory::SCRATCH;
use super::{Body, Sort};

impl Body<'_> {
    pub(super) fn vector_work(&mut self) {
        let count = self.choices.pick(&[1, 2, 2, 3, 18]);
        let types = Type::VECTORS.iter().flat_map(|&ty| std::iter::repeat_n(ty, count));
        let pool: Vec<(Variable, Type)> = types.map(|ty| (self.new_vector(ty), ty)).collect();
        self.vector_statements(&pool, 2);
        for &(variable, ty) in &pool {
            let (vector, shape) = (self.b.read(variable), if ty == Type::V128 { Shape::I64X2 } else { Shape::I64X4 });
            let mut hash = self.b.zero(Type::I64);
            for lane in 0..shape.count() as u8 {
                let word = self.b.vector(VectorOp::Extract(lane), shape, &[vector]);
                hash = super::mix(&mut self.b, hash, word);
            }
            self.log_number(hash);
        }
    }

    fn new_vector(&mut self, ty: Type) -> Variable {
        let shape = self.shape_of(ty);
        let numbers = [(); 2].map(|()| self.number(shape.lane(), 0));
        let (all, bytes) = (self.b.vector(VectorOp::Splat, shape, &numbers[..1]), self.vector_of_bytes(ty));
        let one = self.b.vector(
            VectorOp::Insert(self.choices.below(shape.count() as usize) as u8),
            shape,
            &[all, numbers[1]],
        );
        let mut vector = self.without_payloads(one, shape);
        if self.choices.chance(60) {
            vector = self.b.vector(
                VectorOp::Binary(BinaryOp::Xor),
                Shape::of(Type::I8, ty).unwrap_or(shape),
                &[vector, bytes],
            );
        }
        self.b.variable_with("vector", vector)
    }

    fn shape_of(&mut self, ty: Type) -> Shape {
        self.choices.pick(&Shape::ALL.iter().copied().filter(|shape| shape.ty() == ty).collect::<Vec<_>>())
    }

    /// A constant, which is often fit to be the indexes of a shuffle that moves units of some size.
    fn vector_of_bytes(&mut self, ty: Type) -> Value {
        let (unit, start, stride) = (self.choices.pick(&[1, 2, 4, 8]), self.choices.below(32), self.choices.below(19));
        let limit = self.choices.pick(&[ty.bytes() as usize, 2 * ty.bytes() as usize, 256]);
        let byte = |place: usize| (((start + place / unit * stride) * unit + place % unit) % limit) as u8;
        self.b.vector_constant(&(0..ty.bytes() as usize).map(byte).collect::<Vec<_>>())
    }

    /// The same vector, but that each lane which is a NaN is zero.
    fn without_payloads(&mut self, vector: Value, shape: Shape) -> Value {
        if shape.lane().is_int() {
            return vector;
        }
        let (is_number, zero) =
            (self.b.vector(VectorOp::FloatCompare(FloatCond::Eq), shape, &[vector; 2]), self.b.zero(shape.ty()));
        self.b.vector(VectorOp::Blend, shape, &[is_number, vector, zero])
    }

    fn vector_statements(&mut self, pool: &[(Variable, Type)], depth: usize) {
        for _ in 0..self.choices.between(1, 5) {
            let mark = self.choices.mark();
            match self.choices.weighted(&[(12, 0), (4, 1), (2, 2), (1, 3), (depth, 4), (depth, 5)]) {
                0 => self.vector_operation(pool),
                1 => self.vector_access(pool),
                2 => {
                    let ((variable, ty), test) = (self.choices.pick(pool), self.comparison(0));
                    let (yes, no) = (self.pooled(pool, ty), self.pooled(pool, ty));
                    let chosen = self.b.select(test, yes, no);
                    self.b.assign(variable, chosen);
                }
                3 => self.scoped(Self::call_c),
                4 => self.trips(3, |this, _| this.vector_statements(pool, depth - 1)),
                _ => {
                    let test = self.comparison(0);
                    self.b.begin_if(test);
                    self.vector_statements(pool, depth - 1);
                    self.b.end_if();
                }
            }
            self.choices.end_span(mark);
        }
    }

    fn pooled_variable(&mut self, pool: &[(Variable, Type)], ty: Type) -> Variable {
        self.choices.pick_recent(&pool.iter().filter(|known| known.1 == ty).map(|known| known.0).collect::<Vec<_>>())
    }

    fn pooled(&mut self, pool: &[(Variable, Type)], ty: Type) -> Value {
        if !ty.is_vector() {
            self.number(ty, 0)
        } else if self.choices.chance(15) {
            self.vector_of_bytes(ty)
        } else {
            let variable = self.pooled_variable(pool, ty);
            self.b.read(variable)
        }
    }

    fn vector_operation(&mut self, pool: &[(Variable, Type)]) {
        let shape = self.choices.pick(Shape::ALL);
        // Each lane has its own of these two, which would crowd out the rest.
        let lane = self.choices.below(shape.count() as usize) as u8;
        let is_offered = |op: &VectorOp| !matches!(*op, VectorOp::Extract(own) | VectorOp::Insert(own) if own != lane);
        let op = self.choices.pick(&VectorOp::all(shape).filter(is_offered).collect::<Vec<_>>());
        let Some((types, ty)) = op.signature(shape) else { return };
        let mut operands: Vec<Value> = types.iter().map(|&ty| self.pooled(pool, ty)).collect();
        if op == VectorOp::Shuffle && self.choices.chance(70) {
            operands[2] = self.vector_of_bytes(ty);
        }
        let result = self.b.vector(op, shape, &operands);
        if !ty.is_vector() {
            return self.log_number(result);
        }
        let result = if let VectorOp::FloatCompare(_) = op { result } else { self.without_payloads(result, shape) };
        let variable = self.pooled_variable(pool, ty);
        self.b.assign(variable, result);
    }

    fn vector_access(&mut self, pool: &[(Variable, Type)]) {
        let (variable, ty) = self.choices.pick(pool);
        let (shape, offset) = (self.shape_of(ty), if ty == Type::V128 { self.choices.between(0, 16) } else { 0 });
        let address = Address::new(self.address(Sort::Scratch, 0), SCRATCH).offset(offset as i32);
        let plain = if self.choices.chance(self.style.faulting) { address.faulting() } else { address };
        let (value, mask) = (self.b.read(variable), self.pooled(pool, ty));
        let loaded = match self.choices.below(6) {
            0 | 1 => self.b.load(ty, plain),
            2 => self.b.load_masked(shape, address, mask),
            3 => return self.b.store_masked(shape, address, value, mask),
            _ => {
                self.b.store(plain, value);
                let part = self.b.load(shape.lane(), address.offset(self.choices.pick(&[0, 8, 4, 3])));
                return self.log_number(part);
            }
        };
        self.b.assign(variable, loaded);
    }
}
