import type { Command } from 'commander';
import { type Follower, follow } from '../../client/follow.ts';
import { type ClusterEvent, Timeline } from '../../client/timeline.ts';
import { withClient } from '../asking.ts';
import { untilStopped } from '../exit.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { show } from '../output.ts';

export function addWatch(program: Command): void {
  askingCommand(program, 'watch', {
    summary: 'Print views, elections and findings as they happen',
    details: 'With --json, one object on each line.',
    examples: ['coterie watch --cluster orders'],
  }).action(async (flags: Flags) => {
    const timeline = new Timeline();
    const tell = (events: ClusterEvent[]) => {
      for (const event of events) show(flags, event, () => [`${event.time}  ${describe(event)}`]);
    };
    let begun = false;
    const follower: Follower = {
      everything: false,
      onUpdate(update) {
        tell(timeline.eventsOf(begun ? update : { ...update, views: update.views.slice(-1) }));
        begun = true;
      },
      onLost(error) {
        // At the start, silence is more likely a wrong flag than an outage.
        if (!begun) throw error;
        tell(timeline.lost(error));
      },
    };
    const stopped = untilStopped();
    await withClient(flags, (client) => follow(client, follower, stopped));
  });
}

function describe(event: ClusterEvent): string {
  switch (event.type) {
    case 'view': {
      const { id, cause, members, joined, left, primary } = event;
      const changes = [...joined.map((name) => ` +${name}`), ...left.map((name) => ` -${name}`)].join('');
      return `view ${id} (${cause}) [${members.join(', ')}]${changes}${primary ? '' : ', not primary'}`;
    }
    case 'primary':
      return event.primary ? 'primary' : `NOT PRIMARY. ${event.why}`;
    case 'provider': {
      const { kind, name, primaryProvider, token } = event;
      return `${kind} ${name}: ${primaryProvider === null ? 'nobody' : `${primaryProvider}, token ${token}`}`;
    }
    case 'finding':
      return `${event.cleared ? 'over' : event.level.toUpperCase()}: ${event.message}`;
    case 'no-answer':
      return event.message;
  }
}
