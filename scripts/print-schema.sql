-- Prints the public schema, one statement to a row. pg_dump would need a server of a fixed version, and would put the
-- tables after all the routines.
WITH relation AS (
  SELECT oid, relname, relkind, reltype FROM pg_class
  WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'c')
), member AS (
  SELECT attrelid AS relation, 1 AS kind, attnum::bigint AS position, col_description(attrelid, attnum) AS comment,
    concat_ws(' ', attname, format_type(atttypid, atttypmod),
      CASE attcompression WHEN 'l' THEN 'COMPRESSION lz4' END,
      'COLLATE ' || nullif(nullif(attcollation, 0), '"default"'::regcollation)::regcollation,
      CASE WHEN attnotnull THEN 'NOT NULL' END,
      CASE attidentity WHEN 'a' THEN 'GENERATED ALWAYS AS IDENTITY' END,
      'DEFAULT ' || pg_get_expr(adbin, adrelid)) AS definition
  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  WHERE attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT conrelid, 2, oid::bigint, obj_description(oid, 'pg_constraint'),
    format('CONSTRAINT %I %s', conname, pg_get_constraintdef(oid, true))
  FROM pg_constraint WHERE contype <> 'n'
), statement AS (
  SELECT 1 AS part, r.oid AS owner, 0::oid AS position, obj_description(r.reltype, 'pg_type') AS comment, format(
    CASE r.relkind WHEN 'r' THEN E'CREATE TABLE %I (\n%s\n)' ELSE E'CREATE TYPE %I AS (\n%s\n)' END, r.relname,
    string_agg(concat('  -- ' || m.comment || E'\n', '  ', m.definition), E',\n' ORDER BY m.kind, m.position)) AS definition
  FROM relation r JOIN member m ON m.relation = r.oid
  GROUP BY r.oid, r.relname, r.relkind, r.reltype
  UNION ALL
  SELECT 1, r.oid, 1, NULL, format(E'ALTER TABLE %I\n%s', r.relname,
    string_agg(format('  ALTER %I SET STATISTICS %s', attname, attstattarget), E',\n' ORDER BY attnum))
  FROM relation r JOIN pg_attribute ON attrelid = r.oid
  WHERE attstattarget >= 0 AND attnum > 0 AND NOT attisdropped
  GROUP BY r.oid, r.relname
  UNION ALL
  SELECT 1, r.oid, indexrelid, obj_description(indexrelid, 'pg_class'), pg_get_indexdef(indexrelid, 0, true)
  FROM relation r JOIN pg_index ON indrelid = r.oid
  WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)
  UNION ALL
  SELECT 2, oid, 0, obj_description(oid, 'pg_proc'), rtrim(pg_get_functiondef(oid), E'\n')
  FROM pg_proc WHERE pronamespace = 'public'::regnamespace
)
SELECT concat('-- ' || comment || E'\n', definition, ';') AS statement FROM statement ORDER BY part, owner, position;
