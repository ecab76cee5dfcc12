//! From the graph to expressions: branches become masks, and phis selects.
//!
//! This recurses, no deeper than a loop that it accepts is large.

use shoal_ir_graph::analysis::{Counter, Loop};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BinaryOp, BlockId, Cond, Graph, NodeId, Op, Reading, Stamp, Type, UnaryOp, stamp};
use smallvec::SmallVec;

use crate::access::Accesses;
use crate::expression::{Expression, Expressions, Id};
use crate::refusal::Refusal;

/// The most values, and steps along paths, that one loop may take to read.
const MAX_STEPS: u32 = 600;
/// A counter with a longer step may well leave 32 bits.
const MAX_SMALL_STEP: u64 = 1 << 10;

type Read<T = Id> = Result<T, Refusal>;

/// The merges that a path has gone through, each with the way by which it came in.
type Path = SmallVec<[(NodeId, usize); 4]>;

pub(crate) struct Reader<'a> {
    pub(crate) graph: &'a Graph,
    shape: &'a Loop<'a>,
    counters: &'a [(NodeId, Counter)],
    pub(crate) expressions: Expressions,
    pub(crate) accesses: Accesses,
    values: HashMap<NodeId, Id>,
    masks: HashMap<BlockId, Option<Id>>,
    /// For each block but those that only repeat: the next one that every path from it comes to, if not the header.
    joins: HashMap<BlockId, Option<BlockId>>,
    steps: u32,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(graph: &'a Graph, shape: &'a Loop<'a>, counters: &'a [(NodeId, Counter)]) -> Self {
        let (expressions, (accesses, values, masks, joins)) = (Expressions::new(shape.header()), Default::default());
        Self { graph, shape, counters, expressions, accesses, values, masks, joins, steps: 0 }
    }

    /// Reads the stores, and the loads that must run whether or not they are used.
    pub(crate) fn read_accesses(&mut self) -> Read<()> {
        for point in self.shape.control() {
            if let Some(store) = self.graph.as_store(point) {
                let index = self.access(point, point)?;
                self.accesses.all[index].stored = Some(self.value(store.value)?);
            }
            self.graph.faulting_loads(point).try_for_each(|load| self.value(load).map(drop))?;
        }
        Ok(())
    }

    /// What a phi of the header becomes for the next trip.
    pub(crate) fn next_value(&mut self, phi: NodeId) -> Read {
        self.follow(self.shape.blocks()[0], phi, &Path::new())?.ok_or(Refusal::Branches)
    }

    pub(crate) fn value(&mut self, node: NodeId) -> Read {
        if let Some(&known) = self.values.get(&node) {
            return Ok(known);
        }
        self.step()?;
        let user = std::mem::replace(&mut self.expressions.origin, node);
        let id = self.translate(node)?;
        self.expressions.origin = user;
        self.values.insert(node, id);
        Ok(id)
    }

    fn step(&mut self) -> Read<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS { Err(Refusal::Large) } else { Ok(()) }
    }

    fn translate(&mut self, node: NodeId) -> Read {
        let (graph, ty) = (self.graph, self.graph.ty(node));
        match graph.op(node) {
            _ if ty == Type::Ptr => Err(Refusal::Operation("computes with references")),
            _ if ty.is_vector() => Err(Refusal::Operation("has vectors already")),
            Op::Const(bits) => Ok(self.expressions.constant(ty, bits)),
            _ if !self.shape.varies(graph, node) => {
                Ok(self.expressions.add(Expression::Invariant(node), self.deep_stamp(node)))
            }
            Op::Phi if graph.region_of(node) == self.shape.header() => Ok(self.header_phi(node)),
            Op::Phi => {
                let cfg = self.shape.nest().cfg();
                let fork = cfg.dominators().parent(cfg.block_of(graph.region_of(node))).ok_or(Refusal::Branches)?;
                self.follow(fork, node, &Path::new())?.ok_or(Refusal::Branches)
            }
            Op::Load(_) => {
                let index = self.access(node, self.shape.nest().earliest(graph, node))?;
                let loaded = self.expressions.add(Expression::Load(index), Stamp::full(ty));
                self.accesses.all[index].loaded = Some(loaded);
                Ok(loaded)
            }
            Op::Refine(stamp) => {
                let value = self.value(graph.operand(node))?;
                // Where a trip may not come, the stamp need not hold.
                if self.shape.always_runs(self.shape.nest().earliest(graph, node)) {
                    self.expressions.sharpen(value, graph.stamp(stamp));
                }
                Ok(value)
            }
            Op::Compare(_) | Op::FloatCompare(_) => {
                let mask = self.condition(node)?;
                let [one, zero] = [1, 0].map(|bits| self.expressions.constant(ty, bits));
                Ok(self.expressions.select(mask, one, zero))
            }
            Op::Select if let Some(select) = graph.as_select(node) => {
                let (mask, yes, no) =
                    (self.condition(select.condition)?, self.value(select.on_true)?, self.value(select.on_false)?);
                Ok(self.expressions.select(mask, yes, no))
            }
            Op::Unary(op) => {
                let operand = self.value(graph.operand(node))?;
                self.unary(op, ty, operand)
            }
            Op::Binary(op) => {
                let [a, b] = self.operands(node, Some(op))?;
                self.binary(op, a, b)
            }
            Op::Divide(op) => {
                let [a, b] = graph.pair(node);
                let (a, b) = (self.value(a)?, self.value(b)?);
                self.expressions.divide(op, a, b)
            }
            _ => Err(UNKNOWN),
        }
    }

    /// Looks twice as deep as a plain evaluation.
    fn deep_stamp(&self, node: NodeId) -> Stamp {
        let operands = self.graph.operands(node);
        let known = |other: NodeId| operands.contains(&other).then(|| stamp::evaluate(self.graph, other));
        stamp::evaluate_with(self.graph, node, |other| known(other).filter(|_| other != node))
    }

    fn header_phi(&mut self, phi: NodeId) -> Id {
        let all = Stamp::full(self.graph.ty(phi));
        let Some(index) = self.counters.iter().position(|&(own, _)| own == phi) else {
            return self.expressions.add(Expression::Carried(phi), all);
        };
        let (id, Counter { start, step, .. }) =
            (self.expressions.add(Expression::Counter(index), all), self.counters[index].1);
        if let Some(step) =
            step.as_constant().filter(|step| step.unsigned_abs() <= MAX_SMALL_STEP && all.ty() == Type::I64)
        {
            let stays_positive = step > 0 && stamp::evaluate(self.graph, start).min() >= 0;
            self.expressions.guess(id, if stays_positive { 0 } else { i32::MIN.into() }, i32::MAX.into());
        }
        id
    }

    fn access(&mut self, node: NodeId, point: NodeId) -> Read<usize> {
        let index = self.accesses.add(self.graph, self.shape, node, point)?;
        self.accesses.all[index].mask = self.mask_of(self.shape.nest().cfg().block_of(point))?;
        Ok(index)
    }

    /// The two operands of `op`, or of a comparison.
    fn operands(&mut self, node: NodeId, op: Option<BinaryOp>) -> Read<[Id; 2]> {
        let [a, b] = self.graph.pair(node);
        let (a, b) = (self.value(a)?, self.value(b)?);
        if self.expressions.ty(a).is_int() {
            self.expressions.guess_beside(op, a, b);
            self.expressions.guess_beside(op, b, a);
        }
        Ok([a, b])
    }

    fn unary(&mut self, op: UnaryOp, ty: Type, a: Id) -> Read {
        use UnaryOp::*;
        let all = &mut self.expressions;
        match op {
            Zext | Trunc => Ok(all.resize(Reading::Unsigned, ty, a)),
            Sext => Ok(all.resize(Reading::Signed, ty, a)),
            SignedToFloat | UnsignedToFloat => all.int_to_float(op, ty, a),
            FloatToSigned | FloatToUnsigned => all.float_to_int(op, ty, a),
            FloatConvert => Ok(all.convert_float(ty, a)),
            Popcount | FNeg | FAbs | Sqrt | Floor | Ceil | FTrunc | Nearest | Bitcast => {
                Ok(all.add(Expression::Unary(op, a), stamp::unary(op, ty, all[a].stamp)))
            }
            _ => Err(UNKNOWN),
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Id, b: Id) -> Read {
        use BinaryOp::*;
        let all = &mut self.expressions;
        match (op, all.as_constant(b)) {
            (Add | Sub | Mul | And | Or | Xor | FAdd | FSub | FMul | FDiv | FMin | FMax, _) => Ok(all.binary(op, a, b)),
            (Shl | Shr | Sar, _) => all.any_shift(op, a, b),
            (Rotl, Some(count)) => Ok(all.rotate_left(a, count as u32)),
            (Rotr, Some(count)) => Ok(all.rotate_left(a, count.wrapping_neg() as u32)),
            _ => Err(UNKNOWN),
        }
    }

    /// The mask of the trips in which `node` is not zero.
    fn condition(&mut self, node: NodeId) -> Read {
        match self.graph.op(node) {
            Op::Compare(cond) if self.shape.varies(self.graph, node) => {
                let [a, b] = self.operands(node, None)?;
                Ok(self.expressions.test(cond, a, b))
            }
            Op::FloatCompare(cond) if self.shape.varies(self.graph, node) => {
                let [a, b] = self.operands(node, None)?;
                Ok(self.expressions.mask(Expression::FloatTest(cond, a, b)))
            }
            _ => {
                let (value, zero) = (self.value(node)?, self.expressions.constant(self.graph.ty(node), 0));
                Ok(self.expressions.test(Cond::Ne, value, zero))
            }
        }
    }
}

