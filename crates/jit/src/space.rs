//! Code space: where programs lie, many small ones to a page.
//!
//! A *region* has an area for each set of rights, all within reach of each other. A page that may be in use is never
//! made writable. A copy of it is filled, sealed and moved over it, so threads that are running in it notice nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{io, ptr};

use shoal_codegen::link::Platform;

use crate::pages::{self, Mapping, PAGE, READ_WRITE, at};
use crate::unwind::{self, Directory};

/// The areas of a region: code, constants and variables.
pub(crate) const CODE: usize = 0;
pub(crate) const CONSTANTS: usize = 1;
pub(crate) const VARIABLES: usize = 2;
const RIGHTS: [c_int; 3] = [libc::PROT_READ | libc::PROT_EXEC, libc::PROT_READ, READ_WRITE];

/// The size of each area of a shared region. It doubles with each region that is in use.
const FIRST_AREA: usize = 1 << 20;
const LAST_AREA: usize = 64 << 20;

/// What a program needs of one area.
#[derive(Clone, Copy, Default)]
pub(crate) struct Need {
    pub(crate) bytes: usize,
    pub(crate) align: usize,
}

impl Need {
    /// A page or more is taken in whole pages, which can be filled in place.
    fn rounded(self) -> Self {
        let unit = if self.bytes >= PAGE { PAGE } else { unwind::GRANULE };
        Self { bytes: self.bytes.next_multiple_of(unit), align: self.align.max(unit) }
    }
}

#[derive(Default)]
pub(crate) struct Space(Mutex<Regions>);

/// A region lasts as long as a program in it does.
#[derive(Default)]
struct Regions {
    shared: Vec<Weak<Region>>,
    /// This one is kept even if empty, for a host that loads and drops by turns.
    newest: Option<Arc<Region>>,
}

struct Region {
    /// Dropped before the pages that it describes.
    directory: Directory,
    free: Mutex<[FreeList; 3]>,
    _pages: Mapping,
}

/// A program's part of each area of one region. Its variables start as zeros.
pub(crate) struct Plot {
    region: Arc<Region>,
    parts: [Range<usize>; 3],
}

/// Nothing here panics while it holds a lock.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Space {
    pub(crate) fn reserve(&self, needs: [Need; 3], platform: &dyn Platform) -> io::Result<Plot> {
        let needs = needs.map(Need::rounded);
        let mut regions = lock(&self.0);
        regions.shared.retain(|region| region.strong_count() > 0);
        if let Some(plot) = regions.shared.iter().filter_map(Weak::upgrade).find_map(|region| region.take(needs)) {
            return Ok(plot);
        }
        let usual = LAST_AREA.min(FIRST_AREA << regions.shared.len().min(16));
        let is_shared = needs.iter().all(|need| need.bytes <= usual);
        let sizes = needs.map(|need| if is_shared { usual } else { need.bytes.max(1).next_multiple_of(PAGE) });
        let region = Arc::new(Region::new(sizes, platform)?);
        if is_shared {
            regions.shared.push(Arc::downgrade(&region));
            regions.newest = Some(region.clone());
        }
        region.take(needs).ok_or_else(|| io::ErrorKind::OutOfMemory.into())
    }
}

impl Region {
    fn new(sizes: [usize; 3], platform: &dyn Platform) -> io::Result<Self> {
        let mapping = Mapping::new(sizes.iter().sum(), libc::PROT_READ)?;
        let mut end = mapping.range().start;
        let areas = sizes.map(|size| {
            end += size;
            end - size..end
        });
        for area in [CODE, VARIABLES] {
            // SAFETY: the pages are new.
            unsafe { pages::protect(areas[area].clone(), RIGHTS[area])? };
        }
        let directory = Directory::new(areas[CODE].clone(), platform)?;
        Ok(Self { directory, free: Mutex::new(areas.map(FreeList::of)), _pages: mapping })
    }

    fn take(self: Arc<Self>, needs: [Need; 3]) -> Option<Plot> {
        let mut free = lock(&self.free);
        let holes = [free[0].find(needs[0])?, free[1].find(needs[1])?, free[2].find(needs[2])?];
        let parts = [CODE, CONSTANTS, VARIABLES].map(|area| free[area].carve(holes[area].clone(), needs[area]));
        drop(free);
        Some(Plot { region: self, parts })
    }
}

