-- Gives an order several lines, moves each close's key into the row that it closed, and numbers every change.
-- It rewrites the table once. schema.sql shows the result.
LOCK orders;

-- Without these, a replica of 0.1 fails every order request, and so can write nothing.
DROP PROCEDURE create_orders, get_order, close_order;
DROP FUNCTION order_json;

-- An application may share the key table and these operations' names. A row is this service's only if its body is an
-- order that was closed in the very transaction that saved the row.
CREATE UNLOGGED TABLE moved_close_keys AS
WITH moved AS (
  DELETE FROM idempotency_keys
  WHERE operation IN ('completeOrder', 'cancelOrder')
    AND body LIKE '{"id":%,"idempotency_key":%"closed_at":"' || order_time(created_at::timestamptz(3)) || '"%'
  RETURNING tenant, idempotency_key, created_at, substr(split_part(body, ',', 1), length('{"id":') + 1) AS id
)
SELECT tenant, id::bigint, created_at, idempotency_key FROM moved;
CREATE INDEX ON moved_close_keys (id, tenant, created_at);

CREATE FUNCTION moved_close_key(order_tenant text, order_id bigint) RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN (
    SELECT idempotency_key FROM moved_close_keys
    WHERE id = order_id AND tenant = order_tenant ORDER BY created_at DESC LIMIT 1);
END $$;

-- Closes draw their positions from the ids' sequence, which a restore may have left behind.
SELECT setval('orders_id_seq', max(id)) FROM orders HAVING max(id) >= (SELECT last_value FROM orders_id_seq);

ALTER TABLE orders RENAME item TO lines;
ALTER TABLE orders
  ALTER total_price DROP EXPRESSION,
  ADD line_count smallint NOT NULL DEFAULT 1,
  ADD customer text COLLATE "C",
  ADD metadata text,
  ADD close_key text COLLATE "C",
  ADD cancel_reason text,
  ADD closed_position bigint,
  ADD redacted_at timestamptz(3),
  ADD redacted_position bigint;

-- A change of type rewrites the table and builds its indexes afresh, which is much faster than an UPDATE of each row.
-- It also drops the column's statistics, which is all that it is for in the case of the reference.
ALTER TABLE orders
  ALTER lines TYPE text USING format(
    '[{"item":%s,"quantity":%s,"price":%s,"total_price":%s}]',
    to_json(lines), quantity, trim_scale(price), trim_scale(total_price)),
  ALTER close_key TYPE text COLLATE "C" USING CASE WHEN status <> 'pending' THEN moved_close_key(tenant, id) END,
  ALTER closed_position TYPE bigint USING CASE WHEN status <> 'pending' THEN nextval('orders_id_seq') END,
  ALTER reference TYPE text COLLATE "C";

DROP FUNCTION moved_close_key;
DROP TABLE moved_close_keys;

-- Statistics keep sample values, which would outlive a redaction. No query here depends on them.
ALTER TABLE orders
  DROP quantity,
  DROP price,
  ALTER line_count DROP DEFAULT,
  ALTER lines SET STATISTICS 0,
  ALTER reference SET STATISTICS 0,
  ALTER customer SET STATISTICS 0,
  ALTER metadata SET STATISTICS 0,
  ALTER cancel_reason SET STATISTICS 0;

-- The default compression would cost more than all the rest of a large order's insert.
DO $$
BEGIN
  ALTER TABLE orders ALTER lines SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  NULL;
END $$;

CREATE INDEX orders_by_time ON orders (tenant, created_at, id);
CREATE INDEX orders_by_customer ON orders (tenant, customer, id) WHERE customer IS NOT NULL;
CREATE INDEX orders_by_close ON orders (tenant, closed_position) WHERE closed_position IS NOT NULL;
CREATE INDEX orders_by_redaction ON orders (tenant, redacted_position) WHERE redacted_position IS NOT NULL;
CREATE INDEX orders_by_last_position ON orders (greatest(id, closed_position, redacted_position));

COMMENT ON CONSTRAINT orders_idempotency_key_unique ON orders IS
  'The guarantee: the key is part of the order''s row, so one cannot commit without the other.';
COMMENT ON COLUMN orders.id IS 'Also the position of the order''s creation in the event feed.';
COMMENT ON COLUMN orders.lines IS
  'A JSON array, exactly as the API shows it. It is text, so that neither a write nor a read has to parse it.';
