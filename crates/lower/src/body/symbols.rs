//! What a body asks of its unit: functions, data, alias classes and positions.

use std::ops::Deref;

use shoal_ir_graph::{AliasClass, FuncId, Intrinsic, Module, Symbol, Type as Machine, Value};
use shoal_sema::Constant;
use shoal_sema::tree::FunctionId;
use shoal_source::Span;

use super::Body;
use crate::layout::Aliasing;
use crate::unit::{self, Definition, Unit};

pub(super) enum Access<'u, 'a> {
    Sole(&'u mut Unit<'a>),
    /// For a body that is built [ahead](crate::ahead).
    Shared {
        unit: &'u Unit<'a>,
        callees: Vec<FunctionId>,
    },
}

impl<'a> Deref for Access<'_, 'a> {
    type Target = Unit<'a>;

    fn deref(&self) -> &Unit<'a> {
        match self {
            Access::Sole(unit) => unit,
            Access::Shared { unit, .. } => unit,
        }
    }
}

impl<'a> Body<'_, 'a> {
    /// Lets `add` change the unit and the module. A shared body gets `None`, and will end in an error: any value of the
    /// right type will do for it from then on.
    pub(super) fn declaring<T>(&mut self, add: impl FnOnce(&mut Unit<'a>, &mut Module) -> T) -> Option<T> {
        // Asking a shared builder for its module is that error.
        let module = self.b.module();
        match &mut self.unit {
            Access::Sole(unit) => Some(add(unit, module)),
            Access::Shared { .. } => None,
        }
    }

    pub(super) fn callee(&mut self, function: FunctionId) -> FuncId {
        match &mut self.unit {
            Access::Sole(unit) => unit.function(self.b.module(), Definition::Function(function)),
            Access::Shared { unit, callees } => {
                callees.push(function);
                unit.known_function(function).expect("every function literal is declared ahead")
            }
        }
    }

    pub(super) fn class(&mut self, aliasing: Aliasing) -> AliasClass {
        let known = self.unit.known_class(aliasing);
        known.or_else(|| self.declaring(|unit, _| unit.class(aliasing))).unwrap_or(AliasClass::ANY)
    }

    /// A constant whose value is known.
    pub(super) fn constant(&mut self, constant: Constant) -> Value {
        let symbol = match constant {
            Constant::Int(value) => return self.int(value),
            Constant::Float(value) => return self.b.float(Machine::F64, value),
            Constant::Null => None,
            Constant::Text(text) if let Some(data) = self.unit.known_text(text) => Some(Symbol::Data(data)),
            _ => self.declaring(|unit, module| unit.symbol(module, constant)).flatten(),
        };
        self.address(symbol)
    }

    /// Null if there is no symbol.
    pub(super) fn address(&mut self, symbol: Option<Symbol>) -> Value {
        match symbol {
            Some(symbol) => unit::address_of(&mut self.b, symbol),
            None => self.b.zero(Machine::Ptr),
        }
    }

    pub(super) fn tell_collector(&mut self, intrinsic: Intrinsic, object: Value) {
        let import = self
            .declaring(|unit, module| *unit.intrinsics.entry(intrinsic).or_insert_with(|| module.intrinsic(intrinsic)));
        if let Some(import) = import {
            self.b.call(import, &[object]);
        }
    }

    pub(super) fn locate_span(&mut self, span: Span) {
        let position = self.unit.position(span).or_else(|| {
            self.declaring(|unit, module| unit.add_file(module, span.file()));
            self.unit.position(span)
        });
        if let Some(position) = position {
            self.b.set_position(position);
        }
    }
}
