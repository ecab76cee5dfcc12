//! Reading and editing the control flow.

use smallvec::SmallVec;

use crate::{Graph, NodeId, Op, Role, Stage, TrapCause, Use};

impl Graph {
    /// The edge by which control leaves `node`, which must not end a block. Takes O(uses of `node`).
    pub fn next_control(&self, node: NodeId) -> Option<Use> {
        self.uses(node).find(|edge| self.op(edge.user).is_control())
    }

    /// One arm of a branch or switch.
    pub fn arm(&self, branch: NodeId, index: u32) -> Option<NodeId> {
        self.users(branch).find(|&user| matches!(self.op(user), Op::Arm(found) if found == index))
    }

    /// The phis of `region`.
    pub fn phis(&self, region: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.users(region).filter(|&user| matches!(self.op(user), Op::Phi))
    }

    /// The loads that may fault just after control node `point`. Whatever drops or skips the point must keep them.
    #[inline]
    pub fn faulting_loads(&self, point: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        let edges = self.uses(point).take_while(|_| self.has_faulting_loads);
        edges.filter(|&edge| self.op(edge.user).may_fault() && self.role(edge) == Role::Guard).map(|edge| edge.user)
    }

    /// Whether `node` is one of the [`Self::faulting_loads`] of its guard.
    #[inline]
    pub(crate) fn is_faulting_load(&self, node: NodeId) -> bool {
        matches!(self.op(node), Op::Load(access) if access.may_fault())
    }

    /// The cause, if `arm` does nothing but trap, and perhaps compute the trap's details. Takes O(uses of `arm`).
    pub fn arm_trap(&self, arm: NodeId) -> Option<TrapCause> {
        let next = self.next_control(arm)?.user;
        match self.op(next) {
            // A detail that is read from memory here is more than that.
            Op::Trap(_) if !self.trap_details(next).is_empty() && self.sole_user(arm).is_none() => None,
            Op::Trap(cause) if self.faulting_loads(arm).next().is_none() => Some(cause),
            _ => None,
        }
    }

    /// Deletes a branch or switch that always takes arm `taken`. What hung on that arm is tied to the control point
    /// where the test stood. The other arms become regions that nothing enters, for [`Self::sweep`] to collect.
    ///
    /// Fold a chain of tests from the top, so that no use moves twice. In a scheduled graph blocks are not joined: the
    /// taken arm becomes a region with one predecessor.
    pub fn fold_branch(&mut self, branch: NodeId, taken: u32) {
        let control = self.control(branch);
        for arm in self.users(branch).collect::<SmallVec<[NodeId; 2]>>() {
            if self.op(arm) != Op::Arm(taken) {
                self.cut_off(arm);
            } else if self.stage == Stage::Floating {
                self.replace(arm, control);
            } else {
                self.set_op(arm, Op::Region);
                self.set_control(arm, control);
            }
        }
        self.remove(branch);
    }

    /// Detaches `arm` from its branch or switch, leaving a region that nothing enters.
    pub fn cut_off(&mut self, arm: NodeId) {
        self.swap_remove_input(arm, 0);
        self.set_op(arm, Op::Region);
    }

    /// Takes an effect whose results are unused out of the control chain. What hung on it hangs on its predecessor.
    pub fn bypass(&mut self, effect: NodeId) {
        for result in self.results(effect).collect::<SmallVec<[NodeId; 2]>>() {
            self.remove(result);
        }
        self.replace(effect, self.control(effect));
    }

    /// Drops a predecessor of `region`, and the matching input of each phi. The last predecessor takes its place.
    pub fn remove_predecessor(&mut self, region: NodeId, index: usize) {
        for phi in self.phis(region).collect::<SmallVec<[NodeId; 8]>>() {
            self.swap_remove_input(phi, index + 1);
        }
        self.swap_remove_input(region, index);
    }
}
