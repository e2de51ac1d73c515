//! Operations on whole rows, with the widest vectors that the processor has.
//!
//! The commonest micro-ops are written with [`Vectors`]. For the others, plain loops inside
//! [`widest!`] are left to the compiler. All give the same bits, since without an instruction for it
//! `mul_add` is a correctly rounded library call.
//!
//! Only what is inlined into [`Vectors::apart`] is compiled for those vectors, hence the attributes
//! here and in `execute`.

mod any;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub use x86::{Avx2, Avx512};

use super::lanes::{Mask, Row};

/// Sixteen 64-bit values, each with its low word first.
pub type Longs = Row;

/// A table of three words for each index, laid out both ways. `N` is 64 or 128.
#[repr(C, align(64))]
pub struct Triples<const N: usize> {
    columns: [[u32; N]; 3],
    records: [[u32; 4]; N],
}

impl<const N: usize> Triples<N> {
    pub const fn new(triples: [[u32; 3]; N]) -> Self {
        let (mut table, mut n) = (Self { columns: [[0; N]; 3], records: [[0; 4]; N] }, 0);
        while n < 3 * N {
            let (index, word) = (n / 3, n % 3);
            table.columns[word][index] = triples[index][word];
            table.records[index][word] = triples[index][word];
            n += 1;
        }
        table
    }
}

/// A value of the type proves that the processor has its instructions.
pub trait Vectors: Copy {
    /// Runs `job` in a function of its own.
    fn apart<R>(self, job: impl FnOnce() -> R) -> R;

    fn splat(self, word: u32) -> Row;
    /// `chosen` in the lanes of the mask.
    fn select(self, mask: Mask, chosen: Row, other: Row) -> Row;

    /// All ones in the lanes of the mask.
    fn spread(self, mask: Mask) -> Row;
    /// The lower half of the lanes from one, and the upper half from the other.
    fn halves(self, lower: Row, upper: Row) -> Row;

    fn add(self, a: Row, b: Row) -> Row;
    fn subtract(self, a: Row, b: Row) -> Row;
    fn multiply(self, a: Row, b: Row) -> Row;
    /// The product of 8 bits and 7, over 2^7, with each of its terms rounded down.
    fn short_product(self, a: Row, b: Row) -> Row;
    fn least(self, a: Row, b: Row) -> Row;
    fn and(self, a: Row, b: Row) -> Row;
    fn or(self, a: Row, b: Row) -> Row;
    fn xor(self, a: Row, b: Row) -> Row;
    /// These three shift all bits out from 32 on.
    fn left(self, a: Row, by: Row) -> Row;
    fn right(self, a: Row, by: Row) -> Row;
    fn right_signed(self, a: Row, by: Row) -> Row;
    fn equal(self, a: Row, b: Row) -> Mask;
    fn is_zero(self, a: Row) -> bool;
    fn less_signed(self, a: Row, b: Row) -> Mask;
    /// The least and the most of all lanes.
    fn bounds(self, a: Row) -> [u32; 2];

    /// Which NaN these give is not defined.
    fn float_add(self, a: Row, b: Row) -> Row;
    fn float_multiply(self, a: Row, b: Row) -> Row;
    fn float_fused(self, a: Row, b: Row, c: Row) -> Row;
    fn float_less(self, a: Row, b: Row) -> Mask;
    fn float_equal(self, a: Row, b: Row) -> Mask;
    fn has_nan(self, a: Row) -> bool;
    /// The float nearest to each signed word.
    fn to_floats(self, a: Row) -> Row;
    /// Towards zero. What comes of a float that no signed word holds is not defined.
    fn to_integers(self, a: Row) -> Row;

    /// The words of both in turn.
    fn zip(self, a: Row, b: Row) -> [Longs; 2];
    fn unzip(self, longs: [Longs; 2]) -> [Row; 2];
    /// The same but quicker, with the lanes in an order of its own.
    fn mix(self, a: Row, b: Row) -> [Longs; 2];
    fn unmix(self, longs: [Longs; 2]) -> [Row; 2];

