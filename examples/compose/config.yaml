# yaml-language-server: $schema=../../packaging/schemas/config.schema.json
version: 1
listen: 0.0.0.0:9620
# compose.yaml publishes the port on this host's loopback alone.
status_page: { public: true }
store:
  postgres: { from_env: DATABASE_URL }

repositories:
  infra: { url: https://git.example.com/acme/infra.git }

servers:
  prod: { url: https://noust.example.com, token: { from_env: NOUST_AGENT_TOKEN } }

targets:
  production: { repository: infra, branch: main, server: prod, apply: never }
