//! A small language in which to write run-time support as IR: Rust that emits the steps that it spells out.
//!
//! Its one type is the [`Word`], its statements are the methods of [`Code`], and a [`Library`] holds its routines.

mod code;
mod word;

use std::any::Any;
use std::cell::RefCell;

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{AliasClass, Builder, Effects, FuncId, Linkage, Module, Signature};

pub use code::{Code, Local};
pub use word::{Cell, Field, Operand, Word};

/// A family of functions in one module, and the `S` that they share.
pub struct Library<S: ?Sized> {
    prefix: &'static str,
    class: AliasClass,
    effects: Effects,
    routines: RefCell<HashMap<&'static str, FuncId>>,
    shared: S,
}

impl<S: Any> Library<S> {
    /// Functions whose names start with `prefix`, whose own accesses have `class`, and which do no more than `effects`.
    pub fn new(prefix: &'static str, class: AliasClass, effects: Effects, shared: S) -> Self {
        Self { prefix, class, effects, routines: RefCell::default(), shared }
    }

    /// What [`Code::shared`] gives.
    pub fn shared(&self) -> &S {
        &self.shared
    }

    /// Builds the body of `function`. If control reaches its end, it returns zero.
    pub fn define(&self, module: &mut Module, function: FuncId, body: impl FnOnce(Code<'_>)) {
        define(self, module, function, body);
    }
}

impl<S: ?Sized> Library<S> {
    /// Declares a local function of the family.
    pub fn declare(&self, module: &mut Module, name: &str, signature: Signature) -> FuncId {
        let id = module.declare(format!("{}.{name}", self.prefix), signature, Linkage::Local);
        module.set_effects(id, self.effects.clone());
        id
    }
}

fn define(library: &Library<dyn Any>, module: &mut Module, function: FuncId, body: impl FnOnce(Code<'_>)) {
    let builder = RefCell::new(Builder::new(module, function));
    let code = Code::new(&builder, library, function);
    body(code);
    code.ret(0);
    builder.into_inner().finish().expect("run-time support is well formed");
}
