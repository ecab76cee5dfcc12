use std::cell::RefCell;
use std::rc::Rc;

use shoal::Compiler;
use shoal_wasm::{ErrorKind, ExternType, FuncType, Imports, Instance, Limits, Module, Store, Trap, ValType, Value};

fn instantiate(store: &mut Store<'_>, source: &str, imports: &Imports) -> Instance {
    store.instantiate(&Module::new(source).unwrap(), imports).unwrap()
}

#[test]
fn a_host_function_reads_and_writes_its_callers_memory() {
    let (mut store, heard) = (Store::new(Compiler::default()), Rc::new(RefCell::new(Vec::new())));
    let log = heard.clone();
    let shout = store.function(FuncType::new([ValType::I32; 2], []), move |mut caller, arguments| {
        let &[Value::I32(start), Value::I32(end)] = arguments else { unreachable!() };
        let text = caller.memory().get_mut(start as usize..end as usize).ok_or("a bad pointer")?;
        log.borrow_mut().extend_from_slice(text);
        text.make_ascii_uppercase();
        Ok(Vec::new())
    });
    let source = r#"(module (import "host" "shout" (func $shout (param i32 i32)))
        (memory (export "memory") 1) (data (i32.const 8) "hello")
        (func (export "f") (param i32) (result i32)
            (i32.store8 (i32.const 8) (i32.const 106))
            (call $shout (i32.const 8) (local.get 0))
            (i32.load8_u (i32.const 8))))"#;
    let instance = instantiate(&mut store, source, Imports::new().define("host", "shout", shout));
    let f = instance.export("f").unwrap();
    assert_eq!(store.call(f, &[Value::I32(13)]).unwrap(), [Value::I32(b'J'.into())]);
    assert_eq!(*heard.borrow(), b"jello");
    assert_eq!(&store.bytes(instance.export("memory").unwrap()).unwrap()[8..13], b"JELLO");

    let error = store.call(f, &[Value::I32(1 << 20)]).unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Trap(Trap::Host), "a bad pointer"));
    assert!(store.call(f, &[Value::I32(8)]).is_ok());
}

#[test]
fn many_values_pass_through_the_host_a_table_and_a_tail_call() {
    let types = [ValType::I32, ValType::F64, ValType::I64, ValType::F32].repeat(6);
    let list = "i32 f64 i64 f32 ".repeat(6);
    let gets: String = (0..24).map(|index| format!("local.get {index} ")).collect();
    let mut store = Store::new(Compiler::default());
    let rotate =
        store.function(FuncType::new(types.clone(), types), |_, values| Ok([&values[4..], &values[..4]].concat()));
    let other = list.replacen("i32", "i64", 1);
    let source = format!(
        r#"(module (type $t (func (param {list}) (result {list}))) (type $u (func (param {list}) (result {other})))
        (import "host" "rotate" (func $rotate (type $t)))
        (table (export "table") funcref (elem $rotate))
        (func (export "twice") (type $t) {gets} call $rotate i32.const 0 return_call_indirect (type $t))
        (func (export "wrong") (type $u) {gets} i32.const 0 call_indirect (type $u)))"#
    );
    let instance = instantiate(&mut store, &source, Imports::new().define("host", "rotate", rotate));
    let group = |n: i32| [Value::I32(-n), Value::F64(n.into()), Value::I64(i64::from(n) << 40), Value::F32(n as f32)];
    let values: Vec<_> = (1..7).flat_map(group).collect();
    assert_eq!(store.call(instance.export("twice").unwrap(), &values).unwrap(), [&values[8..], &values[..8]].concat());
    let error = store.call(instance.export("wrong").unwrap(), &values).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Trap(Trap::SignatureMismatch));
}

