//! Recognises what people hand to a binary reader by mistake, to say so in the error.

use crate::Source;
use crate::checksum::record_length;
use crate::riegeli::is_riegeli;
use tfmsg_wire::{DELIMITED, Error, Reader, Remedy, VARINT, key};

const REPLACEMENT_CHARACTER: &[u8] = "\u{fffd}".as_bytes();

/// What a file that starts with `head` is, if it is a known thing other than a binary message,
/// and how to read it if it may be a message.
pub fn describe(head: &[u8]) -> Option<(&'static str, Option<Remedy>)> {
    let starts = |prefix: &[u8]| head.starts_with(prefix);
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    // A line feed is also the key of field 1, so the first bytes of a message can pass for text.
    let is_text = head.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
        && (head.len() > 128 || !starts(b"\n"));
    let holds = |part: &[u8]| head.windows(part.len()).filter(|window| *window == part).count();
    let description = if text.starts_with(b"version https://git-lfs") {
        "this is a Git LFS pointer, not the file itself; run `git lfs pull`"
    } else if is_riegeli(head) {
        "this is a Riegeli file, such as an .xplane.riegeli trace or an ArrayRecord file"
    } else if is_perfetto(head) {
        "this is a Perfetto trace; open the .xplane.pb file that it was exported from"
    } else if record_length(head).is_some() {
        "this is a TFRecord file or an event log, which holds many records"
    } else if starts(b"PK\x03\x04") {
        "this is a zip archive; unpack it first"
    } else if starts(&[0x28, 0xb5, 0x2f, 0xfd]) || starts(b"\xfd7zXZ") || starts(b"BZh") {
        "this is compressed with zstd, xz or bzip2, and tfmsg reads only gzip and zlib"
    } else if let Some(description) = snappy(head) {
        description
    } else if starts(b"PAR1") {
        "this is a Parquet file"
    } else if head.get(257..262) == Some(b"ustar") {
        "this is a tar archive; unpack it first"
    } else if is_text && matches!(text, [b'{' | b'[', ..]) {
        match holds(b"\"traceEvents\"") + holds(b"\"ph\"") + holds(b"\"displayTimeUnit\"") {
            0 => return Some(("this is JSON, not a binary file", Some(Remedy::ReadAsJson))),
            _ => "this is a Chrome JSON trace; the profiler writes the .xplane.pb file beside it",
        }
    } else if is_text && text.starts_with(b"<") {
        "this is HTML or XML, perhaps a web page saved in place of the file"
    } else if starts(&[0xff, 0xfe]) || starts(&[0xfe, 0xff]) {
        "this is UTF-16 text, or the file was damaged by a text conversion such as PowerShell's `>`"
    } else if holds(REPLACEMENT_CHARACTER) > 0 && str::from_utf8(whole_characters(head)).is_ok() {
        "the file was damaged by a text conversion that replaced bytes with U+FFFD; \
         copy it again as binary"
    } else if is_text && !text.is_empty() {
        return Some(("this is text, not a binary file", Some(Remedy::ReadAsText)));
    } else if starts(b"\r\n") {
        "the file was damaged by a text conversion that turned LF into CRLF; copy it again as binary"
    } else {
        return None;
    };
    Some((description, None))
}

/// A Perfetto trace parses as an XSpace of empty planes: both are a list in field 1. But its first
/// packet has a sequence's id in field 10, and none of a plane's id, name and lines.
pub fn is_perfetto(head: &[u8]) -> bool {
    let mut packet = Reader::new(head);
    if !packet.take_key(key(1, DELIMITED)) {
        return false;
    }
    let Ok(mut packet) = packet.bytes().map(Reader::new) else { return false };
    let keys = std::iter::from_fn(|| packet.key().ok().filter(|key| packet.skip(*key).is_ok()));
    let keys: Vec<_> = keys.collect();
    let of_plane = [key(1, VARINT), key(2, DELIMITED), key(3, DELIMITED)];
    keys.contains(&key(10, VARINT)) && !keys.iter().any(|key| of_plane.contains(key))
}

/// Only Snappy's own framing has magic bytes. The others put big-endian sizes before a raw block,
/// which opens with its plain size, as a varint, and then a literal.
fn snappy(head: &[u8]) -> Option<&'static str> {
    let size = |at: usize| Some(u64::from(u32::from_be_bytes(*head.get(at..)?.first_chunk()?)));
    let plain_size = |at: usize| {
        let mut block = Reader::new(head.get(at + 4..)?);
        let (stored, plain) = (size(at)?, block.varint().ok()?);
        let is_likely = (16..1 << 24).contains(&plain)
            && (plain / 22..=32 + plain + plain / 6).contains(&stored)
            && block.rest().first()? & 3 == 0;
        is_likely.then_some(plain)
    };
    if plain_size(4).is_some_and(|plain| Some(plain) == size(0)) {
        Some("this is compressed with Hadoop's Snappy codec, and tfmsg reads only gzip and zlib")
    } else if head.starts_with(b"\xff\x06\0\0sNaPpY") || plain_size(0).is_some() {
        Some("this is compressed with Snappy, and tfmsg reads only gzip and zlib")
    } else {
        None
    }
}

/// `head` without a character that its end may have cut in two.
fn whole_characters(head: &[u8]) -> &[u8] {
    &head[..head.iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0)]
}

/// Replaces a low-level complaint about a message by what the source really is, where that is known.
pub fn explain(error: Error, source: &Source) -> Error {
    let description = source.head().ok().and_then(|head| describe(&head));
    match description.filter(|_| error.is_damage()) {
        Some((description, remedy)) => {
            let unreadable = Error::decode("unreadable").at(error.offset().unwrap_or(0));
            unreadable.with_hint(description).with_remedy(remedy)
        }
        None => error,
    }
    .in_file(source.name())
}
