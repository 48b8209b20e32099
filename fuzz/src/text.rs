//! The text and JSON parsers: they read all that is printed, and what they accept is a message.

use tfmsg_messages::{SCHEMA, Shared, json, text};
use tfmsg_wire::Limits;

use crate::messages::{SAMPLES, check_round_trips, split_type, type_prefix};

const JSON: json::PrintOptions = json::PrintOptions {
    indent: None,
    declared_names: false,
    refuses_unknown: false,
    numbers_enums: false,
    prints_defaults: false,
    unquotes_integers: false,
};

fn from_json(id: usize, text: &str) -> tfmsg_wire::Result<Shared> {
    let options = json::ParseOptions { limits: Limits::default(), ignore_unknown_fields: false };
    json::parse(&SCHEMA.messages[id], text, options)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let both = |(name, as_text): (&str, &str)| {
        let message = text::parse(SCHEMA.message(name).unwrap(), as_text, Limits::default());
        let as_json = json::print(&*message.unwrap(), JSON).unwrap();
        [as_text, &as_json].map(|text| [&type_prefix(name), text.as_bytes()].concat())
    };
    SAMPLES.into_iter().flat_map(both).collect()
}

pub fn check(data: &[u8]) -> bool {
    let Some((id, data)) = split_type(data) else { return false };
    let Ok(text) = text::decode_characters(data) else { return false };
    let parsed =
        [text::parse(&SCHEMA.messages[id], &text, Limits::default()), from_json(id, &text)];
    parsed.iter().flatten().inspect(|message| check_round_trips(message)).count() > 0
}

/// Printing drops unknown fields and a NaN's payload, so it is the printed forms that must agree.
pub fn check_printed(message: &Shared) {
    let message_type = message.message_type();
    let printed = text::print(&**message, Default::default()).unwrap();
    let again = text::parse(message_type, &printed, Limits::default()).expect(&printed);
    assert_eq!(text::print(&*again, Default::default()).unwrap(), printed);
    // JSON has no form for an `Any` of an unknown type, or for a time that is out of range.
    if let Ok(printed) = json::print(&**message, JSON) {
        let again = from_json(message_type.id, &printed).expect(&printed);
        assert_eq!(json::print(&*again, JSON).unwrap(), printed);
    }
}
