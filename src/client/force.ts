import type { Member } from '../channel/view.ts';
import { CoterieError, hasCode, usageError } from '../common/errors.ts';
import type { DomainStatus } from '../domain/status.ts';
import type { Report } from '../operator/report.ts';
import type { ResultOf } from '../operator/requests.ts';
import type { Client, Survey } from './client.ts';

/** Members are asked this many at a time. */
const ASKED_AT_ONCE = 32;

/** What an operator must know before forcing a view. */
export const RISK =
  'Force a view only if the missing members are gone for good. If any still run, there will be two leaders, and ' +
  'singletons and locks will be held twice. Writes that only they had are lost, so counters may repeat values.';

/** Forcing a view beside a primary one would make two leaders. */
function refuseBesidePrimary([best]: Survey['views']): void {
  if (best.primary) throw new CoterieError('NOT_APPLIED', `The view [${namesIn(best)}] is primary, so none was forced`);
}

/** The members of a view, for messages. */
export const namesIn = ({ members }: Report) => members.map(({ name }) => name).join(', ');

/** What forcing would do, for the operator to confirm. There is nothing to do if its view is primary. */
export interface ForcePlan extends Partial<ForcedVoters> {
  readonly view: Report;
  /** Of the member to ask. */
  readonly address: string;
}

/** Plans to force the view of `--member`, or else the only one. It rejects if that would be unsafe or unclear. */
export async function planForce(client: Client): Promise<ForcePlan> {
  const { views } = await client.survey();
  const { id, address } = client.chosenIn(views);
  const view = views.find(({ members }) => members.some((member) => member.id === id)) as Report;
  if (view.primary) return { view, address };
  refuseBesidePrimary(views);
  if (views.length > 1 && client.member === undefined) {
    const coordinators = views.map(({ coordinator }) => coordinator).join(', ');
    throw usageError(`Several views answered. Choose one with --member: ${coordinators}`);
  }
  return { view, address, ...(await votersAfterForcing(client, view)) };
}

/** An operator confirms by typing the cluster's name. */
export function checkConfirmation({ place }: Client, typed: string): void {
  if (typed.trim() === place.cluster) return;
  throw usageError("Not confirmed with the cluster's name, so nothing was forced");
}

/** Forces the view of the plan, and no other. It looks again first, as the operator may have taken minutes. */
export async function force(client: Client, { view, address, voters }: ForcePlan): Promise<Report> {
  refuseBesidePrimary((await client.survey()).views);
  return client.askAt<Report>(address, 'forcePrimary', { memberIds: view.members.map(({ id }) => id), voters });
}

/** Who votes once a view has been forced. */
export interface ForcedVoters {
  /** For the request `forcePrimary`, so that it does just what the operator was told. */
  readonly voters: readonly string[];
  /** The same in plain words. */
  readonly notice: string;
}

/**
 * In a domain the candidates vote, and elsewhere those that their own option `voters` names, or else all that have a
 * data folder. Undefined for a cluster without `voters`. It rejects if forcing would lead nowhere.
 */
export async function votersAfterForcing(client: Client, view: Report): Promise<ForcedVoters | undefined> {
  if (!(await client.askAt<ResultOf<'voting'>>(view.answeredBy.address, 'voting'))) return undefined;
  const withDisks: NonNullable<Awaited<ReturnType<typeof askAbout>>>[] = [];
  for (let start = 0; start < view.members.length; start += ASKED_AT_ONCE) {
    const asked = view.members.slice(start, start + ASKED_AT_ONCE).map((member) => askAbout(client, member));
    withDisks.push(...(await Promise.all(asked)).filter((member) => member !== undefined));
  }
  const refuse = (why: string) => new CoterieError('NOT_APPLIED', `Nothing was forced. ${why}`);
  if (withDisks.length === 0) throw refuse(`None of ${namesIn(view)} has a data folder. Start a member that has one`);
  const chosen = withDisks.filter(({ role, named }) => (role ? role !== 'ordinary' : named));
  if (chosen.length === 0 && withDisks.some(({ role }) => role)) {
    const promote = 'promote a backup: start it as the only voter, with fixed and promote';
    throw refuse(`No candidate of the domain is here, so it would have no master. Start one, or ${promote}`);
  }
  const voters = (chosen.length > 0 ? chosen : withDisks).map(({ name }) => name);
  const others = withDisks.flatMap(({ name }) => (voters.includes(name) ? [] : name));
  const sentences = [
    `Afterwards the voters are: ${voters.join(', ')}.`,
    others.length > 0 && `These have a data folder, and will not vote: ${others.join(', ')}.`,
    voters.length < 3 && 'To survive the loss of one, add more with `coterie voters add NAME` until there are three.',
  ];
  return { voters, notice: sentences.filter(Boolean).join(' ') };
}

/** Undefined for a member with no data folder. `role` is set if it is a host of a domain. */
async function askAbout(client: Client, { name, address }: Member) {
  const voting = await client.askAt<ResultOf<'voting'>>(address, 'voting');
  if (!voting?.hasDisk) return undefined;
  const host = await client.askAt<DomainStatus>(address, 'domain.status').catch((error) => {
    if (!hasCode(error, 'NO_HANDLER')) throw error;
  });
  return { name, named: voting.named, role: host?.role };
}
