-- The service's schema today, for reading. Generated from migrations/ by `npm run generate`.

CREATE TABLE orders (
  -- Also the position of the order's creation in the event feed.
  id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
  created_at timestamp(3) with time zone NOT NULL DEFAULT now(),
  closed_at timestamp(3) with time zone,
  tenant text COLLATE "C" NOT NULL,
  idempotency_key text COLLATE "C" NOT NULL,
  status text COLLATE "C" NOT NULL DEFAULT 'pending'::text,
  -- A JSON array, exactly as the API shows it. It is text, so that neither a write nor a read has to parse it.
  lines text COMPRESSION lz4 NOT NULL,
  total_price numeric(15,4) NOT NULL,
  currency text,
  reference text COLLATE "C",
  line_count smallint NOT NULL,
  customer text COLLATE "C",
  -- A JSON object with its names sorted, exactly as the API shows it.
  metadata text,
  -- The key that completed or cancelled the order. An order closes only once.
  close_key text COLLATE "C",
  cancel_reason text,
  -- The position of the close in the event feed, from the ids' sequence.
  closed_position bigint,
  redacted_at timestamp(3) with time zone,
  -- The position of the redaction in the event feed, likewise.
  redacted_position bigint,
  CONSTRAINT orders_status_known CHECK (status = ANY (ARRAY['pending'::text, 'completed'::text, 'cancelled'::text])),
  CONSTRAINT orders_pkey PRIMARY KEY (tenant, id),
  -- The guarantee: the key is part of the order's row, so one cannot commit without the other.
  CONSTRAINT orders_idempotency_key_unique UNIQUE (tenant, idempotency_key)
);

ALTER TABLE orders
  ALTER lines SET STATISTICS 0,
  ALTER reference SET STATISTICS 0,
  ALTER customer SET STATISTICS 0,
  ALTER metadata SET STATISTICS 0,
  ALTER cancel_reason SET STATISTICS 0;

CREATE INDEX orders_by_status ON orders USING btree (tenant, status, id);

CREATE INDEX orders_by_reference ON orders USING btree (tenant, reference, id) WHERE reference IS NOT NULL;

CREATE INDEX orders_by_time ON orders USING btree (tenant, created_at, id);

CREATE INDEX orders_by_customer ON orders USING btree (tenant, customer, id) WHERE customer IS NOT NULL;

CREATE INDEX orders_by_close ON orders USING btree (tenant, closed_position) WHERE closed_position IS NOT NULL;

CREATE INDEX orders_by_redaction ON orders USING btree (tenant, redacted_position) WHERE redacted_position IS NOT NULL;

-- Gives check_orders the highest position of any tenant in one probe.
CREATE INDEX orders_by_last_position ON orders USING btree (GREATEST(id, closed_position, redacted_position));

CREATE TABLE idempotency_keys (
  created_at timestamp with time zone NOT NULL DEFAULT now(),
  status smallint NOT NULL,
  tenant text COLLATE "C" NOT NULL,
  operation text COLLATE "C" NOT NULL,
  path_digest text COLLATE "C" NOT NULL,
  idempotency_key text COLLATE "C" NOT NULL,
  input_digest text NOT NULL,
  headers json NOT NULL,
  body text NOT NULL,
  CONSTRAINT idempotency_keys_pkey PRIMARY KEY (tenant, operation, path_digest, idempotency_key)
);

-- An order as the service reads it. is_written says that this very call wrote it.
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

CREATE OR REPLACE FUNCTION public.take_write_slot(owner integer, slots integer)
 RETURNS integer
 LANGUAGE plpgsql
 STRICT
AS $function$
BEGIN
  -- It goes round several times, because other writes free and take slots meanwhile.
  FOR turn IN 1 .. 5 * slots LOOP
    IF pg_try_advisory_xact_lock(owner, (pg_backend_pid() + turn) % slots) THEN
      RETURN turn;
    END IF;
  END LOOP;
  RAISE 'earlier writes have not finished: check for a stopped synchronous standby, or a stalled disk'
    USING ERRCODE = 'configuration_limit_exceeded';
END $function$;

CREATE OR REPLACE FUNCTION public.commit_durably()
 RETURNS text
 LANGUAGE sql
RETURN CASE current_setting('synchronous_commit'::text) WHEN 'off'::text THEN set_config('synchronous_commit'::text, 'on'::text, true) ELSE NULL::text END;

CREATE OR REPLACE FUNCTION public.order_time(moment timestamp with time zone)
 RETURNS text
 LANGUAGE sql
 STABLE
