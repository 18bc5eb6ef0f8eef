import { inspect } from 'node:util';
import type { Installed } from '../../protocols/events.ts';
import type { Cause } from '../../protocols/view.ts';
import { CoterieError } from '../common/errors.ts';

/** One channel in a cluster, usually one process. */
export interface Member {
  /** Random, and new each time that a process starts. */
  readonly id: string;
  /** The name for people, from the channel's `name` option. */
  readonly name: string;
  /** `host:port`. */
  readonly address: string;
  /** The member's `roles` option. */
  readonly roles: readonly string[];
  /** The member's `meta` option. */
  readonly meta: Readonly<Record<string, string>>;
}

export function freezeMember({ id, name, address, roles, meta }: Member): Member {
  return Object.freeze({ id, name, address, roles: Object.freeze([...roles]), meta: Object.freeze({ ...meta }) });
}

const badRecipient = (why: string) =>
  new CoterieError('INVALID_ARGUMENT', `A recipient is a member, or its id. ${why}`);

/** The member of the view that a caller named, by itself or by its id. */
export function recipient(
  to: Member | string | undefined,
  view: View,
  find: (id: string) => Member | undefined,
): Member {
  const id: unknown = typeof to === 'string' ? to : to?.id;
  if (typeof id !== 'string') throw badRecipient(`It is not ${inspect(to, { depth: 0 })}`);
  const member = find(id);
  if (member) return member;
  if (view.members.some(({ name }) => name === id)) throw badRecipient(`${id} is a member's name`);
  throw new CoterieError('MEMBER_LEFT', `${typeof to === 'string' ? `The id ${to}` : to?.name} is not in the view`);
}

const NOBODY = freezeMember({ id: '', name: '', address: '', roles: [], meta: {} });

/** Who is in the cluster. A member is the same object in every view that it stays in. */
export class View {
  /** Before `connect()` has resolved: id -1, and no members. */
  static readonly none = new View(-1, [], false, 'start', []);

  /** Higher in each later view of a member. */
  readonly id: number;
  /** Oldest first. */
  readonly members: readonly Member[];
  /** The oldest member, which runs view changes. */
  readonly coordinator: Member;
  /** How the view was installed. `channel.lease` says whether it may act now. */
  readonly primary: boolean;
  /** The members that were not in this member's previous view. */
  readonly joined: readonly Member[];
  /** The members of the previous view that are not in this one. */
  readonly left: readonly Member[];
  /**
   * Why this view replaced the previous one.
   * - `start`: it is the coordinator's first.
   * - `join`, `merge`: new processes came in, or another view did.
   * - `leave`, `crash`, `timeout`: a member closed, exited, or fell silent.
   * - `split`: members went on without the others, until they merge again.
   * - `link`: two members could not reach each other, so one was removed until they can.
   * - `refresh`: the members are the same, but the view became primary, or one began to vote.
   */
  readonly cause: Cause;

  private constructor(
    id: number,
    members: readonly Member[],
    primary: boolean,
    cause: Cause,
    before: readonly Member[],
  ) {
    const [was, is] = [new Set(before), new Set(members)];
    this.id = id;
    this.members = Object.freeze(members);
    this.coordinator = members[0] ?? NOBODY;
    this.primary = primary;
    this.joined = Object.freeze(members.filter((member) => !was.has(member)));
    this.left = Object.freeze(before.filter((member) => !is.has(member)));
    this.cause = cause;
    Object.freeze(this);
  }

  /** @internal */
  next({ view, cause }: Installed, known: (id: string) => Member | undefined): View {
    const members = view.members.map((member) => known(member.id) ?? freezeMember(member));
    return new View(view.id, members, view.primary, cause, this.members);
  }

  /** The coordinator, id, size and members, as in `[a|3] (2) [a, b]`. */
  toString(): string {
    const names = this.members.map((member) => member.name).join(', ');
    return `[${this.coordinator.name}|${this.id}] (${this.members.length}) [${names}]`;
  }
}
