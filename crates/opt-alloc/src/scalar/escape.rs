//! Finds where each object's address goes.

use shoal_ir_graph::{BinaryOp, Cond, Graph, NodeId, NodeMap, Op, Place, Role, Type, Use};

use super::Flow;

/// An object with more fields in use than this is better off in memory.
const MAX_FIELDS: usize = 64;
/// How many effects before a call are searched for the allocation of its argument.
const NEARBY: usize = 16;

/// Objects, and the phis through which they meet.
pub(super) struct Web {
    pub(super) members: Vec<Member>,
    /// The fields that are accessed, by offset. `None` if some overlap, or there are too many.
    pub(super) fields: Option<Vec<Field>>,
    /// Whether a phi may be null.
    has_null: bool,
    /// Whether a phi may be an address from elsewhere.
    has_stranger: bool,
}

/// The offset and type of a field.
pub(super) type Field = (i64, Type);

/// The uses of one object's address, or one phi of addresses, through all its aliases.
#[derive(Default)]
pub(super) struct Uses {
    pub(super) accesses: Vec<(NodeId, Field)>,
    pub(super) phi_edges: Vec<Use>,
    /// Tests of equality with anything but null.
    pub(super) comparisons: Vec<NodeId>,
    pub(super) escapes: Vec<Use>,
    /// Whether some alias points into the middle.
    pub(super) has_interior: bool,
}

pub(super) struct Member {
    /// The result of an allocation, the address of a slot, or a phi.
    pub(super) address: NodeId,
    pub(super) uses: Uses,
}

pub(super) fn is_object(graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::SlotAddr(_) => graph.is_used(node),
        _ => graph.allocation_of(node).is_some(),
    }
}

/// A quick test that spares most functions the analysis: whether a call takes `object` in the block that makes it, or
/// anywhere if it is an array or a slot, which never move.
pub(super) fn surely_stays(graph: &Graph, object: NodeId) -> bool {
    let movable = graph.allocation_of(object).filter(|allocation| allocation.length.is_none());
    let follows = |call: NodeId, allocation: NodeId| {
        let before = |&effect: &NodeId| graph.op(effect).is_effect().then(|| graph.control(effect));
        std::iter::successors(Some(call), before).take(NEARBY).any(|effect| effect == allocation)
    };
    let mut calls = graph.users(object).filter(|&user| graph.op(user).is_call());
    calls.any(|call| movable.is_none_or(|allocation| follows(call, allocation.node)))
}

/// The value under any number of refinements.
pub(super) fn origin(graph: &Graph, mut node: NodeId) -> NodeId {
    while let Op::Refine(_) = graph.op(node) {
        node = graph.operand(node);
    }
    node
}

/// The length, if `address` is that of a new array.
pub(super) fn array_length(graph: &Graph, address: NodeId) -> Option<NodeId> {
    graph.allocation_of(address)?.length
}

/// The field that holds an array's length.
pub(super) const LENGTH: Field = (0, Type::I32);

pub(super) fn webs(graph: &Graph) -> Vec<Web> {
    let mut seen = NodeMap::new(graph, false);
    let mut webs = Vec::new();
    for object in graph.nodes().filter(|&node| is_object(graph, node)) {
        let mut web = Web { members: Vec::new(), fields: None, has_null: false, has_stranger: false };
        let mut pending = vec![object];
        while let Some(address) = pending.pop() {
            if std::mem::replace(&mut seen[address], true) {
                continue;
            }
            let uses = Uses::of(graph, address);
            pending.extend(uses.phi_edges.iter().map(|edge| edge.user));
            let sources = if matches!(graph.op(address), Op::Phi) { graph.phi_values(address) } else { &[] };
            for source in sources.iter().map(|&source| origin(graph, source)) {
                match graph.op(source) {
                    Op::Const(0) => web.has_null = true,
                    op if matches!(op, Op::Phi) || is_object(graph, source) => pending.push(source),
                    _ => web.has_stranger = true,
                }
            }
            web.members.push(Member { address, uses });
        }
        if !web.members.is_empty() {
            web.fields = fields(graph, &web.members);
            webs.push(web);
        }
    }
    webs
}

