//! The one answer to whether two accesses overlap.

use std::cell::RefCell;

use super::{Linear, Reading};
use crate::hash::HashMap;
use crate::{AliasClass, BinaryOp, Graph, Linkage, NodeId, Op, Place, Role, Symbols, Type};

/// How many sums an address is followed through, on the way to its object.
const MAX_SUMS: usize = 8;

/// The bytes that an access touches, in a form that compares: an object's address, and a [`Linear`] count of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    base: NodeId,
    offset: Linear,
    ty: Type,
    class: AliasClass,
}

impl Location {
    /// The location of `node`, if it is a load or store. Takes O(1).
    #[inline]
    pub fn of(graph: &Graph, node: NodeId) -> Option<Self> {
        graph.as_place(node).map(|place| Self::at(graph, place))
    }

    fn at(graph: &Graph, Place { base, index, access, ty }: Place) -> Self {
        let mut offset = Linear::zero(64).with_offset(access.offset().into());
        if let Some(index) = index {
            let scale = access.scale().into();
            let form = Linear::of(graph, index);
            let bytes = || form.with_offset(form.offset().wrapping_add(offset.offset()));
            match if scale == 1 { Some(bytes()) } else { offset.plus(&form, scale) } {
                Some(sum) => offset = sum,
                None => _ = offset.add_term(index, Reading::Signed, scale),
            }
        }
        let mut base = graph.unrefined(base);
        for _ in 0..MAX_SUMS {
            let Some([inner, bytes]) = graph.as_binary(base, BinaryOp::PtrAdd) else { break };
            let Some(sum) = offset.plus(&Linear::of(graph, bytes), 1) else { break };
            (base, offset) = (graph.unrefined(inner), sum);
        }
        Self { base, offset, ty, class: access.class() }
    }

    /// The address that the offset is from, without refinements.
    #[inline]
    pub fn base(&self) -> NodeId {
        self.base
    }

    /// How many bytes past the base it starts.
    #[inline]
    pub fn offset(&self) -> &Linear {
        &self.offset
    }

    /// What is read or written there.
    #[inline]
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The alias class.
    #[inline]
    pub fn class(&self) -> AliasClass {
        self.class
    }

    /// The values that the address is made of.
    pub fn parts(&self) -> impl Iterator<Item = NodeId> + '_ {
        [self.base].into_iter().chain(self.offset.terms().iter().map(|term| term.node))
    }

    /// The location that this is when the phis of `region` in its offset have their values for one predecessor.
    pub fn on_way_in(&self, graph: &Graph, region: NodeId, predecessor: usize) -> Option<Self> {
        let incoming =
            |node: NodeId| if graph.is_phi_of(node, region) { graph.phi_values(node)[predecessor] } else { node };
        Some(Self { offset: self.offset.reread(graph, 64, incoming)?, ..*self })
    }
}

/// How one location lies to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overlap {
    /// They share no byte.
    None,
    /// The second lies wholly in the first, this many bytes from its start.
    Contains(u32),
    /// They may share bytes.
    Possible,
}

/// Says which memory an access or an effect may touch.
///
/// Different classes never overlap. Nor do different data objects, slots and fresh objects, nor the last two and a
/// parameter. An object whose address goes nowhere is *private*: only accesses through that address touch it.
///
/// It remembers which objects are private, so drop it before an edit that could give an address a new way out.
#[derive(Debug)]
pub struct Aliases<'a> {
    symbols: &'a Symbols,
    is_private: RefCell<HashMap<NodeId, bool>>,
}

/// Where an address comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// A slot or an allocation of this function.
    Own,
    Data(Linkage),
    Parameter,
    /// A load, a call or a choice, which can give any object that is not private.
    Elsewhere,
    /// A sum too long to follow.
    Unknown,
}

impl<'a> Aliases<'a> {
    /// Takes O(1). The first question about an object of the function's own walks the uses of its address.
    /// A data object that `symbols` does not declare counts as an import.
    pub fn new(symbols: &'a Symbols) -> Self {
        Self { symbols, is_private: RefCell::default() }
    }

    /// How `second` lies to `first`, where each value that both are made of is the same for both.
    #[inline]
    pub fn overlap(&self, graph: &Graph, first: &Location, second: &Location) -> Overlap {
        if !first.class.may_alias(second.class) {
            return Overlap::None;
        }
        if first.base != second.base {
            return if self.are_distinct(graph, first.base, second.base) { Overlap::None } else { Overlap::Possible };
        }
        let sizes = [first, second].map(|location| i128::from(location.ty.bytes()));
        if first.offset.terms() == second.offset.terms() {
            return match i128::from(second.offset.offset().wrapping_sub(first.offset.offset())) {
                gap if gap >= sizes[0] || -gap >= sizes[1] => Overlap::None,
                gap if gap >= 0 && gap + sizes[1] <= sizes[0] => Overlap::Contains(gap as u32),
                _ => Overlap::Possible,
            };
        }
        match second.offset.minus(&first.offset) {
            Some(gap) if keeps_apart(graph, &gap, sizes) => Overlap::None,
            _ => Overlap::Possible,
        }
    }

    /// Whether two locations may overlap even if they are found in different trips of a loop.
    pub fn may_ever_overlap(&self, graph: &Graph, first: &Location, second: &Location) -> bool {
        first.class.may_alias(second.class) && !self.are_distinct(graph, first.base, second.base)
    }

