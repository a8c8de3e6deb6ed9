//! The fixtures were made by the real gpg and ssh-keygen: see `fixtures/generate`.

use std::path::Path;

use super::*;

const IN_TIME: &str = "2025-06-01T00:00:00Z";
const TOO_LATE: &str = "2026-06-01T00:00:00Z";

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/adapters/git/trust/fixtures").join(name)).unwrap()
}

fn keys(names: &[&str]) -> TrustedKeys {
    TrustedKeys::parse(&names.iter().map(|name| (name.to_string(), fixture(name))).collect::<Vec<_>>()).unwrap()
}

fn parse(content: impl Into<Vec<u8>>) -> Result<TrustedKeys, String> {
    TrustedKeys::parse(&[("signers".into(), content.into())])
}

fn allowed_signer(options: &str) -> Result<TrustedKeys, String> {
    parse([format!("# Who may deploy\n\nada@example.com {options} ").into_bytes(), fixture("ed25519.pub")].concat())
}

#[track_caller]
fn assert_verdict(keys: &TrustedKeys, signature: &str, now: &str, expected: Result<&str, &str>) {
    match (keys.verify(&fixture(signature), &fixture("commit"), now.parse().unwrap()), expected) {
        (Ok(signer), Ok(name)) => assert!(signer.starts_with(name), "{signer}"),
        (Err(error), Err(phrase)) => assert!(error.to_string().contains(phrase) && !error.is_transient(), "{error}"),
        (verdict, _) => panic!("{verdict:?}, where {expected:?} was expected"),
    }
}

#[test]
fn accepts_each_kind_of_key_and_only_for_what_it_signed() {
    let all = keys(&["ed25519.pub", "ecdsa.pub", "rsa.pub", "ada.asc", "bob.gpg"]);
    for (signature, signer) in [
        ("ed25519.sig", "ada@laptop (SHA256:"),
        ("ecdsa.sig", "ada@laptop"),
        ("rsa.sig", "ada@laptop"),
        ("ada.sig", "Ada <ada@example.com> ("),
        ("bob.sig", "Bob"),
    ] {
        assert_verdict(&all, signature, IN_TIME, Ok(signer));
        assert_verdict(&TrustedKeys::default(), signature, IN_TIME, Err("unknown key"));
        assert_eq!(all.verify(&fixture(signature), b"another commit", IN_TIME.parse().unwrap()), Err(mismatch()));
    }
}

