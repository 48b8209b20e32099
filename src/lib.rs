//! `tfmsg._native`: converts values, releases the GIL, and leaves the work to `crates/`.

#![deny(unsafe_code)]

#[expect(unsafe_code, reason = "the one home of code for the C API")]
mod cpython;
mod errors;
mod feeding;
mod gil;
mod limits;
mod message;
mod names;
mod record_index;
mod record_sink;
mod records;
mod rows;
mod source;
mod streams;
mod table;
mod trace;
mod turns;

use pyo3::prelude::*;

type Object<'py> = Bound<'py, PyAny>;

/// Much of the time that a large message takes is page faults, and mimalloc uses huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Before the first allocation. By default that reserves 1 GiB of address space, which leaves
/// Python nothing under a cap.
#[ctor::ctor(unsafe)]
fn reserve_less() {
    const ARENA_KIB: std::ffi::c_long = 128 << 10;
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, ARENA_KIB);
}

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::errors::name_flags_in_errors;
    #[pymodule_export]
    use crate::feeding::{Feed, FeedReader, fingerprint};
    #[pymodule_export]
    use crate::gil::set_progress;
    #[pymodule_export]
    use crate::limits::Limits;
    #[pymodule_export]
    use crate::message::pb2::{
        MapContainer, MutableMessage, RepeatedContainer, frozen, merge_text, mutable_type,
        print_json,
    };
    #[pymodule_export]
    use crate::message::{
        Builder, MapView, Message, MessageOrBuilder, SequenceView, UnknownFieldSet, decode_head,
        describe_enum, describe_message, encode_varint, enum_type, enum_types, message_type,
        message_types, parse_varint, print_text, read_message, write_message,
    };
    #[pymodule_export]
    use crate::record_index::{RecordIndex, RecordSequence, index_text};
    #[pymodule_export]
    use crate::record_sink::RecordSink;
    #[pymodule_export]
    use crate::records::{
        RecordReader, Records, holds_records, parse_examples, summarize_scalars, write_examples,
    };
    #[pymodule_export]
    use crate::source::{Source, map_at_once};
    #[pymodule_export]
    use crate::table::{Stream, Table};
    #[pymodule_export]
    use crate::trace::{Trace, open_piece, stated_period_ns};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// pyo3 takes the GIL through `PyGILState_Ensure`, which can hang in a subinterpreter.
    #[pymodule_init]
    fn init(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        match crate::cpython::threads::is_in_main_interpreter(module.py()) {
            true => crate::errors::load_classes(module.py()),
            false => Err(crate::errors::in_subinterpreter()),
        }
    }
}
