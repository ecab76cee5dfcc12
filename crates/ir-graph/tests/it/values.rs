//! Trip counts, spans, linear forms and alias answers, checked against running the arithmetic at 8 bits.

use shoal_ir_graph::analysis::{Aliases, Cfg, Extent, Frequencies, Linear, Location, Nest, Overlap, Reading, Writes};
use shoal_ir_graph::{AliasClass, Cond, FuncId, Graph, Module, NodeId, Op, Report, Type, fold, text};

const EDGES: [i64; 10] = [0, 1, 5, 100, 126, 127, -128, -127, -2, -1];

fn parse(source: &str) -> Module {
    text::parse(source).unwrap_or_else(|error| panic!("{error}\n{source}"))
}

/// The value of a node that needs only parameters.
fn value(graph: &Graph, node: NodeId, params: &[i64]) -> i64 {
    match graph.op(node) {
        Op::Const(bits) => bits,
        Op::Param(index) => params[index as usize],
        op => fold::node(graph, op, graph.ty(node), graph.inputs(node), |input| Some(value(graph, input, params)))
            .unwrap(),
    }
}

/// A loop over an `i8` from `start` by `step`, which goes on while `test` holds, and checks `i * 3 + start`.
fn counting_loop(test: &str, step: &str) -> Graph {
    let module = parse(&format!(
        "export fn f(start: i8, limit: i8, by: i8) {{
         entry:
             jump head
         head:
             i = phi.i8 entry: start, body: next
             next = iadd i, {step}
             go = {test}
             branch go, check, done
         check:
             thrice = imul i, 3
             index = iadd thrice, start
             ok = ult index, limit
             branch ok, body, broken
         body:
             jump head
         broken:
             trap index
         done:
             return
         }}"
    ));
    module.graph(FuncId::new(0)).unwrap().clone()
}

#[test]
fn counts_and_spans_are_right_whenever_their_conditions_hold() {
    let mut held = 0;
    for &cond in &Cond::ALL[1..] {
        for (step, is_variable) in
            [(1, false), (-1, false), (2, false), (-3, false), (100, false), (4, true), (-5, true)]
        {
            for tested in ["i", "next"] {
                let operands = if step > 0 { format!("{tested}, limit") } else { format!("limit, {tested}") };
                let by = if is_variable { "by".to_owned() } else { step.to_string() };
                let mut graph = counting_loop(&format!("{} {operands}", cond.name()), &by);
                let nest = Nest::of(&graph).unwrap();
                let shape = nest.all().next().unwrap();
                let counted = shape.counted(&graph).unwrap();
                let check = shape.exits(&graph).find(|exit| exit.is_unlikely).unwrap();
                let index = shape.progression(&graph, graph.comparison_in(check.stay).unwrap().left).unwrap();
                let count = counted.emit(&mut graph.at(shape.header())).unwrap();
                let mut bounded = count.clone();
                let span = bounded.span(&mut graph.at(shape.header()), &index, Reading::Unsigned, Extent::All).unwrap();

                for (start, limit) in
                    EDGES.into_iter().flat_map(|start| (-128..128).step_by(5).map(move |limit| (start, limit)))
                {
                    let params = [start, limit, step];
                    let hold = |conditions: &[NodeId]| conditions.iter().all(|&node| value(&graph, node, &params) != 0);
                    let at = |trip: i64| Type::I8.wrap(start + trip * step);
                    let passes = |trip: i64| {
                        let now = at(trip + i64::from(tested == "next"));
                        if step > 0 { fold::compare(cond, now, limit) } else { fold::compare(cond, limit, now) }
                    };
                    let actual = (0..=256).find(|&trip| !passes(trip));
                    let case = format!("{} {operands} from {start} to {limit} by {step}", cond.name());
                    assert!(counted.most_passes(&graph).is_none_or(|most| actual.unwrap() as u64 <= most), "{case}");
                    if !hold(count.conditions()) {
                        assert!(actual.is_none_or(|passes| passes == 0) || !counted.cannot_skip_its_limit(), "{case}");
                        continue;
                    }
                    let is_reached = hold(&[count.is_reached()]);
                    assert_eq!(
                        actual,
                        Some(if is_reached { value(&graph, count.passes(), &params) } else { 0 }),
                        "{case}"
                    );
                    if is_reached && hold(bounded.conditions()) {
                        let [least, greatest] = span.map(|end| value(&graph, end, &params) as u8);
                        let is_inside = |trip| (least..=greatest).contains(&((3 * at(trip) + start) as u8));
                        assert!((0..=actual.unwrap()).all(is_inside), "{case}");
                        held += 1;
                    }
                }
            }
        }
    }
    assert!(held > 2000, "the conditions held only {held} times");
}

#[test]
fn a_loop_that_moves_away_from_its_limit_is_not_counted() {
    for (test, step) in [
        ("slt i, limit", "-1"),
        ("ule limit, i", "2"),
        ("eq i, limit", "1"),
        ("slt i, next", "1"),
        ("ne i, limit", "i"),
    ] {
        let graph = counting_loop(test, step);
        assert!(Nest::of(&graph).unwrap().all().next().unwrap().counted(&graph).is_none(), "{test} by {step}");
    }
}

