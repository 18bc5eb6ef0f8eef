import type { Timer } from '../context.ts';
import type { Layer } from '../layer.ts';
import type { Member, Peer } from '../view.ts';

/** DNS answers are often cached for 30 s, so a new member gets longer than that to be listed. */
const LISTED_WITHIN_MS = 45_000;

/**
 * With `quorum: 'seeds'`, the coordinator compares its primary view with the seeds. Silent electors that they no longer
 * list are retired from the next view. That is safe even if they run, as it takes a view that inherits.
 */
export class SeedCheck {
  retired: ReadonlySet<string> = new Set();
  private readonly layer: Layer;
  private readonly absenteeCheck: Timer;
  private readonly memberCheck: Timer;
  private members: readonly Member[] = [];
  private absentees: readonly Peer[] = [];

  constructor(layer: Layer) {
    const { context } = layer;
    const withRoll = (step: (roll: readonly string[] | undefined) => void) =>
      context.timer(() => context.host.callRoll(context.inTurn(step)));
    this.layer = layer;
    this.absenteeCheck = withRoll((roll) => this.retire(roll));
    this.memberCheck = withRoll((roll) => this.warnOfUnlisted(roll));
  }

  /** For each new view. Both lists are empty unless it is primary, and this member coordinates it. */
  install(members: readonly Member[], absentees: readonly Peer[]): void {
    const { context } = this.layer;
    if (context.settings.quorum.kind !== 'seeds') return;
    this.retired = new Set();
    this.members = members;
    this.absentees = absentees;
    this.absenteeCheck.cancel();
    this.memberCheck.cancel();
    if (absentees.length > 0) this.absenteeCheck.set(context.timeoutMs);
    if (members.length > 0) this.memberCheck.set(LISTED_WITHIN_MS);
  }

  private retire(roll: readonly string[] | undefined): void {
    const { layer, absentees } = this;
    this.retired = new Set(absentees.filter(({ address }) => roll?.includes(address) === false).map(({ id }) => id));
    if (this.retired.size > 0) layer.below.down({ type: 'reconsider' });
    else if (absentees.length > 0) this.absenteeCheck.set(layer.context.timeoutMs);
  }

  /** Were the listed ones to restart while cut off from such a member, they would not know of it. */
  private warnOfUnlisted(roll: readonly string[] | undefined): void {
    const unlisted = this.members.find(({ address }) => roll?.includes(address) === false);
    const message = "With quorum: 'seeds', the seeds should list every member";
    if (unlisted) this.layer.context.warnRarely({ member: unlisted.name, address: unlisted.address }, message);
  }
}
