//! Control structures, static parameters and the rest of what is translated to the kernel.

use expect_test::expect;
use shoal_source::Style;

use crate::support::{accept, minimized, refusal, run, try_check};

/// Instants are apart by `|`. The trace must hold as written, minimized, and printed.
#[track_caller]
fn assert_trace(text: &str, input: &str, output: &str) {
    let lines = |trace: &str| trace.split('|').map(|line| format!("{}\n", line.trim())).collect::<String>();
    let (sources, mut program) = accept(text);
    assert_eq!(run(&sources, &program, "main", &lines(input)), lines(output));
    program.minimize();
    assert_eq!(run(&sources, &program, "main", &lines(input)), lines(output));
    let (sources, reread) = accept(&minimized(text));
    assert_eq!(run(&sources, &reread, "main", &lines(input)), lines(output));
}

const SUM: &str = "node sum(x : int) returns (s : int) let s = x + (0 fby s) tel";

#[test]
fn a_reset_may_be_faster_than_a_call_and_is_lost_while_that_is_absent() {
    for condition in ["r", "r & true"] {
        let main = "node main(c, r : bool; x : int) returns (y : int)";
        let text = format!("{SUM} {main} let reset y = merge c (sum(x when c)) 0 every {condition} tel");
        assert_trace(&text, "1 0 1 | 0 1 1 | 1 0 1 | 1 1 5", "1 | 0 | 2 | 5");
    }
}

#[test]
fn what_has_no_other_clock_takes_that_of_its_reset() {
    let text = format!("{SUM} node main(c, r : bool) returns (y : int) let reset y = sum(1) every r when c tel");
    assert_trace(&text, "1 0 | 0 0 | 1 0 | 1 1", "1 | . | 2 | 1");
}

#[test]
fn when_in_a_declaration_is_the_last_step_of_a_clock() {
    let text = "node main(c : bool; d : bool when c) returns (y : int) var t : int when not d;
        let t = 0 fby (t + 1); y = merge c (merge d 9 t) 7 tel";
    assert_trace(text, "1 0 | 0 . | 1 1 | 1 0", "0 | 7 | 9 | 1");
}

#[test]
fn a_last_restarts_with_the_state_that_declares_it() {
    let text = "node main(go : bool) returns (inner : int; last outer : int = 0) let automaton
        state A var last n : int = 10; do n = last n + 1; inner = n; outer = last outer + 1 until go then A end tel";
    assert_trace(text, "0 | 1 | 0", "11 1 | 12 2 | 11 3");
}

#[test]
fn what_slips_past_the_initialization_check_is_zero() {
    let text = "node main(c : bool; x : int) returns (last y : int; z : int) var last late : int = 5;
        let if c then y = x else end; late = pre x; z = last late tel";
    assert_trace(text, "0 3 | 1 4 | 0 5", "0 5 | 4 0 | 4 3");
}

#[test]
fn many_states_with_a_variable_each_stay_linear() {
    let program = |count: usize| {
        let locals: String = (0..count).map(|k| format!("last v{k} : int = 0; ")).collect();
        let state = |k| format!("state S{k} do v{k} = last v{k} + {k}; y = v{k} until go then S{} ", (k + 1) % count);
        let states: String = (0..count).map(state).collect();
        format!("node main(go : bool) returns (y : int) var {locals} let automaton {states} end tel")
    };
    assert_trace(&program(100), "1 | 0 | 1 | 0 | 0", "0 | 1 | 2 | 2 | 4");
    let size = |count| accept(&program(count)).1.minimize()[0].before().equations;
    assert!(size(800) <= 8 * size(100) + 8);
}

