//! The `shoal` library: pipelines, passes of one's own, threads, and what becomes of a pass's bugs.
#![allow(unsafe_code)] // Compiled functions are called.

use shoal::codegen::ObjectOptions;
use shoal::ir::{Module, Op, Stage, text};
use shoal::{Compiler, Error, Level, Pass, Pipeline};

const TWO: &str = "import fn host(i64) -> i64
fn helper(x: i64) -> i64 {
    y = call host(x)
    return y
}
export fn f(x: i64) -> i64 {
    y = call helper(x)
    z = iadd y, 1
    return z
}";

fn two() -> Module {
    text::parse(TWO).unwrap()
}

fn names(pipeline: &Pipeline) -> Vec<&'static str> {
    pipeline.passes().iter().map(Pass::name).collect()
}

#[test]
fn every_level_keeps_its_own_order() {
    for level in [Level::O0, Level::O1, Level::O2] {
        assert_eq!(Pipeline::new(level).check(Stage::Floating), Ok(()));
    }
    assert!(Pipeline::new(Level::O0).passes().iter().all(Pass::is_required));
}

#[test]
fn an_order_that_cannot_work_is_refused_with_the_reason() {
    let refusal = |names: &[&str]| {
        Pipeline::of(names.iter().copied())
            .and_then(|pipeline| Compiler::new(pipeline).run(&mut two()))
            .unwrap_err()
            .to_string()
    };
    assert_eq!(refusal(&["gcm", "peephole"]), "`peephole` needs a floating graph, but `gcm` has left it scheduled");
    assert_eq!(
        refusal(&["fix-reads"]),
        "`fix-reads` needs a scheduled graph, but the input is floating; run `gcm` first"
    );
    assert!(refusal(&["peep"]).starts_with("there is no pass `peep`; the passes are "));
    assert!(Pipeline::default().skip("gcm").unwrap_err().to_string().contains("cannot be skipped"));
}

#[test]
fn a_pass_of_ones_own_finds_its_place() {
    let idle = || Pass::function("mine", |_, _| {});
    let before_mine = |pass| {
        let names = names(&Pipeline::default().with(pass).unwrap());
        names.iter().position(|&name| name == "mine").unwrap().checked_sub(1).map(|index| names[index])
    };
    assert_eq!(before_mine(idle()), None);
    assert_eq!(before_mine(idle().after("minimize")), Some("minimize"));
    assert_eq!(before_mine(idle().takes(Stage::Fixed..=Stage::Fixed)), Some("fix-reads"));
    assert!(Pipeline::default().with(idle().after("gcm")).is_err());
    assert!(Pipeline::default().with(idle().after("nothing")).is_err());
}

#[test]
fn host_functions_are_found_by_name() {
    extern "C" fn triple(x: i64) -> i64 {
        3 * x
    }
    let f = two().find_function("f").unwrap();
    // SAFETY: `triple` has the signature of `host`.
    assert_eq!(unsafe { shoal::jit(two(), &[("host", triple as *const ())]).unwrap().call(f, &[5]) }, Ok(Some(16)));
    assert!(shoal::jit(two(), &[]).err().unwrap().to_string().contains("`host`"));
    assert!(shoal::object(two()).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn malformed_input_is_an_error() {
    let mut module = two();
    module.take_graph(module.find_function("helper").unwrap());
    assert!(matches!(shoal::object(module), Err(Error::Invalid(_))));
}

#[test]
fn a_bug_names_its_pass_and_function_and_keeps_the_input() {
    let find_sum = |graph: &shoal::ir::Graph| graph.nodes().find(|&node| matches!(graph.op(node), Op::Binary(_)));
    let panics = Pass::function("bad", move |graph, _| assert!(find_sum(graph).is_none(), "no sums"));
    let corrupts = Pass::function("bad", move |graph, _| {
        find_sum(graph).into_iter().for_each(|sum| graph.swap_remove_input(sum, 0))
    });
    for (pass, message) in [(panics, "no sums"), (corrupts, "cannot take")] {
        let outcome = Compiler::new(Pipeline::default().with(pass).unwrap()).verify(true).run(&mut two());
        let Err(Error::Internal(bug)) = outcome else { panic!("{outcome:?}") };
        assert_eq!((bug.pass, bug.function.as_deref()), ("bad", Some("f")));
        assert!(bug.message.contains(message), "{}", bug.message);
        assert!(text::parse(&bug.input.unwrap()).unwrap().graphs().all(|(_, graph)| find_sum(graph).is_some()));
    }
}

#[test]
fn threads_and_observers_do_not_change_the_output() {
    let function = |n: usize| {
        let body: String =
            (0..20 + n % 7).map(|k| format!("a{k} = imul x{k}, x{k}\nx{} = iadd a{k}, {n}\n", k + 1)).collect();
        format!("export fn f{n}(x0: i64) -> i64 {{\n{body}return x20\n}}\n")
    };
    let module = text::parse(&(0..150).map(function).collect::<String>()).unwrap();
    let object = |mut compiler: Compiler<'_>| {
        compiler.compile(&mut module.clone()).unwrap().object(&ObjectOptions::default()).unwrap()
    };
    let alone = object(Compiler::default().threads(1));
    assert!(alone == object(Compiler::default().threads(2)) && alone == object(Compiler::default().threads(7)));

    let mut seen = Vec::new();
    assert!(alone == object(Compiler::default().observe(|after| seen.push(after.pass))));
    assert_eq!(seen, names(&Pipeline::default()));
}

#[test]
fn volatile_accesses_are_all_made_and_plain_ones_are_not() {
    let source = "export data flag writable = zeros 8
        fn peek() {
            unused = loadV.i16 [&flag] class 1
            return
        }
        export fn f(x: i32) -> i32 {
            s = slot 4
        entry:
            storeV [&flag], x class 1
            storeV [&flag], x class 1
            storeV [s], x class 2
            call peek()
            jump head
        head:
            i = phi.i32 entry: 0, head: j
            a = loadV.i32 [&flag] class 1
            b = loadV.i32 [&flag] class 1
            own = loadV.i32 [s] class 2
            ab = iadd a, b
            abc = iadd ab, own
            j = iadd i, abc
            more = slt j, 100
            branch more, head, done
        done:
            return j
        }";
    let accesses = |suffix: &str, pipeline: Pipeline| {
        let mut module = shoal::ir::text::parse(&source.replace('V', suffix)).unwrap();
        let printed = shoal::ir::text::print(&module);
        assert_eq!(shoal::ir::text::print(&shoal::ir::text::parse(&printed).unwrap()), printed);
        let f = module.find_function("f").unwrap();
        let program = Compiler::new(pipeline).verify(true).compile(&mut module).unwrap();
        assert_eq!(unsafe { program.load(&Default::default()).unwrap().call(f, &[7]) }, Ok(Some(105)));
        program.assembly(|_| None).matches("[flag]").count()
    };
    // Without inlining, the call that only reads must stay.
    assert_eq!(accesses("_volatile", Pipeline::new(Level::O1)), 5);
    assert_eq!(accesses("_volatile", Pipeline::new(Level::O2)), 5);
    assert_eq!(accesses("", Pipeline::new(Level::O2)), 1);
}