const UNKNOWN: Refusal = Refusal::Operation("has an operation that vectors lack");

/// Paths.
impl Reader<'_> {
    /// Where a trip that repeats can go from `block`. That includes the header.
    fn ways_on(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        let cfg = self.shape.nest().cfg();
        cfg.successors(block).iter().copied().filter(|&next| self.shape.contains(cfg.head(next))).collect()
    }

    fn tested_at(&mut self, block: BlockId) -> Read {
        self.condition(self.graph.tested(self.shape.nest().cfg().tail(block)))
    }

    /// The first later block that every trip which comes to `block` comes to, if there is one.
    fn join_after(&mut self, block: BlockId) -> Option<BlockId> {
        if self.joins.is_empty() {
            for &block in self.shape.blocks().iter().rev() {
                let forward = self.ways_on(block).into_iter().map(|next| (next > block).then_some(next));
                let join = forward.reduce(|mut a, mut b| {
                    while a != b {
                        let earlier = if a? < b? { &mut a } else { &mut b };
                        *earlier = self.joins[&(*earlier)?];
                    }
                    a
                });
                self.joins.insert(block, join.flatten());
            }
        }
        self.joins[&block]
    }

    /// The trips that come to `block`, unless all do.
    fn mask_of(&mut self, block: BlockId) -> Read<Option<Id>> {
        let cfg = self.shape.nest().cfg();
        let Some(above) = cfg.dominators().parent(block).filter(|_| !self.shape.always_runs(cfg.head(block))) else {
            return Ok(None);
        };
        if let Some(&known) = self.masks.get(&block) {
            return Ok(known);
        } else if self.join_after(above) == Some(block) {
            return self.mask_of(above);
        }
        let mut all = None;
        for &from in cfg.predecessors(block) {
            let mut way = self.mask_of(from)?;
            if let [first, _] = self.ways_on(from)[..] {
                let holds = self.tested_at(from)?;
                let taken = if block == first { holds } else { self.expressions.not(holds) };
                way =
                    Some(way.map_or(taken, |way| self.expressions.mask(Expression::Binary(BinaryOp::And, way, taken))));
            }
            let way = way.ok_or(Refusal::Branches)?;
            all = Some(all.map_or(way, |all| self.expressions.mask(Expression::Binary(BinaryOp::Or, all, way))));
        }
        self.masks.insert(block, all);
        Ok(all)
    }

    /// What `phi` gets in the trips that come to `block` by `path`, unless none of them comes to its merge.
    fn follow(&mut self, mut block: BlockId, phi: NodeId, path: &Path) -> Read<Option<Id>> {
        let (graph, cfg, mut path) = (self.graph, self.shape.nest().cfg(), path.clone());
        let merge = cfg.block_of(graph.region_of(phi));
        let is_before_merge = |block: BlockId| block < merge || graph.region_of(phi) == self.shape.header();
        loop {
            self.step()?;
            match self.ways_on(block)[..] {
                [next] if next == merge => {
                    path.push((cfg.head(merge), cfg.merge_index(block)));
                    // A phi of a merge on the way is known too, which shows a clamp for what it is.
                    let through = |value: NodeId, &(region, way): &(NodeId, usize)| match graph.is_phi_of(value, region)
                    {
                        true => graph.phi_values(value)[way],
                        false => value,
                    };
                    return self.value(path.iter().rev().fold(phi, through)).map(Some);
                }
                [next] if next < block || !is_before_merge(next) => return Ok(None),
                [next] => {
                    path.extend(
                        (matches!(graph.op(cfg.head(next)), Op::Region))
                            .then(|| (cfg.head(next), cfg.merge_index(block))),
                    );
                    block = next;
                }
                [_, _] if let Some(join) = self.join_after(block).filter(|&join| is_before_merge(join)) => block = join,
                [first, second] => {
                    return Ok(match (self.follow(first, phi, &path)?, self.follow(second, phi, &path)?) {
                        (Some(yes), Some(no)) if yes != no => {
                            let mask = self.tested_at(block)?;
                            Some(self.expressions.select(mask, yes, no))
                        }
                        (yes, no) => yes.or(no),
                    });
                }
                _ => return Ok(None),
            }
        }
    }
}
