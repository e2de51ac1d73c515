//! Starts the threads, and sets up their heaps for a short life. A job of a few megabytes would
//! spend a fifth of its time in getting pages from the system and giving them back.

use std::num::NonZeroUsize;

/// How much a heap grows by at once. Only what is touched takes memory.
const HEAP_STEP: usize = 16 << 20;

/// Larger blocks go straight back to the system, so that one huge kernel's do not add up.
const LARGEST_KEPT: usize = 6 << 20;

/// What the main thread does during a job.
#[derive(Clone, Copy)]
pub enum Main {
    /// As one of the threads, which saves waking another.
    Works,
    /// For a program, while other threads serve it. Work that they left to it would never be done.
    MayWait,
}

pub fn start(jobs: Option<NonZeroUsize>, main: Main) -> Result<(), rayon::ThreadPoolBuildError> {
    keep_freed_blocks(HEAP_STEP);
    prefer_huge_pages();
    keep_freed_blocks(LARGEST_KEPT);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs.map_or(0, NonZeroUsize::get))
        .start_handler(|_| prefer_huge_pages());
    match main {
        Main::Works => pool.use_current_thread().build_global(),
        Main::MayWait => pool.build_global(),
    }
}

fn keep_freed_blocks(largest: usize) {
    #[cfg(target_env = "gnu")]
    for (parameter, bytes) in [
        (libc::M_TOP_PAD, HEAP_STEP),
        (libc::M_TRIM_THRESHOLD, HEAP_STEP),
        (libc::M_MMAP_THRESHOLD, largest),
    ] {
        // SAFETY: no other thread runs yet.
        #[expect(unsafe_code)]
        unsafe {
            libc::mallopt(parameter, bytes as libc::c_int)
        };
    }
}

/// Advises on a stretch of this thread's heap, which then goes back to it. The part before the
/// first boundary keeps small pages, so a thread that needs little takes little.
fn prefer_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    let mut stretch = Vec::<u8>::with_capacity(HEAP_STEP - HUGE_PAGE);
    let room = stretch.spare_capacity_mut();
    let skipped = room.as_ptr().align_offset(HUGE_PAGE);
    let (pages, _) = room[skipped..].as_chunks_mut::<HUGE_PAGE>();
    // SAFETY: the memory is ours, and this advice changes no byte of it.
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code)]
    unsafe {
        libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE)
    };
}