    fn long_add(self, a: Longs, b: Longs) -> Longs;
    /// These two are of the low words.
    fn long_product(self, a: Longs, b: Longs) -> Longs;
    fn long_product_signed(self, a: Longs, b: Longs) -> Longs;
    fn double_add(self, a: Longs, b: Longs) -> Longs;
    fn double_multiply(self, a: Longs, b: Longs) -> Longs;
    fn double_fused(self, a: Longs, b: Longs, c: Longs) -> Longs;
    /// These two give 16 bits.
    fn double_less(self, a: Longs, b: Longs) -> Mask;
    fn double_equal(self, a: Longs, b: Longs) -> Mask;

    /// Each index is taken modulo the length.
    fn permute(self, words: Row, indices: Row) -> Row;
    /// Likewise.
    fn look_up<const N: usize>(self, table: &Triples<N>, indices: Row) -> [Row; 3];

    /// The words of the element that each index names, or of the last. `N` is 4, 8 or 16.
    #[inline(always)]
    fn gather<const N: usize>(self, elements: &[[u8; N]], indices: Row) -> [Row; 4] {
        let mut words = [[0; _]; 4];
        for (lane, &index) in settled(&indices).iter().enumerate() {
            let (own, _) = elements[(index as usize).min(elements.len() - 1)].as_chunks();
            words.iter_mut().zip(own).for_each(|(row, &word)| row[lane] = u32::from_le_bytes(word));
        }
        words
    }

    #[inline(always)]
    fn less(self, a: Row, b: Row) -> Mask {
        let sign = self.splat(1 << 31);
        self.less_signed(self.xor(a, sign), self.xor(b, sign))
    }
}

/// Asks the cache for as many bytes after these. The next block mostly wants them, but where each
/// warp has a row of a matrix, the processor does not foresee that.
#[inline(always)]
pub fn prefetch_next<T>(items: &[T]) {
    prefetch_from(items.as_ptr_range().end.cast(), size_of_val(items));
}

/// Asks the cache for these.
#[inline(always)]
pub fn prefetch<T>(items: &[T]) {
    prefetch_from(items.as_ptr().cast(), size_of_val(items));
}

#[inline(always)]
fn prefetch_from(_start: *const i8, bytes: usize) {
    for _offset in (0..bytes).step_by(64) {
        #[cfg(target_arch = "x86_64")]
        x86::prefetch(_start.wrapping_byte_add(_offset));
    }
}

/// Stands between [`Vectors`] and plain loops. Without it, the compiler takes their rows apart.
#[inline(always)]
pub fn settled<T>(rows: &T) -> &T {
    std::hint::black_box(rows)
}

#[derive(Clone, Copy)]
pub enum Kind {
    Portable(Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

#[cfg(test)]
thread_local! {
    /// What a test uses in place of the widest.
    pub static FORCED: std::cell::Cell<Option<Kind>> = const { std::cell::Cell::new(None) };
}

impl Kind {
    /// Those that this processor has, the widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let wider = [Avx512::detect().map(Self::Avx512), Avx2::detect().map(Self::Avx2)];
        #[cfg(not(target_arch = "x86_64"))]
        let wider = [None];
        wider.into_iter().flatten().chain([Self::Portable(Portable)])
    }

    #[inline]
    pub fn widest() -> Self {
        static WIDEST: std::sync::OnceLock<Kind> = std::sync::OnceLock::new();
        #[cfg(test)]
        if let Some(forced) = FORCED.get() {
            return forced;
        }
        *WIDEST.get_or_init(|| Self::available().next().expect("one is portable"))
    }
}

/// Evaluates the body in a function of its own, compiled for those vectors.
macro_rules! apart {
    ($v:expr, $body:expr) => {
        $crate::emu::vectors::Vectors::apart(
            $v,
            #[inline(always)]
            move || $body,
        )
    };
}

/// As [`apart!`], for the widest vectors, to which it can give a name.
macro_rules! widest {
    (|$v:ident| $body:expr) => {{
        use $crate::emu::vectors::Kind;
        #[cfg(debug_assertions)]
        let result = {
            let $v = Kind::widest();
            $crate::emu::vectors::apart!($v, $body)
        };
        #[cfg(not(debug_assertions))]
        let result = match Kind::widest() {
            Kind::Portable($v) => $crate::emu::vectors::apart!($v, $body),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2($v) => $crate::emu::vectors::apart!($v, $body),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512($v) => $crate::emu::vectors::apart!($v, $body),
        };
        result
    }};
    ($body:expr) => {
        $crate::emu::vectors::widest!(|vectors| $body)
    };
}

pub(crate) use {apart, widest};

#[cfg(test)]
mod tests;
