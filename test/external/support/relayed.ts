import { onTestFinished } from 'vitest';
import { instances } from './locks.ts';
import type { PostgresServer } from './postgres.ts';
import { startRelay } from './relay.ts';

/** A new database, with a relay that a test can cut, and a group of lock instances. `port` may be a pooler's. */
export async function relayedDatabase(server: PostgresServer, port = server.port) {
  const database = await server.createDatabase();
  const url = server.url(database, port);
  const relay = await startRelay(port);
  onTestFinished(relay.close);
  return { database, url, relay, relayedUrl: server.url(database, relay.port), group: instances(url) };
}
