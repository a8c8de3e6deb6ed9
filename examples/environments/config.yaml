# yaml-language-server: $schema=../../packaging/schemas/config.schema.json
# This file belongs on the agent's host, not in the repository.
version: 1
repositories:
  infra: { url: https://git.example.com/acme/infra.git, token: { from_credential: agent_git } }
vault:
  url: https://vault.example.com:8200
  approle:
    role_id: { from_credential: agent_role_id }
    secret_id: { from_credential: agent_secret_id }
servers:
  staging: { url: https://noust.staging.example.com, token: { hvault_kv2: { path: agent/tokens, key: staging } } }
  production: { url: https://noust.example.com, token: { hvault_kv2: { path: agent/tokens, key: production } } }
targets:
  staging:
    repository: infra
    branch: main
    environment: staging
    server: staging
    apply: auto
    secrets: { vault: [secret/shop/staging], age: [{ from_credential: agent_age_staging }] }
    declarations: { commands: true }
  production:
    repository: infra
    branch: main
    environment: production
    server: production
    apply: auto
    after: { target: staging, for: 30m }
    secrets: { vault: [secret/shop/production], age: [{ from_credential: agent_age_production }] }
