//! Programs loaded into memory: imports, data, traps and stacks.

use shoal_codegen_x86::{Error, LoadOptions, Options, compile_module};
use shoal_ir_graph::{BinaryOp, DataId, FuncId, Op, TrapCause, text};

use crate::{Native, all_options, checked, fixed, link};

pub(crate) const RECURSION: &str = "
    export fn depth(n: i64) -> i64 {
    entry:
        branch n, more, done
    more:
        m = iadd n, -1
        r = call depth(m)
        s = iadd r, 1
        return s
    done:
        return 0
    }
    export fn roomy(n: i64) -> i64 {
        s = slot 3000000 align 16
    entry:
        store [s], n
        branch n, more, done
    more:
        m = iadd n, -1
        r = call roomy(m)
        kept = load.i64 [s]
        sum = iadd r, kept
        return sum
    done:
        return 0
    }";

#[test]
fn a_trap_runs_the_hook_and_returns_to_the_host() {
    let module = fixed(
        r#"file 0 "a.smp"
        file 1 "b.smp"
        trap_hook count
        export data traps writable = zeros 8
        fn count() {
            n = load.i64 [&traps]
            m = iadd n, 1
            store [&traps], m
            trap unreachable
        }
        export fn pick(i: i64) -> i64 {
        entry:
            ok = ult i, 4
            branch ok, fine, bad
        fine:
            return i
        bad:
            trap index @1:70000:9
        }"#,
    );
    let mut native = Native::new(&module, &checked());
    for _ in 0..3 {
        let trap = native.call("pick", &[4]).unwrap_err();
        assert_eq!(trap.cause(), TrapCause::Index);
        assert_eq!(module.describe(trap.position()).unwrap(), "b.smp:70000:9");
        assert_eq!(native.value("pick", &[3]), 3);
    }
    assert_eq!(unsafe { *native.loaded.data_address(DataId::new(0)).unwrap() }, 3);
}

#[test]
fn stack_overflow_is_a_trap_on_every_thread() {
    let module = fixed(RECURSION);
    std::thread::scope(|scope| {
        for options in all_options() {
            let module = &module;
            scope.spawn(move || {
                let mut native = Native::new(module, &options);
                for name in ["depth", "roomy", "depth"] {
                    assert_eq!(native.call(name, &[-1]).unwrap_err().cause(), TrapCause::StackOverflow);
                }
                assert_eq!(native.value("depth", &[200_000]), 200_000);
                assert_eq!(native.value("roomy", &[4]), 10);
            });
        }
    });
}

#[test]
fn imports_come_from_the_host_first_and_then_from_c() {
    extern "C" fn labs(value: i64) -> i64 {
        value + 1000
    }
    let module = fixed(
        r#"import fn labs(i64) -> i64
        import fn strlen(ptr) -> i64
        import fn cbrt(f64) -> f64
        import data offset
        data word = "four\0"
        data table = &strlen, &word
        export fn f() -> i64 {
            measure = load.ptr [&table]
            text = load.ptr [&table + 8]
            a = call_indirect.i64 measure(text)
            root = call cbrt(64.0)
            b = ftos.i64 root
            c = load.i64 [&offset]
            ab = imul a, b
            abc = iadd ab, c
            r = call labs(abc)
            return r
        }"#,
    );
    static OFFSET: i64 = 200;
    let imports = LoadOptions::default().symbol("labs", labs as *const ()).symbol("offset", (&raw const OFFSET).cast());
    assert_eq!(Native::with(&module, &checked(), imports).value("f", &[]), 1216);
}

#[test]
fn only_reachable_imports_must_exist() {
    let source = "import fn no_such_thing()\nLINKAGE fn f() {\ncall no_such_thing()\nreturn\n}";
    let load = |linkage, options: LoadOptions| {
        unsafe { link(&fixed(&source.replace("LINKAGE", linkage)), &checked()).load(&options) }.err()
    };
    assert_eq!(load("export", LoadOptions::default()), Some(Error::MissingSymbol("no_such_thing".into())));
    assert_eq!(load("", LoadOptions::default().library("m")), None);
    let error = load("", LoadOptions::default().library("no_such_library")).unwrap();
    assert!(error.to_string().contains("libno_such_library.so"), "{error}");
}

#[test]
fn code_is_not_writable_and_perf_can_name_it() {
    let module = fixed(RECURSION);
    let native = Native::new(&module, &checked());
    let map = native.loaded.perf_map();
    let hex = |text: &str| usize::from_str_radix(text, 16).unwrap();
    let [address, size, name] = map.lines().next().unwrap().split(' ').collect::<Vec<_>>()[..] else { panic!("{map}") };
    assert_eq!((name, hex(size)), ("depth", compile_module(&module, &checked()).unwrap()[0].size()));
    let mappings = std::fs::read_to_string("/proc/self/maps").unwrap();
    let holds = |line: &&str| {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        (hex(start)..hex(end)).contains(&hex(address))
    };
    assert!(mappings.lines().find(holds).unwrap().contains(" r-xp "));
}

#[test]
fn a_floating_graph_is_refused() {
    let module = text::parse(RECURSION).unwrap();
    let error = compile_module(&module, &Options::default()).unwrap_err();
    assert_eq!(error.to_string(), "cannot generate code for `depth`: its reads are not fixed");
}

