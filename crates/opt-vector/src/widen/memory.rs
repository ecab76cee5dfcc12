//! Loads and stores of many elements.

use shoal_ir_graph::{Emit, NodeId, Op, Place, Shape, Type, UnaryOp, VectorOp};

use super::Widener;
use crate::access::Access;
use crate::expression::{Expression, Id};
use crate::registers::{NARROW_BYTES, Parts};

impl Widener<'_> {
    /// Makes the stores and masked loads in order. Other loads float, and are made when they are asked for.
    pub(crate) fn make_accesses(&mut self) {
        let plan = self.plan;
        for &index in &plan.accesses.order {
            let access = &plan.accesses.all[index];
            self.points.insert(index, self.control);
            match (access.stored, access.loaded) {
                (Some(value), _) => self.store(access, value),
                (_, Some(loaded)) if access.mask.is_some() && plan.widths.is_needed(loaded) => {
                    self.at(loaded, access.place.ty.bits());
                }
                _ => {}
            }
        }
    }

    /// Where `access` has the lowest `ty` past its first `skipped` elements in memory.
    fn place(&mut self, access: &Access, skipped: u32, ty: Type) -> Place {
        let (step, bytes) = (self.plan.accesses.step(access), access.bytes());
        let lowest = if step < 0 { 1 - i64::from(self.registers.lanes) } else { 0 };
        let offset = access.offset + (lowest + i64::from(skipped)) * bytes;
        let scale = if step == 0 { 1 } else { bytes as u8 };
        let mut place = Place::new(self.firsts[access.stream], access.place.access.at(offset as i32).scaled(scale), ty);
        place.index =
            (step != 0).then(|| if step < 0 { self.graph.at(access.node).negate(self.trip) } else { self.trip });
        place
    }

    /// From the order of the lanes to that of memory, or back.
    fn reorder(&mut self, access: &Access, parts: Parts) -> Parts {
        match self.plan.accesses.is_reversed(access) {
            true => self.registers.reverse(&mut self.graph.at(access.node), access.place.ty, &parts),
            false => parts,
        }
    }

    fn mask(&mut self, access: &Access) -> Option<Parts> {
        let parts = self.at(access.mask?, access.place.ty.bits());
        Some(self.reorder(access, parts))
    }

    pub(super) fn load(&mut self, index: usize) -> Parts {
        let access = &self.plan.accesses.all[index];
        let (lane, point) = (access.place.ty, self.points[&index]);
        if self.plan.accesses.step(access) == 0 {
            let place = self.place(access, 0, lane);
            let mut emit = self.graph.at(access.node);
            let number = emit.load(point, point, place);
            return self.registers.splat(&mut emit, number);
        }
        let (mask, shape, each) =
            (self.mask(access), self.registers.shape(lane), self.registers.lanes_in_each(lane.bits()));
        let mut parts = Parts::new();
        for part in 0..self.registers.count(lane.bits()) {
            parts.push(match &mask {
                Some(mask) => {
                    let place = self.place(access, part * each, shape.ty());
                    self.masked(access, Op::MaskedLoad(place.access, shape), &[mask[part as usize]], place);
                    self.graph.at(access.node).add(Op::Result, shape.ty(), &[self.control])
                }
                None => self.load_elements(index, part * each, each),
            });
        }
        self.reorder(access, parts)
    }

    /// A vector that starts with `count` elements of a load.
    fn load_elements(&mut self, index: usize, skipped: u32, count: u32) -> NodeId {
        let (access, point) = (&self.plan.accesses.all[index], self.points[&index]);
        let ty = moved_type(count * access.place.ty.bytes());
        let place = self.place(access, skipped, ty);
        let mut emit = self.graph.at(access.node);
        let (loaded, zero) = (emit.load(point, point, place), emit.constant(Type::V128, 0));
        Shape::of(ty, Type::V128).map_or(loaded, |shape| emit.vector(VectorOp::Insert(0), shape, &[zero, loaded]))
    }

    /// Converts `id` to wider lanes as it is loaded, if its own lanes are just what a plain load gives.
    pub(super) fn extend_from_memory(&mut self, mut id: Id, op: UnaryOp, to: Type) -> Option<Parts> {
        let (plan, bits) = (self.plan, self.plan.widths.bits(id));
        while let Expression::Extend(_, inner) | Expression::Truncate(inner) = plan.expressions[id].expression {
            id = Some(inner).filter(|&inner| plan.widths.bits(inner) == bits)?;
        }
        let Expression::Load(index) = plan.expressions[id].expression else { return None };
        let (access, each) = (&plan.accesses.all[index], self.registers.lanes_in_each(to.bits()));
        if access.mask.is_some() || plan.accesses.step(access) == 0 || plan.accesses.is_reversed(access) {
            return None;
        }
        let from = if op == UnaryOp::FloatConvert { access.place.ty } else { Type::int(bits) };
        let count = self.registers.count(to.bits());
        let mut widen = |part: u32| {
            let source = self.load_elements(index, part * each, each);
            self.registers.widen(&mut self.graph.at(access.node), op, [from, to], source)
        };
        Some((0..count).map(&mut widen).collect())
    }

    fn store(&mut self, access: &Access, value: Id) {
        let (lane, each) = (access.place.ty, self.registers.lanes_in_each(access.place.ty.bits()));
        let parts = self.at(value, lane.bits());
        let (parts, mask, ty) = (self.reorder(access, parts), self.mask(access), moved_type(each * lane.bytes()));
        for (index, part) in (0..).zip(parts) {
            let place = self.place(access, index * each, ty);
            if let Some(mask) = &mask {
                let op = Op::MaskedStore(place.access, self.registers.shape(lane));
                self.masked(access, op, &[part, mask[index as usize]], place);
            } else {
                let mut emit = self.graph.at(access.node);
                let value =
                    Shape::of(ty, Type::V128).map_or(part, |shape| emit.vector(VectorOp::Extract(0), shape, &[part]));
                self.control = emit.store(self.control, place, value);
            }
        }
    }

    fn masked(&mut self, access: &Access, op: Op, vectors: &[NodeId], place: Place) {
        let inputs: Vec<NodeId> =
            [self.control].into_iter().chain(vectors.iter().copied()).chain(place.parts()).collect();
        self.control = self.graph.at(access.node).control(op, &inputs);
    }
}

/// The type that has this many bytes.
fn moved_type(bytes: u32) -> Type {
    match bytes.cmp(&NARROW_BYTES) {
        std::cmp::Ordering::Less => Type::int(8 * bytes),
        std::cmp::Ordering::Equal => Type::V128,
        std::cmp::Ordering::Greater => Type::V256,
    }
}
