//! `freeboard._native`. All that may block or take long runs without the GIL.

use std::sync::Arc;

use freeboard_bindings as shared;
use pyo3::prelude::*;

pyo3::create_exception!(
    _native,
    Error,
    pyo3::exceptions::PyException,
    "Its message is JSON, with the kind of error."
);

fn detached<T: Send>(python: Python, work: impl Send + FnOnce() -> shared::Result<T>) -> PyResult<T> {
    python.detach(work).map_err(|error| Error::new_err(error.0))
}

#[pyclass(frozen, module = "freeboard._native")]
struct Capper(shared::Capper);

#[pymethods]
impl Capper {
    #[new]
    fn new(python: Python, options: &str) -> PyResult<Self> {
        detached(python, || shared::Capper::new(options).map(Self))
    }

    fn fits(&self, tool: &str, text: &str) -> bool {
        self.0.fits(tool, text.len())
    }

    fn cap(&self, python: Python, tool: &str, content: &[u8]) -> PyResult<Option<(String, Option<String>)>> {
        detached(python, || self.0.cap(tool, content))
    }

    fn read(&self, python: Python, arguments: &str) -> PyResult<String> {
        detached(python, || self.0.read(arguments))
    }

    fn read_raw(&self, python: Python, handle: &str) -> PyResult<Vec<u8>> {
        detached(python, || self.0.read_raw(handle))
    }
}

#[pyclass(frozen, module = "freeboard._native")]
struct Fitter(shared::Fitter);

#[pymethods]
impl Fitter {
    #[new]
    #[pyo3(signature = (options, summarizer = None))]
    fn new(python: Python, options: &str, summarizer: Option<Py<PyAny>>) -> PyResult<Self> {
        let summarizer = summarizer.map(|function| -> shared::Summarizer {
            Arc::new(move |request| {
                Python::attach(|python| {
                    let answer = function.call1(python, (request,)).and_then(|answer| answer.extract(python));
                    answer.map_err(|error| error.to_string())
                })
            })
        });
        detached(python, || shared::Fitter::new(options, summarizer).map(Self))
    }

    fn fit(&self, python: Python, body: &[u8]) -> PyResult<Fitted> {
        detached(python, || self.0.fit(body).map(Fitted))
    }

    fn fit_http(&self, python: Python, url: &str, body: &[u8]) -> PyResult<Option<Fitted>> {
        detached(python, || Ok(self.0.fit_http(url, body)?.map(Fitted)))
    }
}

#[pyclass(frozen, module = "freeboard._native")]
struct Fitted(shared::Fitted);

#[pymethods]
impl Fitted {
    fn body(&self) -> Option<Vec<u8>> {
        self.0.body()
    }

    fn report(&self) -> String {
        self.0.report()
    }

    fn messages(&self) -> String {
        self.0.messages()
    }

    fn record_usage(&self, python: Python, input_tokens: Option<usize>) -> PyResult<()> {
        detached(python, || self.0.record_usage(input_tokens))
    }

    fn retry(&self, python: Python, status: u16, error_body: &[u8]) -> PyResult<Option<Self>> {
        detached(python, || Ok(self.0.retry(status, error_body)?.map(Self)))
    }

    fn read_response(&self, python: Python, status: u16, data: &[u8]) -> PyResult<&'static str> {
        detached(python, || self.0.read_response(status, data))
    }

    fn finish(&self, python: Python) -> PyResult<()> {
        detached(python, || self.0.finish())
    }
}

#[pyfunction]
fn count_tokens(python: Python, text: &str, tokenizer: &str) -> PyResult<usize> {
    detached(python, || shared::count_tokens(text, tokenizer))
}

#[pyfunction]
fn render(python: Python, case: &str) -> PyResult<String> {
    detached(python, || shared::render(case))
}

#[pyfunction]
fn read_tool() -> String {
    shared::read_tool()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Capper, Error, Fitted, Fitter, count_tokens, read_tool, render};
}
