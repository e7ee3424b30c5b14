CREATE TABLE IF NOT EXISTS accounts (
  id      text PRIMARY KEY,
  -- A real app would store only a hash of it.
  token   text NOT NULL UNIQUE,
  balance bigint NOT NULL CONSTRAINT accounts_no_overdraft CHECK (balance >= 0)
);

CREATE TABLE IF NOT EXISTS transfers (
  id        integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  sender    text NOT NULL REFERENCES accounts,
  recipient text NOT NULL REFERENCES accounts,
  amount    integer NOT NULL
);

-- E-mail cannot be rolled back, so a transfer only records that one is owed.
CREATE TABLE IF NOT EXISTS outbox (
  id        integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  recipient text NOT NULL,
  message   text NOT NULL
);

INSERT INTO accounts
VALUES ('checking', 'checking-token', 1000000000), ('savings', 'savings-token', 1000000000)
ON CONFLICT DO NOTHING;
