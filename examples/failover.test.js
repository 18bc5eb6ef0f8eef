// How to test your own failover logic: real channels and services, on virtual time. Run it with vitest.
import { Counter, Singleton } from 'coterie';
import { Simulation } from 'coterie/testing';
import { afterEach, beforeEach, expect, test } from 'vitest';

/** The code under test: one member sends numbered invoices. The simulator runs `channel.clock`. */
function invoicer(channel, send) {
  const numbers = new Counter(channel, 'invoices');
  let cancel;
  const start = ({ signal }) => {
    const next = async () => {
      const number = await numbers.increment({ signal }).catch(() => undefined);
      if (signal.aborted) return;
      if (number && singleton.isPrimary) send({ number, by: channel.self.name });
      cancel = channel.clock.after(1000, next);
    };
    cancel = channel.clock.after(0, next);
  };
  const singleton = new Singleton(channel, 'invoicer', { start, stop: () => cancel() });
}

let sim, sent, a, b, c;

beforeEach(async () => {
  sim = new Simulation({ seed: 1 });
  sent = [];
  [a, b, c] = ['a', 'b', 'c'].map((name) => sim.channel({ name }));
  for (const channel of [a, b, c]) {
    invoicer(channel, (invoice) => sent.push(invoice));
    await channel.connect('billing');
  }
  await sim.until(() => sent.length === 3);
});

afterEach(() => sim.close());

const senders = () => sent.map(({ by }) => by).join('');
const repeats = () => sent.length - new Set(sent.map(({ number }) => number)).size;

test('when the sender is killed, the next goes on at once', async () => {
  sim.crash(a);
  await sim.advance(50);
  expect(sent.at(-1)).toEqual({ number: 4, by: 'b' });
});

test('a sender that is cut off stops, and stays stopped when it is back', async () => {
  sim.partition([a], [b, c]);
  await sim.advance(10_000);
  sim.heal();
  await sim.advance(10_000);
  expect(a.view.members).toHaveLength(3);
  expect(senders()).toMatch(/^a+b+$/);
  expect(repeats()).toBe(0);
});

test('a sender that wakes from a long pause sends nothing more', async () => {
  sim.pause(a, 5000);
  await sim.advance(10_000);
  expect(senders()).toMatch(/^aaab+$/);
  expect(repeats()).toBe(0);
});