#[test]
fn nesting_and_long_presents_stay_linear() {
    let nested = |depth: usize| {
        let (open, close) =
            ("automaton state A do ".repeat(depth), " until c then B state B do y = 1 until c then A end");
        format!("node main(c : bool) returns (y : int) let {open} y = 0 fby y + 1 {} tel", close.repeat(depth))
    };
    let present = |count: usize| {
        let arms: String = (0..count).map(|k| format!("| x <= {k} do y = {k} ")).collect();
        format!("node main(x : int) returns (y : int) let present {arms} default do y = -1 end tel")
    };
    assert_trace(&present(300), "299 | 0 | 300", "299 | 0 | -1");
    for program in [nested, present] {
        let size = |count| accept(&program(count)).1.minimize()[0].before().equations;
        assert!(size(80) <= 9 * size(10));
    }
}

#[test]
fn a_condition_of_present_has_its_effects_only_if_it_is_reached() {
    let text = "fun inverse(x : int) returns (y : int) let () = assert(x <> 0); y = 12 / x tel
        node main(x : int) returns (y : int)
        let present | x = 0 do y = 0 | inverse(x) > 3 do y = 1 default do y = 2 end tel";
    assert_trace(text, "0 | 2 | 6", "0 | 1 | 2");
}

#[test]
fn a_call_without_arguments_or_results_keeps_its_clock_when_printed() {
    let text = "fun fail() returns () let () = assert(false) tel
        node main(c : bool) returns (y : int) let if c then () = fail(); y = 1 else y = 0 end tel";
    let (sources, reread) = accept(&accept(text).1.to_string());
    assert_eq!(run(&sources, &reread, "main", "0\n0"), "0\n0\n");
}

#[test]
fn instances_see_the_names_of_their_definition() {
    let text = "fun scale<<n : int; t : int^n>>(x : int) returns (y : int^n) let y = map<<n>> (+) (t, x^n) tel
        fun (+)(a, b : int) returns (c : int) let c = a * b tel
        fun unused<<n : int>>(t : int^n) returns (y : int^(n + 1)) let y = t @ t[5 .. n] tel
        node main(x : int) returns (y : int^2; z : int) let y = scale<<1 + 1, [10, 20]>>(x); z = x + x tel";
    assert_trace(text, "3", "13 23 9");
}

#[test]
fn an_inlined_call_has_an_equation_for_each_argument_and_result() {
    let text = "fun both(a, b : int) returns (c, d : int) let c = a; d = b tel
        fun pick(k : bool; a : int on k) returns (b : int) let b = merge k a 0 tel
        node main(x : int; c : bool) returns (p, q, r : int)
        let (p, q) = inlined both(x, p + 1); r = inlined pick(c, x when c) tel";
    assert_trace(text, "3 1 | 4 0", "3 4 3 | 4 5 0");
}

#[test]
fn printing_renames_only_what_clashes() {
    let text = "type t = A | B
        fun between(x : int) returns (y : int) let y = Pervasives.between(x, 2) tel
        node main(x : int) returns (k : t; y : int)
        let automaton state B do k = A until true then C state C do k = B end; y = between(x) tel";
    assert_trace(text, "5 | -5", "A 1 | B 0");
    assert!(minimized(text).contains("type t = A | B\ntype states = B_1 | C\n"));
}

