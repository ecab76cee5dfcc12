//! Running steps, with a call stack of our own.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{
    Backtrace, FuncId, Graph, Layout, Linkage, Module, NodeId, Op, Position, Signature, Symbol, TrapCause, Type, fold,
};

use crate::code::{self, Action, Callee, Code, FIRST_PARAM, Reg, Step, word_count, word_types};
use crate::error::Stop;
use crate::link::Addresses;
use crate::memory::Memory;
use crate::{Error, Imports, foreign};

/// Past either of these, the stack has overflowed.
const MAX_DEPTH: usize = 2_000_000;
const MAX_REGISTERS: usize = 1 << 26;

/// A loaded module. Its data and allocations last from one call to the next.
pub struct Interpreter<'a> {
    bodies: Vec<Option<Code<'a>>>,
    machine: Machine<'a>,
}

impl<'a> Interpreter<'a> {
    /// Loads `module`, which must pass the verifier.
    ///
    /// # Errors
    /// [`Error::MissingImport`] if it uses a symbol that `imports` lacks.
    pub fn new(module: &'a Module, imports: Imports<'a>) -> Result<Self, Error> {
        let mut memory = Memory::new(imports.trusts_program());
        let addresses = Addresses::new(module, &imports, &mut memory)?;
        let flatten =
            |(func, _)| module.graph(func).map(|graph| code::flatten(module, func, graph, &addresses)).transpose();
        let bodies = module.functions().map(flatten).collect::<Result<_, _>>()?;
        Ok(Self {
            bodies,
            machine: Machine {
                module,
                imports,
                addresses,
                memory,
                fuel: u64::MAX,
                trap_code: None,
                backtrace: Backtrace::default(),
                registers: Vec::new(),
            },
        })
    }

    /// Allows only this many more steps, each about one node.
    pub fn set_fuel(&mut self, steps: u64) {
        self.machine.fuel = steps;
    }

    /// The steps that are left.
    pub fn fuel(&self) -> u64 {
        self.machine.fuel
    }

    /// The front end's own code, if the latest call ended in a trap that has one.
    pub fn trap_code(&self) -> Option<u32> {
        self.machine.trap_code
    }

    /// Where the latest call was when it stopped, if it gave no result.
    pub fn backtrace(&self) -> &Backtrace {
        &self.machine.backtrace
    }

    /// Makes allocations trap once they have taken about this many more bytes.
    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.machine.memory.budget = bytes;
    }

    /// Runs a function of the module, and gives its first result if it has one.
    pub fn call(&mut self, func: FuncId, arguments: &[i64]) -> Result<Option<i64>, Error> {
        Ok(self.call_many(func, arguments)?.first().copied())
    }

    /// Runs a function of the module, and gives all its results. Among both, a vector takes a place for each of its
    /// [words](Type::words).
    pub fn call_many(&mut self, func: FuncId, arguments: &[i64]) -> Result<Vec<i64>, Error> {
        let module = self.machine.module;
        let (name, signature) = (module.function(func).name(), module.function(func).signature());
        let code = self.bodies[func.index()].as_ref().ok_or_else(|| Error::Misuse(format!("`{name}` has no body")))?;
        let wanted = word_count(signature.params());
        if arguments.len() != wanted {
            return Err(Error::Misuse(format!("`{name}` takes {wanted} arguments, not {}", arguments.len())));
        }
        let arguments = word_types(signature.params()).zip(arguments).map(|(ty, &bits)| ty.wrap(bits)).collect();
        let outcome = self.machine.run(&self.bodies, code, arguments);
        let (trap_code, backtrace) = (self.machine.trap_code.take(), std::mem::take(&mut self.machine.backtrace));
        if let (Err(Error::Trap { .. }), Some(hook)) = (&outcome, module.trap_hook()) {
            // The first trap is the one to report, whatever becomes of the hook.
            _ = match &self.bodies[hook.index()] {
                Some(code) => self.machine.run(&self.bodies, code, Vec::new()).map(drop),
                None => self
                    .address(Symbol::Function(hook))
                    .and_then(|at| Ok(self.machine.call_host(at, &Signature::default(), &mut Vec::new())?)),
            };
        }
        (self.machine.trap_code, self.machine.backtrace) = (trap_code, backtrace);
        outcome
    }

    /// The address of a function or data object, as the program sees it.
    pub fn address(&self, symbol: Symbol) -> Result<i64, Error> {
        self.machine.addresses.of(self.machine.module, symbol)
    }

    /// Copies `bytes` into a new, writable, 16-aligned object of the program's, and gives its address.
    pub fn allocate(&mut self, bytes: &[u8]) -> Result<i64, Error> {
        let address = self.machine.memory.allocate(bytes.len() as u64, 16, true)?;
        self.write(address, bytes).map(|()| address)
    }

    /// Reads bytes of one object.
    pub fn read(&mut self, address: i64, count: usize) -> Result<Vec<u8>, Error> {
        Ok(self.machine.memory.read(address, count)?)
    }

    /// Writes bytes of one object.
    pub fn write(&mut self, address: i64, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.machine.memory.initialize(address, bytes)?)
    }
}

