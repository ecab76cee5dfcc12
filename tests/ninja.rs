//! A build engine drives shoal by its dependency files.

use crate::support::Sandbox;

const BUILD: &str = "rule library
  command = shoal build --emit obj -L modules --depfile $out.d $in -o $out
  depfile = $out.d
  deps = gcc
  description = $out
rule link
  command = cc $in -lm -o $out
  description = $out
build area.o: library area.smp
build price.o: library price.smp
build count.o: library count.smp
build app: link main.c area.o price.o count.o
";

const MAIN: &str = r#"#include <stdio.h>
long area(long), price(long), count(long);
int main(void) { printf("%ld %ld %ld", area(2), price(2), count(2)); }
"#;

#[test]
#[ignore = "needs ninja"]
fn tools_ninja_rebuilds_only_the_libraries_that_read_a_changed_module() {
    let sandbox = Sandbox::with(&[
        ("build.ninja", BUILD),
        ("main.c", MAIN),
        ("area.smp", "val area = { int side -> side * side * units.scale; };"),
        ("price.smp", "val price = { int amount -> rates.of(amount); };"),
        ("count.smp", "val count = { int n -> n + 1; };"),
        ("modules/units.smp", "val scale = 10;"),
        ("modules/rates.smp", "val of = { int amount -> 3 * amount * units.scale; };"),
    ]);
    let rebuilt = || {
        let log = sandbox.shell("ninja").success();
        let mut outputs: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once("] ")?.1)).collect();
        outputs.sort_unstable();
        (outputs.join(" "), sandbox.run("./app").success())
    };
    assert_eq!(rebuilt(), ("app area.o count.o price.o".into(), "40 60 3".into()));
    assert_eq!(rebuilt(), (String::new(), "40 60 3".into()));

    sandbox.write("modules/rates.smp", "val of = { int amount -> 4 * amount * units.scale; };");
    assert_eq!(rebuilt(), ("app price.o".into(), "40 80 3".into()));

    // `price` reads this one only through `rates`.
    sandbox.write("modules/units.smp", "val scale = 100;");
    assert_eq!(rebuilt(), ("app area.o price.o".into(), "400 800 3".into()));

    // A module that is gone, and no longer needed, does not stop the build.
    sandbox.write("price.smp", "val price = { int amount -> amount; };");
    std::fs::remove_file(sandbox.path("modules/rates.smp")).unwrap();
    assert_eq!(rebuilt(), ("app price.o".into(), "400 2 3".into()));
}
