//! A real Gitea, a real sshd, and commits signed by the real tools.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::mpsc;

use crate::rig::*;

/// Tunnels to one port of loopback, whatever is asked for, and tells of each request.
fn connect_proxy(port: u16) -> (String, mpsc::Receiver<String>) {
    let (listener, (tell, told)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            tell.send(head.concat()).ok()?;
            let server = TcpStream::connect(("127.0.0.1", port)).ok()?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
            for (mut from, mut to) in [(client.try_clone().ok()?, server.try_clone().ok()?), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
        Some(())
    });
    (url, told)
}

#[test]
#[ignore = "run by tests/real"]
fn gitea_is_fetched_over_https_and_its_webhooks_are_taken() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let gitea = Service::up("gitea", &site);
    let (token, base) = (gitea.read("token"), format!("https://127.0.0.1:{}", gitea.port));
    server.issued.borrow_mut().push(token.clone());
    let url = format!("{base}/acme/infra.git");
    let push = |site: &Site, text: &str| {
        let commit = site.repository.commit(&greeting(text));
        run(site.repository.command().env("GIT_SSL_CAINFO", gitea.folder.join("ca.pem")).args([
            "push",
            "-q",
            &url.replace("://", &format!("://acme:{token}@")),
            "main",
        ]));
        commit
    };
    push(&site, "first");
    for (keys, cause) in [
        ("token: {from_file: gitea/token}", "certificate is not trusted"),
        ("token: {from_env: SECRET}, ca_file: gitea/ca.pem", "refused access"),
    ] {
        site.source = format!("url: '{url}', {keys}");
        site.configure("");
        site.run("run --once").exits(1).says(cause);
    }

    let (proxy, tunnels) = connect_proxy(gitea.port);
    site.source =
        format!("url: '{url}', poll: 1h, token: {{from_file: gitea/token}}, ca_file: gitea/ca.pem, proxy: '{proxy}'");
    site.configure("apply: auto");
    let agent = site.start();
    server.await_answer("hello.test", "first");
    assert!(tunnels.try_recv().unwrap().starts_with("CONNECT 127.0.0.1:"));

    let authority = reqwest::Certificate::from_pem(gitea.read("ca.pem").as_bytes()).unwrap();
    let api = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([authority]).build().unwrap();
    for encoding in ["json", "form"] {
        let hook = json!({ "type": "gitea", "active": true, "events": ["push"], "config": { "url": format!("{}/hooks/infra", agent.url), "content_type": encoding, "secret": Agent::hook_secret() } });
        api.post(format!("{base}/api/v1/repos/acme/infra/hooks"))
            .bearer_auth(&token)
            .json(&hook)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }
    agent.await_live(&push(&site, "second"));
    until(|| agent.metric("webhooks_total{repository='infra',result='accepted'}"), |accepted| *accepted >= 2.0);
    assert_eq!(agent.metric("webhooks_total{repository='infra',result='refused'}"), 0.0);
}

#[test]
#[ignore = "run by tests/real"]
fn ssh_takes_only_the_pinned_host_key() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let sshd = Service::up("sshd", &site);
    site.repository.commit(&greeting("hi"));
    site.source = format!(
        "url: 'ssh://root@127.0.0.1:{}{}', ssh_key: sshd/id, known_hosts: known_hosts",
        sshd.port,
        site.repository.path.display()
    );
    site.configure("apply: auto");
    let pin = |file: &str| format!("[127.0.0.1]:{} {}\n", sshd.port, sshd.read(file));
    for kind in ["ed25519", "ecdsa", "rsa"] {
        site.write("known_hosts", &pin(&format!("host_{kind}.pub")));
        site.run("run --once").exits(0);
    }
    site.write("known_hosts", &pin("id.pub"));
    site.run("run --once").exits(1).says("host key does not match");
    assert_eq!(fs::read_to_string(site.path("known_hosts")).unwrap(), pin("id.pub"));
}

