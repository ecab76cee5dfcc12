//! Unwinding through compiled code, for panics, exceptions and backtraces.
//!
//! libgcc before version 13 keeps its tables in a list, so one for each program would cost the square of their number.
//! Here it gets one entry for a whole region. That entry's rules are small DWARF programs, which look the frame up in
//! our own [`Row`]s. So loading and dropping a program tell the unwinder nothing, and take none of its locks.

use std::ffi::{c_int, c_void};
use std::mem::offset_of;
use std::ops::Range;
use std::{io, ptr};

use gimli::write::{
    Address, CallFrameInstruction as Rule, EhFrame, EndianVec, Expression, FrameDescriptionEntry, FrameTable,
};
use gimli::{DW_OP_dup, DW_OP_lt, DW_OP_minus, DW_OP_mul, DW_OP_over, DW_OP_plus, DW_OP_shr, Encoding, Format};
use shoal_codegen::link::Platform;
use shoal_codegen::link::image::Image;

use crate::host::{CALLEE_SAVED, ENTRY_DEPTH, PROBING_BASE, PROGRAM_COUNTER, STACK_POINTER};
use crate::pages::{Mapping, READ_WRITE, at};

/// No two programs share this many aligned bytes of code.
pub(crate) const GRANULE: usize = 16;

/// Its address, as an entry's language-specific data, marks the entry as ours.
static MARK: u8 = 0;

/// The state of the frame over a stretch of code, which starts where the row before it ends.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Row {
    /// As an offset into the area.
    end: u32,
    /// From the base up to the caller's stack pointer.
    depth: u32,
    /// For each callee-saved register, how far below the caller's stack pointer it is kept, or 0 if it is untouched.
    saves: [u8; CALLEE_SAVED.len()],
    /// Whether the base is [`PROBING_BASE`], and not the stack pointer.
    is_probing: bool,
}

impl Row {
    const ENTRY: Self = Self { end: 0, depth: ENTRY_DEPTH, saves: [0; CALLEE_SAVED.len()], is_probing: false };

    fn apply(&mut self, rule: &Rule) {
        let mut save = |register, distance: i32| {
            let index = CALLEE_SAVED.iter().position(|&saved| saved == register).expect("a callee-saved register");
            self.saves[index] = distance as u8;
        };
        match *rule {
            Rule::Offset(register, offset) => save(register, -offset),
            Rule::Restore(register) => save(register, 0),
            Rule::CfaOffset(depth) => self.depth = depth as u32,
            Rule::Cfa(base, depth) => (self.depth, self.is_probing) = (depth as u32, base == PROBING_BASE),
            _ => unreachable!("no frame has the rule {rule:?}"),
        }
    }
}

/// What the unwinder knows of one area of code.
pub(crate) struct Directory {
    area: Range<usize>,
    /// For each granule, the address of its first row.
    firsts: Mapping,
    /// A table of one entry, and where in it the entry starts.
    table: (Vec<u8>, usize),
}

unsafe extern "C" {
    fn __register_frame(entry: *const u8);
    fn __deregister_frame(entry: *const u8);
    fn _Unwind_Find_FDE(pc: usize, bases: *mut [usize; 3]) -> *const c_void;
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetLanguageSpecificData(frame: *mut c_void) -> *const u8;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
}

impl Directory {
    pub(crate) fn new(area: Range<usize>, platform: &dyn Platform) -> io::Result<Self> {
        let firsts = Mapping::new(area.len() / GRANULE * size_of::<usize>(), READ_WRITE)?;
        let table = table(&area, firsts.range().start, platform).map_err(io::Error::other)?;
        // SAFETY: the table lasts until it is withdrawn. The first search of it allocates, so a signal handler's must
        // not be the first.
        unsafe {
            __register_frame(&table.0[table.1]);
            _Unwind_Find_FDE(area.start, &mut [0; 3]);
        }
        Ok(Self { area, firsts, table })
    }

    /// Describes the code of `image`, which is to take up `text`. Keep the rows for as long as the code is there.
    pub(crate) fn describe(&self, image: &Image<'_>, text: Range<usize>) -> Box<[Row]> {
        let text = text.start - self.area.start..text.end - self.area.start;
        let (mut rows, mut row) = (Vec::new(), Row::ENTRY);
        let mut end_at = |row: Row, offset: usize| {
            let end = (text.start + offset) as u32;
            if rows.last().is_none_or(|last: &Row| last.end < end) {
                rows.push(Row { end, ..row });
            }
        };
        for &(_, code, start) in &image.code {
            end_at(std::mem::replace(&mut row, Row::ENTRY), start as usize);
            for (offset, rule) in code.unwind() {
                end_at(row, start as usize + *offset as usize);
                row.apply(rule);
            }
        }
        rows.push(Row { end: u32::MAX, ..row });
        let rows = rows.into_boxed_slice();

        let mut first = 0;
        for granule in text.start / GRANULE..text.end.div_ceil(GRANULE) {
            first += rows[first..].iter().take_while(|row| row.end as usize <= granule * GRANULE).count();
            // SAFETY: the granule is in the area, and belongs to this program alone.
            unsafe { at::<*const Row>(self.firsts.range().start).add(granule).write(rows.as_ptr().add(first)) };
        }
        rows
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // SAFETY: this is the entry that was registered.
        unsafe { __deregister_frame(&self.table.0[self.table.1]) };
    }
}

