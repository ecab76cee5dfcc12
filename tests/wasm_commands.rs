//! The commands, on WebAssembly.

use std::fs;

use crate::support::{Done, Sandbox, repository};

/// Prints its arguments and then its variables, each with its zero, and exits with the number of arguments.
const ECHO: &str = r#"(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write_again (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "sock_shutdown" (func (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func $echo (export "_start")
    ;; The buffer lies in a page that is added first.
    (i32.store (i32.const 0) (i32.shl (memory.grow (i32.const 1)) (i32.const 16)))
    (drop (call $args_sizes (i32.const 8) (i32.const 4)))
    (drop (call $args (i32.const 100) (i32.load (i32.const 0))))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 12)))
    (drop (call $environ_sizes (i32.const 12) (i32.const 4)))
    (drop (call $environ (i32.const 100) (i32.load (i32.const 0))))
    (drop (call $write_again (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 12)))
    (call $exit (i32.load (i32.const 8)))))
"#;

fn with_example() -> Sandbox {
    let sandbox = Sandbox::with(&[("data/poem", "a\nb\n"), ("secret", "\n")]);
    sandbox.write("lines.wasm", fs::read(repository("examples/wasm/lines.wasm")).unwrap());
    sandbox
}

fn seen(done: Done) -> (i32, String) {
    (done.status, done.stdout.replace('\0', "|"))
}

#[test]
fn a_guest_gets_its_words_and_variables_and_sets_the_status() {
    let sandbox = Sandbox::with(&[("echo.wat", ECHO)]);
    for level in ["-O0", "-O2"] {
        let done =
            sandbox.shell(&format!("B=2 C=3 shoal run {level} --verify --env A=x=y --env B echo.wat --dir '' -- é"));
        assert_eq!(seen(done), (5, "echo.wat|--dir||--|é|A=x=y|B=2|".to_owned()));
    }
    sandbox.shell("B=early shoal build --env A=1 --env B echo.wat -o echo").success();
    assert_eq!(seen(sandbox.shell("B=late C=3 ./echo one")), (2, "./echo|one|A=1|B=late|".to_owned()));
}

#[test]
fn a_guest_reads_standard_input_and_the_folders_granted() {
    let sandbox = with_example();
    sandbox.run("shoal build --dir data lines.wasm -o lines").success();
    for program in ["shoal run --dir data lines.wasm", "./lines"] {
        assert_eq!(sandbox.run_with_input(program, "\n\n\n").success(), "3 -\n");
        assert_eq!(
            sandbox.run(&format!("{program} poem ../secret")).fails(1, "../secret: error 76").stdout,
            "2 poem\n"
        );
    }
    sandbox.run("shoal run lines.wasm secret").fails(1, "secret: error 8");
    sandbox.shell("./lines <&-").fails(1, "-: error 8");
    sandbox.run("shoal run --dir secret lines.wasm").fails(1, "cannot open the folder `secret`: Not a directory");
    sandbox.shell("rm -r data; ./lines").fails(1, "cannot open the folder `data`: No such file");
}

/// An old kernel is played by a filter that makes `openat2` fail.
#[test]
fn without_openat2_no_folder_is_granted() {
    let sandbox = with_example();
    sandbox.write(
        "old.c",
        "#include <errno.h>\n#include <linux/filter.h>\n#include <linux/seccomp.h>\n#include <sys/prctl.h>\n#include <unistd.h>
        int main(int argc, char **argv) {
            struct sock_filter steps[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, 437, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
            struct sock_fprog filter = {4, steps};
            return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter) || execvp(argv[1], argv + 1);
        }",
    );
    let done = sandbox.shell("cc old.c -o old && ./old shoal run -O0 --dir data lines.wasm poem");
    assert_eq!(done.fails(1, "needs the system call `openat2`").stdout, "");
}

