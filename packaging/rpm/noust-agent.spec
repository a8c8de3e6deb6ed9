# packaging/build-rpm hands it a finished tree, so nothing is built, stripped or compressed here.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none

Name: noust-agent
Version: %{program_version}
Release: %{revision}
Summary: Keeps Noust servers equal to the manifests in a git repository
License: MIT OR Apache-2.0
Requires: ca-certificates
Requires: /usr/bin/kill
Requires(pre): /usr/sbin/useradd
Recommends: openssh-clients
Conflicts: systemd < 251

%description
The daemon pulls on a schedule or a webhook, plans, shows drift as Prometheus
metrics, and applies on the branches it is told to, with secrets from its own
host. The same program validates, plans, applies and exports from a terminal.

%install
cp -a "%{tree}/." "%{buildroot}"

%pre
getent group noust-agent >/dev/null || groupadd --system noust-agent
getent passwd noust-agent >/dev/null ||
  useradd --system --gid noust-agent --home-dir /var/lib/noust-agent --shell /usr/sbin/nologin noust-agent

# It is not started for the first time here: it has no configuration yet.
%posttrans
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart noust-agent.service ||
    echo "noust-agent did not start again: run noust-agent-doctor" >&2
fi

# During an upgrade it runs on, until the new version restarts it.
%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
  systemctl --quiet disable --now noust-agent.service
fi

%postun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload
fi

%files
/usr/bin/noust-agent
/usr/sbin/noust-agent-doctor
/usr/lib/systemd/system/noust-agent.service
%dir %attr(750, root, noust-agent) /etc/noust-agent
%dir %attr(700, root, root) /etc/noust-agent/credentials
/usr/share/noust-agent
/usr/share/bash-completion/completions/noust-agent
/usr/share/fish/vendor_completions.d/noust-agent.fish
/usr/share/zsh/site-functions/_noust-agent
%doc /usr/share/man/man1/*
%doc /usr/share/doc/noust-agent
