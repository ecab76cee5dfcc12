//! Calls, with their results.

use super::Parsed;
use super::blocks::{Body, Input};
use super::cursor::Cursor;
use super::instructions::Start;
use crate::{NodeId, Op, Type};

impl<'a> Body<'a, '_> {
    /// Reads the rest of a call, whose results get `names` and are said to have the types `written`.
    pub(super) fn call(
        &mut self,
        start: Start<'a>,
        names: &[&'a str],
        written: &[Type],
        here: NodeId,
        line: &mut Cursor<'a>,
    ) -> Parsed<'a, ()> {
        let mut inputs = vec![Input::Node(here)];
        let (op, given) = if start.opcode.ends_with("_indirect") {
            inputs.push(self.input(line, Some(Type::Ptr))?);
            inputs.extend(self.arguments(line, &[])?);
            if !names.is_empty() {
                start.required_type()?;
            }
            (Op::CallIndirect { variadic: line.eat("variadic") }, written)
        } else {
            let callee = self.scope.function(line)?;
            let signature = self.scope.module.function(callee).signature();
            inputs.extend(self.arguments(line, signature.params())?);
            (Op::Call(callee), signature.results())
        };
        let is_tail = start.opcode.starts_with("tail_");
        let given = if is_tail { &[] } else { given };
        if names.len() > given.len() || !given.starts_with(written) {
            let gives = if given.is_empty() { "no value".to_owned() } else { Type::list(given) };
            return Err(start.fault(&format!("gives {gives} here")));
        }

        let call = Input::Node(self.link(op, &inputs, line)?);
        if is_tail {
            self.add(Op::TailReturn, Type::Control, &[call]);
            self.here = None;
        }
        // Alone, `_` is a name like any other.
        for (index, &name) in names.iter().enumerate().filter(|&(_, &name)| name != "_" || names.len() == 1) {
            let result = self.add(Op::result(&given[..index]), given[index], &[call]);
            self.define(name, result)?;
        }
        Ok(())
    }

    fn arguments(&mut self, line: &mut Cursor<'a>, params: &[Type]) -> Parsed<'a, Vec<Input<'a>>> {
        let mut params = params.iter().copied();
        line.expect("(")?;
        line.list(")", |line| self.input(line, params.next()))
    }
}
