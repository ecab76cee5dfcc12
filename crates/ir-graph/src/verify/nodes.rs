//! The rules that each node meets by itself: links, inputs and types.

use super::{Fault, require};
use crate::{Access, AtomicOp, Graph, NodeId, Op, Signature, Stage, Symbols, TrapCause, Type};

pub(super) fn check(symbols: &Symbols, signature: &Signature, graph: &Graph) -> Result<(), Fault> {
    require!(graph.op(Graph::START) == Op::Start, Graph::START, "the start is gone");
    if let Some(node) = graph.find_broken_link() {
        return Err(Fault { node, message: "its list of uses differs from the edges that read it".to_owned() });
    }
    // First for all nodes, since the type rules look at a node's inputs' operations too.
    graph.nodes().try_for_each(|node| check_names(symbols, graph, node))?;
    graph.nodes().try_for_each(|node| check_types(symbols, signature, graph, node))
}

fn check_names(symbols: &Symbols, graph: &Graph, node: NodeId) -> Result<(), Fault> {
    if let Some(removed) = graph.inputs(node).iter().find(|&&input| graph.is_removed(input)) {
        return Err(Fault { node, message: format!("it reads {removed:?}, which was removed") });
    }
    let is_known = match graph.op(node) {
        Op::Call(id) | Op::FuncAddr(id) => id.index() < symbols.functions().len(),
        Op::DataAddr(id) => id.index() < symbols.all_data().len(),
        op => graph.has_table_for(op),
    };
    require!(is_known, node, "{:?} names something that does not exist", graph.op(node));
    let file = graph.position(node).file();
    require!(file.is_none_or(|file| file.index() < symbols.files().len()), node, "its position names no known file");
    let inlined = graph.position(node).inlined();
    require!(
        inlined.is_none_or(|id| id.index() < symbols.inlined_calls().len()),
        node,
        "it was inlined in another module"
    );
    Ok(())
}

