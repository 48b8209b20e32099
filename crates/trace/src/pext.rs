//! Varints by x86's `pext`, which gathers their bits in one instruction.

use std::arch::x86_64::_pext_u64;

/// AMD's processors before Zen 3 have a very slow `pext`, and are told by their lack of VAES.
#[inline]
pub fn is_fast() -> bool {
    is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("vaes")
}

/// As [`tfmsg_wire::varint_in_word`].
#[inline]
#[target_feature(enable = "bmi1,bmi2")]
pub fn varint_in_word(data: &[u8], position: usize) -> Option<(u64, usize)> {
    let word = u64::from_le_bytes(*data.get(position..)?.first_chunk()?);
    let last_bytes = !word & 0x8080_8080_8080_8080;
    if last_bytes == 0 {
        return None;
    }
    let value = _pext_u64(word & (last_bytes ^ (last_bytes - 1)), 0x7f7f_7f7f_7f7f_7f7f);
    Some((value, last_bytes.trailing_zeros() as usize / 8 + 1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_ways_read_every_length() {
        for value in (0..64).flat_map(|bit| [1u64 << bit, u64::MAX >> bit]) {
            let mut bytes = Vec::new();
            tfmsg_wire::put_varint(&mut bytes, value);
            let expected = (bytes.len() <= 8).then_some((value, bytes.len()));
            bytes.extend([0x55; 8]);
            assert_eq!(tfmsg_wire::varint_in_word(&bytes, 0), expected);
            if super::is_fast() {
                // SAFETY: the features were just found.
                assert_eq!(unsafe { super::varint_in_word(&bytes, 0) }, expected);
            }
        }
    }
}
