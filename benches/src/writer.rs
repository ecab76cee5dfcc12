//! Writing a program in Simple and in C at once. Most lines are the same in both, since the C redefines `int`.

use crate::Twins;

const C_START: &str = "\
#include <stdio.h>
#include <stdlib.h>
#define int long long
#define flt double
#define null 0
";
const C_END: &str = "\
}
#undef int
int main(int count, char **words) { printf(\"%lld\\n\", script(count > 1 ? atoll(words[1]) : 0)); }
";

/// It also makes the random choices, from a fixed seed.
#[derive(Debug)]
pub struct Writer {
    twins: Twins,
    pub(crate) size: usize,
    pub(crate) written: usize,
    state: u64,
}

impl Writer {
    pub(crate) fn new(size: usize) -> Self {
        Self { twins: Twins { simple: String::new(), c: C_START.to_owned() }, size, written: 0, state: 1 }
    }

    pub(crate) fn finish(mut self) -> Twins {
        self.twins.c += C_END;
        self.twins
    }

    pub(crate) fn has_room(&self) -> bool {
        self.written < self.size
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) as usize % bound
    }

    /// Writes lines in which each `$v` is one of the first `variables` variables, `$k` an odd constant, `$s` a shift,
    /// `$u` an update of a variable and `$t` a test, each chosen afresh. In the C, `.` becomes `->` before a name.
    pub(crate) fn lines(&mut self, template: &str, variables: usize) {
        let text = self.fill(template, variables);
        let pieces = text.split('.').enumerate();
        let is_field = |piece: &str| piece.starts_with(char::is_alphabetic);
        let c: String = pieces
            .flat_map(|(index, piece)| {
                [
                    if index == 0 {
                        ""
                    } else if is_field(piece) {
                        "->"
                    } else {
                        "."
                    },
                    piece,
                ]
            })
            .collect();
        self.differently(&text, &c);
    }

    fn fill(&mut self, template: &str, variables: usize) -> String {
        const UPDATES: [&str; 3] =
            ["$v += ($v >> $s) ^ $k;", "$v -= ($v ^ $k) * ($v | 1);", "$v += ($v & $k) + ($v << $s);"];
        const TESTS: [&str; 2] = ["($v & $k) < ($v & $k)", "(($v >> $s) & 7) != 0"];
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (kind, rest) in pieces.map(|piece| piece.split_at(1)) {
            let choice = self.below(usize::MAX);
            text += &match kind {
                "v" => format!("v{}", choice % variables),
                "k" => (choice % 512 * 2 + 3).to_string(),
                "s" => (choice % 20 + 1).to_string(),
                "u" => self.fill(UPDATES[choice % UPDATES.len()], variables),
                _ => self.fill(TESTS[choice % TESTS.len()], variables),
            };
            text += rest;
        }
        text
    }

    pub(crate) fn differently(&mut self, simple: &str, c: &str) {
        self.written += simple.lines().count();
        self.twins.simple.extend([simple, "\n"]);
        self.twins.c.extend([c, "\n"]);
    }

    /// Declares a struct of these integer fields.
    pub(crate) fn record(&mut self, name: &str, fields: &str) {
        self.differently(&format!("struct {name} {{ {fields} }};"), &format!("typedef struct {{ {fields} }} *{name};"));
    }

    pub(crate) fn new_record(&mut self, ty: &str, name: &str) {
        self.differently(&format!("{ty} !{name} = new {ty};"), &format!("{ty} {name} = calloc(1, sizeof *{name});"));
    }

    pub(crate) fn new_array(&mut self, name: &str, length: usize) {
        self.differently(
            &format!("int[] !{name} = new int[{length}];"),
            &format!("int *{name} = calloc({length}, sizeof *{name});"),
        );
    }

    /// A function that gives an integer.
    pub(crate) fn function(&mut self, name: &str, params: &str, body: impl FnOnce(&mut Self)) {
        self.differently(
            &format!("val {name} = {{ {params} ->"),
            &format!("static int {name}({}) {{", params.replace("[] ", " *")),
        );
        body(self);
        self.differently("};", "}");
    }

    /// Declares the variables `v0` and up from `seed`, writes `body`, and returns a mix of them all.
    pub(crate) fn over_variables(&mut self, count: usize, seed: &str, body: impl FnOnce(&mut Self)) {
        (0..count).for_each(|index| self.lines(&format!("int v{index} = ({seed} + {index}) * $k * $k;"), 1));
        body(self);
        (1..count).for_each(|index| self.lines(&format!("v0 = v0 * 3 + v{index};"), 1));
        self.lines("return v0;", 1);
    }

    /// The top level, which comes last.
    pub(crate) fn script(&mut self, variables: usize, body: impl FnOnce(&mut Self)) {
        self.differently("", "static int script(int arg) {");
        self.over_variables(variables, "arg", body);
    }

    /// A script that repeats `template` until it is long enough.
    pub(crate) fn repeat(&mut self, template: &str, variables: usize) {
        self.script(variables, |out| out.fill_with(template, variables));
    }

    pub(crate) fn fill_with(&mut self, template: &str, variables: usize) {
        while self.written + variables < self.size {
            self.lines(template, variables);
        }
    }
}
