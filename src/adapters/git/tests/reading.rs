use std::os::unix::fs::symlink;

use super::*;

type Fault = fn(String) -> GitError;

#[tokio::test]
async fn reads_inside_the_commit_and_nowhere_else() {
    let origin = Origin::new();
    let first = origin.commit("First");
    origin.write("apps/shop/manifest", "shop");
    origin.write("apps/large", "eleven long");
    for (link, target) in [
        ("shop", "apps/shop"),
        ("apps/up", "../file"),
        ("apps/out", "../../origin/file"),
        ("absolute", "/file"),
        ("loop", "loop"),
        ("annexed", ".git/annex/objects/key"),
    ] {
        symlink(target, origin.path(link)).unwrap();
    }
    std::fs::create_dir(origin.path("module")).unwrap();
    origin.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{first},module")]);
    let commit = origin.commit("root");
    origin.write("file", "uncommitted");

    for mirror in origin.mirrors() {
        mirror.follow(main_branch()).await.unwrap();
        let read = |path: &str| mirror.read(&commit, path, 10).map(|bytes| String::from_utf8(bytes).unwrap());
        for (path, content) in [("./apps//../file", "root"), ("shop/manifest", "shop"), ("shop/../up", "root")] {
            assert_eq!(read(path).as_deref(), Ok(content), "{path}");
        }
        let faults: [(Fault, &[&str]); 6] = [
            (GitError::Escapes, &["../origin/file", "/file", "apps/out", "absolute"]),
            (GitError::MissingFile, &["nothing", "file/below", "FILE", "shop/nothing"]),
            (GitError::BrokenLink, &["annexed", "annexed/below"]),
            (GitError::NotAFile, &["", "apps", "shop"]),
            (GitError::TooManyLinks, &["loop"]),
            (GitError::Submodule, &["module", "module/file"]),
        ];
        for (fault, paths) in faults {
            paths.iter().for_each(|path| assert_eq!(read(path), Err(fault(path.to_string()))));
        }
        assert_eq!(read("apps/large"), Err(GitError::FileTooLarge { path: "apps/large".into(), limit: 10 }));
    }
}

#[tokio::test]
async fn ignores_replacement_objects() {
    let origin = Origin::new();
    let (first, second) = (origin.commit("First"), origin.commit("Second"));
    origin.git(&["replace", &first.to_string(), &second.to_string()]);
    let [_, local] = origin.mirrors();
    assert_eq!(local.read(&first, "file", 10).unwrap(), b"First");
}

#[tokio::test]
async fn verifies_the_signature_in_a_commit() {
    let origin = Origin::new();
    let unsigned = origin.commit("Unsigned");
    let key = include_bytes!("../trust/fixtures/ed25519.pub");
    let keys = TrustedKeys::parse(&[("key".into(), key.to_vec())]).unwrap();
    let header = format!("\ngpgsig {}\n\n", include_str!("../trust/fixtures/ed25519.sig").trim().replace('\n', "\n "));
    let signed = include_str!("../trust/fixtures/commit").replace("\n\n", &header);
    let [signed, altered] = [signed.clone(), signed + "and more\n"].map(|object| {
        origin.write("object", object);
        origin.git(&["hash-object", "-w", "-t", "commit", "object"]).parse::<CommitId>().unwrap()
    });

    let [_, local] = origin.mirrors();
    let verify = |commit| local.verify(commit, &keys, chrono::DateTime::UNIX_EPOCH);
    assert!(verify(&signed).unwrap().starts_with("ada@laptop"));
    assert!(matches!(verify(&altered), Err(GitError::BadSignature(_))));
    assert_eq!(verify(&unsigned), Err(GitError::Unsigned));
}
