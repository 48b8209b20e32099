//! Writes protobuf fields forwards.

use tfmsg_wire::{DELIMITED, FIXED64, VARINT, put_varint};

pub trait Wire {
    fn varint(&mut self, number: u32, value: u64);
    fn fixed64(&mut self, number: u32, value: u64);
    fn bytes(&mut self, number: u32, value: &[u8]);
    fn message(&mut self, number: u32, fields: impl FnOnce(&mut Self));
    /// A message of two varints, in a field whose key takes one byte.
    fn pair(&mut self, number: u32, fields: [(u32, u64); 2]);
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
        put(self, (number << 3 | VARINT).into());
        put(self, value);
    }

    #[inline(always)]
    fn fixed64(&mut self, number: u32, value: u64) {
        put(self, (number << 3 | FIXED64).into());
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn bytes(&mut self, number: u32, value: &[u8]) {
        put(self, (number << 3 | DELIMITED).into());
        put(self, value.len() as u64);
        self.extend_from_slice(value);
    }

    /// Nearly every length takes one byte, so a longer one moves its message.
    #[inline(always)]
    fn message(&mut self, number: u32, fields: impl FnOnce(&mut Self)) {
        put(self, (number << 3 | DELIMITED).into());
        self.push(0);
        let start = self.len();
        fields(self);
        match self.len() - start {
            length @ ..0x80 => self[start - 1] = length as u8,
            _ => widen_length(self, start),
        }
    }

    /// Arguments are most of the file. With its room taken at once, no byte checks for capacity.
    #[inline(always)]
    fn pair(&mut self, number: u32, fields: [(u32, u64); 2]) {
        let (start, mut at) = (self.len(), 2);
        self.extend_from_slice(&[(number << 3 | DELIMITED) as u8; 32]);
        let room = &mut self[start..][..32];
        let mut put = |mut value: u64| {
            while value >= 0x80 {
                room[at % 32] = value as u8 | 0x80;
                (at, value) = (at + 1, value >> 7);
            }
            room[at % 32] = value as u8;
            at += 1;
        };
        for (number, value) in fields {
            put((number << 3 | VARINT).into());
            put(value);
        }
        room[1] = at as u8 - 2;
        self.truncate(start + at);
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
