/** What a failure of the driver, the server or a pooler means. */

const UNDEFINED_TABLE = '42P01';
const UNDEFINED_SCHEMA = '3F000';
const UNDEFINED_DATABASE = '3D000';
const INSUFFICIENT_PRIVILEGE = '42501';
/** A duplicate key, database, schema, table or type: somebody else made the same thing at the same time. */
const LOST_RACE = ['23505', '42P04', '42P06', '42P07', '42710'];
/** The SQLSTATE classes of unsupported features, bad data, constraints, authorization, and access rules. */
const REFUSED_BY_SERVER = /^(0A|22|23|28|42)...$/;
/** The driver gives its refusals no SQLSTATE, and PgBouncer gives all of its own the same one. */
const REFUSED_IN_WORDS = /^SASL|authentication failed|no such (database|user)|support SSL|SSL required/;
/** Node's codes for a certificate that is not trusted. */
const UNTRUSTED = /CERT|^UNABLE_TO_VERIFY/;

const codeOf = (error: unknown) => String((error as { code?: unknown }).code);

export function describe(error: unknown): string {
  // When a host has several addresses, Node's error has a code and an empty message.
  return (error as Error).message || codeOf(error);
}

export function isMissingDatabase(error: unknown): boolean {
  return codeOf(error) === UNDEFINED_DATABASE || /^database ".*" does not exist/.test(describe(error));
}

export function isMissingTable(error: unknown): boolean {
  return codeOf(error) === UNDEFINED_TABLE || isMissingSchema(error);
}

export function isMissingSchema(error: unknown): boolean {
  return codeOf(error) === UNDEFINED_SCHEMA;
}

export function isDenied(error: unknown): boolean {
  return codeOf(error) === INSUFFICIENT_PRIVILEGE;
}

export function isLostRace(error: unknown): boolean {
  return LOST_RACE.includes(codeOf(error));
}

/** True when waiting will not help. */
export function isRefusal(error: unknown): boolean {
  if (isMissingTable(error) || isLostRace(error)) return false;
  const code = codeOf(error);
  return (
    code === 'DATABASE' ||
    REFUSED_BY_SERVER.test(code) ||
    UNTRUSTED.test(code) ||
    REFUSED_IN_WORDS.test(describe(error))
  );
}
