//! A partition of `0..n` that splits in time proportional to what was marked.

/// The members of a class are adjacent in `members`, with the marked ones first.
pub(crate) struct Classes {
    members: Vec<u32>,
    places: Vec<Place>,
    extents: Vec<Extent>,
    with_marks: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Place {
    class: u32,
    index: u32,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    start: u32,
    unmarked: u32,
    end: u32,
}

impl Classes {
    /// Element `i` starts in class `initial[i]`.
    pub(crate) fn new(initial: Vec<u32>, class_count: usize) -> Self {
        let mut extents = vec![Extent::default(); class_count];
        for &class in &initial {
            extents[class as usize].end += 1;
        }
        let mut start = 0;
        for extent in &mut extents {
            let size = extent.end;
            *extent = Extent { start, unmarked: start, end: start };
            start += size;
        }
        let mut members = vec![0; initial.len()];
        let mut places = Vec::with_capacity(initial.len());
        for (element, class) in (0..).zip(initial) {
            let end = &mut extents[class as usize].end;
            members[*end as usize] = element;
            places.push(Place { class, index: *end });
            *end += 1;
        }
        Self { members, places, extents, with_marks: Vec::new() }
    }

    pub(crate) fn count(&self) -> usize {
        self.extents.len()
    }

    pub(crate) fn members(&self, class: usize) -> &[u32] {
        let Extent { start, end, .. } = self.extents[class];
        &self.members[start as usize..end as usize]
    }

    /// Marks an element that is not yet marked.
    pub(crate) fn mark(&mut self, element: u32) {
        let Place { class, index } = self.places[element as usize];
        let extent = &mut self.extents[class as usize];
        if extent.unmarked == extent.start {
            self.with_marks.push(class);
        }
        let displaced = self.members[extent.unmarked as usize];
        self.members.swap(index as usize, extent.unmarked as usize);
        self.places[displaced as usize].index = index;
        self.places[element as usize].index = extent.unmarked;
        extent.unmarked += 1;
    }

    /// Parts the marked members of each class from the rest, and clears the marks.
    ///
    /// The smaller half gets the new number, so an element is renumbered at most log n times.
    pub(crate) fn split_marked(&mut self) {
        while let Some(class) = self.with_marks.pop() {
            let Extent { start, unmarked, end } = self.extents[class as usize];
            let (marked, rest) = (start..unmarked, unmarked..end);
            let (smaller, larger) = if marked.len() <= rest.len() { (marked, rest) } else { (rest, marked) };
            self.extents[class as usize] = Extent { start: larger.start, unmarked: larger.start, end: larger.end };
            if smaller.is_empty() {
                continue;
            }
            let new_class = self.extents.len() as u32;
            self.extents.push(Extent { start: smaller.start, unmarked: smaller.start, end: smaller.end });
            for index in smaller {
                self.places[self.members[index as usize] as usize].class = new_class;
            }
        }
    }

    /// For each element, the lowest member of its class.
    pub(crate) fn representatives(&self) -> Vec<u32> {
        let mut lowest = vec![None; self.count()];
        (0..).zip(&self.places).map(|(element, place)| *lowest[place.class as usize].get_or_insert(element)).collect()
    }
}
