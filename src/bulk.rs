//! Making and copying buffers of many megabytes, where page faults would take most of the time.

use std::ops::Deref;
use std::sync::Arc;

use rayon::prelude::*;

const HUGE_PAGE: usize = 2 << 20;

/// The bytes of a buffer. A clone shares them, and so does a result that a kernel did not write.
#[derive(Clone, Debug, Default, Eq)]
pub struct SharedBytes(Arc<Vec<u8>>);

impl Deref for SharedBytes {
    type Target = Vec<u8>;

    #[inline]
    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl<T: AsRef<[u8]>> PartialEq<T> for SharedBytes {
    fn eq(&self, other: &T) -> bool {
        are_same(self, other.as_ref())
    }
}

impl From<Vec<u8>> for SharedBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes))
    }
}

impl From<SharedBytes> for Vec<u8> {
    fn from(content: SharedBytes) -> Self {
        Arc::try_unwrap(content.0).unwrap_or_else(|shared| duplicate(&shared))
    }
}

/// At once, where they are shared.
pub fn are_same(a: &[u8], b: &[u8]) -> bool {
    std::ptr::eq(a, b) || a == b
}

/// `None` where `vec!` would abort. The pages take no memory until they are written.
pub fn zeros(size: usize) -> Option<Vec<u8>> {
    bytemuck::try_zeroed_vec(size).ok().map(in_huge_pages)
}

fn in_huge_pages(mut bytes: Vec<u8>) -> Vec<u8> {
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    let (pages, _) = bytes[skipped..].as_chunks_mut::<HUGE_PAGE>();
    if !pages.is_empty() {
        let (start, length) = (pages.as_mut_ptr().cast(), size_of_val(pages));
        // SAFETY: the pages are the vector's, and the advice does not change what they hold.
        #[expect(unsafe_code)]
        let _ = unsafe { rustix::mm::madvise(start, length, rustix::mm::Advice::LinuxHugepage) };
    }
    bytes
}

/// It leaves out what is zero, as most buffers for results are.
fn duplicate(from: &[u8]) -> Vec<u8> {
    const PART: usize = 1 << 14;
    static ZEROS: [u8; PART] = [0; PART];
    let mut bytes = in_huge_pages(vec![0; from.len()]);
    let parts = bytes.par_chunks_mut(PART).zip(from.par_chunks(PART));
    let parts = parts.with_min_len(HUGE_PAGE / PART).filter(|(_, from)| !ZEROS.starts_with(from));
    parts.for_each(|(into, from)| into.copy_from_slice(from));
    bytes
}

/// They have the same length.
pub fn copy(from: &[u8], into: &mut [u8]) {
    if from.len() < 2 * HUGE_PAGE {
        return into.copy_from_slice(from);
    }
    let parts = into.par_chunks_mut(HUGE_PAGE).zip(from.par_chunks(HUGE_PAGE));
    parts.for_each(|(into, from)| into.copy_from_slice(from));
}
