//! The `.npy` format. The elements move in bulk.

use std::io::{self, Read, Write};

use strideq_runtime::internal::{Layout, Tuple, raw as memory};
use strideq_runtime::{ensure, error};

use super::header::Header;
use crate::array::RawArray;
use crate::expr::Home;
use crate::{DType, DynArray, Result};

/// `len` is the size of all that `reader` holds, if that is known.
pub(super) fn read(home: &Home, reader: &mut dyn Read, len: Option<u64>) -> Result<DynArray> {
    let (Header { dtype, is_swapped, is_column_major, shape }, header_bytes) = Header::read(reader)?;
    let layout = if is_column_major {
        Layout::dense(&shape, (0..shape.len()).rev())?
    } else {
        Layout::row_major(&shape)?
    };
    let bytes = memory::byte_size(layout.size(), dtype.size())?;
    let truncated = || {
        error!(
            Format,
            "the file is truncated: it ends before the {bytes} bytes of {dtype} in shape {}",
            Tuple(&shape)
        )
    };
    if len.is_some_and(|len| len.saturating_sub(header_bytes as u64) < bytes as u64) {
        return Err(truncated());
    }
    let fill = |data: *mut u8| {
        // SAFETY: the memory has `bytes` bytes, is ours alone, and is initialised before it is borrowed.
        let data = unsafe {
            data.write_bytes(0, bytes);
            std::slice::from_raw_parts_mut(data, bytes)
        };
        reader.read_exact(data).map_err(|cause| {
            if cause.kind() == io::ErrorKind::UnexpectedEof { truncated() } else { cause.into() }
        })?;
        if is_swapped {
            data.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    };
    // SAFETY: `fill` initialises every byte.
    let host = unsafe { memory::written_on_cpu(bytes, fill)? };
    Ok(DynArray::wrap(RawArray::from_host(&home.queue, home.kind, host, layout, dtype.into())?, dtype))
}

pub(super) fn write(writer: &mut dyn Write, array: &DynArray) -> Result<()> {
    let dtype = array.dtype();
    ensure!(dtype != DType::BF16, DType, "{dtype} has no .npy type: cast it to float32, which loses nothing");
    let is_column_major = array.is_f_contiguous() && !array.is_c_contiguous();
    let rows = if is_column_major { array.t() } else { array.view() };
    let mut bytes: Vec<u8> = rows.raw.download()?;
    if dtype == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Header { dtype, is_swapped: false, is_column_major, shape: array.shape().into() }.write(writer)?;
    Ok(writer.write_all(&bytes)?)
}
