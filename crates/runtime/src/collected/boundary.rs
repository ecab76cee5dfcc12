//! Changes the module's own code where control or an address enters or leaves it.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{
    AliasClass, BinaryOp, Classes, Effects, Emit, FuncId, Graph, Heap, Intrinsic, Kinds, Linkage, Module, NodeId, Op,
    Signature, Store, Type, Value,
};

use super::records::{heap, visit};
use super::survey::{Survey, is_foreign};
use super::{Runtime, pins, visits};
use crate::words::Code;

/// How far back from a write to look for the allocation of its object.
const FRESH_STEPS: usize = 64;

pub(super) fn guard(module: &mut Module, runtime: &Runtime, survey: &Survey) {
    // An entry keeps its id, and so its name and address, but gives its graph to a new function.
    let bodies = survey.entries.iter().map(|&entry| (entry, move_body(module, entry))).collect();
    let mut boundary = Boundary { runtime, survey, bodies, helpers: HashMap::default() };
    for &function in &survey.functions {
        let function = boundary.bodies.get(&function).copied().unwrap_or(function);
        if let Some(mut graph) = module.take_graph(function) {
            for node in graph.nodes_of(Kinds::EFFECT).collect::<Vec<NodeId>>() {
                boundary.rewrite(module, &mut graph, node);
            }
            module.define(function, graph);
        }
    }
    for &entry in &survey.entries {
        runtime.define(module, entry, |c| enter(c, entry, boundary.bodies[&entry]));
    }
    if runtime.shared().collection.is_shared() {
        end_visits_at_traps(module, runtime);
    }
}

fn move_body(module: &mut Module, entry: FuncId) -> FuncId {
    let function = module.function(entry).clone();
    let body =
        module.declare([function.name(), Heap::BODY_SUFFIX].concat(), function.signature().clone(), Linkage::Local);
    module.set_effects(body, function.effects().clone());
    module.set_source_name(body, function.source_name());
    module.set_source_name(entry, None);
    let graph = module.take_graph(entry).expect("an entry has a body");
    module.define(body, graph);
    body
}

/// A function that stands in for a call, or that comes before a write.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Helper {
    Pin,
    BeforeStore,
    BeforeCopy,
    /// Makes the call that this operation makes, with operands of these types, and passes on the results at these
    /// indices. The types of the others are not known if the call is indirect.
    CallOut(Op, Signature, Vec<usize>),
}

struct Boundary<'a> {
    runtime: &'a Runtime,
    survey: &'a Survey,
    bodies: HashMap<FuncId, FuncId>,
    helpers: HashMap<Helper, FuncId>,
}

impl Boundary<'_> {
    fn rewrite(&mut self, module: &mut Module, graph: &mut Graph, node: NodeId) {
        match graph.op(node) {
            Op::Call(callee) if let Some(&body) = self.bodies.get(&callee) => graph.set_op(node, Op::Call(body)),
            Op::Call(callee) if module.as_intrinsic(callee) == Some(Intrinsic::Pin) => {
                graph.set_op(node, self.call_of(module, Helper::Pin));
            }
            _ if !self.runtime.shared().collection.is_shared() => {}
            Op::Call(callee) if !is_foreign(module, callee) => {}
            op @ (Op::Call(_) | Op::CallIndirect { .. }) => {
                let params: Vec<Type> = graph.operands(node).iter().map(|&operand| graph.ty(operand)).collect();
                let results = match op {
                    Op::Call(callee) => module.function(callee).signature().results().to_vec(),
                    _ => graph.implied_results(node),
                };
                let index_of = |result: NodeId| Some(graph.op(result).result_place()?.0);
                let mut used: Vec<usize> = graph.results(node).filter_map(index_of).collect();
                used.sort_unstable();
                let helper = Helper::CallOut(op, Signature::with_results(params, results), used);
                graph.set_op(node, self.call_of(module, helper));
            }
            Op::Store(_) | Op::VolatileStore(_) => {
                let (value, base) = (graph.operands(node)[0], graph.operands(node)[1]);
                let may_be_object = graph.ty(value) == Type::Ptr && !graph.op(value).is_leaf();
                if may_be_object && let Some(object) = perhaps_seen(module, graph, node, base) {
                    insert_before(graph, node, self.call_of(module, Helper::BeforeStore), &[object, value]);
                }
            }
            Op::Atomic(_, Type::Ptr) if let &[base, .., value] = graph.operands(node) => {
                if let Some(object) = perhaps_seen(module, graph, node, base) {
                    insert_before(graph, node, self.call_of(module, Helper::BeforeStore), &[object, value]);
                }
            }
            _ if let Some(copy) = graph.as_copy(node) => {
                if let Some(object) = perhaps_seen(module, graph, node, copy.destination) {
                    let operands = [object, copy.source, copy.length];
                    insert_before(graph, node, self.call_of(module, Helper::BeforeCopy), &operands);
                }
            }
            _ => {}
        }
    }

    fn call_of(&mut self, module: &mut Module, helper: Helper) -> Op {
        let (runtime, survey) = (self.runtime, self.survey);
        Op::Call(
            *self.helpers.entry(helper).or_insert_with_key(|helper| define_helper(module, runtime, survey, helper)),
        )
    }
}

