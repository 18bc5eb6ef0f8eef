/**
 * How a lease is kept in a row, for `DatabaseLock` and for a channel's arbiter alike. Nothing in such a row is believed
 * just because it is there: it may be edited, or come from a backup.
 *
 * A row's *version* names the transaction that wrote it, those that last changed its table, schema and database,
 * and this run of the server. No edit, restore, rename or failover brings an earlier version back, so a version that
 * is unchanged proves that nobody has renewed meanwhile. Each write of ours stores its own version as the row's
 * *seal*, so a row whose seal matches is one that nobody else has touched. Only such a row can say that it is free.
 *
 * These expressions call the row `held`.
 */

/** A time of the server's, as a whole number. */
export const microseconds = (time: string) => `(extract(epoch FROM ${time}) * 1000000)::bigint`;

const PLACE = `(
  SELECT concat_ws('/', c.xmin, n.xmin, d.xmin, ${microseconds('pg_postmaster_start_time()')}, pg_is_in_recovery())
  FROM pg_class c, pg_namespace n, pg_database d
  WHERE c.oid = held.tableoid AND n.oid = c.relnamespace AND d.datname = current_database())`;

/** The version that the row has. */
export const VERSION = `concat(held.xmin, '/', ${PLACE})`;
/** The version that the row will have once this transaction has written it. */
export const NEW_SEAL = `concat(txid_current() % ${2 ** 32}, '/', ${PLACE})`;
