//! The solver's model of the IR: what each operation means, in SMT-LIB. [`crate::operations`] tests it.
//!
//! Every value is a bit-vector. A float is also a term of the IEEE 754 theory, which has just one NaN; so where an
//! operation gives NaN, its bits are those of an unknown NaN.

use std::collections::BTreeMap;

use shoal_ir_graph::{BinaryOp, Cond, DivideOp, FloatCond, Graph, NodeId, Op, Type, UnaryOp};

use crate::Outcome;

/// Terms over the parameters of some graphs. Parameter 0 is `p0` in each of them.
#[derive(Default)]
pub(crate) struct Formula {
    /// Whether singles have 6 bits and doubles 13, for claims that are too hard at full size.
    has_small_floats: bool,
    /// The width of each free name.
    unknowns: BTreeMap<String, u32>,
    /// Names for terms, each in the scope of those before it.
    definitions: Vec<(String, String)>,
    assumptions: Vec<String>,
}

impl Formula {
    pub(crate) fn with_small_floats() -> Self {
        Self { has_small_floats: true, ..Self::default() }
    }

    /// A script that can be satisfied just if `claim` can be false.
    pub(crate) fn doubt(&self, claim: &str) -> String {
        let declare = |(name, width): (&String, &u32)| format!("(declare-const {name} (_ BitVec {width}))\n");
        format!("{}(assert (not {}))", self.unknowns.iter().map(declare).collect::<String>(), self.closed(claim))
    }

    /// The same, for `claim` at each of these rows of values for the `names`.
    pub(crate) fn doubt_at(&self, claim: &str, names: &[String], rows: &[Vec<i64>]) -> String {
        let mut rest = Self { unknowns: self.unknowns.clone(), ..Self::default() };
        let widths: Vec<u32> = names.iter().map(|name| rest.unknowns.remove(name).unwrap_or(64)).collect();
        let closed = self.closed(claim);
        let case = |row: &Vec<i64>| {
            let bind = |((name, &width), &bits)| format!("({name} {})", literal(width, bits));
            format!("(let ({}) {closed})\n", names.iter().zip(&widths).zip(row).map(bind).collect::<String>())
        };
        rest.doubt(&format!("(and true {})", rows.iter().map(case).collect::<String>()))
    }

    /// The same, for `claim` where the lowest `count` bits of the unknown `names` are each of these rows.
    pub(crate) fn doubt_low_bits(&self, claim: &str, names: &[String], count: u32, rows: &[Vec<i64>]) -> String {
        let bind = |(name, &low): (&String, &i64)| {
            format!(
                "({name} (concat ((_ extract {} {count}) {name}) {}))",
                self.unknowns[name] - 1,
                literal(count, low)
            )
        };
        let closed = self.closed(claim);
        let case =
            |row: &Vec<i64>| format!("(let ({}) {closed})\n", names.iter().zip(row).map(bind).collect::<String>());
        let bare = Self { unknowns: self.unknowns.clone(), ..Self::default() };
        bare.doubt(&format!("(and true {})", rows.iter().map(case).collect::<String>()))
    }

    fn closed(&self, claim: &str) -> String {
        self.scoped(&format!("(=> (and true {}) {claim})", self.assumptions.join(" ")))
    }

    /// `term`, with the definitions that it may use.
    pub(crate) fn scoped(&self, term: &str) -> String {
        let opened: String = self.definitions.iter().map(|(name, term)| format!("(let (({name} {term})) ")).collect();
        format!("{opened}{term}{}", ")".repeat(self.definitions.len()))
    }

    pub(crate) fn unknown(&mut self, name: String, width: u32) -> String {
        if !self.definitions.iter().any(|(defined, _)| *defined == name) {
            self.unknowns.insert(name.clone(), width);
        }
        name
    }

    /// Gives a value to a name, such as a parameter's, before its first use.
    pub(crate) fn define(&mut self, name: String, term: String) {
        self.definitions.push((name, term));
    }

    pub(crate) fn assume(&mut self, fact: String) {
        self.assumptions.push(fact);
    }

    /// A name for `term`: the same one each time.
    fn named(&mut self, term: String) -> String {
        let index = self.definitions.iter().position(|(_, known)| *known == term).unwrap_or_else(|| {
            self.define(format!("v{}", self.definitions.len()), term);
            self.definitions.len() - 1
        });
        self.definitions[index].0.clone()
    }

