import type { LogMethod } from '../../protocols/log.ts';
import { defaultLayers } from '../../protocols/stack.ts';
import type { Delivery, Notice } from '../channel/boundary.ts';
import { defer } from '../common/clock.ts';
import type { Level } from '../common/logger.ts';
import { type FromStack, NodeStack, type OpenEndpoint, type ToStack } from './node-stack.ts';
import { type Parcel, pack, unpack } from './parcel.ts';
import { type FromThread, flattenErrors, type ToThread } from './wire.ts';

/** What a link is made from. */
export type LinkSetup = Pick<Extract<ToThread, { type: 'open' }>, 'link' | 'setup' | 'levels'>;

/** Sends a message to the application's thread. */
export type Post = (message: FromThread, transfer?: ArrayBuffer[]) => void;

/** The thread's end of one channel: its stack. What that says in one turn of the event loop goes as one batch. */
export class Link {
  readonly stack: NodeStack;
  /** Those at which the application's logger writes. */
  levels: readonly Level[];
  readonly #link: number;
  readonly #post: Post;
  #batch: { notices: Notice[]; deliveries: Delivery[] } | undefined;

  constructor({ link, setup, levels }: LinkSetup, post: Post, open?: OpenEndpoint) {
    this.#link = link;
    this.#post = post;
    this.levels = levels;
    const logAt =
      (level: Level): LogMethod =>
      (fields, message) => {
        if (this.levels.includes(level)) post({ type: 'log', link, level, fields: flattenErrors(fields), message });
      };
    const logger = { debug: logAt('debug'), info: logAt('info'), warn: logAt('warn'), error: logAt('error') };
    const config = { ...setup.config, logger, layers: defaultLayers };
    this.stack = new NodeStack({ ...setup, config }, (message) => this.#add(message), open);
  }

  /** Takes a batch of the application's commands. */
  take(commands: Parcel<ToStack>): void {
    for (const command of unpack(commands)) this.stack.take(command);
  }

  #add(message: FromStack): void {
    if ('call' in message) return this.#post({ type: 'call', link: this.#link, event: message });
    if (!this.#batch) defer(() => this.#flush());
    this.#batch ??= { notices: [], deliveries: [] };
    this.#batch.notices.push(...message.notices.map(flattenErrors));
    this.#batch.deliveries.push(...message.deliveries);
    // The packets that follow a view are many, and the application should not wait for them.
    if (message.deliveries.some(({ type }) => type === 'view')) this.#flush();
  }

  #flush(): void {
    if (!this.#batch) return;
    const { notices, deliveries } = this.#batch;
    const parcel = pack(deliveries);
    this.#batch = undefined;
    this.#post({ type: 'batch', link: this.#link, notices, deliveries: parcel }, [parcel.packed]);
  }
}
