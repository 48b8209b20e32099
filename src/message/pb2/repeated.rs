//! A repeated field. `tfmsg.pb2._classes` adds the methods that follow from these.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::basic::CompareOp;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PySequence, PySlice};
use tfmsg_messages::builder::{Refusal, position};
use tfmsg_messages::{List, Reflect, Shared, Value, ValueRef, View, equal, message_of};
use tfmsg_schema::{Field, Form, Kind};

use super::forest::{Forest, NodeId, Slot};
use super::handle::Handle;
use super::{MutableMessage, classes, values};
use crate::cpython::handles::UnderGil;
use crate::cpython::objects;
use crate::message::target::{Subject, Target};
use crate::message::{from_python, operations, to_python};
use crate::{Object, errors, names};

/// A repeated field. It takes copies of messages, and gives live ones.
#[pyclass(module = "tfmsg._native", frozen, sequence, subclass)]
pub struct RepeatedContainer {
    pub(super) handle: UnderGil<Handle>,
    pub(super) field: &'static Field,
}

impl RepeatedContainer {
    #[inline]
    fn subject(&self, py: Python) -> Subject {
        Subject { owner: self.handle.get(py).message_type, field: self.field }
    }

    /// A message with only this field.
    pub(super) fn snapshot(&self, py: Python) -> Shared {
        self.handle.get(py).with(|forest, node| forest.snapshot_field(node, self.field))
    }

    #[inline]
    fn at<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Option<Object<'py>>> {
        let (handle, field) = (self.handle.get(py), self.field);
        let locate = |forest: &mut Forest, node| forest.locate(node, field, index).ok();
        if field.is_message() {
            return handle.child(py, field, |forest, node| locate(forest, node).map(Slot::Stored));
        }
        handle.with(|forest, node| {
            let value = locate(forest, node).map(|stored| forest.list(node, field).at(stored));
            value.map(|value| to_python::scalar(py, field.kind, value, Form::Number)).transpose()
        })
    }

    fn item<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Object<'py>> {
        self.at(py, index)?.ok_or_else(|| {
            errors::refused(self.subject(py), Refusal::Index { index, len: self.__len__(py) })
        })
    }

    fn to_list<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        objects::list(py, (0..).map_while(|index| self.at(py, index).transpose()))
    }

    /// A change that may find an index out of range.
    #[inline]
    fn edit(
        &self,
        py: Python,
        work: impl FnOnce(&mut Forest, NodeId) -> Result<(), Refusal>,
    ) -> PyResult<()> {
        self.handle.get(py).edit(work)?.map_err(|why| errors::refused(self.subject(py), why))
    }

    /// A change that was worked out for a list of `len`, by Python code that may have changed that.
    fn edit_at_len(
        &self,
        py: Python,
        len: usize,
        work: impl FnOnce(&mut Forest, NodeId),
    ) -> PyResult<()> {
        let handle = self.handle.get(py);
        let done = handle.edit(|forest, node| {
            (forest.len(node, self.field) == len).then(|| work(forest, node))
        })?;
        done.ok_or_else(|| self.changed(py))
    }

    fn changed(&self, py: Python) -> PyErr {
        errors::value(format!("{} changed during the call", self.subject(py)))
    }

    #[inline]
    fn admitted(&self, object: &Object) -> PyResult<Value> {
        let handle = self.handle.get(object.py());
        match values::value(self.subject(object.py()), object, None)? {
            Value::Message(message) => handle
                .take_in(object, message.detach(), |forest, node| _ = forest.write(node))
                .map(|message| Value::Message(View::new(message))),
            value => Ok(value),
        }
    }

    #[inline]
    fn insert_value(&self, py: Python, index: Option<usize>, value: Value) -> PyResult<()> {
        let append = |list: &mut dyn List| list.push_default().set(value.get());
        self.handle.get(py).edit(|forest, node| _ = forest.insert(node, self.field, index, append))
    }

    /// Appends a message that was admitted, or an empty one, and gives the element.
    fn add<'py>(
        &self,
        py: Python<'py>,
        given: Option<&dyn Reflect>,
    ) -> PyResult<Option<Object<'py>>> {
        let append = |list: &mut dyn List| {
            let added = list.push_default();
            given.into_iter().for_each(|given| added.set(ValueRef::Message(given)));
        };
        self.handle.get(py).child(py, self.field, |forest, node| {
            Some(Slot::Stored(forest.insert(node, self.field, None, append)))
        })
    }

    fn remove_at(&self, py: Python, index: isize) -> PyResult<()> {
        self.edit(py, |forest, node| {
            let index = position(index, forest.len(node, self.field), 0)?;
            forest.remove(node, self.field, [index, 1, 1]);
            Ok(())
        })
    }
}

#[pymethods]
impl RepeatedContainer {
    fn __len__(&self, py: Python) -> usize {
        self.handle.get(py).with(|forest, node| forest.len(node, self.field))
    }

