//! What a user does with the page, and must then see.
//!
//! These need `chromium` on the path: run them with `cargo test -p shoal-explorer -- --ignored`.

use shoal_explorer::Explorer;

use crate::chromium::{CONTROL, Point, SHIFT, Tab};
use crate::recordings::{HOSTILE, calls, counter, long};

const STEP: &str = "#steps [aria-current]";
const FUNCTION: &str = "#functions option:checked";

#[track_caller]
fn assert_near(found: Point, wanted: Point) {
    assert!((found[0] - wanted[0]).hypot(found[1] - wanted[1]) < 2.0, "{found:?} is not {wanted:?}");
}

#[test]
#[ignore = "needs Chromium"]
fn the_panes_follow_keys_and_clicks() {
    let mut tab = Tab::open(&counter());
    tab.see(STEP, &["parse"]);
    tab.see("#graph path.loop", &[""]);
    tab.see("#graph .edge.memory", &[""]);
    assert_eq!(tab.evaluate("nodesOverlap()"), false);

    tab.click("#ir .row", "and");
    tab.see("#source .chosen", &["(i & 7)"]);
    tab.see("#source mark", &["("]);
    tab.see("#graph .chosen", &["and 7"]);
    tab.see("#assembly .chosen", &["mov", "and"]);
    let node = tab.middle_of("#graph .node", "and");
    tab.hover(node);
    tab.see("#tip:not([hidden])", &["[0..7]"]);

    tab.click("#source .row", "i = *p + 1");
    tab.see("#ir .related", &["load", "iadd"]);
    tab.see("#source mark", &[]);
    tab.click("#assembly .row", "and");
    tab.see("#ir .chosen", &["and"]);
    tab.press("ArrowDown");
    tab.see("#ir .chosen", &["imul"]);

    tab.press("ArrowRight");
    tab.see(STEP, &["simplify−1~1"]);
    tab.see("#ir .row.removed.chosen", &["imul"]);
    tab.see("#ir .row.changed", &["store"]);
    tab.see("#notes .chosen", &["count.smp:3"]);
    tab.press("End");
    tab.see("#source .message", &["imul 1 was removed by simplify"]);
    tab.click("#source .message a", "simplify");
    tab.click("#notes [data-link]", "v");
    tab.see("#graph .chosen", &["and 7"]);

    tab.press("]");
    tab.see("#graph .node", &["entry", "return"]);
}

#[test]
#[ignore = "needs Chromium"]
fn users_text_stays_text() {
    let mut tab = Tab::open(&counter());
    tab.press("ArrowRight");
    tab.type_text("/<img");
    tab.see("#hits [role=option]", &["<img", "<img"]);
    tab.see("#notes li", &[HOSTILE]);
    tab.see("img, b", &[]);
    tab.enter_address("function=<b>x");
    tab.see("#ir .message", &["no function <b>x"]);
    tab.see("img, b", &[]);
}

