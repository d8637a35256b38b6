//! NumPy's `.npy` and `.npz` files.
//!
//! Files load in either byte order and either axis order. A save replaces its file whole or not at all.
//!
//! ```
//! use strideq::{io, prelude::*};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("ramp.npy");
//! let queue = Device::best()?.queue();
//! io::save(&path, Array::<i16>::arange(&queue, 0, 4, 1)?)?;
//! let ramp: Array<f32> = io::load(&queue, &path)?.cast(DType::F32).eval()?.try_into()?;
//! assert_eq!(ramp.to_vec()?, [0.0, 1.0, 2.0, 3.0]);
//! # Ok::<(), strideq::Error>(())
//! ```

mod header;
mod npy;
mod npz;
mod replace;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use strideq_runtime::ensure;

use crate::expr::Home;
use crate::{DynArray, Error, Placement, Result};

/// Loads a `.npy` file, or a `.npz` archive that holds one array. The contents tell which it is.
pub fn load(place: impl Placement, path: impl AsRef<Path>) -> Result<DynArray> {
    read(&place.home(), path.as_ref(), None)
}

/// Loads the array called `name` from a `.npz` archive.
pub fn load_member(place: impl Placement, path: impl AsRef<Path>, name: &str) -> Result<DynArray> {
    read(&place.home(), path.as_ref(), Some(name))
}

/// The names of the arrays in a `.npz` archive.
pub fn members(path: impl AsRef<Path>) -> Result<Vec<String>> {
    let path = path.as_ref();
    about(path, || Ok(npz::names(&npz::open(BufReader::new(File::open(path)?))?)))
}

/// Saves an array as a `.npy` file.
pub fn save(path: impl AsRef<Path>, array: impl Into<DynArray>) -> Result<()> {
    let (path, array) = (path.as_ref(), array.into());
    about(path, || replace::write_whole(path, &mut |file| npy::write(file, &array)))
}

/// Saves named arrays as a compressed `.npz` archive.
pub fn save_archive(path: impl AsRef<Path>, arrays: &[(&str, DynArray)]) -> Result<()> {
    let path = path.as_ref();
    about(path, || replace::write_whole(path, &mut |file| npz::write(file, arrays)))
}

fn read(home: &Home, path: &Path, member: Option<&str>) -> Result<DynArray> {
    about(path, || {
        let file = File::open(path)?;
        let len = Some(file.metadata()?).filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        let mut file = BufReader::new(file);
        if file.fill_buf()?.starts_with(b"PK") {
            return npz::read(home, file, member);
        }
        ensure!(member.is_none(), Format, "it is not a .npz archive, so it has no members");
        npy::read(home, &mut file, len)
    })
}

/// Names the file in an error.
fn about<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| Error::new(error.kind(), format!("{}: {error}", path.display())))
}
