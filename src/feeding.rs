//! Batches of arrays, for `tfmsg.batches`, which checks the arguments and makes NumPy's objects.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tfmsg_records::{Array, ArrayFeature, ArrayParser, Arrays, Extent, Fed, FeedOptions, Position};
use tfmsg_records::{Prefetch, Shard, Values};

use crate::cpython::memory::Memory;
use crate::cpython::objects;
use crate::errors::{self, OrRaise};
use crate::gil::released;
use crate::record_index::RecordIndex;
use crate::records::Records;
use crate::turns::Turns;

/// The name, the type's name, whether it is padded, the values in a row, whether more are cut off,
/// and the default or the padding.
type FeatureFields = (String, String, bool, Option<usize>, bool, Option<Vec<Vec<u8>>>);
/// The batch size, the epochs, and whether the remainder is dropped.
type OptionFields = (usize, Option<u64>, bool);
type PositionFields = (u64, u64, Option<(usize, u64, u64)>);

fn parser(features: Vec<FeatureFields>) -> PyResult<ArrayParser> {
    let feature = |(name, type_name, is_padded, length, truncate, fill): FeatureFields| {
        let extent = match length {
            Some(count) if !is_padded => Extent::Fixed(count),
            _ => Extent::Padded { length, truncate },
        };
        ArrayFeature::new(name, &type_name, extent, fill)
    };
    features.into_iter().map(feature).collect::<Result<_, _>>().map(ArrayParser::new).or_raise()
}

fn options((batch_size, epochs, drop_remainder): OptionFields) -> FeedOptions {
    FeedOptions { batch_size: batch_size.max(1), epochs, drop_remainder }
}

#[pyclass(module = "tfmsg._native", frozen)]
pub struct Feed(tfmsg_records::Feed);

#[pymethods]
impl Feed {
    #[staticmethod]
    fn in_order(
        records: &Records,
        features: Vec<FeatureFields>,
        settings: OptionFields,
    ) -> PyResult<Self> {
        Ok(Self(tfmsg_records::Feed::in_order(
            records.0.clone(),
            parser(features)?,
            options(settings),
        )))
    }

    #[staticmethod]
    fn indexed(
        index: &RecordIndex,
        seed: Option<i64>,
        shard: (usize, usize),
        features: Vec<FeatureFields>,
        settings: OptionFields,
    ) -> PyResult<Self> {
        if shard.0 >= shard.1 {
            return Err(errors::value("there is no such shard"));
        }
        let (seed, shard) =
            (seed.map(i64::cast_unsigned), Shard { index: shard.0, count: shard.1 });
        let (parser, options) = (parser(features)?, options(settings));
        tfmsg_records::Feed::indexed(index.0.clone(), seed, shard, parser, options)
            .map(Self)
            .or_raise()
    }

    /// No thread starts before the first batch is asked for.
    fn after(&self, position: PositionFields) -> PyResult<FeedReader> {
        let (epoch, batches, last) = position;
        Ok(FeedReader(Turns::new(self.0.after(Position { epoch, batches, last }).or_raise()?)))
    }
}

#[pyclass(module = "tfmsg._native", frozen)]
pub struct FeedReader(Turns<Prefetch<Fed>>);

#[pymethods]
impl FeedReader {
    /// The position after the next batch, its rows, and each feature's values, width and lengths.
    fn take<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Option<(PositionFields, usize, Bound<'py, PyList>)>> {
        let prefetch = &mut *self.0.take(py)?.state;
        let Some((Arrays { arrays, strings }, after)) = released(py, || prefetch.take())? else {
            return Ok(None);
        };
        let converted = |(Array { values, width, lengths }, column)| {
            let values = match values {
                Values::Numbers(bytes) => Bound::new(py, Memory::from(bytes))?.into_any(),
                Values::Strings { pieces, is_text } => {
                    let object = |piece| match strings.get(column, piece) {
                        text if is_text => Ok(PyString::from_bytes(py, text)?.into_any()),
                        data => Ok(objects::bytes(py, data)?.into_any()),
                    };
                    objects::list(py, pieces.iter().map(object))?.into_any()
                }
            };
            Ok((values, width, lengths.map(Memory::from)).into_pyobject(py)?.into_any())
        };
        let arrays = objects::list(py, arrays.into_iter().zip(0..).map(converted))?;
        Ok(Some(((after.epoch, after.batches, after.last), strings.rows.count(), arrays)))
    }
}

#[pyfunction]
pub fn fingerprint(py: Python, records: &Records) -> PyResult<u64> {
    released(py, || tfmsg_records::fingerprint(&records.0.inputs))
}
