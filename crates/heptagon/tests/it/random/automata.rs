//! Random nests of automata and other control structures, each beside a near twin, and an interpreter for them.
//!
//! The interpreter walks only the active branches, and knows nothing of clocks or of the translation.

use std::collections::HashMap;

use crate::support::{accept, minimized, run};

/// How many variables the original defines. Its twin defines as many more.
const HALF: usize = 3;

/// Gives a number below its argument.
pub(crate) type Choose<'a> = &'a mut dyn FnMut(usize) -> usize;

/// Checks the traces of one program: as written, minimized, and printed. Returns how many delays were removed.
pub(crate) fn check(choose: Choose<'_>) -> usize {
    let mut record = Vec::new();
    let mut recording = |bound| {
        record.push(choose(bound));
        record[record.len() - 1]
    };
    let mut body = Generator { choose: &mut recording, first: 0 }.nest();
    // The twin repeats the choices, but in half of the programs one of them differs.
    let (mut repeated, faithful) = (0, choose(2 * record.len()));
    let mut replaying = |bound| {
        repeated += 1;
        record.get(repeated - 1).filter(|_| repeated - 1 != faithful).map_or_else(|| choose(bound), |old| old % bound)
    };
    body.extend(Generator { choose: &mut replaying, first: HALF }.nest());

    let outputs: Vec<String> = (0..2 * HALF).map(|var| format!("last y{var} : int = {}", var % HALF)).collect();
    let text = format!(
        "node sum(x : int) returns (s : int) let s = x + (0 fby s) tel
node main(x : int; c0, c1, c2 : bool) returns ({})\nlet\n{}\ntel",
        outputs.join("; "),
        block_text(&body)
    );
    let mut model = Model { now: std::array::from_fn(|var| (var % HALF) as i32), ..Model::default() };
    let (mut input, mut expected) = (String::new(), String::new());
    for _ in 0..30 {
        (model.x, model.flags) = (choose(7) as i32 - 2, [0; 3].map(|_| choose(3) == 0));
        input += &format!("{} {}\n", model.x, model.flags.map(|flag| flag.to_string()).join(" "));
        expected += &(model.step(&body).map(|value| value.to_string()).join(" ") + "\n");
    }

    let (sources, mut program) = accept(&text);
    assert_eq!(run(&sources, &program, "main", &input), expected, "as written:\n{text}");
    let report = program.minimize().pop().unwrap();
    assert_eq!(run(&sources, &program, "main", &input), expected, "minimized:\n{text}");
    let (sources, reread) = accept(&minimized(&text));
    assert_eq!(run(&sources, &reread, "main", &input), expected, "printed:\n{text}");
    report.before().delays - report.after().delays
}

enum Expr {
    Literal(i32),
    Input,
    Last(usize),
    Current(usize),
    Add(Box<[Expr; 2]>),
    Fby(i32, Box<Expr>),
    Arrow(Box<[Expr; 2]>),
    Sum { argument: Box<Expr>, is_inlined: bool },
}

enum Test {
    Flag(usize),
    IsEven(Expr),
}

/// A condition, whether it restarts its target, and the target.
type Exit = (Test, bool, usize);

struct State {
    body: Vec<Equation>,
    until: Vec<Exit>,
    unless: Vec<Exit>,
}

enum Equation {
    Define(usize, Expr),
    Reset(Vec<Equation>, Test),
    If(Test, [Vec<Equation>; 2]),
    /// The default is last.
    Present(Vec<Test>, Vec<Vec<Equation>>),
    Automaton(Vec<State>),
}

/// What an expression may use.
#[derive(Clone, Copy, PartialEq)]
enum Freedom {
    Stateless,
    Stateful,
    /// Nothing waits for its value, so it may also read the current variables.
    Late,
}

struct Generator<'a> {
    choose: Choose<'a>,
    first: usize,
}

