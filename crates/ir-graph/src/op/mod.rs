//! The operations, with their inputs and meaning.

/// Declares an enumeration whose variants have a spelling in the text form.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling in the text form.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

mod arithmetic;
mod control;
mod memory;
mod vector;

pub use arithmetic::{BinaryOp, Cond, DivideOp, FloatCond, TernaryOp, UnaryOp};
pub use control::{Hint, TrapCause};
pub use memory::{Access, AliasClass, AtomicOp, Layout};
pub use vector::{Reduction, Shape, VectorOp};

use crate::{DataId, FuncId, SlotId, StampId, TableId, Type};

/// What a node does. Each variant lists its inputs in order.
///
/// A *guard* or *state* input names any control node, or [`Op::Anywhere`]. The node may not run before its guard, and
/// is safe at every point that the guard and its other inputs dominate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `()`: the function's entry. It begins a block.
    Start,
    /// `(predecessors...)`: where paths merge, loop headers included. It begins a block.
    Region,
    /// `(control, condition)`: takes arm 0 if the integer condition is not zero, else arm 1.
    Branch(Hint),
    /// `(control, key)`: takes the arm that the table gives for the integer key, else arm 0.
    Switch(TableId),
    /// `(branch or switch)`: one of its ways out, each of which has exactly one. It begins a block.
    Arm(u32),
    /// `(control, values...)`: leaves the function.
    Return,
    /// `(control, operands...)`: ends the program with a run-time error, after the module's trap hook. See [`crate::TrapReads`].
    ///
    /// If the cause is [`TrapCause::Own`], the operand is its code, an `i32` constant. Otherwise it has none, or the
    /// `i64` values that [`TrapCause::detail_words`] names.
    Trap(TrapCause),
    /// `(control, value, base, index?)`: writes the value at the address that the [`Access`] gives.
    Store(Access),
    /// `(control, destination, source, length)`: copies an `i64` count of bytes of this class. The ranges may overlap.
    Copy(AliasClass),
    /// `(control, length?)`: fresh zeroed memory, 8-aligned. Its address is its [`Op::Result`]. Only a
    /// [`crate::Collection`] frees it.
    ///
    /// The `i64` length is there exactly if the layout is an array's. It must be below 2^32.
    Alloc(Layout),
    /// `(control, arguments...)`: calls a function of the module. A variadic one takes further arguments of any type.
    Call(FuncId),
    /// `(control, callee, arguments...)`: calls an address, with the signature that the arguments and result imply.
    CallIndirect {
        /// Whether the callee is variadic.
        variadic: bool,
    },

    /// `(region, values...)`: the value that belongs to the predecessor by which the region was entered.
    Phi,
    /// `(call, allocation, volatile load or atomic access)`: the value that it gives, or the first of several. Each has at most one.
    Result,

    /// `()`: as a guard, no condition; as a state, memory that never changes.
    Anywhere,
    /// `()`: the parameter with this index.
    Param(u32),
    /// `()`: a constant of any type, as [`Type::wrap`] of its bits. A vector has them in each of its words.
    Const(i64),
    /// `()`: the address of a function.
    FuncAddr(FuncId),
    /// `()`: the address of a data object.
    DataAddr(DataId),
    /// `()`: the address of a stack slot, whose contents are unspecified until written.
    SlotAddr(SlotId),

    /// `(operand)`: an operation or a conversion to the node's type.
    Unary(UnaryOp),
    /// `(left, right)`: both of the node's type, except in [`BinaryOp::PtrAdd`].
    Binary(BinaryOp),
    /// `(left, right)`: compares two integers or addresses of one type, giving an `i8` 1 or 0.
    Compare(Cond),
    /// `(left, right)`: compares two floats of one type, giving an `i8` 1 or 0.
    FloatCompare(FloatCond),
    /// `(condition, if not zero, if zero)`: the condition is any integer.
    Select,
    /// `(guard, dividend, divisor)`: integer division or remainder.
    Divide(DivideOp),
    /// `(guard, state, base, index?)`: reads the address that the [`Access`] gives, in memory as it is after `state`.
    ///
    /// Nothing may overwrite those bytes between `state` and the earliest point that the inputs allow. With
    /// [`Op::Anywhere`] as its guard, the load is safe wherever its base is defined; so a base that a test made safe
    /// must come through a [`Op::Refine`].
    ///
    /// One that [may fault](Access::faulting) does not float: it runs just after its guard, even if nothing uses it.
    Load(Access),
    /// `(guard, value)`: the same value, known to lie in the stamp wherever the guard dominates.
    Refine(StampId),

    /// What is left in the place of a removed node.
    Removed,

    /// `(control, base, index?)`: reads a value of this type, which is its [`Op::Result`], once each time that control
    /// comes here. Something outside the program may see it or change it, so it counts as a write of its class too.
    VolatileLoad(Access, Type),
    /// `(control, value, base, index?)`: writes the value, likewise. It counts as a read of its class too.
    VolatileStore(Access),
    /// `(control, destination, byte, length)`: sets an `i64` count of bytes of this class to the `i8`.
    Fill(AliasClass),
    /// `(call)`: leaves the function with whatever the call gives. The callee takes the place of this function's frame,
    /// so a chain of such calls needs bounded stack. Nothing else may hang on the call.
    TailReturn,
    /// `(call)`: a result after the first. Each index has at most one. [`Op::result`] makes it.
    LaterResult {
        /// Its place among the results, from 1.
        index: u8,
        /// How many of the earlier results are floats or vectors, which an indirect call may not show otherwise.
        floats_before: u8,
    },
    /// `(first, second, third)`: all of the node's type.
    Ternary(TernaryOp),
    /// `(control, address, operands...)`: an access to a value of this type. Unless it is a store, its [`Op::Result`] is
    /// what was there.
    Atomic(AtomicOp, Type),
    /// `(control)`: every thread sees the accesses before it happen before those after it.
    Fence,
    /// `(operands...)`: those that its [signature](VectorOp::signature) names.
    Vector(VectorOp, Shape),
    /// `(control, mask, base, index?)`: its [`Op::Result`] has the lanes whose top bit is set in the mask, and zero in
    /// the others, whose bytes need not exist.
    MaskedLoad(Access, Shape),
    /// `(control, value, mask, base, index?)`: writes just those lanes.
    MaskedStore(Access, Shape),
}

