use shoal_ir_graph::text;

fn suits(arms: usize, after_each: &str) -> bool {
    let cases: String = (0..arms).map(|n| format!("[{n}] a{n}, ")).collect();
    let bodies: String = (0..arms).map(|n| format!("a{n}:\nstore [p + {n}], k\n{after_each}\n")).collect();
    let source = format!(
        "export fn f(p: ptr) {{\njump top\ntop:\nk = load.i64 [p]\nswitch k, {cases}else end\n{bodies}end:\nreturn\n}}"
    );
    let module = text::parse(&source).unwrap();
    shoal_opt_gcm::suits_plain_schedule(module.graphs().next().unwrap().1)
}

#[test]
fn only_a_wide_switch_in_a_loop_needs_code_motion() {
    assert!(!suits(30, "jump top"));
    assert!(suits(30, "jump end") && suits(5, "jump top"));
}
