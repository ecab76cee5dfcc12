use shoal_wasm::{Error, ErrorKind, Module, Options};

use crate::translate;

fn refusal(source: impl Into<Vec<u8>>) -> Error {
    translate(source, &Options::new("test")).expect_err("it is accepted")
}

fn leb(mut number: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&leb(bytes.len()), bytes].concat()
}

fn binary(sections: &[(u8, &[u8])]) -> Vec<u8> {
    let sections = sections.iter().flat_map(|&(id, contents)| [vec![id], sized(contents)].concat());
    b"\0asm\x01\0\0\0".iter().copied().chain(sections).collect()
}

/// A module of `count` functions of the type `ty`, each with these locals and code.
fn functions(ty: &[u8], count: usize, body: &[u8]) -> Vec<u8> {
    let (types, code) = ([leb(count), vec![0; count]].concat(), [leb(count), sized(body).repeat(count)].concat());
    binary(&[(1, &[&[1, 0x60], ty].concat()), (3, &types), (10, &code)])
}

#[test]
fn other_proposals_are_refused_by_name() {
    let cases = [
        ("relaxed SIMD", "(func (param v128) (drop (i32x4.relaxed_trunc_f32x4_s (local.get 0))))"),
        ("threads", "(memory 1 1 shared)"),
        ("threads", "(memory 1) (func (drop (i32.atomic.load (i32.const 0))))"),
        ("multiple memories", "(memory 1) (memory 1)"),
        ("multiple memories", "(import \"a\" \"b\" (memory 1)) (memory 1)"),
        ("memory64", "(memory i64 1)"),
        ("memory64", "(table i64 1 funcref)"),
        ("exception handling", "(tag)"),
        ("exception handling", "(import \"a\" \"b\" (tag))"),
        ("exception handling", "(func (try_table))"),
        ("exception handling", "(func (param exnref))"),
        ("legacy exception handling", "(func try catch_all end)"),
        ("extended constant expressions", "(global i32 (i32.add (i32.const 1) (i32.const 2)))"),
        ("typed function references", "(func (param (ref func)))"),
        ("typed function references", "(type $t (func)) (func (param (ref null $t)))"),
        ("typed function references", "(table 1 funcref (ref.null func))"),
        ("garbage collection", "(type (struct))"),
        ("garbage collection", "(rec (type (func)) (type (func)))"),
        ("garbage collection", "(func (param anyref))"),
        ("custom page sizes", "(memory 1 (pagesize 1))"),
        ("wide arithmetic", "(func (param i64) (result i64 i64) (i64.mul_wide_u (local.get 0) (local.get 0)))"),
    ];
    let is_wrong = |(name, _, error): &(&str, &str, Error)| {
        let is_named = error.message().contains(&format!("the {name} proposal"));
        !(is_named && error.kind() == ErrorKind::Unsupported && error.offset().is_some())
    };
    let refusals = cases.into_iter().map(|(name, source)| (name, source, refusal(format!("(module {source})"))));
    assert_eq!(refusals.filter(is_wrong).collect::<Vec<_>>(), []);
    assert!(refusal(b"\0asm\x0d\0\x01\0").message().contains("component model"));
}

#[test]
fn an_invalid_function_is_named_with_the_offset() {
    let error = refusal("(module (func $fine) (func $broken (result i32) (i64.const 1)))");
    assert_eq!(error.to_string(), "type mismatch: expected i32, found i64, in function `broken` at offset 0x21");
}

#[test]
fn the_first_error_is_the_one_given_on_any_number_of_threads() {
    let filler = "(drop (i64.const 0x7fffffffffffffff))".repeat(100);
    let function = |index| format!("(func $f{index} {filler} {})", if index % 20 == 19 { "drop" } else { "" });
    let source = format!("(module {})", (0..60).map(function).collect::<String>());
    for threads in [1, 4] {
        assert_eq!(Module::with_threads(source.as_str(), threads).unwrap_err().function(), Some("f19"));
    }
}

#[test]
fn text_may_have_a_byte_order_mark_and_crlf() {
    assert!(Module::new("\u{feff}(module\r\n  ;; nothing\r\n  (func))\r\n").is_ok());
    let source = "\u{feff}(module (func i32.cnost 1))";
    assert_eq!(refusal(source).text_offset(), source.find("i32.cnost"));
    assert!(refusal(b"\x7fELF\xff").message().contains("neither a binary module"));
}

