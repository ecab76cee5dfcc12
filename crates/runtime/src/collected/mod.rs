//! The collector: conservative mark and sweep, over blocks of equal cells. `docs/heap.md` describes it.
//!
//! Read [`records`] first, then [`allocate`]. All but [`boundary`] and [`survey`] are written in the small language of
//! [`crate::words`]: those Rust functions emit the steps that they spell out.

mod allocate;
mod boundary;
mod chunks;
mod mark;
mod pins;
mod records;
mod survey;
mod sweep;
mod visits;

use shoal_ir_graph::{
    AliasClass, Bins, Classes, Collection, Data, DataId, Effects, Heap, Linkage, Module, Signature, Symbol, Type,
};

use crate::words::{Code, Library, Word};
use survey::Survey;

type Runtime = Library<Collector>;

/// What all the routines of one module's collector share.
struct Collector {
    collection: Collection,
    /// The record [`records::heap`].
    heap: DataId,
    mappings: DataId,
    /// See [`Bins::table`].
    bins: DataId,
    /// The start and size of each data object that may hold addresses, then a null.
    data_roots: DataId,
}

impl<'c> Code<'c> {
    fn collector(self) -> &'c Collector {
        self.shared()
    }

    fn collection(self) -> Collection {
        self.collector().collection
    }

    /// The address of the record [`records::heap`].
    fn heap(self) -> Word<'c> {
        self.data(self.collector().heap)
    }
}

pub(crate) fn add(module: &mut Module, collection: Collection) -> Heap {
    let survey = Survey::of(module, collection);
    let (collection, data_roots) = (survey.collection, add_data_roots(module));
    let collector = Collector {
        collection,
        heap: module.add_data(Data::zeroed("shoal.heap", records::heap::BYTES as u64)),
        mappings: module.add_data(Heap::mappings()),
        bins: module.add_data(Bins::table()),
        data_roots,
    };
    let mut classes = Classes::default();
    classes.insert(AliasClass::ALLOCATOR);
    let runtime = Library::new("shoal", AliasClass::ALLOCATOR, Effects::new(classes.clone(), classes, true), collector);
    boundary::guard(module, &runtime, &survey);

    let refill = runtime.declare(module, "refill", Signature::new([Type::I64; 2], Some(Type::Ptr)));
    runtime.define(module, refill, |c| allocate::refill(c, c.param(0), c.param(1)));
    let mut bins = Bins::new(runtime.shared().bins).padded(survey.hands_on_derived_addresses);
    if collection.is_shared() {
        let find = runtime.declare(module, "find_cursors", Signature::new([], Some(Type::Ptr)));
        runtime.define(module, find, |c| c.ret(visits::current(c)));
        bins = bins.found_by(find);
    }
    Heap::of_bins(runtime.shared().heap, refill, bins)
}

fn add_data_roots(module: &mut Module) -> DataId {
    let may_hold_addresses = |data: &Data| data.is_writable() && data.linkage() != Linkage::Import && data.size() >= 8;
    let roots: Vec<_> = module.all_data().filter(|(_, data)| may_hold_addresses(data)).collect();
    let words = roots.iter().flat_map(|(_, data)| [0, data.size()]).chain([0]);
    let mut table = Data::new("shoal.roots", words.flat_map(u64::to_le_bytes).collect::<Vec<_>>());
    for (&(id, _), offset) in roots.iter().zip((0..).step_by(16)) {
        table.add_address(offset, Symbol::Data(id));
    }
    module.add_data(table)
}