RETURN to_char((moment AT TIME ZONE 'UTC'::text), 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'::text);

CREATE OR REPLACE PROCEDURE public.claim_idempotency_key(IN key_tenant text, IN key_operation text, IN key_path text, IN key text, OUT claim text)
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
AS $procedure$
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
END $procedure$;

CREATE OR REPLACE PROCEDURE public.save_idempotency_key(IN key_tenant text, IN key_operation text, IN key_path text, IN key text, IN input text, IN response_status integer, IN response_headers json, IN response_body text)
 LANGUAGE plpgsql
AS $procedure$
BEGIN
  INSERT INTO idempotency_keys (tenant, operation, path_digest, idempotency_key, input_digest, status, headers, body)
  VALUES (key_tenant, key_operation, key_path, key, input, response_status, response_headers, response_body);
  -- The caller acknowledges this commit, so it must reach the disk. Stronger settings stay.
  IF current_setting('synchronous_commit') = 'off' THEN
    SET LOCAL synchronous_commit = on;
  END IF;
END $procedure$;

CREATE OR REPLACE FUNCTION public.next_order_position()
 RETURNS bigint
 LANGUAGE sql
 SECURITY DEFINER
RETURN nextval('orders_id_seq'::regclass);

CREATE OR REPLACE FUNCTION public.last_order_position()
 RETURNS bigint
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'public', 'pg_temp'
AS $function$
BEGIN
  RETURN (SELECT CASE WHEN is_called THEN last_value ELSE last_value - 1 END FROM orders_id_seq);
END $function$;

CREATE OR REPLACE PROCEDURE public.require_order_indexes()
 LANGUAGE plpgsql
AS $procedure$
BEGIN
  -- A restore builds the indexes after it has loaded the rows. Until then a key could commit twice, and a read could
  -- miss an order. Each name here fails unless its index exists, and the table's lock keeps it until we commit.
  PERFORM 'orders_idempotency_key_unique'::regclass, 'orders_pkey'::regclass, 'orders_by_last_position'::regclass
  FROM orders WHERE false;
END $procedure$;

CREATE OR REPLACE PROCEDURE public.check_orders()
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $procedure$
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
END $procedure$;

CREATE OR REPLACE PROCEDURE public.begin_order_write(IN slot_owner integer, IN slots integer, IN lock_wait_ms integer)
 LANGUAGE plpgsql
AS $procedure$
DECLARE
  -- An assignment is cheaper than PERFORM.
  lock_timeout text := set_config('lock_timeout', lock_wait_ms::text, true);
  slot integer := take_write_slot(slot_owner, slots);
  durability text := commit_durably();
BEGIN
  CALL check_orders();
END $procedure$;

CREATE OR REPLACE FUNCTION public.to_order_row(o orders, most_bytes integer DEFAULT NULL::integer, is_written boolean DEFAULT false)
 RETURNS SETOF order_row
 LANGUAGE sql
 STABLE
AS $function$
  -- An order over most_bytes comes without its lines and metadata, so that a batch's answer stays small.
  SELECT is_written, o.tenant, o.idempotency_key, o.id, order_time(o.created_at), o.status,
    CASE WHEN fits THEN o.lines END, o.line_count, trim_scale(o.total_price), o.currency, o.reference, o.customer,
    CASE WHEN fits THEN o.metadata END, order_time(o.closed_at), o.close_key, o.cancel_reason, order_time(o.redacted_at)
  FROM (SELECT most_bytes IS NULL OR octet_length(o.lines) + coalesce(octet_length(o.metadata), 0) <= most_bytes) AS size (fits)
$function$;

CREATE OR REPLACE FUNCTION public.create_orders(slot_owner integer, slots integer, lock_wait_ms integer, most_bytes integer, requests json, all_lines text)
 RETURNS SETOF order_row
 LANGUAGE plpgsql
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_sort TO 'off'
 SET jit TO 'off'
AS $function$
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
END $function$;

CREATE OR REPLACE FUNCTION public.find_order(order_tenant text, order_id bigint)
 RETURNS TABLE(place tid)
 LANGUAGE sql
 STABLE
AS $function$
  -- The range and the order are explained in create_orders.
  SELECT ctid FROM orders WHERE tenant = order_tenant AND id BETWEEN order_id AND order_id ORDER BY id LIMIT 1
$function$;

CREATE OR REPLACE FUNCTION public.get_orders(most_bytes integer, requests json, written bigint[] DEFAULT '{}'::bigint[])
 RETURNS SETOF order_row
 LANGUAGE plpgsql
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_sort TO 'off'
 SET jit TO 'off'
AS $function$
BEGIN
  RETURN QUERY
  SELECT stored.*
  FROM json_to_recordset(requests) AS sent (tenant text, id bigint), LATERAL (
    -- The range and the order are explained in create_orders.
    SELECT stored.* FROM orders o, to_order_row(o, most_bytes, o.id = ANY (written)) AS stored
    WHERE o.tenant = sent.tenant AND o.id BETWEEN sent.id AND sent.id ORDER BY o.id LIMIT 1
  ) AS stored;
END $function$;

CREATE OR REPLACE FUNCTION public.close_orders(slot_owner integer, slots integer, lock_wait_ms integer, most_bytes integer, requests json)
 RETURNS SETOF order_row
 LANGUAGE plpgsql
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_sort TO 'off'
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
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
END $function$;

CREATE OR REPLACE FUNCTION public.redact_orders(slot_owner integer, slots integer, lock_wait_ms integer, most_bytes integer, requests json)
 RETURNS SETOF order_row
 LANGUAGE plpgsql
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_sort TO 'off'
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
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
END $function$;

CREATE OR REPLACE FUNCTION public.open_order_writes()
 RETURNS TABLE(pid integer, virtualtransaction text)
 LANGUAGE plpgsql
AS $function$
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
END $function$;

CREATE OR REPLACE FUNCTION public.survey_events(reader text, after bigint, OUT newest double precision, OUT issued double precision, OUT open_writes text[])
 RETURNS record
 LANGUAGE plpgsql
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_sort TO 'off'
 SET jit TO 'off'
AS $function$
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
END $function$;

CREATE OR REPLACE FUNCTION public.events_after(reader text, after bigint, most integer)
 RETURNS TABLE("position" bigint, type text, id bigint, idempotency_key text, status text, created_at text, lines text, line_count smallint, total_price numeric, currency text, reference text, customer text, metadata text, closed_at text, cancel_reason text, redacted_at text)
 LANGUAGE plpgsql
 STABLE
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_sort TO 'off'
 SET jit TO 'off'
AS $function$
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
END $function$;
