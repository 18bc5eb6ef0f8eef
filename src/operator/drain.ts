import { CoterieError } from '../common/errors.ts';
import type { AnyChannel } from '../services/service.ts';
import { collectSingletons, processorsOf } from './inventory.ts';
import { shardsOf } from './shards.ts';

/** A request to the member itself, so that it needs no primary view. */
export interface DrainInput {
  memberId: string;
  undo: boolean;
}

/** The members of the view that take no work. */
export function drainsOf(channel: AnyChannel) {
  return channel.view.members.flatMap((member) => {
    const state = channel.drainStateOf(member);
    return state ? [{ member: member.name, memberId: member.id, state }] : [];
  });
}

/** Drains this member, or undoes that, and reports once it is done. A drain goes on if the operator hangs up. */
export async function operateDrain(channel: AnyChannel, { memberId, undo }: DrainInput, signal: AbortSignal) {
  const { self } = channel;
  if (memberId !== self.id) {
    throw new CoterieError('MEMBER_LEFT', `That member has gone, and ${self.name} has its address now`);
  }
  await (undo ? channel.undrain({ signal }) : channel.drain({ signal }));
  return {
    member: self.name,
    drained: channel.draining,
    /** The services that run nowhere now, as only drained members provide them. */
    stranded: undo ? [] : await strandedOn(channel),
  };
}

async function strandedOn(channel: AnyChannel): Promise<string[]> {
  const singletons = await collectSingletons(channel);
  const idle = processorsOf(channel).filter(({ active, workers }) => channel.lease && active && workers.length === 0);
  return [
    ...singletons.flatMap(({ kind, name, state }) => (state === 'drained' ? `${kind} ${name}` : [])),
    ...shardsOf(channel).flatMap(({ name, state }) => (state === 'drained' ? `shards ${name}` : [])),
    ...idle.map(({ name }) => `processor ${name}`),
  ];
}
