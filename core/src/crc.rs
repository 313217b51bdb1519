//! CRC-32 (IEEE), as zlib and S3 compute it. It detects damage; it never proves identity.

#[cfg(feature = "alloc")]
use crc32fast::Hasher;
#[cfg(not(feature = "alloc"))]
use nibbles::update as plain;

/// The CRC of the bytes that gave `crc`, followed by `bytes`. The CRC of nothing is 0.
pub(crate) fn update(crc: u32, bytes: &[u8]) -> u32 {
    #[cfg(target_feature = "simd128")]
    if bytes.len() >= sparse::WORTHWHILE {
        return sparse::update(crc, bytes);
    }
    plain(crc, bytes)
}

#[cfg(feature = "alloc")]
fn plain(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}

/// The CRC of the bytes that gave `first`, followed by the `length` bytes that gave `second`.
#[cfg(feature = "alloc")]
pub(crate) fn join(first: u32, second: u32, length: u64) -> u32 {
    let mut hasher = Hasher::new_with_initial(first);
    hasher.combine(&Hasher::new_with_initial_len(second, length));
    hasher.finalize()
}

/// The CRC of a range alone, from the running CRC before and after it.
#[cfg(feature = "alloc")]
pub(crate) fn of_range(before: u32, after: u32, length: u64) -> u32 {
    // Joining is an XOR with the shifted prefix, so it is its own inverse.
    if length == 0 { 0 } else { join(before, after, length) }
}

/// For a device: four bits at a time, with a table of 64 bytes where `crc32fast` has 16 KiB.
#[cfg(any(test, not(feature = "alloc")))]
mod nibbles {
    const POLYNOMIAL: u32 = 0xedb8_8320;

    static TABLE: [u32; 16] = {
        let (mut table, mut at) = ([0; 16], 0);
        while at < 16 {
            table[at] = shift(shift(shift(shift(at as u32))));
            at += 1;
        }
        table
    };

    const fn shift(crc: u32) -> u32 {
        (crc >> 1) ^ ((crc & 1) * POLYNOMIAL)
    }

    pub fn update(crc: u32, bytes: &[u8]) -> u32 {
        let step = |crc: u32| (crc >> 4) ^ TABLE[crc as usize & 15];
        !bytes.iter().fold(!crc, |crc, byte| step(step(crc ^ u32::from(*byte))))
    }
}

/// WebAssembly has no carry-less multiply, but it has wide XORs. The sum of x^44 and of x^(44 - d) for
/// each of the `DISTANCES` is a multiple of the CRC polynomial. So a 16-byte word can be XORed into ten
/// later words and dropped. That leaves only the last 44 words for the tables.
///
/// The reach is short so that the words stay in locals: an engine may check each access to memory.
#[cfg(any(test, target_feature = "simd128"))]
mod sparse {
    use word::{Word, from_number, to_number, xor};

    const REACH: usize = 44;
    const DISTANCES: [usize; 10] = [1, 3, 7, 9, 12, 13, 28, 37, 39, REACH];
    const BLOCK: usize = REACH * size_of::<Word>();
    pub const WORTHWHILE: usize = 4 * BLOCK;

    pub fn update(crc: u32, bytes: &[u8]) -> u32 {
        let (head, body) = bytes.split_at(bytes.len() % BLOCK);
        let crc = super::plain(crc, head);
        let (words, _) = body.as_chunks();
        let [blocks @ .., last] = words.as_chunks::<REACH>().0 else {
            return crc;
        };

        let mut dropped = [from_number(0); REACH];
        // Exactly one distance reaches back this far, so the state enters the first word only.
        dropped[0] = from_number(u128::from(!crc));
        for block in blocks {
            // A loop would not be unrolled, and so would keep the words in memory.
            macro_rules! drop_words {
                ($($at:literal)*) => { $(drop_word(&mut dropped, $at, block[$at]);)* };
            }
            drop_words!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21);
            drop_words!(22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43);
        }

        let dropped = dropped.map(to_number);
        let mut rest = last.map(u128::from_le_bytes);
        for distance in DISTANCES {
            for (word, earlier) in rest.iter_mut().zip(&dropped[REACH - distance..]) {
                *word ^= earlier;
            }
        }
        super::plain(!0, rest.map(u128::to_le_bytes).as_flattened())
    }

    /// `dropped` is a ring of the latest words.
    #[inline(always)]
    fn drop_word(dropped: &mut [Word; REACH], at: usize, bytes: [u8; 16]) {
        let mut word = from_number(u128::from_le_bytes(bytes));
        for distance in DISTANCES {
            word = xor(word, dropped[(at + REACH - distance) % REACH]);
        }
        dropped[at] = word;
    }

    #[cfg(target_feature = "simd128")]
    mod word {
        use core::arch::wasm32::{u64x2, u64x2_extract_lane};
        pub use core::arch::wasm32::{v128 as Word, v128_xor as xor};

        pub fn from_number(number: u128) -> Word {
            u64x2(number as u64, (number >> 64) as u64)
        }

        pub fn to_number(word: Word) -> u128 {
            let low = u128::from(u64x2_extract_lane::<0>(word));
            let high = u128::from(u64x2_extract_lane::<1>(word));
            high << 64 | low
        }
    }

    /// For the tests, which run natively.
    #[cfg(not(target_feature = "simd128"))]
    mod word {
        pub use core::convert::{identity as from_number, identity as to_number};

        pub type Word = u128;

        pub fn xor(left: Word, right: Word) -> Word {
            left ^ right
        }
    }
}

#[cfg(all(test, feature = "alloc"))]
mod tests {
    use super::*;
    use alloc::vec;

    #[test]
    fn every_method_agrees_with_the_tables() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut bytes = vec![0; rng.usize(..8 * sparse::WORTHWHILE)];
            rng.fill(&mut bytes);
            let crc = rng.u32(..);
            assert_eq!(sparse::update(crc, &bytes), plain(crc, &bytes));
            assert_eq!(nibbles::update(crc, &bytes), plain(crc, &bytes));
        }
    }

    #[test]
    fn a_range_is_recovered_from_running_values() {
        let bytes = b"123456789";
        assert_eq!(update(0, bytes), 0xcbf4_3926);
        for cut in 0..=bytes.len() {
            let (head, tail) = bytes.split_at(cut);
            let range = of_range(update(0, head), 0xcbf4_3926, tail.len() as u64);
            assert_eq!(range, update(0, tail));
        }
    }
}