impl Op {
    /// The operation for the result that follows results of these types.
    pub fn result(earlier: &[Type]) -> Self {
        let floats_before = earlier.iter().filter(|ty| ty.uses_float_registers()).count() as u8;
        if earlier.is_empty() { Op::Result } else { Op::LaterResult { index: earlier.len() as u8, floats_before } }
    }

    /// For a result: how many come before it, and how many of those are floats.
    #[inline]
    pub fn result_place(self) -> Option<(usize, usize)> {
        match self {
            Op::Result => Some((0, 0)),
            Op::LaterResult { index, floats_before } => Some((index.into(), floats_before.into())),
            _ => None,
        }
    }

    /// Whether the node is one of the values that an effect gives.
    #[inline]
    pub fn is_result(self) -> bool {
        matches!(self, Op::Result | Op::LaterResult { .. })
    }

    /// Whether the node goes back to the function's caller.
    #[inline]
    pub fn is_return(self) -> bool {
        matches!(self, Op::Return | Op::TailReturn)
    }

    /// Whether the node is a load or store that [may fault](Access::faulting).
    #[inline]
    pub fn may_fault(self) -> bool {
        matches!(self, Op::Load(access) | Op::Store(access) if access.may_fault())
    }

    /// Whether the node is a link of the control flow.
    #[inline]
    pub fn is_control(self) -> bool {
        self.begins_block() || self.ends_block() || self.is_effect()
    }

    /// Whether the node is the first of its block.
    #[inline]
    pub fn begins_block(self) -> bool {
        matches!(self, Op::Start | Op::Region | Op::Arm(_))
    }

    /// Whether the node is the last of its block. A block without such a node falls into a region.
    #[inline]
    pub fn ends_block(self) -> bool {
        matches!(self, Op::Branch(_) | Op::Switch(_) | Op::Return | Op::TailReturn | Op::Trap(_))
    }

    /// Whether the node is a step in the middle of a block's control chain.
    #[inline]
    pub fn is_effect(self) -> bool {
        matches!(self, Op::Store(_) | Op::Alloc(_) | Op::Copy(_) | Op::Fill(_) | Op::Atomic(..) | Op::Fence)
            || matches!(self, Op::VolatileLoad(..) | Op::VolatileStore(_) | Op::MaskedLoad(..) | Op::MaskedStore(..))
            || self.is_call()
    }

    /// For an effect that passes do not look into: the one class that it may both read and write.
    #[inline]
    pub fn touched_class(self) -> Option<AliasClass> {
        match self {
            Op::Copy(class) | Op::Fill(class) => Some(class),
            Op::VolatileLoad(access, _) | Op::VolatileStore(access) | Op::MaskedStore(access, _) => {
                Some(access.class())
            }
            Op::Atomic(..) | Op::Fence => Some(AliasClass::ANY),
            _ => None,
        }
    }

    /// Whether the node is a direct or indirect call.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call(_) | Op::CallIndirect { .. })
    }

    /// Whether the node has no inputs and belongs to no block. A graph holds each leaf once.
    #[inline]
    pub fn is_leaf(self) -> bool {
        matches!(self, Op::Anywhere | Op::Param(_) | Op::Const(_) | Op::FuncAddr(_) | Op::DataAddr(_) | Op::SlotAddr(_))
    }

    /// Whether the node is a function of its operands alone.
    #[inline]
    pub fn is_arithmetic(self) -> bool {
        matches!(
            self,
            Op::Unary(_)
                | Op::Binary(_)
                | Op::Ternary(_)
                | Op::Compare(_)
                | Op::FloatCompare(_)
                | Op::Select
                | Op::Vector(..)
        )
    }

    /// Whether input 0 is a guard.
    #[inline]
    pub fn is_guarded(self) -> bool {
        matches!(self, Op::Divide(_) | Op::Load(_) | Op::Refine(_))
    }

    /// Whether the node may be reordered: it floats, and a schedule chooses its place.
    #[inline]
    pub fn may_reorder(self) -> bool {
        self.is_arithmetic() || self.is_guarded()
    }

    /// Whether the node goes when nothing uses it. For effects, ask [`crate::Symbols::may_remove`].
    #[inline]
    pub fn may_remove(self) -> bool {
        self.may_reorder() && !self.may_fault() || self.is_result() || matches!(self, Op::Phi)
    }
}
