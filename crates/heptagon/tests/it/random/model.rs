//! Programs as trees, with their text and their meaning. It shares nothing with the compiler.

use std::collections::HashMap;
use std::fmt::Write;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Int,
    Bool,
    Mode,
}

impl Type {
    pub(super) fn tags(self) -> &'static [&'static str] {
        match self {
            Type::Int => &[],
            Type::Bool => &["false", "true"],
            Type::Mode => &["Off", "Slow", "Fast"],
        }
    }

    pub(super) fn literal(self, value: i32) -> String {
        self.tags().get(value as usize).map_or_else(|| value.to_string(), |&tag| tag.to_owned())
    }
}

/// A sampler and the value that it must have; `None` is the base clock.
pub(super) type Clock = Option<(usize, i32)>;

#[derive(Clone)]
pub(super) struct Expr {
    pub(super) form: Form,
    pub(super) operands: Vec<Expr>,
    pub(super) clock: Clock,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    Literal(Type, i32),
    Variable(usize),
    Binary(&'static str),
    If,
    Fby,
    /// `a -> pre b`.
    ArrowPre,
    Arrow,
    /// Samples its operand down to its own clock.
    When,
    Merge(usize),
    /// A call of an earlier node, which has one output.
    Call(usize),
    /// `[a, b, c][>i<]`.
    Pick,
}

#[derive(Clone)]
pub(super) struct Variable {
    pub(super) ty: Type,
    pub(super) clock: Clock,
    /// `None` for an input. Within an instant it needs only earlier variables.
    pub(super) value: Option<Expr>,
    /// The conditions of the `reset` blocks around its equation.
    pub(super) resets: Vec<usize>,
    pub(super) is_output: bool,
}

pub(super) const INPUTS: [Type; 4] = [Type::Int, Type::Int, Type::Bool, Type::Mode];

/// Each node is its variables, which start with [`INPUTS`].
pub(super) struct Program(pub(super) Vec<Vec<Variable>>);

impl Program {
    pub(super) fn text(&self) -> String {
        let mut text = "type mode = Off | Slow | Fast\n".to_owned();
        for (rank, node) in self.0.iter().enumerate() {
            let declare = |wanted: fn(&Variable) -> bool| -> String {
                let chosen = node.iter().enumerate().filter(|(_, variable)| wanted(variable));
                let name = |ty| ["int", "bool", "mode"][ty as usize];
                chosen
                    .map(|(index, v)| format!("x{index} : {} :: {}; ", name(v.ty), clock_text(node, v.clock)))
                    .collect()
            };
            let (inputs, outputs) = (declare(|v| v.value.is_none()), declare(|v| v.is_output));
            let locals = declare(|v| v.value.is_some() && !v.is_output);
            let var = if locals.is_empty() { "" } else { "var" };
            writeln!(text, "node n{rank}({inputs}) returns ({outputs})\n{var} {locals}\nlet").unwrap();
            for (index, variable) in node.iter().enumerate().skip(INPUTS.len()).rev() {
                let equation = format!("x{index} = {}", expr_text(node, variable.value.as_ref().unwrap()));
                let wrap = |inner, condition| format!("reset {inner} every x{condition}");
                writeln!(text, "  {};", variable.resets.iter().fold(equation, wrap)).unwrap();
            }
            text += "tel\n";
        }
        text
    }

    /// The output trace of the last node.
    pub(super) fn trace(&self, instants: &[[i32; 4]]) -> String {
        let (node, mut state) = (self.0.last().unwrap(), State::default());
        let line = |inputs: &[i32; 4]| {
            let outputs = self.step(self.0.len() - 1, inputs, &mut state);
            let types = node.iter().filter(|variable| variable.is_output).map(|variable| variable.ty);
            let words = types.zip(outputs).map(|(ty, value)| value.map_or(".".to_owned(), |value| ty.literal(value)));
            words.collect::<Vec<_>>().join(" ") + "\n"
        };
        instants.iter().map(line).collect()
    }

