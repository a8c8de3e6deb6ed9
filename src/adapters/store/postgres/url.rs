//! A database's URL, as libpq and the providers write it. No message quotes it, since it holds a password.

use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use crate::model::secret::Secret;

const EXAMPLE: &str = "postgres://USER:PASSWORD@HOST/DATABASE";
const DEFAULT_PORT: u16 = 5432;

pub struct DatabaseUrl {
    /// Its TLS is either off, or required.
    pub config: Config,
    /// `sslrootcert`, unless that names the system's authorities.
    pub root_certificates: Option<PathBuf>,
}

impl DatabaseUrl {
    pub fn parse(url: &Secret, has_ca_file: bool) -> Result<Self, String> {
        let url = url.expose();
        check_form(url)?;
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut roots, mut for_the_driver) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => roots = Some(percent_decode_str(value).decode_utf8_lossy()),
                Some(("gssencmode", "disable" | "prefer") | ("sslsni", "1")) => {}
                Some(("sslcert" | "sslkey", _)) => {
                    return Err("names a client's certificate, which the agent cannot show: use a password".into());
                }
                _ => for_the_driver.push(pair),
            }
        }
        let has = |key: &str| for_the_driver.iter().any(|pair| pair.split('=').next() == Some(key));
        let mut config: Config =
            format!("{base}?{}", for_the_driver.join("&")).parse().map_err(|error: tokio_postgres::Error| {
                // What the driver takes for an option may be the rest of a password.
                let cause = error.source().filter(|_| !has("password"));
                format!("is not a valid URL: {}", cause.map_or("check its options".into(), ToString::to_string))
            })?;
        if config.get_hosts().is_empty() {
            return Err(format!("names no host: write {EXAMPLE}, or add ?host=/run/postgresql for a Unix socket"));
        }
        let wants_tls = match mode {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("allow" | "prefer") => has_ca_file || roots.is_some() || !is_on_this_host(&config),
            Some(_) => return Err("has an unknown `sslmode`: use verify-full, or disable".into()),
        };
        let is_tcp = config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        config.ssl_mode(if wants_tls && is_tcp { SslMode::Require } else { SslMode::Disable });
        if !has("target_session_attrs") {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        Ok(Self { config, root_certificates: roots.filter(|path| path != "system").map(|path| (*path).into()) })
    }

    /// `host:port/database`
    pub fn name(&self) -> String {
        let ports = self.config.get_ports();
        let hosts = self.config.get_hosts().iter().enumerate().map(|(index, host)| {
            let port = ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
            match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                Host::Unix(folder) => format!("{}:{port}", folder.display()),
            }
        });
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        format!("{}/{database}", hosts.collect::<Vec<_>>().join(","))
    }
}

/// Refuses a URL in which a part of the password could be taken for the host or the database, and so be shown.
fn check_form(url: &str) -> Result<(), String> {
    let rest = ["postgres://", "postgresql://"].into_iter().find_map(|scheme| url.strip_prefix(scheme));
    let rest = rest.ok_or_else(|| format!("must hold a URL such as {EXAMPLE}"))?;
    match rest.split_once('@') {
        _ if rest.contains(char::is_control) => Err("must hold the URL alone, on one line".into()),
        Some((login, address)) if login.contains(['/', '?']) || address.contains('@') => {
            Err("has `@`, `/` or `?` in a name or a password: write them as %40, %2F and %3F".into())
        }
        _ => Ok(()),
    }
}

fn is_on_this_host(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<DatabaseUrl, String> {
        DatabaseUrl::parse(&Secret::new(url), false)
    }

    #[test]
    fn tls_is_required_off_this_host_unless_it_is_disabled() {
        for (rest, has_tls) in [
            ("db.test/a", true),
            ("db.test/a?sslmode=prefer", true),
            ("db.test/a?sslmode=verify-full&channel_binding=require", true),
            ("localhost,db.test/a", true),
            ("localhost/a?hostaddr=192.0.2.1", true),
            ("localhost/a?sslmode=require", true),
            ("localhost/a?sslrootcert=ca.pem", true),
            ("db.test/a?sslmode=disable", false),
            ("localhost/a", false),
            ("[::1]:5433/a", false),
            ("/a?host=/run/postgresql&sslmode=require", false),
        ] {
            let expected = if has_tls { SslMode::Require } else { SslMode::Disable };
            assert_eq!(parse(&format!("postgres://u:p@{rest}")).unwrap().config.get_ssl_mode(), expected, "{rest}");
        }
    }

    #[test]
    fn a_url_gives_its_name_and_its_authorities() {
        let url = parse("postgresql://u:p%40@a.test,[::1]:5433/state?sslrootcert=%2Fetc/ca.pem").unwrap();
        assert_eq!(url.name(), "a.test:5432,[::1]:5433/state");
        assert_eq!(url.root_certificates, Some("/etc/ca.pem".into()));
        assert_eq!(parse("postgres://a.test?sslrootcert=system").unwrap().root_certificates, None);
    }

    #[test]
    fn a_faulty_url_is_refused_without_its_password() {
        for (url, expected) in [
            ("host=db.test password=hunter2", "must hold a URL"),
            ("postgres://u:a@hunter2@db.test/a", "%40"),
            ("postgres://u:a/hunter2@db.test/a", "%2F"),
            ("postgres://db.test/a?user=u@b&password=hunter2", "%40"),
            ("postgres://db.test/a?password=a&hunter2=b", "check its options"),
            ("postgres://u:hunter2/a", "`port`"),
            ("postgres://u:hunter2@/a", "names no host"),
            ("postgres://u@db.test/a\nhunter2", "one line"),
            ("postgres://u:hunter2@db.test/a?sslmode=on", "`sslmode`"),
            ("postgres://u:hunter2@db.test/a?colour=red", "`colour`"),
        ] {
            let fault = parse(url).err().unwrap();
            assert!(fault.contains(expected) && !fault.contains("hunter2"), "{url}: {fault}");
        }
    }
}
