// From the members' records to the history that the checkers judge.

/** The time after its lease in which a holder may still be stopping, as a share of the failure time-out. */
const MARGIN = 0.2;
const DURABLE = ['voters', 'host', 'database'];

/** Members that still run count as having come to rest, and must have what was sent before `sentBefore`. */
export function historyOf({ processes, timeoutMs, setting }, sentBefore = Infinity) {
  const started = processes.filter(({ id }) => id);
  const isEvent = ({ type, at }) => type === 'view' || type === 'deliver' || (type === 'send' && at < sentBefore);
  const running = started.some((member) => member.running);
  return {
    members: started.map((member) => ({
      id: member.id,
      events: member.records.filter(isEvent),
      final: member.running ? { primary: member.last('status')?.primary ?? false } : undefined,
    })),
    terms: started.flatMap((member) => termsOf(member, MARGIN * timeoutMs)),
    operations: started.flatMap(operationsOf),
    foundings: foundingsOf(started),
    expect: { primary: running, held: ['election', 'singleton'], goodClocks: true, durable: DURABLE.includes(setting) },
  };
}

function termsOf({ id, records, killedAt, running }, marginMs) {
  const terms = new Map();
  for (const record of records) {
    const { type, at, held, leaseEndsAt } = record;
    const term = terms.get(record.term);
    if (type === 'begin') terms.set(record.term, { ...record, held: true, heldAt: at, stoppedAt: Infinity });
    else if (type === 'hold') Object.assign(term, { held, leaseEndsAt }, held && { heldAt: at });
    else if (type === 'stop') Object.assign(term, { held: false, leaseEndsAt, stoppedAt: at });
  }
  return [...terms.values()].map(({ resource, token, founding, at, held, heldAt, stoppedAt, leaseEndsAt }) => {
    // Whatever its lease says, a member held a term for as long as its service told it so.
    const endedAt = Math.max(heldAt, Math.min(stoppedAt, killedAt, leaseEndsAt + marginMs));
    return { resource, member: id, token, founding, from: at, until: running && held ? Infinity : endedAt };
  });
}

function operationsOf({ id, records }) {
  const operations = new Map();
  for (const { type, at, operation, key, kind, argument, result, founding } of records) {
    if (type === 'invoke') {
      operations.set(operation, { key, member: id, kind, argument, invokedAt: at, returnedAt: Infinity });
    } else if (type === 'return') Object.assign(operations.get(operation), { result, founding, returnedAt: at });
    else if (type === 'refused') operations.delete(operation);
  }
  return [...operations.values()];
}

/** Those who merge into a founding report it too. Its founders are the members of its lowest view. */
function foundingsOf(members) {
  const reports = members.flatMap(({ records }) => records.filter(({ type }) => type === 'founding'));
  return [...new Map(reports.sort((a, b) => b.viewId - a.viewId || b.at - a.at).map((one) => [one.id, one])).values()];
}
