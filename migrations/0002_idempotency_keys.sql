-- The plugin's key table. Safe to run again, and from several processes at once.
SELECT pg_advisory_xact_lock(hashtextextended('idempotency_keys migration', 0));

-- A row exists only once its handler's writes have committed. There is no "in progress" state.
CREATE TABLE IF NOT EXISTS idempotency_keys (
  created_at      timestamptz NOT NULL DEFAULT now(),
  status          smallint NOT NULL,
  tenant          text COLLATE "C" NOT NULL,
  operation       text COLLATE "C" NOT NULL,
  -- Of the path parameters, which may be too long to index.
  path_digest     text COLLATE "C" NOT NULL,
  idempotency_key text COLLATE "C" NOT NULL,
  -- Of the method, query and body, to tell a retry from a reused key.
  input_digest    text NOT NULL,
  headers         json NOT NULL,
  -- Text, so that a replay is the same byte for byte.
  body            text NOT NULL,

  CONSTRAINT idempotency_keys_pkey PRIMARY KEY (tenant, operation, path_digest, idempotency_key)
);

-- Returns the key's saved result as JSON. Without one, it returns "claimed" and holds the key until
-- the transaction ends, or returns "held" at once if another transaction has it.
--
-- The lock only spares a second run of the handler. The primary key is what forbids a second commit.
CREATE OR REPLACE FUNCTION claim_idempotency_key(
  key_tenant text, key_operation text, key_path text, key text, time_left_ms integer
) RETURNS json
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
  claimed boolean := pg_try_advisory_xact_lock(
    hashtextextended(concat_ws(E'\n', key_tenant, key_operation, key_path, key), 0));
  saved json;
  timeout text;
  applied text;
BEGIN
  SELECT json_build_object(
    'input', input_digest, 'response', json_build_object('status', status, 'headers', headers, 'body', body))
  INTO saved
  FROM idempotency_keys
  WHERE (tenant, operation, path_digest, idempotency_key) = (key_tenant, key_operation, key_path, key);

  IF FOUND THEN RETURN saved; END IF;
  IF NOT claimed THEN RETURN '"held"'; END IF;

  -- Should the caller vanish without closing its socket, Postgres itself frees the key.
  FOREACH timeout IN ARRAY '{statement_timeout,idle_in_transaction_session_timeout}'::text[] LOOP
    IF current_setting(timeout) = '0' OR current_setting(timeout)::interval > time_left_ms * interval '1 ms' THEN
      applied := set_config(timeout, time_left_ms::text, true);
    END IF;
  END LOOP;
  RETURN '"claimed"';
END $$;

CREATE OR REPLACE FUNCTION save_idempotency_key(
  key_tenant text, key_operation text, key_path text, key text,
  input text, response_status integer, response_headers json, response_body text
) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
  applied text;
BEGIN
  INSERT INTO idempotency_keys (tenant, operation, path_digest, idempotency_key, input_digest, status, headers, body)
  VALUES (key_tenant, key_operation, key_path, key, input, response_status, response_headers, response_body);
  -- The caller acknowledges this commit, so it must reach the disk. Stronger settings stay.
  IF current_setting('synchronous_commit') = 'off' THEN
    applied := set_config('synchronous_commit', 'on', true);
  END IF;
END $$;
