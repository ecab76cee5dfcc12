//! Building the bodies of a large program ahead of need, on several threads.
//!
//! Threads cannot declare anything, so all functions, strings and alias classes are declared first. A body that needs
//! more, such as an extern or a table, is given up here and built in its turn. It gets the same graph either way.

use std::convert::Infallible;

use shoal_ir_graph::{Allowance, Graph, Module, parallel};
use shoal_sema::tree::{Function, FunctionId};

use crate::body::{Body, Local};
use crate::unit::Unit;

/// A smaller program declares only what it uses, which keeps its IR short.
const LARGE_PROGRAM: usize = 32 << 10;
/// Longer functions wait for their turn, so that no two take much memory at once.
const LONG_FUNCTION: usize = 64 << 10;
/// Each batch needs a deep stack of its own, and the last should end at about the same time.
const BATCHES_A_THREAD: usize = 16;

/// A body, and the functions that it calls, in the order in which it came to them.
pub(crate) struct Ready {
    pub(crate) graph: Graph,
    pub(crate) callees: Vec<FunctionId>,
}

pub(crate) fn build(unit: &mut Unit<'_>, module: &mut Module, threads: usize) {
    let program = unit.program;
    let length = |function: &Function| function.span.range().len();
    let suits = |(_, function): &(FunctionId, &Function)| {
        !program.is_built_in(function.span) && length(function) <= LONG_FUNCTION
    };
    let bytes: usize = program.functions().filter(suits).map(|(_, function)| length(function)).sum();
    if bytes < LARGE_PROGRAM || unit.source_types.is_some() {
        return;
    }
    // Even for one thread, so that the ids are the same.
    unit.declare_ahead(module);
    let threads = parallel::thread_count(threads, bytes);
    if threads == 1 {
        return;
    }

    let functions: Vec<FunctionId> = program.functions().filter(suits).map(|(id, _)| id).collect();
    let batches = functions.chunks(functions.len().div_ceil(BATCHES_A_THREAD * threads));
    let (shared, module, allowance) = (&*unit, &*module, Allowance::default());
    let build_batch = |locals: &mut Vec<Local>, batch: &[FunctionId]| {
        locals.resize(program.variable_count(), Local::Absent);
        let build = |&function: &FunctionId| {
            let mut ready = Body::ahead(shared, locals, module, function)?;
            if module.rests_graphs() {
                ready.graph.rest();
            }
            Some((function, Box::new(ready)))
        };
        let bodies = batch.iter().take_while(|_| !allowance.is_spent()).filter_map(build);
        let bodies = bodies.filter(|(_, ready)| allowance.admit(&ready.graph));
        Ok::<Vec<_>, Infallible>(shoal_sema::try_with_deep_stack(|| bodies.collect()).unwrap_or_default())
    };
    let Ok(batches) = parallel::map(batches, threads, build_batch);
    unit.ready.extend(batches.into_iter().flatten());
}
