//! What expansion adds to a module. The filetests cover what it does to a function.

use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{AliasClass, Module, Report, text, verify};

fn expanded(source: &str) -> (Module, Report) {
    let (mut module, mut report) = (text::parse(source).unwrap(), Report::default());
    shoal_opt_alloc::expand_module(&mut module, &mut report);
    verify(&module).unwrap();
    (module, report)
}

#[test]
fn a_module_that_does_not_allocate_gets_nothing() {
    let (module, _) = expanded("fn f() {\nreturn\n}");
    assert_eq!((module.functions().len(), module.all_data().len()), (1, 0));
}

#[test]
fn callers_come_to_write_the_allocator_and_nothing_else() {
    let (module, _) =
        expanded("fn f() -> ptr pure {\np = alloc 8\nreturn p\n}\nfn g() -> ptr pure {\np = call f()\nreturn p\n}");
    let effects = module.function(module.find_function("g").unwrap()).effects();
    assert_eq!(effects.writes().members(), [AliasClass::ALLOCATOR]);
}

#[test]
fn the_programs_own_import_of_mmap_is_shared() {
    let (module, _) = expanded("import fn mmap(i64) -> ptr\nfn f() -> ptr {\np = alloc 8\nreturn p\n}");
    assert_eq!(module.functions().filter(|(_, function)| function.name() == "mmap").count(), 1);
}

#[test]
fn only_small_objects_before_calls_in_large_functions_become_calls() {
    let called = |bytes: u32, calls: usize| {
        let source =
            format!("import fn keep(ptr)\nfn f() {{\np = alloc {bytes}\n{}return\n}}", "call keep(p)\n".repeat(calls));
        expanded(&source).1.counter("allocations called")
    };
    assert_eq!([called(8, 200), called(8, 2), called(4096, 200)], [1, 0, 0]);
}

#[test]
#[cfg(target_os = "linux")]
#[allow(unsafe_code)] // The heaps call C.
fn either_heap_gives_zeros_that_do_not_overlap() {
    // Chains arrays of growing sizes, which soon outgrow any chunk, and adds up what they hold.
    let source = "export fn f() -> i64 {
        entry:
            jump head
        head:
            n = phi entry: 1, head: more
            before = phi.ptr entry: &first, head: p
            sum = phi entry: 0, head: total
            p = alloc 8 + n * 8
            zero = load.i64 [p + n * 8]
            store [p + n * 8], -1
            store [p + 8], n
            kept = load.i64 [before + 8]
            both = iadd zero, kept
            total = iadd sum, both
            more = imul n, 2
            goes_on = slt more, 2000000
            branch goes_on, head, done
        done:
            return total
        }
        data first = zeros 16";
    let mut with_runtime = text::parse(source).unwrap();
    shoal_opt_alloc::expand_with_heap(&mut with_runtime, shoal_runtime::add_heap, &mut Report::default());
    for module in [expanded(source).0, with_runtime] {
        let mut interpreter = Interpreter::new(&module, unsafe { Imports::new().c_library() }).unwrap();
        assert_eq!(interpreter.call(module.find_function("f").unwrap(), &[]), Ok(Some((1 << 20) - 1)));
    }
}