    fn __getitem__<'py>(&self, index: &Object<'py>) -> PyResult<Object<'py>> {
        let py = index.py();
        let Ok(slice) = index.cast_exact::<PySlice>() else {
            return self.item(py, from_python::index(index, self.subject(py))?);
        };
        let slice = slice.indices(self.__len__(py) as isize)?;
        let indices = (0..slice.slicelength as isize).map(|nth| slice.start + nth * slice.step);
        objects::list(py, indices.map(|index| self.item(py, index))).map(Bound::into_any)
    }

    fn __setitem__(&self, index: &Object, value: &Object) -> PyResult<()> {
        let (py, field, subject) = (index.py(), self.field, self.subject(index.py()));
        if field.is_message() {
            return Err(errors::wrong_type(format!(
                "{subject}: an element cannot be assigned; use CopyFrom"
            )));
        }
        let Ok(slice) = index.cast_exact::<PySlice>() else {
            let index = from_python::index(index, subject)?;
            self.item(py, index)?;
            let value = self.admitted(value)?;
            return self.edit(py, |forest, node| {
                let stored = forest.locate(node, field, index)?;
                forest.element(node, field, stored).set(value.get());
                Ok(())
            });
        };
        let len = self.__len__(py);
        let slice = slice.indices(len as isize)?;
        let (first, count) = (slice.start as usize, slice.slicelength);
        // As in upb, a wrong length is reported before a wrong value.
        let given = values::list(subject, value, None);
        let given_len = given.as_ref().map_or_else(|_| value.len().ok(), |given| Some(given.len()));
        if slice.step != 1 && given_len.is_some_and(|given_len| given_len != count) {
            return Err(errors::value(format!(
                "{subject}: the extended slice needs {count} values"
            )));
        }
        let given = given?;
        self.edit_at_len(py, len, |forest, node| {
            if slice.step == 1 {
                forest.remove(node, field, [first, 1, count]);
                forest.insert(node, field, Some(first), |list| list.append_list(&*given));
                return;
            }
            forest.write(node);
            for (nth, value) in given.values().enumerate() {
                let stored =
                    forest.stored(node, first.wrapping_add_signed(nth as isize * slice.step));
                forest.element(node, field, stored).set(value);
            }
        })
    }

    fn __delitem__(&self, index: &Object) -> PyResult<()> {
        let py = index.py();
        let Ok(slice) = index.cast_exact::<PySlice>() else {
            return self.remove_at(py, from_python::index(index, self.subject(py))?);
        };
        let len = self.__len__(py);
        let slice = slice.indices(len as isize)?;
        let last = slice.start + slice.slicelength.saturating_sub(1) as isize * slice.step;
        let places =
            [slice.start.min(last).max(0) as usize, slice.step.unsigned_abs(), slice.slicelength];
        self.edit_at_len(py, len, |forest, node| forest.remove(node, self.field, places))
    }

    fn __iter__(slf: Py<Self>) -> RepeatedIterator {
        RepeatedIterator { list: slf, next: AtomicUsize::new(0) }
    }

    /// Append a value. Of a message, append a copy and return that.
    #[pyo3(signature = (value, /))]
    fn append<'py>(&self, value: &Object<'py>) -> PyResult<Option<Object<'py>>> {
        let (py, value) = (value.py(), self.admitted(value)?);
        match &value {
            Value::Message(message) => self.add(py, Some(&**message)),
            _ => self.insert_value(py, None, value).map(|()| None),
        }
    }

    /// Append a new message, and return it.
    #[pyo3(signature = (**fields))]
    fn _add<'py>(
        &self,
        py: Python<'py>,
        fields: Option<&Bound<PyDict>>,
    ) -> PyResult<Option<Object<'py>>> {
        let (handle, field) = (self.handle.get(py), self.field);
        let of =
            message_of(field.kind).ok_or_else(|| errors::wrong_type("only messages are added"))?;
        let depth = tfmsg_wire::Limits::DEFAULT_DEPTH - handle.room()?;
        let given = fields.map(|fields| values::construct(of, Some(fields), depth)).transpose()?;
        self.add(py, given.as_deref())
    }

    /// Append each value, or a copy of each message.
    #[pyo3(signature = (values, /))]
    fn extend(&self, values: &Object) -> PyResult<()> {
        let handle = self.handle.get(values.py());
        let given = values::list(self.subject(values.py()), values, None)?;
        if self.field.is_message() {
            handle.admit_all(given.values())?;
        }
        handle.edit(|forest, node| {
            _ = forest.insert(node, self.field, None, |list| list.append_list(&*given))
        })
    }

    /// Insert a value, or a copy of a message, as `list.insert` does.
    #[pyo3(signature = (index, value, /))]
    fn insert(&self, index: isize, value: &Object) -> PyResult<()> {
        let (py, value) = (value.py(), self.admitted(value)?);
        let from = if index < 0 { self.__len__(py) } else { 0 };
        self.insert_value(py, Some(from.saturating_add_signed(index)), value)
    }

    /// Remove an element, and return it.
    #[pyo3(signature = (index = -1, /))]
    fn pop<'py>(&self, py: Python<'py>, mut index: isize) -> PyResult<Object<'py>> {
        let len = self.__len__(py);
        if len > 0 && position(index, len, 0).is_err() {
            errors::warn_of_future(py, c"pop index out of range; upb takes the last element")?;
            index = -1;
        }
        let item = self.item(py, index)?;
        self.remove_at(py, index).map(|()| item)
    }

    /// Remove the first element that equals the value.
    #[pyo3(signature = (value, /))]
    fn remove(slf: &Bound<Self>, value: &Object) -> PyResult<()> {
        let (py, own, field) = (value.py(), slf.get(), slf.get().field);
        let Ok(message) = value.cast::<MutableMessage>() else {
            return own.remove_at(py, slf.as_any().cast::<PySequence>()?.index(value)? as isize);
        };
        let wanted = message.get().snapshot(py);
        let found = own.handle.get(py).with(|forest, node| {
            forest.settle_children(node);
            let list = forest.list(node, field);
            let at = |index| list.at(forest.stored(node, index)).as_message();
            (0..forest.len(node, field))
                .find(|index| at(*index).is_some_and(|it| equal(it, &*wanted)))
        });
        let missing = || errors::value(format!("{} does not have the value", own.subject(py)));
        own.remove_at(py, found.ok_or_else(missing)? as isize)
    }

    /// Remove every element.
    fn clear(&self, py: Python) -> PyResult<()> {
        if self.__len__(py) == 0 { Ok(()) } else { self.__delitem__(PySlice::full(py).as_any()) }
    }

    /// Sort in place, as `list.sort` does. Messages that were taken follow their elements.
    #[pyo3(signature = (*, key = None, reverse = None))]
    fn sort(&self, py: Python, key: Option<&Object>, reverse: Option<&Object>) -> PyResult<()> {
        let (len, item) = (self.__len__(py), |index| self.at(py, index).transpose());
        let keyed = |item: PyResult<_>| match key {
            Some(key) => key.call1((item?,)).map(|key| key.unbind().into_bound(py)),
            None => item,
        };
        let keys = objects::list(py, (0..len as isize).map_while(item).map(keyed))?;
        if len == 0 {
            return Ok(());
        } else if keys.len() < len {
            return Err(self.changed(py));
        }
        let (indices, options) = (PyList::new(py, 0..keys.len())?, objects::dict(py)?);
        options.set_item("key", keys.getattr("__getitem__")?)?;
        options.set_item("reverse", reverse.map_or(Ok(false), |reverse| reverse.is_truthy())?)?;
        indices.call_method("sort", (), Some(&options))?;
        let indices = indices.extract()?;
        self.edit_at_len(py, keys.len(), |forest, node| forest.permute(node, self.field, indices))
    }

    /// Reverse in place.
    fn reverse(&self, py: Python) -> PyResult<()> {
        let indices: Vec<_> = (0..self.__len__(py)).rev().collect();
        self.edit_at_len(py, indices.len(), |forest, node| {
            forest.permute(node, self.field, indices)
        })
    }

    /// Return a new NumPy array of the field's own type. Numbers cross without a Python loop.
    #[pyo3(signature = (dtype = None, copy = None))]
    fn _array<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Object<'py>>,
        copy: Option<&Object>,
    ) -> PyResult<Object<'py>> {
        let _ = copy;
        let values = match self.field.kind {
            Kind::String | Kind::Bytes | Kind::Message(_) => self.to_list(py)?.into_any(),
            _ => {
                let owner = View::new(self.snapshot(py));
                operations::get(py, Target::Message(&owner), self.field, Form::Number)?
            }
        };
        // NumPy would take an empty list for one of floats.
        match (self.field.kind, dtype) {
            (Kind::String, None) => names::ARRAY.call(py, (values, "U")),
            (Kind::Bytes, None) => names::ARRAY.call(py, (values, "S")),
            _ => names::ARRAY.call(py, (values, dtype)),
        }
    }

    /// As a list compares, so an array answers for each element.
    fn __richcmp__<'py>(&self, other: &Object<'py>, op: CompareOp) -> PyResult<Object<'py>> {
        match op {
            CompareOp::Eq | CompareOp::Ne => self.to_list(other.py())?.rich_compare(other, op),
            _ => Ok(other.py().NotImplemented().into_bound(other.py())),
        }
    }

    #[pyo3(signature = (_memo = None, /))]
    fn __deepcopy__<'py>(&self, py: Python<'py>, _memo: Option<&Object>) -> PyResult<Object<'py>> {
        classes::root(py, self.snapshot(py))?.getattr(self.field.name)
    }
}

#[pyclass(module = "tfmsg._native", frozen)]
pub struct RepeatedIterator {
    list: Py<RepeatedContainer>,
    next: AtomicUsize,
}

#[pymethods]
impl RepeatedIterator {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let index = self.next.load(Relaxed);
        let item = self.list.get().at(py, index as isize);
        // An iterator that has ended stays so, even if the list grows.
        let has_ended = matches!(item, Ok(None));
        self.next.store(if has_ended { isize::MAX as usize } else { index + 1 }, Relaxed);
        item
    }
}
