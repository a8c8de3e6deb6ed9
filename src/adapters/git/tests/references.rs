use super::*;

fn tag(name: &str) -> Reference {
    Reference::tag(name).unwrap()
}

#[tokio::test]
async fn answers_each_reference_in_order_and_never_guesses() {
    let origin = Origin::new();
    let first = origin.commit("First\x1b[2J line\n\nBody");
    origin.git(&["tag", "main"]);
    origin.git(&["tag", "rc-2"]);
    origin.git(&["tag", "tree", "HEAD^{tree}"]);
    let second = origin.commit("Second");
    for mirror in origin.mirrors() {
        let wanted = [main_branch(), tag("rc"), tag("main"), Reference::DefaultBranch, tag("tree")];
        let second = Ok(Commit { id: second.clone(), subject: "Second".into(), author: None });
        let expected = [
            second.clone(),
            Err(GitError::NoSuchReference("tag rc".into())),
            Ok(Commit { id: first.clone(), subject: "First\u{fffd}[2J line".into(), author: None }),
            second,
            Err(GitError::NotACommit("tag tree".into())),
        ];
        assert_eq!(mirror.fetch_with(&wanted, on_a_thread).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn an_author_is_one_printable_line_of_bounded_length_and_never_an_address() {
    let origin = Origin::new();
    origin.commit("First");
    let long = format!("{}…", "é".repeat(100));
    for (name, shown) in [("Ada  \x1b[2J Lovelace".into(), "Ada \u{fffd}[2J Lovelace"), ("é".repeat(5000), &long)] {
        origin.git(&["commit", "--allow-empty", "-m", "Next", &format!("--author={name} <ada@example.com>")]);
        for mirror in origin.mirrors() {
            let head = mirror.fetch_with(&[main_branch()], on_a_thread).await.unwrap().remove(0).unwrap();
            assert_eq!(head.author.as_deref(), Some(shown));
        }
    }
}

#[tokio::test]
async fn peels_an_annotated_tag_and_sees_it_move_and_go() {
    let origin = Origin::new();
    let mirrors = origin.mirrors();
    let commits = [origin.commit("First"), origin.commit("Second")];
    for commit in commits.iter().chain(&commits[..1]) {
        origin.git(&["tag", "--force", "--message=Release", "prod", &commit.to_string()]);
        for mirror in &mirrors {
            assert_eq!(mirror.follow(tag("prod")).await.as_ref(), Ok(commit));
        }
    }
    origin.git(&["tag", "--delete", "prod"]);
    for mirror in &mirrors {
        assert_eq!(mirror.follow(tag("prod")).await, Err(GitError::NoSuchReference("tag prod".into())));
    }
}

#[tokio::test]
async fn semver_picks_the_highest_match() {
    let origin = Origin::new();
    let commits = ["v1.10.0", "1.9.0", "v1.11.0-rc.1", "2.0.0", "latest"].map(|name| {
        let commit = origin.commit(name);
        origin.git(&["tag", name]);
        commit
    });
    for mirror in origin.mirrors() {
        let highest = |range: &str| mirror.follow(Reference::Semver(range.parse().unwrap()));
        assert_eq!(highest("^1").await.as_ref(), Ok(&commits[0]));
        assert_eq!(highest("*").await.as_ref(), Ok(&commits[3]));
        assert_eq!(highest(">=3").await, Err(GitError::NoSuchReference("tag that matches >=3".into())));
    }
}

#[tokio::test]
async fn a_tie_between_versions_is_named_unless_they_are_one_commit() {
    let origin = Origin::new();
    let first = origin.commit("First");
    origin.git(&["tag", "v1.2.0+a"]);
    origin.git(&["tag", "--message=Again", "1.2.0"]);
    let range = || Reference::Semver("1.2.0".parse().unwrap());
    for mirror in origin.mirrors() {
        assert_eq!(mirror.follow(range()).await.as_ref(), Ok(&first));
    }
    origin.commit("Second");
    origin.git(&["tag", "v1.2.0+b"]);
    for mirror in origin.mirrors() {
        assert_eq!(mirror.follow(range()).await, Err(GitError::TiedVersions("tag 1.2.0 and tag v1.2.0+b".into())));
    }
}

#[tokio::test]
async fn finds_a_commit_on_any_branch_but_not_in_a_pull_request() {
    let origin = Origin::new();
    origin.commit("Main");
    origin.git(&["switch", "--create", "side"]);
    let wanted = origin.commit("Wanted");
    origin.commit("Later");
    origin.git(&["switch", "--detach"]);
    let proposed = origin.commit("Proposed");
    origin.git(&["update-ref", "refs/pull/1/head", "HEAD"]);
    origin.git(&["switch", "main"]);

    let mirror = origin.mirror();
    mirror.follow(main_branch()).await.unwrap();
    assert_eq!(mirror.follow(Reference::Commit(wanted.clone())).await.as_ref(), Ok(&wanted));
    assert!(matches!(mirror.follow(Reference::Commit(proposed)).await, Err(GitError::NoSuchReference(_))));
    assert_eq!(mirror.find(&wanted.short().to_uppercase()).unwrap().id, wanted);
    assert!(matches!(mirror.find("0000000"), Err(GitError::UnknownCommit(_))));
    assert!(matches!(mirror.find("main"), Err(GitError::AmbiguousCommit(_))));
}

#[tokio::test]
async fn follows_a_force_push_and_can_tell_it_from_progress() {
    let origin = Origin::new();
    let (base, amended) = (origin.commit("Base"), origin.commit("Amended"));
    let mirrors = origin.mirrors();
    mirrors[0].follow(main_branch()).await.unwrap();
    origin.git(&["commit", "--amend", "--message=Rewritten"]);
    origin.git(&["reflog", "expire", "--expire=now", "--all"]);
    origin.git(&["prune"]);
    for mirror in mirrors {
        let tip = mirror.follow(main_branch()).await.unwrap();
        assert_eq!(tip, origin.head());
        assert_eq!([&tip, &base, &amended].map(|old| mirror.descends_from(&tip, old).unwrap()), [true, true, false]);
    }
}

#[tokio::test]
async fn an_empty_repository_has_no_branches_yet() {
    let origin = Origin::new();
    for mirror in origin.mirrors() {
        for reference in [Reference::DefaultBranch, main_branch()] {
            assert!(matches!(mirror.follow(reference).await, Err(GitError::NoSuchReference(_))));
        }
    }
}
