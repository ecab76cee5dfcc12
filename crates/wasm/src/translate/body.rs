//! A function's body: its locals, its operand stack, and the operators that are neither control nor arithmetic.

use shoal_ir_graph::{Graph, Position, Type, UnaryOp, Value, Variable};
use wasmparser::{MemArg, Operator};

use super::calls::{self, Callee};
use super::code::Code;
use super::control::Frame;
use crate::{Error, ErrorKind, FuncType, Trap, ValType};

/// Merges can need a node for each pair of a local and a block, and an input for each pair of a local and a branch. A
/// function may have this many of each, and so many more for each of its bytes: far more than compilers' output has.
const NODES: usize = 200_000;
const NODES_A_BYTE: usize = 32;
const MERGED_INPUTS: usize = 16 << 20;
const MERGED_INPUTS_A_BYTE: usize = 128;
/// Compilers' output has a little more.
pub(super) const BYTES_A_NODE: usize = 2;

pub(super) struct Body<'a> {
    pub(super) code: Code<'a>,
    pub(super) ty: &'a FuncType,
    pub(super) locals: Vec<Variable>,
    /// A comparison stays an `i8` here, so that a branch on it needs no conversions.
    pub(super) stack: Vec<Value>,
    pub(super) frames: Vec<Frame>,
    /// How many blocks have begun in unreachable code, and not yet ended.
    pub(super) skipped_blocks: u32,
    /// How often a local has been set so far.
    pub(super) assignments: usize,
    /// A bound on the inputs that the merges so far may need.
    pub(super) merged_inputs: usize,
}

/// The graph of the function with this index.
pub(super) fn build(mut code: Code<'_>, index: u32) -> Result<Graph, Error> {
    let (module, file) = (code.module, code.layout.file);
    let (function, ty) = (&module.functions[index as usize], module.type_of(index));
    code.b.reserve(function.body.len() / BYTES_A_NODE);
    code.b.set_position(Position::new(file, function.body.start as u32, 0));

    let arguments = calls::accept_call(&mut code.b, ty);
    let mut locals: Vec<_> = arguments.into_iter().map(|value| code.b.variable_with("local", value)).collect();
    let source = module.body(function);
    for group in source.get_locals_reader()? {
        let (count, ty) = group?;
        let zero = code.b.zero(ValType::of(ty).ir());
        locals.extend((0..count).map(|_| code.b.variable_with("local", zero)));
    }

    let (stack, frames) = Default::default();
    let mut body = Body { code, ty, locals, stack, frames, skipped_blocks: 0, assignments: 0, merged_inputs: 0 };
    body.begin_block(&[], ty.results());
    let most_nodes = NODES + NODES_A_BYTE * function.body.len();
    let most_inputs = MERGED_INPUTS + MERGED_INPUTS_A_BYTE * function.body.len();
    let mut operators = source.get_operators_reader()?;
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        body.code.b.set_position(Position::new(file, offset as u32, 0));
        if body.code.b.is_reachable() {
            body.translate(&operator)?;
        } else {
            body.skip(&operator);
        }
        if body.code.b.node_count() > most_nodes || body.merged_inputs > most_inputs {
            let message = "too many locals change between too many branches";
            return Err(Error::new(ErrorKind::TooLarge, message).at(offset as usize));
        }
    }
    if body.code.b.is_reachable() {
        body.leave_function();
    }
    body.code.finish()
}

