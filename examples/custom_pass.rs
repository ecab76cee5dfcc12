//! A pass of your own, in shoal's pipeline: `cargo run --example custom_pass`.
//!
//! It makes every float division by a constant a multiplication by the reciprocal. That changes the last bit of some
//! results, so shoal never does it; but your language may allow it.

use std::error::Error;

use shoal::ir::{BinaryOp, Graph, NodeId, Op, fold, text};
use shoal::{Compiler, Pass, PassContext, Pipeline};

const PROGRAM: &str = "
export fn mean(a: f64, b: f64, c: f64) -> f64 {
    two = fadd a, b
    sum = fadd two, c
    mean = fdiv sum, 3.0
    return mean
}

export fn ratio(a: f64, b: f64) -> f64 {
    ratio = fdiv a, b
    return ratio
}";

fn reciprocals(graph: &mut Graph, cx: PassContext<'_>) {
    let divisions: Vec<NodeId> = graph.nodes().filter(|&node| graph.op(node) == Op::Binary(BinaryOp::FDiv)).collect();
    for division in divisions {
        let (ty, [dividend, divisor]) = (graph.ty(division), graph.pair(division));
        let Some(divisor) = graph.as_const(divisor) else { continue };
        let reciprocal = graph.constant(ty, fold::from_float(ty, fold::to_float(ty, divisor).recip()));
        let product = graph.add(Op::Binary(BinaryOp::FMul), ty, &[dividend, reciprocal], graph.position(division));
        // This moves every use, and removes whatever dies with the division.
        graph.replace(division, product);
        cx.report.count("divisions replaced", 1);
    }
}

fn optimized() -> Result<String, Box<dyn Error>> {
    let mut module = text::parse(PROGRAM)?;
    // More divisors are constant once the peephole pass has run.
    let pipeline = Pipeline::default().with(Pass::function("reciprocals", reciprocals).after("peephole"))?;
    Compiler::new(pipeline).verify(true).optimize(&mut module)?;
    Ok(text::print(&module))
}

fn main() -> Result<(), Box<dyn Error>> {
    print!("{}", optimized()?);
    Ok(())
}

#[test]
fn only_the_constant_divisor_goes() {
    let text = optimized().unwrap();
    assert!(text.contains(", 0.3333333333333333") && text.matches("fdiv").count() == 1, "{text}");
}
