// What the page's buttons do. An action comes as the words of the command, and src/client reads and judges both alike.
import type { Client } from '../client/client.ts';
import { COUNTER_ACTIONS } from '../client/counter.ts';
import { actOnCron, CRON_ACTIONS, cronStateOf } from '../client/cron.ts';
import { describeDrain, drainMember } from '../client/drain.ts';
import { checkConfirmation, force, namesIn, planForce, RISK } from '../client/force.ts';
import { changing } from '../client/override.ts';
import { policyOf } from '../client/policy.ts';
import {
  conditionOf,
  describeRetried,
  failedAgain,
  PROCESSOR_ACTIONS,
  type ProcessorAnswer,
} from '../client/processor.ts';
import { SINGLETON_ACTIONS, warningAfter } from '../client/singleton.ts';
import { readAction } from '../client/words.ts';
import { CoterieError, usageError } from '../common/errors.ts';
import type { CronAnswer } from '../operator/cron.ts';
import type { SingletonReport } from '../operator/inventory.ts';
import type { ProcessorChange } from '../operator/processors.ts';
import type { ResultOf } from '../operator/requests.ts';

/** As in `coterie COMMAND NAME WORDS...`. */
export interface Action {
  readonly command: keyof typeof COMMANDS;
  readonly name: string;
  readonly words: readonly string[];
  /** Of a singleton. */
  readonly kind?: string | undefined;
  /** What the operator was looking at: the run to abort, or the plan to force. If that has changed, nothing is done. */
  readonly seen?: string | undefined;
}

/** What an action came to. */
export interface Done {
  readonly message: string;
  readonly warning?: string | undefined;
  /** It was carried out, and did not help. */
  readonly failed?: boolean;
  /** Of a cron job. */
  readonly history?: CronAnswer['history'];
  /** What forcing would do. `seen` goes back with the confirmation. */
  readonly plan?: { readonly seen: string; readonly paragraphs: readonly string[] };
}

const COMMANDS = {
  async singleton({ asker }: Means, { name, kind, words }: Given): Promise<Done> {
    const change = readAction(SINGLETON_ACTIONS, words);
    const after = await asker.ask<SingletonReport>('singleton', { name, kind, change });
    const where = after.primaryProvider === null ? `nowhere: ${after.why}` : `on ${after.primaryProvider}`;
    return { message: `${name} runs ${where}. Its policy: ${policyOf(after)}`, warning: warningAfter(change, after) };
  },

  async counter({ asker }: Means, { name, words }: Given): Promise<Done> {
    const { value } = await asker.ask<ResultOf<'counter'>>('counter', {
      name,
      add: readAction(COUNTER_ACTIONS, words),
    });
    return { message: `${name} is now ${value}` };
  },

  async processor({ asker }: Means, { name, words }: Given): Promise<Done> {
    const change = readAction<ProcessorChange>(PROCESSOR_ACTIONS, words);
    const after = await asker.ask<ProcessorAnswer>('processor', { name, change });
    const isMine = ({ id }: { id: string }) => after.retriedIds?.includes(id);
    const sentences = [
      ...describeRetried({ ...after, retried: after.retried.filter(isMine) }),
      ...after.failed.filter(isMine).map(({ error }) => error),
      ...(after.redriven === undefined ? [] : [`Dead letters sent round again: ${after.redriven}`]),
    ];
    return {
      message: sentences.join('. ') || `The state of ${name}: ${conditionOf(after)}`,
      failed: failedAgain(after),
    };
  },

  async cron({ asker }: Means, { name, words, seen }: Given): Promise<Done> {
    const action = readAction(CRON_ACTIONS, words);
    const job = await asker.ask<CronAnswer>('cron', { name });
    if (!action) return { message: `${name} is ${cronStateOf(job)}`, history: job.history };
    const after = await actOnCron(asker, job, action, { scheduledAt: seen });
    const said = { run: `${name} has been asked to run`, abort: 'The run was told to end', remove: `Removed ${name}` };
    return { message: action === 'pause' || action === 'resume' ? `${name} is ${cronStateOf(after)}` : said[action] };
  },

  async drain({ client }: Means, { name, words }: Given): Promise<Done> {
    const undo = readAction({ undo: () => true }, words) ?? false;
    const { outcome, warning } = describeDrain(await drainMember(client, name, undo));
    return { message: outcome, warning };
  },

  /** With no words, it only tells the plan. */
  async 'force-primary'({ client }: Means, { words: [typed], seen }: Given): Promise<Done> {
    if (typed !== undefined) checkConfirmation(client, typed);
    const plan = await planForce(client);
    const { view, voters, notice } = plan;
    if (view.primary) throw new CoterieError('NOT_APPLIED', 'This view is primary already, so nothing was forced');
    const now = JSON.stringify([view.members.map(({ id }) => id), voters]);
    if (typed === undefined) {
      const paragraphs = [RISK, ...(notice ? [notice] : [])];
      return { message: `The view [${namesIn(view)}] is not primary. ${view.why}`, plan: { seen: now, paragraphs } };
    }
    if (seen !== now) throw new CoterieError('NOT_APPLIED', 'The members have changed, so nothing was forced');
    return { message: `The view [${namesIn(await force(client, plan))}] was forced to be primary` };
  },
};

interface Means {
  readonly client: Client;
  /** For requests to any member. */
  readonly asker: Pick<Client, 'ask'>;
}

type Given = Omit<Action, 'command'>;

/** Checks the shape of what a page has sent. */
export function readActionFrom({ command, name, words, kind, seen }: Record<string, unknown>): Action {
  const texts = [command, name, kind ?? '', seen ?? '', ...(Array.isArray(words) ? words : [undefined])];
  if (texts.every((text) => typeof text === 'string') && Object.hasOwn(COMMANDS, command as string)) {
    return { command, name, words, kind, seen } as Action;
  }
  throw usageError(`An action is { id, command, name, words }, where command is ${Object.keys(COMMANDS).join(', ')}`);
}

/** Carries an action out, as the command of that name would. */
export async function perform(client: Client, action: Action): Promise<Done> {
  const warnings: string[] = [];
  const asker = changing(client, (warning) => warnings.push(warning));
  const done = await COMMANDS[action.command]({ client, asker }, action);
  return { ...done, warning: [done.warning, ...warnings].filter(Boolean).join('. ') || undefined };
}
