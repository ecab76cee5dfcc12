//! Vectors. Plain loads and stores, variables, selects and calls take them as they take numbers.

use std::panic::Location;

use super::arithmetic::Call;
use super::{Address, Builder, Value};
use crate::fold::Words;
use crate::{Emit, Op, Shape, Type, VectorOp};

impl Builder<'_> {
    /// An operation on vectors, with the operands that its [signature](VectorOp::signature) names.
    ///
    /// ```
    /// use shoal_ir_graph::{Address, AliasClass, BinaryOp, Builder, Linkage, Module, Reduction, Shape, Signature};
    /// use shoal_ir_graph::{Type, VectorOp};
    ///
    /// let mut module = Module::new();
    /// let norm = module.declare("norm", Signature::new([Type::Ptr], Some(Type::I32)), Linkage::Export);
    /// let mut b = Builder::new(&mut module, norm);
    /// let address = Address::new(b.param(0), AliasClass::ANY);
    /// let numbers = b.load(Type::V256, address);
    /// let squares = b.vector(VectorOp::Binary(BinaryOp::Mul), Shape::I32X8, &[numbers, numbers]);
    /// let sum = b.vector(VectorOp::Reduce(Reduction::Add), Shape::I32X8, &[squares]);
    /// b.ret(Some(sum));
    /// b.finish()?;
    /// assert!(shoal_ir_graph::text::print(&module).contains("v2 = imul.i32x8 v1, v1"));
    /// # Ok::<(), shoal_ir_graph::BuildError>(())
    /// ```
    #[track_caller]
    pub fn vector(&mut self, op: VectorOp, shape: Shape, operands: &[Value]) -> Value {
        let Some((wanted, ty)) = op.signature(shape) else {
            return self.poison(format!("there is no `{}.{}`", op.name(), shape.name()));
        };
        let inputs = self.resolve_all(operands);
        if !inputs.iter().map(|&input| self.graph.ty(input)).eq(wanted.iter().copied()) {
            return self.poison(format!("`{}.{}` takes {}", op.name(), shape.name(), Type::list(&wanted)));
        }
        self.compute(Op::Vector(op, shape), ty, &inputs)
    }

    /// The vector with these 16 or 32 bytes, as memory would hold them.
    #[track_caller]
    pub fn vector_constant(&mut self, bytes: &[u8]) -> Value {
        let Some(&ty) = Type::VECTORS.iter().find(|ty| ty.bytes() as usize == bytes.len()) else {
            return self.poison(format!("a vector has 16 or 32 bytes, not {}", bytes.len()));
        };
        let mut words = Words::default();
        words.iter_mut().zip(bytes.as_chunks().0).for_each(|(word, &bytes)| *word = i64::from_le_bytes(bytes));
        let node = Call { builder: self, caller: Location::caller() }.constant_words(ty, words);
        Value(node, self.owner)
    }

    /// Reads the lanes whose top bit is set in `mask`, and gives zero in the others, whose bytes need not exist.
    #[track_caller]
    pub fn load_masked(&mut self, shape: Shape, address: Address, mask: Value) -> Value {
        let first = [self.here.control, self.typed(mask, shape.ty(), "a mask")];
        let inputs = self.with_address(&first, address);
        let load = self.effect(Op::MaskedLoad(address.access, shape), &inputs);
        self.result(load, shape.ty())
    }

    /// Writes the lanes of `value` whose top bit is set in `mask`. The others' bytes are not touched.
    #[track_caller]
    pub fn store_masked(&mut self, shape: Shape, address: Address, value: Value, mask: Value) {
        let value = self.typed(value, shape.ty(), "the value of a masked store");
        let first = [self.here.control, value, self.typed(mask, shape.ty(), "a mask")];
        let inputs = self.with_address(&first, address);
        self.here.memory = self.effect(Op::MaskedStore(address.access, shape), &inputs);
    }
}
