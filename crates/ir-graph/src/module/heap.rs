//! Where allocations come from: the contract between the pass that expands them and a runtime.

use crate::{AliasClass, Classes, DataId, Effects, FuncId, Linkage, Module, Signature, Type};

/// A bump allocator. Code takes zeroed bytes from the cursor of its state, and calls [`Self::refill`] at the limit.
#[derive(Clone, Copy, Debug)]
pub struct Heap {
    state: DataId,
    refill: FuncId,
}

impl Heap {
    /// The offset, in the state, of the address of the first free byte. It is 8-aligned.
    pub const CURSOR: i32 = 0;
    /// The offset of the address past the last free byte.
    pub const LIMIT: i32 = 8;

    /// A heap with this writable state. Its [`Self::refill`] is declared, for the caller to define.
    pub fn declare(module: &mut Module, state: DataId) -> Self {
        let refill = module.declare("shoal.refill", Signature::new([Type::I64], Some(Type::Ptr)), Linkage::Local);
        let mut classes = Classes::default();
        classes.insert(AliasClass::ALLOCATOR);
        module.set_effects(refill, Effects::new(classes.clone(), classes, true));
        Self { state, refill }
    }

    /// The data object that holds the cursor and the limit.
    pub fn state(self) -> DataId {
        self.state
    }

    /// The function that takes a size for which there is no room, and gives that many zeros, or null. It touches only
    /// memory of [`AliasClass::ALLOCATOR`].
    pub fn refill(self) -> FuncId {
        self.refill
    }
}