/// The object that `write` changes at `address`, unless that is plainly neither foreign nor pinned.
fn perhaps_seen(module: &Module, graph: &Graph, write: NodeId, address: NodeId) -> Option<NodeId> {
    let object = object_of(graph, address);
    let is_unseen = match graph.op(object) {
        Op::SlotAddr(_) => true,
        Op::DataAddr(data) => module.data(data).linkage() != Linkage::Import,
        _ => graph.allocation_of(object).is_some() && is_still_fresh(graph, object, write),
    };
    (!is_unseen).then_some(object)
}

fn object_of(graph: &Graph, mut address: NodeId) -> NodeId {
    while matches!(graph.op(address), Op::Refine(_) | Op::Binary(BinaryOp::PtrAdd)) {
        address = graph.operands(address)[0];
    }
    address
}

/// Whether nothing can have been pinned between the allocation of `object` and `write`, as in a constructor.
fn is_still_fresh(graph: &Graph, object: NodeId, write: NodeId) -> bool {
    let mut point = graph.control(write);
    for _ in 0..FRESH_STEPS {
        point = match graph.op(point) {
            _ if point == graph.effect_of(object) => return true,
            Op::Store(_) if graph.as_store(point).is_some_and(|store| pins_nothing(graph, store, object)) => {
                graph.control(point)
            }
            Op::Alloc(_) | Op::Arm(_) | Op::Branch(_) => graph.control(point),
            _ => return false,
        };
    }
    false
}

fn pins_nothing(graph: &Graph, store: Store, fresh: NodeId) -> bool {
    graph.ty(store.value) != Type::Ptr || object_of(graph, store.place.base) == fresh
}

fn insert_before(graph: &mut Graph, effect: NodeId, op: Op, operands: &[NodeId]) {
    let inputs = [&[graph.control(effect)], operands].concat();
    let added = graph.at(effect).control(op, &inputs);
    graph.set_control(effect, added);
}

fn define_helper(module: &mut Module, runtime: &Runtime, survey: &Survey, helper: &Helper) -> FuncId {
    let (name, signature) = match helper {
        Helper::Pin => ("pin_object", Signature::new([Type::Ptr], None)),
        Helper::BeforeStore => ("before_store", Signature::new([Type::Ptr; 2], None)),
        Helper::BeforeCopy => ("before_copy", Signature::new([Type::Ptr, Type::Ptr, Type::I64], None)),
        Helper::CallOut(_, signature, _) => ("call_out", signature.clone()),
    };
    let id = runtime.declare(module, name, signature);
    if let Helper::CallOut(op, ..) = *helper {
        module.set_effects(id, effects_of_call_out(module, op));
    }
    runtime.define(module, id, |c| match helper {
        Helper::Pin => pins::pin(c, c.param(0)),
        Helper::BeforeStore => {
            pins::return_if_unseen(c, c.param(0));
            pins::pin(c, c.param(1));
        }
        Helper::BeforeCopy => {
            pins::return_if_unseen(c, c.param(0));
            let (start, end) = (c.param(1), c.param(1) + c.param(2));
            c.for_range(start.round_up(8), end & -8, 8, |word| pins::pin(c, word.nth(0).get()));
        }
        Helper::CallOut(op, signature, used) => call_out(c, survey, *op, signature, used),
    });
    id
}

