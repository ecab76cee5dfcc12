//! Nested branches and loops, over blocks and jumps.

use super::{Block, Builder, Value};

#[derive(Clone, Copy, Debug)]
pub(super) enum Construct {
    If { otherwise: Option<Block>, end: Block },
    Loop { header: Block, step: Option<Block>, end: Block },
}

impl Builder<'_> {
    /// Starts code that runs if `condition` is true. [`Self::end_if`] ends it.
    #[track_caller]
    pub fn begin_if(&mut self, condition: Value) {
        let (then, otherwise, end) = (self.block(), self.block(), self.block());
        self.branch(condition, then, otherwise);
        self.switch_to(then);
        self.constructs.push(Construct::If { otherwise: Some(otherwise), end });
    }

    /// Starts the code that runs if the innermost `if`'s condition is false.
    #[track_caller]
    pub fn begin_else(&mut self) {
        let Some(&Construct::If { otherwise: Some(otherwise), end }) = self.constructs.last() else {
            return self.fail("`begin_else` has no `begin_if`");
        };
        self.jump(end);
        self.switch_to(otherwise);
        self.replace_construct(Construct::If { otherwise: None, end });
    }

    /// Ends the innermost `if`.
    #[track_caller]
    pub fn end_if(&mut self) {
        if let Some(Construct::If { otherwise: Some(_), .. }) = self.constructs.last() {
            self.begin_else();
        }
        let Some(Construct::If { end, .. }) = self.constructs.pop() else {
            return self.fail("`end_if` has no `begin_if`");
        };
        self.jump(end);
        self.switch_to(end);
    }

    /// Starts code that repeats until a break. [`Self::end_loop`] ends it.
    #[track_caller]
    pub fn begin_loop(&mut self) {
        let (header, step, end) = (self.loop_header(), self.block(), self.block());
        self.jump(header);
        self.switch_to(header);
        self.constructs.push(Construct::Loop { header, step: Some(step), end });
    }

    /// Starts the last part of the innermost loop, where [`Self::continue_loop`] goes: the step of a `for`.
    #[track_caller]
    pub fn begin_step(&mut self) {
        let Some(&Construct::Loop { header, step: Some(step), end }) = self.constructs.last() else {
            return self.fail("`begin_step` has no `begin_loop`");
        };
        self.jump(step);
        self.switch_to(step);
        self.replace_construct(Construct::Loop { header, step: None, end });
    }

    /// Ends the innermost loop, and goes on where its breaks lead.
    #[track_caller]
    pub fn end_loop(&mut self) {
        if let Some(Construct::Loop { step: Some(_), .. }) = self.constructs.last() {
            self.begin_step();
        }
        let Some(Construct::Loop { header, end, .. }) = self.constructs.pop() else {
            return self.fail("`end_loop` has no `begin_loop`");
        };
        self.jump(header);
        self.seal(header);
        self.switch_to(end);
    }

    /// Leaves the innermost loop.
    #[track_caller]
    pub fn break_loop(&mut self) {
        if let Some((_, end)) = self.loop_targets() {
            self.jump(end);
        }
    }

    /// Leaves the innermost loop if `condition` is false, and otherwise goes on.
    #[track_caller]
    pub fn break_unless(&mut self, condition: Value) {
        let Some((_, end)) = self.loop_targets() else { return };
        if let Some(from) = self.go_on_if(condition) {
            self.connect(from, end);
        }
    }

    /// Goes to the step of the innermost loop, or from the step to its start.
    #[track_caller]
    pub fn continue_loop(&mut self) {
        if let Some((next, _)) = self.loop_targets() {
            self.jump(next);
        }
    }

    /// Where a continue goes, and where a break does.
    #[track_caller]
    fn loop_targets(&mut self) -> Option<(Block, Block)> {
        let targets = self.constructs.iter().rev().find_map(|construct| match *construct {
            Construct::Loop { header, step, end } => Some((step.unwrap_or(header), end)),
            Construct::If { .. } => None,
        });
        if targets.is_none() {
            self.fail("a break or continue is outside any loop");
        }
        targets
    }

    fn replace_construct(&mut self, construct: Construct) {
        self.constructs.pop();
        self.constructs.push(construct);
    }
}
