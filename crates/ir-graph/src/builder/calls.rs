//! Calls and returns.

use super::effects::Inputs;
use super::{Builder, Value};
use crate::{FuncId, NodeId, Op, Signature, Type};

impl Builder<'_> {
    /// Calls a function of the module, giving its first result if it has one.
    #[track_caller]
    pub fn call(&mut self, callee: FuncId, arguments: &[Value]) -> Option<Value> {
        let Some(call) = self.direct_call(callee, arguments) else { return Some(self.zero(Type::I64)) };
        let ty = self.symbols().function(callee).signature().result()?;
        Some(self.result(call, ty))
    }

    /// Calls a function of the module, giving all its results.
    #[track_caller]
    pub fn call_many(&mut self, callee: FuncId, arguments: &[Value]) -> Vec<Value> {
        let Some(call) = self.direct_call(callee, arguments) else { return Vec::new() };
        let types: smallvec::SmallVec<[Type; 8]> = self.symbols().function(callee).signature().results().into();
        self.results(call, &types)
    }

    /// Calls the function at an address, giving its first result if it has one.
    #[track_caller]
    pub fn call_indirect(&mut self, callee: Value, signature: &Signature, arguments: &[Value]) -> Option<Value> {
        let call = self.indirect_call(callee, signature, arguments);
        Some(self.result(call, signature.result()?))
    }

    /// Calls the function at an address, giving all its results.
    #[track_caller]
    pub fn call_indirect_many(&mut self, callee: Value, signature: &Signature, arguments: &[Value]) -> Vec<Value> {
        let call = self.indirect_call(callee, signature, arguments);
        self.results(call, signature.results())
    }

    /// Ends the current block with a call that takes the place of this function's frame, at every level of
    /// optimization. The callee must give what this function does, and can use none of its stack slots.
    #[track_caller]
    pub fn tail_call(&mut self, callee: FuncId, arguments: &[Value]) {
        if self.direct_call(callee, arguments).is_some() {
            self.require_results("the tail call gives", self.symbols().function(callee).signature().results());
        }
        self.end_with(Op::TailReturn, &[]);
    }

    /// As [`Self::tail_call`], of the function at an address.
    #[track_caller]
    pub fn tail_call_indirect(&mut self, callee: Value, signature: &Signature, arguments: &[Value]) {
        self.indirect_call(callee, signature, arguments);
        self.require_results("the tail call gives", signature.results());
        self.end_with(Op::TailReturn, &[]);
    }

    /// Ends the current block by returning.
    #[track_caller]
    pub fn ret(&mut self, value: Option<Value>) {
        self.ret_many(value.as_slice());
    }

    /// Ends the current block by returning any number of values.
    #[track_caller]
    pub fn ret_many(&mut self, values: &[Value]) {
        let values = self.resolve_all(values);
        let types: smallvec::SmallVec<[Type; 8]> = values.iter().map(|&value| self.graph.ty(value)).collect();
        self.require_results("`ret` is given", &types);
        self.end_with(Op::Return, &values);
    }

    #[track_caller]
    fn require_results(&self, source: &str, given: &[Type]) {
        let wanted = self.declaration().map_or(&[][..], |function| function.signature().results());
        if given != wanted {
            self.fail(format!("the function returns {}, but {source} {}", Type::list(wanted), Type::list(given)));
        }
    }

    #[track_caller]
    fn end_with(&mut self, op: Op, values: &[NodeId]) {
        if let Some(from) = self.leave() {
            let inputs: Inputs = [from.control].iter().chain(values).copied().collect();
            self.add(op, Type::Control, &inputs);
        }
    }

    #[track_caller]
    fn direct_call(&mut self, callee: FuncId, arguments: &[Value]) -> Option<NodeId> {
        if callee.index() >= self.symbols().functions().len() {
            self.fail("the callee is not of this module");
            return None;
        }
        let arguments = &self.resolve_all(arguments);
        let function = self.symbols().function(callee);
        if let Some(mismatch) = self.mismatch(function.signature(), arguments) {
            self.fail(format!("`{}` {mismatch}", function.name()));
        }
        Some(self.add_call(Op::Call(callee), None, arguments))
    }

    #[track_caller]
    fn indirect_call(&mut self, callee: Value, signature: &Signature, arguments: &[Value]) -> NodeId {
        let mut arguments = self.resolve_all(arguments);
        if let Some(mismatch) = self.mismatch(signature, &arguments) {
            self.fail(format!("the callee {mismatch}"));
        }
        let callee = self.typed(callee, Type::Ptr, "the callee");
        // The call keeps no signature, so its arguments are extended here.
        for (index, argument) in arguments.iter_mut().enumerate() {
            if let Some(extension) = signature.extension(index) {
                *argument = self.convert(extension.op(), Type::I32, Value(*argument, self.owner)).0;
            }
        }
        self.add_call(Op::CallIndirect { variadic: signature.is_variadic() }, Some(callee), &arguments)
    }

    fn mismatch(&self, signature: &Signature, arguments: &[NodeId]) -> Option<String> {
        let params = signature.params();
        if arguments.len() < params.len() || arguments.len() > params.len() && !signature.is_variadic() {
            return Some(format!("takes {} arguments, but is given {}", params.len(), arguments.len()));
        }
        if signature.results().len() > Signature::MAX_RESULTS {
            return Some(format!("has more than {} results", Signature::MAX_RESULTS));
        }
        let types = params.iter().zip(arguments.iter().map(|&argument| self.graph.ty(argument)));
        let (index, (wanted, given)) = types.enumerate().find(|(_, (wanted, given))| *wanted != given)?;
        Some(format!("takes {wanted} as argument {index}, but is given {given}"))
    }

    #[track_caller]
    fn add_call(&mut self, op: Op, callee: Option<NodeId>, arguments: &[NodeId]) -> NodeId {
        let mut inputs = Inputs::from_slice(&[self.here.control]);
        inputs.extend(callee);
        inputs.extend_from_slice(arguments);
        self.here.memory = self.effect(op, &inputs);
        self.here.memory
    }

    #[track_caller]
    fn results(&mut self, call: NodeId, types: &[Type]) -> Vec<Value> {
        let mut values = Vec::with_capacity(types.len());
        for (index, &ty) in types.iter().enumerate() {
            values.push(Value(self.add(Op::result(&types[..index]), ty, &[call]), self.owner));
        }
        values
    }
}
