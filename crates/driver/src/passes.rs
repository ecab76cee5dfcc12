//! The pass table.

use shoal_ir_graph::{Graph, Kinds, Op, Report, Stage, Target};
use shoal_opt_alloc as alloc;
use shoal_opt_branch as branch;
use shoal_opt_cond_elim as conditions;
use shoal_opt_gcm as gcm;
use shoal_opt_inline as calls;
use shoal_opt_loop as loops;
use shoal_opt_peephole as rewriting;

use crate::Level::{O0, O2};
use crate::{Level, Pass};

/// The passes that move code or constants from one function to another.
const ACROSS_CALLS: &[&str] = &["arguments", "specialize", "direct-calls", "inline", "inline-sole"];

/// The pipeline, in order. No pass runs another: timing, dumping, skipping and verifying all go by these rows.
///
/// Those marked `if_raw` are left out for input that another optimizer has had.
pub(crate) fn table(level: Level) -> Vec<Pass> {
    let arguments = Pass::module("arguments", calls::propagate_arguments);
    let specialize = Pass::module("specialize", calls::specialize).at(O2).after("arguments").if_raw();
    let direct_calls = Pass::module("direct-calls", calls::make_calls_direct).needs(calls_indirectly);
    let inline = Pass::module("inline", |module, report| calls::inline(module, report, |_, _, _| {})).at(O2);
    let inline_sole = Pass::module("inline-sole", calls::inline_sole_callees).at(O2).after("inline");
    let dead_functions = Pass::module("dead-functions", calls::drop_dead_functions).after("inline-sole");
    let effects = Pass::module("effects", calls::summarize_effects).after("libm");
    let peephole = Pass::function("peephole", |graph, cx| match cx.seed {
        Some(seed) => rewriting::peephole_shuffled(graph, cx.symbols, cx.report, seed),
        None => rewriting::peephole_again(graph, cx.symbols, cx.report),
    });
    let constants = on_graph("constants", rewriting::propagate_constants).if_raw();
    let thread = on_graph("thread", branch::thread_jumps).at(O2).after("peephole").if_raw();
    // Forwarding has removed the loads that would make an object seem to be needed.
    let scalar_replace = on_graph("scalar-replace", alloc::scalar_replace).after("peephole").if_raw();
    let cond_elim =
        on_graph("cond-elim", conditions::eliminate_conditions).takes(Stage::Floating..=Stage::Fixed).if_raw();
    let flatten = on_graph("flatten", loops::flatten_loops).at(O2).after("cond-elim").if_raw();
    let expand_alloc =
        Pass::module("expand-alloc", |module, report| alloc::expand_with_heap(module, shoal_runtime::add_heap, report));
    let schedule = Pass::function("gcm", move |graph, cx| match level {
        O0 if gcm::suits_plain_schedule(graph) => gcm::schedule_plainly(graph),
        _ => gcm::gcm_for(graph, cx.symbols, cx.target, cx.report),
    });
    vec![
        Pass::module("libm", calls::recognize_libm),
        Pass::module("cold-paths", calls::mark_cold_paths),
        arguments.clone(),
        specialize.clone(),
        direct_calls.clone().after("arguments"),
        Pass::module("tail-calls", calls::loop_tail_calls).after("direct-calls"),
        inline.clone(),
        inline_sole.clone(),
        Pass::module("unroll-recursion", calls::unroll_recursion).at(O2).after("tail-calls"),
        dead_functions.clone(),
        // Loads are forwarded past the calls that are known not to write them.
        effects.clone(),
        peephole.clone().after("effects"),
        constants.clone(),
        thread.clone(),
        peephole.again_after(&["thread"]).at(O2),
        scalar_replace.clone(),
        // Now more arguments are constants, more callees are known, and functions show their true sizes and effects.
        arguments.if_raw(),
        specialize,
        direct_calls.if_raw(),
        inline.if_raw(),
        inline_sole.again_after(&["direct-calls"]).if_raw(),
        dead_functions.again_after(&["inline", "constants"]).if_raw(),
        effects.if_raw(),
        peephole.again_after(ACROSS_CALLS),
        constants.again_after(&["arguments", "specialize"]).again_after_much(ACROSS_CALLS),
        thread.again_after_much(ACROSS_CALLS),
        peephole.again_after(&["thread"]).at(O2),
        scalar_replace.again_after(ACROSS_CALLS),
        // Twin counters become one, so that a test of either says something of both.
        on_graph("minimize", shoal_dataflow_minimize::minimize).after("peephole").if_raw(),
        on_graph("bit-counts", loops::count_bits).after("minimize").if_raw(),
        on_graph("exit-values", loops::replace_exit_values).after("minimize").if_raw(),
        cond_elim.clone().after("minimize"),
        peephole.again_after(&["constants", "scalar-replace", "minimize", "bit-counts", "exit-values", "cond-elim"]),
        // Each round takes one level of a nest, and `peel` a third.
        flatten.clone(),
        peephole.again_after(&["flatten"]).at(O2),
        flatten.again_after(&["flatten"]),
        peephole.again_after(&["flatten"]).at(O2),
        // Only the checks that cannot be proved are worth a copy of their loop.
        on_graph("peel", loops::peel_loops).at(O2).after("cond-elim").if_raw(),
        // The loop loses the checks, and then the loads, that its peeled trip has made.
        peephole.again_after(&["peel"]).at(O2),
        cond_elim.again_after(&["flatten", "peel"]).at(O2),
        peephole.again_after(&["cond-elim"]).at(O2),
        // A loop that was unrolled whole has constant indexes, into an array that may have held functions.
        scalar_replace.again_after(&["flatten", "peel"]).at(O2),
        direct_calls.at(O2).if_raw(),
        inline.again_after(&["direct-calls"]).if_raw(),
        effects.again_after(&["direct-calls"]).at(O2).if_raw(),
        peephole.again_after(&["scalar-replace", "direct-calls", "inline"]).at(O2),
        on_graph("version", loops::hoist_checks).at(O2).after("peel").if_raw(),
        // Without its checks a loop has fewer ways out, and without these stores more of it can be unrolled.
        Pass::function("sink-stores", |graph, cx| loops::sink_stores(graph, cx.symbols, cx.report))
            .at(O2)
            .after("version")
            .if_raw(),
        on_graph("bulk", loops::fill_and_copy).at(O2).after("version").if_raw(),
        flatten.again_after(&["version", "bulk"]),
        peephole.again_after(&["flatten"]).at(O2),
        Pass::function("vectorize", |graph, cx| shoal_opt_vector::vectorize(graph, cx.symbols, cx.target, cx.report))
            .at(O2)
            .after("version"),
        on_graph("unroll", loops::unroll_loops).at(O2).after("version"),
        on_graph("rotate", loops::rotate_entry_loop).at(O2).after("version"),
        peephole.again_after(&["version", "sink-stores", "bulk", "vectorize", "unroll", "rotate"]).at(O2),
        // From here on the passes hide what the analyses above would need.
        on_graph("switches", branch::form_switches).after("cond-elim").if_raw(),
        for_target("selects", branch::form_selects_for).after("switches"),
        for_target("reduce", loops::reduce_loops_for).at(O2).after("unroll"),
        for_target("strength", rewriting::reduce_strength_for).after("cond-elim"),
        expand_alloc.needs(allocates).at(O0).after("scalar-replace"),
        schedule
            .at(O0)
            .after("expand-alloc")
            .gives(Stage::Scheduled)
            .checked_by(|graph, symbols| gcm::check_graph(graph, symbols).map_err(|error| error.to_string())),
        Pass::function("fix-reads", |graph, _| conditions::fix_reads(graph))
            .at(O0)
            .takes(Stage::Scheduled..=Stage::Scheduled)
            .gives(Stage::Fixed),
        // With the order explicit, a test can go without a new guard for what hung on it.
        cond_elim.again_after(&["version"]).again_after_much(&["peephole", "unroll", "rotate"]).after("fix-reads"),
        on_graph("reuse-tested", conditions::reuse_tested_values)
            .takes(Stage::Floating..=Stage::Fixed)
            .after("fix-reads"),
    ]
}

pub(crate) fn allocates(graph: &Graph) -> bool {
    graph.count_of(Kinds::ALLOC) > 0
}

fn calls_indirectly(graph: &Graph) -> bool {
    graph.nodes_of(Kinds::CALL).any(|call| matches!(graph.op(call), Op::CallIndirect { .. }))
}

fn on_graph(name: &'static str, run: fn(&mut Graph, &mut Report)) -> Pass {
    Pass::function(name, move |graph, cx| run(graph, cx.report))
}

fn for_target(name: &'static str, run: fn(&mut Graph, &Target, &mut Report)) -> Pass {
    Pass::function(name, move |graph, cx| run(graph, cx.target, cx.report))
}
