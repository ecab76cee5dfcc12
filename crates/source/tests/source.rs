//! Decoding, positions and rendering.

use expect_test::expect;
use proptest::prelude::*;
use shoal_source::{Diagnostic, Diagnostics, LineColumn, MAX_DIAGNOSTICS, Sources, Span, Style, closest_name};

#[test]
fn marks_and_utf16_decode_to_the_same_text() {
    let utf16: Vec<u8> = "\u{FEFF}é = 1;".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut sources = Sources::new();
    for bytes in ["é = 1;".as_bytes(), "\u{FEFF}é = 1;".as_bytes(), &utf16] {
        let file = sources.add("a", bytes).unwrap();
        assert_eq!((sources[file].text(), sources[file].has_undecodable_bytes()), ("é = 1;", false));
    }
    let file = sources.add("a", b"// \xE9\n").unwrap();
    assert!(sources[file].has_undecodable_bytes());
}

#[test]
fn a_diagnostic_shows_its_places_and_help() {
    let mut sources = Sources::new();
    let file = sources.add("my dir/a.smp", "int a;\r\n/* é */ int a;\r\n").unwrap();
    let (first, second) = (Span::new(file, 4, 5), Span::new(file, 21, 22));
    let error = Diagnostic::error("redefined-name", second, "`a` is declared twice")
        .with_label(second, "again")
        .with_label(first, "first declared here")
        .with_help("rename one");
    expect![[r#"
        error[redefined-name]: `a` is declared twice
         --> my dir/a.smp:2:13
          |
        2 | /* é */ int a;
          |             ^ again
          |
        note: first declared here
         --> my dir/a.smp:1:5
          |
        1 | int a;
          |     -
        help: rename one
    "#]]
    .assert_eq(&error.render(&sources, Style::Plain));
    assert!(error.render(&sources, Style::Colored).contains('\x1B'));
}

#[test]
fn a_long_line_is_trimmed_and_keeps_its_column() {
    let mut sources = Sources::new();
    let file = sources.add("a", "é+".repeat(100_000)).unwrap();
    let error = Diagnostic::error("syntax", Span::new(file, 150_000, 290_000), "x".repeat(100_000));
    let text = error.render(&sources, Style::Plain);
    assert!(text.contains("a:1:100001") && text.len() < 1000, "{text}");
}

#[test]
fn errors_are_capped() {
    let file = Sources::new().add("a", "").unwrap();
    let mut list = Diagnostics::new();
    list.extend((0..1000).map(|_| Diagnostic::warning("precedence", Span::new(file, 0, 0), "")));
    assert!(!list.has_errors());
    list.extend((0..1000).map(|_| Diagnostic::error("syntax", Span::new(file, 0, 0), "")));
    assert!(list.is_full());
    assert_eq!(list.as_slice().len(), 2 * MAX_DIAGNOSTICS);
}

#[test]
fn only_near_names_are_suggested() {
    assert_eq!(closest_name("lenght", ["width", "length"]), Some("length"));
    assert_eq!(closest_name("x", ["y", "count"]), None);
}

proptest! {
    #[test]
    fn any_span_has_the_right_position_and_renders(text in "[a é\t\r\n\u{1F600}]{0,600}", a: u16, b: u16) {
        let mut sources = Sources::new();
        let file = sources.add("a", &text).unwrap();
        let start = text.floor_char_boundary(usize::from(a) % (text.len() + 1));
        // The CR of a CRLF ends no line of its own.
        let one_byte_endings = text.replace("\r\n", " \n");
        let lines: Vec<&str> = one_byte_endings[..start].split(['\n', '\r']).collect();
        let expected = LineColumn { line: lines.len() as u32, column: lines[lines.len() - 1].chars().count() as u32 + 1 };
        prop_assert_eq!(sources[file].line_column(start as u32), expected);
        let error = Diagnostic::error("syntax", Span::new(file, start as u32, start as u32 + u32::from(b)), "m");
        let place = format!("a:{}:{}", expected.line, expected.column);
        prop_assert!(error.render(&sources, Style::Plain).contains(&place));
    }
}
