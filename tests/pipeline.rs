//! The default pipeline on real programs: each pass still finds work, and a clean-up runs only where one did.

use std::collections::BTreeMap;

use shoal::ir::text;
use shoal::{Compiler, Pipeline};

use crate::support::{Sandbox, repository};

/// Simple's own lowering knows the maths library, so only another front end's code needs `libm`.
const DISTANCE: &str = "import fn sqrt(f64) -> f64
export fn distance(x: f64, y: f64) -> f64 {
    xx = fmul x, x
    yy = fmul y, y
    sum = fadd xx, yy
    root = call sqrt(sum)
    return root
}";

const MODES: &str = "val total = { int[] a ->
    int restarts = 0, sum = 0;
    for (int i = 0; i < a#; i++) {
        if (restarts) { restarts = a[i]; sum = 0; }
        sum += a[i];
    }
    return sum;
};
val poll = { int[] a, {int -> int} f ->
    int pending = a#;
    for (int i = 0; i < a#; i++) pending = pending ? f(a[i]) : 0;
    return 0;
};";

const IDIOMS: &str = "val visit = { int[] a, int n, {int -> int} f ->
    if (n == 0) return 0;
    return f(a[n - 1]) ^ visit(a, n - 1, f);
};
val bits = { int[] a -> visit(a, a#, sys.math.countOnes) + visit(a, a#, sys.math.leadingZeros); };
val clear = { int[] a ->
    if (a# == 0) sys.exit(1);
    for (int i = 0; i < a#; i++) a[i] = 0;
    return 0;
};";

/// The counters of `--stats`, summed over the runs of each pass.
fn counters(program: &str) -> BTreeMap<(String, String), u64> {
    let sandbox = Sandbox::with(&[("distance.ir", DISTANCE), ("modes.smp", MODES), ("idioms.smp", IDIOMS)]);
    let file = program.rsplit('/').next().unwrap();
    if file != program {
        sandbox.write(file, std::fs::read(repository(program)).unwrap());
    }
    let mut counters = BTreeMap::new();
    for line in sandbox.run(&format!("shoal build --stats --emit obj {file} -o k.o")).stderr.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [pass, counter @ .., count] = &words[..] else { panic!("{line}") };
        *counters.entry((pass.to_string(), counter.join(" "))).or_default() += count.parse::<u64>().unwrap();
    }
    counters
}

#[test]
fn each_pass_fires_on_real_programs() {
    let mut found = BTreeMap::new();
    for &(program, ..) in AT_LEAST {
        found.entry(program).or_insert_with(|| counters(program));
    }
    let count = |program: &str, pass: &str, counter: &str| {
        found[program].get(&(pass.to_owned(), counter.to_owned())).copied().unwrap_or(0)
    };
    let short: Vec<String> = AT_LEAST
        .iter()
        .filter(|&&(program, pass, counter, least)| count(program, pass, counter) < least)
        .map(|(program, pass, counter, least)| {
            format!("{program}: {pass} has {} {counter}, not {least}", count(program, pass, counter))
        })
        .collect();
    assert!(short.is_empty(), "{}", short.join("\n"));

    let is_named = |name: &str| AT_LEAST.iter().any(|row| row.1 == name);
    let unnamed: Vec<_> = Pipeline::default()
        .passes()
        .iter()
        .filter(|pass| !pass.is_required() && !is_named(pass.name()))
        .cloned()
        .collect();
    assert!(unnamed.is_empty(), "no program is known to need {unnamed:?}");
}

/// A program, a pass, one of its counters, and the least that this may be.
const AT_LEAST: &[(&str, &str, &str, u64)] = &[
    ("distance.ir", "libm", "calls made operations", 1),
    ("modes.smp", "constants", "constants found", 1),
    ("idioms.smp", "specialize", "functions specialized", 2),
    ("idioms.smp", "bit-counts", "loops made bit counts", 2),
    ("idioms.smp", "cold-paths", "branches hinted", 1),
    ("modes.smp", "reuse-tested", "constants taken back", 1),
    ("idioms.smp", "bulk", "loops made fills", 1),
    ("benches/more/mergesort.smp", "selects", "arms zipped", 1),
    ("benches/kernels/matmul.smp", "version", "tests hoisted from nests", 1),
    ("benches/kernels/stackvm.smp", "gcm", "copies of shared values", 1),
    ("examples/nbody.smp", "dead-functions", "functions dropped", 1),
    ("examples/nbody.smp", "minimize", "merged phis", 1),
    ("examples/nbody.smp", "exit-values", "exit values", 1),
    ("benches/kernels/nbody.smp", "arguments", "constant parameters", 2),
    ("benches/kernels/nbody.smp", "flatten", "loops unrolled whole", 1),
    ("benches/kernels/raytracer.smp", "inline", "calls inlined", 28),
    ("benches/kernels/raytracer.smp", "peephole", "dead effects", 20),
    ("benches/kernels/raytracer.smp", "scalar-replace", "allocations sunk", 2),
    ("benches/kernels/recursion.smp", "tail-calls", "tail calls made loops", 5),
    ("benches/kernels/recursion.smp", "unroll-recursion", "recursive calls inlined", 10),
    ("benches/kernels/recursion.smp", "effects", "functions that write nothing", 4),
    ("benches/kernels/recursion.smp", "rotate", "loops rotated", 4),
    ("benches/kernels/quicksort.smp", "inline-sole", "calls inlined", 2),
    ("benches/kernels/quicksort.smp", "cond-elim", "branches removed", 24),
    ("benches/more/bignum.smp", "strength", "rewrites", 1),
    ("benches/kernels/matmul.smp", "version", "checks hoisted", 6),
    ("benches/kernels/matmul.smp", "vectorize", "loops vectorized", 1),
    ("benches/kernels/matmul.smp", "unroll", "loops unrolled", 1),
    ("benches/kernels/matmul.smp", "reduce", "strength reductions", 20),
    ("benches/kernels/matmul.smp", "gcm", "hoisted", 10),
    ("benches/kernels/tokenizer.smp", "thread", "jumps threaded", 10),
    ("benches/kernels/tokenizer.smp", "sink-stores", "stores sunk", 3),
    ("benches/kernels/stackvm.smp", "switches", "switches formed", 1),
    ("benches/more/editdistance.smp", "selects", "branches made selects", 10),
    ("benches/more/editdistance.smp", "peel", "loops peeled", 2),
    ("benches/more/fft.smp", "version", "checks hoisted", 6),
    ("benches/more/treewalk.smp", "direct-calls", "calls made direct", 1),
];

#[test]
fn a_conditional_load_is_masked_where_the_processor_can() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("a.ir", std::fs::read(repository("tests/filetests/vectorize/conditions.ir")).unwrap());
    let masks =
        |cpu| sandbox.run(&format!("shoal opt --cpu {cpu} --passes vectorize a.ir")).success().contains("masked");
    assert_eq!(["x86-64-v2", "x86-64-v3"].map(masks), [false, true]);
}

#[test]
fn a_small_change_to_a_large_function_does_not_bring_back_cond_elim() {
    let last_run_sees_the_check = |length: usize| {
        let squares: String =
            (0..length).map(|n| format!("y{n} = imul x{n}, x{n}\nx{} = xor y{n}, x0\n", n + 1)).collect();
        let source = format!(
            "export fn f(x0: i64, k: i64) -> i64 {{\nentry:\n{squares}is_three = eq k, 3\nbranch is_three, yes, no
             yes:\nz = iadd x{length}, 1\nw = iadd z, k\nreturn w\nno:\ntrap index\n}}"
        );
        let mut compiler = Compiler::default();
        compiler.run(&mut text::parse(&source).unwrap()).unwrap();
        let last = compiler.statistics().iter().rfind(|run| run.name == "cond-elim").unwrap();
        last.report.counter("range checks before") == 1
    };
    assert_eq!([0, 1000].map(last_run_sees_the_check), [true, false]);
}

