//! Steps: where they are marked, which launched each op, and how long each took.

mod launches;
mod marks;
mod placement;
mod windows;

pub use launches::{Launches, Spot, by_line};
pub use marks::{Mark, Marks};
pub use placement::{Launch, Placed, Placer};
pub use windows::Window;
