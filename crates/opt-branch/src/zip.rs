//! If-conversion of arms that do the same things to different values, as the two sides of a merge sort do.
//!
//! ```text
//! if c: check i < n; t[k] = a[i]           check (c ? i : j) < n
//! else: check j < n; t[k] = a[j]     =>    t[k] = a[c ? i : j]
//! ```
//!
//! Each path then makes just the accesses that it made before, so nothing is speculated. A check that fails leads to
//! the original branch, which reports it from its own place.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Emit, Graph, Hint, NodeId, Op, Report, Target};

use crate::select::price_of_select;

/// The most checks and stores that an arm may have, and the most values that may hang on them.
const MAX_STEPS: usize = 6;
const MAX_VALUES: usize = 32;
/// The most that the selects and both sides' own arithmetic may cost, in simple operations.
const BUDGET: u32 = 10;

/// An arm that makes some checks, then some stores, and then falls into a region.
struct Side {
    /// The arm, and then the control node after each check or store.
    points: Vec<NodeId>,
    checks: usize,
    region: NodeId,
    way: usize,
}

impl Side {
    fn of(graph: &Graph, arm: NodeId) -> Option<Self> {
        let (mut points, mut checks) = (vec![arm], 0);
        while points.len() <= MAX_STEPS {
            let next = graph.next_control(points[points.len() - 1])?;
            points.push(match graph.op(next.user) {
                Op::Region => return Some(Self { points, checks, region: next.user, way: next.index }),
                Op::Store(access) if !access.may_fault() => next.user,
                Op::Branch(_) if checks + 1 == points.len() => {
                    checks += 1;
                    let arms = [graph.arm(next.user, 0)?, graph.arm(next.user, 1)?];
                    arms[1 - arms.iter().position(|&arm| graph.arm_trap(arm).is_some())?]
                }
                _ => return None,
            });
        }
        None
    }

    /// Gives each value that needs the arm the index of the last point that it needs.
    fn rank_values(&self, graph: &Graph, ranks: &mut HashMap<NodeId, usize>) -> Option<()> {
        let limit = ranks.len() + MAX_VALUES;
        for (rank, &point) in self.points.iter().enumerate().rev() {
            let mut pending = vec![point];
            while let Some(node) = pending.pop() {
                for user in graph.users(node) {
                    if graph.op(user).may_reorder() && !ranks.contains_key(&user) {
                        ranks.insert(user, rank);
                        pending.push(user);
                    }
                    // A fault names its own place.
                    (ranks.len() <= limit && !graph.op(user).may_fault()).then_some(())?;
                }
            }
        }
        Some(())
    }

    /// What the check or store before the point with this index reads.
    fn operands<'g>(&self, graph: &'g Graph, index: usize) -> &'g [NodeId] {
        let point = self.points[index];
        graph.operands(if index <= self.checks { graph.test_of(point) } else { point })
    }
}

/// A value of each side.
type Pair = [NodeId; 2];

/// The two sides, and how their values become one.
struct Zipper<'a> {
    target: &'a Target,
    sides: [Side; 2],
    ranks: HashMap<NodeId, usize>,
    budget: u32,
    /// The pairs that differ, each after its operands, with whether it is a select rather than one operation.
    pairs: Vec<(Pair, bool)>,
}

/// Makes one straight path of the arms of `branch`, if they match. The graph then needs a sweep.
pub(crate) fn zip_arms(graph: &mut Graph, target: &Target, branch: NodeId, report: &mut Report) -> Option<()> {
    let Op::Branch(Hint::Unknown) = graph.op(branch) else { return None };
    let sides = [Side::of(graph, graph.arm(branch, 0)?)?, Side::of(graph, graph.arm(branch, 1)?)?];
    let [first, second] = sides.each_ref().map(|side| (side.region, side.checks, side.points.len()));
    let mut zipper = Zipper { target, sides, ranks: HashMap::default(), budget: BUDGET, pairs: Vec::new() };
    (first == second).then(|| zipper.plan(graph))??;
    report.remark(graph, branch, || "both sides do the same to different values, which selects now pick".into());
    zipper.emit(graph, branch);
    Some(())
}

