//! Passing values to and from functions, as [`FuncType::signature`] has it.

use shoal_ir_graph::{Address, Builder, FuncId, Signature, Value};

use super::layout::PLUMBING;
use crate::{FuncType, ValType};

#[derive(Clone, Copy)]
pub(super) enum Callee<'a> {
    Direct(FuncId),
    Indirect(Value, &'a Signature),
}

/// The arguments of the function that is being built, which has the type `ty`.
pub(crate) fn accept_call(b: &mut Builder<'_>, ty: &FuncType) -> Vec<Value> {
    (0..ty.params().len()).map(|index| b.param(index)).collect()
}

/// Returns from the function that is being built, which has the type `ty`.
pub(crate) fn give_results(b: &mut Builder<'_>, ty: &FuncType, results: &[Value]) {
    let (returned, stored) = results.split_at(ty.split_results().0.len());
    for (index, &value) in ValType::starts(ty.split_results().1).zip(stored) {
        let area = b.param(ty.params().len());
        b.store(stored_result(area, index), value);
    }
    b.ret_many(returned);
}

pub(super) fn call(b: &mut Builder<'_>, callee: Callee<'_>, ty: &FuncType, arguments: &mut Vec<Value>) -> Vec<Value> {
    let stored = ty.split_results().1;
    let area = (!stored.is_empty()).then(|| b.stack_slot(8 * ValType::words(stored) as u32, 8));
    arguments.extend(area);
    let mut results = match callee {
        Callee::Direct(function) => b.call_many(function, arguments),
        Callee::Indirect(code, signature) => b.call_indirect_many(code, signature, arguments),
    };
    if let Some(area) = area {
        results
            .extend(ValType::starts(stored).zip(stored).map(|(index, ty)| b.load(ty.ir(), stored_result(area, index))));
    }
    results
}

/// A tail call from a function of the type `own`, whose results the callee has too.
pub(super) fn tail_call(b: &mut Builder<'_>, callee: Callee<'_>, own: &FuncType, arguments: &mut Vec<Value>) {
    if !own.split_results().1.is_empty() {
        arguments.push(b.param(own.params().len()));
    }
    match callee {
        Callee::Direct(function) => b.tail_call(function, arguments),
        Callee::Indirect(code, signature) => b.tail_call_indirect(code, signature, arguments),
    }
}

fn stored_result(area: Value, index: usize) -> Address {
    Address::new(area, PLUMBING).offset(8 * index as i32)
}