impl Generator<'_> {
    fn pick(&mut self, bound: usize) -> usize {
        (self.choose)(bound)
    }

    fn nest(&mut self) -> Vec<Equation> {
        let vars: Vec<usize> = (self.first..self.first + HALF).collect();
        let states = self.states(&vars, 2);
        // No exit leads to this state. It only leaves no variable without an equation.
        let all = vars.iter().map(|&var| Equation::Define(var, self.expr(Freedom::Stateful, 2))).collect();
        let last = State { body: all, until: vec![(Test::Flag(0), true, 0)], unless: Vec::new() };
        vec![Equation::Automaton(states.into_iter().chain([last]).collect())]
    }

    /// Defines some of `vars`.
    fn block(&mut self, vars: &[usize], depth: usize) -> Vec<Equation> {
        let (plain, nested) = vars.split_at(if depth == 0 { vars.len() } else { self.pick(vars.len() + 1) / 2 });
        let mut block = Vec::new();
        for &var in plain {
            block.extend((self.pick(4) > 0).then(|| Equation::Define(var, self.expr(Freedom::Stateful, 2))));
        }
        block.extend((!nested.is_empty()).then(|| self.structure(nested, depth - 1)));
        block
    }

    fn structure(&mut self, vars: &[usize], depth: usize) -> Equation {
        match self.pick(6) {
            0 => Equation::Reset(self.block(vars, depth), self.test(Freedom::Stateful)),
            1 => Equation::If(self.test(Freedom::Stateful), [(); 2].map(|()| self.block(vars, depth))),
            2 => {
                let tests: Vec<Test> = (0..=self.pick(3)).map(|_| self.test(Freedom::Stateless)).collect();
                let arms = (0..=tests.len()).map(|_| self.block(vars, depth)).collect();
                Equation::Present(tests, arms)
            }
            _ => Equation::Automaton(self.states(vars, depth)),
        }
    }

    fn states(&mut self, vars: &[usize], depth: usize) -> Vec<State> {
        let count = 1 + self.pick(3);
        let exits = |this: &mut Self, most, freedom| {
            (0..this.pick(most)).map(|_| (this.test(freedom), this.pick(3) > 0, this.pick(count))).collect()
        };
        let state = |_| State {
            body: self.block(vars, depth),
            until: exits(self, 4, Freedom::Late),
            unless: exits(self, 2, Freedom::Stateless),
        };
        (0..count).map(state).collect()
    }

    fn test(&mut self, freedom: Freedom) -> Test {
        if self.pick(3) > 0 { Test::Flag(self.pick(3)) } else { Test::IsEven(self.expr(freedom, 1)) }
    }

    fn expr(&mut self, freedom: Freedom, depth: usize) -> Expr {
        let forms = if depth == 0 {
            3
        } else if freedom == Freedom::Stateless {
            4
        } else {
            9
        };
        match self.pick(forms) {
            0 => Expr::Literal(self.pick(4) as i32),
            1 if freedom == Freedom::Late => Expr::Current(self.first + self.pick(HALF)),
            1 => Expr::Input,
            2 => Expr::Last(self.first + self.pick(HALF)),
            3 => Expr::Add([(); 2].map(|()| self.expr(freedom, depth - 1)).into()),
            4 => Expr::Arrow([(); 2].map(|()| self.expr(freedom, depth - 1)).into()),
            5 | 6 => Expr::Fby(self.pick(9) as i32, self.expr(Freedom::Late, depth - 1).into()),
            _ => Expr::Sum { argument: self.expr(freedom, depth - 1).into(), is_inlined: self.pick(2) == 0 },
        }
    }
}

fn block_text(block: &[Equation]) -> String {
    block.iter().map(equation_text).collect::<Vec<_>>().join(";\n")
}

fn equation_text(equation: &Equation) -> String {
    match equation {
        Equation::Define(var, value) => format!("y{var} = {}", expr_text(value)),
        Equation::Reset(body, test) => format!("reset {} every {}", block_text(body), test_text(test)),
        Equation::If(test, [yes, no]) => {
            format!("if {} then {} else {} end", test_text(test), block_text(yes), block_text(no))
        }
        Equation::Present(tests, arms) => {
            let arm = |(test, body): (_, &Vec<_>)| format!("| {} do {}\n", test_text(test), block_text(body));
            format!(
                "present {} default do {} end",
                tests.iter().zip(arms).map(arm).collect::<String>(),
                block_text(&arms[tests.len()])
            )
        }
        Equation::Automaton(states) => {
            let exits = |keyword: &str, exits: &[Exit]| {
                let exit = |(test, restarts, target): &Exit| {
                    format!("| {} {} S{target} ", test_text(test), if *restarts { "then" } else { "continue" })
                };
                if exits.is_empty() {
                    String::new()
                } else {
                    format!("\n{keyword} {}", exits.iter().map(exit).collect::<String>())
                }
            };
            let state = |(rank, State { body, until, unless }): (usize, &State)| {
                format!("\nstate S{rank} do {}{}{}", block_text(body), exits("until", until), exits("unless", unless))
            };
            format!("automaton {}\nend", states.iter().enumerate().map(state).collect::<String>())
        }
    }
}

fn test_text(test: &Test) -> String {
    match test {
        Test::Flag(rank) => format!("c{rank}"),
        Test::IsEven(value) => format!("{} % 2 = 0", expr_text(value)),
    }
}

