//! Loads and stores: each load is tied to the last write of its own class, and goes if its value is already at hand.

mod available;
mod dead;
mod merges;

use std::cell::OnceCell;

use shoal_ir_graph::analysis::{Aliases, Cfg, Location, Overlap, Writes};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{
    AliasClass, BinaryOp, Data, Emit, Graph, Linkage, NodeId, Op, Shape, Stamp, Symbol, Symbols, Type, UnaryOp,
    VectorOp, fold,
};

use crate::rewriter::Rewriter;

/// What one round knows of memory. Control must not change while it lives.
pub(crate) struct Memory<'a> {
    cfg: &'a Cfg,
    symbols: &'a Symbols,
    aliases: Aliases<'a>,
    writes: OnceCell<Writes>,
    /// For a location and the write that it last saw: a load or phi that holds its value.
    held: HashMap<(Location, NodeId), NodeId>,
}

/// What a location holds at some point.
#[derive(Clone, Copy)]
enum Content {
    Stored(Part),
    Zero,
    /// Whatever this call, overlapping store or merge, or the function's caller, left.
    LeftBy(NodeId),
}

/// The bytes of a stored value, from an offset on.
#[derive(Clone, Copy)]
struct Part {
    value: NodeId,
    offset: u32,
}

/// How many writes to other places a search looks past.
const MAX_SKIPPED_WRITES: usize = 12;
/// A data object with more addresses than this is not searched for one.
const MAX_ADDRESSES: usize = 256;

impl<'a> Memory<'a> {
    pub(crate) fn new(cfg: &'a Cfg, symbols: &'a Symbols) -> Self {
        Self { cfg, symbols, aliases: Aliases::new(symbols), writes: OnceCell::new(), held: HashMap::default() }
    }

    pub(crate) fn simplify_load(&mut self, cx: &mut Rewriter<'_>, load: NodeId) -> Option<NodeId> {
        let location = Location::of(cx.graph, load)?;
        if let Some(value) = self.unchanging_value(cx, &location) {
            return Some(value);
        }
        // This lets a load of a global or a local leave a loop, whatever tests come before it. An address stays:
        // those tests may be what makes it safe to load from.
        let may_float = location.ty() != Type::Ptr && !cx.graph.op(load).may_fault();
        if may_float && self.is_always_mapped(cx.graph, &location) {
            cx.graph.set_guard(load, Graph::ANYWHERE);
        }
        let state = cx.graph.state(load);
        if state == Graph::ANYWHERE {
            return self.share(cx, load, &location, Graph::START);
        }
        // This is what splits memory: the load no longer depends on writes of other classes.
        let version = self.last_write(cx.graph, &location, state);
        cx.graph.set_state(load, version);
        match self.content_since(cx.graph, &location, version) {
            Content::Stored(part) => Some(part.emit(cx, location.ty())),
            Content::Zero => Some(cx.constant(location.ty(), 0)),
            Content::LeftBy(write) => {
                self.share(cx, load, &location, write).or_else(|| self.merge_values(cx, load, &location, write))
            }
        }
    }

    /// Whether `location` lies at a fixed place inside a slot or a data object.
    fn is_always_mapped(&self, graph: &Graph, location: &Location) -> bool {
        let size = match graph.op(location.base()) {
            Op::DataAddr(id) => self.symbols.data(id).size(),
            Op::SlotAddr(id) => graph.slots()[id.index()].size().into(),
            _ => return false,
        };
        let start = location.offset().as_constant().and_then(|offset| u64::try_from(offset).ok());
        start.is_some_and(|start| start + u64::from(location.ty().bytes()) <= size)
    }

    fn last_write(&self, graph: &Graph, location: &Location, point: NodeId) -> NodeId {
        if point == Graph::START || self.symbols.may_write(graph.op(point), location.class()) {
            return point;
        }
        let writes = self.writes.get_or_init(|| Writes::new(graph, self.cfg, self.symbols));
        writes.last_write(self.cfg, location.class(), point)
    }

    /// What `location` holds just after `point`.
    fn content(&self, graph: &Graph, location: &Location, point: NodeId) -> Content {
        self.content_since(graph, location, self.last_write(graph, location, point))
    }

    /// The same, given the last write of its class.
    fn content_since(&self, graph: &Graph, location: &Location, mut write: NodeId) -> Content {
        let allocation = zeroed_by(graph, location);
        for _ in 0..MAX_SKIPPED_WRITES {
            if allocation.is_some_and(|allocation| self.cfg.dominates(write, allocation)) {
                return Content::Zero;
            }
            let is_missed = match graph.as_store(write).zip(Location::of(graph, write)) {
                Some((store, stored)) => match self.aliases.overlap(graph, &stored, location) {
                    Overlap::Contains(offset) if Part::can_be(stored.ty(), offset, location.ty()) => {
                        return Content::Stored(Part { value: store.value, offset });
                    }
                    overlap => overlap == Overlap::None,
                },
                None => graph.op(write).is_effect() && !self.aliases.may_write(graph, write, location),
            };
            if !is_missed {
                break;
            }
            write = self.last_write(graph, location, graph.control(write));
        }
        Content::LeftBy(write)
    }

