// The cluster thread's program. It runs the stacks of all channels of the process.

import { type MessagePort, parentPort } from 'node:worker_threads';
import { followClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { guardHeap } from './heap-guard.ts';
import { Link, type Post } from './link.ts';
import { keepRehearsing } from './rehearsal/rehearsal.ts';
import type { ToThread } from './wire.ts';

type Open = Extract<ToThread, { type: 'open' }>;

const port = parentPort as MessagePort;
const links = new Map<number, Link>();
let failure: CoterieError | undefined;
let rehearsing = false;

const post: Post = (message, transfer) => {
  port.postMessage(message, transfer);
  if (message.type !== 'batch') return;
  if (message.notices.some(({ type }) => type === 'released' || type === 'not-opened')) links.delete(message.link);
};

function open(message: Open): void {
  // A thread has its own copy of the environment, and the application may have changed its since the last channel.
  for (const name of Object.keys(process.env)) if (!(name in message.environment)) delete process.env[name];
  Object.assign(process.env, message.environment);
  const link = new Link(message, post);
  links.set(message.link, link);
  if (failure) link.stack.fail(failure);
  // A guest is a script, which is gone before anyone fails over.
  if (rehearsing || message.setup.config.guest) return;
  rehearsing = true;
  void keepRehearsing(message.setup.config);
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
  else link.take(message.commands);
}

process.on('uncaughtException', (error) => fail(`failed: ${error}`, error));
process.on('unhandledRejection', (error) => fail(`failed: ${error}`, error));
guardHeap(fail);
port.on('message', take);
post({ type: 'ready' });
