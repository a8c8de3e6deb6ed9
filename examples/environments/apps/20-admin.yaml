applications:
  - domain: "admin.{{ zone }}"
    source: "{{ admin_source }}"
    ssl: "{{ tls }}"
    limits: { memory_max_mb: "{{ memory_mb // 2 }}" }
    databases: [{ shared: orders, env_var: ORDERS_URL }]
    env:
      SHOP_URL: ${applications.shop.outputs.url}
      ORDERS_ADDRESS: ${shared.orders.outputs.host}:${shared.orders.outputs.port}
