//! What passes may know of the processor.

use std::ops::RangeInclusive;

use crate::{Access, Type, Work};

/// A plain description of a processor: its features, registers, addresses and costs.
///
/// It only steers choices. Every operation has the same meaning on every target, and a back end takes all of them.
/// The default stands for no processor in particular; a back end starts from it and says what it knows.
///
/// ```
/// use shoal_ir_graph::{Access, AliasClass, Target, Type, Work};
///
/// let target = Target::default().with_registers(30, 32).with_addresses(&[1], -2048..=2047).with_time(Work::Multiply, 5);
/// assert_eq!(target.registers(Type::F64), 32);
/// assert!(!target.has_address(Access::new(AliasClass::ANY).scaled(8)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    features: u32,
    integer_registers: u32,
    float_registers: u32,
    /// Each scale is a power of two, so their sum is their set.
    scales: u8,
    least_offset: i32,
    greatest_offset: i32,
    times: [u8; Work::COUNT],
}

/// Something that a processor does quickly, or else only by a slow sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// Selecting between integers or addresses without a branch.
    IntegerSelect,
    /// The same for floats.
    FloatSelect,
    /// The high half of a product.
    HighProduct,
    /// Operations on vectors of 128 bits.
    Vectors,
    /// Those on vectors of 256 bits too.
    WideVectors,
    /// Masked loads and stores of lanes that have 32 or 64 bits.
    MaskedAccess,
}

impl Default for Target {
    fn default() -> Self {
        let bare = Self {
            features: 0,
            integer_registers: 15,
            float_registers: 15,
            scales: 1 | 2 | 4 | 8,
            least_offset: i32::MIN,
            greatest_offset: i32::MAX,
            times: [0; Work::COUNT],
        };
        let times = [
            (Work::Simple, 1),
            (Work::Access, 2),
            (Work::Multiply, 3),
            (Work::Float, 3),
            (Work::Divide, 12),
            (Work::Call, 20),
        ];
        let priced = times.into_iter().fold(bare, |target, (work, time)| target.with_time(work, time));
        priced.with_features(&[Feature::IntegerSelect, Feature::HighProduct])
    }
}

impl Target {
    /// The same, with exactly these features.
    pub fn with_features(self, features: &[Feature]) -> Self {
        Self { features: features.iter().fold(0, |set, &feature| set | 1 << feature as u32), ..self }
    }

    /// The same, with this many registers to allocate.
    pub fn with_registers(self, integer: u32, float: u32) -> Self {
        Self { integer_registers: integer, float_registers: float, ..self }
    }

    /// The same, where one instruction can scale an index by one of `scales` and add one of `offsets`.
    pub fn with_addresses(self, scales: &[u8], offsets: RangeInclusive<i32>) -> Self {
        let scales = scales.iter().filter(|scale| scale.is_power_of_two()).fold(0, |set, scale| set | scale);
        Self { scales, least_offset: *offsets.start(), greatest_offset: *offsets.end(), ..self }
    }

    /// The same, with another [time](Self::time) for `work`.
    pub fn with_time(mut self, work: Work, time: u8) -> Self {
        self.times[work as usize] = time;
        self
    }

    /// Whether the processor has `feature`.
    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.features & 1 << feature as u32 != 0
    }

    /// How many registers can hold values of type `ty`.
    #[inline]
    pub fn registers(&self, ty: Type) -> u32 {
        if ty.uses_float_registers() { self.float_registers } else { self.integer_registers }
    }

    /// Whether a load or store with an index can do this scaling and add this offset by itself.
    #[inline]
    pub fn has_address(&self, access: Access) -> bool {
        self.scales & access.scale() != 0 && (self.least_offset..=self.greatest_offset).contains(&access.offset())
    }

    /// How long `work` holds up what needs it, in integer additions.
    #[inline]
    pub fn time(&self, work: Work) -> u32 {
        self.times[work as usize].into()
    }
}
