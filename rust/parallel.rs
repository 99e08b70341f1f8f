//! Threads that last for one call.

use rayon::{ThreadPool, ThreadPoolBuilder};

/// At most `tasks` threads, and no more than there are cores.
///
/// rayon's global pool would outlive the call, and hang a process that Python forks later.
pub fn pool(tasks: usize) -> ThreadPool {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let builder = ThreadPoolBuilder::new().num_threads(tasks.clamp(1, cores));
    builder.build().expect("the system starts a thread")
}

/// Runs `work` in a new pool for so many `tasks`, or in the caller's if it is in one.
pub fn on_threads<T: Send>(tasks: usize, work: impl FnOnce() -> T + Send) -> T {
    if rayon::current_thread_index().is_some() { work() } else { pool(tasks).install(work) }
}
