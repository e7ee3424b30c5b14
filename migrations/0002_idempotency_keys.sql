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

-- Gives the key's saved result as JSON. Without one, it gives "claimed" and holds the key until the
-- transaction ends, or gives "held" at once if another transaction has it.
--
-- The lock only spares a second run of the handler. The primary key is what forbids a second commit.
CREATE OR REPLACE PROCEDURE claim_idempotency_key(
  key_tenant text, key_operation text, key_path text, key text, OUT claim text
)
LANGUAGE plpgsql
-- Or a plan made while the table was small would scan it for ever.
SET enable_seqscan = off
AS $$
DECLARE
  locked boolean := pg_try_advisory_xact_lock(
    hashtextextended(concat_ws(E'\n', key_tenant, key_operation, key_path, key), 0));
BEGIN
  SELECT json_build_object(
    'input', input_digest, 'response', json_build_object('status', status, 'headers', headers, 'body', body))::text
  INTO claim
  FROM idempotency_keys
  WHERE (tenant, operation, path_digest, idempotency_key) = (key_tenant, key_operation, key_path, key);

  IF NOT FOUND THEN
    claim := CASE WHEN locked THEN '"claimed"' ELSE '"held"' END;
  END IF;
END $$;

CREATE OR REPLACE PROCEDURE save_idempotency_key(
  key_tenant text, key_operation text, key_path text, key text,
  input text, response_status integer, response_headers json, response_body text
)
LANGUAGE plpgsql
AS $$
BEGIN
  INSERT INTO idempotency_keys (tenant, operation, path_digest, idempotency_key, input_digest, status, headers, body)
  VALUES (key_tenant, key_operation, key_path, key, input, response_status, response_headers, response_body);
  -- The caller acknowledges this commit, so it must reach the disk. Stronger settings stay.
  IF current_setting('synchronous_commit') = 'off' THEN
    SET LOCAL synchronous_commit = on;
  END IF;
END $$;