#[test]
fn a_module_that_is_cut_or_damaged_anywhere_gives_an_offset_or_good_ir() {
    let code = b"\x01\x01\x7e\x03\x40\x20\x00\x28\x02\x04\x11\x00\x00\x0d\x00\x0b\x0b";
    let whole = binary(&[
        (1, b"\x02\x60\x00\x01\x7f\x60\x01\x7f\x00"),
        (3, b"\x01\x01"),
        (4, b"\x01\x70\x00\x02"),
        (5, b"\x01\x00\x01"),
        (7, b"\x01\x01f\x00\x00"),
        (9, b"\x01\x00\x41\x01\x0b\x01\x00"),
        (10, &[vec![1], sized(code)].concat()),
        (11, b"\x01\x00\x41\x00\x0b\x02hi"),
    ]);
    translate(whole.clone(), &Options::new("test")).unwrap();
    let damaged = |index: usize, mask: u8| [&whole[..index], &[whole[index] ^ mask], &whole[index + 1..]].concat();
    for index in 1..whole.len() {
        for bytes in [whole[..index].to_vec(), damaged(index, 1), damaged(index, 0x80), damaged(index, 0xff)] {
            match translate(bytes, &Options::new("test")) {
                Ok(ir) => shoal::ir::verify(&ir).unwrap(),
                Err(error) => assert!(error.offset().is_some_and(|offset| offset <= whole.len()), "{error}"),
            }
        }
    }
    assert_eq!(refusal([]).offset(), Some(0));
}

#[test]
fn counts_that_the_bytes_cannot_hold_are_refused() {
    let huge = leb(u32::MAX as usize);
    for id in [1, 2, 3, 4, 5, 6, 7, 9, 10, 11] {
        assert!(refusal(binary(&[(id, &huge)])).offset().is_some());
    }
    assert!(
        refusal(functions(b"\0\0", 1, &[&[1], &huge[..], b"\x7f\x0b"].concat())).message().contains("too many locals")
    );
    assert_eq!(refusal("(module (table 0xffff_ffff funcref))").kind(), ErrorKind::TooLarge);
}

#[test]
fn small_modules_that_would_become_huge_are_refused() {
    let many_locals = [&[1], &leb(50_000)[..], b"\x7f\x0b"].concat();
    let wide = [sized(&[0x7f; 1000]), sized(&[0x7f; 1000])].concat();
    let calls = [b"\0\0".to_vec(), b"\x10\0".repeat(10_000), vec![0x0b]].concat();
    let sets: Vec<u8> = (0..1000).flat_map(|local| [b"\x41\x01\x21".to_vec(), leb(local)].concat()).collect();
    let loops =
        [&[1], &leb(1000)[..], b"\x7f", &b"\x03\x40".repeat(1000), &sets, &b"\x3f\x00\x0d\x00\x0b".repeat(1000)];
    let loops = [&loops.concat()[..], &[0x0b]].concat();
    let with_memory =
        binary(&[(1, b"\x01\x60\0\0"), (3, b"\x01\0"), (5, b"\x01\0\0"), (10, &[vec![1], sized(&loops)].concat())]);
    for bytes in [functions(b"\0\0", 1000, &many_locals), functions(&wide, 1, &calls), with_memory] {
        let error = refusal(bytes);
        assert!(error.kind() == ErrorKind::TooLarge && error.offset().is_some(), "{error}");
    }
}

#[test]
fn a_merge_of_many_locals_from_many_branches_is_refused() {
    let step = |local| [b"\x20\x00\x21".to_vec(), leb(local), b"\x20\x00\x0d\x00".to_vec()].concat();
    let body = [&[1], &leb(6000)[..], b"\x7f\x02\x40", &(1..6000).flat_map(step).collect::<Vec<_>>(), b"\x0b\x0b"];
    assert_eq!(refusal(functions(b"\x01\x7f\0", 1, &body.concat())).kind(), ErrorKind::TooLarge);
}

#[test]
fn deep_nesting_needs_no_deep_stack() {
    let depth = 3000;
    for opening in [&b"\x02\x40"[..], b"\x03\x40", b"\x20\x00\x04\x40"] {
        let body = [vec![0], opening.repeat(depth), b"\x20\x00\x10\x00\x20\x00\x0d\x00\x0b".repeat(depth), vec![0x0b]]
            .concat();
        let work = move || translate(functions(b"\x01\x7f\0", 1, &body), &Options::new("test"));
        let ir = std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap().unwrap();
        shoal::ir::verify(&ir).unwrap();
    }
}
