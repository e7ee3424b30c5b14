extends: [recommended-strict]
telemetry: 'off'
apis:
  orders:
    root: openapi/openapi.json
