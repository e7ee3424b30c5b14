-- Two routines that every keyed write calls. This file is safe to run again, and from several processes at once.
-- A routine whose parameters change needs a new name, because an older process runs its own copy at every start.
SELECT pg_advisory_xact_lock(hashtextextended('idempotency_keys migration', 0));

-- Bounds the backends that one pool can leave behind. A commit that waits for a stopped standby outlives its
-- connection, and cancelling it would show a commit that has not been replicated. So each write holds one of its
-- pool's few locks, which last through that wait, and a write that finds none free fails at once. Without an owner
-- it does nothing, and gives null.
CREATE OR REPLACE FUNCTION take_write_slot(owner integer, slots integer) RETURNS integer
LANGUAGE plpgsql STRICT
AS $$
BEGIN
  -- It goes round several times, because other writes free and take slots meanwhile.
  FOR turn IN 1 .. 5 * slots LOOP
    IF pg_try_advisory_xact_lock(owner, (pg_backend_pid() + turn) % slots) THEN
      RETURN turn;
    END IF;
  END LOOP;
  RAISE 'earlier writes have not finished: check for a stopped synchronous standby, or a stalled disk'
    USING ERRCODE = 'configuration_limit_exceeded';
END $$;

-- The caller acknowledges the commit, so it must reach the disk. A stronger setting stays.
CREATE OR REPLACE FUNCTION commit_durably() RETURNS text
LANGUAGE sql
RETURN CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END;
