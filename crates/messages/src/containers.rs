//! Repeated and map fields behind one interface each.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use ecow::EcoVec;
use tfmsg_wire::Result;
use tfmsg_wire::memory::Allowance;

use crate::{Element, ValueRef};

#[expect(clippy::len_without_is_empty, reason = "it is on the trait object, out of each vtable")]
pub trait List: Any + Send + Sync {
    fn len(&self) -> usize;
    fn at(&self, index: usize) -> ValueRef<'_>;
    fn at_mut(&mut self, index: usize) -> &mut dyn Element;
    /// Inserts a default element, and gives it.
    fn insert_at(&mut self, index: usize) -> &mut dyn Element;
    fn remove_at(&mut self, index: usize);
    fn swap_at(&mut self, a: usize, b: usize);
    /// Keeps the first `len` elements.
    fn shorten(&mut self, len: usize);
    /// Appends a list of the same type. An empty list shares the other's elements.
    fn append_list(&mut self, other: &dyn List);
    fn share(&self) -> Box<dyn List>;
    /// How many elements fit without growing, and the size of each in bytes.
    fn room(&self) -> (usize, usize);
}

impl dyn List {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn values(&self) -> impl Iterator<Item = ValueRef<'_>> {
        (0..self.len()).map(|index| self.at(index))
    }

    #[inline]
    pub fn push_default(&mut self) -> &mut dyn Element {
        self.insert_at(self.len())
    }

    /// Counts one more element against the memory limit.
    #[inline]
    pub(crate) fn count_push(&self, allowance: &mut Allowance) -> Result<()> {
        let (capacity, item_bytes) = self.room();
        allowance.grow(self.len(), capacity, 1, item_bytes)
    }

    pub fn typed<T: 'static>(&self) -> Option<&EcoVec<T>> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn typed_mut<T: 'static>(&mut self) -> Option<&mut EcoVec<T>> {
        (self as &mut dyn Any).downcast_mut()
    }
}

impl<T: Element + Clone + Default> List for EcoVec<T> {
    fn len(&self) -> usize {
        self.as_slice().len()
    }

    fn at(&self, index: usize) -> ValueRef<'_> {
        self[index].get()
    }

    fn at_mut(&mut self, index: usize) -> &mut dyn Element {
        &mut self.make_mut()[index]
    }

    fn insert_at(&mut self, index: usize) -> &mut dyn Element {
        self.insert(index, T::default());
        self.at_mut(index)
    }

    fn remove_at(&mut self, index: usize) {
        self.remove(index);
    }

    fn swap_at(&mut self, a: usize, b: usize) {
        self.make_mut().swap(a, b);
    }

    fn shorten(&mut self, len: usize) {
        self.truncate(len);
    }

    fn append_list(&mut self, other: &dyn List) {
        let other = other.typed::<T>().expect("a list of the same type");
        if self.as_slice().is_empty() {
            *self = other.clone()
        } else {
            self.extend_from_slice(other)
        }
    }

    fn share(&self) -> Box<dyn List> {
        Box::new(self.clone())
    }

    fn room(&self) -> (usize, usize) {
        (self.capacity(), size_of::<T>())
    }
}

#[expect(clippy::len_without_is_empty, reason = "it is on the trait object, out of each vtable")]
pub trait Map: Any + Send + Sync {
    fn len(&self) -> usize;
    fn lookup(&self, key: ValueRef) -> Option<ValueRef<'_>>;
    /// The key's value, which is added as a default if it is absent.
    fn entry(&mut self, key: ValueRef) -> &mut dyn Element;
    fn remove(&mut self, key: ValueRef);
    /// By ascending key.
    fn entries(&self) -> Box<dyn Iterator<Item = (ValueRef<'_>, ValueRef<'_>)> + '_>;
    /// The key that has `index` smaller ones.
    fn key_at(&self, index: usize) -> ValueRef<'_>;
    /// Shares the entries of a map of the same type, in place of its own.
    fn replace(&mut self, other: &dyn Map);
    fn share(&self) -> Box<dyn Map>;
}

impl dyn Map {
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn put_all(&mut self, other: &dyn Map) {
        if self.is_empty() {
            return self.replace(other);
        }
        other.entries().for_each(|(key, value)| self.entry(key).set(value));
    }
}

/// A clone-on-write map that is one word while it is empty.
#[derive(Clone)]
pub struct SortedMap<K, V>(Option<Arc<Entries<K, V>>>);

#[derive(Clone)]
struct Entries<K, V> {
    tree: BTreeMap<K, V>,
    /// Made when a key is first asked for by index, so that a loop over the indices is linear.
    keys: OnceLock<Box<[K]>>,
}

impl<K, V> Default for SortedMap<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: Ord + Clone, V: Clone> SortedMap<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.as_ref()?.tree.get(key)
    }

    pub fn iter(&self) -> std::collections::btree_map::Iter<'_, K, V> {
        self.0.as_ref().map(|entries| entries.tree.iter()).unwrap_or_default()
    }

    pub fn make_mut(&mut self) -> &mut BTreeMap<K, V> {
        let entries = self.entries_mut();
        entries.keys.take();
        &mut entries.tree
    }

    fn entries_mut(&mut self) -> &mut Entries<K, V> {
        let empty = || Arc::new(Entries { tree: BTreeMap::new(), keys: OnceLock::new() });
        Arc::make_mut(self.0.get_or_insert_with(empty))
    }
}

fn typed_key<K: Element + Default>(key: ValueRef) -> K {
    let mut typed = K::default();
    typed.set(key);
    typed
}

impl<K: Element + Ord + Clone + Default, V: Element + Clone + Default> Map for SortedMap<K, V> {
    fn len(&self) -> usize {
        self.iter().len()
    }

    fn lookup(&self, key: ValueRef) -> Option<ValueRef<'_>> {
        self.get(&typed_key(key)).map(V::get)
    }

    fn entry(&mut self, key: ValueRef) -> &mut dyn Element {
        let Entries { tree, keys } = self.entries_mut();
        tree.entry(typed_key(key)).or_insert_with(|| {
            keys.take();
            V::default()
        })
    }

    fn remove(&mut self, key: ValueRef) {
        self.make_mut().remove(&typed_key::<K>(key));
    }

    fn entries(&self) -> Box<dyn Iterator<Item = (ValueRef<'_>, ValueRef<'_>)> + '_> {
        Box::new(self.iter().map(|(key, value)| (key.get(), value.get())))
    }

    fn key_at(&self, index: usize) -> ValueRef<'_> {
        let Entries { tree, keys } = &**self.0.as_ref().expect("the index is in range");
        keys.get_or_init(|| tree.keys().cloned().collect())[index].get()
    }

    fn replace(&mut self, other: &dyn Map) {
        self.clone_from((other as &dyn Any).downcast_ref().expect("a map of the same type"));
    }

    fn share(&self) -> Box<dyn Map> {
        Box::new(self.clone())
    }
}
