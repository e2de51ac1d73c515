//! The least range of addresses that holds all that were added.

#[derive(Clone, Copy)]
pub struct Hull {
    pub start: u64,
    pub end: u64,
}

impl Default for Hull {
    fn default() -> Self {
        Self { start: u64::MAX, end: 0 }
    }
}

impl Hull {
    #[inline]
    pub fn of(start: u64, size: usize) -> Self {
        if size == 0 { Self::default() } else { Self { start, end: start + size as u64 } }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        *self = Self { start: self.start.min(other.start), end: self.end.max(other.end) };
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}
