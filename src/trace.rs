//! An open trace. `tfmsg.Trace` wraps this, and checks the arguments.

use std::collections::HashMap;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tfmsg_messages::View;
use tfmsg_profile::{Argument, ExportFormat, Filter, OpenTrace};
use tfmsg_table::ColumnType;
use tfmsg_trace::index::pieces::{Piece, Plan};
use tfmsg_trace::{Input, OpenOptions, Outline, Selection, StatRequest, TopOptions};

use crate::errors;
use crate::gil::released;
use crate::limits::Limits;
use crate::source::Source;
use crate::streams;
use crate::table::{LossFields, Table};

#[pyclass(module = "tfmsg._native", frozen)]
pub struct Trace(OpenTrace);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Filters {
    host: Option<Vec<String>>,
    plane: Option<Vec<String>>,
    line: Option<Vec<String>>,
    name: Option<Vec<String>>,
    start_ps: Option<i64>,
    end_ps: Option<i64>,
    step: Option<i64>,
}

impl From<Filters> for Filter {
    fn from(Filters { host, plane, line, name, start_ps, end_ps, step }: Filters) -> Self {
        Self {
            events: tfmsg_trace::Filter {
                host,
                plane,
                line,
                name,
                start_ps,
                end_ps,
                stretches: None,
            },
            step,
        }
    }
}

#[derive(FromPyObject)]
enum Given {
    Flag(bool),
    Whole(i64),
    Real(f64),
    Text(String),
    Trace(Py<Trace>),
}

impl Given {
    fn into_argument(self, py: Python) -> PyResult<Argument> {
        Ok(match self {
            Self::Flag(flag) => Argument::Flag(flag),
            Self::Whole(number) => Argument::Whole(number),
            Self::Real(number) => Argument::Real(number),
            Self::Text(text) => Argument::Text(text),
            Self::Trace(trace) => Argument::Profile(released(py, || trace.get().0.whole())?),
        })
    }
}

#[pymethods]
impl Trace {
    /// Each input is a source, the host to assume, and whether it may be empty.
    #[new]
    #[pyo3(signature = (inputs, *, salvage, threads, compression, limits, chunk_bytes))]
    fn new(
        py: Python,
        inputs: Vec<(PyRef<Source>, String, bool)>,
        salvage: bool,
        threads: Option<usize>,
        compression: Option<&str>,
        limits: Option<&Limits>,
        chunk_bytes: Option<std::num::NonZeroU64>,
    ) -> PyResult<Self> {
        let mut options = open_options(salvage, threads, compression, limits)?;
        options.chunk_bytes = chunk_bytes.map_or(options.chunk_bytes, Into::into);
        let inputs = as_inputs(inputs);
        released(py, || OpenTrace::open(inputs, options)).map(Self)
    }

    fn hosts(&self) -> Vec<&str> {
        self.0.outline().hosts()
    }

    fn hosts_by_input(&self) -> Vec<Vec<&str>> {
        self.0.outline().hosts_by_input()
    }

    fn copies(&self, py: Python) -> PyResult<Vec<(usize, usize)>> {
        released(py, || self.0.copies())
    }

    fn num_events(&self, py: Python) -> PyResult<u64> {
        released(py, || Ok(self.0.whole()?.trace.numbering()?.total()))
    }

    fn start_time_ns(&self, py: Python) -> PyResult<Option<i64>> {
        released(py, || self.0.start_time_ns())
    }

    fn errors(&self) -> Vec<&str> {
        self.0.outline().errors()
    }

    fn warnings(&self) -> Vec<&str> {
        self.0.outline().warnings()
    }

    fn losses(&self) -> LossFields {
        LossFields(self.0.outline().losses.clone())
    }

    fn planes(&self, py: Python, filters: Filters) -> PyResult<Table> {
        self.chosen(py, filters, |trace, selection| trace.planes(selection)).map(Table)
    }

    fn lines(&self, py: Python, filters: Filters, times: bool) -> PyResult<Table> {
        self.chosen(py, filters, |trace, selection| trace.lines(selection, times)).map(Table)
    }

