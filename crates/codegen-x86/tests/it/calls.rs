//! Several results, and tail calls.

use shoal_ir_graph::TrapCause;

use crate::{Native, all_options, checked, fixed};

#[test]
fn eight_results_of_each_kind_come_back_in_any_order() {
    for (ty, values) in
        [("i64", [1, 2, 3, 4, 5, 6, 7, 8]), ("f64", [1., 2., 3., 4., 5., 6., 7., 8.].map(|x: f64| x.to_bits() as i64))]
    {
        let params = "abcdefgh".chars().map(|name| format!("{name}: {ty}")).collect::<Vec<_>>().join(", ");
        let results = [ty; 8].join(", ");
        let module = fixed(&format!(
            "fn turn({params}) -> ({results}) {{
                return b, c, d, e, f, g, h, a
            }}
            export fn twice({params}) -> ({results}) {{
                s, t, u, v, w, x, y, z = call turn(a, b, c, d, e, f, g, h)
                k, l, m, n, o, p, q, r = call turn(s, t, u, v, w, x, y, z)
                return l, k, m, m, o, p, a, r
            }}"
        ));
        for options in all_options() {
            let results = unsafe {
                Native::new(&module, &options).loaded.call_many(module.find_function("twice").unwrap(), &values)
            };
            assert_eq!(results.unwrap(), [3, 2, 4, 4, 6, 7, 0, 1].map(|index| values[index]));
        }
    }
}

/// Each of the functions has its own number of arguments, adds them up, and picks the next from a table.
#[test]
fn tail_calls_of_any_width_take_bounded_stack() {
    let widths = [0, 9, 3, 20, 7, 14];
    let mut source = String::new();
    for (index, &width) in widths.iter().enumerate() {
        let params: String =
            (0..width).map(|n| format!(", p{n}: {}", if n % 5 == 4 { "f64" } else { "i64" })).collect();
        source +=
            &format!("export fn f{index}(n: i64, s0: i64{params}) -> (i64, f64) {{\nroom = slot 64\nstore [room], n\n");
        for n in 0..width {
            let whole = if n % 5 == 4 { "ftos.i64" } else { "sar" };
            let count = if n % 5 == 4 { "" } else { ", 0" };
            source +=
                &format!("w{n} = {whole} p{n}{count}\nx{n} = imul w{n}, {}\ns{} = iadd s{n}, x{n}\n", n + 1, n + 1);
        }
        source += &format!(
            "branch n, go, done\ndone:\nreturn s{width}, 0.5\ngo:\nm = isub n, 1\nodd = and n, 2\nbranch odd, near, far\n"
        );
        for (label, step, call) in [("near", 1, "tail_call "), ("far", 4, "tail_call_indirect &")] {
            let next = (index + step) % widths.len();
            let rest: String =
                (0..widths[next]).map(|n| if n % 5 == 4 { format!(", {n}.0") } else { format!(", {n}") }).collect();
            source += &format!("{label}:\n{call}f{next}(m, s{width}{rest})\n");
        }
        source += "}\n";
    }
    let (module, rounds) = (fixed(&source), 1_000_000);
    let (mut at, mut sum) = (0, 0);
    for n in (1..=rounds).rev() {
        at = (at + if n & 2 != 0 { 1 } else { 4 }) % widths.len();
        sum += (0..widths[at]).map(|n| n * (n + 1)).sum::<i64>();
    }
    for options in all_options() {
        let results = unsafe {
            Native::new(&module, &options).loaded.call_many(module.find_function("f0").unwrap(), &[rounds, 0])
        };
        assert_eq!(results.unwrap(), [sum, 0.5f64.to_bits() as i64]);
    }
}

#[test]
fn a_plain_call_is_a_jump_unless_it_may_see_a_slot() {
    let module = fixed(
        "import fn time(ptr) -> i64
        export fn unseen(n: i64) -> i64 {
            room = slot 8
            branch n, go, done
        go:
            m = isub n, 1
            r = call unseen(m)
            return r
        done:
            call time(room)
            return 42
        }
        export fn seen(n: i64) -> i64 {
            room = slot 8
            store [room], n
            m = isub n, 1
            r = call seen(m)
            return r
        }",
    );
    let mut native = Native::new(&module, &checked());
    assert_eq!(native.value("unseen", &[10_000_000]), 42);
    assert_eq!(native.call("seen", &[0]).unwrap_err().cause(), TrapCause::StackOverflow);
}
