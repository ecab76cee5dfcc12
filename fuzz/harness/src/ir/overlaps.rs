//! Accesses of all sizes at addresses that are nearly the same, through narrow sums that may wrap.

use shoal_ir_graph::{Address, AliasClass, BinaryOp, Type, UnaryOp, Value};

use super::expression::without_payload;
use super::{Body, NUMBERS};

/// Room for any byte, signed or not, as an index with the greatest scale, and for an offset and a value.
pub(super) const BUFFER_BYTES: u32 = 3 * 128 * 4 + 32;
const MIDDLE: i32 = 128 * 4 + 8;
const BUFFER_CLASS: AliasClass = AliasClass::new(6);

impl Body<'_> {
    /// A few stores and logged loads around one index, some of them in a branch or a loop.
    pub(super) fn overlapping_accesses(&mut self) {
        let objects = [(); 2].map(|()| match self.choices.below(3) {
            0 => self.b.allocate(BUFFER_BYTES),
            which => self.b.data_address(self.globals.buffers[which - 1]),
        });
        let near_edge = self.b.int(Type::I8, self.choices.pick(&[0, 127, -1]) + self.choices.between(-3, 3));
        let index = if self.choices.chance(50) { self.hidden(near_edge) } else { self.number(Type::I8, 0) };
        let index = if self.choices.chance(20) { self.with(BinaryOp::And, index, 0x3c) } else { index };
        self.accesses(objects, index, 2);
    }

    fn accesses(&mut self, objects: [Value; 2], index: Value, depth: usize) {
        let (usual_scale, usual_ty) = (self.choices.pick(&[1, 2, 4]), self.choices.pick(NUMBERS));
        for _ in 0..self.choices.between(depth as i64, 2 + 2 * depth as i64) {
            let scale = if self.choices.chance(85) { usual_scale } else { 1 };
            let ty = if self.choices.chance(60) { usual_ty } else { self.choices.pick(NUMBERS) };
            match self.choices.weighted(&[(6, 0), (4, 1), (depth.min(1), 2), (depth / 2, 3)]) {
                0 => {
                    let (place, value) = (self.near(objects, index, scale), self.number(ty, 0));
                    let value = without_payload(&mut self.b, value);
                    self.b.store(place, value);
                }
                1 => {
                    let place = self.near(objects, index, scale);
                    let value = self.b.load(ty, place);
                    self.log_number(value);
                }
                2 => {
                    let test = self.comparison(0);
                    self.b.begin_if(test);
                    self.accesses(objects, index, depth - 1);
                    self.b.end_if();
                }
                _ => self.trips(10, |this, trip| {
                    let trip = this.resize(trip, Type::I8);
                    let moved = this.b.binary(BinaryOp::Add, index, trip);
                    let index = this.choices.pick(&[moved, index]);
                    this.accesses(objects, index, depth - 1);
                }),
            }
        }
    }

    fn near(&mut self, objects: [Value; 2], index: Value, scale: u8) -> Address {
        let op = self.choices.weighted(&[(8, BinaryOp::Add), (1, BinaryOp::Or), (1, BinaryOp::Xor)]);
        let nudge = self.choices.pick(&[0, 0, 1, -1, 2, 4, -4, 8]);
        let mut narrow = self.with(op, index, nudge);
        if self.choices.chance(10) {
            narrow = self.with(BinaryOp::And, narrow, 15);
        }
        let wide = self.b.convert(self.choices.weighted(&[(4, UnaryOp::Zext), (1, UnaryOp::Sext)]), Type::I64, narrow);
        let object = self.choices.weighted(&[(5, objects[0]), (1, objects[1])]);
        Address::new(object, BUFFER_CLASS).index(wide, scale).offset(MIDDLE + self.choices.pick(&[0, 0, 0, 1, 4, -2]))
    }
}
