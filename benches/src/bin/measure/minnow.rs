//! The checked arithmetic of `examples/minnow`, beside the same tagged code in C.

use std::path::Path;
use std::process::Command;

use crate::{Bench, Outcome, PEERS, ROUNDS, cost, geometric_mean, require_result};

const PROGRAMS: [&str; 4] = ["fib", "tak", "horner", "circle"];

impl Bench<'_> {
    /// Minnow's time includes compiling. Each ratio is over the faster C compiler's time.
    pub(crate) fn minnow(&self) -> Outcome {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("minnow");
        println!("{:<14}{:>9}{:>9}{:>9}{:>9}", "CPU seconds", "Minnow", PEERS[0], PEERS[1], "ratio");
        let mut ratios = Vec::new();
        for name in PROGRAMS {
            let twin = |peer| self.c_program(peer, &folder.join("twins.c"), "-O2");
            let mut commands =
                [Command::new(self.shoal.with_file_name("examples/minnow")), twin(PEERS[0])?, twin(PEERS[1])?];
            commands[0].arg(folder.join(name).with_extension("scm"));
            commands[1..].iter_mut().for_each(|command| _ = command.arg(name));
            let (expected, mut times) = (cost::once(&mut commands[1])?.output, [f64::INFINITY; 3]);
            for who in (0..commands.len()).cycle().take(commands.len() * ROUNDS) {
                let cost = cost::once(&mut commands[who])?;
                require_result(name, &cost, &expected)?;
                times[who] = times[who].min(cost.cpu);
            }
            let [ours, gcc, clang] = times;
            ratios.push(ours / gcc.min(clang));
            println!("{name:<14}{ours:>9.3}{gcc:>9.3}{clang:>9.3}{:>9.2}", ours / gcc.min(clang));
        }
        println!("{:<41}{:>9.2}", "geometric mean", geometric_mean(ratios.into_iter()));
        Ok(())
    }
}
