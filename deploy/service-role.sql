-- The role that the replicas serve as. It can read, add and change orders, but not delete them or alter the schema.
-- Run this with psql as the owner, after the migrations, with the role's password in SERVICE_PASSWORD.
-- It is safe to run again.
\set ON_ERROR_STOP on
\getenv password SERVICE_PASSWORD

BEGIN;
SELECT 'CREATE ROLE orders_service' WHERE to_regrole('orders_service') IS NULL \gexec
ALTER ROLE orders_service LOGIN PASSWORD :'password';
GRANT SELECT, INSERT, UPDATE ON orders TO orders_service;
GRANT SELECT ON idempotent_orders_migrations TO orders_service;
COMMIT;
