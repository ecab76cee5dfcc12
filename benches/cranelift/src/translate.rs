//! shoal's scheduled IR to Cranelift's, one instruction for each node. It covers what Simple's front end emits.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{
    self as clif, AbiParam, AliasRegionData, BlockArg, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind,
    TrapCode, Value, types,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch};
use cranelift_jit::JITModule;
use cranelift_module::{DataDescription, Module as _};
use shoal::ir::analysis::Schedule;
use shoal::ir::{
    Access, AliasClass, BinaryOp, BlockId, Cond, DivideOp, FloatCond, FuncId, Graph, Linkage, Module, NodeId, NodeMap,
    Op, Symbol, Type, UnaryOp,
};

use crate::Outcome;

/// Cranelift's ids for the module's symbols.
pub(crate) struct Symbols {
    functions: Vec<cranelift_module::FuncId>,
    data: Vec<cranelift_module::DataId>,
}

impl Symbols {
    pub(crate) fn function(&self, id: FuncId) -> cranelift_module::FuncId {
        self.functions[id.index()]
    }
}

pub(crate) fn declare(jit: &mut JITModule, module: &Module) -> Outcome<Symbols> {
    let mut symbols = Symbols { functions: Vec::new(), data: Vec::new() };
    for (_, function) in module.functions() {
        let signature = signature(jit, function.signature().params().iter().copied(), function.signature().result());
        symbols.functions.push(match function.linkage() {
            Linkage::Import => jit.declare_function(function.name(), cranelift_module::Linkage::Import, &signature)?,
            _ => jit.declare_anonymous_function(&signature)?,
        });
    }
    for (_, data) in module.all_data() {
        symbols.data.push(match data.linkage() {
            Linkage::Import => jit.declare_data(data.name(), cranelift_module::Linkage::Import, true, false)?,
            _ => jit.declare_anonymous_data(data.is_writable(), false)?,
        });
    }
    for (id, data) in module.all_data().filter(|(_, data)| data.linkage() != Linkage::Import) {
        let (mut description, mut bytes) = (DataDescription::new(), data.bytes().to_vec());
        bytes.resize(data.size().max(1) as usize, 0);
        description.define(bytes.into());
        description.set_align(data.align().into());
        for &(offset, symbol) in data.addresses() {
            match symbol {
                Symbol::Function(to) => {
                    let to = jit.declare_func_in_data(symbols.function(to), &mut description);
                    description.write_function_addr(offset as u32, to);
                }
                Symbol::Data(to) => {
                    let to = jit.declare_data_in_data(symbols.data[to.index()], &mut description);
                    description.write_data_addr(offset as u32, to, 0);
                }
                _ => return Err("an unknown kind of symbol".into()),
            }
        }
        jit.define_data(symbols.data[id.index()], &description)?;
    }
    Ok(symbols)
}

pub(crate) fn function(
    jit: &mut JITModule,
    module: &Module,
    symbols: &Symbols,
    func: FuncId,
    graph: &Graph,
) -> clif::Function {
    let (declared, schedule) = (module.function(func).signature(), Schedule::of(graph));
    let mut function = clif::Function::with_name_signature(
        Default::default(),
        signature(jit, declared.params().iter().copied(), declared.result()),
    );
    let mut context = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(&mut function, &mut context);
    let blocks: Vec<clif::Block> = schedule.cfg().blocks().map(|_| b.create_block()).collect();
    b.append_block_params_for_function_params(blocks[0]);
    let slots = graph
        .slots()
        .iter()
        .map(|slot| StackSlotData::new(StackSlotKind::ExplicitSlot, slot.size(), slot.align().ilog2() as u8));
    let slots = slots.map(|slot| b.create_sized_stack_slot(slot)).collect();
    // An access that may alias all classes cannot be told to Cranelift's regions.
    let is_wild =
        |node| matches!(graph.op(node), Op::Load(access) | Op::Store(access) if access.class() == AliasClass::ANY);
    let has_regions = !graph.nodes().any(is_wild);

    let mut body = Body {
        jit,
        symbols,
        graph,
        schedule: &schedule,
        b,
        blocks,
        slots,
        has_regions,
        values: NodeMap::new(graph, None),
    };
    for block in schedule.cfg().blocks() {
        for phi in body.phis(block) {
            body.values[phi] = Some(body.b.append_block_param(body.blocks[block.index()], clif_type(graph.ty(phi))));
        }
    }
    schedule.cfg().blocks().for_each(|block| body.block(block));
    body.b.seal_all_blocks();
    body.b.finalize(body.jit.target_config());
    function
}

fn signature(jit: &JITModule, params: impl Iterator<Item = Type>, result: Option<Type>) -> clif::Signature {
    let mut signature = jit.make_signature();
    signature.params.extend(params.map(|ty| AbiParam::new(clif_type(ty))));
    signature.returns.extend(result.map(|ty| AbiParam::new(clif_type(ty))));
    signature
}

fn clif_type(ty: Type) -> clif::Type {
    match ty {
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        _ => clif::Type::int(ty.bits() as u16).unwrap_or(types::I64),
    }
}

