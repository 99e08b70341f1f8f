//! Threads that last for one call.

/// Runs `work` with rayon's operations spread over at most `tasks` threads.
///
/// rayon's global pool would outlive the call, and hang a process that Python forks later.
pub fn on_threads<T: Send>(tasks: usize, work: impl FnOnce() -> T + Send) -> T {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    rayon::ThreadPoolBuilder::new()
        .num_threads(tasks.clamp(1, cores))
        .build()
        .expect("the system starts a thread")
        .install(work)
}
