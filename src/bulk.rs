//! Making and copying buffers of many megabytes, where page faults would take most of the time.

use rayon::prelude::*;

const HUGE_PAGE: usize = 2 << 20;

/// `None` where `vec!` would abort. The pages take no memory until they are written.
pub fn zeros(size: usize) -> Option<Vec<u8>> {
    let mut bytes = bytemuck::try_zeroed_vec::<u8>(size).ok()?;
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE).min(size);
    let (pages, _) = bytes[skipped..].as_chunks_mut::<HUGE_PAGE>();
    if !pages.is_empty() {
        let (start, length) = (pages.as_mut_ptr().cast(), size_of_val(pages));
        // SAFETY: the pages are the vector's, and the advice does not change what they hold.
        #[expect(unsafe_code)]
        let _ = unsafe { rustix::mm::madvise(start, length, rustix::mm::Advice::LinuxHugepage) };
    }
    Some(bytes)
}

/// They have the same length.
pub fn copy(from: &[u8], into: &mut [u8]) {
    if from.len() < 2 * HUGE_PAGE {
        return into.copy_from_slice(from);
    }
    let parts = into.par_chunks_mut(HUGE_PAGE).zip(from.par_chunks(HUGE_PAGE));
    parts.for_each(|(into, from)| into.copy_from_slice(from));
}