fn check_types(symbols: &Symbols, signature: &Signature, graph: &Graph, node: NodeId) -> Result<(), Fault> {
    let (op, ty, inputs) = (graph.op(node), graph.ty(node), graph.inputs(node));
    let name = op.name();
    require!((ty == Type::Control) == (op.is_control() || op == Op::Anywhere), node, "`{name}` cannot have type {ty}");

    let anchor_count = match op {
        Op::Region => inputs.len().max(1),
        Op::Load(_) => 2,
        _ => usize::from(op != Op::Start && !op.is_leaf() && !op.is_arithmetic()),
    };
    require!(inputs.len() >= anchor_count, node, "`{name}` lacks a control input, so nothing reaches it");
    let (anchors, values) = inputs.split_at(anchor_count);
    for (index, &anchor) in anchors.iter().enumerate() {
        let found = graph.op(anchor);
        let is_point = found.is_control() && !found.ends_block();
        let (fits, wanted) = match op {
            Op::Arm(_) => (matches!(found, Op::Branch(_) | Op::Switch(_)), "a branch or switch"),
            Op::Phi => (found == Op::Region, "a merge"),
            Op::Result => (
                found.is_call()
                    || matches!(found, Op::Alloc(_) | Op::VolatileLoad(..) | Op::Atomic(..) | Op::MaskedLoad(..)),
                "a call or allocation, or a volatile, atomic or masked access",
            ),
            Op::LaterResult { .. } | Op::TailReturn => (found.is_call(), "a call"),
            Op::Load(access) if access.may_fault() && index == 0 => (is_point, "a block's head or an effect"),
            _ if op.is_guarded() && found == Op::Anywhere => continue,
            _ if op.is_guarded() && graph.stage() == Stage::Fixed => (false, "nothing, once reads are fixed"),
            _ => (is_point, "a block's head or an effect"),
        };
        require!(fits, node, "`{name}` hangs on `{}`, but must hang on {wanted}", found.name());
    }

    let types: smallvec::SmallVec<[Type; 8]> = values.iter().map(|&value| graph.ty(value)).collect();
    require!(!types.contains(&Type::Control), node, "`{name}` is given a point in the control flow as a value");
    let fits = match (op, &types[..]) {
        (Op::Start, []) => node == Graph::START,
        (Op::Anywhere, []) => node == Graph::ANYWHERE,
        (Op::Trap(TrapCause::Own), _) => {
            let code = graph.trap_code(node).filter(|_| types[..] == [Type::I32]);
            require!(code.and_then(|code| symbols.own_trap(code)).is_some(), node, "an own trap needs a declared code");
            true
        }
        (Op::Region | Op::Arm(_) | Op::Trap(_), []) => true,
        (Op::Trap(cause), _) => types.len() == cause.detail_words().len() && types.iter().all(|&ty| ty == Type::I64),
        (Op::Branch(_), [condition]) => condition.is_int(),
        (Op::Switch(_), [key]) => key.is_int(),
        (Op::Return, _) => {
            let wanted = signature.results();
            require!(
                types[..] == *wanted,
                node,
                "the function returns {}, not {}",
                Type::list(wanted),
                Type::list(&types)
            );
            true
        }
        (Op::TailReturn, []) => return check_tail_call(symbols, signature, graph, node),
        (Op::VolatileStore(access) | Op::VolatileLoad(access, _), _) if access.may_fault() => {
            return Err(Fault { node, message: "a volatile access cannot be one that may fault".to_owned() });
        }
        (Op::MaskedLoad(access, _) | Op::MaskedStore(access, _), _) if access.may_fault() => {
            return Err(Fault { node, message: "a masked access cannot be one that may fault".to_owned() });
        }
        (Op::VolatileLoad(_, Type::Control), _) => false,
        (Op::MaskedLoad(access, shape), [mask, address @ ..]) if *mask == shape.ty() => {
            return check_address(node, access, address);
        }
        (Op::MaskedStore(access, shape), [value, mask, address @ ..]) if [*value, *mask] == [shape.ty(); 2] => {
            return check_address(node, access, address);
        }
        (Op::Store(access) | Op::VolatileStore(access), [_, address @ ..])
        | (Op::Load(access) | Op::VolatileLoad(access, _), address) => {
            return check_address(node, access, address);
        }
        (Op::Copy(_), [Type::Ptr, Type::Ptr, Type::I64]) | (Op::Fill(_), [Type::Ptr, Type::I8, Type::I64]) => true,
        (Op::Alloc(layout), []) => layout.element_bytes().is_none(),
        (Op::Alloc(layout), [Type::I64]) => {
            require!(layout.fixed_bytes() >= 4, node, "an array's header needs 4 bytes for its length");
            layout.element_bytes().is_some()
        }
        (Op::Call(_) | Op::CallIndirect { .. }, _) if types.contains(&Type::V256) && is_variadic(symbols, op) => {
            return Err(Fault { node, message: "a variadic function cannot be passed a vec256".to_owned() });
        }
        (Op::Call(callee), _) => {
            let callee = symbols.function(callee);
            let params = callee.signature().params();
            let fits = if callee.signature().is_variadic() { types.starts_with(params) } else { types[..] == *params };
            require!(fits, node, "`{}` takes {}, not {}", callee.name(), Type::list(params), Type::list(&types));
            true
        }
        (Op::CallIndirect { .. }, [Type::Ptr, ..]) => true,
        (Op::Phi, _) => {
            let wanted = graph.inputs(graph.region_of(node)).len();
            require!(types.len() == wanted, node, "the phi has {} values for {wanted} predecessors", types.len());
            types.iter().all(|&value| value == ty)
        }
        (Op::Result | Op::LaterResult { .. }, []) => return check_result(symbols, graph, node),
        // An unused one may be left from before the signature changed.
        (Op::Param(index), []) => signature.params().get(index as usize) == Some(&ty) || !graph.is_used(node),
        (Op::Const(bits), []) => ty.wrap(bits) == bits,
        (Op::FuncAddr(_) | Op::DataAddr(_), []) => ty == Type::Ptr,
        (Op::SlotAddr(slot), []) => {
            let align = graph.slots()[slot.index()].align();
            require!(align.is_power_of_two() && align <= 16, node, "a slot's alignment is a power of two up to 16");
            ty == Type::Ptr
        }
        (Op::Unary(op), &[operand]) => op.accepts(operand, ty),
        (Op::Binary(op), &[left, right]) => op.accepts(left, right) && ty == left,
        (Op::Ternary(op), operands) => op.accepts(ty) && *operands == [ty; 3],
        (Op::Atomic(op, moved), [Type::Ptr, operands @ ..]) => {
            op.accepts(moved) && *operands == [moved; 2][..op.operand_count()]
        }
        (Op::Fence, []) => true,
        (Op::Vector(op, shape), operands) => {
            op.signature(shape).is_some_and(|(wanted, result)| *operands == *wanted && result == ty)
        }
        (Op::Compare(_), &[left, right]) => left == right && !left.uses_float_registers() && ty == Type::I8,
        (Op::FloatCompare(_), &[left, right]) => left == right && left.is_float() && ty == Type::I8,
        (Op::Select, &[condition, a, b]) => condition.is_int() && a == ty && b == ty,
        (Op::Divide(_), &[left, right]) => ty.is_int() && left == ty && right == ty,
        (Op::Refine(stamp), &[value]) => {
            require!(graph.stage() != Stage::Fixed, node, "a refinement is left after reads were fixed");
            require!(graph.stamp(stamp).ty() == ty, node, "the stamp is not of type {ty}");
            value == ty && !ty.is_vector()
        }
        _ => false,
    };
    require!(fits || ty != Type::Control, node, "`{name}` cannot take {}", Type::list(&types));
    require!(fits, node, "`{name}` cannot take {} and give {ty}", Type::list(&types));
    Ok(())
}

