import { expect, test } from 'vitest';
import { encode } from '../../protocols/codec.ts';
import { ENTRY_OVERHEAD_BYTES } from '../../protocols/registry/entry.ts';
import { handOut } from '../../protocols/registry/reconcile.ts';
import { Replica } from '../../protocols/registry/replica.ts';

const founding = 'founding';
const batchAt = (stamp: number, overhead?: number) => encode({ stamp, overhead, submissions: [] });

/** A replica whose journal is this list. */
function open(id: string, records: Uint8Array[]) {
  return new Replica(id, { replay: () => [...records], append: (record) => records.push(record) });
}

/** Five batches in data folder format 1, of which the first `from` are in a snapshot. */
function format1(from: number) {
  const batches = [1, 2, 3, 4, 5].slice(from).map((stamp) => encode(['batch', batchAt(stamp), stamp - 1]));
  return [encode(['image', { founding, epoch: 1, patch: { from, batches: [], token: from } }]), ...batches];
}

function catchUpOf(other: Replica, proposer: Replica) {
  const offers = [proposer, other].map(({ origin, position }, id) => ({
    member: { id: `${id}` },
    label: { ...origin, token: 0 },
    position,
  }));
  return handOut(proposer, offers, true).catchUpFor(offers[1].member).type;
}

test('digests that began at snapshots of format 1 are compared only once both members have committed since', () => {
  const journals = [format1(1), format1(2)];
  // Each records an attempt with its own log. Only b's is installed.
  for (const replica of journals.map((records) => open('first run', records))) {
    replica.adopt({ ...replica.image, epoch: 2 });
  }
  const [a, b] = journals.map((records) => open('second run', records));
  const commitIn = (replica: Replica) => {
    replica.append(batchAt(6, ENTRY_OVERHEAD_BYTES));
    replica.commit(6);
  };
  commitIn(b);
  expect(catchUpOf(a, b)).toBe('patch');
  commitIn(a);
  expect(catchUpOf(a, b)).toBe('diverged');
});

test('a proposer with a long tail sends none of it twice, and has those who lack it fetch it', () => {
  const [proposer, level, behind] = ['a', 'b', 'c'].map((id) => new Replica(id, undefined));
  const batch = Buffer.alloc(4 * 2 ** 20);
  for (let digest = 1; digest <= 8; digest++) for (const replica of [proposer, level]) replica.append(batch, digest);
  expect(proposer.patchFor(level.position, 0).batches.length).toBe(0);
  expect([catchUpOf(proposer, proposer), catchUpOf(behind, proposer)]).toEqual(['patch', 'fetch']);
});

test('a journal opens whose second image begins before its first', () => {
  const records = [];
  const replica = open('first run', records);
  replica.append(batchAt(1));
  for (const from of [1, 0]) {
    replica.adopt({
      founding,
      epoch: 2 - from,
      patch: { from, digest: replica.digestAt(from), batches: [], token: 0 },
    });
  }
  expect(open('second run', records).position).toEqual(replica.position);
});
