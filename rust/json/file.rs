//! A file's bytes, without a copy of them in memory.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use memmap2::{Mmap, MmapOptions};

use crate::error::{Result, ensure};

pub const MAX_FILE_BYTES: u64 = 4 << 30;
const LARGE_BYTES: usize = 8 << 20;
const RELEASE_EVERY: Duration = Duration::from_millis(4);

/// What `read` makes of the file. It is mapped, since a copy would cost half as much as a parse.
///
/// serde does not say how far it has got, so a large file's pages are all let go at intervals. The
/// reader gets those that it still needs back from the system's cache.
pub fn with_file<T>(path: &Path, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, "the file is over the limit of 4 GiB");
    // SAFETY: the bytes must not change while mapped. digline and git replace a document by
    // renaming or unlinking, which leaves the mapped file as it was.
    let mapped = unsafe { MmapOptions::new().map_copy_read_only(&file) };
    // Under a cap on memory this file cannot be read, which says nothing of the process.
    let bytes = &mapped.map_err(io::Error::other)?;
    if bytes.len() < LARGE_BYTES {
        return read(bytes);
    }
    thread::scope(|scope| {
        let (_reading, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(RELEASE_EVERY) == Err(RecvTimeoutError::Timeout) {
                release_pages(bytes);
            }
        });
        read(bytes)
    })
}

#[cfg(unix)]
fn release_pages(bytes: &Mmap) {
    // SAFETY: nothing writes to the mapping, so a page comes back from the file as it was.
    let _ = unsafe { bytes.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
}

#[cfg(not(unix))]
fn release_pages(_: &Mmap) {}
