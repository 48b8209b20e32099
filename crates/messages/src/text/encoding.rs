//! Text files as editors and shells save them.

use std::borrow::Cow;

use tfmsg_wire::{Error, Result};

/// Decodes UTF-8, UTF-16 or UTF-32, told by the byte order mark or else by the zero bytes of the
/// first character, which is ASCII in both text format and JSON. The parsers skip the mark.
pub fn decode_characters(data: &[u8]) -> Result<Cow<'_, str>> {
    let (width, big_endian) = match *data {
        [0xff, 0xfe, 0, 0, ..] | [1..0x80, 0, 0, 0, ..] => (4, false),
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, 1..0x80, ..] => (4, true),
        [0xff, 0xfe, ..] | [1..0x80, 0, _, 0, ..] => (2, false),
        [0xfe, 0xff, ..] | [0, 1..0x80, ..] => (2, true),
        _ => {
            return str::from_utf8(data).map(Cow::Borrowed).map_err(|error| {
                let valid = String::from_utf8_lossy(&data[..error.valid_up_to()]);
                Error::decode("invalid UTF-8")
                    .at_text(&valid, valid.len())
                    .with_hint("save the file as UTF-8")
            });
        }
    };
    let units = data.chunks_exact(width).map(|unit| {
        let push = |value, byte: &u8| value << 8 | u32::from(*byte);
        if big_endian { unit.iter().fold(0, push) } else { unit.iter().rfold(0, push) }
    });
    let text: Option<String> = match width {
        2 => char::decode_utf16(units.map(|unit| unit as u16)).map(|found| found.ok()).collect(),
        _ => units.map(char::from_u32).collect(),
    };
    let text = text.filter(|_| data.len().is_multiple_of(width));
    text.map(Cow::Owned).ok_or_else(|| Error::decode(format!("invalid UTF-{}", 8 * width)))
}