    fn step(&self, rank: usize, inputs: &[i32], state: &mut State) -> Vec<Option<i32>> {
        let node = &self.0[rank];
        let values = inputs.iter().copied().map(Some).collect();
        let mut instant = Instant { program: self, state, values, delayed: Vec::new() };
        for variable in &node[INPUTS.len()..] {
            let value = instant.evaluate(variable.value.as_ref().unwrap(), &variable.resets);
            instant.values.push(value);
        }
        while let Some((delay, resets)) = instant.delayed.pop() {
            if let Some(next) = instant.evaluate(&delay.operands[1], resets) {
                instant.state.memories.insert(delay, next);
            }
        }
        node.iter().zip(instant.values).filter(|(variable, _)| variable.is_output).map(|(_, value)| value).collect()
    }
}

fn clock_text(node: &[Variable], clock: Clock) -> String {
    clock.map_or(".".to_owned(), |(sampler, tag)| {
        format!("{} on {}(x{sampler})", clock_text(node, node[sampler].clock), node[sampler].ty.literal(tag))
    })
}

fn expr_text(node: &[Variable], expr: &Expr) -> String {
    let parts: Vec<String> = expr.operands.iter().map(|operand| expr_text(node, operand)).collect();
    let text = match expr.form {
        Form::Literal(ty, value) => ty.literal(value),
        Form::Variable(index) => return format!("x{index}"),
        Form::Binary(operator) => parts.join(&format!(" {operator} ")),
        Form::If => format!("if {} then {} else {}", parts[0], parts[1], parts[2]),
        Form::Fby => parts.join(" fby "),
        Form::ArrowPre => parts.join(" -> pre "),
        Form::Arrow => parts.join(" -> "),
        Form::When => {
            let (sampler, tag) = expr.clock.unwrap();
            format!("{} when {}(x{sampler})", parts[0], node[sampler].ty.literal(tag))
        }
        Form::Merge(sampler) => {
            let branches = node[sampler].ty.tags().iter().zip(parts).map(|(tag, part)| format!(" ({tag} -> {part})"));
            format!("merge x{sampler}{}", branches.collect::<String>())
        }
        Form::Call(rank) => format!("n{rank}({})", parts.join(", ")),
        Form::Pick => format!("[{}][> {} <]", parts[1..].join(", "), parts[0]),
    };
    format!("({text})")
}

/// What each expression remembers, by its address.
#[derive(Default)]
struct State {
    memories: HashMap<*const Expr, i32>,
    instances: HashMap<*const Expr, State>,
}

struct Instant<'a> {
    program: &'a Program,
    state: &'a mut State,
    values: Vec<Option<i32>>,
    /// The delays whose operands are still to be computed.
    delayed: Vec<(&'a Expr, &'a [usize])>,
}

impl<'a> Instant<'a> {
    /// Visits every subexpression, since one under an absent `when` may still be present.
    fn evaluate(&mut self, expr: &'a Expr, resets: &'a [usize]) -> Option<i32> {
        let delays = matches!(expr.form, Form::Fby | Form::ArrowPre);
        if delays {
            self.delayed.push((expr, resets));
        }
        let now = &expr.operands[..if delays { 1 } else { expr.operands.len() }];
        let operands: Vec<Option<i32>> = now.iter().map(|operand| self.evaluate(operand, resets)).collect();
        if expr.clock.is_some_and(|(sampler, tag)| self.values[sampler] != Some(tag)) {
            return None;
        }
        let restarts = resets.iter().any(|&condition| self.values[condition] == Some(1));
        let present: Vec<i32> = operands.into_iter().flatten().collect();
        Some(match expr.form {
            Form::Literal(_, value) => value,
            Form::Variable(index) => self.values[index].unwrap(),
            Form::Binary(operator) => compute(operator, present[0], present[1]),
            Form::If => present[2 - present[0] as usize],
            Form::Fby | Form::ArrowPre => {
                self.state.memories.get(&(expr as _)).copied().filter(|_| !restarts).unwrap_or(present[0])
            }
            Form::Arrow => present[usize::from(self.state.memories.insert(expr, 0).is_some() && !restarts)],
            Form::When | Form::Merge(_) => present[0],
            Form::Call(rank) => {
                let instance = self.state.instances.entry(expr).or_default();
                if restarts {
                    *instance = State::default();
                }
                self.program.step(rank, &present, instance)[0].unwrap()
            }
            Form::Pick => present[1 + present[0].clamp(0, 2) as usize],
        })
    }
}

fn compute(operator: &str, a: i32, b: i32) -> i32 {
    match operator {
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" | "%" if b == 0 => 0,
        "/" => a.wrapping_div(b),
        "%" => a.wrapping_rem(b),
        "<<<" => a << (b & 31),
        ">>>" => a >> (b & 31),
        "<" => (a < b).into(),
        ">=" => (a >= b).into(),
        "=" => (a == b).into(),
        "<>" | "xor" => (a != b).into(),
        "&" | "&&&" => a & b,
        "or" | "|||" => a | b,
        "=>" => (a == 0 || b == 1).into(),
        _ => unreachable!("{operator}"),
    }
}
