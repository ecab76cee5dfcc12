//! The pass table.

use shoal_ir_graph::{Graph, Report, Stage};
use shoal_opt_alloc as alloc;
use shoal_opt_branch as branch;
use shoal_opt_cond_elim as conditions;
use shoal_opt_gcm as gcm;
use shoal_opt_inline as calls;
use shoal_opt_loop as loops;
use shoal_opt_peephole as rewriting;

use crate::Level::{O0, O2};
use crate::{Level, Pass, PassContext};

/// The pipeline, in order. Timing, dumping, skipping and verifying all go by these names.
pub(crate) fn table(level: Level) -> Vec<Pass> {
    let peephole = Pass::function("peephole", |graph, mut cx| rewrite(graph, &mut cx));
    let cond_elim = on_graph("cond-elim", conditions::eliminate_conditions).takes(Stage::Floating..=Stage::Fixed);
    let dead_functions = Pass::module("dead-functions", calls::drop_dead_functions);
    let effects = Pass::module("effects", calls::summarize_effects);
    let schedule = Pass::function("gcm", move |graph, cx| match level {
        O0 => gcm::schedule_plainly(graph),
        _ => gcm::gcm(graph, cx.symbols, cx.report),
    });
    vec![
        Pass::module("libm", calls::recognize_libm),
        Pass::module("arguments", calls::propagate_arguments),
        Pass::module("direct-calls", calls::make_calls_direct).after("arguments"),
        Pass::module("tail-calls", calls::loop_tail_calls).after("direct-calls"),
        Pass::module("inline", |module, report| calls::inline(module, report, rewriting::peephole)).at(O2),
        Pass::module("inline-sole", calls::inline_sole_callees).at(O2).after("inline"),
        Pass::module("unroll-recursion", calls::unroll_recursion).at(O2).after("tail-calls"),
        dead_functions.after("inline-sole"),
        // Loads are forwarded past the calls that are known not to write them.
        effects.after("libm"),
        peephole.clone().after("effects"),
        on_graph("constants", rewriting::propagate_constants),
        growing("thread", branch::thread_jumps, rewrite).after("peephole"),
        // Forwarding has removed the loads that would make an object seem to be needed.
        on_graph("scalar-replace", alloc::scalar_replace).after("peephole"),
        // Twin counters become one, so that a test of either says something of both.
        on_graph("minimize", shoal_dataflow_minimize::minimize).after("peephole"),
        cond_elim.clone().after("minimize"),
        peephole.clone(),
        // Only the checks that cannot be proved are worth a copy of their loop.
        growing("peel", loops::peel_loops, remove_repeats).after("cond-elim"),
        growing("version", loops::version_loops, rewrite).after("peel"),
        growing("rotate", loops::rotate_entry_loop, rewrite).after("version"),
        // From here on the passes hide what the analyses above would need.
        on_graph("switches", branch::form_switches).after("cond-elim"),
        on_graph("selects", branch::form_selects).after("switches"),
        on_graph("reduce", loops::reduce_loops).at(O2).after("version"),
        on_graph("strength", rewriting::reduce_strength).after("cond-elim"),
        Pass::module("expand-alloc", |module, report| alloc::expand_with_heap(module, shoal_runtime::add_heap, report))
            .at(O0)
            .after("scalar-replace"),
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
        cond_elim.after("fix-reads"),
    ]
}

fn on_graph(name: &'static str, run: fn(&mut Graph, &mut Report)) -> Pass {
    Pass::function(name, move |graph, cx| run(graph, cx.report))
}

/// A pass that copies code, and tidies up in the few functions where it did.
fn growing(name: &'static str, run: fn(&mut Graph, &mut Report), tidy: fn(&mut Graph, &mut PassContext<'_>)) -> Pass {
    let run_and_tidy = move |graph: &mut Graph, mut cx: PassContext<'_>| {
        let before = graph.id_bound();
        run(graph, cx.report);
        if graph.id_bound() != before {
            tidy(graph, &mut cx);
        }
    };
    Pass::function(name, run_and_tidy).at(O2)
}

fn rewrite(graph: &mut Graph, cx: &mut PassContext<'_>) {
    match cx.seed {
        Some(seed) => rewriting::peephole_shuffled(graph, cx.symbols, cx.report, seed),
        None => rewriting::peephole(graph, cx.symbols, cx.report),
    }
}

/// Removes from a loop the checks, and then the loads, that its peeled iteration has made.
fn remove_repeats(graph: &mut Graph, cx: &mut PassContext<'_>) {
    rewrite(graph, cx);
    conditions::eliminate_conditions(graph, cx.report);
    rewrite(graph, cx);
}
