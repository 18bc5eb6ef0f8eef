import { parseAddress } from '../common/addresses.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import { withZone } from '../node/interfaces.ts';
import { call } from '../node/tcp-listener.ts';
import type { Question, Reply } from '../operator/messages.ts';
import type { Place } from './place.ts';

export interface AskOptions<Item = never> {
  signal?: AbortSignal | undefined;
  /** Gets what the handler pushes. */
  onItem?(item: Item): void;
  /** Called four times a second while the member is at work on the request. */
  onAlive?(): void;
}

const SYMPTOMS = {
  refused: 'refuses TCP connections',
  unreachable: 'cannot be reached over TCP',
  /** A member does this to a caller whose greeting it cannot open. */
  rejected: 'hung up before it answered',
  silent: 'is silent',
  blocked: 'runs, but its application is blocked',
  gone: 'hung up',
};

export class NoAnswer extends CoterieError {
  readonly symptom: keyof typeof SYMPTOMS;
  /** Whether the member had a request that may change something. */
  readonly mayHaveActed: boolean;

  constructor(address: string, symptom: keyof typeof SYMPTOMS, mayHaveActed: boolean) {
    const outcome = mayHaveActed ? '. It had the request, and may have acted on it or may yet' : '';
    super('NO_ANSWER', `The member at ${address} ${SYMPTOMS[symptom]}${outcome}`);
    this.symptom = symptom;
    this.mayHaveActed = mayHaveActed;
  }
}

const ONLY_READ = ['status', 'follow'];

/** One request to one member. It may take any time, as long as the member is never silent for the time-out. */
export function ask<Result, Item = never>(
  { nic, keyring, timeoutMs }: Place,
  address: string,
  question: Question,
  { signal, onItem, onAlive }: AskOptions<Item> = {},
): Promise<Result> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const { host = '', port = 0 } = parseAddress(address) ?? {};
    let stage: 'calling' | 'connected' | 'asked' = 'calling';
    let heardAt = 0;
    let blocked = false;

    const stream = call(withZone(host, nic), port, keyring, 'operator', () => {
      stream.onMessage = (reply) => onReply(reply as Reply);
    });
    const { socket } = stream;
    const fail = (error: unknown) => {
      reject(error);
      socket.destroy();
    };
    const giveUp = (symptom: NoAnswer['symptom']) =>
      fail(new NoAnswer(address, symptom, stage === 'asked' && !ONLY_READ.includes(question.request)));
    const onAbort = () => fail(signal?.reason);

    // This process may be the one that stalled, so it reads its socket before it blames the member.
    const silence = setTimeout(() => {
      const firedAt = performance.now();
      setImmediate(
        () => heardAt < firedAt && giveUp(stage === 'calling' ? 'unreachable' : blocked ? 'blocked' : 'silent'),
      );
    }, timeoutMs);
    const heard = () => {
      heardAt = performance.now();
      silence.refresh();
    };

    function onReply(reply: Reply): void {
      if (reply.type === 'blocked') {
        blocked = true;
        // Another member can be asked at once. One that has the question may yet answer it.
        return stage === 'asked' ? undefined : giveUp('blocked');
      }
      blocked = false;
      heard();
      if (reply.type === 'ready') {
        stage = 'asked';
        stream.send(question);
      } else if (reply.type === 'item') onItem?.(reply.item as Item);
      else if (reply.type === 'alive') onAlive?.();
      else if (reply.type === 'error') fail(new CoterieError(reply.code, reply.message));
      else if (reply.type === 'result') {
        resolve(reply.result as Result);
        socket.destroy();
      }
    }

    signal?.addEventListener('abort', onAbort);
    socket.on('connect', () => {
      stage = 'connected';
      heard();
    });
    socket.on('error', (error) => {
      if (stage === 'calling') giveUp(hasCode(error, 'ECONNREFUSED') ? 'refused' : 'unreachable');
    });
    socket.on('close', () => {
      clearTimeout(silence);
      signal?.removeEventListener('abort', onAbort);
      giveUp(stage === 'asked' ? 'gone' : 'rejected');
    });
  });
}
