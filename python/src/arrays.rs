//! Arrays of numbers, in and out. They come as buffers and leave as bytes that NumPy views, so neither building nor
//! importing this module needs NumPy.

use pyo3::buffer::{Element, PyBuffer};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

/// The entries of an array, the last axis fastest.
pub fn entries<T: Element>(array: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    PyBuffer::get(array)?.to_vec(array.py())
}

pub fn doubles<'py>(py: Python<'py>, values: &[f64]) -> PyResult<Bound<'py, PyByteArray>> {
    bytes(py, values, f64::to_ne_bytes)
}

pub fn codes<'py>(py: Python<'py>, values: &[u32]) -> PyResult<Bound<'py, PyByteArray>> {
    bytes(py, values, u32::to_ne_bytes)
}

fn bytes<'py, T: Copy, const SIZE: usize>(
    py: Python<'py>,
    values: &[T],
    encode: impl Fn(T) -> [u8; SIZE],
) -> PyResult<Bound<'py, PyByteArray>> {
    PyByteArray::new_with(py, values.len() * SIZE, |bytes| {
        bytes.as_chunks_mut().0.iter_mut().zip(values).for_each(|(bytes, &value)| *bytes = encode(value));
        Ok(())
    })
}
