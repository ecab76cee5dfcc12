//! One instruction, with its operands and their types.

use super::blocks::{Body, Input};
use super::cursor::{self, Cursor};
use super::{Fault, Parsed, vectors};
use crate::text::spelling;
use crate::{
    Access, AliasClass, AtomicOp, BinaryOp, Graph, Hint, Layout, NodeId, Op, Slot, SwitchTable, Symbol, TrapCause, Type,
};

/// An input, or a number whose type its neighbours decide.
#[derive(Clone, Copy)]
enum Operand<'a> {
    Input(Input<'a>),
    Literal(&'a str),
}

/// The start of an instruction: `name = opcode.suffix`.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) opcode: &'a str,
    suffix: Option<Type>,
}

impl<'a> Start<'a> {
    pub(super) fn fault(self, message: &str) -> Fault<'a> {
        Fault::new(self.opcode, format!("`{}` {message}", self.opcode))
    }

    pub(super) fn required_type(self) -> Parsed<'a, Type> {
        self.suffix.ok_or_else(|| self.fault(&format!("needs its type here, as in `{}.i64`", self.opcode)))
    }
}

impl<'a> Body<'a, '_> {
    pub(super) fn instruction(&mut self, line: &mut Cursor<'a>) -> Parsed<'a, ()> {
        let names = line.assigned_names();
        let word = line.word("an instruction or a label")?;
        let mut parts = word.split('.');
        let opcode = parts.next().unwrap_or(word);
        let shapes = vectors::shapes(parts.clone()).transpose()?.unwrap_or_default();
        let suffixes = parts
            .skip(shapes.len())
            .map(|ty| spelling::value_type(ty).ok_or_else(|| Fault::new(ty, format!("`{ty}` is no type"))));
        let suffixes = suffixes.collect::<Parsed<'a, Vec<Type>>>()?;
        let (name, suffix) = (names.first().copied(), suffixes.first().copied());
        let start = Start { name, opcode, suffix };
        let here = self.here.ok_or_else(|| start.fault("comes after the end of its block; is a label missing?"))?;
        if shapes.is_empty() && matches!(opcode, "call" | "call_indirect" | "tail_call" | "tail_call_indirect") {
            return self.call(start, &names, &suffixes, here, line);
        } else if names.len() > 1 || suffixes.len() > 1 {
            return Err(start.fault("cannot give several values"));
        }

        let value = match opcode {
            _ if !shapes.is_empty() => self.vector(start, &shapes, here, line)?,
            "jump" | "branch" | "switch" | "return" | "trap" => self.exit(opcode, here, line).map(|()| None)?,
            "store" | "store_volatile" | "load_volatile" | "copy" | "fill" | "alloc" => {
                self.effect(start, here, line)?
            }
            "fence" => self.link(Op::Fence, &[Input::Node(here)], line).map(|_| None)?,
            _ if let Some(&op) = AtomicOp::ALL.iter().find(|op| op.name() == opcode) => {
                return self.atomic(start, op, here, line);
            }
            _ => Some(self.value(start, here, line)?),
        };
        if let Some(ty) =
            value.map(|value| self.graph.ty(value)).filter(|&ty| start.suffix.is_some_and(|written| written != ty))
        {
            return Err(start.fault(&format!("gives {ty} here")));
        }
        match (name, value) {
            (Some(name), Some(value)) => self.define(name, value),
            (None, Some(_)) => Err(start.fault(&format!("gives a value, which needs a name: `x = {word} ...`"))),
            (None, None) if start.suffix.is_none() || opcode == "load_volatile" => Ok(()),
            _ => Err(start.fault("gives no value here")),
        }
    }

    fn exit(&mut self, opcode: &str, here: NodeId, line: &mut Cursor<'a>) -> Parsed<'a, ()> {
        let mut inputs = vec![Input::Node(here)];
        let mut targets = Vec::new();
        let op = match opcode {
            "jump" => return line.word("a label").map(|target| self.leave(here, None, target)),
            "branch" => {
                inputs.push(self.input(line, None)?);
                for _ in 0..2 {
                    line.expect(",")?;
                    targets.push(line.word("a label")?);
                }
                Op::Branch(Hint::ALL.iter().copied().find(|hint| line.eat(hint.name())).unwrap_or(Hint::Unknown))
            }
            "switch" => {
                let (at, key) = (line.peek(), self.input(line, None)?);
                let ty =
                    self.type_of(Operand::Input(key)).ok_or_else(|| Fault::new(at, "the key must be defined above"))?;
                inputs.push(key);
                let mut cases = Vec::new();
                line.expect(",")?;
                while line.eat("[") {
                    let keys = line.list("]", |line| line.constant(ty))?;
                    targets.push(line.word("a label")?);
                    cases.extend(keys.into_iter().map(|key| (key, targets.len() as u32)));
                    line.expect(",")?;
                }
                line.expect("else")?;
                targets.insert(0, line.word("a label")?);
                Op::Switch(self.graph.add_switch_table(SwitchTable::new(cases, targets.len() as u32)))
            }
            "return" => {
                let mut types = self.scope.module.function(self.source.func).signature().results().iter().copied();
                let mut has_more = !line.at_end() && !line.sees("@");
                while has_more {
                    inputs.push(self.input(line, types.next())?);
                    has_more = line.eat(",");
                }
                Op::Return
            }
            _ => {
                let names = || TrapCause::ALL.iter().map(|cause| cause.name()).collect::<Vec<_>>().join(", ");
                let cause = TrapCause::ALL.iter().find(|cause| line.eat(cause.name()));
                let cause = *cause.ok_or_else(|| line.expected(&format!("a cause ({})", names())))?;
                if cause == TrapCause::Own {
                    inputs.push(Input::Node(self.graph.constant(Type::I32, line.integer::<u32>("a code")?.into())));
                }
                if !cause.detail_words().is_empty() && !line.at_end() && !line.sees("@") {
                    inputs.push(self.input(line, Some(Type::I64))?);
                    while line.eat(",") {
                        inputs.push(self.input(line, Some(Type::I64))?);
                    }
                }
                Op::Trap(cause)
            }
        };
        let node = self.add(op, Type::Control, &inputs);
        (0..).zip(targets).for_each(|(arm, target)| self.leave(node, Some(arm), target));
        self.here = None;
        Ok(())
    }

    /// Returns the result, if it is named and there is one.
    fn effect(&mut self, start: Start<'a>, here: NodeId, line: &mut Cursor<'a>) -> Parsed<'a, Option<NodeId>> {
        let mut inputs = vec![Input::Node(here)];
        let (op, result) = match start.opcode {
            "store" | "store_volatile" => {
                let (offset, scale) = self.address(line, &mut inputs)?;
                line.expect(",")?;
                inputs.insert(1, self.input(line, None)?);
                let access = access(line, offset, scale)?;
                (if start.opcode == "store" { Op::Store(access) } else { Op::VolatileStore(access) }, None)
            }
            "load_volatile" => {
                let (ty, (offset, scale)) = (start.required_type()?, self.address(line, &mut inputs)?);
                (Op::VolatileLoad(access(line, offset, scale)?, ty), Some(ty))
            }
            "copy" | "fill" => {
                let is_copy = start.opcode == "copy";
                inputs.push(self.input(line, Some(Type::Ptr))?);
                for ty in [if is_copy { Type::Ptr } else { Type::I8 }, Type::I64] {
                    line.expect(",")?;
                    inputs.push(self.input(line, Some(ty))?);
                }
                (if is_copy { Op::Copy(class(line)?) } else { Op::Fill(class(line)?) }, None)
            }
            _ => {
                let mut layout = Layout::object(line.integer("a size")?);
                if line.eat("+") {
                    inputs.push(self.input(line, None)?);
                    line.expect("*")?;
                    layout = Layout::array(layout.fixed_bytes(), line.integer("an element's size")?);
                }
                (Op::Alloc(layout.plain(line.eat("plain"))), Some(Type::Ptr))
            }
        };
        let node = self.link(op, &inputs, line)?;
        Ok(start.name.and(result).map(|ty| self.add(Op::Result, ty, &[Input::Node(node)])))
    }

    fn atomic(&mut self, start: Start<'a>, op: AtomicOp, here: NodeId, line: &mut Cursor<'a>) -> Parsed<'a, ()> {
        let ty = start.required_type()?;
        let mut inputs = vec![Input::Node(here), self.input(line, Some(Type::Ptr))?];
        for _ in 0..op.operand_count() {
            line.expect(",")?;
            inputs.push(self.input(line, Some(ty))?);
        }
        let node = self.link(Op::Atomic(op, ty), &inputs, line)?;
        let Some(name) = start.name else { return Ok(()) };
        let result = self.add(Op::Result, ty, &[Input::Node(node)]);
        self.define(name, result)
    }

    /// Adds an effect to the block, under the name that may follow.
    pub(super) fn link(&mut self, op: Op, inputs: &[Input<'a>], line: &mut Cursor<'a>) -> Parsed<'a, NodeId> {
        let node = self.add(op, Type::Control, inputs);
        self.here = Some(node);
        if line.eat("as") {
            self.define(line.word("a name")?, node)?;
        }
        Ok(node)
    }

    fn value(&mut self, start: Start<'a>, here: NodeId, line: &mut Cursor<'a>) -> Parsed<'a, NodeId> {
        let mut inputs = Vec::new();
        let (op, ty) = match start.opcode {
            "phi" => return self.phi(start, line),
            "const" => {
                let (at, input) = (line.peek(), self.input(line, start.suffix)?);
                let Input::Node(leaf) = input else { return Err(Fault::new(at, "expected a constant, found a name")) };
                return Ok(leaf);
            }
            "slot" => {
                let (size, align) = (line.integer("a size")?, line.eat("align").then(|| line.integer("an alignment")));
                let slot = self.graph.add_slot(Slot::new(size, align.unwrap_or(Ok(8))?));
                return Ok(self.graph.leaf(Op::SlotAddr(slot), Type::Ptr));
            }
            "load" => {
                let (offset, scale) = self.address(line, &mut inputs)?;
                (Op::Load(access(line, offset, scale)?), start.required_type()?)
            }
            "refine" => {
                let operand = self.operand(line)?;
                let ty = self.common_type(start, start.suffix, &[operand])?;
                inputs.push(self.settle(operand, Some(ty))?);
                (Op::Refine(self.graph.intern_stamp(line.stamp(ty)?)), ty)
            }
            opcode => {
                let op = spelling::plain_op(opcode).ok_or_else(|| start.fault("is no operation"))?;
                (op, self.plain_operands(start, op, line, &mut inputs)?)
            }
        };

        for (index, (word, assumed)) in spelling::anchors(op, self.source.stage, here).enumerate() {
            let anchor = match line.eat(word) {
                true if line.eat("anywhere") => Input::Node(Graph::ANYWHERE),
                true => Input::Name(line.word("a label, an effect's name or `anywhere`")?),
                false => Input::Node(assumed),
            };
            inputs.insert(index, anchor);
        }
        Ok(self.add(op, ty, &inputs))
    }

    /// Reads the operands of an arithmetic operation, and returns the type of its result.
    fn plain_operands(
        &mut self,
        start: Start<'a>,
        op: Op,
        line: &mut Cursor<'a>,
        inputs: &mut Vec<Input<'a>>,
    ) -> Parsed<'a, Type> {
        if op == Op::Select {
            inputs.push(self.input(line, None)?);
            line.expect(",")?;
        }
        let left = self.operand(line)?;
        if let Op::Unary(op) = op {
            let input = self.settle(left, None)?;
            inputs.push(input);
            let from = self.type_of(Operand::Input(input));
            if let Some(from) = from.filter(|&from| !Type::VALUES.iter().any(|&to| op.accepts(from, to))) {
                return Err(start.fault(&format!("cannot take {from}")));
            }
            return from.and_then(|from| spelling::implied_type(op, from)).map_or_else(|| start.required_type(), Ok);
        }
        line.expect(",")?;
        let right = self.operand(line)?;
        if let Op::Ternary(_) = op {
            line.expect(",")?;
            let operands = [left, right, self.operand(line)?];
            let ty = self.common_type(start, start.suffix, &operands)?;
            for operand in operands {
                inputs.push(self.settle(operand, Some(ty))?);
            }
            return Ok(ty);
        }
        let is_comparison = matches!(op, Op::Compare(_) | Op::FloatCompare(_));
        let (left_type, right_type) = match op {
            Op::Binary(BinaryOp::PtrAdd) => (Type::Ptr, Type::I64),
            _ => self.common_type(start, start.suffix.filter(|_| !is_comparison), &[left, right]).map(|ty| (ty, ty))?,
        };
        inputs.extend([self.settle(left, Some(left_type))?, self.settle(right, Some(right_type))?]);
        Ok(if is_comparison { Type::I8 } else { left_type })
    }

    fn phi(&mut self, start: Start<'a>, line: &mut Cursor<'a>) -> Parsed<'a, NodeId> {
        if self.head == Graph::START {
            return Err(start.fault("cannot stand in the first block"));
        }
        let (mut labels, mut operands) = (Vec::new(), Vec::new());
        while labels.is_empty() || line.eat(",") {
            labels.push(line.word_before(":").ok_or_else(|| line.expected("`label: value`"))?);
            operands.push(self.operand(line)?);
        }
        let ty = self.common_type(start, start.suffix, &operands)?;
        let values =
            operands.into_iter().map(|operand| self.settle(operand, Some(ty))).collect::<Parsed<'a, Vec<_>>>()?;
        let phi = self.add(Op::Phi, ty, &[Input::Node(self.head)]);
        self.phis.push((phi, labels.into_iter().zip(values).collect()));
        Ok(phi)
    }

    /// Reads `[base + index * scale + offset]`, and returns the offset and the scale.
    pub(super) fn address(&mut self, line: &mut Cursor<'a>, inputs: &mut Vec<Input<'a>>) -> Parsed<'a, (i32, u8)> {
        line.expect("[")?;
        inputs.push(self.input(line, Some(Type::Ptr))?);
        let (mut ahead, mut scale) = (*line, 1);
        if ahead.eat("+") {
            let index = self.operand(&mut ahead)?;
            if ahead.sees("*") || matches!(index, Operand::Input(_)) {
                inputs.push(self.settle(index, Some(Type::I64))?);
                scale = if ahead.eat("*") { ahead.integer("a scale")? } else { 1 };
                *line = ahead;
            }
        }
        let sign = [("+", 1), ("-", -1)].into_iter().find(|(mark, _)| line.eat(mark));
        let at = line.peek();
        let offset =
            sign.map_or(Ok(0), |(_, sign)| line.integer::<u32>("an offset").map(|size| sign * i64::from(size)))?;
        line.expect("]")?;
        Ok((offset.try_into().map_err(|_| Fault::new(at, "an offset must fit in an i32"))?, scale))
    }

    fn operand(&mut self, line: &mut Cursor<'a>) -> Parsed<'a, Operand<'a>> {
        let leaf = if let Some(literal) = line.literal() {
            return Ok(Operand::Literal(literal));
        } else if let Some(ty) = line.eat_constant_type() {
            self.graph.constant(ty, line.constant(ty)?)
        } else if line.eat("null") {
            self.graph.constant(Type::Ptr, 0)
        } else if line.eat("&") {
            match self.scope.symbol(line)? {
                Symbol::Function(id) => self.graph.leaf(Op::FuncAddr(id), Type::Ptr),
                Symbol::Data(id) => self.graph.leaf(Op::DataAddr(id), Type::Ptr),
            }
        } else {
            return Ok(Operand::Input(Input::Name(line.word("a value")?)));
        };
        Ok(Operand::Input(Input::Node(leaf)))
    }

    pub(super) fn input(&mut self, line: &mut Cursor<'a>, context: Option<Type>) -> Parsed<'a, Input<'a>> {
        let operand = self.operand(line)?;
        self.settle(operand, context)
    }

    /// Gives a literal the type `context`, or else the type of its look.
    fn settle(&mut self, operand: Operand<'a>, context: Option<Type>) -> Parsed<'a, Input<'a>> {
        Ok(match operand {
            Operand::Input(input) => input,
            Operand::Literal(literal) => {
                let ty = context.unwrap_or_else(|| spelling::literal_type(literal));
                Input::Node(self.graph.constant(ty, cursor::constant(literal, ty)?))
            }
        })
    }

    fn type_of(&self, operand: Operand<'a>) -> Option<Type> {
        let Operand::Input(input) = operand else { return None };
        self.known(input).map(|node| self.graph.ty(node)).filter(|&ty| ty != Type::Control)
    }

    /// The type of operands that must agree: as written, or of the first that is known, or by a literal's look.
    fn common_type(&self, start: Start<'a>, written: Option<Type>, operands: &[Operand<'a>]) -> Parsed<'a, Type> {
        let look = |operand: &Operand<'_>| {
            if let Operand::Literal(text) = operand { Some(spelling::literal_type(text)) } else { None }
        };
        let known = written.or_else(|| operands.iter().find_map(|&operand| self.type_of(operand)));
        known.or_else(|| operands.iter().find_map(look)).ok_or_else(|| match operands.first() {
            Some(&Operand::Input(Input::Name(name))) => {
                Fault::new(name, format!("`{name}` is not a value defined above"))
            }
            _ => start.fault("needs its type here"),
        })
    }
}

/// Reads what may follow the address of a load or store.
pub(super) fn access<'a>(line: &mut Cursor<'a>, offset: i32, scale: u8) -> Parsed<'a, Access> {
    Ok(Access::new(class(line)?).at(offset).scaled(scale).faulting(line.eat("faulting")))
}

fn class<'a>(line: &mut Cursor<'a>) -> Parsed<'a, AliasClass> {
    if line.eat("class") { line.class() } else { Ok(AliasClass::ANY) }
}
