// What members spend on one that has fallen silent.
import { expect, test, vi } from 'vitest';
import { Outbox } from '../../protocols/reliable/outbox.ts';
import { cluster, LAN, primary, simulate } from '../support/cluster.ts';
import { Wiretap } from '../support/wiretap.ts';

test('in a large view, an alarm pings those who answer no more often than a heartbeat would', async () => {
  const [sim, tap] = [simulate(), new Wiretap()];
  const [a, ...rest] = await cluster(sim, 'abcdefghijklmnopqrst', { ...LAN, quorum: 11, stack: tap.stack });
  const beatMs = a.failureTimeoutMs / 8;
  const times = [];
  tap.onFrame = ({ at, from, frame }) => {
    if (frame.type === 'ping' && frame.view === a.view.id && from === 'b' && at === 't') times.push(sim.now);
  };
  sim.crash(a, { silent: true });
  await sim.until(() => primary(rest));
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  expect(gaps.length).toBeGreaterThan(1);
  expect(Math.min(...gaps)).toBeGreaterThanOrEqual(beatMs);
});

test('a stream to a silent member sleeps between its probes', async () => {
  const sim = simulate();
  const [a, , c] = await cluster(sim, 'abc', { ...LAN, quorum: 2 });
  const [ticks, probes] = [vi.spyOn(Outbox.prototype, 'tick'), vi.spyOn(Outbox.prototype, 'probe')];
  sim.crash(c, { silent: true });
  await a.send('hello', { to: c.self });
  await sim.advance(0.75 * a.failureTimeoutMs);
  expect(probes.mock.calls.length).toBeGreaterThan(5);
  expect(ticks.mock.calls.length).toBeLessThan(4 * probes.mock.calls.length);
});
