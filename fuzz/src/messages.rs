//! The binary parser: what it accepts of any type comes back equal from every format.

use tfmsg_messages::{SCHEMA, Shared, binary, equal};
use tfmsg_wire::Limits;

pub const SAMPLES: [(&str, &str); 4] = [
    ("tensorflow.profiler.XSpace", include_str!("../seeds/cpu_trace.txtpb")),
    ("tensorflow.MetaGraphDef", include_str!("../seeds/meta_graph.txtpb")),
    ("tensorflow.SequenceExample", include_str!("../seeds/sequence_example.txtpb")),
    ("tensorflow.GraphDebugInfo", r#"files: "a.py" traces { key: "k" value { frame_id: 7 } }"#),
];

/// An input starts with the number of its type, in two bytes.
pub fn type_prefix(full_name: &str) -> [u8; 2] {
    (SCHEMA.message(full_name).expect("a type of the schema").id as u16).to_le_bytes()
}

pub fn split_type(data: &[u8]) -> Option<(usize, &[u8])> {
    let (id, rest) = data.split_first_chunk()?;
    Some((usize::from(u16::from_le_bytes(*id)) % SCHEMA.messages.len(), rest))
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |(name, text)| [&type_prefix(name)[..], &crate::wire(name, text)].concat();
    SAMPLES.map(seed).to_vec()
}

pub fn check(data: &[u8]) -> bool {
    let Some((id, data)) = split_type(data) else { return false };
    match binary::decode(&SCHEMA.messages[id], data, Limits::default()) {
        Ok(message) => check_round_trips(&message),
        Err(error) => {
            assert!(error.offset().is_some_and(|at| at <= data.len() as u64), "{error}");
            return false;
        }
    }
    true
}

pub fn check_round_trips(message: &Shared) {
    let encoded = binary::encode(&**message).to_vec();
    assert_eq!(binary::size_bytes(&**message), encoded.len());
    let again = binary::decode(message.message_type(), &encoded, Limits::default()).unwrap();
    assert!(equal(&**message, &*again));
    assert_eq!(binary::encode(&*again).to_vec(), encoded);
    crate::text::check_printed(message);
}
