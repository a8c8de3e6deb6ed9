applications:
  - id: shop
    domain: "shop.{{ zone }}"
    source: "{{ shop_source }}"
    ssl: "{{ tls }}"
    limits: { memory_max_mb: "{{ memory_mb }}" }
    databases: [{ shared: orders }]
    env:
      GREETING: "Welcome to ${context.environment}"
      PAYMENT_KEY:
        hvault_kv2: { path: "shop/${context.environment}", key: payment_key }
    files:
      - name: config/mail-password
        variable: MAIL_PASSWORD_FILE
        content:
          sops: { file: "../secrets/${context.environment}.sops.yaml", key: mail_password }
    declaration: ../declarations/shop.yaml
    outputs:
      URL: ${applications.shop.outputs.url}