impl<'a> Body<'a> {
    fn translate(&mut self, operator: &Operator<'_>) -> Result<(), Error> {
        use Operator::*;
        use Type::{F32, F64, I8, I16, I32, I64};
        use UnaryOp::{Sext, Zext};
        let layout = self.code.layout;
        match *operator {
            Nop => {}
            Unreachable => self.code.trap(Trap::Unreachable),
            Block { blockty } => {
                let (params, results) = self.block_type(blockty);
                self.begin_block(params, results);
            }
            Loop { blockty } => self.begin_loop(self.block_type(blockty).0),
            If { blockty } => self.begin_if(blockty),
            Else => self.begin_else(),
            End => self.end(),
            Br { relative_depth } => self.jump(relative_depth),
            BrIf { relative_depth } => self.jump_if(relative_depth),
            BrTable { ref targets } => self.jump_by_table(targets)?,
            Return => self.leave_function(),

            Call { function_index } | ReturnCall { function_index } => {
                let callee = Callee::Direct(layout.functions[function_index as usize]);
                self.call(callee, self.code.module.type_of(function_index), matches!(operator, ReturnCall { .. }));
            }
            CallIndirect { type_index, table_index } | ReturnCallIndirect { type_index, table_index } => {
                let index = self.pop();
                let address = self.code.indirect_callee(table_index, type_index, index);
                let callee = Callee::Indirect(address, &layout.types[type_index as usize].signature);
                let is_tail = matches!(operator, ReturnCallIndirect { .. });
                self.call(callee, &self.code.module.types[type_index as usize], is_tail);
            }

            Drop => _ = self.stack.pop(),
            Select | TypedSelect { .. } => {
                let condition = self.pop_condition();
                self.compute(|code, [a, b]| code.b.select(condition, a, b));
            }
            LocalGet { local_index } => self.stack.push(self.code.b.read(self.locals[local_index as usize])),
            LocalSet { local_index } => _ = self.set_local(local_index),
            LocalTee { local_index } => {
                let value = self.set_local(local_index);
                self.stack.push(value);
            }
            GlobalGet { global_index } => self.stack.push(self.code.get_global(global_index)),
            GlobalSet { global_index } => self.perform(|code, [value]| code.set_global(global_index, value)),

            I32Const { value } => self.stack.push(self.code.bits(I32, value.into())),
            I64Const { value } => self.stack.push(self.code.bits(I64, value)),
            F32Const { value } => self.stack.push(self.code.bits(F32, value.bits().into())),
            F64Const { value } => self.stack.push(self.code.bits(F64, value.bits() as i64)),
            RefNull { .. } => self.stack.push(self.code.b.zero(Type::Ptr)),
            RefFunc { function_index } => {
                self.stack.push(self.code.b.data_address(layout.descriptors[&function_index]))
            }

            I32Load { memarg } => self.load(memarg, I32),
            I64Load { memarg } => self.load(memarg, I64),
            F32Load { memarg } => self.load(memarg, F32),
            F64Load { memarg } => self.load(memarg, F64),
            I32Load8S { memarg } => self.load_narrow(memarg, I8, Sext, I32),
            I32Load8U { memarg } => self.load_narrow(memarg, I8, Zext, I32),
            I32Load16S { memarg } => self.load_narrow(memarg, I16, Sext, I32),
            I32Load16U { memarg } => self.load_narrow(memarg, I16, Zext, I32),
            I64Load8S { memarg } => self.load_narrow(memarg, I8, Sext, I64),
            I64Load8U { memarg } => self.load_narrow(memarg, I8, Zext, I64),
            I64Load16S { memarg } => self.load_narrow(memarg, I16, Sext, I64),
            I64Load16U { memarg } => self.load_narrow(memarg, I16, Zext, I64),
            I64Load32S { memarg } => self.load_narrow(memarg, I32, Sext, I64),
            I64Load32U { memarg } => self.load_narrow(memarg, I32, Zext, I64),
            I32Store { memarg } | I64Store32 { memarg } => self.store(memarg, I32),
            I64Store { memarg } => self.store(memarg, I64),
            F32Store { memarg } => self.store(memarg, F32),
            F64Store { memarg } => self.store(memarg, F64),
            I32Store8 { memarg } | I64Store8 { memarg } => self.store(memarg, I8),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store(memarg, I16),

            MemorySize { .. } => self.stack.push(self.code.memory_size()),
            MemoryGrow { .. } => self.compute(|code, [pages]| code.memory_grow(pages)),
            MemoryCopy { .. } => self.perform(Code::memory_copy),
            MemoryFill { .. } => self.perform(Code::memory_fill),
            MemoryInit { data_index, .. } => self.perform(|code, operands| code.memory_init(data_index, operands)),
            DataDrop { data_index } => self.code.drop_segment(layout.data[data_index as usize]),

            TableGet { table } => self.compute(|code, [index]| {
                let element = code.checked_element(table, index, Trap::TableBounds);
                code.b.load(Type::Ptr, element)
            }),
            TableSet { table } => self.perform(|code, [index, value]| {
                let element = code.checked_element(table, index, Trap::TableBounds);
                code.b.store(element, value);
            }),
            TableSize { table } => self.stack.push(self.code.table_size(table)),
            TableGrow { table } => self.compute(|code, operands| code.table_grow(table, operands)),
            TableFill { table } => self.perform(|code, operands| code.table_fill(table, operands)),
            TableCopy { dst_table, src_table } => {
                self.perform(|code, operands| code.table_copy(dst_table, src_table, operands));
            }
            TableInit { elem_index, table } => {
                self.perform(|code, operands| code.table_init(table, elem_index, operands))
            }
            ElemDrop { elem_index } => self.code.drop_segment(layout.elements[elem_index as usize]),

            _ => self.translate_numeric(operator),
        }
        Ok(())
    }

