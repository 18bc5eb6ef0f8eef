// Format 1 of the data folder differs only in the note `history`. Its records are read as they are.
import { decode, encode } from '../../protocols/codec.ts';
import type { HistoryNote } from '../../protocols/primary/history.ts';
import type { Configuration, PrimaryRecord } from '../../protocols/primary/messages.ts';

interface Record1 {
  id: number;
  members: string[];
  terms: Omit<Configuration, 'disks' | 'backingMs'> & { seats: Configuration['disks']; promiseMs: number };
}

export function migrateNotes(notes: Map<string, Uint8Array>): void {
  const note = notes.get('history');
  if (!note) return;
  const { member, last, attempts } = decode<{ member: string; last?: Record1; attempts: Record1[] }>(note);
  const migrated: HistoryNote = { member, last: last && migrateRecord(last), attempts: attempts.map(migrateRecord) };
  notes.set('history', new Uint8Array(encode(migrated)));
}

function migrateRecord({ id, members, terms: { seats, promiseMs, ...kept } }: Record1): PrimaryRecord {
  return {
    id,
    members: members.map((member) => ({ id: member, address: '' })),
    // Voters are never discounted, so the id alone says what an attempt may follow.
    builtOn: [id - 1],
    configuration: { ...kept, disks: seats, backingMs: promiseMs },
  };
}
