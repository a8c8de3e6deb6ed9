# yaml-language-server: $schema=/usr/share/noust-agent/config.schema.json
#
# Copy this to /etc/noust-agent/config.yaml, or have `noust-agent init` write one. Check it with `noust-agent-doctor`.
# The credential agent_NAME is the file /etc/noust-agent/credentials/NAME.
version: 1

repositories:
  infra:
    url: https://git.example.com/acme/infra.git
    # token: { from_credential: agent_git-token }
    # webhook_secret: { from_credential: agent_webhook-secret }

servers:
  prod:
    url: https://noust.example.com
    token: { from_credential: agent_token }

targets:
  production:
    repository: infra
    branch: main
    server: prod
    # never only reports, approve waits for a person, and auto applies.
    apply: never
    # What git stops naming: never only reports it, approve removes it once a person agrees, and auto removes it.
    # prune: approve
    # All that the manifest may read on this host.
    # secrets: { files: [/etc/noust-agent/secrets] }
