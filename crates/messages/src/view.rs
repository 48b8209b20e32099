//! An immutable message that may lie inside another.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::{Reflect, Shared};

/// A pointer to a message, and the root that keeps it alive. Reading a child copies nothing.
///
/// The root cannot change under the pointer: a write needs the only reference to the root, and
/// whatever the root shares with other messages is copied before they write to it.
#[derive(Clone)]
pub struct View {
    root: Shared,
    target: NonNull<dyn Reflect>,
}

// SAFETY: a view is an `Arc` and a shared reference into it, and `Reflect` is `Send + Sync`.
unsafe impl Send for View {}
// SAFETY: as for `Send`.
unsafe impl Sync for View {}

impl View {
    #[inline]
    pub fn new(root: Shared) -> Self {
        Self { target: NonNull::from(&*root), root }
    }

    /// The view of a message within this one.
    ///
    /// # Safety
    /// `inner` must have been reached through this view.
    #[inline]
    pub unsafe fn within(&self, inner: &dyn Reflect) -> Self {
        Self { target: NonNull::from(inner), root: self.root.clone() }
    }

    /// The message as a root of its own, which keeps only its own contents alive.
    #[inline]
    pub fn detach(&self) -> Shared {
        // A first member can lie at its parent's address, but it has another type.
        let is_root = std::ptr::addr_eq(self.target.as_ptr(), Arc::as_ptr(&self.root))
            && self.message_type().id == self.root.message_type().id;
        if is_root { self.root.clone() } else { self.share() }
    }
}

impl Deref for View {
    type Target = dyn Reflect;

    #[inline]
    fn deref(&self) -> &dyn Reflect {
        // SAFETY: the target lies within the root, which is alive and unchanging (see the type).
        unsafe { self.target.as_ref() }
    }
}
