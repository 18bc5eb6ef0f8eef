import { type Checker, groupBy, type MemberHistory, type MessageRecord, nameOf, type ViewRecord } from './history.ts';

/** One member's time in one view. */
interface Stay {
  readonly member: string;
  readonly view: ViewRecord;
  readonly sent: MessageRecord[];
  readonly delivered: MessageRecord[];
  next?: Stay;
}

function staysOf({ id, events }: MemberHistory): Stay[] {
  const stays: Stay[] = [];
  for (const event of events) {
    const current = stays.at(-1);
    if (event.type !== 'view') (event.type === 'send' ? current?.sent : current?.delivered)?.push(event);
    else stays.push({ member: id, view: event, sent: [], delivered: [] });
    if (current && event.type === 'view') current.next = stays.at(-1) as Stay;
  }
  return stays;
}

const label = ({ from, seq }: MessageRecord) => `${from}#${seq}`;

/** Between members that stay together, every message arrives once, intact, in its sender's order. */
export const M1: Checker = ({ members }) => {
  const stays = new Map(members.map((member) => [member.id, staysOf(member)]));
  for (const receiver of members) {
    const own = stays.get(receiver.id) ?? [];
    const deliveries = own.flatMap(({ delivered }) => delivered);
    const damaged = deliveries.find((message) => message.damaged);
    if (damaged) return `${receiver.id} got ${label(damaged)} damaged`;
    for (const stream of streamsOf(own)) {
      const misplaced = stream.find((message, index) => message.seq <= (stream[index - 1]?.seq ?? -1));
      if (misplaced) return `${receiver.id} got ${label(misplaced)} twice, or out of order`;
    }
    for (const sender of members) {
      const missed = firstMissed(stays.get(sender.id) ?? [], own, (last) =>
        Boolean(sender.final && receiver.final && !last.next),
      );
      if (missed) return `${receiver.id} never got ${label(missed)}`;
    }
  }
  return undefined;
};

/** A total-order message that only the other side of a split delivered is sent again, so each meeting starts afresh. */
function streamsOf(stays: readonly Stay[]): Iterable<MessageRecord[]> {
  const keys = new Map<MessageRecord, string>();
  for (const [index, { delivered }] of stays.entries()) {
    for (const message of delivered) {
      const { from, lane } = message;
      const parted =
        lane === 'total' && stays.findLastIndex(({ view }, at) => at < index && !view.members.includes(from));
      keys.set(message, `${from} ${lane} ${parted}`);
    }
  }
  return groupBy(keys.keys(), (message) => keys.get(message) ?? '').values();
}

/**
 * While two stay together, what arrives has no gaps. If they share the sender's last view, `owesAll` is asked of the
 * receiver's stay in it.
 */
function firstMissed(
  senders: readonly Stay[],
  receivers: readonly Stay[],
  owesAll: (last: Stay) => boolean,
): MessageRecord | undefined {
  const receiverIn = new Map(receivers.map((stay) => [nameOf(stay.view), stay]));
  let sent: MessageRecord[] = [];
  let got = new Set<number>();
  for (const stay of senders) {
    const beside = receiverIn.get(nameOf(stay.view));
    if (!beside) continue;
    sent.push(...stay.sent.filter(({ to }) => to === undefined || to === beside.member));
    for (const { from, seq } of beside.delivered) if (from === stay.member) got.add(seq);
    if (stay.next && beside.next && nameOf(stay.next.view) === nameOf(beside.next.view)) continue;
    const toTheEnd = !stay.next && owesAll(beside);
    for (const lane of groupBy(sent, (message) => message.lane).values()) {
      const due = toTheEnd
        ? lane
        : lane.slice(
            0,
            Math.max(
              0,
              lane.findLastIndex(({ seq }) => got.has(seq)),
            ),
          );
      const missed = due.find(({ seq }) => !got.has(seq));
      if (missed) return missed;
    }
    [sent, got] = [[], new Set()];
  }
  return undefined;
}

/** Members that pass together from one view to the next delivered the same multicasts in the first. */
export const M2: Checker = ({ members }) => {
  const passages = members.flatMap(staysOf).filter((stay) => stay.next);
  const multicasts = ({ delivered }: Stay) =>
    delivered
      .filter(({ lane }) => lane !== 'direct')
      .map(label)
      .sort()
      .join();
  for (const [passage, stays] of groupBy(
    passages,
    ({ view, next }) => `${nameOf(view)} to ${next && nameOf(next.view)}`,
  )) {
    if (new Set(stays.map(multicasts)).size > 1) {
      return `Members delivered different multicasts on passing from ${passage}`;
    }
  }
  return undefined;
};

/** In each view, of any two members' total-order deliveries one is the beginning of the other. */
export const M3: Checker = ({ members }) => {
  for (const [view, stays] of groupBy(members.flatMap(staysOf), (stay) => nameOf(stay.view))) {
    const orders = stays.map(({ delivered }) => delivered.filter(({ lane }) => lane === 'total').map(label));
    const longest = orders.reduce((a, b) => (b.length > a.length ? b : a));
    if (orders.some((order) => order.some((message, index) => message !== longest[index]))) {
      return `Members delivered total-order messages in different orders in ${view}`;
    }
  }
  return undefined;
};

/** Whoever shares a leaver's last view, and outlives it, gets all that the leaver sent while they were together. */
export const M4: Checker = ({ members }) => {
  for (const leaver of members.filter(({ left }) => left)) {
    const stays = staysOf(leaver);
    for (const receiver of members.filter((member) => member !== leaver)) {
      const missed = firstMissed(stays, staysOf(receiver), (last) => Boolean(last.next || receiver.final));
      if (missed) return `${receiver.id} never got ${label(missed)}, which was sent before its sender left`;
    }
  }
  return undefined;
};
