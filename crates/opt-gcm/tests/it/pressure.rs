use std::fmt::Write;

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::{NodeId, NodeMap, Report, text};

/// The most values that are live at once, in a function whose blocks run one after another.
fn most_live(body: &str) -> usize {
    let source =
        format!("import fn get() -> i64\nexport fn f(a: i64, b: i64) -> i64 {{\nentry:\ns0 = iadd a, b\n{body}}}");
    let mut module = text::parse(&source).unwrap();
    let function = module.find_function("f").unwrap();
    let (graph, symbols) = module.graph_mut(function).unwrap();
    shoal_opt_gcm::gcm(graph, symbols, &mut Report::default());
    shoal_opt_gcm::check_graph(graph, symbols).unwrap();

    let schedule = Schedule::of(graph);
    let order: Vec<NodeId> = schedule.cfg().blocks().flat_map(|block| schedule.nodes(block)).copied().collect();
    let (mut is_live, mut live, mut most) = (NodeMap::new(graph, false), 0, 0);
    for &node in order.iter().rev() {
        live -= usize::from(is_live[node]);
        for &input in graph.inputs(node).iter().filter(|&&input| graph.op(input).may_remove()) {
            live += usize::from(!std::mem::replace(&mut is_live[input], true));
        }
        most = most.max(live);
    }
    most
}

/// `line(n)` for each of `1..=count`.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).fold(String::new(), |mut text, n| {
        writeln!(text, "{}", line(n)).unwrap();
        text
    })
}

#[test]
fn a_long_sum_does_not_keep_its_terms_even_if_they_come_first() {
    let terms = lines(2000, |n| format!("x{n} = xor a, {n}\nt{n} = imul x{n}, b"));
    let sums = lines(2000, |n| format!("s{n} = iadd t{n}, s{}", n - 1));
    assert!(most_live(&format!("{terms}{sums}return s2000\n")) <= 3);
}

#[test]
fn results_of_calls_are_added_up_as_they_come() {
    let steps = lines(500, |n| format!("t{n} = call get()\nm{n} = imul s{}, 31\ns{n} = iadd m{n}, t{n}", n - 1));
    assert!(most_live(&format!("{steps}return s500\n")) <= 3);
}

#[test]
fn two_sums_of_the_same_terms_keep_in_step_across_checks() {
    let step = |n: usize| {
        let check = format!("branch t{n}, ok{n}, bad{n}\nbad{n}:\ntrap index\nok{n}:");
        format!("t{n} = call get()\n{check}\nu{n} = imul t{n}, 3\ns{n} = iadd s{0}, u{n}\np{n} = xor p{0}, u{n}", n - 1)
    };
    let most = most_live(&format!("p0 = isub a, b\n{}both = iadd s500, p500\nreturn both\n", lines(500, step)));
    assert!(most <= 5, "{most}");
}
