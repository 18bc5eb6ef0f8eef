import { parseAddress } from '../channel/addresses.ts';
import { CoterieError } from '../errors.ts';
import { call } from '../node/gate.ts';
import { withZone } from '../node/interfaces.ts';
import type { Question, Reply } from '../operator/messages.ts';
import type { Place } from './place.ts';

export interface AskOptions<Item = never> {
  signal?: AbortSignal | undefined;
  /** Gets what the handler pushes. */
  onItem?(item: Item): void;
}

/** One request to one member. It may take any time, as long as the member is never silent for the time-out. */
export function ask<Result, Item = never>(
  { nic, keyring, timeoutMs }: Place,
  address: string,
  question: Question,
  { signal, onItem }: AskOptions<Item> = {},
): Promise<Result> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const { host = '', port = 0 } = parseAddress(address) ?? {};
    let asked = false;
    const giveUp = (why: string, cause?: unknown) => {
      const outcome = asked ? '. It had the request, and may have acted on it' : '';
      reject(new CoterieError('NO_ANSWER', `The member at ${address} ${why}${outcome}`, { cause }));
      stream.socket.destroy();
    };
    const onReply = (reply: Reply) => {
      silence.refresh();
      if (reply.type === 'ready') {
        asked = true;
        stream.send(question);
      } else if (reply.type === 'item') onItem?.(reply.item as Item);
      else if (reply.type === 'result') resolve(reply.result as Result);
      else if (reply.type === 'error') reject(new CoterieError(reply.code, reply.message));
      if (reply.type === 'result' || reply.type === 'error') stream.socket.destroy();
    };
    const stream = call(withZone(host, nic), port, keyring, 'operator', () => {
      stream.onMessage = (reply) => onReply(reply as Reply);
    });
    const silence = setTimeout(giveUp, timeoutMs, `was silent for ${timeoutMs} ms`);
    const onAbort = () => {
      reject(signal?.reason);
      stream.socket.destroy();
    };
    signal?.addEventListener('abort', onAbort);
    stream.socket.on('error', (error: NodeJS.ErrnoException) => giveUp(`cannot be reached (${error.code})`, error));
    stream.socket.on('close', () => {
      clearTimeout(silence);
      signal?.removeEventListener('abort', onAbort);
      giveUp('hung up');
    });
  });
}