    /// The bits of a float's exponent, and of its significand with the hidden one.
    pub(crate) fn format(&self, ty: Type) -> (u32, u32) {
        match (ty, self.has_small_floats) {
            (Type::F32, false) => (8, 24),
            (Type::F32, true) => (3, 3),
            (_, false) => (11, 53),
            (_, true) => (5, 8),
        }
    }

    pub(crate) fn width(&self, ty: Type) -> u32 {
        if ty.is_float() { self.format(ty).0 + self.format(ty).1 } else { ty.bits() }
    }

    pub(crate) fn to_float(&self, ty: Type) -> String {
        format!("(_ to_fp {} {})", self.format(ty).0, self.format(ty).1)
    }

    /// That `node` is not zero.
    pub(crate) fn holds(&mut self, graph: &Graph, node: NodeId) -> Outcome<String> {
        Ok(format!("(distinct {} {})", self.bits(graph, node)?, literal(graph.ty(node).bits(), 0)))
    }

    /// That `after` may stand for `before`: it has the same bits, or is NaN where `before` is an unspecified one.
    pub(crate) fn refines(&mut self, graph: &Graph, before: NodeId, after: NodeId) -> Outcome<String> {
        Ok(match self.rounded(graph, before)? {
            Some(float) => format!("(= {float} {})", self.float(graph, after)?),
            None => format!("(= {} {})", self.bits(graph, before)?, self.bits(graph, after)?),
        })
    }

    pub(crate) fn float(&mut self, graph: &Graph, node: NodeId) -> Outcome<String> {
        let (ty, convert) = (graph.ty(node), self.to_float(graph.ty(node)));
        Ok(match (self.rounded(graph, node)?, graph.as_const(node)) {
            (Some(float), _) => float,
            (None, Some(bits)) => {
                format!("({convert} RNE ({} {}))", Self::default().to_float(ty), literal(ty.bits(), bits))
            }
            (None, None) => format!("({convert} {})", self.bits(graph, node)?),
        })
    }

    /// The result of a float operation that does not say which NaN it gives, if `node` is one.
    fn rounded(&mut self, graph: &Graph, node: NodeId) -> Outcome<Option<String>> {
        let convert = self.to_float(graph.ty(node));
        let (operation, reads_floats) = match graph.op(node) {
            Op::Binary(BinaryOp::FAdd) => ("fp.add RNE".into(), true),
            Op::Binary(BinaryOp::FSub) => ("fp.sub RNE".into(), true),
            Op::Binary(BinaryOp::FMul) => ("fp.mul RNE".into(), true),
            Op::Binary(BinaryOp::FDiv) => ("fp.div RNE".into(), true),
            Op::Binary(op @ (BinaryOp::FMin | BinaryOp::FMax)) => {
                let operands = self.operands(graph, node, Self::float)?;
                return Ok(Some(self.named(extreme(op, &operands[0], &operands[1]))));
            }
            Op::Unary(UnaryOp::Sqrt) => ("fp.sqrt RNE".into(), true),
            Op::Unary(UnaryOp::Floor) => ("fp.roundToIntegral RTN".into(), true),
            Op::Unary(UnaryOp::Ceil) => ("fp.roundToIntegral RTP".into(), true),
            Op::Unary(UnaryOp::FTrunc) => ("fp.roundToIntegral RTZ".into(), true),
            Op::Unary(UnaryOp::Nearest) => ("fp.roundToIntegral RNE".into(), true),
            Op::Unary(UnaryOp::FloatConvert) => (format!("{convert} RNE"), true),
            Op::Unary(UnaryOp::SignedToFloat) => (format!("{convert} RNE"), false),
            Op::Unary(UnaryOp::UnsignedToFloat) => (format!("{} RNE", convert.replace("fp", "fp_unsigned")), false),
            _ => return Ok(None),
        };
        let operands = self.operands(graph, node, if reads_floats { Self::float } else { Self::bits })?;
        Ok(Some(self.named(format!("({operation} {})", operands.join(" ")))))
    }

    fn operands(
        &mut self,
        graph: &Graph,
        node: NodeId,
        read: fn(&mut Self, &Graph, NodeId) -> Outcome<String>,
    ) -> Outcome<Vec<String>> {
        graph.operands(node).iter().map(|&operand| read(self, graph, operand)).collect()
    }

