//! What only x86 needs to know of an instruction: its opcode, its fields and its address.

use iced_x86::{Code, OpKind};
use shoal_codegen::code::Referent;
use shoal_codegen::machine::{Constant, Kind};
use shoal_ir_graph::{DataId, TableId, TrapCause};

use crate::x86::{Condition, Size};

/// The details of one function's instructions.
#[derive(Default)]
pub(crate) struct Instructions {
    /// By [`shoal_codegen::machine::Inst::detail`].
    pub(crate) details: Vec<Detail>,
    /// What instructions of [`Form::Constant`] build.
    pub(crate) built_constants: Vec<Constant>,
    /// Whether they include AVX's on vectors.
    pub(crate) uses_vex: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub(crate) form: Form,
    pub(crate) code: Code,
    pub(crate) fields: [Field; 4],
    /// Its registers are indices into the instruction's operands.
    pub(crate) address: Address<u8>,
    pub(crate) immediate: i32,
    /// Whether its node is an access that may fault, which this instruction makes.
    pub(crate) may_fault: bool,
}

/// How an instruction becomes code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Just its opcode and fields.
    Plain,
    /// The same, reading flags that the instruction before it set.
    ReadsFlags,
    /// A test of a register for the zero flag alone, which the instruction that computed it may have set already.
    TestZero,
    /// `result = left op right`, as a two-address instruction on whichever operand shares the result's register.
    Commutative,
    /// The same for a sum, which `lea` can put in any register. The right operand may be an immediate.
    Add,
    /// Clears its result first, as it would otherwise wait for the register's old value.
    IntToFloat,
    /// A double to a saturated `i64`.
    FloatToInt,
    /// Copies its second field to its first if the condition holds.
    FloatMoveIf(Condition),
    /// A minimum or maximum. The processor's is right but for equal operands and NaN, which are handled apart.
    FloatExtreme {
        is_single: bool,
        is_greater: bool,
    },
    /// Divides `rax` by its field. Unless the divisor is known to be safe, 0 and -1 are handled apart.
    Divide {
        signed: bool,
        safe: bool,
    },
    /// Just its opcode and fields, indivisibly.
    Locked,
    /// Applies its opcode to memory and a value, in a temporary, until a compare-exchange from `rax` succeeds.
    AtomicLoop,
    /// Asks the C library where this thread has the object.
    ThreadLocal(DataId),
    /// Builds the `immediate`-th of the function's built constants.
    Constant,
    /// Defines the parameters that arrive in registers, and the constants.
    Entry,
    /// Calls its field or else its address. A variadic callee is told how many vector registers it gets.
    Call {
        vectors: Option<u8>,
        has_stack_arguments: bool,
    },
    /// A call that drops the frame first, and so returns to this function's caller.
    TailCall {
        vectors: Option<u8>,
    },
    /// The same, with more arguments on the stack than this function has. They wait in the outgoing area.
    WideTailCall {
        vectors: Option<u8>,
        stack_bytes: u32,
    },
    TrapIf(Condition, TrapCause),
    Jump,
    /// Goes to the first successor if the condition holds.
    Branch(Condition),
    /// Its operands are the key, extended to 64 bits, and two temporaries.
    Switch(TableId),
    Return,
    Trap(TrapCause),
}

impl Form {
    #[inline]
    pub(crate) fn kind(self) -> Kind {
        match self {
            Form::Plain
            | Form::ReadsFlags
            | Form::TestZero
            | Form::IntToFloat
            | Form::FloatToInt
            | Form::FloatMoveIf(_)
            | Form::FloatExtreme { .. }
            | Form::Divide { .. }
            | Form::Locked
            | Form::AtomicLoop
            | Form::Constant => Kind::Plain,
            Form::TrapIf(..) => Kind::Check,
            Form::Commutative | Form::Add => Kind::Commutative,
            Form::Entry => Kind::Entry,
            Form::Call { .. } | Form::ThreadLocal(_) => Kind::Call,
            Form::TailCall { .. } | Form::WideTailCall { .. } => Kind::TailCall,
            Form::Jump => Kind::Jump,
            Form::Branch(_) => Kind::Branch,
            Form::Switch(table) => Kind::Switch(table),
            Form::Return => Kind::Return,
            Form::Trap(_) => Kind::Trap,
        }
    }

    pub(crate) fn reads_flags(self) -> bool {
        matches!(self, Form::ReadsFlags | Form::FloatMoveIf(_) | Form::TrapIf(..) | Form::Branch(_))
    }
}

/// One operand as the processor sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Field {
    None,
    /// Wherever the operand with this index is allocated.
    Operand(u8, Size),
    Memory,
    Immediate(OpKind),
}

/// `base + index * scale + offset`, over registers of type `R`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address<R> {
    pub(crate) base: Base<R>,
    pub(crate) index: Option<R>,
    pub(crate) scale: u8,
    pub(crate) offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base<R> {
    None,
    Reg(R),
    /// The graph's stack slots.
    Locals,
    /// The parameters that arrive on the stack.
    Incoming,
    /// The arguments that leave on the stack.
    Outgoing,
    /// Takes no index.
    Target(Referent),
}

impl<R> Address<R> {
    pub(crate) const fn new(base: Base<R>, offset: i32) -> Self {
        Self { base, index: None, scale: 1, offset }
    }

    pub(crate) fn indexed(self, index: R, scale: u8) -> Self {
        Self { index: Some(index), scale, ..self }
    }

    /// That of the second 16 bytes there.
    pub(crate) fn high_half(self) -> Self {
        Self { offset: self.offset + 16, ..self }
    }

    #[inline]
    pub(crate) fn map<S>(self, mut convert: impl FnMut(R) -> S) -> Address<S> {
        let base = match self.base {
            Base::None => Base::None,
            Base::Reg(reg) => Base::Reg(convert(reg)),
            Base::Locals => Base::Locals,
            Base::Incoming => Base::Incoming,
            Base::Outgoing => Base::Outgoing,
            Base::Target(target) => Base::Target(target),
        };
        Address { base, index: self.index.map(convert), scale: self.scale, offset: self.offset }
    }
}
