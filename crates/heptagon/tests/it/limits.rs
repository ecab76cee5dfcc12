use shoal_heptagon::limits::{MAX_DEPTH, MAX_NESTING};

use crate::support::{accept, minimized, refusal};

fn equation(value: &str) -> String {
    format!("node f(x : int; c : bool; t : int^1) returns (y : int) let y = {value} tel")
}

/// Runs every phase on a small stack.
fn compile(text: String, stack_bytes: usize) {
    let work = move || {
        let (sources, mut program) = accept(&text);
        program.minimize();
        assert!(program.to_string().ends_with("tel\n"));
        assert!(program.lower(&sources, "m").find_function("m_f_step").is_some());
    };
    std::thread::Builder::new().stack_size(stack_bytes).spawn(work).unwrap().join().unwrap();
}

#[track_caller]
fn assert_past_limit(text: &str, limit: &str) {
    let error = refusal(text);
    assert_eq!(error.category(), "limit");
    assert!(error.message().contains(limit), "{}", error.message());
}

#[test]
fn long_is_not_deep() {
    for link in ["x + ", "if c then 1 else ", "0 fby ", "x -> ", "- ", "t.[x] default "] {
        compile(equation(&(link.repeat(10_000) + "x")), 256 << 10);
    }
    compile(equation(&format!("({}t)[0]", "t @ ".repeat(5_000))), 256 << 10);
}

#[test]
fn nesting_is_limited() {
    for (open, close) in [("(", ")"), ("if c then ", " else 1"), ("t[>", "<]"), ("fold<<1>> (+) (t, ", ")")] {
        let nested = |depth| equation(&format!("{}x{}", open.repeat(depth), close.repeat(depth)));
        compile(nested(MAX_NESTING), 8 << 20);
        let too_deep = nested(100_000);
        std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn(move || assert_past_limit(&too_deep, "512"))
            .unwrap()
            .join()
            .unwrap();
    }
}

#[test]
fn resets_and_record_updates_count_as_nesting() {
    assert_past_limit(&format!("node f() = () let {}", "reset ".repeat(100_000)), "512");
    assert_past_limit(&equation(&"{".repeat(100_000)), "512");
}

#[test]
fn types_and_clocks_have_a_depth_limit() {
    let array = |depth| format!("node f() = (y : int{0}) let y = 0{0} tel", "^1".repeat(depth));
    minimized(&array(MAX_DEPTH / 4));
    accept(&array(MAX_DEPTH));
    assert_past_limit(&array(MAX_DEPTH + 1), "256");

    let clocked = |depth| {
        let inputs: String = (0..depth).map(|level| format!("; c{} : bool", level + 1)).collect();
        let equations: String = (0..depth).map(|level| format!("() = under(c{level}, c{});", level + 1)).collect();
        format!("fun under(c : bool; d : bool on c) = () let tel node f(c0 : bool{inputs}) = () let {equations} tel")
    };
    accept(&clocked(MAX_DEPTH));
    assert_past_limit(&clocked(MAX_DEPTH + 1), "256");
}

#[test]
fn sizes_are_limited() {
    compile(
        "node f(x : int) = (y : int) var t : int^4096^4096; let t = (1^4096^4096) fby t; y = t[>x<][>x<] tel"
            .to_owned(),
        256 << 10,
    );
    assert_past_limit("type huge = int^4096^4097", "64 MiB");
    assert_past_limit("type huge = int^2147483647", "64 MiB");
    assert_past_limit(
        "fun g() = () let tel fun f() = () let () = map<<65536, 65536, 65536, 65536>> g () tel",
        "iterates",
    );

    let mut doubling = "node n0(x : int) = (y : int) let y = 0 fby x tel".to_owned();
    doubling.extend((0..100).map(|k| format!(" node n{}(x : int) = (y : int) let y = n{k}(n{k}(x)) tel", k + 1)));
    assert_past_limit(&doubling, "1024 MiB");
}
