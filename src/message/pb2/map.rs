//! A map field. `tfmsg.pb2._classes` adds the methods of a `MutableMapping` that follow from these.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tfmsg_messages::{Key, Map, ValueRef};
use tfmsg_schema::{Field, Form};

use super::forest::{Forest, Slot};
use super::handle::Handle;
use super::values;
use crate::cpython::handles::UnderGil;
use crate::message::target::Subject;
use crate::message::to_python;
use crate::{Object, errors, names};

/// A map field, in the order of its keys. `[]` adds a key that is missing; `get` and `in` do not.
#[pyclass(module = "tfmsg._native", frozen, mapping, subclass)]
pub struct MapContainer {
    pub(super) handle: UnderGil<Handle>,
    pub(super) field: &'static Field,
}

impl MapContainer {
    #[inline]
    fn subject(&self, py: Python) -> Subject {
        Subject { owner: self.handle.get(py).message_type, field: self.field }
    }

    #[inline]
    fn read<T>(&self, py: Python, look: impl FnOnce(&dyn Map) -> T) -> T {
        self.handle.get(py).read(|owner| look(owner.field(self.field.index).map()))
    }

    /// The key's value. A key that is missing is added if `adds`.
    #[inline]
    fn value<'py>(&self, key: &Object<'py>, adds: bool) -> PyResult<Option<Object<'py>>> {
        let (py, field, handle) = (key.py(), self.field, self.handle.get(key.py()));
        let key = values::key(self.subject(py), key)?;
        if self.read(py, |map| map.lookup(key.get()).is_none()) {
            if !adds {
                return Ok(None);
            }
            handle.edit(|forest, node| _ = forest.map(node, field).entry(key.get()))?;
        }
        if field.is_message() {
            return handle.child(py, field, |_, _| Some(Slot::Key(key)));
        }
        let scalar = |value: ValueRef| to_python::scalar(py, field.kind, value, Form::Number);
        self.read(py, |map| map.lookup(key.get()).map(scalar).transpose())
    }

    fn refuse_messages(&self, py: Python, error: fn(String) -> PyErr) -> PyResult<()> {
        let text =
            || format!("{}: a message cannot be assigned; use [key].CopyFrom", self.subject(py));
        if self.field.is_message() { Err(error(text())) } else { Ok(()) }
    }

    fn put_all(&self, py: Python, entries: &dyn Map) -> PyResult<()> {
        let handle = self.handle.get(py);
        handle.admit_all(entries.entries().map(|(_, value)| value))?;
        handle.edit(|forest, node| forest.copy_all(node, self.field, entries))
    }
}

#[pymethods]
impl MapContainer {
    fn __len__(&self, py: Python) -> usize {
        self.read(py, |map| map.len())
    }

    fn __contains__(&self, key: &Object) -> PyResult<bool> {
        let py = key.py();
        // upb does not check the key of a map that was never written to.
        if self.__len__(py) == 0 {
            return Ok(false);
        }
        let key = values::key(self.subject(py), key)?;
        Ok(self.read(py, |map| map.lookup(key.get()).is_some()))
    }

    fn __getitem__<'py>(&self, key: &Object<'py>) -> PyResult<Object<'py>> {
        Ok(self.value(key, true)?.expect("the key was added"))
    }

    fn __setitem__(&self, key: &Object, value: &Object) -> PyResult<()> {
        let (py, field, subject) = (key.py(), self.field, self.subject(key.py()));
        let key = values::key(subject, key)?;
        self.refuse_messages(py, errors::value)?;
        let value = values::scalar(subject, field.kind, value)?;
        self.handle
            .get(py)
            .edit(|forest, node| forest.map(node, field).entry(key.get()).set(value.get()))
    }

    fn __delitem__(&self, key: &Object) -> PyResult<()> {
        let (py, found) = (key.py(), values::key(self.subject(key.py()), key)?);
        if self.read(py, |map| map.lookup(found.get()).is_none()) {
            return Err(errors::missing_key(key.clone().unbind()));
        }
        self.handle.get(py).edit(|forest, node| {
            forest.detach_slot(node, &Slot::Key(found.clone()));
            forest.map(node, self.field).remove(found.get());
        })
    }

    fn __iter__(slf: Bound<Self>) -> MapIterator {
        let keys =
            slf.get().read(slf.py(), |map| map.entries().map(|(key, _)| key.to_key()).collect());
        MapIterator { map: slf.unbind(), keys, next: AtomicUsize::new(0) }
    }

    /// Return the key's value, or the default. This adds nothing.
    #[pyo3(signature = (key, default = None))]
    fn get<'py>(
        &self,
        key: &Object<'py>,
        default: Option<Object<'py>>,
    ) -> PyResult<Option<Object<'py>>> {
        Ok(self.value(key, false)?.or(default))
    }

    /// Set a key that is missing, and return the key's value.
    #[pyo3(signature = (key, default = None))]
    fn setdefault<'py>(
        &self,
        key: &Object<'py>,
        default: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let (py, subject) = (key.py(), self.subject(key.py()));
        self.refuse_messages(py, errors::not_implemented)?;
        let default =
            default.ok_or_else(|| errors::value(format!("{subject}: a default is needed")))?;
        if let Some(value) = self.value(key, false)? {
            return Ok(value);
        }
        self.__setitem__(key, default).map(|()| default.clone())
    }

    /// Set keys, as `dict.update` does.
    #[pyo3(signature = (*others, **entries))]
    fn update(&self, others: &Bound<PyTuple>, entries: Option<&Bound<PyDict>>) -> PyResult<()> {
        let py = others.py();
        let given = py.get_type::<PyDict>().call(others, entries)?;
        if given.is_empty()? {
            return Ok(());
        }
        self.refuse_messages(py, errors::value)?;
        self.put_all(py, &*values::map(self.subject(py), &given, None)?)
    }

    /// Copy another map's entries over this one's.
    #[pyo3(name = "MergeFrom", signature = (other, /))]
    fn merge_from(&self, other: &Object) -> PyResult<()> {
        let py = other.py();
        if other.cast::<Self>().is_ok_and(|other| std::ptr::eq(other.get(), self)) {
            return self.handle.get(py).edit(|forest, node| _ = forest.write(node));
        }
        self.put_all(py, &*values::map(self.subject(py), other, None)?)
    }

    /// Remove every key.
    fn clear(&self, py: Python) -> PyResult<()> {
        self.handle.get(py).edit(|forest: &mut Forest, node| {
            forest.children(node).into_iter().for_each(|child| forest.detach(child));
            forest.write(node).clear_field(self.field.index);
        })
    }

    /// Return the class of an entry, which has a `key` and a `value`.
    #[pyo3(name = "GetEntryClass")]
    fn entry_class<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        names::ENTRY_CLASS.call(py, (self.subject(py).owner.full_name, self.field.name))
    }
}

#[pyclass(module = "tfmsg._native", frozen)]
pub struct MapIterator {
    map: Py<MapContainer>,
    keys: Vec<Key>,
    next: AtomicUsize,
}

#[pymethods]
impl MapIterator {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let (map, key) = (self.map.get(), self.keys.get(self.next.fetch_add(1, Relaxed)));
        // `items` would add a key again that has gone meanwhile.
        let has_key = |now: &dyn Map| key.is_none_or(|key| now.lookup(key.get()).is_some());
        if !map.read(py, |now| now.len() == self.keys.len() && has_key(now)) {
            return Err(errors::runtime(format!("{} changed during iteration", map.subject(py))));
        }
        key.map(|key| to_python::key(py, key.get())).transpose()
    }
}
