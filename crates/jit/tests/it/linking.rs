//! Program after program: importing, redefining, sharing pages and freeing.

use std::sync::atomic::{AtomicBool, Ordering};

use shoal_codegen_x86::Error;
use shoal_jit::Jit;

use crate::{BASICS, Code, in_child, said};

fn constant(name: &str, value: i64) -> String {
    format!("export fn {name}(x: i64) -> i64 {{\nreturn {value}\n}}\n")
}

fn one_more(name: &str, than: &str) -> String {
    format!(
        "import fn {than}(i64) -> i64\nexport fn {name}(x: i64) -> i64 {{\ny = call {than}(x)\nz = iadd y, 1\nreturn z\n}}\n"
    )
}

#[test]
fn an_import_is_the_hosts_or_else_the_latest_that_is_loaded() {
    extern "C" fn hosts(_: i64) -> i64 {
        300
    }
    let jit = Jit::new();
    let load = |source: &str| Code::load(&jit, source, &[]).unwrap();
    let user = one_more("user", "labs");
    assert_eq!(load(&user).pointer("user")(-7), 8);
    let first = load(&constant("labs", 100));
    let early = load(&user);
    let second = load(&constant("labs", 200));
    assert_eq!([early.pointer("user")(0), load(&user).pointer("user")(0)], [101, 201]);
    assert_eq!(Code::load(&jit, &user, &[("labs", hosts as *const ())]).unwrap().pointer("user")(0), 301);
    drop(second);
    assert_eq!(load(&user).pointer("user")(0), 101);
    drop(first);
    assert_eq!(early.pointer("user")(0), 101, "it keeps what it imports from");
    drop(early);
    assert_eq!(load(&user).pointer("user")(-7), 8);
}

#[test]
fn data_is_shared_and_declarations_must_agree() {
    let jit = Jit::new();
    let bump =
        "export fn bump(x: i64) -> i64 {\nn = load.i64 [&count]\nm = iadd n, x\nstore [&count], m\nreturn m\n}\n";
    let owner = Code::load(&jit, &format!("export data count writable = i64 5\n{bump}"), &[]).unwrap();
    let guest = Code::load(&jit, &format!("import data count\n{bump}"), &[]).unwrap();
    assert_eq!([guest.pointer("bump")(1), owner.pointer("bump")(10)], [6, 16]);

    let refusal = |source: &str| Code::load(&jit, source, &[]).err();
    assert_eq!(refusal(&one_more("f", "count")), Some(Error::Mismatch("count".into())));
    let other_signature = "import fn bump()\nexport fn f() {\ncall bump()\nreturn\n}";
    assert_eq!(refusal(other_signature), Some(Error::Mismatch("bump".into())));
    assert_eq!(Code::load(&Jit::new(), &one_more("f", "bump"), &[]).err(), Some(Error::MissingSymbol("bump".into())));
}

#[test]
fn freed_room_is_used_again_and_its_variables_are_zeros() {
    let jit = Jit::new();
    let _neighbour = Code::load(&jit, &format!("export data kept writable = i64 1\n{BASICS}"), &[]).unwrap();
    for bytes in [8, 5000, 3_000_000] {
        let source = format!(
            "data room writable = zeros {bytes}
            export fn swap(x: i64) -> i64 {{\nold = load.i64 [&room + {0}]\nstore [&room + {0}], x\nreturn old\n}}",
            bytes - 8
        );
        let addresses = [(); 3].map(|()| {
            let code = Code::load(&jit, &source, &[]).unwrap();
            assert_eq!([code.pointer("swap")(9), code.pointer("swap")(1)], [0, 9]);
            code.pointer("swap") as usize
        });
        assert!(bytes > 5000 || addresses[0] == addresses[2]);
    }
}

#[test]
fn code_runs_on_while_its_page_gains_and_loses_neighbours() {
    let (jit, is_done) = (Jit::new(), AtomicBool::new(false));
    let running = Code::load(&jit, BASICS, &[]).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                assert_eq!(running.call("deep", &[500]), Ok(Some(500)));
            }
        });
        let load = || {
            for value in 0..300 {
                let code = Code::load(&jit, &constant("f", value), &[]).unwrap();
                assert_eq!(code.pointer("f")(0), value);
                assert_eq!(code.pointer("f") as usize >> 12, running.pointer("deep") as usize >> 12);
            }
        };
        let loaded = [scope.spawn(load), scope.spawn(load)].map(|loader| loader.join());
        is_done.store(true, Ordering::Relaxed);
        assert!(loaded.iter().all(Result::is_ok));
    });
    assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains(" rwx"));
}

#[test]
fn a_long_chain_of_programs_takes_few_pages_and_is_dropped_on_a_small_stack() {
    const LENGTH: usize = 3000;
    let jit = Jit::new();
    let mut pages = std::collections::BTreeSet::new();
    let mut last = Code::load(&jit, &constant("f0", 0), &[]).unwrap();
    for n in 1..=LENGTH {
        last = Code::load(&jit, &one_more(&format!("f{n}"), &format!("f{}", n - 1)), &[]).unwrap();
        pages.insert(last.pointer(&format!("f{n}")) as usize >> 12);
    }
    assert_eq!(last.call(&format!("f{LENGTH}"), &[0]), Ok(Some(LENGTH as i64)));
    assert!(pages.len() < LENGTH / 50, "{} pages", pages.len());
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || drop(last)).unwrap().join().unwrap();
    assert_eq!(Code::load(&jit, &one_more("g", "f0"), &[]).err(), Some(Error::MissingSymbol("f0".into())));
}

#[test]
#[ignore = "needs qemu-user"]
fn emulated_loading_works_and_checks_the_processor() {
    let on = |cpu| {
        said(&in_child(&["qemu-x86_64", "-cpu", cpu], || match Code::load(&Jit::new(), BASICS, &[]) {
            Ok(code) => println!("{:?}, {}", code.call("deep", &[3]), code.call("deep", &[-1]).unwrap_err()),
            Err(error) => println!("{error}"),
        }))
    };
    assert!(on("core2duo").contains("needs x86-64-v2"));
    assert!(on("Nehalem").contains("Ok(Some(3)), stack overflow"));
}
