use crate::support::{accept, minimized, run};

/// Checks `main` as written, minimized, and printed. Instants are apart by ` | `.
#[track_caller]
fn assert_trace(text: &str, input: &str, output: &str) {
    let [input, output] = [input, output].map(|trace| trace.replace(" | ", "\n") + "\n");
    let (sources, mut program) = accept(text);
    assert_eq!(run(&sources, &program, "main", &input), output, "as written");
    program.minimize();
    assert_eq!(run(&sources, &program, "main", &input), output, "minimized");
    let (sources, printed) = accept(&minimized(text));
    assert_eq!(run(&sources, &printed, "main", &input), output, "printed");
}

#[test]
fn operators_agree_at_compile_time_and_at_run_time() {
    let (least, most) = ("-2147483648", "2147483647");
    let ints = [
        ("+", most, "1", least),
        ("-", least, "1", most),
        ("*", "65536", "65536", "0"),
        ("/", "-7", "2", "-3"),
        ("/", "7", "0", "0"),
        ("/", least, "-1", least),
        ("%", "-7", "2", "-1"),
        ("%", "7", "0", "0"),
        ("%", least, "-1", "0"),
        ("<<<", "1", "33", "2"),
        (">>>", "-8", "-31", "-4"),
        ("&&&", "12", "10", "8"),
        ("|||", "12", "10", "14"),
    ];
    let int_tests =
        [("<", "-1", "0", "true"), ("<=", "1", "1", "true"), (">", "1", "1", "false"), (">=", "0", "-1", "true")];
    let floats = [
        ("+.", "16777216.0", "1.0", "16777216.0"),
        ("-.", "0.5", "2.0", "-1.5"),
        ("*.", "0.5", "3.0", "1.5"),
        ("/.", "1.0", "0.0", "inf"),
    ];
    let float_tests = [
        ("<.", "1.0", "1.0", "false"),
        (">=.", "2.0", "1.0", "true"),
        (">.", "2.0", "1.0", "true"),
        ("<>", "1.0", "1.0", "false"),
    ];
    let bools = [
        ("=>", "true", "false", "false"),
        ("=>", "false", "true", "true"),
        ("xor", "true", "true", "false"),
        ("&", "true", "false", "false"),
    ];
    let groups = [
        ("int", "int", &ints[..]),
        ("int", "bool", &int_tests),
        ("float", "float", &floats),
        ("float", "bool", &float_tests),
        ("bool", "bool", &bools),
    ];
    for (operand, result, cases) in groups {
        for (operator, a, b, expected) in cases {
            let text = format!(
                "fun main(a, b : {operand}) = (y, z : {result}) let y = a {operator} b; z = ({a}) {operator} ({b}) tel"
            );
            assert_trace(&text, &format!("{a} {b}"), &format!("{expected} {expected}"));
        }
    }
}

#[test]
fn nan_equals_nothing() {
    let text =
        "fun main(a : float) = (b, c, d, e : bool) let b = a = a; c = a <> a; d = a <=. a; e = 0.0 /. 0.0 >=. a tel";
    assert_trace(text, "NaN", "false true false false");
}

#[test]
fn delays_bind_tightly_and_arrows_loosely() {
    let text = "node main(x : int) = (a, b, c, d : int; e : bool) let
        a = 5 fby x + 1; b = -5 fby x; c = 2 * 5 -> x + 1; d = if x > 10 then 0 else 1 + ~~x &&& 6; e = not false fby e tel";
    assert_trace(text, "10 | 20", "6 -5 10 6 true | 11 -10 42 0 false");
}

#[test]
fn reset_restarts_all_but_pre() {
    let text = "node main(r : bool; x : int) = (a, b, c : int) var p : int;
        let reset a = x fby a + 1; b = x -> 0; p = pre x every r; c = 0 -> p tel";
    assert_trace(text, "false 1 | false 2 | true 7 | false 4", "2 1 0 | 3 0 1 | 8 7 2 | 9 0 7");
}

#[test]
fn indices_out_of_range_are_harmless() {
    let text = "fun main(t : int^2^2; i, j : int) = (a : int^2; b : int; c : int^2^2)
        let a = t.[i] default 9^2; b = t[>i<][>j<]; c = [t with [i][j] = 0] tel";
    let input = "1 2 3 4 1 0 | 1 2 3 4 0 2 | 1 2 3 4 -2147483648 2147483647";
    assert_trace(text, input, "3 4 3 1 2 0 4 | 1 2 2 1 2 3 4 | 9 9 2 1 2 3 4");
}

