import type { OperatorCall } from '../channel/operator.ts';
import { CoterieError } from '../common/errors.ts';
import { explain } from '../services/remote-error.ts';
import type { AnyChannel } from '../services/service.ts';
import type { Question, Reply } from './messages.ts';
import { type Request, requests } from './requests.ts';

/** Answers one operator's question. The last reply is a result or an error. This module is loaded with the first call. */
export async function serve(
  channel: AnyChannel,
  question: unknown,
  signal: AbortSignal,
  reply: (reply: Reply) => void,
) {
  const call = { signal, push: (item: unknown) => reply({ type: 'item', item }) };
  try {
    reply({ type: 'result', result: await answer(channel, question as Question, call) });
  } catch (err) {
    const known = err instanceof CoterieError;
    if (!known) channel.logger.error({ err }, "An operator's request failed");
    reply({ type: 'error', code: known ? err.code : 'INTERNAL', message: known ? err.message : explain(err) });
  }
}

/** The result of one request, or a promise of it. */
export function answer(channel: AnyChannel, question: Question, call: OperatorCall): unknown {
  if (typeof question?.request !== 'string') throw new CoterieError('INVALID_ARGUMENT', 'That is not a request');
  const { request, input } = question;
  const standard: Record<string, Request> = requests;
  if (Object.hasOwn(standard, request)) return standard[request]?.(channel, input as never, call);
  const handler = channel.operator.handlerOf(request);
  if (handler) return handler(input as never, call);
  throw new CoterieError('NO_HANDLER', `${channel.self.name} does not answer the request ${request}`);
}