fn effects_of_call_out(module: &Module, op: Op) -> Effects {
    let Op::Call(callee) = op else { return Effects::unknown() };
    let with_allocator = |classes: &Classes| {
        let mut classes = classes.clone();
        classes.insert(AliasClass::ALLOCATOR);
        classes
    };
    let effects = module.function(callee).effects();
    Effects::new(with_allocator(effects.reads()), with_allocator(effects.writes()), effects.always_returns())
}

/// Makes a call that may leave the module. If it does, its arguments are pinned, and the visit is parked meanwhile.
fn call_out(c: Code<'_>, survey: &Survey, op: Op, signature: &Signature, used: &[usize]) {
    let operands = parameters(c, signature);
    let call = || {
        c.build(|b| match op {
            Op::Call(callee) => b.call_many(callee, &operands),
            _ => {
                let fixed = Signature::with_results(&signature.params()[1..], signature.results());
                let signature = if op == (Op::CallIndirect { variadic: true }) { fixed.variadic() } else { fixed };
                b.call_indirect_many(operands[0], &signature, &operands[1..])
            }
        })
    };
    let pass_on = |mut results: Vec<Value>| {
        for index in (0..results.len()).filter(|index| !used.contains(index)) {
            results[index] = c.build(|b| b.zero(signature.results()[index]));
        }
        c.build(|b| b.ret_many(&results));
    };
    let visit = visits::current(c);
    if let (Op::CallIndirect { .. }, Some((first, last))) = (op, survey.addressed) {
        let (callee, [first, last]) = (c.param(0), [first, last].map(|id| c.word(|b| b.function_address(id))));
        c.when(!(callee - first).is_above(last - first), || {
            visit.set(visit::CALLEE, callee);
            pass_on(call());
        });
    }
    operands.iter().for_each(|&operand| pin_if_address(c, operand));
    visits::ensure_room_to_lock(c);
    visit.set(visit::TOP, c.stack_top());
    visits::park(c, visit);
    let results = call();
    visits::resume(c, visit);
    pass_on(results);
}

/// The new code of `entry`: a visit around the call of its body.
fn enter(c: Code<'_>, entry: FuncId, body: FuncId) {
    let (signature, hook) = c.build(|b| (b.symbols().function(entry).signature().clone(), b.symbols().trap_hook()));
    let (arguments, base) = (parameters(c, &signature), c.slot(8));
    let visit = if c.collection().is_shared() {
        visits::begin(c, base, c.word(|b| b.function_address(entry)))
    } else {
        // The trap hook may run on another stack than the frames that trapped, so nothing is collected there.
        let visit = c.heap().at(heap::SOLE_VISIT);
        visits::set_base(visit, if hook == Some(entry) { c.int(0) } else { base });
        visit
    };
    let results = c.build(|b| b.call_many(body, &arguments));
    if c.collection().is_shared() {
        c.when(visit, || {
            results.iter().for_each(|&result| pin_if_address(c, result));
            visits::end(c, visit);
        });
    }
    c.build(|b| b.ret_many(&results));
}

/// Gives the module a trap hook that runs its own, and then ends the visit, which would hold up all collections.
fn end_visits_at_traps(module: &mut Module, runtime: &Runtime) {
    let (own_hook, hook) = (module.trap_hook(), module.declare("shoal.trapped", Signature::default(), Linkage::Local));
    runtime.define(module, hook, |c| {
        own_hook.inspect(|&own_hook| _ = c.build(|b| b.call(own_hook, &[])));
        visits::abandon(c);
    });
    module.set_trap_hook(hook);
}

fn parameters(c: Code<'_>, signature: &Signature) -> Vec<Value> {
    (0..signature.params().len()).map(|index| c.param(index).value).collect()
}

fn pin_if_address(c: Code<'_>, value: Value) {
    if c.build(|b| b.type_of(value)) == Type::Ptr {
        pins::pin(c, c.word(|_| value));
    }
}