pub(super) fn fields(graph: &Graph, members: &[Member]) -> Option<Vec<Field>> {
    let mut fields: Vec<Field> =
        members.iter().flat_map(|member| &member.uses.accesses).map(|access| access.1).collect();
    fields.extend(members.iter().find_map(|member| array_length(graph, member.address)).map(|_| LENGTH));
    fields.sort_unstable();
    fields.dedup();
    let are_apart = fields.windows(2).all(|pair| pair[0].0.saturating_add(pair[0].1.bytes().into()) <= pair[1].0);
    (are_apart && fields.len() <= MAX_FIELDS).then_some(fields)
}

impl Uses {
    fn of(graph: &Graph, address: NodeId) -> Self {
        let mut uses = Self::default();
        let mut aliases = vec![(address, 0i64)];
        while let Some((alias, start)) = aliases.pop() {
            for edge in graph.uses(alias) {
                let Use { user, index } = edge;
                match graph.op(user) {
                    Op::Refine(_) => aliases.push((user, start)),
                    _ if let Some((_, bytes)) = graph.as_binary_const(user, BinaryOp::PtrAdd) => {
                        uses.has_interior = true;
                        aliases.push((user, start.wrapping_add(bytes)));
                    }
                    _ if graph.role(edge) == Role::Base
                        && let Some((offset, ty)) = constant_field(graph, user) =>
                    {
                        uses.accesses.push((user, (start.wrapping_add(offset), ty)));
                    }
                    Op::Phi if !uses.has_interior || origin(graph, alias) == address => uses.phi_edges.push(edge),
                    Op::Compare(Cond::Eq | Cond::Ne) if start == 0 => {
                        if graph.as_const(graph.pair(user)[1 - index]) != Some(0) {
                            uses.comparisons.push(user);
                        }
                    }
                    _ => uses.escapes.push(edge),
                }
            }
        }
        uses
    }
}

/// The field of its base that a load or store touches, unless that depends on an index, or it may fault.
fn constant_field(graph: &Graph, node: NodeId) -> Option<Field> {
    let Place { index, access, ty, .. } = graph.as_place(node).filter(|place| !place.access.may_fault())?;
    let element = index.map_or(Some(0), |index| graph.as_const(index))?;
    Some((element.wrapping_mul(access.scale().into()).wrapping_add(access.offset().into()), ty))
}

impl Web {
    /// Whether it is worth analysing the control flow.
    pub(super) fn has_hope(&self, graph: &Graph) -> bool {
        let may_move = |member: &Member| {
            is_object(graph, member.address)
                && !member.uses.accesses.is_empty()
                && (member.uses.escapes.is_empty() || array_length(graph, member.address).is_none())
        };
        self.members.iter().all(|member| member.uses.escapes.is_empty()) || self.members.iter().any(may_move)
    }

    /// Whether the whole web can do without memory.
    pub(super) fn is_virtual(&self, graph: &Graph, flow: &Flow) -> bool {
        let Some(fields) = &self.fields else { return false };
        // A phi of fields would be null before the test that held the load back, and a load from it might run there.
        let frees_unsafe_load = self.has_null && fields.iter().any(|field| field.1 == Type::Ptr);
        let stays = |member: &Member| {
            let Uses { escapes, comparisons, has_interior, .. } = &member.uses;
            escapes.is_empty()
                && (comparisons.is_empty() || self.members.len() == 1 && !has_interior)
                && is_settled_when_shared(graph, flow, member)
        };
        !self.has_stranger && !frees_unsafe_load && self.members.iter().all(stays)
    }
}

/// Whether every store comes before the object enters a phi, so that a copy of its fields is as good as its address.
fn is_settled_when_shared(graph: &Graph, flow: &Flow, member: &Member) -> bool {
    let Flow { cfg, loops, points } = flow;
    let accesses = member.uses.accesses.iter().map(|&(access, _)| access);
    let stores = accesses.filter(|&access| graph.op(access).is_effect());
    if matches!(graph.op(member.address), Op::Phi) {
        return stores.count() == 0;
    }
    let ends = member.uses.phi_edges.iter().filter_map(|&edge| graph.deadline(edge));
    let Some(shared) = ends.map(|end| cfg.block_of(end)).reduce(|a, b| cfg.dominators().common(a, b)) else {
        return true;
    };
    let home = cfg.block_of(points[member.address]);
    // In the object's own loop, the only way back to an earlier block is through its allocation.
    let is_level = |block| !loops.is_irreducible() && loops.innermost(block) == loops.innermost(home);
    stores.map(|store| cfg.block_of(store)).all(|block| block == home || block <= shared && is_level(shared))
}
