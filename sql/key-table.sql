-- The key table of the plugin and of once(). It runs after writes.sql, and is as safe to run again.

-- A row exists only once its function's writes have committed. There is no "in progress" state.
CREATE TABLE IF NOT EXISTS idempotency_keys (
  created_at      timestamptz NOT NULL DEFAULT now(),
  status          smallint NOT NULL,
  tenant          text COLLATE "C" NOT NULL,
  operation       text COLLATE "C" NOT NULL,
  -- Of a route's path parameters, by name and as they were sent. They may be too long to index.
  path_digest     text COLLATE "C" NOT NULL,
  idempotency_key text COLLATE "C" NOT NULL,
  -- Tells a retry from a reused key.
  input_digest    text NOT NULL,
  headers         json NOT NULL,
  -- Text, so that a replay is the same byte for byte.
  body            text NOT NULL,

  CONSTRAINT idempotency_keys_pkey PRIMARY KEY (tenant, operation, path_digest, idempotency_key)
);

-- ALTER TABLE would lock the table at every start, even with IF NOT EXISTS.
DO $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'idempotency_keys'::regclass AND attname = 'body_bytes') THEN
    ALTER TABLE idempotency_keys
      -- A body that is not text.
      ADD body_bytes bytea,
      -- On a route with path parameters: of the whole key, with the parameters by position and as validated.
      ADD identity_digest text COLLATE "C";
    CREATE UNIQUE INDEX idempotency_keys_identity ON idempotency_keys (identity_digest) WHERE identity_digest IS NOT NULL;
  END IF;
END $$;

-- Gives each key's saved result, or null, as a JSON array.
CREATE OR REPLACE FUNCTION saved_idempotency_keys(keys jsonb) RETURNS json
LANGUAGE plpgsql
-- A plan that was made while the table was small would otherwise scan it for ever.
SET enable_seqscan = off
AS $$
DECLARE
  -- These fail if an index is missing, as it is during a restore, when a key that is not found may still be on its way.
  guard regclass := 'idempotency_keys_pkey'::regclass;
  second_guard regclass := 'idempotency_keys_identity'::regclass;
  sent jsonb;
  saved record;
  results json[] := '{}';
BEGIN
  FOR n IN 0 .. jsonb_array_length(keys) - 1 LOOP
    sent := keys -> n;
    SELECT input_digest AS input, status, headers, body, encode(body_bytes, 'base64') AS bytes INTO saved
    FROM idempotency_keys
    WHERE (tenant, operation, path_digest, idempotency_key)
      = (sent ->> 'scope', sent ->> 'operation', sent ->> 'pathDigest', sent ->> 'key');
    IF NOT FOUND AND sent ? 'identityDigest' THEN
      SELECT input_digest AS input, status, headers, body, encode(body_bytes, 'base64') AS bytes INTO saved
      FROM idempotency_keys
      WHERE identity_digest = sent ->> 'identityDigest';
    END IF;
    results := array_append(results, CASE WHEN FOUND THEN to_json(saved) END);
  END LOOP;
  RETURN to_json(results);
END $$;

-- The procedures answer with JSON as text, since a host's pool may have parsers of its own.
CREATE OR REPLACE PROCEDURE find_idempotency_keys(keys jsonb, lock_wait text, OUT saved text)
LANGUAGE plpgsql
AS $$
DECLARE
  -- An assignment is cheaper than PERFORM.
  done text := set_config('lock_timeout', lock_wait, true);
BEGIN
  saved := saved_idempotency_keys(keys);
END $$;

-- Locks each key until the transaction ends, without waiting, and then reads it. The lock only spares a second run of
-- the function: the unique constraints are what forbid a second commit.
CREATE OR REPLACE PROCEDURE claim_idempotency_keys(keys jsonb, owner integer, slots integer, OUT claim text)
LANGUAGE plpgsql
AS $$
DECLARE
  slot integer := take_write_slot(owner, slots);
  sent jsonb;
  locks boolean[] := '{}';
BEGIN
  FOR n IN 0 .. jsonb_array_length(keys) - 1 LOOP
    sent := keys -> n;
    locks := array_append(locks, pg_try_advisory_xact_lock(hashtextextended(
      concat_ws(E'\n', sent ->> 'scope', sent ->> 'operation', sent ->> 'pathDigest', sent ->> 'key'), 0)));
  END LOOP;
  claim := json_build_object(
    'locks', locks, 'saved', saved_idempotency_keys(keys), 'isolation', current_setting('transaction_isolation'),
    'role', current_setting('role'), 'searchPath', current_setting('search_path'));
END $$;

-- The claim's read has locked the table, so its indexes are still there.
CREATE OR REPLACE PROCEDURE save_idempotency_keys(results jsonb)
LANGUAGE plpgsql
AS $$
DECLARE
  done text := commit_durably();
  saved jsonb;
BEGIN
  FOR n IN 0 .. jsonb_array_length(results) - 1 LOOP
    saved := results -> n;
    INSERT INTO idempotency_keys
      (tenant, operation, path_digest, idempotency_key, identity_digest, input_digest, status, headers, body, body_bytes)
    VALUES (
      saved ->> 'scope', saved ->> 'operation', saved ->> 'pathDigest', saved ->> 'key', saved ->> 'identityDigest',
      saved ->> 'input', (saved -> 'status')::smallint, (saved ->> 'headers')::json, saved ->> 'body',
      decode(saved ->> 'bytes', 'base64'));
  END LOOP;
END $$;
