// ReplicatedState: all members end with one list of updates, with none twice, and no merge loses one that resolved.
import assert from 'node:assert';
import { type Channel, type Member, ReplicatedState } from '../../../src/index.ts';
import type { Run } from '../run.ts';
import type { Extra } from '../workload.ts';

export class State implements Extra {
  readonly #run: Run;
  readonly #members = new Map();
  #resolved: { update: number; sentAt: number; witnesses: readonly Member[] }[] = [];
  #made = 0;

  /** A primary side with no member that has the state may start anew. */
  static fits = ({ bystander }: Run) => bystander === undefined;

  constructor(run: Run) {
    this.#run = run;
  }

  start(channel: Channel) {
    const member = { updates: [], state: undefined };
    member.state = new ReplicatedState(channel, 'updates', {
      apply: (update) => member.updates.push(update),
      // A run may end every member that has it.
      volatile: true,
      snapshot: () => [...member.updates],
      async restore(pieces) {
        const fresh = [];
        for await (const update of pieces) fresh.push(update);
        member.updates = fresh;
      },
    });
    this.#members.set(channel, member);
    // A founding may end the state, and `volatile` lets a primary view go on without those that had an update.
    channel.on('reset', () => {
      const states = this.#statesIn(channel);
      this.#resolved = this.#resolved.filter(({ update }) => {
        const holders = states.filter((updates) => updates.includes(update)).length;
        // With wrong clocks, any of the states may pass for the newest.
        return holders > 0 && (this.#run.goodClocks || holders === states.length);
      });
    });
    channel.on('view', ({ primary }) => {
      if (!primary) return;
      const states = this.#statesIn(channel);
      const survives = ({ update, witnesses }) =>
        witnesses.some(({ id }) => channel.member(id)) || states.some((updates) => updates.includes(update));
      this.#resolved = states.length > 0 ? this.#resolved.filter(survives) : [];
    });
    return undefined;
  }

  /** What each member of this one's view has applied, if anything. */
  #statesIn(channel: Channel) {
    const present = [...this.#members].filter(([{ self }]) => channel.member(self.id));
    return present.map(([, { updates }]) => updates).filter((updates) => updates.length > 0);
  }

  async act(channel: Channel, wait) {
    const [update, sentAt] = [++this.#made, this.#run.sim.now];
    await this.#members.get(channel).state.send(update, wait);
    this.#resolved.push({ update, sentAt, witnesses: channel.view.members });
  }

  async finish() {
    const { running, recorder } = this.#run;
    const members = running.map((channel) => this.#members.get(channel));
    const same = () => members.every(({ state, updates }) => state.current && `${updates}` === `${members[0].updates}`);
    assert(await this.#run.settle(60_000, same), `The states differ: ${members.map(({ updates }) => `[${updates}]`)}`);
    const [{ updates }] = members;
    assert.equal(new Set(updates).size, updates.length, `An update was applied twice: ${updates}`);
    // The state is in memory, so it may go with the processes that had it.
    const ends = [...recorder.members]
      .filter(([channel]) => !running.includes(channel))
      .map(([, { endedAt }]) => endedAt);
    const lost = this.#resolved.find(({ update, sentAt }) => sentAt > Math.max(...ends) && !updates.includes(update));
    assert(!lost, `The update ${lost?.update} resolved, and was lost`);
  }
}
