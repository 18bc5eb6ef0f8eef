import type { Channel } from '../channel/channel.ts';
import { decodePayload, encodePayload } from '../common/payload.ts';
import type { Reply } from '../operator/messages.ts';
import type { CallEvent, CallReply } from './calls.ts';

/** The application's side of operators' calls. Returns the function that takes their events. */
export function answerCalls(channel: Channel, post: (reply: CallReply) => void): (event: CallEvent) => void {
  const asked = new Map<number, AbortController>();
  channel.once('close', () => {
    for (const hungUp of asked.values()) hungUp.abort();
  });
  return (event) => {
    const { call } = event;
    const reply = (message: Reply) => post({ type: 'reply', call, reply: encodePayload(message) });
    // The operator asks only now, so nothing is left for a blocked application to act on when it wakes.
    if (event.type === 'ring') return reply({ type: 'ready' });
    if (event.type !== 'ask') {
      asked.get(call)?.abort();
      return void asked.delete(call);
    }
    const hungUp = new AbortController();
    const question = decodePayload(event.question);
    asked.set(call, hungUp);
    // Most members are never asked, so the code that answers is loaded with the first call.
    import('../operator/serve.ts')
      .then(({ serve }) => serve(channel, question, hungUp.signal, reply))
      .catch((err) => {
        channel.logger.error({ err }, 'An operator could not be served');
        reply({ type: 'error', code: 'INTERNAL', message: `The member could not serve the request: ${err}` });
      });
  };
}
