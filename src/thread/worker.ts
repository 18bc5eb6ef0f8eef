// The cluster thread's program. It runs the stacks of all channels of the process.

import { type MessagePort, parentPort } from 'node:worker_threads';
import type { LogMethod } from '../../protocols/log.ts';
import { defaultLayers } from '../../protocols/stack.ts';
import type { Delivery, Notice } from '../channel/boundary.ts';
import { defer, followClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import type { Level } from '../common/logger.ts';
import { guardHeap } from './heap-guard.ts';
import { type FromStack, NodeStack } from './node-stack.ts';
import { pack, unpack } from './parcel.ts';
import { type FromThread, flattenErrors, type ToThread } from './wire.ts';

type Open = Extract<ToThread, { type: 'open' }>;

const port = parentPort as MessagePort;
const links = new Map<number, Link>();
let failure: CoterieError | undefined;

const post = (message: FromThread, transfer?: ArrayBuffer[]) => port.postMessage(message, transfer);

/** One channel's stack. What it says in one turn of the event loop goes as one batch. */
class Link {
  readonly stack: NodeStack;
  /** Those at which the application's logger writes. */
  levels: readonly Level[];
  readonly #link: number;
  #batch: { notices: Notice[]; deliveries: Delivery[] } | undefined;

  constructor({ link, setup, levels }: Open) {
    this.#link = link;
    this.levels = levels;
    const logAt =
      (level: Level): LogMethod =>
      (fields, message) => {
        if (this.levels.includes(level)) post({ type: 'log', link, level, fields: flattenErrors(fields), message });
      };
    const logger = { debug: logAt('debug'), info: logAt('info'), warn: logAt('warn'), error: logAt('error') };
    const config = { ...setup.config, logger, layers: defaultLayers };
    this.stack = new NodeStack({ ...setup, config }, (message) => this.#add(message));
  }

  #add(message: FromStack): void {
    if ('call' in message) return post({ type: 'call', link: this.#link, event: message });
    if (!this.#batch) defer(() => this.#flush());
    this.#batch ??= { notices: [], deliveries: [] };
    this.#batch.notices.push(...message.notices.map(flattenErrors));
    this.#batch.deliveries.push(...message.deliveries);
  }

  #flush(): void {
    const { notices = [], deliveries = [] } = this.#batch ?? {};
    const parcel = pack(deliveries);
    this.#batch = undefined;
    post({ type: 'batch', link: this.#link, notices, deliveries: parcel }, [parcel.packed]);
    if (notices.some(({ type }) => type === 'released' || type === 'not-opened')) links.delete(this.#link);
  }
}

function open(message: Open): void {
  // A thread has its own copy of the environment, and the application may have changed its since the last channel.
  for (const name of Object.keys(process.env)) if (!(name in message.environment)) delete process.env[name];
  Object.assign(process.env, message.environment);
  const link = new Link(message);
  links.set(message.link, link);
  if (failure) link.stack.fail(failure);
}

/**
 * The thread must not end before its channels have stopped what they run: its sockets would close, and the others
 * would take that for proof that the whole process has ended. So it only falls silent, as one failed stack does.
 */
function fail(why: string, cause?: unknown): void {
  failure ??= new CoterieError('INTERNAL', `The cluster thread ${why}`, { cause });
  post({ type: 'broken' });
  for (const { stack } of links.values()) stack.fail(failure);
}

function take(message: ToThread): void {
  if (message.type === 'clock') return followClock(message.reading);
  if (message.type === 'open') return open(message);
  if (message.type === 'stop') return fail('was told to terminate');
  const link = links.get(message.link);
  if (!link) return;
  if (message.type === 'levels') link.levels = message.levels;
  else for (const command of unpack(message.commands)) link.stack.take(command);
}

process.on('uncaughtException', (error) => fail(`failed: ${error}`, error));
process.on('unhandledRejection', (error) => fail(`failed: ${error}`, error));
guardHeap(fail);
port.on('message', take);
post({ type: 'ready' });
