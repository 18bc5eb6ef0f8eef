import type { OperatorCall } from '../channel/operator.ts';
import { CoterieError } from '../common/errors.ts';
import type { SealedStream } from '../node/sealed-stream.ts';
import { explain } from '../services/remote-error.ts';
import type { AnyChannel } from '../services/service.ts';
import { ALIVE_EVERY_MS, type Question, type Reply } from './messages.ts';
import { type Request, requests } from './requests.ts';

/** An operator who reads nothing, say a suspended `coterie watch`, may cost a member this much. */
const MAX_UNREAD_BYTES = 4 * 2 ** 20;

/** The member's side of one operator connection. This module is loaded when the first one arrives. */
export function serve(channel: AnyChannel, stream: SealedStream): void {
  const { socket } = stream;
  const hungUp = new AbortController();
  const reply = (message: Reply) => {
    if (socket.writableLength > MAX_UNREAD_BYTES) stream.reset();
    if (socket.writable) stream.send(message);
  };
  if (socket.destroyed) return;
  const pulse = setInterval(reply, ALIVE_EVERY_MS, { type: 'alive' });
  socket.once('close', () => {
    clearInterval(pulse);
    hungUp.abort();
  });
  stream.onMessage = async (question) => {
    stream.onMessage = () => {};
    const call = { signal: hungUp.signal, push: (item: unknown) => reply({ type: 'item', item }) };
    try {
      reply({ type: 'result', result: await answer(channel, question as Question, call) });
    } catch (err) {
      const known = err instanceof CoterieError;
      if (!known) channel.logger.error({ err }, "An operator's request failed");
      reply({ type: 'error', code: known ? err.code : 'INTERNAL', message: known ? err.message : explain(err) });
    }
    socket.end();
  };
  reply({ type: 'ready' });
}

function answer(channel: AnyChannel, question: Question, call: OperatorCall): unknown {
  if (typeof question?.request !== 'string') throw new CoterieError('INVALID_ARGUMENT', 'That is not a request');
  const { request, input } = question;
  const standard: Record<string, Request> = requests;
  if (Object.hasOwn(standard, request)) return standard[request]?.(channel, input as never, call);
  const handler = channel.operator.handlerOf(request);
  if (handler) return handler(input as never, call);
  throw new CoterieError('NO_HANDLER', `${channel.self.name} does not answer the request ${request}`);
}
