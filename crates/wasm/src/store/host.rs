//! The host's functions, and the IR through which a guest calls one.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use shoal_ir_graph::{Address, AliasClass, Builder, FuncId, Linkage, Signature, Type};

use super::value::StoreId;
use crate::translate::{self, Record};
use crate::{Error, ErrorKind, FuncType, Translator, Trap, ValType, Value};

pub(super) type Closure = dyn FnMut(Caller<'_>, &[Value]) -> Result<Vec<Value>, String>;

/// The instance that imported the function that is being called.
#[derive(Debug)]
pub struct Caller<'a> {
    memory: &'a mut [u8],
}

impl Caller<'_> {
    /// Its memory, which is empty if it has none.
    pub fn memory(&mut self) -> &mut [u8] {
        self.memory
    }
}

pub(super) struct HostFunction {
    pub(super) ty: FuncType,
    pub(super) closure: RefCell<Box<Closure>>,
    pub(super) store: StoreId,
    /// Where the store finds why a function failed, once the trap has ended the guest's call.
    pub(super) failure: Rc<Cell<Option<Error>>>,
}

impl HostFunction {
    /// The words of the results.
    pub(super) fn call(&self, memory: &mut [u8], arguments: &[Value]) -> Result<Vec<i64>, Error> {
        let results = self.closure.borrow_mut()(Caller { memory }, arguments);
        self.store.words(self.ty.results(), &results.map_err(|why| Error::new(ErrorKind::Trap(Trap::Host), why))?)
    }

    /// Adds a function of this one's type that calls it, with the arguments and then the results in a row of words.
    ///
    /// It holds the address of `self`, which must stay there while the code can run.
    pub(super) fn add_adapter(&self, translator: &mut Translator<'_>) -> Result<FuncId, Error> {
        let (ty, memory, ir) = (&self.ty, translator.memory(), translator.ir());
        let adapter = ir.declare("host", ty.signature(), Linkage::Local);
        ir.set_source_name(adapter, None);
        let mut b = Builder::new(ir, adapter);
        let row = b.stack_slot(8 * self.row_length() as u32, 8);
        let word = |index: usize| Address::new(row, AliasClass::ANY).offset(8 * index as i32);
        for index in 0..self.row_length() {
            let zero = b.zero(Type::I64);
            b.store(word(index), zero);
        }
        for (index, argument) in ValType::starts(ty.params()).zip(translate::accept_call(&mut b, ty)) {
            b.store(word(index), argument);
        }
        let addresses = [enter as *const (), std::ptr::from_ref(self).cast()];
        let [callee, function] = addresses.map(|address| b.int(Type::Ptr, address.expose_provenance() as i64));
        let memory = match memory {
            Some(record) => b.data_address(record),
            None => b.zero(Type::Ptr),
        };
        let signature = Signature::new([Type::Ptr; 3], Some(Type::I32));
        let succeeded = b.call_indirect_many(callee, &signature, &[function, memory, row])[0];
        b.trap_with_unless(succeeded, Trap::Host.code());
        let results: Vec<_> =
            ValType::starts(ty.results()).zip(ty.results()).map(|(index, ty)| b.load(ty.ir(), word(index))).collect();
        translate::give_results(&mut b, ty, &results);
        b.finish().map_err(|error| Error::new(ErrorKind::Compile, error))?;
        Ok(adapter)
    }

    fn row_length(&self) -> usize {
        ValType::words(self.ty.params()).max(ValType::words(self.ty.results())).max(1)
    }
}

/// What an adapter calls. It gives 0 for a failure, and the adapter traps: no frame of Rust's is abandoned.
unsafe extern "C-unwind" fn enter(function: &HostFunction, memory: Option<&Record>, row: *mut i64) -> i32 {
    // SAFETY: the adapter has filled a row of this length. The guest waits, and the closure cannot reach the store, which
    // the call has borrowed, so nothing else touches the memory.
    let (row, memory) = unsafe {
        (std::slice::from_raw_parts_mut(row, function.row_length()), memory.map_or(&mut [][..], |it| bytes(it)))
    };
    match function.call(memory, &function.store.values(function.ty.params(), row)) {
        Ok(results) => {
            row[..results.len()].copy_from_slice(&results);
            1
        }
        Err(error) => {
            function.failure.set(Some(error));
            0
        }
    }
}

/// # Safety
/// The record must be that of an instantiated memory, which nothing else touches during `'a`.
pub(super) unsafe fn bytes<'a>(memory: &Record) -> &'a mut [u8] {
    // SAFETY: that many bytes are accessible, and the caller vouches for the rest.
    unsafe { std::slice::from_raw_parts_mut(memory.base, memory.size as usize) }
}
