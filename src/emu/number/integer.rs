//! Integer types.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub bits: u8,
    pub signed: bool,
}

impl Integer {
    pub const INT: Self = Self { bits: 32, signed: true };
    pub const UNSIGNED: Self = Self { bits: 32, signed: false };

    /// The value of the low bits.
    #[inline]
    pub fn value(self, bits: u64) -> i128 {
        let spare = 64 - self.bits;
        if self.signed {
            ((bits << spare) as i64 >> spare).into()
        } else {
            (bits << spare >> spare).into()
        }
    }

    pub fn saturate(self, value: i128) -> u64 {
        let least = if self.signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + (1 << self.bits) - 1) as u64
    }

    /// Of a word that is packed with such numbers.
    pub fn element(self, word: u32, index: u8) -> i32 {
        self.value((word >> (index * self.bits)).into()) as i32
    }
}
