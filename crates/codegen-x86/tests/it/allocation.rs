//! Random functions that strain the register allocator, against the interpreter and regalloc2's checker.

use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::FuncId;

use crate::{Native, all_options, fixed};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick(&mut self, choices: &[impl ToString]) -> String {
        choices[self.below(choices.len())].to_string()
    }
}

/// Writes structured code over variables, which it keeps in SSA form. Variable 0 is the fuel that ends every loop.
struct Generator {
    random: Random,
    text: String,
    names: usize,
    block: String,
    ints: usize,
    variables: Vec<String>,
    allows_irreducible: bool,
}

impl Generator {
    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn value(&mut self, expression: String) -> String {
        let name = self.fresh("v");
        self.text += &format!("{name} = {expression}\n");
        name
    }

    fn begin(&mut self, block: &str) {
        self.text += &format!("{block}:\n");
        self.block = block.to_owned();
    }

    fn int(&mut self) -> String {
        match self.random.below(8) {
            0 => self.random.pick(&["i64 0", "i64 1", "i64 7", "i64 -1", "i64 4294967295", "i64 81985529216486895"]),
            _ => self.random.pick(&self.variables[..self.ints]),
        }
    }

    fn float(&mut self) -> String {
        if self.random.below(6) == 0 {
            self.random.pick(&["0.0", "1.5", "-3.0"])
        } else {
            self.random.pick(&self.variables[self.ints..])
        }
    }

    fn condition(&mut self) -> String {
        let (op, a, b) = (self.random.pick(&["slt", "ult", "sle"]), self.int(), self.int());
        self.value(format!("{op} {a}, {b}"))
    }

    fn assignment(&mut self) {
        let target = 1 + self.random.below(self.variables.len() - 1);
        let (a, b, x, y) = (self.int(), self.int(), self.float(), self.float());
        let expression = match (target < self.ints, self.random.below(12)) {
            (true, 0) => return self.variables[target] = a,
            (false, 0) => return self.variables[target] = x,
            (true, 1) => format!("call mix({})", (0..8).map(|_| self.int()).collect::<Vec<_>>().join(", ")),
            (true, 2) => format!("select {}, {a}, {b}", self.condition()),
            (true, 7) => {
                let (condition, other) = (self.condition(), 1 + self.random.below(self.ints - 1));
                self.variables[other] = self.value(format!("select {condition}, {b}, {a}"));
                format!("select {condition}, {a}, {b}")
            }
            (true, 3) => format!("ftos.i64 {x}"),
            (true, 4 | 5) => {
                format!("{} {a}, {b}", self.random.pick(&["sdiv", "srem", "urem", "umulhi", "shl", "sar", "rotl"]))
            }
            (true, 6) => {
                let narrow = self.value(format!("trunc.i32 {a}"));
                format!("{}.i64 {narrow}", self.random.pick(&["zext", "sext"]))
            }
            (true, _) => format!("{} {a}, {b}", self.random.pick(&["iadd", "iadd", "isub", "imul", "xor", "and"])),
            (false, 1) => format!("call blend({x}, {a}, {y})"),
            (false, 2) => format!("select {}, {x}, {y}", self.condition()),
            (false, 3) => format!("stof.f64 {a}"),
            (false, _) => format!("{} {x}, {y}", self.random.pick(&["fadd", "fsub", "fmul"])),
        };
        self.variables[target] = self.value(expression);
    }

    fn statements(&mut self, depth: usize) {
        for _ in 0..self.random.below(6) {
            match self.random.below(if depth == 0 { 1 } else { 7 }) {
                4 | 5 => self.choice(depth - 1),
                6 => self.repetition(depth - 1),
                _ => self.assignment(),
            }
        }
    }

    fn exit(&self) -> (String, Vec<String>) {
        (self.block.clone(), self.variables.clone())
    }

    fn phi(&self, variable: usize, exits: &[(String, Vec<String>)]) -> String {
        let inputs: Vec<_> = exits.iter().map(|(block, values)| format!("{block}: {}", values[variable])).collect();
        format!("phi.{} {}", if variable < self.ints { "i64" } else { "f64" }, inputs.join(", "))
    }

    fn merge(&mut self, block: &str, exits: &[(String, Vec<String>)]) {
        self.begin(block);
        self.variables.clone_from(&exits[0].1);
        for variable in (0..self.variables.len()).filter(|&n| exits.iter().any(|exit| exit.1[n] != exits[0].1[n])) {
            self.variables[variable] = self.value(self.phi(variable, exits));
        }
    }

    fn choice(&mut self, depth: usize) {
        let arms: Vec<String> = (0..if self.random.below(5) == 0 { 7 } else { 2 }).map(|_| self.fresh("b")).collect();
        let ending = if let [yes, no] = &arms[..] {
            format!("branch {}, {yes}, {no} {}\n", self.condition(), self.random.pick(&["", "", "likely", "unlikely"]))
        } else {
            let key = self.int();
            let cases: String = arms[1..].iter().enumerate().map(|(key, arm)| format!("[{key}] {arm}, ")).collect();
            format!("switch {}, {cases}else {}\n", self.value(format!("and {key}, 7")), arms[0])
        };
        self.text += &ending;
        let (before, after, mut exits) = (self.variables.clone(), self.fresh("b"), Vec::new());
        for (index, arm) in arms.iter().enumerate() {
            self.variables.clone_from(&before);
            self.begin(arm);
            self.statements(depth);
            if index > 0 && self.random.below(12) == 0 {
                self.finish();
            } else {
                self.text += &format!("jump {after}\n");
                exits.push(self.exit());
            }
        }
        self.merge(&after, &exits);
    }