#[test]
#[ignore = "run by tests/real"]
fn an_ssh_key_works_however_it_was_saved_or_says_why_not() {
    let server = Server::simulated();
    let mut site = Site::new(&server);
    let sshd = Service::up("sshd", &site);
    site.repository.commit(&greeting("hi"));
    std::os::unix::fs::symlink("infra", site.path("a b.git")).unwrap();
    // From the home folder up to the root, and down to the repository.
    let url = format!("ssh://root@127.0.0.1:{}/~/..{}a%20b.git", sshd.port, site.path("").display());
    site.source = format!("url: '{url}', ssh_key: key, known_hosts: known_hosts");
    site.configure("apply: auto");
    site.write("known_hosts", &format!("\u{feff}[127.0.0.1]:{} {}\r\n", sshd.port, sshd.read("host_ed25519.pub")));
    let fetch_with = |key: &str| {
        site.write("key", key);
        fs::set_permissions(site.path("key"), fs::Permissions::from_mode(0o644)).unwrap();
        site.run("run --once")
    };
    let key = sshd.read("id");
    for line_end in ["\n", "\r\n", "\n    ", " ", "\\n"] {
        fetch_with(&format!("\u{feff}{}", key.replace('\n', line_end))).exits(0);
    }

    let generate = |name: &str, options: &[&str]| {
        run(Command::new("ssh-keygen").args(["-q", "-t", "ecdsa", "-f"]).arg(sshd.folder.join(name)).args(options));
        sshd.read(name)
    };
    let without_a_line: Vec<_> =
        key.lines().enumerate().filter(|(index, _)| *index != 4).map(|(_, line)| line).collect();
    for (key, cause) in [
        (sshd.read("id.pub"), "is a public key"),
        (generate("locked", &["-N", "passphrase"]), "has a passphrase"),
        (generate("locked-pem", &["-N", "passphrase", "-m", "PEM"]), "has a passphrase"),
        (generate("locked-pkcs8", &["-N", "passphrase", "-m", "PKCS8"]), "has a passphrase"),
        (generate("stranger", &["-N", ""]), "refused access"),
        (key[..200].into(), "is cut short"),
        (without_a_line.join("\n"), "is cut short"),
    ] {
        fetch_with(&key).exits(1).says(cause);
    }
    let old_format = generate("pem", &["-N", "", "-m", "PEM"]);
    fs::copy(sshd.folder.join("pem.pub"), sshd.folder.join("id.pub")).unwrap();
    fetch_with(&old_format.replace('\n', "\r\n")).exits(0);
    fs::remove_file(site.path("a b.git")).unwrap();
    site.run("run --once").exits(1).says("refused access");
}

#[test]
#[ignore = "run by tests/real"]
fn only_a_commit_signed_by_a_listed_and_valid_key_is_read() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let shell = |line: &str| {
        run(Command::new("sh").args(["-ec", line]).current_dir(site.path("")).env("GNUPGHOME", site.path("gnupg")))
    };
    shell("for name in ours theirs; do ssh-keygen -q -t ed25519 -N '' -f $name; done; mkdir -m 700 gnupg");
    shell(
        "gpg -q --batch --passphrase '' --quick-generate-key forge@example.com rsa2048 sign; gpg --armor --export >forge.asc",
    );
    site.configure("apply: auto, signed_by: [ours.pub, forge.asc]");
    let commit = |text: &str, options: &str, flags: &str| {
        site.repository.write("noust-manifest.yaml", &format!("version: 1\n{}", greeting(text)));
        shell(&format!(
            "git -C infra -c user.name=Test -c user.email=forge@example.com {options} commit -qm signed {flags}"
        ));
        site.run("run --once")
    };
    let with_ssh = |key: &str| format!("-c gpg.format=ssh -c user.signingkey={}", site.path(key).display());

    commit("unsigned", "", "").exits(1).says("is not signed");
    commit("theirs", &with_ssh("theirs"), "-S").exits(1).says("unknown key");
    assert!(server.simulator().requests().iter().all(|request| request.request_id.is_none()));
    commit("ours", &with_ssh("ours"), "-S").exits(0);
    commit("forge", "-c user.signingkey=forge@example.com", "-S").exits(0);
    assert_eq!(server.visit("hello.test").1, "forge");

    shell(
        "sed 's/^:-----/-----/' gnupg/openpgp-revocs.d/*.rev | gpg -q --batch --import; gpg --armor --export >forge.asc; gpgconf --kill all",
    );
    site.run("run --once").exits(1).says("is revoked");
}
