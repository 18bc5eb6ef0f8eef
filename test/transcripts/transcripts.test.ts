// The files beside this one show how views change, step by step. `npx vitest run -u test/transcripts` rewrites them.
import { expect, test } from 'vitest';
import { decode } from '../../protocols/codec.ts';
import { Membership } from '../../protocols/membership/membership.ts';
import { Layer } from '../../src/index.ts';
import { CLUSTER, cluster, primary, simulate, together } from '../support/cluster.ts';
import { SEEDS } from '../support/stage.ts';

/** Writes down what membership hears and decides. Heartbeats, acknowledgements, repairs and times are left out. */
class Transcript {
  lines: string[] = [];
  readonly names = new Map<string, string>();

  readonly stack = (layers) => {
    const transcript = this;
    class Tracer extends Layer {
      up(event) {
        transcript.onUp(this.context.self.name, event);
        super.up(event);
      }
      down(event) {
        transcript.onDown(this.context.self, event);
        super.down(event);
      }
    }
    return layers.toSpliced(layers.indexOf(Membership), 0, Tracer);
  };

  begin(...story: string[]) {
    this.lines = story.map((line) => `# ${line}`);
  }

  toString() {
    // The proposer installs first. The order of the others means nothing.
    const others = this.lines.findIndex((line) => line.includes('installs')) + 1;
    return `${[...this.lines.slice(0, others), ...this.lines.slice(others).sort()].join('\n')}\n`;
  }

  onUp(at: string, event) {
    // Whether the others see an exit before they are told of it is a matter of timing.
    if (event.type === 'suspect' && !this.lines.some((line) => line.includes('notices'))) {
      this.write(at, `notices the ${event.cause} of ${this.names.get(event.id)}`);
    }
    if (event.type === 'control')
      this.write(`${this.names.get(event.from.id)} -> ${at}`, this.describe(decode(event.body)));
  }

  onDown({ id, name }, { type, view }) {
    if (type === 'start') this.names.set(id, name);
    if (type === 'install')
      this.write(name, `installs view ${view.id} ${this.list(view.members)}${view.primary ? ', primary' : ''}`);
  }

  write(who: string, what: string) {
    const line = `${who.padEnd(8)}${what}`;
    if (!this.lines.includes(line)) this.lines.push(line);
  }

  list(members) {
    return `[${members.map((member) => this.names.get(member.id ?? member)).join(', ')}]`;
  }

  describe(message) {
    const { type, id } = message;
    const knows = ({ last }) => (last ? `my last primary view is ${last.id}` : 'I know no primary view');
    switch (type) {
      case 'join':
        return `join: take in ${this.list(message.members)}`;
      case 'leave':
        return `leave: ${knows(message.farewell)}`;
      case 'prepare': {
        const parts = ['before', 'without', 'after'].filter((part) => message[part].length > 0);
        const words = { before: 'behind', without: 'without', after: 'followed by' };
        const changes = parts.map((part) => `${words[part]} ${this.list(message[part])}`);
        return `prepare ${id} (${message.cause}): your view, ${changes.join(', ')}`;
      }
      case 'report':
        return `report ${id}: ${knows(message.report)}`;
      case 'attempt': {
        const registry = message.decision.catchUp?.patch?.chunks ? ', with a snapshot of the registry' : '';
        return `attempt ${id}: ${message.decision.verdict.type}${registry}`;
      }
      default:
        return `${type} ${id}`;
    }
  }
}

async function traced(names: string, more = {}) {
  const sim = simulate();
  const transcript = new Transcript();
  const options = { ...SEEDS, stack: transcript.stack, ...more };
  const channels = await cluster(sim, names, options);
  await sim.advance(1000);
  return { sim, transcript, options, channels };
}

test('join', async () => {
  const { sim, transcript, options, channels } = await traced('ab');
  transcript.begin(
    'c starts, hears the coordinator a, and asks to be taken in.',
    'a hears from c first, so that [a, b] never stands still for a newcomer that has gone.',
    'Everyone reports, then everyone records the attempt, and only then does anyone install.',
  );
  const c = sim.channel({ ...options, name: 'c' });
  await c.connect(CLUSTER);
  await sim.until(() => primary([...channels, c]));
  await expect(`${transcript}`).toMatchFileSnapshot('join.txt');
});

test('leave', async () => {
  // The exit that follows a leave adds nothing.
  const { sim, transcript, channels } = await traced('abc', { exitWatch: false });
  transcript.begin(
    'The coordinator a closes. Its leave is its last answer: it says what it knows of primary views.',
    'So the others do not count it as missing, and b, now the oldest, proposes at once.',
  );
  await channels[0].close();
  await sim.until(() => primary(channels.slice(1)));
  await expect(`${transcript}`).toMatchFileSnapshot('leave.txt');
});

test('crash', async () => {
  const { sim, transcript, channels } = await traced('abc');
  transcript.begin(
    'The coordinator a is killed, and its kernel closes the connections on which the others watch it.',
    'The dead hold no lease, so there is nothing to wait out.',
  );
  sim.crash(channels[0]);
  await sim.until(() => primary(channels.slice(1)));
  await expect(`${transcript}`).toMatchFileSnapshot('crash.txt');
});

test('merge', async () => {
  const { sim, transcript, channels } = await traced('abcd');
  const [a, b, c, d] = channels;
  sim.partition([a], [b, c, d]);
  await sim.until(() => primary([b, c, d]) && together([a]));
  transcript.begin(
    'A split has left [a], which is not primary, and [b, c, d], which is.',
    'It heals. The coordinators hear each other, and the one whose view is not primary asks to join.',
    'Its side goes last, so the merge unseats nobody, although a is the oldest process.',
  );
  sim.heal();
  await sim.until(() => primary(channels));
  await expect(`${transcript}`).toMatchFileSnapshot('merge.txt');
});
