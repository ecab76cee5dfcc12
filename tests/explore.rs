//! `shoal explore` on each language. The page itself is tested in its own crate.

use crate::support::Sandbox;

const DOT: &str = "// </script>
val dot = { int[] a ->
    int sum = 0, j = 0;
    for (int i = 0; i < a#; i++) { sum += a[i] * a[j]; j++; }
    return sum;
};";

#[test]
fn simple_shows_its_source_reasons_and_assembly() {
    let page = Sandbox::with(&[("dot.smp", DOT)]).run("shoal explore --function dot dot.smp -o -").success();
    for wanted in ["// \\u003c/script>", "take the same steps", "this check cannot fail", "\"  imul "] {
        assert!(page.contains(wanted), "the page lacks {wanted}");
    }
}

#[test]
fn heptagon_shows_which_variables_merged() {
    let program = "node sum(x : int) returns (a, b : int) let a = x + (0 fby a); b = (0 fby b) + x tel";
    assert!(
        Sandbox::with(&[("sum.ept", program)]).run("shoal explore sum.ept -o -").success().contains("merged into a: b")
    );
}

#[test]
fn ir_is_its_own_source() {
    let text = "file 0 \"gone.smp\"\nexport fn f(a: i64) -> i64 {\n    b = imul a, a @90:1\n    return b\n}";
    let page = Sandbox::with(&[("f.ir", text)]).run("shoal explore f.ir -o -").success();
    assert!(page.contains("\"at\":[1,3,5]") && !page.contains("[0,90,1]"));
}

#[test]
fn an_unknown_function_is_refused() {
    let sandbox = Sandbox::with(&[("dot.smp", DOT)]);
    sandbox.run("shoal explore --function dott dot.smp -o page.html").fails(2, "did you mean `dot`?");
    assert!(!sandbox.path("page.html").exists());
}