#[test]
fn an_operation_that_the_selector_does_not_know_is_refused() {
    // No verified graph has these. They stand for operations that are yet to be added.
    for (ty, known, unknown) in [("i64", "isub", BinaryOp::FDiv), ("f64", "fsub", BinaryOp::Rotr)] {
        let mut module = fixed(&format!("export fn f(x: {ty}) -> {ty} {{\ny = {known} x, x\nreturn y\n}}"));
        let (graph, _) = module.graph_mut(FuncId::new(0)).unwrap();
        let node = graph.nodes().find(|&node| graph.op(node).name() == known).unwrap();
        graph.set_op(node, Op::Binary(unknown));
        let error = compile_module(&module, &Options::default()).unwrap_err();
        assert!(error.to_string().ends_with("an operation that the selector does not know"), "{error}");
    }
}

#[test]
fn copies_of_every_length_may_overlap() {
    let function =
        |length: usize| format!("export fn copy{length}(to: ptr, from: ptr) {{\ncopy to, from, {length}\nreturn\n}}\n");
    let module = fixed(&(0..60).map(function).collect::<String>());
    let mut native = Native::new(&module, &checked());
    for (length, (to, from)) in (0..60).flat_map(|length| [(length, (0, 3)), (length, (3, 0))]) {
        let mut bytes: Vec<u8> = (0..64).collect();
        let mut expected = bytes.clone();
        expected.copy_within(from..from + length, to);
        let start = bytes.as_mut_ptr().expose_provenance();
        native.call(&format!("copy{length}"), &[(start + to) as i64, (start + from) as i64]).unwrap();
        assert_eq!(bytes, expected, "{length} bytes");
    }
}

#[test]
fn fills_of_every_length_set_just_their_bytes() {
    let function = |n: usize| {
        format!(
            "export fn fill{n}(to: ptr, byte: i8) {{\nfill to, byte, {n}\nend = ptradd to, 64\nfill end, -2, {n}\nreturn\n}}\n"
        )
    };
    let module = fixed(&(0..60).map(function).collect::<String>());
    for options in all_options() {
        let mut native = Native::new(&module, &options);
        for length in 0..60 {
            let (mut bytes, mut expected) = ([1u8; 128], [1u8; 128]);
            expected[1..][..length].fill(0x93);
            expected[65..][..length].fill(0xfe);
            native
                .call(&format!("fill{length}"), &[bytes.as_mut_ptr().expose_provenance() as i64 + 1, 0x5593])
                .unwrap();
            assert_eq!(bytes, expected, "{length} bytes");
        }
    }
}

#[test]
fn switches_find_every_key() {
    let dense: Vec<i64> = (-3..40).filter(|key| key % 7 != 0).collect();
    let sparse: Vec<i64> = (0..63).step_by(3).flat_map(|power| [1 << power, -(1 << power)]).collect();
    let extremes = (0..6).flat_map(|step| [i64::MIN + step, i64::MAX - step, (1 << 40) + step, 3 + step]).collect();
    for (ty, keys) in [("i8", dense), ("i64", sparse), ("i64", extremes), ("i16", vec![-300, 5]), ("i32", vec![])] {
        let cases: String = keys.iter().enumerate().map(|(arm, key)| format!("[{key}] a{arm}, ")).collect();
        let arms: String = (0..keys.len()).map(|arm| format!("a{arm}:\nreturn {arm}\n")).collect();
        let module = fixed(&format!(
            "export fn f(key: {ty}) -> i64 {{\nentry:\nswitch key, {cases}else other\n{arms}other:\nreturn -1\n}}"
        ));
        for options in all_options() {
            let mut native = Native::new(&module, &options);
            for key in keys.iter().flat_map(|&key| [key.wrapping_sub(1), key, key.wrapping_add(1)]).chain([0]) {
                let expected = keys.iter().position(|&known| known == key).map_or(-1, |arm| arm as i64);
                let garbage = if ty == "i64" { 0 } else { 0x55 << 40 };
                assert_eq!(native.value("f", &[key ^ garbage]), expected, "{key} in {keys:?}");
            }
        }
    }
}

#[test]
fn switches_find_runs_and_sets_of_keys() {
    let sets: [&[&[i64]]; 4] = [
        &[&[9, 10, 13, 32], &[0, 63]],
        &[&[-40, -38, -30], &[-35, -33, 20]],
        &[&[48, 49, 50, 51], &[-2, -1, 0], &[1 << 33, (1 << 33) + 1]],
        &[&[1, 2], &[3, 4], &[6], &[8, 9, 10], &[12, 14]],
    ];
    for arms in sets {
        let cases: String = arms.iter().enumerate().map(|(arm, keys)| format!("{keys:?} a{arm}, ")).collect();
        let blocks: String = (0..arms.len()).map(|arm| format!("a{arm}:\nreturn {arm}\n")).collect();
        let module = fixed(&format!(
            "export fn f(key: i64) -> i64 {{\nentry:\nswitch key, {cases}else other\n{blocks}other:\nreturn -1\n}}"
        ));
        let mut native = Native::new(&module, &checked());
        for key in (-110..140).chain((1 << 33) - 1..(1 << 33) + 3) {
            let expected = arms.iter().position(|keys| keys.contains(&key)).map_or(-1, |arm| arm as i64);
            assert_eq!(native.value("f", &[key]), expected, "{key} in {arms:?}");
        }
    }
}