fn is_variadic(symbols: &Symbols, call: Op) -> bool {
    match call {
        Op::Call(callee) => symbols.function(callee).signature().is_variadic(),
        _ => call == Op::CallIndirect { variadic: true },
    }
}

fn check_result(symbols: &Symbols, graph: &Graph, node: NodeId) -> Result<(), Fault> {
    let effect = graph.effect_of(node);
    let is_alone = graph.results(effect).filter(|&other| graph.op(other) == graph.op(node)).count() == 1;
    require!(is_alone, node, "its call or allocation has another result");
    let given: &[Type] = match graph.op(effect) {
        Op::Call(callee) => symbols.function(callee).signature().results(),
        Op::Alloc(_) => &[Type::Ptr],
        Op::Atomic(AtomicOp::Store, _) => &[],
        Op::VolatileLoad(_, read) | Op::Atomic(_, read) => &[read],
        Op::MaskedLoad(_, shape) => &[shape.ty()],
        _ => &graph.implied_results(effect),
    };
    require!(given.len() < 2 || !given.contains(&Type::V256), node, "a vec256 must be a call's only result");
    require!(given.len() <= Signature::MAX_RESULTS, node, "a call has at most {} results", Signature::MAX_RESULTS);
    let taken = || Type::list(&graph.implied_results(effect));
    require!(graph.results_fit(effect, given), node, "the result is {}, not {}", Type::list(given), taken());
    Ok(())
}

fn check_tail_call(symbols: &Symbols, signature: &Signature, graph: &Graph, exit: NodeId) -> Result<(), Fault> {
    let call = graph.control(exit);
    require!(graph.is_tail_call(call), exit, "nothing may come between a tail call and its return");
    let Op::Call(id) = graph.op(call) else { return Ok(()) };
    let (name, given) = (symbols.function(id).name(), symbols.function(id).signature().results());
    let wanted = signature.results();
    require!(
        given == wanted,
        exit,
        "the function returns {}, but `{name}` returns {}",
        Type::list(wanted),
        Type::list(given)
    );
    require!(symbols.as_intrinsic(id).is_none(), exit, "`{name}` is no real function, so it takes no tail call");
    Ok(())
}

fn check_address(node: NodeId, access: Access, address: &[Type]) -> Result<(), Fault> {
    let scales: &[u8] = match address {
        [Type::Ptr] => &[1],
        [Type::Ptr, Type::I64] => &[1, 2, 4, 8],
        _ => {
            let message = format!("an address is a ptr and perhaps an i64 index, not {}", Type::list(address));
            return Err(Fault { node, message });
        }
    };
    require!(scales.contains(&access.scale()), node, "the scale must be 1, 2, 4 or 8, and 1 without an index");
    Ok(())
}