fn expr_text(expr: &Expr) -> String {
    match expr {
        Expr::Literal(value) => value.to_string(),
        Expr::Input => "x".to_owned(),
        Expr::Last(var) => format!("(last y{var})"),
        Expr::Current(var) => format!("y{var}"),
        Expr::Add(sides) => format!("({} + {})", expr_text(&sides[0]), expr_text(&sides[1])),
        Expr::Arrow(sides) => format!("({} -> {})", expr_text(&sides[0]), expr_text(&sides[1])),
        Expr::Fby(first, then) => format!("({first} fby {})", expr_text(then)),
        Expr::Sum { argument, is_inlined } => {
            format!("({}sum({}))", if *is_inlined { "inlined " } else { "" }, expr_text(argument))
        }
    }
}

/// What is done once all variables have their values.
enum Late<'a> {
    Delay(&'a Expr, &'a Expr),
    Until(&'a [State], usize),
}

#[derive(Default)]
struct Model<'a> {
    x: i32,
    flags: [bool; 3],
    before: [i32; 2 * HALF],
    now: [i32; 2 * HALF],
    memories: HashMap<*const Expr, i32>,
    /// The state that each automaton goes to, and whether that restarts it.
    entries: HashMap<*const State, (usize, bool)>,
    late: Vec<(Late<'a>, bool)>,
}

impl<'a> Model<'a> {
    fn step(&mut self, body: &'a [Equation]) -> [i32; 2 * HALF] {
        self.before = self.now;
        self.block(body, false);
        while let Some((late, restarts)) = self.late.pop() {
            match late {
                Late::Delay(delay, operand) => {
                    let next = self.expr(operand, restarts);
                    self.memories.insert(delay, next);
                }
                Late::Until(states, active) => {
                    let entry = self.first_exit(&states[active].until, restarts).unwrap_or((active, false));
                    self.entries.insert(states.as_ptr(), entry);
                }
            }
        }
        self.now
    }

    fn block(&mut self, block: &'a [Equation], restarts: bool) {
        for equation in block {
            match equation {
                Equation::Define(var, value) => self.now[*var] = self.expr(value, restarts),
                Equation::Reset(body, test) => {
                    let fires = self.test(test, restarts);
                    self.block(body, restarts || fires);
                }
                Equation::If(test, sides) => {
                    let side = usize::from(!self.test(test, restarts));
                    self.block(&sides[side], restarts);
                }
                Equation::Present(tests, arms) => {
                    let arm = tests.iter().position(|test| self.test(test, restarts)).unwrap_or(tests.len());
                    self.block(&arms[arm], restarts);
                }
                Equation::Automaton(states) => {
                    let start = self.entries.get(&states.as_ptr()).copied().filter(|_| !restarts).unwrap_or((0, false));
                    let (active, is_entered) = self.first_exit(&states[start.0].unless, restarts).unwrap_or(start);
                    self.block(&states[active].body, restarts || is_entered);
                    self.late.push((Late::Until(states, active), restarts || is_entered));
                }
            }
        }
    }

    /// Every condition is computed, so that the state of each advances.
    fn first_exit(&mut self, exits: &'a [Exit], restarts: bool) -> Option<(usize, bool)> {
        let taken: Vec<&Exit> = exits.iter().filter(|exit| self.test(&exit.0, restarts)).collect();
        taken.first().map(|&&(_, is_entered, target)| (target, is_entered))
    }

    fn test(&mut self, test: &'a Test, restarts: bool) -> bool {
        match test {
            Test::Flag(rank) => self.flags[*rank],
            Test::IsEven(value) => self.expr(value, restarts) % 2 == 0,
        }
    }

    fn expr(&mut self, expr: &'a Expr, restarts: bool) -> i32 {
        let remembered = self.memories.get(&std::ptr::from_ref(expr)).copied().filter(|_| !restarts);
        match expr {
            Expr::Literal(value) => *value,
            Expr::Input => self.x,
            Expr::Last(var) => self.before[*var],
            Expr::Current(var) => self.now[*var],
            Expr::Add(sides) => self.expr(&sides[0], restarts).wrapping_add(self.expr(&sides[1], restarts)),
            Expr::Arrow(sides) => {
                self.memories.insert(expr, 0);
                sides.each_ref().map(|side| self.expr(side, restarts))[usize::from(remembered.is_some())]
            }
            Expr::Fby(first, then) => {
                self.late.push((Late::Delay(expr, then), restarts));
                remembered.unwrap_or(*first)
            }
            Expr::Sum { argument, .. } => {
                let sum = self.expr(argument, restarts).wrapping_add(remembered.unwrap_or(0));
                self.memories.insert(expr, sum);
                sum
            }
        }
    }
}
