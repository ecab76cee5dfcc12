//! Values to try, and small graphs to try them on.

use shoal_ir_graph::{FuncId, Graph, Linkage, Module, NodeId, Op, Position, Signature, Type, fold, text};

use crate::Outcome;

/// The values of a type at which operations change their behaviour.
pub(crate) fn boundaries(ty: Type) -> Vec<i64> {
    let mut all: Vec<i64> = if ty.is_float() {
        let (least, infinity) = (fold::to_float(ty, 1), fold::from_float(ty, f64::INFINITY));
        let limits = [least, fold::to_float(ty, infinity - 1), f64::INFINITY, f64::NAN];
        let plain = [0.0, 0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 128.0, 255.5, 2f64.powi(31), 2f64.powi(63), 2f64.powi(64)];
        plain.into_iter().chain(limits).flat_map(|x| [x, -x]).map(|x| fold::from_float(ty, x)).collect()
    } else {
        let (width, max) = (i64::from(ty.bits()), ty.max_signed());
        let plain = [0, 1, 2, 3, width - 1, width, width + 1, (1 << (width / 2)) - 1, max / 3, max - 1, max];
        plain.into_iter().flat_map(|bits| [bits, !bits]).collect()
    };
    all.sort_unstable();
    all.dedup();
    all
}

/// Every row that has one value from each of the `columns`.
pub(crate) fn combinations(columns: impl IntoIterator<Item = Vec<i64>>) -> Vec<Vec<i64>> {
    columns.into_iter().fold(vec![Vec::new()], |rows, column| {
        rows.iter().flat_map(|row| column.iter().map(|&bits| [&row[..], &[bits]].concat())).collect()
    })
}

/// The same numbers on every run (splitmix64).
#[derive(Default)]
pub(crate) struct Dice(u64);

impl Dice {
    pub(crate) fn bits(&mut self) -> i64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as i64
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.bits() as usize % bound
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A value of the type, mostly one of its `boundaries` or near a power of two.
    pub(crate) fn value(&mut self, ty: Type, boundaries: &[i64]) -> i64 {
        let bit = self.below(ty.bits() as usize);
        ty.wrap(match self.below(6) {
            0 | 1 => self.pick(boundaries),
            2 if ty.is_float() => fold::from_float(ty, f64::from_bits((self.bits() << 52) as u64)),
            3 if ty.is_float() => fold::from_float(ty, fold::to_float(Type::F32, self.bits())),
            2 => bit as i64,
            3 => 1 << bit,
            4 => self.bits() >> bit,
            _ => self.bits(),
        })
    }
}

/// Adds a node with exactly these operands: no rule sees it.
pub(crate) fn add(graph: &mut Graph, op: Op, ty: Type, operands: &[NodeId]) -> NodeId {
    let guard = if op.is_guarded() { &[Graph::ANYWHERE][..] } else { &[] };
    graph.add(op, ty, &[guard, operands].concat(), Position::NONE)
}

/// Whether an arithmetic operation takes these operands to this type.
pub(crate) fn is_well_typed(op: Op, ty: Type, operands: &[Type]) -> bool {
    match (op, operands) {
        (Op::Unary(op), &[x]) => op.accepts(x, ty),
        (Op::Binary(op), &[x, y]) => op.accepts(x, y) && x == ty,
        (Op::Divide(_), &[x, y]) => x.is_int() && x == y && x == ty,
        (Op::Compare(_), &[x, y]) => !x.is_float() && x == y && ty == Type::I8,
        (Op::FloatCompare(_), &[x, y]) => x.is_float() && x == y && ty == Type::I8,
        (Op::Select, &[test, x, y]) => test.is_int() && x == y && x == ty,
        _ => false,
    }
}

/// The value of a node that needs only parameters.
pub(crate) fn evaluate(graph: &Graph, node: NodeId, params: &[i64]) -> i64 {
    match graph.op(node) {
        Op::Const(bits) => bits,
        Op::Param(index) => params[index as usize],
        op => fold::node(graph, op, graph.ty(node), graph.inputs(node), |input| Some(evaluate(graph, input, params)))
            .unwrap_or_else(|| panic!("{op:?} is not arithmetic")),
    }
}

/// Whether two values have the same bits, or are both NaN.
pub(crate) fn are_alike(ty: Type, a: i64, b: i64) -> bool {
    a == b || ty.is_float() && fold::to_float(ty, a).is_nan() && fold::to_float(ty, b).is_nan()
}

/// Adds a function that returns `result`, a node of `graph`.
pub(crate) fn define(module: &mut Module, name: &str, params: &[Type], graph: &Graph, result: NodeId) -> FuncId {
    let mut graph = graph.clone();
    let function = module.declare(name, Signature::new(params, Some(graph.ty(result))), Linkage::Export);
    add(&mut graph, Op::Return, Type::Control, &[Graph::START, result]);
    graph.sweep();
    module.define(function, graph);
    function
}

/// The graph of the one function in `source`.
pub(crate) fn parse(source: &str) -> Outcome<Graph> {
    let mut module = text::parse(source).map_err(|error| format!("{error}\n{source}"))?;
    module.take_graph(FuncId::new(0)).ok_or(format!("no function in\n{source}"))
}

/// What each `return` gives.
pub(crate) fn results(graph: &Graph) -> impl Iterator<Item = NodeId> {
    graph.nodes().filter(|&node| graph.op(node) == Op::Return).filter_map(|exit| graph.returned(exit))
}