    pub(crate) fn bits(&mut self, graph: &Graph, node: NodeId) -> Outcome<String> {
        let (op, ty) = (graph.op(node), graph.ty(node));
        let width = self.width(ty);
        if let Some(float) = self.rounded(graph, node)? {
            let nan = self.unknown(format!("nan_{float}"), width);
            self.assume(format!("(fp.isNaN ({} {nan}))", self.to_float(ty)));
            return Ok(self.named(format!("(ite (fp.isNaN {float}) {nan} (fp.to_ieee_bv {float}))")));
        }
        let reads_floats =
            matches!(op, Op::FloatCompare(_) | Op::Unary(UnaryOp::FloatToSigned | UnaryOp::FloatToUnsigned));
        let operands = self.operands(graph, node, if reads_floats { Self::float } else { Self::bits })?;
        let from = graph.operands(node).first().map_or(ty, |&first| graph.ty(first));
        let term = match (op, &operands[..]) {
            (Op::Param(index), []) => return Ok(self.unknown(format!("p{index}"), width)),
            (Op::Const(bits), []) if width == ty.bits() => return Ok(literal(width, bits)),
            (Op::Unary(op @ (UnaryOp::FloatToSigned | UnaryOp::FloatToUnsigned)), [x]) => {
                saturated(op == UnaryOp::FloatToSigned, &self.to_float(from), width, x)
            }
            (Op::Unary(op), [x]) => unary(op, self.width(from), width, x)?,
            (Op::Binary(op), [x, y]) => binary(op, width, x, y)?,
            (Op::Divide(op), [x, y]) => divide(op, width, x, y),
            (Op::Compare(cond), [x, y]) => truth(8, &compare(cond, x, y)),
            (Op::FloatCompare(cond), [x, y]) => truth(8, &float_compare(cond, x, y)),
            (Op::Select, [test, x, y]) => format!("(ite (= {test} {}) {y} {x})", literal(from.bits(), 0)),
            _ => return Err(unmodelled(op)),
        };
        Ok(self.named(term))
    }
}

fn unmodelled(op: impl std::fmt::Debug) -> String {
    format!("the model in proofs/src/formula.rs does not know {op:?}")
}

pub(crate) fn literal(width: u32, bits: i64) -> String {
    format!("(_ bv{} {width})", bits as u64 & u64::MAX >> 64u32.saturating_sub(width))
}

/// 1 if `condition` holds, else 0.
pub(crate) fn truth(width: u32, condition: &str) -> String {
    format!("(ite {condition} {} {})", literal(width, 1), literal(width, 0))
}

pub(crate) fn unary(op: UnaryOp, from: u32, to: u32, x: &str) -> Outcome<String> {
    let is_set = |bit: u32| format!("(= ((_ extract {bit} {bit}) {x}) #b1)");
    // The last bit to be wrapped round the rest is the first to be tested.
    let first_set =
        |rest: String, (bit, count): (u32, u32)| format!("(ite {} {} {rest})", is_set(bit), literal(to, count.into()));
    Ok(match op {
        UnaryOp::Clz => (0..from).zip((0..from).rev()).fold(literal(to, from.into()), first_set),
        UnaryOp::Ctz => (0..from).zip(0..from).rev().fold(literal(to, from.into()), first_set),
        UnaryOp::Popcount => format!("(bvadd {})", (0..from).map(|bit| truth(to, &is_set(bit))).collect::<String>()),
        UnaryOp::ByteSwap => {
            let byte = |low: u32| format!("((_ extract {} {low}) {x})", low + 7);
            format!("(concat {})", (0..from).step_by(8).map(byte).collect::<String>())
        }
        UnaryOp::FNeg => format!("(bvxor {x} {})", literal(to, 1 << (to - 1))),
        UnaryOp::FAbs => format!("(bvand {x} {})", literal(to, !(1 << (to - 1)))),
        UnaryOp::Zext => format!("((_ zero_extend {}) {x})", to - from),
        UnaryOp::Sext => format!("((_ sign_extend {}) {x})", to - from),
        UnaryOp::Trunc => format!("((_ extract {} 0) {x})", to - 1),
        UnaryOp::Bitcast | UnaryOp::PtrToInt | UnaryOp::IntToPtr => x.into(),
        _ => return Err(unmodelled(op)),
    })
}

