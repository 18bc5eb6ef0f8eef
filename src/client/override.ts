// Changes that an operator would expect to last, and the warning where they will not.
import type { Client } from './client.ts';

/** For a cluster whose storage is of the kind `none`. */
export const NOT_KEPT =
  'This cluster keeps no state, so this is undone when every member has stopped. To keep it, use database or voters';

/** By request, the actions that override what the code says. */
const OVERRIDES: Record<string, readonly string[]> = {
  singleton: ['set', 'quorum'],
  processor: ['deactivate', 'tasks', 'settings'],
  cron: ['pause'],
};

/** Asks as the client does, and warns after an override that a full restart would undo. */
export function changing(client: Client, warn: (warning: string) => void): Pick<Client, 'ask'> {
  return {
    async ask<Result>(request: string, input?: unknown) {
      const { views } = await client.survey(undefined, { brief: true });
      const result = await client.askAt<Result>(client.chosenIn(views).address, request, input);
      const action = (input as { change?: { action: string } } | undefined)?.change?.action ?? '';
      if (views[0].storage.kind === 'none' && OVERRIDES[request]?.includes(action)) warn(NOT_KEPT);
      return result;
    },
  };
}
