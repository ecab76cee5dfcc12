//! Where allocations come from: the contract between the pass that expands them and a runtime.

use crate::{AliasClass, Bins, Classes, Data, DataId, Effects, FuncId, Linkage, Module, Signature, Symbols, Type};

const MAPPINGS: &str = "shoal.mappings";

/// A bump allocator. Code takes zeroed bytes from the cursor of its state, and calls [`Self::refill`] at the limit.
#[derive(Clone, Copy, Debug)]
pub struct Heap {
    state: DataId,
    refill: FuncId,
    bins: Option<Bins>,
}

impl Heap {
    /// The offset, in the state, of the address of the first free byte. It is 8-aligned.
    pub const CURSOR: i32 = 0;
    /// The offset of the address past the last free byte.
    pub const LIMIT: i32 = 8;
    /// Ends the name of the function that holds an entry's own code, once a collector has wrapped that entry.
    pub const BODY_SUFFIX: &str = ".body";

    /// A heap with this writable state. Its [`Self::refill`] is declared, for the caller to define.
    pub fn declare(module: &mut Module, state: DataId) -> Self {
        let refill = module.declare("shoal.refill", Self::refill_signature(), Linkage::Local);
        let mut classes = Classes::default();
        classes.insert(AliasClass::ALLOCATOR);
        module.set_effects(refill, Effects::new(classes.clone(), classes, true));
        Self { state, refill, bins: None }
    }

    /// A heap of the front end's own, for [`Module::set_allocator`].
    ///
    /// `state` holds the cursor and the limit, and all between them is zero. It may be imported or thread-local. `refill`
    /// is an import or an export. It may collect, and may set both anew.
    pub fn with_refill(state: DataId, refill: FuncId) -> Self {
        Self { state, refill, bins: None }
    }

    pub(crate) fn refill_signature() -> Signature {
        Signature::new([Type::I64], Some(Type::Ptr))
    }

    /// A heap with many cursors. Its `refill` takes a bin's number before the size.
    pub fn of_bins(state: DataId, refill: FuncId, bins: Bins) -> Self {
        Self { state, refill, bins: Some(bins) }
    }

    /// Its bins, unless it has just one cursor.
    pub fn bins(self) -> Option<Bins> {
        self.bins
    }

    /// A word in which a heap may keep a list of all that it has mapped, for a loader to unmap when it frees the module.
    ///
    /// The word holds null or the address of a record, which is three words: the next record's address, and the start
    /// and length of a mapping. A record may lie in its own mapping.
    pub fn mappings() -> Data {
        Data::zeroed(MAPPINGS, 8)
    }

    /// Whether `data` came from [`Self::mappings`].
    pub fn is_mappings(data: &Data) -> bool {
        data.name() == MAPPINGS && data.linkage() == Linkage::Local && data.size() == 8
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

impl Symbols {
    /// The heap of the front end's own that allocations come from, if it has one.
    pub fn allocator(&self) -> Option<Heap> {
        self.allocator
    }

    /// Whether each call has a map of the references that outlive it, for a collector to find and change.
    ///
    /// The type `ptr` is what marks a value as one. `docs/heap.md` has the rules.
    pub fn has_stack_maps(&self) -> bool {
        self.has_stack_maps
    }
}

impl Module {
    /// Sets [`Symbols::allocator`].
    pub fn set_allocator(&mut self, heap: Heap) {
        self.symbols.allocator = Some(heap);
    }

    /// Sets [`Symbols::has_stack_maps`].
    pub fn set_stack_maps(&mut self, has_stack_maps: bool) {
        self.symbols.has_stack_maps = has_stack_maps;
        self.graphs.iter_mut().flatten().for_each(|graph| graph.has_moving_objects = has_stack_maps);
    }
}