impl Zipper<'_> {
    fn plan(&mut self, graph: &Graph) -> Option<()> {
        self.sides.iter().try_for_each(|side| side.rank_values(graph, &mut self.ranks))?;
        // Arms with nothing in them have a budget of their own.
        (self.sides[0].points.len() > 1 || !self.ranks.is_empty()).then_some(())?;
        for index in 1..self.sides[0].points.len() {
            let [a, b] = self.sides.each_ref().map(|side| graph.op(side.points[index]));
            let [left, right] = self.sides.each_ref().map(|side| side.operands(graph, index));
            (a == b && left.len() == right.len()).then_some(())?;
            left.iter().zip(right).try_for_each(|(&a, &b)| self.unite(graph, [a, b]))?;
        }
        graph.phis(self.sides[0].region).try_for_each(|phi| self.unite(graph, self.merged(graph, phi)))
    }

    fn merged(&self, graph: &Graph, phi: NodeId) -> Pair {
        self.sides.each_ref().map(|side| graph.phi_values(phi)[side.way])
    }

    /// Plans the one value that stands for `pair`. It recurses only through ranked values and comparisons.
    fn unite(&mut self, graph: &Graph, pair @ [a, b]: Pair) -> Option<()> {
        if a == b || self.pairs.iter().any(|&(known, _)| known == pair) {
            return Some(());
        }
        (graph.ty(a) == graph.ty(b)).then_some(())?;
        let (op, ranks) = (graph.op(a), pair.map(|value| self.ranks.get(&value).copied()));
        let is_alike = op == graph.op(b) && graph.inputs(a).len() == graph.inputs(b).len();
        let is_check = is_alike
            && matches!(op, Op::Compare(_))
            && graph.sole_user(a).is_some_and(|user| graph.op(user).ends_block());
        let is_select = ranks == [None; 2] && !is_check;
        if is_select {
            self.budget = self.budget.checked_sub(price_of_select(graph, self.target, pair)?)?;
        } else {
            // Two loads must see the same stores.
            let is_in_step = matches!(ranks, [Some(a), Some(b)] if a == b || a.max(b) <= self.sides[0].checks);
            (is_alike && (op.is_arithmetic() || op.is_guarded() && is_in_step)).then_some(())?;
            graph.operands(a).iter().zip(graph.operands(b)).try_for_each(|(&a, &b)| self.unite(graph, [a, b]))?;
        }
        self.pairs.push((pair, is_select));
        Some(())
    }

    fn emit(&self, graph: &mut Graph, branch: NodeId) {
        let [first, second] = &self.sides;
        let mut united =
            United { condition: graph.tested(branch), points: vec![graph.control(branch)], values: HashMap::default() };
        let failed = graph.at(branch).control(Op::Region, &[]);
        self.emit_values(graph, &mut united);
        for (index, &point) in first.points.iter().enumerate().skip(1) {
            let pairs = first.operands(graph, index).iter().zip(second.operands(graph, index));
            let mut inputs = vec![united.points[index - 1]];
            inputs.extend(pairs.map(|(&a, &b)| united.value([a, b])));
            united.points.push(match graph.op(point) {
                Op::Arm(passed) => {
                    let arms = graph.at(point).branch(Hint::Unknown, inputs[0], inputs[1]);
                    graph.push_input(failed, arms[1 - passed as usize]);
                    arms[passed as usize]
                }
                store => graph.at(point).control(store, &inputs),
            });
            self.emit_values(graph, &mut united);
        }

        for phi in graph.phis(first.region).collect::<Vec<NodeId>>() {
            graph.push_input(phi, united.value(self.merged(graph, phi)));
        }
        graph.push_input(first.region, united.points[united.points.len() - 1]);
        graph.set_control(branch, failed);
        // Some check has failed, so the last one does if no other.
        for side in self.sides.iter().filter(|side| side.checks > 0) {
            let passed = side.points[side.checks];
            graph.fold_branch(graph.test_of(passed), u32::from(matches!(graph.op(passed), Op::Arm(0))));
        }
    }

    /// Adds the values that can run from the latest point on.
    fn emit_values(&self, graph: &mut Graph, united: &mut United) {
        let (rank, point) = (united.points.len() - 1, united.points[united.points.len() - 1]);
        let is_due =
            |pair: &Pair| pair.iter().filter_map(|value| self.ranks.get(value)).max().map_or(0, |&last| last) == rank;
        for &(pair @ [a, b], is_select) in self.pairs.iter().filter(|(pair, _)| is_due(pair)) {
            let value = if is_select {
                graph.at(a).select(united.condition, a, b)
            } else {
                let (op, ty, operands) = (graph.op(a), graph.ty(a), graph.operands(a));
                let mut inputs = vec![point; graph.inputs(a).len() - operands.len()];
                inputs.extend(operands.iter().zip(graph.operands(b)).map(|(&a, &b)| united.value([a, b])));
                graph.at(a).add(op, ty, &inputs)
            };
            united.values.insert(pair, value);
        }
    }
}

/// The straight path, as far as it has been made.
struct United {
    condition: NodeId,
    points: Vec<NodeId>,
    values: HashMap<Pair, NodeId>,
}

impl United {
    fn value(&self, pair @ [a, b]: Pair) -> NodeId {
        if a == b { a } else { self.values[&pair] }
    }
}