/// Ways to make the `i64` `NAME` from the `i8` `x`.
const INDEXES: &[&str] = &[
    "NAME = zext.i64 x",
    "NAME = sext.i64 x",
    "NAME1 = iadd x, 4\nNAME = zext.i64 NAME1",
    "NAME1 = isub x, 1\nNAME = sext.i64 NAME1",
    "NAME1 = and x, 63\nNAME = zext.i64 NAME1",
    "NAME1 = and x, 63\nNAME2 = iadd NAME1, 3\nNAME = zext.i64 NAME2",
    "NAME1 = and x, 127\nNAME2 = iadd NAME1, 3\nNAME = sext.i64 NAME2",
    "NAME1 = shl x, 2\nNAME2 = or NAME1, 2\nNAME = zext.i64 NAME2",
    "NAME1 = or x, 2\nNAME = zext.i64 NAME1",
    "NAME1 = xor x, -1\nNAME2 = zext.i64 NAME1\nNAME = isub 255, NAME2",
    "NAME1 = zext.i64 x\nNAME2 = iadd NAME1, 2\nNAME = and NAME2, 15",
    "NAME1 = sext.i32 x\nNAME2 = imul NAME1, 3\nNAME = zext.i64 NAME2",
    "NAME1 = zext.i16 x\nNAME2 = iadd NAME1, 300\nNAME = sext.i64 NAME2",
];

#[test]
fn linear_forms_and_overlaps_agree_with_the_addresses() {
    let (mut apart, mut inside) = (0, 0);
    for (first, second) in INDEXES.iter().flat_map(|first| INDEXES.iter().map(move |second| (first, second))) {
        for (scale, offset) in [(1, 0), (4, 0), (4, 2), (8, -4), (1, 260)] {
            let module = parse(&format!(
                "export fn f(x: i8, m: ptr) {{\n{}\n{}\nstore [m + a * {scale}], i32 0\nstore [m + b * {scale} {} {}], i16 0\nreturn\n}}",
                first.replace("NAME", "a"),
                second.replace("NAME", "b"),
                if offset < 0 { "-" } else { "+" },
                i64::abs(offset)
            ));
            let mut graph = module.graph(FuncId::new(0)).unwrap().clone();
            let cfg = Cfg::new(&graph);
            let stores = [1, 2].map(|rank| cfg.chain(cfg.block_of(Graph::START))[rank]);
            let indexes = stores.map(|store| graph.as_place(store).unwrap().index.unwrap());
            let [wide, narrow] = stores.map(|store| Location::of(&graph, store).unwrap());
            let overlap = Aliases::new(&module).overlap(&graph, &wide, &narrow);
            let again = Linear::of(&graph, indexes[0]).emit(&mut graph.at(stores[0]), Type::I64);
            for x in -128..128 {
                let [a, b] = indexes.map(|index| value(&graph, index, &[x]));
                assert_eq!(value(&graph, again, &[x]), a, "{first} at {x}");
                let gap = (b - a) * scale + offset;
                match overlap {
                    Overlap::None => assert!(gap >= 4 || gap <= -2, "{first}\n{second}\nat {x}, by {scale}, {offset}"),
                    Overlap::Contains(at) => assert_eq!(gap, at.into(), "{first}\n{second}\nat {x}"),
                    _ => break,
                }
            }
            apart += usize::from(overlap == Overlap::None && first != second);
            inside += usize::from(matches!(overlap, Overlap::Contains(_)));
        }
    }
    assert!(apart > 150 && inside >= 9, "{apart} apart, {inside} inside");
}

#[test]
fn frequencies_follow_loops_and_shun_traps() {
    let graph = counting_loop("slt i, limit", "1");
    let cfg = Cfg::new(&graph);
    let frequencies = Frequencies::new(&graph, &cfg);
    let ending_in = |is_end: fn(Op) -> bool| cfg.blocks().find(|&block| is_end(graph.op(cfg.tail(block)))).unwrap();
    let (header, trap, exit) = (
        ending_in(|op| matches!(op, Op::Branch(_))),
        ending_in(|op| matches!(op, Op::Trap(_))),
        ending_in(|op| op == Op::Return),
    );
    assert!(frequencies.frequency(header) > 4.0 && frequencies.chance(header) == 1.0);
    assert!((frequencies.frequency(exit) - 1.0).abs() < 0.01 && !frequencies.is_cold(exit));
    assert!(cfg.must_trap(trap) && frequencies.is_cold(trap) && frequencies.frequency(trap) < 0.01);
}

#[test]
fn classes_past_the_budget_still_see_every_write() {
    // Each arm falls into the next, so each class has a version at every later merge.
    let arms = 300;
    let cases: String = (0..arms).map(|k| format!("[{k}] c{k}, ")).collect();
    let body: String = (0..arms)
        .map(|k| format!("c{k}:\nx{k} = load.i32 [m] class {0}\nstore [m + 4], x{k} class {0}\njump c{0}\n", k + 1))
        .collect();
    let module =
        parse(&format!("export fn f(m: ptr, k: i32) {{\nswitch k, {cases}else c{arms}\n{body}c{arms}:\nreturn\n}}"));
    let graph = module.graph(FuncId::new(0)).unwrap();
    let (cfg, mut report) = (Cfg::new(graph), Report::default());
    let writes = Writes::new(graph, &cfg, &module);
    writes.report(&mut report);
    assert!((1..arms).contains(&report.counter("classes with coarse versions")));

    let last_merge = graph.control(graph.nodes().find(|&node| graph.op(node) == Op::Return).unwrap());
    for store in graph.nodes().filter(|&node| graph.as_store(node).is_some()) {
        let class: AliasClass = graph.as_store(store).unwrap().place.access.class();
        assert_eq!(writes.last_write(&cfg, class, store), store);
        assert_eq!(writes.last_write(&cfg, class, last_merge), last_merge);
    }
}
