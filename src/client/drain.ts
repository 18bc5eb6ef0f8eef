import type { DrainInput } from '../operator/drain.ts';
import type { ResultOf } from '../operator/requests.ts';
import type { Client } from './client.ts';

const MAX_NAMED = 10;

/** What a member answers once it has drained, or takes work again. */
export type DrainResult = ResultOf<'drain'>;

/** Drains the member with this name or address, or undoes that. It asks that member, in whichever view it is. */
export async function drainMember(client: Client, wanted: string, undo: boolean): Promise<DrainResult> {
  const { views } = await client.survey();
  const { id, address } = client.chosenIn(views, wanted.trim());
  return client.askAt<DrainResult>(address, 'drain', { memberId: id, undo } satisfies DrainInput);
}

/** What an operator is told of the result. */
export function describeDrain({ member, drained, stranded }: DrainResult): { outcome: string; warning?: string } {
  const outcome = drained ? `${member} is drained, until that is undone or it restarts` : `${member} takes work again`;
  if (stranded.length === 0) return { outcome };
  const more = stranded.length > MAX_NAMED ? ` and ${stranded.length - MAX_NAMED} more` : '';
  return { outcome, warning: `No member is left to run: ${stranded.slice(0, MAX_NAMED).join(', ')}${more}` };
}
