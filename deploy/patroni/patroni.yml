# The same file on all three nodes. Each node's name, addresses and passwords come from its environment:
# see docs/high-availability.md.
scope: orders

bootstrap:
  # Patroni copies this section to etcd at the first start. After that, change it with `patronictl edit-config`.
  dcs:
    # A leader that has not renewed its lease for this many seconds is replaced.
    ttl: 20
    loop_wait: 2
    retry_timeout: 8
    # Every commit waits for one standby, and only that standby may take over.
    synchronous_mode: true
    # With no standby left, writes stop. Otherwise the leader would acknowledge orders that it alone has.
    synchronous_mode_strict: true
    # A leader that restarted after a crash would show commits that no standby has, and a retry could be answered
    # from one of them. With this and restart_after_crash, a crash leads to a failover instead.
    primary_start_timeout: 0
    postgresql:
      # A former leader drops the commits that it never acknowledged, and returns as a standby.
      use_pg_rewind: true
      parameters:
        restart_after_crash: 'off'
        synchronous_commit: 'on'
        # pg_rewind needs the log from before the failover.
        wal_keep_size: 1GB
  initdb:
    - encoding: UTF8
    - data-checksums

postgresql:
  authentication:
    superuser: { username: postgres }
    replication: { username: replicator }
  parameters:
    unix_socket_directories: ''
    # A failed statement, and an error's detail, can name a customer, so both are kept out of the log.
    log_min_error_statement: panic
    log_error_verbosity: terse
  basebackup:
    checkpoint: fast
  pg_hba:
    - host all all samenet scram-sha-256
    - host replication replicator samenet scram-sha-256