#[test]
#[ignore = "needs Chromium"]
fn back_and_forward_retrace_each_move() {
    let mut tab = Tab::open(&counter());
    tab.click("#source .row", "i = *p + 1");
    tab.press("ArrowRight");
    tab.press("]");
    tab.see(FUNCTION, &["other"]);

    tab.travel(-1);
    tab.see(FUNCTION, &["</script>"]);
    tab.see(STEP, &["simplify"]);
    tab.travel(-1);
    tab.see(STEP, &["parse"]);
    tab.see("#source .chosen", &["i = *p + 1"]);
    tab.travel(-1);
    tab.see(".chosen", &[]);
    tab.travel(3);
    tab.see(FUNCTION, &["other"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_changed_address_is_followed() {
    let mut tab = Tab::open(&counter());
    tab.enter_address("step=simplify&line=4");
    tab.see(STEP, &["simplify"]);
    tab.see("#ir .related", &["load", "iadd"]);
    tab.enter_address("step=99&node=9999&line=9999&file=7&instruction=-1&graph=__proto__");
    tab.see(STEP, &["idle"]);
    tab.see(".chosen", &[]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_reload_keeps_every_kind_of_selection() {
    let mut tab = Tab::open(&counter());
    tab.click("#source .row", "i = *p + 1");
    tab.reload();
    tab.see("#source .chosen", &["i = *p + 1"]);
    tab.see("#ir .related", &["load", "iadd"]);

    for instruction in ["and  rax", "</script>"] {
        tab.click("#assembly .row", instruction);
        tab.reload();
        tab.see("#assembly .chosen", &[instruction]);
    }

    tab.click("#ir .row", "imul");
    tab.press("ArrowRight");
    tab.press("n");
    tab.reload();
    tab.see("#ir .removed.chosen", &["imul"]);
    tab.see("#scope[aria-pressed=true]", &[""]);
    tab.press("End");
    tab.reload();
    tab.press("Home");
    tab.see("#ir .chosen", &["imul"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_held_key_is_one_move() {
    let mut tab = Tab::open(&long(1000));
    tab.hold("ArrowDown", 40);
    let chosen = tab.evaluate("texts('#ir .chosen')[0]");
    tab.reload();
    tab.see("#ir .chosen", &[chosen.as_str().unwrap()]);
    tab.travel(-1);
    tab.see(".chosen", &[]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_drag_pans_and_selects_nothing_and_zooming_keeps_the_place() {
    let mut tab = Tab::open(&counter());
    let (from, middle) = (tab.middle_of("#graph .node", "and 7"), tab.middle_of("#graph .canvas", ""));
    tab.drag(from, middle);
    assert_near(tab.middle_of("#graph .node", "and 7"), middle);
    tab.see(".chosen", &[]);

    tab.press("+");
    tab.click("#larger", "+");
    assert_near(tab.middle_of("#graph .node", "and 7"), middle);
    let other = tab.middle_of("#graph .node", "imul");
    tab.wheel(other, 100.0, CONTROL);
    assert_near(tab.middle_of("#graph .node", "imul"), other);
    assert_ne!(tab.middle_of("#graph .node", "and 7"), middle);

    // A hand that shakes a little still clicks.
    tab.drag(other, [other[0] + 2.0, other[1]]);
    tab.see("#graph .chosen", &["imul"]);
    assert_near(tab.middle_of("#graph .node", "imul"), other);

    let gap = tab.middle_of(".splitter", "");
    tab.drag(gap, [gap[0] + 100.0, gap[1]]);
    assert!((tab.middle_of(".splitter", "")[0] - gap[0] - 100.0).abs() < 6.0);
}

#[test]
#[ignore = "needs Chromium"]
fn copied_text_keeps_its_lines() {
    let mut tab = Tab::open(&counter());
    let (from, to) = (tab.start_of("#assembly .row", "mov"), tab.start_of("#assembly .row", ", 7"));
    tab.drag(from, to);
    assert_eq!(tab.copy_and_paste(), "mov rax, rcx\n  and  rax");
    tab.see(".chosen", &[]);

    let (from, to) = (tab.start_of("#source .row", "return"), tab.start_of("#source .row", "i = *p"));
    tab.drag(from, to);
    assert_eq!(tab.copy_and_paste(), "i = *p + 1;\n}\n");

    tab.press("ArrowRight");
    let (from, to) = (tab.start_of("#ir .row", "and"), tab.start_of("#ir .row", " ["));
    tab.drag(from, to);
    let pasted = tab.copy_and_paste().replace(|c: char| c.is_ascii_digit(), "");
    assert_eq!(pasted, "and v, \n; removed:     v = imul v, \n    store");
}

#[test]
#[ignore = "needs Chromium"]
fn a_selection_outlasts_scrolling_and_may_be_longer_than_the_pane() {
    let mut tab = Tab::open(&long(1000));
    let lines = |numbers: std::ops::Range<usize>| numbers.map(|n| format!("  add rax, {n}\n")).collect::<String>();
    let (from, to) = (tab.start_of("#assembly .row", "  add rax, 2"), tab.start_of("#assembly .row", "  add rax, 5"));
    tab.drag(from, to);
    tab.wheel(from, 10_000.0, 0);
    tab.until("texts('#assembly .row').includes('  add rax, 510')");
    assert_eq!(tab.copy_and_paste(), lines(2..5));

    let start = tab.start_of("#assembly .row", "  add rax, 510");
    tab.click_at(start, 0);
    tab.wheel(start, 6000.0, 0);
    let end = tab.start_of("#assembly .row", "  add rax, 810");
    tab.click_at(end, SHIFT);
    assert_eq!(tab.copy_and_paste(), lines(510..810));

    tab.click_at(end, 0);
    tab.shortcut("a", "selectAll");
    assert_eq!(tab.copy_and_paste(), lines(0..1000));
}

#[test]
#[ignore = "needs Chromium"]
fn a_neighbourhood_has_every_edge_and_counts_what_lies_beyond() {
    let mut tab = Tab::open(&long(20_000));
    assert_eq!(tab.evaluate("all('#ir .row').length < 200"), true);
    tab.type_text("/v9000");
    tab.press("Enter");
    tab.see("#ir .chosen", &["v9000 = imul"]);
    tab.see("#graph .chosen", &["v9000"]);

    let each_has_two_inputs = "texts('#graph .node .name').every((name) => {
        const [beyond = 0] = texts(`#graph .beyond.inputs[data-node='${name.slice(1)}']`);
        return edgesInto(name) + Number(beyond) === 2;
    })";
    assert_eq!(tab.evaluate(each_has_two_inputs), true);
    tab.see("#graph .beyond.inputs", &["+2", "+1"]);
    tab.see("#graph .beyond.readers", &["+1", "+2"]);

    let count = tab.evaluate("all('#graph .node').length").as_u64().unwrap();
    tab.press("0");
    tab.click("#graph .beyond.inputs", "+2");
    tab.see("#graph .caption", &[&format!("{} of 20003 nodes", count + 2)]);
    assert_eq!(tab.evaluate(each_has_two_inputs), true);
    assert_eq!(tab.evaluate("nodesOverlap()"), false);
}

#[test]
#[ignore = "needs Chromium"]
fn a_line_says_where_its_code_is() {
    let mut tab = Tab::open(&calls(Explorer::new("")));
    tab.see(FUNCTION, &["top"]);
    tab.see("#source .caption", &["app/util.smp"]);
    tab.click("#source .row", "mask(a)");
    tab.see("#ir .related", &["call mask"]);
    tab.see("#assembly .related", &["movzx"]);

    tab.press("ArrowRight");
    tab.see("#notes .place", &["app/util.smp:2"]);
    tab.see("#source .message", &["The call of mask here was inlined by inline"]);
    tab.see("#ir .row.related:not(.removed)", &["and"]);

    tab.press("ArrowRight");
    tab.see("#ir .message", &["This is wrapper, where it was inlined"]);
    tab.see("#ir .related", &["and"]);

    tab.click("#source .row", "// spare");
    tab.see("#source .message", &["Line 4 gives no node"]);
    tab.click("#source .row", "a ^ 5");
    tab.see("#source .message", &["Line 5 belongs to spare"]);
    tab.click("#source .message a", "spare");
    tab.see(FUNCTION, &["spare"]);
    tab.see("#ir .related", &["xor", "return"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_function_that_is_left_out_is_still_named() {
    let mut tab = Tab::open(&calls(Explorer::new("").with_functions(["top".to_owned()])));
    tab.click("#source .row", "a ^ 5");
    tab.see("#source .message", &["belongs to spare (not in this page)"]);
    tab.press("End");
    tab.see("#ir .message", &["inlined into wrapper (not in this page)"]);
}

#[test]
#[ignore = "needs Chromium"]
fn search_finds_each_kind_of_thing() {
    let mut tab = Tab::open(&calls(Explorer::new("")));
    let search = |tab: &mut Tab, text: &str| {
        tab.type_text(&format!("/{text}"));
        tab.press("Enter");
    };
    search(&mut tab, "iadd");
    tab.see("#ir .chosen", &["iadd"]);
    search(&mut tab, "MOVZX   eax");
    tab.see("#assembly .chosen", &["movzx"]);
    search(&mut tab, "a ^ 5");
    tab.see(FUNCTION, &["spare"]);
    tab.see("#source .chosen", &["a ^ 5"]);
    search(&mut tab, "mask");
    tab.see(FUNCTION, &["mask"]);
    tab.see("#source .caption", &["lib/util.smp"]);

    tab.type_text("/xor");
    tab.see("#hits .group", &["In other functions"]);
    tab.click("#hits [role=option]", "spare");
    tab.see("#ir .chosen", &["xor"]);
    tab.type_text("/n[(");
    tab.see("#hits li", &["Nothing matches"]);
    tab.see("#scope[aria-pressed=false]", &[""]);
}
