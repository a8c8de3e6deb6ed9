# yaml-language-server: $schema=../packaging/schemas/config.schema.json
version: 1

repositories:
  infra:
    url: https://git.example.com/acme/infra.git
    token: { from_file: git-token }
    webhook_secret: { from_file: webhook-secret }

servers:
  staging: { url: https://noust.staging.example.com, token: { from_file: staging-token } }
  prod: { url: https://noust.example.com, token: { from_file: prod-token } }

targets:
  staging:
    repository: infra
    branch: main
    path: staging.yaml
    server: staging
    apply: auto
    prune: auto

  production:
    repository: infra
    branch: main
    server: prod
    apply: auto
    prune: approve
    secrets: { files: [/etc/noust-agent/secrets] }
    after: { target: staging, for: 30m }
    fence: { max_changes: 20, commands: false }
    windows:
      timezone: Europe/Madrid
      allow: [{ days: [mon, tue, wed, thu], from: "09:00", to: "17:00" }]
      deny: [{ from: 2026-12-23, to: 2027-01-06 }]
    ignore:
      - { application: "*.example.com", fields: [env.FEATURE_*] }
