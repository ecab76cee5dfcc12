//! Traces as people save them.

use shoal_heptagon::TraceError;

use crate::support::accept;

const NODE: &str = "type way = Up | Down
    node main(up : way; f : float; t : int^2; c : bool; k : int on c) returns () let tel";

/// The bytes of each instant.
fn read(text: &str) -> Result<Vec<Vec<u8>>, TraceError> {
    let (sources, program) = accept(NODE);
    let (_, trace) = program.lower_for_trace(&sources, "main").unwrap();
    let (mut reader, mut instants) = (trace.reader(), Vec::new());
    for line in text.lines() {
        let mut inputs = vec![0; trace.input_size()];
        instants.extend(reader.read(line, &mut inputs)?.then_some(inputs));
    }
    Ok(instants)
}

#[test]
fn every_form_gives_the_same_instants() {
    let clean = read("Up 1.5 1 -2 true 7\nDown 0.25 3 4 false .").unwrap();
    assert_eq!(clean.len(), 2);
    for text in [
        "Up,1.5,1,-2,1,7\nDown, 0.25, 3, 4, 0,",
        "sep=;\nUP;1,5;1;-2;TRUE;7;\n;;;;;\ndown;0,25;3;4;False;.",
        "Up\t1,5\t1\t-2\ttrue\t7\nDown\t0.25\t3\t4\tfalse\t.",
        "# up f t c k\nUp 1.5 1 -2 true 7 -- first\n\n// none\nDown (* slow *) 0.25 3 4 false .#",
        ",up,f,t,c,k,note\n0,Up,1.5,1,-2.0,1,7,a; b # c\n1,Down,0.25,3,4,0,,",
        "k\tnote\tup\tf\tt\tc\n7\ttwo words\tUp\t1,5\t1\t-2\t1\n\t\tDown\t0,25\t3\t4\t0",
        "k c t f up\n7 true 1 -2 1.5 Up\n. false 3 4 0.25 Down",
        "\"t[1]\",\"T[0]\",K,c,f,up\n-2,1,7,1,\"1.5\",\"Up\"\n4,3,,0,0.25,Down",
    ] {
        assert_eq!(read(text).as_ref(), Ok(&clean), "{text}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_gets_a_message() {
    for (text, message) in [
        ("Up;1,250;1;2;true;7", "may be decimal or may mark thousands"),
        ("Up 1,5 1 2 true 7", "`true` or `false` for `c`"),
        ("Up,,1,2,true,7", "`f` is present"),
        ("Up,1.5,1,,true,7", "an empty field"),
        ("up f t c", "no column for the input `k`"),
        ("up f t[0] c k", "no column for the input `t[1]`"),
        ("up f t c k c", "names `c` twice"),
        ("up f t c K2", "no column for the input `k`"),
        ("up f t c k time\nUp 1.5 1 2 true 7", "shorter than the header"),
        ("# k c t f up", "out of order"),
        ("Up 1.5 1 2 2 7", "`true` or `false`"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
}
