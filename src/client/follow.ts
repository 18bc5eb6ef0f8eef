import type { Member } from '../channel/view.ts';
import { systemClock } from '../common/clock.ts';
import { hasCode } from '../common/errors.ts';
import { Scope } from '../common/scope.ts';
import { sleep } from '../common/wait.ts';
import type { Update } from '../operator/follow.ts';
import type { Client, Survey } from './client.ts';

const SURVEY_EVERY_MS = 2000;
const RETRY_MS = 100;

export interface Follower {
  /** Whether updates hold counters and locks. */
  readonly everything: boolean;
  onUpdate(update: Update): void;
  /** The member that gave the last update still runs, so that update is still current. */
  onAlive?(): void;
  onSurvey?(survey: Survey): void;
  /** No member answers. The search goes on. */
  onLost(error: Error): void;
}

/** Follows one member until the signal fires, and moves to another when it goes or a better view answers. */
export async function follow(client: Client, follower: Follower, signal: AbortSignal): Promise<void> {
  /** The next in line of the followed member's view. It takes over with no search, as a failover is what people watch for. */
  let heir: Member | undefined;
  let current = false;
  // A member that has yet to send its first update says nothing of the last member's.
  const onAlive = () => current && follower.onAlive?.();
  const onItem = (update: Update) => {
    current = true;
    const { members, answeredBy } = update.report;
    if (client.member === undefined) heir = members.find(({ id }) => id !== answeredBy.id);
    follower.onUpdate(update);
  };
  const look = async (signal: AbortSignal) => {
    const survey = await client.survey(signal, { brief: true });
    follower.onSurvey?.(survey);
    return { chosen: client.chosenIn(survey.views), views: survey.views };
  };
  const untilSurpassed = async (id: string, signal: AbortSignal) => {
    for (;;) {
      await sleep(systemClock, SURVEY_EVERY_MS, signal);
      const { chosen, views } = await look(signal);
      if (chosen.id === id || views[0].members.some((member) => member.id === id)) continue;
      heir = chosen;
      return;
    }
  };
  while (!signal.aborted) {
    const attached = new Scope(signal);
    try {
      const { id, address } = heir ?? (await look(signal)).chosen;
      heir = undefined;
      await Promise.race([
        // One member's end is no news, as long as another answers.
        client
          .askAt(address, 'follow', { everything: follower.everything }, { signal: attached.signal, onItem, onAlive })
          .catch(passOver),
        untilSurpassed(id, attached.signal),
      ]);
    } catch (error) {
      if (signal.aborted) return;
      passOver(error);
      follower.onLost(error as Error);
    } finally {
      attached.end();
      current = false;
    }
    if (!heir) await sleep(systemClock, RETRY_MS, signal);
  }
}

function passOver(error: unknown): void {
  if (!hasCode(error, 'NO_ANSWER')) throw error;
}
