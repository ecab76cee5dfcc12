//! Generated programs. The first is like an application; each of the others stresses one cost that could grow too fast.

use crate::writer::Writer;

type Shape = (&'static str, fn(&mut Writer));

/// Each shape's name, and what writes it.
pub const SHAPES: &[Shape] = &[
    ("app", app),
    ("straight", |out| out.repeat("$u", 32)),
    ("branches", |out| out.repeat("if ($t) {\n$u\n$u\n} else {\n$u\n}", 64)),
    ("else_if", else_if),
    ("loops", |out| out.repeat("for (int i = 0, n = $v & 31; i < n; i++) {\n$v += i * $v;\n$u\n}", 16)),
    ("nest", nest),
    ("variables", |out| out.repeat("if ($t) {\n$u\n}", out.size / 3 + 2)),
    ("fields", fields),
    ("calls", calls),
    ("expression", expression),
    ("guards", guards),
];

/// Functions of about thirty lines that share a record and an array, and call earlier ones.
fn app(out: &mut Writer) {
    const VARIABLES: usize = 4;
    const STATEMENTS: [&str; 7] = [
        "$u\n$u",
        "if ($t) {\n$u\n} else if ($t) {\nstate.hits += 1;\n} else {\n$u\n}",
        "for (int i = 0; i < 32; i++) {\n$v += data[i] ^ $k;\n}",
        "for (int i = $v & 15; i > 0; i--) {\nif (data[i] < data[i - 1]) {\ndata[i] = $v;\n}\n}",
        "data[$v & 31] = $v + state.sum;",
        "state.sum = state.sum * $k + $v;\nif (state.sum > state.peak && $t) state.peak = $v;",
        "state.mean = state.mean * 0.5 + ($v & 255);\nif (state.mean > 200.0) $v += ($v & 65535) / $k;",
    ];
    out.record("State", "int hits; int sum; int peak; flt mean;");
    let mut count = 0;
    while count == 0 || out.written + count < out.size {
        out.function(&format!("work{count}"), "int x, int depth, State state, int[] data", |out| {
            out.over_variables(VARIABLES, "x", |out| {
                for _ in 0..3 + out.below(7) {
                    let statement = STATEMENTS[out.below(STATEMENTS.len())];
                    out.lines(statement, VARIABLES);
                }
                let callee = count.saturating_sub(1 + out.below(3));
                out.lines(&format!("if (depth > 0) $v += work{callee}(x + $k, depth - 1, state, data);"), VARIABLES);
            });
        });
        count += 1;
    }
    out.script(1, |out| {
        out.new_record("State", "state");
        out.new_array("data", 32);
        (0..count).for_each(|callee| out.lines(&format!("v0 = work{callee}(v0, v0 & 3, state, data);"), 1));
    });
}

fn else_if(out: &mut Writer) {
    out.script(8, |out| {
        out.lines("for (int round = 0; round < 50; round++) {\nint key = (v0 + round) & 65535;\nif (key == 0) {", 8);
        while out.has_room() {
            let key = out.written * 40_503 % 65_536;
            out.lines(&format!("$u\n}} else if (key == {key}) {{"), 8);
        }
        out.lines("$u\n}\n}", 8);
    });
}

/// Nests twenty deep, whose loops run once in a way that the compiler cannot see.
fn nest(out: &mut Writer) {
    let open: String = (0..20)
        .map(|level| format!("for (int k{level} = 0; k{level} < once[{level}]; k{level}++) {{\n$v += k{level} ^ $v;\n"))
        .collect();
    out.script(64, |out| {
        out.new_array("once", 32);
        out.lines("for (int i = 0; i < 32; i++) once[(i + arg) & 31] = 1;", 1);
        out.fill_with(&(open + &"$u\n}\n".repeat(20)), 64);
    });
}

/// Many alias classes, under many merges. Each object may be one of two.
fn fields(out: &mut Writer) {
    let types = out.size / 40 + 1;
    (0..types).for_each(|ty| {
        out.record(&format!("R{ty}"), "int f0; int f1; int f2; int f3; int f4; int f5; int f6; int f7;")
    });
    out.script(2, |out| {
        for ty in 0..types {
            out.new_record(&format!("R{ty}"), &format!("a{ty}"));
            out.new_record(&format!("R{ty}"), &format!("b{ty}"));
            out.lines(&format!("if ($t) b{ty} = a{ty};"), 2);
        }
        while out.has_room() {
            let [p, q, r] = ["a", "b", "b"].map(|object| format!("{object}{}.f{}", out.below(types), out.below(8)));
            out.lines(&format!("if (({p} ^ v0) & 4) {{\n{q} += $v;\n}} else {{\n{p} -= {r};\n}}\n$v += {r} * $k;"), 2);
        }
    });
}

/// Small functions, each the only caller of the one before.
fn calls(out: &mut Writer) {
    out.function("step0", "int v0, int v1", |out| out.lines("return v0 - v1;", 2));
    let mut last = 0;
    while out.has_room() {
        out.function(&format!("step{}", last + 1), "int v0, int v1", |out| {
            out.lines(&format!("$u\nint below = step{last}(v1, v0);\nreturn below * $k + $v;"), 2)
        });
        last += 1;
    }
    out.script(2, |out| out.lines(&format!("v0 = step{last}(v0, v1);"), 2));
}

fn expression(out: &mut Writer) {
    out.script(16, |out| {
        out.lines("v0 = v1", 16);
        out.fill_with("+ ($v ^ $k) * ($v + $k)", 16);
        out.lines(";", 16);
    });
}

/// Range tests that are repeated on a few values, around the accesses that they make safe.
fn guards(out: &mut Writer) {
    out.script(2, |out| {
        out.new_array("table", 1100);
        (0..8).for_each(|index| out.lines(&format!("int x{index} = ($v >> $s) & 2047;"), 2));
        while out.has_room() {
            let x = format!("x{}", out.below(8));
            out.lines(
                &format!(
                    "if ({x} > $k && {x} < $k) {{\ntable[{x}] += $v;\nif ({x} < 1100) $v += table[{x} - 1] + $k;\n}}"
                ),
                2,
            );
        }
    });
}
