//! An exported state: a line that names the format, a line of JSON for each record, and a hash of all those.

use std::fmt::Display;
use std::fs::{File, Permissions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempDir};

use super::{Record, Result};
use crate::adapters::store::{StoreError, encode};

const BEGINNING: &str = "noust-agent state, format ";
const FORMAT: u32 = 1;
const END: &str = "end, sha256 ";
/// A plan of 10,000 changes takes a tenth of it.
const LONGEST_LINE: u64 = 64 * 1024 * 1024;

const FOREIGN: &str = "it is not a file that `noust-agent state export` wrote";
const CUT_SHORT: &str = "it is cut short: copy it again, or use another export";

/// Nothing is at its path until it is finished.
pub struct Writer {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    hash: Sha256,
    folder: TempDir,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self> {
        let failed = |error| unwritable(path, &error);
        if !may_be_replaced(path).map_err(failed)? {
            return Err(fault("export to", path, "it exists, and is not an earlier export: name another file"));
        }
        let beside = path::absolute(path).map_err(failed)?.with_file_name("");
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(".noust-agent-").permissions(private).tempdir_in(beside);
        let folder = folder.map_err(|error| failed(error.kind().into()))?;
        let file = BufWriter::new(NamedTempFile::new_in(&folder).map_err(failed)?);
        let mut writer = Self { path: path.into(), file, hash: Sha256::new(), folder };
        writer.write_line(format!("{BEGINNING}{FORMAT}")).map(|()| writer)
    }

    /// It is private, on the file's disk, and gone afterwards.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&mut self, record: &Record) -> Result<()> {
        self.write_line(encode(record))
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_line(last_line(&self.hash))?;
        let persist = || {
            let file = self.file.into_inner()?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            File::open(self.folder.path().with_file_name(""))?.sync_all()
        };
        persist().map_err(|error| unwritable(&self.path, &error))
    }

    fn write_line(&mut self, mut line: String) -> Result<()> {
        line.push('\n');
        self.hash.update(&line);
        self.file.write_all(line.as_bytes()).map_err(|error| unwritable(&self.path, &error))
    }
}

/// A slip of the hand must not cost the store itself, a configuration or a device.
fn may_be_replaced(path: &Path) -> io::Result<bool> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Ok(found) if found.is_file() => {
            let mut beginning = Vec::new();
            File::open(path)?.take(BEGINNING.len() as u64).read_to_end(&mut beginning)?;
            Ok(beginning.is_empty() || beginning == BEGINNING.as_bytes())
        }
        other => other.map(|_| false),
    }
}

/// It ends with an error unless the file is whole. No message quotes the file, which holds a key.
pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    hash: Sha256,
    lines: u64,
    has_ended: bool,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = BufReader::new(File::open(path).map_err(|error| fault("import", path, error))?);
        let mut reader = Self { path: path.into(), file, hash: Sha256::new(), lines: 0, has_ended: false };
        let first = reader.read_line(100)?;
        let format = str::from_utf8(&first).ok().and_then(|line| line.strip_prefix(BEGINNING)?.trim().parse().ok());
        match format {
            Some(FORMAT) => Ok(reader),
            Some(newer) if newer > FORMAT => {
                Err(reader.fault("it was written by a newer version: upgrade noust-agent"))
            }
            _ => Err(reader.fault(FOREIGN)),
        }
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        let (expected_end, line) = (last_line(&self.hash), self.read_line(LONGEST_LINE)?);
        let is_first = self.lines == 2;
        let Some(line) = line.strip_suffix(b"\n") else { return Err(self.fault(CUT_SHORT)) };
        if line.starts_with(END.as_bytes()) && !is_first {
            return match line == expected_end.as_bytes() && self.read_line(1)?.is_empty() {
                true => Ok(None),
                false => Err(self.fault("it has been changed since it was written: use another export")),
            };
        }
        let is_sound = |record: &Record| matches!(record, Record::Key(_)) == is_first && record.check().is_ok();
        let damaged = || self.fault(format!("line {} is damaged: use another export", self.lines));
        serde_json::from_slice(line).ok().filter(is_sound).map(Some).ok_or_else(damaged)
    }

    fn read_line(&mut self, limit: u64) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.file).take(limit).read_until(b'\n', &mut line).map_err(|error| self.fault(error))?;
        self.hash.update(&line);
        self.lines += 1;
        Ok(line)
    }

    fn fault(&self, reason: impl Display) -> StoreError {
        fault("import", &self.path, reason)
    }
}

impl Iterator for Reader {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Result<Record>> {
        let next = (!self.has_ended).then(|| self.read_record().transpose()).flatten();
        self.has_ended = !matches!(next, Some(Ok(_)));
        next
    }
}

fn last_line(hash: &Sha256) -> String {
    format!("{END}{}", hex::encode(hash.clone().finalize()))
}

fn unwritable(path: &Path, error: &io::Error) -> StoreError {
    fault("export to", path, format!("{error}; check that its folder exists, is this user's to write, and has room"))
}

fn fault(act: &'static str, path: &Path, reason: impl Display) -> StoreError {
    StoreError::Archive { act, path: path.into(), reason: reason.to_string() }
}
