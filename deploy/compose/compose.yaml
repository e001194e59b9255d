# Postgres, two gateways and the Node example. docs/production.md has the commands.
name: onegate

x-gateway: &gateway
  build: { context: ../.., dockerfile: deploy/Dockerfile }
  environment:
    # Without TLS, since the network `database` is internal and holds only Postgres and the gateways.
    DATABASE_URL: postgres://onegate:${POSTGRES_PASSWORD:?make one with `openssl rand -hex 24`}@postgres/onegate?sslmode=disable
    ONEGATE_SECRET_KEY: ${ONEGATE_SECRET_KEY:?make one with `openssl rand -base64 32`}
    ONEGATE_ADMIN_TOKEN: &admin-token ${ONEGATE_ADMIN_TOKEN:?make one with `openssl rand -hex 32`}
    ONEGATE_APP_API_ADDR: 0.0.0.0:8791
    ONEGATE_APP_NETWORKS: &app-network 172.29.87.0/24
  depends_on:
    postgres: { condition: service_healthy }
  networks:
    database: {}
    apps: { aliases: [gateway] }
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # The default of 10 s would interrupt attempts.
  stop_grace_period: 60s

x-example: &example
  build: { context: ../.., dockerfile: deploy/compose/app.Dockerfile }
  networks: [apps]

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: onegate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      # Over TCP, since the server that runs during the first setup has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=onegate]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    restart: unless-stopped

  gateway-1:
    <<: *gateway
    ports: ["8788:8788", "127.0.0.1:8790:8790"]

  gateway-2:
    <<: *gateway
    ports: ["8798:8788", "127.0.0.1:8800:8790"]

  # Apart from the app, which must not hold an operator's token.
  register-app:
    <<: *example
    command: [node, /register-app.mjs]
    environment:
      ONEGATE_URL: http://gateway-1:8790
      ONEGATE_TOKEN: *admin-token
      APP_URL: http://app:3000
      CREDENTIALS_FILE: /credentials/app.env
    volumes: ["./register-app.mjs:/register-app.mjs:ro", "credentials:/credentials"]
    depends_on: [gateway-1]

  app:
    <<: *example
    init: true
    environment:
      ONEGATE_URL: http://gateway:8791
    volumes: ["app:/data", "credentials:/credentials:ro"]
    depends_on:
      register-app: { condition: service_completed_successfully }
    restart: unless-stopped

networks:
  database: { internal: true }
  apps:
    ipam:
      config: [{ subnet: *app-network }]

volumes:
  postgres:
  app:
  credentials:
