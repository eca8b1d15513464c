# Three nodes on one machine. See docs/install.md.
x-node: &node
  build: ..
  command: [serve, "--peers=a:8848,b:8848,c:8848", --backup-dir=/var/lib/rollcall-backups]
  environment:
    ROLLCALL_CLUSTER_SECRET: ${ROLLCALL_CLUSTER_SECRET:?make one with openssl rand -hex 32}
    # Set it empty to run without encryption.
    ROLLCALL_DATA_KEY: ${ROLLCALL_DATA_KEY?make one with openssl rand -hex 32, and keep a copy}
    ROLLCALL_OLD_DATA_KEY: ${ROLLCALL_OLD_DATA_KEY:-}
    ROLLCALL_OLD_CLUSTER_SECRET: ${ROLLCALL_OLD_CLUSTER_SECRET:-}
    ROLLCALL_ADMIN_PASSWORD: ${ROLLCALL_ADMIN_PASSWORD:?choose a password for the user nacos}
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# SDKs find gRPC by adding 1000 to the HTTP port, so ports are published in such pairs.
services:
  a:
    <<: *node
    ports: ["8848:8848", "9848:9848"]
    volumes: ["a:/var/lib/rollcall", "backups:/var/lib/rollcall-backups"]
  b:
    <<: *node
    ports: ["8858:8848", "9858:9848"]
    volumes: ["b:/var/lib/rollcall", "backups:/var/lib/rollcall-backups"]
  c:
    <<: *node
    ports: ["8868:8848", "9868:9848"]
    volumes: ["c:/var/lib/rollcall", "backups:/var/lib/rollcall-backups"]

volumes:
  a:
  b:
  c:
  backups:
