//! A heap that moves whole at nearly every allocation, to try stack maps and an allocator of the front end's own.
#![allow(unsafe_code)] // The heap is shared with machine code.

use std::cell::RefCell;

use shoal::codegen::for_each_reference;
use shoal_ir_graph::{Builder, Data, Heap, Linkage, Module, Op, Signature, Type, UnaryOp};

use crate::ir::RECORD_BYTES;

/// The import that [`allocate`] answers.
pub(crate) const ALLOCATE: &str = "move_and_allocate";

const SPACE_WORDS: usize = 1 << 20;
/// A heap that has grown past this stays where it is.
const MOST_MOVED_WORDS: usize = 1 << 10;
const POISON: usize = 0xdead_dead_dead_dead;

struct Spaces {
    /// The one in use, and the other.
    both: [Vec<usize>; 2],
    used: usize,
}

thread_local! {
    static SPACES: RefCell<Spaces> = RefCell::new(Spaces { both: [(); 2].map(|()| vec![0; SPACE_WORDS]), used: 0 });
}

/// Gives a generated IR module this heap, unless it has another or makes addresses from integers.
pub(crate) fn adopt(module: &mut Module) {
    let mut ops = module.graphs().flat_map(|(_, graph)| graph.nodes().map(|node| graph.op(node)));
    let is_fit = module.collection().is_none() && !ops.any(|op| op == Op::Unary(UnaryOp::IntToPtr));
    drop(ops);
    let Some((root, _)) = module.all_data().find(|(_, data)| is_fit && data.name() == "record") else { return };
    let host = module.declare(ALLOCATE, Signature::new([Type::I64, Type::Ptr], Some(Type::Ptr)), Linkage::Import);
    let refill = module.declare("refill", Signature::new([Type::I64], Some(Type::Ptr)), Linkage::Export);
    module.set_source_name(refill, None);
    let mut b = Builder::new(module, refill);
    let arguments = [b.param(0), b.data_address(root)];
    b.tail_call(host, &arguments);
    b.finish().expect("the refill is well formed");
    // The limit stays at the cursor, so there is never room.
    let state = module.add_data(Data::zeroed("cursor", 16));
    module.set_allocator(Heap::with_refill(state, refill));
    module.set_stack_maps(true);
    SPACES.with_borrow_mut(|spaces| spaces.used = 0);
}

/// Any word of the heap or of the global record that points into the heap is taken to be an address.
pub(crate) unsafe extern "C" fn allocate(bytes: usize, record: &mut [usize; RECORD_BYTES as usize / 8]) -> *mut usize {
    SPACES.with_borrow_mut(|Spaces { both, used }| {
        if *used <= MOST_MOVED_WORDS {
            both.swap(0, 1);
            let [new, old] = both;
            let (from, to) = (old.as_ptr().expose_provenance(), new.as_ptr().expose_provenance());
            let update = |word: &mut usize| {
                if (from..from + 8 * *used).contains(word) {
                    *word = *word - from + to;
                }
            };
            new[..*used].copy_from_slice(&old[..*used]);
            old[..*used].fill(POISON);
            new[..*used].iter_mut().chain(record).for_each(update);
            // SAFETY: compiled code has called this function, and each place is a word of its frames.
            unsafe { for_each_reference(|place| update(&mut *place.cast())) };
        }
        let Some(object) = both[0].get_mut(*used..*used + bytes / 8) else { return std::ptr::null_mut() };
        *used += bytes / 8;
        object.fill(0);
        object.as_mut_ptr()
    })
}
