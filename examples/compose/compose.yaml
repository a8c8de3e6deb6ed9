# Two agents that share one PostgreSQL. docs/guides/containers.md says how to start them.
x-agent: &agent
  image: localhost/noust-agent:0.2.0
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    database: { condition: service_healthy }
  environment:
    NOUST_AGENT_TOKEN: ${NOUST_AGENT_TOKEN:?a token of the Noust server}
    DATABASE_URL: postgres://agent:${DATABASE_PASSWORD:?letters and digits}@database/agent?sslmode=disable
  configs:
    - { source: agent, target: /etc/noust-agent/config.yaml }

services:
  agent-1:
    <<: *agent
    hostname: agent-1
    ports: ["127.0.0.1:9621:9620"]
  agent-2:
    <<: *agent
    hostname: agent-2
    ports: ["127.0.0.1:9622:9620"]

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: agent
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?letters and digits}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, agent]
      interval: 5s

configs:
  agent: { file: ./config.yaml }

volumes:
  database:
