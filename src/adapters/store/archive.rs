//! Export and import: all that a store holds, in a file that either kind of store can take in.

mod file;
mod record;

use std::path::Path;

use file::{Reader, Writer};
pub use record::{Counts, Record};

use super::{Place, SharedStore, StateDir, StoreError, postgres, sqlite};

type Result<T> = std::result::Result<T, StoreError>;

/// Takes a store's records: its key first, a manager before its resources, and entries and posts in their order.
pub type Sink<'a> = &'a mut dyn FnMut(Record) -> Result<()>;
/// In the order of a [`Sink`]. They count only if they end without an error.
pub type Records<'a> = &'a mut dyn Iterator<Item = Result<Record>>;

/// A store that this process does not have open. All of its calls block.
pub enum Location {
    Folder(StateDir),
    Shared(SharedStore),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Everything,
    WithoutHistory,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IfNotEmpty {
    Refuse,
    Replace,
}

impl Location {
    pub fn place(&self) -> Place {
        match self {
            Self::Folder(folder) => (*folder.database()).into(),
            Self::Shared(shared) => shared.database.place().clone(),
        }
    }

    /// The store as it is at one moment. Agents may be running on it, and it is not changed.
    pub fn export(&self, file: &Path, extent: Extent) -> Result<Counts> {
        let (mut writer, mut counts) = (Writer::create(file)?, Counts::default());
        let scratch = writer.folder().to_owned();
        let sink: Sink = &mut |record| {
            // Now, rather than on the day that the file is needed.
            record.check().map_err(|reason| self.place().damaged(reason))?;
            counts.add(&record);
            writer.write(&record)
        };
        match self {
            Self::Folder(folder) => sqlite::export(folder, &scratch, extent, sink),
            Self::Shared(shared) => postgres::export(shared, extent, sink),
        }?;
        writer.finish().map(|()| counts)
    }

    /// All of the file, or nothing. No agent may be running on the store.
    pub fn import(&self, file: &Path, if_not_empty: IfNotEmpty) -> Result<Counts> {
        let mut counts = Counts::default();
        let records: Records = &mut Reader::open(file)?.inspect(|record| record.iter().for_each(|one| counts.add(one)));
        match self {
            Self::Folder(folder) => sqlite::import(folder, if_not_empty, records),
            Self::Shared(shared) => postgres::import(shared, if_not_empty, records),
        }?;
        Ok(counts)
    }
}

/// For a shared store that is empty: starting on it would forget the pins and suspensions of the folder.
pub fn check_nothing_is_left_behind(folder: &StateDir, empty: &Place) -> Result<()> {
    match sqlite::has_content(&folder.database())? {
        true => Err(StoreError::LeftBehind { folder: folder.0.clone(), place: empty.clone() }),
        false => Ok(()),
    }
}
