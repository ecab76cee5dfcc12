//! Blocks, loops and branches.
//!
//! A block that nothing branches to makes no merge: its values just stay on the stack.

use shoal_ir_graph::{Block, Value, Variable};
use smallvec::SmallVec;
use wasmparser::{BlockType, BrTable, Operator};

use super::body::Body;
use crate::{Error, ValType};

/// A merge of more branches than this is wide.
const NARROW: usize = 16;

/// A block, loop or `if` that has begun.
pub(super) struct Frame {
    /// The height of the stack, below the parameters.
    height: usize,
    is_loop: bool,
    /// How many loops there are around its code.
    loops: usize,
    /// Where a branch to it goes, once there is one.
    target: Option<Block>,
    /// A variable for each value that a branch to it carries.
    carried: SmallVec<[Variable; 1]>,
    /// For an `if` whose `else` has not begun: where it will, and with what parameters.
    otherwise: Option<(Block, Vec<Value>)>,
    /// How many branches go to it, and how often a local had been set before it.
    branches: usize,
    assignments: usize,
}

impl<'a> Body<'a> {
    /// The parameters and the results.
    pub(super) fn block_type(&self, ty: BlockType) -> (&'a [ValType], &'a [ValType]) {
        match ty {
            BlockType::Empty => (&[], &[]),
            BlockType::Type(result) => (&[], ValType::of(result).alone()),
            BlockType::FuncType(index) => {
                let ty = &self.code.module.types[index as usize];
                (ty.params(), ty.results())
            }
        }
    }

    /// Passes over an operator that cannot be reached, unless it ends the stretch of such.
    pub(super) fn skip(&mut self, operator: &Operator<'_>) {
        match (operator, self.skipped_blocks) {
            (Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. }, _) => self.skipped_blocks += 1,
            (Operator::Else, 0) => self.begin_else(),
            (Operator::End, 0) => self.end(),
            (Operator::End, _) => self.skipped_blocks -= 1,
            _ => {}
        }
    }

    /// A branch to the new frame carries values of these `types`.
    pub(super) fn begin_block(&mut self, params: &[ValType], types: &[ValType]) -> &mut Frame {
        self.code.b.begin_scope();
        let carried = types.iter().map(|ty| self.code.b.variable("operand", ty.ir())).collect();
        let height = self.stack.len() - params.len();
        let (target, otherwise, loops, assignments) = (None, None, self.loop_depth(), self.assignments);
        let frame = Frame { height, is_loop: false, loops, target, carried, otherwise, branches: 0, assignments };
        self.frames.push_mut(frame)
    }

    pub(super) fn begin_loop(&mut self, params: &[ValType]) {
        let header = self.code.b.loop_header();
        let frame = self.begin_block(params, params);
        (frame.is_loop, frame.loops, frame.target) = (true, frame.loops + 1, Some(header));
        self.jump_to_frame(0);
        self.arrive(header);
    }

    pub(super) fn begin_if(&mut self, ty: BlockType) {
        let (condition, (params, results)) = (self.pop_condition(), self.block_type(ty));
        let (then, otherwise, values) = (self.code.b.block(), self.code.b.block(), self.top(params.len()).to_vec());
        self.begin_block(params, results).otherwise = Some((otherwise, values));
        self.code.b.branch(condition, then, otherwise);
        self.code.b.switch_to(then);
    }

    /// Does nothing unless the innermost frame is an `if` that is still in its first arm.
    pub(super) fn begin_else(&mut self) {
        let Some((otherwise, params)) = self.innermost().otherwise.take() else { return };
        self.jump_to_frame(0);
        self.code.b.switch_to(otherwise);
        let height = self.innermost().height;
        self.stack.truncate(height);
        self.stack.extend(params);
    }

    pub(super) fn end(&mut self) {
        self.begin_else();
        match *self.innermost() {
            Frame { target: Some(header), is_loop: true, .. } => self.code.b.seal(header),
            Frame { target: Some(after), .. } => {
                self.jump_to_frame(0);
                self.arrive(after);
            }
            Frame { target: None, .. } => {}
        }
        let Frame { branches, assignments, .. } = *self.innermost();
        // The phis of a narrow merge have few inputs, and count as nodes.
        if branches > NARROW {
            self.merged_inputs += branches * self.locals.len().min(self.assignments - assignments);
        }
        self.frames.pop();
        self.code.b.end_scope();
    }

    /// Goes on at the innermost frame's target, with what was carried there.
    fn arrive(&mut self, target: Block) {
        let frame = &self.frames[self.frames.len() - 1];
        self.code.b.switch_to(target);
        self.stack.truncate(frame.height);
        self.stack.extend(frame.carried.iter().map(|&variable| self.code.b.read(variable)));
    }

    pub(super) fn jump(&mut self, depth: u32) {
        if depth as usize == self.frames.len() - 1 { self.leave_function() } else { self.jump_to_frame(depth) }
    }

    fn jump_to_frame(&mut self, depth: u32) {
        if self.code.b.is_reachable() {
            let target = self.prepare_branch(depth);
            self.code.b.jump(target);
        }
    }

    pub(super) fn jump_if(&mut self, depth: u32) {
        let condition = self.pop_condition();
        let (target, next) = (self.prepare_branch(depth), self.code.b.block());
        self.code.b.branch(condition, target, next);
        self.code.b.switch_to(next);
    }

    pub(super) fn jump_by_table(&mut self, table: &BrTable<'_>) -> Result<(), Error> {
        let key = self.pop();
        let mut cases = Vec::with_capacity(table.len() as usize);
        for (case, depth) in (0..).zip(table.targets()) {
            let depth = depth?;
            if depth != table.default() {
                cases.push((case, self.prepare_branch(depth)));
            }
        }
        let default = self.prepare_branch(table.default());
        self.code.b.switch(key, &cases, default);
        Ok(())
    }

    /// Gives a frame's variables the values that a branch would carry, and says where it would go. They are read only
    /// there, so this does no harm if the branch is not taken.
    fn prepare_branch(&mut self, depth: u32) -> Block {
        let index = self.frames.len() - 1 - depth as usize;
        let count = self.frames[index].carried.len();
        self.top(count);
        // What is carried out of a nest passes through each loop's phis.
        self.merged_inputs += self.loop_depth() - self.frames[index].loops;
        let (frame, b) = (&mut self.frames[index], &mut self.code.b);
        for (&variable, &value) in frame.carried.iter().zip(&self.stack[self.stack.len() - count..]) {
            b.assign(variable, value);
        }
        frame.branches += 1;
        *frame.target.get_or_insert_with(|| b.block())
    }

    fn loop_depth(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.loops)
    }

    fn innermost(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("validation has matched the ends")
    }
}