fn table(area: &Range<usize>, firsts: usize, platform: &dyn Platform) -> gimli::write::Result<(Vec<u8>, usize)> {
    let mut common = platform.entry_frame(Encoding { format: Format::Dwarf32, version: 1, address_size: 8 });
    common.lsda_encoding = Some(gimli::DW_EH_PE_absptr);
    let mut entry = FrameDescriptionEntry::new(Address::Constant(area.start as u64), area.len() as u32);
    entry.lsda = Some(Address::Constant((&raw const MARK).addr() as u64));

    let mut frame = field_of_row(area, firsts, None);
    frame.op(DW_OP_dup);
    read(&mut frame, offset_of!(Row, is_probing), 1);
    choose(&mut frame, |base| base.op_breg(PROBING_BASE, 0), |base| base.op_breg(STACK_POINTER, 0));
    frame.op(DW_OP_over);
    read(&mut frame, offset_of!(Row, depth), 4);
    frame.op(DW_OP_plus);
    entry.add_instruction(0, Rule::CfaExpression(frame));

    for (index, register) in CALLEE_SAVED.into_iter().enumerate() {
        // These start with the caller's stack pointer on their stack.
        let mut value = field_of_row(area, firsts, Some(offset_of!(Row, saves) + index));
        value.op(DW_OP_dup);
        let from_frame = |value: &mut Expression| {
            value.op(DW_OP_minus);
            value.op_deref();
        };
        choose(&mut value, from_frame, |value| value.op_breg(register, 0));
        entry.add_instruction(0, Rule::ValExpression(register, value));
    }

    let (mut table, mut section) = (FrameTable::default(), EhFrame(EndianVec::new(gimli::LittleEndian)));
    let common = table.add_cie(common);
    table.add_fde(common, entry);
    table.write_eh_frame(&mut section)?;
    let mut bytes = section.0.into_vec();
    bytes.extend([0; 4]);
    // The entry follows the common part, which starts with its length.
    let start = 4 + u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) as usize;
    Ok((bytes, start))
}

/// Pushes the address of the row for the program counter, or else one byte of that row.
fn field_of_row(area: &Range<usize>, firsts: usize, byte: Option<usize>) -> Expression {
    let mut e = Expression::new();
    e.op_breg(PROGRAM_COUNTER, -(area.start as i64));
    e.op(DW_OP_dup);
    for (operand, operation) in [(GRANULE.ilog2().into(), DW_OP_shr), (8, DW_OP_mul), (firsts as u64, DW_OP_plus)] {
        e.op_constu(operand);
        e.op(operation);
    }
    e.op_deref();
    // The stack holds the offset and a row. Step on until the offset is before the row's end.
    let again = e.next_index();
    e.op(DW_OP_over);
    e.op(DW_OP_over);
    read(&mut e, offset_of!(Row, end), 4);
    e.op(DW_OP_lt);
    let found = e.op_bra();
    e.op_plus_uconst(size_of::<Row>() as u64);
    let back = e.op_skip();
    e.set_target(back, again);
    e.set_target(found, e.next_index());
    e.op(gimli::DW_OP_swap);
    e.op(gimli::DW_OP_drop);
    if let Some(offset) = byte {
        read(&mut e, offset, 1);
    }
    e
}

/// Replaces the address on top with the field at `offset` from it.
fn read(e: &mut Expression, offset: usize, bytes: u8) {
    e.op_plus_uconst(offset as u64);
    e.op_deref_size(bytes);
}

/// Pops a value, and does one thing if it is not zero and another if it is.
fn choose(e: &mut Expression, not_zero: impl FnOnce(&mut Expression), zero: impl FnOnce(&mut Expression)) {
    let test = e.op_bra();
    zero(e);
    let skip = e.op_skip();
    e.set_target(test, e.next_index());
    not_zero(e);
    e.set_target(skip, e.next_index());
}

/// Where compiled code is at, or will be when its callee returns.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub(crate) pc: usize,
    pub(crate) stack_pointer: usize,
}

/// This thread's innermost frames of compiled code, as far as it has any. A signal handler may ask.
pub(crate) fn innermost_frames<const N: usize>() -> [Option<Frame>; N] {
    let (mut found, mut count) = ([None; N], 0);
    walk(&mut |frame| {
        (found[count], count) = (Some(frame), count + 1);
        count < N
    });
    found
}

/// Gives `goes_on` this thread's frames of compiled code, from the innermost, for as long as it says so.
pub(crate) fn walk(mut goes_on: &mut dyn FnMut(Frame) -> bool) {
    extern "C" fn visit(frame: *mut c_void, goes_on: *mut c_void) -> c_int {
        // SAFETY: the unwinder's frame is valid, and `goes_on` is the one below.
        unsafe {
            let is_ours = ptr::eq(_Unwind_GetLanguageSpecificData(frame), &MARK);
            let goes_on = &mut *goes_on.cast::<&mut dyn FnMut(Frame) -> bool>();
            (is_ours && !goes_on(Frame { pc: _Unwind_GetIP(frame), stack_pointer: _Unwind_GetCFA(frame) })).into()
        }
    }
    // SAFETY: `visit` takes that state.
    unsafe { _Unwind_Backtrace(visit, (&raw mut goes_on).cast()) };
}