    /// A loop that tests in its middle, and may have a second way in.
    fn repetition(&mut self, depth: usize) {
        let [header, body, after, front, side, middle] = [(); 6].map(|()| self.fresh("b"));
        let mut side_entry = None;
        if self.allows_irreducible && self.random.below(2) == 0 {
            let condition = self.condition();
            self.text += &format!("branch {condition}, {front}, {side}\n{side}:\njump {middle}\n");
            side_entry = Some((side, self.variables.clone()));
            self.begin(&front);
        }
        self.text += &format!("jump {header}\n");
        let entry = self.exit();
        self.begin(&header);
        let phis_at = self.text.len();
        let carried: Vec<usize> = (0..self.variables.len()).filter(|&n| n == 0 || self.random.below(3) > 0).collect();
        carried.iter().for_each(|&variable| self.variables[variable] = self.fresh("v"));
        let phis = self.variables.clone();
        self.statements(depth);
        let fuel = self.value(format!("iadd {}, -1", self.variables[0]));
        let (low, stays) = (self.value(format!("and {fuel}, 3")), self.fresh("v"));
        self.text += &format!("{stays} = ne {low}, 0\n");
        let has_fuel = self.value(format!("slt i64 0, {fuel}"));
        let goes_on = self.value(format!("and {stays}, {has_fuel}"));
        self.text += &format!("branch {goes_on}, {body}, {after}\n");
        self.variables[0] = fuel;
        let at_exit = self.variables.clone();
        self.begin(&body);
        if let Some(side_entry) = side_entry {
            self.text += &format!("jump {middle}\n");
            self.merge(&middle, &[self.exit(), side_entry]);
        }
        self.statements(depth);
        self.text += &format!("jump {header}\n");
        let exits = [entry, self.exit()];
        let phis: String = carried.iter().map(|&n| format!("{} = {}\n", phis[n], self.phi(n, &exits))).collect();
        self.text.insert_str(phis_at, &phis);
        self.variables = at_exit;
        self.begin(&after);
    }

    fn finish(&mut self) {
        let mut sum = "i64 0".to_owned();
        for (index, mut variable) in self.variables.clone().into_iter().enumerate() {
            if index >= self.ints {
                variable = self.value(format!("ftos.i64 {variable}"));
            }
            let scaled = self.value(format!("imul {sum}, 31"));
            sum = self.value(format!("iadd {scaled}, {variable}"));
        }
        if self.random.below(2) == 0 {
            sum = self.value(format!("call_indirect.i64 &last(b, {sum})"));
        }
        self.text += &format!("return {sum}\n");
    }
}

fn generate(seed: u64) -> String {
    let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let (ints, floats) = (3 + random.below(20), 1 + random.below(4) * random.below(7));
    let (block, variables, allows_irreducible) = ("entry".into(), vec!["i64 40".into()], seed.is_multiple_of(4));
    let mut generator = Generator { random, text: String::new(), names: 0, block, ints, variables, allows_irreducible };
    for index in 1..ints + floats {
        let mut value = generator.value(format!("imul {}, {}", ["a", "b"][index % 2], 2 * index + 11));
        if index >= ints {
            value = generator.value(format!("stof.f64 {value}"));
        }
        generator.variables.push(value);
    }
    (0..3).for_each(|_| generator.statements(3));
    generator.finish();
    format!("export fn f(a: i64, b: i64) -> i64 {{\nentry:\n{}}}\n{CALLEES}", generator.text)
}

const CALLEES: &str = "
    fn mix(a: i64, b: i64, c: i64, d: i64, e: i64, f: i64, g: i64, h: i64) -> i64 {
        s = isub a, b
        t = isub c, d
        u = isub e, f
        v = isub g, h
        w = imul s, t
        x = xor u, w
        y = isub x, v
        return y
    }
    fn last(a: i64, b: i64) -> i64 {
        r = isub b, a
        return r
    }
    fn blend(x: f64, n: i64, y: f64) -> f64 {
        z = stof.f64 n
        d = fsub x, y
        r = fadd d, z
        return r
    }";

fn check(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let source = generate(seed);
        let module = fixed(&source);
        let mut interpreter = Interpreter::new(&module, Imports::new()).unwrap();
        for options in all_options() {
            let mut native = Native::new(&module, &options);
            for arguments in [[1, 2], [-77, 1 << 40], [987_654_321, -5]] {
                let expected = interpreter.call(FuncId::new(0), &arguments).unwrap();
                assert_eq!(native.call("f", &arguments).unwrap(), expected, "seed {seed}, {options:?}\n{source}");
            }
        }
    }
}

#[test]
fn random_functions_run_as_they_are_interpreted() {
    check(0..24);
}

#[test]
#[ignore = "takes minutes"]
fn many_random_functions_run_as_they_are_interpreted() {
    check(24..1500);
}
