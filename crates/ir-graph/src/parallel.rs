//! Sharing functions out among threads, for shoal's own front ends. This is no part of the crate's stable interface.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};
use std::thread;

/// A thread is worth starting for this many bytes of code.
const BYTES_A_THREAD: usize = 16 << 10;
const MOST_THREADS_BY_DEFAULT: usize = 16;

/// How many threads suit this many bytes of code. A `limit` of 0 means one for each processor.
pub fn thread_count(limit: usize, bytes: usize) -> usize {
    let processors = || thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS_BY_DEFAULT);
    match bytes / BYTES_A_THREAD {
        0 | 1 => 1,
        wanted => wanted.min(if limit == 0 { processors() } else { limit }),
    }
}

/// The results of `work` on each item, in order, or the error of the first item that has one. Each thread has a scratch
/// value of its own.
pub fn map<T, R: Send, Error: Send, Scratch: Default>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(&mut Scratch, T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let queue = Mutex::new(Some(items.enumerate()));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || lock().as_mut()?.next();
    let share = || {
        let (mut scratch, mut outcomes) = (Scratch::default(), Vec::new());
        while let Some((index, item)) = next() {
            let outcome = work(&mut scratch, item);
            if outcome.is_err() {
                // All earlier items have been taken, so the first error is still found.
                *lock() = None;
            }
            outcomes.push((index, outcome));
        }
        outcomes
    };
    let mut outcomes = thread::scope(|scope| {
        // If the system refuses a thread, the others do its work.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, share).ok()).collect();
        let mut outcomes = share();
        for helper in helpers {
            outcomes.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outcomes
    });
    outcomes.sort_by_key(|&(index, _)| index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
