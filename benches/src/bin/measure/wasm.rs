//! Real programs in WebAssembly: shoal beside Wasmtime, and beside the same C built natively.

use std::path::Path;
use std::process::Command;

use crate::cost::{self, Cost};
use crate::{Bench, Outcome, ROUNDS, geometric_mean, programs, require_result};

const HEADS: [[&str; 9]; 2] = [
    ["run, s", "", "", "", "compile, s", "", "", "peak, MB", ""],
    ["shoal", "Wasmtime", "native", "ratio", "shoal", "Wasmtime", "speed-up", "shoal", "Wasmtime"],
];

impl Bench<'_> {
    pub(crate) fn wasm(&self, only: &str) -> Outcome {
        let mut recipes = programs::recipes()?;
        recipes.retain(|name, _| name.contains(only));
        if recipes.is_empty() {
            return Err(format!("no program's name holds `{only}`").into());
        }
        cost::once(Command::new("python3").args(["-c", "import wasmtime"]))
            .map_err(|_| "the peer is missing: pip install wasmtime==51.0.0")?;
        let cache = self.shoal.with_file_name("wasm-programs");
        let built = recipes.iter().map(|(name, recipe)| programs::build(name, recipe, &cache));
        let built = built.collect::<Outcome<Vec<_>>>()?;

        for heads in HEADS {
            println!("{:<14}{}", "", heads.map(|head| format!("{head:>11}")).concat());
        }
        let mut rows = Vec::new();
        for ((name, recipe), [module, native]) in recipes.iter().zip(&built) {
            let [our_build, their_build] = self.compile_both(module)?;
            let [ours, theirs, native] = self.run_all(name, &recipe.expected, module, native)?;
            let (ratio, speed_up) = (ours / theirs, their_build.cpu / our_build.cpu);
            println!(
                "{name:<14}{ours:>11.3}{theirs:>11.3}{native:>11.3}{ratio:>11.2}{:>11.3}{:>11.3}{speed_up:>11.2}{:>11.0}{:>11.0}",
                our_build.cpu, their_build.cpu, our_build.megabytes, their_build.megabytes
            );
            rows.push([ratio, speed_up, ours / native]);
        }
        let [ratio, speed_up, over_native] = [0, 1, 2].map(|column| geometric_mean(rows.iter().map(|row| row[column])));
        println!("{:<47}{ratio:>11.2}{speed_up:>33.2}", "geometric mean");
        println!("shoal's code takes {over_native:.2} times as long as native code");
        Ok(())
    }

    /// The cost of making machine code on one thread: shoal's, and Wasmtime's, whose output is kept.
    fn compile_both(&self, module: &Path) -> Outcome<[Cost; 2]> {
        let theirs = (0..ROUNDS).map(|_| self.wasmtime("compile", Some(module))).collect::<Outcome<Vec<_>>>()?;
        let theirs = theirs.into_iter().min_by(|one, other| one.cpu.total_cmp(&other.cpu)).ok_or("no rounds")?;
        Ok([self.build("-j1", module)?, theirs])
    }

    /// The CPU seconds of shoal's executable, of Wasmtime's code and of native code.
    fn run_all(&self, name: &str, expected: &str, module: &Path, native: &Path) -> Outcome<[f64; 3]> {
        // Wasmtime compiles for this processor, so shoal does too.
        let executable = self.scratch.join("shoal.exe");
        cost::once(self.shoal("build --cpu native", module).arg("-o").arg(&executable))?;
        let mut times = [f64::INFINITY; 3];
        for _ in 0..ROUNDS {
            let run = |program: &Path| cost::once(&mut Command::new(program));
            for (time, cost) in times.iter_mut().zip([run(&executable)?, self.wasmtime("run", None)?, run(native)?]) {
                require_result(name, &cost, expected)?;
                *time = time.min(cost.cpu);
            }
        }
        Ok(times)
    }

    /// The peer reports its own cost, after the guest's output.
    fn wasmtime(&self, action: &str, module: Option<&Path>) -> Outcome<Cost> {
        let mut peer = Command::new("python3");
        peer.arg(Path::new(programs::FOLDER).join("wasmtime_peer.py")).arg(action).args(module);
        let whole = cost::once(peer.arg(self.scratch.join("peer.cwasm")))?;
        let (output, report) = whole.output.rsplit_once('\n').unwrap_or(("", &whole.output));
        let (cpu, megabytes) = report.split_once(' ').ok_or("the peer gave no report")?;
        Ok(Cost { cpu: cpu.parse()?, megabytes: megabytes.parse()?, output: output.to_owned(), ..whole })
    }
}
