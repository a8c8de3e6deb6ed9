use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::super::fetch::{MAX_PACKS, Mode};
use super::*;

/// Each file and folder below `path`, with its inode and the time of its last change.
fn listing(path: &Path) -> Vec<(PathBuf, [i64; 3])> {
    let metadata = path.metadata().unwrap();
    let mut all = vec![(path.to_owned(), [metadata.ino().cast_signed(), metadata.ctime(), metadata.ctime_nsec()])];
    all.extend(fs::read_dir(path).into_iter().flatten().flat_map(|entry| listing(&entry.unwrap().path())));
    all
}

fn files_ending(cache: &Path, suffix: &str) -> Vec<PathBuf> {
    listing(cache).into_iter().map(|(path, _)| path).filter(|path| path.to_str().unwrap().ends_with(suffix)).collect()
}

fn rewrite(cache: &Path, suffix: &str, change: fn(&mut Vec<u8>)) {
    for file in files_ending(cache, suffix) {
        let mut bytes = fs::read(&file).unwrap();
        change(&mut bytes);
        fs::remove_file(&file).unwrap();
        fs::write(file, bytes).unwrap();
    }
}

#[tokio::test]
async fn an_unchanged_poll_writes_nothing() {
    let origin = Origin::new();
    origin.commit("First");
    let mirror = origin.mirror();
    mirror.follow(main_branch()).await.unwrap();
    let before = listing(&origin.cache());
    mirror.follow(main_branch()).await.unwrap();
    assert_eq!(listing(&origin.cache()), before);
}

#[tokio::test]
async fn mends_any_damage_within_one_fetch() {
    let damages: [fn(&Path); 9] = [
        |cache| fs::remove_dir_all(cache).unwrap(),
        |cache| fs::remove_dir_all(cache.join("current/objects")).unwrap(),
        |cache| fs::write(cache.join("current/shallow.lock"), "").unwrap(),
        |cache| files_ending(cache, ".pack").into_iter().for_each(|pack| fs::remove_file(pack).unwrap()),
        |cache| rewrite(cache, ".pack", |bytes| bytes.truncate(40)),
        |cache| rewrite(cache, ".pack", |bytes| bytes[12..].fill(0xaa)),
        |cache| rewrite(cache, ".idx", |bytes| bytes[8..].fill(0xaa)),
        |cache| rewrite(cache, "config", |bytes| bytes.fill(b'[')),
        |cache| rewrite(cache, "fetched", Vec::clear),
    ];
    let origin = Origin::new();
    let mirror = origin.mirror();
    origin.commit("First");
    mirror.follow(main_branch()).await.unwrap();
    for (index, damage) in damages.into_iter().enumerate() {
        for commit in [origin.head(), origin.commit(&format!("Damage {index}"))] {
            damage(&origin.cache());
            assert_eq!(mirror.follow(Reference::Commit(commit.clone())).await.as_ref(), Ok(&commit), "damage {index}");
            assert!(mirror.read(&commit, "file", 100).is_ok(), "damage {index}");
        }
    }
}

#[tokio::test]
async fn mends_damage_that_only_a_reader_notices() {
    let origin = Origin::new();
    let commit = origin.commit("First");
    let mirror = origin.mirror();
    mirror.follow(main_branch()).await.unwrap();
    // The file is the last object in the pack, before a trailer of 20 bytes.
    rewrite(&origin.cache(), ".pack", |bytes| *bytes.iter_mut().nth_back(26).unwrap() ^= 1);
    mirror.follow(main_branch()).await.unwrap();
    assert!(matches!(mirror.read(&commit, "file", 100), Err(GitError::Damaged(_))));
    mirror.follow(main_branch()).await.unwrap();
    assert_eq!(mirror.read(&commit, "file", 100).unwrap(), b"First");
}

#[tokio::test]
async fn sweeps_what_a_killed_fetch_left() {
    let origin = Origin::new();
    origin.commit("First");
    let mirror = origin.mirror();
    mirror.follow(main_branch()).await.unwrap();
    let leftovers = ["current/objects/pack/.tmpAb12", "current/objects/pack/pack-1.pack", "fresh/HEAD"];
    let leftovers = leftovers.map(|name| origin.cache().join(name));
    fs::create_dir(origin.cache().join("fresh")).unwrap();
    leftovers.iter().for_each(|file| fs::write(file, "half").unwrap());
    mirror.follow(main_branch()).await.unwrap();
    assert!(!leftovers.iter().any(|file| file.exists()));
}

#[tokio::test]
async fn forgets_the_repository_of_an_earlier_url() {
    let (old, new) = (Origin::new(), Origin::new());
    let (old_commit, new_commit) = (old.commit("Old"), new.commit("New"));
    old.mirror().follow(main_branch()).await.unwrap();
    let mirror = Mirror::new(old.cache(), remote(&new.url()));
    assert!(mirror.read(&old_commit, "file", 100).is_err());
    assert_eq!(mirror.follow(main_branch()).await, Ok(new_commit));
    assert!(matches!(mirror.read(&old_commit, "file", 100), Err(GitError::UnknownCommit(_))));
}

#[tokio::test]
async fn compacts_past_a_pack_count_and_survives_failing_to() {
    let origin = Origin::new();
    let first = origin.commit("First");
    let mirror = origin.mirror();
    mirror.follow(main_branch()).await.unwrap();
    for file in [".pack", ".idx"].map(|suffix| files_ending(&origin.cache(), suffix).remove(0)) {
        for copy in 1..MAX_PACKS {
            fs::copy(&file, file.with_file_name(format!("pack-{copy}")).with_extension(file.extension().unwrap()))
                .unwrap();
        }
    }

    let second = origin.commit("Second");
    let cannot_clone = async |request: Request| match request.mode {
        Mode::Update => on_a_thread(request).await,
        Mode::Rebuild => Err(GitError::Unreachable("gone".into())),
    };
    assert_eq!(mirror.fetch_with(&[main_branch()], cannot_clone).await.unwrap()[0].as_ref().unwrap().id, second);
    assert_eq!(mirror.read(&second, "file", 100).unwrap(), b"Second");

    let third = origin.commit("Third");
    std::thread::scope(|scope| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mirror = &mirror;
        let fetch = scope.spawn(move || runtime.block_on(mirror.follow(main_branch())).unwrap());
        while !fetch.is_finished() {
            assert_eq!(mirror.read(&first, "file", 100).unwrap(), b"First");
        }
    });
    assert_eq!(files_ending(&origin.cache(), ".pack").len(), 1);
    assert_eq!(mirror.descends_from(&third, &first), Ok(true));
}

#[tokio::test(start_paused = true)]
async fn gives_up_at_the_deadline() {
    let mirror = Mirror::new(PathBuf::new(), remote("git://127.0.0.1/never-contacted"));
    let outcome = mirror.fetch_with(&[main_branch()], |_| std::future::pending()).await;
    assert_eq!(outcome, Err(GitError::TimedOut(Duration::from_secs(60))));
}
