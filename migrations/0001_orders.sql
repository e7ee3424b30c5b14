DO $$
BEGIN
  IF current_setting('server_encoding') <> 'UTF8' THEN
    RAISE 'the database must use the UTF8 encoding, not %', current_setting('server_encoding');
  END IF;
END $$;

-- Every key and index starts with the tenant, so the table can be sharded by it.
-- "C" compares bytes: it is fast, and no update of the system's locales can corrupt an index.
CREATE TABLE orders (
  id              bigint GENERATED ALWAYS AS IDENTITY,
  created_at      timestamptz(3) NOT NULL DEFAULT now(),
  closed_at       timestamptz(3),
  quantity        integer NOT NULL,
  tenant          text COLLATE "C" NOT NULL,
  idempotency_key text COLLATE "C" NOT NULL,
  status          text COLLATE "C" NOT NULL DEFAULT 'pending',
  item            text NOT NULL,
  price           numeric(15, 4) NOT NULL,
  total_price     numeric(15, 4) NOT NULL GENERATED ALWAYS AS (price * quantity) STORED,
  currency        text,
  reference       text COLLATE "C",

  -- Serves GET /orders/{id} and the unfiltered list.
  CONSTRAINT orders_pkey PRIMARY KEY (tenant, id),
  -- The guarantee: the key is part of the order's row, so one cannot commit without the other.
  CONSTRAINT orders_idempotency_key_unique UNIQUE (tenant, idempotency_key),
  CONSTRAINT orders_quantity_positive CHECK (quantity > 0),
  CONSTRAINT orders_price_not_negative CHECK (price >= 0),
  CONSTRAINT orders_status_known CHECK (status IN ('pending', 'completed', 'cancelled'))
);

-- Finds the few pending orders among millions of closed ones, in page order.
CREATE INDEX orders_by_status ON orders (tenant, status, id);
-- Finds the lines of one cart. Orders without a reference do not pay for it.
CREATE INDEX orders_by_reference ON orders (tenant, reference, id) WHERE reference IS NOT NULL;

-- RFC 3339 in UTC, whatever the session's time zone and date style.
CREATE FUNCTION order_time(moment timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"');

CREATE FUNCTION order_json(o orders) RETURNS json LANGUAGE sql STABLE
RETURN json_build_object(
  'id', o.id, 'idempotency_key', o.idempotency_key, 'status', o.status,
  'item', o.item, 'quantity', o.quantity, 'price', o.price, 'currency', o.currency, 'reference', o.reference,
  'created_at', order_time(o.created_at), 'closed_at', order_time(o.closed_at));

-- Looks up each request's key and inserts the orders that are missing, in one statement.
-- A request without an item is only looked up. The outcome has three parts: each request's earlier
-- order or null, the new orders' ids in the order of their requests, and the time of those orders.
-- An earlier order is its id and time, and its whole row only if that differs from the request.
--
-- There is no ON CONFLICT. If another transaction wins a key meanwhile, the statement fails with
-- 23505, and running it again finds the winner's row.
--
-- A routine keeps its plan behind any PgBouncer, where a named statement may not.
CREATE PROCEDURE create_orders(requests json, lock_wait text, OUT outcome json)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
-- See the lookup. The sorts that remain then look costly, which must not start the JIT compiler.
SET enable_sort = off
SET jit = off
AS $$
DECLARE
  -- An assignment is cheaper than PERFORM.
  lock_timeout text := set_config('lock_timeout', lock_wait, true);
BEGIN
  -- The caller acknowledges this commit, so it must reach the disk. Stronger settings stay.
  IF current_setting('synchronous_commit') = 'off' THEN
    SET LOCAL synchronous_commit = on;
  END IF;

  WITH request AS (
    SELECT sent.*, (
      -- With "=", a plan made while the table was small may scan another index that starts with
      -- the tenant. Only the key's index can give this order without a sort.
      SELECT CASE
        WHEN (o.item, o.quantity, o.price, o.currency, o.reference)
          IS NOT DISTINCT FROM (sent.item, sent.quantity, sent.price, sent.currency, sent.reference)
        THEN json_build_array(o.id, order_time(o.created_at))
        ELSE json_build_array(o.id, order_time(o.created_at), order_json(o))
      END
      FROM orders o
      WHERE o.tenant = sent.tenant AND o.idempotency_key BETWEEN sent.key AND sent.key
      ORDER BY o.idempotency_key
      LIMIT 1
    ) AS earlier
    FROM ROWS FROM (
      json_to_recordset(requests)
        AS (tenant text, key text, item text, quantity integer, price numeric, currency text, reference text)
    ) WITH ORDINALITY AS sent (tenant, key, item, quantity, price, currency, reference, position)
  ), inserted AS (
    INSERT INTO orders (tenant, idempotency_key, item, quantity, price, currency, reference)
    SELECT tenant, key, item, quantity, price, currency, reference
    FROM request
    WHERE earlier IS NULL AND item IS NOT NULL
    ORDER BY position
    RETURNING id
  )
  SELECT json_build_array(
    json_agg(earlier ORDER BY position), ARRAY(SELECT id FROM inserted ORDER BY id), order_time(now()::timestamptz(3)))
  INTO outcome
  FROM request;
END $$;

-- Here too, the order keeps a plan from stale statistics on the right index.
CREATE PROCEDURE get_order(order_tenant text, order_id bigint, OUT stored json)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_sort = off
-- Just after the service has given up, so that its abandoned backends do not pile up behind a lock.
SET lock_timeout = '8500ms'
AS $$
BEGIN
  SELECT order_json(orders) INTO stored
  FROM orders WHERE tenant = order_tenant AND id BETWEEN order_id AND order_id ORDER BY id;
END $$;

-- Closes the order if it is pending. Gives it as it then is, or null, and whether this call closed it.
CREATE PROCEDURE close_order(order_tenant text, order_id bigint, new_status text, OUT stored json, OUT closed boolean)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_sort = off
-- The service waits for a locked order between tries, where it holds no connection.
SET lock_timeout = '10ms'
AS $$
DECLARE
  -- An UPDATE cannot ask for an order, so a cursor finds its row.
  target CURSOR FOR
    SELECT order_json(orders), status = 'pending'
    FROM orders WHERE tenant = order_tenant AND id BETWEEN order_id AND order_id ORDER BY id
    FOR NO KEY UPDATE;
BEGIN
  OPEN target;
  FETCH target INTO stored, closed;
  IF closed THEN
    UPDATE orders SET status = new_status, closed_at = now() WHERE CURRENT OF target
    RETURNING order_json(orders) INTO stored;
  END IF;
  CLOSE target;
END $$;
