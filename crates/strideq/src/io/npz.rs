//! The `.npz` format: a zip archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};

use strideq_runtime::error;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::npy;
use crate::expr::Home;
use crate::{DynArray, Error, Result};

type Archive = ZipArchive<BufReader<File>>;

fn zip_error(cause: ZipError) -> Error {
    match cause {
        ZipError::Io(cause) => cause.into(),
        _ => error!(Format, "the .npz archive is invalid or truncated: {cause}"),
    }
}

pub(super) fn open(file: BufReader<File>) -> Result<Archive> {
    ZipArchive::new(file).map_err(zip_error)
}

pub(super) fn names(archive: &Archive) -> Vec<String> {
    archive.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect()
}

pub(super) fn read(home: &Home, file: BufReader<File>, member: Option<&str>) -> Result<DynArray> {
    let mut archive = open(file)?;
    let names = names(&archive);
    let listed = names.join(", ");
    let name = match (member, &names[..]) {
        (_, []) => Err(error!(Format, "the archive holds no arrays")),
        (None, [only]) => Ok(only),
        (None, _) => {
            Err(error!(InvalidArgument, "the archive holds several arrays, so name one of them: {listed}"))
        }
        (Some(wanted), _) => {
            (names.iter().find(|name| *name == wanted || wanted.strip_suffix(".npy") == Some(name)))
                .ok_or_else(|| error!(InvalidArgument, "the archive has no array {wanted:?}, only: {listed}"))
        }
    }?;
    let mut entry = archive.by_name(&format!("{name}.npy")).map_err(zip_error)?;
    let len = entry.size();
    let array = npy::read(home, &mut entry, Some(len))?;
    // The checksum is tested at the end of the entry.
    io::copy(&mut entry, &mut io::sink())?;
    Ok(array)
}

pub(super) fn write(file: &mut File, arrays: &[(&str, DynArray)]) -> Result<()> {
    let mut archive = ZipWriter::new(BufWriter::new(file));
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Deflated).large_file(true);
    for (index, (name, array)) in arrays.iter().enumerate() {
        if arrays[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(error!(InvalidArgument, "two arrays are called {name:?}"));
        }
        archive.start_file(format!("{name}.npy"), options).map_err(zip_error)?;
        npy::write(&mut archive, array)?;
    }
    Ok(archive.finish().map_err(zip_error)?.flush()?)
}
