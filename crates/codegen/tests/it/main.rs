//! The whole back end on a made-up processor, which shares no register, convention or encoding with a real one.

mod emulator;
mod toy;

use shoal_codegen::code::Referent;
use shoal_codegen::link::Program;
use shoal_codegen::link::image::{Image, Section};
use shoal_codegen::{Context, Error, Options, compile};
use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{Module, Report, text};

use emulator::Steps;

fn link<'a>(module: &'a Module, options: &Options) -> Result<Program<'a>, Error> {
    let (mut context, mut report) = (Context::<toy::Toy>::default(), Report::default());
    let functions = module.graphs().map(|(id, graph)| compile(module, id, graph, options, &mut context, &mut report));
    Program::link(&toy::Toy, module, functions.collect::<Result<_, _>>()?)
}

/// Runs `f` on the toy, compiled both ways, against the interpreter. Gives what the better code did.
fn run(source: &str, argument: i64) -> Steps {
    let module = text::parse(source).unwrap_or_else(|error| panic!("{error}\n{source}"));
    let f = module.find_function("f").unwrap();
    let expected = Interpreter::new(&module, Imports::new()).unwrap().call(f, &[argument]).unwrap();
    let [_, best] = [true, false].map(|fast| {
        let program = link(&module, &Options::default().checked(true).fast(fast)).unwrap();
        let image = Image::new(&program, &[]).unwrap();
        let start = image.location(Referent::Function(f)).unwrap().offset;
        let (result, steps) = emulator::call(&image.sections[Section::Text as usize].bytes, start as i64, argument);
        assert_eq!(Some(result), expected, "f({argument}), fast: {fast}\n{source}");
        steps
    });
    best
}

/// A loop of `x` rounds that carries `count` values round, each from its neighbour, and calls in each round or never.
fn carrying(count: usize, calls: bool) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let phis = each(&|n| format!("v{n} = phi.i64 entry: {n}, body: w{n}\n"));
    let steps = each(&|n| format!("w{n} = iadd v{}, j\n", (n + 1) % count));
    let sums = each(&|n| format!("t{n} = imul s{n}, 3\ns{} = iadd t{n}, v{n}\n", n + 1));
    let next = if calls { "call less(i)" } else { "iadd i, -1" };
    format!(
        "export fn f(s0: i64) -> i64 fixed {{\nentry:\njump head\nhead:\ni = phi.i64 entry: s0, body: j\n{phis}\
         branch i, body, done\nbody:\nj = {next}\n{steps}jump head\ndone:\n{sums}return s{count}\n}}
         fn less(x: i64) -> i64 fixed {{\ny = iadd x, -1\nreturn y\n}}"
    )
}

#[test]
fn values_survive_with_five_registers() {
    for (count, calls) in (1..14).flat_map(|count| [(count, false), (count, true)]) {
        run(&carrying(count, calls), 9);
    }
}

#[test]
fn a_loop_that_fits_spills_nothing_and_one_that_does_not_spills() {
    let stores = |count| run(&carrying(count, false), 200).stores - run(&carrying(count, false), 100).stores;
    assert_eq!(stores(1), 0);
    assert!(stores(9) >= 100);
}

#[test]
fn a_loop_takes_one_jump_a_round() {
    let jumps = |rounds| run(&carrying(1, false), rounds).jumps;
    assert_eq!(jumps(200) - jumps(100), 100);
}

#[test]
fn a_float_crosses_calls_in_the_one_that_calls_keep() {
    let source = "export fn f(x: i64) -> i64 fixed {
        entry:
            kept = stof.f64 x
            jump head
        head:
            i = phi.i64 entry: x, body: j
            sum = phi.f64 entry: kept, body: more
            branch i, body, done
        body:
            j = call less(i)
            more = fadd sum, sum
            jump head
        done:
            r = ftos.i64 sum
            return r
        }
        fn less(x: i64) -> i64 fixed {\ny = iadd x, -1\nreturn y\n}";
    assert_eq!(run(source, 30).stores, run(source, 3).stores);
}

#[test]
fn only_the_path_that_calls_builds_a_frame() {
    let source = "export fn f(x: i64) -> i64 fixed {
        entry:
            branch x, deeper, done
        deeper:
            y = iadd x, -1
            r = call f(y)
            s = iadd r, x
            return s
        done:
            return 7
        }";
    assert_eq!([run(source, 0).stores, run(source, 10).stores], [0, 10]);
}

#[test]
fn jumps_grow_when_they_must_and_switches_find_their_keys() {
    let keys = [-9, 1, 2, 3, 4, 5, 7, 8, 40, 900, 5000];
    let cases: String = keys.iter().enumerate().map(|(arm, key)| format!("[{key}] a{arm}, ")).collect();
    let arms: String = (0..keys.len()).map(|arm| format!("a{arm}:\nr{arm} = imul x, {arm}\nreturn r{arm}\n")).collect();
    let source = format!("export fn f(x: i64) -> i64 fixed {{\nswitch x, {cases}else no\n{arms}no:\nreturn -1\n}}");
    let long_jumps: u32 = (-10..42).chain([900, 5000, 5001]).map(|key| run(&source, key).long_jumps).sum();
    assert!(long_jumps > 0);
    assert_eq!(run(&carrying(1, false), 3).long_jumps, 0);
}

#[test]
fn a_selector_can_refuse() {
    let module = text::parse("export fn f(x: i64) -> i64 fixed {\ny = clz x\nreturn y\n}").unwrap();
    let error = link(&module, &Options::default()).unwrap_err();
    assert_eq!(error.to_string(), "cannot generate code for `f`: the toy has no such operation");
}
