//! The program's memory, and the checks on every access to it.
#![allow(unsafe_code)] // This memory is shared with the machine code that the program calls.

use std::ops::Range;

use memmap2::{MmapMut, MmapRaw};
use shoal_ir_graph::{AtomicOp, TrapCause, Type, fold};

use crate::error::Stop;

/// Bytes left free around each object, so that a small overrun lands in no other.
const GAP: usize = 16;
const FIRST_CHUNK_BYTES: usize = 64 << 10;
const LARGEST_CHUNK_BYTES: usize = 64 << 20;
const STACK_BYTES: usize = 64 << 20;
/// Fills a fresh slot, so that a program that counts on zeros there goes wrong.
const UNWRITTEN: u8 = 0xa5;
const RECENT_OBJECTS: usize = 64;
const OUT_OF_MEMORY: Stop = Stop::Trap(TrapCause::OutOfMemory);

#[derive(Clone, Copy, Default)]
struct Object {
    start: usize,
    end: usize,
    is_writable: bool,
}

impl Object {
    #[inline]
    fn allows(self, bytes: &Range<usize>, is_write: bool) -> bool {
        self.start <= bytes.start && bytes.end <= self.end && (self.is_writable || !is_write)
    }
}

/// A mapping, filled with objects from its start.
struct Chunk {
    map: MmapRaw,
    objects: Vec<Object>,
}

impl Chunk {
    fn new(bytes: usize) -> Result<Self, Stop> {
        Ok(Self { map: MmapMut::map_anon(bytes).map_err(|_| OUT_OF_MEMORY)?.into(), objects: Vec::new() })
    }

    fn range(&self) -> Range<usize> {
        let start = self.map.as_mut_ptr().expose_provenance();
        start..start + self.map.len()
    }

    fn push(&mut self, size: usize, align: usize, is_writable: bool) -> Option<usize> {
        let start = (self.objects.last().map_or(self.range().start, |last| last.end) + GAP).next_multiple_of(align);
        let end = start.checked_add(size).filter(|&end| end < self.range().end)?;
        self.objects.try_reserve(1).ok()?;
        self.objects.push(Object { start, end, is_writable });
        Some(start)
    }

    fn object_before(&self, address: usize) -> Object {
        let count = self.objects.partition_point(|object| object.start <= address);
        self.objects[..count].last().copied().unwrap_or_default()
    }
}

pub(crate) struct Memory {
    /// Data and allocations, sorted by address.
    chunks: Vec<Chunk>,
    /// The chunk that is being filled.
    open: usize,
    /// Made when the first slot is.
    stack: Option<Chunk>,
    /// Objects of `chunks` that were used lately, by a hash of the address.
    recent: [Object; RECENT_OBJECTS],
    /// What the process had mapped when last asked, if the program may touch memory that is not its own.
    host: Option<Vec<Mapping>>,
    /// How many more bytes may be allocated.
    pub(crate) budget: usize,
}

struct Mapping {
    object: Object,
    is_code: bool,
}

impl Memory {
    pub(crate) fn new(trusts_program: bool) -> Self {
        let (recent, host) = ([Object::default(); RECENT_OBJECTS], trusts_program.then(Vec::new));
        Self { chunks: Vec::new(), open: 0, stack: None, recent, host, budget: usize::MAX }
    }

    /// A new object of zeros, which lives as long as the memory does.
    pub(crate) fn allocate(&mut self, size: u64, align: u32, is_writable: bool) -> Result<i64, Stop> {
        let (size, align) = (usize::try_from(size).map_err(|_| OUT_OF_MEMORY)?, align as usize);
        self.budget = self.budget.checked_sub(size.saturating_add(GAP)).ok_or(OUT_OF_MEMORY)?;
        if let Some(start) = self.chunks.get_mut(self.open).and_then(|chunk| chunk.push(size, align, is_writable)) {
            return Ok(start as i64);
        }
        let usual = LARGEST_CHUNK_BYTES.min(FIRST_CHUNK_BYTES << self.chunks.len().min(16));
        let mut chunk = Chunk::new(usual.max(size.saturating_add(2 * GAP + align)))?;
        let start = chunk.push(size, align, is_writable).ok_or(OUT_OF_MEMORY)?;
        self.open = self.chunks.partition_point(|other| other.range().start < start);
        self.chunks.insert(self.open, chunk);
        Ok(start as i64)
    }

