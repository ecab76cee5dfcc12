//! `shoal explore` on each language. The page itself is tested in its own crate.

use serde_json::Value;

use crate::support::{Done, Sandbox, repository};

const DOT: &str = "// </script>
val dot = { int[] a ->
    int sum = 0, j = 0;
    for (int i = 0; i < a#; i++) { sum += a[i] * a[j]; j++; }
    return sum;
};";

/// The data of a page that is too small to be compressed.
struct Page {
    overview: Value,
    recordings: Vec<Value>,
}

impl Page {
    fn of(file: &str, text: &str) -> Self {
        let page = Sandbox::with(&[(file, text)]).run(&format!("shoal explore {file} -o -")).success();
        let (_, rest) = page.split_once("id=\"data\">").unwrap();
        let mut lines = rest[..rest.find('<').unwrap()].lines().map(|line| serde_json::from_str(line).unwrap());
        Self { overview: lines.next().unwrap(), recordings: lines.collect() }
    }

    /// In the order of the menu. The page opens on the first.
    fn functions(&self) -> &[Value] {
        self.overview["functions"].as_array().unwrap()
    }

    /// The step and text of each note on a function.
    fn notes(&self, rank: usize) -> Vec<(usize, &str)> {
        let notes = self.recordings[rank][2].as_array().unwrap().iter();
        notes.map(|note| (note[0].as_u64().unwrap() as usize, note[1][0].as_str().unwrap())).collect()
    }
}

#[test]
fn simple_shows_its_source_reasons_and_assembly() {
    let page = Sandbox::with(&[("dot.smp", DOT)]).run("shoal explore --function dot dot.smp -o -").success();
    for wanted in ["// \\u003c/script>", "take the same steps", "this check cannot fail", "\"  imul "] {
        assert!(page.contains(wanted), "the page lacks {wanted}");
    }
}

#[test]
fn a_page_opens_on_what_the_user_wrote() {
    let nodes = "node first(x : int) returns (y : int) let y = x * x + (0 fby y) tel\n\
        node second(x : int) returns (y : int) let y = first(x) tel";
    for (file, text, main) in [
        ("a.smp", "val f = { int x -> return x * x; }; return f(arg);", "script"),
        ("a.smp", "val main = { -> sys.io.println(1); return 0; };", "script.main"),
        ("a.smp", DOT, "dot"),
        ("a.ept", nodes, "second.step"),
        ("a.ept", &nodes.replace("first", "main"), "main.step"),
    ] {
        assert_eq!(Page::of(file, text).functions()[0]["name"], main);
    }
}

#[test]
fn the_library_comes_after_the_users_functions_each_with_its_own_file() {
    let page = Page::of("a.smp", "val show = { int x -> sys.io.println(x); }; show(arg); show(1); return 0;");
    let mut origins: Vec<_> = page.functions().iter().map(|function| &function["origin"]).collect();
    origins.dedup();
    assert_eq!(origins, ["user", "library", "generated"]);
    for function in page.functions().iter().filter(|function| function["origin"] == "library") {
        let path = page.overview["sources"][function["file"].as_u64().unwrap() as usize]["path"].as_str().unwrap();
        let module = path.trim_start_matches("<built-in>/").trim_end_matches("smp").replace('/', ".");
        let name = function["name"].as_str().unwrap();
        assert!(name.starts_with(&module) || !name.starts_with("sys."), "{name} is not in {path}");
    }
}

#[test]
fn a_note_is_on_the_function_that_changed() {
    let text = "fn leaf(a: i64) -> i64 {\nb = iadd a, 1\nreturn b\n}\nimport fn outside(i64) -> i64\n\
        export fn f(a: i64) -> i64 {\nb = call outside(a)\nreturn b\n}\n\
        export fn g(a: i64) -> i64 {\nb = call leaf(a)\nreturn b\n}";
    let pages = [Page::of("a.ir", text), Page::of("a.smp", "sys.io.println(arg); return 0;")];
    for page in &pages {
        let mut count = 0;
        for (rank, function) in page.functions().iter().enumerate() {
            for (step, note) in page.notes(rank).into_iter().filter(|(_, note)| note.starts_with("inlined")) {
                assert_ne!(function["steps"][step], function["steps"][step - 1], "{}: {note}", function["name"]);
                count += 1;
            }
        }
        assert!(count > 0 && count == page.overview["inlinings"].as_array().unwrap().len());
    }
}

#[test]
fn heptagon_opens_on_what_merged_in_any_node() {
    let program = "node sum(x : int) returns (a, b : int) let\n a = x + (0 fby a);\n b = (0 fby b) + x tel\n\
        node top(x : int) returns (a, b : int) let (a, b) = sum(x) tel";
    let page = Page::of("sum.ept", program);
    for function in &page.recordings[..2] {
        let mut notes = function[2].as_array().unwrap().iter();
        let note = notes.find(|note| note[1][0].as_str().unwrap().starts_with("merged into a: b")).unwrap();
        assert_eq!((&note[0], &note[1][2][1]), (&0.into(), &3.into()), "its step and line");
    }

    let thermostat = std::fs::read_to_string(repository("examples/thermostat/thermostat.ept")).unwrap();
    let page = Page::of("thermostat.ept", &thermostat);
    assert_eq!(page.functions()[0]["name"], "control.step");
    assert!(page.notes(0).iter().any(|&(step, note)| step == 0 && note.starts_with("merged into smooth")));
}

#[test]
fn ir_is_its_own_source() {
    let text = "file 0 \"gone.smp\"\nexport fn f(a: i64) -> i64 {\n    b = imul a, a @90:1\n    return b\n}";
    let rows = Page::of("f.ir", text).recordings[0].to_string();
    assert!(rows.contains("[1,3,5]") && !rows.contains("[0,90,1]"));
}

#[test]
fn refused_threads_do_not_change_the_page() {
    let body: String = (0..1500).map(|step| format!("x{} = imul x{step}, x0\n", step + 1)).collect();
    let text: String = (0..3).map(|n| format!("export fn f{n}(x0: i64) -> i64 {{\n{body}return x1500\n}}\n")).collect();
    let sandbox = Sandbox::with(&[("a.ir", &text)]);
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_shoal"));
    // No system grants a thread this much stack.
    command.args(["explore", "-O0", "-j4", "a.ir", "-o", "-"]).env("RUST_MIN_STACK", (1_u64 << 60).to_string());
    assert!(Done::of(&mut command).success() == sandbox.run("shoal explore -O0 -j1 a.ir -o -").success());
}

#[test]
fn an_unknown_function_is_refused() {
    let sandbox = Sandbox::with(&[("dot.smp", DOT)]);
    sandbox.run("shoal explore --function dott dot.smp -o page.html").fails(2, "did you mean `dot`?");
    assert!(!sandbox.path("page.html").exists());
}