    /// Whether control node `effect` may change some byte of `location`.
    pub fn may_write(&self, graph: &Graph, effect: NodeId, location: &Location) -> bool {
        if !self.symbols.may_write(graph.op(effect), location.class) {
            return false;
        }
        match (Location::of(graph, effect), graph.as_copy(effect)) {
            (Some(stored), _) => self.overlap(graph, &stored, location) != Overlap::None,
            (_, Some(copy)) => !self.are_distinct(graph, object_of(graph, copy.destination), location.base),
            _ => !self.is_private(graph, location.base),
        }
    }

    /// Whether control node `effect`, or whatever runs after it leaves the function or faults, may look at `location`.
    pub fn may_read(&self, graph: &Graph, effect: NodeId, location: &Location) -> bool {
        let op = graph.op(effect);
        // A collector that moves an object reads its header, even if the program never does.
        let is_header = self.symbols.has_stack_maps() && location.class == AliasClass::ALLOCATOR;
        if is_header && (op.is_call() || matches!(op, Op::Alloc(_))) {
            return true;
        }
        if !self.symbols.may_read(op, location.class) {
            return false;
        }
        match graph.as_copy(effect) {
            Some(copy) => !self.are_distinct(graph, object_of(graph, copy.source), location.base),
            None if matches!(op, Op::Return) && matches!(graph.op(location.base), Op::SlotAddr(_)) => false,
            None => !self.is_private(graph, location.base),
        }
    }

    /// Whether `base` is a slot or a fresh object whose address is only accessed, moved along and compared.
    pub(super) fn is_private(&self, graph: &Graph, base: NodeId) -> bool {
        self.origin(graph, base) == Origin::Own
            && *self.is_private.borrow_mut().entry(base).or_insert_with(|| !escapes(graph, base))
    }

    fn are_distinct(&self, graph: &Graph, a: NodeId, b: NodeId) -> bool {
        use Origin::{Data, Elsewhere, Own, Parameter, Unknown};
        match (self.origin(graph, a), self.origin(graph, b)) {
            _ if a == b => false,
            (Unknown, _) | (_, Unknown) => false,
            // A library may have two names for one object.
            (Data(Linkage::Import), Data(Linkage::Import)) => false,
            (Own | Data(_), Own | Data(_)) | (Own, Parameter) | (Parameter, Own) => true,
            (Own, Elsewhere) => self.is_private(graph, a),
            (Elsewhere, Own) => self.is_private(graph, b),
            _ => false,
        }
    }

    #[inline]
    fn origin(&self, graph: &Graph, base: NodeId) -> Origin {
        match graph.op(base) {
            Op::SlotAddr(_) => Origin::Own,
            Op::Result if graph.allocation_of(base).is_some() => Origin::Own,
            Op::DataAddr(id) if id.index() < self.symbols.all_data().len() => {
                Origin::Data(self.symbols.data(id).linkage())
            }
            Op::DataAddr(_) => Origin::Data(Linkage::Import),
            Op::Param(_) => Origin::Parameter,
            Op::Refine(_) | Op::Binary(_) => Origin::Unknown,
            _ => Origin::Elsewhere,
        }
    }
}

fn object_of(graph: &Graph, address: NodeId) -> NodeId {
    Location::at(graph, Place::new(address, crate::Access::new(AliasClass::ANY), Type::I8)).base
}

fn escapes(graph: &Graph, object: NodeId) -> bool {
    let mut addresses = vec![object];
    while let Some(address) = addresses.pop() {
        for edge in graph.uses(address).filter(|&edge| graph.role(edge) != Role::Base) {
            match graph.op(edge.user) {
                Op::Refine(_) | Op::Binary(BinaryOp::PtrAdd) => addresses.push(edge.user),
                Op::Copy(_) | Op::Compare(_) => {}
                _ => return true,
            }
        }
    }
    false
}

/// Whether two accesses of these sizes miss each other, when the second starts `gap` bytes after the first.
fn keeps_apart(graph: &Graph, gap: &Linear, sizes: [i128; 2]) -> bool {
    // As two fields of elements that may be the same.
    let differ_in_low_bits = |gap: &Linear| {
        let period = 1i128 << gap.fixed_bits();
        let phase = i128::from(gap.offset()).rem_euclid(period);
        phase >= sizes[0] && period - phase >= sizes[1]
    };
    // As `zext(p)` and `zext(p + 4)`, which are 4 apart in their low 32 bits whether or not the sum wraps.
    let differ_below_a_wrap = || {
        let bits = gap.terms().iter().map(|term| linear_bits(graph, term.node) + term.coefficient.trailing_zeros());
        let narrower = bits.min().filter(|&bits| (1..64).contains(&bits));
        narrower.and_then(|bits| gap.reread(graph, bits, |node| node)).is_some_and(|gap| differ_in_low_bits(&gap))
    };
    let differ_in_range = || {
        let ((least, most), all) = (gap.bounds(graph, Reading::Signed), 1i128 << 64);
        least >= sizes[0] && most <= all - sizes[1] || -most >= sizes[1] && -least <= all - sizes[0]
    };
    differ_in_low_bits(gap) || differ_below_a_wrap() || differ_in_range()
}

/// How many low bits of a term may have a simpler form than the whole.
fn linear_bits(graph: &Graph, node: NodeId) -> u32 {
    let mask = graph.as_binary_const(node, BinaryOp::And).map_or(64, |(_, mask)| mask.trailing_ones());
    mask.min(graph.ty(node).bits())
}
