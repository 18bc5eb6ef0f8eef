// Start this in several terminals, and stop the one that is first.
import { Channel } from 'coterie';

const channel = new Channel({ name: process.argv[2] });
channel.on('view', (view) => console.log(`view ${view}`));
await channel.connect(process.env.COTERIE_CLUSTER ?? 'first');

// Each side of a split has a first member. For work that only one may do, use LeaderElection.
const timer = setInterval(() => {
  const { self, view } = channel;
  console.log(view.coordinator.id === self.id ? `${self.name} is first` : `${self.name} is not first`);
}, 1000);

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => {
    clearInterval(timer);
    channel.close();
  });
}
