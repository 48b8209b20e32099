//! All hand-written code for the C APIs of Python and Arrow, behind safe functions.

pub mod buffer;
pub mod capsules;
pub mod handles;
pub mod instance;
pub mod memory;
pub mod objects;
pub mod slots;
pub mod threads;
