//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::path::Path;

use crate::Result;

pub(super) fn write_whole(path: &Path, write: &mut dyn FnMut(&mut File) -> Result<()>) -> Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A pipe or a device must be written to, not replaced.
        return write(&mut File::options().write(true).open(path)?);
    }
    // A link is followed, so that it stays a link.
    let path = match fs::read_link(path) {
        _ if existing.is_some() => fs::canonicalize(path)?,
        Ok(target) => std::path::absolute(path.with_file_name(target))?,
        Err(_) => std::path::absolute(path)?,
    };
    let folder = path.parent().unwrap_or(&path);
    // Opening it here gives it the permissions of any new file, where a temporary one is private.
    let mut draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    write(draft.as_file_mut())?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}