    pub(crate) fn push_slot(&mut self, size: u32, align: u32) -> Result<i64, Stop> {
        let stack = match &mut self.stack {
            Some(stack) => stack,
            none => none.insert(Chunk::new(STACK_BYTES)?),
        };
        let start = stack.push(size as usize, align as usize, true).ok_or(Stop::Trap(TrapCause::StackOverflow))?;
        // SAFETY: these bytes of the stack were just set aside.
        unsafe { pointer(start as i64).write_bytes(UNWRITTEN, size as usize) };
        Ok(start as i64)
    }

    pub(crate) fn pop_slots(&mut self, count: usize) {
        if let Some(stack) = &mut self.stack {
            stack.objects.truncate(stack.objects.len().saturating_sub(count));
        }
    }

    #[inline]
    pub(crate) fn load(&mut self, address: i64, ty: Type) -> Result<i64, Stop> {
        let from = self.check(address, ty.bytes() as usize, false)?;
        // SAFETY: `check` found that many readable bytes.
        Ok(unsafe {
            match ty.bytes() {
                1 => from.cast::<i8>().read().into(),
                2 => from.cast::<i16>().read_unaligned().into(),
                4 => from.cast::<i32>().read_unaligned().into(),
                _ => from.cast::<i64>().read_unaligned(),
            }
        })
    }

    #[inline]
    pub(crate) fn store(&mut self, address: i64, ty: Type, bits: i64) -> Result<(), Stop> {
        let to = self.check(address, ty.bytes() as usize, true)?;
        // SAFETY: `check` found that many writable bytes.
        unsafe {
            match ty.bytes() {
                1 => to.write(bits as u8),
                2 => to.cast::<i16>().write_unaligned(bits as i16),
                4 => to.cast::<i32>().write_unaligned(bits as i32),
                _ => to.cast::<i64>().write_unaligned(bits),
            }
        }
        Ok(())
    }

    /// Gives the old value. It is indivisible only against the interpreter's own thread.
    pub(crate) fn atomic(&mut self, op: AtomicOp, ty: Type, address: i64, operands: [i64; 2]) -> Result<i64, Stop> {
        if address % i64::from(ty.bytes()) != 0 {
            return Err(Stop::Fault(format!("an atomic access to the {ty} at {address:#x} is not aligned")));
        }
        let old = self.load(address, ty)?;
        fold::atomic(op, ty, old, operands).map_or(Ok(()), |new| self.store(address, ty, new))?;
        Ok(old)
    }

    pub(crate) fn copy(&mut self, to: i64, from: i64, count: usize) -> Result<(), Stop> {
        if count > 0 {
            let (to, from) = (self.check(to, count, true)?, self.check(from, count, false)?);
            // SAFETY: both ranges are checked, and they may overlap.
            unsafe { to.copy_from(from, count) };
        }
        Ok(())
    }

    pub(crate) fn fill(&mut self, to: i64, byte: u8, count: usize) -> Result<(), Stop> {
        if count > 0 {
            let to = self.check(to, count, true)?;
            // SAFETY: `check` found that many writable bytes.
            unsafe { to.write_bytes(byte, count) };
        }
        Ok(())
    }

    pub(crate) fn read(&mut self, address: i64, count: usize) -> Result<Vec<u8>, Stop> {
        let from = self.check(address, count, false)?;
        // SAFETY: `check` found that many readable bytes, and nothing runs while they are borrowed.
        Ok(unsafe { std::slice::from_raw_parts(from, count) }.to_vec())
    }