pub(crate) fn binary(op: BinaryOp, width: u32, x: &str, y: &str) -> Outcome<String> {
    let modulo = |count: &str| format!("(bvand {count} {})", literal(width, i64::from(width) - 1));
    let (count, rest) = (modulo(y), modulo(&format!("(bvneg {y})")));
    let high = |extend: &str| {
        format!("((_ extract {} {width}) (bvmul ((_ {extend} {width}) {x}) ((_ {extend} {width}) {y})))", 2 * width - 1)
    };
    Ok(match op {
        BinaryOp::Add | BinaryOp::PtrAdd => format!("(bvadd {x} {y})"),
        BinaryOp::Sub => format!("(bvsub {x} {y})"),
        BinaryOp::Mul => format!("(bvmul {x} {y})"),
        BinaryOp::MulHighSigned => high("sign_extend"),
        BinaryOp::MulHighUnsigned => high("zero_extend"),
        _ if let Some((tested, is_signed)) = op.overflow_of() => {
            let wide =
                |term: &str| format!("((_ {} {width}) {term})", if is_signed { "sign_extend" } else { "zero_extend" });
            let (exact, wrapped) = (binary(tested, 2 * width, &wide(x), &wide(y))?, binary(tested, width, x, y)?);
            truth(width, &format!("(distinct {exact} {})", wide(&wrapped)))
        }
        BinaryOp::And => format!("(bvand {x} {y})"),
        BinaryOp::Or => format!("(bvor {x} {y})"),
        BinaryOp::Xor => format!("(bvxor {x} {y})"),
        BinaryOp::CopySign => {
            format!("(concat ((_ extract {0} {0}) {y}) ((_ extract {1} 0) {x}))", width - 1, width - 2)
        }
        BinaryOp::Shl => format!("(bvshl {x} {count})"),
        BinaryOp::Shr => format!("(bvlshr {x} {count})"),
        BinaryOp::Sar => format!("(bvashr {x} {count})"),
        BinaryOp::Rotl => format!("(bvor (bvshl {x} {count}) (bvlshr {x} {rest}))"),
        BinaryOp::Rotr => format!("(bvor (bvlshr {x} {count}) (bvshl {x} {rest}))"),
        _ => return Err(unmodelled(op)),
    })
}

fn divide(op: DivideOp, width: u32, x: &str, y: &str) -> String {
    let zero = literal(width, 0);
    let (operation, by_zero) = match op {
        DivideOp::SignedDiv => ("bvsdiv", &zero[..]),
        DivideOp::UnsignedDiv => ("bvudiv", &zero[..]),
        DivideOp::SignedRem => ("bvsrem", x),
        DivideOp::UnsignedRem => ("bvurem", x),
    };
    format!("(ite (= {y} {zero}) {by_zero} ({operation} {x} {y}))")
}

pub(crate) fn compare(cond: Cond, x: &str, y: &str) -> String {
    let relation = match cond {
        Cond::Eq => "=",
        Cond::Ne => "distinct",
        Cond::Slt => "bvslt",
        Cond::Sle => "bvsle",
        Cond::Ult => "bvult",
        Cond::Ule => "bvule",
    };
    format!("({relation} {x} {y})")
}

fn float_compare(cond: FloatCond, x: &str, y: &str) -> String {
    match cond {
        FloatCond::Eq => format!("(fp.eq {x} {y})"),
        FloatCond::Ne => format!("(not (fp.eq {x} {y}))"),
        FloatCond::Lt => format!("(fp.lt {x} {y})"),
        FloatCond::Le => format!("(fp.leq {x} {y})"),
    }
}

/// SMT-LIB's own minimum and maximum drop a NaN, and leave the order of the zeros open.
fn extreme(op: BinaryOp, x: &str, y: &str) -> String {
    let (lesser, greater) = if op == BinaryOp::FMin { (x, y) } else { (y, x) };
    let is_ordered = format!("(or (fp.lt {lesser} {greater}) (and (fp.eq {x} {y}) (fp.isNegative {lesser})))");
    format!("(ite (or (fp.isNaN {x}) {is_ordered}) {x} {y})")
}

/// A float as an integer. SMT-LIB leaves NaN and values out of range open.
fn saturated(is_signed: bool, to_float: &str, width: u32, x: &str) -> String {
    let (convert, magnitude) = if is_signed { ("fp.to_sbv", width - 1) } else { ("fp.to_ubv", width) };
    let limit = format!("({to_float} RNE {}.0)", 1_u128 << magnitude);
    let (zero, max) = (literal(width, 0), literal(width, (u64::MAX >> (64 - magnitude)) as i64));
    let is_low = if is_signed { format!("(fp.leq {x} (fp.neg {limit}))") } else { format!("(fp.isNegative {x})") };
    let within = format!("(ite {is_low} (bvnot {max}) ((_ {convert} {width}) RTZ {x}))");
    format!("(ite (fp.isNaN {x}) {zero} (ite (fp.geq {x} {limit}) {max} {within}))")
}