COMMENT ON COLUMN orders.metadata IS 'A JSON object with its names sorted, exactly as the API shows it.';
COMMENT ON COLUMN orders.close_key IS 'The key that completed or cancelled the order. An order closes only once.';
COMMENT ON COLUMN orders.closed_position IS 'The position of the close in the event feed, from the ids'' sequence.';
COMMENT ON COLUMN orders.redacted_position IS 'The position of the redaction in the event feed, likewise.';
COMMENT ON INDEX orders_by_last_position IS 'Gives check_orders the highest position of any tenant in one probe.';

-- These two let a role use the sequence with no grant beyond those on the table. A caller's search_path cannot
-- redirect them: the first is bound as it is created, and the second has a path of its own. That one is in PL/pgSQL
-- because an SQL function would be planned again for every write.
CREATE FUNCTION next_order_position() RETURNS bigint LANGUAGE sql SECURITY DEFINER
RETURN nextval('orders_id_seq');

CREATE FUNCTION last_order_position() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
AS $$
BEGIN
  RETURN (SELECT CASE WHEN is_called THEN last_value ELSE last_value - 1 END FROM orders_id_seq);
END $$;

DO $$
BEGIN
  EXECUTE format('ALTER FUNCTION last_order_position SET search_path = %s, pg_temp',
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'orders_id_seq'::regclass));
END $$;

CREATE PROCEDURE require_order_indexes()
LANGUAGE plpgsql
AS $$
BEGIN
  -- A restore builds the indexes after it has loaded the rows. Until then a key could commit twice, and a read could
  -- miss an order. Each name here fails unless its index exists, and the table's lock keeps it until we commit.
  PERFORM 'orders_idempotency_key_unique'::regclass, 'orders_pkey'::regclass, 'orders_by_last_position'::regclass
  FROM orders WHERE false;
END $$;

CREATE PROCEDURE check_orders()
LANGUAGE plpgsql
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
  highest bigint;
BEGIN
  CALL require_order_indexes();
  -- A sequence that is behind would give out ids that are in use, and positions that the feed's readers have passed.
  SELECT max(greatest(id, closed_position, redacted_position)) INTO highest FROM orders;
  IF highest > last_order_position() THEN
    RAISE 'the sequence of order ids is behind the stored orders: run SELECT setval(%, %)',
      quote_literal(pg_get_serial_sequence('orders', 'id')), highest
      USING ERRCODE = 'operator_intervention';
  END IF;
END $$;

CREATE PROCEDURE begin_order_write(slot_owner integer, slots integer, lock_wait_ms integer)
LANGUAGE plpgsql
AS $$
DECLARE
  -- An assignment is cheaper than PERFORM.
  lock_timeout text := set_config('lock_timeout', lock_wait_ms::text, true);
  slot integer := take_write_slot(slot_owner, slots);
  durability text := commit_durably();
BEGIN
  CALL check_orders();
END $$;

CREATE TYPE order_row AS (
  is_written boolean,
  tenant text,
  idempotency_key text,
  id bigint,
  created_at text,
  status text,
  lines text,
  line_count smallint,
  total_price numeric,
  currency text,
  reference text,
  customer text,
  metadata text,
  closed_at text,
  close_key text,
  cancel_reason text,
  redacted_at text
);
COMMENT ON TYPE order_row IS 'An order as the service reads it. is_written says that this very call wrote it.';

CREATE FUNCTION to_order_row(o orders, most_bytes integer DEFAULT NULL, is_written boolean DEFAULT false)
RETURNS SETOF order_row
LANGUAGE sql STABLE
AS $$
  -- An order over most_bytes comes without its lines and metadata, so that a batch's answer stays small.
  SELECT is_written, o.tenant, o.idempotency_key, o.id, order_time(o.created_at), o.status,
    CASE WHEN fits THEN o.lines END, o.line_count, trim_scale(o.total_price), o.currency, o.reference, o.customer,
    CASE WHEN fits THEN o.metadata END, order_time(o.closed_at), o.close_key, o.cancel_reason, order_time(o.redacted_at)
  FROM (SELECT most_bytes IS NULL OR octet_length(o.lines) + coalesce(octet_length(o.metadata), 0) <= most_bytes) AS size (fits)
$$;

