//! Memory accesses and allocation.

use smallvec::SmallVec;

use super::{Builder, Value};
use crate::{Access, AliasClass, AtomicOp, Graph, Layout, NodeId, Op, Type};

/// Where a load or store finds its bytes, and what the front end promises about them.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    base: Value,
    index: Option<Value>,
    pub(super) access: Access,
    always_valid: bool,
    immutable: bool,
    volatile: bool,
}

impl Address {
    /// The bytes at `base`, of this alias class.
    pub fn new(base: Value, class: AliasClass) -> Self {
        Self { base, index: None, access: Access::new(class), always_valid: false, immutable: false, volatile: false }
    }

    /// Adds a constant number of bytes.
    pub fn offset(self, bytes: i32) -> Self {
        Self { access: self.access.at(self.access.offset().wrapping_add(bytes)), ..self }
    }

    /// Adds an `i64` index times `scale`, which is 1, 2, 4 or 8.
    pub fn index(self, index: Value, scale: u8) -> Self {
        Self { index: Some(index), access: self.access.scaled(scale), ..self }
    }

    /// Promises that the bytes can be read wherever the base is defined, as a field of a non-null reference can.
    /// A load may then leave loops and branches. See [`Builder::assume_non_null`].
    pub fn always_valid(self) -> Self {
        Self { always_valid: true, ..self }
    }

    /// Promises that the bytes never change once the base is defined, as an array's length does not.
    pub fn immutable(self) -> Self {
        Self { immutable: true, ..self }
    }

    /// Says that a device, a signal handler or a debugger may see or change the bytes, as C's `volatile` does. Each
    /// access is then made as written, in order with the others. This overrides the two promises above.
    pub fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    /// Says that the bytes may lie in a guard page: see [`Access::faulting`]. This overrides [`Self::always_valid`].
    pub fn faulting(self) -> Self {
        Self { access: self.access.faulting(true), ..self }
    }
}

pub(super) type Inputs = SmallVec<[NodeId; 8]>;

impl Builder<'_> {
    /// Reads a value of type `ty`.
    #[track_caller]
    pub fn load(&mut self, ty: Type, address: Address) -> Value {
        if ty == Type::Control {
            return self.poison("a load cannot give control".into());
        }
        if address.volatile {
            let inputs = self.with_address(&[self.here.control], address);
            self.here.memory = self.effect(Op::VolatileLoad(address.access, ty), &inputs);
            return self.result(self.here.memory, ty);
        }
        let guard =
            if address.always_valid && !address.access.may_fault() { Graph::ANYWHERE } else { self.here.control };
        let state = if address.immutable { Graph::ANYWHERE } else { self.here.memory };
        let inputs = self.with_address(&[guard, state], address);
        Value(self.share(Op::Load(address.access), ty, &inputs), self.owner)
    }

    /// Writes `value`.
    #[track_caller]
    pub fn store(&mut self, address: Address, value: Value) {
        let inputs = self.with_address(&[self.here.control, self.resolve(value)], address);
        let op = if address.volatile { Op::VolatileStore(address.access) } else { Op::Store(address.access) };
        self.here.memory = self.effect(op, &inputs);
    }

    /// An atomic access to the `ty` at `address`, with as many operands as `op` takes. All but a store give the old value.
    #[track_caller]
    pub fn atomic(&mut self, op: AtomicOp, ty: Type, address: Value, operands: &[Value]) -> Option<Value> {
        if !op.accepts(ty) || operands.len() != op.operand_count() {
            return Some(self.poison(format!("`{}` cannot take {} operands of type {ty}", op.name(), operands.len())));
        }
        let mut inputs =
            Inputs::from_slice(&[self.here.control, self.typed(address, Type::Ptr, "an atomic's address")]);
        for &operand in operands {
            inputs.push(self.typed(operand, ty, "an atomic's operand"));
        }
        self.here.memory = self.effect(Op::Atomic(op, ty), &inputs);
        if op == AtomicOp::Store { None } else { Some(self.result(self.here.memory, ty)) }
    }

    /// Has every thread see the accesses before this happen before those after it.
    #[track_caller]
    pub fn fence(&mut self) {
        self.here.memory = self.effect(Op::Fence, &[self.here.control]);
    }

    /// Copies an `i64` count of bytes of one class. The ranges may overlap.
    #[track_caller]
    pub fn copy(&mut self, class: AliasClass, destination: Value, source: Value, bytes: Value) {
        let inputs = [
            self.here.control,
            self.typed(destination, Type::Ptr, "the destination of a copy"),
            self.typed(source, Type::Ptr, "the source of a copy"),
            self.typed(bytes, Type::I64, "the length of a copy"),
        ];
        self.here.memory = self.effect(Op::Copy(class), &inputs);
    }

    /// Sets an `i64` count of bytes of one class to the `i8` `byte`.
    #[track_caller]
    pub fn fill(&mut self, class: AliasClass, destination: Value, byte: Value, bytes: Value) {
        let inputs = [
            self.here.control,
            self.typed(destination, Type::Ptr, "the destination of a fill"),
            self.typed(byte, Type::I8, "the byte of a fill"),
            self.typed(bytes, Type::I64, "the length of a fill"),
        ];
        self.here.memory = self.effect(Op::Fill(class), &inputs);
    }

    /// The address of `bytes` fresh zeroed bytes.
    #[track_caller]
    pub fn allocate(&mut self, bytes: u32) -> Value {
        self.allocate_as(Layout::object(bytes), None)
    }

    /// The address of a fresh zeroed array, as [`Layout::array`] describes. The `i64` length must be below 2^32.
    #[track_caller]
    pub fn allocate_array(&mut self, header_bytes: u32, element_bytes: u32, length: Value) -> Value {
        if header_bytes < 4 || element_bytes == 0 {
            self.fail("an array needs a header of at least 4 bytes, and elements of at least 1");
        }
        self.allocate_as(Layout::array(header_bytes, element_bytes), Some(length))
    }

    /// The address of a fresh zeroed object of any layout. It has a length exactly if it is an array.
    #[track_caller]
    pub fn allocate_as(&mut self, layout: Layout, length: Option<Value>) -> Value {
        let mut inputs = Inputs::from_slice(&[self.here.control]);
        if let Some(length) = length {
            inputs.push(self.typed(length, Type::I64, "the length of an array"));
        }
        let allocation = self.effect(Op::Alloc(layout), &inputs);
        self.result(allocation, Type::Ptr)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn with_address(&mut self, first: &[NodeId], address: Address) -> Inputs {
        let mut inputs = Inputs::from_slice(first);
        inputs.push(self.typed(address.base, Type::Ptr, "the base of an address"));
        if let Some(index) = address.index {
            inputs.push(self.typed(index, Type::I64, "the index of an address"));
        }
        if !matches!(address.access.scale(), 1 | 2 | 4 | 8) {
            self.fail(format!("an index cannot be scaled by {}", address.access.scale()));
        }
        inputs
    }

    #[track_caller]
    pub(super) fn effect(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        let effect = self.add(op, Type::Control, inputs);
        if self.is_reachable() {
            self.here.control = effect;
        }
        effect
    }

    #[track_caller]
    pub(super) fn result(&mut self, effect: NodeId, ty: Type) -> Value {
        Value(self.add(Op::Result, ty, &[effect]), self.owner)
    }
}
