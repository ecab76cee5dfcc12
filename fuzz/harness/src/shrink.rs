//! Makes a failing case small, by cutting and zeroing parts of its tape.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::case::Generator;
use crate::choices::Choices;
use crate::supervisor::{self, Failure};
use crate::worker::Job;

/// Returns the smallest job found within `limit` that has the same culprit, and its failure.
pub(crate) fn shrink(
    generator: Generator,
    stresses_heap: bool,
    found: &Failure,
    limit: Duration,
) -> io::Result<(Job, Failure)> {
    let job = |tape: &[u32]| Job::replay(generator, found.seed, found.variant, tape.to_vec()).stressing(stresses_heap);
    let (tape, spans) = record(generator, Choices::seeded(found.seed));
    // A replay goes pass by pass, so it names the first guilty one.
    let Some(mut failure) = supervisor::run(&job(&tape), None)?.1 else { return Ok((job(&tape), found.clone())) };
    let deadline = Instant::now() + limit;
    let smallest = minimize(generator, Tape { choices: tape, spans }, deadline, |tape| {
        let same = supervisor::run(&job(tape), None)?.1.filter(|again| again.culprit == failure.culprit);
        Ok(same.map(|same| failure = same).is_some())
    })?;
    Ok((job(&smallest), failure))
}

struct Tape {
    choices: Vec<u32>,
    spans: Vec<Range<usize>>,
}

/// The choices that the generator really draws, and their spans, the longest first.
fn record(generator: Generator, mut choices: Choices) -> (Vec<u32>, Vec<Range<usize>>) {
    generator.draw(&mut choices);
    let (tape, mut spans) = choices.into_record();
    spans.sort_by_key(|span| std::cmp::Reverse(span.len()));
    (tape, spans)
}

fn minimize(
    generator: Generator,
    mut best: Tape,
    deadline: Instant,
    mut fails: impl FnMut(&[u32]) -> io::Result<bool>,
) -> io::Result<Vec<u32>> {
    let size = |tape: &[u32]| (tape.len(), tape.iter().filter(|&&choice| choice != 0).count());
    let mut has_shrunk = true;
    while std::mem::take(&mut has_shrunk) {
        let mut next = 0;
        // Every span, and then every single choice.
        while next < best.spans.len() + best.choices.len() && Instant::now() < deadline {
            let span =
                best.spans.get(next).cloned().unwrap_or_else(|| next - best.spans.len()..next - best.spans.len() + 1);
            next += 1;
            for replacement in replacements(&best, &span) {
                let edited = [&best.choices[..span.start], &replacement, &best.choices[span.end..]].concat();
                let (choices, spans) = record(generator, Choices::replaying(edited));
                if size(&choices) < size(&best.choices) && fails(&choices)? {
                    (best, has_shrunk) = (Tape { choices, spans }, true);
                    next -= 1;
                    break;
                }
            }
        }
    }
    Ok(best.choices)
}

/// Nothing; the few zeros that make the simplest thing of some kind; or one of the larger parts.
fn replacements(tape: &Tape, span: &Range<usize>) -> Vec<Vec<u32>> {
    if span.len() == 1 {
        return vec![vec![0]];
    }
    let parts = tape.spans.iter().filter(|part| *part != span && span.start <= part.start && part.end <= span.end);
    let zeros = [0, 3, 4].into_iter().filter(|&count| count <= span.len()).map(|count| vec![0; count]);
    zeros.chain(parts.take(3).map(|part| tape.choices[part.clone()].to_vec())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simple;

    #[test]
    fn a_program_shrinks_to_the_statement_that_matters() {
        let text = |tape: &[u32]| simple::generate(&mut Choices::replaying(tape.to_vec())).simple;
        let tapes = (0..).map(|seed| record(Generator::Simple, Choices::seeded(seed)));
        let is_large = |tape: &[u32]| (60..120).contains(&text(tape).lines().count());
        let (choices, spans) =
            tapes.into_iter().find(|(tape, _)| is_large(tape) && text(tape).contains("switch")).unwrap();
        let deadline = Instant::now() + Duration::from_secs(600);
        let small =
            minimize(Generator::Simple, Tape { choices, spans }, deadline, |tape| Ok(text(tape).contains("switch")));
        let small = text(&small.unwrap());
        assert!(small.contains("switch") && small.lines().count() < 25, "{small}");
    }
}
