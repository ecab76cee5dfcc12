//! The rules for functions' declarations and for data.

use super::{Fault, VerifyError, require};
use crate::hash::HashSet;
use crate::{Data, FuncId, Graph, Heap, Linkage, Module, Op, Signature, Symbol, Type};

/// Code reaches data by 32-bit displacements.
const MAX_DATA_BYTES: u64 = i32::MAX as u64;

pub(super) fn check(module: &Module) -> Result<(), VerifyError> {
    let functions = module
        .functions()
        .map(|(id, function)| (Symbol::Function(id), function.name(), function.linkage(), function_fault(module, id)));
    let data =
        module.all_data().map(|(id, data)| (Symbol::Data(id), data.name(), data.linkage(), data_fault(module, data)));
    let mut global_names = HashSet::default();
    for (symbol, name, linkage, fault) in functions.chain(data) {
        let name_fault = match linkage {
            _ if name.contains('\0') => Some("a symbol's name cannot hold a zero byte"),
            Linkage::Local => None,
            _ if name.is_empty() => Some("an export or import needs a name"),
            _ => (!global_names.insert(name)).then_some("another export or import has the same name"),
        };
        if let Some(message) = name_fault.or(fault) {
            return Err(VerifyError {
                symbol,
                name: name.to_owned(),
                node: None,
                caller: None,
                message: message.to_owned(),
            });
        }
    }
    if let Some((heap, message)) = module.allocator().and_then(|heap| Some((heap, allocator_fault(module, heap)?))) {
        let (symbol, name) = (Symbol::Function(heap.refill()), "allocator".to_owned());
        return Err(VerifyError { symbol, name, node: None, caller: None, message: message.to_owned() });
    }
    match module.trap_hook() {
        Some(hook) if hook.index() >= module.functions().len() => {
            let (name, message) = ("trap hook".to_owned(), "the module declares no such function".to_owned());
            Err(VerifyError { symbol: Symbol::Function(hook), name, node: None, caller: None, message })
        }
        _ => Ok(()),
    }
}

fn function_fault(module: &Module, id: FuncId) -> Option<&'static str> {
    let (function, has_body) = (module.function(id), module.graph(id).is_some());
    let signature = function.signature();
    let is_hook = module.trap_hook() == Some(id);
    Some(match function.linkage() {
        Linkage::Import if has_body => "an import cannot have a body",
        _ if module.as_intrinsic(id).is_some_and(|intrinsic| intrinsic.signature() != *signature) => {
            "the collector's function of this name has another signature"
        }
        Linkage::Export if !has_body => "an export needs a body",
        Linkage::Local | Linkage::Export if signature.is_variadic() => "only an import may be variadic",
        _ if !signature.extends_only_narrow() => "only an i8 or i16 parameter can be extended",
        _ if signature.params().contains(&Type::Control) || signature.results().contains(&Type::Control) => {
            "a signature holds only value types"
        }
        _ if signature.results().len() > Signature::MAX_RESULTS => "a function has at most 8 results",
        _ if signature.results().len() > 1 && signature.results().contains(&Type::V256) => {
            "a vec256 must be a function's only result"
        }
        _ if is_hook && *signature != Signature::default() => "the trap hook must take and give nothing",
        _ if is_hook && !exists(module, Symbol::Function(id)) => "the trap hook has no body",
        _ => return None,
    })
}

fn data_fault(module: &Module, data: &Data) -> Option<&'static str> {
    let mut offsets: Vec<u64> = data.addresses().iter().map(|&(offset, _)| offset).collect();
    offsets.sort_unstable();
    offsets.push(data.size());
    Some(if data.size() > MAX_DATA_BYTES {
        "a data object must be smaller than 2 GiB"
    } else if !data.align().is_power_of_two() || data.align() > 4096 {
        "the alignment must be a power of two up to 4096"
    } else if offsets.windows(2).any(|pair| pair[0].saturating_add(8) > pair[1]) {
        "an address overlaps another, or the end of the object"
    } else if data.is_thread_local() && !data.addresses().is_empty() {
        "thread-local data cannot start with an address in it"
    } else if data.is_thread_local() && module.collection().is_some() {
        "a collected heap cannot see into thread-local data"
    } else if data.addresses().iter().any(|&(_, symbol)| is_thread_local(module, symbol)) {
        "it holds the address of thread-local data, which differs from thread to thread"
    } else if !data.addresses().iter().all(|&(_, symbol)| exists(module, symbol)) {
        "it holds the address of something that is neither defined nor imported"
    } else {
        return None;
    })
}

fn is_thread_local(module: &Module, symbol: Symbol) -> bool {
    matches!(symbol, Symbol::Data(id) if exists(module, symbol) && module.data(id).is_thread_local())
}

fn allocator_fault(module: &Module, heap: Heap) -> Option<&'static str> {
    if !exists(module, Symbol::Function(heap.refill())) || !exists(module, Symbol::Data(heap.state())) {
        return Some("it names something that is neither defined nor imported");
    }
    let (state, refill) = (module.data(heap.state()), module.function(heap.refill()));
    Some(if module.collection().is_some() {
        "a module with a collected heap cannot have another"
    } else if refill.linkage() == Linkage::Local || *refill.signature() != Heap::refill_signature() {
        "its refill must be an import or export that takes an i64 and gives a ptr"
    } else if heap.bins().is_some() || !state.is_writable() || state.linkage() != Linkage::Import && state.size() < 16 {
        "its state must be writable, and hold one cursor and a limit"
    } else {
        return None;
    })
}

fn exists(module: &Module, symbol: Symbol) -> bool {
    match symbol {
        Symbol::Function(id) if id.index() >= module.functions().len() => false,
        Symbol::Function(id) => module.graph(id).is_some() || module.function(id).linkage() == Linkage::Import,
        Symbol::Data(id) => id.index() < module.all_data().len(),
    }
}

/// Whether a collector will stand between the module and each call that may leave it, as it does for a shared heap.
pub(super) fn guards_calls_out(module: &Module) -> bool {
    let Some(collection) = module.collection() else { return false };
    let is_public = |id: FuncId| module.function(id).linkage() == Linkage::Export || module.trap_hook() == Some(id);
    let in_data = module.all_data().flat_map(|(_, data)| data.addresses());
    let in_code = module.graphs().flat_map(|(_, graph)| graph.nodes().map(|node| graph.op(node)));
    let mut addressed = in_data
        .filter_map(|&(_, symbol)| if let Symbol::Function(id) = symbol { Some(id) } else { None })
        .chain(in_code.filter_map(|op| if let Op::FuncAddr(id) = op { Some(id) } else { None }));
    collection.is_shared() || addressed.any(is_public)
}

pub(super) fn check_references(module: &Module, graph: &Graph, is_guarded: impl Fn() -> bool) -> Result<(), Fault> {
    for node in graph.nodes() {
        let callee = match graph.op(node) {
            Op::TailReturn => {
                let is_own = matches!(graph.op(graph.control(node)), Op::Call(id) if module.graph(id).is_some());
                require!(
                    is_own || !is_guarded(),
                    node,
                    "with a shared heap, a tail call must name a function of the module"
                );
                continue;
            }
            Op::Call(callee) => callee,
            Op::FuncAddr(callee) if graph.is_used(node) => callee,
            _ => continue,
        };
        require!(exists(module, Symbol::Function(callee)), node, "`{}` has no body", module.function(callee).name());
    }
    Ok(())
}
