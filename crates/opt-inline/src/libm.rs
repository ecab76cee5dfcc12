//! What is known of the C maths library.

use shoal_ir_graph::{Effects, Emit, FuncId, Function, Graph, Linkage, Module, NodeId, Report, Stage, Type, UnaryOp};

use crate::call_graph::CallGraph;

/// Imports through which a program can see `errno`, or see and set the floating-point environment.
const OBSERVERS: &[&str] = &[
    "__errno_location",
    "errno",
    "perror",
    "err",
    "verr",
    "warn",
    "vwarn",
    "fegetenv",
    "fegetexceptflag",
    "feenableexcept",
    "fesetenv",
    "fesetround",
    "fetestexcept",
];

/// Turns calls of `sqrt`, `fabs`, `floor` and the like into operations, and marks other maths functions as pure.
///
/// An import is recognized by its name and signature. Nothing changes if the module can observe `errno` or the
/// floating-point environment, which are the only other things that these functions touch.
pub fn recognize_libm(module: &mut Module, report: &mut Report) {
    let imports = || module.functions().filter(|(_, function)| function.linkage() == Linkage::Import);
    let known: Vec<(FuncId, Meaning)> = imports().filter_map(|(func, import)| Some((func, meaning(import)?))).collect();
    if known.is_empty() {
        return;
    }
    let calls = CallGraph::new(module);
    if imports().any(|(func, import)| calls.is_live(func) && OBSERVERS.contains(&import.name()))
        || module.all_data().any(|(_, data)| data.linkage() == Linkage::Import && OBSERVERS.contains(&data.name()))
    {
        return;
    }
    known.iter().for_each(|&(func, _)| module.set_effects(func, Effects::pure()));
    let mut replaced = 0;
    for (func, graph) in module.graphs_mut().0.into_iter().filter(|(_, graph)| graph.stage() == Stage::Floating) {
        report.enter(func);
        for &(call, callee) in calls.calls(func) {
            if let Ok(found) = known.binary_search_by_key(&callee, |&(func, _)| func)
                && let Meaning::Operation(op) = known[found].1
                && !graph.is_tail_call(call)
            {
                report.remark(graph, call, || format!("this call is the operation `{}`", op.name()));
                replace_call(graph, call, op);
                replaced += 1;
            }
        }
    }
    report.count("calls made operations", replaced);
}

#[derive(Clone, Copy)]
enum Meaning {
    Operation(UnaryOp),
    Pure,
}

fn meaning(import: &Function) -> Option<Meaning> {
    let signature = import.signature();
    let float = *signature.params().first().filter(|ty| ty.is_float() && !signature.is_variadic())?;
    let name = if float == Type::F32 { import.name().strip_suffix('f')? } else { import.name() };
    let (arity, result, meaning) = match name {
        "sqrt" => (1, float, Meaning::Operation(UnaryOp::Sqrt)),
        "fabs" => (1, float, Meaning::Operation(UnaryOp::FAbs)),
        "floor" => (1, float, Meaning::Operation(UnaryOp::Floor)),
        "ceil" => (1, float, Meaning::Operation(UnaryOp::Ceil)),
        "trunc" => (1, float, Meaning::Operation(UnaryOp::FTrunc)),
        "rint" | "nearbyint" | "roundeven" => (1, float, Meaning::Operation(UnaryOp::Nearest)),
        "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" | "asinh" | "acosh" | "atanh"
        | "exp" | "exp2" | "expm1" | "log" | "log2" | "log10" | "log1p" | "cbrt" | "erf" | "erfc" | "tgamma"
        | "round" => (1, float, Meaning::Pure),
        "pow" | "atan2" | "hypot" | "fmod" | "remainder" | "fmin" | "fmax" | "fdim" | "copysign" | "nextafter" => {
            (2, float, Meaning::Pure)
        }
        "fma" => (3, float, Meaning::Pure),
        "lround" | "llround" | "lrint" | "llrint" => (1, Type::I64, Meaning::Pure),
        _ => return None,
    };
    (signature.params() == &[float; 3][..arity] && signature.results() == [result]).then_some(meaning)
}

fn replace_call(graph: &mut Graph, call: NodeId, op: UnaryOp) {
    if let Some(result) = graph.result(call) {
        let (ty, argument) = (graph.ty(result), graph.operand(call));
        let value = graph.at(call).unary(op, ty, argument);
        graph.replace(result, value);
    }
    graph.bypass(call);
}
