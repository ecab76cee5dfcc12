//! Emission: lays out the blocks, and walks them for a processor's [`Encoder`].

mod buffer;
mod frame;
mod layout;
mod switch;
mod wide;

use regalloc2::{Allocation, Edit, Output, ProgPoint};
use shoal_ir_graph::fold::Words;
use shoal_ir_graph::{Graph, NodeId, Op};

use crate::Options;
use crate::alloc::SlotWidths;
use crate::code::{Code, Described, Origin};
use crate::machine::{Constant, Function, Inst, Kind};
use crate::registers::Reg;
pub use buffer::{Buffer, Jumps, Label};
pub use frame::Frame;
use layout::Layout;
pub use switch::SwitchStep;
pub use wide::Wideness;

/// What a processor must be able to write. The `places` of an instruction are those of its operands.
pub trait Encoder {
    /// What a jump can depend on.
    type Condition: Jumps;

    /// The buffer that [`Plan::buffer`] gave.
    fn buffer(&mut self) -> &mut Buffer<Self::Condition>;
    /// Writes an instruction that names no successor. One that leaves the function drops the frame, if it is open.
    fn instruction(&mut self, inst: &Inst, places: &[Allocation]);
    /// Writes one of the allocator's moves, which comes before `inst`. At least one side is a register, unless
    /// `from` is [`Allocation::none`], which stands for zero. It leaves the flags alone.
    fn transfer(&mut self, from: Allocation, to: Allocation, inst: &Inst);
    /// The condition under which a [`Kind::Branch`] takes its first successor, or if not `holds`, its second.
    fn condition(&self, inst: &Inst, places: &[Allocation], holds: bool) -> Self::Condition;
    /// Writes a part of a [`Kind::Switch`].
    fn switch_step(&mut self, step: SwitchStep, places: &[Allocation]);
    /// Writes the prologue.
    fn open_frame(&mut self);
    /// Notes that the code from here on is reached with the frame open, or not.
    fn assume_frame(&mut self, is_open: bool);
}

/// Where the allocator has put an operand.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// In a register.
    Reg(Reg),
    /// In the frame, at this offset.
    Spilled(i32),
    /// Nowhere, as it can be built. One that is an address is only ever moved to a register.
    Constant(Constant),
}

