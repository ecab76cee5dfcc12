//! The collector: that it frees, and that it frees nothing which is still wanted.

use shoal::Compiler;
use shoal::codegen::LoadOptions;
use shoal::ir::text;

use crate::support::{Sandbox, repository};

const LIST: &str = "struct Node { int value; Node? !next; };
    val list = { int length ->
        Node? !head = null;
        for (int i = 0; i < length; i++) head = new Node { value = i; next = head; };
        return head;
    };
    val sum = { Node? node ->
        int total = 0;
        for (; node; node = node.next) total += node.value;
        return total;
    };
    val churn = { int rounds ->
        int total = 0;
        for (int i = 0; i < rounds; i++) total += sum(list(100)) + (new u8[i % 20000])#;
        return total;
    };";

fn with_lists(program: &str) -> Sandbox {
    Sandbox::with(&[("a.smp", &format!("{LIST}\n{program}"))])
}

/// Asserts what the file prints under stress, at each level.
#[track_caller]
fn survives_stress(sandbox: &Sandbox, words: &str, expected: &str) {
    for level in ["-O0", "-O2"] {
        let printed = sandbox.run(&format!("shoal run --print --verify --stress-heap {level} {words}")).success();
        assert_eq!(printed.trim_end(), expected, "{level}");
    }
}

#[test]
fn a_program_allocates_far_more_than_it_may_have() {
    let sandbox = with_lists("val held = list(1000); sys.io.println(churn(100000) + sum(held));");
    sandbox.run("shoal build a.smp -o a").success();
    sandbox.run("shoal build -O0 --emit ir a.smp -o a.ir").success();
    for command in ["ulimit -v 60000; ./a", "ulimit -v 500000; shoal run a.smp", "ulimit -v 500000; shoal run a.ir"] {
        assert_eq!(sandbox.shell(&format!("{command} || true")).success(), "1495449500\n", "{command}");
    }
}

#[test]
fn the_first_link_of_a_queue_is_forgotten() {
    let sandbox = with_lists(
        "struct Queue { Node !head; Node !tail; };
        val add = { Queue queue, int n -> Node !node = new Node { value = n; }; queue.tail.next = node; queue.tail = node; };
        val run = { Queue queue, int count ->
            for (int i = 0; i < count; i++) {
                add(queue, i);
                Node? !next = queue.head.next;
                if (next) queue.head = next;
                if (i == 7777) sys.io.println(queue.head.value);
            }
        };
        Node !first = new Node;
        Queue !queue = new Queue { head = first; tail = first; };
        for (int i = 0; i < 5000; i++) add(queue, i);
        sys.io.println(first.value);
        run(queue, 10);
        run(queue, 10000000);
        return 0;",
    );
    for level in ["-O0", "-O1", "-O2"] {
        sandbox.run(&format!("shoal build {level} a.smp -o a")).success();
        assert_eq!(sandbox.shell("ulimit -v 60000; ./a").success(), "0\n2777\n");
    }
}

#[test]
fn live_objects_run_out_of_memory_cleanly() {
    let sandbox = with_lists("sys.io.println(1); return sum(list(1 << 40));");
    sandbox.run("shoal build a.smp -o a").success();
    assert_eq!(sandbox.shell("ulimit -v 60000; ./a").fails(70, "out of memory").stdout, "1\n");
}

#[test]
fn memory_goes_back_to_the_system() {
    let sandbox = with_lists(
        r#"val megabytes = { ->
            val text = sys.io.readFile("/proc/self/statm");
            if (!text) sys.exit(1);
            sys.Scan !scan = new sys.Scan { buf = text; };
            scan.number();
            scan.skip();
            return scan.number() >> 8;
        };
        val peak = { ->
            Node?[] !lists = new Node?[40000];
            for (int i = 0; i < lists#; i++) lists[i] = list(150);
            return megabytes() + (sum(lists[7]) < 0);
        };
        val before = peak();
        churn(100000);
        return before > 90 && megabytes() < 30;"#,
    );
    sandbox.run("shoal build -O0 a.smp -o a").success();
    assert_eq!(sandbox.run("./a").status, 1);
}