    /// An array's length, or read-only data.
    fn unchanging_value(&self, cx: &mut Rewriter<'_>, location: &Location) -> Option<NodeId> {
        let (base, offset, ty) = (location.base(), location.offset().as_constant()?, location.ty());
        if let Op::DataAddr(id) = cx.graph.op(base) {
            let (data, offset) = (self.symbols.data(id), offset.try_into().ok()?);
            return Some(match ty.is_vector() {
                true => cx.constant_words(ty, read_only_words(data, offset, ty)?),
                false => cx.graph.leaf(read_only_value(data, offset, ty)?, ty),
            });
        }
        let array = cx.graph.allocation_of(base).filter(|_| offset == 0 && ty == Type::I32)?;
        let length = cx.refine(array.node, array.length?, Stamp::unsigned(Type::I64, 0, u32::MAX.into()));
        Some(cx.truncate(Type::I32, length))
    }

    /// Of two loads of one value, keeps the one that may run wherever the other may.
    fn share(&mut self, cx: &mut Rewriter<'_>, load: NodeId, location: &Location, write: NodeId) -> Option<NodeId> {
        let held = self.held.entry((*location, write)).or_insert(load);
        let other = std::mem::replace(held, load);
        if other == load || cx.graph.is_removed(other) {
            return None;
        }
        let [own_needs, other_needs] = [load, other].map(|value| available::needs(cx.graph, self.cfg, value, location));
        if other_needs.are_met_at(self.cfg, own_needs.point) {
            *held = other;
            return Some(other);
        }
        if own_needs.are_met_at(self.cfg, other_needs.point) {
            cx.replace(other, load);
        }
        None
    }
}

impl Part {
    /// Whether a value of type `ty` can be taken from one of type `stored`, at `offset`.
    fn can_be(stored: Type, offset: u32, ty: Type) -> bool {
        match ty {
            _ if ty == stored => true,
            // An address made from other bits could be loaded from before the test that makes it one.
            Type::Ptr => false,
            _ => !stored.is_vector() || !ty.is_vector() && offset.is_multiple_of(ty.bytes()),
        }
    }

    /// The value that a load of type `ty` finds there. Memory has the low byte first.
    fn emit(self, cx: &mut Rewriter<'_>, ty: Type) -> NodeId {
        let stored = cx.graph.ty(self.value);
        if stored == ty {
            return self.value;
        }
        if let Some(shape) = Shape::of(ty, stored) {
            return cx.vector(VectorOp::Extract((self.offset / ty.bytes()) as u8), shape, &[self.value]);
        }
        let bits = match stored {
            Type::Ptr => cx.unary(UnaryOp::PtrToInt, Type::I64, self.value),
            _ if stored.is_float() => cx.unary(UnaryOp::Bitcast, bits_of(stored), self.value),
            _ => self.value,
        };
        let shifted = cx.binary_const(BinaryOp::Shr, bits, i64::from(8 * self.offset));
        let low = cx.truncate(bits_of(ty), shifted);
        if ty.is_float() { cx.unary(UnaryOp::Bitcast, ty, low) } else { low }
    }
}

fn bits_of(ty: Type) -> Type {
    match ty {
        Type::F32 => Type::I32,
        Type::F64 => Type::I64,
        _ => ty,
    }
}

/// The allocation that zeroed these bytes.
fn zeroed_by(graph: &Graph, location: &Location) -> Option<NodeId> {
    let allocation = graph.allocation_of(location.base())?;
    // An index may be anything, so only the class keeps such an access off the length.
    let may_be_first = match location.offset().as_constant() {
        Some(offset) => offset < 4,
        None => location.class().may_alias(AliasClass::ALLOCATOR),
    };
    let may_be_length = allocation.length.is_some() && may_be_first;
    (!may_be_length).then_some(allocation.node)
}

fn read_only_words(data: &Data, offset: u64, ty: Type) -> Option<fold::Words> {
    let mut words = fold::Words::default();
    for (word, offset) in words[..ty.words()].iter_mut().zip((offset..).step_by(8)) {
        let Op::Const(bits) = read_only_value(data, offset, Type::I64)? else { return None };
        *word = bits;
    }
    Some(words)
}

/// The constant or address of type `ty` at `offset`, if `data` never changes.
fn read_only_value(data: &Data, offset: u64, ty: Type) -> Option<Op> {
    let end = offset + u64::from(ty.bytes());
    if data.is_writable() || data.linkage() == Linkage::Import || end > data.size() {
        return None;
    }
    let addresses = Some(data.addresses()).filter(|addresses| addresses.len() <= MAX_ADDRESSES)?;
    match addresses.iter().find(|&&(at, _)| at < end && offset < at + 8) {
        Some(&(at, _)) if at != offset || ty != Type::Ptr => None,
        Some(&(_, Symbol::Function(function))) => Some(Op::FuncAddr(function)),
        Some(&(_, Symbol::Data(data))) => Some(Op::DataAddr(data)),
        Some(_) => None,
        None => {
            let bytes = (offset..end).map(|at| data.bytes().get(at as usize).copied().unwrap_or(0));
            Some(Op::Const(ty.wrap(bytes.rev().fold(0, |bits, byte| bits << 8 | i64::from(byte)))))
        }
    }
}
