//! Repositories and servers of the less usual kinds.

use super::objects::MAX_OBJECT_BYTES;
use super::*;

#[track_caller]
fn assert_refused(outcome: Result<CommitId, GitError>, phrase: &str) {
    assert!(
        outcome.as_ref().is_err_and(|error| error.to_string().contains(phrase) && error.needs_a_person()),
        "{outcome:?}"
    );
}

#[tokio::test]
async fn a_charset_on_the_content_type_is_passed_over() {
    let origin = Origin::new();
    let commit = origin.commit("First");
    let mirror = Mirror::new(origin.cache(), remote(&origin.over_http("; charset=utf-8")));
    assert_eq!(mirror.follow(main_branch()).await, Ok(commit));
}

#[tokio::test]
async fn sha256_objects_are_named_as_the_cause() {
    let origin = Origin::with_objects("sha256");
    origin.git(&["commit", "--allow-empty", "--message=First"]);
    for mirror in origin.mirrors().into_iter().chain([Mirror::new(origin.cache(), remote(&origin.over_http("")))]) {
        assert_refused(mirror.follow(main_branch()).await, "--object-format=sha1");
    }
}

#[tokio::test]
async fn a_local_reftable_is_named_as_the_cause() {
    let origin = Origin::new();
    // What `git init --ref-format=reftable` leaves, which a git before 2.45 cannot make.
    origin.git(&["config", "core.repositoryFormatVersion", "1"]);
    origin.git(&["config", "extensions.refStorage", "reftable"]);
    origin.write(".git/reftable/tables.list", "");
    origin.write(".git/HEAD", "ref: refs/heads/.invalid\n");
    let [_, local] = origin.mirrors();
    assert_refused(local.follow(main_branch()).await, "git refs migrate");
}

#[tokio::test]
async fn a_file_that_a_partial_clone_lacks_is_refused_with_the_remedy() {
    let origin = Origin::new();
    origin.write("file", "content");
    let commit = origin.commit("First");
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    origin.git(&["clone", "--bare", "--filter=blob:none", &origin.url(), "partial"]);
    let mirror = Mirror::new(origin.cache(), remote(&origin.path("partial").to_string_lossy()));
    mirror.follow(main_branch()).await.unwrap();
    assert!(mirror.read(&commit, "file", 100).is_err_and(|error| error.to_string().contains("without `--filter`")));
}

#[tokio::test]
async fn a_repository_that_is_not_exported_needs_a_person() {
    let origin = Origin::new();
    let mirror = Mirror::new(origin.cache(), remote(&format!("{}-missing", origin.url())));
    assert_refused(mirror.follow(main_branch()).await, "is not exported");
}

#[tokio::test]
async fn a_large_file_is_refused_by_its_size_and_the_rest_is_read() {
    let origin = Origin::new();
    let text = |last: &str| format!("{}{last}", "a line that the next version has too\n".repeat(200));
    let mirror = origin.mirror();
    let mut commits = Vec::new();
    // The second version of each file arrives as a change to the first: from the cache, and then within one pack.
    for version in ["first", "second"] {
        origin.write("a-large", [&vec![0; MAX_OBJECT_BYTES][..], version.as_bytes()].concat());
        origin.write("small", text(version));
        commits.push((origin.commit(version), text(version)));
        mirror.follow(main_branch()).await.unwrap();
    }
    let afresh = Mirror::new(origin.cache().with_extension("afresh"), remote(&origin.url()));
    afresh.follow(main_branch()).await.unwrap();
    for (mirror, (commit, small)) in
        [&mirror, &afresh].into_iter().flat_map(|mirror| commits.iter().map(move |commit| (mirror, commit)))
    {
        assert_eq!(mirror.read(commit, "small", 1 << 20).unwrap(), small.as_bytes());
        assert_eq!(
            mirror.read(commit, "a-large", 1 << 20),
            Err(GitError::FileTooLarge { path: "a-large".into(), limit: 1 << 20 })
        );
    }
}
