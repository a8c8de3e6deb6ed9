# yaml-language-server: $schema=../../packaging/schemas/manifest.schema.json
version: 1
includes: [apps/*.yaml]

vars:
  shop_source: https://git.example.com/acme/shop.git
  admin_source: https://git.example.com/acme/admin.git
  tls: true
  memory_mb: 256
  zone: null # each environment must give it

environments:
  staging:
    zone: staging.example.com
  production:
    zone: example.com
    memory_mb: 1024

shared:
  orders: { engine: postgresql, name: "orders_${context.environment}" }
