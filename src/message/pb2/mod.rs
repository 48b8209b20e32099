//! The mutable classes of `tfmsg.pb2`, which behave as those of Google's upb runtime do.
//!
//! A message, a list or a map in Python is a [`handle`] on a node of a [`forest`], over the same
//! structs as the immutable classes. Each call converts and checks its arguments, and only then
//! borrows the forest and writes. So a call that raises changes nothing, and no Python code runs
//! under a borrow. Long work reads a snapshot, without the GIL.

mod classes;
mod edits;
mod forest;
mod formats;
mod handle;
mod lists;
mod map;
mod message;
mod repeated;
mod values;

pub use classes::{mutable_type, root};
pub use formats::{frozen, merge_text, print_json};
pub use map::MapContainer;
pub use message::MutableMessage;
pub use repeated::RepeatedContainer;
