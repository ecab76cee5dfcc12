use shoal::{Compiler, Level, Pipeline};

use super::Minnow;

/// Runs a session at two levels, on a heap so small that it is collected all the time. Gives the fewest collections.
fn session(lines: &[(&str, &str)]) -> usize {
    let collections = [Level::O0, Level::O2].map(|level| {
        let mut minnow = Minnow::new(Compiler::new(Pipeline::new(level)).verify(true), 8);
        for &(text, expected) in lines {
            let shown = minnow.run(text).map_or_else(|error| error.to_string(), Option::unwrap_or_default);
            assert!(shown == expected || shown.ends_with(&format!(": {expected}")), "{level:?} {text}: {shown}");
        }
        minnow.heap.get_mut().collections
    });
    collections[0].min(collections[1])
}

#[test]
fn integers_overflow_into_floats() {
    session(&[
        ("(define most 4611686018427387903) (define least -4611686018427387904)", ""),
        ("(define (all a b) (cons (+ a b) (cons (- a b) (cons (* a b) (cons (< a b) (= a b))))))", ""),
        ("(all 7 -3)", "(4 10 -21 #f . #f)"),
        ("(all most 1)", "(4.611686018427388e18 4611686018427387902 4611686018427387903 #f . #f)"),
        ("(all least 1)", "(-4611686018427387903 -4.611686018427388e18 -4611686018427387904 #t . #f)"),
        ("(all least -1)", "(-4.611686018427388e18 -4611686018427387903 4.611686018427388e18 #t . #f)"),
        ("(all 2 2.0)", "(4.0 0.0 4.0 #f . #t)"),
        ("(define (fact n) (if (= n 0) 1 (* n (fact (- n 1))))) (fact 20)", "2432902008176640000"),
        ("(/ (fact 22) (fact 21))", "22.0"),
    ]);
}

#[test]
fn tail_calls_take_no_stack() {
    session(&[
        ("(define (even n) (if (= n 0) #t (odd (- n 1) 1 2 3 4 5 6 7)))", ""),
        ("(define (odd n a b c d e f g) (if (= n 0) g (even (- n 1))))", ""),
        ("(even 20000001)", "7"),
        ("(define (deep n) (+ 1 (deep n))) (deep 0)", "stack overflow"),
        ("(even 2)", "#t"),
    ]);
}

#[test]
fn closures_and_lists_survive_being_moved() {
    let collections = session(&[
        ("(define (range n) (if (= n 0) () (cons (+ n 0.5) (range (- n 1)))))", ""),
        ("(define (map f list) (if (null? list) () (cons (f (car list)) (map f (cdr list)))))", ""),
        ("(define (adder x) (define kept (cons x x)) (lambda (y) (+ (car kept) y)))", ""),
        ("(define adders (map adder (range 300)))", ""),
        ("(define (sum list total) (if (null? list) total (sum (cdr list) (+ total (car list)))))", ""),
        ("(define (churn n last) (if (= n 0) last (churn (- n 1) (sum (map (lambda (f) (f n)) adders) 0))))", ""),
        ("(churn 200 0)", "45600.0"),
        ("(define (shadow x) (define (x x) (lambda () x)) (define x (x 4)) (lambda () (x))) ((shadow 1))", "4"),
    ]);
    assert!(collections > 50, "{collections}");
}

#[test]
fn errors_have_places_and_the_session_goes_on() {
    session(&[
        ("(define (first x)\n  (car x))", ""),
        ("(first 1)", "2:3: not a pair"),
        ("(first 1.5)", "2:3: not a pair"),
        (" (first 1 2)", "1:2: not a function of that many arguments"),
        ("(+ 1 nobody)", "1:6: this name is not defined"),
        ("(+ 1 ())", "not a number"),
        ("(+ 1)", "1:1: this takes 2 operands, not 1"),
        ("(if 1 2)", "1:1: this `if` is malformed or misplaced"),
        ("(first (", "1:8: this list is never closed"),
        (&"(".repeat(1000), "lists nest too deeply"),
        ("\u{feff}(first ; a comment\r\n (cons #t 2))", "#t"),
    ]);
}

#[test]
fn the_tutorial_shows_real_code_and_a_real_session() {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let files =
        [include_str!("main.rs"), include_str!("compile.rs"), include_str!("emit.rs"), include_str!("runtime.rs")];
    let blocks = include_str!("../../docs/tutorial.md").split("```").skip(1).step_by(2);
    for (language, code) in blocks.map(|block| block.split_once('\n').unwrap()) {
        if language == "rust" {
            assert!(squeeze(&files.concat()).contains(&squeeze(code)), "{code}");
        } else {
            let turns = code.split("> ").skip(1).map(|turn| turn.split_once('\n').unwrap());
            session(&turns.map(|(text, shown)| (text, shown.trim().trim_start_matches("error: "))).collect::<Vec<_>>());
        }
    }
}
