//! Modules: how they are found, what they may hold, and what they hide.

use std::fs;

use shoal_sema::Options;
use shoal_source::Sources;

/// Writes the files to a new folder and checks the first, with `lib` on the search path.
///
/// Gives each error as `CATEGORY in FILE`, or else the files that were read.
fn outcome(files: &[(&str, &str)]) -> String {
    let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut sources = Sources::new();
    let root = sources.load(folder.path().join(files[0].0)).unwrap();
    let checked =
        shoal_sema::check(&mut sources, root, &Options::default().with_directories([folder.path().join("lib")]));
    let name = |file| sources[file].path().strip_prefix(folder.path()).unwrap().display().to_string();
    let describe = |error: &shoal_source::Diagnostic| format!("{} in {}", error.category(), name(error.span().file()));
    match checked.program() {
        Some(_) => checked.files().iter().map(|&file| name(file)).collect::<Vec<_>>().join(" "),
        None => checked.diagnostics().iter().map(describe).collect::<Vec<_>>().join(", "),
    }
}

const GEO: &str = r#"struct Point { int x = ONE; }; val ONE = 1, _hidden = 2; struct _Own {}; {i32 -> i32} _exit = "C";
    var twice = { int n -> n * _hidden; };"#;

#[test]
fn names_lead_to_files() {
    let main =
        "geo.Point p = new geo.Point { x = geo.twice(geo.shapes.SIDES); }; geo._exit(new geo.Point.x + deep.er.k);";
    let files = [
        ("main.smp", main),
        ("geo.smp", GEO),
        ("lib/geo.smp", "not read"),
        ("geo/shapes.smp", "val SIDES = geo.ONE + 2;"),
        ("lib/deep/er.smp", "val k = 1;"),
        ("unused.smp", "not read"),
    ];
    assert_eq!(outcome(&files), "main.smp geo.smp geo/shapes.smp lib/deep/er.smp");
}

#[test]
fn a_declaration_wins_over_a_file() {
    assert_eq!(outcome(&[("main.smp", "geo.k; struct geo { val k = 1; };"), ("geo.smp", "not read")]), "main.smp");
    let files = [("main.smp", "geo.shapes + 1;"), ("geo.smp", "val shapes = 1;"), ("geo/shapes.smp", "not read")];
    assert_eq!(outcome(&files), "main.smp geo.smp");
}

#[test]
fn modules_may_refer_to_each_other_and_to_the_root() {
    let even = "struct T {}; val test = { T t, int n -> n ? odd.test(t, n - 1) : 1; };";
    let odd = "val test = { even.T t, int n -> n ? even.test(t, n - 1) : 0; };";
    assert_eq!(outcome(&[("even.smp", even), ("odd.smp", odd)]), "even.smp odd.smp");
}

#[test]
fn a_long_chain_of_modules_is_not_deep() {
    let mut files: Vec<_> = (0..1000).map(|n| (format!("m{n}.smp"), format!("val k = m{}.k + 1;", n + 1))).collect();
    files.push(("m1000.smp".to_owned(), "val k = 0;".to_owned()));
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    assert!(outcome(&files).ends_with("m999.smp m1000.smp"));
}

#[test]
fn errors_name_the_right_file() {
    for (main, geo, wanted) in [
        ("geo._hidden;", GEO, "private-name in main.smp"),
        ("geo._Own? o;", GEO, "private-name in main.smp"),
        ("geo.missing;", GEO, "undefined-name in main.smp"),
        ("geo.Missing? m;", GEO, "undefined-type in main.smp"),
        ("return geo;", GEO, "undefined-name in main.smp"),
        ("geo.ONE = 2;", GEO, "final-assignment in main.smp"),
        ("struct Point {}; Point p = new geo.Point;", GEO, "type-mismatch in main.smp"),
        ("geo.k;", "val k = 1; k + 1;", "module in geo.smp"),
        ("geo.k;", "int k = 1;", "module in geo.smp"),
        ("geo.k;", "val k = new int[1]#;", "capture in main.smp, module in geo.smp"),
        ("new geo.T;", "struct T { int a; a++; };", "capture in main.smp, module in geo.smp"),
        ("geo.k;", "val k = ;", "syntax in geo.smp"),
        ("val mine = 1; geo.f();", "val f = { -> mine; };", "undefined-name in geo.smp"),
        ("geo.f();", "val f = { -> __load(0); };", "undefined-name in geo.smp"),
    ] {
        assert_eq!(outcome(&[("main.smp", main), ("geo.smp", geo)]), wanted, "{main}");
    }
}
