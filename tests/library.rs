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
    let source = "data flag writable = zeros 8
        export fn address() -> ptr {
            return &flag
        }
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
        program.assembly(|_| None).matches("[flag]").count() - 1
    };
    // Without inlining, the call that only reads must stay.
    assert_eq!(accesses("_volatile", Pipeline::new(Level::O1)), 5);
    assert_eq!(accesses("_volatile", Pipeline::new(Level::O2)), 5);
    assert_eq!(accesses("", Pipeline::new(Level::O2)), 1);
}

#[test]
fn malformed_input_is_refused_unless_it_is_trusted() {
    use shoal::ir::{Builder, Linkage, Signature, Type};
    let mut module = Module::new();
    let f = module.declare("f", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, f);
    let x = b.param(0);
    b.begin_if(x);
    let only_sometimes = b.call(f, &[x]);
    b.end_if();
    b.ret(only_sometimes);
    b.finish().unwrap();
    let Err(Error::Invalid(error)) = Compiler::default().compile(&mut module.clone()) else { panic!("it was taken") };
    assert_eq!(error.caller().unwrap().file(), file!());
    assert!(Compiler::new(Pipeline::new(Level::O0)).trust_input(true).optimize(&mut module).is_ok());
}

#[test]
fn a_dropped_module_frees_all_that_it_allocated() {
    let module = text::parse("export fn new(n: i64) -> ptr {\np = alloc 8 + n * 1\nreturn p\n}").unwrap();
    let new = module.find_function("new").unwrap();
    // With its heap kept, each round would take 1 GiB more. Other tests' threads map a few meanwhile.
    let size =
        || std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').next().unwrap().parse::<i64>().unwrap();
    let before = size();
    for _ in 0..100 {
        let loaded = shoal::jit(module.clone(), &[]).unwrap();
        for bytes in [10, 900_000, 200_000].into_iter().chain([1 << 28; 4]) {
            unsafe { loaded.call(new, &[bytes]) }.unwrap();
        }
    }
    let gibibytes = (size() - before) >> 18;
    assert!(gibibytes < 20, "{gibibytes} GiB are still mapped");
}

#[test]
fn an_indirect_call_extends_its_arguments_and_the_interpreter_agrees() {
    use shoal::ir::{Builder, Extension, Linkage, Signature, Type};
    let source = "import fn abs(i8 zext) -> i32
        export fn own(x: i8 zext) -> i32 {\ny = sext.i32 x\nreturn y\n}
        export fn direct(x: i8) -> i32 {\ny = call abs(x)\nreturn y\n}";
    let mut module = text::parse(source).unwrap();
    assert!(text::print(&module).contains("import fn abs(i8 zext) -> i32"));
    let signature = Signature::new([Type::I8], Some(Type::I32));
    let mut callers = vec![(module.find_function("direct").unwrap(), 200)];
    for (name, expected) in [("abs", 200), ("own", -56)] {
        let (callee, caller) = (
            module.find_function(name).unwrap(),
            module.declare(format!("to_{name}"), signature.clone(), Linkage::Export),
        );
        let mut b = Builder::new(&mut module, caller);
        let (address, x) = (b.function_address(callee), b.param(0));
        let result = b.call_indirect(address, &signature.clone().extended(0, Extension::Zero), &[x]);
        b.ret(result);
        b.finish().unwrap();
        callers.push((caller, expected));
    }
    let mut interpreter =
        shoal_ir_eval::Interpreter::new(&module, unsafe { shoal_ir_eval::Imports::new().c_library() }).unwrap();
    let loaded = shoal::jit(module.clone(), &[]).unwrap();
    for (caller, expected) in callers {
        assert_eq!(interpreter.call(caller, &[-56]), Ok(Some(expected)));
        assert_eq!(unsafe { loaded.call(caller, &[-56]) }, Ok(Some(expected)));
    }
    assert!(text::parse("import fn f(i32 sext)").unwrap_err().to_string().contains("only an i8 or i16"));
}
