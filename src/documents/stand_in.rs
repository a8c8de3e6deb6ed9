//! Files that only stand for content which a tool keeps elsewhere, or keeps encrypted.
//!
//! All that a repository refers to without holding it is read, or refused by name. It is never skipped, and what stands
//! in for it is never taken for it.

/// Git LFS itself takes no longer file for a pointer.
const MAX_POINTER_BYTES: usize = 1024;

const LFS_VERSIONS: [&str; 3] =
    ["https://git-lfs.github.com/spec/v1", "https://hawser.github.com/spec/v1", "http://git-media.io/v/2"];

/// The reason follows the file's name.
pub fn refuse(content: &[u8]) -> Result<(), &'static str> {
    if content.starts_with(b"\0GITCRYPT\0") {
        return Err(
            "is encrypted by git-crypt, which the agent cannot unlock: keep the secret in a sops file, Vault or AWS",
        );
    }
    let pointer = Some(content)
        .filter(|content| content.len() <= MAX_POINTER_BYTES)
        .and_then(|content| str::from_utf8(content).ok());
    match pointer.unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..] {
        ["version", version, ref rest @ ..] if LFS_VERSIONS.contains(&version) && rest.contains(&"oid") => {
            Err("is a Git LFS pointer, not the file's content: run `git lfs untrack` on it, and commit the file itself")
        }
        [key] if key.starts_with("/annex/objects/") && key.contains("--") => Err(
            "is a git-annex pointer, not the file's content: run `git annex unannex` on it, and commit the file itself",
        ),
        ["#$#", "git-fat", _, _] => Err("is a git-fat pointer, not the file's content: commit the file itself"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointers_are_refused_and_text_about_them_is_not() {
        let lfs = format!("version {}\noid sha256:{}\nsize 12\n", LFS_VERSIONS[0], "0".repeat(64));
        for (content, tool) in [
            (lfs.clone(), "LFS"),
            (lfs.replace('\n', "\r\n"), "LFS"),
            ("/annex/objects/SHA256E-s12--0a1b.txt\n".into(), "git-annex"),
            ("\0GITCRYPT\0abc".into(), "git-crypt"),
            ("#$# git-fat 0a1b                   12\n".into(), "git-fat"),
        ] {
            assert!(refuse(content.as_bytes()).is_err_and(|reason| reason.contains(tool)), "{content}");
        }
        for content in ["", "version 1", "/annex/objects/", &format!("A pointer looks so:\n{lfs}")] {
            assert_eq!(refuse(content.as_bytes()), Ok(()), "{content}");
        }
    }
}
