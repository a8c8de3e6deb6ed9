//! Whether a text may hold a password or a token. It errs towards yes, which only costs an edit by hand.

use crate::documents::declaration::looks_secret;

/// What comes before a credential, beside the names that would make a variable secret.
const HERALDS: [&str; 10] =
    ["authorization", "bearer", "cookie", "jwt", "pass", "passphrase", "pw", "pwd", "sig", "signature"];
/// These take `user:password`.
const LOGIN_FLAGS: [&str; 4] = ["-u", "-U", "--user", "--proxy-user"];

pub fn may_be_in(text: &str) -> bool {
    let words =
        Vec::from_iter(text.split(|c: char| c.is_whitespace() || "='\"".contains(c)).filter(|word| !word.is_empty()));
    let mut parts = words.iter().flat_map(|word| word.split(['?', '&', ':', ';', ',']));
    looks_secret("", text)
        || words.iter().any(|word| is_a_login(word) || looks_secret("", word))
        || words.windows(2).any(|pair| LOGIN_FLAGS.contains(&pair[0]) && pair[1].contains(':'))
        || parts.any(|part| is_a_herald(part) || part.split('/').any(|step| looks_secret("", step)))
}

fn is_a_herald(part: &str) -> bool {
    let name = part.trim_start_matches('-');
    looks_secret(&part.replace('-', "_"), part) || HERALDS.iter().any(|herald| name.eq_ignore_ascii_case(herald))
}

/// `-uuser:password`, or `user:password@host` without a scheme.
fn is_a_login(word: &str) -> bool {
    let login = word.strip_prefix("-u").or_else(|| Some(word.split_once('@')?.0));
    login.is_some_and(|login| login.contains(':') && !login.contains("://"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_found_wherever_it_stands() {
        for text in [
            "--password hunter2",
            "-Ddb.password=hunter2",
            "host=db;Pwd=hunter2",
            "curl -H \"Authorization: Bearer 0123456789abcdef\" https://a.test",
            "curl -H 'X-Api-Key:0123' https://a.test",
            "Bearer 0123456789abcdef",
            "curl -u admin:hunter2 https://a.test",
            "curl -uadmin:hunter2 https://a.test",
            "curl --user='admin:hunter2' https://a.test",
            "admin:hunter2@tcp(db)/shop",
            "https://a.test/ping?key=0123",
            "/up?full=1&token=0123",
            "https://hooks.test/services/T0/aB3dE5gH7jK9mN1pQ2sT4vW6",
            "login\tghp_0123",
        ] {
            assert!(may_be_in(text), "{text}");
        }
    }

    #[test]
    fn ordinary_values_and_commands_pass() {
        for text in [
            "",
            "it's: {{ x }}",
            "/auth/up?full=1",
            "*-*-* 02:00:00",
            "--max-old-space-size=512",
            "python -u manage.py clearsessions",
            "curl -fsS https://a.test:8443/jobs/run?queue=mail",
            "rsync -a ssh://git@a.test/shop deploy@b.test:/srv",
            "4f2c9e0d6a51b7c38e9f10a2b4c6d8e0f1a3b5c7",
        ] {
            assert!(!may_be_in(text), "{text}");
        }
    }
}
