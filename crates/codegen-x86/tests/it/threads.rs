//! Atomic accesses and thread-local data.

use shoal_codegen_x86::{Jit, LoadOptions, ObjectOptions};
use shoal_ir_graph::{AtomicOp, Type, fold};

use crate::objects::Executable;
use crate::{Native, all_options, checked, fixed, link};

#[test]
fn each_atomic_access_changes_just_its_own_bytes() {
    for (&op, ty) in AtomicOp::ALL.iter().flat_map(|op| [Type::I8, Type::I16, Type::I32, Type::I64].map(|ty| (op, ty)))
    {
        let access = format!("{}.{ty} p{}", op.name(), &", a, b"[..3 * op.operand_count()]);
        let gives =
            if op == AtomicOp::Store { format!("{access}\nold = const {ty} 0") } else { format!("old = {access}") };
        let module = fixed(&format!(
            "export fn used(p: ptr, a: {ty}, b: {ty}) -> {ty} {{\n{gives}\nreturn old\n}}
            export fn unused(p: ptr, a: {ty}, b: {ty}) {{\n{access}\nfence\nreturn\n}}"
        ));
        for options in all_options() {
            let mut native = Native::new(&module, &options);
            let start = 0x7172_7374_f5f6_f7f8;
            for (name, first) in [("used", start), ("used", 0x0f0f_1f2f_3f4f_5f6f), ("unused", start), ("unused", -3)] {
                let mut word = start;
                let old = native.call(name, &[(&raw mut word).expose_provenance() as i64, first, 99]).unwrap();
                let new = fold::atomic(op, ty, ty.wrap(start), [ty.wrap(first), 99]).unwrap_or(start);
                assert_eq!(word, start & !ty.unsigned(-1) as i64 | ty.unsigned(new) as i64, "{access}");
                assert!(old.is_none_or(|old| op == AtomicOp::Store || old == ty.wrap(start)), "{access}");
            }
        }
    }
}

#[test]
fn threads_lose_no_update_and_each_has_its_own_data() {
    let module = fixed(
        "export data total writable = zeros 8
        export data bits writable = zeros 8
        export data own thread_local align 64 = i64 1000
        export fn count(n: i64, bit: i64) -> i64 {
        entry:
            jump head
        head:
            i = phi entry: 0, head: next
            atomic_add.i64 &total, 1
            old = atomic_xor.i64 &bits, bit
            was_set = and old, bit
            mine = load.i64 [&own]
            more = iadd mine, was_set
            store [&own], more
            next = iadd i, 1
            again = slt next, n
            branch again, head, done
        done:
            address = ptrtoint &own
            skew = and address, 63
            result = iadd more, skew
            return result
        }",
    );
    let user = fixed(
        "import data own thread_local
        import data total
        export fn read() -> (i64, i64) {
            mine = load.i64 [&own]
            all = atomic_load.i64 &total
            return mine, all
        }",
    );
    let jit = Jit::new();
    let [first, second] =
        [&module, &user].map(|it| unsafe { jit.load(&link(it, &checked()), &LoadOptions::default()) }.unwrap());
    let read = || unsafe { second.call_many(user.find_function("read").unwrap(), &[]) }.unwrap();
    std::thread::scope(|scope| {
        for bit in [1, 2, 4, 8] {
            let (first, count) = (&first, module.find_function("count").unwrap());
            scope.spawn(move || {
                assert_eq!(unsafe { first.call(count, &[200_000, bit]) }, Ok(Some(1000 + 100_000 * bit)));
                assert_eq!(read()[0], 1000 + 100_000 * bit);
            });
        }
    });
    assert_eq!(read(), [1000, 800_000]);
    let alone = unsafe { link(&user, &checked()).load(&LoadOptions::default()) };
    assert!(alone.is_err());
}

#[test]
fn thread_local_data_is_cs_own_in_executables_and_shared_libraries() {
    let ir = "import data theirs thread_local
        export data ours thread_local = i64 5
        data hidden thread_local = zeros 8
        export fn step() -> i64 {
            calls = load.i64 [&hidden]
            more = iadd calls, 1
            store [&hidden], more
            a = load.i64 [&theirs]
            b = load.i64 [&ours]
            sum = iadd a, b
            store [&ours], sum
            return more
        }";
    let c = r#"#include <pthread.h>
        #include <stdio.h>
        __thread long theirs = 100;
        extern __thread long ours;
        long step(void);
        static void *work(void *unused) {
            step();
            long calls = step();
            printf("%ld %ld ", calls, ours);
            return unused;
        }
        int main(void) {
            pthread_t thread;
            theirs = 1;
            work(0);
            pthread_create(&thread, 0, work, 0);
            pthread_join(thread, 0);
        }"#;
    let executable = Executable::new(ir, &checked(), ObjectOptions::default(), c);
    assert_eq!(executable.run("").1, "2 7 2 205 ");
    let shared = executable.shell("cc -shared ir.o -o libir.so && cc host.c ./libir.so -o program && ./program");
    assert_eq!(String::from_utf8_lossy(&[shared.stdout, shared.stderr].concat()), "2 7 2 205 ");
}
