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

#[test]
fn what_another_builder_made_is_refused() {
    let mut stale = None;
    _ = build(|b| stale = Some((b.param(0), b.variable("x", Type::I64), b.block())));
    let (value, variable, block) = stale.unwrap();
    // Each has a twin with its number in the new builder.
    let twins = |b: &mut Builder<'_>| (b.param(0), b.variable("x", Type::I64), b.block());
    refuses("the value belongs to another builder", |b| {
        twins(b);
        b.ret(Some(value));
    });
    refuses("the variable belongs to another builder", |b| {
        let (own, ..) = twins(b);
        b.assign(variable, own);
    });
    refuses("the block belongs to another builder", |b| {
        twins(b);
        b.jump(block);
    });
}

#[test]
fn a_function_has_one_body_and_a_shared_builder_only_reads() {
    let mut module = Module::new();
    let f = module.declare("f", Signature::default(), Linkage::Export);
    let mistake = |mut b: Builder<'_>| {
        b.ret(None);
        b.finish().err().map(|error| error.message().to_owned())
    };
    assert!(mistake(Builder::shared(&module, f)).unwrap().contains("end it with `into_graph`"));
    let mut b = Builder::shared(&module, f);
    b.module().declare("g", Signature::default(), Linkage::Import);
    assert!(mistake(b).unwrap().contains("cannot change the module"));
    assert_eq!(mistake(Builder::new(&mut module, f)), None);
    assert_eq!(mistake(Builder::new(&mut module, f)).unwrap(), "the function already has a body");
}

#[test]
fn errors_name_the_front_ends_call() {
    let mut line = 0;
    let error = build(|b| {
        let (n, p) = (b.param(0), b.param(1));
        (_, line) = (b.load(Type::I8, Address::new(p, AliasClass::ANY).index(p, 1)), line!());
        b.ret(Some(n));
    });
    assert_eq!(error.map_err(|error| (error.caller().file(), error.caller().line())).err(), Some((file!(), line)));

    let mut module = Module::new();
    let f = module.declare("f", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, f);
    let n = b.param(0);
    b.begin_if(n);
    let only_sometimes = b.call(f, &[n]);
    b.end_if();
    ((), line) = (b.ret(only_sometimes), line!());
    b.finish().unwrap();
    let error = shoal_ir_graph::verify(&module).unwrap_err().to_string();
    assert!(error.contains(&format!("not defined on every path to it (from the builder call at {}:{line}:", file!())));
}

/// Many paths each set a variable of their own, and then meet, at a merge or at a loop's header. Some are read again.
fn wide(paths: i64, loops: bool, read: &[usize]) -> Module {
    let mut module = Module::new();
    let f = module.declare("f", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
    let mut b = Builder::new(&mut module, f);
    let (n, one) = (b.param(0), b.int(Type::I64, 1));
    let (key, variables) =
        (b.variable_with("key", n), (0..paths).map(|_| b.variable_with("v", one)).collect::<Vec<_>>());
    let (header, end) = (b.loop_header(), b.block());
    b.jump(header);
    b.switch_to(header);
    let tested = b.read(key);
    for (path, &variable) in (0..).zip(&variables) {
        let (number, value, none) = (b.int(Type::I64, path), b.int(Type::I64, 100 + path), b.int(Type::I64, -1));
        let is_this = b.compare(Cond::Eq, tested, number);
        b.begin_if(is_this);
        b.assign(variable, value);
        b.assign(key, none);
        b.jump(if loops { header } else { end });
        b.end_if();
    }
    b.jump(end);
    b.seal(header);
    b.switch_to(end);
    let sum = read.iter().fold(one, |sum, &index| {
        let value = b.read(variables[index]);
        b.binary(BinaryOp::Add, sum, value)
    });
    b.ret(Some(sum));
    b.finish().unwrap();
    shoal_ir_graph::verify(&module).unwrap();
    module
}

#[test]
fn a_wide_merge_gives_each_path_its_value() {
    for (paths, loops) in [(5, false), (5, true), (40, false), (40, true)] {
        let read = [0, 3, paths as usize - 1];
        let module = wide(paths, loops, &read);
        let mut interpreter = shoal_ir_eval::Interpreter::new(&module, shoal_ir_eval::Imports::new()).unwrap();
        for key in 0..=paths {
            let expected = if read.contains(&(key as usize)) { 103 + key } else { 4 };
            assert_eq!(interpreter.call(module.find_function("f").unwrap(), &[key]), Ok(Some(expected)));
        }
    }
}

/// With an input for each path and variable, this would take 400 million edges.
#[test]
fn a_wide_merge_spends_nothing_on_dead_variables() {
    for loops in [false, true] {
        let module = wide(20_000, loops, &[7]);
        let (_, graph) = module.graphs().next().unwrap();
        assert_eq!(count(graph, |op| op == Op::Phi), 1 + usize::from(loops));
    }
}

/// Each of `count` variables changes in its own arm of a loop, so each needs a phi with an input for every arm.
fn arms(count: i64, limit: usize) -> Result<Graph, BuildError> {
    build(|b| {
        b.limit_size(limit);
        let key = b.param(0);
        let variables: Vec<_> = (0..count).map(|_| b.variable_with("v", key)).collect();
        let header = b.loop_header();
        b.jump(header);
        b.switch_to(header);
        for (arm, &variable) in (0..).zip(&variables) {
            let (number, old) = (b.int(Type::I64, arm), b.read(variable));
            let is_this = b.compare(Cond::Slt, old, number);
            b.begin_if(is_this);
            let new = b.binary(BinaryOp::Add, old, key);
            b.assign(variable, new);
            b.jump(header);
            b.end_if();
        }
        b.ret(Some(key));
        b.seal(header);
    })
}

#[test]
fn a_function_past_its_limit_is_refused_wherever_it_gets_there() {
    let size = arms(60, usize::MAX).unwrap().size();
    assert!(arms(60, 2 * size).is_ok());
    for limit in (0..size / 2).step_by(7) {
        let error = arms(60, limit).unwrap_err();
        assert!(error.is_too_large() && error.message().contains(&format!("limit of {limit} nodes")), "{error}");
    }
    assert!(!build(|_| {}).unwrap_err().is_too_large());
}
