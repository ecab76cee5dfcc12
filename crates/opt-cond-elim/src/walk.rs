//! The walk down the dominator tree.
//!
//! A schedule has each value above all its uses, so the facts at its place hold wherever it is used. That is as true
//! of the plain schedule of a floating graph as of a final one, and so one walk serves both.

use shoal_ir_graph::analysis::{Cfg, Nest, Schedule};
use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{BlockId, Graph, NodeId, Op, Select, Stage, Stamp, TableId, Type};

use crate::edits::{Plan, Rewrite};
use crate::facts::{Facts, Mark};
use crate::induction::{Guess, Induction};
use crate::merges::Merges;
use crate::{Options, switches};

/// How many walks may guess at the bounds of loop phis. Each drops the guesses that failed before.
const GUESSING_WALKS: usize = 3;

pub(crate) fn plan(graph: &Graph, schedule: &Schedule, options: Options) -> Plan {
    let (nest, mut refuted) = (Nest::of(graph), HashSet::default());
    let walk = |refuted: Option<&HashSet<Guess>>| {
        Walk::new(graph, schedule, options, Induction::new(graph, nest.as_ref(), refuted)).run()
    };
    for _ in 0..GUESSING_WALKS {
        let (plan, failed) = walk(Some(&refuted));
        if failed.is_empty() {
            return plan;
        }
        refuted.extend(failed);
    }
    walk(None).0
}