impl Plot {
    pub(crate) fn start(&self, area: usize) -> usize {
        self.parts[area].start
    }

    pub(crate) fn directory(&self) -> &Directory {
        &self.region.directory
    }

    /// Puts `bytes` at the start of its part of `area`, before the program is in use.
    pub(crate) fn fill(&self, area: usize, bytes: &[u8]) -> io::Result<()> {
        let part = &self.parts[area];
        assert!(bytes.len() <= part.len());
        let pages = pages::around(part);
        // SAFETY: only our own part changes. The lock keeps others from changing the pages while we hold a copy.
        unsafe {
            let write = |start: usize| ptr::copy_nonoverlapping(bytes.as_ptr(), at(start), bytes.len());
            if area == VARIABLES || bytes.is_empty() {
                write(part.start);
                Ok(())
            } else if pages == *part {
                pages::protect(pages.clone(), READ_WRITE)?;
                write(part.start);
                pages::protect(pages, RIGHTS[area])
            } else {
                let copy = Mapping::new(pages.len(), READ_WRITE)?;
                let _others = lock(&self.region.free);
                ptr::copy_nonoverlapping(at::<u8>(pages.start), at(copy.range().start), pages.len());
                write(copy.range().start + part.start - pages.start);
                pages::protect(copy.range(), RIGHTS[area])?;
                copy.move_over(pages.start)
            }
        }
    }
}

impl Drop for Plot {
    fn drop(&mut self) {
        let mut free = lock(&self.region.free);
        for (area, part) in self.parts.iter().enumerate().filter(|(_, part)| !part.is_empty()) {
            let (touched, hole) = (pages::around(part), free[area].give(part.clone()));
            let emptied = pages::within(&(hole.start.max(touched.start)..hole.end.min(touched.end)));
            // SAFETY: no program is left in those pages, nor in our part.
            unsafe {
                let is_renewed = pages::renew(emptied.clone(), RIGHTS[area]).is_ok();
                if area == VARIABLES && !(is_renewed && emptied == touched) {
                    ptr::write_bytes(at::<u8>(part.start), 0, part.len());
                }
            }
        }
    }
}

/// The holes of an area. No two are neighbours.
#[derive(Default)]
struct FreeList {
    ends: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    origin: usize,
}

impl FreeList {
    fn of(area: Range<usize>) -> Self {
        let mut list = Self { origin: area.start, ..Self::default() };
        list.insert(area);
        list
    }

    /// A small hole that fits. Only a few are tried in which the alignment may leave too little.
    fn find(&self, Need { bytes, align }: Need) -> Option<Range<usize>> {
        if bytes == 0 {
            return Some(self.origin..self.origin);
        }
        let (tight, roomy) = (self.by_size.range((bytes, 0)..).take(4), self.by_size.range((bytes + align, 0)..));
        let mut holes = tight.chain(roomy).map(|&(size, start)| start..start + size);
        holes.find(|hole| hole.start.next_multiple_of(align) + bytes <= hole.end)
    }

    fn carve(&mut self, hole: Range<usize>, Need { bytes, align }: Need) -> Range<usize> {
        if bytes == 0 {
            return hole;
        }
        let start = hole.start.next_multiple_of(align);
        self.remove(&hole);
        self.insert(hole.start..start);
        self.insert(start + bytes..hole.end);
        start..start + bytes
    }

    /// Frees `part`, and gives the hole that it is now in.
    fn give(&mut self, mut part: Range<usize>) -> Range<usize> {
        if let Some((&start, &end)) = self.ends.range(..part.start).next_back().filter(|(_, end)| **end == part.start) {
            self.remove(&(start..end));
            part.start = start;
        }
        if let Some(&end) = self.ends.get(&part.end) {
            self.remove(&(part.end..end));
            part.end = end;
        }
        self.insert(part.clone());
        part
    }

    fn insert(&mut self, hole: Range<usize>) {
        if !hole.is_empty() {
            self.ends.insert(hole.start, hole.end);
            self.by_size.insert((hole.len(), hole.start));
        }
    }

    fn remove(&mut self, hole: &Range<usize>) {
        self.ends.remove(&hole.start);
        self.by_size.remove(&(hole.len(), hole.start));
    }
}
