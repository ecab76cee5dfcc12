//! Nothing recurses on its input: every phase takes a chain of a million nodes, in a stack of 256 KiB.
//!
//! These are slow, so `cargo xtask test scale` runs them.

use shoal::codegen::ObjectOptions;
use shoal::ir::{
    Address, AliasClass, BinaryOp, Builder, Cond, FuncId, Linkage, Module, Signature, Type, Value, Variable, text,
    verify,
};
use shoal::{Compiler, Pipeline};
use shoal_ir_eval::{Imports, Interpreter};

const NODES: usize = 1_000_000;
const STACK_BYTES: usize = 256 << 10;

/// Adds one link to a chain that runs through a variable. It is also given a parameter and some memory.
type Link = fn(&mut Builder<'_>, Variable, Value, Address);

fn mix(b: &mut Builder<'_>, chain: Variable, x: Value) {
    let value = b.read(chain);
    let square = b.binary(BinaryOp::Mul, value, value);
    let next = b.binary(BinaryOp::Add, square, x);
    b.assign(chain, next);
}

#[test]
#[ignore = "slow"]
fn a_chain_of_values() {
    take_everywhere(2, |b, chain, x, _| mix(b, chain, x));
}

#[test]
#[ignore = "slow"]
fn a_chain_of_effects() {
    take_everywhere(4, |b, chain, x, memory| {
        let (value, mask) = (b.read(chain), b.int(Type::I64, 7));
        let index = b.binary(BinaryOp::And, value, mask);
        let old = b.load(Type::I64, memory.index(index, 8));
        let sum = b.binary(BinaryOp::Add, old, x);
        b.store(memory.index(index, 8), sum);
        b.assign(chain, sum);
    });
}

#[test]
#[ignore = "slow"]
fn a_chain_of_branches() {
    take_everywhere(9, |b, chain, x, memory| {
        let value = b.read(chain);
        let is_less = b.compare(Cond::Slt, x, value);
        b.begin_if(is_less);
        b.store(memory, value);
        mix(b, chain, x);
        b.end_if();
    });
}

fn build(nodes_per_link: usize, link: Link) -> (Module, FuncId) {
    let mut module = Module::new();
    let func = module.declare("chain", Signature::new([Type::I64; 2], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, func);
    let (start, x, memory) = (b.param(0), b.param(1), b.allocate(64));
    let chain = b.variable_with("chain", start);
    (0..NODES.div_ceil(nodes_per_link)).for_each(|_| link(&mut b, chain, x, Address::new(memory, AliasClass::new(1))));
    let result = b.read(chain);
    b.ret(Some(result));
    b.finish().unwrap();
    assert!(module.graph(func).unwrap().node_count() >= NODES);
    (module, func)
}

#[allow(unsafe_code)]
fn take_everywhere(nodes_per_link: usize, link: Link) {
    let work = move || {
        let (mut module, func) = build(nodes_per_link, link);
        let evaluate = |module: &Module| {
            verify(module).unwrap();
            // SAFETY: only the allocator calls C.
            Interpreter::new(module, unsafe { Imports::new().c_library() }).unwrap().call(func, &[5, 3]).unwrap()
        };
        let expected = evaluate(&module);
        assert_eq!(evaluate(&text::parse(&text::print(&module)).unwrap()), expected);

        let mut names: Vec<&str> = Pipeline::default().passes().iter().map(|pass| pass.name()).collect();
        names.sort_unstable();
        names.dedup();
        // Each pass that can meets the whole chain, before another has shortened it.
        for pipeline in names.into_iter().map(|name| Pipeline::of([name]).unwrap()) {
            if pipeline.check(shoal::ir::Stage::Floating).is_ok() {
                let mut copy = module.clone();
                Compiler::new(pipeline.clone()).threads(1).run(&mut copy).unwrap();
                assert_eq!(evaluate(&copy), expected, "after {:?}", pipeline.passes());
            }
        }

        let program = Compiler::default().threads(1).compile(&mut module).unwrap();
        program.object(&ObjectOptions::default()).unwrap();
        // SAFETY: the interpreter has made the same call without a fault.
        assert_eq!(unsafe { program.load(&Default::default()).unwrap().call(func, &[5, 3]) }, Ok(expected));
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap().join().unwrap();
}

/// The phis would have 100 million inputs.
#[test]
#[ignore = "slow without optimization"]
fn thousands_of_variables_in_thousands_of_arms_are_refused_by_name() {
    let each = |part: fn(usize) -> String| (0..10_000).map(part).collect::<String>();
    let source = format!(
        "val tally = {{ int[] a ->\n{}for (int i = 0; i < a#; i++) switch (a[i]) {{\n{}}}\nreturn 0{};\n}};",
        each(|n| format!("int v{n} = 0;\n")),
        each(|n| format!("case {n} -> v{n}++;\n")),
        each(|n| format!(" + v{n} * {n}")),
    );
    let sandbox = crate::support::Sandbox::with(&[("arms.smp", &source)]);
    let refused = sandbox.run("shoal build --emit obj arms.smp -o arms.o").fails(1, "the limit of 10000000 nodes");
    assert!(refused.stderr.contains("`tally`") && !sandbox.path("arms.o").exists(), "{}", refused.stderr);
}