#[test]
fn honours_the_options_of_an_allowed_signer() {
    for (options, expected) in [
        ("", Ok("ada@example.com")),
        (r#"namespaces="file,g*",valid-after="20250101",valid-before="202506010001Z""#, Ok("ada@example.com")),
        (r#"namespaces="file""#, Err("not allowed in the namespace")),
        (r#"namespaces="*,!git""#, Err("not allowed in the namespace")),
        (r#"valid-after="20250602""#, Err("not valid until 2025-06-02")),
        (r#"VALID-BEFORE="20250531235959""#, Err("expired at 2025-05-31")),
    ] {
        assert_verdict(&allowed_signer(options).unwrap(), "ed25519.sig", IN_TIME, expected);
    }
    assert_verdict(&keys(&["ed25519.pub"]), "other-namespace.sig", IN_TIME, Err("not made for git"));
}

#[test]
fn refuses_files_that_it_cannot_honour() {
    for (keys, phrase) in [
        (allowed_signer("cert-authority"), "signers: line 3: `cert-authority` is not supported"),
        (parse([b"cert-authority ".to_vec(), fixture("rsa.pub")].concat()), "`cert-authority` is not supported"),
        (allowed_signer("no-such-option"), "unknown option"),
        (allowed_signer("valid-before=2025"), "is not a time"),
        (parse("hello"), "line 1: expected an SSH or OpenPGP public key"),
        (parse(""), "no key"),
        (parse("-----BEGIN OPENSSH PRIVATE KEY-----"), "private key"),
        (parse(openpgp::KEY_ARMOR), "no readable OpenPGP public key"),
        (parse([0xff, 0xfe]), "no readable OpenPGP public key"),
    ] {
        assert!(keys.as_ref().unwrap_err().contains(phrase), "{keys:?}");
    }
}

#[test]
fn refuses_openpgp_keys_that_may_no_longer_sign() {
    assert_verdict(&keys(&["ada.asc"]), "ada.sig", TOO_LATE, Err("expired at 2026-01-01"));
    assert_verdict(&keys(&["bob.gpg"]), "bob.sig", TOO_LATE, Err("expired at 2026-01-01"));
    assert_verdict(&keys(&["bob-revoked.asc"]), "bob.sig", IN_TIME, Err("is revoked"));
    assert_verdict(&keys(&["bob-subkey-revoked.asc"]), "bob.sig", IN_TIME, Err("is revoked"));
    assert_verdict(&keys(&["ada-certify-only.asc"]), "ada.sig", IN_TIME, Err("not meant for signing"));
    assert_verdict(&keys(&["ada.asc"]), "ada-sha1.sig", IN_TIME, Err("weak hash"));
}

#[test]
fn the_newest_word_on_a_key_wins_whichever_copy_holds_it() {
    assert_verdict(&keys(&["bob.gpg", "bob-revoked.asc"]), "bob.sig", IN_TIME, Err("is revoked"));
    assert_verdict(&keys(&["bob.gpg", "bob-subkey-revoked.asc"]), "bob.sig", IN_TIME, Err("is revoked"));
    assert_verdict(&keys(&["ada-extended.asc", "ada.asc"]), "ada.sig", TOO_LATE, Ok("Ada"));
    let joined = parse([fixture("ada.asc"), fixture("ada-extended.asc")].concat()).unwrap();
    assert_verdict(&joined, "ada.sig", TOO_LATE, Ok("Ada"));
}

#[test]
fn refuses_a_subkey_moved_under_another_key() {
    use pgp::composed::{Deserializable, SignedPublicKey};
    use pgp::ser::Serialize;

    let (mut ada, _) = SignedPublicKey::from_armor_single(&fixture("ada.asc")[..]).unwrap();
    ada.public_subkeys = SignedPublicKey::from_bytes(&fixture("bob.gpg")[..]).unwrap().public_subkeys;
    assert_verdict(&parse(ada.to_bytes().unwrap()).unwrap(), "bob.sig", IN_TIME, Err("not bound"));
}

#[test]
fn a_cut_off_signature_is_never_accepted() {
    let keys = keys(&["ed25519.pub", "bob.gpg"]);
    for signature in [fixture("ed25519.sig"), fixture("bob.sig")] {
        for length in 0..signature.len() - 45 {
            assert!(keys.verify(&signature[..length], &fixture("commit"), IN_TIME.parse().unwrap()).is_err());
        }
    }
}

#[test]
fn what_cannot_be_checked_is_never_told_as_forged() {
    assert_verdict(&keys(&["brainpoolP256r1.asc"]), "brainpoolP256r1.sig", IN_TIME, Err("cannot be checked: key"));
    assert_verdict(&keys(&["cy.asc"]), "cy.sig", IN_TIME, Err("uses the curve brainpoolP384r1"));
    let x509 = keys(&["ada.asc"]).verify(b"-----BEGIN SIGNED MESSAGE-----", b"", IN_TIME.parse().unwrap());
    assert!(matches!(x509, Err(GitError::UncheckableSignature(reason)) if reason.contains("X.509")));
}

#[test]
fn the_rarer_kinds_of_key_are_checked_too() {
    for file in ["nistp521.asc", "secp256k1.asc", "dsa2048.asc", "rsa1024.pub", "rsa4608.pub"] {
        let (keys, signature) = (keys(&[file]), format!("{}.sig", &file[..file.len() - 4]));
        assert_verdict(&keys, &signature, IN_TIME, Ok(""));
        assert_eq!(keys.verify(&fixture(&signature), b"another commit", IN_TIME.parse().unwrap()), Err(mismatch()));
    }
}

#[test]
fn a_key_is_read_as_an_editor_or_a_paste_leaves_it() {
    for (file, signature) in [("ed25519.pub", "ed25519.sig"), ("ada.asc", "ada.sig")] {
        let text = String::from_utf8(fixture(file)).unwrap();
        for form in
            [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.replace('\n', " \n    "), text.trim().into()]
        {
            assert_verdict(&parse(form).unwrap(), signature, IN_TIME, Ok(""));
        }
    }
}
