/** @import { Action } from '../actions.ts' */
/** @import { Outcome } from '../outcomes.ts' */

const ANSWER_MS = 3000;
const RETRY_MS = 300;
/** How many requests in a row may go unanswered. */
const MAX_UNANSWERED = 3;

/**
 * `lost`: the console does not answer. It is safe to ask again with the same id.
 * @typedef {Exclude<Outcome, { state: 'pending' }> | { state: 'lost', message: string }} Answer
 */

/**
 * Asks until it has the outcome. The console acts once for each id, so nothing is done twice.
 * @param {string} id
 * @param {Action} action
 * @returns {Promise<Answer>}
 */
export async function send(id, action) {
  const body = JSON.stringify({ id, ...action });
  for (let unanswered = 0; unanswered < MAX_UNANSWERED; ) {
    const outcome = await post(body).catch(() => undefined);
    if (outcome && outcome.state !== 'pending') return outcome;
    unanswered = outcome ? 0 : unanswered + 1;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  return { state: 'lost', message: 'The console does not answer' };
}

/** @type {(body: string) => Promise<Outcome>} */
async function post(body) {
  const response = await fetch('actions', { method: 'POST', body, signal: AbortSignal.timeout(ANSWER_MS) });
  return response.json();
}
