//! These need `chromium` on the path: run them with `cargo test -p shoal-explorer -- --ignored`.

use std::process::Command;

use shoal_explorer::Explorer;

/// Opens the page, runs a scenario of `scenarios.js` in it, and checks its verdict.
fn run_scenario(explorer: &Explorer, scenario: &str) {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("<script>{}\nreport({scenario});</script></body>", include_str!("scenarios.js"));
    let page = folder.path().join("page.html");
    std::fs::write(&page, explorer.page().replace("</body>", &script)).unwrap();
    let output = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1600,900", "--dump-dom"])
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&page)
        .output()
        .expect("chromium runs");
    let document = String::from_utf8_lossy(&output.stdout);
    let verdict = document.split_once("data-verdict=\"").and_then(|(_, rest)| rest.split('"').next());
    assert_eq!(verdict, Some("passed"), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs Chromium"]
fn the_panes_follow_keys_and_clicks() {
    run_scenario(&super::explorer(), "keysAndClicks");
}

#[test]
#[ignore = "needs Chromium"]
fn a_large_function_shows_a_neighbourhood() {
    let mut explorer = Explorer::new("long");
    explorer.record("parse", &super::long_function(20_000));
    run_scenario(&explorer, "largeFunction");
}
