import type { Cancel } from '../../../protocols/host.ts';
import type { Member } from '../../channel/view.ts';
import { CoterieError, hasCode } from '../../common/errors.ts';
import type { AnyChannel } from '../service.ts';
import type { Client } from './client.ts';

export interface Task {
  readonly id: string;
  readonly argument: unknown;
  attempt: number;
  /** Its request, once it has been sent. */
  requestId?: number;
  resolve(value: unknown): void;
  reject(error: Error): void;
}

/** What a member last said of its places: nothing yet, none is free, or it lacks the handler. */
type Availability = 'asked' | 'busy' | 'unable';

/**
 * The submitted tasks of one handler. They wait here, not at a member, so that each goes to the first place that
 * comes free. Members are asked in turn, and a busy one keeps the reservation.
 */
export class Dispatcher {
  readonly #channel: AnyChannel;
  readonly #client: Client;
  readonly #method: string;
  readonly #label: string;
  /** Those that must run again go first. */
  readonly #again = new Set<Task>();
  readonly #fresh = new Set<Task>();
  readonly #availabilities = new Map<Member, Availability>();
  #turn: number;
  #closed = false;
  #cancelRecheck: Cancel | undefined;

  constructor(channel: AnyChannel, client: Client, service: string, method: string) {
    this.#channel = channel;
    this.#client = client;
    this.#method = method;
    this.#label = `${service}.${method}`;
    this.#turn = Math.floor(channel.random() * 2 ** 16);
  }

  add(task: Task): void {
    this.#fresh.add(task);
    this.#recheck();
  }

  withdraw(task: Task): void {
    if (this.#fresh.delete(task) || this.#again.delete(task)) this.seek();
    else if (task.requestId) this.#client.cancel(task.requestId);
  }

  /** Asks as many members as there are tasks waiting. A blocked one does not count, as its answer may take long. */
  seek(): void {
    const { blocked } = this.#channel;
    const { members } = this.#channel.view;
    const availabilities = this.#availabilities;
    const waiting = this.#again.size + this.#fresh.size;
    if (waiting === 0) return this.#cancelRecheck?.();
    let asked = [...availabilities].filter(
      ([{ id }, availability]) => availability === 'asked' && !blocked.has(id),
    ).length;
    for (let step = 0; step < members.length && asked < waiting; step++) {
      const member = members[this.#turn++ % members.length] as Member;
      if (availabilities.has(member)) continue;
      this.#reserve(member);
      if (!blocked.has(member.id)) asked++;
    }
    if (members.every((member) => availabilities.get(member) === 'unable')) {
      this.#rejectAll(new CoterieError('NO_HANDLER', `No member has a handler ${this.#label}`));
    }
  }

  close(error: Error): void {
    this.#closed = true;
    this.#rejectAll(error);
  }

  #rejectAll(error: Error): void {
    for (let task = this.#next(); task; task = this.#next()) task.reject(error);
    this.#cancelRecheck?.();
  }

  #reserve(member: Member): void {
    const id = this.#client.nextId();
    const note = (availability: Availability | undefined) => {
      if (availability) this.#availabilities.set(member, availability);
      else this.#availabilities.delete(member);
      if (availability === 'unable') this.#recheckLater();
      this.seek();
    };
    const reject = (error: Error) => {
      if (!isAbsence(error)) this.#rejectAll(error);
      note(this.#channel.member(member.id) === member ? 'unable' : undefined);
    };
    const progress = (step: 'busy' | 'granted') => {
      if (step === 'granted') this.#handOver(member, id);
      note(step === 'busy' ? step : undefined);
    };
    this.#availabilities.set(member, 'asked');
    this.#client.ask(['reserve', id, this.#method], { member, resolve() {}, reject, progress });
  }

  #handOver(member: Member, id: number): void {
    const task = this.#next();
    if (!task) return void this.#client.cancel(id);
    const reject = (error: Error) => {
      if (this.#closed || !isAbsence(error)) return task.reject(error);
      this.#again.add(task);
      this.#recheck();
    };
    task.requestId = id;
    this.#client.ask(['task', id, task.argument, task.id, ++task.attempt], { member, resolve: task.resolve, reject });
  }

  #next(): Task | undefined {
    const queue = this.#again.size > 0 ? this.#again : this.#fresh;
    const [task] = queue;
    if (task) queue.delete(task);
    return task;
  }

  /** A member may have made its service since it was asked. */
  #recheck(): void {
    for (const [member, availability] of this.#availabilities)
      if (availability === 'unable') this.#availabilities.delete(member);
    this.seek();
  }

  #recheckLater(): void {
    this.#cancelRecheck?.();
    this.#cancelRecheck = this.#channel.clock.after(this.#channel.failureTimeoutMs / 4, () => this.#recheck());
  }
}

/** Whether the member or its service is gone, so that another may do. */
function isAbsence(error: Error): boolean {
  return error instanceof CoterieError && hasCode(error, 'MEMBER_LEFT', 'NO_HANDLER', 'CLOSED');
}
