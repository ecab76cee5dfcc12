//! Checks, for loops of many shapes, the nodes that count their trips and the tests that `version` puts before them.
//!
//! At 8 bits each loop is run from every start to every limit. A wider one is run between the values near zero and near
//! the ends of its type. The solver is no help here: it cannot reassociate wide sums.

use shoal_ir_graph::analysis::{Counted, Nest, Trips};
use shoal_ir_graph::{Cond, Graph, NodeId, Op, Report, Type, fold};

use crate::values::{Dice, evaluate, parse, results};
use crate::{Claim, Outcome, Verdict};

const TYPES: [Type; 3] = [Type::I8, Type::I32, Type::I64];
/// A loop is followed for this many trips. At 8 bits, that is all that it can make.
const TRIPS: i64 = 256;

/// Ways to compute `ok` from the counter `i`.
const CHECKS: &[&str] = &[
    "ok = ult i, bound",
    "index = iadd i, 2\nok = slt index, bound",
    "index = isub start, i\nok = sle bound, index",
    "twice = shl i, 1\nindex = iadd twice, start\nok = ule index, bound",
    "thrice = imul i, -3\nindex = iadd thrice, limit\nok = ult bound, index",
];
/// The same, for a counter that is narrower than its index.
const EXTENDED_CHECKS: &[&str] = &[
    "index = sext.i64 i\nlength = zext.i64 bound\nok = ult index, length",
    "next_door = iadd i, 1\nindex = zext.i64 next_door\nlength = sext.i64 bound\nok = slt index, length",
];

#[derive(Clone, Copy)]
struct Shape {
    ty: Type,
    cond: Cond,
    /// Without one, the step is a parameter, and the loop counts up.
    step: Option<i64>,
    /// Whether the counter is tested after its step.
    tests_next: bool,
    check: &'static str,
    checks_first: bool,
}

pub(crate) fn claims() -> Vec<Claim> {
    vec![
        Claim::new("loops: trip counts", |_| trip_counts()),
        Claim::new("loops: the tests of version", |_| version_tests()),
    ]
}

fn trip_counts() -> Outcome {
    let steps = [Some(1), Some(-1), Some(2), Some(-3), Some(100), Some(-128), None];
    check_all(&TYPES.map(|ty| shapes(ty, &steps)).concat(), count)
}

fn version_tests() -> Outcome {
    let mut all = Vec::new();
    for ty in TYPES {
        // The counts get the checks in turn.
        let checks = [CHECKS, if ty == Type::I64 { &[] } else { EXTENDED_CHECKS }].concat();
        let numbered = shapes(ty, &[1, -1, 2, -3, 5].map(Some)).into_iter().zip(checks.into_iter().cycle()).enumerate();
        all.extend(numbered.map(|(number, (shape, check))| Shape { check, checks_first: number % 4 < 2, ..shape }));
    }
    check_all(&all, version)
}

fn shapes(ty: Type, steps: &[Option<i64>]) -> Vec<Shape> {
    let conds = Cond::ALL.iter().filter(|&&cond| cond != Cond::Eq);
    let pairs = conds.flat_map(|&cond| steps.iter().map(move |&step| (cond, step)));
    let shape = |(cond, step), tests_next| Shape { ty, cond, step, tests_next, check: CHECKS[0], checks_first: false };
    pairs.flat_map(|pair| [shape(pair, false), shape(pair, true)]).collect()
}

impl Shape {
    fn params(self) -> String {
        format!("start: {0}, limit: {0}, by: {0}, bound: {0}, trip: i64", self.ty)
    }

    fn step(self) -> String {
        self.step.map_or("by".into(), |step| step.to_string())
    }

    /// Computes `next`, `go` and `ok` from `i`.
    fn body(self) -> String {
        let tested = if self.tests_next { "next" } else { "i" };
        let (left, right) = if self.step.is_none_or(|step| step > 0) { (tested, "limit") } else { ("limit", tested) };
        format!("next = iadd i, {}\ngo = {} {left}, {right}\n{}", self.step(), self.cond.name(), self.check)
    }

    fn source(self) -> String {
        let exits = [("go", "done"), ("ok", "broken")];
        let [(first, first_exit), (second, second_exit)] = if self.checks_first { [exits[1], exits[0]] } else { exits };
        format!(
            "export fn f({}) {{\nentry:\njump head\nhead:\ni = phi.{} entry: start, latch: next\n{}\n\
             branch {first}, middle, {first_exit}\nmiddle:\nbranch {second}, latch, {second_exit}\nlatch:\njump head\n\
             broken:\ntrap index\ndone:\nreturn\n}}",
            self.params(),
            self.ty,
            self.body()
        )
    }

    /// A graph, and its node for whether the check would hold in the trip whose number is the last parameter.
    fn check_in_trip(self) -> Outcome<(Graph, NodeId)> {
        let trips = if self.ty == Type::I64 { "iadd trip, 0".into() } else { format!("trunc.{} trip", self.ty) };
        let counter = format!("trips = {trips}\nmoved = imul trips, {}\ni = iadd start, moved", self.step());
        let graph =
            parse(&format!("export fn f({}) -> i8 {{\n{counter}\n{}\nreturn ok\n}}", self.params(), self.body()))?;
        let result = results(&graph).next().ok_or("no result")?;
        Ok((graph, result))
    }

