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

-- A key's saved result, if it has one. The planner inlines this, so its callers turn sequential scans off: a plan that
-- was made while the table was small would otherwise scan it for ever.
CREATE OR REPLACE FUNCTION saved_idempotency_key(scope text, name text, path text, key text, identity text)
RETURNS SETOF json
LANGUAGE sql STABLE
AS $$
  SELECT json_build_array(input_digest, status, headers, body, encode(body_bytes, 'base64'))
  FROM (
    SELECT * FROM idempotency_keys WHERE (tenant, operation, path_digest, idempotency_key) = (scope, name, path, key)
    UNION ALL
    SELECT * FROM idempotency_keys WHERE identity_digest = identity
    LIMIT 1
  ) AS saved
  -- This is always true, and is here because each cast fails if its index is missing. The indexes are missing during
  -- a restore, when a key that is not found may just not have been loaded yet.
  WHERE 'idempotency_keys_pkey'::regclass <> 'idempotency_keys_identity'::regclass
$$;

-- Gives each key's saved result, or null. The procedures answer in text, since a host's pool may have parsers of its own.
CREATE OR REPLACE PROCEDURE find_idempotency_keys(keys jsonb, lock_wait text, OUT saved text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
  -- An assignment is cheaper than PERFORM.
  done text := set_config('lock_timeout', lock_wait, true);
BEGIN
  saved := array_to_json(ARRAY(
    SELECT (SELECT * FROM saved_idempotency_key(key ->> 0, key ->> 1, key ->> 2, key ->> 3, key ->> 4))
    FROM jsonb_array_elements(keys) AS key));
END $$;

-- Locks a key until the transaction ends, without waiting, and then reads it. The claim is the key's saved result, or
-- else whether the lock was taken. The lock only spares a second run of the function: the unique constraints are what
-- forbid a second commit.
--
-- Only a transaction's first call gives an owner. That one also takes a write slot, and reports the settings.
CREATE OR REPLACE PROCEDURE lock_idempotency_key(
  scope text, name text, path text, key text, identity text, owner integer, slots integer,
  OUT claim text, OUT settings text
)
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
  is_locked boolean :=
    key IS NULL OR pg_try_advisory_xact_lock(hashtextextended(concat_ws(E'\n', scope, name, path, key), 0));
BEGIN
  IF take_write_slot(owner, slots) IS NOT NULL THEN
    settings := array_to_json(
      ARRAY[current_setting('transaction_isolation'), current_setting('role'), current_setting('search_path')]);
  END IF;
  -- Most keys have no identity. With a constant NULL for it, the plan has one index scan to set up and not two.
  SELECT saved::text INTO claim FROM saved_idempotency_key(scope, name, path, key, NULL) AS saved;
  IF NOT FOUND AND identity IS NOT NULL THEN
    SELECT saved::text INTO claim FROM saved_idempotency_key(NULL, NULL, NULL, NULL, identity) AS saved;
  END IF;
  claim := coalesce(claim, is_locked::text);
END $$;

-- The claim's read has locked the table, so its indexes are still there.
CREATE OR REPLACE PROCEDURE insert_idempotency_key(
  scope text, name text, path text, key text, identity text,
  input text, response_status integer, response_headers json, response_body text, response_bytes bytea
)
LANGUAGE plpgsql
AS $$
DECLARE
  done text := commit_durably();
BEGIN
  INSERT INTO idempotency_keys
    (tenant, operation, path_digest, idempotency_key, identity_digest, input_digest, status, headers, body, body_bytes)
  VALUES (scope, name, path, key, identity, input, response_status, response_headers, response_body, response_bytes);
END $$;