    fn set_local(&mut self, index: u32) -> Value {
        let value = self.pop();
        self.assignments += 1;
        self.code.b.assign(self.locals[index as usize], value);
        value
    }

    pub(super) fn load(&mut self, memarg: MemArg, ty: Type) {
        self.compute(|code, [address]| code.load(ty, address, memarg));
    }

    fn load_narrow(&mut self, memarg: MemArg, narrow: Type, extension: UnaryOp, ty: Type) {
        self.compute(|code, [address]| {
            let value = code.load(narrow, address, memarg);
            code.b.convert(extension, ty, value)
        });
    }

    pub(super) fn store(&mut self, memarg: MemArg, ty: Type) {
        self.perform(|code, [address, value]| {
            let value = if ty.is_int() { code.b.convert(UnaryOp::Trunc, ty, value) } else { value };
            let address = code.access(ty, address, memarg.offset);
            code.b.store(address, value);
        });
    }

    fn call(&mut self, callee: Callee<'_>, ty: &FuncType, is_tail: bool) {
        let mut arguments = self.top(ty.params().len()).to_vec();
        self.stack.truncate(self.stack.len() - arguments.len());
        if is_tail {
            calls::tail_call(&mut self.code.b, callee, self.ty, &mut arguments);
        } else {
            self.stack.extend(calls::call(&mut self.code.b, callee, ty, &mut arguments));
        }
    }

    pub(super) fn leave_function(&mut self) {
        let results = self.top(self.ty.results().len()).to_vec();
        calls::give_results(&mut self.code.b, self.ty, &results);
    }

    /// Replaces the top `N` operands by what `operation` makes of them.
    pub(super) fn compute<const N: usize>(&mut self, operation: impl FnOnce(&mut Code<'a>, [Value; N]) -> Value) {
        let result = self.perform(operation);
        self.stack.push(result);
    }

    /// Gives the top `N` operands to `operation`.
    pub(super) fn perform<const N: usize, T>(&mut self, operation: impl FnOnce(&mut Code<'a>, [Value; N]) -> T) -> T {
        let top = self.top(N);
        let operands = std::array::from_fn(|index| top[index]);
        self.stack.truncate(self.stack.len() - N);
        operation(&mut self.code, operands)
    }

    pub(super) fn pop(&mut self) -> Value {
        self.perform(|_, [value]| value)
    }

    /// An operand that is only tested against zero.
    pub(super) fn pop_condition(&mut self) -> Value {
        self.stack.pop().expect("validation has found an operand")
    }

    /// The last `count` operands, with the types that WebAssembly gives them.
    pub(super) fn top(&mut self, count: usize) -> &[Value] {
        let first = self.stack.len() - count;
        for operand in &mut self.stack[first..] {
            if self.code.b.type_of(*operand) == Type::I8 {
                *operand = self.code.b.convert(UnaryOp::Zext, Type::I32, *operand);
            }
        }
        &self.stack[first..]
    }
}
