//! Moves an allocation to the one part of the function in which the object escapes.

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::{
    Access, AliasClass, Allocation, BlockId, Classes, Emit, Graph, NodeId, Op, Place, Report, Type, Use,
};

use super::Flow;
use super::escape::{self, Field, Member, Web};
use super::fields::Rewrite;

/// How many blocks a search may visit, which keeps the pass linear.
const REACH: usize = 64;

struct Plan {
    /// With only the accesses that come before the new allocation.
    member: Member,
    /// The point after which the object is made.
    head: NodeId,
    fields: Vec<Field>,
    /// The edges, and the loads and stores, that are to read its new address.
    real_uses: Vec<Use>,
    real_accesses: Vec<NodeId>,
}

/// Returns whether any allocation moved.
pub(super) fn sink(graph: &mut Graph, flow: &Flow, webs: Vec<Web>, report: &mut Report) -> bool {
    let members = webs.into_iter().flat_map(|web| web.members);
    let plans: Vec<Plan> = members.filter_map(|member| plan(graph, flow, member)).collect();
    if plans.is_empty() {
        return false;
    }
    let mut written = Classes::default();
    plans.iter().flat_map(|plan| stores(graph, plan)).for_each(|(_, class)| written.insert(class));
    // A load may have been told that its bytes are as they were before the new stores.
    for node in (0..graph.id_bound()).map(NodeId::new) {
        if matches!(graph.op(node), Op::Load(access) if written.may_alias(access.class()))
            && graph.state(node) != Graph::ANYWHERE
        {
            graph.set_state(node, flow.points[node]);
        }
    }

    // All addresses change first, as one may be the value of another's field.
    let made: Vec<Vec<(Field, NodeId)>> = plans.iter().map(|plan| materialize(graph, plan)).collect();
    let mut rewrite = Rewrite::new(flow);
    for (plan, stores) in plans.iter().zip(made) {
        for &field in &plan.fields {
            let store = stores.iter().find(|store| store.0 == field).map(|&(_, store)| (plan.head, store, 1));
            let zero = graph.constant(field.1, 0);
            rewrite.promote(graph, &plan.member, field, zero, store.as_slice());
        }
        report.count("allocations sunk", 1);
        report.remark(graph, plan.member.address, || "allocated only where it escapes".to_owned());
        rewrite.retire(graph, plan.member.address);
    }
    rewrite.apply(graph);
    true
}

fn plan(graph: &Graph, flow: &Flow, mut member: Member) -> Option<Plan> {
    let Flow { cfg, points, .. } = flow;
    let Allocation { node: allocation, layout, .. } = graph.allocation_of(member.address)?;
    let fields = escape::fields(graph, std::slice::from_ref(&member))?;
    let is_inside =
        |&(offset, ty): &Field| (0..=i64::from(layout.fixed_bytes()) - i64::from(ty.bytes())).contains(&offset);
    let uses = &mut member.uses;
    let is_plain = layout.element_bytes().is_none() && !uses.has_interior && uses.comparisons.is_empty();
    if !is_plain || !fields.iter().all(is_inside) {
        return None;
    }

    let real_uses = [uses.escapes.as_slice(), &uses.phi_edges].concat();
    let block_of = |&edge: &Use| graph.deadline(edge).map(|point| cfg.block_of(point));
    let target = real_uses.iter().map(block_of).reduce(|a, b| Some(cfg.dominators().common(a?, b?)))??;
    let (home, head) = (cfg.block_of(allocation), cfg.head(target));
    if target == home || !can_avoid(graph, cfg, home, target) {
        return None;
    }

    let is_real = |access: NodeId| points[access] != head && cfg.dominates(head, points[access]);
    let real_accesses =
        uses.accesses.extract_if(.., |&mut (access, _)| is_real(access)).map(|(access, _)| access).collect();
    let later = reachable(cfg, target, home)?;
    let sees_stale = uses.accesses.iter().any(|&(access, _)| later.contains(&cfg.block_of(points[access])));
    (!sees_stale && !later.contains(&target)).then_some(Plan { member, head, fields, real_uses, real_accesses })
}

/// Whether some path from `home` returns, or comes round again, without passing `target`.
fn can_avoid(graph: &Graph, cfg: &Cfg, home: BlockId, target: BlockId) -> bool {
    let ends = |&block: &BlockId| block == home || graph.op(cfg.tail(block)).is_return();
    reachable(cfg, home, target).is_none_or(|blocks| blocks.iter().any(ends))
}

/// The blocks that can follow `from` before `barrier` runs, unless they are too many.
fn reachable(cfg: &Cfg, from: BlockId, barrier: BlockId) -> Option<Vec<BlockId>> {
    let (mut found, mut pending) = (Vec::new(), vec![from]);
    while let Some(block) = pending.pop() {
        for &next in cfg.successors(block) {
            if found.len() == REACH {
                return None;
            }
            if next != barrier && !found.contains(&next) {
                found.push(next);
                pending.push(next);
            }
        }
    }
    Some(found)
}

/// The fields that may have been written by the time the object is made, and a class that covers those writes.
fn stores(graph: &Graph, plan: &Plan) -> Vec<(Field, AliasClass)> {
    let class_of = |field: Field| {
        let classes = plan.member.uses.accesses.iter().filter_map(|&(access, at)| match graph.op(access) {
            Op::Store(access) if at == field => Some(access.class()),
            _ => None,
        });
        classes.reduce(|a, b| if a == b { a } else { AliasClass::ANY })
    };
    plan.fields.iter().filter_map(|&field| Some((field, class_of(field)?))).collect()
}

/// Adds the new allocation and its stores, whose values are still to be set.
fn materialize(graph: &mut Graph, plan: &Plan) -> Vec<(Field, NodeId)> {
    let old = graph.effect_of(plan.member.address);
    let (op, next) = (graph.op(old), graph.next_control(plan.head).expect("every block goes on or ends"));
    let mut control = graph.at(old).control(op, &[plan.head]);
    let address = graph.at(old).add(Op::Result, Type::Ptr, &[control]);
    let mut made = Vec::new();
    for (field @ (offset, ty), class) in stores(graph, plan) {
        let (place, zero) = (Place::new(address, Access::new(class).at(offset as i32), ty), graph.constant(ty, 0));
        control = graph.at(old).store(control, place, zero);
        made.push((field, control));
    }
    graph.set_input(next.user, next.index, control);
    plan.real_uses.iter().for_each(|edge| graph.set_input(edge.user, edge.index, address));
    for &access in &plan.real_accesses {
        let Some(mut place) = graph.as_place(access) else { continue };
        place.base = address;
        graph.set_place(access, place);
    }
    made
}