#[test]
fn delayed_arrays_may_swap_and_shift() {
    let text = "node main(x : int) = (a, b : int^2; w : int^3)
        let a = [1, 2] fby b; b = [3, 4] fby a; w = [0, 0, 0] fby ([x] @ w[0 .. 1]) tel";
    assert_trace(text, "7 | 8 | 9", "1 2 3 4 0 0 0 | 3 4 1 2 7 0 0 | 1 2 3 4 8 7 0");
}

#[test]
fn records_are_flattened_in_the_order_of_their_type() {
    let text = "type mode = Off | On type inner = { flag : bool; gain : float } type outer = { parts : inner^2; state' : mode }
        const quiet : inner = { gain = 0.25; flag = false }
        node main(o : outer) = (p : outer; g : float)
        let p = { state' = On; parts = quiet^2 } fby { o with .parts = [o.parts[1], quiet] }; g = (p.parts[0]).gain tel";
    assert_trace(
        text,
        "true 1 true 2.5 Off | true 0 true 0 On",
        "false 0.25 false 0.25 On 0.25 | true 2.5 false 0.25 Off 2.5",
    );
}

#[test]
fn iterators_give_each_element_an_instance() {
    let text = "node sum(k, x : int) = (s : int) let s = k * x + (0 fby s) tel
        fun weigh(x, i, z : int) = (s : int) let s = z + x * i tel
        fun turn(x : int; z : int^2) = (y : int; w : int^2) let y = z[0]; w = [z[1], z[0] + x] tel
        node main(t : int^3; r : bool) = (a : int^3; b : int; c : int^3; d : int^2; e : int; f : int^3)
        let
          reset a = map<<3>> sum <(10)> (t) every r;
          b = foldi<<3>> weigh (t, 100);
          (c, d) = mapfold<<3>> turn (t, [5, 6]);
          e = fold<<3, 2>> (-) ([t, a], 0);
          f = mapi<<3>> ( * ) (t)
        tel";
    let rest = |e| format!("108 5 6 6 8 9 {e} 0 2 6");
    let output = format!("10 20 30 {} | 20 40 60 {} | 10 20 30 {}", rest(18), rest(38), rest(18));
    assert_trace(text, "1 2 3 false | 1 2 3 false | 1 2 3 true", &output);
}

#[test]
fn large_constants_are_built_at_run_time() {
    let text = "const row : int^20000 = 7^20000
        node main(i : int) = (a, b : int) var t : int^20000^2;
        let t = [row, 8^20000] fby [t with [1][i] = 0]; a = t[>1<][>i<]; b = row[>i<] tel";
    assert_trace(text, "19999 | 19999 | 3", "8 7 | 0 7 | 8 7");
}

const CLOCKED: &str = "type mode = Off | On
    node main(t : int^2 :: . on c on On(m); c : bool; m : mode on c) = (y : int :: . on c on On(m) on k; k : bool on c on On(m))
    let k = t[0] > 0; y = (0 fby t[1]) when k tel";

#[test]
fn absent_values_are_dots() {
    assert_trace(
        CLOCKED,
        "1 2 true On | . false . | . true Off | 0 3 true On | 1 4 true On",
        "0 true | . . | . . | . false | 3 true",
    );
}

#[test]
fn a_bad_input_is_located() {
    let (sources, program) = accept(CLOCKED);
    let (_, trace) = program.lower_for_trace(&sources, "main").unwrap();
    for (line, column, message) in [
        ("1 x true On", 3, "expected a 32-bit int for `t`, found `x`"),
        ("1 2147483648 true On", 3, "expected a 32-bit int"),
        ("1  2 true Up", 11, "a constructor of `mode`"),
        ("1 2 true", 9, "found the end of the line"),
        ("1 2 true On 5", 13, "no more inputs"),
        ("1\u{A0}2 true On", 1, "no-break space"),
        ("1 2 true Off", 1, "`t` is absent"),
        ("1 2 true .", 10, "`m` is present"),
        (". . .", 3, "`c` is present"),
    ] {
        let error = trace.read_inputs(line, &mut vec![0; trace.input_size()]).unwrap_err();
        assert!(error.column() == column && error.to_string().contains(message), "{line}: {}: {error}", error.column());
    }
    assert!(trace.read_inputs("\t1 2  true On \r\n", &mut vec![0; trace.input_size()]).is_ok());
}