#[test]
fn a_clean_up_runs_only_on_what_was_changed() {
    let module = text::parse(
        "export fn plain(x: i64) -> i64 {
             y = imul x, x
             return y
         }
         export fn short_loop(x: i64) -> i64 {
         entry:
             jump head
         head:
             i = phi entry: 0, head: next
             power = phi entry: x, head: square
             square = imul power, power
             next = iadd i, 1
             more = slt next, 3
             branch more, head, done
         done:
             return square
         }",
    )
    .unwrap();
    let runs_after_flatten = |pipeline: Pipeline| {
        let mut compiler = Compiler::new(pipeline);
        compiler.optimize(&mut module.clone()).unwrap();
        let from_flatten = compiler.statistics().iter().skip_while(|run| run.name != "flatten");
        from_flatten.take(2).map(|run| (run.name, run.changed, run.report.counter("visits") > 0)).collect::<Vec<_>>()
    };
    assert_eq!(runs_after_flatten(Pipeline::default()), [("flatten", 1, false), ("peephole", 1, true)]);

    let mut compiler = Compiler::new(Pipeline::default().skip("flatten").unwrap().skip("peel").unwrap());
    compiler.optimize(&mut module.clone()).unwrap();
    let peepholes = compiler.statistics().iter().filter(|run| run.name == "peephole");
    assert_eq!(peepholes.filter(|run| run.report.counter("visits") > 0).count(), 1);
}

#[test]
fn a_skipped_pass_runs_nowhere() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.smp", std::fs::read(repository("benches/kernels/nbody.smp")).unwrap());
    let stats = sandbox
        .run("shoal build --stats --skip peephole --skip cond-elim --skip strength --emit obj k.smp -o k.o")
        .stderr;
    assert!(
        stats.contains("loops unrolled whole") && !stats.contains("visits") && !stats.contains("range checks"),
        "{stats}"
    );
}
