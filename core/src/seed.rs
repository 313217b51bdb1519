//! The randomness that keeps attempts apart.

/// 128 fresh random bits. Each call that takes one needs a new one: names are made from it.
#[derive(Debug)]
pub struct Seed([u64; 2]);

impl Seed {
    /// Wraps bits from the system's or the hardware's random source.
    pub const fn new(bits: u128) -> Self {
        Self([bits as u64, (bits >> 64) as u64])
    }

    /// Two SplitMix64 sequences, taken in turn, so that the first two values use all 128 bits.
    pub(crate) fn next(&mut self) -> u64 {
        let state = self.0[0].wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.0 = [self.0[1] ^ state.rotate_left(32), state];
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// The same bits, for a job that repeats its own calls.
    #[cfg(feature = "alloc")]
    pub(crate) const fn again(&self) -> Self {
        Self(self.0)
    }

    /// A seed for a nested operation.
    pub(crate) fn fork(&mut self) -> Self {
        Self([self.next(), self.next()])
    }
}

#[test]
fn its_values_are_those_of_splitmix64_and_use_every_bit() {
    assert_eq!(Seed::new(0).next(), 0xe220_a839_7b1d_cdaf);
    let mut pairs: [_; 128] = core::array::from_fn(|bit| {
        let mut seed = Seed::new(!(1 << bit));
        [seed.next(), seed.next()]
    });
    pairs.sort_unstable();
    assert!(pairs.is_sorted_by(|a, b| a < b));
}
