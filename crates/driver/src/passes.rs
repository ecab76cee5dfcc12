//! The pass table.

use shoal_ir_graph::Stage;

use crate::{Level, Pass};

/// The pipeline, in order. Timing, dumping, skipping and verifying all go by these names.
pub(crate) fn table() -> Vec<Pass> {
    let peephole = Pass::function("peephole", |graph, cx| match cx.seed {
        Some(seed) => shoal_opt_peephole::peephole_shuffled(graph, cx.symbols, cx.report, seed),
        None => shoal_opt_peephole::peephole(graph, cx.symbols, cx.report),
    });
    let cond_elim =
        Pass::function("cond-elim", |graph, cx| shoal_opt_cond_elim::eliminate_conditions(graph, cx.report))
            .takes(Stage::Floating..=Stage::Fixed);
    vec![
        peephole.clone(),
        Pass::function("constants", |graph, cx| shoal_opt_peephole::propagate_constants(graph, cx.report)),
        // Forwarding has removed the loads that would make an object seem to be needed.
        Pass::function("scalar-replace", |graph, cx| shoal_opt_alloc::scalar_replace(graph, cx.report))
            .after("peephole"),
        // Twin counters become one, so that a test of either says something of both.
        Pass::function("minimize", |graph, cx| shoal_dataflow_minimize::minimize(graph, cx.report)).after("peephole"),
        cond_elim.clone().after("minimize"),
        peephole.after("cond-elim"),
        // A multiplication by a reciprocal tells the analyses less than the division did.
        Pass::function("strength", |graph, cx| shoal_opt_peephole::reduce_strength(graph, cx.report))
            .after("cond-elim"),
        Pass::module("expand-alloc", shoal_opt_alloc::expand_module).at(Level::O0).after("scalar-replace"),
        Pass::function("gcm", |graph, cx| shoal_opt_gcm::gcm(graph, cx.symbols, cx.report))
            .at(Level::O0)
            .after("expand-alloc")
            .gives(Stage::Scheduled)
            .checked_by(|graph, symbols| shoal_opt_gcm::check_graph(graph, symbols).map_err(|error| error.to_string())),
        Pass::function("fix-reads", |graph, _| shoal_opt_cond_elim::fix_reads(graph))
            .at(Level::O0)
            .takes(Stage::Scheduled..=Stage::Scheduled)
            .gives(Stage::Fixed),
        // With the order explicit, a test can go without a new guard for what hung on it.
        cond_elim.after("fix-reads"),
    ]
}
