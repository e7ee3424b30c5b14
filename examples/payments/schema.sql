CREATE TABLE IF NOT EXISTS customers (id text PRIMARY KEY, token text NOT NULL UNIQUE);

CREATE TABLE IF NOT EXISTS payments (
  id serial PRIMARY KEY,
  customer text NOT NULL REFERENCES customers,
  charge text NOT NULL,
  status text NOT NULL,
  amount integer NOT NULL,
  refunded integer NOT NULL DEFAULT 0
);

CREATE INDEX IF NOT EXISTS payments_charge ON payments (charge);

INSERT INTO customers VALUES ('demo', 'demo-token'), ('other', 'other-token') ON CONFLICT DO NOTHING;