    /// Writes to an object, whether or not the program may.
    pub(crate) fn initialize(&mut self, address: i64, bytes: &[u8]) -> Result<(), Stop> {
        let to = self.check(address, bytes.len(), self.chunk_at(address as usize).is_none())?;
        // SAFETY: the bytes are checked, and all of a chunk is mapped writable.
        unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Whether `address` is in machine code that the program may call.
    pub(crate) fn is_code(&mut self, address: i64) -> bool {
        let bytes = address as usize..(address as usize).saturating_add(1);
        self.host_allows(|mapping| mapping.is_code && mapping.object.allows(&bytes, false))
    }

    #[inline]
    pub(crate) fn check(&mut self, address: i64, count: usize, is_write: bool) -> Result<*mut u8, Stop> {
        let bytes = address as usize..(address as usize).saturating_add(count);
        let hash = (bytes.start >> 5) % RECENT_OBJECTS;
        if address == 0 || !self.recent[hash].allows(&bytes, is_write) {
            self.search(bytes, is_write, hash)?;
        }
        Ok(pointer(address))
    }

    fn search(&mut self, bytes: Range<usize>, is_write: bool, hash: usize) -> Result<(), Stop> {
        let object = if let Some(stack) = self.stack.as_ref().filter(|stack| stack.range().contains(&bytes.start)) {
            stack.object_before(bytes.start)
        } else if let Some(chunk) = self.chunk_at(bytes.start) {
            self.recent[hash] = chunk.object_before(bytes.start);
            self.recent[hash]
        } else if self.host_allows(|mapping| mapping.object.allows(&bytes, is_write)) {
            return Ok(());
        } else {
            Object::default()
        };
        if object.start != 0 && object.allows(&bytes, is_write) {
            return Ok(());
        }
        let what = if is_write { "write" } else { "read" };
        let place = if object.allows(&bytes, false) { "in read-only data" } else { "outside every object" };
        Err(Stop::Fault(format!("a {what} of {} bytes at {:#x} is {place}", bytes.len(), bytes.start)))
    }

    fn chunk_at(&self, address: usize) -> Option<&Chunk> {
        let chunk = self.chunks.get(self.chunks.partition_point(|chunk| chunk.range().end <= address))?;
        chunk.range().contains(&address).then_some(chunk)
    }

    fn host_allows(&mut self, test: impl Fn(&Mapping) -> bool) -> bool {
        let Some(known) = &mut self.host else { return false };
        known.iter().any(&test) || {
            *known = host_mappings();
            known.iter().any(&test)
        }
    }
}

fn pointer(address: i64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

/// The readable mappings of this process. Where the system does not list them, all but the first page is assumed.
fn host_mappings() -> Vec<Mapping> {
    let Ok(list) = std::fs::read("/proc/self/maps") else {
        return vec![Mapping { object: Object { start: 4096, end: usize::MAX, is_writable: true }, is_code: true }];
    };
    let parse = |line: &str| {
        let ((start, end), rights) =
            line.split_once(' ').and_then(|(range, rest)| Some((range.split_once('-')?, rest.get(..3)?)))?;
        let (start, end) = (usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?);
        let object = Object { start, end, is_writable: rights.contains('w') };
        rights.contains('r').then_some(Mapping { object, is_code: rights.contains('x') })
    };
    let mut mappings: Vec<Mapping> = String::from_utf8_lossy(&list).lines().filter_map(parse).collect();
    // One object of C's may span several mappings.
    mappings.dedup_by(|next, last| {
        let joins = (last.object.end, last.object.is_writable, last.is_code)
            == (next.object.start, next.object.is_writable, next.is_code);
        last.object.end = if joins { next.object.end } else { last.object.end };
        joins
    });
    mappings
}
