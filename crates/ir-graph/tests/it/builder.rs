//! What the builder makes, and what it refuses.

use shoal_ir_graph::{
    Address, AliasClass, BinaryOp, BuildError, Builder, Cond, Graph, Linkage, Module, Op, Signature, Type,
};

/// Builds `f(i64, ptr) -> i64`.
fn build(body: impl FnOnce(&mut Builder<'_>)) -> Result<Graph, BuildError> {
    let mut module = Module::new();
    let f = module.declare("f", Signature::new([Type::I64, Type::Ptr], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, f);
    body(&mut b);
    b.finish()?;
    shoal_ir_graph::verify(&module).unwrap();
    Ok(module.take_graph(f).unwrap())
}

fn count(graph: &Graph, test: impl Fn(Op) -> bool) -> usize {
    graph.nodes().filter(|&node| test(graph.op(node))).count()
}

#[track_caller]
fn refuses(message: &str, body: impl FnOnce(&mut Builder<'_>)) {
    let error = build(body).unwrap_err();
    assert!(error.to_string().contains(message), "{error}");
}

#[test]
fn a_loop_has_phis_only_for_what_it_changes() {
    let graph = build(|b| {
        let n = b.param(0);
        let [changed, read, untouched] = ["changed", "read", "untouched"].map(|name| b.variable_with(name, n));
        b.begin_loop();
        let (x, step) = (b.read(changed), b.read(read));
        b.break_unless(x);
        let next = b.binary(BinaryOp::Sub, x, step);
        b.assign(changed, next);
        b.end_loop();
        let (x, y) = (b.read(read), b.read(untouched));
        let sum = b.binary(BinaryOp::Add, x, y);
        b.ret(Some(sum));
    });
    assert_eq!(count(&graph.unwrap(), |op| op == Op::Phi), 1);
}

#[test]
fn a_test_refines_a_variable_on_its_side_and_makes_no_phi() {
    let graph = build(|b| {
        let address = b.param(1);
        let p = b.variable_with("p", address);
        let tested = b.read(p);
        b.begin_if(tested);
        let refined = b.read(p);
        assert_ne!(refined, address);
        assert_eq!(b.assume_non_null(refined), refined);
        let value = b.load(Type::I64, Address::new(refined, AliasClass::ANY).always_valid());
        b.store(Address::new(refined, AliasClass::ANY).offset(8), value);
        b.end_if();
        assert_eq!(b.read(p), address);
        let zero = b.zero(Type::I64);
        b.ret(Some(zero));
    })
    .unwrap();
    assert_eq!((count(&graph, |op| matches!(op, Op::Refine(_))), count(&graph, |op| op == Op::Phi)), (1, 0));
}

#[test]
fn a_variable_equal_to_a_constant_reads_as_it() {
    build(|b| {
        let (n, seven) = (b.param(0), b.int(Type::I64, 7));
        let x = b.variable_with("x", n);
        let differs = b.compare(Cond::Ne, n, seven);
        b.begin_if(differs);
        assert_eq!(b.read(x), n);
        b.begin_else();
        assert_eq!(b.read(x), seven);
        b.end_if();
        b.ret(Some(n));
    })
    .unwrap();
}

#[test]
fn constants_fold_and_equal_values_are_shared() {
    let graph = build(|b| {
        let (n, two) = (b.param(0), b.int(Type::I64, 2));
        let four = b.binary(BinaryOp::Add, two, two);
        assert_eq!(b.as_const(four), Some(4));
        assert_eq!(b.binary(BinaryOp::Mul, n, four), b.binary(BinaryOp::Mul, four, n));
        b.begin_if(four);
        b.ret(Some(n));
        b.end_if();
        assert!(!b.is_reachable());
    });
    assert_eq!(count(&graph.unwrap(), |op| matches!(op, Op::Branch(_))), 0);
}

#[test]
fn wrong_types_are_named() {
    refuses("`iadd` cannot take i64 and ptr", |b| {
        let (n, p) = (b.param(0), b.param(1));
        b.binary(BinaryOp::Add, n, p);
    });
    refuses("variable `x` is i32, but is assigned i64", |b| {
        let (x, n) = (b.variable("x", Type::I32), b.param(0));
        b.assign(x, n);
    });
    refuses("the function returns i64, but `ret` is given nothing", |b| b.ret(None));
    refuses("the base of an address must be ptr, but is i64", |b| {
        let n = b.param(0);
        b.load(Type::I8, Address::new(n, AliasClass::ANY));
    });
    refuses("`f` takes 2 arguments, but is given 0", |b| {
        let f = b.module().find_function("f").unwrap();
        b.call(f, &[]);
    });
    refuses("there is no parameter 2", |b| _ = b.param(2));
}

#[test]
fn unfinished_flow_is_named() {
    refuses("the last block is unfinished", |_| {});
    refuses("a block is unfinished", |b| {
        let next = b.block();
        b.switch_to(next);
    });
    refuses("block 0 is jumped to, but never entered", |b| {
        let next = b.block();
        b.jump(next);
    });
    refuses("block 0 takes no more jumps", |b| {
        let next = b.block();
        b.jump(next);
        b.switch_to(next);
        b.jump(next);
    });
    refuses("outside any loop", |b| b.break_loop());
    refuses("`end_if` has no `begin_if`", |b| b.end_if());
    refuses("a switch has the key 1 twice", |b| {
        let (n, [x, y]) = (b.param(0), [b.block(), b.block()]);
        b.switch(n, &[(1, x), (1, y)], y);
    });
}

#[test]
fn misused_variables_are_named() {
    refuses("variable `x` may be read before it is assigned", |b| {
        let (x, n) = (b.variable("x", Type::I64), b.param(0));
        b.begin_if(n);
        b.assign(x, n);
        b.end_if();
        let value = b.read(x);
        b.ret(Some(value));
    });
    refuses("variable `x` is used outside its scope", |b| {
        b.begin_scope();
        let x = b.variable("x", Type::I64);
        b.end_scope();
        b.read(x);
    });
}
