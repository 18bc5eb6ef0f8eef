import type { Client } from '../client/client.ts';
import { withClient } from './asking.ts';
import type { Flags } from './flags.ts';
import { warn } from './output.ts';

/** After a change that an operator would expect to last. */
export function warnUnlessKept(durable: boolean): void {
  if (durable) return;
  warn(
    'This cluster keeps no state, so this is undone when every member has stopped. To keep it, use database or voters',
  );
}

/** As `Client.ask`, for a request that sets an override. */
export function overriding(client: Client): Pick<Client, 'ask'> {
  return {
    async ask<Result>(request: string, input?: unknown) {
      const { views } = await client.survey();
      const result = await client.askAt<Result>(client.chosenIn(views).address, request, input);
      warnUnlessKept(views[0].storage.kind !== 'none');
      return result;
    },
  };
}

/** As `askCluster`, for a request that may set an override. */
export function askToChange<Result>(flags: Flags, request: string, input: unknown, overrides: boolean) {
  return withClient(flags, (client) => (overrides ? overriding(client) : client).ask<Result>(request, input));
}
