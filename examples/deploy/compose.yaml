# Any number of replicas beside PostgreSQL. Put COTERIE_SECRET and POSTGRES_PASSWORD in a file named .env.
services:
  orders:
    image: orders:1.0.0 # Your own image, with the package pg in it.
    command: [node, app.js]
    deploy:
      replicas: 2
    restart: unless-stopped
    # Time for close() to stop the singletons and leave.
    stop_grace_period: 45s
    depends_on:
      db: { condition: service_healthy }
    environment:
      COTERIE_BIND: eth0
      COTERIE_SECRET: ${COTERIE_SECRET:?}
      COTERIE_DATABASE_URL: postgres://orders:${POSTGRES_PASSWORD:?}@db/orders
      COTERIE_MULTICAST: "false"

  db:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: orders
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 30
    volumes:
      - data:/var/lib/postgresql/data

volumes:
  data:
