import type { Member } from '../../channel/view.ts';
import { CoterieError } from '../../common/errors.ts';
import { onGiveUp, type WaitOptions } from '../../common/wait.ts';
import type { AnyChannel } from '../service.ts';
import type { Client } from './client.ts';

/** One member's answer to `callAll`: its handler's result, or why there is none. */
export type Reply<T> =
  | { readonly member: Member; readonly ok: true; readonly value: T; readonly error?: undefined }
  | { readonly member: Member; readonly ok: false; readonly value?: undefined; readonly error: Error };

/** The options of `callAll`. */
export interface CallAllOptions extends WaitOptions {
  /** Every member's reply, by default; or only as long as it takes for one, or more than half, to succeed. */
  mode?: 'all' | 'first' | 'majority' | undefined;
}

/** Calls each member of the view, and resolves to their replies in the view's order. */
export function gather(
  { clock, view: { members } }: AnyChannel,
  client: Client,
  call: { method: string; argument: unknown; label: string; closing: AbortSignal },
  options: CallAllOptions,
): Promise<Reply<unknown>[]> {
  const { mode = 'all' } = options;
  if (!['all', 'first', 'majority'].includes(mode)) {
    throw new CoterieError('INVALID_ARGUMENT', "mode takes 'all', 'first' or 'majority'");
  }
  const needed = { all: 0, first: 1, majority: Math.floor(members.length / 2) + 1 }[mode];
  const requests = members.map((member) => ({ member, id: client.nextId() }));
  const replies = new Map<Member, Reply<unknown>>();
  const errors: Error[] = [];

  return new Promise((resolve, reject) => {
    const end = (error?: unknown) => {
      disarm();
      for (const { id } of requests) client.forget(id);
      if (error) reject(error);
      else resolve(members.flatMap((member) => replies.get(member) ?? []));
    };
    const record = (reply: Reply<unknown>) => {
      replies.set(reply.member, reply);
      if (!reply.ok) errors.push(reply.error);
      if (call.closing.aborted) end(call.closing.reason);
      else if (members.length - errors.length < needed) end(tooFew(call.label, needed, errors));
      else if (mode === 'all' ? replies.size === members.length : replies.size - errors.length === needed) end();
    };
    const disarm = onGiveUp(clock, options, call.label, (error) => {
      const silent = requests.flatMap(({ id }) => client.cancel(id) ?? []);
      if (mode !== 'all' || error.code !== 'TIMEOUT') end(error);
      else for (const asker of silent) asker.reject(error);
    });
    for (const { member, id } of requests) {
      client.ask(['call', id, call.method, call.argument], {
        member,
        resolve: (value) => record({ member, ok: true, value }),
        reject: (error) => record({ member, ok: false, error }),
      });
    }
  });
}

function tooFew(label: string, needed: number, errors: Error[]): CoterieError {
  const reasons = [...new Set(errors.map(({ message }) => message))].join('; ');
  return new CoterieError('TOO_FEW_REPLIES', `${label} had to succeed on ${needed} of the members. ${reasons}`, {
    cause: new AggregateError(errors),
  });
}