#[test]
fn errors_beyond_the_kernel() {
    let node = |body: &str| {
        let generic = "fun at'<<n : int | n > 0>>(t : int^2) returns (y : int) let y = t[n] tel";
        format!("{SUM} {generic} node main(c : bool; x : int :: .) returns (y : int) {body} tel")
    };
    for (body, category, place, message) in [
        ("let y = last y", "name", "last y", "not declared `last`"),
        ("let automaton state A do y = 1 state B do end", "name", "B", "state `B` has no equation for `y`"),
        ("let automaton state A do y = 1 until c then B end", "name", "B", "in state `A`: this automaton has no state"),
        ("let automaton state A var t : bool; do t = c; y = 1 unless t then A end", "name", "t", "no variable"),
        ("let present | c do y = 1 end", "name", "present", "when no condition holds"),
        ("let do var x : int; in x = 1 done; y = 1", "name", "x", "already a variable"),
        ("contract let y = 1 tel enforce c let y = 1", "name", "y", "its contract"),
        ("let y = Nowhere.k", "name", "Nowhere", "no module"),
        ("let y = x mod 2", "name", "mod", "not defined"),
        ("let switch x | true do y = 1 end", "type", "x", "a bool or an enum"),
        ("let present | sum(x) > 0 do y = 1 default do y = 2 end", "type", "sum(x)", "condition of `present`"),
        ("var last t : int = x; let t = 1; y = t", "type", "x", "must be static"),
        ("let y = at'<<0>>([1, 2])", "type", "at'<<0>>([1, 2])", "break this condition"),
        ("let y = at'<<2>>([1, 2])", "type", "n", "out of range"),
        ("let y = at'([1, 2])", "type", "at'([1, 2])", "1 static argument"),
        ("let automaton state A do y = 1 unless y > 0 then A end", "causality", "y", "y -> y"),
        ("var last t : int; let t = 1; y = last t", "initialization", "y", "output"),
        ("let if pre c then y = 1 else y = 2 end", "initialization", "pre c", "condition"),
        ("var t : int on c; let t = 1; automaton state A do y = x + t end", "clock", "automaton", "`t` is on clock"),
    ] {
        let (text, error) = (node(body), refusal(&node(body)));
        assert_eq!((error.category(), &text[error.span().range()]), (category, place), "{body}: {}", error.message());
        assert!(error.message().contains(message), "{body}: {}", error.message());
    }
}

#[test]
fn several_errors_are_reported_and_none_that_follows_from_another() {
    let messages =
        |text| try_check(text).1.unwrap_err().iter().map(|error| error.message().to_owned()).collect::<Vec<_>>();
    let text = "const k : speed = 1 node main(c : bool) returns (x, y : int) var t : pace;
        let t = k; automaton state A do x = c; y = t until 1 then A end tel";
    expect![[r#"
        [
            "no type named `speed` is declared before this point",
            "no type named `pace` is declared before this point",
            "in state `A`: expected `int`, found `bool`",
            "in state `A`: expected `bool`, found `int`",
        ]
    "#]]
    .assert_debug_eq(&messages(text));
    assert_eq!(messages("node f( let tel node g() returns () let x tel").len(), 2);
}

#[test]
fn an_error_in_an_instance_shows_the_call() {
    let (sources, checked) =
        try_check("fun f<<n : int>>() = (y : int) let y = [1][n] tel\nfun g() = (y : int) let y = f<<4>>() tel");
    let text = checked.unwrap_err()[0].render(&sources, Style::Plain);
    assert!(text.contains("in `f<<4>>`, which is called here\n --> test.ept:2:29"), "{text}");
}

#[test]
fn expansion_is_limited() {
    let link = |k: usize| format!(" fun n{}(x : int) = (y : int) let y = inlined n{k}(x) tel", k + 1);
    let chain: String = (0..70).map(link).collect();
    let work = move || refusal(&format!("fun n0(x : int) = (y : int) let y = x tel {chain}")).category();
    assert_eq!(std::thread::Builder::new().stack_size(8 << 20).spawn(work).unwrap().join().unwrap(), "limit");
}

#[test]
fn the_report_names_automata_and_calls_by_line() {
    let text = format!(
        "{SUM}
        node main(c : bool; x : int) returns (y : int) var a, b : int;
        let automaton state Up do a = x until c then Down state Down do a = 0 end;
          automaton state Up do b = x until c then Down state Down do b = 0 end;
          y = sum(a)
            * sum(b)
        tel"
    );
    let merges: Vec<String> = accept(&text).1.minimize()[1].merges().iter().map(ToString::to_string).collect();
    expect![[r#"
        [
            "merged into a: b (lines 3, 4)",
            "merged into sum(...): sum(...) (lines 5, 6)",
            "merged into automaton: automaton (lines 3, 4)",
        ]
    "#]]
    .assert_debug_eq(&merges);
}
