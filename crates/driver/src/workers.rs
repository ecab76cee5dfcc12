//! Sharing functions out among threads.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// Below this many nodes, threads cost more to start than they save.
const LEAST_NODES: usize = 4000;
/// Each thread reserves a stack and a heap, and few modules can keep more than this busy.
const MOST_THREADS_BY_DEFAULT: usize = 16;

/// Threads that start when they are first worth it.
#[derive(Default)]
pub(crate) struct Workers {
    /// Zero means one for each processor.
    limit: usize,
    pool: Option<ThreadPool>,
}

impl Workers {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, pool: None }
    }

    /// Has each thread call `work` once, on a queue that they share. `size` is an item's count of nodes.
    pub(crate) fn share<T: Send, R: Send>(
        &mut self,
        mut items: Vec<T>,
        size: impl Fn(&T) -> usize,
        work: impl Fn(&mut dyn Iterator<Item = T>) -> R + Sync,
    ) -> Vec<R> {
        let (total, largest) =
            items.iter().map(&size).fold((0, 0), |(total, largest), size| (total + size, size.max(largest)));
        let Some(pool) = self.pool(total - largest, items.len()) else { return vec![work(&mut items.into_iter())] };
        // The largest go first, so that no thread is left with one at the end.
        items.sort_by_key(|item| std::cmp::Reverse(size(item)));
        let queue = Mutex::new(items.into_iter());
        pool.broadcast(|_| {
            work(&mut std::iter::from_fn(|| queue.lock().unwrap_or_else(PoisonError::into_inner).next()))
        })
    }

    fn pool(&mut self, shareable_nodes: usize, items: usize) -> Option<&ThreadPool> {
        if shareable_nodes < LEAST_NODES {
            return None;
        }
        if self.limit == 0 {
            self.limit = std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS_BY_DEFAULT);
        }
        if self.pool.is_none() && self.limit > 1 {
            // If the system refuses the threads, this one does the work.
            self.pool = ThreadPoolBuilder::new().num_threads(self.limit.min(items)).build().ok();
        }
        self.pool.as_ref()
    }
}
