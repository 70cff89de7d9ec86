//! Vector search for the next byte that interrupts a string.
//!
//! `memchr` finds up to three given bytes. A string also ends at any of 32 control bytes and must notice
//! bytes outside ASCII, so it would need several passes where this needs one.

/// The position, from `at` on, of the first quote, backslash or control byte; `text.len()` if there is none.
/// Sets `wide` if a byte outside ASCII was passed, and may set it for one shortly after the position.
#[inline(always)]
pub fn next_special(text: &[u8], mut at: usize, wide: &mut bool) -> usize {
    while let Some(block) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let (first, high) = search_block(block);
        *wide |= high;
        if first < BLOCK {
            return at + first;
        }
        at += BLOCK;
    }
    while let Some(&byte) = text.get(at) {
        if byte == b'"' || byte == b'\\' || byte < 0x20 {
            return at;
        }
        *wide |= byte >= 0x80;
        at += 1;
    }
    text.len()
}

const BLOCK: usize = if cfg!(target_arch = "x86_64") { 16 } else { 8 };

/// The position of the first special byte (`BLOCK` or more if there is none), and whether any byte is outside ASCII.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[allow(unsafe_code)]
fn search_block(block: &[u8; 16]) -> (usize, bool) {
    use std::arch::x86_64::*;
    // SAFETY: SSE2 is part of x86-64, and the unaligned load reads exactly the 16 bytes of `block`.
    unsafe {
        let bytes = _mm_loadu_si128(block.as_ptr().cast());
        let quote = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'"' as i8));
        let backslash = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'\\' as i8));
        let control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1f)), bytes);
        let hits = _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quote, backslash), control));
        (hits.trailing_zeros() as usize, _mm_movemask_epi8(bytes) != 0)
    }
}

#[cfg(not(target_arch = "x86_64"))]
use search_word as search_block;

/// The same search without vector instructions, on the eight bytes of a `u64`. A borrow in the subtraction can wrongly
/// mark bytes after a true hit, but never before one, and only the first hit is used.
#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn search_word(block: &[u8; 8]) -> (usize, bool) {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let word = u64::from_le_bytes(*block);
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
    let hits = below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1) | below(word, 0x20);
    ((hits & (ONES * 0x80)).trailing_zeros() as usize / 8, word & (ONES * 0x80) != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_searches_find_every_special_byte_at_every_position() {
        for byte in 0..=255u8 {
            let special = byte == b'"' || byte == b'\\' || byte < 0x20;
            for at in 0..40 {
                let mut text = [b'a'; 40];
                text[at] = byte;
                let mut wide = false;
                assert_eq!(next_special(&text, 0, &mut wide), if special { at } else { 40 });
                assert_eq!(wide, byte >= 0x80);
                if at < 8 {
                    let expected = (if special { at } else { 8 }, byte >= 0x80);
                    assert_eq!(search_word(text.first_chunk().unwrap()), expected);
                }
            }
        }
    }
}