struct Walk<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    cfg: &'a Cfg,
    options: Options,
    facts: Facts<'a>,
    merges: Merges<'a>,
    induction: Induction<'a>,
    /// For each block, whether an edge that can be taken has led to it.
    reached: Vec<bool>,
    /// For each block that has been visited, the facts at its end.
    marks: Vec<Mark>,
    /// For each arm of a switch, what the key is there.
    keys: HashMap<BlockId, Stamp>,
    plan: Plan,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph, schedule: &'a Schedule, options: Options, induction: Induction<'a>) -> Self {
        let cfg = schedule.cfg();
        Self {
            graph,
            schedule,
            cfg,
            options,
            facts: Facts::new(graph),
            merges: Merges::new(graph, schedule),
            induction,
            reached: vec![false; cfg.block_count()],
            marks: vec![Mark::default(); cfg.block_count()],
            keys: HashMap::default(),
            plan: Plan::default(),
        }
    }

    /// Children come in reverse postorder, so a merge comes after all its forward predecessors.
    fn run(mut self) -> (Plan, Vec<Guess>) {
        let dominators = self.cfg.dominators();
        let mut pending = vec![BlockId::new(0)];
        while let Some(block) = pending.pop() {
            if let Some(parent) = dominators.parent(block) {
                let only_traps = self.cfg.must_trap(block) && self.graph.arm_trap(self.cfg.head(block)).is_some();
                if only_traps || !self.reached[block.index()] && !self.has_side_entry(block) {
                    continue;
                }
                self.facts.undo(self.marks[parent.index()]);
            }
            self.visit(block);
            self.marks[block.index()] = self.facts.mark();
            pending.extend(dominators.children(block).iter().rev());
        }
        (self.plan, self.induction.failed)
    }

    /// Whether `block` lies on a cycle with several entries, and can be reached from a block that is yet to come.
    fn has_side_entry(&self, block: BlockId) -> bool {
        self.cfg.predecessors(block).iter().any(|&from| from > block && !self.cfg.dominators().dominates(block, from))
    }

    fn is_forward_merge(&self, block: BlockId) -> bool {
        self.cfg.predecessors(block).iter().all(|&from| from < block)
    }

    fn phis(&self, block: BlockId) -> &'a [NodeId] {
        let nodes = &self.schedule.nodes(block)[1..];
        &nodes[..nodes.iter().take_while(|&&node| matches!(self.graph.op(node), Op::Phi)).count()]
    }

    fn visit(&mut self, block: BlockId) {
        let (graph, head) = (self.graph, self.cfg.head(block));
        self.facts.point = head;
        match graph.op(head) {
            Op::Arm(index) => self.enter_arm(block, graph.test_of(head), index),
            Op::Region => self.enter_region(block),
            _ => {}
        }
        for &node in &self.schedule.nodes(block)[1..] {
            match graph.op(node) {
                Op::Branch(_) => return self.visit_branch(block, node),
                Op::Switch(table) => return self.visit_switch(block, node, table),
                op if op.is_control() => {
                    self.substitute_inputs(node);
                    self.facts.point = node;
                }
                op => self.visit_value(node, op),
            }
        }
        if let &[next] = self.cfg.successors(block) {
            self.fall_into(next, self.cfg.merge_index(block), block);
        }
    }

    fn enter_arm(&mut self, block: BlockId, test: NodeId, index: u32) {
        let tested = self.graph.tested(test);
        match self.graph.op(test) {
            Op::Branch(_) => self.facts.assume_truth(tested, index == 0),
            _ => self.facts.assume_within(tested, self.keys[&block]),
        }
    }

    fn enter_region(&mut self, block: BlockId) {
        let phis = self.phis(block);
        if self.is_forward_merge(block) {
            self.plan.merged_stamps += self.merges.close(&mut self.facts, block, phis);
        } else {
            self.induction.enter_loop(&mut self.facts, block, phis);
        }
        self.induction.assume(&mut self.facts, block);
    }

    fn fall_into(&mut self, region: BlockId, index: usize, from: BlockId) {
        let first = !std::mem::replace(&mut self.reached[region.index()], true);
        self.induction.check_edge(&mut self.facts, region, index);
        if from >= region || first && !self.is_forward_merge(region) {
            return;
        }
        if first {
            let above = self.cfg.dominators().parent(region).filter(|&parent| parent != from);
            let above = above.map_or(self.facts.mark(), |parent| self.marks[parent.index()]);
            let phis = self.phis(region);
            self.merges.open(&mut self.facts, region, index, phis, above);
        } else {
            self.merges.add_edge(&mut self.facts, region, index);
        }
    }

    fn visit_branch(&mut self, block: BlockId, branch: NodeId) {
        let taken = self.truth(self.graph.tested(branch), block).map(|truth| u32::from(!truth));
        self.plan.branches.extend(taken.map(|arm| (branch, arm)));
        for (arm, next) in (0..).zip(self.cfg.successors(block)) {
            self.reached[next.index()] = taken.is_none_or(|taken| taken == arm);
        }
    }

    /// A condition that was computed in this block has already been tried with the facts of this block.
    fn truth(&mut self, condition: NodeId, block: BlockId) -> Option<bool> {
        if self.schedule.block_of(condition) == Some(block) && matches!(self.graph.op(condition), Op::Compare(_)) {
            self.facts.stamp(condition).truth()
        } else {
            self.facts.truth(condition)
        }
    }

    fn visit_switch(&mut self, block: BlockId, switch: NodeId, table: TableId) {
        let (table, key) = (self.graph.switch_table(table), self.facts.best(self.graph.tested(switch)));
        let stamps = switches::arm_stamps(table, key);
        if stamps.iter().any(|stamp| stamp.is_empty()) || table.cases().iter().any(|&(value, _)| !key.contains(value)) {
            self.plan.switches.push((switch, key));
        }
        for (&arm, stamp) in self.cfg.successors(block).iter().zip(stamps) {
            self.reached[arm.index()] = !stamp.is_empty();
            self.keys.insert(arm, stamp);
        }
    }

    fn visit_value(&mut self, node: NodeId, op: Op) {
        let graph = self.graph;
        match op {
            Op::Phi | Op::Load(_) => {}
            Op::Compare(_) => {
                let outcome = self.facts.truth(node);
                self.facts.define(node, Stamp::boolean(outcome));
            }
            Op::Select if self.visit_select(node) => return,
            _ => self.facts.evaluate(node),
        }
        if op.is_guarded() && graph.stage() == Stage::Floating {
            self.plan.places.push((node, self.facts.point));
        }
        if let Some(bits) = self.constant(node) {
            return self.plan.rewrites.push((node, Rewrite::Constant(bits)));
        }
        match (op, graph.inputs(node)) {
            (Op::Phi, _) => return,
            (Op::Refine(stamp), &[guard, value]) => {
                return self.raise_refinement(node, guard, value, graph.stamp(stamp));
            }
            (Op::Divide(op), &[_, a, b]) if op.is_signed() && self.is_non_negative(b) && self.is_non_negative(a) => {
                self.facts.define(node, Stamp::signed(graph.ty(node), 0, i64::MAX));
                self.plan.rewrites.push((node, Rewrite::Unsigned));
            }
            _ => {}
        }
        self.substitute_inputs(node);
    }

    fn is_non_negative(&mut self, value: NodeId) -> bool {
        self.facts.best(value).min() >= 0 || self.facts.is_non_negative(value)
    }

    /// Returns whether the select is decided.
    fn visit_select(&mut self, select: NodeId) -> bool {
        let Some(Select { condition, on_true, on_false, .. }) = self.graph.as_select(select) else { return false };
        let Some(truth) = self.facts.truth(condition) else {
            self.facts.assume_extremum(select, condition, on_true, on_false);
            return false;
        };
        self.facts.define(select, self.facts.stamp(if truth { on_true } else { on_false }));
        self.plan.rewrites.push((select, Rewrite::Choice(truth)));
        true
    }

    /// Ties a refinement to the first point that proves it, so that the loads on it can leave loops.
    fn raise_refinement(&mut self, refinement: NodeId, guard: NodeId, value: NodeId, promised: Stamp) {
        let value = self.graph.unrefined(value);
        let proof = self.facts.known_since(value);
        if self.facts.learnt(value).is_some_and(|known| known.is_subset_of(promised))
            && self.graph.stage() == Stage::Floating
            && guard != Graph::ANYWHERE
            && proof != guard
            && self.cfg.dominates(proof, guard)
        {
            self.plan.rewrites.push((refinement, Rewrite::Guard(proof)));
        }
    }

    fn substitute_inputs(&mut self, node: NodeId) {
        for (index, &input) in self.graph.inputs(node).iter().enumerate() {
            if let Some(bits) = self.constant(input) {
                self.plan.rewrites.push((node, Rewrite::ConstantInput { index, bits }));
            }
        }
    }

    /// An address is left alone while loads float: one that its type makes safe would be free to read null.
    #[inline]
    fn constant(&self, value: NodeId) -> Option<i64> {
        let stamp = self.facts.learnt(value)?;
        let allowed =
            || self.options.substitute_constants && (stamp.ty() != Type::Ptr || self.graph.stage() == Stage::Fixed);
        stamp.as_constant().filter(|_| allowed())
    }
}
