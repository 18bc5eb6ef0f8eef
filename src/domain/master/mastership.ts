import type { Lease } from '../../channel/lease.ts';
import { Scope } from '../../common/scope.ts';
import { type Board, type Domain, KEYS } from '../board.ts';
import type { Keeper } from '../copy/keeper.ts';
import type { Settings } from '../options.ts';
import { elect } from './election.ts';
import type { Push } from './push.ts';
import { Reign } from './reign.ts';

export interface Office {
  /** Before this host counts as master. */
  open(signal: AbortSignal): Promise<void>;
  /** Before the next one can. */
  close(): void;
}

/**
 * Takes the seat when the rules elect this host, and gives it up when they no longer do. The claim is one
 * transaction with the check that the configuration is still the one on this host's disk.
 */
export class Mastership {
  readonly #board: Board;
  readonly #keeper: Keeper;
  readonly #settings: Settings;
  readonly #office: Office | undefined;
  #held: { reign: Reign; lease: Lease } | undefined;

  constructor(board: Board, keeper: Keeper, settings: Settings, office: Office | undefined) {
    this.#board = board;
    this.#keeper = keeper;
    this.#settings = settings;
    this.#office = office;
  }

  /** Reads the clock. */
  get reign(): Reign | undefined {
    const held = this.#held;
    return held?.lease.valid && !held.reign.term.signal.aborted ? held.reign : undefined;
  }

  /** One try for the seat, and the term that follows. */
  async contend(push: Push | undefined): Promise<void> {
    const { channel, closing } = this.#board;
    const sits = ({ seat }: Domain) => seat?.owner === channel.self.id;
    await this.#board.until((domain) => sits(domain) || this.#mayClaim(domain));
    const { lease } = channel;
    const { latest } = this.#board;
    if (!lease) return;
    if (sits(latest)) {
      // From a term that is over, or a claim whose answer was lost.
      const mine = { key: KEYS.seat, version: latest.seat?.version };
      return void (await channel.registry.transact({ if: [mine], delete: [KEYS.seat] }, { signal: closing }));
    }
    const scope = new Scope(lease.signal, closing);
    try {
      const token = await this.#claim(push?.pending ? push : undefined, scope.signal);
      if (token !== undefined) await this.#hold(token, lease, scope);
    } catch (error) {
      if (!scope.signal.aborted) throw error;
    } finally {
      scope.end();
      this.#held = undefined;
      this.#office?.close();
      this.#board.wake();
    }
  }

  #wins(domain: Domain): boolean {
    return elect(domain).winner?.id === this.#board.channel.self.id;
  }

  #mayClaim(domain: Domain): boolean {
    return domain.incumbent === undefined && this.#keeper.checked && this.#wins(domain);
  }

  async #claim(push: Push | undefined, signal: AbortSignal): Promise<number | undefined> {
    await push?.prepare(this.#keeper.store, signal);
    const domain = this.#board.latest;
    push?.check(domain);
    if (!this.#mayClaim(domain)) return undefined;
    const pushed = push?.transaction(domain);
    const conditions = [
      { key: KEYS.seat, version: domain.seat?.version },
      { key: KEYS.config, version: domain.stamp || undefined },
    ];
    const token = await this.#board.channel.registry.transact(
      {
        if: [...conditions, ...(pushed?.if ?? [])],
        put: [{ key: KEYS.seat, value: null, owned: true }, ...(pushed?.put ?? [])],
      },
      { signal },
    );
    if (token !== undefined) push?.done();
    this.#board.wake();
    return token;
  }

  async #hold(token: number, lease: Lease, { signal }: Scope): Promise<void> {
    const board = this.#board;
    const deposed = (domain: Domain) => domain.seat?.version !== token || !this.#wins(domain);
    await board.until((domain) => this.#keeper.written?.stamp === domain.stamp || deposed(domain), signal);
    if (deposed(board.latest)) return;
    await this.#office?.open(signal);
    const reign = new Reign(board, this.#keeper.store, this.#settings, { token, signal });
    this.#held = { reign, lease };
    board.wake();
    await Promise.race([board.until(deposed, signal), reign.prune()]);
  }
}
