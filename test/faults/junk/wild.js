// Frames and control messages of the right shape, with values that no member would send.

const NUMBERS = [0, 1, -1, 2, 63, 8191, 8192, 2 ** 31, -(2 ** 31), 2 ** 32, 2 ** 53 - 1, 1 - 2 ** 53];
const REALS = [0.5, -0, 1e-320, 1e308, -1e308];
const TEXTS = ['', '*', '#', '*'.repeat(16), '__proto__', 'constructor', '\0', '\ud800', '\x1b[2J', 'é'.repeat(300)];
const ADDRESSES = [':', '[', '[::]:', ':7800', 'a:b', '10.77.0.1:0', '10.77.0.1:-1', '10.77.0.1:65536', '10.77.0.1'];
const CAUSES = ['start', 'join', 'merge', 'leave', 'crash', 'timeout', 'split', 'link', 'refresh'];

/** `known` has the real `ids`, `addresses` and `view`, so that many values get past the first checks. */
export function wildValues(random, known) {
  const pick = (choices) => random.pick(choices);
  const flag = () => random.chance(0.5);
  const integer = () => (flag() ? known.view + pick([-1, 0, 0, 0, 1]) : pick(NUMBERS));
  const real = () => (flag() ? integer() : pick(REALS));
  const text = () => pick(flag() ? known.ids : TEXTS);
  const address = () => pick(pick([known.addresses, ADDRESSES, TEXTS]));
  const list = (item) => Array.from({ length: pick([0, 1, 1, 2, 5]) }, item);
  const optional = (item) => (flag() ? item() : undefined);
  const bytes = () => Buffer.from(Array.from({ length: pick([0, 1, 3, 20]) }, () => random.between(0, 256)));
  const lane = () => pick(['group', 'direct', 'control']);
  const oneOf = (kinds) => () => {
    const type = pick(Object.keys(kinds));
    return { type, ...kinds[type]() };
  };

  const frame = oneOf({
    announce: () => ({ view: integer(), primary: flag(), size: integer(), bornMs: real() }),
    refer: () => ({ address: address() }),
    occupied: () => ({}),
    ping: () => ({ view: integer() }),
    pong: () => ({ view: integer(), shun: flag() }),
    part: () => ({ whole: integer(), index: integer(), count: integer(), bytes: bytes() }),
    segment: () => ({
      ...place(),
      ...integers('view', 'offset', 'stable', 'retryMs'),
      ask: flag(),
      probe: flag(),
      bytes: bytes(),
    }),
    ack: () => ({
      ...place(),
      ...integers('next', 'end', 'got', 'delayMs'),
      missing: list(range),
      multicast: flag(),
      full: flag(),
    }),
    stable: () => ({ view: integer(), stable: integer() }),
    fetch: () => ({ view: integer(), origin: text(), missing: list(range), small: flag() }),
    relay: () => ({ view: integer(), origin: text(), offset: integer(), bytes: bytes() }),
    sounding: () => ({ search: integer(), sentAt: real(), size: integer() }),
    echo: () => ({ search: integer(), sentAt: real(), size: integer(), multicast: flag() }),
    reconsider: () => ({ view: integer() }),
    complaint: () => ({ view: integer(), about: text() }),
    trial: () => ({ member: text(), route: list(peer), padding: bytes() }),
    goodbye: () => ({}),
    renew: () => ({ view: integer(), sentAt: real() }),
    backing: () => ({ view: integer(), sentAt: real(), askedAt: real(), urgent: flag() }),
    grant: () => ({ view: integer(), askedAt: real(), forMs: real() }),
    petition: () => ({ view: integer(), force: flag(), add: optional(text), remove: optional(text) }),
  });
  const integers = (...names) => Object.fromEntries(names.map((name) => [name, integer()]));
  const range = () => integers('from', 'to');
  const place = () => ({ lane: lane(), stream: integer() });

  const peer = () => ({ id: text(), address: address() });
  const protocols = () => ({ min: pick([1, integer()]), max: pick([1, integer()]) });
  const member = () => ({ ...peer(), name: text(), roles: list(text), meta: { key: text() }, protocols: protocols() });
  const configuration = () => ({
    founding: { id: text(), stamp: real() },
    voters: optional(() => list(text)),
    standby: optional(() => list(peer)),
    disks: optional(() => list(() => ({ name: text(), disk: optional(text) }))),
    minimum: integer(),
    backingMs: real(),
    carryMs: real(),
  });
  const record = () => ({ id: integer(), members: list(peer), builtOn: list(integer), configuration: configuration() });
  const history = () => ({ last: optional(record), attempts: list(record), discounted: list(text) });
  const share = () => ({ origin: text(), count: integer(), holder: text() });
  const verdict = oneOf({
    primary: () => ({ configuration: configuration(), builtOn: list(integer), founded: flag(), failed: list(text) }),
    'not-primary': () => ({ reason: 'minority', why: text(), help: text() }),
  });
  const catchUp = oneOf({
    patch: () => ({ patch: { from: integer(), batches: list(bytes), token: real() }, awaited: flag() }),
    fetch: () => ({ source: text() }),
    diverged: () => ({}),
  });
  const report = () => ({
    ...history(),
    label: { founding: text(), epoch: integer(), token: real(), issued: real() },
    position: { applied: integer(), appliedDigest: integer(), end: integer(), endDigest: integer(), migrated: flag() },
    waitMs: real(),
    boundMs: real(),
    upMs: real(),
    timeoutMs: real(),
    leased: flag(),
  });

  const message = oneOf({
    join: () => ({
      view: integer(),
      primary: flag(),
      members: list(member),
      bornMs: real(),
      promised: integer(),
      credentials: { voters: list(text), founding: optional(text), arbiter: optional(text) },
    }),
    reject: () => ({ reason: text() }),
    prepare: () => ({
      id: integer(),
      cause: pick(CAUSES),
      gone: list(text),
      base: integer(),
      before: list(member),
      without: list(text),
      after: list(member),
    }),
    report: () => ({ id: integer(), received: list(share), report: report() }),
    refuse: () => ({ id: integer(), view: integer(), promised: integer(), retry: flag() }),
    attempt: () => ({
      id: integer(),
      cut: list(share),
      primary: flag(),
      decision: { verdict: verdict(), catchUp: optional(catchUp) },
    }),
    recorded: () => ({ id: integer() }),
    hold: () => ({}),
    abort: () => ({ id: integer() }),
    leave: () => ({ view: integer(), farewell: history() }),
  });

  const anything = () => pick([integer, real, text, bytes, flag, frame, () => null, () => NaN, () => list(text)])();
  /** The same value, with one field of any type at all. */
  const misshapen = (value) => ({ ...value, [pick(Object.keys(value))]: anything() });
  /** A request that is good enough to start a ballot. */
  const join = (id) => {
    const members = [{ ...member(), id, protocols: { min: 1, max: 1 } }];
    return {
      type: 'join',
      view: -1,
      primary: false,
      members,
      bornMs: real(),
      promised: integer(),
      credentials: { voters: [] },
    };
  };
  return { frame, message, join, text, anything, misshapen };
}
