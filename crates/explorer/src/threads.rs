//! Sharing work out among threads.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};
use std::thread;

/// A thread is worth starting for about this many nodes or rows.
const LEAST_SHARE: usize = 2000;
const MOST_BY_DEFAULT: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Threads(usize);

impl Threads {
    /// Zero means one for each processor.
    pub(crate) fn at_most(count: usize) -> Self {
        let processors = || thread::available_parallelism().map_or(1, NonZero::get);
        Self(if count == 0 { processors().min(MOST_BY_DEFAULT) } else { count })
    }

    /// The result of `work` on each item, in order. The caller's thread is one of those that do it.
    pub(crate) fn map<T: Send, R: Send>(
        self,
        items: Vec<T>,
        size: impl Fn(&T) -> usize,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let shares = items.iter().map(size).sum::<usize>() / LEAST_SHARE;
        let count = self.0.min(items.len()).min(shares);
        let queue = Mutex::new(items.into_iter().enumerate());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
        let mut results = thread::scope(|scope| {
            // Where the system refuses a thread, the others do its share.
            let others: Vec<_> =
                (1..count).map_while(|_| thread::Builder::new().spawn_scoped(scope, drain).ok()).collect();
            let mut results = drain();
            for other in others {
                results.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            results
        });
        results.sort_unstable_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_more_threads_work_than_are_allowed() {
        for limit in [1, 3] {
            let work = |item: usize| {
                thread::yield_now();
                (item, thread::current().id())
            };
            let (items, threads): (Vec<_>, HashSet<_>) =
                Threads::at_most(limit).map((0..500).collect(), |_| LEAST_SHARE, work).into_iter().unzip();
            assert!(items.into_iter().eq(0..500));
            assert!(threads.len() <= limit);
            assert!(limit > 1 || threads.contains(&thread::current().id()));
        }
    }
}
