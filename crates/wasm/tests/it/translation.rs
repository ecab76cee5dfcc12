use std::process::Command;

use shoal::ir::text;
use shoal_wasm::Options;

use crate::translate;

const PROGRAM: &str = r#"(module
    (memory (export "memory") 1)
    (table (export "table") 2 funcref) (elem (i32.const 1) $callee)
    (global $fixed (mut i32) (i32.const 1234)) (global $changing (export "changing") (mut i32) (i32.const 0))
    (func $callee (param i32) (result i32)
        (block (block (global.set $changing (i32.load offset=24 (local.get 0)))))
        (i32.add (global.get $fixed) (i32.load (i32.const 64))))
    (func (export "_start") (drop (call_indirect (param i32) (result i32) (i32.const 0) (global.get $changing)))))"#;

fn printed(options: &Options) -> String {
    text::print(&translate(PROGRAM, options).unwrap())
}

#[test]
fn the_optimizer_is_told_what_is_known() {
    let whole = printed(&Options::new("test").entry("_start"));
    let callee = whole.split("\nfn callee").nth(1).unwrap().split('}').next().unwrap();
    assert_eq!(callee.matches("faulting").count(), 1, "{callee}");
    assert!(callee.contains("+ 24]") && callee.contains("+ 64]") && callee.contains(", 1234"), "{callee}");
    assert!(!callee.contains("jump") && !callee.contains("phi"), "{callee}");
    assert!(whole.contains("data table0 = ") && whole.matches("export ").count() == 1, "{whole}");
    // Whoever is given the table may change it.
    assert!(printed(&Options::new("test")).contains("export data wasm_table writable"));
}

#[test]
fn the_ir_goes_through_text() {
    let first = printed(&Options::new("test"));
    assert_eq!(text::print(&text::parse(&first).unwrap()), first);
}

#[test]
fn the_ir_is_the_same_for_any_number_of_threads() {
    let step = "(local.set 0 (i64.mul (local.get 0) (i64.const 0x7fffffffffffffff)))".repeat(100);
    let function = |index| format!("(func (export \"f{index}\") (param i64) (result i64) {step} (local.get 0))");
    let source = format!("(module {})", (0..40).map(function).collect::<String>());
    let [one, many] = [1, 4].map(|threads| translate(source.as_str(), &Options::new("test").threads(threads)).unwrap());
    assert_eq!(text::print(&one), text::print(&many));
}

#[test]
fn an_entry_must_be_a_plain_function() {
    let message = |entry| translate(PROGRAM, &Options::new("test").entry(entry)).unwrap_err().to_string();
    assert!(message("main").contains("does not export `main`"));
    assert!(message("memory").contains("but is a memory of 1 or more pages"));
}

#[test]
fn an_object_links_with_c() {
    let source = r#"(module (import "env" "twice" (func $twice (param i32) (result i32)))
        (memory (export "memory") 1) (data (i32.const 3) "\15")
        (func (export "get-twice") (param i32) (result i32) (call $twice (i32.load8_u (local.get 0)))))"#;
    let host = r#"
        #include <stdio.h>
        extern struct { char *base; long bytes; } lib_memory;
        void lib_instantiate(void), lib_release(void);
        int lib_get_twice(int);
        int env_twice(int x) { return 2 * x; }
        int main(void) {
            lib_instantiate();
            lib_memory.base[4] = 5;
            printf("%d %d %ld", lib_get_twice(3), lib_get_twice(4), lib_memory.bytes);
            lib_release();
        }"#;
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("wasm-object");
    std::fs::create_dir_all(&folder).unwrap();
    let object = shoal::object(translate(source, &Options::new("test").prefix("lib")).unwrap()).unwrap();
    std::fs::write(folder.join("lib.o"), object).unwrap();
    std::fs::write(folder.join("host.c"), host).unwrap();
    assert!(
        Command::new("cc").args(["host.c", "lib.o", "-o", "host"]).current_dir(&folder).status().unwrap().success()
    );
    assert_eq!(Command::new(folder.join("host")).output().unwrap().stdout, b"42 10 65536");

    let cramped = Command::new("sh").args(["-c", "ulimit -v 2000000; ./host"]).current_dir(&folder).output().unwrap();
    assert_eq!(cramped.status.code(), Some(70));
    assert!(String::from_utf8_lossy(&cramped.stderr).contains("cannot reserve 8 GiB of address space"));
}