struct Body<'a> {
    jit: &'a mut JITModule,
    symbols: &'a Symbols,
    graph: &'a Graph,
    schedule: &'a Schedule,
    b: FunctionBuilder<'a>,
    blocks: Vec<clif::Block>,
    slots: Vec<clif::StackSlot>,
    has_regions: bool,
    values: NodeMap<Option<Value>>,
}

impl Body<'_> {
    fn phis(&self, block: BlockId) -> Vec<NodeId> {
        self.schedule.nodes(block).iter().copied().filter(|&node| self.graph.op(node) == Op::Phi).collect()
    }

    fn block(&mut self, block: BlockId) {
        let (graph, cfg) = (self.graph, self.schedule.cfg());
        self.b.switch_to_block(self.blocks[block.index()]);
        for &node in &self.schedule.nodes(block)[1..] {
            self.values[node] = match graph.op(node) {
                Op::Phi => continue,
                Op::Result => self.values[graph.effect_of(node)],
                op => {
                    let operands = graph.inputs(node).iter().filter(|&&input| graph.ty(input) != Type::Control);
                    let operands: Vec<Value> = operands.map(|&input| self.value(input)).collect();
                    if op.is_control() {
                        self.control(node, block, &operands)
                    } else {
                        Some(self.compute(node, &operands))
                    }
                }
            };
        }
        if !graph.op(cfg.tail(block)).ends_block() {
            let (next, index) = (cfg.successors(block)[0], 1 + cfg.merge_index(block));
            let arguments: Vec<BlockArg> =
                self.phis(next).into_iter().map(|phi| self.value(graph.input(phi, index)).into()).collect();
            self.b.ins().jump(self.blocks[next.index()], &arguments);
        }
    }

    fn value(&mut self, node: NodeId) -> Value {
        let ty = self.graph.ty(node);
        match self.graph.op(node) {
            Op::Param(index) => self.b.block_params(self.blocks[0])[index as usize],
            Op::Const(bits) if ty == Type::F32 => self.b.ins().f32const(f32::from_bits(bits as u32)),
            Op::Const(bits) if ty == Type::F64 => self.b.ins().f64const(f64::from_bits(bits as u64)),
            Op::Const(bits) => self.b.ins().iconst(clif_type(ty), ty.unsigned(bits) as i64),
            Op::SlotAddr(slot) => self.b.ins().stack_addr(types::I64, self.slots[slot.index()], 0),
            Op::FuncAddr(id) => self.function_address(id),
            Op::DataAddr(id) => {
                let data = self.jit.declare_data_in_func(self.symbols.data[id.index()], self.b.func);
                self.b.ins().symbol_value(types::I64, data)
            }
            _ => self.values[node].expect("a value is scheduled before its uses"),
        }
    }

    fn function_address(&mut self, id: FuncId) -> Value {
        let function = self.jit.declare_func_in_func(self.symbols.function(id), self.b.func);
        self.b.ins().func_addr(types::I64, function)
    }

    /// Returns a call's result.
    fn control(&mut self, node: NodeId, block: BlockId, operands: &[Value]) -> Option<Value> {
        let graph = self.graph;
        let arms: Vec<clif::Block> =
            self.schedule.cfg().successors(block).iter().map(|arm| self.blocks[arm.index()]).collect();
        match graph.op(node) {
            Op::Branch(_) => _ = self.b.ins().brif(operands[0], arms[0], &[], arms[1], &[]),
            Op::Switch(table) => {
                let (mut switch, ty) = (Switch::new(), graph.ty(graph.tested(node)));
                graph
                    .switch_table(table)
                    .cases()
                    .iter()
                    .for_each(|&(key, arm)| switch.set_entry(ty.unsigned(key).into(), arms[arm as usize]));
                switch.emit(&mut self.b, operands[0], arms[0]);
            }
            Op::Return => _ = self.b.ins().return_(operands),
            Op::Trap(_) => {
                self.b.set_cold_block(self.blocks[block.index()]);
                self.b.ins().trap(TrapCode::HEAP_OUT_OF_BOUNDS);
            }
            Op::Store(access) => {
                let (flags, address) = self.address(access, &operands[1..]);
                self.b.ins().store(flags, operands[0], address, access.offset());
            }
            Op::Copy(_) => self.b.call_memmove(self.jit.target_config(), operands[0], operands[1], operands[2]),
            _ => {
                let call = self.call(node, operands);
                return self.b.inst_results(call).first().copied();
            }
        }
        None
    }

    fn call(&mut self, node: NodeId, operands: &[Value]) -> clif::Inst {
        let graph = self.graph;
        let (callee, arguments) = match graph.op(node) {
            Op::Call(id)
                if self.jit.declarations().get_function_decl(self.symbols.function(id)).signature.params.len()
                    == operands.len() =>
            {
                let callee = self.jit.declare_func_in_func(self.symbols.function(id), self.b.func);
                return self.b.ins().call(callee, operands);
            }
            // Cranelift has no variadic calls. For integer arguments this does as well.
            Op::Call(id) => (self.function_address(id), operands),
            _ => (operands[0], &operands[1..]),
        };
        let types = graph
            .inputs(node)
            .iter()
            .skip(graph.inputs(node).len() - arguments.len())
            .map(|&argument| graph.ty(argument));
        let signature =
            self.b.import_signature(signature(self.jit, types, graph.result(node).map(|result| graph.ty(result))));
        self.b.ins().call_indirect(signature, callee, arguments)
    }

    fn address(&mut self, access: Access, parts: &[Value]) -> (MemFlagsData, Value) {
        let region = AliasRegionData { user_id: access.class().number(), description: "class".into() };
        let region = self.has_regions.then(|| self.b.func.dfg.alias_regions.insert(region));
        let address = parts.get(1).map_or(parts[0], |&index| {
            let shift = self.b.ins().iconst(types::I64, i64::from(access.scale().ilog2()));
            let scaled = self.b.ins().ishl(index, shift);
            self.b.ins().iadd(parts[0], scaled)
        });
        (MemFlagsData::trusted().with_alias_region(region), address)
    }

    fn compute(&mut self, node: NodeId, operands: &[Value]) -> Value {
        let (op, ty) = (self.graph.op(node), clif_type(self.graph.ty(node)));
        if let Op::Load(access) = op {
            let (flags, address) = self.address(access, operands);
            return self.b.ins().load(ty, flags, address, access.offset());
        }
        let (ins, a, b) = (self.b.ins(), operands[0], operands[operands.len() - 1]);
        match op {
            Op::Select => ins.select(a, operands[1], b),
            Op::Unary(UnaryOp::PtrToInt | UnaryOp::IntToPtr) => a,
            Op::Unary(UnaryOp::Zext) => ins.uextend(ty, a),
            Op::Unary(UnaryOp::Sext) => ins.sextend(ty, a),
            Op::Unary(UnaryOp::Trunc) => ins.ireduce(ty, a),
            Op::Unary(UnaryOp::FNeg) => ins.fneg(a),
            Op::Unary(UnaryOp::FAbs) => ins.fabs(a),
            Op::Unary(UnaryOp::Sqrt) => ins.sqrt(a),
            Op::Unary(UnaryOp::Floor) => ins.floor(a),
            Op::Unary(UnaryOp::SignedToFloat) => ins.fcvt_from_sint(ty, a),
            Op::Unary(UnaryOp::FloatToSigned) => ins.fcvt_to_sint_sat(ty, a),
            Op::Unary(UnaryOp::FloatConvert) if ty == types::F64 => ins.fpromote(ty, a),
            Op::Unary(UnaryOp::FloatConvert) => ins.fdemote(ty, a),
            Op::Binary(BinaryOp::Add | BinaryOp::PtrAdd) => ins.iadd(a, b),
            Op::Binary(BinaryOp::Sub) => ins.isub(a, b),
            Op::Binary(BinaryOp::Mul) => ins.imul(a, b),
            Op::Binary(BinaryOp::And) => ins.band(a, b),
            Op::Binary(BinaryOp::Or) => ins.bor(a, b),
            Op::Binary(BinaryOp::Xor) => ins.bxor(a, b),
            Op::Binary(BinaryOp::Shl) => ins.ishl(a, b),
            Op::Binary(BinaryOp::Shr) => ins.ushr(a, b),
            Op::Binary(BinaryOp::Sar) => ins.sshr(a, b),
            Op::Binary(BinaryOp::FAdd) => ins.fadd(a, b),
            Op::Binary(BinaryOp::FSub) => ins.fsub(a, b),
            Op::Binary(BinaryOp::FMul) => ins.fmul(a, b),
            Op::Binary(BinaryOp::FDiv) => ins.fdiv(a, b),
            Op::Divide(DivideOp::SignedDiv) => ins.sdiv(a, b),
            Op::Divide(DivideOp::SignedRem) => ins.srem(a, b),
            Op::Divide(DivideOp::UnsignedDiv) => ins.udiv(a, b),
            Op::Divide(DivideOp::UnsignedRem) => ins.urem(a, b),
            Op::Compare(Cond::Eq) => ins.icmp(IntCC::Equal, a, b),
            Op::Compare(Cond::Ne) => ins.icmp(IntCC::NotEqual, a, b),
            Op::Compare(Cond::Slt) => ins.icmp(IntCC::SignedLessThan, a, b),
            Op::Compare(Cond::Sle) => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Op::Compare(Cond::Ult) => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Op::Compare(Cond::Ule) => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            Op::FloatCompare(FloatCond::Eq) => ins.fcmp(FloatCC::Equal, a, b),
            Op::FloatCompare(FloatCond::Ne) => ins.fcmp(FloatCC::NotEqual, a, b),
            Op::FloatCompare(FloatCond::Lt) => ins.fcmp(FloatCC::LessThan, a, b),
            Op::FloatCompare(FloatCond::Le) => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            other => panic!("`{}` is not translated", other.name()),
        }
    }
}
