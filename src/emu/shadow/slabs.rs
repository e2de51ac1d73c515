//! Memory for the sheets of pages, in huge pages of the system.
//!
//! From the allocator, each sheet would cost three page faults, and often a system call.
#![expect(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard};

use super::pages::Sheet;
use crate::bulk;

/// Each slab has twice as many sheets as the last, within this range.
const SHEETS: [usize; 2] = [16, 4096];

/// As a `Box`. It alone points to its sheet, whose slab lasts as long as any lease does.
pub struct Lease(NonNull<Sheet>);

// SAFETY: as for a `Box` of plain numbers.
unsafe impl Send for Lease {}
unsafe impl Sync for Lease {}

struct Pool {
    slabs: Vec<Vec<u8>>,
    /// Sheets that are not leased, each with whether it has been.
    free: Vec<(NonNull<Sheet>, bool)>,
    leased: usize,
}

// SAFETY: it points only into its own slabs.
unsafe impl Send for Pool {}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool::EMPTY);
    POOL.lock().expect("no thread panics")
}

impl Pool {
    const EMPTY: Self = Self { slabs: Vec::new(), free: Vec::new(), leased: 0 };

    /// Also says whether it has been used.
    fn take(&mut self) -> (Lease, bool) {
        if self.free.is_empty() {
            let count = self.leased.clamp(SHEETS[0], SHEETS[1]);
            let size = count * size_of::<Sheet>() + align_of::<Sheet>();
            self.slabs.push(bulk::zeros(size).expect("there is memory for the shadows"));
            let slab = self.slabs.last_mut().expect("it has just been added");
            let (_, sheets, _) = bytemuck::pod_align_to_mut::<_, Sheet>(slab);
            self.free.extend(sheets.iter_mut().rev().map(|own| (own.into(), false)));
        }
        let (sheet, is_used) = self.free.pop().expect("a slab has sheets");
        self.leased += 1;
        (Lease(sheet), is_used)
    }
}

impl Default for Lease {
    /// It holds no shadow.
    fn default() -> Self {
        let (mut own, is_used) = pool().take();
        if is_used {
            own.tags.fill(Default::default());
            own.written.fill(0);
        }
        own
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        let (mut own, _) = pool().take();
        *own = **self;
        own
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pool = pool();
        pool.free.push((self.0, true));
        pool.leased -= 1;
        if pool.leased == 0 {
            *pool = Pool::EMPTY;
        }
    }
}

impl Deref for Lease {
    type Target = Sheet;

    #[inline(always)]
    fn deref(&self) -> &Sheet {
        // SAFETY: see the type.
        unsafe { self.0.as_ref() }
    }
}

impl DerefMut for Lease {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Sheet {
        // SAFETY: see the type.
        unsafe { self.0.as_mut() }
    }
}