CREATE FUNCTION create_orders(
  slot_owner integer, slots integer, lock_wait_ms integer, most_bytes integer, requests json, all_lines text
) RETURNS SETOF order_row
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_sort = off
SET jit = off
AS $$
BEGIN
  CALL begin_order_write(slot_owner, slots, lock_wait_ms);

  -- Looks up each request's key and inserts the orders that are missing. A request without lines is only looked up.
  -- There is no ON CONFLICT. If another transaction wins a key meanwhile, this fails with 23505, and running it again
  -- finds the winner's row.
  RETURN QUERY
  WITH request AS (
    SELECT sent.*, (
      -- With "=", a plan that was made from stale statistics may scan any index that starts with the tenant. So every
      -- lookup asks for a range and an order that only the right index can give, with sorting turned off. The sorts
      -- that remain then look costly, which must not start the JIT compiler.
      SELECT earlier FROM orders o, to_order_row(o, most_bytes) AS earlier
      WHERE o.tenant = sent.tenant AND o.idempotency_key BETWEEN sent.key AND sent.key
      ORDER BY o.idempotency_key LIMIT 1
    ) AS earlier
    FROM ROWS FROM (
      json_to_recordset(requests) AS (
        tenant text, key text, line_count smallint, total_price numeric,
        currency text, reference text, customer text, metadata text),
      -- Each request's lines are one line of text. Inside the JSON they would have to be escaped and parsed.
      string_to_table(all_lines, E'\n')
    ) AS sent (tenant, key, line_count, total_price, currency, reference, customer, metadata, lines)
  ), inserted AS (
    INSERT INTO orders (tenant, idempotency_key, lines, line_count, total_price, currency, reference, customer, metadata)
    SELECT tenant, key, lines, line_count, total_price, currency, reference, customer, metadata
    FROM request
    WHERE earlier IS NOT DISTINCT FROM NULL AND lines <> ''
    RETURNING tenant, idempotency_key, id
  )
  SELECT (earlier).* FROM request WHERE earlier IS DISTINCT FROM NULL
  UNION ALL
  -- The caller knows the rest of a new order.
  SELECT true, tenant, idempotency_key, id, (SELECT order_time(now()::timestamptz(3))),
    NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
  FROM inserted;
END $$;

CREATE FUNCTION find_order(order_tenant text, order_id bigint) RETURNS TABLE (place tid)
LANGUAGE sql STABLE
AS $$
  -- The range and the order are explained in create_orders.
  SELECT ctid FROM orders WHERE tenant = order_tenant AND id BETWEEN order_id AND order_id ORDER BY id LIMIT 1
$$;

CREATE FUNCTION get_orders(most_bytes integer, requests json, written bigint[] DEFAULT '{}') RETURNS SETOF order_row
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_sort = off
SET jit = off
AS $$
BEGIN
  RETURN QUERY
  SELECT stored.*
  FROM json_to_recordset(requests) AS sent (tenant text, id bigint), LATERAL (
    -- The range and the order are explained in create_orders.
    SELECT stored.* FROM orders o, to_order_row(o, most_bytes, o.id = ANY (written)) AS stored
    WHERE o.tenant = sent.tenant AND o.id BETWEEN sent.id AND sent.id ORDER BY o.id LIMIT 1
  ) AS stored;
END $$;

CREATE FUNCTION close_orders(slot_owner integer, slots integer, lock_wait_ms integer, most_bytes integer, requests json)
RETURNS SETOF order_row
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_sort = off
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
  written bigint[];
BEGIN
  CALL begin_order_write(slot_owner, slots, lock_wait_ms);

  -- Closes the orders that are pending. A request without a status is only looked up. If two closes race, the second
  -- waits for the row's lock, and then finds that the order is no longer pending.
  WITH closed AS (
    UPDATE orders o
    SET status = sent.status, close_key = sent.key, cancel_reason = sent.reason,
      closed_at = now(), closed_position = next_order_position()
    FROM json_to_recordset(requests) AS sent (tenant text, id bigint, key text, status text, reason text),
      find_order(sent.tenant, sent.id) AS target
    -- Asking for "= 'pending'" would let a stale plan scan the index on the status.
    WHERE o.ctid = target.place AND o.status NOT IN ('completed', 'cancelled') AND sent.status IS NOT NULL
    RETURNING o.id
  )
  SELECT ARRAY(SELECT id FROM closed) INTO written;

  RETURN QUERY SELECT * FROM get_orders(most_bytes, requests, written);
END $$;

CREATE FUNCTION redact_orders(slot_owner integer, slots integer, lock_wait_ms integer, most_bytes integer, requests json)
RETURNS SETOF order_row
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_sort = off
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
  written bigint[];