#[test]
fn a_trap_names_its_function_even_if_inlined_or_of_another_instance() {
    let mut store = Store::new(Compiler::default());
    let source = r#"(module (memory 1)
        (func $peek (param i32) (drop (i32.load (local.get 0))))
        (func (export "f") (param i32) (call $peek (local.get 0))))"#;
    let first = instantiate(&mut store, source, &Imports::new());
    let source = r#"(module (import "first" "f" (func (param i32))) (func (export "g") (call 0 (i32.const 65533))))"#;
    let second = instantiate(&mut store, source, Imports::new().instance("first", &first));
    let error = store.call(second.export("g").unwrap(), &[]).unwrap_err();
    assert_eq!(error.to_string(), "out of bounds memory access, in function `peek` at offset 0x27");
}

#[test]
fn two_imports_may_be_one_global_or_table() {
    let mut store = Store::new(Compiler::default());
    let global = store.global(Value::I32(1), true).unwrap();
    let table = store.table(ValType::ExternRef, Limits { min: 1, max: None }).unwrap();
    let source = r#"(module
        (import "a" "g" (global (mut i32))) (import "b" "g" (global (mut i32)))
        (import "a" "t" (table 1 externref)) (import "b" "t" (table 1 externref))
        (func (export "f") (param externref) (result i32 i32 externref externref)
            (global.get 0) (global.set 1 (i32.const 9)) (global.get 0)
            (table.get 0 (i32.const 0)) (table.set 1 (i32.const 0) (local.get 0)) (table.get 0 (i32.const 0))
            (drop (table.grow 0 (ref.null extern) (i32.const 2)))))"#;
    let mut imports = Imports::new();
    imports.define("a", "g", global).define("b", "g", global).define("a", "t", table).define("b", "t", table);
    let f = instantiate(&mut store, source, &imports).export("f").unwrap();
    store.set(global, Value::I32(5)).unwrap();
    let thing = Value::ExternRef(Some(u32::MAX));
    assert_eq!(store.call(f, &[thing]).unwrap(), [Value::I32(5), Value::I32(9), Value::ExternRef(None), thing]);
    assert_eq!(store.get(global).unwrap(), Value::I32(9));
    assert_eq!(store.ty(table).unwrap(), ExternType::Table(ValType::ExternRef, Limits { min: 3, max: None }));
}

#[test]
fn the_hosts_mistakes_are_errors() {
    let source = r#"(module (global (export "fixed") i32 (i32.const 1))
        (func $f (export "f") (param funcref) (result funcref) (ref.func $f)))"#;
    let [mut store, mut other] = [(); 2].map(|()| Store::new(Compiler::default()));
    let [ours, theirs] = [&mut store, &mut other].map(|store| instantiate(store, source, &Imports::new()));
    let (f, fixed) = (ours.export("f").unwrap(), ours.export("fixed").unwrap());
    let own = store.call(f, &[Value::FuncRef(None)]).unwrap();
    assert_eq!(store.call(f, &own).unwrap(), own);
    let foreign = other.call(theirs.export("f").unwrap(), &[Value::FuncRef(None)]).unwrap();
    let liar = store.function(FuncType::new([], [ValType::I32]), |_, _| Ok(vec![Value::I64(0)]));
    let source = r#"(module (import "a" "b" (func (result i32))) (export "f" (func 0)))"#;
    let through = instantiate(&mut store, source, Imports::new().define("a", "b", liar)).export("f").unwrap();
    let outcomes = [
        store.call(f, &[]).map(drop),
        store.call(f, &[Value::I32(0)]).map(drop),
        store.call(f, &foreign).map(drop),
        other.call(f, &[Value::FuncRef(None)]).map(drop),
        store.call(fixed, &[]).map(drop),
        store.set(fixed, Value::I32(2)),
        store.bytes(f).map(drop),
        store.call(through, &[]).map(drop),
    ];
    assert_eq!(outcomes.map(|outcome| outcome.map_err(|error| error.kind())), [Err(ErrorKind::Misuse); 8]);
}

#[test]
fn a_store_gives_its_memories_back() {
    let address = {
        let mut store = Store::new(Compiler::default());
        let memory = store.memory(Limits { min: 77, max: None }).unwrap();
        store.bytes(memory).unwrap().as_ptr().addr()
    };
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains(&format!("-{:x} rw", address + (77 << 16))));
}