#[test]
fn marking_follows_a_long_list_whose_every_link_leaves_work_behind() {
    let sandbox = with_lists(
        "struct Rib { Rib? !next; Node? !side; };
        Rib? !spine = null;
        for (int i = 0; i < 500000; i++) spine = new Rib { next = spine; side = list(2); };
        churn(10000);
        int total = 0;
        for (; spine; spine = spine.next) total += sum(spine.side);
        return total;",
    );
    assert_eq!(sandbox.run("shoal run --print a.smp").success(), "500000\n");
}

#[test]
fn objects_of_every_size_are_fresh_and_apart() {
    let sandbox = with_lists(
        "struct Empty { };
        u8[]?[] !kept = new u8[]?[16];
        Empty?[] !empties = new Empty?[16];
        int faults = 0;
        for (int size = 0; size < 70000; size += 1 + size / 40) {
            u8[] !bytes = new u8[size];
            for (int i = 0; i < size; i++) { faults += bytes[i]; bytes[i] = size; }
            val old = kept[size % 16];
            if (old) for (int i = 0; i < old#; i++) faults += old[i] != (old# & 255);
            kept[size % 16] = bytes;
            val empty = new Empty;
            for (int i = 0; i < 16; i++) faults += empties[i] == empty;
            empties[size % 16] = empty;
        }
        return faults;",
    );
    survives_stress(&sandbox, "a.smp", "0");
}

#[test]
fn an_address_that_became_an_integer_keeps_its_object_and_what_that_reaches() {
    let sandbox = with_lists(
        r#"{int int int -> int} memcpy = "C";
        val hidden = { ->
            int[] !words = new int[3];
            words[2] = 42;
            i64 plain = words, linked = new Node { value = 1; next = list(10); };
            int[] !both = new int[2];
            both[0] = ~plain;
            both[1] = ~linked;
            return both;
        };
        val both = hidden();
        churn(20);
        int[] !word = new int[1];
        Node?[] !found = new Node?[1];
        i64 toWord = word, toFound = found;
        memcpy(toWord, ~both[0] + 16, 8);
        memcpy(toFound, ~both[1] + 8, 8);
        return word[0] * 100 + sum(found[0]);"#,
    );
    survives_stress(&sandbox, "a.smp", "4245");
}

#[test]
fn sys_pins_nothing_that_it_lends_to_c() {
    let sandbox = with_lists("for (int i = 0; i < 3000; i++) sys.io.writeFile(\"/dev/null\", new u8[100000]);");
    sandbox.run("shoal build a.smp -o a").success();
    sandbox.shell("ulimit -v 60000; ./a").success();
}

#[test]
fn a_library_serves_threads_handlers_and_callbacks_and_loses_nothing_that_c_has() {
    let (sandbox, folder) = (Sandbox::with(&[]), repository("tests/heap"));
    for name in ["library.smp", "host.c"] {
        sandbox.write(name, std::fs::read(folder.join(name)).unwrap());
    }
    for (options, rounds) in [("-O0 --stress-heap", 20), ("-O2 --stress-heap", 20), ("-O2", 200_000)] {
        sandbox.run(&format!("shoal build --verify --emit obj {options} library.smp -o library.o")).success();
        sandbox.run("cc -O1 -pthread host.c library.o -o host").success();
        // The last run allocates 900 MB.
        let megabytes: u32 = sandbox.run(&format!("./host {rounds}")).success().parse().unwrap();
        assert!(megabytes < 300, "{options}: {megabytes} MB");
    }
}

/// Only `p + far * 8`, which `reduce` hoists and which lies far outside the array, is used while the loop allocates.
const HOISTED: &str = "heap collected private
    data sink writable = zeros 8
    export fn main(far: i64) -> i64 {
    entry:
        p = alloc 32
        store [p + 8], 5 class 1
        store [p + 16], 7 class 1
        back = isub 0, far
        first = iadd back, 1
        end = iadd back, 3
        jump head
    head:
        i = phi entry: first, head: next
        sum = phi entry: 0, head: larger
        garbage = alloc 32
        store [&sink], garbage class 2
        index = iadd far, i
        x = load.i64 [p + index * 8] class 1
        larger = iadd sum, x
        next = iadd i, 1
        more = ne next, end
        branch more, head, done
    done:
        return larger
    }";

#[test]
fn an_object_lives_wherever_an_address_derived_from_it_does() {
    let sandbox = Sandbox::with(&[("a.ir", HOISTED)]);
    assert!(sandbox.run("shoal opt --passes reduce a.ir").success().contains("ptradd"));
    let by_hand = HOISTED.replace("jump head", "bytes = shl far, 3\n q = ptradd p, bytes\n jump head");
    sandbox.write("b.ir", by_hand.replace("[p + index * 8]", "[q + i * 8]"));
    for file in ["a.ir", "b.ir"] {
        survives_stress(&sandbox, &format!("--skip peel {file} 1000000"), "12");
    }
}

#[test]
fn an_address_just_past_an_object_keeps_it_and_stress_shows_up_a_hidden_one() {
    let program = |hide: &str, reveal: &str| {
        format!(
            "heap collected
            data kept writable = zeros 8
            data sink writable = zeros 8
            data neighbor writable = zeros 8
            fn make() {{\n n = alloc 16\n store_volatile [&neighbor], n\n p = alloc 16\n store [p + 8], 9\n {hide}\n store_volatile [&kept], hidden\n return\n }}
            export fn main() -> i64 {{
                call make()
                a = alloc 24\n store_volatile [&sink], a\n b = alloc 24\n store_volatile [&sink], b
                {reveal}\n x = load.i64 [end - 8]\n return x
            }}"
        )
    };
    let past = program("hidden = ptradd p, 16", "end = load_volatile.ptr [&kept]");
    let reveal = "word = load_volatile.i64 [&kept]\n bits = isub 16, word\n end = inttoptr bits";
    let sandbox = Sandbox::with(&[
        ("past.ir", &past),
        ("lost.ir", &program("bits = ptrtoint p\n hidden = isub 0, bits", reveal)),
    ]);
    survives_stress(&sandbox, "past.ir", "9");
    assert_eq!(sandbox.run("shoal run --print -O0 lost.ir").success(), "9\n");
    let poisoned = sandbox.run("shoal run --print -O0 --stress-heap lost.ir").success();
    assert_eq!(poisoned.trim_end(), i64::from_ne_bytes([0xdb; 8]).to_string());
}

#[test]
#[allow(unsafe_code)] // Compiled code is called.
fn a_host_goes_on_after_traps_and_overflows_and_the_collector_with_it() {
    let mut module = text::parse(
        "heap collected stressed
        data last writable = zeros 8
        export fn fresh(n: i64) -> i64 {\n p = alloc 8\n store [&last], p\n branch n, good, bad
            good:\n bits = ptrtoint p\n return bits\n bad:\n trap index\n }
        export fn deep(n: ptr) -> i64 {\n p = alloc 8\n store [p], n\n x = call deep(p)\n y = load_volatile.i64 [p]\n return y\n }",
    )
    .unwrap();
    let [fresh, deep] = ["fresh", "deep"].map(|name| module.find_function(name).unwrap());
    let program = Compiler::default().verify(true).compile(&mut module).unwrap();
    // SAFETY: the functions touch only their own memory.
    let loaded = unsafe { program.load(&LoadOptions::default().stack_bytes(128 << 10)) }.unwrap();
    let call = |function, argument| unsafe { loaded.call(function, &[argument]) };
    for _ in 0..3 {
        assert!(call(fresh, 0).is_err() && call(deep, 0).is_err());
        let addresses: Vec<_> = (0..3000).map(|_| call(fresh, 1).unwrap()).collect();
        assert!(addresses[2990..2999].contains(&addresses[2999]), "cells are used again");
    }
}
