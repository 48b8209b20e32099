//! Writes protobuf fields forwards.

use tfmsg_wire::{DELIMITED, FIXED64, VARINT, key, put_varint};

pub trait Wire {
    fn varint(&mut self, number: u32, value: u64);
    fn fixed64(&mut self, number: u32, value: u64);
    fn bytes(&mut self, number: u32, value: &[u8]);
    fn message(&mut self, number: u32, fields: impl FnOnce(&mut Self));
}

#[inline(always)]
fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

impl Wire for Vec<u8> {
    #[inline(always)]
    fn varint(&mut self, number: u32, value: u64) {
        put(self, key(number, VARINT).into());
        put(self, value);
    }

    #[inline(always)]
    fn fixed64(&mut self, number: u32, value: u64) {
        put(self, key(number, FIXED64).into());
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn bytes(&mut self, number: u32, value: &[u8]) {
        put(self, key(number, DELIMITED).into());
        put(self, value.len() as u64);
        self.extend_from_slice(value);
    }

    /// Nearly every length takes one byte, so a longer one moves its message.
    #[inline(always)]
    fn message(&mut self, number: u32, fields: impl FnOnce(&mut Self)) {
        put(self, key(number, DELIMITED).into());
        self.push(0);
        let start = self.len();
        fields(self);
        match self.len() - start {
            length @ ..0x80 => self[start - 1] = length as u8,
            _ => widen_length(self, start),
        }
    }
}

#[inline(never)]
fn widen_length(out: &mut Vec<u8>, start: usize) {
    let end = out.len();
    put_varint(out, (end - start) as u64);
    let (mut length, size) = ([0; 10], out.len() - end);
    length[..size].copy_from_slice(&out[end..]);
    out.pop();
    out.copy_within(start..end, start + size - 1);
    out[start - 1..][..size].copy_from_slice(&length[..size]);
}