#[test]
fn a_trap_names_its_cause_and_function() {
    for (body, message) in [
        ("(drop (i32.load (i32.const 65533)))", "out of bounds memory access"),
        ("(drop (i32.div_u (i32.const 1) (i32.load (i32.const 0))))", "integer divide by zero"),
        ("(call $culprit)", "stack overflow"),
    ] {
        let text = format!(r#"(module (memory 1) (func $culprit {body}) (func (export "_start") (call $culprit)))"#);
        let sandbox = Sandbox::with(&[("trap.wat", &text)]);
        for line in ["shoal run trap.wat", "shoal build trap.wat -o trap && ./trap"] {
            let done = sandbox.shell(line).fails(70, message);
            assert!(message == "stack overflow" || done.stderr.contains("in culprit at trap.wat:"), "{done:#?}");
        }
    }
}

#[test]
fn every_kind_of_output_is_the_same_program() {
    let sandbox = Sandbox::with(&[("ECHO.WAT", &format!("\u{feff}{}", ECHO.replace('\n', "\r\n")))]);
    assert_eq!(sandbox.run("shoal check ECHO.WAT").success(), "");
    let object = sandbox.shell("shoal build -g --emit obj ECHO.WAT -o echo.o && cc echo.o -lm -o a && ./a b");
    assert_eq!(seen(object), (2, "./a|b|".to_owned()));
    for command in ["build --emit ir", "opt --passes peephole"] {
        let done = sandbox.shell(&format!("shoal {command} ECHO.WAT -o a.ir && shoal run a.ir b"));
        assert_eq!(seen(done), (2, "a.ir|b|".to_owned()));
    }
    assert!(sandbox.run("shoal build -O0 --emit asm ECHO.WAT -o -").success().contains("\necho:"));
    sandbox.run("shoal explore --function echo ECHO.WAT -o page.html").success();
    assert!(sandbox.read("page.html").contains("ECHO.WAT"));
}

#[test]
fn a_module_without_a_start_is_a_library_for_c() {
    let library = r#"(module
      (import "env" "base" (func $base (result i32)))
      (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
      (memory 1)
      (func (export "count") (result i32)
        (drop (call $sizes (i32.const 0) (i32.const 4)))
        (i32.add (call $base) (i32.load (i32.const 0)))))"#;
    let host = "void wasi_setup_my_lib(int, char **), my_lib_instantiate(void); int my_lib_count(void);
        int env_base(void) { return 40; }
        int main(int argc, char **argv) { wasi_setup_my_lib(argc, argv); my_lib_instantiate(); return my_lib_count(); }";
    let sandbox = Sandbox::with(&[("my-lib.wat", library), ("host.c", host)]);
    assert_eq!(
        sandbox.shell("shoal build --emit obj my-lib.wat -o lib.o && cc host.c lib.o -lm && ./a.out x").status,
        42
    );
    sandbox.run("shoal run my-lib.wat").fails(1, "exports no `_start`");
}

#[test]
fn what_cannot_run_is_refused_with_its_cause() {
    let sandbox = with_example();
    let wasi = |name: &str| format!(r#"(import "wasi_snapshot_preview1" "{name}" (func))"#);
    for (item, message) in [
        (r#"(import "env" "system" (func))"#, "unknown import `env.system`"),
        (r#"(import "wasi_snapshot_preview1" "fd_write" (memory 1))"#, "unknown import"),
        (&wasi("fd_wrote"), "WASI preview 1 has no such call"),
        (&wasi("fd_write"), "fd_write"),
        ("(func (result i32))", "type mismatch"),
        ("\n  (func i32.frob)", "bad.wat:2:9"),
    ] {
        sandbox.write("bad.wat", format!(r#"(module {item} (func (export "_start")))"#));
        sandbox.run("shoal run bad.wat").fails(1, message);
        sandbox.run("shoal build bad.wat -o bad").fails(1, message);
        assert!(!sandbox.path("bad").exists());
    }
    let whole = fs::read(sandbox.path("lines.wasm")).unwrap();
    for damaged in [&whole[..0], &whole[..3], &whole[..500], &whole[1..]] {
        sandbox.write("cut.wasm", damaged);
        sandbox.run("shoal check cut.wasm").fails(1, "at offset 0x");
    }
    fs::File::create(sandbox.path("huge.wasm")).unwrap().set_len(2 << 30).unwrap();
    sandbox.run("shoal check huge.wasm").fails(1, "1 GiB");

    sandbox.write("a.smp", "return 0;");
    sandbox.run("shoal run --dir data a.smp").fails(2, "are for .wasm and .wat");
    sandbox.run("shoal run --env =1 lines.wasm").fails(2, "needs a name");
    sandbox.run("shoal eval lines.wasm").fails(2, "not for WebAssembly");
    sandbox.run("shoal build --emit header lines.wasm -o -").fails(2, "not from WebAssembly");
}

#[test]
fn wast_counts_the_directives_of_all_its_files() {
    let good = "\u{feff}(module (func (export \"f\") (result i32) (i32.const 1)))\r\n\
        (assert_return (invoke \"f\") (i32.const 1))\r\n";
    let sandbox = Sandbox::with(&[("good.wast", good), ("bad.wast", "(module)\n(assert_exception (invoke \"f\"))")]);
    assert_eq!(sandbox.run("shoal wast -O0 good.wast").success(), "2 passed, 0 failed\n");

    let done = sandbox.run("shoal wast bad.wast missing.wast good.wast");
    let lines: Vec<&str> = done.stdout.lines().collect();
    assert_eq!((done.status, lines.len()), (1, 3));
    assert_eq!(lines[0], "bad.wast:2: this kind of directive is not supported");
    assert!(lines[1].starts_with("cannot read missing.wast"));
    assert_eq!(lines[2], "3 passed, 2 failed");
}