    /// The number of events, their span, and the busiest planes and lines with how many are left out.
    fn outline<'py>(
        &self,
        py: Python<'py>,
        filters: Filters,
        most: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Outline { whole, planes, lines } =
            self.chosen(py, filters, |trace, selection| trace.outline(selection, most))?;
        (whole.num_events, whole.span, (Table(planes.0), planes.1), (Table(lines.0), lines.1))
            .into_bound_py_any(py)
    }

    fn events(
        &self,
        py: Python,
        filters: Filters,
        stats: Vec<(String, Option<String>)>,
        nesting: bool,
    ) -> PyResult<Table> {
        let stats = stat_requests(stats)?;
        self.chosen(py, filters, |trace, selection| trace.events(selection, &stats, nesting, None))
            .map(Table)
    }

    /// For each of about `count` pieces: the inputs that it reads, and what `open_piece` takes.
    fn plan(
        &self,
        py: Python,
        filters: Filters,
        nesting: bool,
        count: std::num::NonZeroUsize,
        stored_bytes: Vec<u64>,
    ) -> PyResult<Vec<(Vec<usize>, Plan)>> {
        let plans = self.chosen(py, filters, |trace, selection| {
            trace.plan(&selection, nesting, count.get(), &stored_bytes)
        })?;
        let with_inputs = |plan: Plan| (plan.0.iter().map(|file| file.0).collect(), plan);
        Ok(plans.into_iter().map(with_inputs).collect())
    }

    fn check(&self, py: Python) -> PyResult<LossFields> {
        released(py, || self.0.whole()?.trace.check()).map(LossFields)
    }

    fn stats(&self, py: Python, filters: Filters) -> PyResult<Table> {
        self.chosen(py, filters, |trace, selection| trace.stats(selection)).map(Table)
    }

    fn top(
        &self,
        py: Python,
        filters: Filters,
        limit: Option<usize>,
        sort: String,
        group_by: Vec<String>,
    ) -> PyResult<Table> {
        released(py, || self.0.top(&filters.into(), &TopOptions { limit, sort, group_by }))
            .map(Table)
    }

    /// A table of `crates/profile/src/analysis`. An argument that is `None` is not passed on.
    fn table(
        &self,
        py: Python,
        name: &str,
        filters: Filters,
        arguments: HashMap<String, Option<Given>>,
    ) -> PyResult<Table> {
        let given = arguments.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let given = given.map(|(name, value)| Ok((name, value.into_argument(py)?)));
        let mut arguments = given.collect::<PyResult<Vec<_>>>()?;
        arguments.push(("peak_options".into(), Argument::Text(errors::peak_options().into())));
        released(py, || self.0.table(name, &filters.into(), &arguments)).map(Table)
    }

    fn hlo_modules<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let modules = PyDict::new(py);
        for (name, module) in released(py, || self.0.hlo_modules())? {
            modules.set_item(name, crate::message::wrap(py, View::new(module))?)?;
        }
        Ok(modules)
    }

    /// Writes the format with this suffix, and gives notes for the caller.
    fn export(
        &self,
        py: Python,
        filters: Filters,
        file: Py<PyAny>,
        suffix: &str,
        compression: Option<&str>,
    ) -> PyResult<Vec<String>> {
        let format = match suffix {
            ".json" => ExportFormat::Chrome,
            ".pb" => ExportFormat::XSpace,
            _ => ExportFormat::Perfetto,
        };
        streams::Output::new(file, compression)?
            .fill(py, |out| self.0.whole()?.export(&filters.into(), format, out))
    }
}

impl Trace {
    /// Runs a query on the events that `filters` choose.
    fn chosen<T: Send>(
        &self,
        py: Python,
        filters: Filters,
        query: impl Fn(&Arc<tfmsg_trace::Trace>, Selection) -> tfmsg_wire::Result<T> + Send,
    ) -> PyResult<T> {
        let filter = filters.into();
        released(py, move || self.0.ask(|profile| query(&profile.trace, profile.select(&filter)?)))
    }
}

#[pyfunction]
pub fn stated_period_ns(
    py: Python,
    source: &Source,
    limits: Option<&Limits>,
) -> PyResult<(Option<i64>, Option<i64>)> {
    let limits = Limits::or_default(limits);
    released(py, || tfmsg_trace::stated_period_ns(&source.0, limits))
}

/// A piece's events or, with no `stats`, its stats. `name` is the filter on the events' names.
#[pyfunction]
#[pyo3(signature = (inputs, plan, name, stats, nesting, *, salvage, threads, compression, limits))]
#[expect(clippy::too_many_arguments, reason = "most are Python's keywords")]
pub fn open_piece(
    py: Python,
    inputs: Vec<(PyRef<Source>, String, bool)>,
    plan: Plan,
    name: Option<Vec<String>>,
    stats: Option<Vec<(String, Option<String>)>>,
    nesting: bool,
    salvage: bool,
    threads: Option<usize>,
    compression: Option<&str>,
    limits: Option<&Limits>,
) -> PyResult<Table> {
    let (inputs, options) =
        (as_inputs(inputs), open_options(salvage, threads, compression, limits)?);
    let stats = stats.map(stat_requests).transpose()?;
    let open = || {
        let Piece { trace, selection, corrections } = Piece::open(inputs, options, plan, name)?;
        match stats {
            Some(stats) => Arc::new(trace).events(selection, &stats, nesting, Some(corrections)),
            None => Arc::new(trace).stats(selection),
        }
    };
    released(py, open).map(Table)
}

fn as_inputs(inputs: Vec<(PyRef<Source>, String, bool)>) -> Vec<Input> {
    let input = |(source, host, may_be_empty): (PyRef<Source>, _, _)| Input {
        source: source.0.clone(),
        host,
        may_be_empty,
    };
    inputs.into_iter().map(input).collect()
}

fn open_options(
    salvage: bool,
    threads: Option<usize>,
    compression: Option<&str>,
    limits: Option<&Limits>,
) -> PyResult<OpenOptions> {
    let usual = OpenOptions::default();
    Ok(OpenOptions {
        threads: threads.unwrap_or(usual.threads),
        salvage,
        compression: streams::compression(compression)?,
        limits: Limits::or_default(limits),
        ..usual
    })
}

fn stat_requests(stats: Vec<(String, Option<String>)>) -> PyResult<Vec<StatRequest>> {
    let named = |name: String| {
        let known = || ColumnType::ALL.map(|known| known.to_string()).join(", ");
        name.parse().map_err(|_| errors::value(format!("{name:?} is not one of {}", known())))
    };
    let request = |(name, type_name): (String, Option<String>)| {
        Ok(StatRequest { name, column_type: type_name.map(named).transpose()? })
    };
    stats.into_iter().map(request).collect()
}
