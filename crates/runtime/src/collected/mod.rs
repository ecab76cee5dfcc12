//! The collector: conservative mark and sweep, over blocks of equal cells. `docs/heap.md` describes it.
//!
//! Read [`records`] first, then [`allocate`]. All but [`boundary`] and [`survey`] are written in the small language of
//! [`code`]: those Rust functions emit the steps that they spell out.

mod allocate;
mod boundary;
mod chunks;
mod code;
mod mark;
mod records;
mod survey;
mod sweep;
mod visits;
mod word;

use std::cell::RefCell;

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{
    AliasClass, Bins, Classes, Collection, Data, DataId, Effects, FuncId, Heap, Linkage, Module, Signature, Symbol,
    Type,
};

use survey::Survey;

/// What all the routines of one module's collector share.
struct Runtime {
    collection: Collection,
    /// The record [`records::heap`].
    heap: DataId,
    mappings: DataId,
    /// See [`Bins::table`].
    bins: DataId,
    /// The start and size of each data object that may hold addresses, then a null.
    data_roots: DataId,
    routines: RefCell<HashMap<&'static str, FuncId>>,
}

pub(crate) fn add(module: &mut Module, collection: Collection) -> Heap {
    let survey = Survey::of(module, collection);
    let (collection, data_roots) = (survey.collection, add_data_roots(module));
    let runtime = Runtime {
        collection,
        heap: module.add_data(Data::zeroed("shoal.heap", records::heap::BYTES as u64)),
        mappings: module.add_data(Heap::mappings()),
        bins: module.add_data(Bins::table()),
        data_roots,
        routines: RefCell::default(),
    };
    boundary::guard(module, &runtime, &survey);

    let refill = declare(module, "refill", Signature::new([Type::I64; 2], Some(Type::Ptr)));
    runtime.define(module, refill, |c| allocate::refill(c, c.param(0), c.param(1)));
    let mut bins = Bins::new(runtime.bins).padded(survey.hands_on_derived_addresses);
    if collection.is_shared() {
        let find = declare(module, "find_cursors", Signature::new([], Some(Type::Ptr)));
        runtime.define(module, find, |c| c.ret(visits::current(c)));
        bins = bins.found_by(find);
    }
    Heap::of_bins(runtime.heap, refill, bins)
}

/// Declares a function of the collector.
fn declare(module: &mut Module, name: &str, signature: Signature) -> FuncId {
    let id = module.declare(format!("shoal.{name}"), signature, Linkage::Local);
    let mut classes = Classes::default();
    classes.insert(AliasClass::ALLOCATOR);
    module.set_effects(id, Effects::new(classes.clone(), classes, true));
    id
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
