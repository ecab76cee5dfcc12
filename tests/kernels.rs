//! The benchmark programs, at a small size, by every road from source to result.

use shoal::Pipeline;

use crate::support::{Sandbox, repository};

/// Calls `check` on each kernel, which is `k.smp` in the sandbox, with its argument and its printed result.
fn for_each_kernel(check: impl Fn(&Sandbox, usize, i64, &str)) {
    let table = std::fs::read_to_string(repository("benches/kernels/kernels.json")).unwrap();
    for (index, (name, row)) in serde_json::from_str::<serde_json::Map<_, _>>(&table).unwrap().into_iter().enumerate() {
        let sandbox = Sandbox::with(&[]);
        sandbox.write("k.smp", std::fs::read(repository(&format!("benches/kernels/{name}.smp"))).unwrap());
        println!("{name}");
        check(
            &sandbox,
            index,
            row["small_arg"].as_i64().unwrap(),
            &format!("{}\n", row["small_result"].as_str().unwrap()),
        );
    }
}

#[test]
fn in_memory_and_interpreted() {
    for_each_kernel(|sandbox, _, arg, result| {
        for command in
            ["run --print -O0 --verify", "run --print -O1", "run --print --verify", "eval", "run --print --stress-heap"]
        {
            assert_eq!(sandbox.run(&format!("shoal {command} k.smp {arg}")).success(), result, "{command}");
        }
    });
}

#[test]
fn as_executables() {
    for_each_kernel(|sandbox, _, arg, result| {
        sandbox.run("shoal build k.smp -o k").success();
        assert_eq!(i64::from(sandbox.run(&format!("./k {arg}")).status), result.trim().parse::<i64>().unwrap() & 255);
    });
}

#[test]
fn as_saved_ir() {
    for_each_kernel(|sandbox, index, arg, result| {
        let passes = ["peephole,cond-elim", "gcm", "expand-alloc,gcm,fix-reads"][index % 3];
        sandbox.run(&format!("shoal build -O{} --emit ir k.smp -o floating.ir", index % 2 * 2)).success();
        sandbox.run(&format!("shoal opt --passes {passes} floating.ir -o later.ir")).success();
        assert_eq!(sandbox.run(&format!("shoal run --print -O0 floating.ir {arg}")).success(), result);
        assert_eq!(sandbox.run(&format!("shoal run --print later.ir {arg}")).success(), result, "{passes}");
    });
}

#[test]
fn without_each_optional_pass() {
    let mut optional: Vec<&str> =
        Pipeline::default().passes().iter().filter(|pass| !pass.is_required()).map(|pass| pass.name()).collect();
    optional.sort_unstable();
    optional.dedup();
    for_each_kernel(|sandbox, index, arg, result| {
        // Each pass is skipped on a quarter of the kernels.
        for pass in optional.iter().skip(index % 4).step_by(4) {
            assert_eq!(
                sandbox.run(&format!("shoal run --print --skip {pass} k.smp {arg}")).success(),
                result,
                "{pass}"
            );
        }
    });
}
