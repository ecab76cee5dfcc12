//! Instructions whose suffix is a shape.

use super::blocks::{Body, Input};
use super::cursor::Cursor;
use super::instructions::{Start, access};
use super::{Fault, Parsed};
use crate::{NodeId, Op, Shape, Type, VectorOp};

/// The shapes in `suffixes`, if the first is one.
pub(super) fn shapes<'a>(suffixes: impl Iterator<Item = &'a str> + Clone) -> Option<Parsed<'a, Vec<Shape>>> {
    let find = |name: &str| Shape::ALL.iter().copied().find(|shape| shape.name() == name);
    find(suffixes.clone().next()?)?;
    Some(suffixes.map(|name| find(name).ok_or_else(|| Fault::new(name, format!("`{name}` is no shape")))).collect())
}

impl<'a> Body<'a, '_> {
    /// Reads what follows `opcode.shape`, or a conversion's `opcode.to.from`. Returns its value, if it has one.
    pub(super) fn vector(
        &mut self,
        start: Start<'a>,
        shapes: &[Shape],
        here: NodeId,
        line: &mut Cursor<'a>,
    ) -> Parsed<'a, Option<NodeId>> {
        if let ("load_masked" | "store_masked", &[shape]) = (start.opcode, shapes) {
            return self.masked(start, shape, here, line);
        }
        let shape = shapes[0];
        let is_named = |op: &VectorOp| {
            let from = if let VectorOp::Convert(_, from) = op { std::slice::from_ref(from) } else { &[] };
            op.name() == start.opcode && *from == shapes[1..]
        };
        let mut op = VectorOp::all(shape).find(is_named).ok_or_else(|| start.fault("does not take this shape"))?;
        let (types, ty) = op.signature(shape).unwrap_or((Default::default(), Type::Control));
        let mut inputs = Vec::new();
        for operand in types {
            if !inputs.is_empty() {
                line.expect(",")?;
            }
            inputs.push(self.input(line, Some(operand))?);
        }
        if let VectorOp::Extract(index) | VectorOp::Insert(index) = &mut op {
            line.expect("lane")?;
            *index = line.integer("a lane")?;
        }
        Ok(Some(self.add(Op::Vector(op, shape), ty, &inputs)))
    }

    fn masked(
        &mut self,
        start: Start<'a>,
        shape: Shape,
        here: NodeId,
        line: &mut Cursor<'a>,
    ) -> Parsed<'a, Option<NodeId>> {
        let (is_load, mut inputs) = (start.opcode == "load_masked", vec![Input::Node(here)]);
        let (offset, scale) = self.address(line, &mut inputs)?;
        for place in 1..if is_load { 2 } else { 3 } {
            line.expect(",")?;
            inputs.insert(place, self.input(line, Some(shape.ty()))?);
        }
        let access = access(line, offset, scale)?;
        let op = if is_load { Op::MaskedLoad(access, shape) } else { Op::MaskedStore(access, shape) };
        let node = self.link(op, &inputs, line)?;
        Ok(start.name.filter(|_| is_load).map(|_| self.add(Op::Result, shape.ty(), &[Input::Node(node)])))
    }
}
