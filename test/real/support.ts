import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { INTERFACE, Network, whyNoHosts } from '../support/hosts.js';
import { ownCluster } from '../support/processes.ts';

/** So long that no wait in a test can be ended by a time-out, and a loaded machine causes none. */
export const PATIENT_MS = 600_000;

/** For tests of silence. A loaded machine may cause more views than the test does, so they look only at the outcome. */
export const HASTY_MS = 2000;

export const ON_HOST = { bind: INTERFACE, secret: 'a secret for the tests', port: 7800 };

export const noHosts = whyNoHosts() !== undefined;

export async function testHosts(count: number) {
  const network = await Network.create(count);
  onTestFinished(() => network.close());
  return network;
}

/** A process that runs member.js. */
export class Member {
  readonly child;
  readonly exited: Promise<number | string>;
  readonly #events = [];
  readonly #answers = [];
  /** What it has logged. */
  log = '';

  constructor(options: object, env: object, host = { spawn }) {
    const args = [join(import.meta.dirname, 'member.js'), JSON.stringify(options)];
    this.child = host.spawn(process.execPath, args, { env: { ...process.env, ...env } });
    this.exited = new Promise((resolve) => this.child.once('close', (code, signal) => resolve(code ?? signal)));
    this.child.stderr.on('data', (text) => {
      this.log += text;
    });
    createInterface(this.child.stdout).on('line', (line) => {
      const event = JSON.parse(line);
      if (event.answer) this.#answers[event.answer.id](event.answer.result);
      else this.#events.push(event);
    });
    onTestFinished(async ({ task }) => {
      await this.kill();
      if (task.result.state === 'fail') console.error(options, this.all('view'), this.all('refused'), this.log);
    });
  }

  /** Its events of one kind so far: view, message, token, written, refused or failed. */
  all(kind: string) {
    return this.#events.filter((event) => kind in event).map((event) => event[kind]);
  }

  get view() {
    return this.all('view').at(-1);
  }

  ask(command: string, ...args: unknown[]) {
    return new Promise((resolve) => {
      const id = this.#answers.push(resolve) - 1;
      this.child.stdin.write(`${JSON.stringify({ id, command, args })}\n`);
    });
  }

  /** Has it close its channel. Resolves to its exit code. */
  close() {
    this.child.stdin.end();
    return this.exited;
  }

  kill() {
    this.child.kill('SIGKILL');
    return this.exited;
  }
}

/** A cluster that no other test shares. `start` resolves once the member has a view, or has been refused. */
export function realCluster(common: object = {}) {
  const env = ownCluster();
  const start = async (name: string, options = {}, { host = undefined, ...moreEnv } = {}) => {
    const member = new Member(
      { name, failureTimeoutMs: PATIENT_MS, ...common, ...options },
      { ...env, ...moreEnv },
      host,
    );
    await expect.poll(() => member.view ?? member.all('refused')[0]).toBeDefined();
    return member;
  };
  return { env, start };
}

/** Waits until the members share a primary view of just themselves. */
export async function untilPrimary(...members: Member[]) {
  const shared = ({ view }) =>
    view?.primary && view.names === members[0].view.names && view.names.length === members.length;
  await expect.poll(() => members.every(shared)).toBe(true);
}

/** Waits until exactly one of the members leads, and resolves to it. */
export async function leaderAmong(...members: Member[]) {
  let leads: unknown[];
  const leaders = async () => {
    leads = await Promise.all(members.map((member) => member.ask('isLeader')));
    return leads.filter(Boolean).length;
  };
  await expect.poll(leaders).toBe(1);
  return members[leads.indexOf(true)];
}

/** Off loopback an exit is seen only over a connection that was answered, which comes a moment after the view. */
export async function untilWatching(...members: Member[]) {
  const watches = () => Promise.all(members.map((member) => member.ask('answeredWatches')));
  await expect.poll(watches).toEqual(members.map(() => members.length - 1));
}