/// A function with its registers, its frame and the order of its blocks settled.
pub struct Plan<'a> {
    graph: &'a Graph,
    function: &'a Function,
    allocation: &'a Output,
    widths: SlotWidths,
    keeps_positions: bool,
    is_plain: bool,
    frame: Frame,
    layout: Layout<'a>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(
        graph: &'a Graph,
        function: &'a Function,
        allocation: &'a Output,
        widths: SlotWidths,
        options: &Options,
    ) -> Self {
        let edits = first_edits(function, allocation);
        let frame = Frame::new(function, allocation, &edits, !options.fast);
        let layout = Layout::new(graph, function, &frame, edits, options.fast);
        Self {
            graph,
            function,
            allocation,
            widths,
            keeps_positions: options.positions,
            is_plain: options.fast,
            frame,
            layout,
        }
    }

    /// The graph that the function was selected from.
    #[inline]
    pub fn graph(&self) -> &'a Graph {
        self.graph
    }

    /// The function's frame.
    #[inline]
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The buffer to write this function to.
    pub fn buffer<J: Jumps>(&self) -> Buffer<J> {
        let mut buffer = Buffer::with_labels(self.function.blocks.len());
        self.function.vector_constants.iter().for_each(|words| buffer.vector(words));
        buffer
    }

    /// The bits of a [`Constant::Vector`], and their offset from [`Referent::Table`](crate::code::Referent::Table).
    pub fn vector_constant(&self, index: u32) -> (Words, i32) {
        (self.function.vector_constants[index as usize], index as i32 * size_of::<Words>() as i32)
    }

    /// How many bytes a float register takes from `place`, or leaves there, if that is no register.
    #[inline]
    pub fn width(&self, place: Allocation) -> Option<u8> {
        place.is_stack().then(|| match self.function.constants.get(place.index()) {
            Some((vreg, _)) => self.function.width(vreg.vreg()),
            None => self.widths.bytes(place.index()),
        })
    }

    /// What one of the allocator's places stands for.
    #[inline]
    pub fn home(&self, place: Allocation) -> Home {
        if let Some(preg) = place.as_reg() {
            return Home::Reg(Reg::of(preg));
        }
        let constants = &self.function.constants;
        match constants.get(place.index()) {
            Some(&(_, constant)) => Home::Constant(constant),
            None => Home::Spilled(self.frame.spills + 8 * (place.index() - constants.len()) as i32),
        }
    }

    /// The stack map of `inst`, if it is a call that references outlive: their number, and then each one's offset from
    /// the stack pointer, all in four bytes.
    #[inline]
    pub fn stack_map(&self, inst: &Inst, places: &[Allocation]) -> Option<Vec<u8>> {
        if inst.kind != Kind::Call || self.function.references.is_empty() {
            return None;
        }
        let in_frame =
            |&place: &Allocation| if let Home::Spilled(offset) = self.home(place) { Some(offset) } else { None };
        let offsets: Vec<i32> = places.iter().filter_map(in_frame).collect();
        let words = [offsets.len() as i32].into_iter().chain(offsets.iter().copied());
        (!offsets.is_empty()).then(|| words.flat_map(i32::to_le_bytes).collect())
    }

    /// Notes that the code from here on is there for `node`.
    pub fn mark<J: Jumps>(&self, buffer: &mut Buffer<J>, node: NodeId) {
        if self.keeps_positions {
            // Only the control nodes of unoptimized code keep to the order of the source.
            let is_step = !self.is_plain || self.graph.op(node).is_control();
            buffer.origin(Origin { node, position: self.graph.position(node), is_step });
        }
    }

    /// Adds to `code` what backtraces and debuggers need to know of the whole function.
    pub(crate) fn describe(&self, code: &mut Code) {
        (code.position, code.entry_depth) = (self.graph.position(Graph::START), self.frame.depth(false) as u32);
        let Some(locals) = self.graph.locals().filter(|_| self.keeps_positions) else { return };
        let mut slots = vec![None; self.graph.slots().len()];
        for node in self.graph.nodes().filter(|&node| self.graph.is_used(node)) {
            if let Op::SlotAddr(slot) = self.graph.op(node) {
                let offset = self.frame.locals() + self.function.slot_offsets[slot.index()];
                slots[slot.index()] = Some(offset - self.frame.depth(true));
            }
        }
        code.described = Some(Box::new(Described { locals: locals.clone(), slots }));
    }

    /// Has `encoder` write all the blocks.
    pub fn emit(&self, encoder: &mut impl Encoder) {
        let order = &self.layout.order;
        let mut loops = self.layout.loops.iter().peekable();
        let mut loop_end = None;
        for (place, &block) in order.iter().enumerate() {
            if let Some(&(_, last)) = loops.next_if(|&&(first, _)| first == place) {
                let end = encoder.buffer().label();
                encoder.buffer().align_loop(end);
                loop_end = Some((last, end));
            }
            encoder.buffer().bind(Label(block));
            encoder.assume_frame(self.frame.is_open_at(block as usize));
            self.block_and_copies(encoder, block as usize, order.get(place + 1).map(|&next| Label(next)));
            if let Some((_, end)) = loop_end.take_if(|&mut (last, _)| last == place) {
                encoder.buffer().bind(end);
            }
        }
    }

    /// Emits `block`, and any copies that stand in for its jump.
    fn block_and_copies(&self, encoder: &mut impl Encoder, mut block: usize, next: Option<Label>) {
        let jumps = self.function.successors(block).len() == 1 && Some(self.successor(block, 0)) != next;
        for copy in if jumps { self.layout.copies(block) } else { Default::default() } {
            self.block(encoder, block, Some(Label(copy)));
            block = copy as usize;
        }
        self.block(encoder, block, next);
    }

    /// Emits `block`, which the code of `next` follows.
    fn block(&self, encoder: &mut impl Encoder, block: usize, next: Option<Label>) {
        let function = self.function;
        let insts = function.blocks[block].insts.range();
        if self.frame.opens_before(block) {
            self.mark(encoder.buffer(), function.insts[insts.start].node);
            encoder.open_frame();
        }
        let firsts = &self.layout.edits;
        let mut edits = &self.allocation.edits[firsts[block] as usize..firsts[block + 1] as usize];
        for index in insts {
            let inst = &function.insts[index];
            self.mark(encoder.buffer(), inst.node);
            let before = ProgPoint::before(regalloc2::Inst::new(index));
            while let [(point, Edit::Move { from, to }), rest @ ..] = edits
                && *point <= before
            {
                encoder.transfer(*from, *to, inst);
                edits = rest;
            }
            let places = self.allocation.inst_allocs(regalloc2::Inst::new(index));
            let goes_to = match inst.kind {
                Kind::Jump => {
                    if self.frame.opens_after(block) {
                        encoder.open_frame();
                    }
                    self.successor(block, 0)
                }
                Kind::Branch => {
                    let taken = self.arm_to_jump_to(block, next);
                    let condition = encoder.condition(inst, places, taken == 0);
                    encoder.buffer().jump_if(condition, self.successor(block, taken));
                    self.successor(block, 1 - taken)
                }
                Kind::Switch(table) => {
                    return switch::emit(encoder, self.graph.switch_table(table), places, |arm| {
                        self.successor(block, arm)
                    });
                }
                _ => {
                    encoder.instruction(inst, places);
                    continue;
                }
            };
            if Some(goes_to) != next {
                encoder.buffer().jump(goes_to);
            }
        }
    }

    #[inline]
    fn successor(&self, block: usize, index: usize) -> Label {
        Label(self.layout.successor(block, index))
    }

    /// The arm of a branch that gets the conditional jump: the one that does not follow, or else the likelier.
    #[inline]
    fn arm_to_jump_to(&self, block: usize, next: Option<Label>) -> usize {
        let follows = |arm: usize| Some(self.successor(block, arm)) == next;
        let frequency = |arm: usize| self.function.blocks[self.function.successors(block)[arm].index()].frequency;
        usize::from(follows(0) || !follows(1) && frequency(1) > frequency(0))
    }
}

/// For each block, where its moves start among the allocator's.
fn first_edits(function: &Function, allocation: &Output) -> Vec<u32> {
    let mut firsts = Vec::with_capacity(function.blocks.len() + 1);
    let mut next = 0;
    firsts.push(0);
    for block in &function.blocks {
        next += allocation.edits[next..].iter().take_while(|(point, _)| point.inst().0 < block.insts.end).count();
        firsts.push(next as u32);
    }
    firsts
}