struct Machine<'a> {
    module: &'a Module,
    imports: Imports<'a>,
    addresses: Addresses,
    memory: Memory,
    fuel: u64,
    trap_code: Option<u32>,
    backtrace: Backtrace,
    /// The registers of every call in progress, and stale ones above.
    registers: Vec<i64>,
}

#[derive(Clone, Copy)]
struct Frame<'c> {
    code: &'c Code<'c>,
    /// The step after the one that is running.
    next: usize,
    /// Where its registers start.
    base: usize,
}

impl Frame<'_> {
    /// The node that is running.
    fn node(&self) -> NodeId {
        self.next.checked_sub(1).map_or(Graph::START, |step| self.code.nodes[step])
    }

    fn position(&self) -> Position {
        self.code.graph.position(self.node())
    }
}

/// Why a frame stops running steps.
enum Exit<'c> {
    Call(&'c code::Call),
    Return(&'c [Reg]),
}

impl Machine<'_> {
    fn run<'c>(
        &mut self,
        bodies: &'c [Option<Code<'c>>],
        code: &'c Code<'c>,
        arguments: Vec<i64>,
    ) -> Result<Vec<i64>, Error> {
        self.trap_code = None;
        self.memory.pop_slots(usize::MAX);
        self.backtrace = Backtrace::default();
        let (mut frame, mut callers) = (self.enter(code, 0, &arguments)?, Vec::new());
        self.run_from(bodies, &mut frame, &mut callers, arguments).map_err(|stop| {
            self.backtrace = self.trace(frame, &callers);
            // A function that found no room has not begun, so the error is its call's.
            let frame = callers.last().filter(|_| frame.next == 0).unwrap_or(&frame);
            let (function, node, position) = (frame.code.func, frame.node(), frame.position());
            match stop {
                Stop::Trap(cause) => {
                    self.trap_code = frame.code.graph.trap_code(node);
                    Error::Trap { cause, position }
                }
                Stop::OutOfFuel => Error::OutOfFuel,
                Stop::Fault(message) => Error::Fault { function, node, position, message },
            }
        })
    }

    fn trace(&self, innermost: Frame<'_>, callers: &[Frame<'_>]) -> Backtrace {
        let Frame { code, next, base } = innermost;
        let mut backtrace = Backtrace::default();
        if let Some(&Step(_, Action::Trap(cause, details))) = code.steps[..next].last() {
            let values = details.map(|register| self.registers[base + register as usize]);
            backtrace = Backtrace::new(cause, &values[..code.graph.trap_details(innermost.node()).len()]);
        }
        for frame in [&innermost].into_iter().chain(callers.iter().rev()) {
            if backtrace.is_cut() {
                break;
            }
            backtrace.add(self.module, frame.code.func, frame.position());
        }
        backtrace
    }

    fn run_from<'c>(
        &mut self,
        bodies: &'c [Option<Code<'c>>],
        frame: &mut Frame<'c>,
        callers: &mut Vec<Frame<'c>>,
        mut scratch: Vec<i64>,
    ) -> Result<Vec<i64>, Stop> {
        loop {
            let exit = self.run_steps(frame, &mut scratch)?;
            let value = |register: &Reg| self.registers[frame.base + *register as usize];
            scratch.clear();
            let (has_returned, given) = match exit {
                Exit::Return(values) => {
                    scratch.extend(values.iter().map(value));
                    (true, self.module.function(frame.code.func).signature().results())
                }
                Exit::Call(call) => {
                    scratch.extend(call.arguments.iter().map(value));
                    let address = match call.callee {
                        Callee::Direct(address) => address,
                        Callee::Indirect(register) => self.checked_callee(value(&register), call, &mut scratch)?,
                    };
                    match self.addresses.stand_in(address).and_then(|func| bodies[func.index()].as_ref()) {
                        Some(code) if call.is_tail => {
                            self.memory.pop_slots(frame.code.slots.len());
                            *frame = self.enter(code, frame.base, &scratch)?;
                            continue;
                        }
                        Some(code) => {
                            let base = frame.base + frame.code.register_count;
                            callers.push(std::mem::replace(frame, Frame { code, next: 0, base }));
                            if callers.len() > MAX_DEPTH {
                                return Err(Stop::Trap(TrapCause::StackOverflow));
                            }
                            self.enter(code, base, &scratch)?;
                            continue;
                        }
                        None => {
                            self.call_host(address, &call.signature, &mut scratch)?;
                            (call.is_tail, call.signature.results())
                        }
                    }
                }
            };
            if has_returned {
                self.memory.pop_slots(frame.code.slots.len());
                let Some(caller) = callers.pop() else { return Ok(scratch) };
                *frame = caller;
            }
            if let Step(_, Action::Call(call)) = &frame.code.steps[frame.next - 1] {
                for &(register, op, ty) in &call.results {
                    let first = word_count(&given[..op.result_place().unwrap_or_default().0]);
                    self.registers[frame.base + register as usize..][..ty.words()]
                        .copy_from_slice(&scratch[first..][..ty.words()]);
                }
            }
        }
    }

    fn enter<'c>(&mut self, code: &'c Code<'c>, base: usize, arguments: &[i64]) -> Result<Frame<'c>, Stop> {
        let end = base + code.register_count;
        if end > self.registers.len() {
            if end > MAX_REGISTERS || self.registers.try_reserve(end - self.registers.len()).is_err() {
                return Err(Stop::Trap(TrapCause::StackOverflow));
            }
            self.registers.resize(end, 0);
        }
        let registers = &mut self.registers[base..end];
        registers[..code.leaves.len()].copy_from_slice(&code.leaves);
        registers[FIRST_PARAM..][..arguments.len()].copy_from_slice(arguments);
        for &(register, slot) in &code.slots {
            registers[register as usize] = self.memory.push_slot(slot.size(), slot.align())?;
        }
        Ok(Frame { code, next: 0, base })
    }

    fn run_steps<'c>(&mut self, frame: &mut Frame<'c>, scratch: &mut Vec<i64>) -> Result<Exit<'c>, Stop> {
        let (code, memory, registers) = (frame.code, &mut self.memory, &mut self.registers[frame.base..]);
        loop {
            let Step(destination, action) = &code.steps[frame.next];
            frame.next += 1;
            self.fuel = self.fuel.checked_sub(1).ok_or(Stop::OutOfFuel)?;
            let get = |register: Reg| registers[register as usize];
            registers[*destination as usize] = match *action {
                Action::Unary(op, from, to, a) => fold::unary(op, from, to, get(a)),
                Action::Binary(op, ty, a, b) => fold::binary(op, ty, get(a), get(b)),
                Action::Ternary(op, ty, a, b, c) => fold::ternary(op, ty, get(a), get(b), get(c)),
                Action::Atomic(op, ty, address, operands) => memory.atomic(op, ty, get(address), operands.map(get))?,
                Action::Divide(op, ty, a, b) => fold::divide(op, ty, get(a), get(b)),
                Action::Compare(cond, a, b) => fold::compare(cond, get(a), get(b)).into(),
                Action::FloatCompare(cond, ty, a, b) => fold::float_compare(cond, ty, get(a), get(b)).into(),
                Action::Select(condition, a, b) => get(if get(condition) != 0 { a } else { b }),
                Action::Refine(stamp, a) => match code.graph.stamp(stamp) {
                    stamp if stamp.contains(get(a)) => get(a),
                    stamp => {
                        return Err(Stop::Fault(format!("the value {} is outside its refinement {stamp}", get(a))));
                    }
                },
                Action::Load(ty, ref at) => memory.load(at.locate(registers), ty).map_err(|stop| at.blame(stop))?,
                Action::Store(ty, ref at, value) => {
                    memory.store(at.locate(registers), ty, get(value)).map(|()| 0).map_err(|stop| at.blame(stop))?
                }
                Action::Copy(to, from, count) => memory.copy(get(to), get(from), get(count) as usize).map(|()| 0)?,
                Action::Fill(to, byte, count) => {
                    memory.fill(get(to), get(byte) as u8, get(count) as usize).map(|()| 0)?
                }
                Action::Alloc(layout, length) => allocate(memory, layout, get(length))?,
                Action::Jump(target, ref moves) => {
                    scratch.clear();
                    scratch.extend(moves.iter().map(|&(_, value)| get(value)));
                    moves.iter().zip(&*scratch).for_each(|(&(phi, _), &value)| registers[phi as usize] = value);
                    frame.next = code.starts[target.index()] as usize;
                    continue;
                }
                Action::Branch(condition, then, otherwise) => {
                    frame.next = code.starts[if get(condition) != 0 { then } else { otherwise }.index()] as usize;
                    continue;
                }
                Action::Switch(key, table, ref targets) => {
                    let arm = code.graph.switch_table(table).arm_for(get(key));
                    frame.next = code.starts[targets[arm as usize].index()] as usize;
                    continue;
                }
                Action::Vector(ref step) => {
                    step.run(*destination, registers, memory)?;
                    continue;
                }
                Action::Call(ref call) => return Ok(Exit::Call(call)),
                Action::Return(ref values) => return Ok(Exit::Return(values)),
                Action::Trap(cause, _) => return Err(Stop::Trap(cause)),
            };
        }
    }

    /// `address`, if it can take `call`. Arguments that the caller has extended are narrowed again.
    fn checked_callee(&mut self, address: i64, call: &code::Call, arguments: &mut [i64]) -> Result<i64, Stop> {
        let used = &call.signature;
        let Some(func) = self.addresses.stand_in(address) else {
            let not_code = || Stop::Fault(format!("a call goes to {address:#x}, which is no function"));
            return self.memory.is_code(address).then_some(address).ok_or_else(not_code);
        };
        let (name, declared) = (self.module.function(func).name(), self.module.function(func).signature());
        let fits = |(index, (given, wanted)): (usize, (&Type, &Type))| {
            given == wanted || *given == Type::I32 && declared.extension(index).is_some()
        };
        let (given, wanted) = (used.params(), declared.params());
        let count_fits = given.len() == wanted.len() || declared.is_variadic() && given.len() > wanted.len();
        let params_fit = count_fits && given.iter().zip(wanted).enumerate().all(fits);
        arguments.iter_mut().zip(word_types(wanted)).for_each(|(bits, ty)| *bits = ty.wrap(*bits));
        let is_given = |&(_, op, ty): &(Reg, Op, Type)| {
            let (index, _) = op.result_place().unwrap_or_default();
            declared.results().get(index) == Some(&ty) && Op::result(&declared.results()[..index]) == op
        };
        let results_fit =
            if call.is_tail { used.results() == declared.results() } else { call.results.iter().all(is_given) };
        if params_fit && results_fit {
            Ok(address)
        } else {
            Err(Stop::Fault(format!("an indirect call does not fit the signature of `{name}`")))
        }
    }

    /// Replaces the arguments in `values` with the results.
    #[allow(unsafe_code)]
    fn call_host(&mut self, address: i64, signature: &Signature, values: &mut Vec<i64>) -> Result<(), Stop> {
        if signature.params().iter().chain(signature.results()).any(|ty| ty.is_vector()) {
            return Err(Stop::Fault("the interpreter passes vectors only between its own functions".to_owned()));
        }
        let interpreted = |(&ty, &value): (&Type, &i64)| self.addresses.stand_in(value).filter(|_| ty == Type::Ptr);
        let (results, most) = if let Some(func) = self.addresses.stand_in(address) {
            ([call_closure(&mut self.imports.closures, self.module, func, values)?, 0], 1)
        } else if let Some(func) = signature.params().iter().zip(&*values).find_map(interpreted) {
            let name = self.module.function(func).name();
            return Err(Stop::Fault(format!("`{name}` is passed to C, which cannot call an interpreted function")));
        } else {
            // SAFETY: an address that is no stand-in came from the unsafe part of `Imports`, which trusts the program.
            (unsafe { foreign::call(address, signature, values) }?, 2)
        };
        if signature.results().len() > most {
            return Err(Stop::Fault("the interpreter takes one result from a closure, and two from C".to_owned()));
        }
        values.clear();
        values.extend(signature.results().iter().zip(results).map(|(ty, bits)| ty.wrap(bits)));
        Ok(())
    }
}

fn call_closure(
    closures: &mut HashMap<String, crate::imports::Closure<'_>>,
    module: &Module,
    func: FuncId,
    arguments: &[i64],
) -> Result<i64, Stop> {
    // Nothing is freed here, and there is no stack for a collector to read.
    if module.as_intrinsic(func).is_some() {
        return Ok(0);
    }
    let function = module.function(func);
    let closure = closures
        .get_mut(shoal_ir_graph::external_name(function.name()))
        .filter(|_| function.linkage() == Linkage::Import);
    closure.map(|closure| closure(arguments)).ok_or_else(|| Stop::Fault(format!("`{}` has no body", function.name())))
}

fn allocate(memory: &mut Memory, layout: Layout, length: i64) -> Result<i64, Stop> {
    let count = u32::try_from(length).map_err(|_| Stop::Fault(format!("an array of length {length} is allocated")))?;
    let size = u64::from(layout.fixed_bytes()) + u64::from(count) * u64::from(layout.element_bytes().unwrap_or(0));
    let address = memory.allocate(size, 8, true)?;
    if layout.element_bytes().is_some() {
        memory.store(address, Type::I32, length)?;
    }
    Ok(address)
}
