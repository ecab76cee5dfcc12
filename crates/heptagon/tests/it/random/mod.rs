//! Seeded random programs keep the traces of an independent model, before and after minimization.

mod automata;
mod generate;
mod model;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::{accept, minimized, run};
use model::INPUTS;

fn seed_count(default: u64) -> u64 {
    std::env::var("SHOAL_SEEDS").map_or(default, |count| count.parse().unwrap())
}

fn seeded(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[u64::to_le_bytes(seed); 4].concat())
}

#[test]
fn nested_automata_keep_their_traces() {
    let seeds = seed_count(40);
    let check = |seed| {
        let mut rng = seeded(seed);
        automata::check(&mut |bound| rng.random_range(0..bound)) as u64
    };
    let removed_delays: u64 = (0..seeds).map(check).sum();
    assert!(removed_delays > 4 * seeds, "the programs have too few twins to test anything: {removed_delays}");
}

#[test]
fn minimizing_keeps_traces() {
    let seeds = seed_count(150);
    let mut merged_groups = 0;
    for seed in 0..seeds {
        let mut rng = seeded(seed);
        let model = generate::program(&mut rng);
        let instants: Vec<_> = (0..16).map(|_| INPUTS.map(|ty| generate::value(&mut rng, ty))).collect();
        let line = |instant: &[i32; 4]| [0, 1, 2, 3].map(|at| INPUTS[at].literal(instant[at])).join(" ") + "\n";
        let (text, input, expected) =
            (model.text(), instants.iter().map(line).collect::<String>(), model.trace(&instants));
        let main = format!("n{}", model.0.len() - 1);

        let (sources, mut program) = accept(&text);
        assert_eq!(run(&sources, &program, &main, &input), expected, "seed {seed}, as written:\n{text}");
        merged_groups += program.minimize().iter().map(|report| report.merged().count() as u64).sum::<u64>();
        assert_eq!(run(&sources, &program, &main, &input), expected, "seed {seed}, minimized:\n{text}");
        let (sources, reread) = accept(&minimized(&text));
        assert_eq!(run(&sources, &reread, &main, &input), expected, "seed {seed}, printed:\n{text}");
    }
    assert!(merged_groups > 2 * seeds, "the programs have too few twins to test anything: {merged_groups}");
}
