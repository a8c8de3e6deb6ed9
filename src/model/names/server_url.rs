use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use super::Name;

/// The origin of a Noust console, to which a token may be sent.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServerUrl(Url);

impl ServerUrl {
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    pub fn is_tls(&self) -> bool {
        self.0.scheme() == "https"
    }
}

impl Name for ServerUrl {
    const PATTERN: &str = r"^\S+$";
}

impl FromStr for ServerUrl {
    type Err = String;

    /// As for `noust`: no scheme means https, and a path is dropped.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let full = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
        let url = Url::parse(&full)
            .map_err(|error| format!("must be an address such as https://noust.example.com ({error})"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("must not hold a user or a password: give the token by itself".into());
        }
        let server = Self(url);
        match server.0.scheme() {
            "https" => Ok(server),
            "http" if server.is_loopback() => Ok(server),
            "http" => {
                Err("plain http would expose the token, so it is for loopback only: use https, or an SSH tunnel".into())
            }
            _ => Err("must start with https://".into()),
        }
        .map(|Self(mut url)| {
            url.set_path("");
            url.set_query(None);
            url.set_fragment(None);
            Self(url)
        })
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_origin_is_kept() {
        assert_eq!(
            "Noust.example.com:8443/console?x#y".parse::<ServerUrl>().unwrap().to_string(),
            "https://noust.example.com:8443"
        );
    }

    #[test]
    fn plain_http_is_for_loopback_only() {
        for text in ["http://127.0.0.1:1", "http://localhost", "http://[::1]:2"] {
            assert!(text.parse::<ServerUrl>().is_ok(), "{text}");
        }
        for text in
            ["http://example.com", "http://127.0.0.1.example.com", "http://localhost@example.com", "ftp://localhost"]
        {
            assert!(text.parse::<ServerUrl>().is_err(), "{text}");
        }
    }
}
