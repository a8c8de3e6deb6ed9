# yaml-language-server: $schema=../packaging/schemas/manifest.schema.json
version: 1
name: Acme production

projects:
  - { team: acme, project: web, name: Web, environments: [staging] }

applications:
  - domain: shop.example.com
    source: https://git.example.com/acme/shop.git
    branch: main
    team: acme
    project: web
    domains: [www.shop.example.com]
    env:
      LOG_LEVEL: info
      PAYMENT_KEY: { from_file: /etc/noust-agent/secrets/payment-key }
    limits: { memory_max_mb: 1024, cpu_quota_percent: 100 }
    health: { path: /healthz, expect: 200 }
    databases: [{ engine: postgresql }]
    backups: { schedule: daily, retention_count: 14 }

cron:
  - name: expire-carts
    command: /usr/bin/python3 manage.py expire_carts
    schedule: "Mon..Fri 03:30"
    app: shop.example.com
