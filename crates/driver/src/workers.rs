//! Sharing functions out among threads.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};
use std::thread;

/// A thread is worth starting for this many nodes.
const NODES_A_THREAD: usize = 4000;
/// Each thread reserves a stack and a heap, and few modules can keep more than this busy.
const MOST_THREADS_BY_DEFAULT: usize = 16;

/// A graph takes ten times its own memory to compile. The helpers share this many nodes, and the calling thread takes
/// the graphs that are too large for a share.
const NODES_AT_ONCE: usize = 2_000_000;

/// The calling thread, and as many helpers as the work is worth.
#[derive(Default)]
pub(crate) struct Workers {
    /// Zero means one for each processor.
    limit: usize,
}

impl Workers {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit }
    }

    /// Has each thread call `work` once, on a queue that they share. `size` is an item's count of nodes.
    pub(crate) fn share<T: Send, R: Send>(
        &mut self,
        mut items: Vec<T>,
        size: impl Fn(&T) -> usize,
        work: impl Fn(&mut dyn Iterator<Item = T>) -> R + Sync,
    ) -> Vec<R> {
        items.sort_by_cached_key(&size);
        let helpers = self.helpers(items.iter().rev().skip(1).map(&size).sum()).min(items.len().saturating_sub(1));
        if helpers == 0 {
            // Alone, the largest go last: they need the most room, and by then the others may have given theirs up.
            return vec![work(&mut items.into_iter())];
        }
        // Together, the largest go first, so that no thread is left with one at the end.
        let ordinary = items.partition_point(|item| size(item) <= NODES_AT_ONCE / helpers);
        let largest = items.split_off(ordinary.min(items.len() - 1));
        let queue = Mutex::new(items);
        let shared = || std::iter::from_fn(|| queue.lock().unwrap_or_else(PoisonError::into_inner).pop());
        thread::scope(|scope| {
            // If the system refuses a thread, the others do its work.
            let start = |_| thread::Builder::new().spawn_scoped(scope, || work(&mut shared())).ok();
            let helpers: Vec<_> = (0..helpers).filter_map(start).collect();
            let mut results = vec![work(&mut largest.into_iter().rev().chain(shared()))];
            for helper in helpers {
                results.push(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            results
        })
    }

    fn helpers(&mut self, shareable_nodes: usize) -> usize {
        if self.limit == 0 && shareable_nodes >= NODES_A_THREAD {
            self.limit = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS_BY_DEFAULT);
        }
        (shareable_nodes / NODES_A_THREAD).min(self.limit.saturating_sub(1))
    }
}
