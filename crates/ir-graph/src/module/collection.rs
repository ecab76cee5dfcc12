//! Asking for a collector, and the functions through which code speaks to it.

use crate::{AliasClass, Classes, Effects, FuncId, Linkage, Module, Signature, Symbols, Type};

/// How a module's allocations are freed once nothing reaches them. `docs/heap.md` has the rules that it must keep.
///
/// The default is a shared heap: any thread may call the module at any time, and addresses may cross to and from C.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Collection {
    is_private: bool,
    is_stressed: bool,
}

impl Collection {
    /// Promises, for faster code, that the module is called by one thread at a time and is never called back; that it
    /// calls only its own functions by address; and that no address leaves it but those which it pins.
    pub fn private(self, is_private: bool) -> Self {
        Self { is_private, ..self }
    }

    /// Has it collect at nearly every allocation, and overwrite what it frees, to show up a broken rule.
    pub fn stressed(self, is_stressed: bool) -> Self {
        Self { is_stressed, ..self }
    }

    /// Whether it is not [private](Self::private).
    pub fn is_shared(self) -> bool {
        !self.is_private
    }

    /// Whether it is [stressed](Self::stressed).
    pub fn is_stressed(self) -> bool {
        self.is_stressed
    }
}

/// An import that, in a module with a [`Collection`], the compiler itself supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Intrinsic {
    /// `(ptr)`: the object is never freed, nor is what it reaches. In a private heap, that lasts only while it is reached.
    Pin,
    /// `(ptr)`: does nothing, but the object lives until this call.
    Keep,
    /// `() -> ptr`, for a collector: the low end of the calling function's frame, in which that function then saves every
    /// register that its callers may be using. In the interpreter it is null.
    StackTop,
}

impl Intrinsic {
    const ALL: [Self; 3] = [Self::Pin, Self::Keep, Self::StackTop];

    fn name(self) -> &'static str {
        match self {
            Self::Pin => "shoal.pin",
            Self::Keep => "shoal.keep",
            Self::StackTop => "shoal.stack_top",
        }
    }

    pub(crate) fn signature(self) -> Signature {
        match self {
            Self::Pin | Self::Keep => Signature::new([Type::Ptr], None),
            Self::StackTop => Signature::new([], Some(Type::Ptr)),
        }
    }
}

impl Symbols {
    /// How allocations are freed. With none, they never are.
    pub fn collection(&self) -> Option<Collection> {
        self.collection
    }

    /// The intrinsic that `id` is, if it is one.
    pub fn as_intrinsic(&self, id: FuncId) -> Option<Intrinsic> {
        let function = self.function(id);
        let is_possible = self.collection.is_some() && function.linkage() == Linkage::Import;
        Intrinsic::ALL.into_iter().find(|intrinsic| is_possible && function.name() == intrinsic.name())
    }

    /// Whether a collector has been added. It counts on its functions' frames, so nothing may be inlined any more.
    pub fn has_collector(&self) -> bool {
        self.functions().any(|(id, _)| self.as_intrinsic(id) == Some(Intrinsic::StackTop))
    }
}

impl Module {
    /// Sets [`Symbols::collection`].
    pub fn set_collection(&mut self, collection: Collection) {
        self.symbols.collection = Some(collection);
    }

    /// The import for `intrinsic`, by a linear search. It is declared if it is new.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic) -> FuncId {
        if let Some(id) =
            self.find_function(intrinsic.name()).filter(|&id| self.function(id).linkage() != Linkage::Local)
        {
            return id;
        }
        let (id, mut classes) =
            (self.declare(intrinsic.name(), intrinsic.signature(), Linkage::Import), Classes::default());
        classes.insert(AliasClass::ALLOCATOR);
        self.set_effects(id, Effects::new(classes.clone(), classes, true));
        id
    }
}