BEGIN
  CALL begin_order_write(slot_owner, slots, lock_wait_ms);

  -- Redacts the orders that are closed. A request without a status is only looked up. So is one for an order over
  -- most_bytes, unless it has come alone, since rewriting all of those lines would hold up the others.
  WITH redacted AS (
    UPDATE orders o
    SET customer = NULL, metadata = NULL, reference = NULL, cancel_reason = NULL,
      redacted_at = now(), redacted_position = next_order_position(),
      lines = (
        SELECT '[' || string_agg(format(
          '{"item":"[redacted]","quantity":%s,"price":%s,"total_price":%s}', quantity, price, total_price), ',') || ']'
        FROM json_to_recordset(o.lines::json) AS line (quantity json, price json, total_price json))
    FROM json_to_recordset(requests) AS sent (tenant text, id bigint, status text),
      find_order(sent.tenant, sent.id) AS target
    WHERE o.ctid = target.place AND o.status <> 'pending' AND o.redacted_at IS NULL AND sent.status IS NOT NULL
      AND (octet_length(o.lines) <= most_bytes OR (SELECT json_array_length(requests) = 1))
    RETURNING o.id
  )
  SELECT ARRAY(SELECT id FROM redacted) INTO written;

  RETURN QUERY SELECT * FROM get_orders(most_bytes, requests, written);
END $$;

CREATE FUNCTION open_order_writes() RETURNS TABLE (pid integer, virtualtransaction text)
LANGUAGE plpgsql
AS $$
BEGIN
  -- A standby cannot see the primary's locks, and a sequence with a cache gives out its positions out of order.
  IF pg_is_in_recovery() OR (SELECT seqcache > 1 FROM pg_sequence WHERE seqrelid = 'orders_id_seq'::regclass) THEN
    RAISE 'the event feed needs the primary server, and the sequence orders_id_seq with CACHE 1'
      USING ERRCODE = 'operator_intervention';
  END IF;

  -- A transaction that has drawn a position holds both locks until it ends. A reader of pg_sequences holds only one.
  RETURN QUERY
  SELECT l.pid, l.virtualtransaction FROM pg_locks l
  WHERE l.mode = 'RowExclusiveLock' AND l.granted AND l.relation IN ('orders'::regclass, 'orders_id_seq'::regclass)
    AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
  GROUP BY l.pid, l.virtualtransaction HAVING count(DISTINCT l.relation) = 2;
END $$;

-- The feed's two queries are functions because planning them would cost more than running them.
CREATE FUNCTION survey_events(
  reader text, after bigint, OUT newest float8, OUT issued float8, OUT open_writes text[]
)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_sort = off
SET jit = off
AS $$
BEGIN
  CALL check_orders();
  -- The statement's snapshot is taken before it reads the locks.
  SELECT
    greatest(
      (SELECT id FROM orders WHERE tenant = reader AND id > after ORDER BY 1 DESC LIMIT 1),
      (SELECT closed_position FROM orders WHERE tenant = reader AND closed_position > after ORDER BY 1 DESC LIMIT 1),
      (SELECT redacted_position FROM orders WHERE tenant = reader AND redacted_position > after ORDER BY 1 DESC LIMIT 1)),
    last_order_position(), ARRAY(SELECT virtualtransaction FROM open_order_writes())
  INTO newest, issued, open_writes;
END $$;

CREATE FUNCTION events_after(reader text, after bigint, most integer)
RETURNS TABLE (
  -- These are separate columns, because to build an order_row Postgres would decompress every large order.
  "position" bigint, type text, id bigint, idempotency_key text, status text, created_at text, lines text,
  line_count smallint, total_price numeric, currency text, reference text, customer text, metadata text,
  closed_at text, cancel_reason text, redacted_at text
)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan
SET enable_sort = off
SET jit = off
AS $$
#variable_conflict use_column
BEGIN
  -- Each kind of event is one index, and the three scans are merged. OFFSET makes the planner then fetch each event's
  -- row by its place, in the events' order.
  RETURN QUERY
  SELECT event.id, event.type, stored.* FROM (
    (SELECT id, 'created' AS type, ctid AS place FROM orders WHERE tenant = reader AND id > after ORDER BY 1)
    UNION ALL
    (SELECT closed_position, status COLLATE "default", ctid FROM orders WHERE tenant = reader AND closed_position > after ORDER BY 1)
    UNION ALL
    (SELECT redacted_position, 'redacted', ctid FROM orders WHERE tenant = reader AND redacted_position > after ORDER BY 1)
    ORDER BY 1 LIMIT most
  ) AS event, LATERAL (
    SELECT s.id, s.idempotency_key, s.status, s.created_at, s.lines, s.line_count, s.total_price, s.currency,
      s.reference, s.customer, s.metadata, s.closed_at, s.cancel_reason, s.redacted_at
    FROM orders o, to_order_row(o) AS s WHERE o.ctid = event.place OFFSET 0
  ) AS stored;
END $$;
