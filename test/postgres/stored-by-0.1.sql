-- Rows as release 0.1 wrote them. The key of order 3's close has been pruned, and an application shares the key table.
INSERT INTO orders (id, tenant, idempotency_key, status, item, quantity, price, currency, reference, created_at, closed_at)
OVERRIDING SYSTEM VALUE VALUES
  (4, 'default', 'order 4', 'pending', 'Yacht', 1, 99999999999.9999, NULL, NULL, '2027-01-04 19:00:53.866+00', NULL),
  (2, 'default', 'order 2', 'cancelled', E'Jane''s "mug" \\ \n\x01 é😀/', 1000000000, 0.0001, NULL, 'jane@example.com',
    '2027-01-04 19:00:53.837+00', '2027-01-04 19:00:53.888+00'),
  (1, 'default', 'order 1', 'completed', 'Widget', 3, 0.1, 'EUR', 'cart 1',
    '2027-01-04 19:00:53.815+00', '2027-01-04 19:00:53.932+00'),
  (3, 'default', 'order 3', 'completed', 'Free', 1, 0, NULL, NULL,
    '2027-01-04 19:00:53.85+00', '2027-01-04 19:00:53.971+00');
SELECT setval('orders_id_seq', 4);

INSERT INTO idempotency_keys (created_at, status, tenant, operation, idempotency_key, path_digest, input_digest, headers, body)
VALUES
  ('2027-01-04 19:00:53.888226+00', 200, 'default', 'cancelOrder', 'close 2',
    'aq5k3jfHgB7XuMacJWdyID1AcatoW6jh75_56POXWAQ', 'nj1Lo1mJrhUrITYYZLcw-Mpbc_c-67Or7kM8YUC7lCk', '{"location":"/orders/2"}',
    '{"id":2,"idempotency_key":"order 2","item":"Jane''s \"mug\" \\ \n\u0001 é😀/","quantity":1000000000,"price":0.0001,"total_price":100000,"status":"cancelled","created_at":"2027-01-04T19:00:53.837Z","reference":"jane@example.com","closed_at":"2027-01-04T19:00:53.888Z"}'),
  ('2027-01-04 19:00:53.932388+00', 200, 'default', 'completeOrder', 'close 1',
    'WBGWf1QNMA0kmrMK5oE1mngV_bXT3HGpS-HUkQBqayc', 'nj1Lo1mJrhUrITYYZLcw-Mpbc_c-67Or7kM8YUC7lCk', '{"location":"/orders/1"}',
    '{"id":1,"idempotency_key":"order 1","item":"Widget","quantity":3,"price":0.1,"total_price":0.3,"status":"completed","created_at":"2027-01-04T19:00:53.815Z","currency":"EUR","reference":"cart 1","closed_at":"2027-01-04T19:00:53.932Z"}'),
  ('2027-01-04 19:00:54+00', 202, 'default', 'cancelOrder', 'the application''s',
    'WBGWf1QNMA0kmrMK5oE1mngV_bXT3HGpS-HUkQBqayc', 'nj1Lo1mJrhUrITYYZLcw-Mpbc_c-67Or7kM8YUC7lCk', '{}',
    '{"id":1,"idempotency_key":"order 1","closed_at":"2027-01-04T19:00:53.932Z"}');
