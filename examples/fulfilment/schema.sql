-- Nothing here stops a second label for an order. once() does.
CREATE TABLE IF NOT EXISTS labels (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  order_id bigint NOT NULL,
  contents text NOT NULL
);

CREATE TABLE IF NOT EXISTS feed_cursors (
  reader text PRIMARY KEY,
  cursor text NOT NULL
);