    /// The first of the [`TRIPS`] in which the test fails.
    fn first_failure(self, start: i64, limit: i64, step: i64) -> Option<i64> {
        let fails = |trip: &i64| {
            let value = self.ty.wrap(start.wrapping_add((trip + i64::from(self.tests_next)) * step));
            let (left, right) = if self.step.is_none_or(|step| step > 0) { (value, limit) } else { (limit, value) };
            !fold::compare(self.cond, left, right)
        };
        (0..TRIPS).find(fails)
    }

    fn starts_and_limits(self) -> Vec<(i64, i64)> {
        let ends = [0, self.ty.min_signed()];
        let reach = if self.ty == Type::I8 { 64 } else { 12 };
        let values: Vec<i64> =
            (-reach..reach).flat_map(|by| ends.map(|end| self.ty.wrap(end.wrapping_add(by)))).collect();
        values.iter().flat_map(|&start| values.iter().map(move |&limit| (start, limit))).collect()
    }

    fn count(self) -> Outcome<(Graph, Counted, Trips)> {
        let mut graph = parse(&self.source())?;
        let nest = Nest::of(&graph).ok_or("there is no loop")?;
        let counted = nest.all().find_map(|shape| shape.counted(&graph)).ok_or("it is not counted")?;
        let trips = counted.emit(&mut graph.at(Graph::START)).ok_or("its count cannot be computed")?;
        Ok((graph, counted, trips))
    }
}

/// `run` says whether it found anything to check in a shape.
fn check_all(shapes: &[Shape], run: fn(Shape) -> Outcome<bool>) -> Outcome {
    let (mut narrow, mut wide) = (0, 0);
    for &shape in shapes {
        if run(shape).map_err(|why| format!("{why}, in\n{}", shape.source()))? {
            *(if shape.ty == Type::I8 { &mut narrow } else { &mut wide }) += 1;
        }
    }
    if 2 * (narrow + wide) < shapes.len() {
        return Err("most of the loops are not optimized, so there is little to check".into());
    }
    Ok(Verdict::Bounded(format!(
        "{narrow} loops for every start and limit of 8 bits, and {wide} wider ones at their edges"
    )))
}

/// The test passes in each trip before the count, and fails in the next. A step that is a parameter is drawn for each run.
fn count(shape: Shape) -> Outcome<bool> {
    let ((graph, counted, trips), mut dice) = (shape.count()?, Dice::default());
    let most = counted.most_passes(&graph).unwrap_or(u64::MAX);
    for (start, limit) in shape.starts_and_limits() {
        let step = shape.step.unwrap_or_else(|| Type::I8.wrap(dice.bits()) >> dice.below(8));
        let (arguments, actual) = ([start, limit, step], shape.first_failure(start, limit, step));
        let holds = |&node: &NodeId| evaluate(&graph, node, &arguments) != 0;
        let is_right = match (trips.conditions().iter().all(holds), holds(&trips.is_reached())) {
            (_, false) => actual == Some(0),
            (true, true) => {
                actual == Some(evaluate(&graph, trips.passes(), &arguments)).filter(|n| (0..TRIPS).contains(n))
            }
            (false, true) => actual.is_none() || !counted.cannot_skip_its_limit(),
        };
        if !is_right || actual.unwrap_or(TRIPS) as u64 > most {
            return Err(format!("for {arguments:?} the test first fails in trip {actual:?}"));
        }
    }
    Ok(true)
}

/// Whenever the copy without the check is entered, the check would pass in every trip. The bound is drawn for each run.
fn version(shape: Shape) -> Outcome<bool> {
    let (mut graph, (spelled, ok)) = (parse(&shape.source())?, shape.check_in_trip()?);
    shoal_opt_loop::hoist_checks(&mut graph, &mut Report::default());
    let Some(tests) = tests_before_copy(&graph) else { return Ok(false) };
    let (mut dice, mut was_entered) = (Dice::default(), false);
    for (start, limit) in shape.starts_and_limits() {
        let near = dice.pick(&[0, shape.ty.min_signed()]).wrapping_add(dice.bits() >> 57);
        let (step, bound) = (shape.step.unwrap_or(1), shape.ty.wrap(near));
        if tests.iter().all(|&test| evaluate(&graph, test, &[start, limit, step, bound]) != 0) {
            let checked =
                shape.first_failure(start, limit, step).map_or(TRIPS, |last| last + i64::from(shape.checks_first));
            if let Some(trip) =
                (0..checked).find(|&trip| evaluate(&spelled, ok, &[start, limit, step, bound, trip]) == 0)
            {
                return Err(format!("for {:?} the check fails in trip {trip}", [start, limit, step, bound]));
            }
            was_entered = true;
        }
    }
    Ok(was_entered)
}

/// The conditions that hold on the way to the loop that has no check.
fn tests_before_copy(graph: &Graph) -> Option<Vec<NodeId>> {
    let nest = Nest::of(graph)?;
    let copy = nest.all().find(|shape| shape.exits(graph).all(|exit| !exit.is_unlikely))?;
    let (mut control, mut tests) = (graph.input(copy.header(), copy.entry()), Vec::new());
    while graph.op(control) == Op::Arm(0) {
        let branch = graph.test_of(control);
        tests.push(graph.tested(branch));
        control = graph.control(branch);
    }
    (control == Graph::START).then_some(tests)
}
