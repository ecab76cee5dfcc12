//! Putting an image in code space, with its addresses filled in.

use std::ops::Range;

use shoal_codegen::link::Program;
use shoal_codegen::link::image::{Destination, Field, Image, Location, Section};

use crate::space::{CODE, CONSTANTS, Need, Plot, Space, VARIABLES};

/// An image in code space.
pub(crate) struct Placed {
    pub(crate) plot: Plot,
    /// The addresses of its code.
    pub(crate) text: Range<usize>,
    /// Where in its area each section starts.
    offsets: [usize; 5],
}

fn area_of(section: Section) -> usize {
    match section {
        Section::Text => CODE,
        Section::ReadOnly | Section::Relocated => CONSTANTS,
        Section::Writable | Section::Zeroed => VARIABLES,
    }
}

impl Placed {
    /// `words` are the addresses of the imports. They go first among the constants.
    pub(crate) fn new(
        space: &Space,
        program: &Program<'_>,
        image: &Image<'_>,
        words: &[usize],
    ) -> std::io::Result<Self> {
        let mut contents = [Vec::new(), words.iter().flat_map(|word| word.to_le_bytes()).collect(), Vec::new()];
        let mut needs = [0, contents[CONSTANTS].len(), 0].map(|bytes| Need { bytes, align: 1 });
        let offsets = Section::ALL.map(|section| {
            let (need, part) = (&mut needs[area_of(section)], &image.sections[section as usize]);
            need.align = need.align.max(part.align as usize);
            let offset = need.bytes.next_multiple_of(part.align.max(1) as usize);
            need.bytes = offset + part.size as usize;
            if !part.bytes.is_empty() {
                contents[area_of(section)].resize(offset, 0);
                contents[area_of(section)].extend_from_slice(&part.bytes);
            }
            offset
        });
        // The return address of a last call is then still in this program.
        contents[CODE].push(program.platform().filler());
        needs[CODE].bytes += 1;
        let plot = space.reserve(needs, program.platform())?;
        let placed = Self { text: plot.start(CODE)..plot.start(CODE) + needs[CODE].bytes, plot, offsets };

        for relocation in &image.relocations {
            let to = match relocation.to {
                Destination::Inside(to) => placed.address(to),
                Destination::Import(index) if relocation.field == Field::Address => words[index],
                Destination::Import(index) => placed.plot.start(CONSTANTS) + 8 * index,
            };
            let to = to as i64 + relocation.addend;
            let distance = to - placed.address(relocation.at) as i64;
            let field = &mut contents[area_of(relocation.at.section)][placed.offset(relocation.at)..];
            match relocation.field {
                Field::Address => field[..8].copy_from_slice(&to.to_le_bytes()),
                Field::Distance => field[..4].copy_from_slice(&(distance as i32).to_le_bytes()),
                Field::Instruction => program.platform().patch(field, distance),
            }
        }
        contents.iter().enumerate().try_for_each(|(area, bytes)| placed.plot.fill(area, bytes))?;
        Ok(placed)
    }

    fn offset(&self, location: Location) -> usize {
        self.offsets[location.section as usize] + location.offset as usize
    }

    pub(crate) fn address(&self, location: Location) -> usize {
        self.plot.start(area_of(location.section)) + self.offset(location)
    }
}
