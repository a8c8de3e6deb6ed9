//! Stores a pack as it arrives, without its large files.
//!
//! gix holds each object of a pack in memory twice over. The agent reads no large file, so those are dropped first.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::sync::atomic::AtomicBool;

use flate2::{Decompress, FlushDecompress, Status};
use gix::odb::pack::data::entry::Header;
use gix::odb::pack::data::{Entry, Version, header, input};
use gix::odb::pack::{Bundle, bundle};
use gix::progress::Discard;

use crate::adapters::git::cache::BareClone;
use crate::adapters::git::objects::{LACKS_LARGE_FILES, MAX_OBJECT_BYTES};

const HASH_BYTES: usize = 20;
/// A delta begins with the sizes of its base and of its result, in at most ten bytes each.
const DELTA_SIZES_BYTES: usize = 20;

pub fn store(pack: &mut dyn BufRead, clone: &BareClone) -> gix::Result<()> {
    let (repository, folder) = (clone.objects.repository(), clone.pack_folder());
    let mut sieve = || -> io::Result<File> {
        let mut kept = tempfile::tempfile_in(&folder)?;
        if copy_small_objects(pack, &mut BufWriter::new(&mut kept))? > 0 {
            File::create(repository.git_dir().join(LACKS_LARGE_FILES))?;
        }
        kept.rewind().map(|()| kept)
    };
    let mut kept = BufReader::new(sieve().map_err(gix::Error::from_error)?);
    let options = bundle::write::Options {
        // Each thread would hold objects of its own.
        thread_limit: Some(1),
        alloc_limit_bytes: Some(MAX_OBJECT_BYTES),
        // The server's checksum is of the whole pack. Each object is checked against its name when it is read.
        iteration_mode: input::Mode::AsIs,
        ..Default::default()
    };
    let (delta_bases, hash, never) = (Some(&repository.objects), repository.object_hash(), AtomicBool::new(false));
    let written =
        Bundle::write_to_directory(&mut kept, Some(&folder), &mut Discard, &never, delta_bases, hash, options)?;
    // It guards the pack from `git gc`, which never runs here.
    written.keep_path.map_or(Ok(()), fs::remove_file).map_err(gix::Error::from_error)
}

/// Gives the number of objects that were left out.
fn copy_small_objects(mut from: &mut dyn BufRead, to: &mut (impl Write + Seek)) -> io::Result<u32> {
    let mut start = [0; header::SIZE];
    from.read_exact(&mut start)?;
    let (_, count) =
        header::decode(&start).map_err(|_| io::Error::other("the server sent something other than a pack"))?;
    to.write_all(&start)?;

    let (mut old_offset, mut new_offset, mut left_out) = (header::SIZE as u64, header::SIZE as u64, 0);
    // Where each object that was kept has moved to.
    let mut moved = HashMap::new();
    let mut inflater = Inflater::new();
    for _ in 0..count {
        let entry = Entry::from_read(&mut from, old_offset, HASH_BYTES)?;
        let mut compressed = Vec::new();
        let is_small = entry.decompressed_size <= MAX_OBJECT_BYTES as u64;
        let (length, beginning) = inflater.pass_over(from, is_small.then_some(&mut compressed))?;
        let new_header = match entry.header {
            _ if !is_small => None,
            Header::OfsDelta { .. } | Header::RefDelta { .. } if !is_small_delta(&beginning) => None,
            Header::OfsDelta { base_distance } => {
                let base = old_offset.checked_sub(base_distance).and_then(|base| moved.get(&base));
                base.map(|base| Header::OfsDelta { base_distance: new_offset - base })
            }
            unchanged => Some(unchanged),
        };
        match new_header {
            Some(new_header) => {
                moved.insert(old_offset, new_offset);
                new_offset += new_header.write_to(entry.decompressed_size, to)? as u64 + length;
                to.write_all(&compressed)?;
            }
            None => left_out += 1,
        }
        old_offset = entry.data_offset + length;
    }

    let mut checksum = [0; HASH_BYTES];
    from.read_exact(&mut checksum)?;
    to.write_all(&checksum)?;
    to.rewind()?;
    to.write_all(&header::encode(Version::V2, count - left_out))?;
    to.flush().map(|()| left_out)
}

fn is_small_delta(beginning: &[u8]) -> bool {
    // Seven bits to a byte, the lowest first; a byte without its top bit ends the number.
    let size =
        |bytes: &[u8]| bytes.iter().rev().fold(0u64, |size, byte| size.saturating_mul(128) | u64::from(byte & 0x7f));
    beginning.split_inclusive(|byte| byte & 0x80 == 0).take(2).all(|bytes| size(bytes) <= MAX_OBJECT_BYTES as u64)
}

/// Nothing but inflating an object tells where it ends.
struct Inflater {
    state: Decompress,
    scratch: Vec<u8>,
}

impl Inflater {
    fn new() -> Self {
        Self { state: Decompress::new(true), scratch: vec![0; 64 << 10] }
    }

    /// Gives the object's compressed length, and how its content begins.
    fn pass_over(&mut self, from: &mut dyn BufRead, mut copy: Option<&mut Vec<u8>>) -> io::Result<(u64, Vec<u8>)> {
        self.state.reset(true);
        let mut beginning = Vec::new();
        loop {
            let (input, before) = (from.fill_buf()?, (self.state.total_in(), self.state.total_out()));
            let status = self.state.decompress(input, &mut self.scratch, FlushDecompress::None)?;
            let used = (self.state.total_in() - before.0) as usize;
            let made = (self.state.total_out() - before.1) as usize;
            if let Some(copy) = &mut copy {
                copy.extend_from_slice(&input[..used]);
            }
            from.consume(used);
            beginning.extend_from_slice(&self.scratch[..made.min(DELTA_SIZES_BYTES - beginning.len())]);
            match status {
                Status::StreamEnd => return Ok((self.state.total_in(), beginning)),
                _ if used + made == 0 => return Err(io::Error::other("the pack ends in the middle of an object")),
                _ => {}
            }
        }
    }
}
